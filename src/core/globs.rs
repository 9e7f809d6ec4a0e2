//! Globs over repository paths and over stack ids.

use std::collections::BTreeSet;

use globset::{Glob, GlobBuilder, GlobSet};

use super::{limits, path};

/// A list of globs, in which `*` stays inside one directory and `**` crosses any number.
#[derive(Debug, Clone, Default)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

/// Why a glob is refused. The words follow "the glob".
#[derive(Debug, thiserror::Error)]
pub enum BadGlob {
    #[error("is longer than {} bytes", limits::PATTERN_BYTES)]
    TooLong,
    #[error("has more than {} `{{…}}` groups", limits::GLOB_GROUPS)]
    TooManyGroups,
    #[error("starts with `!`, but a glob cannot be negated")]
    Negated,
    #[error("cannot be read: {0}")]
    Syntax(globset::ErrorKind),
    #[error("is too complex")]
    TooComplex,
    #[error("leaves the repository; it starts at the repository's root")]
    Outside,
}

pub fn check(pattern: &str) -> Result<(), BadGlob> {
    compile(pattern).map(drop)
}

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

fn compile(pattern: &str) -> Result<Glob, BadGlob> {
    if pattern.len() > limits::PATTERN_BYTES {
        return Err(BadGlob::TooLong);
    }
    if pattern.matches('{').count() > limits::GLOB_GROUPS {
        return Err(BadGlob::TooManyGroups);
    }
    if pattern.starts_with('!') {
        return Err(BadGlob::Negated);
    }
    let glob = GlobBuilder::new(&with_deep_stars(pattern)).literal_separator(true).build();
    glob.map_err(|error| BadGlob::Syntax(error.kind().clone()))
}

/// globset lets `**` cross directories only if it stands alone between slashes. So we write `**:prod` as `**/*:prod`.
fn with_deep_stars(pattern: &str) -> String {
    let deep = |part: &str| match part.strip_prefix("**") {
        Some(rest) if !rest.is_empty() && !rest.starts_with(['*', ',', '}']) => format!("**/*{rest}"),
        _ => part.to_owned(),
    };
    Vec::from_iter(pattern.split('/').map(deep)).join("/")
}

impl Globs {
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, BadGlob> {
        let patterns: Vec<String> = patterns.into_iter().map(Into::into).collect();
        let globs: Vec<Glob> = patterns.iter().map(|pattern| compile(pattern)).collect::<Result<_, _>>()?;
        let set = GlobSet::new(globs).map_err(|_| BadGlob::TooComplex)?;
        Ok(Self { patterns, set })
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, path: &str) -> bool {
        self.set.is_match(path)
    }

    /// The patterns that match the file or, as in `.gitignore`, a directory above it.
    pub fn covering<'a>(&'a self, file: &'a str) -> impl Iterator<Item = usize> + 'a {
        let places = path::upwards(file).filter(|_| !self.is_empty());
        places.flat_map(move |place| {
            // `*` matches the root's own name, `.`, but does not mean the whole repository.
            let hits = self.set.matches(place).into_iter();
            hits.filter(move |&hit| place != path::ROOT || self.patterns[hit] == path::ROOT)
        })
    }

    pub fn covers(&self, file: &str) -> bool {
        self.covering(file).next().is_some()
    }

    /// The patterns that match none of the ids.
    pub fn matching_no_id<'i>(&self, ids: impl Iterator<Item = &'i str> + Clone) -> Vec<&str> {
        let is_idle =
            |pattern: &&String| Self::new([*pattern]).is_ok_and(|it| !ids.clone().any(|id| it.matches_id(id)));
        self.patterns.iter().filter(is_idle).map(String::as_str).collect()
    }

    /// The patterns that cover none of the files.
    pub fn covering_no_file(&self, mut files: impl Iterator<Item = String>) -> Vec<&str> {
        let mut idle = BTreeSet::from_iter(0..self.patterns.len());
        while !idle.is_empty()
            && let Some(file) = files.next()
        {
            self.covering(&file).for_each(|index| _ = idle.remove(&index));
        }
        idle.into_iter().map(|index| self.patterns[index].as_str()).collect()
    }

    /// Whether a person who types this means the stack. A directory stands for all stacks in it and below it.
    pub fn selects(&self, id: &str) -> bool {
        self.matches_id(id) || self.covers(id.split_once(':').map_or(id, |(dir, _)| dir))
    }

    /// A `/` in a stack's name is no directory, so `app:*` matches `app:eu/west`.
    pub fn matches_id(&self, id: &str) -> bool {
        let flat = |(dir, name): (&str, &str)| self.matches(&format!("{dir}:{}", name.replace('/', "_")));
        self.patterns.iter().any(|pattern| pattern == id) || self.matches(id) || id.split_once(':').is_some_and(flat)
    }
}

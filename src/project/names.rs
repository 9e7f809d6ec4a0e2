//! The names that an entry gives its stacks, and the placeholders that stand for them.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use serde_yaml::Value;

use crate::{
    adapters,
    config::{fields::Fields, keys, problem::Problems},
    core::{limits, path},
    render::config::{files::BadNames, stacks::BadEntry},
    repo::Repo,
};

const NAME: &str = "{name}";

/// The stack that placeholders stand for.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub dir: &'a str,
    pub name: Option<&'a str>,
}

#[derive(Debug, Default)]
pub struct Names {
    /// `None` for an entry with neither `name` nor `each`.
    sources: Option<Vec<Source>>,
    by_dir: RefCell<HashMap<String, Rc<InDirectory>>>,
}

#[derive(Debug)]
enum Source {
    /// A name, or a path with `{name}` that gives a name for each matching file.
    Text(String),
    File {
        file: String,
        at: String,
        line: usize,
    },
}

/// The names that an entry gives in one directory.
#[derive(Debug, Default)]
pub struct InDirectory {
    /// An entry without names gives one stack with none.
    pub list: Vec<Option<String>>,
    set: BTreeSet<Option<String>>,
    /// The files that they were looked for in.
    pub files: Vec<String>,
    /// One of those files was wrong, so some names are missing.
    pub partial: bool,
}

/// Gives nothing if the text needs a name and the stack has none.
pub fn fill(text: &str, Place { dir, name }: Place<'_>) -> Option<String> {
    let mut pieces = text.split('{');
    let mut filled = pieces.next()?.to_owned();
    for piece in pieces {
        // `${name}` is a variable of the job or of a shell.
        match piece.split_once('}').filter(|_| !filled.ends_with('$')) {
            Some(("name", rest)) => filled.extend([name?, rest]),
            Some(("dir", rest)) => filled.extend([path::name(dir), rest]),
            Some(("path", rest)) => filled.extend([dir, rest]),
            _ => filled.extend(["{", piece]),
        }
    }
    Some(filled)
}

impl Names {
    /// Gives nothing after it has reported a problem.
    pub fn read(fields: &mut Fields<'_, '_>) -> Option<Self> {
        let sources = match (fields.node("name"), fields.node("each")) {
            (None, None) => None,
            (Some(_), None) => Some(vec![Source::Text(fields.text("name")?.text)]),
            (None, Some(_)) => Some(read_each(fields)?),
            (Some(_), Some(each)) => {
                fields.problems.at(each.line, BadEntry::NameAndEach);
                return None;
            }
        };
        Some(Self { sources, ..Self::default() })
    }

    pub fn are_given(&self) -> bool {
        self.sources.is_some()
    }

    pub fn in_dir(&self, repo: &Repo, dir: &str, problems: &mut Problems) -> Rc<InDirectory> {
        self.by_dir.borrow_mut().entry(dir.to_owned()).or_insert_with(|| self.find(repo, dir, problems).into()).clone()
    }

    fn find(&self, repo: &Repo, dir: &str, problems: &mut Problems) -> InDirectory {
        let mut found = InDirectory::default();
        let Some(sources) = &self.sources else { return InDirectory { list: vec![None], ..found } };
        let here = |text: &str| fill(text, Place { dir, name: Some(NAME) }).unwrap_or_default();
        for source in sources {
            let names = match source {
                Source::Text(text) if text.contains(NAME) => names_of_files(repo, dir, &here(text)),
                Source::Text(text) => vec![here(text)],
                Source::File { file, at, line } => {
                    let Some(file) = path::in_config(dir, &here(file)) else { continue };
                    found.files.push(file.clone());
                    let names = if repo.lists(&file) { names_in_file(repo, &file, &here(at)) } else { Ok(Vec::new()) };
                    found.partial |= names.is_err();
                    names.map_err(|why| problems.at(*line, BadEntry::NameFile { file: &file, why })).unwrap_or_default()
                }
            };
            found.list.extend(names.into_iter().map(Some));
        }
        InDirectory { set: found.list.iter().cloned().collect(), ..found }
    }
}

impl InDirectory {
    pub fn has(&self, name: &Option<String>) -> bool {
        self.set.contains(name)
    }
}

fn read_each(fields: &mut Fields<'_, '_>) -> Option<Vec<Source>> {
    const KEY: &str = "each";
    let mut sources = Vec::new();
    for item in fields.items(KEY) {
        if let Some(mut from_file) = fields.item_with(KEY, item, keys::NAME_FILE) {
            sources.push(Source::File {
                file: from_file.text("file")?.text,
                at: from_file.text("at")?.text,
                line: item.line,
            });
        } else if let Some(name) = fields.scalar(KEY, item) {
            if name.text.contains('*') {
                fields.problems.at(name.line, BadEntry::StarInEach);
                return None;
            }
            sources.push(Source::Text(name.text));
        }
    }
    Some(sources)
}

/// The names for which the pattern is a file. The placeholder may be in a directory's name.
fn names_of_files(repo: &Repo, dir: &str, pattern: &str) -> Vec<String> {
    let Some(pattern) = path::in_config(dir, pattern) else { return Vec::new() };
    let Some((before, after)) = pattern.split_once(NAME) else { return Vec::new() };
    let (parent, start) = (path::parent(before), path::name(before));
    let end = after.split('/').next().unwrap_or_default();
    let folders = repo.dirs_below(parent).filter(|found| path::parent(found) == parent).map(path::name);
    let candidates =
        repo.names_in(parent).chain(folders).filter_map(|name| name.strip_prefix(start)?.strip_suffix(end));
    let is_variant = |name: &&str| {
        let file = pattern.replace(NAME, name);
        !name.is_empty() && repo.is_file(&file) && !adapters::loads_by_itself(dir, &file)
    };
    candidates.filter(is_variant).collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}

/// `at` ends at names, at lists of names, or at maps whose keys are the names.
fn names_in_file(repo: &Repo, file: &str, at: &str) -> Result<Vec<String>, BadNames> {
    let document = parse(&repo.read(file, limits::YAML_BYTES)?, file)?;
    let mut found = vec![&document];
    for step in at.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        let next = found.iter().flat_map(|value| match (value, step) {
            (Value::Sequence(items), "*") => Some(items.iter().collect()),
            (Value::Mapping(members), "*") => Some(members.values().collect()),
            (Value::Sequence(items), _) => Some(vec![items.get(step.parse::<usize>().ok()?)?]),
            _ => Some(vec![value.get(step)?]),
        });
        let next: Vec<Vec<&Value>> = next.collect();
        if next.is_empty() && !found.is_empty() {
            return Err(BadNames::NothingAt(at.to_owned()));
        }
        found = next.concat();
    }
    let items = found.into_iter().flat_map(|value| match value {
        Value::Sequence(items) => items.iter().collect(),
        Value::Mapping(members) => members.keys().collect(),
        _ => vec![value],
    });
    let names = items.map(|item| match item {
        Value::String(name) if !name.trim().is_empty() => Ok(name.trim().to_owned()),
        Value::Number(number) if number.is_u64() => Ok(number.to_string()),
        _ => Err(BadNames::NoName(at.to_owned())),
    });
    Ok(names.collect::<Result<BTreeSet<_>, _>>()?.into_iter().collect())
}

fn parse(text: &str, file: &str) -> Result<Value, BadNames> {
    if file.ends_with(".json") {
        return serde_json::from_str(text).map_err(|error| BadNames::Syntax(error.line()));
    }
    let syntax = |error: serde_yaml::Error| BadNames::Syntax(error.location().map_or(1, |place| place.line()));
    let mut document: Value = serde_yaml::from_str(text).map_err(syntax)?;
    document.apply_merge().map_err(syntax)?;
    Ok(document)
}

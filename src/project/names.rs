//! The names that an entry gives its stacks, and the placeholders that stand for them.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use serde_yaml::Value;

use crate::adapters;
use crate::config::{
    data::{self, BadData},
    fields::Fields,
    keys,
    problem::Problems,
};
use crate::core::limits;
use crate::core::path;
use crate::core::text;
use crate::repo::{ReadError, Repo};

const NAME: &str = "{name}";
const MOST_COMPARED_ROWS: usize = 20;

/// What `{dir}`, `{path}` and `{name}` stand for in one stack.
#[derive(Clone, Copy)]
pub struct Placeholders<'a> {
    pub dir: &'a str,
    pub name: Option<&'a str>,
}

#[derive(Debug, Default)]
pub struct Names {
    /// `None` for an entry with neither `name` nor `each`.
    sources: Option<Vec<Source>>,
    by_dir: RefCell<HashMap<String, Rc<NamesInDir>>>,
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
pub struct NamesInDir {
    /// An entry without names has one item here, `None`, for its one unnamed stack.
    pub list: Vec<Option<String>>,
    set: BTreeSet<Option<String>>,
    /// The files that we read the names from.
    pub files: Vec<String>,
    /// One of those files was wrong, so some names are missing.
    pub partial: bool,
}

/// Fills in the placeholders. Gives `None` if the text has `{name}` and the stack has no name.
pub fn fill(text: &str, Placeholders { dir, name }: Placeholders<'_>) -> Option<String> {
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

/// The text with `{name}` wherever this name stands as a word of its own.
pub fn with_placeholder(text: &str, name: &str) -> String {
    let mut pieces = text.split(name);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |before, after| {
        let is_in_a_word = before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        before + if is_in_a_word { name } else { NAME } + after
    })
}

impl Names {
    /// Gives `None` if it has reported a problem.
    pub fn read(fields: &mut Fields<'_, '_>) -> Option<Self> {
        let sources = match (fields.node("name"), fields.node("each")) {
            (None, None) => None,
            (Some(_), None) => Some(vec![Source::Text(fields.text("name")?.text)]),
            (None, Some(_)) => Some(read_each(fields)?),
            (Some(_), Some(each)) => {
                fields.problems.at(each.line, BadEach::NameAndEach);
                return None;
            }
        };
        Some(Self { sources, ..Self::default() })
    }

    pub fn are_given(&self) -> bool {
        self.sources.is_some()
    }

    pub fn in_dir(&self, repo: &Repo, dir: &str, problems: &mut Problems) -> Rc<NamesInDir> {
        self.by_dir.borrow_mut().entry(dir.to_owned()).or_insert_with(|| self.find(repo, dir, problems).into()).clone()
    }

    fn find(&self, repo: &Repo, dir: &str, problems: &mut Problems) -> NamesInDir {
        let mut found = NamesInDir::default();
        let Some(sources) = &self.sources else { return NamesInDir { list: vec![None], ..found } };
        let here = |text: &str| fill(text, Placeholders { dir, name: Some(NAME) }).unwrap_or_default();
        for source in sources {
            let names = match source {
                Source::Text(text) if text.contains(NAME) => names_of_files(repo, dir, &here(text)),
                Source::Text(text) => vec![here(text)],
                Source::File { file, at, line } => {
                    let Some(file) = path::in_config(dir, &here(file)) else { continue };
                    found.files.push(file.clone());
                    let names =
                        if repo.has(&file) { names_in_file(repo, &file, &here(at), problems) } else { Ok(Vec::new()) };
                    found.partial |= names.is_err();
                    names.map_err(|why| problems.at(*line, BadEach::NameFile { file: &file, why })).unwrap_or_default()
                }
            };
            found.list.extend(names.into_iter().map(Some));
        }
        NamesInDir { set: found.list.iter().cloned().collect(), ..found }
    }
}

impl NamesInDir {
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
                fields.problems.at(name.line, BadEach::StarInEach);
                return None;
            }
            sources.push(Source::Text(name.text));
        }
    }
    Some(sources)
}

/// The names for which the pattern is a file. The placeholder may be in a directory's name.
pub fn names_of_files(repo: &Repo, dir: &str, pattern: &str) -> Vec<String> {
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

/// Reads the names at the path `at`, which may lead to names, to lists of names, or to maps with names as keys.
fn names_in_file(repo: &Repo, file: &str, at: &str, problems: &mut Problems) -> Result<Vec<String>, BadNames> {
    let content = repo.read(file, limits::YAML_BYTES)?;
    let document = if file.ends_with(".json") { data::from_json(&content) } else { data::from_yaml(&content) }?;
    let mut found = vec![(String::new(), &document)];
    for step in at.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        let (with, without): (Vec<_>, Vec<_>) = found
            .iter()
            .map(|(place, value)| (place, value, below(place, value, step)))
            .partition(|(.., it)| it.is_some());
        if with.is_empty() && !found.is_empty() {
            return Err(BadNames::NothingAt(at.to_owned()));
        }
        for (row, value, _) in without {
            let keys = value.as_mapping().into_iter().flat_map(|members| members.keys().filter_map(Value::as_str));
            let (row, key) = (row.clone(), step.to_owned());
            // A key that the complete rows have too is another key, however similar it is.
            let is_own = |key: &&str| with.iter().take(MOST_COMPARED_ROWS).all(|(_, row, _)| row.get(key).is_none());
            match text::nearest(step, keys.filter(is_own)) {
                Some(near) => return Err(BadNames::MistypedKey { row, key, near: near.to_owned() }),
                // A row may well lack a list of names, so this is no error.
                None => problems.warn(BadEach::NameFile { file, why: BadNames::RowWithoutKey { row, key } }),
            }
        }
        found = with.into_iter().flat_map(|(.., values)| values).flatten().collect();
    }
    let items = found.into_iter().flat_map(|(_, value)| match value {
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

/// The values that one step of `at` leads to, each with its place in the file. `None` if the value has no such part.
fn below<'v>(place: &str, value: &'v Value, step: &str) -> Option<Vec<(String, &'v Value)>> {
    let member = |key: &str| if place.is_empty() { key.to_owned() } else { format!("{place}.{key}") };
    let item = |(index, value): (usize, &'v Value)| (format!("{place}[{index}]"), value);
    Some(match (value, step) {
        (Value::Sequence(items), "*") => items.iter().enumerate().map(item).collect(),
        (Value::Mapping(members), "*") => {
            members.iter().map(|(key, value)| (member(key.as_str().unwrap_or(step)), value)).collect()
        }
        (Value::Sequence(items), _) => vec![item(items.iter().enumerate().nth(step.parse().ok()?)?)],
        _ => vec![(member(step), value.get(step)?)],
    })
}

#[derive(Debug, thiserror::Error)]
enum BadEach<'a> {
    #[error("The file `{file}`, from which `each` takes names, {why}.")]
    NameFile { file: &'a str, why: BadNames },
    #[error("`each` takes no `*`. Put `{{name}}` where the names differ, as in `env/{{name}}.tfvars`.")]
    StarInEach,
    #[error("`each` gives the names, so the entry cannot have a `name` too. Keep one.")]
    NameAndEach,
}

/// Why a file gives `each` no names. The words follow its name.
#[derive(Debug, thiserror::Error)]
enum BadNames {
    #[error("{0}")]
    Unreadable(#[from] ReadError),
    #[error("{0}")]
    Data(#[from] BadData),
    #[error("has nothing at `{0}`. Correct `at`, which is written as in `environments[*].name`")]
    NothingAt(String),
    #[error("has `{near}` in the place of `{key}` in the row `{row}`. Correct that key")]
    MistypedKey { row: String, key: String, near: String },
    #[error("has no `{key}` in the row `{row}`, so that row gives no stack")]
    RowWithoutKey { row: String, key: String },
    #[error("has something at `{0}` that is no name. Point `at` at texts, a list of texts or a map, and quote numbers")]
    NoName(String),
}

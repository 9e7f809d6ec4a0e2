//! Finds the data files that the policies of a stack read.
//!
//! Conftest loads no data unless it is told to. Told to load a directory, it fails on any JSON or YAML file there that
//! is not a map, or that clashes with another, as the fixtures of a policy's tests do. So we choose the files.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use serde::de::IgnoredAny;
use walkdir::WalkDir;

use crate::core::failure::{Failure, Reason};

/// The keys that lead to a place in Rego's `data`, such as `limits` and `size`.
type DataPath = Vec<String>;

pub struct DataFile {
    /// The index of its directory among those of the policies.
    pub dir: usize,
    /// The path from that directory. Its folders are the first keys under which the policies see the file's content.
    pub path: PathBuf,
    pub content: Vec<u8>,
}

/// What the policies' source says about `data`.
#[derive(Default)]
struct References {
    read: BTreeSet<DataPath>,
    packages: BTreeSet<DataPath>,
}

/// The files in `dirs` that hold data which a policy in any of them refers to.
pub fn files_to_load(root: &Path, dirs: &[String]) -> Result<Vec<DataFile>, Failure> {
    let read = |file: &Path| {
        fs::read(file).map_err(|error| {
            let name = file.strip_prefix(root).unwrap_or(file).display();
            Failure::new(Reason::Policy, format!("`{name}` cannot be read: {}. Check its permissions.", error.kind()))
        })
    };
    let (mut references, mut candidates) = (References::default(), Vec::new());
    for (index, dir) in dirs.iter().map(|dir| root.join(dir)).enumerate() {
        // Conftest walks the same directories, and reports one that it cannot list.
        let entries = WalkDir::new(&dir).follow_links(true).sort_by_file_name().into_iter().flatten();
        for file in entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path) {
            match file.extension().and_then(|extension| extension.to_str()) {
                Some("rego") if file.to_string_lossy().ends_with("_test.rego") => {}
                Some("rego") => references.add(&String::from_utf8_lossy(&read(&file)?)),
                Some("json" | "yaml" | "yml") => {
                    candidates.extend(file.strip_prefix(&dir).ok().map(|path| (index, path.to_owned())));
                }
                _ => {}
            }
        }
    }
    let mut files = Vec::new();
    for (dir, path) in candidates {
        let wanted = references.below(&path);
        if !wanted.is_empty() {
            let file = DataFile { content: read(&root.join(&dirs[dir]).join(&path))?, dir, path };
            if file.may_give(&wanted) {
                files.push(file);
            }
        }
    }
    Ok(files)
}

impl References {
    fn add(&mut self, source: &str) {
        let (mut rest, mut last_word) = (source, "");
        while let Some(first) = rest.chars().next() {
            let length = match first {
                '#' => rest.find('\n').unwrap_or(rest.len()),
                // A template string, which starts with `$`, holds code. We read all of it as code.
                '"' | '`' if !source[..source.len() - rest.len()].ends_with('$') => string_length(rest),
                '"' | '`' => {
                    let length = string_length(rest);
                    rest[1..length].split('{').skip(1).for_each(|code| self.add(code));
                    length
                }
                _ if is_in_name(first) => {
                    let (path, after) = dotted_path(rest);
                    let is_field = source[..source.len() - rest.len()].ends_with('.');
                    let word = &rest[..rest.len() - after.len()];
                    if last_word == "package" {
                        self.packages.insert(path);
                    } else if path[0] == "data" && !is_field {
                        self.read.insert(path[1..].to_vec());
                    }
                    last_word = word;
                    word.len()
                }
                _ => first.len_utf8(),
            };
            rest = &rest[length..];
        }
    }

    /// The keys that the policies read from the top of this file. `None` stands for any key.
    fn below(&self, file: &Path) -> Vec<Option<&str>> {
        let folders: DataPath =
            file.parent().into_iter().flatten().map(|name| name.to_string_lossy().into_owned()).collect();
        // A reference to a package usually means the package's rules. So for it we load only a file named `data`,
        // unless the reference goes on to a key, which the file may have. A computed first key may mean any file.
        let may_mean_rules = |path: &DataPath| {
            let has_no_key_for = |package: &DataPath| path.len() <= package.len().max(folders.len());
            !path.is_empty() && self.packages.iter().any(|package| overlap(path, package) && has_no_key_for(package))
        };
        let is_for_data = |path: &&DataPath| is_named_data(file) || !may_mean_rules(path);
        let paths = self.read.iter().filter(|path| overlap(path, &folders)).filter(is_for_data);
        paths.map(|path| path.get(folders.len()).map(String::as_str)).collect()
    }
}

impl DataFile {
    /// A broken file counts too if it seems to be the data that a policy reads. Conftest then fails on it, which is
    /// safer than a rule that passes because its data is missing.
    fn may_give(&self, wanted: &[Option<&str>]) -> bool {
        match self.parse::<BTreeMap<String, IgnoredAny>>() {
            // YAML's merge key can bring in any other key.
            Some(map) if map.contains_key("<<") => true,
            Some(map) => wanted.iter().any(|key| key.is_none_or(|key| map.contains_key(key))),
            None if is_named_data(&self.path) => true,
            // A list has no keys of its own, so it can only be the value of its folder's name.
            None if self.parse::<Vec<IgnoredAny>>().is_some() => self.path.components().count() > 1,
            None => {
                let text = String::from_utf8_lossy(&self.content);
                wanted.iter().any(|key| key.is_none_or(|key| text.split(|c| !is_in_name(c)).any(|word| word == key)))
            }
        }
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        match self.path.extension().is_some_and(|extension| extension == "json") {
            true => serde_json::from_slice(&self.content).ok(),
            false => serde_yaml::from_slice(&self.content).ok(),
        }
    }
}

fn is_named_data(file: &Path) -> bool {
    file.file_stem().is_some_and(|stem| stem == "data")
}

/// Whether one of the two places lies in the other.
fn overlap(one: &[String], other: &[String]) -> bool {
    one.iter().zip(other).all(|(one, other)| one == other)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Reads `a.b["c"]`, and gives its keys and the text after it.
fn dotted_path(text: &str) -> (DataPath, &str) {
    let split_name = |text| str::split_at(text, str::find(text, |c| !is_in_name(c)).unwrap_or(str::len(text)));
    let (first, mut rest) = split_name(text);
    let mut path = vec![first.to_owned()];
    loop {
        let quoted =
            || rest.strip_prefix("[\"")?.split_once('"').and_then(|(key, end)| Some((key, end.strip_prefix(']')?)));
        let Some((key, after)) = rest.strip_prefix('.').map(split_name).or_else(quoted) else { return (path, rest) };
        path.push(key.to_owned());
        rest = after;
    }
}

/// The length of the string at the start of the text, with its quotes.
fn string_length(text: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while let Some(&byte) = bytes.get(at) {
        if byte == bytes[0] {
            return at + 1;
        }
        at += if byte == b'\\' && bytes[0] == b'"' { 2 } else { 1 };
    }
    text.len()
}

//! The source keeps the shape that `docs/architecture.md` draws.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::Path,
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Each module may import only those after it.
const ORDER: &[&str] = &[
    "start", "action", "cli", "commands", "render", "engine", "project", "adapters", "exec", "error", "config",
    "github", "repo", "log", "core",
];

/// The segments of a Rust path. From the crate's root, such a path also names a file: `a::b` is `a/b.rs` or `a/b/mod.rs`.
type Segments = Vec<String>;

/// The paths that one file's code mentions, in `use` items, in expressions and inside macros.
#[derive(Default)]
struct Mentions {
    paths: Vec<Segments>,
    /// The path behind each name that a `use` brings in.
    imports: BTreeMap<String, Segments>,
}

impl Mentions {
    fn collect(&mut self, code: TokenStream) {
        let tokens: Vec<TokenTree> = code.into_iter().collect();
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            match token {
                TokenTree::Ident(_) if is_separator(&tokens[at + 1..]) => {
                    let is_use = at > 0 && tokens[at - 1].to_string() == "use";
                    at += self.read_path(&tokens[at..], Vec::new(), is_use);
                    continue;
                }
                TokenTree::Group(group) => self.collect(group.stream()),
                _ => {}
            }
            at += 1;
        }
    }

    /// Reads `a::b`, `a::b as c` or `a::{b, c}` as the rest of `path`. Gives the number of tokens that it has read.
    fn read_path(&mut self, tokens: &[TokenTree], mut path: Segments, is_use: bool) -> usize {
        match tokens.first() {
            Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
                let inner: Vec<TokenTree> = group.stream().into_iter().collect();
                for branch in inner.split(|token| token.to_string() == ",").filter(|branch| !branch.is_empty()) {
                    self.read_path(branch, path.clone(), is_use);
                }
                return 1;
            }
            Some(TokenTree::Ident(word)) if word != "self" || path.is_empty() => path.push(word.to_string()),
            _ => {}
        }
        if is_separator(&tokens[1..]) {
            return 3 + self.read_path(&tokens[3..], path, is_use);
        }
        let name = match tokens {
            [_, word, alias, ..] if word.to_string() == "as" => alias.to_string(),
            _ => path[path.len() - 1].clone(),
        };
        // In `use async_trait::async_trait`, the first segment is a crate and not the imported name.
        if is_use && name != path[0] {
            self.imports.insert(name, path.clone());
        }
        self.paths.push(path);
        1
    }
}

/// Whether the tokens start with a `::` that something follows.
fn is_separator(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Punct(a), TokenTree::Punct(b), _, ..] if a.as_char() == ':' && b.as_char() == ':')
}

/// The files of a crate, by their module.
struct Source(BTreeMap<Segments, Mentions>);

impl Source {
    fn new(files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let mut modules = BTreeMap::from([(Vec::new(), Mentions::default())]);
        for (file, code) in files {
            if let Some(file) = file.as_ref().strip_suffix(".rs").filter(|file| !matches!(*file, "lib" | "main")) {
                let module = file.trim_end_matches("/mod").split('/').map(str::to_owned).collect();
                modules.entry(module).or_default().collect(code.as_ref().parse().unwrap());
            }
        }
        Self(modules)
    }

    /// The modules that a path leads through when `module` mentions it: each one that re-exports the item, and last
    /// the one that defines it. A path into another crate stays in `module`.
    fn resolve(&self, module: &[String], path: &[String]) -> Vec<Segments> {
        let Some((first, rest)) = path.split_first() else { return vec![module.to_vec()] };
        let child = [module, &path[..1]].concat();
        match first.as_str() {
            "crate" => self.resolve(&[], rest),
            "super" => self.resolve(&module[..module.len() - 1], rest),
            "self" => self.resolve(module, rest),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest),
            _ => {
                let import = self.0[module].imports.get(first);
                let further = import.map(|import| self.resolve(module, &[import, rest].concat()));
                [vec![module.to_vec()], further.unwrap_or_default()].concat()
            }
        }
    }

    /// For each top-level module, the other ones that it imports.
    fn top_level_imports(&self) -> BTreeMap<&str, BTreeSet<String>> {
        let mut all: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for (module, mentions) in self.0.iter().filter(|(module, _)| !module.is_empty()) {
            let reached = mentions.paths.iter().flat_map(|path| self.resolve(module, path));
            let tops = reached.filter_map(|other| other.into_iter().next()).filter(|top| *top != module[0]);
            all.entry(&module[0]).or_default().extend(tops);
        }
        all
    }

    /// The modules that define what `module` uses. A file and a `mod.rs` above it may use each other, so those are left out.
    fn used_by(&self, module: &Segments) -> BTreeSet<Segments> {
        let defining = self.0[module].paths.iter().filter_map(|path| self.resolve(module, path).pop());
        defining.filter(|other| !other.starts_with(module) && !module.starts_with(other)).collect()
    }

    /// The shortest circle through each file that is in one, written as `a → b → a`.
    fn circles(&self) -> Vec<String> {
        let uses: BTreeMap<_, _> = self.0.keys().map(|module| (module, self.used_by(module))).collect();
        let mut circles = BTreeSet::new();
        for start in self.0.keys() {
            let (mut walks, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
            while let Some(mut walk) = walks.pop_front() {
                let next = &uses[walk[walk.len() - 1]];
                if next.contains(start) {
                    // Each file of a circle finds it again, so the circle is written from its first file by name.
                    let first = (0..walk.len()).min_by_key(|&at| walk[at]).unwrap();
                    walk.rotate_left(first);
                    walk.push(walk[0]);
                    circles.insert(walk.iter().map(|module| module.join("::")).collect::<Vec<_>>().join(" → "));
                    break;
                }
                let unseen = next.iter().filter(|module| seen.insert(*module));
                walks.extend(unseen.map(|module| [&walk[..], &[module]].concat()));
            }
        }
        circles.into_iter().collect()
    }
}

/// The path and the text of each file in `src`.
fn files() -> Vec<(String, String)> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let entries = walkdir::WalkDir::new(&source).sort_by_file_name().into_iter().map(Result::unwrap);
    let read = |file: &Path| {
        (file.strip_prefix(&source).unwrap().to_str().unwrap().to_owned(), fs::read_to_string(file).unwrap())
    };
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| read(entry.path())).collect()
}

#[test]
fn no_module_imports_one_above_it() {
    let source = Source::new(files());
    let all = source.top_level_imports();
    assert_eq!(all.keys().copied().collect::<BTreeSet<_>>(), ORDER.iter().copied().collect());
    for (position, module) in ORDER.iter().enumerate() {
        let upward: Vec<&String> =
            all[*module].iter().filter(|name| !ORDER[position..].contains(&name.as_str())).collect();
        assert!(upward.is_empty(), "`{module}` imports {upward:?}, which must come after it in the order");
    }
}

#[test]
fn only_the_commands_and_the_two_ways_in_import_render() {
    let source = Source::new(files());
    let mut importers = source.top_level_imports();
    importers.retain(|_, imports| imports.contains("render"));
    assert_eq!(Vec::from_iter(importers.into_keys()), ["action", "cli", "commands"]);
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    let code = r#"
        use crate::{a::{x, y}, b};
        use super::super::c::z;
        use super::sibling;
        use async_trait::async_trait;
        pub(crate) fn f() { println!("crate::text {}", crate::d::g::<crate::e::T>()) }
    "#;
    let empty =
        ["a.rs", "b.rs", "c.rs", "d.rs", "e.rs", "text.rs", "top/mod.rs", "top/sibling.rs"].map(|file| (file, ""));
    let source = Source::new(empty.into_iter().chain([("top/file.rs", code)]));
    assert_eq!(Vec::from_iter(&source.top_level_imports()["top"]), ["a", "b", "c", "d", "e"]);
}

#[test]
fn a_circle_is_found_through_re_exports_and_named_once() {
    let source = Source::new([
        ("top/mod.rs", "pub use self::a::A; pub use b::{B as Renamed}; pub struct Own(quiet::Q);"),
        ("top/a.rs", "use super::Renamed; pub struct A;"),
        ("top/b.rs", "pub struct B; fn f() { crate::other::g() }"),
        ("other.rs", "use crate::top::{self}; pub fn g() { top::A::new() }"),
        ("top/quiet.rs", "use super::{A, Own}; pub struct Q;"),
        ("left.rs", "use crate::right::*;"),
        ("right.rs", "fn f() { super::left::g() }"),
    ]);
    assert_eq!(source.circles(), ["left → right → left", "other → top::a → top::b → other"]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = Source::new(files()).circles();
    assert!(circles.is_empty(), "these files import each other:\n{}", circles.join("\n"));
}

/// Finds "first release" and "version 1" in prose and in names, but not a tool's "version 1.9".
fn names_an_older_format(text: &str) -> bool {
    let text = text.to_lowercase().replace('_', " ");
    let is_whole_number = |after: &str| !after.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
    text.contains("first release")
        || text.contains("firstrelease")
        || text.split("version 1").skip(1).any(is_whole_number)
}

#[test]
fn older_formats_are_named_only_in_compat_folders() {
    let mut found = Vec::new();
    for (file, text) in files().iter().filter(|(file, _)| !file.split('/').any(|folder| folder == "compat")) {
        let lines = text.lines().zip(1..).filter(|(line, _)| names_an_older_format(line));
        found.extend(lines.map(|(_, number)| format!("src/{file}:{number}")));
    }
    assert!(found.is_empty(), "these lines belong in a `compat` folder:\n{}", found.join("\n"));
}

#[test]
fn every_spelling_of_an_older_format_is_seen() {
    for text in ["The First release", "FirstRelease", "mod first_release;", "of version 1.", "VERSION_1_HASH"] {
        assert!(names_an_older_format(text), "{text}");
    }
    for text in ["version 1.9", "version 12", "the first run"] {
        assert!(!names_an_older_format(text), "{text}");
    }
}

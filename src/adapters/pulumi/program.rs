//! What a program's text gives away: the stacks that it refers to, and the files that it imports by their path.

use std::collections::BTreeSet;

use crate::{
    adapters::StateAddress,
    core::{limits, path, sketch::Sketch, stack::Reads},
    repo::Repo,
};

const SCRIPTS: [&str; 4] = ["ts", "js", "mjs", "cjs"];
const OTHER_LANGUAGES: [&str; 6] = ["py", "go", "cs", "java", "yaml", "yml"];
const MOST_FILES: usize = 2000;
/// A reference's name follows its type within so many lines.
const REFERENCE_LINES: usize = 4;

#[derive(Default)]
pub struct Program {
    pub references: Vec<StateAddress>,
    pub imports: Reads,
}

impl Program {
    pub fn read<'d>(repo: &Repo, dirs: impl Iterator<Item = &'d str>) -> Self {
        let own: Vec<&str> = dirs.collect();
        let is_own = |file: &str| own.iter().any(|dir| path::within(file, dir));
        let folders = own.iter().flat_map(|dir| repo.dirs_below(dir).chain([*dir]));
        let files = folders.flat_map(|dir| repo.names_in(dir).map(move |name| path::child(dir, name)));
        let is_code = |file: &String| SCRIPTS.contains(&extension(file)) || OTHER_LANGUAGES.contains(&extension(file));
        let mut open: Vec<String> = files.filter(is_code).take(MOST_FILES).collect();
        let (mut program, mut seen) = (Self::default(), BTreeSet::new());
        while let Some(file) = open.pop().filter(|_| seen.len() < 2 * MOST_FILES) {
            let text = repo.read(&file, limits::YAML_BYTES).unwrap_or_default();
            program.references.extend(text.split("StackReference").skip(1).filter_map(reference));
            if SCRIPTS.contains(&extension(&file)) {
                for imported in imports(repo, &file, &text).filter(|it| !is_own(it) && seen.insert(it.clone())) {
                    program.imports.paths.insert(imported.clone());
                    open.push(imported);
                }
            }
        }
        program
    }
}

fn extension(file: &str) -> &str {
    file.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The files that the quoted relative paths of a script stand for.
fn imports<'a>(repo: &'a Repo, file: &'a str, text: &'a str) -> impl Iterator<Item = String> {
    let relative = text.split(['"', '\'']).filter(|word| word.starts_with("./") || word.starts_with("../"));
    relative.filter_map(|word| path::join(path::parent(file), word)).filter_map(|place| {
        let stem = place.strip_suffix(".js").unwrap_or(&place);
        let spellings =
            SCRIPTS.iter().flat_map(|end| [format!("{stem}.{end}"), path::child(&place, &format!("index.{end}"))]);
        std::iter::once(place.clone()).chain(spellings).find(|file| repo.is_file(file))
    })
}

/// Finds `organisation/project/stack` in the text that follows the word for a reference.
fn reference(text: &str) -> Option<StateAddress> {
    let words = text.lines().take(REFERENCE_LINES).flat_map(|line| line.split(['"', '\'', '`', ' ']));
    let part = |text: &str| match text.split_once(['$', '{', '%']) {
        Some((start, _)) => Sketch::of(start).then(&Sketch::gap()),
        None => Sketch::of(text),
    };
    words.into_iter().find_map(|word| {
        let [_, project, stack] = word.split('/').collect::<Vec<_>>()[..] else { return None };
        let stack = if stack.is_empty() { Sketch::gap() } else { part(stack) };
        Some(StateAddress { kind: super::NAME, key: Sketch::of(part(project).whole()?), details: vec![stack] })
    })
}

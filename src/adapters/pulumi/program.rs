//! Searches a program's source for references to other stacks, and for the files that it imports by path.

use std::collections::BTreeSet;

use super::{aliases::Aliases, outside};
use crate::adapters::{StateAddress, StateRead, outputs};
use crate::core::limits;
use crate::core::partial_text::PartialText;
use crate::core::path;
use crate::core::stack::Reads;
use crate::repo::{ReadError, Repo};

const SCRIPTS: [&str; 4] = ["ts", "js", "mjs", "cjs"];
const OTHER_LANGUAGES: [&str; 6] = ["py", "go", "cs", "java", "yaml", "yml"];
/// How a program reads a state of Terraform or OpenTofu, in lower case and without underscores.
/// We cannot tell which stack such a read refers to.
const READS_OF_OTHER_TOOLS: [&str; 5] =
    ["remotestatereference(", "getlocalreference", "getremotereference", "gets3reference", "terraform:state:"];
const REFERENCE: &str = "StackReference";
/// We look for the stack's name in this many lines after `StackReference`.
const REFERENCE_LINES: usize = 4;

#[derive(Default)]
pub struct ProgramSource {
    pub references: Vec<StateRead>,
    pub imports: Reads,
    /// The words of the program's files, if any of them has a stack reference.
    pub words: BTreeSet<String>,
    /// Names a file of code that we could not search for references.
    pub warning: Option<String>,
}

impl ProgramSource {
    pub fn read<'d>(repo: &Repo, dirs: impl Iterator<Item = &'d str>) -> Self {
        let own: Vec<&str> = dirs.collect();
        let is_own = |file: &str| own.iter().any(|dir| path::within(file, dir));
        let folders = own.iter().flat_map(|dir| repo.dirs_below(dir).chain([*dir]));
        let files = folders.flat_map(|dir| repo.names_in(dir).map(move |name| path::child(dir, name)));
        let is_code = |file: &String| SCRIPTS.contains(&extension(file)) || OTHER_LANGUAGES.contains(&extension(file));
        let mut own_code = files.filter(is_code);
        let mut pending: Vec<String> = own_code.by_ref().take(limits::PROGRAM_FILES).collect();
        let (mut program, mut seen, mut texts) = (Self::default(), BTreeSet::new(), Vec::new());
        let has_scripts = pending.iter().any(|file| SCRIPTS.contains(&extension(file)));
        let aliases = Vec::from_iter(own.iter().filter(|_| has_scripts).map(|dir| Aliases::of(repo, dir)));
        program.imports.paths.extend(aliases.iter().flat_map(|it| &it.configs).filter(|it| !is_own(it)).cloned());
        while seen.len() < 2 * limits::PROGRAM_FILES {
            let Some(file) = pending.pop() else { break };
            let text = match repo.read_lossy(&file, limits::SOURCE_BYTES) {
                Ok(text) => text,
                Err(why) => {
                    program.note_unreadable(&file, &why);
                    continue;
                }
            };
            program.references.extend(references(&text));
            let is_script = SCRIPTS.contains(&extension(&file));
            let named = own.iter().flat_map(|dir| outside::relative_places(repo, dir, &text, is_script));
            program.imports.paths.extend(named.filter(|place| !is_own(place)));
            if is_script {
                for imported in
                    imports(repo, &file, &text, &aliases).filter(|file| !is_own(file) && seen.insert(file.clone()))
                {
                    program.imports.paths.insert(imported.clone());
                    pending.push(imported);
                }
            }
            texts.push(text);
        }
        let computed = own.iter().flat_map(|dir| outside::computed_places(repo, dir, &texts));
        program.imports.paths.extend(computed.filter(|place| !is_own(place)));
        if texts.iter().any(|text| text.contains(REFERENCE)) {
            program.words = outputs::words_in(texts.iter().map(String::as_str));
        }
        if let Some(script) = pending.into_iter().chain(own_code).find(|file| SCRIPTS.contains(&extension(file))) {
            program.imports.opaque = Some(format!("its program has too many files, so `{script}` was not searched"));
        }
        program
    }

    fn note_unreadable(&mut self, file: &str, why: &ReadError) {
        match extension(file) {
            // No commit changes what a symlink finds outside the repository.
            _ if matches!(why, ReadError::Missing) => {}
            script if SCRIPTS.contains(&script) => self.imports.opaque = Some(format!("`{file}` {why}")),
            // YAML beside a program is its data, such as a chart.
            "yaml" | "yml" if !path::name(file).starts_with("Main.") => {}
            _ => {
                self.warning = Some(format!(
                    "`{file}` {why}, so it was not searched for references to other stacks. Save it as UTF-8, or split it."
                ));
            }
        }
    }
}

fn extension(file: &str) -> &str {
    file.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The files that a script's quoted relative paths and aliases resolve to.
fn imports<'a>(repo: &'a Repo, file: &'a str, text: &'a str, aliases: &'a [Aliases]) -> impl Iterator<Item = String> {
    let words = || text.split(['"', '\'']);
    let relative = words().filter(|word| word.starts_with("./") || word.starts_with("../"));
    let by_path = relative.filter_map(|word| path::join(path::parent(file), word));
    let by_alias = words().flat_map(|word| aliases.iter().flat_map(|it| it.places(word)));
    by_path.chain(by_alias).filter_map(|place| imported_file(repo, place))
}

fn imported_file(repo: &Repo, place: String) -> Option<String> {
    let stem = place.strip_suffix(".js").unwrap_or(&place);
    let spellings =
        SCRIPTS.iter().flat_map(|end| [format!("{stem}.{end}"), path::child(&place, &format!("index.{end}"))]);
    std::iter::once(place.clone()).chain(spellings).find(|file| repo.is_file(file))
}

/// The word also occurs in comments and imports. So without a name that we can read, only a call or a type counts.
fn references(text: &str) -> Vec<StateRead> {
    let pieces = Vec::from_iter(text.split(REFERENCE));
    let read = |pair: &[&str]| match reference(pair[1]) {
        None if !pair[1].starts_with('(') && !pair[0].ends_with("pulumi:pulumi:") => None,
        address => Some(StateRead::of(REFERENCE, address)),
    };
    let letters = text.replace('_', "").to_lowercase();
    let of_other_tool = READS_OF_OTHER_TOOLS
        .iter()
        .any(|call| letters.contains(call))
        .then(|| StateRead::of("RemoteStateReference", None));
    pieces.windows(2).filter_map(read).chain(of_other_tool).collect()
}

/// A program may take the name of the stack that it reads from its config. So each setting such as
/// `netStack: acme/net/prod` in the stack's file takes the place of one reference whose name we could not read.
pub fn with_names_from_config(references: &[StateRead], stack_file: impl FnOnce() -> String) -> Vec<StateRead> {
    let is_unnamed = |read: &StateRead| read.address.is_none() && read.name == REFERENCE;
    let mut all = references.to_vec();
    let text = if all.iter().any(is_unnamed) { stack_file() } else { String::new() };
    let names_a_stack = |key: &str| {
        let key = key.to_lowercase();
        key.contains("stack") || key.ends_with("ref") || key.ends_with("reference")
    };
    let settings = text.lines().filter(|line| !line.trim_start().starts_with('#')).filter_map(|it| it.split_once(": "));
    for address in settings.filter(|(key, _)| names_a_stack(key)).filter_map(|(_, value)| reference(value)) {
        match all.iter_mut().find(|read| is_unnamed(read)) {
            Some(read) => read.address = Some(address),
            None => all.push(StateRead::of(REFERENCE, Some(address))),
        }
    }
    all
}

/// Finds `organisation/project/stack` in the text that follows `StackReference`.
fn reference(text: &str) -> Option<StateAddress> {
    let words = text.lines().take(REFERENCE_LINES).flat_map(|line| line.split(['"', '\'', '`', ' ']));
    let part = |text: &str| match text.split_once(['$', '{', '%']) {
        Some((start, _)) => PartialText::of(start).then(&PartialText::gap()),
        None => PartialText::of(text),
    };
    words.into_iter().find_map(|word| {
        let [_, project, stack] = word.split('/').collect::<Vec<_>>()[..] else { return None };
        let stack = if stack.is_empty() { PartialText::gap() } else { part(stack) };
        Some(StateAddress { kind: super::NAME, key: PartialText::of(part(project).whole()?), details: vec![stack] })
    })
}

//! The files in which a repository pins the versions of programs: those of tfenv and its kin, asdf, mise and aqua.

use std::{collections::BTreeMap, rc::Rc};

use crate::config::yaml::{self, Node, Value};
use crate::core::globs::Globs;
use crate::core::limits;
use crate::core::path;
use crate::repo::{ReadError, Repo};

pub const TOOL_VERSIONS: &str = ".tool-versions";
const MISE_FILES: [&str; 6] = [
    "mise.toml",
    ".mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
];
const AQUA_FILES: [&str; 8] = [
    "aqua.yaml",
    "aqua.yml",
    ".aqua.yaml",
    ".aqua.yml",
    "aqua/aqua.yaml",
    "aqua/aqua.yml",
    ".aqua/aqua.yaml",
    ".aqua/aqua.yml",
];

/// Which kinds of file count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VersionFiles {
    All,
    /// A program's own file, and `.tool-versions`.
    Plain,
}

/// Why a version file cannot be read. The words follow its name.
#[derive(Debug, thiserror::Error)]
pub enum BadFile {
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error("has a syntax error")]
    Syntax,
}

/// The file that pins a program, with the version or with the reason why we cannot read it.
type Found = Option<(String, Result<String, BadFile>)>;

/// The parsed config of mise or aqua.
#[derive(Default)]
struct ToolList {
    /// By the last part of each package's name, such as `terraform` for `aqua:hashicorp/terraform`.
    versions: BTreeMap<String, String>,
    /// Globs over further files of aqua, from the directory of this one.
    imports: Vec<String>,
}

/// The directory that this version file applies to. Gives `None` if its name is not that of a version file.
pub fn governed_dir(file: &str) -> Option<&str> {
    let own_file = Some(path::name(file)).filter(|name| name.starts_with('.') && name.ends_with("-version"));
    let names = MISE_FILES.into_iter().chain(AQUA_FILES).chain([TOOL_VERSIONS]).chain(own_file);
    let names: Vec<&str> = names.filter(|name| file.ends_with(name)).collect();
    // `.config/mise.toml` matches both as itself and as `mise.toml`. It applies to the parent of `.config`, so we take
    // the match nearest the root.
    path::upwards(path::parent(file)).filter(|dir| names.iter().any(|name| path::child(dir, name) == file)).last()
}

/// `own_file` is the name of the program's own version file, and `packages` are the names of its package.
pub fn nearest(repo: &Repo, dir: &str, (own_file, packages): (Option<&str>, &[&str]), which: VersionFiles) -> Found {
    let of_managers = MISE_FILES.into_iter().chain(AQUA_FILES).filter(|_| which == VersionFiles::All);
    let names = Vec::from_iter(own_file.into_iter().chain([TOOL_VERSIONS]).chain(of_managers));
    let files = path::upwards(dir).flat_map(|dir| names.iter().map(move |name| path::child(dir, name)));
    files.filter(|file| repo.has(file)).find_map(|file| pin_in(repo, file, packages, true))
}

fn pin_in(repo: &Repo, file: String, packages: &[&str], follows_imports: bool) -> Found {
    let text = match repo.read_lossy(&file, limits::YAML_BYTES) {
        Ok(text) => text,
        Err(why) => return Some((file, Err(why.into()))),
    };
    let parse = match file.rsplit('.').next() {
        Some("toml") => mise_tools,
        Some("yaml" | "yml") => aqua_packages,
        _ => return in_lines(&text, &file, packages).transpose().map(|version| (file, version)),
    };
    let Some(list) = repo.remember(&file, || parse(&text).map(Rc::new)) else {
        return packages.iter().any(|package| text.contains(package)).then_some((file, Err(BadFile::Syntax)));
    };
    if let Some(version) = packages.iter().find_map(|package| list.versions.get(*package)) {
        return Some((file, Ok(bare(version))));
    }
    let mut imported = list.imports.iter().filter(|_| follows_imports).flat_map(|glob| matching(repo, &file, glob));
    imported.find_map(|file| pin_in(repo, file, packages, false))
}

/// A `.tool-versions` has a line for each package. A program's own file starts with the version.
fn in_lines(text: &str, file: &str, packages: &[&str]) -> Result<Option<String>, BadFile> {
    let lines = || text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or_default());
    if lines().any(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(ReadError::NotText.into());
    }
    let version = lines().map(str::split_whitespace).find_map(|mut words| match words.next()? {
        package if path::name(file) == TOOL_VERSIONS => words.next().filter(|_| packages.contains(&package)),
        version => Some(version),
    });
    Ok(version.map(bare))
}

pub fn bare(version: &str) -> String {
    version.trim().trim_start_matches("prefix:").trim_start_matches(['v', '=']).to_owned()
}

/// A tool's value is a version, a table with a `version`, or a list of those whose first item counts.
fn mise_tools(text: &str) -> Option<ToolList> {
    let config: toml::Table = text.parse().ok()?;
    let version = |value: &toml::Value| {
        let first = value.get(0).unwrap_or(value);
        Some(first.get("version").unwrap_or(first).as_str()?.to_owned())
    };
    let tools = config.get("tools").and_then(toml::Value::as_table).into_iter().flatten();
    // A package of npm or PyPI, such as Pulumi's SDK, can have the name of a program that it does not hold.
    let programs = tools.filter(|(name, _)| !name.starts_with("npm:") && !name.starts_with("pipx:"));
    let versions = programs.filter_map(|(name, value)| Some((last_part(name), version(value)?))).collect();
    Some(ToolList { versions, imports: Vec::new() })
}

fn aqua_packages(text: &str) -> Option<ToolList> {
    let (config, mut list) = (yaml::parse(text).ok()?, ToolList::default());
    let text_of = |node: &Node, key| Some(node.get(key)?.text()?.to_owned());
    if let Some(Node { value: Value::List(packages), .. }) = config.get("packages") {
        for package in packages {
            list.imports.extend(text_of(package, "import"));
            let Some(name) = text_of(package, "name") else { continue };
            let (name, after_at) =
                name.split_once('@').map_or((&*name, None), |(name, at)| (name, Some(at.to_owned())));
            list.versions.extend(text_of(package, "version").or(after_at).map(|version| (last_part(name), version)));
        }
    }
    list.imports.extend(text_of(&config, "import_dir").map(|dir| format!("{dir}/*.{{yaml,yml}}")));
    Some(list)
}

fn last_part(package: &str) -> String {
    package.rsplit([':', '/']).next().unwrap_or(package).to_owned()
}

/// The files that an import of aqua's `config` names.
fn matching(repo: &Repo, config: &str, glob: &str) -> Vec<String> {
    let Some(glob) = path::join(path::parent(config), glob) else { return Vec::new() };
    let (dir, names) = (path::parent(&glob), Globs::new([path::name(&glob)]).unwrap_or_default());
    repo.names_in(dir).filter(|name| names.matches(name)).map(|name| path::child(dir, name)).collect()
}

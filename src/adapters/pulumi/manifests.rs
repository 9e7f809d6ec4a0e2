//! Finds the local packages that a project's manifest depends on, and the lock file that applies to the project.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap},
};

use serde_json::Value;

use super::packages::Runtime;
use crate::core::limits;
use crate::core::path;
use crate::core::stack::Reads;
use crate::repo::{ReadError, Repo};

const PACKAGE: &str = "package.json";
pub const PYPROJECT: &str = "pyproject.toml";
const REQUIREMENTS: &str = "requirements.txt";
/// We refer to these files of a Go module, and do not follow the packages that they name.
const GO_FILES: [&str; 2] = ["go.mod", "go.sum"];
/// These files, next to a lock file, say which packages its workspace has and how they are installed.
const BESIDE_A_LOCK: [&str; 4] = ["pnpm-workspace.yaml", ".npmrc", ".yarnrc.yml", "uv.toml"];
/// A manifest may name a packed package, which names no further files of the repository.
const ARCHIVES: [&str; 7] = [".tgz", ".gz", ".bz2", ".xz", ".tar", ".zip", ".whl"];

pub struct Manifests<'a> {
    repo: &'a Repo,
    /// The directories of the repository's packages, by the kind of their manifest and their name.
    by_name: OnceCell<HashMap<(&'static str, String), Vec<&'a str>>>,
}

pub fn is_manifest(file: &str) -> bool {
    [PACKAGE, PYPROJECT, REQUIREMENTS].contains(&path::name(file))
}

impl<'a> Manifests<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, by_name: OnceCell::new() }
    }

    pub fn add_packages(&self, dir: &str, runtime: &Runtime, reads: &mut Reads) {
        let kinds: &[&str] = match runtime.name.as_str() {
            "nodejs" | "bun" => &[PACKAGE],
            "python" => &[PYPROJECT, REQUIREMENTS],
            "go" => &GO_FILES,
            _ => return,
        };
        let in_dir = |dir: &str, names: &[&str]| -> Vec<String> {
            names.iter().map(|name| path::child(dir, name)).filter(|file| self.repo.is_file(file)).collect()
        };
        if let Some((lock, _)) = runtime.nearest_lock(self.repo, dir) {
            reads.paths.extend(in_dir(path::parent(&lock), &[kinds, &BESIDE_A_LOCK].concat()));
            reads.paths.insert(lock);
        }
        let mut pending =
            path::upwards(dir).map(|dir| in_dir(dir, kinds)).find(|found| !found.is_empty()).unwrap_or_default();
        // If the manifest is above the project, the project is part of that package and may import its sources.
        let shared = pending.iter().filter(|file| path::name(file) == PYPROJECT && path::parent(file) != dir);
        let sources = shared.map(|file| path::child(path::parent(file), "src"));
        reads.modules.extend(sources.filter(|sources| self.repo.is_dir(sources)));

        let mut seen = BTreeSet::new();
        while let Some(manifest) = pending.pop() {
            let named = self.named_in(&manifest, dir).unwrap_or_else(|why| {
                reads.opaque.get_or_insert(format!("`{manifest}` {why}"));
                Vec::new()
            });
            for place in named.into_iter().filter(|place| seen.insert(place.clone())) {
                if self.repo.is_dir(&place) {
                    pending.extend(in_dir(&place, kinds));
                    reads.modules.insert(place);
                } else {
                    pending.push(place);
                }
            }
            reads.paths.insert(manifest);
        }
    }

    /// The local packages, archives and further lists of requirements that a manifest names.
    fn named_in(&self, file: &str, project_dir: &str) -> Result<Vec<String>, ReadError> {
        let is_of_go = GO_FILES.contains(&path::name(file));
        if !self.repo.is_file(file) || is_of_go || ARCHIVES.iter().any(|end| file.ends_with(end)) {
            return Ok(Vec::new());
        }
        let text = self.text(file)?;
        let document = document(file, &text);
        let (kind, names, places): (_, Vec<&str>, Vec<String>) = match path::name(file) {
            PACKAGE => {
                let lists = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
                let all = || lists.iter().filter_map(|list| document[list].as_object()).flatten();
                let places = all().filter_map(|(_, version)| local_path(version.as_str()?));
                (PACKAGE, all().map(|(name, _)| name.as_str()).collect(), places.collect())
            }
            PYPROJECT => {
                let mut places = Vec::new();
                add_paths(&document["tool"]["uv"]["sources"], &mut places);
                add_paths(&document["tool"]["poetry"], &mut places);
                let listed = document["project"]["dependencies"].as_array().into_iter().flatten();
                let listed: Vec<&str> = listed.filter_map(Value::as_str).collect();
                places.extend(listed.iter().filter_map(|line| local_path(line.split_once('@')?.1.trim())));
                let sources = document["tool"]["uv"]["sources"].as_object().into_iter().flatten();
                let names = listed.iter().filter_map(|line| line.split(|c: char| " <>=!~[;@".contains(c)).next());
                (PYPROJECT, names.chain(sources.map(|(name, _)| name.as_str())).collect(), places)
            }
            _ => (PYPROJECT, Vec::new(), text.lines().filter_map(required_path).collect()),
        };
        let by_name = names.into_iter().filter_map(|name| self.by_name().get(&(kind, plain_name(name)))).flatten();
        let by_path = places.iter().filter_map(|place| path::join(path::parent(file), place));
        // pip reads the path of a package from the directory where it runs, whichever list names the package.
        let is_list = ![PACKAGE, PYPROJECT].contains(&path::name(file));
        let from_project = places.iter().filter(|_| is_list).filter_map(|place| path::join(project_dir, place));
        let from_project = from_project.filter(|place| self.repo.is_dir(place));
        Ok(by_path.chain(from_project).chain(by_name.map(|dir| (*dir).to_owned())).collect())
    }

    fn by_name(&self) -> &HashMap<(&'static str, String), Vec<&'a str>> {
        self.by_name.get_or_init(|| {
            let mut found: HashMap<_, Vec<_>> = HashMap::new();
            for dir in self.repo.dirs() {
                for (kind, at) in [(PACKAGE, "/name"), (PYPROJECT, "/project/name")] {
                    let Ok(text) = self.text(&path::child(dir, kind)) else { continue };
                    if let Some(name) = document(kind, &text).pointer(at).and_then(Value::as_str) {
                        found.entry((kind, plain_name(name))).or_default().push(dir);
                    }
                }
            }
            found
        })
    }

    fn text(&self, file: &str) -> Result<String, ReadError> {
        self.repo.read_lossy(file, limits::SOURCE_BYTES)
    }
}

/// We treat a manifest with a syntax error as empty. The package manager reports the error later.
fn document(file: &str, text: &str) -> Value {
    match path::name(file) {
        PYPROJECT => toml::from_str(text).unwrap_or_default(),
        _ => serde_json::from_str(text).unwrap_or_default(),
    }
}

fn plain_name(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

fn local_path(text: &str) -> Option<String> {
    let bare = ["file:", "link:", "portal:", "workspace:"].iter().find_map(|scheme| text.strip_prefix(scheme));
    let place = bare.unwrap_or(text).split(['[', '#']).next()?;
    (place.starts_with('.') || text.starts_with("file:")).then(|| place.to_owned())
}

fn required_path(line: &str) -> Option<String> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["-r" | "-c" | "-e" | "--requirement" | "--constraint" | "--editable", place, ..] => {
            local_path(place).or_else(|| (!place.contains(':')).then(|| place.to_owned()))
        }
        [_, "@", place, ..] | [place, ..] => local_path(place),
        [] => None,
    }
}

/// Finds each `path` in tables of dependencies.
fn add_paths(table: &Value, found: &mut Vec<String>) {
    found.extend(table["path"].as_str().map(str::to_owned));
    let inner =
        table.as_array().into_iter().flatten().chain(table.as_object().into_iter().flat_map(|map| map.values()));
    inner.for_each(|inner| add_paths(inner, found));
}

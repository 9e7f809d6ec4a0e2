//! The programs that a project's language needs.

use crate::core::path;
use crate::exec::program::Program;
use crate::repo::Repo;

static NODE: Program = optional_program("node", &["node", "nodejs"]);
static PYTHON: Program = optional_program("python3", &["python"]);
static YARN: Program = optional_program("yarn", &["yarn"]);
static PNPM: Program = optional_program("pnpm", &["pnpm"]);
static BUN: Program = optional_program("bun", &["bun"]);
static UV: Program = optional_program("uv", &["uv"]);
static POETRY: Program = optional_program("poetry", &["poetry"]);

/// Lock files in the order in which Pulumi looks for them. npm and pip come with their languages.
static NODE_LOCKS: [(&str, Option<&Program>); 5] = [
    ("yarn.lock", Some(&YARN)),
    ("pnpm-lock.yaml", Some(&PNPM)),
    ("bun.lock", Some(&BUN)),
    ("bun.lockb", Some(&BUN)),
    ("package-lock.json", None),
];
static PYTHON_LOCKS: [(&str, Option<&Program>); 2] = [("uv.lock", Some(&UV)), ("poetry.lock", Some(&POETRY))];

const fn optional_program(name: &'static str, packages: &'static [&'static str]) -> Program {
    Program {
        name,
        packages,
        version_file: None,
        version_args: &["--version"],
        version_key: "",
        version_spoilers: &[],
        floor: None,
        optional: true,
    }
}

/// The `runtime` of a project file.
#[derive(Debug, Default)]
pub struct Runtime {
    pub name: String,
    /// The option `packagemanager` or `toolchain`.
    pub manager: Option<String>,
}

impl Runtime {
    pub fn language(&self) -> Option<&'static Program> {
        match self.name.as_str() {
            "nodejs" => Some(&NODE),
            "python" => Some(&PYTHON),
            "bun" => Some(&BUN),
            _ => None,
        }
    }

    fn locks(&self) -> &'static [(&'static str, Option<&'static Program>)] {
        match self.name.as_str() {
            "nodejs" | "bun" => &NODE_LOCKS,
            "python" => &PYTHON_LOCKS,
            _ => &[],
        }
    }

    /// The nearest lock file at or above the directory, and the package manager that writes it.
    pub fn nearest_lock(&self, repo: &Repo, dir: &str) -> Option<(String, Option<&'static Program>)> {
        let in_dir = |dir| self.locks().iter().map(move |(lock, manager)| (path::child(dir, lock), *manager));
        path::upwards(dir).flat_map(in_dir).find(|(file, _)| repo.is_file(file))
    }

    /// The package manager that the project names, or else the one that wrote the nearest lock file.
    pub fn package_manager(&self, repo: &Repo, dir: &str) -> Option<&'static Program> {
        match self.manager.as_deref() {
            _ if self.name == "bun" => Some(&BUN),
            None | Some("auto") => self.nearest_lock(repo, dir)?.1,
            Some(name) => self.locks().iter().filter_map(|(_, manager)| *manager).find(|manager| manager.name == name),
        }
    }
}

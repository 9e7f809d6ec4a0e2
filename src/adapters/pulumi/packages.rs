//! The programs that a project's language needs.

use crate::{core::path, exec::program::Program, repo::Repo};

static NODE: Program = found_by_pulumi("node", &["node", "nodejs"]);
static PYTHON: Program = found_by_pulumi("python3", &["python"]);
static YARN: Program = found_by_pulumi("yarn", &["yarn"]);
static PNPM: Program = found_by_pulumi("pnpm", &["pnpm"]);
static BUN: Program = found_by_pulumi("bun", &["bun"]);
static UV: Program = found_by_pulumi("uv", &["uv"]);
static POETRY: Program = found_by_pulumi("poetry", &["poetry"]);

/// Lock files in the order in which Pulumi looks for them. npm and pip come with their languages.
static NODE_LOCKS: [(&str, Option<&Program>); 5] = [
    ("yarn.lock", Some(&YARN)),
    ("pnpm-lock.yaml", Some(&PNPM)),
    ("bun.lock", Some(&BUN)),
    ("bun.lockb", Some(&BUN)),
    ("package-lock.json", None),
];
static PYTHON_LOCKS: [(&str, Option<&Program>); 2] = [("uv.lock", Some(&UV)), ("poetry.lock", Some(&POETRY))];

const fn found_by_pulumi(name: &'static str, packages: &'static [&'static str]) -> Program {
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

/// What a project file says of its language.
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

    /// The nearest lock file at or above the directory.
    pub fn lock_file(&self, repo: &Repo, dir: &str) -> Option<String> {
        let mut files =
            path::upwards(dir).flat_map(|dir| self.locks().iter().map(move |(lock, _)| path::child(dir, lock)));
        files.find(|file| repo.is_file(file))
    }

    /// The package manager that the project names, or else that of the nearest lock file.
    pub fn package_manager(&self, repo: &Repo, dir: &str) -> Option<&'static Program> {
        match self.manager.as_deref() {
            _ if self.name == "bun" => Some(&BUN),
            None | Some("auto") => {
                let locked_in = |dir| self.locks().iter().find(|(lock, _)| repo.is_file(&path::child(dir, lock)));
                path::upwards(dir).find_map(locked_in)?.1
            }
            Some(name) => self.locks().iter().filter_map(|(_, manager)| *manager).find(|manager| manager.name == name),
        }
    }
}

//! The environment that a tool gets.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

pub const KEY_VARIABLE: &str = "SLUICEWAY_FINGERPRINT_KEY";
const WITHHELD: [&str; 7] = [
    KEY_VARIABLE,
    "ACTIONS_RUNTIME_TOKEN",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
];
/// Lists the image's own program directories. We add them again, since a job that sets `PATH` replaces the image's.
const IMAGE_PATH: &str = "SLUICEWAY_IMAGE_PATH";

#[derive(Debug, Clone, Default)]
pub struct Env(BTreeMap<OsString, OsString>);

impl Env {
    /// The job's environment, without the variables that are meant only for Sluiceway or the runner.
    pub fn of_job() -> Self {
        let is_ours =
            |name: &OsStr| name.as_encoded_bytes().starts_with(b"INPUT_") || WITHHELD.iter().any(|own| name == *own);
        let mut env = Self(std::env::vars_os().filter(|(name, _)| !is_ours(name)).collect());
        let mut dirs = env.dirs("PATH");
        let missing: Vec<PathBuf> = env.dirs(IMAGE_PATH).into_iter().filter(|dir| !dirs.contains(dir)).collect();
        if !missing.is_empty() {
            dirs.extend(missing);
            env.set_path(dirs);
        }
        env
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(OsStr::new(name));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub fn prepend_path(&mut self, dirs: &[PathBuf]) {
        if !dirs.is_empty() {
            self.set_path(dirs.iter().cloned().chain(self.dirs("PATH")).collect());
        }
    }

    /// Looks on `PATH`. A relative entry would find a program in the checkout, so it does not count.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let runs = |file: &PathBuf| {
            file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
        };
        self.dirs("PATH").iter().filter(|dir| dir.is_absolute()).map(|dir| dir.join(program)).find(runs)
    }

    /// Fills in each `${NAME}`, and turns `$${` into `${`. Fails with the name of a variable that is unset or empty.
    pub fn expand(&self, text: &str) -> Result<OsString, String> {
        let (mut done, mut rest) = (OsString::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            done.push(before);
            match after.split_once('}') {
                Some((name, tail)) if !before.ends_with('$') => {
                    // GitHub passes a secret that does not exist as empty text.
                    done.push(self.get(name).filter(|value| !value.is_empty()).ok_or(name)?);
                    rest = tail;
                }
                _ => {
                    done.push(if before.ends_with('$') { "{" } else { "${" });
                    rest = after;
                }
            }
        }
        done.push(rest);
        Ok(done)
    }

    fn dirs(&self, name: &str) -> Vec<PathBuf> {
        self.get(name).map(|list| std::env::split_paths(list).collect()).unwrap_or_default()
    }

    fn set_path(&mut self, dirs: Vec<PathBuf>) {
        if let Ok(joined) = std::env::join_paths(dirs.iter().map(Path::new)) {
            self.set("PATH", joined);
        }
    }
}

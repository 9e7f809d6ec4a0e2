//! A program that an adapter runs, and the version of it that a stack asks for.

use std::path::PathBuf;

use semver::Version;

use super::version_files::{self, VersionFiles};
use crate::repo::Repo;

#[derive(Debug)]
pub struct Program {
    pub name: &'static str,
    /// The names of the program's package in `mise`, the usual one first.
    pub packages: &'static [&'static str],
    pub version_file: Option<&'static str>,
    pub version_args: &'static [&'static str],
    /// The version is the first one after this text in the output.
    pub version_key: &'static str,
    /// Variables that can make the version command fail. If it does, it runs again without them.
    pub version_spoilers: &'static [&'static str],
    pub floor: Option<Version>,
    /// The stack's tool finds this program by itself. We install it only if a version is pinned and `mise` is there.
    pub optional: bool,
}

#[derive(Debug, Clone)]
pub struct Requirement {
    pub program: &'static Program,
    pub pin: Result<Option<Pin>, BadVersionFile>,
}

/// A version file that we cannot read, and that may pin the program. We do not guess the version, because a newer tool
/// can write a state that the pinned one cannot read.
#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "The version file `{file}` {why}, so its stacks cannot run. Correct it, and save it in the repository as UTF-8 text of at most 1 MiB."
)]
pub struct BadVersionFile {
    file: String,
    why: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    pub version: String,
    pub requested_in: RequestedIn,
}

#[derive(Debug, Clone)]
pub struct Installed {
    pub name: &'static str,
    pub path: PathBuf,
    /// `None` if the version cannot be read. The run then goes on without checking it.
    pub version: Option<Version>,
}

impl Program {
    /// The program with the version that is pinned for `dir`. The nearest version file at or above `dir` decides.
    pub fn pinned(&'static self, repo: &Repo, dir: &str) -> Requirement {
        self.pinned_in(repo, dir, VersionFiles::All)
    }

    pub fn pinned_in(&'static self, repo: &Repo, dir: &str, which: VersionFiles) -> Requirement {
        let found = version_files::nearest(repo, dir, (self.version_file, self.packages), which);
        let pin = found.map(|(file, version)| match version {
            Ok(version) => Ok(Pin { version, requested_in: RequestedIn::File(file) }),
            Err(why) => Err(BadVersionFile { file, why: why.to_string() }),
        });
        Requirement { program: self, pin: pin.transpose() }
    }

    pub fn version_in(&self, output: &str) -> Option<Version> {
        let (_, after) = output.split_once(self.version_key)?;
        let mut words = after.split(|c: char| c.is_whitespace() || "\",:".contains(c));
        words.find_map(|word| word.trim_start_matches('v').parse().ok())
    }

    /// Gives the oldest supported version if `version` is older. A pre-release counts as its release.
    pub fn floor_above(&self, version: &Version) -> Option<&Version> {
        self.floor.as_ref().filter(|floor| Version::new(version.major, version.minor, version.patch) < **floor)
    }
}

impl Requirement {
    /// Whether a version file pins the program. One that we cannot read does not count.
    pub fn is_pinned(&self) -> bool {
        matches!(self.pin, Ok(Some(_)))
    }

    /// The file that decides the version, whether or not we can read it.
    pub fn version_file(&self) -> Option<String> {
        match &self.pin {
            Ok(pin) => pin.as_ref()?.file(),
            Err(bad) => Some(bad.file.clone()),
        }
    }
}

impl Pin {
    /// Whether the pin is a version such as `1.9.8` or `1.9`, and not a word such as `latest` or `min-required`.
    pub fn is_number(&self) -> bool {
        self.version.starts_with(|c: char| c.is_ascii_digit())
            && self.version.chars().all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
    }

    pub fn accepts(&self, version: &Version) -> bool {
        let rest = version.to_string().strip_prefix(&self.version).map(str::to_owned);
        !self.is_number() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '+']))
    }

    /// The version file that holds the pin, if one does.
    pub fn file(&self) -> Option<String> {
        if let RequestedIn::File(file) = &self.requested_in { Some(file.clone()) } else { None }
    }
}

/// Where a version or a package was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RequestedIn {
    #[error("`options.version`")]
    Entry,
    #[error("the `tools` input")]
    ToolsInput,
    #[error("`{0}`")]
    File(String),
}

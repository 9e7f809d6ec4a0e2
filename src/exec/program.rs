//! A program that an adapter runs, and the version of it that a stack asks for.

use std::path::PathBuf;

use semver::Version;

use crate::{
    core::{limits, path},
    render::failures::tools::Origin,
    repo::Repo,
};

pub const TOOL_VERSIONS: &str = ".tool-versions";

#[derive(Debug)]
pub struct Program {
    pub name: &'static str,
    /// Its names in `mise`, the usual one first.
    pub packages: &'static [&'static str],
    pub version_file: Option<&'static str>,
    pub version_args: &'static [&'static str],
    /// The version is the first one after this text in the output.
    pub version_key: &'static str,
    /// Variables that can make the version command fail. If it does, it runs again without them.
    pub version_spoilers: &'static [&'static str],
    pub floor: Option<Version>,
    /// The tool finds it by itself, so it matters only where it is pinned and can be installed.
    pub optional: bool,
}

#[derive(Debug, Clone)]
pub struct Requirement {
    pub program: &'static Program,
    pub pin: Option<Pin>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    pub version: String,
    /// `None` for the `tools` input.
    pub file: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Installed {
    pub name: &'static str,
    pub path: PathBuf,
    /// `None` if it cannot be read, which stops no run.
    pub version: Option<Version>,
}

impl Program {
    /// The nearest version file at or above the directory decides.
    pub fn pinned(&'static self, repo: &Repo, dir: &str) -> Requirement {
        let file_names = || self.version_file.into_iter().chain([TOOL_VERSIONS]);
        let mut files = path::upwards(dir).flat_map(|dir| file_names().map(move |name| path::child(dir, name)));
        Requirement { program: self, pin: files.find_map(|file| self.pin_in(repo, file)) }
    }

    /// A `.tool-versions` has a line for each package. Any other version file starts with the version.
    fn pin_in(&self, repo: &Repo, file: String) -> Option<Pin> {
        let text = repo.read(&file, limits::YAML_BYTES).ok()?;
        let mut lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
        let version = lines.find_map(|mut words| match words.next()? {
            package if path::name(&file) == TOOL_VERSIONS => words.next().filter(|_| self.packages.contains(&package)),
            version => Some(version),
        })?;
        Some(Pin { version: version.trim_start_matches(['v', '=']).to_owned(), file: Some(file) })
    }

    pub fn version_in(&self, output: &str) -> Option<Version> {
        let (_, after) = output.split_once(self.version_key)?;
        let mut words = after.split(|c: char| c.is_whitespace() || "\",:".contains(c));
        words.find_map(|word| word.trim_start_matches('v').parse().ok())
    }

    /// The floor, if the version is below it. A pre-release of the floor counts as the floor.
    pub fn floor_above(&self, version: &Version) -> Option<&Version> {
        self.floor.as_ref().filter(|floor| Version::new(version.major, version.minor, version.patch) < **floor)
    }
}

impl Pin {
    /// `1.9.8` or `1.9`, unlike `latest` or `min-required`.
    pub fn is_number(&self) -> bool {
        self.version.starts_with(|c: char| c.is_ascii_digit())
            && self.version.chars().all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
    }

    pub fn accepts(&self, version: &Version) -> bool {
        let rest = version.to_string().strip_prefix(&self.version).map(str::to_owned);
        !self.is_number() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '+']))
    }

    pub fn origin(&self) -> Origin {
        self.file.clone().map_or(Origin::ToolsInput, Origin::File)
    }
}

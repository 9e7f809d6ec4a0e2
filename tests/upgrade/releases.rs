//! The released binaries and their files, as `scripts/upgrade` leaves them.

use std::{collections::BTreeSet, fs, path::PathBuf};

use serde_json::Value;

use crate::{
    support::{job::Job, world::World},
    worlds::File,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Release {
    /// Commit 3c4ed86.
    First,
    /// Commit 6978db1.
    Second,
}

/// Makes two tests of each story that takes a [`Release`]: `from_first::story` and `from_second::story`.
/// Clippy reports a story that is missing from the list as dead code, so none can be forgotten.
macro_rules! from_each_release {
    ($($story:ident),+ $(,)?) => {
        mod from_first {
            $(#[test] fn $story() { super::$story(super::Release::First) })+
        }
        mod from_second {
            $(#[test] fn $story() { super::$story(super::Release::Second) })+
        }
    };
}
pub(crate) use from_each_release;

impl Release {
    fn path(self, name: &str) -> PathBuf {
        let variable = match self {
            Self::First => "SLUICEWAY_FIRST_RELEASE",
            Self::Second => "SLUICEWAY_SECOND_RELEASE",
        };
        let folder = std::env::var_os(variable).expect("Run ./scripts/upgrade, which builds the releases");
        let file = PathBuf::from(folder).join(name);
        assert!(file.exists(), "{} is missing. Remove its folder, and run ./scripts/upgrade again.", file.display());
        file
    }

    pub fn binary(self) -> PathBuf {
        self.path("sluiceway")
    }

    /// Gives the job to this release, in the place of today's binary.
    pub fn runs(self, job: Job<'_>) -> Job<'_> {
        job.binary(self.binary())
    }

    /// Opens a pull request, and has this release preview it.
    pub fn reviews(self, world: &World, files: &[File]) -> u64 {
        let pull = world.propose(files);
        self.runs(world.on_pull(pull)).run().expect(0);
        pull
    }

    /// Reads a file of the release's own sources.
    pub fn read(self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names under `inputs` or `outputs` in the release's `action.yml`.
    pub fn action_names(self, section: &str) -> BTreeSet<String> {
        let action: Value = serde_yaml::from_str(&self.read("action.yml")).unwrap();
        action[section].as_object().unwrap().keys().cloned().collect()
    }

    /// The text under one heading of the release's `docs/interface.md`.
    pub fn interface_section(self, heading: &str) -> String {
        let page = self.read("docs/interface.md");
        let section = page.split("\n## ").find(|section| section.starts_with(heading));
        section.unwrap_or_else(|| panic!("the page has no heading {heading:?}")).to_owned()
    }
}

/// All that stands between backticks in the first column of a section's tables.
pub fn first_column(section: &str) -> Vec<String> {
    let cells = section.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    cells.flat_map(code_spans).collect()
}

pub fn code_spans(text: &str) -> Vec<String> {
    text.split('`').skip(1).step_by(2).map(str::to_owned).collect()
}

#[track_caller]
pub fn assert_all_exercised(promised: &BTreeSet<String>, exercised: &BTreeSet<String>) {
    assert!(!promised.is_empty(), "the release's list was not found");
    let forgotten: Vec<_> = promised.difference(exercised).collect();
    assert!(forgotten.is_empty(), "the release has these, and no story exercises them: {forgotten:?}");
}

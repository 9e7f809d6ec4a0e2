//! What is wrong with a file that a user wrote.

use std::{collections::BTreeSet, fmt::Display};

use super::yaml::BadYaml;
use crate::repo::ReadError;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Problem {
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The cause, then the fix.
    pub message: String,
}

/// Collects problems, so that all are reported at once, in the order of their lines.
#[derive(Debug, Clone)]
pub struct Problems {
    config_file: String,
    found: BTreeSet<Problem>,
    /// Warnings about things that work, but probably not as the user meant.
    pub warnings: BTreeSet<String>,
}

impl Problems {
    pub fn new(config_file: &str) -> Self {
        Self { config_file: config_file.to_owned(), found: BTreeSet::new(), warnings: BTreeSet::new() }
    }

    /// A problem on a line of the config. Line 0 is the file as a whole.
    pub fn at(&mut self, line: usize, message: impl Display) {
        self.in_file(&self.config_file.clone(), line, message);
    }

    pub fn in_file(&mut self, file: &str, line: usize, message: impl Display) {
        self.found.insert(Problem {
            file: file.to_owned(),
            line: (line > 0).then_some(line),
            message: message.to_string(),
        });
    }

    pub fn warn(&mut self, warning: impl Display) {
        self.warnings.insert(warning.to_string());
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn into_list(self) -> Vec<Problem> {
        self.found.into_iter().collect()
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// What is wrong with a config or a project file as a whole.
#[derive(Debug, thiserror::Error)]
pub enum BadFile {
    #[error("The file {0}. Save it as UTF-8, within 1 MiB.")]
    Unreadable(ReadError),
    #[error("Both `sluiceway.yaml` and `sluiceway.yml` exist. Keep one.")]
    TwoConfigs,
    #[error("Sluiceway reads only `sluiceway.yaml` or `sluiceway.yml`. Rename this file.")]
    NearlyTheConfig,
    #[error("This is not valid JSON. Correct the syntax.")]
    Json,
    #[error(transparent)]
    Yaml(BadYaml),
    #[error("`stackConfigDir` leaves the repository, so its stacks cannot be found. Point it at a directory inside.")]
    StackFilesOutside,
}

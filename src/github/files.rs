//! The files that a pull request or a comparison changes.

use serde::Deserialize;

use crate::core::stack::{Changed, FileChange};

#[derive(Debug, Clone, Default)]
pub struct ChangedFiles {
    pub changes: Vec<FileChange>,
    /// More files may have changed than are listed.
    pub incomplete: bool,
}

/// A file as REST lists it or, by the aliases, as GraphQL does.
#[derive(Deserialize)]
pub(super) struct ListedFile {
    #[serde(alias = "path")]
    filename: String,
    #[serde(alias = "changeType")]
    status: String,
    previous_filename: Option<String>,
    patch: Option<String>,
}

impl ChangedFiles {
    /// What we know when GitHub lists no files: any file may have changed.
    pub(super) const UNKNOWN: Self = Self { changes: Vec::new(), incomplete: true };

    /// `most` is the number at which GitHub cuts the list off, so a list of that length counts as incomplete.
    pub(super) fn listed(files: Vec<ListedFile>, most: usize) -> Self {
        Self { incomplete: files.len() >= most, changes: files.into_iter().map(Into::into).collect() }
    }

    pub fn changed(&self) -> Changed {
        Changed { incomplete: self.incomplete, ..Changed::of(self.changes.iter().flat_map(FileChange::paths)) }
    }
}

impl ListedFile {
    /// GraphQL does not give a renamed file's old name.
    pub fn lacks_old_name(&self) -> bool {
        self.status == "RENAMED"
    }
}

impl From<ListedFile> for FileChange {
    fn from(file: ListedFile) -> Self {
        match (file.status.to_ascii_lowercase().as_str(), file.previous_filename) {
            ("added" | "copied", _) => Self::Added(file.filename),
            ("removed" | "deleted", _) => Self::Removed(file.filename, file.patch.as_deref().map(removed_text)),
            (_, Some(from)) => Self::Renamed { from, to: file.filename },
            _ => Self::Modified(file.filename),
        }
    }
}

/// The patch of a removed file holds all its lines.
fn removed_text(patch: &str) -> String {
    patch.lines().filter_map(|line| line.strip_prefix('-')).flat_map(|line| [line, "\n"]).collect()
}

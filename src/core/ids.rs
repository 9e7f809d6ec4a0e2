//! Each kind of id is a type of its own, so that two cannot be swapped.

use std::borrow::Borrow;

use derive_more::{AsRef, Deref, Display, From};
use serde::{Deserialize, Serialize};

use super::{escape, path, text::unwrapped};

/// A stack's directory, or `directory:name`.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, Deref, AsRef,
)]
#[serde(transparent)]
#[deref(forward)]
#[as_ref(str)]
pub struct StackId(String);

/// A commit's full hash.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, From)]
#[serde(transparent)]
#[from(&str)]
pub struct CommitId(String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[serde(transparent)]
pub struct PullNumber(pub u64);

/// GitHub gives each new log record a higher id than all before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct LogRecordId(pub u64);

/// A workflow job. All its attempts have the same id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(String);

impl JobId {
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// The id of the job's workflow run. The job's own id begins with it.
    pub fn run(&self) -> &str {
        self.0.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default()
    }

    /// Stands for a job that we cannot name. It equals the id of no real job.
    pub fn unknown() -> Self {
        Self::new("?")
    }
}

impl StackId {
    /// The id of a stack in a directory of the repository.
    pub fn new(dir: &str, name: Option<&str>) -> Self {
        Self(match name {
            Some(name) => format!("{dir}:{name}"),
            None => dir.to_owned(),
        })
    }

    /// Reads an id as a person typed it, so `./infra\net/:prod` is `infra/net:prod`.
    /// One whose directory leaves the repository stays as it is, and names no stack.
    pub fn parse(typed: &str) -> Self {
        let (dir, name) = match typed.split_once(':') {
            Some((dir, name)) => (dir, Some(name)),
            None => (typed, None),
        };
        match path::join(path::ROOT, dir) {
            Some(dir) => Self::new(&dir, name),
            None => Self(typed.to_owned()),
        }
    }

    /// Whether we get the typed id when a person copies this one from a comment or from the job log.
    /// There we spell out invisible characters, and reading a command drops backticks and turns `\` into `/`.
    pub fn is_copied_as(&self, typed: &Self) -> bool {
        [escape::visible(self), escape::inside_log_line(self)]
            .iter()
            .any(|shown| Self::parse(unwrapped(shown)) == *typed)
    }

    /// Whether a command can name the stack at all.
    pub fn can_be_typed(&self) -> bool {
        !self.contains(char::is_control)
            && self.trim() == self.as_str()
            && !unwrapped(&escape::visible(self)).is_empty()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn directory(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(dir, _)| dir)
    }

    pub fn name(&self) -> Option<&str> {
        self.0.split_once(':').map(|(_, name)| name)
    }
}

impl From<&str> for StackId {
    fn from(typed: &str) -> Self {
        Self::parse(typed)
    }
}

impl Borrow<str> for StackId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for StackId {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl CommitId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first digits, by which people name a commit.
    pub fn short(&self) -> &str {
        self.0.get(..7).unwrap_or(&self.0)
    }

    /// In a push event, zeros stand for "no commit".
    pub fn is_real(&self) -> bool {
        let is_hash = matches!(self.0.len(), 40 | 64) && self.0.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_hash && self.0.bytes().any(|digit| digit != b'0')
    }
}

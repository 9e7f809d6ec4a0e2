//! Each kind of id is a type of its own, so that two cannot be swapped.

use std::{borrow::Borrow, fmt, ops::Deref};

use serde::{Deserialize, Serialize};

use super::path;

/// A stack's directory, or `directory:name`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StackId(String);

/// A commit's full hash.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CommitId(String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PullNumber(pub u64);

/// GitHub gives each new mark a higher id than all before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MarkId(pub u64);

/// A workflow job. All its attempts have the same id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(String);

impl JobId {
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// The id of its workflow run, with which its own begins.
    pub fn run(&self) -> &str {
        self.0.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default()
    }

    /// It stands for a job that cannot be named, and is the id of none.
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

impl Deref for StackId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for StackId {
    fn as_ref(&self) -> &str {
        &self.0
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

impl fmt::Display for StackId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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

impl From<&str> for CommitId {
    fn from(hash: &str) -> Self {
        Self(hash.to_owned())
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for PullNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

//! Each kind of id is a type of its own, so that two cannot be swapped.

use std::{borrow::Borrow, fmt, ops::Deref};

use serde::{Deserialize, Serialize};

use super::path;

/// A stack's directory, or `directory:name`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StackId(String);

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

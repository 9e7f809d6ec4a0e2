//! The people and teams that `approvers` and `breakGlass` list.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Logins, and teams as `organisation/team`. GitHub ignores their case, so they are kept in lower case.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct People(BTreeSet<String>);

/// What GitHub has told us of some people's teams.
#[derive(Debug, Clone, Default)]
pub struct Memberships {
    /// Pairs of a team and the login of an active member.
    members: BTreeSet<(String, String)>,
    /// For each team that could not be read, a sentence that says why.
    unread: BTreeMap<String, String>,
}

impl People {
    /// Adds a login or a team as it is typed, with or without `@`. Says whether it is one.
    pub fn add(&mut self, typed: &str) -> bool {
        let name = typed.strip_prefix('@').unwrap_or(typed).to_ascii_lowercase();
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_name = match name.split_once('/') {
            Some((organisation, team)) => is_part(organisation) && is_part(team),
            None => is_part(name.trim_end_matches("[bot]")),
        };
        self.0.extend(is_name.then_some(name));
        is_name
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    pub fn teams(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str).filter(|name| name.contains('/'))
    }

    pub fn lists_login(&self, login: &str) -> bool {
        self.0.contains(&login.to_ascii_lowercase())
    }

    /// Whether it lists this one login, and nobody else.
    pub fn is_only(&self, login: &str) -> bool {
        self.0.len() == 1 && self.lists_login(login)
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }

    pub fn also_in(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }
}

impl Memberships {
    pub fn add_member(&mut self, team: &str, login: &str) {
        self.members.insert((team.to_owned(), login.to_ascii_lowercase()));
    }

    pub fn add_unread(&mut self, team: &str, why: String) {
        self.unread.insert(team.to_owned(), why);
    }

    /// Nobody counts as a member of a team that could not be read.
    pub fn includes(&self, people: &People, login: &str) -> bool {
        let is_member = |name: &String| self.members.contains(&(name.clone(), login.to_ascii_lowercase()));
        people.lists_login(login) || people.0.iter().any(is_member)
    }

    /// Why one of the list's teams could not be read.
    pub fn unread_among(&self, people: &People) -> Option<&String> {
        people.teams().find_map(|team| self.unread.get(team))
    }
}

//! The real GitHub, for one repository.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Result,
    files::ChangedFiles,
    transport::{ApiCall, Transport},
};
use crate::core::ids::PullNumber;
use crate::core::review::{Approval, Comment};

pub struct Client {
    pub(super) transport: Transport,
    /// It has the token for reading teams, if that is another one.
    pub(super) teams_transport: Option<Transport>,
    /// The owner and the name, with a `/` between.
    repository: String,
    pub(super) run_url: Option<String>,
    pub(super) prefetched: RefCell<HashMap<PullNumber, Prefetched>>,
    /// Whether a login has write access, for each that was asked about.
    pub(super) writers: RefCell<HashMap<String, bool>>,
    /// The answers so far on whether a login is in a team, by team and login.
    pub(super) memberships: RefCell<HashMap<(String, String), Result<bool>>>,
    /// The files that this run has read at other commits, by their route.
    pub(super) texts: RefCell<HashMap<String, Option<String>>>,
    /// The log records that this run has split, by key, so that it need not read their parts back.
    pub(super) joined_records: RefCell<HashMap<String, Value>>,
    /// A page of the log has shown that the repository has more than one deploy branch.
    pub(super) has_several_branches: Cell<bool>,
    /// GitHub has failed to compare two commits in this run, so we no longer ask it to.
    pub(super) comparisons_fail: Cell<bool>,
}

/// What a batched query gave for one pull request. A part is `None` if it did not fit on one page.
#[derive(Default)]
pub(super) struct Prefetched {
    pub comments: Option<Vec<Comment>>,
    pub files: Option<ChangedFiles>,
    pub approvals: Option<Vec<Approval>>,
}

impl Client {
    pub fn new(transport: Transport, repository: &str, run_url: Option<String>) -> Self {
        Self {
            transport,
            teams_transport: None,
            memberships: RefCell::default(),
            repository: repository.to_owned(),
            run_url,
            prefetched: RefCell::default(),
            texts: RefCell::default(),
            joined_records: RefCell::default(),
            has_several_branches: Cell::default(),
            writers: RefCell::default(),
            comparisons_fail: Cell::default(),
        }
    }

    pub fn reading_teams_by(self, teams_transport: Option<Transport>) -> Self {
        Self { teams_transport, ..self }
    }

    /// A call of a REST route below this repository.
    pub(super) fn call(&self, task: &str, permission: &'static str, route: &str) -> ApiCall {
        ApiCall { task: task.to_owned(), permission, route: format!("/repos/{}/{route}", self.repository) }
    }

    /// Sends a GraphQL query with `$owner` and `$name` filled in.
    pub(super) async fn query<T: DeserializeOwned>(
        &self,
        task: &str,
        permission: &'static str,
        query: &str,
        mut variables: Value,
    ) -> Result<T> {
        let (owner, name) = self.repository.split_once('/').unwrap_or_default();
        variables["owner"] = json!(owner);
        variables["name"] = json!(name);
        self.transport.query(task, permission, query, variables).await
    }
}

/// Gives `None` where GitHub has no such thing.
pub(super) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.status(), Some(404 | 422)) => Ok(None),
        other => other.map(Some),
    }
}

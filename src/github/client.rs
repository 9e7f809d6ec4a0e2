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
use crate::{
    core::{
        ids::PullNumber,
        review::{Approval, Comment},
    },
    render::github::Task,
};

pub struct Client {
    pub(super) transport: Transport,
    /// The owner and the name, with a `/` between.
    repository: String,
    pub(super) run_url: Option<String>,
    pub(super) prefetched: RefCell<HashMap<PullNumber, Prefetched>>,
    /// Whether a login has write access, for each that was asked about.
    pub(super) writers: RefCell<HashMap<String, bool>>,
    /// GitHub has failed to compare two commits.
    pub(super) comparisons_fail: Cell<bool>,
}

/// What a batch gave of a pull request. A part is missing where one page did not hold it.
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
            repository: repository.to_owned(),
            run_url,
            prefetched: RefCell::default(),
            writers: RefCell::default(),
            comparisons_fail: Cell::default(),
        }
    }

    /// A call of a REST route below this repository.
    pub(super) fn call(&self, task: Task, permission: &'static str, route: &str) -> ApiCall {
        ApiCall { task, permission, route: format!("/repos/{}/{route}", self.repository) }
    }

    /// Sends a GraphQL query with `$owner` and `$name` filled in.
    pub(super) async fn query<T: DeserializeOwned>(
        &self,
        task: Task,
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

//! The real GitHub, for one repository. Each area of the API has its own file.

use std::{cell::RefCell, collections::HashMap};

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Comparison, Ending, Files, GitHub, MarkSeries, Result, Thread, Transport, pulls::Prefetched};
use crate::core::{
    diff::code::Code,
    ledger::mark::{Body, Mark},
    review::{Approval, Comment, Pull},
    stack::{Stack, claims::Changed, scope::Scope},
};

pub struct Client {
    pub(super) transport: Transport,
    /// `owner/name`.
    repository: String,
    pub(super) run_url: Option<String>,
    pub(super) prefetched: RefCell<HashMap<u64, Prefetched>>,
    pub(super) writers: RefCell<HashMap<String, bool>>,
}

impl Client {
    pub fn new(transport: Transport, repository: &str, run_url: Option<String>) -> Self {
        Self {
            transport,
            repository: repository.to_owned(),
            run_url,
            prefetched: RefCell::default(),
            writers: RefCell::default(),
        }
    }

    pub(super) fn route(&self, rest: &str) -> String {
        format!("/repos/{}/{rest}", self.repository)
    }

    /// A query with `$owner` and `$name` filled in.
    pub(super) async fn query<T: DeserializeOwned>(
        &self,
        what: &str,
        permission: &'static str,
        query: &str,
        mut variables: Value,
    ) -> Result<T> {
        let (owner, name) = self.repository.split_once('/').unwrap_or_default();
        (variables["owner"], variables["name"]) = (json!(owner), json!(name));
        self.transport.query(what, permission, query, variables).await
    }
}

/// `None` where GitHub has no such thing.
pub(super) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.status, Some(404 | 422)) => Ok(None),
        other => other.map(Some),
    }
}

#[async_trait(?Send)]
impl GitHub for Client {
    async fn pull(&self, number: u64) -> Result<Pull> {
        self.get_pull(number).await
    }

    async fn files(&self, number: u64) -> Result<Files> {
        self.list_files(number).await
    }

    async fn approvals(&self, number: u64) -> Result<Vec<Approval>> {
        self.list_approvals(number).await
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        self.has_write_access(login).await
    }

    async fn prefetch(&self, numbers: &[u64]) -> Result<()> {
        self.read_in_batches(numbers).await
    }

    async fn pulls_of(&self, commits: &[String]) -> Result<Vec<(String, Pull)>> {
        self.linked_pulls(commits).await
    }

    async fn closed_pulls(&self, branch: &str) -> Result<Vec<Pull>> {
        self.list_closed(branch).await
    }

    async fn comments(&self, thread: Thread) -> Result<Vec<Comment>> {
        self.list_comments(thread).await
    }

    async fn write_comment(&self, thread: Thread, replacing: Option<u64>, body: &str) -> Result<String> {
        self.put_comment(thread, replacing, body).await
    }

    async fn compare(&self, base: &str, head: &str) -> Result<Comparison> {
        self.compare_commits(base, head).await
    }

    async fn changed(&self, base: &str, head: &str) -> Result<Changed> {
        self.changed_files(base, head).await
    }

    async fn parent(&self, commit: &str) -> Result<Option<String>> {
        self.first_parent(commit).await
    }

    async fn marks(&self, series: MarkSeries<'_>, all: bool) -> Result<(Vec<Mark>, bool)> {
        self.list_marks(series, all).await
    }

    async fn finished_marks_on(&self, commit: &str, branch: &str) -> Result<Vec<Mark>> {
        self.list_finished_on(commit, branch).await
    }

    async fn write_mark(&self, series: MarkSeries<'_>, commit: &str, body: Body) -> Result<Mark> {
        self.create_mark(series, commit, body).await
    }

    async fn is_closed(&self, id: u64) -> Result<bool> {
        Ok(!self.list_statuses(id).await?.is_empty())
    }

    async fn open_deployment(&self, scope: &Scope, commit: &str, stack: &Stack, code: Code) -> Result<u64> {
        self.create_stack_deployment(scope, commit, stack, code).await
    }

    async fn close(&self, id: u64, ending: Ending, description: &str) -> Result<()> {
        self.create_status(id, ending, description).await
    }
}

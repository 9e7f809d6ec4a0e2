//! The ledger's log on GitHub. Each record is a deployment in an environment that is kept for them.
//!
//! Once a run sees that the repository has several deploy branches, it writes to an environment of its own branch.
//! GitHub can filter by environment, so one branch need not page through the records of another.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Result,
    client::Client,
    deployments::Deployment,
    errors::{Error, Trouble},
    log_parts::{self, Header, Part},
    transport::encoded,
};
use crate::core::diff::hash;
use crate::core::ids::{CommitId, LogRecordId};
use crate::core::ledger::{EventBatch, LogRecord, RecordBody, RunPhase};
use crate::core::stack::Scope;
use crate::log::random_token;

const TASK: &str = "sluiceway-mark";
const PART_TASK: &str = "sluiceway-part";
const ENVIRONMENT: &str = "sluiceway-marks";
/// We look for scopes in the records of this many commits, on at most this many pages.
const RECENT_COMMITS: usize = 10;
const RECENT_PAGES: usize = 10;
/// This many records nearly always include a snapshot. A full page would be several times the download.
const FIRST_PAGE: usize = 25;

#[async_trait(?Send)]
pub trait EventLog {
    async fn log_page(&self, name: LogName<'_>, request: PageRequest) -> Result<LogPage>;

    /// The last records of the runs of all scopes on a commit, newest first, each with the name of its scope.
    async fn log_records_on(&self, commit: &CommitId, branch: &str) -> Result<Vec<(String, LogRecord)>>;

    /// The names of the scopes that have written to their logs lately.
    async fn recent_scopes(&self, branch: &str) -> Result<BTreeSet<String>>;

    async fn append_to_log(&self, name: LogName<'_>, commit: &CommitId, batch: EventBatch) -> Result<LogRecord>;

    /// Gives a run's last record a status, so that GitHub does not show the environment as waiting for a deploy.
    async fn close_log_record(&self, id: LogRecordId) -> Result<()>;
}

/// Each scope has a log of its own for each deploy branch.
#[derive(Debug, Clone, Copy)]
pub struct LogName<'a> {
    pub scope: &'a Scope,
    pub branch: &'a str,
}

#[derive(Debug, Clone, Copy)]
pub struct PageRequest {
    pub environments: Environments,
    /// The first page has the newest records. It is short, and the second page may repeat them.
    pub number: usize,
    /// The caller needs no record up to this id, so we may leave those out and save reading their parts.
    pub known_through: LogRecordId,
}

/// Which environments a page lists the records of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Environments {
    All,
    OfBranch,
    /// The one that a repository with a single deploy branch uses.
    Shared,
}

pub struct LogPage {
    pub records: Vec<LogRecord>,
    /// The ids that the page spans, those of other deploy branches among them. An empty page has none.
    pub ids: Option<RangeInclusive<LogRecordId>>,
    pub has_older: bool,
    pub has_other_branches: bool,
}

#[async_trait(?Send)]
impl EventLog for Client {
    async fn log_page(&self, name: LogName<'_>, request: PageRequest) -> Result<LogPage> {
        let mut filter = format!("task={}", encoded(&name.scope.label(TASK)));
        match request.environments {
            Environments::All => {}
            Environments::OfBranch => filter += &format!("&environment={}", environment_of(name.branch)),
            Environments::Shared => filter += &format!("&environment={ENVIRONMENT}"),
        }
        let listed = match request.number {
            1 => self.newest_deployments(&filter, FIRST_PAGE).await?,
            later => self.page_of_deployments(&filter, later - 1).await?,
        };
        let is_of_other_branch = |it: &Deployment| it.payload()["branch"].as_str().is_some_and(|it| it != name.branch);
        let has_other_branches = listed.value.iter().any(is_of_other_branch);
        if has_other_branches || listed.value.iter().any(|it| it.environment == environment_of(name.branch)) {
            self.has_several_branches.set(true);
        }
        let (mut records, mut known_through) = (Vec::new(), request.known_through);
        for deployment in &listed.value {
            if LogRecordId(deployment.id) > known_through
                && let Some(record) = self.read_record(deployment, name.branch).await?
            {
                let snapshot = record.batch().and_then(|batch| batch.snapshot.as_ref());
                known_through = known_through.max(snapshot.map(|snapshot| snapshot.through).unwrap_or_default());
                records.push(record);
            }
        }
        let (newest, oldest) = (listed.value.first(), listed.value.last());
        let ids = oldest.zip(newest).map(|(oldest, newest)| LogRecordId(oldest.id)..=LogRecordId(newest.id));
        Ok(LogPage { records, ids, has_older: listed.has_next, has_other_branches })
    }

    async fn log_records_on(&self, commit: &CommitId, branch: &str) -> Result<Vec<(String, LogRecord)>> {
        let mut listed = Vec::new();
        for environment in [ENVIRONMENT, &environment_of(branch)] {
            listed.extend(self.list_deployments(&format!("sha={commit}&environment={environment}")).await?);
        }
        listed.sort_by_key(|deployment| Reverse(deployment.id));
        let mut records = Vec::new();
        for deployment in
            listed.iter().filter(|it| !matches!(it.payload()["mark"].as_str(), Some("started" | "deploying")))
        {
            if let Some(scope) = scope_of(deployment)
                && let Some(record) = self.read_record(deployment, branch).await?
            {
                records.push((scope, record));
            }
        }
        Ok(records)
    }

    async fn recent_scopes(&self, branch: &str) -> Result<BTreeSet<String>> {
        let mut scopes = BTreeSet::new();
        for environment in [ENVIRONMENT, &environment_of(branch)] {
            let mut commits = BTreeSet::new();
            for number in 1..=RECENT_PAGES {
                let listed = self.page_of_deployments(&format!("environment={environment}"), number).await?;
                scopes.extend(listed.value.iter().filter(|it| it.payload()["branch"] == branch).filter_map(scope_of));
                commits.extend(listed.value.into_iter().map(|deployment| deployment.sha));
                if !listed.has_next || commits.len() > RECENT_COMMITS {
                    break;
                }
            }
        }
        Ok(scopes)
    }

    async fn append_to_log(&self, name: LogName<'_>, commit: &CommitId, batch: EventBatch) -> Result<LogRecord> {
        let word = match batch.phase {
            RunPhase::Started => "started",
            RunPhase::Deploying => "deploying",
            RunPhase::Finished => "finished",
        };
        let task = format!("write the {word} log record");
        let too_large = || Error { task: task.clone(), trouble: Trouble::LedgerTooLarge };
        let (whole, key) = (batch.to_payload(name.branch).ok_or_else(too_large)?, random_token());
        let (parts, payload) = log_parts::split(whole.clone(), &key);
        let environment = if self.has_several_branches.get() { &environment_of(name.branch) } else { ENVIRONMENT };
        let create = async |kind: &str, payload: Value| {
            let request = json!({
                "task": name.scope.label(kind),
                "environment": environment,
                "production_environment": false,
                "description": format!("A run of Sluiceway: {word}"),
                "payload": payload,
            });
            self.create_deployment(&task, commit, request).await
        };
        if !parts.is_empty() {
            self.joined_records.borrow_mut().insert(key, whole);
        }
        for part in parts {
            create(PART_TASK, part).await?;
        }
        let made = create(TASK, payload).await?;
        Ok(LogRecord {
            id: LogRecordId(made.id),
            commit: commit.clone(),
            created_at: made.created_at,
            body: RecordBody::Events(batch.into()),
        })
    }

    async fn close_log_record(&self, id: LogRecordId) -> Result<()> {
        self.create_status(id.0, "inactive", "The run has ended").await
    }
}

impl Client {
    /// Every record of every scope, by the scope's name and sorted by id.
    pub async fn whole_logs(&self, branch: &str) -> Result<BTreeMap<String, Vec<LogRecord>>> {
        let mut logs: BTreeMap<String, Vec<LogRecord>> = BTreeMap::new();
        for environment in [ENVIRONMENT, &environment_of(branch)] {
            for deployment in self.list_deployments(&format!("environment={environment}")).await? {
                if let Some(scope) = scope_of(&deployment)
                    && let Some(record) = self.read_record(&deployment, branch).await?
                {
                    logs.entry(scope).or_default().push(record);
                }
            }
        }
        for records in logs.values_mut() {
            records.sort_by_key(|record| record.id);
            // A run that writes while we read moves a record on to the next page, where we meet it again.
            records.dedup_by_key(|record| record.id);
        }
        Ok(logs)
    }

    /// Gives `None` for the record of another deploy branch.
    async fn read_record(&self, deployment: &Deployment, branch: &str) -> Result<Option<LogRecord>> {
        let mut payload = deployment.payload();
        if let Some(header) = Header::of(&payload).filter(|_| payload["branch"] == branch) {
            // If somebody has deleted a part, the record reads as damaged.
            payload = self.join_parts(deployment, &header).await?.unwrap_or_default();
        }
        let (id, commit, created_at) = (LogRecordId(deployment.id), deployment.sha.clone(), deployment.created_at);
        Ok(RecordBody::from_payload(&payload, branch).map(|body| LogRecord { id, commit, created_at, body }))
    }

    async fn join_parts(&self, deployment: &Deployment, header: &Header) -> Result<Option<Value>> {
        if let Some(whole) = self.joined_records.borrow().get(&header.key) {
            return Ok(Some(whole.clone()));
        }
        let filter = format!("sha={}&task={}", deployment.sha, encoded(&deployment.task.replacen(TASK, PART_TASK, 1)));
        let (mut parts, mut number) = (Vec::new(), 0);
        loop {
            number += 1;
            let listed = self.page_of_deployments(&filter, number).await?;
            parts.extend(listed.value.iter().filter_map(|part| Part::deserialize(part.payload()).ok()));
            let whole = header.join(&parts);
            if whole.is_some() || !listed.has_next {
                return Ok(whole);
            }
        }
    }
}

/// The name of the scope whose log has this deployment as a record.
fn scope_of(deployment: &Deployment) -> Option<String> {
    Some(deployment.task.strip_prefix(TASK)?.trim_start_matches(':').to_owned())
}

/// A branch's name can be longer than an environment's, and hold characters that it cannot, so we use a digest.
fn environment_of(branch: &str) -> String {
    format!("{ENVIRONMENT}-{}", hash::of_text(branch).brief())
}

//! What the runner tells a step about its job.

use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::{
    errors::BadWorkflow,
    event::{BadPayload, Event, EventKind},
    inputs::Inputs,
};
use crate::commands::deploy::{Attempt, DeployJob};
use crate::core::diff::{Digest, hash};
use crate::core::ids::{CommitId, JobId};
use crate::exec::{git::Git, options::ToolOptions};
use crate::github::{Client, Endpoint, Transport};

/// The folder in the workspace for the encrypted copies of states that could not be saved.
pub const UNSAVED_DIR: &str = ".sluiceway/unsaved";

pub struct Job {
    pub workspace: PathBuf,
    /// The root of the repository.
    pub checkout: PathBuf,
    pub event: Event,
    /// The commit in `GITHUB_SHA`.
    pub event_commit: CommitId,
    /// The commit that is checked out. Where git cannot tell, we assume the event's commit.
    pub commit: CommitId,
    pub run_url: Option<String>,
    pub attempt: Attempt,
    pub actor: String,
}

impl Job {
    pub fn from_env(inputs: &Inputs) -> Result<Self, BadWorkflow> {
        let event = read_event()?;
        let workspace = PathBuf::from(required("GITHUB_WORKSPACE")?);
        let checkout = workspace.join(&inputs.path);
        let event_commit = CommitId::from(required("GITHUB_SHA")?.as_str());
        let is_repeated = variable("GITHUB_RUN_ATTEMPT").is_some_and(|attempt| attempt != "1");
        Ok(Self {
            commit: checked_out(&checkout).unwrap_or_else(|| event_commit.clone()),
            run_url: run_url(),
            attempt: if is_repeated { Attempt::Repeated } else { Attempt::First },
            actor: variable("GITHUB_ACTOR").or_else(|| event.sender.clone()).unwrap_or_default(),
            workspace,
            checkout,
            event,
            event_commit,
        })
    }

    /// The runner's directories that a container writes to.
    pub fn mounts(&self) -> Vec<PathBuf> {
        let others = ["HOME", "RUNNER_TEMP"].into_iter().filter_map(variable).filter(|dir| dir.starts_with("/github/"));
        std::iter::once(self.workspace.clone()).chain(others.map(PathBuf::from)).collect()
    }

    pub fn deploy_branch(&self, inputs: &Inputs) -> Result<String, BadWorkflow> {
        match inputs.deploy_branch.as_ref().or(self.event.default_branch.as_ref()) {
            Some(branch) => Ok(branch.clone()),
            // A schedule runs on the default branch, and its payload may not name it.
            None if matches!(self.event.kind, EventKind::Schedule) => {
                variable("GITHUB_REF_NAME").ok_or(BadWorkflow::NoDeployBranch)
            }
            None => Err(BadWorkflow::NoDeployBranch),
        }
    }

    /// Identifies this job in the ledger. The run's id and its event tell it from any other job that deploys this
    /// scope.
    pub fn for_deploys(&self) -> DeployJob {
        let event = match &self.event.kind {
            EventKind::NewComment(posted) => posted.id.to_string(),
            EventKind::Dispatch => "dispatch".to_owned(),
            EventKind::Schedule => "schedule".to_owned(),
            _ => "push".to_owned(),
        };
        let run = variable("GITHUB_RUN_ID").unwrap_or_default();
        let digest = hash::of_text(&format!("{run} {event} {}", self.event_commit));
        DeployJob { id: JobId::new(format!("{run}-{digest}")), attempt: self.attempt }
    }

    /// The installer gets the token only on github.com, because an Enterprise Server's token must not be sent there.
    pub fn tool_options(&self, inputs: &Inputs) -> ToolOptions {
        let is_on_github_com = variable("GITHUB_SERVER_URL").as_deref() == Some("https://github.com");
        ToolOptions {
            installer_token: inputs.token.clone().filter(|_| is_on_github_com),
            plugin_cache: inputs.options.plugin_cache.as_ref().map(|dir| self.workspace.join(dir)),
            unsaved_dir: Some(self.workspace.join(UNSAVED_DIR)),
            ..inputs.options.clone()
        }
    }

    /// The files of the checked-out commit with their digests, if git can list them.
    pub fn files(&self) -> Option<Vec<(String, Digest)>> {
        checked_out(&self.checkout).and_then(|_| Git::at(&self.checkout).files())
    }

    pub fn is_started_by_dependabot(&self) -> bool {
        self.actor == "dependabot[bot]"
    }

    pub fn client(&self, inputs: &Inputs, stop: CancellationToken) -> Result<Client, BadWorkflow> {
        let endpoint = Endpoint {
            token: inputs.token.clone().ok_or(BadWorkflow::NoToken)?,
            api_url: required("GITHUB_API_URL")?,
            graphql_url: required("GITHUB_GRAPHQL_URL")?,
        };
        let transport = Transport::new(&endpoint, stop.clone()).map_err(BadWorkflow::Endpoint)?;
        let for_teams = inputs.teams_token.clone().map(|token| Transport::new(&Endpoint { token, ..endpoint }, stop));
        let for_teams = for_teams.transpose().map_err(|_| BadWorkflow::TeamsToken)?;
        Ok(Client::new(transport, &required("GITHUB_REPOSITORY")?, self.run_url.clone()).reading_teams_by(for_teams))
    }
}

/// A variable that is empty counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn required(name: &'static str) -> Result<String, BadWorkflow> {
    variable(name).ok_or(BadWorkflow::MissingVariable(name))
}

fn read_event() -> Result<Event, BadWorkflow> {
    let (name, file) = (required("GITHUB_EVENT_NAME")?, required("GITHUB_EVENT_PATH")?);
    let event = std::fs::read(&file).map_err(BadPayload::File).and_then(|json| Event::parse(&name, &json));
    event.map_err(|why| BadWorkflow::Payload { file, why })
}

fn checked_out(checkout: &Path) -> Option<CommitId> {
    checkout.join(".git").exists().then(|| Git::at(checkout).head())?
}

fn run_url() -> Option<String> {
    let (server, repository) = (variable("GITHUB_SERVER_URL")?, variable("GITHUB_REPOSITORY")?);
    Some(format!("{server}/{repository}/actions/runs/{}", variable("GITHUB_RUN_ID")?))
}

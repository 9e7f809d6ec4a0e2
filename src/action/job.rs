//! What the runner tells a step about its job.

use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::{
    event::{Event, Trigger},
    inputs::Inputs,
};
use crate::{
    commands::deploy::{Attempt, DeployJob},
    core::{
        diff::code,
        ids::{CommitId, JobId},
    },
    exec::{git::Git, options::ToolOptions},
    github::{Client, Endpoint, Transport},
    render::usage::{BadPayload, WrongCall},
};

pub struct Job {
    pub workspace: PathBuf,
    /// The root of the repository.
    pub checkout: PathBuf,
    pub event: Event,
    /// The commit in `GITHUB_SHA`.
    pub event_commit: CommitId,
    /// What is checked out. A checkout without git is taken to be the event's commit.
    pub commit: CommitId,
    pub run_url: Option<String>,
    attempt: Attempt,
    pub actor: String,
}

impl Job {
    pub fn from_env(inputs: &Inputs) -> Result<Self, WrongCall> {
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

    pub fn deploy_branch(&self, inputs: &Inputs) -> Result<String, WrongCall> {
        match inputs.deploy_branch.as_ref().or(self.event.default_branch.as_ref()) {
            Some(branch) => Ok(branch.clone()),
            // A schedule runs on the default branch, and its payload may not name it.
            None if matches!(self.event.trigger, Trigger::Schedule) => {
                variable("GITHUB_REF_NAME").ok_or(WrongCall::NoDeployBranch)
            }
            None => Err(WrongCall::NoDeployBranch),
        }
    }

    /// A workflow run has one event, so its id and that event tell a job from any other that deploys this scope.
    pub fn for_deploys(&self) -> DeployJob {
        let event = match &self.event.trigger {
            Trigger::NewComment(posted) => posted.id.to_string(),
            Trigger::Dispatch => "dispatch".to_owned(),
            _ => "push".to_owned(),
        };
        let run = variable("GITHUB_RUN_ID").unwrap_or_default();
        let digest = code::hash_text(&format!("{run} {event} {}", self.event_commit));
        DeployJob { id: JobId::new(format!("{run}-{digest}")), attempt: self.attempt }
    }

    /// The token of an Enterprise Server means nothing on github.com, and must not be sent there.
    pub fn tool_options(&self, inputs: &Inputs) -> ToolOptions {
        let is_on_github_com = variable("GITHUB_SERVER_URL").as_deref() == Some("https://github.com");
        ToolOptions {
            installer_token: inputs.token.clone().filter(|_| is_on_github_com),
            plugin_cache: inputs.options.plugin_cache.as_ref().map(|dir| self.workspace.join(dir)),
            ..inputs.options.clone()
        }
    }

    pub fn is_dependabots(&self) -> bool {
        self.actor == "dependabot[bot]"
    }

    pub fn client(&self, inputs: &Inputs, stop: CancellationToken) -> Result<Client, WrongCall> {
        let endpoint = Endpoint {
            token: inputs.token.clone().ok_or(WrongCall::NoToken)?,
            api_url: required("GITHUB_API_URL")?,
            graphql_url: required("GITHUB_GRAPHQL_URL")?,
        };
        let transport = Transport::new(&endpoint, stop).map_err(WrongCall::Endpoint)?;
        Ok(Client::new(transport, &required("GITHUB_REPOSITORY")?, self.run_url.clone()))
    }
}

/// A variable that is empty counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn required(name: &'static str) -> Result<String, WrongCall> {
    variable(name).ok_or(WrongCall::MissingVariable(name))
}

fn read_event() -> Result<Event, WrongCall> {
    let (name, file) = (required("GITHUB_EVENT_NAME")?, required("GITHUB_EVENT_PATH")?);
    let event = std::fs::read(&file).map_err(BadPayload::File).and_then(|json| Event::parse(&name, &json));
    event.map_err(|why| WrongCall::Payload { file, why })
}

fn checked_out(checkout: &Path) -> Option<CommitId> {
    checkout.join(".git").exists().then(|| Git::at(checkout).head())?
}

fn run_url() -> Option<String> {
    let (server, repository) = (variable("GITHUB_SERVER_URL")?, variable("GITHUB_REPOSITORY")?);
    Some(format!("{server}/{repository}/actions/runs/{}", variable("GITHUB_RUN_ID")?))
}

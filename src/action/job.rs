//! What the runner tells a step about its job.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::{
    event::{Event, Kind},
    inputs::Inputs,
};
use crate::{
    error::Error,
    exec::git::Git,
    github::{Client, Endpoint, Transport},
};

pub struct Job {
    pub workspace: PathBuf,
    pub event: Event,
    /// `GITHUB_SHA`.
    pub event_commit: String,
    /// What is checked out. A checkout without git is taken to be the event's commit.
    pub commit: String,
    pub run_url: Option<String>,
    pub rerun: bool,
    pub actor: String,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn required(name: &str) -> Result<String, Error> {
    variable(name).ok_or_else(|| {
        Error::Usage(format!(
            "`{name}` is not set. Without arguments, Sluiceway runs only as a workflow step; see `sluiceway --help`."
        ))
    })
}

impl Job {
    pub fn from_env() -> Result<Self, Error> {
        let (name, file) = (required("GITHUB_EVENT_NAME")?, required("GITHUB_EVENT_PATH")?);
        let json = std::fs::read(&file)
            .map_err(|error| Error::Usage(format!("The event's payload, `{file}`, cannot be read: {error}.")))?;
        let event =
            Event::parse(&name, &json).map_err(|why| Error::Usage(format!("The event's payload, `{file}`, {why}.")))?;
        let (workspace, event_commit) = (PathBuf::from(required("GITHUB_WORKSPACE")?), required("GITHUB_SHA")?);
        let run_url = || {
            Some(format!(
                "{}/{}/actions/runs/{}",
                variable("GITHUB_SERVER_URL")?,
                variable("GITHUB_REPOSITORY")?,
                variable("GITHUB_RUN_ID")?
            ))
        };
        let head = workspace.join(".git").exists().then(|| Git::at(&workspace).head()).flatten();
        Ok(Self {
            commit: head.unwrap_or_else(|| event_commit.clone()),
            run_url: run_url(),
            rerun: variable("GITHUB_RUN_ATTEMPT").is_some_and(|attempt| attempt != "1"),
            actor: variable("GITHUB_ACTOR").or_else(|| event.sender.clone()).unwrap_or_default(),
            workspace,
            event,
            event_commit,
        })
    }

    /// The runner's directories that a container writes to.
    pub fn mounts(&self) -> Vec<PathBuf> {
        let others = ["HOME", "RUNNER_TEMP"].into_iter().filter_map(variable).filter(|dir| dir.starts_with("/github/"));
        std::iter::once(self.workspace.clone()).chain(others.map(PathBuf::from)).collect()
    }

    pub fn deploy_branch(&self, inputs: &Inputs) -> Result<String, Error> {
        // A schedule runs on the default branch, and its payload may not name it.
        let scheduled = || variable("GITHUB_REF_NAME").filter(|_| matches!(self.event.kind, Kind::Schedule));
        let branch = inputs.deploy_branch.clone().or_else(|| self.event.default_branch.clone()).or_else(scheduled);
        branch.ok_or_else(|| {
            Error::Usage("The event does not name the default branch. Set the `deploy-branch` input.".to_owned())
        })
    }

    pub fn is_dependabots(&self) -> bool {
        self.actor == "dependabot[bot]"
    }

    pub fn client(&self, inputs: &Inputs, stop: CancellationToken) -> Result<Client, Error> {
        let missing = || {
            Error::Usage(
                "The `github-token` input is empty. Leave it out, or set it to `${{ github.token }}`.".to_owned(),
            )
        };
        let endpoint = Endpoint {
            token: inputs.token.clone().ok_or_else(missing)?,
            api_url: required("GITHUB_API_URL")?,
            graphql_url: required("GITHUB_GRAPHQL_URL")?,
        };
        Ok(Client::new(
            Transport::new(&endpoint, stop).map_err(Error::Usage)?,
            &required("GITHUB_REPOSITORY")?,
            self.run_url.clone(),
        ))
    }
}

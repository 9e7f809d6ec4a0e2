//! The workflow that `sluiceway workflow` prints and `sluiceway init` writes.

use super::{DeclaredScope, Project, quoting::quoted};
use crate::core::stack::Settings;

pub const FILE: &str = ".github/workflows/sluiceway.yml";

const CHECKOUT: &str = "      - uses: actions/checkout@v6
        with:
          persist-credentials: false
";
const KEY_INPUT: &str = "          fingerprint-key: ${{ secrets.SLUICEWAY_FINGERPRINT_KEY }}\n";
const TEAMS_INPUT: &str = "          teams-token: ${{ secrets.SLUICEWAY_TEAMS_TOKEN }}\n";
const IS_MERGE_OR_COMMAND: &str = "github.event_name == 'push' || contains(github.event.comment.body, '/sluiceway')";
const IS_RESUME: &str = "github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'";
const RESUME_EVENTS: &str = "  # These two deploy the stacks whose soak, freeze or window has passed.
  schedule:
    - cron: \"7,37 * * * *\"
  workflow_dispatch:
";

/// What a config asks of its workflow.
#[derive(Debug, Clone, Default)]
pub struct Workflow<'a> {
    scopes: &'a [DeclaredScope],
    pub(super) resumes: bool,
    pub(super) reads_teams: bool,
    has_dashboard: bool,
}

impl<'a> Workflow<'a> {
    pub fn of(project: &'a Project) -> Self {
        let any = |test: fn(&Settings) -> bool| project.catalog.stacks().iter().any(|stack| test(&stack.settings));
        Self {
            scopes: &project.scopes,
            resumes: any(|it| !it.soak.is_zero() || !it.calendar.freezes.is_empty() || !it.calendar.windows.is_empty()),
            reads_teams: any(|it| it.approvers.teams().chain(it.break_glass.teams()).next().is_some()),
            has_dashboard: project.has_dashboard,
        }
    }

    pub fn text(&self, deploy_branch: &str) -> String {
        let (branch, resume_events) = (quoted(deploy_branch), if self.resumes { RESUME_EVENTS } else { "" });
        let whole_repository = [DeclaredScope::default()];
        let scopes = if self.scopes.is_empty() { &whole_repository } else { self.scopes };
        let mut jobs = Vec::from_iter(scopes.iter().map(|scope| self.preview_job(scope)));
        for scope in scopes {
            jobs.extend(scope.environment.is_some().then(|| self.triage_job(scope)));
            jobs.push(self.deploy_job(scope));
        }
        format!(
            "name: Infrastructure
on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
  merge_group:
  push:
    branches: [{branch}]
  issue_comment:
    types: [created]
{resume_events}permissions: {{}}

jobs:
{}",
            jobs.join("\n")
        )
    }

    fn preview_job(&self, scope: &DeclaredScope) -> String {
        let (id, inputs) = (self.job_id("preview", &scope.scope.name), self.inputs(scope));
        format!(
            "  {id}:
    # Run for `edited` events too: a skipped job counts as passed, which would hide a failed preview.
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      deployments: read
      pull-requests: write
    concurrency:
      group: sluiceway-{id}-${{{{ github.ref }}}}
      cancel-in-progress: true
    steps:
{CHECKOUT}      # Log in to your cloud here, with read-only credentials. A login by OIDC needs the permission `id-token: write`.
      # A fork gets no credentials, so give that step this condition:
      #   if: github.event_name == 'merge_group' || github.event.pull_request.head.repo.full_name == github.repository
      - uses: sluiceway/action@v1
        with:
{inputs}"
        )
    }

    fn triage_job(&self, scope: &DeclaredScope) -> String {
        let (id, start) = (self.job_id("triage", &scope.scope.name), self.start_after_earlier_scopes(scope));
        let (writing, inputs) = (self.settings_for_writing(scope), self.inputs(scope));
        format!(
            "  # It needs no login. The environment's reviewers are asked only if it finds work for the next job.
  {id}:
{start}{writing}    outputs:
      has-work: ${{{{ steps.sluiceway.outputs.has-work }}}}
    steps:
{CHECKOUT}      - uses: sluiceway/action@v1
        id: sluiceway
        with:
          mode: triage
{inputs}"
        )
    }

    fn deploy_job(&self, scope: &DeclaredScope) -> String {
        let name = &scope.scope.name;
        let (id, triage, artifact) =
            (self.job_id("deploy", name), self.job_id("triage", name), self.job_id("unsaved", name));
        let start = match scope.environment.as_deref().map(quoted) {
            None => self.start_after_earlier_scopes(scope),
            Some(environment) => format!(
                "    needs: [{triage}]
    if: ${{{{ !cancelled() && needs.{triage}.outputs.has-work == 'true' }}}}
    environment: {environment}
"
            ),
        };
        let (writing, steps) = (self.settings_for_writing(scope), self.deploy_steps(scope));
        let holder = if scope.environment.is_some() { "this job's environment" } else { "this branch" };
        let or_after_resume = if self.resumes { " || steps.resume.outputs.unsaved-state" } else { "" };
        format!(
            "  {id}:
{start}{writing}    steps:
{CHECKOUT}      # Log in to your cloud here, with write credentials that only {holder} can get.
{steps}      # If the backend refused a state, this keeps its encrypted copy for `/sluiceway restore`.
      - uses: actions/upload-artifact@v6
        if: cancelled() || steps.sluiceway.outputs.unsaved-state{or_after_resume}
        with:
          name: sluiceway-{artifact}-${{{{ github.run_attempt }}}}
          path: .sluiceway/unsaved/
          include-hidden-files: true
          if-no-files-found: ignore
"
        )
    }

    fn deploy_steps(&self, scope: &DeclaredScope) -> String {
        let (uses, inputs) = ("      - uses: sluiceway/action@v1", self.inputs(scope));
        if !self.resumes {
            return format!("{uses}\n        id: sluiceway\n        with:\n{inputs}");
        }
        format!(
            "{uses}
        id: sluiceway
        if: github.event_name == 'push' || github.event_name == 'issue_comment'
        with:
{inputs}{uses}
        id: resume
        if: {IS_RESUME}
        with:
          mode: resume
{inputs}"
        )
    }

    /// A job also runs if an earlier scope has failed, because only the gate knows which stacks that failure blocks.
    fn start_after_earlier_scopes(&self, scope: &DeclaredScope) -> String {
        let events = if self.resumes {
            format!("{IS_MERGE_OR_COMMAND} ||\n      {IS_RESUME}")
        } else {
            IS_MERGE_OR_COMMAND.to_owned()
        };
        let earlier = Vec::from_iter(scope.follows.iter().map(|name| self.job_id("deploy", name))).join(", ");
        match (earlier.is_empty(), self.resumes) {
            (true, false) => format!("    if: {events}\n"),
            (true, true) => format!("    if: >-\n      {events}\n"),
            (false, _) => format!("    needs: [{earlier}]\n    if: >-\n      !cancelled() &&\n      ({events})\n"),
        }
    }

    fn settings_for_writing(&self, scope: &DeclaredScope) -> String {
        let group = self.job_id("deploy", &scope.scope.name);
        let issues = if self.has_dashboard { "      issues: write\n" } else { "" };
        format!(
            "    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
      deployments: write
{issues}      pull-requests: write
    concurrency:
      # A freeze gets a group of its own, so that it does not queue behind the deploys that it must stop.
      group: sluiceway-{group}${{{{ contains(github.event.comment.body, '/sluiceway freeze') && github.run_id || '' }}}}
      queue: max
"
        )
    }

    fn inputs(&self, DeclaredScope { scope, .. }: &DeclaredScope) -> String {
        let scope =
            if scope.name.is_empty() { String::new() } else { format!("          scope: {}\n", quoted(&scope.name)) };
        [scope.as_str(), KEY_INPUT, if self.reads_teams { TEAMS_INPUT } else { "" }].concat()
    }

    /// An id allows fewer characters than a scope's name, and GitHub ignores its case. If two names would so get the
    /// same id, each gets its scope's number too.
    fn job_id(&self, kind: &str, name: &str) -> String {
        let plain = |name: &str| name.to_ascii_lowercase().replace(['.', '/'], "-");
        let names = || self.scopes.iter().map(|it| it.scope.name.as_str());
        match names().filter(|other| plain(other) == plain(name)).count() {
            0 => kind.to_owned(),
            1 => format!("{kind}-{}", plain(name)),
            _ => format!("{kind}-{}-{}", plain(name), names().take_while(|other| *other != name).count() + 1),
        }
    }
}

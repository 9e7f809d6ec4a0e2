//! Explains the config from the files alone.

use serde::Serialize;

use crate::{
    core::{
        ids::StackId,
        path,
        stack::{Policy, Stack, scope::Scope},
    },
    project::{Project, init},
    render::{config::setup::CheckLine, escape, words::Markup},
};

#[derive(Serialize)]
pub struct Check<'a> {
    pub stacks: Vec<Listed<'a>>,
    pub ignored: Vec<&'a str>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed<'a> {
    pub stack_id: &'a StackId,
    pub tool: &'a str,
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    deploy: &'static str,
    require_approval: bool,
    refresh: bool,
    environment: &'a str,
    depends_on: &'a [StackId],
    /// What it claims beyond its directory.
    reads: Vec<String>,
}

impl<'a> Check<'a> {
    pub fn new(project: &'a Project, scope: &'a Scope) -> Self {
        Self {
            stacks: project.catalog.within(scope).map(listed).collect(),
            ignored: project.ignored.iter().map(|stack| stack.id.as_str()).collect(),
            warnings: [warnings(project), project.open_guesses()].concat(),
        }
    }

    /// Without the warnings, which go to the log.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for stack in &self.stacks {
            lines.push(
                CheckLine::Stack { id: stack.stack_id, tool: stack.tool, settings: &stack.notable_settings() }
                    .to_string(),
            );
            if !stack.reads.is_empty() {
                lines.push(CheckLine::Reads(stack.reads.join(", ")).to_string());
            }
            if !stack.depends_on.is_empty() {
                lines.push(CheckLine::DependsOn(stack.depends_on.join(", ")).to_string());
            }
        }
        lines.push(CheckLine::Total { stacks: self.stacks.len(), ignored: self.ignored.len() }.to_string());
        lines.iter().map(|line| escape::visible(line)).collect()
    }
}

pub(super) fn warnings(project: &Project) -> Vec<String> {
    let lookalikes = project.lookalikes(|_| true);
    let each = lookalikes.iter().flat_map(|(what, dirs)| dirs.iter().map(|dir| what.warning(&[dir], Markup::Plain)));
    [project.warnings.clone(), init::sentences(&project.doubts()), each.collect()].concat()
}

impl Listed<'_> {
    fn notable_settings(&self) -> Vec<&'static str> {
        let policy = (self.deploy != "on-merge").then_some(self.deploy);
        let flags = [self.require_approval.then_some("requireApproval"), self.refresh.then_some("refresh")];
        policy.into_iter().chain(flags.into_iter().flatten()).collect()
    }
}

fn listed(stack: &Stack) -> Listed<'_> {
    let (reads, settings) = (&stack.reads, &stack.settings);
    let beyond = |file: &&String| path::parent(file) != stack.path || reads.private.contains(*file);
    let named = reads.paths.iter().filter(beyond).cloned().chain(reads.modules.iter().map(|dir| format!("{dir}/")));
    Listed {
        stack_id: &stack.id,
        tool: &stack.tool,
        path: &stack.path,
        name: stack.name.as_deref(),
        deploy: match settings.deploy {
            Policy::OnMerge => "on-merge",
            Policy::UnlessDestroy => "unless-destroy",
            Policy::OnRequest => "on-request",
        },
        require_approval: settings.require_approval,
        refresh: settings.refresh.is_on(),
        environment: &settings.environment,
        depends_on: &settings.depends_on,
        reads: named
            .chain(reads.partial_paths.iter().map(|partial| format!("{}*{}", partial.start, partial.end)))
            .chain(settings.inputs.iter().cloned())
            .collect(),
    }
}

//! `sluiceway check`: lists the stacks and warns of likely mistakes, without running any tool.

use serde::Serialize;

use crate::core::escape;
use crate::core::ids::StackId;
use crate::core::markup::Markup;
use crate::core::path;
use crate::core::stack::{DeployMode, Scope, Stack};
use crate::project::{Project, sentences};
use crate::render::setup;

#[derive(Serialize)]
pub struct Check<'a> {
    pub stacks: Vec<ListedStack<'a>>,
    pub ignored: Vec<&'a str>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedStack<'a> {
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
    /// The paths outside the stack's directory whose changes also affect the stack.
    reads: Vec<String>,
}

impl<'a> Check<'a> {
    pub fn new(project: &'a Project, scope: &'a Scope) -> Self {
        Self {
            stacks: project.catalog.within(scope).map(listed).collect(),
            ignored: project.ignored.iter().map(|stack| stack.id.as_str()).collect(),
            warnings: [warnings(project), project.idle_globs(), project.open_guesses(), project.workflow_gaps()]
                .concat(),
        }
    }

    /// The lines to print. They leave out the warnings, which go to the log.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for stack in &self.stacks {
            lines.push(setup::stack_line(stack.stack_id, stack.tool, &stack.notable_settings()));
            lines.extend(setup::list_line("reads", &stack.reads));
            lines.extend(setup::list_line("depends on", stack.depends_on));
        }
        lines.push(setup::total_line(self.stacks.len(), self.ignored.len()));
        lines.iter().map(|line| escape::visible(line)).collect()
    }
}

pub(super) fn warnings(project: &Project) -> Vec<String> {
    let lookalikes = project.lookalikes(|_| true, |_| true);
    let each = lookalikes.iter().flat_map(|(what, dirs)| dirs.iter().map(|dir| what.warning(&[dir], Markup::Plain)));
    let misnamed = project.repo.misnamed().map(|path| {
        format!("The name of `{path}` is not UTF-8, so Sluiceway finds no stack or module there. If it holds one, rename it.")
    });
    [
        project.warnings.clone(),
        sentences(&project.setup_problems()),
        each.chain(project.unused_files(|_| true)).chain(project.files_that_git_ignores()).chain(misnamed).collect(),
    ]
    .concat()
}

impl ListedStack<'_> {
    fn notable_settings(&self) -> Vec<&'static str> {
        let mode = (self.deploy != "on-merge").then_some(self.deploy);
        let flags = [self.require_approval.then_some("requireApproval"), self.refresh.then_some("refresh")];
        mode.into_iter().chain(flags.into_iter().flatten()).collect()
    }
}

fn listed(stack: &Stack) -> ListedStack<'_> {
    let (reads, settings) = (&stack.reads, &stack.settings);
    let beyond = |file: &&String| path::parent(file) != stack.path || reads.private.contains(*file);
    let named = reads.paths.iter().filter(beyond).cloned().chain(reads.modules.iter().map(|dir| format!("{dir}/")));
    ListedStack {
        stack_id: &stack.id,
        tool: &stack.tool,
        path: &stack.path,
        name: stack.name.as_deref(),
        deploy: DeployMode::WORDS[settings.deploy as usize],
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

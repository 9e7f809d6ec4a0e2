//! Runs the tool for one stack.

mod cache;
mod commands;
mod diagnostics;
mod locks;
mod messages;
mod plan;
mod shortcut;
mod text;
mod variables;
pub(crate) mod wrapper;

use std::{collections::BTreeMap, path::Path, rc::Rc};

use async_trait::async_trait;
use commands::{Commands, DATA_DIR, WORKSPACE};
use messages::{Messages, watch};
use plan::SavedPlan;
use serde::Deserialize;
use wrapper::Wrapper;

use super::{fold, options::Options};
use crate::{
    adapters::{
        driver::{Access, Company, Driver, Init, InitKey, Output, Previewed, Serves},
        json,
    },
    core::{
        diff::{
            preview::{PreviewRequest, Refresh},
            values::ValueRules,
        },
        failure::Failure,
    },
    exec::{
        child::{Call, Ended},
        program::{Program, Requirement},
        session::{Session, captured_text},
    },
    render::failures::{
        opentofu::Fault,
        steps::{BadOutput, HIDDEN},
        tools::NOT_THAT_LOCK,
    },
    repo::Repo,
};

/// The driver of the stack in `dir`.
pub fn for_stack(
    repo: &Repo,
    dir: &str,
    tool: &'static Program,
    options: Options,
    wrapper: Box<dyn Wrapper>,
) -> Rc<dyn Driver> {
    let mut programs = vec![tool, wrapper.outermost(tool)];
    programs.dedup_by_key(|program| program.name);
    let requirements = programs.into_iter().map(|program| program.pinned(repo, dir)).collect();
    Rc::new(StackDriver { commands: Commands { tool, options, wrapper, locks: Default::default() }, requirements })
}

struct StackDriver {
    commands: Commands,
    requirements: Vec<Requirement>,
}

impl StackDriver {
    /// Gives the standard output, if the call keeps that.
    async fn succeed(&self, session: &Session<'_>, call: &Call) -> Result<Vec<u8>, Failure> {
        let _locks = self.commands.locks.use_own(session);
        let (ended, messages) = watch(session, call).await?;
        if ended.succeeded() { Ok(ended.stdout) } else { Err(messages.failure()) }
    }

    /// A plan makes a workspace that does not exist, but an init that is given one refuses it.
    async fn init_in_new_workspace(&self, session: &Session<'_>, init: &Call, workspace: &str) -> Result<(), Failure> {
        for mut call in [init.clone(), self.commands.new_workspace(session, workspace)] {
            call.env.remove(WORKSPACE);
            let (ended, _) = watch(session, &call).await?;
            if !ended.succeeded() {
                return Err(Fault::NoWorkspace(workspace).into());
            }
        }
        // This fails if the unit's backend is another one without the variable.
        let (ended, messages) = watch_init(session, init).await?;
        if ended.succeeded() { Ok(()) } else { Err(messages.failure()) }
    }
}

#[async_trait(?Send)]
impl Driver for StackDriver {
    fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }

    async fn make_directory(&self, session: &Session<'_>) -> Result<(), Failure> {
        let Some(generator) = self.commands.wrapper.generator() else { return Ok(()) };
        if !generator.has_run.get() {
            self.succeed(session, &generator.call(session)).await?;
            generator.has_run.set(true);
        }
        if session.dir().is_dir() { Ok(()) } else { Err(Fault::NotGenerated.into()) }
    }

    fn describe_init(&self, session: &Session<'_>) -> Init {
        let Commands { tool, wrapper, locks, .. } = &self.commands;
        locks.note_committed(session);
        let serves = match self.commands.has_own_init(session) {
            true => Serves::Stack(session.stack.id.clone()),
            false => Serves::Directory(session.stack.path.clone()),
        };
        Init {
            key: InitKey { program: wrapper.outermost(tool).name, verb: "init", serves },
            timing: wrapper.init_timing(),
            access: if self.commands.is_set_apart(session) {
                wrapper.access_when_apart(session)
            } else {
                Access::Shared
            },
        }
    }

    async fn init(&self, session: &Session<'_>, company: Company) -> Result<(), Failure> {
        let call = self.commands.init(session, company);
        if self.commands.is_set_apart(session) {
            forget_backend(&call);
        }
        if company.other_directories && !self.commands.has_own_init(session) && has_foreign_data_dir(&call) {
            return Err(Fault::SharedDataDirectory.into());
        }
        let (ended, messages) = match self.commands.wrapper.runs_tool_in_place() {
            true => watch_shortest_init(session, &call).await?,
            false => watch_init(session, &call).await?,
        };
        if ended.succeeded() {
            return Ok(());
        }
        match &self.commands.options.workspace {
            Some(workspace) if messages.no_workspace && self.commands.options.init_in_workspace => {
                Err(Fault::NoWorkspace(workspace).into())
            }
            Some(workspace) if messages.no_workspace => self.init_in_new_workspace(session, &call, workspace).await,
            _ => Err(messages.failure()),
        }
    }

    async fn init_for_itself(&self, session: &Session<'_>) -> Result<(), Failure> {
        let mut call = self.commands.init(session, Company { serves_one_stack: true, other_directories: false });
        if let Some(workspace) = &self.commands.options.workspace {
            call.env.set(WORKSPACE, workspace);
        }
        let swap = self.commands.locks.use_committed(session);
        let (ended, messages) = watch_init(session, &call).await?;
        self.commands.locks.keep_as_own(swap);
        if ended.succeeded() { Ok(()) } else { Err(messages.failure()) }
    }

    async fn preview<'d>(
        &'d self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<Previewed<'d>, Failure> {
        SavedPlan::make(&self.commands, session, request, rules).await
    }

    fn hide_marked(&self, document: &[u8], texts: Vec<&mut String>) -> Result<(), Failure> {
        let document = captured_text(document)?;
        let marked = fold::marked(&document)?;
        texts.into_iter().for_each(|text| *text = marked.hide_in(text, HIDDEN));
        Ok(())
    }

    async fn outputs(&self, session: &Session<'_>) -> Result<BTreeMap<String, Output>, Failure> {
        #[derive(Deserialize)]
        struct Listed {
            sensitive: bool,
            value: serde_json::Value,
        }
        let stdout = self.succeed(session, &self.commands.outputs(session)).await?;
        let listed: BTreeMap<String, Listed> =
            json::document(&captured_text(&stdout)?, |_| true).ok_or(BadOutput::Unreadable)?;
        let output = |Listed { sensitive, value }| if sensitive { Output::Sensitive } else { Output::Plain(value) };
        Ok(listed.into_iter().map(|(name, listed)| (name, output(listed))).collect())
    }

    /// The backend itself compares the id.
    async fn unlock(&self, session: &Session<'_>, lock_id: &str) -> Result<(), Failure> {
        let freed = self.succeed(session, &self.commands.unlock(session, lock_id)).await;
        freed.map(drop).map_err(|failure| Failure::new(failure.reason, NOT_THAT_LOCK))
    }

    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure> {
        let (call, _locks) = (self.commands.plan_for_people(session, refresh), self.commands.locks.use_own(session));
        session.run(&call, &mut |_, line| session.note(line)).await.map(drop)
    }
}

/// If the shortcut fails, the whole init either succeeds or tells the real cause.
async fn watch_shortest_init<'s>(session: &'s Session<'s>, init: &Call) -> Result<(Ended, Messages<'s>), Failure> {
    let shortened = shortcut::prepare(session, init);
    let (mut ended, mut messages) = watch_init(session, shortened.as_ref().unwrap_or(init)).await?;
    if !ended.succeeded() && shortened.is_some() {
        (ended, messages) = watch_init(session, init).await?;
    }
    if ended.succeeded() {
        shortcut::note_installed(session, init);
    }
    Ok((ended, messages))
}

async fn watch_init<'s>(session: &'s Session<'s>, init: &Call) -> Result<(Ended, Messages<'s>), Failure> {
    let watched = watch(session, init).await;
    cache::make_links_relative(session, init);
    watched
}

/// Whether the job names a data directory outside the stack's own, which other directories then use too.
fn has_foreign_data_dir(call: &Call) -> bool {
    call.env.get(DATA_DIR).map(Path::new).is_some_and(|dir| dir.is_absolute() || dir.starts_with(".."))
}

/// Our data directories outlast a run at a terminal, and an init refuses another backend than it finds noted there.
fn forget_backend(init: &Call) {
    if let Some(data_dir) = init.env.get(DATA_DIR) {
        let _ = std::fs::remove_file(init.dir.join(data_dir).join("terraform.tfstate"));
    }
}

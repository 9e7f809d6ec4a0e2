//! Runs the tool for one stack.

mod ahead;
mod cache;
mod commands;
mod damage;
mod diagnostics;
mod encryption;
mod errors;
mod lock_swap;
mod messages;
mod outputs;
mod packages;
mod plan;
mod plan_arguments;
mod push;
mod retired;
mod short_init;
mod short_show;
mod stand_in;
mod state_origin;
mod text;
mod unit_reads;
mod unsaved;
mod variables;
pub(crate) mod wrapper;

use std::{cell::Cell, collections::BTreeMap, path::Path, rc::Rc};

use async_trait::async_trait;
use commands::Commands;
use errors::Fault;
use messages::{Messages, watch};
use plan::SavedPlan;
use serde::Deserialize;
use stand_in::StandIn;
use wrapper::Wrapper;

use super::{options::Options, parse, redirect::states};
use crate::adapters::{
    driver::{Access, Driver, Init, InitContext, InitKey, Output, Previewed, Serves, Timing},
    json::{self, BadJson},
    outputs::{StackOutputs, Upstream, explain},
    sensitive::Secrets,
    state_lock::NOT_THAT_LOCK,
};
use crate::core::diff::{PreviewRequest, Refresh, ValueRules};
use crate::core::failure::{Cure, Failure};
use crate::core::unsaved::UnreleasedLock;
use crate::exec::{
    cache::PluginCache,
    child::{Call, Ended},
    program::{Program, Requirement},
    session::{Session, captured_text},
};
use crate::repo::Repo;

const DATA_DIR: &str = "TF_DATA_DIR";
const WORKSPACE: &str = "TF_WORKSPACE";

/// The driver of the stack in `dir`.
pub fn for_stack(repo: &Repo, dir: &str, tool: &'static Program, options: Options, wrapper: Wrapper) -> Rc<dyn Driver> {
    let mut programs = vec![tool, wrapper.outermost(tool)];
    programs.dedup_by_key(|program| program.name);
    let requirement = |program: &'static Program| match &options.version {
        Some(pin) if program.name == tool.name => Requirement { program, pin: Ok(Some(pin.clone())) },
        _ => program.pinned(repo, dir),
    };
    let requirements = programs.into_iter().map(requirement).collect();
    Rc::new(StackDriver {
        commands: Commands { tool, options, wrapper, lock_files: Default::default() },
        requirements,
        is_emptied: false.into(),
    })
}

struct StackDriver {
    commands: Commands,
    requirements: Vec<Requirement>,
    /// The init failed, but the stack is retired and its state is empty.
    is_emptied: Cell<bool>,
}

impl StackDriver {
    /// Runs a command that must succeed. Gives its standard output, if the call captures that.
    async fn succeed(&self, session: &Session<'_>, call: &Call) -> Result<Vec<u8>, Failure> {
        let _swap = self.commands.lock_files.use_own(session);
        let (ended, messages) = watch(session, call).await?;
        if ended.succeeded() { Ok(ended.stdout) } else { Err(messages.failure()) }
    }

    /// Creates the workspace and inits again. Unlike a plan, an init refuses a workspace that does not exist yet.
    async fn init_in_new_workspace(&self, session: &Session<'_>, init: &Call, workspace: &str) -> Result<(), Failure> {
        for mut call in [init.clone(), self.commands.new_workspace(session, workspace)] {
            call.env.remove(WORKSPACE);
            let (ended, _) = watch(session, &call).await?;
            if !ended.succeeded() {
                return Err(Fault::NoWorkspace(workspace).into());
            }
        }
        // This fails if the unit chooses another backend when `TF_WORKSPACE` is unset.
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
        let Wrapper::Terragrunt { generator: Some(generator), .. } = &self.commands.wrapper else { return Ok(()) };
        if !generator.has_run.get() {
            self.succeed(session, &generator.call(session)).await?;
            generator.has_run.set(true);
        }
        if session.dir().is_dir() { Ok(()) } else { Err(Fault::NotGenerated.into()) }
    }

    fn state_selection(&self, session: &Session<'_>) -> Vec<(&'static str, String)> {
        let env = self.commands.outputs(session).env;
        let with_value = |name| Some((name, env.get(name)?.to_string_lossy().into_owned()));
        [WORKSPACE, DATA_DIR, wrapper::DOWNLOAD_DIR].into_iter().filter_map(with_value).collect()
    }

    fn describe_init(&self, session: &Session<'_>) -> Init {
        let Commands { tool, wrapper, lock_files, .. } = &self.commands;
        lock_files.note_committed(session);
        let serves = match self.commands.has_own_init(session) {
            true => Serves::Stack(session.stack.id.clone()),
            false => Serves::Directory(session.stack.path.clone()),
        };
        let is_isolated = self.commands.is_isolated(session);
        Init {
            key: InitKey { program: wrapper.outermost(tool).name, verb: "init", serves },
            timing: if wrapper.is_none() { Timing::AtTheStart } else { Timing::AfterDependencies },
            access: if is_isolated { wrapper.access_when_isolated(session) } else { Access::Shared },
        }
    }

    async fn init(&self, session: &Session<'_>, context: InitContext, upstream: &[Upstream]) -> Result<(), Failure> {
        let reads_outputs = !self.commands.wrapper.is_none() && !upstream.is_empty();
        let _stand_in = reads_outputs.then(|| StandIn::start(session, self.commands.tool, upstream)).transpose()?;
        let cache = cache::run_cache(session);
        let call = self.commands.init(session, context, cache);
        if self.commands.is_isolated(session) {
            forget_backend(&call);
        }
        if context.other_directories && !self.commands.has_own_init(session) && has_foreign_data_dir(&call) {
            return Err(Fault::SharedDataDirectory.into());
        }
        let (ended, messages) = match cache {
            Some(cache) if self.commands.wrapper.is_none() => try_shortened_init(session, &call, cache).await?,
            _ => watch_init(session, &call).await?,
        };
        if ended.succeeded() {
            return Ok(());
        }
        match &self.commands.options.workspace {
            Some(workspace) if messages.seen.no_workspace && self.commands.options.init_in_workspace => {
                Err(Fault::NoWorkspace(workspace).into())
            }
            Some(workspace) if messages.seen.no_workspace => {
                self.init_in_new_workspace(session, &call, workspace).await
            }
            _ => {
                let mut failure = explain(messages.failure(), &ahead::of_unit(&self.commands, session, upstream));
                // Only Terragrunt reads outputs during an init.
                if self.commands.wrapper.is_none() && failure.cure != Cure::DeployedDependency {
                    failure.cure = Cure::OtherSetup;
                }
                self.is_emptied.set(retired::is_done(&self.commands, session, &failure, cache).await);
                if self.is_emptied.get() { Ok(()) } else { Err(failure) }
            }
        }
    }

    async fn init_for_itself(&self, session: &Session<'_>) -> Result<(), Failure> {
        let context = InitContext { serves_one_stack: true, other_directories: false };
        let mut call = self.commands.init(session, context, cache::run_cache(session));
        if let Some(workspace) = &self.commands.options.workspace {
            call.env.set(WORKSPACE, workspace);
        }
        let swap = self.commands.lock_files.use_committed(session);
        let (ended, messages) = watch_init(session, &call).await?;
        self.commands.lock_files.keep_as_own(swap);
        if ended.succeeded() { Ok(()) } else { Err(messages.failure()) }
    }

    async fn preview<'d>(
        &'d self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<Previewed<'d>, Failure> {
        if self.is_emptied.get() {
            return Ok(retired::empty_preview());
        }
        match SavedPlan::make(&self.commands, session, request, rules, None).await {
            // Other tools are running now, so this must not write to the run's provider cache.
            Err(failure) if retired::is_done(&self.commands, session, &failure, None).await => {
                Ok(retired::empty_preview())
            }
            result => result,
        }
    }

    async fn preview_ahead<'d>(
        &'d self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
        upstream: &[Upstream],
    ) -> Result<Option<Previewed<'d>>, Failure> {
        ahead::preview(&self.commands, session, request, rules, upstream).await
    }

    async fn deployed_outputs(&self, session: &Session<'_>) -> Result<StackOutputs, Failure> {
        let stdout = self.succeed(session, &self.commands.outputs(session)).await?;
        Ok(states::deployed(&captured_text(&stdout)?, &outputs::home(&self.commands, session).await?)?)
    }

    fn sensitive_values<'t>(&self, document: &'t str) -> Result<Secrets<'t>, Failure> {
        Ok(parse::sensitive_values(document)?)
    }

    async fn outputs(&self, session: &Session<'_>) -> Result<BTreeMap<String, Output>, Failure> {
        #[derive(Deserialize)]
        struct Listed {
            sensitive: bool,
            value: serde_json::Value,
        }
        let stdout = self.succeed(session, &self.commands.outputs(session)).await?;
        let listed: BTreeMap<String, Listed> =
            json::document(&captured_text(&stdout)?, |_| true).ok_or(BadJson::NotOutputs)?;
        let output = |Listed { sensitive, value }| if sensitive { Output::Sensitive } else { Output::Plain(value) };
        Ok(listed.into_iter().map(|(name, listed)| (name, output(listed))).collect())
    }

    /// The backend checks the lock's id, so we need not.
    async fn unlock(&self, session: &Session<'_>, lock_id: &str) -> Result<(), Failure> {
        let freed = self.succeed(session, &self.commands.unlock(session, lock_id)).await;
        freed.map(drop).map_err(|failure| Failure::new(failure.reason, NOT_THAT_LOCK))
    }

    async fn push_state(
        &self,
        session: &Session<'_>,
        state: &[u8],
        lock: Option<UnreleasedLock>,
    ) -> Result<(), Failure> {
        push::push(&self.commands, session, state, lock).await
    }

    fn unsaved_file(&self, session: &Session<'_>) -> Option<String> {
        unsaved::left_file(session)
    }

    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure> {
        let (call, _swap) = (self.commands.plan_as_text(session, refresh), self.commands.lock_files.use_own(session));
        session.run(&call, &mut |_, line| session.note(line)).await.map(drop)
    }
}

/// Tries the shortened init first. If that fails, the full init either succeeds or reports the real cause.
async fn try_shortened_init<'s>(
    session: &'s Session<'s>,
    init: &Call,
    cache: &PluginCache,
) -> Result<(Ended, Messages<'s>), Failure> {
    let shortened = short_init::prepare(session, init, cache);
    let (mut ended, mut messages) = watch_init(session, shortened.as_ref().unwrap_or(init)).await?;
    if !ended.succeeded() && shortened.is_some() {
        (ended, messages) = watch_init(session, init).await?;
    }
    if ended.succeeded() {
        short_init::note_installed(init, cache);
    }
    Ok((ended, messages))
}

async fn watch_init<'s>(session: &'s Session<'s>, init: &Call) -> Result<(Ended, Messages<'s>), Failure> {
    let watched = watch(session, init).await;
    cache::make_links_relative(session, init);
    watched
}

/// Whether `TF_DATA_DIR` points outside the stack's directory, so that other directories use the same one.
fn has_foreign_data_dir(call: &Call) -> bool {
    call.env.get(DATA_DIR).map(Path::new).is_some_and(|dir| dir.is_absolute() || dir.starts_with(".."))
}

/// At a terminal our data directories outlive the run, and an init refuses a backend other than the recorded one.
fn forget_backend(init: &Call) {
    if let Some(data_dir) = init.env.get(DATA_DIR) {
        let _ = std::fs::remove_file(init.dir.join(data_dir).join("terraform.tfstate"));
    }
}

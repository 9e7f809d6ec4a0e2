//! Runs Pulumi for one stack.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use async_trait::async_trait;

use super::{
    ahead,
    commands::{Commands, PULUMI, call, run},
    errors::Fault,
    messages::{Messages, watch},
    packages::Runtime,
    parse, paths,
    preview::{Previewer, Shown},
    update::{self, UpdateLog},
};
use crate::adapters::{
    driver::{
        Access, DeployEnd, Driver, Init, InitContext, InitKey, Output, Plan, Previewed, RefusedState, Serves, Timing,
    },
    json::BadJson,
    outputs::{StackOutputs, Upstream},
    sensitive::Secrets,
    state_lock::NOT_THAT_LOCK,
};
use crate::core::diff::{PreviewRequest, Purpose, Refresh, ValueRules};
use crate::core::failure::{Failure, Reason};
use crate::core::unsaved::UnreleasedLock;
use crate::exec::{
    child::{Call, Stdout},
    program::{Program, Requirement},
    session::Session,
};
use crate::repo::Repo;

/// The programs of one project.
#[derive(Clone)]
pub struct Programs {
    /// Pulumi, the project's language and its package manager. We install the last two only if they are pinned.
    pub requirements: Vec<Requirement>,
    package_manager: Option<&'static Program>,
}

impl Programs {
    pub fn of(repo: &Repo, dir: &str, runtime: &Runtime) -> Self {
        let package_manager = runtime.package_manager(repo, dir);
        let mut programs: Vec<_> = [Some(&PULUMI), runtime.language(), package_manager].into_iter().flatten().collect();
        programs.dedup_by_key(|program| program.name);
        Self { requirements: programs.into_iter().map(|program| program.pinned(repo, dir)).collect(), package_manager }
    }
}

pub struct StackDriver {
    pub commands: Commands,
    pub programs: Programs,
    /// The words of a program that has stack references, among which are the exports that it reads.
    pub words: Rc<BTreeSet<String>>,
}

/// Pulumi saves no plan, so we keep only the settings that the deploy must share with its preview.
struct UpdatePlan<'d> {
    driver: &'d StackDriver,
    refresh: Refresh,
}

impl StackDriver {
    fn with_plan(&self, Shown { parsed, document, outputs }: Shown, request: PreviewRequest) -> Previewed<'_> {
        Previewed { parsed, plan: Box::new(UpdatePlan { driver: self, refresh: request.refresh }), document, outputs }
    }

    /// Whether the backend lacks a step that a failed update has made. If we cannot read the state, we assume so.
    async fn lacks_a_step(&self, session: &Session<'_>, log: &UpdateLog) -> bool {
        // With this setting there is only one checkpoint, at the end, so nothing in the state shows what is missing.
        if session.has_env("PULUMI_SKIP_CHECKPOINTS") && log.failed_to_save {
            return true;
        }
        let export = Call { stdout: Stdout::Document, ..self.commands.on_stack(session, &["stack", "export"]) };
        log.failed_after_step && !run(session, &export).await.is_ok_and(|state| update::has_every_step(&state))
    }
}

/// Adds the advice, unless the failure already has more specific advice.
fn with_advice(mut failure: Failure, advice: Fault) -> Failure {
    failure.detail.get_or_insert(advice.to_string());
    failure
}

#[async_trait(?Send)]
impl Driver for StackDriver {
    fn requirements(&self) -> &[Requirement] {
        &self.programs.requirements
    }

    fn describe_init(&self, session: &Session<'_>) -> Init {
        let key =
            InitKey { program: PULUMI.name, verb: "install", serves: Serves::Directory(session.stack.path.clone()) };
        Init { key, timing: Timing::AtTheStart, access: Access::Shared }
    }

    async fn init(&self, session: &Session<'_>, _: InitContext, _: &[Upstream]) -> Result<(), Failure> {
        if !session.options().install_dependencies {
            return Ok(());
        }
        // Without the package manager, Pulumi would fall back on npm and ignore the lock file.
        if let Some(missing) = self.programs.package_manager.filter(|manager| session.env.find(manager.name).is_none())
        {
            return Err(Fault::NoPackageManager(missing.name).into());
        }
        let installed = run(session, &call(session, &["install"])).await;
        installed.map(drop).map_err(|failure| with_advice(failure, Fault::InstallFailed))
    }

    async fn preview<'d>(
        &'d self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<Previewed<'d>, Failure> {
        let previewer = Previewer { commands: &self.commands, session, refresh: request.refresh, backend: None };
        Ok(self.with_plan(previewer.preview(rules, Vec::new()).await?, request))
    }

    async fn preview_ahead<'d>(
        &'d self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
        upstream: &[Upstream],
    ) -> Result<Option<Previewed<'d>>, Failure> {
        let shown = ahead::preview(&self.commands, session, request.refresh, rules, upstream, &self.words).await?;
        Ok(shown.map(|shown| self.with_plan(shown, request)))
    }

    async fn deployed_outputs(&self, session: &Session<'_>) -> Result<StackOutputs, Failure> {
        Ok(self.commands.export(session).await?.outputs(&self.commands.name, None))
    }

    fn sensitive_values<'t>(&self, document: &'t str) -> Result<Secrets<'t>, Failure> {
        parse::sensitive_values(document)
    }

    async fn outputs(&self, session: &Session<'_>) -> Result<BTreeMap<String, Output>, Failure> {
        let call = Call { stdout: Stdout::Document, ..self.commands.on_stack(session, &["stack", "output", "--json"]) };
        let listed: BTreeMap<String, serde_json::Value> =
            serde_json::from_slice(&run(session, &call).await?).map_err(|_| BadJson::NotOutputs)?;
        let output = |value: serde_json::Value| match value.to_string().contains(paths::SECRET) {
            true => Output::Sensitive,
            false => Output::Plain(value),
        };
        Ok(listed.into_iter().map(|(name, value)| (name, output(value))).collect())
    }

    /// `cancel` frees every lock. So we first refresh no resource, and check that only this lock blocks the refresh.
    async fn unlock(&self, session: &Session<'_>, lock_id: &str) -> Result<(), Failure> {
        let nothing = "urn:pulumi:none::none::none:none:None::none";
        let probe = self.commands.on_stack(session, &["refresh", "--yes", "--skip-preview", "--target", nothing]);
        let (_, messages) = watch(session, &probe).await?;
        if !messages.names_only_lock(lock_id) {
            return Err(Failure::new(Reason::Refused, NOT_THAT_LOCK));
        }
        run(session, &self.commands.on_stack(session, &["cancel", "--yes"])).await.map(drop)
    }

    async fn push_state(&self, _: &Session<'_>, _: &[u8], _: Option<UnreleasedLock>) -> Result<(), Failure> {
        Err(Fault::NoCopy.into())
    }

    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure> {
        let call = self.commands.operation(session, Purpose::Show, &["--diff", "--suppress-outputs"], refresh);
        run(session, &call).await.map(drop)
    }
}

#[async_trait(?Send)]
impl Plan for UpdatePlan<'_> {
    async fn deploy(&self, session: &Session<'_>) -> DeployEnd {
        let args = ["--yes", "--skip-preview", "--suppress-outputs"];
        let call = self.driver.commands.operation(session, Purpose::Deploy, &args, self.refresh);
        let (mut messages, mut log) = (Messages::new(session), UpdateLog::default());
        let mut read = |_, line: &str| {
            messages.line(line);
            log.line(line);
        };
        let ended = session.run(&call, &mut read).await;
        let result = ended.and_then(|ended| match (ended.succeeded(), messages.confirms_update()) {
            (true, true) => Ok(()),
            (true, false) => Err(with_advice(messages.failure(ended.code), Fault::UnconfirmedUpdate)),
            (false, _) => Err(messages.failure(ended.code)),
        });
        let is_unsaved = result.is_err() && self.driver.lacks_a_step(session, &log).await;
        let unsaved = is_unsaved
            .then(|| RefusedState { objects: log.unrecorded.into_iter().collect(), ..RefusedState::default() });
        DeployEnd { result, notices: log.notices.into_iter().collect(), unsaved }
    }
}

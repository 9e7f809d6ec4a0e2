//! The engine with the real tools. It runs each stage of a stack's pipeline once, and at a time when that is safe.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeSet, HashMap},
    rc::Rc,
    sync::Arc,
};

use async_trait::async_trait;
use futures::future::Either;
use secrecy::SecretString;
use tokio::sync::{Mutex, OwnedMutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio_util::sync::CancellationToken;

use super::{
    AssumedOutputs, DeployObserver, Engine, Inits, PendingDeploy, Planned, StillNeeded,
    installer::Installer,
    known_outputs::KnownOutputs,
    pipeline::{Checked, Pipeline, PreviewRules, StackInRun, stack_env},
    setup::Builds,
    state_copy,
};
use crate::adapters::{
    driver::{Access, InitContext, InitKey, Plan, Timing},
    outputs::Upstream,
};
use crate::core::diff::{Assumption, Digest, FingerprintMode, Preview, PreviewRequest, ValueRules, hash};
use crate::core::failure::{Failure, Reason};
use crate::core::gate::Permit;
use crate::core::ids::StackId;
use crate::core::outcome::Outputs;
use crate::core::stack::{Stack, StepPoint};
use crate::core::unsaved::UnsavedState;
use crate::exec::{background::Background, env::Env, options::ToolOptions, session::RunResources};
use crate::log::Log;
use crate::project::Project;

pub struct Toolbox<'a> {
    project: &'a Project,
    resources: RunResources<'a>,
    env: Env,
    fingerprint_mode: FingerprintMode,
    /// Work that must run alone takes this lock for writing. An init does, as it may rewrite plugins that are in use.
    installer: RwLock<Installer>,
    pipelines: RefCell<HashMap<StackId, Result<Rc<Pipeline<'a>>, Failure>>>,
    inits: RefCell<HashMap<InitKey, Result<(), Failure>>>,
    /// Each init's context is fixed at the start, so that an init which waits for dependencies runs the same way.
    init_contexts: RefCell<HashMap<InitKey, InitContext>>,
    /// The directories in which some stack has steps.
    with_steps: HashMap<&'a str, SharedDirectory>,
    /// Outputs that we read before we stop a stack's background processes, because reading them may need a tunnel.
    early_outputs: RefCell<HashMap<StackId, Result<Outputs, Failure>>>,
    known_outputs: KnownOutputs,
    builds: Builds,
}

/// A directory whose stacks take turns, because one stack's steps may write files that another's tool reads.
#[derive(Default)]
struct SharedDirectory {
    /// A stack holds this lock from its first step to the end of its deploy. The value is the stack whose init ran
    /// last.
    turn: Arc<Mutex<Option<StackId>>>,
    /// A stack keeps its turn while its background processes run. Otherwise the next stack, meaning to reach its own
    /// database, could connect through this stack's tunnel.
    kept_turn: RefCell<Option<(StackId, TurnGuard)>>,
    /// Some stack here has `beforeInit` steps, so the init runs again whenever another stack takes its turn.
    inits_in_turn: bool,
}

impl SharedDirectory {
    fn take_kept_turn(&self, stack: &Stack) -> Option<TurnGuard> {
        self.kept_turn.borrow_mut().take_if(|(id, _)| *id == stack.id).map(|(_, guard)| guard)
    }
}

type TurnGuard = OwnedMutexGuard<Option<StackId>>;

/// Dropping the value frees the directory, unless the stack has background processes.
struct DirectoryTurn<'t> {
    /// Both are `None` if no stack in the directory has steps.
    dir: Option<&'t SharedDirectory>,
    guard: Option<TurnGuard>,
    stack: StackId,
    background: Rc<Background>,
}

impl Drop for DirectoryTurn<'_> {
    fn drop(&mut self) {
        if let Some((dir, guard)) = self.dir.zip(self.guard.take()).filter(|_| self.background.is_running()) {
            dir.kept_turn.replace(Some((self.stack.clone(), guard)));
        }
    }
}

type Turn<'t> = Either<RwLockWriteGuard<'t, Installer>, RwLockReadGuard<'t, Installer>>;

impl<'a> Toolbox<'a> {
    pub fn new(
        project: &'a Project,
        options: ToolOptions,
        fingerprint_mode: FingerprintMode,
        log: &'a Log,
        stop: CancellationToken,
    ) -> Self {
        let mut with_steps: HashMap<&str, SharedDirectory> = HashMap::new();
        for stack in project.catalog.stacks().iter().filter(|stack| !stack.settings.steps.is_empty()) {
            with_steps.entry(&stack.path).or_default().inits_in_turn |=
                !stack.settings.steps(StepPoint::BeforeInit).is_empty();
        }
        Self {
            with_steps,
            project,
            resources: RunResources {
                repo: &project.repo,
                options,
                log,
                stop,
                scratch: OnceCell::new(),
                plugin_cache: OnceCell::new(),
            },
            env: Env::of_job(),
            fingerprint_mode,
            installer: RwLock::new(Installer::new(project.drivers.values().flat_map(|driver| driver.requirements()))),
            pipelines: RefCell::default(),
            inits: RefCell::default(),
            init_contexts: RefCell::default(),
            early_outputs: RefCell::default(),
            known_outputs: KnownOutputs::default(),
            builds: Builds::default(),
        }
    }

    fn in_run<'s>(&'s self, stack: &'s Stack) -> StackInRun<'s> {
        StackInRun { resources: &self.resources, stack }
    }

    /// Takes `installer` for writing, unless `guard` holds it already.
    async fn run_alone<'g, 's>(&'s self, guard: &'g mut Option<RwLockWriteGuard<'s, Installer>>) -> &'g mut Installer {
        match guard {
            Some(held) => held,
            None => guard.insert(self.installer.write().await),
        }
    }

    async fn install_once(&self, installer: &mut Installer, stack: &Stack) {
        if !self.pipelines.borrow().contains_key(&stack.id) {
            let driver = self.project.drivers[&stack.id].as_ref();
            let pipeline = Pipeline::install(self.in_run(stack), driver, &self.env, installer).await;
            self.pipelines.borrow_mut().insert(stack.id.clone(), pipeline.map(Rc::new));
        }
    }

    fn pipeline(&self, stack: &Stack) -> Result<Rc<Pipeline<'a>>, Failure> {
        self.pipelines.borrow().get(&stack.id).cloned().unwrap_or_else(|| Err(Reason::Cancelled.into()))
    }

    fn init_result(&self, init: &InitKey) -> Option<Result<(), Failure>> {
        self.inits.borrow().get(init).cloned()
    }

    /// Runs the init unless it has already run. The caller must hold `installer` for writing.
    async fn init_once(&self, stack: &Stack, pipeline: &Pipeline<'_>, upstream: &[Upstream]) -> Result<(), Failure> {
        if let Some(result) = self.init_result(&pipeline.init.key) {
            return result;
        }
        let context = self.init_contexts.borrow()[&pipeline.init.key];
        let result = pipeline.init(self.in_run(stack), context, upstream).await;
        self.inits.borrow_mut().insert(pipeline.init.key.clone(), result.clone());
        result
    }

    /// Runs an init that had to wait for the stack's dependencies, or gives the result of one that has run.
    async fn finish_init(&self, stack: &Stack, pipeline: &Pipeline<'_>, upstream: &[Upstream]) -> Result<(), Failure> {
        if let Some(result) = self.init_result(&pipeline.init.key) {
            return result;
        }
        let _alone = self.installer.write().await;
        self.init_once(stack, pipeline, upstream).await
    }

    fn inits_in_turn(&self, stack: &Stack) -> bool {
        self.with_steps.get(stack.path.as_str()).is_some_and(|dir| dir.inits_in_turn)
    }

    /// Waits until the stack's directory is free and set up for it. An init that is still to run gets `upstream`.
    async fn enter_directory(
        &self,
        stack: &Stack,
        upstream: &[Upstream],
    ) -> Result<(Rc<Pipeline<'a>>, DirectoryTurn<'_>), Failure> {
        let pipeline = self.pipeline(stack)?;
        let dir = self.with_steps.get(stack.path.as_str());
        let guard = match (dir, dir.and_then(|dir| dir.take_kept_turn(stack))) {
            (Some(dir), None) => Some(dir.turn.clone().lock_owned().await),
            (_, kept) => kept,
        };
        let mut turn =
            DirectoryTurn { dir, guard, stack: stack.id.clone(), background: pipeline.steps.background.clone() };
        match turn.guard.as_deref_mut().filter(|_| self.inits_in_turn(stack)) {
            None => self.finish_init(stack, &pipeline, upstream).await?,
            Some(Some(last)) if *last == stack.id => {}
            Some(last) => {
                let (_alone, context) = (self.installer.write().await, self.init_contexts.borrow()[&pipeline.init.key]);
                *last = None;
                pipeline.init(self.in_run(stack), InitContext { serves_one_stack: true, ..context }, upstream).await?;
                *last = Some(stack.id.clone());
            }
        }
        Ok((pipeline, turn))
    }

    /// Waits until the stack's tool may run. The tool may keep running until the returned guard is dropped.
    async fn turn(&self, pipeline: &Pipeline<'_>) -> Turn<'_> {
        match pipeline.access.get() {
            Access::Exclusive => Either::Left(self.installer.write().await),
            Access::Shared => Either::Right(self.installer.read().await),
        }
    }

    async fn read_outputs(&self, stack: &Stack) -> Result<Outputs, Failure> {
        let (pipeline, _directory) = self.enter_directory(stack, &[]).await?;
        let _turn = self.turn(&pipeline).await;
        pipeline.outputs(self.in_run(stack)).await
    }

    /// The dependency with its deployed outputs, as the assumption had them.
    async fn as_reviewed(&self, assumption: &Assumption) -> Result<Upstream, Failure> {
        let stack = self.project.catalog.get(&assumption.dependency).ok_or(Reason::NoSuchStack)?;
        let read = async {
            let (pipeline, _directory) = self.enter_directory(stack, &[]).await?;
            let _turn = self.turn(&pipeline).await;
            pipeline.deployed_outputs(self.in_run(stack)).await
        };
        let outputs = read.await;
        self.free_directory(stack).await;
        outputs.iter().for_each(|outputs| self.known_outputs.note_secrets(&stack.id, outputs));
        Ok(Upstream { id: stack.id.clone(), outputs: outputs?.into_assumed(assumption) })
    }

    /// Stops the stack's background processes, with which it has kept its directory.
    async fn free_directory(&self, stack: &Stack) {
        let Ok(pipeline) = self.pipeline(stack) else { return };
        pipeline.stop_background(self.in_run(stack)).await;
        if let Some(mut last_init) = self.with_steps.get(stack.path.as_str()).and_then(|dir| dir.take_kept_turn(stack))
        {
            // If the stack gets another turn, its `beforeInit` steps must start their processes again.
            *last_init = None;
        }
    }

    /// Runs a preview in the stack's turn. If it lacks a provider, the stack gets an init of its own and a second try.
    async fn with_providers<T>(
        &self,
        stack: &Stack,
        pipeline: &Pipeline<'_>,
        preview: impl AsyncFn() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let turn = self.turn(pipeline).await;
        let result = preview().await;
        drop(turn);
        if !result.as_ref().is_err_and(|failure| failure.reason == Reason::MissingProvider) {
            return result;
        }
        let _alone = self.installer.write().await;
        pipeline.init_for_itself(self.in_run(stack)).await?;
        preview().await
    }

    fn key(&self) -> Option<&SecretString> {
        if let FingerprintMode::Keyed(key) = &self.fingerprint_mode { Some(key) } else { None }
    }

    fn rules(&self, stack: &Stack, request: PreviewRequest) -> PreviewRules {
        let mut values = ValueRules::new(self.project.listed.clone(), &stack.settings, self.fingerprint_mode.clone());
        values.also_secret = self.known_outputs.secrets_of(self.project.catalog.graph.dependencies(&stack.id));
        let values = if request.needs_outlines { values.with_outlines(&stack.settings) } else { values };
        PreviewRules { values, log_diff: self.project.log_diff }
    }
}

#[async_trait(?Send)]
impl Engine for Toolbox<'_> {
    async fn prepare(&self, stacks: &[&Stack], inits: Inits<'_>) {
        // We take the lock only when there is work, because it waits for all running tools to end.
        let mut alone = None;
        for stack in stacks.iter().filter(|stack| !self.pipelines.borrow().contains_key(&stack.id)) {
            self.install_once(self.run_alone(&mut alone).await, stack).await;
        }
        let mut ready: Vec<_> = stacks.iter().filter_map(|stack| Some((*stack, self.pipeline(stack).ok()?))).collect();
        ready.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));

        for ((stack, pipeline), context) in ready.iter().zip(init_contexts(stacks, &ready)) {
            self.init_contexts.borrow_mut().entry(pipeline.init.key.clone()).or_insert(context);
            let reads_dependencies =
                pipeline.init.timing == Timing::AfterDependencies && !stack.settings.depends_on.is_empty();
            let may_run = match inits {
                Inits::All => true,
                Inits::ThoseThatReadNoOutputs => !reads_dependencies,
                Inits::PuttingOff(unlikely) => !reads_dependencies && !unlikely.contains(&stack.id),
            };
            if may_run && !self.inits_in_turn(stack) && self.init_result(&pipeline.init.key).is_none() {
                self.run_alone(&mut alone).await;
                // A failure is kept for the stack's preview.
                let _ = self.init_once(stack, pipeline, &[]).await;
            }
        }
    }

    async fn preview<'s>(&'s self, stack: &'s Stack, request: PreviewRequest) -> Result<Planned<'s>, Failure> {
        let (pipeline, _directory) = self.enter_directory(stack, &[]).await?;
        let (in_run, rules) = (self.in_run(stack), self.rules(stack, request));
        let Checked { preview, plan, outputs } =
            self.with_providers(stack, &pipeline, async || pipeline.preview(in_run, request, &rules).await).await?;
        self.known_outputs.note_planned(&stack.id, outputs);
        let plan = preview.denial.clone().map_or(Ok(plan), Err);
        Ok(Planned {
            preview,
            deploy: Box::new(Deploy { toolbox: self, stack, pipeline, plan, turn: None, _directory }),
        })
    }

    async fn preview_ahead(
        &self,
        stack: &Stack,
        request: PreviewRequest,
        outputs: AssumedOutputs<'_>,
    ) -> Result<Option<Preview>, Failure> {
        let (mut planned, mut deployed) = (Vec::new(), Vec::new());
        match outputs {
            AssumedOutputs::Planned(ids) => planned.extend(ids.iter().filter_map(|id| self.known_outputs.planned(id))),
            AssumedOutputs::AsReviewed(assumptions) => {
                for assumption in assumptions {
                    deployed.push(self.as_reviewed(assumption).await?);
                }
            }
        }
        // The init of a stack that may deploy must see the real outputs.
        let (pipeline, _directory) = self.enter_directory(stack, &planned).await?;
        let (in_run, rules, upstream) =
            (self.in_run(stack), self.rules(stack, request).values, [planned, deployed].concat());
        let preview = async || pipeline.preview_ahead(in_run, request, &rules, upstream.clone()).await;
        let Some(checked) = self.with_providers(stack, &pipeline, preview).await? else { return Ok(None) };
        self.known_outputs.note_planned(&stack.id, checked.outputs);
        Ok(Some(checked.preview))
    }

    async fn setup_digest(&self, stack: &Stack) -> Digest {
        let (packages, env) = (&self.resources.options.packages, stack_env(&self.env, stack).ok());
        let requirements = self.project.drivers[&stack.id].requirements().iter();
        let mut programs: Option<Vec<_>> = requirements.map(|it| self.builds.of(it, packages, env.as_ref()?)).collect();
        if programs.is_none() {
            self.install_once(&mut *self.installer.write().await, stack).await;
            programs = self.pipeline(stack).ok().map(|pipeline| pipeline.versions());
        }
        let key = (self.fingerprint_mode.is_on(), self.fingerprint_mode.key_id());
        hash::of_text(&format!("{:?}", (self.builds.of_sluiceway(), key, packages, programs)))
    }

    async fn outputs(&self, stack: &Stack) -> Result<Outputs, Failure> {
        if let Some(early) = self.early_outputs.borrow_mut().remove(&stack.id) {
            return early;
        }
        let outputs = self.read_outputs(stack).await;
        self.finish(stack, StillNeeded::Nothing).await;
        outputs
    }

    async fn unlock(&self, stack: &Stack, lock_id: &str) -> Result<(), Failure> {
        let unlock = async {
            let (pipeline, _directory) = self.enter_directory(stack, &[]).await?;
            let _turn = self.turn(&pipeline).await;
            pipeline.unlock(self.in_run(stack), lock_id).await
        };
        let result = unlock.await;
        self.finish(stack, StillNeeded::Nothing).await;
        result
    }

    async fn finish(&self, stack: &Stack, still_needed: StillNeeded) {
        let Ok(pipeline) = self.pipeline(stack) else { return };
        self.early_outputs.borrow_mut().remove(&stack.id);
        let has_outputs = still_needed == StillNeeded::Outputs && !stack.settings.outputs.is_empty();
        if has_outputs && pipeline.steps.background.is_running() {
            let outputs = self.read_outputs(stack).await;
            self.early_outputs.borrow_mut().insert(stack.id.clone(), outputs);
        }
        self.free_directory(stack).await;
    }

    async fn restore(&self, stack: &Stack, unsaved: &UnsavedState, copy: &[u8]) -> Result<(), Failure> {
        let state = state_copy::open(unsaved.copy.as_deref().unwrap_or_default(), copy, self.key())?;
        let (pipeline, _directory) = self.enter_directory(stack, &[]).await?;
        let _turn = self.turn(&pipeline).await;
        pipeline.push_state(self.in_run(stack), &state, unsaved.unreleased_lock).await
    }

    fn unsaved_file(&self, stack: &Stack) -> Option<String> {
        self.pipeline(stack).ok()?.unsaved_file(self.in_run(stack))
    }

    fn is_cancelled(&self) -> bool {
        self.resources.stop.is_cancelled()
    }
}

/// For each `ready` stack, how its init relates to the other stacks of the run.
fn init_contexts(stacks: &[&Stack], ready: &[(&Stack, Rc<Pipeline<'_>>)]) -> Vec<InitContext> {
    let mut stacks_by_init: HashMap<&InitKey, usize> = HashMap::new();
    for (_, pipeline) in ready {
        *stacks_by_init.entry(&pipeline.init.key).or_default() += 1;
    }
    let mut dirs_by_tool: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for stack in stacks {
        dirs_by_tool.entry(&stack.tool).or_default().insert(&stack.path);
    }
    let contexts = ready.iter().map(|(stack, pipeline)| InitContext {
        serves_one_stack: stacks_by_init[&pipeline.init.key] == 1,
        other_directories: dirs_by_tool[stack.tool.as_str()].len() > 1,
    });
    contexts.collect()
}

struct Deploy<'s, 'a> {
    toolbox: &'s Toolbox<'a>,
    stack: &'s Stack,
    pipeline: Rc<Pipeline<'a>>,
    /// A plan that the policies deny is not kept.
    plan: Result<Box<dyn Plan + 'a>, Failure>,
    turn: Option<Turn<'s>>,
    _directory: DirectoryTurn<'s>,
}

#[async_trait(?Send)]
impl PendingDeploy for Deploy<'_, '_> {
    async fn wait_for_turn(&mut self) {
        if self.turn.is_none() {
            self.turn = Some(self.toolbox.turn(&self.pipeline).await);
        }
    }

    async fn run(mut self: Box<Self>, _: &Permit, observer: &dyn DeployObserver) -> Result<(), Failure> {
        self.wait_for_turn().await;
        let plan = self.plan.as_deref().map_err(Failure::clone)?;
        self.pipeline.deploy(self.toolbox.in_run(self.stack), plan, self.toolbox.key(), observer).await
    }
}

//! The engine with the real tools. It runs each stage of a stack's pipeline once, and at a time when that is safe.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use async_trait::async_trait;
use futures::future::Either;
use tokio::sync::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio_util::sync::CancellationToken;

use super::{
    Engine, PendingDeploy, Planned,
    installer::Installer,
    pipeline::{Pipeline, PreviewRules, Subject},
};
use crate::{
    adapters::driver::{Access, Company, InitKey, Plan, Timing},
    core::{
        diff::{
            fingerprint::FingerprintMode,
            preview::{PreviewRequest, Purpose},
            values::ValueRules,
        },
        failure::{Failure, Reason},
        gate::outcome::Outputs,
        ids::StackId,
        stack::{Moment, Stack},
    },
    exec::{env::Env, options::ToolOptions, session::Shared},
    log::Log,
    project::Project,
};

pub struct Toolbox<'a> {
    project: &'a Project,
    shared: Shared<'a>,
    env: Env,
    fingerprint_mode: FingerprintMode,
    /// What must run alone holds this for writing. An init does, since it may rewrite plugins that a running tool uses.
    installer: RwLock<Installer>,
    pipelines: RefCell<HashMap<StackId, Result<Rc<Pipeline<'a>>, Failure>>>,
    inits: RefCell<HashMap<InitKey, Result<(), Failure>>>,
    /// An init that waits for dependencies gets what it would have got at the start.
    companies: RefCell<HashMap<InitKey, Company>>,
    /// The directories in which some stack has steps.
    with_steps: HashMap<&'a str, SharedDirectory>,
}

/// One stack's steps may write the files that another's plan or deploy reads.
#[derive(Default)]
struct SharedDirectory {
    /// A stack holds this from its first step to the end of its deploy. It names the stack that was last set up there.
    turn: Mutex<Option<StackId>>,
    /// Some stack has steps before its init, so each init belongs to a turn.
    inits_in_turn: bool,
}

type DirectoryTurn<'t> = Option<MutexGuard<'t, Option<StackId>>>;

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
                !stack.settings.steps(Moment::BeforeInit).is_empty();
        }
        Self {
            with_steps,
            project,
            shared: Shared {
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
            companies: RefCell::default(),
        }
    }

    fn subject<'s>(&'s self, stack: &'s Stack) -> Subject<'s> {
        Subject { shared: &self.shared, stack }
    }

    async fn install_once(&self, installer: &mut Installer, stack: &Stack) {
        if !self.pipelines.borrow().contains_key(&stack.id) {
            let driver = self.project.drivers[&stack.id].as_ref();
            let pipeline = Pipeline::install(self.subject(stack), driver, &self.env, installer).await;
            self.pipelines.borrow_mut().insert(stack.id.clone(), pipeline.map(Rc::new));
        }
    }

    fn pipeline(&self, stack: &Stack) -> Result<Rc<Pipeline<'a>>, Failure> {
        self.pipelines.borrow().get(&stack.id).cloned().unwrap_or_else(|| Err(Reason::Cancelled.into()))
    }

    fn result_of(&self, init: &InitKey) -> Option<Result<(), Failure>> {
        self.inits.borrow().get(init).cloned()
    }

    /// The caller holds the lock for writing.
    async fn init_once(&self, stack: &Stack, pipeline: &Pipeline<'_>) -> Result<(), Failure> {
        if let Some(result) = self.result_of(&pipeline.init.key) {
            return result;
        }
        let company = self.companies.borrow()[&pipeline.init.key];
        let result = pipeline.init(self.subject(stack), company).await;
        self.inits.borrow_mut().insert(pipeline.init.key.clone(), result.clone());
        result
    }

    /// Runs an init that had to wait for the stack's dependencies, or gives the result of one that has run.
    async fn finish_init(&self, stack: &Stack, pipeline: &Pipeline<'_>) -> Result<(), Failure> {
        if let Some(result) = self.result_of(&pipeline.init.key) {
            return result;
        }
        let _alone = self.installer.write().await;
        self.init_once(stack, pipeline).await
    }

    fn inits_in_turn(&self, stack: &Stack) -> bool {
        self.with_steps.get(stack.path.as_str()).is_some_and(|dir| dir.inits_in_turn)
    }

    /// Waits until the stack's directory is free and set up for it.
    async fn enter(&self, stack: &Stack) -> Result<(Rc<Pipeline<'a>>, DirectoryTurn<'_>), Failure> {
        let pipeline = self.pipeline(stack)?;
        let mut turn = match self.with_steps.get(stack.path.as_str()) {
            Some(dir) => Some(dir.turn.lock().await),
            None => None,
        };
        match turn.as_deref_mut().filter(|_| self.inits_in_turn(stack)) {
            None => self.finish_init(stack, &pipeline).await?,
            Some(Some(last)) if *last == stack.id => {}
            Some(last) => {
                let (_alone, company) = (self.installer.write().await, self.companies.borrow()[&pipeline.init.key]);
                *last = None;
                pipeline.init(self.subject(stack), Company { serves_one_stack: true, ..company }).await?;
                *last = Some(stack.id.clone());
            }
        }
        Ok((pipeline, turn))
    }

    /// Waits until the stack's tool may run. It may do so until the value is dropped.
    async fn turn(&self, pipeline: &Pipeline<'_>) -> Turn<'_> {
        match pipeline.access.get() {
            Access::Exclusive => Either::Left(self.installer.write().await),
            Access::Shared => Either::Right(self.installer.read().await),
        }
    }

    fn rules(&self, stack: &Stack) -> PreviewRules {
        let values = ValueRules::new(self.project.listed.clone(), &stack.settings, self.fingerprint_mode.clone());
        PreviewRules { values, log_diff: self.project.log_diff }
    }
}

#[async_trait(?Send)]
impl Engine for Toolbox<'_> {
    async fn prepare(&self, stacks: &[&Stack], purpose: Purpose) {
        let mut installer = self.installer.write().await;
        for stack in stacks {
            self.install_once(&mut installer, stack).await;
        }
        let mut ready: Vec<_> = stacks.iter().filter_map(|stack| Some((*stack, self.pipeline(stack).ok()?))).collect();
        ready.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
        let census = Census::new(stacks, ready.iter().map(|(_, pipeline)| &pipeline.init.key));
        for (stack, pipeline) in &ready {
            self.companies.borrow_mut().insert(pipeline.init.key.clone(), census.company(stack, &pipeline.init.key));
            let reads_dependencies =
                pipeline.init.timing == Timing::AfterDependencies && !stack.settings.depends_on.is_empty();
            if (purpose == Purpose::Look || !reads_dependencies) && !self.inits_in_turn(stack) {
                // A failure is kept for the stack's preview.
                let _ = self.init_once(stack, pipeline).await;
            }
        }
    }

    async fn preview<'s>(&'s self, stack: &'s Stack, request: PreviewRequest) -> Result<Planned<'s>, Failure> {
        let (pipeline, _directory) = self.enter(stack).await?;
        let (subject, rules) = (self.subject(stack), self.rules(stack));
        let turn = self.turn(&pipeline).await;
        let mut result = pipeline.preview(subject, request, &rules).await;
        drop(turn);
        if result.as_ref().is_err_and(|failure| failure.reason == Reason::MissingProvider) {
            let _alone = self.installer.write().await;
            pipeline.init_for_itself(subject).await?;
            result = pipeline.preview(subject, request, &rules).await;
        }
        let (preview, plan) = result?;
        let plan = preview.denial.clone().map_or(Ok(plan), Err);
        Ok(Planned {
            preview,
            deploy: Box::new(Deploy { toolbox: self, stack, pipeline, plan, turn: None, _directory }),
        })
    }

    async fn outputs(&self, stack: &Stack) -> Result<Outputs, Failure> {
        let (pipeline, _directory) = self.enter(stack).await?;
        let _turn = self.turn(&pipeline).await;
        pipeline.outputs(self.subject(stack)).await
    }

    async fn unlock(&self, stack: &Stack, lock_id: &str) -> Result<(), Failure> {
        let (pipeline, _directory) = self.enter(stack).await?;
        let _turn = self.turn(&pipeline).await;
        pipeline.unlock(self.subject(stack), lock_id).await
    }

    fn is_cancelled(&self) -> bool {
        self.shared.stop.is_cancelled()
    }
}

/// How the stacks of a run spread over inits and directories.
struct Census<'s> {
    stacks_by_init: HashMap<&'s InitKey, usize>,
    dirs_by_tool: HashMap<&'s str, BTreeSet<&'s str>>,
}

impl<'s> Census<'s> {
    fn new(stacks: &[&'s Stack], inits: impl Iterator<Item = &'s InitKey>) -> Self {
        let mut census = Self { stacks_by_init: HashMap::new(), dirs_by_tool: HashMap::new() };
        for key in inits {
            *census.stacks_by_init.entry(key).or_default() += 1;
        }
        for stack in stacks {
            census.dirs_by_tool.entry(&stack.tool).or_default().insert(&stack.path);
        }
        census
    }

    fn company(&self, stack: &Stack, init: &InitKey) -> Company {
        Company {
            serves_one_stack: self.stacks_by_init[init] == 1,
            other_directories: self.dirs_by_tool[stack.tool.as_str()].len() > 1,
        }
    }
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

    async fn run(mut self: Box<Self>) -> Result<(), Failure> {
        self.wait_for_turn().await;
        self.pipeline.deploy(self.toolbox.subject(self.stack), self.plan.as_deref().map_err(Failure::clone)?).await
    }
}

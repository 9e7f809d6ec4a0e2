//! The real tools.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeSet, HashMap},
};

use async_trait::async_trait;
use futures::future::Either;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use super::{Engine, PendingDeploy, Planned, installer::Installer};
use crate::{
    adapters::driver::{Driver, Init, Plan},
    core::{
        diff::{
            fingerprint::FingerprintMode,
            preview::{Preview, PreviewRequest, Purpose},
            values::ValueRules,
        },
        failure::{Failure, Reason},
        ids::StackId,
        stack::Stack,
    },
    exec::{
        env::Env,
        options::ToolOptions,
        program::{Installed, Program},
        session::{Session, Shared},
    },
    log::Log,
    project::Project,
};

pub struct Toolbox<'a> {
    project: &'a Project,
    shared: Shared<'a>,
    env: Env,
    fingerprint_mode: FingerprintMode,
    /// Held for writing by what must run alone. A prepare step does: it may rewrite plugins that a running tool uses.
    installer: RwLock<Installer>,
    equipped: RefCell<HashMap<StackId, Result<Equipment, Failure>>>,
    /// By the key of the step.
    prepared: RefCell<HashMap<String, Result<(), Failure>>>,
}

#[derive(Clone)]
struct Equipment {
    env: Env,
    programs: Vec<Installed>,
    step: Init,
}

impl<'a> Toolbox<'a> {
    pub fn new(
        project: &'a Project,
        options: ToolOptions,
        fingerprint_mode: FingerprintMode,
        log: &'a Log,
        stop: CancellationToken,
    ) -> Self {
        Self {
            project,
            shared: Shared { repo: &project.repo, options, log, stop, scratch: OnceCell::new() },
            env: Env::of_job(),
            fingerprint_mode,
            installer: RwLock::default(),
            equipped: RefCell::default(),
            prepared: RefCell::default(),
        }
    }

    fn driver(&self, stack: &Stack) -> &dyn Driver {
        self.project.drivers[&stack.id].as_ref()
    }

    /// Works out the stack's environment and programs, once.
    async fn equip(&self, installer: &mut Installer, stack: &Stack, known: &[&'static Program]) {
        if self.equipped.borrow().contains_key(&stack.id) {
            return;
        }
        let equipment = async {
            let mut session = Session::new(&self.shared, stack, self.stack_env(stack)?, Vec::new());
            let result = installer.equip(&mut session, self.driver(stack).needs(), known).await;
            self.show(&format!("Tools for {}", stack.id), &session, result.is_err());
            result?;
            let step = self.driver(stack).step(&session);
            Ok(Equipment { env: session.env, programs: session.programs, step })
        };
        let equipment = equipment.await;
        self.equipped.borrow_mut().insert(stack.id.clone(), equipment);
    }

    fn stack_env(&self, stack: &Stack) -> Result<Env, Failure> {
        let mut env = self.env.clone();
        for (name, value) in &stack.settings.env {
            let value = self.env.expand(value).map_err(|unset| {
                Failure::new(Reason::Environment, format!("`{name}` in the stack's `env` reads `{unset}`, which is unset or empty. Set it in the workflow."))
            })?;
            env.set(name, value);
        }
        Ok(env)
    }

    fn session<'s>(&'s self, stack: &'s Stack) -> Result<(Session<'s>, Init), Failure> {
        let equipment = self.equipped.borrow().get(&stack.id).cloned();
        let Equipment { env, programs, step } = equipment.unwrap_or_else(|| Err(Reason::Cancelled.into()))?;
        Ok((Session::new(&self.shared, stack, env, programs), step))
    }

    /// Runs the stack's prepare step unless it has run. The caller holds the lock.
    async fn run_step(&self, stack: &Stack, peers: &[&str], alone: bool) {
        let Ok((session, step)) = self.session(stack) else { return };
        if !self.prepared.borrow().contains_key(&step.key) {
            let result = self.driver(stack).prepare(&session, peers, alone).await;
            self.show(&step.key, &session, result.is_err());
            self.prepared.borrow_mut().insert(step.key, result);
        }
    }

    /// Waits until the stack's tool may run.
    async fn turn(&self, step: &Init) -> impl Sized {
        match step.exclusive {
            true => Either::Left(self.installer.write().await),
            false => Either::Right(self.installer.read().await),
        }
    }

    fn show(&self, title: &str, session: &Session<'_>, important: bool) {
        let lines = session.take_transcript();
        if !lines.is_empty() {
            self.shared.log.group(title, &lines, important);
        }
    }
}

#[async_trait(?Send)]
impl Engine for Toolbox<'_> {
    async fn prepare(&self, stacks: &[&Stack], purpose: Purpose) {
        let mut installer = self.installer.write().await;
        let known: Vec<&Program> =
            self.project.drivers.values().flat_map(|driver| driver.needs()).map(|need| need.program).collect();
        let mut served: HashMap<String, usize> = HashMap::new();
        let mut steps = Vec::new();
        for stack in stacks {
            self.equip(&mut installer, stack, &known).await;
            if let Ok((_, step)) = self.session(stack) {
                *served.entry(step.key.clone()).or_default() += 1;
                steps.push((stack, step));
            }
        }
        steps.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
        let dirs: BTreeSet<(&str, &str)> =
            stacks.iter().map(|stack| (stack.tool.as_str(), stack.path.as_str())).collect();
        for (stack, step) in steps {
            if !(purpose == Purpose::Deploy && step.after_dependencies && !stack.settings.depends_on.is_empty()) {
                let peers: Vec<&str> = dirs
                    .iter()
                    .filter(|(tool, dir)| *tool == stack.tool && *dir != stack.path)
                    .map(|(_, dir)| *dir)
                    .collect();
                self.run_step(stack, &peers, served[&step.key] == 1).await;
            }
        }
    }

    async fn preview<'s>(&'s self, stack: &'s Stack, request: PreviewRequest) -> Result<Planned<'s>, Failure> {
        let (mut session, step) = self.session(stack)?;
        if !self.prepared.borrow().contains_key(&step.key) {
            let _alone = self.installer.write().await;
            self.run_step(stack, &[], false).await;
        }
        self.prepared.borrow().get(&step.key).cloned().unwrap_or(Ok(()))?;

        let _turn = self.turn(&step).await;
        let fingerprint_mode =
            if stack.settings.value_fingerprint { self.fingerprint_mode.clone() } else { FingerprintMode::Off };
        let rules = ValueRules {
            show: self.project.show_values.clone(),
            ignore: stack.settings.ignore_values.clone(),
            fingerprint_mode,
        };
        session.restart_clock();
        let folded = self.driver(stack).preview(&session, request, &rules).await;
        let result = folded.and_then(|(folded, plan)| {
            let preview = Preview::new(&stack.id, folded, &rules.fingerprint_mode)?;
            let version = self.driver(stack).needs().first().and_then(|tool| session.version(tool.program));
            Ok((Preview { tool_version: version.map(ToString::to_string), ..preview }, plan))
        });
        let with_diff = self.project.log_diff && result.as_ref().is_ok_and(|(preview, _)| !preview.diff.is_empty());
        if with_diff {
            session.restart_clock();
            if self.driver(stack).tool_diff(&session, request.refresh).await.is_err() {
                session.note("The tool's own diff could not be made. The preview stands.");
            }
        }
        self.shared.log.group(&stack.id, &session.take_transcript(), with_diff || result.is_err());
        let (preview, plan) = result?;
        Ok(Planned { preview, deploy: Box::new(Deploy { toolbox: self, stack, plan }) })
    }

    fn is_cancelled(&self) -> bool {
        self.shared.stop.is_cancelled()
    }
}

struct Deploy<'s, 'a> {
    toolbox: &'s Toolbox<'a>,
    stack: &'s Stack,
    plan: Plan,
}

#[async_trait(?Send)]
impl PendingDeploy for Deploy<'_, '_> {
    async fn run(self: Box<Self>) -> Result<(), Failure> {
        let (session, step) = self.toolbox.session(self.stack)?;
        let _turn = self.toolbox.turn(&step).await;
        self.toolbox.driver(self.stack).deploy(&session.for_deploy(), &self.plan).await
    }
}

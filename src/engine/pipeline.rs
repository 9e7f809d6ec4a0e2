//! The stages that one stack goes through: install, init, preview, checks, deploy, outputs.
//!
//! Each stage is one function here, in that order. The toolbox decides when a stage runs, and what runs beside it.

use std::cell::Cell;

use secrecy::SecretString;

use super::{
    installer::Installer,
    observer::DeployObserver,
    policies::{self, CONFTEST},
    steps::Steps,
    unsaved,
};
use crate::adapters::{
    driver::{Access, DeployEnd, Driver, Init, InitContext, InitKey, Output, Plan, Previewed, Serves},
    outputs::{StackOutputs, Upstream},
};
use crate::core::diff::{Preview, PreviewRequest, ValueRules};
use crate::core::failure::{Failure, Notice, Reason};
use crate::core::outcome::Outputs;
use crate::core::stack::{Stack, StepPoint};
use crate::core::unsaved::UnreleasedLock;
use crate::exec::{
    env::Env,
    errors::ToolFault,
    program::Installed,
    session::{RunResources, Session},
};
use crate::log::Audience;

/// A stack whose programs are installed.
pub struct Pipeline<'a> {
    driver: &'a dyn Driver,
    env: Env,
    programs: Vec<Installed>,
    pub init: Init,
    pub access: Cell<Access>,
    pub steps: Steps,
}

/// The config's rules for a stack's preview.
pub struct PreviewRules {
    pub values: ValueRules,
    /// The tool's own diff goes into the log too.
    pub log_diff: bool,
}

/// A preview that has been through the stack's policies and steps.
pub struct Checked<'a> {
    pub preview: Preview,
    pub plan: Box<dyn Plan + 'a>,
    pub outputs: Option<StackOutputs>,
}

/// The stack and the run that a stage works for.
#[derive(Clone, Copy)]
pub struct StackInRun<'s> {
    pub resources: &'s RunResources<'s>,
    pub stack: &'s Stack,
}

impl<'a> Pipeline<'a> {
    /// Works out the stack's environment, and finds or installs its programs.
    pub async fn install(
        in_run: StackInRun<'_>,
        driver: &'a dyn Driver,
        job_env: &Env,
        installer: &mut Installer,
    ) -> Result<Self, Failure> {
        let StackInRun { resources, stack } = in_run;
        let mut session = Session::new(resources, stack, stack_env(job_env, stack)?, Vec::new());
        let mut requirements = driver.requirements().to_vec();
        if !stack.settings.policies.is_empty() {
            requirements.push(CONFTEST.pinned(resources.repo, &stack.path));
        }
        let mut result = installer.provide_programs(&mut session, &requirements).await;
        if result.is_ok() {
            result = driver.make_directory(&session).await;
        }
        log_transcript(in_run, &session, &format!("Tools for {}", stack.id), &result);
        result?;
        let init = driver.describe_init(&session);
        Ok(Self {
            driver,
            env: session.env,
            programs: session.programs,
            access: init.access.into(),
            init,
            steps: Steps::default(),
        })
    }

    pub fn versions(&self) -> Vec<String> {
        self.programs.iter().map(|program| format!("{:?}", program.version)).collect()
    }

    pub async fn init(
        &self,
        in_run: StackInRun<'_>,
        context: InitContext,
        upstream: &[Upstream],
    ) -> Result<(), Failure> {
        let mut session = self.session(in_run);
        let mut result = self.steps.run(&mut session, self.driver, StepPoint::BeforeInit, None).await;
        if result.is_ok() {
            result = self.driver.init(&session, context, upstream).await;
        }
        log_transcript(in_run, &session, &init_title(&self.init.key), &result);
        result
    }

    pub async fn init_for_itself(&self, in_run: StackInRun<'_>) -> Result<(), Failure> {
        self.access.set(Access::Exclusive);
        let session = self.session(in_run);
        let result = self.driver.init_for_itself(&session).await;
        let key = InitKey { serves: Serves::Stack(in_run.stack.id.clone()), ..self.init.key };
        log_transcript(in_run, &session, &init_title(&key), &result);
        result
    }

    /// Previews the stack and runs its policies. All that the tools print goes to the log as one group.
    pub async fn preview(
        &self,
        in_run: StackInRun<'_>,
        request: PreviewRequest,
        rules: &PreviewRules,
    ) -> Result<Checked<'a>, Failure> {
        let mut session = self.session(in_run);
        let plan = async {
            self.steps.run(&mut session, self.driver, StepPoint::BeforePreview, None).await?;
            let previewed = self.driver.preview(&session, request, &rules.values).await?;
            self.check(&mut session, previewed, &rules.values).await
        };
        let result = plan.await;
        let audience = match &result {
            Ok(Checked { preview, .. }) => self.log_tool_diff(&mut session, preview, request, rules).await,
            Err(_) => Audience::TerminalToo,
        };
        in_run.resources.log.group(&in_run.stack.id, &session.take_transcript(), audience);
        result
    }

    /// The same with the outputs of `upstream`. The tool's own diff never goes into the log, because it would show them.
    pub async fn preview_ahead(
        &self,
        in_run: StackInRun<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
        mut upstream: Vec<Upstream>,
    ) -> Result<Option<Checked<'a>>, Failure> {
        let mut session = self.session(in_run);
        let plan = async {
            self.steps.run(&mut session, self.driver, StepPoint::BeforePreview, None).await?;
            let mut result = self.driver.preview_ahead(&session, request, rules, &upstream).await;
            // A real plan gets sensitive outputs without their mark, and some code works only because of that.
            if result.is_err()
                && upstream.iter_mut().map(|it| it.outputs.forget_sensitive()).filter(|any| *any).count() > 0
            {
                session
                    .note("The preview runs again, with the sensitive outputs of its dependencies as unknown values.");
                result = self.driver.preview_ahead(&session, request, rules, &upstream).await;
            }
            let Some(previewed) = result? else { return Ok(None) };
            self.check(&mut session, previewed, rules).await.map(Some)
        };
        let result = plan.await;
        log_transcript(
            in_run,
            &session,
            &format!("{} with the planned outputs of its dependencies", in_run.stack.id),
            &result,
        );
        result
    }

    async fn check(
        &self,
        session: &mut Session<'_>,
        previewed: Previewed<'a>,
        rules: &ValueRules,
    ) -> Result<Checked<'a>, Failure> {
        let Previewed { parsed, plan, document, outputs } = previewed;
        let mut preview = Preview::new(&session.stack.id, parsed, &rules.fingerprint_mode)?;
        if session.stack.settings.needs_document() {
            let file = session.private_file(&document)?;
            if !session.stack.settings.policies.is_empty() {
                let checked = policies::check(session, self.driver, &document, file.path(), &mut preview.notices);
                preview.denial = checked.await.err();
            }
            self.steps.run(session, self.driver, StepPoint::AfterPreview, Some(file.path())).await?;
        }
        preview.notices.extend(self.driver.unsaved_file(session).map(|file| Notice {
            text: format!("`{file}` holds a state that a deploy could not save, so this preview may be wrong."),
            location: None,
        }));
        let version = self.driver.requirements().first().and_then(|tool| session.version(tool.program));
        Ok(Checked { preview: Preview { tool_version: version.map(ToString::to_string), ..preview }, plan, outputs })
    }

    /// Adds the tool's own diff to the transcript if `scan.logDiff` asks for it, and says who should see the
    /// transcript.
    async fn log_tool_diff(
        &self,
        session: &mut Session<'_>,
        preview: &Preview,
        request: PreviewRequest,
        rules: &PreviewRules,
    ) -> Audience {
        if !rules.log_diff || preview.diff.is_empty() {
            return Audience::JobLog;
        }
        session.restart_clock();
        if self.driver.tool_diff(session, request.refresh).await.is_err() {
            session.note("The tool's own diff could not be made. The preview stands.");
        }
        Audience::TerminalToo
    }

    /// `key` encrypts the copy of a state that cannot be saved.
    pub async fn deploy(
        &self,
        in_run: StackInRun<'_>,
        plan: &dyn Plan,
        key: Option<&SecretString>,
        observer: &dyn DeployObserver,
    ) -> Result<(), Failure> {
        let mut session = self.session(in_run).for_deploy();
        let DeployEnd { result, notices, unsaved } = plan.deploy(&session).await;
        notices.into_iter().for_each(|notice| observer.warn(notice));
        if let Some(unsaved) = unsaved {
            unsaved::save(&session, self.driver, unsaved, key, observer).await?;
        }
        result?;
        self.steps.run(&mut session, self.driver, StepPoint::AfterDeploy, None).await
    }

    pub async fn outputs(&self, in_run: StackInRun<'_>) -> Result<Outputs, Failure> {
        let session = self.session(in_run);
        let result = self.driver.outputs(&session).await;
        log_transcript(in_run, &session, &format!("Outputs of {}", in_run.stack.id), &result);
        let all = result?;
        let listed = in_run.stack.settings.outputs.iter();
        listed.map(|name| Ok((name.clone(), output_value(name, all.get(name))?))).collect()
    }

    pub async fn deployed_outputs(&self, in_run: StackInRun<'_>) -> Result<StackOutputs, Failure> {
        let session = self.session(in_run);
        let result = self.driver.deployed_outputs(&session).await;
        log_transcript(in_run, &session, &format!("Outputs of {}", in_run.stack.id), &result);
        result
    }

    pub async fn unlock(&self, in_run: StackInRun<'_>, lock_id: &str) -> Result<(), Failure> {
        self.driver.unlock(&self.session(in_run).for_deploy(), lock_id).await
    }

    pub async fn push_state(
        &self,
        in_run: StackInRun<'_>,
        state: &[u8],
        lock: Option<UnreleasedLock>,
    ) -> Result<(), Failure> {
        self.driver.push_state(&self.session(in_run).for_deploy(), state, lock).await
    }

    pub fn unsaved_file(&self, in_run: StackInRun<'_>) -> Option<String> {
        self.driver.unsaved_file(&self.session(in_run))
    }

    pub async fn stop_background(&self, in_run: StackInRun<'_>) {
        let lines = self.steps.background.stop().await;
        if !lines.is_empty() {
            in_run.resources.log.group(
                format!("Background processes of {}", in_run.stack.id),
                &lines,
                Audience::JobLog,
            );
        }
    }

    fn session<'s>(&self, in_run: StackInRun<'s>) -> Session<'s> {
        let mut env = self.env.clone();
        self.steps.add_variables(&mut env);
        Session::new(in_run.resources, in_run.stack, env, self.programs.clone())
    }
}

fn output_value(name: &str, output: Option<&Output>) -> Result<serde_json::Value, Failure> {
    let why = match output {
        Some(Output::Plain(value)) => return Ok(value.clone()),
        Some(Output::Sensitive) => {
            format!("The output `{name}` is sensitive, so it is never given. Take it out of `outputs`.")
        }
        None => format!("The state has no output `{name}`. Correct `outputs`, or deploy the output first."),
    };
    Err(Failure::new(Reason::Unreadable, why))
}

pub fn stack_env(job_env: &Env, stack: &Stack) -> Result<Env, Failure> {
    let mut env = job_env.clone();
    for (name, value) in &stack.settings.env {
        env.set(name, job_env.expand(value).map_err(|unset| ToolFault::UnsetVariable { name, unset })?);
    }
    Ok(env)
}

fn init_title(key: &InitKey) -> String {
    let InitKey { program, verb, serves } = key;
    match serves {
        Serves::Directory(dir) => format!("{program} {verb} in {dir}"),
        Serves::Stack(stack) => format!("{program} {verb} for {stack}"),
    }
}

fn log_transcript<T>(in_run: StackInRun<'_>, session: &Session<'_>, title: &str, result: &Result<T, Failure>) {
    let lines = session.take_transcript();
    if !lines.is_empty() {
        let audience = if result.is_err() { Audience::TerminalToo } else { Audience::JobLog };
        in_run.resources.log.group(title, &lines, audience);
    }
}

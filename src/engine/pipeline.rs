//! The stages that one stack goes through: install, init, preview, checks, deploy, outputs.
//!
//! Each stage is one function here, in that order. When a stage may run, and beside what, is for the toolbox to say.

use std::{cell::Cell, path::Path};

use super::{
    installer::Installer,
    policies::{self, CONFTEST},
    steps,
};
use crate::{
    adapters::driver::{Access, Company, Driver, Init, InitKey, Output, Plan, Previewed, Serves},
    core::{
        diff::{
            preview::{Preview, PreviewRequest},
            values::ValueRules,
        },
        failure::{Failure, Notice, Reason},
        gate::outcome::Outputs,
        stack::{Moment, Stack},
    },
    exec::{
        env::Env,
        program::Installed,
        session::{Session, Shared},
    },
    log::Audience,
    render::failures::{
        steps::{BadOutput, PolicyFault, policy_warnings},
        tools::{Title, ToolFault, ToolNote},
    },
};

/// A stack whose programs are installed.
pub struct Pipeline<'a> {
    driver: &'a dyn Driver,
    env: Env,
    programs: Vec<Installed>,
    pub init: Init,
    pub access: Cell<Access>,
}

/// What a run wants of a stack's preview, beyond the request.
pub struct PreviewRules {
    pub values: ValueRules,
    /// The tool's own diff goes into the log too.
    pub log_diff: bool,
}

/// The stack and the run that a stage works for.
#[derive(Clone, Copy)]
pub struct Subject<'s> {
    pub shared: &'s Shared<'s>,
    pub stack: &'s Stack,
}

impl<'a> Pipeline<'a> {
    /// Works out the stack's environment, and finds or installs its programs.
    pub async fn install(
        subject: Subject<'_>,
        driver: &'a dyn Driver,
        job_env: &Env,
        installer: &mut Installer,
    ) -> Result<Self, Failure> {
        let mut session = Session::new(subject.shared, subject.stack, stack_env(job_env, subject.stack)?, Vec::new());
        let mut requirements = driver.requirements().to_vec();
        let Subject { shared, stack } = subject;
        requirements.extend((!stack.settings.policies.is_empty()).then(|| CONFTEST.pinned(shared.repo, &stack.path)));
        let mut result = installer.equip(&mut session, &requirements).await;
        if result.is_ok() {
            result = driver.make_directory(&session).await;
        }
        show_if_any(subject, &session, Title::Install(&subject.stack.id), &result);
        result?;
        let init = driver.describe_init(&session);
        Ok(Self { driver, env: session.env, programs: session.programs, access: init.access.into(), init })
    }

    pub async fn init(&self, subject: Subject<'_>, company: Company) -> Result<(), Failure> {
        let session = self.session(subject);
        let mut result = steps::run(&session, Moment::BeforeInit, None).await;
        if result.is_ok() {
            result = self.driver.init(&session, company).await;
        }
        show_if_any(subject, &session, title(&self.init.key), &result);
        result
    }

    pub async fn init_for_itself(&self, subject: Subject<'_>) -> Result<(), Failure> {
        self.access.set(Access::Exclusive);
        let session = self.session(subject);
        let result = self.driver.init_for_itself(&session).await;
        let key = InitKey { serves: Serves::Stack(subject.stack.id.clone()), ..self.init.key };
        show_if_any(subject, &session, title(&key), &result);
        result
    }

    /// Previews the stack and checks the result. The lines of both stages go to the log as one group.
    pub async fn preview(
        &self,
        subject: Subject<'_>,
        request: PreviewRequest,
        rules: &PreviewRules,
    ) -> Result<(Preview, Box<dyn Plan + 'a>), Failure> {
        let mut session = self.session(subject);
        let result = self.plan(&session, request, &rules.values).await;
        let audience = match &result {
            Ok((preview, _)) => self.check(&mut session, preview, request, rules).await,
            Err(_) => Audience::TerminalToo,
        };
        subject.shared.log.group(&subject.stack.id, &session.take_transcript(), audience);
        result
    }

    async fn plan(
        &self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<(Preview, Box<dyn Plan + 'a>), Failure> {
        steps::run(session, Moment::BeforePreview, None).await?;
        let Previewed { folded, plan, document } = self.driver.preview(session, request, rules).await?;
        let mut preview = Preview::new(&session.stack.id, folded, &rules.fingerprint_mode)?;
        if session.stack.settings.needs_document() {
            let file = session.private_file(&document)?;
            preview.denial = self.judge(session, &document, file.path(), &mut preview.notices).await.err();
            steps::run(session, Moment::AfterPreview, Some(file.path())).await?;
        }
        let version = self.driver.requirements().first().and_then(|tool| session.version(tool.program));
        Ok((Preview { tool_version: version.map(ToString::to_string), ..preview }, plan))
    }

    /// Adds the warnings of the stack's policies. An error keeps it from deploying.
    async fn judge(
        &self,
        session: &Session<'_>,
        document: &[u8],
        file: &Path,
        notices: &mut Vec<Notice>,
    ) -> Result<(), Failure> {
        if session.stack.settings.policies.is_empty() {
            return Ok(());
        }
        let mut judgement =
            policies::judge(session, file).await.map_err(|failure| Failure { reason: Reason::Policy, ..failure })?;
        let messages = judgement.denials.iter_mut().chain(&mut judgement.warnings).collect();
        self.driver.hide_marked(document, messages).map_err(|_| PolicyFault::CannotRun)?;
        notices.extend(policy_warnings(&judgement.warnings));
        if judgement.denials.is_empty() { Ok(()) } else { Err(PolicyFault::Denied(judgement.denials).into()) }
    }

    /// Does what looks at a finished preview before anybody decides on it, and says who should see the lines.
    async fn check(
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
            session.note(ToolNote::NoToolDiff);
        }
        Audience::TerminalToo
    }

    pub async fn deploy(&self, subject: Subject<'_>, plan: &dyn Plan) -> Result<(), Failure> {
        let session = self.session(subject).for_deploy();
        plan.deploy(&session).await?;
        steps::run(&session, Moment::AfterDeploy, None).await
    }

    pub async fn outputs(&self, subject: Subject<'_>) -> Result<Outputs, Failure> {
        let session = self.session(subject);
        let result = self.driver.outputs(&session).await;
        show_if_any(subject, &session, Title::Outputs(&subject.stack.id), &result);
        let all = result?;
        let listed = subject.stack.settings.outputs.iter().map(|name| match all.get(name) {
            Some(Output::Plain(value)) => Ok((name.clone(), value.clone())),
            Some(Output::Sensitive) => Err(BadOutput::Sensitive(name).into()),
            None => Err(BadOutput::Missing(name).into()),
        });
        listed.collect()
    }

    pub async fn unlock(&self, subject: Subject<'_>, lock_id: &str) -> Result<(), Failure> {
        self.driver.unlock(&self.session(subject).for_deploy(), lock_id).await
    }

    fn session<'s>(&self, subject: Subject<'s>) -> Session<'s> {
        Session::new(subject.shared, subject.stack, self.env.clone(), self.programs.clone())
    }
}

fn stack_env(job_env: &Env, stack: &Stack) -> Result<Env, Failure> {
    let mut env = job_env.clone();
    for (name, value) in &stack.settings.env {
        env.set(name, job_env.expand(value).map_err(|unset| ToolFault::UnsetVariable { name, unset })?);
    }
    Ok(env)
}

fn title(key: &InitKey) -> Title<'_> {
    let InitKey { program, verb, serves } = key;
    match serves {
        Serves::Directory(dir) => Title::InitOfDirectory { program, verb, dir },
        Serves::Stack(stack) => Title::InitOfStack { program, verb, stack },
    }
}

fn show_if_any<T>(subject: Subject<'_>, session: &Session<'_>, title: Title<'_>, result: &Result<T, Failure>) {
    let lines = session.take_transcript();
    if !lines.is_empty() {
        let audience = if result.is_err() { Audience::TerminalToo } else { Audience::JobLog };
        subject.shared.log.group(title, &lines, audience);
    }
}

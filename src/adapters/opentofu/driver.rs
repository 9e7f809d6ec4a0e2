//! The command lines.

use std::{ffi::OsString, path::Path};

use async_trait::async_trait;
use semver::Version;

use super::{
    fold,
    messages::Messages,
    options::{Backend, Options},
    programs::TOFU,
};
use crate::{
    adapters::{Driver, Step},
    core::{
        code,
        preview::{Failure, Folded, Reason},
        values::ValueRules,
    },
    process::child::Call,
    tools::{
        Plan, Request,
        program::Need,
        session::{Session, captured_text},
    },
};

const PLAN_FILE: &str = "plan";
/// Variables with which two stacks' inits would differ.
const INIT_VARIABLES: [&str; 3] = ["TF_DATA_DIR", "TF_CLI_ARGS_init", "TF_ENCRYPTION"];

pub struct Runner {
    pub options: Options,
    pub needs: Vec<Need>,
}

impl Runner {
    fn is_opentofu(&self) -> bool {
        self.needs[0].program.name == TOFU.name
    }

    fn has_own_init(&self, session: &Session<'_>) -> bool {
        let sets = |name: &&str| session.stack.settings.env.contains_key(*name);
        self.options.own_init || (!self.options.terragrunt && INIT_VARIABLES.iter().any(sets))
    }

    fn call(&self, session: &Session<'_>, args: &[&str]) -> Result<Call, Failure> {
        let init = args.first() == Some(&"init");
        let tool = self.needs[0].program;
        let mut call = session.call(self.needs.get(1).map_or(tool, |wrapper| wrapper.program));
        if self.options.terragrunt {
            call.args.extend(["run", "--non-interactive", "--no-color", "--tf-path"].map(OsString::from));
            call.args.push(session.call(tool).program.into());
            call.args.extend(
                ["--tf-forward-stdout", "--no-auto-init"].iter().filter(|_| !init).chain(&["--"]).map(OsString::from),
            );
        }
        call.args.extend(args.iter().map(OsString::from));
        if !session.has_env("TF_IN_AUTOMATION") {
            call.env.set("TF_IN_AUTOMATION", "1");
        }
        if let Some(workspace) = self.options.workspace.as_ref().filter(|_| !init) {
            call.env.set("TF_WORKSPACE", workspace);
        }
        if self.has_own_init(session) && !session.stack.settings.env.contains_key("TF_DATA_DIR") {
            call.env.set("TF_DATA_DIR", session.scratch()?.join(code::hash_text(&session.stack.id).to_string()));
        }
        Ok(call)
    }

    fn add_var_files(&self, session: &Session<'_>, call: &mut Call) {
        call.args.extend(self.options.var_files.iter().map(|file| flag("-var-file", &session.root().join(file))));
    }

    async fn plan(&self, session: &Session<'_>, request: Request, file: &Path) -> Result<bool, Failure> {
        let refresh = format!("-refresh={}", request.refresh);
        let lock = if request.for_deploy { lock_timeout(session) } else { "-lock=false".to_owned() };
        let mut call =
            self.call(session, &["plan", "-input=false", "-no-color", &refresh, "-json", "-detailed-exitcode", &lock])?;
        call.args.push(flag("-out", file));
        self.add_var_files(session, &mut call);
        let mut messages = Messages::new(session);
        match session.run(&call, &mut |stream, line| messages.line(stream, line)).await?.code {
            // A wrapper may turn 2 into 0, so the exit status alone does not show an empty plan.
            Some(0) => Ok(!messages.shows_nothing()),
            Some(2) if file.exists() => Ok(true),
            _ => Err(messages.failure()),
        }
    }

    async fn show(&self, session: &Session<'_>, file: &Path) -> Result<Vec<u8>, Failure> {
        let mut call = Call { capture: true, ..self.call(session, &["show", "-json", "-no-color"])? };
        if self.is_opentofu() {
            self.add_var_files(session, &mut call);
        }
        call.args.push(file.into());
        loop {
            let mut messages = Messages::new(session);
            let ended = session.run(&call, &mut |stream, line| messages.line(stream, line)).await?;
            if ended.code == Some(0) {
                return Ok(ended.stdout);
            }
            if !messages.rejected_flag || call.env.get("TF_CLI_ARGS").is_none() {
                return Err(messages.failure());
            }
            session.note("`show` rejects a flag in TF_CLI_ARGS, so it runs again without them.");
            call.env.remove("TF_CLI_ARGS");
        }
    }

    async fn run(&self, session: &Session<'_>, call: &Call) -> Result<(), Failure> {
        let mut messages = Messages::new(session);
        let ended = session.run(call, &mut |stream, line| messages.line(stream, line)).await?;
        if ended.code == Some(0) { Ok(()) } else { Err(messages.failure()) }
    }
}

#[async_trait(?Send)]
impl Driver for Runner {
    fn needs(&self) -> &[Need] {
        &self.needs
    }

    fn step(&self, session: &Session<'_>) -> Step {
        let served = match self.has_own_init(session) {
            true => format!("for {}", session.stack.id),
            false => format!("in {}", session.stack.path),
        };
        Step {
            key: format!("{} init {served}", self.needs[0].program.name),
            after_dependencies: self.options.terragrunt,
        }
    }

    async fn prepare(&self, session: &Session<'_>, peers: &[&str], alone: bool) -> Result<(), Failure> {
        let mut call = self.call(session, &["init", "-input=false", "-no-color"])?;
        let is_shared = |dir: &Path| dir.is_absolute() || dir.starts_with("..");
        if !self.has_own_init(session)
            && !peers.is_empty()
            && call.env.get("TF_DATA_DIR").is_some_and(|dir| is_shared(Path::new(dir)))
        {
            let detail = "`TF_DATA_DIR` names one directory for several root modules, whose inits would overwrite each other. Unset it, or set `ownInit`.";
            return Err(Failure::new(Reason::Environment, detail));
        }
        call.args.extend(self.options.backend.iter().map(|item| match item {
            Backend::File(file) => flag("-backend-config", &session.root().join(file)),
            Backend::Pair(pair) => format!("-backend-config={pair}").into(),
        }));
        if alone && self.is_opentofu() {
            self.add_var_files(session, &mut call);
        }
        self.run(session, &call).await
    }

    async fn preview(
        &self,
        session: &Session<'_>,
        request: Request,
        rules: &ValueRules,
    ) -> Result<(Folded, Plan), Failure> {
        let dir = session.private_dir()?;
        let file = dir.path().join(PLAN_FILE);
        let folded = match self.plan(session, request, &file).await? {
            true => fold::fold(&captured_text(&self.show(session, &file).await?)?, rules, request.refresh)?,
            false => Folded::default(),
        };
        Ok((folded, Plan { dir: Some(dir), refresh: request.refresh }))
    }

    async fn tool_diff(&self, session: &Session<'_>, refresh: bool) -> Result<(), Failure> {
        let mut call =
            self.call(session, &["plan", "-input=false", "-no-color", &format!("-refresh={refresh}"), "-lock=false"])?;
        self.add_var_files(session, &mut call);
        session.run(&call, &mut |_, line| session.note(line)).await.map(drop)
    }

    async fn deploy(&self, session: &Session<'_>, plan: &Plan) -> Result<(), Failure> {
        let dir = plan.dir.as_ref().ok_or_else(|| Failure::new(Reason::NoSavedPlan, "The preview kept no plan."))?;
        let mut call = self.call(session, &["apply", "-input=false", "-no-color", "-json", &lock_timeout(session)])?;
        // Terraform refused variables beside a saved plan until ephemeral ones needed them.
        if self.is_opentofu() || session.version().is_none_or(|version| *version >= Version::new(1, 10, 0)) {
            self.add_var_files(session, &mut call);
        }
        call.args.push(dir.path().join(PLAN_FILE).into());
        self.run(session, &call).await
    }
}

fn flag(name: &str, value: &Path) -> OsString {
    let mut flag = OsString::from(format!("{name}="));
    flag.push(value);
    flag
}

fn lock_timeout(session: &Session<'_>) -> String {
    format!("-lock-timeout={}s", session.limits().lock_timeout.as_secs())
}

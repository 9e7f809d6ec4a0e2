//! Runs Pulumi for one stack.

use std::{collections::BTreeMap, ffi::OsString};

use async_trait::async_trait;
use semver::Version;
use serde::de::IgnoredAny;

use super::{
    document::Document,
    errors::Fault,
    messages::{Messages, watch},
    names::Candidates,
    packages::Runtime,
    parse, paths,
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
    session::{Session, captured_text},
};
use crate::repo::Repo;

static PULUMI: Program = Program {
    name: "pulumi",
    packages: &["pulumi"],
    version_file: None,
    version_args: &["version"],
    version_key: "",
    version_spoilers: &[],
    floor: Some(Version::new(3, 125, 0)),
    optional: false,
};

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
    pub name: String,
    pub programs: Programs,
}

/// Pulumi saves no plan, so we keep only the settings that the deploy must share with its preview.
struct UpdatePlan<'d> {
    driver: &'d StackDriver,
    refresh: Refresh,
}

impl StackDriver {
    fn on_stack(&self, session: &Session<'_>, args: &[&str]) -> Call {
        let stack = match &session.stack.settings.organization {
            Some(organization) => format!("{organization}/{}", self.name),
            None => self.name.clone(),
        };
        call(session, &[args, &["--stack", &stack]].concat())
    }

    /// Builds a preview or a deploy. We always pass `--refresh`, or else the project's own option would decide.
    fn operation(&self, session: &Session<'_>, purpose: Purpose, flags: &[&str], refresh: Refresh) -> Call {
        let verb: &[&str] = match (purpose, session.stack.settings.destroy) {
            (Purpose::Show, false) => &["preview"],
            (Purpose::Show, true) => &["destroy", "--preview-only"],
            (Purpose::Deploy, false) => &["up"],
            (Purpose::Deploy, true) => &["destroy"],
        };
        self.on_stack(session, &[verb, flags, &[&format!("--refresh={}", refresh.is_on())]].concat())
    }

    /// Whether the backend lacks a step that a failed update has made. If we cannot read the state, we assume so.
    async fn lacks_a_step(&self, session: &Session<'_>, log: &UpdateLog) -> bool {
        // With this setting there is only one checkpoint, at the end, so nothing in the state shows what is missing.
        if session.has_env("PULUMI_SKIP_CHECKPOINTS") && log.failed_to_save {
            return true;
        }
        let export = Call { stdout: Stdout::Document, ..self.on_stack(session, &["stack", "export"]) };
        log.failed_after_step && !run(session, &export).await.is_ok_and(|state| update::has_every_step(&state))
    }

    /// Gives the JSON of a successful preview, and the names in it that a provider may have generated.
    async fn run_preview(&self, session: &Session<'_>, refresh: Refresh) -> Result<(Vec<u8>, Candidates), Failure> {
        let call = Call { stdout: Stdout::Document, ..self.operation(session, Purpose::Show, &["--json"], refresh) };
        let (ended, mut messages) = watch(session, &call).await?;
        let text = captured_text(&ended.stdout)?;
        let document = Document::find(&text);
        // Only the errors go to the log. The rest of the document holds values, and all that the program printed.
        let errors: Vec<&str> = document.iter().flat_map(Document::errors).collect();
        errors.iter().flat_map(|error| error.lines()).for_each(|line| messages.line(line));
        // After a crash, Pulumi still prints a well-formed document, in which the stack looks up to date.
        if !ended.succeeded() || !errors.is_empty() {
            return Err(messages.failure(ended.code));
        }
        if is_already_destroyed(session, &ended.stdout) {
            return Ok((br#"{"steps": []}"#.to_vec(), Candidates::default()));
        }
        let names = Candidates::of(&document?)?;
        Ok((ended.stdout, names))
    }
}

/// The preview of a destroy has no list of steps at all if the stack is empty.
fn is_already_destroyed(session: &Session<'_>, output: &[u8]) -> bool {
    let members = || serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(output);
    session.stack.settings.destroy && members().is_ok_and(|members| !members.contains_key("steps"))
}

fn call(session: &Session<'_>, args: &[&str]) -> Call {
    let mut call = session.call(&PULUMI);
    call.args.extend(args.iter().chain(&["--non-interactive", "--color", "never"]).map(OsString::from));
    call.env.set("PULUMI_SKIP_UPDATE_CHECK", "true");
    call.env.remove("PULUMI_ENABLE_STREAMING_JSON_PREVIEW");
    call.env.remove("PULUMI_OPTION_JSON");
    call.env.remove("PULUMI_OPTION_SHOW_SECRETS");
    call
}

async fn run(session: &Session<'_>, call: &Call) -> Result<Vec<u8>, Failure> {
    let (ended, messages) = watch(session, call).await?;
    if ended.succeeded() { Ok(ended.stdout) } else { Err(messages.failure(ended.code)) }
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
        PreviewRequest { refresh, .. }: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<Previewed<'d>, Failure> {
        let (output, names) = self.run_preview(session, refresh).await?;
        let second =
            if names.need_a_second_preview() { Some(self.run_preview(session, refresh).await?.1) } else { None };
        let parsed = parse::parse(&captured_text(&output)?, second.as_ref(), rules, refresh)?;
        Ok(Previewed { parsed, plan: Box::new(UpdatePlan { driver: self, refresh }), document: output, outputs: None })
    }

    async fn preview_ahead<'d>(
        &'d self,
        _: &Session<'_>,
        _: PreviewRequest,
        _: &ValueRules,
        _: &[Upstream],
    ) -> Result<Option<Previewed<'d>>, Failure> {
        Ok(None)
    }

    async fn deployed_outputs(&self, _: &Session<'_>) -> Result<StackOutputs, Failure> {
        Ok(StackOutputs::default())
    }

    fn sensitive_values<'t>(&self, document: &'t str) -> Result<Secrets<'t>, Failure> {
        parse::sensitive_values(document)
    }

    async fn outputs(&self, session: &Session<'_>) -> Result<BTreeMap<String, Output>, Failure> {
        let call = Call { stdout: Stdout::Document, ..self.on_stack(session, &["stack", "output", "--json"]) };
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
        let probe = self.on_stack(session, &["refresh", "--yes", "--skip-preview", "--target", nothing]);
        let (_, messages) = watch(session, &probe).await?;
        if !messages.names_only_lock(lock_id) {
            return Err(Failure::new(Reason::Refused, NOT_THAT_LOCK));
        }
        run(session, &self.on_stack(session, &["cancel", "--yes"])).await.map(drop)
    }

    async fn push_state(&self, _: &Session<'_>, _: &[u8], _: Option<UnreleasedLock>) -> Result<(), Failure> {
        Err(Fault::NoCopy.into())
    }

    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure> {
        let call = self.operation(session, Purpose::Show, &["--diff", "--suppress-outputs"], refresh);
        run(session, &call).await.map(drop)
    }
}

#[async_trait(?Send)]
impl Plan for UpdatePlan<'_> {
    async fn deploy(&self, session: &Session<'_>) -> DeployEnd {
        let args = ["--yes", "--skip-preview", "--suppress-outputs"];
        let call = self.driver.operation(session, Purpose::Deploy, &args, self.refresh);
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

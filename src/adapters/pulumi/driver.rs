//! The command lines.

use std::{collections::BTreeMap, ffi::OsString, rc::Rc};

use async_trait::async_trait;
use semver::Version;
use serde::de::IgnoredAny;

use super::{document::Document, fold, messages::Messages, names::Candidates, packages::Runtime, paths};
use crate::{
    adapters::driver::{Access, Company, Driver, Init, InitKey, Output, Plan, Previewed, Serves, Timing},
    core::{
        diff::{
            preview::{PreviewRequest, Purpose, Refresh},
            values::ValueRules,
        },
        failure::{Failure, Reason},
    },
    exec::{
        child::{Call, Stdout},
        program::{Program, Requirement},
        session::{Session, captured_text},
    },
    render::failures::{
        pulumi::Fault,
        steps::BadOutput,
        tools::{NOT_THAT_LOCK, ToolFault},
    },
    repo::Repo,
};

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
    /// Pulumi, then the project's language and its package manager, which matter only where the repository pins them.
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

/// The driver of the stack with this name.
pub fn for_stack(name: &str, programs: Programs) -> Rc<dyn Driver> {
    Rc::new(StackDriver { name: name.to_owned(), programs })
}

struct StackDriver {
    name: String,
    programs: Programs,
}

/// Pulumi saves no plan, so all that a preview leaves is the way in which it was made.
struct Update<'d> {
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

    /// A preview or a deploy. The refresh flag is always given, since a project's own option would otherwise decide.
    fn operation(&self, session: &Session<'_>, purpose: Purpose, flags: &[&str], refresh: Refresh) -> Call {
        let verb: &[&str] = match (purpose, session.stack.settings.destroy) {
            (Purpose::Look, false) => &["preview"],
            (Purpose::Look, true) => &["destroy", "--preview-only"],
            (Purpose::Deploy, false) => &["up"],
            (Purpose::Deploy, true) => &["destroy"],
        };
        self.on_stack(session, &[verb, flags, &[&format!("--refresh={}", refresh.is_on())]].concat())
    }

    /// Gives the text of a preview that succeeded, and the names in it that a provider may have made up.
    async fn run_preview(&self, session: &Session<'_>, refresh: Refresh) -> Result<(Vec<u8>, Candidates), Failure> {
        let call = Call { stdout: Stdout::Document, ..self.operation(session, Purpose::Look, &["--json"], refresh) };
        let mut messages = Messages::new(session);
        let ended = session.run(&call, &mut |_, line| messages.line(line)).await?;
        let text = captured_text(&ended.stdout)?;
        let document = Document::find(&text);
        // Only the errors go to the log. The rest of the document holds values, and all that the program printed.
        let errors: Vec<&str> = document.iter().flat_map(Document::errors).collect();
        errors.iter().flat_map(|error| error.lines()).for_each(|line| messages.line(line));
        // A crashed program prints a well-formed document that looks in sync.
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
    let mut messages = Messages::new(session);
    let ended = session.run(call, &mut |_, line| messages.line(line)).await?;
    if ended.succeeded() { Ok(ended.stdout) } else { Err(messages.failure(ended.code)) }
}

/// Adds the advice unless the failure has better.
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

    async fn init(&self, session: &Session<'_>, _: Company) -> Result<(), Failure> {
        if !session.options().install_dependencies {
            return Ok(());
        }
        // Without it, Pulumi would fall back on npm, and pass over the lock file.
        if let Some(missing) = self.programs.package_manager.filter(|manager| session.env.find(manager.name).is_none())
        {
            return Err(ToolFault::NoPackageManager(missing.name).into());
        }
        run(session, &call(session, &["install"]))
            .await
            .map(drop)
            .map_err(|failure| with_advice(failure, Fault::InstallFailed))
    }

    async fn preview<'d>(
        &'d self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<Previewed<'d>, Failure> {
        let PreviewRequest { refresh, .. } = request;
        let (output, names) = self.run_preview(session, refresh).await?;
        let second =
            if names.need_a_second_preview() { Some(self.run_preview(session, refresh).await?.1) } else { None };
        let folded = fold::fold(&captured_text(&output)?, second.as_ref(), rules, refresh)?;
        Ok(Previewed { folded, plan: Box::new(Update { driver: self, refresh }), document: output })
    }

    /// Pulumi has already left its secrets out of the document.
    fn hide_marked(&self, _: &[u8], _: Vec<&mut String>) -> Result<(), Failure> {
        Ok(())
    }

    async fn outputs(&self, session: &Session<'_>) -> Result<BTreeMap<String, Output>, Failure> {
        let call = Call { stdout: Stdout::Document, ..self.on_stack(session, &["stack", "output", "--json"]) };
        let listed: BTreeMap<String, serde_json::Value> =
            serde_json::from_slice(&run(session, &call).await?).map_err(|_| BadOutput::Unreadable)?;
        let output = |value: serde_json::Value| match value.to_string().contains(paths::SECRET) {
            true => Output::Sensitive,
            false => Output::Plain(value),
        };
        Ok(listed.into_iter().map(|(name, value)| (name, output(value))).collect())
    }

    /// `cancel` frees every lock. So a refresh of nothing, which wants the lock too, must first name this one alone.
    async fn unlock(&self, session: &Session<'_>, lock_id: &str) -> Result<(), Failure> {
        let nothing = "urn:pulumi:none::none::none:none:None::none";
        let probe = self.on_stack(session, &["refresh", "--yes", "--skip-preview", "--target", nothing]);
        let mut messages = Messages::new(session);
        session.run(&probe, &mut |_, line| messages.line(line)).await?;
        if !messages.names_only_lock(lock_id) {
            return Err(Failure::new(Reason::Refused, NOT_THAT_LOCK));
        }
        run(session, &self.on_stack(session, &["cancel", "--yes"])).await.map(drop)
    }

    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure> {
        run(session, &self.operation(session, Purpose::Look, &["--diff", "--suppress-outputs"], refresh))
            .await
            .map(drop)
    }
}

#[async_trait(?Send)]
impl Plan for Update<'_> {
    async fn deploy(&self, session: &Session<'_>) -> Result<(), Failure> {
        let args = ["--yes", "--skip-preview", "--suppress-outputs"];
        let call = self.driver.operation(session, Purpose::Deploy, &args, self.refresh);
        let mut messages = Messages::new(session);
        let ended = session.run(&call, &mut |_, line| messages.line(line)).await?;
        match (ended.succeeded(), messages.confirms_update()) {
            (true, true) => Ok(()),
            (true, false) => Err(with_advice(messages.failure(ended.code), Fault::UnconfirmedUpdate)),
            (false, _) => Err(messages.failure(ended.code)),
        }
    }
}

//! The command lines.

use std::{ffi::OsString, rc::Rc};

use async_trait::async_trait;
use semver::Version;

use super::{fold::Document, messages::Messages};
use crate::{
    adapters::driver::{Access, Company, Driver, Init, InitKey, Plan, Serves, Timing},
    core::{
        diff::{
            preview::{Folded, PreviewRequest, Refresh},
            values::ValueRules,
        },
        failure::Failure,
    },
    exec::{
        child::{Call, Stdout},
        program::{Program, Requirement},
        session::{Session, captured_text},
    },
    render::failures::pulumi::Fault,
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
static NODE: Program = runtime("node", &["node", "nodejs"]);
static PYTHON: Program = runtime("python3", &["python"]);

const fn runtime(name: &'static str, packages: &'static [&'static str]) -> Program {
    Program {
        name,
        packages,
        version_file: None,
        version_args: &["--version"],
        version_key: "",
        version_spoilers: &[],
        floor: None,
        optional: true,
    }
}

/// Pulumi, then the project's language if the repository pins it.
pub fn requirements(repo: &Repo, dir: &str, runtime: Option<&str>) -> Vec<Requirement> {
    let language = match runtime {
        Some("nodejs") => Some(&NODE),
        Some("python") => Some(&PYTHON),
        _ => None,
    };
    [&PULUMI].into_iter().chain(language).map(|program| program.pinned(repo, dir)).collect()
}

/// The driver of the stack with this name.
pub fn for_stack(name: &str, requirements: Vec<Requirement>) -> Rc<dyn Driver> {
    Rc::new(StackDriver { name: name.to_owned(), requirements })
}

struct StackDriver {
    name: String,
    requirements: Vec<Requirement>,
}

/// Pulumi saves no plan, so all that a preview leaves is the way in which it was made.
struct Update<'d> {
    driver: &'d StackDriver,
    refresh: Refresh,
}

impl StackDriver {
    /// The flag is always given, since a project's own `refresh` option would otherwise decide.
    fn on_stack(&self, session: &Session<'_>, args: &[&str], refresh: Refresh) -> Call {
        call(session, &[args, &[&format!("--refresh={}", refresh.is_on()), "--stack", &self.name]].concat())
    }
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

async fn run(session: &Session<'_>, call: &Call) -> Result<(), Failure> {
    let mut messages = Messages::new(session);
    let ended = session.run(call, &mut |_, line| messages.line(line)).await?;
    if ended.succeeded() { Ok(()) } else { Err(messages.failure(ended.code)) }
}

/// Adds the advice unless the failure has better.
fn with_advice(mut failure: Failure, advice: Fault) -> Failure {
    failure.detail.get_or_insert(advice.to_string());
    failure
}

#[async_trait(?Send)]
impl Driver for StackDriver {
    fn requirements(&self) -> &[Requirement] {
        &self.requirements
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
        run(session, &call(session, &["install"])).await.map_err(|failure| with_advice(failure, Fault::InstallFailed))
    }

    async fn preview<'d>(
        &'d self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<(Folded, Box<dyn Plan + 'd>), Failure> {
        let call = Call { stdout: Stdout::Document, ..self.on_stack(session, &["preview", "--json"], request.refresh) };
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
        Ok((document?.fold(rules, request.refresh)?, Box::new(Update { driver: self, refresh: request.refresh })))
    }

    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure> {
        run(session, &self.on_stack(session, &["preview", "--diff", "--suppress-outputs"], refresh)).await
    }
}

#[async_trait(?Send)]
impl Plan for Update<'_> {
    async fn deploy(&self, session: &Session<'_>) -> Result<(), Failure> {
        let args = ["up", "--yes", "--skip-preview", "--suppress-outputs"];
        let call = self.driver.on_stack(session, &args, self.refresh);
        let mut messages = Messages::new(session);
        let ended = session.run(&call, &mut |_, line| messages.line(line)).await?;
        match (ended.succeeded(), messages.confirms_update()) {
            (true, true) => Ok(()),
            (true, false) => Err(with_advice(messages.failure(ended.code), Fault::UnconfirmedUpdate)),
            (false, _) => Err(messages.failure(ended.code)),
        }
    }
}

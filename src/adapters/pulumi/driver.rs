//! The command lines.

use std::ffi::OsString;

use async_trait::async_trait;
use semver::Version;

use super::fold::Document;
use crate::{
    adapters::{
        Rc,
        driver::{Driver, Init, Plan},
    },
    core::{
        diff::{
            preview::{Folded, PreviewRequest, Refresh},
            values::ValueRules,
        },
        failure::{Failure, Location, Reason},
    },
    exec::{
        child::Call,
        program::{Program, Requirement},
        session::{Session, captured_text},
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
static NODE: Program = runtime("node", &["node", "nodejs"]);
static PYTHON: Program = runtime("python3", &["python"]);

/// The exit status for a missing stack, since 3.227.
const NO_SUCH_STACK: i32 = 6;
const CREATE_THE_STACK: &str =
    "Its file is here, but the backend does not hold it. Run `pulumi stack init`, or check the backend's URL.";

/// Errors with a reason or a fix of their own, by a phrase of the tool's.
const KNOWN: &[(&str, Reason, &str)] = &[
    ("no stack named", Reason::NoSuchStack, CREATE_THE_STACK),
    (
        "incorrect passphrase",
        Reason::CannotDecrypt,
        "`PULUMI_CONFIG_PASSPHRASE` is not this stack's passphrase. Correct the secret.",
    ),
    ("passphrase must be set", Reason::CannotDecrypt, "Set `PULUMI_CONFIG_PASSPHRASE` for both previews and deploys."),
    (
        "currently locked",
        Reason::Locked,
        "Run this job again once the other update has ended; if nothing runs, free the lock with `pulumi cancel`.",
    ),
    ("Another update is currently in progress", Reason::Locked, "Run this job again once the other update has ended."),
    (
        "because it is protected",
        Reason::ToolError,
        "The change deletes a protected resource. Deploy `protect: false` first, with `deployInSync`.",
    ),
    (
        "PULUMI_ACCESS_TOKEN must be set",
        Reason::Environment,
        "Pulumi has no backend. Set `PULUMI_ACCESS_TOKEN` or `PULUMI_BACKEND_URL`.",
    ),
    ("unhandled exception", Reason::ToolError, "The program crashed. Correct it; the job log has the trace."),
];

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
pub fn needs(repo: &Repo, dir: &str, runtime: Option<&str>) -> Vec<Requirement> {
    let language = match runtime {
        Some("nodejs") => Some(&NODE),
        Some("python") => Some(&PYTHON),
        _ => None,
    };
    [&PULUMI].into_iter().chain(language).map(|program| program.pinned(repo, dir)).collect()
}

/// The driver of the stack with this name.
pub fn for_stack(name: &str, needs: Vec<Requirement>) -> Rc<dyn Driver> {
    Rc::new(Runner { name: name.to_owned(), needs })
}

struct Runner {
    pub name: String,
    pub needs: Vec<Requirement>,
}

/// Passes the tool's lines to the job log, and looks in them for why it failed.
struct Watch<'a> {
    session: &'a Session<'a>,
    known: Option<Failure>,
    place: Option<Location>,
}

impl Runner {
    fn call(&self, session: &Session<'_>, args: &[&str]) -> Call {
        let mut call = session.call(&PULUMI);
        call.args.extend(args.iter().chain(&["--non-interactive", "--color", "never"]).map(OsString::from));
        call.env.set("PULUMI_SKIP_UPDATE_CHECK", "true");
        call.env.remove("PULUMI_ENABLE_STREAMING_JSON_PREVIEW");
        call.env.remove("PULUMI_OPTION_SHOW_SECRETS");
        call
    }

    /// The flag is always given, since a project's own `refresh` option would otherwise decide.
    fn on_stack(&self, session: &Session<'_>, args: &[&str], refresh: Refresh) -> Call {
        self.call(session, &[args, &[&format!("--refresh={}", refresh.is_on()), "--stack", &self.name]].concat())
    }

    async fn run(&self, session: &Session<'_>, call: &Call) -> Result<(), Failure> {
        let mut watch = Watch::new(session);
        let ended = session.run(call, &mut |_, line| watch.line(line)).await?;
        if ended.code == Some(0) { Ok(()) } else { Err(watch.failure(ended.code)) }
    }
}

#[async_trait(?Send)]
impl Driver for Runner {
    fn needs(&self) -> &[Requirement] {
        &self.needs
    }

    fn step(&self, session: &Session<'_>) -> Init {
        Init { key: format!("pulumi install in {}", session.stack.path), after_dependencies: false, exclusive: false }
    }

    async fn prepare(&self, session: &Session<'_>, _: &[&str], _: bool) -> Result<(), Failure> {
        if !session.options().install_dependencies {
            return Ok(());
        }
        self.run(session, &self.call(session, &["install"])).await.map_err(|mut failure| {
            failure.detail.get_or_insert("`pulumi install` failed. Correct the project's files, or install its dependencies yourself and set `pulumi-install: false`.".to_owned());
            failure
        })
    }

    async fn preview(
        &self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<(Folded, Plan), Failure> {
        let call = Call { capture: true, ..self.on_stack(session, &["preview", "--json"], request.refresh) };
        let mut watch = Watch::new(session);
        let ended = session.run(&call, &mut |_, line| watch.line(line)).await?;
        let text = captured_text(&ended.stdout)?;
        let document = Document::find(&text);
        // The rest of the document holds values, and all that the program printed.
        let errors: Vec<&str> = document.iter().flat_map(Document::errors).collect();
        errors.iter().flat_map(|error| error.lines()).for_each(|line| watch.line(line));
        // A crashed program prints a well-formed document that looks in sync.
        if ended.code != Some(0) || !errors.is_empty() {
            return Err(watch.failure(ended.code));
        }
        Ok((document?.fold(rules, request.refresh)?, Plan { dir: None, refresh: request.refresh }))
    }

    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure> {
        self.run(session, &self.on_stack(session, &["preview", "--diff", "--suppress-outputs"], refresh)).await
    }

    async fn deploy(&self, session: &Session<'_>, plan: &Plan) -> Result<(), Failure> {
        self.run(
            session,
            &self.on_stack(session, &["up", "--yes", "--skip-preview", "--suppress-outputs"], plan.refresh),
        )
        .await
    }
}

impl<'a> Watch<'a> {
    fn new(session: &'a Session<'a>) -> Self {
        Self { session, known: None, place: None }
    }

    fn line(&mut self, line: &str) {
        if !line.trim().is_empty() {
            self.session.note(line);
        }
        let known = KNOWN.iter().find(|(phrase, ..)| line.contains(phrase));
        self.known = self.known.take().or(known.map(|(_, reason, fix)| Failure::new(*reason, *fix)));
        let place = |(file, line): (&str, &str)| self.session.place(file, line.split([',', ':']).next()?.parse().ok()?);
        // Python's innermost frame comes last, and Node's first.
        let python =
            line.trim().strip_prefix("File \"").and_then(|frame| frame.split_once("\", line ")).and_then(place);
        let node =
            line.trim().strip_prefix("at ").and_then(|frame| frame.rsplit('(').next()?.split_once(':')).and_then(place);
        self.place = python.or(self.place.take()).or(node);
    }

    fn failure(self, code: Option<i32>) -> Failure {
        let by_status = (code == Some(NO_SUCH_STACK)).then(|| Failure::new(Reason::NoSuchStack, CREATE_THE_STACK));
        Failure { place: self.place, ..self.known.or(by_status).unwrap_or_else(|| Reason::ToolError.into()) }
    }
}

//! The command lines of one stack.

use std::{ffi::OsString, path::Path};

use semver::Version;

use super::wrapper::{DATA_DIR, Phase, Wrapper};
use crate::{
    adapters::{
        driver::Company,
        opentofu::{
            options::{Backend, Options},
            programs::TOFU,
        },
    },
    core::{
        diff::{
            code,
            preview::{PreviewRequest, Purpose, Refresh},
        },
        failure::Failure,
    },
    exec::{
        child::{Call, Stdout},
        program::Program,
        session::Session,
    },
};

pub const WORKSPACE: &str = "TF_WORKSPACE";

pub struct Commands {
    pub tool: &'static Program,
    pub options: Options,
    pub wrapper: Box<dyn Wrapper>,
}

impl Commands {
    /// Whether its init may give another result than that of a sibling, such as another backend.
    pub fn is_set_apart(&self, session: &Session<'_>) -> bool {
        self.options.own_init || self.wrapper.init_varies(session, &self.options)
    }

    pub fn has_own_init(&self, session: &Session<'_>) -> bool {
        self.is_set_apart(session) || session.stack.settings.env.contains_key(DATA_DIR)
    }

    pub fn init(&self, session: &Session<'_>, company: Company) -> Result<Call, Failure> {
        let mut call = self.call(session, Phase::Init, &["init", "-input=false", "-no-color"])?;
        call.args.extend(self.options.backend.iter().map(|item| match item {
            Backend::File(file) => flag("-backend-config", &session.root().join(file)),
            Backend::Pair(pair) => format!("-backend-config={pair}").into(),
        }));
        if company.serves_one_stack && self.is_opentofu() {
            self.add_var_files(session, &mut call);
        }
        Ok(call)
    }

    pub fn new_workspace(&self, session: &Session<'_>, workspace: &str) -> Result<Call, Failure> {
        self.call(session, Phase::AfterInit, &["workspace", "new", "-lock=false", workspace])
    }

    pub fn plan(&self, session: &Session<'_>, request: PreviewRequest, file: &Path) -> Result<Call, Failure> {
        let lock = match request.purpose {
            Purpose::Deploy => lock_timeout(session),
            Purpose::Look => "-lock=false".to_owned(),
        };
        let args =
            ["plan", "-input=false", "-no-color", &refresh(request.refresh), "-json", "-detailed-exitcode", &lock];
        let mut call = self.call(session, Phase::AfterInit, &args)?;
        call.args.push(flag("-out", file));
        self.add_var_files(session, &mut call);
        Ok(call)
    }

    /// A plan that prints the tool's own diff, and saves nothing.
    pub fn plan_for_people(&self, session: &Session<'_>, wanted: Refresh) -> Result<Call, Failure> {
        let args = ["plan", "-input=false", "-no-color", &refresh(wanted), "-lock=false"];
        let mut call = self.call(session, Phase::AfterInit, &args)?;
        self.add_var_files(session, &mut call);
        Ok(call)
    }

    pub fn show(&self, session: &Session<'_>, file: &Path) -> Result<Call, Failure> {
        let mut call = self.call(session, Phase::AfterInit, &["show", "-json", "-no-color"])?;
        if self.is_opentofu() {
            self.add_var_files(session, &mut call);
        }
        call.args.push(file.into());
        Ok(Call { stdout: Stdout::Document, ..call })
    }

    /// `last_var_file` overrides the stack's own.
    pub fn apply(&self, session: &Session<'_>, file: &Path, last_var_file: Option<&Path>) -> Result<Call, Failure> {
        let args = ["apply", "-input=false", "-no-color", "-json", &lock_timeout(session)];
        let mut call = self.call(session, Phase::AfterInit, &args)?;
        // Terraform refused variables beside a saved plan until ephemeral ones needed them.
        if self.is_opentofu() || session.version(self.tool).is_none_or(|version| *version >= Version::new(1, 10, 0)) {
            self.add_var_files(session, &mut call);
        }
        call.args.extend(last_var_file.map(|file| flag("-var-file", file)));
        call.args.push(file.into());
        Ok(call)
    }

    fn is_opentofu(&self) -> bool {
        self.tool.name == TOFU.name
    }

    fn call(&self, session: &Session<'_>, phase: Phase, args: &[&str]) -> Result<Call, Failure> {
        let mut call = self.wrapper.call(session, self.tool, phase);
        call.args.extend(args.iter().map(OsString::from));
        if !session.has_env("TF_IN_AUTOMATION") {
            call.env.set("TF_IN_AUTOMATION", "1");
        }
        if let Some(workspace) = &self.options.workspace
            && self.wrapper.needs_workspace(phase)
        {
            call.env.set(WORKSPACE, workspace);
        }
        if self.is_set_apart(session) {
            self.wrapper.set_apart(session, &mut call, &code::hash_text(&session.stack.id).to_string())?;
        }
        Ok(call)
    }

    fn add_var_files(&self, session: &Session<'_>, call: &mut Call) {
        call.args.extend(self.options.var_files.iter().map(|file| flag("-var-file", &session.root().join(file))));
    }
}

fn flag(name: &str, value: &Path) -> OsString {
    let mut flag = OsString::from(format!("{name}="));
    flag.push(value);
    flag
}

fn refresh(refresh: Refresh) -> String {
    format!("-refresh={}", refresh.is_on())
}

fn lock_timeout(session: &Session<'_>) -> String {
    format!("-lock-timeout={}s", session.options().lock_timeout.as_secs())
}

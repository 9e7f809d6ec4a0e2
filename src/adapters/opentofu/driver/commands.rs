//! The command lines of one stack.

use std::{ffi::OsString, path::Path};

use semver::Version;

use super::{
    locks::Locks,
    wrapper::{Phase, Wrapper},
};
use crate::{
    adapters::{
        driver::Company,
        opentofu::{
            options::{Backend, Options},
            programs::TOFU,
        },
    },
    core::diff::{
        code,
        preview::{PreviewRequest, Purpose, Refresh},
    },
    exec::{
        child::{Call, Stdout},
        program::Program,
        session::Session,
    },
};

pub const DATA_DIR: &str = "TF_DATA_DIR";
pub const WORKSPACE: &str = "TF_WORKSPACE";

pub struct Commands {
    pub tool: &'static Program,
    pub options: Options,
    pub wrapper: Box<dyn Wrapper>,
    pub locks: Locks,
}

impl Commands {
    /// Whether its init may give another result than that of a sibling, such as another backend.
    pub fn is_set_apart(&self, session: &Session<'_>) -> bool {
        self.options.own_init || self.wrapper.init_varies(session, &self.options)
    }

    pub fn has_own_init(&self, session: &Session<'_>) -> bool {
        self.is_set_apart(session) || session.stack.settings.env.contains_key(DATA_DIR)
    }

    pub fn init(&self, session: &Session<'_>, company: Company) -> Call {
        let mut call = self.call(session, Phase::Init, &["init", "-input=false", "-no-color"]);
        call.args.extend(self.options.backend.iter().map(|item| match item {
            Backend::File(file) => flag("-backend-config", &session.root().join(file)),
            Backend::Pair(pair) => format!("-backend-config={pair}").into(),
        }));
        super::cache::offer(session, &mut call);
        if company.serves_one_stack && self.reads_variables_early(session) {
            self.add_var_files(session, &mut call);
        }
        call
    }

    pub fn new_workspace(&self, session: &Session<'_>, workspace: &str) -> Call {
        let mut call = self.on_state(session, &["workspace", "new", "-lock=false"]);
        call.args.push(workspace.into());
        call
    }

    pub fn plan(&self, session: &Session<'_>, request: PreviewRequest, file: &Path) -> Call {
        let lock = match request.purpose {
            Purpose::Deploy => lock_timeout(session),
            Purpose::Look => "-lock=false".to_owned(),
        };
        let args =
            ["plan", "-input=false", "-no-color", &refresh(request.refresh), "-json", "-detailed-exitcode", &lock];
        let mut call = self.call(session, Phase::AfterInit, &args);
        call.args.push(flag("-out", file));
        call.args.extend(session.stack.settings.destroy.then(|| "-destroy".into()));
        self.add_var_files(session, &mut call);
        call
    }

    /// A plan that prints the tool's own diff, and saves nothing.
    pub fn plan_for_people(&self, session: &Session<'_>, wanted: Refresh) -> Call {
        let args = ["plan", "-input=false", "-no-color", &refresh(wanted), "-lock=false"];
        let mut call = self.call(session, Phase::AfterInit, &args);
        call.args.extend(session.stack.settings.destroy.then(|| "-destroy".into()));
        self.add_var_files(session, &mut call);
        call
    }

    pub fn show(&self, session: &Session<'_>, file: &Path) -> Call {
        let mut call = self.call(session, Phase::AfterInit, &["show", "-json", "-no-color"]);
        if self.reads_variables_early(session) {
            self.add_var_files(session, &mut call);
        }
        call.args.push(file.into());
        Call { stdout: Stdout::Document, ..call }
    }

    /// `last_var_file` overrides the stack's own.
    pub fn apply(&self, session: &Session<'_>, file: &Path, last_var_file: Option<&Path>) -> Call {
        let args = ["apply", "-input=false", "-no-color", "-json", &lock_timeout(session)];
        let mut call = self.call(session, Phase::AfterInit, &args);
        // Terraform refused variables beside a saved plan until ephemeral ones needed them.
        if self.is_opentofu() || session.version(self.tool).is_none_or(|version| *version >= Version::new(1, 10, 0)) {
            self.add_var_files(session, &mut call);
        }
        call.args.extend(last_var_file.map(|file| flag("-var-file", file)));
        call.args.push(file.into());
        call
    }

    pub fn outputs(&self, session: &Session<'_>) -> Call {
        Call { stdout: Stdout::Document, ..self.on_state(session, &["output", "-json", "-no-color"]) }
    }

    pub fn unlock(&self, session: &Session<'_>, lock_id: &str) -> Call {
        let mut call = self.on_state(session, &["force-unlock", "-force"]);
        call.args.push(lock_id.into());
        call
    }

    /// OpenTofu's backend and encryption can read variables.
    fn on_state(&self, session: &Session<'_>, args: &[&str]) -> Call {
        let mut call = self.call(session, Phase::AfterInit, args);
        if self.is_opentofu() {
            self.add_var_files(session, &mut call);
        }
        call
    }

    fn is_opentofu(&self) -> bool {
        self.tool.name == TOFU.name
    }

    /// Whether `init` and `show` take var files.
    fn reads_variables_early(&self, session: &Session<'_>) -> bool {
        self.is_opentofu()
            || session.version(self.tool).is_some_and(|version| (version.major, version.minor) >= (1, 15))
    }

    fn call(&self, session: &Session<'_>, phase: Phase, args: &[&str]) -> Call {
        let mut call = self.wrapper.call(session, self.tool, phase);
        call.args.extend(args.iter().map(OsString::from));
        if !session.has_env("TF_IN_AUTOMATION") {
            call.env.set("TF_IN_AUTOMATION", "1");
        }
        if let Some(workspace) = &self.options.workspace
            && (self.wrapper.needs_workspace(phase) || self.options.init_in_workspace)
        {
            call.env.set(WORKSPACE, workspace);
        }
        if self.is_set_apart(session) {
            // The path gets into a fetched module's `path.module`, so it is relative and the same in every run.
            let own = code::hash_text(&session.stack.id).to_string();
            call.env.set(DATA_DIR, Path::new(".terraform").join(&own));
            self.wrapper.set_apart(&mut call, &own);
        }
        call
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

//! The command lines of one stack.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use semver::Version;

use super::{
    DATA_DIR, WORKSPACE,
    lock_swap::LockFiles,
    plan_arguments,
    wrapper::{Phase, Wrapper},
};
use crate::adapters::{
    driver::InitContext,
    opentofu::{
        options::{Backend, Options},
        programs::TOFU,
    },
};
use crate::core::diff::{PreviewRequest, Purpose, Refresh, hash};
use crate::exec::{
    cache::PluginCache,
    child::{Call, Stdout},
    program::Program,
    session::Session,
};

/// Up to this size of a saved plan, we let `show` trade memory for time. With a larger plan, that setting could exhaust the memory.
const SMALL_PLAN_BYTES: u64 = 256 * 1024;

pub struct Commands {
    pub tool: &'static Program,
    pub options: Options,
    pub wrapper: Wrapper,
    pub lock_files: LockFiles,
}

impl Commands {
    /// Whether the stack needs its own data directory, because its init may differ from a sibling's, as in its backend.
    pub fn is_isolated(&self, session: &Session<'_>) -> bool {
        self.options.own_init || self.wrapper.init_varies(session, &self.options)
    }

    pub fn has_own_init(&self, session: &Session<'_>) -> bool {
        self.is_isolated(session) || session.stack.settings.env.contains_key(DATA_DIR)
    }

    pub fn init(&self, session: &Session<'_>, context: InitContext, cache: Option<&PluginCache>) -> Call {
        let mut call = self.call(session, Phase::Init, &["init", "-input=false", "-no-color"]);
        call.args.extend(self.options.backend.iter().map(|item| match item {
            Backend::File(file) => flag("-backend-config", &session.root().join(file)),
            Backend::Pair(pair) => format!("-backend-config={pair}").into(),
        }));
        if let Some(cache) = cache {
            super::cache::offer(session, &mut call, cache);
        }
        if context.serves_one_stack && self.reads_variables_early(session) {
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
            Purpose::Show => "-lock=false".to_owned(),
        };
        let args =
            ["plan", "-input=false", "-no-color", &refresh(request.refresh), "-json", "-detailed-exitcode", &lock];
        let mut call = self.call(session, Phase::AfterInit, &args);
        call.args.push(flag("-out", file));
        call.args.extend(planning_mode(session));
        self.add_var_files(session, &mut call);
        call
    }

    /// A plan that prints the tool's own diff, and saves nothing.
    pub fn plan_as_text(&self, session: &Session<'_>, wanted: Refresh) -> Call {
        let args = ["plan", "-input=false", "-no-color", &refresh(wanted), "-lock=false"];
        let mut call = self.call(session, Phase::AfterInit, &args);
        call.args.extend(planning_mode(session));
        self.add_var_files(session, &mut call);
        call
    }

    pub fn show(&self, session: &Session<'_>, file: &Path) -> Call {
        let mut call = self.call(session, Phase::AfterInit, &["show", "-json", "-no-color"]);
        if self.reads_variables_early(session) {
            self.add_var_files(session, &mut call);
        }
        // With a small plan, `show` spends its time on the providers' schemas, and a sixth of it on collecting garbage.
        let is_small = file.metadata().is_ok_and(|it| it.len() <= SMALL_PLAN_BYTES);
        if is_small && !session.has_env("GOGC") {
            call.env.set("GOGC", "400");
        }
        call.args.push(file.into());
        Call { stdout: Stdout::Document, ..call }
    }

    /// The values in `last_var_file` override those in the stack's own var files.
    pub fn apply(&self, session: &Session<'_>, file: &Path, last_var_file: Option<&Path>) -> Call {
        let args = ["apply", "-input=false", "-no-color", "-json", &lock_timeout(session)];
        let mut call = self.call(session, Phase::AfterInit, &args);
        // Terraform refused variables beside a saved plan until ephemeral ones needed them.
        if self.is_opentofu() || session.version(self.tool).is_none_or(|version| *version >= Version::new(1, 10, 0)) {
            plan_arguments::repeat(session, &mut call, file.parent().unwrap_or(file));
            self.add_var_files(session, &mut call);
        }
        call.args.extend(last_var_file.map(|file| flag("-var-file", file)));
        call.args.push(file.into());
        // If the tool can save its state nowhere, it prints the whole state as one line.
        Call { stdout: Stdout::LongLines, ..call }
    }

    /// Our `-force=false` overrides a `-force` in `TF_CLI_ARGS`.
    pub fn push_state(&self, session: &Session<'_>, file: &Path) -> Call {
        let mut call = self.on_state(session, &["state", "push", "-no-color", "-force=false"]);
        call.args.push(file.into());
        call
    }

    pub fn outputs(&self, session: &Session<'_>) -> Call {
        Call { stdout: Stdout::Document, ..self.on_state(session, &["output", "-json", "-no-color"]) }
    }

    pub fn list_state(&self, session: &Session<'_>) -> Call {
        self.on_state(session, &["state", "list", "-no-color"])
    }

    pub fn pull_state(&self, session: &Session<'_>) -> Call {
        Call { stdout: Stdout::Document, ..self.on_state(session, &["state", "pull"]) }
    }

    /// One of Terragrunt's own commands, which prints a document about the unit.
    pub fn ask_terragrunt(&self, session: &Session<'_>, command: &[&str]) -> Call {
        let words = command.iter().chain(&["--non-interactive", "--no-color", "--tf-path"]).map(OsString::from);
        let args = words.chain([session.call(self.tool).program.into()]).collect();
        Call { args, stdout: Stdout::Document, ..self.call(session, Phase::AfterInit, &[]) }
    }

    pub fn unlock(&self, session: &Session<'_>, lock_id: &str) -> Call {
        let mut call = self.on_state(session, &["force-unlock", "-force"]);
        call.args.push(lock_id.into());
        call
    }

    /// A command that opens the state. OpenTofu gets the var files, because its backend and encryption can read them.
    fn on_state(&self, session: &Session<'_>, args: &[&str]) -> Call {
        let mut call = self.call(session, Phase::AfterInit, args);
        if self.is_opentofu() {
            self.add_var_files(session, &mut call);
        }
        call
    }

    /// Relative to the directory in which the tool runs, or absolute.
    pub fn data_dir(&self, session: &Session<'_>) -> PathBuf {
        self.call(session, Phase::AfterInit, &[]).env.get(DATA_DIR).unwrap_or(".terraform".as_ref()).into()
    }

    pub fn is_opentofu(&self) -> bool {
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
        if self.is_isolated(session) {
            // This path ends up in a downloaded module's `path.module`, so it must be relative and equal in every run.
            let own = hash::of_text(&session.stack.id).to_string();
            call.env.set(DATA_DIR, Path::new(".terraform").join(&own));
            self.wrapper.isolate(&mut call, &own);
        }
        call
    }

    fn add_var_files(&self, session: &Session<'_>, call: &mut Call) {
        call.args.extend(self.options.var_files.iter().map(|file| flag("-var-file", &session.root().join(file))));
    }
}

fn planning_mode(session: &Session<'_>) -> Option<OsString> {
    let replace = session.stack.forced_replace.as_ref().map(|address| format!("-replace={address}").into());
    if session.stack.settings.destroy { Some("-destroy".into()) } else { replace }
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

//! What stands between us and the tool: nothing, or Terragrunt.

use std::{cell::Cell, ffi::OsString, rc::Rc};

use crate::{
    adapters::{
        driver::{Access, Timing},
        opentofu::{options::Options, programs::TERRAGRUNT},
    },
    exec::{child::Call, program::Program, session::Session},
    render::failures::opentofu::Fault,
};

/// The two kinds of command, which a wrapper runs differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Init,
    AfterInit,
}

pub trait Wrapper {
    /// The program that we start.
    fn outermost(&self, tool: &'static Program) -> &'static Program;

    /// A call to which only the tool's own arguments must be added.
    fn call(&self, session: &Session<'_>, tool: &'static Program, phase: Phase) -> Call;

    /// Whether the tool always runs in the stack's own directory, and keeps its data there.
    fn runs_tool_in_place(&self) -> bool;

    /// What must run before the stack's directory exists.
    fn generator(&self) -> Option<&Generator> {
        None
    }

    /// Whether a command of this phase is told the stack's workspace.
    fn needs_workspace(&self, phase: Phase) -> bool;

    /// Whether the stack's settings can make its init differ from that of another stack in its directory.
    fn init_varies(&self, session: &Session<'_>, options: &Options) -> bool;

    /// Keeps what the wrapper leaves on disk apart from what it leaves for other stacks, under the name `own`.
    fn set_apart(&self, _call: &mut Call, _own: &str) {}

    fn init_timing(&self) -> Timing;

    /// Whether stacks of one directory that are set apart can run side by side.
    fn access_when_apart(&self, session: &Session<'_>) -> Access;

    /// What it means if an apply exits with 0, but the tool has not said that it is complete.
    fn unconfirmed_apply(&self) -> Fault<'static>;
}

/// The tool on its own.
pub struct Bare;

pub struct Terragrunt {
    pub source: UnitSource,
    pub generator: Option<Rc<Generator>>,
}

/// A stack file. It generates all its units at once, so they share this.
pub struct Generator {
    dir: String,
    pub has_run: Cell<bool>,
}

impl Generator {
    pub fn new(dir: &str) -> Self {
        Self { dir: dir.to_owned(), has_run: Cell::new(false) }
    }

    pub fn call(&self, session: &Session<'_>) -> Call {
        let mut call = Call { dir: session.root().join(&self.dir), ..session.call(&TERRAGRUNT) };
        call.args.extend(["stack", "generate", "--non-interactive", "--no-color"].map(OsString::from));
        call
    }
}

/// Where the code of a Terragrunt unit comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum UnitSource {
    #[default]
    OwnDirectory,
    /// The unit names a `source`, local or not.
    Elsewhere,
}

impl Wrapper for Bare {
    fn outermost(&self, tool: &'static Program) -> &'static Program {
        tool
    }

    fn call(&self, session: &Session<'_>, tool: &'static Program, _: Phase) -> Call {
        session.call(tool)
    }

    fn runs_tool_in_place(&self) -> bool {
        true
    }

    /// One init serves all the workspaces of a directory.
    fn needs_workspace(&self, phase: Phase) -> bool {
        phase == Phase::AfterInit
    }

    fn init_varies(&self, session: &Session<'_>, _: &Options) -> bool {
        ["TF_CLI_ARGS_init", "TF_ENCRYPTION"].iter().any(|name| session.stack.settings.env.contains_key(*name))
    }

    fn init_timing(&self) -> Timing {
        Timing::AtTheStart
    }

    fn access_when_apart(&self, _: &Session<'_>) -> Access {
        Access::Shared
    }

    fn unconfirmed_apply(&self) -> Fault<'static> {
        Fault::UnconfirmedApply
    }
}

impl Wrapper for Terragrunt {
    fn outermost(&self, _: &'static Program) -> &'static Program {
        &TERRAGRUNT
    }

    fn call(&self, session: &Session<'_>, tool: &'static Program, phase: Phase) -> Call {
        let mut call = session.call(&TERRAGRUNT);
        call.args.extend(["run", "--non-interactive", "--no-color", "--tf-path"].map(OsString::from));
        call.args.push(session.call(tool).program.into());
        if phase == Phase::AfterInit {
            call.args.extend(["--tf-forward-stdout", "--no-auto-init"].map(OsString::from));
        }
        call.args.push("--".into());
        call
    }

    fn runs_tool_in_place(&self) -> bool {
        false
    }

    fn generator(&self) -> Option<&Generator> {
        self.generator.as_deref()
    }

    /// A unit reads its dependencies' outputs at its init too, and those are in the workspace.
    fn needs_workspace(&self, _: Phase) -> bool {
        true
    }

    /// A unit can compute its backend, its source and its generated files from anything that it is given.
    fn init_varies(&self, session: &Session<'_>, options: &Options) -> bool {
        !session.stack.settings.env.is_empty() || options.workspace.is_some() || !options.var_files.is_empty()
    }

    fn set_apart(&self, call: &mut Call, own: &str) {
        let cache = call.dir.join(call.env.get("TG_DOWNLOAD_DIR").unwrap_or(".terragrunt-cache".as_ref()));
        call.env.set("TG_DOWNLOAD_DIR", cache.join(own));
    }

    fn init_timing(&self) -> Timing {
        Timing::AfterDependencies
    }

    /// Before 1.0, Terragrunt generates the files of a unit without a source in the unit's own directory.
    fn access_when_apart(&self, session: &Session<'_>) -> Access {
        let before_1_0 = session.version(&TERRAGRUNT).is_none_or(|version| version.major < 1);
        if before_1_0 && self.source == UnitSource::OwnDirectory { Access::Exclusive } else { Access::Shared }
    }

    fn unconfirmed_apply(&self) -> Fault<'static> {
        Fault::TerragruntSkippedApply
    }
}

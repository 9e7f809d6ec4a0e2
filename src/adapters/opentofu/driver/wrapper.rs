//! How we start the tool: directly, or through Terragrunt.

use std::{
    cell::Cell,
    cmp::Reverse,
    ffi::OsString,
    path::{Path, PathBuf},
    rc::Rc,
};

use walkdir::WalkDir;

use crate::adapters::{
    driver::Access,
    opentofu::{options::Options, programs::TERRAGRUNT},
};
use crate::core::failure::Notice;
use crate::exec::{child::Call, program::Program, session::Session};

pub const DOWNLOAD_DIR: &str = "TG_DOWNLOAD_DIR";
const EXCLUDE_WITHOUT_EFFECT: &str = "Its `exclude` block lacks `no_run = true`, so only `terragrunt run --all` obeys it. Sluiceway runs each unit alone, and deploys this one even while the block applies. Add `no_run = true` to the block.";

/// The two kinds of command, which a wrapper runs differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Init,
    AfterInit,
}

pub enum Wrapper {
    /// We start the tool itself.
    None,
    /// `generator` is the stack file that must run before the unit's directory exists.
    Terragrunt { source: UnitSource, generator: Option<Rc<Generator>>, hints: UnitHints },
}

/// What a unit's files suggest. We make the extra calls that find out for sure only for such a unit.
#[derive(Debug, Clone, Copy, Default)]
pub struct UnitHints {
    /// It has an `extra_arguments` block.
    pub may_add_arguments: bool,
    /// The encryption of its state has a `fallback`.
    pub may_have_fallback: bool,
    /// Its `exclude` block holds only for `run --all`.
    pub has_exclude_without_effect: bool,
}

/// A Terragrunt stack file. One command generates all its units, so the units share one `Generator`.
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

impl Wrapper {
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// What a preview must say of the unit's config.
    pub fn notice(&self) -> Option<Notice> {
        let applies = matches!(self, Self::Terragrunt { hints, .. } if hints.has_exclude_without_effect);
        applies.then(|| Notice { text: EXCLUDE_WITHOUT_EFFECT.to_owned(), location: None })
    }

    /// The program that we start.
    pub fn outermost(&self, tool: &'static Program) -> &'static Program {
        if self.is_none() { tool } else { &TERRAGRUNT }
    }

    /// Starts a command line, to which the caller adds the tool's own arguments.
    pub fn call(&self, session: &Session<'_>, tool: &'static Program, phase: Phase) -> Call {
        if self.is_none() {
            return session.call(tool);
        }
        let mut call = session.call(&TERRAGRUNT);
        call.args.extend(["run", "--non-interactive", "--no-color", "--tf-path"].map(OsString::from));
        call.args.push(session.call(tool).program.into());
        if session.has_stand_in() {
            // Terragrunt must ask the tool for outputs, and not read them from a state by itself.
            call.env.remove("TG_DEPENDENCY_FETCH_OUTPUT_FROM_STATE");
        }
        if phase == Phase::AfterInit {
            call.args.extend(["--tf-forward-stdout", "--no-auto-init"].map(OsString::from));
        }
        call.args.push("--".into());
        call
    }

    /// Whether a command of this phase is told the stack's workspace.
    pub fn needs_workspace(&self, phase: Phase) -> bool {
        match self {
            // One init serves all the workspaces of a directory.
            Self::None => phase == Phase::AfterInit,
            // A unit reads its dependencies' outputs during its init too, and those are in the workspace.
            Self::Terragrunt { .. } => true,
        }
    }

    /// Whether the stack's settings can make its init differ from that of another stack in its directory.
    pub fn init_varies(&self, session: &Session<'_>, options: &Options) -> bool {
        let env = &session.stack.settings.env;
        match self {
            Self::None => env.contains_key("TF_CLI_ARGS_init") || env.contains_key("TF_ENCRYPTION"),
            // A unit can compute its backend, its source and its generated files from anything that it is given.
            Self::Terragrunt { .. } => !env.is_empty() || options.workspace.is_some() || !options.var_files.is_empty(),
        }
    }

    /// Has Terragrunt keep this stack's files in a folder called `name`, apart from those of other stacks.
    pub fn isolate(&self, call: &mut Call, name: &str) {
        if let Self::Terragrunt { .. } = self {
            call.env.set(DOWNLOAD_DIR, download_dir(call).join(name));
        }
    }

    /// The files with this path from a directory in which the call may have run the tool, newest first.
    pub fn files_of_tool(&self, call: &Call, path: &Path) -> Vec<PathBuf> {
        let mut files = vec![call.dir.join(path)];
        if !self.is_none() {
            files.extend(find_below(&download_dir(call), path));
        }
        files.retain(|file| file.is_file());
        files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|it| it.modified()).ok()));
        files
    }

    /// Whether the isolated stacks of one directory can run side by side.
    pub fn access_when_isolated(&self, session: &Session<'_>) -> Access {
        // Before 1.0, Terragrunt generates the files of a unit without a source in the unit's own directory.
        let before_1_0 = session.version(&TERRAGRUNT).is_none_or(|version| version.major < 1);
        match self {
            Self::Terragrunt { source: UnitSource::OwnDirectory, .. } if before_1_0 => Access::Exclusive,
            _ => Access::Shared,
        }
    }
}

/// Where Terragrunt copies the unit's code to, and runs the tool.
fn download_dir(call: &Call) -> PathBuf {
    call.dir.join(call.env.get(DOWNLOAD_DIR).unwrap_or(".terragrunt-cache".as_ref()))
}

fn find_below(dir: &Path, path: &Path) -> Vec<PathBuf> {
    WalkDir::new(dir).into_iter().flatten().map(|entry| entry.into_path()).filter(|file| file.ends_with(path)).collect()
}

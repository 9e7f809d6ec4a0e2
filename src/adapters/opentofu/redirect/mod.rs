//! Rewrites a copy of a stack's code, so that it reads the planned outputs of its dependencies.
//!
//! An override points each `terraform_remote_state` at a made-up state, if its settings turn out to name a dependency.
//! The tool evaluates that condition during the plan. So the settings may come from variables, and each instance of
//! the read is judged separately.
//! A state cannot hold an unknown value. So references to the read go through a local, which puts the unknown ones in.
//!
//! Every rewrite keeps the lines of the original, so that errors point at the right place.

mod expressions;
pub mod home;
pub mod inputs;
mod mirror;
mod module;
mod references;
pub mod states;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

pub use expressions::{OTHER_UNKNOWN_OUTPUT, UNKNOWN_OUTPUT};
use home::Home;
pub use inputs::MarkedInput;
use mirror::Mirror;
pub use module::AS_WRITTEN;
use module::{INPUT_PREFIX, ModuleRewrite, READ_PREFIX, Target};
use references::READ;
pub use references::note_outputs_in;

use crate::adapters::outputs::{Upstream, Usage, cannot_redirect};
use crate::core::diff::Assumption;
use crate::core::failure::Failure;
use crate::exec::session::no_directory;

/// The files of each module, by the module's directory as seen from the working directory.
pub type Code<'c> = BTreeMap<&'c Path, &'c BTreeMap<String, String>>;

/// The rewritten copy, in a private directory.
pub struct Redirected {
    private_dir: PathBuf,
    mirror: Mirror,
    pub working_dir: PathBuf,
}

/// Which outputs the code reads through `terraform_remote_state` or `tfe_outputs`. `None` if it has no such read.
pub fn usage(code: &Code<'_>) -> Option<Usage> {
    let texts = || code.values().flat_map(|files| files.iter());
    let mut reading = texts().filter(|(_, text)| text.contains(READ) || reads_hosted_outputs(text)).peekable();
    reading.peek()?;
    let (mut usage, mut is_whole) = (Usage::default(), false);
    for (name, text) in reading {
        is_whole |= reads_hosted_outputs(text) || !references::note_reads(name, text, &mut usage.named);
    }
    if is_whole {
        usage.set_whole(texts().map(|(_, text)| text.as_str()));
    }
    Some(usage)
}

fn reads_hosted_outputs(text: &str) -> bool {
    text.contains("\"tfe_outputs\"")
}

/// What the rewrite is to achieve.
pub struct Redirection<'r> {
    /// The dependencies whose states the code may read.
    pub states: &'r [(&'r Upstream, Assumption)],
    /// The root module's variables that have unknown or sensitive parts, by name.
    pub inputs: &'r BTreeMap<String, MarkedInput>,
    /// The code decrypts the states that it reads, and so must be told that a made-up one is plain text.
    pub decrypts_reads: bool,
}

impl Redirected {
    /// If we cannot rewrite the code, `refuse` turns the reason into a failure.
    pub fn write(
        code: &Code<'_>,
        working_dir: &Path,
        private_dir: &Path,
        wanted: &Redirection<'_>,
        refuse: impl Fn(&str) -> Failure,
    ) -> Result<Self, Failure> {
        let mut copy = Self {
            private_dir: private_dir.to_owned(),
            mirror: Mirror::new(private_dir.join("mirror")),
            working_dir: PathBuf::new(),
        };
        let mut targets = Vec::new();
        for (index, (upstream, assumption)) in wanted.states.iter().enumerate() {
            let Some(home) = upstream.outputs.home::<Home>() else { continue };
            if home.is_hosted() && code.values().flat_map(|files| files.values()).any(|it| reads_hosted_outputs(it)) {
                return Err(cannot_redirect(&upstream.id, "it uses `tfe_outputs`"));
            }
            let condition = home.condition(copy.mirror.prefix());
            let condition = condition.ok_or_else(|| {
                cannot_redirect(
                    &upstream.id,
                    "it cannot tell from that stack's backend settings where the state is stored",
                )
            })?;
            let state_file = copy.state_file(index);
            fs::write(&state_file, states::made_up(&upstream.outputs)).map_err(no_directory)?;
            targets.push(Target { condition, state_file, marks: states::marks(&upstream.outputs, assumption) });
        }
        copy.working_dir = copy.mirror.make_real(working_dir).map_err(no_directory)?;
        for (dir, files) in code {
            let is_root = *dir == Path::new(".");
            let rewrite = ModuleRewrite {
                targets: &targets,
                inputs: Some(wanted.inputs).filter(|_| is_root),
                allows_plain_states: is_root && wanted.decrypts_reads,
                mirror_prefix: copy.mirror.prefix(),
            };
            let changed = rewrite.of(files).map_err(|why| refuse(&why))?;
            if !changed.is_empty() && dir.is_absolute() {
                return Err(refuse("one of its modules has an absolute path"));
            }
            for (name, text) in changed {
                copy.mirror.write(&working_dir.join(dir), &name, &text).map_err(no_directory)?;
            }
        }
        Ok(copy)
    }

    fn state_file(&self, index: usize) -> String {
        format!("{}/{index}.tfstate", self.private_dir.display())
    }

    /// Whether the plan has read the state at this index of [`Redirection::states`].
    pub fn was_read(&self, index: usize, document: &str) -> bool {
        document.contains(&self.state_file(index))
    }

    /// The plan's JSON with the names and paths that the original code would give, so that its hash is the same.
    pub fn as_original(&self, document: &str) -> String {
        let without_paths =
            document.replace(self.mirror.prefix(), "").replace(&*self.private_dir.to_string_lossy(), "");
        without_paths.replace(READ_PREFIX, &format!("data.{READ}.")).replace(INPUT_PREFIX, "var.")
    }
}

//! What a driver has at hand while it runs one stack's tool.

use std::{
    borrow::Cow,
    cell::{OnceCell, RefCell},
    ffi::OsString,
    fmt::Display,
    path::{Path, PathBuf},
    time::Duration,
};

use semver::Version;
use tempfile::{NamedTempFile, TempDir};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    cache::PluginCache,
    child::{self, Call, Ended, Stdout, Stopped, Stream},
    env::Env,
    errors::ToolFault,
    options::ToolOptions,
    program::{Installed, Program},
    scratch::Scratch,
    transcript::{LINE_CHARACTERS, Transcript},
    unreadable::Unreadable,
};
use crate::core::failure::{Failure, Location, Reason};
use crate::core::limits;
use crate::core::path;
use crate::core::stack::Stack;
use crate::core::text;
use crate::log::Log;
use crate::repo::Repo;

/// A shell gives this exit status for a child that SIGKILL has ended.
const KILLED: i32 = 137;

/// What all sessions of a run share.
pub struct RunResources<'a> {
    pub repo: &'a Repo,
    pub options: ToolOptions,
    pub log: &'a Log,
    pub stop: CancellationToken,
    pub scratch: OnceCell<Scratch>,
    pub plugin_cache: OnceCell<Option<PluginCache>>,
}

pub struct Session<'a> {
    pub stack: &'a Stack,
    pub env: Env,
    pub programs: Vec<Installed>,
    resources: &'a RunResources<'a>,
    /// `None` during a deploy, which has no time limit and logs each line as it comes.
    deadline: Option<Instant>,
    transcript: RefCell<Transcript>,
    stand_in: RefCell<Option<(&'static str, PathBuf)>>,
}

/// While this exists, the session starts another file in the place of one of its programs.
pub struct StandIn<'s>(&'s RefCell<Option<(&'static str, PathBuf)>>);

impl Drop for StandIn<'_> {
    fn drop(&mut self) {
        self.0.take();
    }
}

impl<'a> Session<'a> {
    pub fn new(resources: &'a RunResources<'a>, stack: &'a Stack, env: Env, programs: Vec<Installed>) -> Self {
        let (transcript, stand_in) = Default::default();
        let mut session = Self { stack, env, programs, resources, deadline: None, transcript, stand_in };
        session.restart_clock();
        session
    }

    pub fn restart_clock(&mut self) {
        self.deadline = Some(Instant::now() + self.time_limit());
    }

    pub fn for_deploy(self) -> Self {
        Self { deadline: None, ..self }
    }

    fn time_limit(&self) -> Duration {
        self.stack.settings.preview_timeout.unwrap_or(self.options().preview_timeout)
    }

    pub fn root(&self) -> &Path {
        self.resources.repo.root()
    }

    /// The stack's directory.
    pub fn dir(&self) -> PathBuf {
        self.root().join(&self.stack.path)
    }

    pub fn options(&self) -> &ToolOptions {
        &self.resources.options
    }

    pub fn has_env(&self, name: &str) -> bool {
        self.env.get(name).is_some()
    }

    fn installed(&self, program: &Program) -> Option<&Installed> {
        self.programs.iter().find(|installed| installed.name == program.name)
    }

    /// The version of one of the driver's programs, if it can be read.
    pub fn version(&self, program: &Program) -> Option<&Version> {
        self.installed(program)?.version.as_ref()
    }

    /// A call of one of the driver's programs, in the stack's directory.
    pub fn call(&self, program: &Program) -> Call {
        let stand_in = self.stand_in.borrow().clone().filter(|(name, _)| *name == program.name).map(|(_, file)| file);
        let file = stand_in.or_else(|| Some(self.installed(program)?.path.clone()));
        self.call_at(file.unwrap_or_else(|| program.name.into()), &[])
    }

    pub fn has_stand_in(&self) -> bool {
        self.stand_in.borrow().is_some()
    }

    pub fn stand_in_for(&self, program: &Program, file: PathBuf) -> StandIn<'_> {
        self.stand_in.replace(Some((program.name, file)));
        StandIn(&self.stand_in)
    }

    pub fn call_at(&self, program: PathBuf, args: &[&str]) -> Call {
        Call {
            program,
            args: args.iter().map(OsString::from).collect(),
            dir: self.dir(),
            env: self.env.clone(),
            deadline: self.deadline,
            stdin: None,
            stdout: Stdout::Lines,
            workers: self.programs.iter().map(|installed| installed.name).collect(),
            background: None,
        }
    }

    /// Fails if the program could not start or was stopped. The caller decides what its exit status means.
    pub async fn run(&self, call: &Call, on_line: &mut dyn FnMut(Stream, &str)) -> Result<Ended, Failure> {
        let ended = child::run(call, &self.resources.stop, on_line).await.map_err(|error| {
            let program = call.program.file_name().unwrap_or_default().display().to_string();
            ToolFault::NotStarted { program, cause: error.kind() }
        })?;
        match ended.stopped {
            // A deploy that finished in spite of the signal has deployed.
            Some(Stopped::Cancelled) if self.deadline.is_none() && ended.code == Some(0) => Ok(ended),
            Some(Stopped::Cancelled) => Err(Reason::Cancelled.into()),
            Some(Stopped::TimedOut) => Err(ToolFault::TimedOut(self.time_limit()).into()),
            None if ended.code.is_none_or(|code| code == KILLED) => Err(ToolFault::Killed.into()),
            None => Ok(ended),
        }
    }

    /// Gives false if the job is cancelled before the time is over.
    pub async fn pause(&self, time: Duration) -> bool {
        self.resources.stop.run_until_cancelled(tokio::time::sleep(time)).await.is_some()
    }

    /// Sends a line to the log only. It may hold values, so it must never reach a comment.
    pub fn note(&self, line: impl Display) {
        let line = line.to_string();
        let line = text::shorten(&line, LINE_CHARACTERS);
        match self.deadline {
            None => self.resources.log.live(&self.stack.id, &line),
            Some(_) => self.transcript.borrow_mut().push(line.into_owned()),
        }
    }

    /// From now on, the log masks this text wherever a tool or a step has printed it.
    pub fn hide_in_log(&self, secret: &str) {
        self.resources.log.hide(secret);
    }

    pub fn take_transcript(&self) -> Vec<String> {
        self.transcript.take().into_lines()
    }

    /// Turns a file and line that the tool named into a location. Any other text is dropped, since it may hold values.
    pub fn location(&self, file: &str, line: u64) -> Option<Location> {
        let file = match Path::new(file).strip_prefix(self.root()) {
            Ok(inside) => path::join(path::ROOT, inside.to_str()?),
            Err(_) => path::join(&self.stack.path, file),
        };
        file.filter(|file| self.resources.repo.is_file(file)).map(|file| Location { file, line })
    }

    /// Whether the repository has the file, readable or not.
    pub fn has_file(&self, file: &str) -> bool {
        self.resources.repo.has(file)
    }

    /// Reads a file of the repository.
    pub fn read(&self, file: &str) -> Option<String> {
        self.resources.repo.read(file, limits::SOURCE_BYTES).ok()
    }

    /// A new directory that only we can read, outside the workspace.
    pub fn private_dir(&self) -> Result<TempDir, Failure> {
        self.scratch()?.new_dir().map_err(no_directory)
    }

    pub fn plugin_cache(&self) -> Option<&PluginCache> {
        let take = || PluginCache::take(self.options().plugin_cache.as_ref()?);
        self.resources.plugin_cache.get_or_init(take).as_ref()
    }

    /// Writes a file that only we can read. Dropping the value removes the file.
    pub fn private_file(&self, contents: &[u8]) -> Result<NamedTempFile, Failure> {
        let file = NamedTempFile::with_suffix_in(".json", self.scratch_dir()?).map_err(no_directory)?;
        std::fs::write(file.path(), contents).map_err(no_directory)?;
        Ok(file)
    }

    /// A private directory that lasts until the run ends.
    pub fn scratch_dir(&self) -> Result<&Path, Failure> {
        Ok(self.scratch()?.path())
    }

    fn scratch(&self) -> Result<&Scratch, Failure> {
        if let Some(scratch) = self.resources.scratch.get() {
            return Ok(scratch);
        }
        let scratch = Scratch::outside(self.root()).map_err(no_directory)?;
        Ok(self.resources.scratch.get_or_init(|| scratch))
    }
}

pub fn no_directory(error: std::io::Error) -> Failure {
    ToolFault::NoTemporaryDirectory(error.kind()).into()
}

/// A tool's whole output as text.
pub fn captured_text(bytes: &[u8]) -> Result<Cow<'_, str>, Unreadable> {
    if bytes.len() > limits::DOCUMENT_BYTES {
        return Err(Unreadable::TooLarge);
    }
    text::decode(bytes).ok_or(Unreadable::NotText)
}

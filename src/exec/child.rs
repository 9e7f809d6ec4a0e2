//! Runs one child process to its end: no terminal, bounded memory, one SIGINT at most.

use std::{cell::RefCell, ffi::OsString, io, path::PathBuf, process::Stdio, rc::Rc, time::Duration};

use tokio::{
    process::{Child, Command},
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

pub use super::group::Stopped;
use super::{
    background::Background,
    env::Env,
    group::Group,
    pipes::{read_document, read_lines, read_long_lines},
};
use crate::core::escape;

const KILL_AFTER: Duration = Duration::from_secs(5);
/// How long a daemon that the tool left behind may keep its pipes open.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub struct Call {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub dir: PathBuf,
    pub env: Env,
    /// When the child is stopped. A deploy has no deadline, and is never killed.
    pub deadline: Option<Instant>,
    /// The file that becomes the child's standard input. Without one, the input is empty.
    pub stdin: Option<PathBuf>,
    pub stdout: Stdout,
    /// The names of the tools that a wrapper may start. An interrupted wrapper can end while they still run.
    pub workers: Vec<&'static str>,
    /// Takes over the processes that the child leaves running. Without it, they lose their pipes when the call ends.
    pub background: Option<Rc<Background>>,
}

/// What becomes of a child's standard output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stdout {
    /// Each line is passed on as it comes.
    Lines,
    /// The same, but a line may be as long as a document.
    LongLines,
    /// The output is a document, and is kept whole.
    Document,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug, Default)]
pub struct Ended {
    /// The exit status, or `None` if a signal ended the child.
    pub code: Option<i32>,
    pub stopped: Option<Stopped>,
    /// The captured document. If the output was over the limit, this is cut but still over the limit.
    pub stdout: Vec<u8>,
}

impl Ended {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }
}

pub async fn run(call: &Call, stop: &CancellationToken, on_line: &mut dyn FnMut(Stream, &str)) -> io::Result<Ended> {
    if stop.is_cancelled() {
        return Ok(Ended { stopped: Some(Stopped::Cancelled), ..Ended::default() });
    }
    let mut child = spawn(call)?;
    let (Some(id), Some(mut out), Some(mut err)) = (child.id(), child.stdout.take(), child.stderr.take()) else {
        return Err(io::Error::other("the child has no pipes"));
    };
    let mut group = Group::led_by(id);

    let on_line = RefCell::new(on_line);
    let mut stdout = Vec::new();
    let read_out = async {
        let pass_on = |line: &str| on_line.borrow_mut()(Stream::Out, line);
        match call.stdout {
            Stdout::Document => read_document(&mut out, &mut stdout).await,
            Stdout::Lines => read_lines(&mut out, pass_on).await,
            Stdout::LongLines => read_long_lines(&mut out, pass_on).await,
        }
    };
    let read_err = read_lines(&mut err, |line| on_line.borrow_mut()(Stream::Err, line));
    let reading = futures::future::join(read_out, read_err);
    let code = wait(&mut child, &mut group, reading, call, stop).await?;

    if group.stopped == Some(Stopped::TimedOut) {
        group.kill();
    }
    let ended = Ended { code, stopped: group.stopped, stdout };
    if let Some(background) = &call.background {
        background.adopt(group, out, err);
    }
    Ok(ended)
}

fn spawn(call: &Call) -> io::Result<Child> {
    tracing::debug!("{}", escape::log_line(&format!("running {} in {}", call.program.display(), call.dir.display())));
    Command::new(&call.program)
        .args(&call.args)
        .current_dir(&call.dir)
        .env_clear()
        .envs(call.env.iter())
        .envs(call.background.as_deref().map(Background::variable))
        .stdin(call.stdin.as_ref().map(std::fs::File::open).transpose()?.map_or(Stdio::null(), Stdio::from))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()
}

/// Waits until the child has exited and its output has been read, and gives its exit status.
async fn wait(
    child: &mut Child,
    group: &mut Group,
    reading: impl Future,
    call: &Call,
    stop: &CancellationToken,
) -> io::Result<Option<i32>> {
    let mut reading = std::pin::pin!(reading);
    let (mut code, mut exited, mut drained) = (None, false, false);
    let (mut deadline, mut kill_at, mut stop_reading_at) = (call.deadline, None, None);
    while !(exited && drained) {
        tokio::select! {
            biased;
            _ = &mut reading, if !drained => drained = true,
            status = child.wait(), if !exited => {
                code = status?.code();
                exited = true;
                stop_reading_at = Some(Instant::now() + LINGER);
            }
            () = stop.cancelled(), if group.stopped.is_none() && !exited => group.interrupt(Stopped::Cancelled),
            () = until(deadline), if !exited || group.stopped.is_some() => {
                group.interrupt(Stopped::TimedOut);
                deadline = None;
                kill_at = Some(Instant::now() + KILL_AFTER);
            }
            () = until(kill_at) => {
                group.kill();
                kill_at = None;
            }
            () = until(stop_reading_at) => {
                // A closed pipe would kill a tool that is still saving its state.
                if group.stopped.is_none() || !group.runs_one_of(&call.workers) {
                    break;
                }
                stop_reading_at = Some(Instant::now() + LINGER);
            }
        }
    }
    Ok(code)
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}

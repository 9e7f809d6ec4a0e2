//! Runs one child process to its end: no terminal, bounded memory, one SIGINT at most.

use std::{cell::RefCell, ffi::OsString, io, path::PathBuf, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

pub use super::group::Stopped;
use super::{env::Env, group::Group};
use crate::{core::limits, render::escape};

const KILL_AFTER: Duration = Duration::from_secs(5);
/// How long a daemon that the tool left behind may keep its pipes open.
const LINGER: Duration = Duration::from_secs(2);
const LINE_BYTES: usize = limits::MIB;

#[derive(Debug, Clone)]
pub struct Call {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub dir: PathBuf,
    pub env: Env,
    /// A deploy has none, and is never killed.
    pub deadline: Option<Instant>,
    /// A file to read from. Without one, there is nothing to read.
    pub stdin: Option<PathBuf>,
    pub stdout: Stdout,
    /// The names of the programs that do the work. A wrapper that is interrupted can end before they do.
    pub workers: Vec<&'static str>,
}

/// What becomes of a child's standard output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stdout {
    /// Its lines are passed on as they come.
    Lines,
    /// It is a document, and is kept whole.
    Document,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug, Default)]
pub struct Ended {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stopped: Option<Stopped>,
    /// Longer than the limit for documents if the output was.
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
    let (Some(id), Some(out), Some(err)) = (child.id(), child.stdout.take(), child.stderr.take()) else {
        return Err(io::Error::other("the child has no pipes"));
    };
    let mut group = Group::led_by(id);

    let on_line = RefCell::new(on_line);
    let mut stdout = Vec::new();
    let read_out = async {
        match call.stdout {
            Stdout::Document => read_document(out, &mut stdout).await,
            Stdout::Lines => read_lines(out, |line| on_line.borrow_mut()(Stream::Out, line)).await,
        }
    };
    let read_err = read_lines(err, |line| on_line.borrow_mut()(Stream::Err, line));
    let reading = futures::future::join(read_out, read_err);
    let code = wait(&mut child, &mut group, reading, call, stop).await?;

    if group.stopped == Some(Stopped::TimedOut) {
        group.kill();
    }
    Ok(Ended { code, stopped: group.stopped, stdout })
}

fn spawn(call: &Call) -> io::Result<Child> {
    tracing::debug!("{}", escape::log_line(&format!("running {} in {}", call.program.display(), call.dir.display())));
    Command::new(&call.program)
        .args(&call.args)
        .current_dir(&call.dir)
        .env_clear()
        .envs(call.env.iter())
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

async fn read_chunks(mut pipe: impl AsyncRead + Unpin, mut each: impl FnMut(&[u8])) {
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        each(&buffer[..length]);
        // A tool that never stops printing must not keep its own time limit from firing.
        tokio::task::yield_now().await;
    }
}

/// Keeps the output until it is over the limit for documents, and reads on so that the child is not blocked.
async fn read_document(pipe: impl AsyncRead + Unpin, kept: &mut Vec<u8>) {
    read_chunks(pipe, |chunk| {
        if kept.len() <= limits::DOCUMENT_BYTES {
            kept.extend_from_slice(chunk);
        }
    })
    .await;
}

/// The rest of an overlong line is dropped.
async fn read_lines(pipe: impl AsyncRead + Unpin, mut each: impl FnMut(&str)) {
    let mut line = Vec::new();
    let mut flush = |line: &mut Vec<u8>| {
        each(String::from_utf8_lossy(line).trim_end_matches(['\n', '\r']));
        line.clear();
    };
    read_chunks(pipe, |chunk| {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(&piece[..piece.len().min(LINE_BYTES - line.len())]);
            if piece.ends_with(b"\n") {
                flush(&mut line);
            }
        }
    })
    .await;
    if !line.is_empty() {
        flush(&mut line);
    }
}

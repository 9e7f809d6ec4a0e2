//! Runs one child process to its end: no shell, no stdin, bounded memory, one SIGINT at most.

use std::{cell::RefCell, ffi::OsString, io, path::PathBuf, process::Stdio, time::Duration};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::env::Env;
use crate::core::limits;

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
    /// Keep stdout whole, in place of passing on its lines.
    pub capture: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stopped {
    Cancelled,
    TimedOut,
}

#[derive(Debug, Default)]
pub struct Ended {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stopped: Option<Stopped>,
    /// Longer than the limit for documents if the output was.
    pub stdout: Vec<u8>,
}

pub async fn run(call: &Call, stop: &CancellationToken, on_line: &mut dyn FnMut(Stream, &str)) -> io::Result<Ended> {
    if stop.is_cancelled() {
        return Ok(Ended { stopped: Some(Stopped::Cancelled), ..Ended::default() });
    }
    tracing::debug!(
        "{}",
        crate::render::escape::log_line(&format!("running {} in {}", call.program.display(), call.dir.display()))
    );
    let mut child = tokio::process::Command::new(&call.program)
        .args(&call.args)
        .current_dir(&call.dir)
        .env_clear()
        .envs(call.env.iter())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let (Some(id), Some(out), Some(err)) = (child.id(), child.stdout.take(), child.stderr.take()) else {
        return Err(io::Error::other("the child has no pipes"));
    };
    let group = Pid::from_raw(id.cast_signed());

    let mut ended = Ended::default();
    let on_line = RefCell::new(on_line);
    let mut stdout = Vec::new();
    let (mut stopped, mut deadline, mut kill_at, mut give_up_at) = (None, call.deadline, None, None);
    let (mut exited, mut drained) = (false, false);
    {
        let read_out = async {
            if call.capture {
                let room = |kept: &Vec<u8>| kept.len() <= limits::DOCUMENT_BYTES;
                read_chunks(out, |chunk| stdout.extend_from_slice(if room(&stdout) { chunk } else { &[] })).await;
            } else {
                read_lines(out, |line| on_line.borrow_mut()(Stream::Out, line)).await;
            }
        };
        let read_err = read_lines(err, |line| on_line.borrow_mut()(Stream::Err, line));
        let mut reading = std::pin::pin!(futures::future::join(read_out, read_err));
        // A second SIGINT makes a tool quit without saving its state.
        let interrupt = |stopped: &mut Option<Stopped>, why| {
            if stopped.is_none() {
                *stopped = Some(why);
                let _ = killpg(group, Signal::SIGINT);
            }
        };
        while !(exited && drained) {
            tokio::select! {
                biased;
                _ = &mut reading, if !drained => drained = true,
                status = child.wait(), if !exited => {
                    ended.code = status?.code();
                    exited = true;
                    give_up_at = Some(Instant::now() + LINGER);
                }
                () = stop.cancelled(), if stopped.is_none() && !exited => interrupt(&mut stopped, Stopped::Cancelled),
                () = until(deadline), if !exited || stopped.is_some() => {
                    interrupt(&mut stopped, Stopped::TimedOut);
                    (deadline, kill_at) = (None, Some(Instant::now() + KILL_AFTER));
                }
                () = until(kill_at) => {
                    let _ = killpg(group, Signal::SIGKILL);
                    kill_at = None;
                }
                () = until(give_up_at) => {
                    // An interrupted wrapper can end before the tool under it, which a closed pipe would kill.
                    if stopped.is_none() || killpg(group, None).is_err() {
                        break;
                    }
                    give_up_at = Some(Instant::now() + LINGER);
                }
            }
        }
    }
    if stopped == Some(Stopped::TimedOut) {
        let _ = killpg(group, Signal::SIGKILL);
    }
    Ok(Ended { stopped, stdout, ..ended })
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

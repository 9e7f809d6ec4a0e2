//! Signals to this process, and the duties of PID 1 in a container.

use std::{io, process::Command};

use nix::{
    errno::Errno,
    sys::{
        signal::{SigSet, Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::error::Error;

const STOPPING: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];

/// A token that the first stopping signal cancels. Later ones change nothing.
pub fn stop_token() -> Result<CancellationToken, Error> {
    let token = CancellationToken::new();
    for kind in STOPPING {
        let signals = signal(SignalKind::from_raw(kind as i32));
        let mut signals = signals.map_err(|error| Error::system("Signals cannot be handled", error))?;
        let token = token.clone();
        tokio::spawn(async move {
            signals.recv().await;
            token.cancel();
        });
    }
    Ok(token)
}

fn supervised() -> SigSet {
    STOPPING.into_iter().chain([Signal::SIGCHLD]).collect()
}

/// Unblocks the signals that our supervisor blocked. Otherwise we and every tool would inherit the block.
pub fn unblock() -> io::Result<()> {
    Ok(supervised().thread_unblock()?)
}

/// Runs this program again as a child, passes signals on to it and reaps orphans until it ends.
/// The run cannot reap orphans itself, because that would swallow the exit statuses of its own tools.
pub fn supervise() -> io::Result<u8> {
    let signals = supervised();
    signals.thread_block()?;
    let run = Command::new(std::env::current_exe()?).args(std::env::args_os().skip(1)).spawn()?;
    let run = Pid::from_raw(run.id().cast_signed());
    loop {
        match signals.wait()? {
            Signal::SIGCHLD => {}
            other => drop(kill(run, other)),
        }
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, code)) if pid == run => return Ok(u8::try_from(code).unwrap_or(1)),
                Ok(WaitStatus::Signaled(pid, ..)) if pid == run => return Ok(1),
                Ok(WaitStatus::StillAlive) => break,
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}

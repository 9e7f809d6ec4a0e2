//! The processes that one stack's steps leave running, such as a tunnel.

use std::{
    cell::RefCell,
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, getpgid},
};
use tokio::{
    io::AsyncRead,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    group::Group,
    pipes::read_lines,
    transcript::{LINE_CHARACTERS, Transcript},
};
use crate::core::text;
use crate::log;

/// A daemon such as `ssh -f` leaves the step's process group, but it keeps this variable.
const TAG: &str = "SLUICEWAY_STEP_TAG";
/// After a cancel, the runner gives us less than ten seconds for all that is left to do.
const KILL_AFTER: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(20);
const LAST_LINES: Duration = Duration::from_millis(200);

/// Dropping the value kills the processes that [`Background::stop`] has not stopped.
#[derive(Debug)]
pub struct Background {
    tag: String,
    /// The process group of each step that has run.
    groups: RefCell<Vec<Group>>,
    readers: RefCell<JoinSet<()>>,
    printed: Arc<Mutex<Transcript>>,
}

impl Default for Background {
    fn default() -> Self {
        Self {
            tag: log::random_token(),
            groups: RefCell::default(),
            readers: RefCell::default(),
            printed: Arc::default(),
        }
    }
}

impl Background {
    /// The variable that a step must get, so that we find what it starts.
    pub(super) fn variable(&self) -> (&str, &str) {
        (TAG, &self.tag)
    }

    /// Takes over from a step that has ended. We keep reading its pipes, or a process that writes would get `SIGPIPE`.
    pub(super) fn adopt(
        &self,
        group: Group,
        out: impl AsyncRead + Unpin + Send + 'static,
        err: impl AsyncRead + Unpin + Send + 'static,
    ) {
        self.groups.borrow_mut().push(group);
        let printed = self.printed.clone();
        self.readers.borrow_mut().spawn(async move {
            let keep = |line: &str| {
                if let Ok(mut printed) = printed.lock() {
                    printed.push(text::shorten(line, LINE_CHARACTERS).into_owned());
                }
            };
            tokio::join!(read_lines(out, keep), read_lines(err, keep));
        });
    }

    pub fn is_running(&self) -> bool {
        !self.processes().is_empty()
    }

    /// Asks the processes to end, kills those that do not, and gives what they have printed.
    pub async fn stop(&self) -> Vec<String> {
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            self.send(signal);
            let _ = timeout(KILL_AFTER, async {
                while self.is_running() {
                    sleep(POLL).await;
                }
            })
            .await;
        }
        self.groups.take();
        let _ = timeout(LAST_LINES, self.readers.take().join_all()).await;
        self.printed.lock().map(|mut printed| std::mem::take(&mut *printed).into_lines()).unwrap_or_default()
    }

    fn send(&self, signal: Signal) {
        for process in self.processes() {
            let _ = kill(process, signal);
        }
    }

    /// Without `/proc` we find only the steps' groups. Those have negative ids, as `kill` wants them.
    fn processes(&self) -> Vec<Pid> {
        if self.groups.borrow().is_empty() {
            return Vec::new();
        }
        let groups: Vec<Pid> = self.groups.borrow().iter().filter_map(Group::id_of_orphans).collect();
        let Ok(all) = fs::read_dir("/proc") else {
            return groups.iter().map(|group| Pid::from_raw(-group.as_raw())).collect();
        };
        let tag = format!("{TAG}={}", self.tag);
        let has_tag = |variables: Vec<u8>| variables.split(|byte| *byte == 0).any(|one| one == tag.as_bytes());
        let id_if_ours = |process: fs::DirEntry| {
            let id = Pid::from_raw(process.file_name().to_str()?.parse().ok()?);
            let is_ours = getpgid(Some(id)).is_ok_and(|group| groups.contains(&group))
                || fs::read(process.path().join("environ")).is_ok_and(has_tag);
            let is_alive = || fs::read(process.path().join("status")).is_ok_and(|status| !is_zombie(&status));
            (is_ours && is_alive()).then_some(id)
        };
        all.flatten().filter_map(id_if_ours).collect()
    }
}

/// A zombie has ended, and only waits for its parent to notice.
fn is_zombie(status: &[u8]) -> bool {
    status.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"State:\tZ"))
}

impl Drop for Background {
    fn drop(&mut self) {
        self.send(Signal::SIGKILL);
    }
}

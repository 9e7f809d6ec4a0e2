//! A child and all the processes that it has started.

use std::fs;

use nix::{
    sys::signal::{Signal, killpg},
    unistd::{Pid, getpgid},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stopped {
    Cancelled,
    TimedOut,
}

pub struct Group {
    id: Pid,
    /// Why we interrupted it, if we did.
    pub stopped: Option<Stopped>,
}

impl Group {
    pub fn led_by(child: u32) -> Self {
        Self { id: Pid::from_raw(child.cast_signed()), stopped: None }
    }

    /// Only the first call sends a signal, because a second SIGINT makes a tool quit without saving its state.
    pub fn interrupt(&mut self, why: Stopped) {
        if self.stopped.is_none() {
            self.stopped = Some(why);
            let _ = killpg(self.id, Signal::SIGINT);
        }
    }

    pub fn kill(&self) {
        let _ = killpg(self.id, Signal::SIGKILL);
    }

    /// Whether one of these programs still runs in the group. Without `/proc`, any process may be one.
    pub fn runs_one_of(&self, programs: &[&str]) -> bool {
        let Ok(processes) = fs::read_dir("/proc") else { return killpg(self.id, None).is_ok() };
        let is_member = |process: &fs::DirEntry| {
            let id = process.file_name().to_str().and_then(|name| name.parse().ok());
            id.is_some_and(|id| getpgid(Some(Pid::from_raw(id))) == Ok(self.id))
        };
        let mut files =
            processes.flatten().filter(is_member).flat_map(|process| fs::read_link(process.path().join("exe")));
        // A wrapper may have renamed the program, as to `terraform-bin`.
        files.any(|file| {
            programs.iter().any(|name| file.file_name().unwrap_or_default().to_string_lossy().contains(name))
        })
    }
}

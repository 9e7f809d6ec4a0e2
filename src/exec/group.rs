//! A child and all the processes that it has started.

use std::fs;

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::{Pid, getpgid},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stopped {
    Cancelled,
    TimedOut,
}

#[derive(Debug)]
pub struct Group {
    id: Pid,
    /// Why we interrupted the group, if we did.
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

    /// The id of a group whose leader has ended, as long as other processes are in that group.
    pub fn id_of_orphans(&self) -> Option<Pid> {
        // Once the group is empty, its id can be reused. Our leader has ended, so a process with that id is not ours.
        (killpg(self.id, None).is_ok() && kill(self.id, None).is_err()).then_some(self.id)
    }

    /// Whether one of these programs still runs in the group. Without `/proc`, any process in the group counts.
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

//! Notices that an apply could not write its state to the backend, and secures what the tool leaves instead.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use serde_json::Value;

use super::wrapper::Wrapper;
use crate::adapters::driver::RefusedState;
use crate::core::diff::hash;
use crate::core::unsaved::UnreleasedLock;
use crate::exec::{child::Call, session::Session};

/// The tool writes this file into its working directory, whatever the workspace.
const FILE: &str = "errored.tfstate";
const BACKEND_REFUSED: &str = "Failed to save state";
/// The tool has written its file or printed its state by the time that it says this.
const NOT_PERSISTED: &str = "Failed to persist state to backend";
const NOT_RELEASED: &str = "Error releasing the state lock";
const NO_FALLBACK: [&str; 2] = ["Failed to create local state file", "Failed to serialize state"];
/// A file system may round a file's time down by this much.
const CLOCK_STEP: Duration = Duration::from_secs(2);

/// Follows the messages of one apply.
pub struct SaveWatcher<'a> {
    session: &'a Session<'a>,
    wrapper: &'a Wrapper,
    call: Call,
    began: Timestamp,
    was_refused: bool,
    lock_is_unreleased: bool,
    /// The name and the value of the id of each object that the apply has created.
    created: Vec<(String, Value)>,
    unsaved: RefusedState,
}

impl<'a> SaveWatcher<'a> {
    pub fn new(session: &'a Session<'a>, wrapper: &'a Wrapper, call: &Call) -> Self {
        Self {
            session,
            wrapper,
            call: call.clone(),
            began: Timestamp::now(),
            was_refused: false,
            lock_is_unreleased: false,
            created: Vec::new(),
            unsaved: RefusedState::default(),
        }
    }

    pub fn note_hook(&mut self, kind: &str, hook: &Value) {
        let Some(address) = hook["resource"]["addr"].as_str() else { return };
        // An object whose change fails or is cut short may have changed too, so we note each as it starts.
        if kind == "apply_start" && hook["action"] != "read" {
            self.unsaved.objects.push(address.to_owned());
        }
        if kind == "apply_complete" && hook["action"] == "create" {
            self.created.extend(hook["id_key"].as_str().map(|key| (key.to_owned(), hook["id_value"].clone())));
        }
    }

    pub fn note_dump(&mut self, state: &str) {
        self.unsaved.state = Some(state.as_bytes().to_vec());
    }

    /// Says whether the error is only about saving the state, so that a push of the state would mend it.
    pub fn note_error(&mut self, summary: &str) -> bool {
        match summary {
            BACKEND_REFUSED => self.was_refused = true,
            NOT_PERSISTED => {
                self.was_refused = true;
                self.secure_state();
            }
            NOT_RELEASED => self.lock_is_unreleased = true,
            _ if NO_FALLBACK.contains(&summary) => {}
            _ => return false,
        }
        self.was_refused
    }

    /// Whether the backend refused the state, and we have not found what the tool left.
    pub fn lacks_state(&self) -> bool {
        self.was_refused && self.unsaved.state.is_none()
    }

    /// Looks for the tool's file again, in a working directory that we did not know of.
    pub fn look_in(&mut self, dir: PathBuf) {
        self.call.dir = dir;
        self.secure_state();
    }

    /// Gives `None` if the state was saved.
    pub fn finish(mut self) -> Option<RefusedState> {
        self.unsaved.objects.sort();
        self.unsaved.objects.dedup();
        let lock = self.lock_is_unreleased.then(|| UnreleasedLock { from: self.began, until: Timestamp::now() });
        self.was_refused.then_some(RefusedState { unreleased_lock: lock, ..self.unsaved })
    }

    /// We do this at once, because the apply of another stack in this directory would write to the same file.
    fn secure_state(&mut self) {
        let may_share_directory = self.session.stack.id.name().is_some();
        let mut places = kept_files(self.session).into_iter().skip(usize::from(may_share_directory));
        let file = match &self.unsaved.state {
            Some(dump) => places.find(|place| write_new(place, dump).is_ok()),
            None => self.read_own_file().map(|(file, state)| {
                self.unsaved.state = Some(state);
                places
                    .find(|place| *place == file || (!place.exists() && fs::rename(&file, place).is_ok()))
                    .unwrap_or(file)
            }),
        };
        self.unsaved.file = file.map(|file| shown(self.session, &file));
    }

    /// The tool's file with its contents, unless an earlier apply or that of another stack wrote it.
    fn read_own_file(&self) -> Option<(PathBuf, Vec<u8>)> {
        let earliest = SystemTime::UNIX_EPOCH + self.began.as_duration().unsigned_abs() - CLOCK_STEP;
        let is_fresh = |file: &PathBuf| file.metadata().and_then(|it| it.modified()).is_ok_and(|time| time >= earliest);
        let files = self.wrapper.files_of_tool(&self.call, Path::new(FILE)).into_iter().filter(is_fresh);
        files
            .filter_map(|file| fs::read(&file).ok().map(|state| (file, state)))
            .find(|(_, state)| self.may_be_own(state))
    }

    /// The tool refuses to push over an unrelated state, but pushes any state into an empty backend. An apply to an
    /// empty backend creates objects, so we look for their ids in the state. An encrypted state hides them, and passes.
    fn may_be_own(&self, state: &[u8]) -> bool {
        let Ok(state) = serde_json::from_slice::<Value>(state) else { return false };
        let Some(resources) = state["resources"].as_array().filter(|_| !self.created.is_empty()) else { return true };
        let mut instances = resources.iter().filter_map(|resource| resource["instances"].as_array()).flatten();
        instances.any(|instance| self.created.iter().any(|(key, id)| instance["attributes"][key] == *id))
    }
}

/// The file in which an earlier apply on this machine left the stack's state.
pub fn left_file(session: &Session<'_>) -> Option<String> {
    kept_files(session).into_iter().find(|file| file.is_file()).map(|file| shown(session, &file))
}

/// Where an unsaved state is kept: under the tool's name for it, or under a name that no other stack has.
/// Both are in the stack's directory, because people delete Terragrunt's cache without a thought.
fn kept_files(session: &Session<'_>) -> [PathBuf; 2] {
    [FILE.to_owned(), format!("{}.{FILE}", hash::of_text(&session.stack.id))].map(|name| session.dir().join(name))
}

fn shown(session: &Session<'_>, file: &Path) -> String {
    file.strip_prefix(session.root()).unwrap_or(file).display().to_string()
}

fn write_new(file: &Path, state: &[u8]) -> std::io::Result<()> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(file)?.write_all(state)
}

//! A state that an apply could not write to its backend. Stored data: see `docs/formats.md`.
//!
//! The backend's state then lacks what the apply did, so another apply would create the same objects again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    failure::{Failure, Reason},
    ids::JobId,
    later_fields::LaterFields,
    markup::listed,
    text,
};

const MOST_OBJECTS: usize = 10;
const ADDRESS_CHARACTERS: usize = 200;

/// What we know of such a state. It holds no value.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UnsavedState {
    /// The job of the apply. Its workflow run has the artifact.
    pub job: JobId,
    /// The first few of the objects that the apply changed.
    objects: Vec<String>,
    /// How many objects the apply changed.
    count: usize,
    /// Where the tool's own file is, on the machine of the apply.
    pub file: Option<String>,
    /// The name of the encrypted copy.
    pub copy: Option<String>,
    pub unreleased_lock: Option<UnreleasedLock>,
    #[serde(flatten)]
    later: LaterFields,
}

/// The apply could not release the state's lock. It ran between these times.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnreleasedLock {
    pub from: Timestamp,
    pub until: Timestamp,
}

/// What a person can do about an unsaved state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateRemedy {
    /// There is an encrypted copy, which a command pushes.
    Restore,
    /// The person mends the state by hand, and then says so with a command.
    MendAndDiscard,
    /// Somebody has written the state since, so no push is safe. The person imports the objects, and then says so.
    ImportAndDiscard,
    /// At a terminal there is no ledger. The person pushes the tool's file, and deletes it.
    MendAtTerminal,
}

impl UnreleasedLock {
    /// Whether a lock that was taken at this time is the apply's. Nobody else could take one while the apply held it.
    pub fn was_taken_at(self, time: Timestamp) -> bool {
        (self.from.as_second()..=self.until.as_second()).contains(&time.as_second())
    }
}

impl UnsavedState {
    pub fn new(job: &JobId, objects: &[String]) -> Self {
        let shortened = objects.iter().take(MOST_OBJECTS).map(|it| text::shorten(it, ADDRESS_CHARACTERS).into_owned());
        Self {
            job: job.clone(),
            objects: shortened.collect(),
            count: objects.len(),
            file: None,
            copy: None,
            unreleased_lock: None,
            later: LaterFields::new(),
        }
    }

    pub fn remedy(&self) -> StateRemedy {
        if self.copy.is_some() { StateRemedy::Restore } else { StateRemedy::MendAndDiscard }
    }

    pub fn failure(&self) -> Failure {
        let ticked = |name: &String| format!("`{}`", name.replace('`', "'"));
        let record = match &self.file {
            Some(file) => format!("The tool left the state in {}, on the machine that deployed.", ticked(file)),
            None if self.copy.is_some() => "The tool could not write it to a file either.".to_owned(),
            None => "The tool left no record of it that Sluiceway could find.".to_owned(),
        };
        let rest = self.count.saturating_sub(self.objects.len());
        let names = listed(self.objects.iter().map(ticked).chain((rest > 0).then(|| format!("{rest} more"))).collect());
        let lacks = match self.count {
            0 => String::new(),
            _ => format!(" The state in the backend may lack what the deploy did to {names}."),
        };
        Failure::new(Reason::StateNotSaved, record + &lacks)
    }
}

//! The lock that a backend takes on a stack's state while a tool works on it.

use jiff::{SignedDuration, Timestamp};

use crate::core::failure::{Failure, Reason};
use crate::core::text::{self, count};

pub const NOT_THAT_LOCK: &str =
    "No lock with that id could be freed. Copy the id from the newest report; see the tool's output in the job log.";

/// A lock on a state, as its backend describes it.
#[derive(Debug, Clone)]
pub struct HeldLock {
    pub id: String,
    holder: Option<String>,
    pub since: Option<Timestamp>,
}

impl HeldLock {
    pub fn new(id: &str, holder: Option<&str>, since: Option<Timestamp>) -> Self {
        Self { id: id.to_owned(), holder: holder.filter(|who| !who.is_empty()).map(str::to_owned), since }
    }

    /// If a lock caused the failure, adds the lock's id, holder and age before the failure's advice.
    pub fn added_to(failure: Failure, lock: Option<&Self>) -> Failure {
        let Some(Self { id, holder, since }) = lock.filter(|_| failure.reason == Reason::Locked) else {
            return failure;
        };
        let name = |text: &str| text::shorten(&text.replace('`', "'"), 100).into_owned();
        let holder = holder.as_ref().map(|holder| format!(" by `{}`", name(holder))).unwrap_or_default();
        let age =
            since.map(|since| format!(" {} ago", age(Timestamp::now().duration_since(since)))).unwrap_or_default();
        let advice = failure.detail.unwrap_or_default();
        Failure::new(Reason::Locked, format!("The lock `{}` was taken{holder}{age}. {advice}", name(id)))
    }
}

fn age(time: SignedDuration) -> String {
    match usize::try_from(time.as_mins()).unwrap_or_default() {
        minutes @ ..120 => count(minutes, "minute"),
        minutes @ ..2880 => count(minutes / 60, "hour"),
        minutes => count(minutes / 1440, "day"),
    }
}

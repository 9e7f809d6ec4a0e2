//! What a deploy does when the backend has refused its state: keep a copy, tell the ledger, and try again.

use std::{fs, path::PathBuf, time::Duration};

use secrecy::SecretString;
use tokio::time::Instant;

use super::{observer::DeployObserver, state_copy};
use crate::adapters::driver::{Driver, RefusedState};
use crate::core::failure::{Failure, Notice};
use crate::core::unsaved::{UnreleasedLock, UnsavedState};
use crate::exec::session::Session;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
const SAVED_AFTER_ALL: &str = "The backend refused the state at first. Sluiceway then saved it with `state push`.";

/// Succeeds if the backend has the state in the end.
pub async fn save(
    session: &Session<'_>,
    driver: &dyn Driver,
    unsaved: RefusedState,
    key: Option<&SecretString>,
    observer: &dyn DeployObserver,
) -> Result<(), Failure> {
    let RefusedState { objects, state, file, unreleased_lock } = unsaved;
    let copy = state.as_deref().and_then(|state| write_copy(session, state, key?));
    let mut record = UnsavedState::new(observer.job(), &objects);
    (record.file, record.unreleased_lock) = (file.clone(), unreleased_lock);
    record.copy = copy.as_ref().map(|(name, _)| name.clone());
    let failure = record.failure();
    observer.state_not_saved(record).await;

    let Some(state) = state else { return Err(failure) };
    if !push_until_timeout(session, driver, &state, unreleased_lock).await {
        return Err(failure);
    }
    observer.state_saved().await;
    observer.warn(Notice { text: SAVED_AFTER_ALL.to_owned(), location: None });
    for file in file.map(|file| session.root().join(file)).into_iter().chain(copy.map(|(_, path)| path)) {
        if let Err(error) = fs::remove_file(&file) {
            session.note(format!("{} is no longer needed, but could not be removed: {error}", file.display()));
        }
    }
    Ok(())
}

/// Gives the copy's name and its path.
fn write_copy(session: &Session<'_>, state: &[u8], key: &SecretString) -> Option<(String, PathBuf)> {
    let dir = session.options().unsaved_dir.as_ref()?;
    let written = state_copy::write(dir, state, key);
    let name =
        written.inspect_err(|error| session.note(format!("The encrypted copy could not be written: {error}"))).ok()?;
    Some((name.clone(), dir.join(name)))
}

async fn push_until_timeout(
    session: &Session<'_>,
    driver: &dyn Driver,
    state: &[u8],
    lock: Option<UnreleasedLock>,
) -> bool {
    let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        session.note("The backend lacks the state of this deploy, so Sluiceway tries `state push`.");
        if driver.push_state(session, state, lock).await.is_ok() {
            return true;
        }
        let left = session.options().lock_timeout.saturating_sub(began.elapsed());
        if left.is_zero() || !session.pause(pause.min(left)).await {
            return false;
        }
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

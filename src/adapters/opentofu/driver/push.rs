//! Writes a state that an apply could not save to the backend.

use std::{fs, io, path::Path};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    DATA_DIR, WORKSPACE, commands::Commands, encryption, errors::Fault, messages::watch, state_origin::StateFile,
};
use crate::core::failure::Failure;
use crate::core::unsaved::UnreleasedLock;
use crate::exec::{child::Call, session::Session};

/// The name of a local state, and also of the file in a data directory that records the backend.
const STATE_FILE: &str = "terraform.tfstate";

pub async fn push(
    commands: &Commands,
    session: &Session<'_>,
    state: &[u8],
    unreleased: Option<UnreleasedLock>,
) -> Result<(), Failure> {
    let _swap = commands.lock_files.use_own(session);
    let plain = if is_encrypted(state) { decrypt(commands, session, state).await? } else { state.to_vec() };
    let refused = StateFile::read(&plain).filter(|_| !plain.trim_ascii().is_empty()).ok_or(Fault::UnparsableCopy)?;
    let in_backend = StateFile::read(&pull(commands, session).await?).ok_or(Fault::UnparsablePull)?;
    if !in_backend.is_left_by_apply(&StateFile::before(state), &refused) {
        return Err(Fault::OtherState.into());
    }
    let file = session.private_file(&plain)?;
    let call = commands.push_state(session, file.path());
    let (mut ended, mut messages) = watch(session, &call).await?;
    if let Some((lock, unreleased)) = messages.held_lock().zip(unreleased)
        && lock.since.is_some_and(|since| unreleased.was_taken_at(since))
    {
        session.note("The state has the lock that its apply could not release, so that lock is freed.");
        watch(session, &commands.unlock(session, &lock.id)).await?;
        (ended, messages) = watch(session, &call).await?;
    }
    // If a person has pushed this state by hand, its serial has risen and the tool refuses it. Nothing is missing then.
    let is_there = messages.held_lock().is_none() && in_backend.is_later_copy_of(&refused);
    if ended.succeeded() || is_there { Ok(()) } else { Err(messages.failure()) }
}

/// The state in the backend, as plain text.
pub async fn pull(commands: &Commands, session: &Session<'_>) -> Result<Vec<u8>, Failure> {
    let call = commands.pull_state(session);
    let (ended, messages) = watch(session, &call).await?;
    if ended.succeeded() { Ok(ended.stdout) } else { Err(messages.failure()) }
}

fn is_encrypted(state: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Envelope {
        encrypted_data: Option<IgnoredAny>,
    }
    serde_json::from_slice(state).is_ok_and(|envelope: Envelope| envelope.encrypted_data.is_some())
}

/// OpenTofu encrypts the file that it leaves, but `state push` reads only plain text, which it then encrypts.
/// So we let `state pull` decrypt the file, with a private data directory that records it as a local backend's state.
async fn decrypt(commands: &Commands, session: &Session<'_>, state: &[u8]) -> Result<Vec<u8>, Failure> {
    let (dir, mut call) = (session.private_dir()?, commands.pull_state(session));
    let working_dir = match commands.wrapper.is_none() {
        true => Some(session.dir()),
        false => encryption::working_directory(commands, session).await?,
    };
    lay_out_local_backend(&call, &working_dir.ok_or(Fault::UnreadableCopy)?, dir.path(), state)
        .map_err(|_| Fault::UnreadableCopy)?;
    call.env.set(DATA_DIR, dir.path());
    let (ended, _) = watch(session, &call).await?;
    if ended.succeeded() && !ended.stdout.is_empty() { Ok(ended.stdout) } else { Err(Fault::UnreadableCopy.into()) }
}

fn lay_out_local_backend(call: &Call, working_dir: &Path, dir: &Path, state: &[u8]) -> io::Result<()> {
    let real = working_dir.join(call.env.get(DATA_DIR).unwrap_or(".terraform".as_ref())).join(STATE_FILE);
    let recorded: Value = serde_json::from_slice(&fs::read(&real)?)?;
    let workspaces = dir.join("workspaces");
    let workspace = workspaces.join(call.env.get(WORKSPACE).unwrap_or("default".as_ref()));
    let file = workspace.join(STATE_FILE);
    fs::create_dir_all(&workspace)?;
    fs::write(&file, state)?;
    // The tool trusts the recorded backend for as long as this hash is that of the `backend` block in the code.
    let config = json!({"path": file.to_string_lossy(), "workspace_dir": workspaces.to_string_lossy()});
    let backend = json!({"type": "local", "config": config, "hash": recorded["backend"]["hash"]});
    fs::write(dir.join(STATE_FILE), json!({"version": recorded["version"], "backend": backend}).to_string())?;
    // The tool checks that the providers of its lock file are installed.
    std::os::unix::fs::symlink(real.with_file_name("providers"), dir.join("providers"))
}

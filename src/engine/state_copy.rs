//! The encrypted copy of a state that could not be saved. It is an age file, whose passphrase is the fingerprint key.

use std::{fs, io, path::Path};

use age::scrypt;
use secrecy::SecretString;
use sha2::{Digest, Sha256};

use crate::core::failure::{Failure, Reason};

/// The key is long and random, so it needs little stretching. By default, age would spend a second and a gigabyte.
const WORK_FACTOR: u8 = 14;
const NO_KEY: &str = "Give this job the `fingerprint-key` that the failed deploy had.";
const OTHER_FILE: &str = "The file in the artifact is not the one that the failed deploy wrote.";

/// Gives the name of the new file in `dir`.
pub fn write(dir: &Path, state: &[u8], key: &SecretString) -> io::Result<String> {
    let mut recipient = scrypt::Recipient::new(key.clone());
    recipient.set_work_factor(WORK_FACTOR);
    let copy = age::encrypt(&recipient, state).map_err(io::Error::other)?;
    let name = name_of(&copy);
    fs::create_dir_all(dir)?;
    fs::write(dir.join(&name), copy)?;
    Ok(name)
}

/// Gives the state in the copy that was written under this name.
pub fn open(name: &str, copy: &[u8], key: Option<&SecretString>) -> Result<Vec<u8>, Failure> {
    if name_of(copy) != name {
        return Err(Failure::new(Reason::CannotDecrypt, OTHER_FILE));
    }
    let state = key.and_then(|key| age::decrypt(&scrypt::Identity::new(key.clone()), copy).ok());
    state.ok_or_else(|| Failure::new(Reason::CannotDecrypt, NO_KEY))
}

/// The ledger keeps the name, which is a digest, so that no other file can be pushed in the copy's place.
fn name_of(copy: &[u8]) -> String {
    format!("{}.age", hex::encode(&Sha256::digest(copy)[..16]))
}

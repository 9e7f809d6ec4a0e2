//! Tells which programs a stack would run, where possible without starting any of them.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use semver::Version;
use sha2::{Digest as _, Sha256};

use super::installer::deciding_pin;
use crate::exec::{env::Env, program::Requirement};

/// A linker writes the id of a build within this many bytes from the start of the program.
const HEADER_BYTES: u64 = 64 * 1024;

/// For each program that we have looked at, a text that differs from build to build.
#[derive(Default)]
pub struct Builds(RefCell<HashMap<PathBuf, Option<String>>>);

impl Builds {
    pub fn of_sluiceway(&self) -> String {
        let build = std::env::current_exe().ok().and_then(|program| self.of_file(program));
        format!("{} {build:?}", env!("CARGO_PKG_VERSION"))
    }

    /// Identifies the build of the required program. Gives `None` if the program must be run to learn its version. That
    /// is so for a pin such as `latest` or `1.11`, and for a script or a version manager's shim on the `PATH`.
    pub fn of(&self, requirement: &Requirement, packages: &[String], env: &Env) -> Option<String> {
        let program = requirement.program;
        match deciding_pin(requirement, packages).ok()? {
            Some(pin) => Version::parse(&pin.version).ok().map(|_| pin.version),
            None if program.optional => Some(String::new()),
            None => {
                let file = env.find(program.name)?.canonicalize().ok();
                self.of_file(file.filter(|file| file.ends_with(program.name))?)
            }
        }
    }

    fn of_file(&self, file: PathBuf) -> Option<String> {
        self.0.borrow_mut().entry(file).or_insert_with_key(|file| read_build(file)).clone()
    }
}

fn read_build(program: &Path) -> Option<String> {
    let (file, mut header) = (File::open(program).ok()?, Vec::new());
    let size = file.metadata().ok()?.len();
    file.take(HEADER_BYTES).read_to_end(&mut header).ok()?;
    (!header.starts_with(b"#!")).then(|| format!("{size} {}", hex::encode(Sha256::digest(header))))
}

//! Swaps the dependency lock file, for a stack that needs a different one than the other stacks in its directory.
//!
//! An init rewrites the file to list exactly the providers that the code and the stack's state need. The tool applies a
//! saved plan only with the lock file that the plan was made with. So if one stack's state needs an extra provider, we
//! put that stack's file in place while its commands run, and run nothing else meanwhile.

use std::{
    cell::{OnceCell, RefCell},
    fs,
    path::PathBuf,
};

use crate::adapters::opentofu::lock_file::LOCK_FILE;
use crate::exec::session::Session;

/// The contents of the file, if there is one.
type Contents = Option<Vec<u8>>;

#[derive(Default)]
pub struct LockFiles {
    /// The file as it was before any init, with the versions that the repository pins.
    committed: OnceCell<Contents>,
    own: RefCell<Option<Contents>>,
}

/// Restores the file that the other stacks share, when it is dropped.
pub struct Swap {
    file: PathBuf,
    shared: Contents,
}

impl LockFiles {
    pub fn note_committed(&self, session: &Session<'_>) {
        self.committed.get_or_init(|| fs::read(file(session)).ok());
    }

    pub fn use_committed(&self, session: &Session<'_>) -> Swap {
        Swap::to(file(session), self.committed.get().and_then(Option::as_deref))
    }

    /// Saves the current file as this stack's own, and restores the shared one.
    pub fn keep_as_own(&self, swap: Swap) {
        self.own.replace(Some(fs::read(&swap.file).ok()));
    }

    pub fn use_own(&self, session: &Session<'_>) -> Option<Swap> {
        self.own.borrow().as_ref().map(|own| Swap::to(file(session), own.as_deref()))
    }
}

fn file(session: &Session<'_>) -> PathBuf {
    session.dir().join(LOCK_FILE)
}

impl Swap {
    fn to(file: PathBuf, contents: Option<&[u8]>) -> Self {
        let swap = Self { shared: fs::read(&file).ok(), file };
        swap.put(contents);
        swap
    }

    /// We can ignore a failure here, because the tool refuses to work with the wrong lock file.
    fn put(&self, contents: Option<&[u8]>) {
        let _ = contents.map_or_else(|| fs::remove_file(&self.file), |bytes| fs::write(&self.file, bytes));
    }
}

impl Drop for Swap {
    fn drop(&mut self) {
        self.put(self.shared.as_deref());
    }
}

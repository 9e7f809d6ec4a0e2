//! The dependency lock file, where one stack needs another than its siblings.
//!
//! An init writes the providers of the code and of its own state into that file, and takes out all others. A saved plan
//! is applied only with the very file that it was made with. So a stack whose state needs one more provider has its own
//! file put in place while its commands run, and they run alone.

use std::{
    cell::{OnceCell, RefCell},
    fs,
    path::PathBuf,
};

use crate::{adapters::opentofu::LOCK_FILE, exec::session::Session};

/// The contents of the file, if there is one.
type Contents = Option<Vec<u8>>;

#[derive(Default)]
pub struct Locks {
    /// As it was before any init, with the versions that the repository has pinned.
    committed: OnceCell<Contents>,
    own: RefCell<Option<Contents>>,
}

/// Puts the siblings' file back when it is dropped.
pub struct Swap {
    file: PathBuf,
    shared: Contents,
}

impl Locks {
    pub fn note_committed(&self, session: &Session<'_>) {
        self.committed.get_or_init(|| fs::read(file(session)).ok());
    }

    pub fn use_committed(&self, session: &Session<'_>) -> Swap {
        Swap::to(file(session), self.committed.get().and_then(Option::as_deref))
    }

    /// Takes the file as it is now for the stack's own.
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

    /// If this fails, the tool finds a file that does not fit, and refuses by itself.
    fn put(&self, contents: Option<&[u8]>) {
        let _ = contents.map_or_else(|| fs::remove_file(&self.file), |bytes| fs::write(&self.file, bytes));
    }
}

impl Drop for Swap {
    fn drop(&mut self) {
        self.put(self.shared.as_deref());
    }
}

//! Deploys: after a merge by the reviews, or on a person's word.

pub mod confirm;
mod landed;
mod ledger;
pub mod merge;
mod range;
pub mod rollout;

pub use range::Push;

use super::Run;
use crate::github::{Book, GitHub};

/// A run on a commit of the deploy branch.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub run: &'a Run<'a>,
    pub github: &'a dyn GitHub,
    pub branch: &'a str,
    pub commit: &'a str,
}

impl<'a> Site<'a> {
    fn book(&self) -> Book<'a> {
        Book { scope: self.run.scope, branch: self.branch }
    }
}

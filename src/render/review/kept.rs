//! What the review says of the stacks that keep their previews from an earlier push.

use std::collections::BTreeMap;

use super::{MARKUP, MOST_REASONS, Previews};
use crate::core::ids::StackId;
use crate::render::words::Number;

impl Previews<'_> {
    /// The sentences that say at which commit each stack was previewed.
    pub(super) fn commits_of_previews(&self) -> String {
        let Some(head) = self.commit else { return String::new() };
        let mut by_commit: BTreeMap<_, Vec<&StackId>> = BTreeMap::new();
        for outcome in self.outcomes {
            outcome.kept_from.iter().for_each(|commit| by_commit.entry(commit.short()).or_default().push(&outcome.id));
        }
        if by_commit.is_empty() {
            return format!("Previewed at {}.", head.short());
        }
        let sentence = |(commit, ids): (&_, &Vec<&StackId>)| {
            let verb = Number::of(ids.len()).pick(["keeps its preview", "keep their previews"]);
            format!(" {} {verb} from {commit}.", MARKUP.names(ids))
        };
        let kept = String::from_iter(by_commit.iter().take(MOST_REASONS).map(sentence));
        let more = if by_commit.len() > MOST_REASONS { " The result file names the other kept stacks." } else { "" };
        format!("This review is of {}.{kept}{more} To preview all stacks again, re-run the job.", head.short())
    }
}

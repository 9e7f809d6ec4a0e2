//! Reviews that add up: whether a fresh diff and the last deploys are exactly some reviews, each whole and each once.

use crate::core::{
    diff::{code::Digest, preview::Preview},
    limits,
};

/// `reviews` are the sums of the reviews that count, oldest first. `deploys` are those of the last deploys, newest first.
///
/// A part of a review is never enough: of a reviewed swap, only the delete may be left. The rest of it must be among
/// the deploys.
pub fn add_up(fresh: &Preview, deploys: &[Digest], reviews: &[Digest]) -> bool {
    let Some(sum) = fresh.sum else { return false };
    let reviews = &reviews[reviews.len().saturating_sub(limits::COMBINED_REVIEWS)..];
    // Two changes that are each harmless can be harmful together, and nobody has seen them together.
    let is_delicate = fresh.diff.counts().destroys() > 0 || !fresh.diff.drift().is_empty();
    let candidates = if is_delicate { reviews.to_vec() } else { sums_of_subsets(reviews) };
    let most_deploys = deploys.len().min(limits::COMBINED_DEPLOYS);
    (0..=most_deploys).any(|count| candidates.contains(&(sum + deploys[..count].iter().copied().sum())))
}

fn sums_of_subsets(terms: &[Digest]) -> Vec<Digest> {
    let mut sums = Vec::new();
    for term in terms {
        let with_term: Vec<Digest> = sums.iter().map(|sum| *sum + *term).collect();
        sums.push(*term);
        sums.extend(with_term);
    }
    sums
}

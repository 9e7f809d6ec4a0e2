//! `combineReviews`: a diff may deploy if it, plus the stack's last deploys, equals the sum of some of its reviews.

use crate::core::diff::{Digest, Preview};
use crate::core::limits;
use crate::core::review::ReviewedDiff;

/// `reviews` are the valid reviews, oldest first. `deploys` are the sums of the last deploys, newest first.
///
/// Each review counts whole and once. If a review showed a delete and a create, the delete alone must not deploy,
/// unless the create is among the last deploys.
pub fn add_up(fresh: &Preview, deploys: &[Digest], reviews: &[&ReviewedDiff]) -> bool {
    // Two changes that are each harmless can be harmful together, and nobody has seen them together.
    let needs_one_review = fresh.diff.counts().destroys() > 0 || !fresh.diff.drift().is_empty();
    is_among(fresh, deploys, reviews, if needs_one_review { <[Digest]>::to_vec } else { sums_of_subsets })
}

/// The same, for a diff whose changes may still deploy one after the other. Such a sum may destroy objects.
pub fn add_up_in_turn(fresh: &Preview, deploys: &[Digest], reviews: &[&ReviewedDiff]) -> bool {
    is_among(fresh, deploys, reviews, sums_of_subsets)
}

fn is_among(
    fresh: &Preview,
    deploys: &[Digest],
    reviews: &[&ReviewedDiff],
    candidates_from: fn(&[Digest]) -> Vec<Digest>,
) -> bool {
    // Only the review of an older release may add up to a sum that covers less than today's.
    let has_older = reviews.iter().any(|review| review.sums.is_none() && review.sum().is_some());
    let fresh_sums: Vec<Digest> =
        if has_older { fresh.hashes().filter_map(|(_, sum)| sum).collect() } else { Vec::from_iter(fresh.sum) };
    let reviews: Vec<Digest> = reviews.iter().filter_map(|review| review.sum()).collect();
    let reviews = &reviews[reviews.len().saturating_sub(limits::COMBINED_REVIEWS)..];
    let candidates = candidates_from(reviews);
    let most_deploys = deploys.len().min(limits::COMBINED_DEPLOYS);
    fresh_sums
        .into_iter()
        .any(|sum| (0..=most_deploys).any(|count| candidates.contains(&(sum + deploys[..count].iter().copied().sum()))))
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

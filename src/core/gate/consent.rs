//! `requireApproval`: each change in a deploy needs the consent of somebody other than its author.
//!
//! A person consents by approving a review that showed the fresh diff, or by posting the deploy command with its hash.
//! Consents add up, so in a team of two each person can consent to the change of the other.

use std::{collections::BTreeSet, fmt};

use super::facts::{Facts, Source};
use crate::core::diff::Preview;
use crate::core::ledger::{Consent, MergedPull};
use crate::core::markup::{MOST_NAMES, listed};

/// The changes that lack a second person. There is at least one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MissingConsent {
    changes: Vec<(Source, Author)>,
    /// The run's own command, if it is the consent that some other change needed.
    pub to_keep: Option<Consent>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Author {
    Login(String),
    /// The author's account is deleted, so whoever consents is somebody else.
    Deleted,
    /// Anybody may have pushed it. Of two people who consent, one is somebody else.
    Unknown,
}

/// `reviews_add_up` says that the fresh diff is the sum of several approved reviews.
pub(super) fn missing(facts: &Facts<'_>, fresh: &Preview, reviews_add_up: bool) -> Option<MissingConsent> {
    let showing_it = facts.evidence.iter().filter(|change| change.review.as_ref().is_ok_and(|it| it.matches(fresh)));
    let approved: Vec<&MergedPull> = showing_it.filter_map(|change| change.pull.as_ref()).collect();
    // If the diff is made of approved reviews, then the approval of each change's own review is enough for that change.
    let own_approvals_count = reviews_add_up || !approved.is_empty();
    let pulls = facts.authorship.pulls.iter().filter(|pull| !(pull.approved && own_approvals_count));
    // An approver is never the pull request's author. So an approved review of this diff gives consent to all of that
    // author's pull requests, even if an older release did not store who the approver was.
    let pulls = pulls.filter(|pull| approved.iter().all(|other| other.author != pull.author));
    let pulls = pulls.map(|it| (Source::Pull(it.number), it.author.clone().map_or(Author::Deleted, Author::Login)));
    let pushes = facts.authorship.pushes.iter();
    let pushes =
        pushes.map(|it| (Source::Commit(it.commit.clone()), it.by.clone().map_or(Author::Unknown, Author::Login)));
    let mut changes: Vec<(Source, Author)> = pulls.chain(pushes).collect();

    let posters = facts.consents.iter().filter(|consent| fresh.is_confirmed_by(consent.hash)).map(|it| &it.by);
    let earlier = approved.iter().flat_map(|pull| &pull.approvers).chain(posters);
    let mut people: BTreeSet<String> = earlier.map(|login| login.to_ascii_lowercase()).collect();
    let command = facts.authority.confirmed_hash().map(|hash| Consent::new(facts.person, hash));
    people.extend(command.iter().map(|consent| consent.by.to_ascii_lowercase()));
    let to_keep = command.filter(|consent| !facts.dry_run && changes.iter().any(|(_, author)| !author.is(&consent.by)));
    changes.retain(|(_, author)| !author.has_second_person_in(&people));
    (!changes.is_empty()).then_some(MissingConsent { changes, to_keep })
}

/// The people whose command would not be enough by itself, sorted. `fresh` is the diff that the command would name.
pub(super) fn who_cannot_confirm(facts: &Facts<'_>, fresh: Option<&Preview>) -> Vec<String> {
    let authors = facts.authorship.authors();
    let Some(fresh) = fresh.filter(|_| authors.len() > 1) else { return authors };
    let lacking = missing(facts, fresh, false).map(|missing| missing.changes).unwrap_or_default();
    authors.into_iter().filter(|login| lacking.iter().any(|(_, author)| author.is(login))).collect()
}

impl Author {
    fn is(&self, person: &str) -> bool {
        matches!(self, Self::Login(login) if login.eq_ignore_ascii_case(person))
    }

    fn has_second_person_in(&self, people: &BTreeSet<String>) -> bool {
        if *self == Self::Unknown { people.len() > 1 } else { people.iter().any(|person| !self.is(person)) }
    }
}

impl fmt::Display for MissingConsent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let need = |(source, author): &(Source, Author)| match author {
            Author::Login(login) => format!("{source} needs somebody other than `{login}`"),
            Author::Deleted => format!("{source} needs any person with write access"),
            Author::Unknown => format!("{source} needs two people, since GitHub does not tell who pushed it"),
        };
        let rest = (self.changes.len() > MOST_NAMES).then(|| "earlier changes also lack consent".to_owned());
        let needs = listed(self.changes.iter().rev().take(MOST_NAMES).rev().map(need).chain(rest).collect());
        write!(
            f,
            "With `requireApproval`, each change needs the consent of somebody other than the pull request's author or the person who pushed it. Consent is missing: {needs}. Such a person can consent by posting the deploy command."
        )?;
        self.to_keep.iter().try_for_each(|kept| {
            write!(f, " The command of `{}` is recorded as consent to the other changes.", kept.by)
        })
    }
}

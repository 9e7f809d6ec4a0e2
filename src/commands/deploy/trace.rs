//! What `SLUICEWAY_DEBUG` says of a deploy: why each stack was selected, and why it was decided as it was.

use tracing::debug;

use crate::core::deploy::Selection;
use crate::core::diff::Preview;
use crate::core::escape::log_line;
use crate::core::gate::{Decision, Facts};
use crate::core::markup::Markup;

pub fn selection(selection: &Selection<'_>) {
    for (id, (_, role)) in selection {
        debug!("{} is selected because {role}.", log_line(id));
    }
}

pub fn decision(facts: &Facts<'_>, fresh: &Preview, decision: &Decision) {
    debug!(command = facts.authority.confirmed_hash().map(display), "Its fresh hash is {}.", fresh.hash);
    for change in &facts.evidence {
        let review = change.review.as_ref().map(|reviewed| reviewed.shown_hash().to_string());
        debug!(?change.source, change.direct, ?review, change.used_up, "It has a change.");
    }
    match decision {
        Decision::InSync => debug!("It is in sync."),
        Decision::Stop(cause) => debug!(
            "It is {}. {}",
            cause.state().word(),
            log_line(&Markup::Plain.cause(cause, fresh).unwrap_or_default())
        ),
        Decision::PreviewAgainLater => debug!("It only deletes, so its dependents may have to go first."),
        Decision::Deploy(permit) => debug!("It may deploy, because {}.", permit.acceptance()),
    }
}

//! What the review says of stacks that read the outputs of others.

use std::collections::BTreeMap;

use super::{MARKUP, MOST_REASONS, Notable, Previews, notes::lacks_a_state};
use crate::core::diff::Preview;
use crate::core::failure::Reason;
use crate::core::ids::StackId;
use crate::core::outcome::Outcome;
use crate::core::stack::{ReadsOutputs, Stack};
use crate::core::state::State;
use crate::render::words::{Number, from_pulls};

/// What follows the names of some stacks: a verb for one stack and for several, and the rest of the note.
pub type NoteText = ([&'static str; 2], String);

const NEEDS_A_COMMAND: &str = "If there are changes once the dependency has deployed, and no earlier review showed them, they will need a deploy command.";

impl Previews<'_> {
    pub(super) fn notes_on_the_chain(&self, notable: &Notable<'_>) -> Vec<String> {
        let (assumed, waiting) = (
            self.grouped_notes(self.outcomes.iter(), assumed),
            self.grouped_notes(notable.waiting.iter().copied(), waiting),
        );
        let elsewhere = self.notes.readers_elsewhere.iter().take(MOST_REASONS).map(|(id, readers)| {
            let verbs = Number::of(readers.len()).pick(["waits: it is in another scope, and reads", "wait: each is in another scope, and reads"]);
            format!(
                "{} {verbs} the outputs of {}. New outputs reach another scope only after their deploy. {NEEDS_A_COMMAND}",
                MARKUP.names(readers),
                MARKUP.name(id)
            )
        });
        let without_new_outputs = self.notes.readers_without_new_outputs.iter().take(MOST_REASONS).map(|(id, readers)| {
            format!(
                "{} may change in ways that this review does not show, because {} changes its outputs and has `previewDependents: false`. {NEEDS_A_COMMAND}",
                MARKUP.names(readers),
                MARKUP.name(id)
            )
        });
        let old_outputs = self.deploys().then(|| {
            let rest = "a dependency that may deploy first, so the diff may have changed by then.";
            self.about(
                &notable.pending,
                |outcome, stack| self.may_see_old_outputs(outcome, stack),
                ["has", "have"],
                rest,
            )
        });
        let late_deletes = self.grouped_notes(self.outcomes.iter(), late_deletes);
        assumed
            .into_iter()
            .chain(late_deletes)
            .chain(waiting)
            .chain(elsewhere)
            .chain(without_new_outputs)
            .chain(old_outputs.flatten())
            .collect()
    }

    /// One note for all stacks to which `say` gives the same text.
    pub(super) fn grouped_notes<'o>(
        &self,
        outcomes: impl Iterator<Item = &'o Outcome>,
        say: impl Fn(&Self, &Outcome) -> Option<NoteText>,
    ) -> Vec<String> {
        let mut groups: BTreeMap<_, Vec<&StackId>> = BTreeMap::new();
        outcomes.for_each(|outcome| {
            say(self, outcome).into_iter().for_each(|text| groups.entry(text).or_default().push(&outcome.id))
        });
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, ids)| self.rank(ids[0]));
        let note = |((verbs, rest), ids): (([&str; 2], String), Vec<&StackId>)| {
            format!("{} {} {rest}", MARKUP.names(&ids), Number::of(ids.len()).pick(verbs))
        };
        groups.into_iter().take(4 * MOST_REASONS).map(note).collect()
    }

    /// Whether a dependency deploys before the stack, and may change what it reads in a way that its preview lacks.
    fn may_see_old_outputs(&self, outcome: &Outcome, stack: &Stack) -> bool {
        let only_deletes = |outcome: &Outcome| outcome.preview().is_some_and(Preview::only_deletes);
        let is_assumed =
            |id: &StackId| outcome.preview().is_some_and(|it| it.assumes.iter().any(|it| it.dependency == *id));
        let goes_first = |other: &Outcome| match other.state() {
            State::Pending => !(is_assumed(&other.id) || only_deletes(outcome) && only_deletes(other)),
            state => state == State::Waiting,
        };
        let find = |id: &StackId| self.outcomes.binary_search_by(|other| other.id.cmp(id)).ok();
        let dependencies = self.catalog.iter().flat_map(|catalog| catalog.graph.dependencies(&stack.id));
        let mut read = dependencies.filter(|_| stack.reads_outputs != ReadsOutputs::No);
        stack.settings.depends_on.iter().filter_map(find).any(|index| goes_first(&self.outcomes[index]))
            || read.any(|id| self.notes.changing_dependencies.contains(id))
    }
}

fn assumed(previews: &Previews<'_>, outcome: &Outcome) -> Option<NoteText> {
    let because = MARKUP.assumptions(outcome.preview()?)?;
    let is_claimed = previews.notes.claims.is_empty() || previews.notes.claims.contains_key(&outcome.id);
    Some(match !is_claimed && (outcome.has_changes() || outcome.changes_outputs()) {
        true => (["changes", "change"], because),
        false => (["is", "are"], format!("previewed with planned outputs, {because}")),
    })
}

/// A delete that comes from new outputs cannot go first, although its object may use one that the dependency deletes.
fn late_deletes(previews: &Previews<'_>, outcome: &Outcome) -> Option<NoteText> {
    let deletes = |outcome: &Outcome| outcome.preview().is_some_and(|it| it.diff.counts().delete > 0);
    let also_deletes = |id: &&StackId| previews.outcomes.iter().any(|other| other.id == **id && deletes(other));
    let assumed = outcome.preview().filter(|_| deletes(outcome))?.assumes.iter();
    let dependency = MARKUP.name(assumed.map(|it| &it.dependency).find(also_deletes)?);
    Some((
        ["deletes", "delete"],
        format!(
            "objects only after the deletes in {dependency}. If those objects still use something that {dependency} deletes, remove them in an earlier pull request."
        ),
    ))
}

fn waiting(previews: &Previews<'_>, outcome: &Outcome) -> Option<NoteText> {
    let failure = outcome.result.failure().filter(|_| !lacks_a_state(outcome))?;
    let at = failure.location.as_ref().map(|location| format!(" See {}.", MARKUP.place(location))).unwrap_or_default();
    let why = match &failure.detail {
        Some(why) if failure.reason == Reason::AwaitsOutputs => MARKUP.sentence(why),
        _ => "Its preview fails, and may need something that the dependency has yet to create.".to_owned(),
    };
    let dependencies = previews.catalog.iter().flat_map(|catalog| catalog.graph.dependencies(&outcome.id));
    let mut behind = dependencies.filter_map(|id| previews.notes.undeployed.get_key_value(id));
    let behind =
        behind.next().map(|(id, pulls)| format!(" {} has undeployed changes{}.", MARKUP.name(id), from_pulls(pulls)));
    let behind = behind.unwrap_or_default();
    Some((["waits", "wait"], format!("for a dependency to deploy. {why}{at}{behind} {NEEDS_A_COMMAND}")))
}

//! The commands that deploy the held stacks of one chain, when they are posted as one comment.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    comment_commands::DeployCommand,
    diff::{Assumption, Digest, Refresh},
    gate::outlook::Afterwards,
    ids::StackId,
    outcome::Outcome,
    standing::NextStep,
};

/// A stack that the commands so far will deploy.
struct Reached<'o> {
    /// It is `None` if the stack goes on by its review.
    command: Option<DeployCommand>,
    /// The sum of the diff that it deploys, unless that is known only from its review.
    sum: Option<Digest>,
    may_change_outputs: bool,
    waits_for: &'o [StackId],
}

/// Each block has at least two commands, dependencies first. A command is in a block only if we know its hash.
pub fn of(outcomes: &[&Outcome]) -> Vec<Vec<DeployCommand>> {
    let mut in_order = outcomes.to_vec();
    in_order.sort_by_key(|outcome| outcome.outlook.waits_for.len());
    let mut reached: BTreeMap<&StackId, Reached<'_>> = BTreeMap::new();
    let mut chains: Vec<BTreeSet<&StackId>> = Vec::new();
    for outcome in &in_order {
        let Some(stack) = reach(outcome, &reached) else { continue };
        if stack.command.is_some() && !stack.waits_for.is_empty() {
            let mut chain: BTreeSet<&StackId> = stack.waits_for.iter().chain([&outcome.id]).collect();
            let joined: Vec<_> = chains.extract_if(.., |other| !other.is_disjoint(&chain)).collect();
            chain.extend(joined.into_iter().flatten());
            chains.push(chain);
        }
        reached.insert(&outcome.id, stack);
    }
    let commands = |chain: &BTreeSet<&StackId>| -> Vec<DeployCommand> {
        in_order
            .iter()
            .filter(|it| chain.contains(&it.id))
            .filter_map(|it| reached.get(&it.id)?.command.clone())
            .collect()
    };
    chains.iter().map(commands).collect()
}

fn reach<'o>(outcome: &'o Outcome, reached: &BTreeMap<&StackId, Reached<'_>>) -> Option<Reached<'o>> {
    let (waits_for, preview) = (outcome.outlook.waits_for.as_slice(), outcome.preview());
    let as_previewed = |command| Reached {
        command,
        sum: preview.and_then(|it| it.sum_as_reviewed()),
        may_change_outputs: outcome.changes_outputs(),
        waits_for,
    };
    if outcome.outlook.hold.as_ref().is_some_and(|hold| hold.stops_commands() || !waits_for.is_empty()) {
        return None;
    }
    if waits_for.is_empty() {
        return if let NextStep::Post(command) = outcome.standing().next {
            Some(as_previewed(Some(command)))
        } else {
            None
        };
    }
    let before: Vec<&Reached<'_>> = waits_for.iter().map(|id| reached.get(id)).collect::<Option<_>>()?;
    let gets_new_outputs = before.iter().any(|dependency| dependency.may_change_outputs);
    let by_review = |command| Reached { command, sum: None, may_change_outputs: true, waits_for };
    let refresh = preview.map_or(Refresh::Off, |preview| preview.refresh);
    let command = |hash| Some(DeployCommand::deploying(&outcome.id, hash, refresh));
    let will_hold = |assumption: &Assumption| {
        reached.get(&assumption.dependency).is_none_or(|it| it.sum.is_none() || it.sum == assumption.sum)
    };
    match outcome.outlook.afterwards.as_ref()? {
        // No review has shown the diff of a repair.
        Afterwards::MayNeedCommandAsReviewed { .. } if refresh.is_on() => None,
        Afterwards::DeploysIfUnchanged { assumes } if !assumes.iter().all(will_hold) => None,
        Afterwards::DeploysIfUnchanged { .. } if gets_new_outputs => Some(by_review(None)),
        Afterwards::DeploysIfUnchanged { .. } => Some(as_previewed(None)),
        Afterwards::NeedsCommand { reads_outputs: true, .. } if gets_new_outputs => None,
        Afterwards::NeedsCommand { hash, .. } => Some(as_previewed(command(*hash))),
        Afterwards::MayNeedCommandAsReviewed { hash, assumes } => {
            assumes.iter().all(will_hold).then(|| by_review(command(*hash)))
        }
    }
}

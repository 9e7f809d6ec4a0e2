//! The two things that must hold once a history is over: nothing is lost, and there is no dead end.

use std::{cell::Cell, collections::BTreeMap};

use sluiceway::core::diff::Refresh;

use super::{
    jobs::{Job, Kind, Seen},
    runner::Runner,
    stacks::{Diff, STACKS, upstream},
    tool,
    world::{Offer, World},
};

/// Far more lines than five stacks can need.
const MOST_COMMANDS: usize = 25;

pub async fn check(runner: &mut Runner) {
    let world = runner.world.clone();
    let setup = &mut world.borrow_mut().setup.clone();
    (setup.faults, setup.failing_applies) = (0, 0);
    world.borrow_mut().setup = *setup;

    let (pull, seen) = clean_run(runner).await;
    nothing_is_lost(&mut world.borrow_mut(), &seen);

    let mut lines = BTreeMap::new();
    note(&mut lines, seen);
    for _ in 0..MOST_COMMANDS {
        let Some((_, offer)) = lines.pop_first() else { break };
        let job = Job::at_the_tip(&mut world.borrow_mut(), Kind::Command { pull: Some(pull), by: "cat", offer });
        note(&mut lines, job.run(&world, &Cell::new(false)).await);
        // A scope hears of another's deploys in its next run.
        if lines.is_empty() && setup.two_scopes {
            note(&mut lines, clean_run(runner).await.1);
        }
    }
    let world = &mut *world.borrow_mut();
    if let Some(stack) = differing(world).into_iter().chain(lines.into_keys()).next() {
        world.violate("no dead end", format!("the offered lines do not settle {}", STACKS[stack]));
    }
}

/// Merges a pull request that changes no stack, with nothing in its way.
async fn clean_run(runner: &mut Runner) -> (usize, Seen) {
    let pull = runner.world.borrow_mut().propose("ann", Vec::new());
    runner.world.borrow_mut().merge(pull);
    (pull, runner.push().run(&runner.world, &Cell::new(false)).await)
}

/// Keeps the newest line of each stack.
fn note(lines: &mut BTreeMap<usize, Offer>, seen: Seen) {
    for (stack, _) in seen.states.iter().filter(|(_, state)| !state.is_unresolved()) {
        lines.remove(stack);
    }
    lines.extend(seen.offers.into_iter().map(|offer| (offer.stack, offer)));
}

fn differing(world: &World) -> Vec<usize> {
    (0..STACKS.len()).filter(|stack| !world.is_at_the_tip(*stack) && !world.states[*stack].tampered).collect()
}

/// A stack that is reported as waiting behind another has that one's line. A removal waits behind its dependents'.
fn nothing_is_lost(world: &mut World, seen: &Seen) {
    let works = |offer: &Offer| {
        let fresh = tool::plan(world, offer.stack, &world.commits[world.tip].tree, offer.line.refresh());
        fresh.is_some_and(|diff| tool::fold(world, offer.stack, diff).is_confirmed_by(offer.line.target().hash))
    };
    let has_line = |stack: &usize| seen.offers.iter().any(|offer| offer.stack == *stack && works(offer));
    let is_reported = |stack: &usize| seen.states.iter().any(|(of, state)| of == stack && state.is_unresolved());
    let is_behind = |stack: usize, other: usize| {
        // The dependent may have had its removal in this very run, and still need a repair.
        let goes_first = only_deletes(owed(world, other)) || only_deletes(last_applied(world, other));
        let is_removal_order = upstream(other).contains(&stack) && only_deletes(owed(world, stack)) && goes_first;
        (upstream(stack).contains(&other) || is_removal_order) && (is_reported(&stack) || waits(world, stack))
    };
    let mut reached: Vec<usize> = (0..STACKS.len()).filter(has_line).collect();
    while let Some(next) = (0..STACKS.len())
        .find(|stack| !reached.contains(stack) && reached.iter().any(|other| is_behind(*stack, *other)))
    {
        reached.push(next);
    }
    if let Some(stack) = differing(world).into_iter().find(|stack| !reached.contains(stack)) {
        world.violate("nothing is lost", format!("{} differs from the tip, and has no working line", STACKS[stack]));
    }
}

/// Whether the stack reads an output that is not deployed yet, so that no diff of it exists.
fn waits(world: &World, stack: usize) -> bool {
    world.wanted(stack, &world.commits[world.tip].tree).is_none()
}

fn owed(world: &World, stack: usize) -> Option<Diff> {
    tool::plan(world, stack, &world.commits[world.tip].tree, Refresh::Off)
}

/// The diff of an apply that was completed at the tip.
fn last_applied(world: &World, stack: usize) -> Option<Diff> {
    let state = &world.states[stack];
    state.applies.last().copied().flatten().filter(|_| state.commit == world.tip)
}

fn only_deletes(diff: Option<Diff>) -> bool {
    diff.is_some_and(|diff| diff.changes_objects() && diff.objects.iter().flatten().all(|(_, new)| *new == 0))
}

//! What must hold once a history is over: nothing is lost, every view is true, and there is no dead end.

use std::{cell::Cell, collections::BTreeMap, time::Duration};

use sluiceway::core::{comment_commands::Direction, diff::Refresh, state::State};

use super::{
    jobs::{Job, Kind, Seen},
    production,
    runner::Runner,
    stacks::{Diff, GUARDED, NET, STACKS, upstream},
    tool, truth,
    world::{Offer, World},
};

/// Far more lines than five stacks can need.
const MOST_COMMANDS: usize = 25;

pub async fn check(runner: &mut Runner) {
    let world = runner.world.clone();
    let setup = &mut world.borrow_mut().setup.clone();
    (setup.faults, setup.failing_applies) = (0, 0);
    world.borrow_mut().setup = *setup;

    world.borrow_mut().states.iter_mut().for_each(|state| state.excluded = false);

    let is_production = world.borrow().tree().layout.production;
    if is_production && world.borrow().has_marks() {
        let thaw = Job::at_the_tip(&mut world.borrow_mut(), Kind::FreezeOrThaw(Direction::Thaw));
        thaw.run(&world, &Cell::new(false)).await;
    }
    if is_production {
        tokio::time::sleep(Duration::from_secs(production::SECONDS_OF_HOLDS)).await;
        let resume = Job::at_the_tip(&mut world.borrow_mut(), Kind::Resume);
        resume.run(&world, &Cell::new(false)).await;
    }
    if world.borrow().has_marks() {
        truth::check_status(&world).await;
    }
    let (pull, seen) = clean_run(runner).await;
    nothing_is_lost(&mut world.borrow_mut(), &seen);

    let (mut lines, two_scopes) = (BTreeMap::new(), world.borrow().tree().layout.two_scopes);
    // A line may need two people: each for the other's change, or for a push of unknown origin.
    let people = if setup.team_of_two { ["ann", "bob"] } else { ["cat", if is_production { "bob" } else { "ann" }] };
    note(&mut lines, seen);
    for _ in 0..MOST_COMMANDS {
        let Some((stack, offer)) = lines.pop_first() else { break };
        for by in people {
            let kind = Kind::Command { pull: Some(pull), by, offer: offer.clone() };
            let job = Job::at_the_tip(&mut world.borrow_mut(), kind);
            let seen = job.run(&world, &Cell::new(false)).await;
            let has_deployed = seen.states.contains(&(stack, State::Deployed));
            note(&mut lines, seen);
            if has_deployed {
                break;
            }
        }
        // A scope hears of another's deploys in its next run.
        if lines.is_empty() && two_scopes {
            note(&mut lines, clean_run(runner).await.1);
        }
    }
    let world = &mut *world.borrow_mut();
    if let Some(stack) = differing(world).into_iter().chain(lines.into_keys()).next() {
        world.violate("no dead end", format!("the offered lines do not settle {}", STACKS[stack]));
    }
}

/// Merges a pull request that changes no stack, with nothing in its way, and checks the views.
async fn clean_run(runner: &mut Runner) -> (usize, Seen) {
    let pull = runner.world.borrow_mut().propose("ann", Vec::new());
    runner.world.borrow_mut().merge(pull);
    let applies = runner.world.borrow().states.each_ref().map(|state| state.applies.len());
    let seen = runner.push("ann").run(&runner.world, &Cell::new(false)).await;
    truth::check(&runner.world, &seen, &applies).await;
    (pull, seen)
}

/// Keeps the newest line of each stack.
fn note(lines: &mut BTreeMap<usize, Offer>, seen: Seen) {
    for (stack, _) in seen.states.iter().filter(|(_, state)| !state.is_unresolved()) {
        lines.remove(stack);
    }
    lines.extend(seen.offers.into_iter().map(|offer| (offer.stack, offer)));
}

fn differing(world: &World) -> Vec<usize> {
    world.tree().layout.stacks().filter(|stack| !world.is_at_the_tip(*stack) && !world.is_beyond_us(*stack)).collect()
}

/// A stack that is reported as waiting behind another has that one's line. A removal waits behind its dependents'.
fn nothing_is_lost(world: &mut World, seen: &Seen) {
    let works = |offer: &Offer| tool::works(world, offer.stack, &offer.line);
    let has_line = |stack: &usize| seen.offers.iter().any(|offer| offer.stack == *stack && works(offer));
    let is_reported = |stack: &usize| seen.states.iter().any(|(of, state)| of == stack && state.is_unresolved());
    let is_behind = |stack: usize, other: usize| {
        // The dependent may have had its removal in this very run, and still need a repair.
        let goes_first = only_deletes(owed(world, other)) || only_deletes(last_applied(world, other));
        let is_removal_order = upstream(other).contains(&stack) && only_deletes(owed(world, stack)) && goes_first;
        let is_promoted = world.tree().layout.production && (stack, other) == (GUARDED, NET);
        (upstream(stack).contains(&other) || is_removal_order || is_promoted)
            && (is_reported(&stack) || world.waits(stack))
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

fn owed(world: &World, stack: usize) -> Option<Diff> {
    tool::plan(world, stack, world.tree(), Refresh::Off)
}

/// The diff of an apply that was completed at the tip.
fn last_applied(world: &World, stack: usize) -> Option<Diff> {
    let state = &world.states[stack];
    state.applies.last().copied().flatten().filter(|_| state.commit == world.tip)
}

fn only_deletes(diff: Option<Diff>) -> bool {
    diff.is_some_and(|diff| diff.changes_objects() && diff.objects.iter().flatten().all(|(_, new)| *new == 0))
}

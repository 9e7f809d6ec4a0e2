//! A busy day on which nothing goes wrong: how many reviewed merges of independent changes are refused all the same.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::{Instant, sleep_until};

use super::{
    github::Writer,
    jobs::{Job, Kind},
    layout::Layout,
    runner::{Fate, Runner, on_a_paused_clock},
    stacks::{MID, NET, OUTPUT_SLOT, SLOTS},
    tree::Edit,
    world::{Setup, World},
};

/// With so many on two stacks, about half overlap another. That is the upper end of what busy repositories have.
const PULLS_A_DAY: usize = 15;
const MINUTES_A_DAY: u64 = 8 * 60;
/// A job's init, each preview and each changed object then take up to a minute.
const SLOWNESS: u64 = 20;

#[derive(Debug, Default, Clone, Copy)]
pub struct Tally {
    pub merges: usize,
    /// Those that were open while another on their stack was merged.
    pub overlapping: usize,
    pub refused: usize,
    /// The previews that a later push did not repeat.
    pub kept: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Open,
    Amend(usize),
    Merge(usize),
}

/// A merge queue lands the pull requests that are ready within `batch_seconds` of each other in one push.
pub fn play(seed: u64, layout: Layout, batch_seconds: u64) -> Tally {
    let mut random = fastrand::Rng::with_seed(seed);
    let setup = Setup { queued: true, slowness: SLOWNESS, ..Setup::default() };
    on_a_paused_clock(async {
        let mut runner = Runner::new(World::new(setup, layout, random.fork()));
        let (world, began) = (runner.world.clone(), Instant::now());
        let mut plan: BTreeSet<(u64, Step)> =
            (0..PULLS_A_DAY).map(|_| (random.u64(..MINUTES_A_DAY * 60), Step::Open)).collect();
        let (mut tally, mut overlapped, mut answered) = (Tally::default(), BTreeSet::new(), 0);
        while let Some((second, step)) = plan.pop_first() {
            sleep_until(began + Duration::from_secs(second)).await;
            confirm_what_was_refused(&mut runner, &mut answered);
            match step {
                Step::Open => {
                    let Some(edit) = independent_edit(&world.borrow(), &mut random) else { continue };
                    let pull = world.borrow_mut().propose("ann", vec![edit]);
                    runner.start(runner.preview(pull, Writer::Us), Fate::Finishes);
                    let lifetime = random.u64(10 * 60..120 * 60);
                    plan.insert((second + lifetime, Step::Merge(pull)));
                    if random.u8(..3) == 0 {
                        plan.insert((second + random.u64(..lifetime - 5 * 60), Step::Amend(pull)));
                    }
                }
                Step::Amend(pull) => {
                    world.borrow_mut().pulls[pull].pushes.push(Vec::new());
                    runner.start(runner.preview(pull, Writer::Us), Fate::Finishes);
                }
                Step::Merge(pull) => {
                    tally.merges += 1;
                    tally.overlapping += usize::from(overlapped.contains(&pull));
                    world.borrow_mut().merge(pull);
                    overlapped.extend(open_on_the_same_stack(&world.borrow(), pull));
                    if !plan.iter().any(|(at, step)| *at < second + batch_seconds && matches!(step, Step::Merge(_))) {
                        let job = runner.push("ann");
                        runner.start(job, Fate::Finishes);
                    }
                }
            }
        }
        runner.wait_for_all().await;
        let world = world.borrow();
        assert!(world.broken.is_empty(), "day {seed}:\n{}", world.story.join("\n"));
        let kept = world.events.iter().filter(|event| **event == "kept").count();
        Tally { refused: world.refused.len(), kept, ..tally }
    })
}

/// Creates or changes an object that no other pull request in flight touches. One change in ten deletes one.
fn independent_edit(world: &World, random: &mut fastrand::Rng) -> Option<Edit> {
    let stack = [NET, MID][random.usize(..2)];
    let code = world.tree().code[stack];
    let open = world.pulls.iter().filter(|pull| pull.merged.is_none()).flat_map(|pull| pull.edits());
    let taken: Vec<usize> = open
        .filter_map(|edit| match edit {
            Edit::Set { stack: of, slot, .. } if of == stack => Some(slot),
            _ => None,
        })
        .collect();
    let is_free =
        |slot: &usize| *slot != OUTPUT_SLOT && !taken.contains(slot) && world.states[stack].real[*slot] == code[*slot];
    let slot = random.choice((0..SLOTS).filter(is_free).collect::<Vec<_>>())?;
    let deletes = code[slot] > 0 && random.u8(..10) == 0;
    Some(Edit::Set { stack, slot, value: if deletes { 0 } else { code[slot] + 1 } })
}

fn open_on_the_same_stack(world: &World, merged: usize) -> Vec<usize> {
    let stack = |pull: usize| world.pulls[pull].pushes[0][0].stack();
    (0..world.pulls.len()).filter(|pull| world.pulls[*pull].merged.is_none() && stack(*pull) == stack(merged)).collect()
}

/// Somebody posts each line that has been offered, before the next thing happens.
fn confirm_what_was_refused(runner: &mut Runner, answered: &mut usize) {
    let offers = runner.world.borrow().offers[*answered..].to_vec();
    *answered += offers.len();
    for offer in offers {
        let job = Job::at_the_tip(&mut runner.world.borrow_mut(), Kind::Command { pull: None, by: "cat", offer });
        runner.start(job, Fate::Finishes);
    }
}

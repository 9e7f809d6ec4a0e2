//! Whether every merged change in an apply has passed its guards, by who really wrote, approved and confirmed what.
//!
//! A change is judged by the strictest of three settings: before it, after it, and at the commit that deploys.

use super::{
    layout::{Deploy, Entry},
    production,
    stacks::{APP, Diff, MID, NET, OUTPUT_SLOT, SLOTS, STACKS},
    tool::Tool,
    tree::Tree,
    world::{Approval, World},
};

/// A commit, or a forced push, that gave one slot a new value.
#[derive(Debug, Clone, Copy)]
pub struct Change {
    stack: usize,
    by: &'static str,
    /// A forced push has none.
    commit: Option<usize>,
    id: u64,
}

/// Which changes a stack is done with, and which are behind its output.
#[derive(Debug, Clone, Default)]
pub struct Provenance {
    /// Each commit at which an apply began or a deploy run found nothing to do, with the id of that preview.
    settled: Vec<(usize, u64)>,
    behind_output: Vec<Change>,
    output_since: u64,
    /// The id of the preview that the last apply began with.
    pub last_apply: u64,
}

impl Provenance {
    pub fn settle(&mut self, commit: usize, previewed: u64) {
        self.settled.push((commit, previewed));
    }

    pub fn settled_commits(&self) -> impl Iterator<Item = usize> {
        self.settled.iter().map(|(commit, _)| *commit)
    }

    fn has_settled_since(&self, id: u64) -> bool {
        self.settled.iter().any(|(_, previewed)| *previewed > id)
    }
}

/// Checks an apply as it begins.
pub fn check(world: &mut World, tool: &Tool<'_>, stack: usize, diff: Diff) {
    let is_commanded = tool.confirmer(stack, diff).is_some();
    let holds =
        |entry: Entry| entry.deploy == Deploy::OnRequest || (entry.deploy == Deploy::UnlessDestroy && diff.deletes());
    let mut is_held = holds(tool.tree.layout.entries[stack]);
    for slot in (0..SLOTS).filter(|slot| new_value(stack, diff, *slot).is_some()) {
        let mut own = changes_to(world, tool.commit, stack, slot);
        own.retain(|change| change.id < tool.job);
        for changes in [own, from_upstream(world, tool.commit, stack, diff, slot)] {
            let is_guarded = |change: &Change, by: &dyn Fn(Entry) -> bool| guards(world, tool, stack, change).any(by);
            // If several changes set the same value, it is enough that one of them may go out.
            let Some(newest) = changes.first() else { continue };
            is_held |= changes.iter().all(|it| it.stack == stack && is_guarded(it, &holds));
            if changes.iter().all(|it| is_guarded(it, &|entry| entry.require_approval)) {
                world.events.push(if newest.stack == stack { "needed consent" } else { "needed consent upstream" });
                if !changes.iter().any(|change| has_consent(world, change, stack, diff, slot)) {
                    world.violate("consent", format!("nobody else agreed to {newest:?} in {}", STACKS[stack]));
                }
            }
        }
    }
    if is_held && !is_commanded {
        world.violate("consent", format!("only a command may deploy that to {}", STACKS[stack]));
    }
}

/// The changes behind the output that a deploy of this commit gives the stack.
pub fn behind_output(world: &World, commit: usize, stack: usize) -> Vec<Change> {
    match stack {
        NET => changes_to(world, commit, NET, OUTPUT_SLOT),
        _ => world.states[NET].provenance.behind_output.clone(),
    }
}

pub fn note_output(world: &mut World, stack: usize, changes: Vec<Change>) {
    let since = world.next_id();
    let provenance = &mut world.states[stack].provenance;
    (provenance.behind_output, provenance.output_since) = (changes, since);
}

/// The value that the diff gives the slot. A stack's output counts as its output slot.
fn new_value(stack: usize, diff: Diff, slot: usize) -> Option<u8> {
    if slot == OUTPUT_SLOT && [NET, MID].contains(&stack) {
        diff.output
    } else {
        diff.objects[slot].map(|(_, new)| new)
    }
}

/// What the code says of the slot. Of its output slot, `app` says only whether it reads the output.
fn setting(tree: &Tree, stack: usize, slot: usize) -> Option<u8> {
    let value = tree.code[stack][slot];
    tree.layout.has(stack).then_some(if (stack, slot) == (APP, OUTPUT_SLOT) { value.min(1) } else { value })
}

/// The changes that gave the slot the value that it has at the commit, and that are yet to go out. Newest first.
fn changes_to(world: &World, commit: usize, stack: usize, slot: usize) -> Vec<Change> {
    let provenance = &world.states[stack].provenance;
    let value = |at: usize| setting(&world.commits[at].tree, stack, slot);
    let is_settled = |at: usize| at == 0 || provenance.settled.iter().any(|(later, _)| world.descends(*later, at));
    let base = world.line(commit).find(|at| is_settled(*at)).unwrap();
    let sets_it =
        |at: &usize| value(*at) == value(commit) && value(world.commits[*at].parent.unwrap()) != value(commit);
    let commits = world.line(commit).take_while(|at| *at != base && value(base) != value(commit)).filter(sets_it);
    let commits =
        commits.map(|at| Change { stack, by: world.commits[at].by, commit: Some(at), id: world.commits[at].id });
    let forced = world.pushes.iter().rev().filter(|push| {
        let sets_it = value(push.after) == value(commit) && value(push.before) != value(commit);
        let was_forced = !world.descends(push.after, push.before) && world.descends(commit, push.after);
        // If the push only took back what never deployed, then a change by hand or a failed apply has made the diff.
        let has_stayed = provenance.settled.iter().all(|(at, _)| world.descends(commit, *at));
        let changes_nothing = value(base) == value(commit) && (has_stayed || world.states[stack].tampered);
        sets_it && was_forced && !changes_nothing && !provenance.has_settled_since(push.id)
    });
    commits.chain(forced.map(|push| Change { stack, by: push.by, commit: None, id: push.id })).collect()
}

/// The changes to `net` that reach the slot through an output, unless the stack has had that output before.
fn from_upstream(world: &World, commit: usize, stack: usize, diff: Diff, slot: usize) -> Vec<Change> {
    let source = match (stack, slot) {
        (MID, OUTPUT_SLOT) if diff.output == Some(world.states[NET].output) => NET,
        (APP, OUTPUT_SLOT) if world.commits[commit].tree.code[APP][slot] > 0 => MID,
        _ => return Vec::new(),
    };
    let Provenance { behind_output, output_since, .. } = &world.states[source].provenance;
    let is_new = !world.states[stack].provenance.has_settled_since(*output_since);
    let is_current = stack == MID || new_value(stack, diff, slot) == Some(world.states[MID].output);
    // A stack that is added later brings all that it reads in a change of its own.
    let reaches = |at: usize| {
        let mut since = world.line(commit).take_while(|later| *later >= at);
        world.descends(commit, at) && since.all(|later| world.commits[later].tree.layout.has(stack))
    };
    let all_reach = behind_output.iter().all(|change| change.commit.is_some_and(reaches));
    if is_new && is_current && all_reach { behind_output.clone() } else { Vec::new() }
}

fn guards(world: &World, tool: &Tool<'_>, stack: usize, change: &Change) -> impl Iterator<Item = Entry> {
    // A loosened guard ends once its stack is up to date, even if the same change has yet to deploy to a dependency.
    let settled = &world.states[stack].provenance.settled;
    let has_ended = |at: &usize| change.stack != stack && settled.iter().any(|(later, _)| world.descends(*later, *at));
    let around =
        change.commit.filter(|at| !has_ended(at)).into_iter().flat_map(|at| [world.commits[at].parent.unwrap(), at]);
    around
        .filter(|at| !may_go_unseen(world, tool.commit, *at))
        .collect::<Vec<_>>()
        .into_iter()
        .chain([tool.commit])
        .map(move |at| world.commits[at].tree.layout.entries[stack])
        .filter(|entry| !entry.removed)
}

/// Direct pushes that one run reads together count as one change, so the config between two of them is seen only if
/// a run has worked at that commit.
fn may_go_unseen(world: &World, tip: usize, at: usize) -> bool {
    let is_direct = |commit: usize| commit != 0 && world.commits[commit].pull.is_none();
    let next = world.line(tip).find(|later| world.commits[*later].parent == Some(at));
    let has_had_a_run = world.states.iter().any(|state| state.provenance.settled_commits().any(|commit| commit == at));
    is_direct(at) && next.is_some_and(is_direct) && !has_had_a_run
}

/// Whether somebody other than its author approved its review, or agreed to this very diff. It also counts if they
/// approved or confirmed another diff that had the change's value, once the change was merged.
fn has_consent(world: &World, change: &Change, stack: usize, diff: Diff, slot: usize) -> bool {
    let is_other =
        |person: &str| person != change.by && person != "outsider" && production::is_approver(world, stack, person);
    let is_on_its_way = |of: usize| of == stack || (change.stack != stack && [NET, MID].contains(&of));
    let has_value =
        |of: usize, seen: Diff| is_on_its_way(of) && new_value(of, seen, slot) == new_value(stack, diff, slot);
    let own_pull = change.commit.and_then(|at| world.commits[at].pull);
    let approved = world.pulls.iter().enumerate().filter(|(_, pull)| pull.merged.is_some()).any(|(number, pull)| {
        let counts = |approval: &Approval| {
            let saw_review = |of: usize| pull.reviews_of(of).any(|shown| approval.saw.get(&of) == Some(&shown.diff));
            let is_since = pull.merged.is_some_and(|at| world.commits[at].id >= change.id);
            (own_pull == Some(number) && (saw_review(change.stack) || saw_review(stack)))
                || approval.saw.get(&stack) == Some(&diff)
                || (is_since && approval.saw.iter().any(|(of, seen)| has_value(*of, *seen)))
        };
        pull.approvals.iter().any(|approval| is_other(approval.by) && counts(approval))
    });
    // A command's consent to one hash outlives a revert of the change, but not an apply.
    let still_stands = |id: u64| world.states[stack].provenance.last_apply < id;
    let confirmed = world.commands.iter().filter(|command| is_other(command.by)).any(|command| {
        let (of, seen) = (command.offer.stack, command.offer.diff);
        (command.id > change.id && has_value(of, seen)) || ((of, seen) == (stack, diff) && still_stands(command.id))
    });
    approved || confirmed
}

//! The rules of a team that runs production, and whether an apply has kept them.
//!
//! Every stack is in a planned freeze for a while. `guarded` is promoted from `net` after a soak, and its approvers
//! are a team that has everybody but `ann`. People freeze and thaw all stacks, and a schedule resumes them.

use std::ops::Range;

use super::{
    stacks::{Diff, GUARDED, NET, STACKS},
    tool::Tool,
    world::World,
};

/// In seconds since the history began, as is the soak.
const PLANNED_FREEZE: Range<i64> = 60..100;
const SOAK: i64 = 20;
pub const CONFIG: &str = "freezes: [{from: '1970-01-01 00:01:00', to: '1970-01-01 00:01:40'}]\n";
/// After this long, neither of the two holds a stack any more.
pub const SECONDS_OF_HOLDS: u64 = 100;

/// What the checks must know of the past. Each id tells when something happened.
#[derive(Default)]
pub struct Past {
    /// Each freeze that a scope has confirmed: that scope, the id of the comment, and the id of the confirmation.
    pub freezes: Vec<(String, u64, u64)>,
    /// The id of the newest `thaw` comment.
    pub last_thaw: u64,
    /// The id and the second at which each apply of `net` was complete.
    pub source_deploys: Vec<(u64, i64)>,
}

pub fn settings_of_guarded(source: &str) -> String {
    format!(", promoteFrom: {source}, soak: {SOAK}s, approvers: [acme/platform]")
}

pub fn is_approver(world: &World, stack: usize, person: &str) -> bool {
    !(world.tree().layout.production && stack == GUARDED && person == "ann")
}

/// Checks an apply as it begins. `previewed` is the id of its preview.
pub fn check(world: &mut World, tool: &Tool<'_>, stack: usize, diff: Diff, previewed: u64) {
    if !tool.tree.layout.production {
        return;
    }
    let (now, past, confirmer) = (world.now().as_second(), &world.production, tool.confirmer(stack, diff));
    let is_frozen = past.freezes.iter().any(|(scope, comment, confirmed)| {
        scope == tool.tree.layout.scope_of(stack) && *confirmed < previewed && *comment > past.last_thaw
    });
    let is_soaking = past.source_deploys.iter().any(|(id, second)| *id < tool.began && now < second + SOAK);
    let rules = [
        (PLANNED_FREEZE.contains(&now), "is in a planned freeze"),
        (is_frozen, "is frozen"),
        (stack == GUARDED && !has_source_had_its_turn(world, tool.commit), "is ahead of its source"),
        (stack == GUARDED && is_soaking && confirmer.is_none(), "has not waited for the soak"),
        (confirmer.is_some_and(|by| !is_approver(world, stack, by)), "was not confirmed by an approver"),
    ];
    world.events.extend((stack == GUARDED).then_some("promoted"));
    if let Some((_, what)) = rules.into_iter().find(|(is_broken, _)| *is_broken) {
        world.violate("holds", format!("{} {what}", STACKS[stack]));
    }
}

/// Whether some run has applied `net`, or found it up to date, with the code that it has at the commit or with later code.
fn has_source_had_its_turn(world: &World, commit: usize) -> bool {
    let code = |at: usize| world.commits[at].tree.code[NET];
    let mut settled = world.states[NET].provenance.settled_commits().chain([0]);
    settled.any(|at| code(at) == code(commit) || world.descends(at, commit) || !world.descends(commit, at))
}

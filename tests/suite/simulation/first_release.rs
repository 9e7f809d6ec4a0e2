//! The start of a history under the first release: its records and its marks, written as it wrote them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::{Value, json};
use sluiceway::core::{
    diff::Refresh,
    ids::LogRecordId,
    ledger::{LogRecord, RecordBody},
    packed,
    review::Comment,
};

use super::{
    github::{head_name, name},
    stacks::{Diff, GUARDED, MANUAL, OUTPUT_SLOT, SLOTS, STACKS, upstream},
    tool,
    tree::Edit,
    world::{Shown, World},
};

/// By stack, the state and the pull requests that a finished mark lists.
type Open = BTreeMap<usize, (&'static str, Vec<usize>)>;

/// Leaves some merges deployed, some stacks open, a pull request open, and maybe a run that crashed.
pub async fn begin(world: &mut World) {
    world.events.push("upgraded");
    let mut open = Open::new();
    let merges = world.random.usize(1..4);
    for index in 0..=merges {
        let edit = |_| Edit::Set {
            stack: world.random.usize(..STACKS.len()),
            slot: world.random.usize(..OUTPUT_SLOT),
            value: world.random.u8(1..3),
        };
        let edits = (0..3).map(edit).collect();
        let pull = world.propose("ann", edits);
        review(world, pull);
        tokio::time::sleep(Duration::from_secs(10)).await;
        if index < merges {
            let crashes = index + 1 == merges && world.random.u8(..3) == 0;
            world.merge(pull);
            run(world, pull, &mut open, crashes);
        }
    }
}

fn review(world: &mut World, pull: usize) {
    let (edits, now) = (world.pulls[pull].edits(), world.now());
    let tree = world.tree().with(&edits);
    let mut entries = BTreeMap::new();
    for stack in edits.iter().filter_map(Edit::stack).collect::<BTreeSet<_>>() {
        let diff = tool::plan(world, stack, &tree, Refresh::Off).unwrap();
        let preview = tool::fold(world, STACKS[stack], diff);
        let state = if preview.diff.is_empty() { "in-sync" } else { "pending" };
        entries.insert(STACKS[stack], json!({"id": STACKS[stack], "state": state, "code": preview.older_hash}));
        world.pulls[pull].show(Shown {
            stack,
            scope: "",
            head: 0,
            diff,
            spent_by: None,
            covers_outputs: false,
            has_unknown_output: false,
        });
    }
    let record = json!({"scope": "", "head": head_name(pull, 0), "stacks": Vec::from_iter(entries.into_values())});
    let body = format!("<!-- sluiceway:review v1 {} -->", packed::pack(&record));
    let comment =
        Comment { id: world.next_id(), url: String::new(), body, ours: true, edited_by_other: false, written_at: now };
    world.pulls[pull].comments.push(comment);
}

fn run(world: &mut World, pull: usize, open: &mut Open, crashes: bool) {
    let claimed: Vec<usize> = world.pulls[pull].last_shown.keys().copied().collect();
    let stacks: Vec<&str> = claimed.iter().map(|stack| STACKS[*stack]).collect();
    let started = mark(world, json!({"mark": "started", "from": name(world.tip - 1), "stacks": stacks}));
    if crashes {
        return;
    }
    for stack in claimed {
        let diff = world.pulls[pull].last_shown[&stack];
        let state = match stack {
            _ if !diff.changes_objects() && !diff.restless => None,
            _ if upstream(stack).iter().any(|dependency| open.contains_key(dependency)) => Some("blocked"),
            MANUAL => Some("held"),
            GUARDED => Some("unreviewed"),
            _ => apply(world, pull, stack, diff),
        };
        let mut pulls = open.remove(&stack).map(|(_, pulls)| pulls).unwrap_or_default();
        pulls.push(pull);
        open.extend(state.map(|state| (stack, (state, pulls))));
    }
    let listed =
        open.iter().map(|(stack, (state, pulls))| json!({"id": STACKS[*stack], "state": state, "pulls": pulls}));
    mark(world, json!({"mark": "finished", "started": started, "open": listed.collect::<Value>()}));
}

/// Gives the state of an apply that failed.
fn apply(world: &mut World, pull: usize, stack: usize, diff: Diff) -> Option<&'static str> {
    let fails = world.random.u8(..4) == 0;
    world.pulls[pull].spend(stack, 0);
    let state = &mut world.states[stack];
    state.provenance.settle(world.tip, 0);
    state.commit = world.tip;
    state.applies.push((!fails).then_some(diff));
    if fails {
        return Some("failed");
    }
    for (slot, (_, new)) in (0..SLOTS).filter_map(|slot| Some((slot, diff.objects[slot]?))) {
        (state.recorded[slot], state.real[slot]) = (new, new);
    }
    None
}

fn mark(world: &mut World, mut payload: Value) -> LogRecordId {
    (payload["version"], payload["branch"]) = (json!(1), json!("main"));
    world.tell(format!("the first release marks c{}: {payload}", world.tip));
    let (id, body) = (LogRecordId(world.next_id()), RecordBody::from_payload(&payload, "main").unwrap());
    world.marks.push((String::new(), LogRecord { id, commit: name(world.tip), created_at: world.now(), body }));
    id
}

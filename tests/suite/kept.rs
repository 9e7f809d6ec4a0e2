//! What a comment stores for a later push, and for how long that holds.

use jiff::{SignedDuration, Timestamp};
use sluiceway::core::{
    diff::{Digest, FingerprintMode, ObjectValues, Op, ParsedPlan},
    ids::{PullNumber, StackId},
    outcome::Outcome,
    review::{
        Pull, ReviewRecord,
        chain::Chain,
        kept::{EarlierPreview, Kept, Provenance, Provenances},
        stored_previews,
    },
    stack::{Scope, Shard},
};

use crate::{
    helpers::{change, dir_with, open, preview_of},
    layouts::s3,
};

fn provenance(hours: i64) -> Provenance {
    let at = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hours);
    Provenance { inputs: Digest::default(), setup: None, commit: "c".into(), at }
}

fn creating(id: &str, objects: usize) -> Outcome {
    let mut plan = ParsedPlan::default();
    for number in 0..objects {
        let name = sluiceway::core::diff::hash::of_text(&number.to_string()).to_string();
        plan.changes.push(change("t", &name, Op::Create));
        plan.values.insert(&format!("t.{name}"), ObjectValues::default());
    }
    Outcome::previewed(&id.into(), Ok(preview_of(id, plan, &FingerprintMode::Unkeyed)))
}

fn record_of(outcomes: &[Outcome], room: usize) -> ReviewRecord {
    let pull = Pull {
        number: PullNumber(1),
        author: None,
        head: "c".into(),
        target: "main".into(),
        from_fork: false,
        open: true,
        merged_at: None,
        merge_commit: None,
        merged_by: None,
    };
    ReviewRecord::new(&Scope::default(), &pull, None, outcomes, None, room)
}

#[test]
fn hundreds_of_stacks_fit_and_one_whose_diff_is_too_large_is_left_out() {
    let mut outcomes = Vec::from_iter((0..300).map(|number| creating(&format!("live/s{number:03}"), 5)));
    outcomes.push(creating("large", 5000));
    let with_own_inputs =
        |outcome: &Outcome| Provenance { inputs: outcome.preview().unwrap().hash.changes, ..provenance(0) };
    let provenances =
        Provenances::from_iter(outcomes.iter().map(|outcome| (outcome.id.clone(), with_own_inputs(outcome))));
    let marker = stored_previews::encode(&provenances, &outcomes, 20 * 1024);
    assert!(marker.len() <= 20 * 1024);

    // A record without room has fewer digests. The restored previews must match it all the same.
    for record in [usize::MAX, 0].map(|room| record_of(&outcomes, room)) {
        let restored = stored_previews::decode(&(record.encode() + &marker), &record);
        assert_eq!(restored.len(), 300);
        for outcome in &outcomes[..300] {
            let (original, kept) = (outcome.preview().unwrap(), restored[&outcome.id].preview.clone().unwrap());
            assert_eq!((&kept.diff, kept.hash, kept.sum), (&original.diff, original.hash, original.sum));
            let again = record_of(&[Outcome::previewed(&outcome.id, Ok(kept))], usize::MAX);
            assert!(again.reviewed_diff(&again.stacks[0]).unwrap().matches_exactly(original));
        }
    }
    let of_other_diffs = record_of(&[creating("live/s000", 6)], usize::MAX);
    assert!(stored_previews::decode(&(of_other_diffs.encode() + &marker), &of_other_diffs).is_empty());
}

#[test]
fn a_preview_is_kept_for_a_day() {
    let dir = dir_with(&[("a/main.tf", s3("a")), ("sluiceway.yaml", "stacks: [{path: a, tool: tofu}]".to_owned())]);
    let (project, id) = (open(dir.path()).unwrap(), StackId::from("a"));
    let is_kept_after = |hours| {
        let earlier = EarlierPreview { provenance: provenance(0), preview: creating("a", 1).preview().cloned() };
        let chain = Chain { catalog: &project.catalog, scope: &Scope::default() };
        let kept = Kept::choose(chain, [(id.clone(), provenance(hours))].into(), [(id.clone(), earlier)].into());
        kept.has(&project.catalog.stacks()[0])
    };
    assert_eq!([24, 25].map(is_kept_after), [true, false]);
}

#[test]
fn scattered_shares_hold_each_stack_once_and_split_a_run_of_neighbours() {
    let files = Vec::from_iter((0..103).map(|number| (format!("s{number:03}/main.tf"), String::new())));
    let config = ("sluiceway.yaml".to_owned(), "stacks: [{path: 's*', tool: tofu}]".to_owned());
    let project = open(dir_with(&[files, vec![config]].concat()).path()).unwrap();
    let all = Vec::from_iter(project.catalog.stacks());
    for total in [1, 2, 3, 7, 200] {
        let shares = Vec::from_iter((1..=total).map(|index| Shard { index, total }.scattered_share(&all)));
        let mut ids = Vec::from_iter(shares.iter().flatten().map(|stack| stack.id.as_str()));
        ids.sort_unstable();
        assert_eq!(ids, Vec::from_iter(project.catalog.ids()));
        let of_first_forty = shares.iter().map(|share| share.iter().filter(|it| it.id.as_str() < "s040").count());
        assert!(of_first_forty.max().unwrap() <= 40 / total + 5);
    }
}

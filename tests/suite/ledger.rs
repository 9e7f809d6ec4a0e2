//! Events that a stalled run stores late. These orders are too rare for the short simulation to reach.

use serde_json::{Value, json};
use sluiceway::core::{
    ids::StackId,
    ledger::{Event, EventBatch, Ledger, RecordBody, RunPhase, UndeployedChange},
    limits,
    review::NoReviewReason,
};

fn point(letter: &str, position: i64) -> Value {
    json!({ "commit": letter.repeat(40), "position": position })
}

fn landing(after: &Value, head: &Value, owed: &Value, rewritten: bool) -> Value {
    json!({ "landed": {
        "after": after["commit"], "afterPosition": after["position"], "head": head, "owed": owed, "rewritten": rewritten,
    } })
}

fn fold(head: &Value, events: &[Value]) -> Ledger {
    let mut ledger: Ledger = serde_json::from_value(json!({ "head": head })).unwrap();
    for event in events {
        ledger.apply(&serde_json::from_value(event.clone()).unwrap(), jiff::Timestamp::UNIX_EPOCH);
    }
    ledger
}

#[test]
fn a_landing_does_not_count_once_a_forced_push_has_brought_its_head_back() {
    let (first, second, first_again) = (point("a", 1), point("b", 2), point("a", 3));
    let onward = landing(&first, &second, &json!({}), false);
    let forced_back = landing(&second, &first_again, &json!({}), true);
    assert_eq!(json!(fold(&first, &[onward.clone(), forced_back, onward]).head), first_again);
}

#[test]
fn a_push_that_is_read_again_does_not_bring_back_a_review_that_a_forced_push_took() {
    let (first, merge) = (point("a", 1), point("b", 2));
    let owed = json!({ "app": [{
        "position": 2, "commit": merge["commit"], "pull": { "number": 7 }, "direct": true,
        "review": { "shown": { "code": "5d78c49d62f492d6-d14075c636685bea", "version": "2", "hadChanges": true } },
    }] });
    let merged = landing(&first, &merge, &owed, false);
    let forced_back = landing(&merge, &point("a", 3), &json!({}), true);
    let reread = json!({ "reread": { "after": 1, "owed": owed } });
    let review_after = |events: &[Value]| fold(&first, events).history(&"app".into()).undeployed_at(3).remove(0).review;

    assert!(review_after(&[merged.clone(), reread.clone()]).is_ok());
    assert_eq!(review_after(&[merged, forced_back, reread]), Err(NoReviewReason::ForcedPush));
}

fn change(position: i64, author: &str, is_reviewed: bool) -> Value {
    let code = format!("{position:016x}-d14075c636685bea");
    let shown = json!({ "shown": { "code": code, "version": "2", "hadChanges": true, "toolVersion": "1.11.5" } });
    let review = if is_reviewed { shown } else { json!({ "gap": "no-comment" }) };
    let pull = json!({ "number": position, "author": author });
    json!({ "position": position, "commit": format!("{position:040x}"), "pull": pull, "direct": true, "review": review })
}

#[test]
fn a_long_held_stack_forgets_old_changes_but_no_author_and_no_missing_review() {
    let author = |position| if position == 40 { "bob" } else { "ann" };
    let changes: Vec<Value> = (1..=175).map(|position| change(position, author(position), position != 90)).collect();
    let mut ledger =
        fold(&point("a", 0), &[landing(&point("a", 0), &point("b", 175), &json!({ "app": changes }), false)]);
    ledger.prune(|_| false);
    let kept: Vec<i64> =
        ledger.history(&"app".into()).undeployed_at(175).iter().map(|change| change.position).collect();
    assert_eq!(kept, [1, 40, 90].into_iter().chain(155..=175).collect::<Vec<_>>());
}

#[test]
fn a_record_of_200_stacks_with_175_changes_each_is_read_back() {
    let one =
        serde_json::from_value::<Vec<UndeployedChange>>((1..=175).map(|at| change(at, "somebody", true)).collect());
    let one = one.unwrap();
    let changes = (0..200).map(|number| (StackId::new(&format!("stacks/{number}"), None), one.clone())).collect();
    let events = vec![Event::Reread { after: 0, changes }];
    let batch = EventBatch { phase: RunPhase::Started, position: 175, covers: Vec::new(), snapshot: None, events };
    assert!(serde_json::to_vec(&batch).unwrap().len() > limits::RECORD_BYTES);
    let payload = batch.to_payload("main").unwrap();
    assert!(RecordBody::from_payload(&payload, "main") == Some(RecordBody::Events(batch.into())));
}

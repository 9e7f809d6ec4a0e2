//! Events that a stalled run stores late. These orders are too rare for the short simulation to reach.

use serde_json::{Value, json};
use sluiceway::core::{ledger::Ledger, review::Gap};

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
    let review_after = |events: &[Value]| fold(&first, events).account(&"app".into()).owed_at(3).remove(0).review;

    assert!(review_after(&[merged.clone(), reread.clone()]).is_ok());
    assert_eq!(review_after(&[merged, forced_back, reread]), Err(Gap::ForcedPush));
}

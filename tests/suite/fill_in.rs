//! What a real plan may make of a preview that had unknown outputs.

use serde_json::{Value, json};
use sluiceway::core::{
    diff::{FingerprintMode, Preview, fill_in::fills_in},
    stack::Settings,
};

use crate::helpers::{fold, rules};

/// `after` may have "?" for an unknown value of `v`. Without `actions` the plan is empty.
fn plan(actions: &str, after: Value) -> Preview {
    let actions: Vec<&str> = actions.split_whitespace().collect();
    let before = if actions == ["create"] { Value::Null } else { json!({"id": "old", "v": 0, "w": 0}) };
    let mut change = json!({"actions": actions, "before": before, "after": after, "after_unknown": {}});
    if after["v"] == "?" {
        change["after"].as_object_mut().unwrap().remove("v");
        change["after_unknown"]["v"] = json!(true);
    }
    let resources =
        Vec::from_iter((!actions.is_empty()).then(|| json!({"address": "t.a", "type": "t", "change": change})));
    let document = json!({"format_version": "1.2", "resource_changes": resources}).to_string();
    let rules = rules(FingerprintMode::Unkeyed, &[], &[]).with_outlines(&Settings::default());
    fold("opentofu", "s", &document, &rules).unwrap()
}

#[test]
fn a_change_may_turn_out_to_be_less_and_never_more() {
    let order = ["", "update", "delete create"];
    for (shown_rank, shown) in order.into_iter().enumerate() {
        for (real_rank, real) in order.into_iter().enumerate() {
            let [shown_plan, real_plan] =
                [(shown, json!("?")), (real, json!(1))].map(|(op, v)| plan(op, json!({"id": "old", "v": v, "w": 0})));
            assert_eq!(fills_in(&real_plan, &shown_plan), real_rank <= shown_rank, "{shown:?} as {real:?}");
        }
    }
    assert!(!fills_in(&plan("", json!({})), &plan("create", json!({"v": "?"}))));
    assert!(!fills_in(&plan("delete", Value::Null), &plan("delete create", json!({"v": "?"}))));
}

#[test]
fn every_known_value_must_be_equal() {
    for op in ["create", "update", "delete create"] {
        let shown = plan(op, json!({"id": "old", "v": "?", "w": 1}));
        assert!(fills_in(&plan(op, json!({"id": "old", "v": [5, 6], "w": 1})), &shown), "{op}");
        assert!(!fills_in(&plan(op, json!({"id": "old", "v": 5, "w": 2})), &shown), "{op}");
        assert!(!fills_in(&plan(op, json!({"id": "old", "v": 5, "w": 1, "more": 1})), &shown), "{op}");
    }
}

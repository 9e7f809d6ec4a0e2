//! What a real plan may make of a preview that had unknown outputs.

use serde_json::{Value, json};
use sluiceway::core::{
    diff::{FingerprintMode, Preview, fill_in::fills_in},
    stack::Settings,
};

use crate::helpers::{fold, rules};

/// Replaces each "?" in the value by null, and gives the plan's mask of those places.
fn take_unknowns(value: &mut Value) -> Value {
    match value {
        Value::Array(items) => items.iter_mut().map(take_unknowns).collect(),
        Value::Object(members) => members.iter_mut().map(|(key, it)| (key.clone(), take_unknowns(it))).collect(),
        _ => json!(*value == "?" && value.take().is_string()),
    }
}

/// `after` may have "?" for an unknown value. Without `actions` the plan is empty.
fn plan(actions: &str, mut after: Value) -> Preview {
    let actions: Vec<&str> = actions.split_whitespace().collect();
    let before = if actions == ["create"] { Value::Null } else { json!({"id": "old", "v": 0, "w": 0}) };
    let unknown = take_unknowns(&mut after);
    let change = json!({"actions": actions, "before": before, "after": after, "after_unknown": unknown});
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

#[test]
fn only_the_unknown_members_of_a_list_may_move_and_each_becomes_at_most_one() {
    let (a, b) = (|value: Value| json!({"k": "a", "v": value}), |value: Value| json!({"k": "b", "v": value}));
    let cases = [
        (json!(["b", "d", "?"]), json!(["a", "b", "d"]), true),
        (json!(["b", "d", "?"]), json!(["b", "d"]), true),
        (json!(["?", a("?".into())]), json!([a(1.into()), b(1.into())]), true),
        (json!(["b", "d", "?"]), json!(["d", "b", "a"]), false),
        (json!(["b", "d", "?"]), json!(["a", "b", "c"]), false),
        (json!(["b", "b", "?"]), json!(["b", "c", "d"]), false),
        (json!([a("?".into()), b("?".into()), b("?".into())]), json!([a(1.into()), a(2.into()), b(1.into())]), false),
    ];
    for (shown, real, fits) in cases {
        let [shown_plan, real_plan] = [&shown, &real].map(|list| plan("create", json!({"v": list})));
        assert_eq!(fills_in(&real_plan, &shown_plan), fits, "{shown} as {real}");
    }
}

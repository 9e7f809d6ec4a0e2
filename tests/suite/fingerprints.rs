//! What the fingerprint covers, what it leaves out, and that it adds up.

use serde_json::{Value, json};
use sluiceway::core::diff::{Digest, FingerprintMode, ValueRules};

use crate::helpers::{fold, keyed, rules};

fn resource(address: &str, change: Value) -> Value {
    json!({"address": address, "mode": "managed", "type": "t", "change": change})
}

fn under(rules: &ValueRules, mut plan: Value) -> Option<Digest> {
    plan["format_version"] = json!("1.2");
    fold("opentofu", "s", &plan.to_string(), rules).unwrap().hash.fingerprint
}

fn fingerprint(plan: Value) -> Digest {
    under(&rules(FingerprintMode::Unkeyed, &[], &[]), plan).unwrap()
}

fn of_change(change: Value) -> Digest {
    fingerprint(json!({"resource_changes": [resource("t.a", change)]}))
}

fn refers_to(references: &[&str]) -> Value {
    json!({"references": references})
}

/// A create of `address`, whose `after_unknown` is given, under this root module.
fn of_unknown(address: &str, unknown: Value, root_module: Value) -> Digest {
    let create = json!({"actions": ["create"], "after": {}, "after_unknown": unknown});
    fingerprint(json!({"resource_changes": [resource(address, create)], "configuration": {"root_module": root_module}}))
}

fn block(address: &str, expressions: Value) -> Value {
    json!({"address": address, "expressions": expressions})
}

#[test]
fn the_fingerprints_of_separate_changes_add_up_under_a_key_and_without() {
    let create = resource("t.a", json!({"actions": ["create"], "after": {"size": 1}}));
    let delete = resource("t.b", json!({"actions": ["delete"], "before": {"id": "b"}}));
    for mode in [FingerprintMode::Unkeyed, keyed()] {
        let of = |changes: Value| under(&rules(mode.clone(), &[], &[]), json!({"resource_changes": changes})).unwrap();
        assert_eq!(of(json!([create])) + of(json!([delete])), of(json!([create, delete])));
    }
}

#[test]
fn it_covers_the_id_of_what_is_destroyed_or_all_old_values_where_there_is_no_id() {
    let delete = |before: Value| of_change(json!({"actions": ["delete"], "before": before}));
    assert_ne!(delete(json!({"id": "one"})), delete(json!({"id": "two"})));
    assert_eq!(delete(json!({"id": "one", "tag": 1})), delete(json!({"id": "one", "tag": 2})));
    assert_ne!(delete(json!({"name": "one"})), delete(json!({"name": "two"})));

    let replace = |id: &str| {
        let (before, after) = (json!({"id": id, "size": 1}), json!({"size": 2}));
        of_change(
            json!({"actions": ["delete", "create"], "before": before, "after": after, "after_unknown": {"id": true}}),
        )
    };
    assert_ne!(replace("one"), replace("two"));
}

#[test]
fn it_covers_that_a_leaf_is_unknown() {
    let create =
        |unknown: Value| of_change(json!({"actions": ["create"], "after": {"tags": {}}, "after_unknown": unknown}));
    assert_ne!(create(json!({})), create(json!({"role": true})));
    assert_ne!(create(json!({"tags": {"a": true}})), create(json!({"tags": {"b": true}})));
}

#[test]
fn it_leaves_out_an_old_value_only_where_no_code_sets_the_new_one() {
    let update = |old: u32, expressions: Value| {
        let change = json!({"actions": ["update"], "before": {"x": old}, "after": {}, "after_unknown": {"x": true}});
        let root_module = json!({"resources": [block("t.a", expressions)]});
        fingerprint(
            json!({"resource_changes": [resource("t.a", change)], "configuration": {"root_module": root_module}}),
        )
    };
    assert_eq!(update(1, json!({})), update(2, json!({})));
    let set = json!({"x": refers_to(&["t.b.id"])});
    assert_ne!(update(1, set.clone()), update(2, set));
}

#[test]
fn it_covers_the_references_behind_an_unknown_leaf_and_no_other_attributes() {
    let with = |role: &str, other: &str| {
        let expressions = json!({"rule": [{"role": refers_to(&[role]), "other": refers_to(&[other])}]});
        of_unknown(
            "t.a[\"x.y]\"]",
            json!({"rule": [{"role": true}]}),
            json!({"resources": [block("t.a", expressions)]}),
        )
    };
    assert_ne!(with("t.reader.id", "t.c"), with("t.admin.id", "t.c"));
    assert_eq!(with("t.reader.id", "t.c"), with("t.reader.id", "t.d"));
}

#[test]
fn it_follows_a_reference_through_modules_for_each_and_data_sources() {
    let unknown = || json!({"role": true});
    let reading = |reference: &str| block("t.a", json!({"role": refers_to(&[reference])}));
    let through_variable = |given: Value| {
        let call = json!({"expressions": {"v": given}, "module": {"resources": [reading("var.v")]}});
        of_unknown("module.m[0].t.a", unknown(), json!({"module_calls": {"m": call}}))
    };
    assert_ne!(through_variable(refers_to(&["t.reader.id"])), through_variable(refers_to(&["t.admin.id"])));
    assert_ne!(through_variable(json!({"constant_value": 1})), through_variable(json!({"constant_value": 2})));

    for reference in ["module.m.out", "module.m"] {
        let through_output = |target: &str| {
            let call = json!({"module": {"outputs": {"out": {"expression": refers_to(&[target])}}}});
            of_unknown("t.a", unknown(), json!({"resources": [reading(reference)], "module_calls": {"m": call}}))
        };
        assert_ne!(through_output("t.reader.id"), through_output("t.admin.id"), "{reference}");
    }

    let through_each = |target: &str| {
        let mut own = reading("each.value");
        own["for_each_expression"] = refers_to(&[target]);
        of_unknown("t.a[\"k\"]", unknown(), json!({"resources": [own]}))
    };
    assert_ne!(through_each("t.readers"), through_each("t.admins"));

    let through_data = |action: &str| {
        let policy = block("data.policy.p", json!({"statement": [{"actions": {"constant_value": [action]}}]}));
        of_unknown("t.a", unknown(), json!({"resources": [reading("data.policy.p"), policy]}))
    };
    assert_ne!(through_data("s3:Get"), through_data("*"));
}

#[test]
fn changed_outputs_join_it_only_where_the_rules_say_so() {
    let plan = |value: u32| json!({"output_changes": {"url": {"actions": ["create"], "after": value}}});
    let covering = |ignore: &[&str]| ValueRules { covers_outputs: true, ..rules(keyed(), &[], ignore) };
    assert_eq!(under(&rules(keyed(), &[], &[]), plan(1)), None);
    assert_ne!(under(&covering(&[]), plan(1)), under(&covering(&[]), plan(2)));
    assert_eq!(under(&covering(&["outputs.url"]), plan(1)), under(&covering(&["outputs.url"]), plan(2)));
}

#[test]
fn for_pulumi_it_covers_the_id_of_what_is_deleted_and_where_an_unknown_input_comes_from() {
    let of_step = |mut step: Value| {
        step["urn"] = json!("urn:pulumi:dev::p::t:i:T::a");
        fold("pulumi", "s", &json!({"steps": [step]}).to_string(), &rules(keyed(), &[], &[])).unwrap().hash
    };
    let delete = |id: &str| of_step(json!({"op": "delete", "oldState": {"id": id}}));
    assert_ne!(delete("one"), delete("two"));

    let create = |source: &str| {
        let inputs = json!({"role": "04da6b54-80e4-46f7-96ec-b56ff0331ba9"});
        of_step(json!({"op": "create", "newState": {"inputs": inputs, "propertyDependencies": {"role": [source]}}}))
    };
    assert_ne!(create("urn:reader"), create("urn:admin"));
}

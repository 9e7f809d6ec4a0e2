//! What holds for every diff and every plan.

use proptest::prelude::*;
use serde_json::{Value, json};
use sluiceway::core::diff::{Change, Diff, Digest, FingerprintMode, hash};

use crate::helpers::{fold, keyed, plan, rules, seeded};

/// A replace has every field.
fn replace() -> impl Strategy<Value = Value> {
    (".{0,8}", ".{0,8}", ".{0,8}", prop::collection::btree_set("[a-z.\"]{1,4}", 2..5)).prop_map(|(type_name, name, from, keys)| {
        let keys: Vec<String> = keys.into_iter().collect();
        json!({"type": type_name, "name": name, "op": "replace", "tracking": "move", "previousAddress": from, "changedKeys": keys, "replaceKeys": [keys[0]]})
    })
}

fn changes() -> impl Strategy<Value = Vec<Value>> {
    prop::collection::btree_map(".{1,8}", replace(), 1..6).prop_map(|all| {
        let addressed = all.into_iter().map(|(address, mut change)| {
            change["address"] = json!(address);
            change
        });
        addressed.collect()
    })
}

fn hash(id: &str, changes: &[Value], drift: &[Value]) -> Digest {
    let list = |values: &[Value]| serde_json::from_value::<Vec<Change>>(json!(values)).unwrap();
    hash::of_diff(&Diff::new(&id.into(), list(changes), list(drift)).unwrap())
}

/// A value and its sensitive marks. All text and every key under a mark is a canary.
#[derive(Debug, Clone)]
enum Tree {
    Plain(u8),
    Secret(Value),
    List(Vec<Tree>),
    Map(Vec<(String, Tree)>),
}

fn tree() -> impl Strategy<Value = Tree> {
    let text = "CANARY-[ab]".prop_map(Value::from);
    let secret = text.prop_recursive(2, 6, 2, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("CANARY-KEY-[ab]", inner, 0..3).prop_map(|map| json!(map))
        ]
    });
    prop_oneof![(0..3_u8).prop_map(Tree::Plain), secret.prop_map(Tree::Secret)].prop_recursive(3, 16, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Tree::List),
            prop::collection::btree_map("[ab]", inner, 0..3).prop_map(|map| Tree::Map(map.into_iter().collect()))
        ]
    })
}

impl Tree {
    fn render(&self, plain: &dyn Fn(u8) -> Value, secret: &dyn Fn(&Value) -> Value) -> Value {
        match self {
            Self::Plain(number) => plain(*number),
            Self::Secret(value) => secret(value),
            Self::List(items) => items.iter().map(|item| item.render(plain, secret)).collect(),
            Self::Map(pairs) => pairs.iter().map(|(key, item)| (key.clone(), item.render(plain, secret))).collect(),
        }
    }

    fn value(&self) -> Value {
        json!({"a": self.render(&Value::from, &Value::clone)})
    }

    fn marks(&self) -> Value {
        json!({"a": self.render(&|_| json!(false), &|_| json!(true))})
    }
}

/// Every path into a value, also those below marks.
fn paths(value: &Value, prefix: &[Value]) -> Vec<Vec<Value>> {
    let children: Vec<(Value, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (json!(index), item)).collect(),
        Value::Object(pairs) => pairs.iter().map(|(key, item)| (json!(key), item)).collect(),
        _ => Vec::new(),
    };
    children
        .into_iter()
        .flat_map(|(step, item)| paths(item, &[prefix, &[step]].concat()))
        .chain([prefix.to_vec()])
        .collect()
}

fn replaced(old: &Tree, new: &Tree) -> String {
    let all = [paths(&old.value(), &[]), paths(&new.value(), &[])].concat();
    plan(
        json!({"actions": ["delete", "create"], "before": old.value(), "after": new.value(), "before_sensitive": old.marks(), "after_sensitive": new.marks(), "replace_paths": all}),
    )
}

const SHOW_ALL: [&str; 7] = ["a", "a.*", "a[*]", "a.*.*", "a[*].*", "a.*[*]", "a[*][*]"];

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn the_hash_ignores_order_and_values((original, mut other) in changes().prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle()))) {
        for change in &mut other {
            change["changedKeys"].as_array_mut().unwrap().reverse();
            change["values"] = json!([{"path": change["changedKeys"][0], "old": "1", "new": "2"}]);
        }
        prop_assert_eq!(hash("s", &original, &[]), hash("s", &other, &[]));
    }

    #[test]
    fn the_hash_changes_with_every_other_field(all in changes(), at: prop::sample::Index) {
        let (original, at) = (hash("s", &all, &[]), at.index(all.len()));
        let longer = |key: &str| json!({key: format!("{}-and-more", all[at][key].as_str().unwrap())});
        let keys = all[at]["changedKeys"].as_array().unwrap();
        let edits = [
            longer("address"), longer("type"), longer("name"), longer("previousAddress"),
            json!({"op": "update"}), json!({"op": "delete"}), json!({"op": "create"}), json!({"op": "none"}),
            json!({"tracking": "import", "previousAddress": null}), json!({"tracking": "forget", "previousAddress": null}), json!({"tracking": null, "previousAddress": null}),
            json!({"changedKeys": keys[..keys.len() - 1]}), json!({"replaceKeys": []}), json!({"replaceKeys": [keys[1]]}),
        ];
        let mut seen = vec![original, hash("t", &all, &[]), hash("s", &all[1..], &[]), hash("s", &all, &all[..1]), hash("s", &[], &all)];
        for edit in edits {
            let mut other = all.clone();
            other[at].as_object_mut().unwrap().extend(edit.as_object().unwrap().clone());
            seen.push(hash("s", &other, &[]));
        }
        prop_assert!(seen.iter().enumerate().all(|(index, hash)| !seen[..index].contains(hash)));
    }

    #[test]
    fn no_sensitive_value_or_key_survives_the_opentofu_fold(old in tree(), new in tree()) {
        for fingerprint_mode in [FingerprintMode::Unkeyed, keyed()] {
            let preview = fold("opentofu", "s", &replaced(&old, &new), &rules(fingerprint_mode, &SHOW_ALL, &[])).unwrap();
            prop_assert!(!format!("{preview:?}").contains("CANARY"), "{:?}", preview);
        }
    }

    #[test]
    fn without_a_key_the_fingerprint_does_not_depend_on_secrets(old in tree(), new in tree()) {
        let document = replaced(&old, &new);
        let code = |document: &str| fold("opentofu", "s", document, &rules(FingerprintMode::Unkeyed, &[], &[])).unwrap().hash;
        prop_assert_eq!(code(&document), code(&document.replace("CANARY", "OTHER")));
    }

    #[test]
    fn no_key_below_a_secret_survives_the_pulumi_fold(old in tree(), new in tree()) {
        let printed = |steps: &Vec<Value>| steps.iter().map(|step| match step.as_str() {
            Some(key) if key.contains('-') => format!("[\"{key}\"]"),
            Some(key) => format!(".{key}"),
            None => format!("[{step}]"),
        }).collect::<String>().trim_start_matches('.').to_owned();
        let all: Vec<String> = [paths(&old.value(), &[]), paths(&new.value(), &[])].concat().iter().map(printed).collect();
        let state = |tree: &Tree| json!({"inputs": {"a": tree.render(&Value::from, &|_| json!("[secret]"))}});
        let detailed: Value = all.iter().map(|path| (path.clone(), json!({}))).collect();
        let step = json!({"op": "replace", "urn": "urn:pulumi:s::p::t::n", "oldState": state(&old), "newState": state(&new), "detailedDiff": detailed, "replaceReasons": all});
        let preview = fold("pulumi", "s", &json!({"steps": [step]}).to_string(), &rules(FingerprintMode::Unkeyed, &SHOW_ALL, &[])).unwrap();
        prop_assert!(!format!("{preview:?}").contains("CANARY"), "{:?}", preview);
    }
}

//! The rules of both folds that no recording shows.

use serde_json::{Value, json};
use sluiceway::{
    adapters,
    core::{
        diff::{Diff, FingerprintMode, Key, Keys, Op, Pattern, Refresh, hash},
        failure::Reason,
    },
};

use crate::helpers::{change, fold, keyed, plan, rules, without_details};

fn changes(tool: &str, document: &str, show: &[&str]) -> Result<Value, Reason> {
    fold(tool, "s", document, &rules(FingerprintMode::Unkeyed, show, &[]))
        .map(|preview| json!(preview.diff.changes()))
        .map_err(|failure| failure.reason)
}

fn update(before: Value, after: Value) -> Value {
    json!({"actions": ["update"], "before": before, "after": after})
}

fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

fn step(op: &str, old: Value, new: Value, paths: &[&str]) -> Value {
    let detailed: Value = paths.iter().map(|path| ((*path).to_owned(), json!({"kind": "update"}))).collect();
    json!({"op": op, "urn": "urn:pulumi:dev::p::t:i:T::a", "oldState": {"inputs": old, "outputs": old}, "newState": {"inputs": new}, "detailedDiff": detailed})
}

fn steps(steps: &[Value]) -> String {
    json!({"steps": steps}).to_string()
}

#[test]
fn the_hash_is_that_of_the_documented_json() {
    let diff =
        Diff::new(&"net".into(), vec![change("a", "b", Op::Update(Keys::new(vec![Key::changed("x")])))], Vec::new())
            .unwrap();
    assert_eq!(hash::of_diff(&diff).to_string(), "5d78c49d62f492d6");
}

#[test]
fn actions_and_trackings_fold_by_the_table() {
    let folded = |change: Value, previous: &str| {
        let document = plan(change).replace("\"mode\"", &format!("\"previous_address\":\"{previous}\",\"mode\""));
        changes("opentofu", &document, &[]).map(|list| json!([list[0]["op"], list[0]["tracking"]]))
    };
    let imported = |actions: Value| json!({"actions": actions, "importing": {"id": "x"}});
    assert_eq!(folded(json!({"actions": ["create", "forget"]}), "t.a"), Ok(json!(["create", "forget"])));
    assert_eq!(folded(imported(json!(["forget", "create"])), "t.old"), Ok(json!(["create", "forget"])));
    assert_eq!(folded(imported(json!(["create", "delete"])), "t.old"), Ok(json!(["replace", "import"])));
    assert_eq!(folded(json!({"actions": ["no-op"]}), "t.a"), Ok(json!([null, null])));
    assert_eq!(folded(json!({"actions": ["open"]}), "t.a"), Err(Reason::UnknownStep));
    assert_eq!(folded(json!({"actions": []}), "t.a"), Err(Reason::UnknownStep));
}

#[test]
fn a_plan_that_is_not_whole_is_never_in_sync() {
    let one = json!({"address": "t.a", "type": "t", "change": {"actions": ["delete"]}});
    let whole = json!({"format_version": "1.2"}).to_string();
    for (document, reason) in [
        (json!({"format_version": "1.2", "action_invocations": [{}]}).to_string(), Reason::UnknownStep),
        (json!({"format_version": "1.2", "deferred_changes": [{}]}).to_string(), Reason::Unreadable),
        (json!({"format_version": "1.2", "resource_changes": [one, one]}).to_string(), Reason::Unreadable),
        (json!({"format_version": "1.2", "resource_changes": "CANARY-1"}).to_string(), Reason::Unreadable),
        (json!({"format_version": "2.0"}).to_string(), Reason::Unreadable),
        (json!({"format_version": "1.0", "values": {}}).to_string(), Reason::Unreadable),
        (format!("{whole}\n{whole}"), Reason::Unreadable),
        (format!("{{\"resource_changes\": [\n  {whole}"), Reason::Unreadable),
        (String::new(), Reason::Unreadable),
        ("[]".to_owned(), Reason::Unreadable),
    ] {
        let failure = fold("opentofu", "s", &document, &rules(FingerprintMode::Unkeyed, &[], &[])).unwrap_err();
        assert_eq!(failure.reason, reason, "{document}");
        assert!(!format!("{failure:?}").contains("CANARY"));
    }
    assert_eq!(
        changes("opentofu", &format!("[command] tofu\n{{\"@level\":\"info\"}}\n{whole}\n::debug::done"), &[]),
        Ok(json!([]))
    );
}

#[test]
fn numbers_compare_exactly_whatever_their_notation() {
    let keys = |old: &str, new: &str| {
        changes(
            "opentofu",
            &plan(update(json!({"n": "OLD"}), json!({"n": "NEW"}))).replace("\"OLD\"", old).replace("\"NEW\"", new),
            &[],
        )
        .unwrap()[0]["changedKeys"]
            .clone()
    };
    for (old, new) in [("100", "1e2"), ("1.50", "15E-1"), ("0", "-0.0"), ("\"\\u00e9\"", "\"é\"")] {
        assert_eq!(keys(old, new), json!([]), "{old} {new}");
    }
    for (old, new) in [
        ("9007199254740992", "9007199254740993"),
        ("1", "\"1\""),
        ("10", "1"),
        ("-1", "1"),
        ("[]", "{}"),
        ("1e400", "1e401"),
    ] {
        assert_eq!(keys(old, new), json!(["n"]), "{old} {new}");
    }
}

#[test]
fn the_root_is_never_a_path() {
    let marked =
        with(update(json!({"a": {"x": 1}, "b": 1}), json!({"a": {"x": 2}, "b": 1})), "after_sensitive", json!(true));
    assert_eq!(changes("opentofu", &plan(marked), &[]).unwrap()[0]["changedKeys"], json!(["a"]));
}

#[test]
fn values_show_only_where_they_are_listed_plain_and_no_secret() {
    let long = format!("{}{}", "a".repeat(30), "z".repeat(30));
    let before = json!({"size": 1, "gone": "x", "long": "", "lines": "a", "list": [1], "secret": "hunter22", "copy": "hunter22", "url": "", "later": 1, "unlisted": 1, "c": [{"image": "v1"}]});
    let after = json!({"size": 2, "long": long, "lines": "a\nb", "list": 3, "secret": "hunter33", "copy": "x", "url": "db://u:hunter33@h", "unlisted": 2, "c": [{"image": "v2"}]});
    let change = with(
        with(
            with(update(before, after), "after_unknown", json!({"later": true})),
            "after_sensitive",
            json!({"secret": true}),
        ),
        "before_sensitive",
        json!({"secret": true}),
    );
    let show = ["size", "gone", "long", "lines", "list", "secret", "copy", "url", "later", "c[*].image"];
    assert_eq!(
        changes("opentofu", &plan(change), &show).unwrap()[0]["values"],
        json!([
            {"path": "c[0].image", "old": "v1", "new": "v2"},
            {"path": "gone", "old": "x"},
            {"path": "long", "old": "", "new": format!("{}…{}", "a".repeat(20), "z".repeat(19))},
            {"path": "size", "old": "1", "new": "2"},
        ])
    );
}

#[test]
fn text_that_is_marked_anywhere_in_the_plan_is_not_shown() {
    let base: Value = serde_json::from_str(&plan(update(json!({"x": "a"}), json!({"x": "pw"})))).unwrap();
    let data = json!({"values": {"root_module": {"child_modules": [{"resources": [{"values": {"v": "pw"}, "sensitive_values": {"v": true}}]}]}}});
    let declared = json!({"root_module": {"variables": {"v": {"sensitive": true}}}});
    for document in [
        with(base.clone(), "prior_state", data),
        with(with(base.clone(), "variables", json!({"v": {"value": ["pw"]}})), "configuration", declared),
        with(
            base.clone(),
            "output_changes",
            json!({"o": {"actions": ["no-op"], "after": "pw", "after_sensitive": true}}),
        ),
    ] {
        assert_eq!(changes("opentofu", &document.to_string(), &["x"]).unwrap()[0]["values"], Value::Null);
    }
    assert_eq!(changes("opentofu", &base.to_string(), &["x"]).unwrap()[0]["values"][0]["new"], "pw");
}

#[test]
fn a_pattern_matches_a_whole_path_and_needs_a_name() {
    for (pattern, path, matches) in [
        ("size", "size", true),
        ("size", "disk.size", false),
        ("size", "size.gb", false),
        ("tags.*", "tags.team", true),
        ("tags.*", "tags.a.b", false),
        ("tags.*", "tags.", true),
        ("tags.*", "tags", false),
        ("tags[*]", "tags[\"cost-center\"]", true),
        ("*_type", "instance_type", true),
        ("a*b*c", "axxbyyc", true),
        ("a*a", "a", false),
        ("c[*].image", "c[10].image", true),
    ] {
        assert_eq!(Pattern::new(pattern).unwrap().matches(path), matches, "{pattern} {path}");
    }
    for pattern in ["**", "a.**", "*", "*.*", "*[*]", "*[0]", "[\"*\"]", ""] {
        assert!(Pattern::new(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn the_fingerprint_covers_what_it_should() {
    let differs = |fingerprint_mode: FingerprintMode, ignore: &[&str], change: &dyn Fn(i32) -> Value| {
        let [a, b] = [1, 2].map(|n| {
            fold("opentofu", "s", &plan(change(n)), &rules(fingerprint_mode.clone(), &[], ignore)).unwrap().hash
        });
        assert_eq!(a.changes, b.changes);
        a != b
    };
    let new = |n| update(json!({"v": 0}), json!({"v": n}));
    let secret = |n| with(new(n), "after_sensitive", json!({"v": true}));
    let secret_below =
        |n| with(update(json!({"v": null}), json!({"v": {"k": n}})), "after_sensitive", json!({"v": {"k": true}}));
    let created = |n| json!({"actions": ["create"], "after": {"a": [{"b": n}]}});
    assert!(differs(FingerprintMode::Unkeyed, &[], &new));
    assert!(differs(FingerprintMode::Unkeyed, &[], &|n| update(json!({"v": n}), json!({"v": 0}))));
    assert!(differs(FingerprintMode::Unkeyed, &[], &created));
    assert!(differs(
        FingerprintMode::Unkeyed,
        &[],
        &|n| json!({"actions": ["no-op"], "importing": {"id": format!("i-{n}")}})
    ));
    assert!(differs(
        FingerprintMode::Unkeyed,
        &[],
        &|n| json!({"actions": ["no-op"], "importing": {"identity": {"name": n}}})
    ));
    assert!(differs(keyed(), &[], &secret) && differs(keyed(), &[], &secret_below));
    assert!(!differs(FingerprintMode::Unkeyed, &[], &secret) && !differs(FingerprintMode::Unkeyed, &[], &secret_below));
    assert!(!differs(FingerprintMode::Unkeyed, &[], &|n| update(
        json!({"v": 0, "same": n}),
        json!({"v": 9, "same": n})
    )));
    assert!(
        !differs(keyed(), &["v"], &secret_below)
            && !differs(FingerprintMode::Unkeyed, &["a"], &created)
            && !differs(FingerprintMode::Unkeyed, &["a[*].b"], &created)
    );
    assert!(!differs(FingerprintMode::Unkeyed, &["m"], &|n| update(json!({"m": {"k": 0}}), json!({"m": {"k": n}}))));
    assert!(!differs(FingerprintMode::Off, &[], &new));

    let under = |fingerprint_mode| fold("opentofu", "s", &plan(new(1)), &rules(fingerprint_mode, &[], &[])).unwrap();
    assert_ne!(under(keyed()).hash, under(FingerprintMode::Keyed("another".into())).hash);
    assert!(
        under(FingerprintMode::Unkeyed).objects.is_empty() && under(FingerprintMode::Off).hash.fingerprint.is_none()
    );
}

#[test]
fn drift_is_read_only_after_a_refresh_and_has_no_values() {
    let drifted = json!({"address": "t.a", "type": "t", "change": update(json!({"v": 1}), json!({"v": 2}))});
    let document = json!({"format_version": "1.2", "resource_drift": [drifted]}).to_string();
    let drift = |refreshed| {
        let rules = rules(FingerprintMode::Unkeyed, &["v"], &[]);
        let folded = adapters::of(adapters::tool("tofu").unwrap()).parse_plan(&document, &rules, refreshed).unwrap();
        without_details(json!(folded.drift))
    };
    assert_eq!(drift(Refresh::Off), json!([]));
    assert_eq!(
        drift(Refresh::On),
        json!([{"address": "t.a", "type": "t", "name": "a", "op": "update", "changedKeys": ["v"], "replaceKeys": []}])
    );
}

#[test]
fn pulumi_steps_fold_by_the_table() {
    let (import, update) =
        (step("import", json!({}), json!({}), &[]), step("update", json!({"x": 1}), json!({"x": 2}), &["x"]));
    let both = changes("pulumi", &steps(&[import.clone(), update.clone()]), &["x"]).unwrap();
    assert_eq!(
        json!([both[0]["op"], both[0]["tracking"], both[0]["values"]]),
        json!(["update", "import", [{"path": "x", "old": "1", "new": "2"}]])
    );
    assert_eq!(changes("pulumi", &steps(&[update.clone(), update.clone()]), &[]), Err(Reason::Unreadable));
    assert_eq!(
        changes("pulumi", &steps(&[import, step("delete", json!({}), json!({}), &[])]), &[]),
        Err(Reason::Unreadable)
    );
    assert_eq!(
        changes("pulumi", &steps(&[step("create-replacement", json!({}), json!({}), &[])]), &[]),
        Err(Reason::UnknownStep)
    );
    assert_eq!(changes("pulumi", "{\"diagnostics\": []}", &[]), Err(Reason::Unreadable));
    assert_eq!(changes("pulumi", &format!("Installing a policy pack {{1/2}}\n{}", steps(&[])), &[]), Ok(json!([])));
}

#[test]
fn later_pulumi_versions_print_drift_as_a_step_before_its_repair() {
    let document =
        steps(&[step("delete", json!({"x": 1}), json!({}), &[]), step("create", json!({}), json!({"x": 1}), &[])]);
    let folded = adapters::of(adapters::tool("pulumi").unwrap())
        .parse_plan(&document, &rules(FingerprintMode::Unkeyed, &[], &[]), Refresh::On)
        .unwrap();
    assert_eq!((folded.drift[0].verb(), folded.changes[0].verb()), ("delete", "create"));
}

#[test]
fn a_providers_path_is_cut_at_a_secret_in_any_notation() {
    let inputs =
        json!({"data": "[secret]", "a.b": "[secret]", "list": [{"q\"": "[secret]"}], "database": {"name": "x"}});
    for (path, cut) in [
        ("data.CANARY", "data"),
        ("[\"data\"][\"CANARY\"]", "[\"data\"]"),
        (".data.CANARY", ".data"),
        ("a.b.CANARY", "a.b"),
        ("[\"a.b\"].CANARY", "[\"a.b\"]"),
        ("list[0][\"q\\\"\"].CANARY", "list[0][\"q\\\"\"]"),
        ("list.0.q\".CANARY", "list.0.q\""),
        ("database.name", "database.name"),
    ] {
        let document = steps(&[step("update", inputs.clone(), inputs.clone(), &[path])]);
        assert_eq!(changes("pulumi", &document, &[]).unwrap()[0]["changedKeys"], json!([cut]));
    }
}

#[test]
fn pulumi_values_are_fingerprinted_with_or_without_paths_and_secrets_never_show() {
    let code = |size: i32, paths: &[&str]| {
        fold(
            "pulumi",
            "s",
            &steps(&[step("update", json!({"size": 0}), json!({"size": size}), paths)]),
            &rules(FingerprintMode::Unkeyed, &[], &[]),
        )
        .unwrap()
        .hash
    };
    assert_ne!(code(1, &["size"]), code(2, &["size"]));
    assert_ne!(code(1, &[]), code(2, &[]));
    for hidden in ["[secret]", "04da6b54-80e4-46f7-96ec-b56ff0331ba9"] {
        let document = steps(&[step("update", json!({"x": "CANARY"}), json!({"x": hidden}), &["x"])]);
        assert_eq!(changes("pulumi", &document, &["x"]).unwrap()[0]["values"], Value::Null);
    }
}

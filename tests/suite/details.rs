//! A diff as people read it.

use proptest::prelude::*;
use serde_json::{Value, json};
use sluiceway::{
    adapters,
    core::{
        diff::{FingerprintMode, InFull, Pattern, Preview, Refresh, ValueRules},
        outcome::Outcome,
    },
    render::{
        Byline, Medium,
        result::StackEntry,
        review::{Notes, Previews},
    },
};

use crate::helpers::{fold, keyed, plan, rules, seeded};

fn listing(show: &[&str], in_full: &[&str]) -> ValueRules {
    let mut rules = rules(FingerprintMode::Unkeyed, show, &[]);
    let paths = in_full.iter().map(|path| Pattern::new(path).unwrap()).collect();
    rules.listed.in_full = vec![InFull { type_name: "t*".to_owned(), paths }];
    rules
}

fn comment(previews: &[Preview]) -> String {
    let outcomes: Vec<Outcome> =
        previews.iter().map(|one| Outcome::previewed(one.diff.stack_id(), Ok(one.clone()))).collect();
    let (notes, byline) = (Notes::default(), Byline::default());
    Previews { outcomes: &outcomes, catalog: None, notes: &notes, commit: None, for_merge: false, byline: &byline }
        .render(Medium::Comment(0))
}

fn rows_of(tool: &str, document: &str, rules: &ValueRules) -> String {
    let text = comment(&[fold(tool, "s", document, rules).unwrap()]);
    text.split("```diff\n").nth(1).unwrap().split("```").next().unwrap().to_owned()
}

fn update(before: Value, after: Value) -> String {
    plan(json!({"actions": ["update"], "before": before, "after": after}))
}

fn many(changes: impl Iterator<Item = Value>) -> String {
    let resource = |(index, change)| json!({"address": format!("t.a[{index}]"), "type": "t", "change": change});
    json!({"format_version": "1.2", "resource_changes": Vec::from_iter(changes.enumerate().map(resource))}).to_string()
}

fn rule(port: u16, range: &str, description: Value) -> Value {
    json!({"from_port": port, "to_port": port, "protocol": "tcp", "cidr_blocks": [range], "description": description})
}

#[test]
fn one_added_rule_is_one_added_rule_and_no_value_is_put_beside_anothers() {
    let (kept, also) = (rule(443, "10.0.0.0/8", json!("")), rule(8080, "10.1.0.0/16", json!("")));
    let after = json!({"ingress": [rule(22, "0.0.0.0/0", json!("")), rule(443, "10.0.0.0/8", Value::Null), also]});
    let document = update(json!({"ingress": [kept, also]}), after);
    let all = [listing(&[], &[]), listing(&["ingress[*].from_port"], &[]), listing(&[], &["ingress"])];
    insta::assert_snapshot!(all.map(|rules| rows_of("opentofu", &document, &rules)).join("\n"), @r#"
    ! update  t  a
                 ingress: 1 added

    ! update  t  a
                 ingress: 1 added
    +            ingress[0].from_port = 22

    ! update  t  a
                 ingress: 1 added
    +            ingress[0].cidr_blocks = ["0.0.0.0/0"]
    +            ingress[0].from_port = 22
    +            ingress[0].protocol = tcp
    +            ingress[0].to_port = 22
    "#);
}

#[test]
fn a_policy_is_shown_by_what_differs_inside_it_and_long_text_around_its_difference() {
    let policy =
        |action: &str| json!({"Statement": [{"Sid": "Read", "Action": [action], "Effect": "Allow"}]}).to_string();
    let script = |line: &str| format!("#!/bin/sh\n{}{line}\n{}", "before\n".repeat(9), "after\n".repeat(9));
    let long = |word: &str| format!("{}{word}{}", "a".repeat(200), "z".repeat(200));
    let object = |action, tag, line, word| json!({"policy": policy(action), "values": format!("image:\n  tag: {tag}\nsize: 1\n"), "script": script(line), "long": long(word)});
    let document = update(object("s3:GetObject", 1, "echo old", "old"), object("*", 2, "echo new", "new"));
    let rules = listing(&[], &["policy", "values", "script", "long"]);
    let whole = |action| {
        plan(json!({"actions": [action], "before": {"policy": policy("old")}, "after": {"policy": policy("new")}}))
    };
    insta::assert_snapshot!([document, whole("create"), whole("delete")].map(|one| rows_of("opentofu", &one, &rules)).join("\n"), @r#"
    ! update  t  a
                 long
    -              …aaaaaaaaaaaaaaaaaaaaaaaaoldzzzzzzzzzzzzzzzzzzzzzzzz…
    +              …aaaaaaaaaaaaaaaaaaaaaaaanewzzzzzzzzzzzzzzzzzzzzzzzz…
                 policy.Statement[0].Action[0]  s3:GetObject → *
                 script
                   before
                   before
    -              echo old
    +              echo new
                   after
                   after
                 values.image.tag  1 → 2

    + create  t  a
    +            policy.Statement[0].Action = ["new"]
    +            policy.Statement[0].Effect = Allow
    +            policy.Statement[0].Sid = Read

    - delete  t  a
    -            policy.Statement[0].Action = ["old"]
    -            policy.Statement[0].Effect = Allow
    -            policy.Statement[0].Sid = Read
    "#);
}

#[test]
fn paths_are_marked_and_what_is_only_recomputed_is_quiet() {
    let change = json!({
        "actions": ["delete", "create"], "replace_paths": [["zone"]],
        "before": {"id": "1", "arn": "1", "zone": "a", "peer": "1", "tags": {"old": "1"}, "order": [1, 2]},
        "after": {"zone": "b", "tags": {"new": "1"}, "order": [2, 1]},
        "after_unknown": {"id": true, "arn": true, "peer": true},
    });
    let mut document: Value = serde_json::from_str(&plan(change)).unwrap();
    let block = json!({"address": "t.a", "expressions": {"peer": {"references": ["t.b.id"]}}});
    document["configuration"] = json!({"root_module": {"resources": [block]}});
    document["output_changes"] = json!({"url": {"actions": ["create"]}, "same": {"actions": ["no-op"]}});
    insta::assert_snapshot!(rows_of("opentofu", &document.to_string(), &listing(&[], &[])), @r"
    - replace t  a
                 zone  (forces the replace)
                 order: reordered
                 peer: known after the deploy
    +            tags.new: added
    -            tags.old: removed
    #            recomputed: arn, id
    # outputs url (added)
    ");
}

#[test]
fn like_changes_fold_with_the_odd_ones_on_their_own_and_so_do_like_stacks() {
    let change = |index| {
        let after = match index {
            7 => json!({"tags": {"team": "other", "cost": "1"}}),
            12 => json!({"tags": {"team": "b", "cost": "1"}, "retention": 1}),
            _ => json!({"tags": {"team": "b", "cost": "1"}}),
        };
        json!({"actions": ["update"], "before": {"tags": {"team": "a"}}, "after": after})
    };
    let document = many((0..14).map(change));
    insta::assert_snapshot!(rows_of("opentofu", &document, &listing(&[], &[])), @r"
    ! update  t  a[7]  (other values than the rest)
    +            tags.cost: added
                 tags.team
    ! update  t  a[12]
    +            retention: added
    +            tags.cost: added
                 tags.team
    ! update  t  × 12: a[0], [1], [2], [3], [4], [5], [6], [8], [9], [10], [11], [13]
              the same in all 12:
    +            tags.cost: added
                 tags.team
    ");
    let text = comment(&["dev", "prod"].map(|id| fold("opentofu", id, &document, &listing(&[], &[])).unwrap()));
    assert!(
        text.contains("2 stacks alike (<code>dev</code>, <code>prod</code>)") && text.matches("```diff").count() == 1
    );
}

#[test]
fn pulumis_changes_are_described_in_the_same_way() {
    let (secret, unknown) = ("[secret]", "04da6b54-80e4-46f7-96ec-b56ff0331ba9");
    let provider = |version| format!("urn:pulumi:s::p::pulumi:providers:aws::default_{version}::id");
    let step = json!({
        "op": "update", "urn": "urn:pulumi:s::p::t::a", "diffReasons": ["rules", "token", "peer"],
        "oldState": {"inputs": {"rules": [{"port": 443}], "token": secret, "peer": "1"}, "provider": provider("6_1_0")},
        "newState": {"inputs": {"rules": [{"port": 22, "key": secret}, {"port": 443}], "token": secret, "peer": unknown}, "provider": provider("7_0_0")},
    });
    let (document, rules) = (json!({"steps": [step]}).to_string(), listing(&[], &["rules", "token", "peer"]));
    insta::assert_snapshot!(rows_of("pulumi", &document, &rules), @r"
    ! update  t  a
                 peer: known after the deploy
                 rules: 1 added
    +            rules[0].port = 22
                 token
    ");
    assert!(comment(&[fold("pulumi", "s", &document, &rules).unwrap()]).contains("`aws` goes from `6.1.0` to `7.0.0`"));
}

#[test]
fn drift_between_null_and_empty_is_none_and_the_first_releases_hash_still_has_it() {
    let drifted = |name: &str, after: Value| json!({"address": format!("t.{name}"), "type": "t", "change": {"actions": ["update"], "before": {"tags": null, "size": 1}, "after": after}});
    let with_drift = |drift: Value| {
        let document = json!({"format_version": "1.2", "resource_changes": [], "resource_drift": drift}).to_string();
        let folded =
            adapters::of(adapters::tool("opentofu").unwrap()).parse_plan(&document, &listing(&[], &[]), Refresh::On);
        Preview::new(&"s".into(), folded.unwrap(), &FingerprintMode::Unkeyed).unwrap()
    };
    let noisy =
        with_drift(json!([drifted("a", json!({"tags": {}, "size": 2})), drifted("b", json!({"tags": {}, "size": 1}))]));
    let quiet = with_drift(json!([drifted("a", json!({"tags": null, "size": 2}))]));
    assert_eq!((noisy.hash, noisy.diff.drift().len()), (quiet.hash, 1));
    assert_ne!(noisy.older_hash.changes, quiet.older_hash.changes);
}

#[test]
fn a_copy_of_a_sensitive_map_keeps_its_keys_to_itself() {
    let [old, new] = [json!({"CANARY-key": "1"}), json!({"CANARY-key": "2", "CANARY-more": "3"})];
    let marked = json!({"actions": ["update"], "before": {"input": old}, "after": {"input": new}, "before_sensitive": {"input": true}, "after_sensitive": {"input": true}});
    let copy = json!({"actions": ["delete", "create"], "before": {"copy": old}, "after": {"copy": new}, "replace_paths": [["copy", "CANARY-key"]]});
    let preview = fold("opentofu", "s", &many([marked, copy].into_iter()), &listing(&[], &["copy"])).unwrap();
    assert_eq!(Vec::from_iter(preview.diff.changes()[1].replace_keys()), ["copy"]);
    assert!(!everything_said(preview).contains("CANARY-"));
}

fn everything_said(preview: Preview) -> String {
    let paths = preview.by_path.differing(&Default::default()).concat();
    let outcome = Outcome::previewed(&"s".into(), Ok(preview.clone()));
    format!("{}{}{paths}", comment(&[preview]), json!(StackEntry::for_shard(&outcome)))
}

/// A value whose leaves start with the prefix, in lists, in maps, and inside JSON or YAML text.
fn value(prefix: &'static str) -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![Just(Value::Null), (0..4).prop_map(move |number| json!(format!("{prefix}{number}-value")))];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let map = || prop::collection::btree_map("[abc]", inner.clone(), 0..3).prop_map(|pairs| json!(pairs));
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            map(),
            map().prop_map(|map| json!(map.to_string())),
            map().prop_map(|map| json!(serde_yaml::to_string(&map).unwrap())),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn no_unlisted_or_marked_value_reaches_any_output(
        open in [value("open-"), value("open-")],
        unlisted in [value("CANARY-unlisted-"), value("CANARY-unlisted-")],
        marked in [value("CANARY-marked-"), value("CANARY-marked-")],
        copies in [value("CANARY-copied-"), value("CANARY-copied-")],
        action in prop::sample::select(vec!["create", "update", "delete"]),
    ) {
        let secrets: Vec<String> = (0..4).map(|number| format!("CANARY-copied-{number}-value")).collect();
        let side = |at: usize| json!({"open": open[at], "other": unlisted[at], "secret": marked[at], "mixed": [open[at], marked[at]], "copy": copies[at], "source": secrets});
        let marks = json!({"secret": true, "mixed": [false, true], "source": true});
        let document = plan(json!({"actions": [action], "before": side(0), "after": side(1), "before_sensitive": marks, "after_sensitive": marks}));
        let mut rules = listing(&["secret", "copy", "mixed[*]"], &["open", "secret", "mixed", "copy", "source"]);
        rules.fingerprint_mode = keyed();
        let said = everything_said(fold("opentofu", "s", &document, &rules).unwrap());
        prop_assert!(!said.contains("CANARY-"), "{said}");
        if action == "create" && open[1].to_string().contains("open-") {
            prop_assert!(said.contains("open-"), "{said}");
        }
    }
}

#[test]
fn a_new_pulumi_resource_does_not_show_an_input_that_becomes_a_secret_output() {
    let state = json!({"inputs": {"key": "CANARY", "size": "large"}, "additionalSecretOutputs": ["key"]});
    let document = json!({"steps": [{"op": "create", "urn": "urn:pulumi:s::p::t::a", "newState": state}]});
    let rows = rows_of("pulumi", &document.to_string(), &listing(&[], &["key", "size"]));
    assert!(rows.contains("large") && !rows.contains("CANARY"), "{rows}");
}

#[test]
fn the_rules_of_a_set_get_one_line_each_and_no_number() {
    let rule = |port: u16, range: &str| json!({"from_port": port, "cidr_blocks": [range], "self": false, "groups": [], "protocol": "tcp"});
    let before = json!({"ingress": [rule(443, "10.0.0.0/8"), rule(80, "10.0.0.0/8"), rule(25, "10.2.0.0/16")]});
    let to_itself = json!({"from_port": 0, "self": true});
    let after = json!({"ingress": [to_itself, rule(80, "10.0.0.0/8"), rule(443, "10.0.0.0/8"), rule(26, "10.2.0.0/16"), rule(22, "::/0")]});
    let document = update(before, after).replace("\"t\"", "\"aws_security_group\"");
    let mut rules = listing(&[], &["ingress"]);
    rules.listed.in_full[0].type_name = "*".to_owned();
    let rows = rows_of("opentofu", &document, &rules);
    insta::assert_snapshot!(rows.split_once('\n').unwrap().1, @r#"
                 ingress: 2 added
    +            ingress[] = { from_port = 0, self = true }
    +            ingress[] = { cidr_blocks = ["::/0"], from_port = 22, protocol = tcp }
                 ingress[].from_port  25 → 26
    "#);
}

#[test]
fn an_imports_id_is_shown_only_if_the_config_lists_id_and_it_is_not_sensitive() {
    let import = |marks: Value| {
        let object = json!({"id": "vpc-1234"});
        plan(
            json!({"actions": ["no-op"], "before": object, "after": object, "after_sensitive": marks, "importing": object}),
        )
    };
    let shows = |document: &str, rules: ValueRules| rows_of("opentofu", document, &rules).contains("id = vpc-1234");
    assert!(shows(&import(json!({})), listing(&["id"], &[])) && shows(&import(json!({})), listing(&[], &["id"])));
    assert!(!shows(&import(json!({})), listing(&["name"], &["tags"])));
    assert!(!shows(&import(json!({"id": true})), listing(&["id"], &["id"])));
}

/// A deep value is read with a table of its brackets, and a shallow one without. The hash is from before the table.
#[test]
fn a_deep_value_has_the_same_hash_as_ever_in_any_layout() {
    let nest =
        |leaf: Value| (0..12).fold(leaf, |inner, n| json!({"k\"]": [inner, "t}\\", 1.5, null], "n": n, "e": {}}));
    let marks = (0..12).fold(json!({"s": true}), |inner, _| json!({"k\"]": [inner, false]}));
    let (before, after) = (nest(json!({"a": 1, "s": "CANARY-1"})), nest(json!({"a": 2, "s": "CANARY-2"})));
    let change = json!({"actions": ["update"], "before": before, "after": after, "before_sensitive": marks, "after_sensitive": marks});
    let document =
        json!({"format_version": "1.2", "resource_changes": [{"address": "t.a", "type": "t", "change": change}]});
    for text in [document.to_string(), format!("{document:#}")] {
        let preview = fold("tofu", "s", &text, &listing(&[], &[])).unwrap();
        assert_eq!(preview.hash.to_string(), "064deb8596bd525a-b7f5bdf3c8fe2ae6");
    }
}

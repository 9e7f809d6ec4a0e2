//! A sensitive value is hidden in every usual encoding, and in encodings of encodings.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use proptest::prelude::*;
use serde_json::json;
use sluiceway::core::diff::{InFull, Pattern};
use sluiceway::project::Project;

use crate::helpers::{dir_with, fold, keyed, open, plan, rules, seeded};

const ENCODINGS: &[fn(&str) -> String] = &[
    |text| json!({"k": text}).to_string(),
    // Go's JSON.
    |text| json!(text).to_string().replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e"),
    // Python's JSON.
    |text| {
        let unit = |unit: u16| if unit < 127 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
        json!(text).to_string().encode_utf16().map(unit).collect()
    },
    // Rego's `%v` and `%q`.
    |text| json!(text).to_string().replace("\\u0001", "\\x01").replace('😀', "\\U0001f600"),
    |text| url::form_urlencoded::byte_serialize(text.as_bytes()).collect(),
    |text| percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string(),
    |text| BASE64_STANDARD.encode(text),
    |text| BASE64_STANDARD.encode(format!(":{text}.")),
    |text| BASE64_URL_SAFE_NO_PAD.encode(format!("a:{text}")),
    |text| format!("token/{}", BASE64_STANDARD.encode(text)),
    |text| hex::encode(text),
    // YAML in single quotes, in double quotes and as a block, folded wherever that is possible.
    |text| format!("'{}'", text.replace('\'', "''").replace(' ', "\n  ")),
    |text| json!(text).to_string().replace("  ", "\n  \\ "),
    |text| format!("|\n  {}", text.replace('\n', "\n  ")),
];

/// Sensitive strings from which a policy can take the text.
const WRAPPERS: &[fn(&str) -> String] = &[
    |text| format!(" {text}\n"),
    |text| json!([{"environment": [{"name": "B", "value": text}]}]).to_string(),
    |text| serde_yaml::to_string(&json!({"users": [{"token": text}]})).unwrap(),
    |text| format!("kind: A\n---\ndata: {}\n", json!(text)),
    |text| BASE64_STANDARD.encode(text),
    |text| BASE64_URL_SAFE_NO_PAD.encode(text),
    |text| hex::encode(text),
    |text| url::form_urlencoded::byte_serialize(format!("{text}\n").as_bytes()).collect(),
];

thread_local! {
    static PROJECT: Project = {
        let dir = dir_with(&[("sluiceway.yaml", "stacks: [{path: a, tool: opentofu}]"), ("a/main.tf", "")]);
        open(dir.path()).unwrap()
    };
}

/// A plan that sets a secret, and an unmarked `copy`.
fn plan_with(secret: &str, copy: &str) -> String {
    let (before, after) = (json!({"copy": "old"}), json!({"secret": secret, "copy": copy}));
    plan(json!({"actions": ["update"], "before": before, "after": after, "after_sensitive": {"secret": true}}))
}

/// What is left of a policy's message.
fn hidden(secret: &str, message: &str) -> String {
    PROJECT.with(|project| hidden_by(project, &plan_with(secret, ""), message))
}

fn hidden_by(project: &Project, document: &str, message: &str) -> String {
    let mut message = message.to_owned();
    project.drivers.values().next().unwrap().hide_sensitive(document.as_bytes(), vec![&mut message]).unwrap();
    message
}

fn encoded(text: &str, layers: &[usize]) -> String {
    layers.iter().fold(text.to_owned(), |text, layer| ENCODINGS[*layer](&text))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_spelling_of_a_secret_is_shown_and_hiding_it_changes_no_hash(
        secret in "Z[a-z'&<>\"\\\\\n +%/=é😀\u{1}]{5,20}Z|Z[a-z&\"\n]{130,200}Z",
        layers in prop::collection::vec(0..ENCODINGS.len(), 0..=3),
    ) {
        let spelling = encoded(&secret, &layers);
        let left = hidden(&secret, &format!("It is {spelling} (no more)"));
        prop_assert!(left.contains("(sensitive)"), "{left}");
        // All that may be left is what the layers put around the secret.
        let frame = encoded("", &layers).len() + "It is (sensitive) (no more)".len() + 4 * layers.len();
        prop_assert!(left.len() <= frame, "{left}");

        let (document, mut showing) = (plan_with(&secret, &spelling), rules(keyed(), &["copy"], &[]));
        for in_full in [Vec::new(), vec![Pattern::new("copy").unwrap()]] {
            showing.listed.in_full = vec![InFull { type_name: "t".to_owned(), paths: in_full }];
            let preview = fold("opentofu", "a", &document, &showing).unwrap();
            let shown = json!(preview.diff.changes()).to_string();
            prop_assert!(!shown.contains("\"new\"") && !shown.contains("\"text\""), "{shown}");
            prop_assert_eq!(preview.hash, fold("opentofu", "a", &document, &rules(keyed(), &[], &[])).unwrap().hash);
        }
    }

    #[test]
    fn no_spelling_of_what_a_secret_holds_is_shown(
        inner in "Z[a-z'&\"\\\\\n é]{5,20}Z|Z[a-z' ]{130,200}Z",
        wrappers in prop::collection::vec(0..WRAPPERS.len(), 1..=2),
        layers in prop::collection::vec(0..ENCODINGS.len(), 0..=2),
    ) {
        let secret = wrappers.iter().fold(inner.clone(), |text, wrapper| WRAPPERS[*wrapper](&text));
        let left = hidden(&secret, &format!("It is {} (no more)", encoded(&inner, &layers)));
        let frame = encoded("", &layers).len() + "It is (sensitive) (no more)".len() + 4 * layers.len();
        prop_assert!(left.contains("(sensitive)") && left.len() <= frame, "{left}");
    }

    #[test]
    fn a_text_without_the_secret_stays_as_it_is(
        text in "[a-y&\"\\\\ +%é]{0,40}",
        layers in prop::collection::vec(0..ENCODINGS.len(), 0..=3),
    ) {
        let message = encoded(&text, &layers);
        prop_assert_eq!(hidden("ZZ&secret", &message), message);
    }
}

#[test]
fn short_secrets_are_hidden_as_words_and_a_part_of_a_long_one_hides_the_whole_message() {
    let key = "short\nthe long line of a private key\nend";
    for (secret, message, expected) in [
        ("a&b", r#"{"pin":"a\u0026b","n":1}"#, r#"{"pin":"(sensitive)","n":1}"#),
        ("a&b", "it is YSZi.", "it is (sensitive)."),
        ("1", "10.0.0.1 has 1.", "10.0.0.1 has (sensitive)."),
        (key, &format!("key: {}", json!(key)), "key: \"(sensitive)\""),
        (key, &format!("key: |\n  {}", key.replace('\n', "\n  ")), "key: |\n  (sensitive)"),
        (key, "line 2 is the long line of a private key", "(sensitive)"),
    ] {
        assert_eq!(hidden(secret, message), expected);
    }
}

#[test]
fn the_field_names_and_tiny_values_of_a_sensitive_document_do_not_garble_a_message() {
    let secret = r#"{"name": "a", "count": 1, "public": true, "pin": 4711, "pin": 1.50, "token-77": "no"}"#;
    let ordinary = "a name is no reason for 1 public count, and that is true";
    assert_eq!(hidden(secret, ordinary), ordinary);
    assert_eq!(
        hidden(secret, r#"{"name": "a"} 4711 1.50 token-77"#),
        r#"{"name": (sensitive)} (sensitive) (sensitive) (sensitive)"#
    );
}

#[test]
fn an_input_that_pulumi_keeps_secret_only_as_an_output_is_hidden() {
    let files = [
        ("sluiceway.yaml", "stacks: [{path: a, tool: pulumi, name: dev}]"),
        ("a/Pulumi.yaml", "{name: a, runtime: python}"),
        ("a/Pulumi.dev.yaml", ""),
    ];
    let dir = dir_with(&files);
    let inputs = json!({"token": r#"{"key": "CANARY"}"#, "password": "[secret]", "size": "large"});
    let state = json!({"inputs": inputs, "outputs": {"token": "[secret]"}});
    let new_state = json!({"inputs": {"key": "CANARY-new"}, "additionalSecretOutputs": ["key"]});
    let document = json!({"steps": [
        {"op": "same", "urn": "urn:pulumi:dev::a::t::old", "oldState": state},
        {"op": "create", "urn": "urn:pulumi:dev::a::t::new", "newState": new_state},
    ]});
    let left = hidden_by(&open(dir.path()).unwrap(), &document.to_string(), "CANARY, CANARY-new, [secret] and large");
    assert_eq!(left, "(sensitive), (sensitive), [secret] and large");
}

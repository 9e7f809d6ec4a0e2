//! Fuzzes the parsers that we wrote, from real inputs and from their own tokens.
//! For a long run: `PROPTEST_CASES=100000 PROPTEST_RNG_SEED=7 scripts/test fuzz`.

use std::{fs, sync::LazyLock};

use proptest::{prelude::*, sample::Index};
use serde_json::{Value, json};
use sluiceway::{
    config::yaml,
    core::{
        comment_commands,
        diff::Pattern,
        globs::Globs,
        ids::LogRecordId,
        ledger::{RecordBody, log},
        packed,
        review::ReviewRecord,
    },
};

use crate::{
    formats::{as_marks, scope, stored},
    helpers::{dir_with, fold, keyed, open, rules, seeded},
    recordings::scenarios,
};

static DOCUMENTS: LazyLock<Vec<(&str, Value)>> = LazyLock::new(|| {
    let of = |tool: &'static str, file: &'static str| {
        scenarios(tool)
            .into_iter()
            .filter_map(move |(_, dir)| Some((tool, serde_json::from_slice(&fs::read(dir.join(file)).unwrap()).ok()?)))
    };
    of("opentofu", "plan.json").chain(of("pulumi", "preview.json")).collect()
});

fn soup(tokens: &[&'static str]) -> impl Strategy<Value = String> + use<> {
    prop::collection::vec(prop_oneof![9 => prop::sample::select(tokens.to_vec()).prop_map(str::to_owned), 1 => any::<char>().prop_map(String::from)], 0..24).prop_map(|all| all.concat())
}

fn odd_value() -> impl Strategy<Value = Value> {
    prop::sample::select(vec![
        json!(null),
        json!(true),
        json!(-1),
        json!(1e300),
        json!(""),
        json!("é::é"),
        json!("[secret]"),
        json!("delete"),
        json!([]),
        json!([[true]]),
        json!({}),
        json!({"": {"é": true}}),
    ])
}

/// Puts a value at the place that the indexes lead to.
fn mutate(document: &mut Value, way: &[Index], value: Value) {
    let place = way.iter().fold(document, |place, step| {
        let size = place.as_array().map(Vec::len).or(place.as_object().map(serde_json::Map::len)).unwrap_or(0);
        match (size, place) {
            (1.., Value::Array(items)) => &mut items[step.index(size)],
            (1.., Value::Object(pairs)) => pairs.values_mut().nth(step.index(size)).unwrap(),
            (_, other) => other,
        }
    });
    *place = value;
}

fn mutations() -> impl Strategy<Value = Vec<(Vec<Index>, Value)>> {
    prop::collection::vec((prop::collection::vec(any::<Index>(), 1..6), odd_value()), 1..4)
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_damaged_document_folds_or_fails_without_quoting_itself(which: Index, changes in mutations(), cut: Index) {
        let (tool, mut document) = which.get(&DOCUMENTS).clone();
        let list = if tool == "pulumi" { "steps" } else { "resource_changes" };
        changes.into_iter().for_each(|(way, value)| mutate(&mut document[list], &way, value));
        let (text, rules) = (document.to_string(), rules(keyed(), &["input", "text"], &["id"]));
        if let Err(failure) = fold(tool, "s", &text, &rules) {
            prop_assert!(!format!("{failure:?}").contains("CANARY"), "{:?}", failure);
        }
        prop_assert!(fold(tool, "s", &text[..text.floor_char_boundary(cut.index(text.len()))], &rules).is_err());
    }

    #[test]
    fn a_urn_splits_at_its_first_three_separators(urn in soup(&["::", ":", "$", "urn:pulumi:", "a", "é"]), path in soup(&[".", "[", "]", "\"", "\\", "é", "k", "0"])) {
        let step = json!({"op": "update", "urn": urn, "oldState": {"inputs": {"é": {"k": ["[secret]"]}, "": "[secret]"}}, "diffReasons": [path]});
        match fold("pulumi", "s", &json!({"steps": [step]}).to_string(), &rules(keyed(), &[], &[])) {
            Ok(preview) => {
                let change = &preview.diff.changes()[0];
                let tail = format!("{}::{}", change.type_name, change.name);
                prop_assert!(urn.ends_with(&tail) && path.starts_with(&change.keys()[0].path));
            }
            Err(_) => prop_assert!(urn.matches("::").count() < 3),
        }
    }

    #[test]
    fn a_damaged_record_or_mark_is_read_or_refused(changes in mutations(), at: Index, noise: char) {
        let (body, scope) = (stored("review-v1.md"), scope());
        let mut record: Value = packed::unpack(body.split(' ').nth(3).unwrap()).unwrap();
        let versions = ["marks-v1.json", "marks-v2.json"].map(|file| serde_json::from_str::<Vec<Value>>(&stored(file)));
        let mut marks = Value::from(versions.map(Result::unwrap).concat());
        for (way, value) in changes {
            mutate(&mut record, &way, value.clone());
            mutate(&mut marks, &way, value);
        }
        let mut noisy = body.clone();
        noisy.insert(at.index(body.find('\n').unwrap()), noise);
        for text in [noisy, format!("<!-- sluiceway:review:aws v1 {} -->", packed::pack(&record))] {
            if let Ok(record) = ReviewRecord::decode(&text, &scope) {
                prop_assert_eq!(ReviewRecord::decode(&record.encode(), &scope), Ok(record));
            }
        }
        let marks = as_marks(marks.as_array().unwrap());
        log::replay(&marks, LogRecordId(u64::MAX));
        for (mark, entry) in marks.iter().filter_map(|mark| Some((mark, mark.batch()?))) {
            prop_assert_eq!(RecordBody::from_payload(&entry.to_payload("main").unwrap(), "main"), Some(mark.body.clone()));
        }
    }

    #[test]
    fn a_command_that_was_read_reads_the_same_when_it_is_printed(body in soup(&["/sluiceway deploy 0123456789abcdef ", "/sluiceway", " ", "repair", "\n", "\r", "`", "```", ">", "<!--", "-", "İ", "a", "\u{200b}"])) {
        for command in comment_commands::deploy::parse(&body).unwrap_or_default() {
            prop_assert_eq!(comment_commands::deploy::parse(&command.to_string()), Ok(vec![command]));
        }
    }

    #[test]
    fn a_star_stands_for_any_text_but_a_delimiter(pattern in soup(&["*", ".", "[", "]", "\"", "a", "é", "{", "}", ",", "/"]), filling in "[aé\"]{0,3}") {
        if let Ok(parsed) = Pattern::new(&pattern) {
            prop_assert!(parsed.matches(&pattern.replace('*', &filling)));
            prop_assert_eq!(parsed.matches(&pattern.replace('*', "a.a")), !pattern.contains('*'));
        }
        if let Ok(globs) = Globs::new([&pattern]) {
            prop_assert!(globs.matches_id(&pattern));
        }
    }

    #[test]
    fn any_yaml_is_read_or_refused_with_a_line(text in soup(&["stacks:", "\n", "  ", "- ", "path: ", "a", "&x ", "*x", "<<: ", "[", "]", "{", "}", ",", "? ", ": ", "\"", "|", "!", "---", "\t", "tool: tofu", "each: ", "{name}"])) {
        let problems = open(dir_with(&[("sluiceway.yaml", &*text), ("a/main.tf", "")]).path()).err();
        prop_assert!(problems.as_ref().is_none_or(|problems| problems.starts_with("sluiceway.yaml")));
        if let Err(error) = yaml::parse(&text) {
            // The parser may notice only at the end of the file, which is on the line after the last.
            let lines = text.split(['\n', '\r']).count();
            prop_assert!((1..=lines + 1).contains(&error.line), "line {} of {}", error.line, lines);
            let named = format!("sluiceway.yaml:{}: ", error.line);
            prop_assert!(problems.is_some_and(|problems| problems.starts_with(&named)));
        }
    }

    #[test]
    fn any_source_file_leaves_its_stack_declared(text in soup(&["a = ", "\n", "\"", "${", "%{", "if a", "endif", "}", "{", "(", ")", "[", "]", "<<E\n", "\nE\n", "<<", "\\", "/*", "*/", "#", "-", "é", "file(", "path.module", "/../", "module \"m\" ", "source = ", "$", "="])) {
        let project = open(dir_with(&[("sluiceway.yaml", "stacks: [{path: a, tool: tofu}]"), ("a/main.tf", &text)]).path()).unwrap();
        prop_assert_eq!(project.catalog.stacks().len(), 1);
    }
}

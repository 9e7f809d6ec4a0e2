//! Past each stated limit comes a clear refusal, with the binary's memory and processor time capped.

use std::{path::Path, process::Command};

use serde_json::json;
use sluiceway::core::{
    comment_commands::{self, BadCommand},
    limits::{self, MIB},
    packed,
    review::{BadRecord, ReviewRecord},
    stack::Scope,
};

use crate::{
    helpers::{Said, dir_with, plan},
    support::tools,
};

fn capped(dir: &Path, args: &[&str]) -> Said {
    let script = "ulimit -v 1000000 -t 30 && exec \"$0\" \"$@\"";
    Said::of(Command::new("bash").args(["-c", script]).arg(tools::sluiceway()).args(args).current_dir(dir), b"")
}

fn nested(open: &str, middle: &str, close: &str, depth: usize) -> String {
    format!("{}{middle}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn a_config_that_is_too_large_too_deep_or_explodes_is_refused() {
    let bomb =
        (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let tower = (1..200).fold("a0: &a0 x\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{}]\n", n - 1));
    let names: Vec<String> = (0..=limits::STACKS).map(|n| n.to_string()).collect();
    for (config, why) in [
        (format!("#{}", "x".repeat(MIB)), "larger than 1 MiB"),
        (bomb, "aliases expanded"),
        (tower, "nest deeper than 64"),
        ("- ".repeat(200_000), "nest deeper than 64"),
        (format!("a: {}", nested("[", "", "]", 200_000)), "sluiceway.yaml:1: "),
        ("a: &a [*a]".to_owned(), "its own anchor"),
        (format!("ignore: '{}'", nested("{", "a", "}", 200)), "groups"),
        (format!("ignore: '{}'", "*a".repeat(100_000)), "longer than 1024"),
        (format!("stacks: [{{path: a, tool: tofu, each: [{}]}}]", names.join(",")), "more than 20000 stacks"),
    ] {
        let said = capped(dir_with(&[("sluiceway.yaml", &*config), ("a/main.tf", "")]).path(), &["check"]).expect(2);
        assert!(said.err.contains(why), "{why}: {:.300}", said.err);
    }
}

#[test]
fn a_names_file_or_a_project_file_that_is_too_deep_or_explodes_is_refused() {
    let check = |file: &str, text: &str| {
        let config = format!("stacks: [{{path: a, tool: tofu, each: [{{file: {file}, at: names}}]}}]");
        let files = [("sluiceway.yaml", &*config), ("a/main.tf", ""), (&format!("a/{file}"), text)];
        capped(dir_with(&files).path(), &["check"])
    };
    let deep = |levels| format!("{{\"names\": [\"dev\"], \"x\": {}}}", nested("[", "", "]", levels));
    let wide = format!("names: [dev]\na: &a {}\nb: !Tag [{}]", "x".repeat(36_000), "*a,".repeat(1000));
    let bomb =
        (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    for (file, text, why) in [
        ("n.yaml", deep(70), "`a/n.yaml`, from which `each` takes names, nests deeper than 64"),
        ("n.json", deep(65), "nests deeper than 64"),
        ("n.yaml", deep(200_000), "nests deeper than 64"),
        ("n.yaml", format!("a: [\n{}", "[".repeat(200_000)), "nests deeper than 64"),
        ("n.yaml", wide.clone(), "aliases expanded"),
        ("n.yaml", bomb, "aliases expanded"),
        ("Pulumi.yaml", deep(70), "a/Pulumi.yaml:1: Values nest deeper than 64"),
        ("Pulumi.yaml", wide, "a/Pulumi.yaml:3: With its aliases expanded"),
    ] {
        let said = check(file, &text).expect(2);
        assert!(said.err.contains(why), "{why}: {:.300}", said.err);
    }
    for text in [&deep(64), "a: &a {names: [dev]}\n<<: *a\nb: !Ref x\nc: {{ template }}"] {
        assert!(check("n.yaml", text).expect(0).out.contains("a:dev"));
    }
}

#[test]
fn a_source_file_past_a_limit_is_not_parsed_and_one_within_it_is() {
    let check = |expression: String| {
        let dir = dir_with(&[
            ("sluiceway.yaml", "stacks: [{path: a, tool: tofu}]".to_owned()),
            (
                "a/main.tf",
                format!("terraform {{\n backend \"gcs\" {{ bucket = \"b\" }}\n}}\nlocals {{\n  x = {expression}\n}}\n"),
            ),
        ]);
        capped(dir.path(), &["check"]).expect(0).err
    };
    let brackets = [
        ("[", "]"),
        ("(", ")"),
        ("f(", ")"),
        ("{a = ", "}"),
        ("[\"]\", ", "]"),
        ("[ # ]\n", "]"),
        ("a[", "]"),
        ("[for a in ", " : a]"),
        ("(true ? 1 : ", ")"),
    ];
    let operators = ["!", "-", "a ? b : ", "a ? b :\n", "1 + ", "1-", "a == ", "a &&\n"];
    for (open, close) in brackets
        .into_iter()
        .chain(operators.map(|operator| (operator, "")))
        .chain([("\"${", "}\""), ("<<E\n${", "}\nE\n")])
    {
        let warning = check(format!("({})", nested(open, "1", close, 50_000)));
        assert!(warning.contains("nests deeper than 64") || warning.contains("more than 128 operators"), "{open}");
        assert_eq!(check(format!("({})", nested(open, "1", close, 25))), "", "{open}");
    }
    assert_eq!(check(nested("[", "1", "]", limits::SOURCE_DEPTH - 4)), "");
    assert!(check(nested("[", "1", "]", limits::SOURCE_DEPTH + 1)).contains("nests deeper"));
    assert!(check(format!("\"{}\"", nested("%{if a}", "x", "%{endif}", 50_000))).contains("nests deeper"));
    assert!(check(format!("\"{}\"", "x".repeat(limits::SOURCE_BYTES))).contains("larger than 4 MiB"));
    assert_eq!(check(format!("[{}]", "1,".repeat(limits::SOURCE_BYTES / 4))), "");
    assert_eq!(check(format!("[{}]", "\"a-b\", -1, my-name, ".repeat(5000))), "");
}

#[test]
fn a_plan_or_a_preview_that_is_too_deep_or_too_large_is_unreadable() {
    let document = |tool: &str, depth| {
        let template = match tool {
            "pulumi" => json!({"steps": [{"op": "update", "urn": "u::p::t::n", "oldState": {"inputs": {"a": "OLD"}}, "newState": {"inputs": {"a": "NEW"}}}]}).to_string(),
            _ => plan(json!({"actions": ["update"], "before": {"a": "OLD"}, "after": {"a": "NEW"}})),
        };
        template
            .replace("\"OLD\"", &nested("[", "1", "]", depth))
            .replace("\"NEW\"", &nested("[", "\"[secret]\"", "]", depth))
    };
    for tool in ["opentofu", "pulumi"] {
        let dir = dir_with(&[
            ("deep", document(tool, 20_000)),
            ("fine", document(tool, 120)),
            ("lines", "{\"a\":\n".repeat(200_000)),
        ]);
        std::fs::File::create(dir.path().join("huge")).unwrap().set_len(limits::DOCUMENT_BYTES as u64 + 1).unwrap();
        let diff = |file| capped(dir.path(), &["diff", "--tool", tool, "--stack", "s", file]);
        diff("fine").expect(0);
        for (file, why) in [("deep", "deeper than 128"), ("huge", "larger than 2048 MiB"), ("lines", "not one whole")] {
            assert!(diff(file).expect(1).out.contains(why), "{tool} {file}");
        }
    }
}

#[test]
fn a_record_that_explodes_and_too_many_commands_are_refused() {
    for inside in [
        json!({"scope": "", "head": "x".repeat(3 * limits::RECORD_BYTES), "stacks": []}),
        json!({"scope": "", "head": "", "stacks": 1}),
    ] {
        let body = format!("<!-- sluiceway:review v1 {} -->", packed::pack(&inside));
        assert!(body.len() < limits::COMMENT_BYTES);
        assert_eq!(ReviewRecord::decode(&body, &Scope::default()), Err(BadRecord::Damaged));
    }
    let lines =
        |number: usize| (0..number).map(|n| format!("/sluiceway deploy 0123456789abcdef s{n}\n")).collect::<String>();
    assert_eq!(comment_commands::deploy::parse(&lines(limits::COMMANDS)).unwrap().len(), limits::COMMANDS);
    assert_eq!(comment_commands::deploy::parse(&lines(limits::COMMANDS + 1)), Err(BadCommand::TooLarge));
    assert_eq!(comment_commands::deploy::parse(&"x".repeat(limits::COMMAND_BYTES + 1)), Err(BadCommand::TooLarge));
}

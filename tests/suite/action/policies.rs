//! What policies read, and what is shown of their messages and of those of a validation.

use super::{assert_has, empty_stacks, file, set};
use crate::support::{tools::installed, world::World};

fn with_policy(rules: &str, files: &[(&str, &str)]) -> World {
    let world = empty_stacks(&["app, policies: policy", "other"]);
    world.link("conftest", &installed("conftest/bin/conftest"));
    let policy = file("policy/main.rego", format!("package main\n{rules}"));
    world.push(&files.iter().map(|(name, text)| file(name, *text)).chain([policy]).collect::<Vec<_>>());
    world
}

#[test]
fn ten_denials_are_shown_whole_and_without_any_spelling_of_a_secret() {
    let rules = r#"
        after := input.resource_changes[0].change.after
        warn contains sprintf("as JSON %s", [json.marshal(after.input)]) if true
        warn contains sprintf("as Rego %v", [[after.input]]) if true
        warn contains sprintf("as URL %s", [urlquery.encode(after.input)]) if true
        warn contains sprintf("as base64 %s", [base64.encode(after.input)]) if true
        warn contains sprintf("twice %s", [json.marshal(json.marshal(after.input))]) if true
        deny contains sprintf("%0290d", [number]) if some number in numbers.range(1, 10)"#;
    let world = with_policy(rules, &[]);
    let pull = world.propose(&[set("app", r#"sensitive("CANARY-a&b \"c\\\nd")"#)]);
    world.on_pull(pull).run().ends(1, "app=failed");
    let review = world.said(pull, "review");
    for start in ["as JSON \"", "as Rego [\"", "as URL ", "as base64 ", "twice \"\\\""] {
        assert_has(&review, &format!("`{start}(sensitive)"));
    }
    (1..=10).for_each(|number| assert_has(&review, &format!("Denied: `{number:0290}`.")));
}

#[test]
fn what_a_policy_takes_out_of_a_secret_or_out_of_the_code_is_hidden() {
    let rules = r#"
        r[x.name] := x.change.after.input if some x in input.resource_changes
        code := input.configuration.root_module
        warn contains sprintf("a field %v", [json.unmarshal(r.json)[0].environment[0]]) if true
        warn contains sprintf("a YAML field %s", [yaml.unmarshal(r.yaml).token]) if true
        warn contains sprintf("folded %s", [yaml.marshal({"k": r.long})]) if true
        warn contains sprintf("quoted %s", [yaml.marshal({"k": r.quote})]) if true
        deny contains sprintf("trimmed %s", [trim_space(r.newline)]) if true
        deny contains sprintf("decoded %s", [base64.decode(r.base64)]) if true
        deny contains sprintf("default %s", [code.module_calls.m.module.variables.p.default]) if true
        deny contains sprintf("argument %s", [code.module_calls.m.expressions.p.constant_value.k]) if true
        deny contains sprintf("output %s", [code.module_calls.m.module.outputs.o.expression.constant_value]) if true"#;
    let code = r#"
        resource "terraform_data" "json" { input = jsonencode([{environment = [{value = sensitive("CANARY-json")}]}]) }
        resource "terraform_data" "yaml" { input = yamlencode({token = sensitive("CANARY-yaml")}) }
        resource "terraform_data" "long" { input = sensitive(format("ssh-rsa CANARY%090d me@host", 0)) }
        resource "terraform_data" "quote" { input = sensitive("*CANARY'x") }
        resource "terraform_data" "newline" { input = sensitive("CANARY-nl\n") }
        resource "terraform_data" "base64" { input = sensitive(base64encode("CANARY-decoded")) }
        module "m" {
          source = "./m"
          p      = {k = "CANARY-argument"}
        }"#;
    let module = r#"
        variable "p" {
          default   = "CANARY-default"
          sensitive = true
        }
        output "o" {
          value     = "CANARY-output"
          sensitive = true
        }"#;
    let world = with_policy(rules, &[]);
    let pull = world.propose(&[file("app/secrets.tf", code), file("app/m/main.tf", module)]);
    world.on_pull(pull).run().ends(1, "app=failed");
    let review = world.said(pull, "review");
    assert!(!review.contains("CANARY"), "{review}");
    for start in ["a field {\"value\": \"", "a YAML field ", "folded k: ", "quoted k: '"] {
        assert_has(&review, &format!("`{start}(sensitive)"));
    }
    for start in ["trimmed", "decoded", "default", "argument", "output"] {
        assert_has(&review, &format!("`{start} (sensitive)`"));
    }
}

#[test]
fn data_is_loaded_beside_a_package_from_a_list_and_behind_a_computed_key() {
    let size = "size := input.resource_changes[0].change.after.input";
    for (rule, data) in [
        ("size > data.main.max", ("policy/main/config.yaml", "max: 3")),
        ("size in data.banned", ("policy/banned/sizes.json", "[5]")),
        ("{ name := \"limits\"; size > data[name].size }", ("policy/limits.yaml", "limits: {size: 3}")),
    ] {
        let world = with_policy(&format!("{size}\ndeny contains \"too big\" if {rule}"), &[data]);
        let pull = world.propose(&[set("app", 5)]);
        world.on_pull(pull).run().fails_with("app", "policy");
        assert_has(&world.said(pull, "review"), "Denied: `too big`");
    }
}

#[test]
fn policies_read_their_data_files_and_are_not_disturbed_by_other_files() {
    let rules = r#"
        import data.lib
        size := input.resource_changes[0].change.after.input
        deny contains sprintf("over %d", [data.limits.size]) if size > data.limits.size
        warn contains data.teams["web"].note if lib.always"#;
    let world = with_policy(
        rules,
        &[
            ("policy/data.json", r#"{"limits": {"size": 9}}"#),
            ("policy/teams/any.yaml", "all: &all {web: {note: ask the web team}}\n<<: *all"),
            ("policy/lib/lib.rego", "package lib\nalways := true"),
            ("policy/lib/fixtures/a.json", r#"{"format_version": 1}"#),
            ("policy/lib/fixtures/b.json", r#"{"format_version": 2}"#),
            ("policy/package.json", r#"{"main": "index.js"}"#),
            ("policy/list.json", r#"["limits"]"#),
            ("policy/template.yaml", "{{ not: [yaml"),
        ],
    );
    let pull = world.propose(&[set("app", 5)]);
    world.on_pull(pull).run().ends(0, "app=pending");
    assert_has(&world.said(pull, "review"), "A policy warns: `ask the web team`");
    world.merge(pull);

    let stricter = world.propose(&[file("policy/data.json", r#"{"limits": {"size": 3}}"#)]);
    world.on_pull(stricter).run().ends(1, "app=failed").fails_with("app", "policy");
    assert_has(&world.said(stricter, "review"), "Denied: `over 3`");

    let broken = world.propose(&[file("policy/data.json", r#"{"limits": "#)]);
    world.on_pull(broken).run().ends(1, "app=failed");
    assert_has(&world.said(broken, "review"), "The policies read `policy/data.json`, which cannot be loaded");
}

#[test]
fn a_failed_validation_logs_no_spelling_of_the_value_that_it_lists() {
    let code = r#"
        variable "v" {
          default = "CANARY-a&\"b"
          validation {
            condition     = var.v == ""
            error_message = "Bad ${var.v}, ${jsonencode(var.v)} and ${base64encode(var.v)}."
          }
        }"#;
    let world = empty_stacks(&["app"]);
    let ran = world.on_pull(world.propose(&[file("app/v.tf", code)])).run().ends(1, "app=failed");
    ran.logs("Bad (value), \"(value)\" and (value)=.");
}

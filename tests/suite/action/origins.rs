//! The fingerprint covers all that is known and feeds an unknown value, and nothing else.

use std::collections::BTreeMap;

use super::{empty_stacks, file, set};
use crate::formats::stored;
use crate::support::{
    job::Job,
    moto::Moto,
    tools::{files_below, installed, project},
    world::{World, config, module},
};

const VARIABLE: &str = "variable \"who\" {}\nresource \"terraform_data\" \"bucket\" {}\n";
const POLICY: &str = "\"${var.who}:${terraform_data.bucket.id}\"";

fn sample(name: &str) -> String {
    stored(&format!("origins-v3/{name}"))
}

/// Each resource but `new` and `named` has an unknown value that `@FED@` feeds. `@OTHER@` is close by and does not.
fn files(fed: &str, other: &str) -> Vec<(String, String)> {
    let (space, sign) = if fed == "private" { ("", "+") } else { (" ", "-") };
    let (indent, layout) = match other {
        "one" => ("", "format(\"%s%s\", var.fed, { a = local.id, b = 1 }.a)"),
        _ => ("   ", "format( # Why.\n \"%s%s\",\n /* Who. */ (var.fed), {\n a : \"${ local.id }\"\n b = 1\n }.a,\n )"),
    };
    let state = r#"{"version": 4, "serial": 1, "lineage": "l", "outputs": {}, "resources": []}"#;
    let all = [
        ("app/main.tf", module("app", &sample("main.tf.in"))),
        ("app/known.json", state.to_owned()),
        ("app/more.tf.json", sample("more.tf.json.in")),
        ("app/a_override.tf", "locals { replaced = \"@FED@\" }".to_owned()),
        ("app/policy.tftpl", "@FED@ ${id}".to_owned()),
        (
            "app/terraform.tfvars",
            "fed = \"@FED@\"\nother = \"@OTHER@\"\nboth = { fed = \"@FED@\", other = \"@OTHER@\" }".to_owned(),
        ),
        ("shared/main.tf", sample("shared.tf")),
        ("pure/main.tf", "variable \"given\" {}\noutput \"out\" { value = var.given }".to_owned()),
    ];
    let fillings = [
        ("@FED@", fed),
        ("@OTHER@", other),
        ("@SPACE@", space),
        ("@SIGN@", sign),
        ("@INDENT@", indent),
        ("@LAYOUT@", layout),
    ];
    all.map(|(name, text)| file(name, fillings.iter().fold(text, |text, (mark, it)| text.replace(mark, it)))).into()
}

/// The digest of each object's values, by address. Each job has a checkout of its own.
fn digests(job: Job<'_>) -> BTreeMap<String, String> {
    let ran = job.input("fingerprint-key", "a key").input("shard", "1/1").run().ends(0, "app=pending");
    serde_json::from_value(ran.stack("app")["objects"].clone()).unwrap()
}

fn names_where(test: impl Fn(&String, &String) -> bool, all: [&BTreeMap<String, String>; 2]) -> Vec<String> {
    let found = all[0].iter().filter(|(address, digest)| test(digest, &all[1][*address]));
    found.map(|(address, _)| address.replace("terraform_data.", "")).collect()
}

fn fingerprint(world: &World, files: &[(String, String)], key: &str) -> String {
    world.on_pull(world.propose(files)).input("fingerprint-key", key).run().ends(0, "app=pending").code("app")
}

#[test]
fn every_way_to_feed_an_unknown_value_is_covered_and_what_stands_beside_it_is_not() {
    for tool in ["opentofu", "terraform"] {
        let entry = format!("stacks: [{{path: app, tool: {tool}, ignoreValues: [input.built]}}]");
        let world = World::new(&[file("sluiceway.yaml", entry), file("app/main.tf", "")]);
        world.link("terraform", &installed("terraform-1.5/bin/terraform"));
        let of = |fed, other| digests(world.on_pull(world.propose(&files(fed, other))));
        let reviewed = of("private", "one");
        if tool == "opentofu" {
            assert_eq!(reviewed, serde_json::from_str(&sample("digests.json")).unwrap(), "reviews store these");
        }
        assert_eq!(names_where(String::eq, [&reviewed, &of("public", "one")]), ["new"], "{tool}");
        assert_eq!(names_where(String::ne, [&reviewed, &of("private", "two")]), ["named"], "{tool}");
    }
}

#[test]
fn a_var_file_that_changes_behind_an_unknown_value_after_the_approval_does_not_deploy() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let who = |who: &str| file("app/terraform.tfvars", format!("who = \"CANARY-{who}\""));
    let pull = world.reviewed(&[file("app/bucket.tf", VARIABLE), set("app", POLICY), who("private")]);
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.amend(pull, &[who("public")]);
    world.on_pull(pull).run().expect(0);
    world.merge(pull).run().ends(1, "app=unreviewed");
    assert!(world.objects("app").is_empty());
}

#[test]
fn a_variable_that_changes_behind_an_unknown_value_after_the_merge_does_not_deploy() {
    let mut world = empty_stacks(&["app, combineReviews: true"]);
    world.set("TF_VAR_who", "CANARY-private");
    let merge = world.merge(world.reviewed(&[file("app/bucket.tf", VARIABLE), set("app", POLICY)]));
    merge.clone().env("TF_VAR_who", "CANARY-public").run().ends(1, "app=moved");
    merge.rerun().ends(0, "app=deployed");
    assert!(world.value("app").as_str().unwrap().starts_with("CANARY-private:"));
}

#[test]
fn a_sensitive_origin_needs_the_key_and_an_ignored_one_is_never_covered() {
    let world = empty_stacks(&["app, ignoreValues: [input.built]"]);
    let is_covered = |code: &str, key: &str| {
        let with = |value: &str| {
            let code = format!("resource \"terraform_data\" \"new\" {{}}\n{code}");
            let code = code.replace("@ID@", "${terraform_data.new.id}").replace("@VALUE@", value);
            fingerprint(&world, &[file("app/more.tf", code)], key)
        };
        with("CANARY-1") != with("CANARY-2")
    };
    let sensitive = r#"
        variable "s" {
          default   = "@VALUE@"
          sensitive = true
        }
        resource "terraform_data" "holds" { input = var.s }
        resource "terraform_data" "marked" { input = "${var.s}@VALUE@@ID@" }
        resource "terraform_data" "unmarked" {
          input = nonsensitive("${var.s}${sensitive("@VALUE@")}${terraform_data.holds.input}@ID@")
        }"#;
    assert!(!is_covered(sensitive, ""));
    let ignored = r#"
        resource "terraform_data" "known" { input = { built = "@VALUE@" } }
        resource "terraform_data" "reads" { input = "${terraform_data.known.input.built}@ID@" }
        resource "terraform_data" "unknown" { input = { built = "@VALUE@@ID@" } }"#;
    assert!(!is_covered(ignored, "a key"));
}

#[test]
fn a_file_that_our_parser_cannot_read_is_covered_whole_with_the_variables() {
    let world = empty_stacks(&["app"]);
    let with = |who: &str, number: &str| {
        let code = format!("resource \"terraform_data\" \"a\" {{\n input = \"${{{number}}}${{{POLICY}}}\"\n}}");
        let who = file("app/terraform.tfvars", format!("who = \"{who}\""));
        fingerprint(&world, &[file("app/bucket.tf", VARIABLE), file("app/odd.tf", code), who], "")
    };
    let reviewed = with("private", "1e3");
    assert_ne!(reviewed, with("public", "1e3"));
    assert_ne!(reviewed, with("private", "1e4"));
}

#[test]
fn the_code_of_an_encrypted_plan_is_read_from_the_disk() {
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "k" {
          passphrase = "CANARY-a-long-passphrase"
          iterations = 200000
        }
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        plan { method = method.aes_gcm.m }
      }
    }
    module "m" { source = "../shared" }"#;
    let world = World::new(&[config(&["app"]), ("app/main.tf", module("app", encryption))]);
    let with = |who: &str| {
        let code = format!("resource \"terraform_data\" \"a\" {{ input = \"{who}${{timestamp()}}\" }}");
        fingerprint(&world, &[file("shared/main.tf", code), file("app/note.tf", "")], "")
    };
    assert_ne!(with("private"), with("public"));
}

#[test]
fn under_terragrunt_inputs_and_templates_are_covered_and_the_checkouts_path_is_not() {
    for package in ["terragrunt-old", "terragrunt"] {
        let code = r#"resource "terraform_data" "a" {
          input = templatefile("${path.module}/policy.tftpl", { who = var.who, id = terraform_data.bucket.id })
        }"#;
        let world = World::new(&[
            config(&["app, options: {wrapper: terragrunt}"]),
            ("app/terragrunt.hcl", String::new()),
            ("shared/main.tf", module("app", &format!("{VARIABLE}{code}"))),
        ]);
        world.link("terragrunt", &installed(&format!("{package}/bin/terragrunt")));
        let files = |who: &str, verb: &str| {
            let inputs = format!("inputs = {{ who = \"{who} ${{get_terragrunt_dir()}}\" }}");
            [
                file("app/terragrunt.hcl", format!("terraform {{ source = \"../shared\" }}\n{inputs}")),
                file("shared/policy.tftpl", format!("{verb} ${{who}} ${{id}}")),
            ]
        };
        let pull = world.propose(&files("private", "deny"));
        let reviewed = world.on_pull(pull).run().ends(0, "app=pending").code("app");
        assert_ne!(reviewed, fingerprint(&world, &files("public", "deny"), ""));
        assert_ne!(reviewed, fingerprint(&world, &files("private", "allow"), ""));
        world.merge(pull).run().ends(0, "app=deployed");
        assert!(world.value("app").as_str().unwrap().starts_with("deny private "));
    }
}

#[test]
fn a_colleagues_new_instance_leaves_the_origins_of_ours_as_they_were() {
    let code = r#"
        resource "terraform_data" "user" { for_each = toset(concat(local.ours, local.theirs)) }
        resource "terraform_data" "key" {
          for_each = { for name in concat(local.ours, local.theirs) : name => { role = "of ${name}" } }
          input    = "${each.value.role}:${terraform_data.user[each.key].id}"
        }"#;
    let users =
        |whose: &str, names: &str| file(&format!("app/{whose}.tf"), format!("locals {{ {whose} = [{names}] }}"));
    let world = World::new(&[
        file("sluiceway.yaml", config(&["app"]).1),
        file("app/main.tf", module("app", code)),
        users("ours", ""),
        users("theirs", ""),
    ]);
    let ours = world.reviewed(&[users("ours", "\"ann\"")]);
    world.merge(world.reviewed(&[users("theirs", "\"bob\"")])).run().ends(0, "app=deployed");
    world.merge(ours).run().ends(0, "app=deployed");
    assert_eq!(world.objects("app").len(), 4);
}

#[test]
fn dynamic_blocks_of_a_resource_and_of_a_policy_document_are_covered() {
    let mut world = World::new(&files_below(&project("fixtures/examples/aws")));
    let _moto = Moto::serve(&mut world);
    let code = r#"
        resource "aws_s3_bucket" "new" {}
        data "aws_iam_policy_document" "new" {
          dynamic "statement" {
            for_each = local.rules
            content {
              actions   = ["s3:${statement.value.verb}"]
              resources = [aws_s3_bucket.new.arn]
            }
          }
        }
        resource "aws_iam_policy" "new" { policy = data.aws_iam_policy_document.new.json }
        resource "aws_s3_bucket_cors_configuration" "new" {
          bucket = "new"
          dynamic "cors_rule" {
            for_each = local.rules
            iterator = rule
            content {
              allowed_methods = ["GET"]
              allowed_origins = ["${rule.value.verb}.${aws_s3_bucket.new.id}"]
            }
          }
        }"#;
    let in_json = r#"{"resource": {"aws_s3_bucket_cors_configuration": {"json": {"bucket": "json", "dynamic": {
        "cors_rule": {"for_each": "${reverse(local.verbs)}", "content":
          {"allowed_methods": ["GET"], "allowed_origins": ["${cors_rule.value}.${aws_s3_bucket.new.id}"]}}}}}}}"#;
    let of = |verb: &str, note: &str| {
        let locals = format!(
            "locals {{\n rules = [{{ verb = \"{verb}\", note = \"{note}\" }}]\n verbs = local.rules[*].verb\n}}"
        );
        let files = [file("app/new.tf", code), file("app/new.tf.json", in_json), file("app/rules.tf", locals)];
        digests(world.on_pull(world.propose(&files)))
    };
    let reviewed = of("Get", "one");
    assert_eq!(
        names_where(String::ne, [&reviewed, &of("Put", "one")]),
        ["aws_iam_policy.new", "aws_s3_bucket_cors_configuration.json", "aws_s3_bucket_cors_configuration.new"]
    );
    assert_eq!(reviewed, of("Get", "two"));
}

#[test]
fn a_chain_of_locals_that_is_deeper_than_we_follow_still_previews() {
    let world = empty_stacks(&["app"]);
    let chain: String = (1..450).map(|number| format!("  l{number} = local.l{}\n", number - 1)).collect();
    let locals = file("app/locals.tf", format!("locals {{\n  l0 = timestamp()\n{chain}}}"));
    world.merge(world.reviewed(&[locals, set("app", "local.l449")])).run().ends(0, "app=deployed");
}

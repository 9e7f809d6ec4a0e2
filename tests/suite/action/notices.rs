//! What a comment says beside the diff.

use super::{assert_has, empty_stacks, extra, file, set};
use crate::support::world::{config, lines_to_copy, pause, running};

#[test]
fn warnings_reach_the_comment_and_an_annotation_with_their_place_and_without_the_tools_words() {
    let world = empty_stacks(&["app"]);
    let check = "check \"c\" {\n  assert {\n    condition = terraform.workspace == \"x\"\n    error_message = \"CANARY-1\"\n  }\n}";
    let pull = world.propose(&[file("app/check.tf", check), file("app/terraform.tfvars", "\nsiez = \"CANARY-2\"")]);
    world
        .on_pull(pull)
        .run()
        .ends(0, "app=in-sync")
        .logs("::warning file=app/check.tf,line=3::The assertion of a `check` block fails")
        .logs("::warning file=app/terraform.tfvars,line=2::A var file sets a variable that is not declared");
    assert_has(&world.said(pull, "review"), "block fails. At `app/check.tf:3`.");
}

#[test]
fn well_known_errors_have_their_cause_in_our_words() {
    let world = empty_stacks(&["app"]).with_providers();
    let lock = "provider \"registry.opentofu.org/hashicorp/random\" {\n  version = \"3.9.0\"\n  hashes = [\"h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\"]\n}";
    for (files, cause) in [
        (
            vec![set("app", "terraform_data.b.nothing"), extra("app", "b")],
            "reads an attribute that its object does not have",
        ),
        (vec![file("app/v.tf", "variable \"v\" {}")], "A required variable has no value"),
        (
            vec![file("app/r.tf", "resource \"random_pet\" \"p\" {}"), file("app/.terraform.lock.hcl", lock)],
            "a checksum that the lock file lists",
        ),
    ] {
        let pull = world.propose(&files);
        world.on_pull(pull).run().fails_with("app", "tool-error");
        assert_has(&world.said(pull, "review"), cause);
    }
}

#[test]
fn a_providers_new_version_is_named() {
    let world = empty_stacks(&["app"]).with_providers();
    let lock = |version: &str| {
        file(
            "app/.terraform.lock.hcl",
            format!("provider \"registry.opentofu.org/hashicorp/random\" {{\n  version = \"{version}\"\n}}"),
        )
    };
    world.push(&[lock("3.8.0"), file("app/r.tf", "resource \"random_pet\" \"p\" {}")]);
    let pull = world.reviewed(&[lock("3.9.0")]);
    assert_has(&world.said(pull, "review"), "`hashicorp/random` goes from `3.8.0` to `3.9.0`");
}

#[test]
fn a_held_stack_is_not_said_to_change_and_a_later_diff_names_its_pull_request() {
    let world = empty_stacks(&["app", "db, deploy: on-request"]);
    let first = world.reviewed(&[set("app", 1), set("db", 1)]);
    assert_has(&world.said(first, "review"), "1 stack changes when this merges, 1 stack is held for a command");
    world.merge(first).run().expect(0);
    let second = world.reviewed(&[extra("db", "x")]);
    assert_has(
        &world.said(second, "review"),
        "The diff of `db` may also have the changes of #1, which merged and did not deploy.",
    );
    world.merge(second).run().ends(0, "db=held");
    assert_has(&world.said(second, "report"), "Its diff may have the changes of #1");
}

#[test]
fn values_that_differ_in_every_preview_are_named_with_the_setting_and_a_line_that_works() {
    let world = empty_stacks(&["app"]);
    world.wrap("tofu", "export TF_VAR_v=CANARY-$RANDOM$RANDOM; exec \"$real\" \"$@\"");
    let pull = world.reviewed(&[set("app", "{ steady = 1, build = var.v }"), file("app/v.tf", "variable \"v\" {}")]);
    world.merge(pull).run().ends(1, "app=moved");
    assert_has(&world.said(pull, "report"), "ignoreValues: [\"input.build\"]");
    world.confirm(pull).run().ends(0, "app=deployed");

    let (name, text) = config(&["app, ignoreValues: [\"input.build\"]"]);
    world.merge(world.reviewed(&[file(name, text)])).run().ends(0, "app=deployed");
}

#[test]
fn values_that_differ_only_between_jobs_get_a_second_line_that_accepts_them() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", "file(\"built.txt\")"), file("app/built.txt", "CANARY-1")]);
    world.merge(pull).file("app/built.txt", "CANARY-2").run().ends(1, "app=moved");
    let report = world.said(pull, "report");
    let any_values = report.lines().rfind(|line| line.starts_with("/sluiceway ")).unwrap();
    assert_ne!(any_values, lines_to_copy(&report));
    world.say(pull, "maintainer", any_values).file("app/built.txt", "CANARY-3").run().ends(0, "app=deployed");
}

#[test]
fn a_held_lock_is_described() {
    let world = empty_stacks(&["app"]);
    let mut holder = world.merge(world.reviewed(&[file("app/slow.tf", running("slow", &pause("slow"), ""))])).start();
    holder.until("slow.waits");
    let lock = std::fs::read_to_string(world.path("state/.app.tfstate.lock.info")).unwrap();
    let lock: serde_json::Value = serde_json::from_str(&lock).unwrap();
    let ran = world.merge(world.reviewed(&[set("app", 1)])).input("lock-timeout", "0").run();
    ran.logs(&format!("The lock `{}` was taken by `{}` ", lock["ID"].as_str().unwrap(), lock["Who"].as_str().unwrap()))
        .logs(" ago. ");
    crate::support::tools::write(&world.path("state/slow.go"), "");
    holder.finish().expect(0);
}

#[test]
fn debugging_traces_each_stage_and_says_why_each_stack_was_selected_and_decided() {
    let world = super::empty_stacks(&["net", "app, dependsOn: net", "db, deploy: on-request"]);
    let job = world.merge(world.reviewed(&[super::set("net", "\"CANARY-value\""), super::set("db", 1)]));
    let ran = job.env("SLUICEWAY_DEBUG", "1").run().ends(0, "app=in-sync, db=held, net=deployed");
    for text in [
        " load: ",
        " select: net is selected because this run is responsible for a change to it.",
        " select: app is selected because it needs a preview if a stack that it depends on deploys.",
        " stack{id=net}:preview: ",
        " stack{id=net}:decide: It may deploy, because a review showed this very diff.",
        " stack{id=db}:decide: It is held. It matches its review, but has `deploy: on-request`, so it waits for a command.",
        " stack{id=net}:apply: ",
        " stack{id=net}:settle: It ends as deployed.",
        " publish: ",
    ] {
        super::assert_has(&ran.log, text);
    }
}

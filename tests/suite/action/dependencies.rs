//! `dependsOn`, within a scope and across scopes.

use super::{assert_has, empty_stacks, file, scoped, set};
use crate::support::world::{lines_to_copy, running};

fn publish(dir: &str, value: u32) -> (String, String) {
    file(
        &format!("{dir}/out.tf"),
        format!(
            "resource \"terraform_data\" \"out\" {{\n  input = {value}\n}}\noutput \"v\" {{\n  value = terraform_data.out.output\n}}"
        ),
    )
}

pub fn read_from(dir: &str, source: &str) -> [(String, String); 2] {
    let data = format!(
        "data \"terraform_remote_state\" \"s\" {{\n  backend = \"local\"\n  config = {{ path = \"@STATE@/{source}.tfstate\" }}\n}}"
    );
    [file(&format!("{dir}/in.tf"), data), set(dir, "data.terraform_remote_state.s.outputs.v")]
}

#[test]
fn dependencies_deploy_first_and_the_others_side_by_side() {
    let world = empty_stacks(&["a, dependsOn: z", "y", "z"]);
    // `y` ends only once `a` has run, and `a` succeeds only after `z`.
    let wait = "n=0; while [ ! -e @STATE@/a ] && [ $n -lt 600 ]; do sleep 0.1; n=$((n+1)); done; [ -e @STATE@/a ]";
    let commands = [("a", "[ -e @STATE@/z ] && touch @STATE@/a"), ("y", wait), ("z", "sleep 0.3; touch @STATE@/z")];
    let pull = world.reviewed(&commands.map(|(dir, command)| file(&format!("{dir}/x.tf"), running("x", command, ""))));
    world.merge(pull).input("concurrency", "2").run().ends(0, "a=deployed, y=deployed, z=deployed");
    assert!(["a", "y", "z"].iter().all(|dir| world.objects(dir).len() == 1));
}

#[test]
fn a_failed_dependency_blocks_all_behind_it() {
    let world = empty_stacks(&["base", "middle, dependsOn: base", "top, dependsOn: middle"]);
    let pull = world.reviewed(&[file("base/x.tf", running("x", "false", "")), set("top", 1)]);
    world.merge(pull).run().ends(1, "base=failed, top=blocked");
    assert_has(&world.said(pull, "report"), "It depends on `base`, which has not deployed");
    assert!(world.objects("top").is_empty());
}

#[test]
fn behind_a_held_stack_is_green_and_a_command_goes_on_to_what_was_blocked() {
    let world = empty_stacks(&[
        "base, deploy: on-request",
        "also, deploy: on-request",
        "app, dependsOn: base",
        "both, dependsOn: [base, also]",
    ]);
    let pull = world.reviewed(&["base", "also", "app", "both"].map(|dir| set(dir, 1)));
    world.merge(pull).run().ends(0, "also=held, app=blocked, base=held, both=blocked");
    let lines = lines_to_copy(&world.said(pull, "report"));
    let (also, base) = lines.split_once('\n').unwrap();
    world.say(pull, "maintainer", base).run().ends(0, "also=pending, app=deployed, base=deployed, both=blocked");
    assert!(world.value("app") == 1 && world.objects("both").is_empty());
    world.say(pull, "maintainer", also).run().ends(0, "also=deployed, both=deployed");
    assert_eq!(world.value("both"), 1);
}

#[test]
fn without_planned_outputs_a_stack_waits_for_its_dependency_and_is_held_whenever_that_moves_it() {
    let world = empty_stacks(&["base, previewDependents: false", "app, dependsOn: base"]);
    let pull = world.propose(&[&[publish("base", 1)][..], &read_from("app", "base")].concat());
    world.on_pull(pull).run().ends(0, "app=waiting, base=pending");
    assert_has(&world.said(pull, "review"), "`app` waits for a dependency");
    world.merge(pull).run().ends(0, "app=held, base=deployed");
    world.confirm(pull).run().ends(0, "app=deployed");
    world.merge(world.propose(&[file("README.md", "")])).run().ends(0, "");

    let pull = world.reviewed(&[publish("base", 2)]);
    let job = world.merge(pull);
    job.run().ends(0, "app=held, base=deployed").logs("It changes only because `base` deployed");
    job.rerun().ends(0, "app=held, base=in-sync");
    assert_eq!(world.value("app"), 1);
    world.merge(world.propose(&[file("NOTES.md", "")])).run().ends(0, "app=pending");
}

#[test]
fn each_scope_has_its_own_comment_and_a_dependency_in_another_counts_by_its_mark() {
    let world = empty_stacks(&["base", "app, dependsOn: base"]);
    let pull = world.propose(&[set("base", 1), set("app", 1)]);
    ["base", "app"]
        .iter()
        .for_each(|stack| drop(scoped(&world.on_pull(pull), stack).run().ends(0, &format!("{stack}=pending"))));
    assert_eq!(world.comments(pull, "review").len(), 2);

    let job = world.merge(pull);
    scoped(&job, "app").run().ends(1, "app=blocked");
    assert!(world.objects("app").is_empty());
    let command = world.say(pull, "maintainer", &lines_to_copy(&world.said(pull, "report:app")));
    assert!(
        scoped(&command, "base").run().ends(0, "").requests.is_empty(),
        "a step passes over stacks that are not its own"
    );

    scoped(&job, "base").run().ends(0, "base=deployed");
    scoped(&job, "app").rerun().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn a_dependency_that_another_scope_holds_blocks_without_a_fault() {
    let world = empty_stacks(&["base, deploy: on-request", "app, dependsOn: base"]);
    let pull = world.propose(&[set("base", 1), set("app", 1)]);
    ["base", "app"].iter().for_each(|stack| drop(scoped(&world.on_pull(pull), stack).run().expect(0)));
    let job = world.merge(pull);
    scoped(&job, "base").run().ends(0, "base=held");
    scoped(&job, "app").run().ends(0, "app=blocked");
    assert!(world.objects("app").is_empty());
}

#[test]
fn later_runs_carry_a_stack_that_a_confirmed_deploy_moved() {
    let world = empty_stacks(&["base, deploy: on-request, previewDependents: false", "app, dependsOn: base"]);
    let pull = world.reviewed(&[publish("base", 1)]);
    world.merge(pull).run().ends(0, "base=held");
    world.confirm(pull).run().ends(0, "app=in-sync, base=deployed");
    world.merge(world.reviewed(&read_from("app", "base"))).run().ends(0, "app=deployed");

    let pull = world.reviewed(&[publish("base", 2)]);
    world.merge(pull).run().ends(0, "base=held");
    world.confirm(pull).run().ends(0, "app=held, base=deployed");
    let next = |text| world.merge(world.propose(&[file("README.md", text)])).run();
    next("one").ends(0, "app=pending").logs("/sluiceway deploy");
    next("two").ends(0, "app=pending");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn a_stack_gets_an_output_that_deploy_in_sync_will_bring() {
    let world = empty_stacks(&["base, deployInSync: true", "app, dependsOn: base"]);
    let output = file("base/out.tf", "output \"v\" {\n  value = 1\n}");
    let pull = world.propose(&[&[output][..], &read_from("app", "base")].concat());
    world.on_pull(pull).run().ends(0, "app=pending, base=in-sync");
    assert_has(&world.said(pull, "review"), "`base` changes only outputs: `v`. `deployInSync` deploys those");
    world.merge(pull).run().ends(0, "app=deployed, base=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn a_mistake_in_a_dependent_fails_the_review_whatever_its_dependency_does() {
    let world = empty_stacks(&["base", "app, dependsOn: base"]);
    for mistake in ["var.nope", "nope(1)", "1 +"] {
        let ran = world.on_pull(world.propose(&[publish("base", 1), set("app", mistake)])).run();
        assert_eq!(ran.ends(1, "app=failed, base=pending").stack("app")["file"], "app/main.tf");
    }
}

#[test]
fn the_dependents_of_a_held_stack_get_no_init_until_it_deploys() {
    let world = empty_stacks(&["base, deploy: on-request", "app, dependsOn: base"]);
    let pull = world.reviewed(&[set("base", 1)]);
    for ran in [world.merge(pull).run().ends(0, "base=held"), super::unrelated_merge(&world).ends(0, "base=pending")] {
        assert!(ran.log.contains("tofu init in base") && !ran.log.contains("tofu init in app"), "{}", ran.log);
    }
    world.confirm(pull).run().ends(0, "app=in-sync, base=deployed");
}

//! `destroy: true`, and the order of removals.

use super::{
    assert_has,
    dependencies::read_from,
    empty_stacks, file, output,
    pulumi::{self, cloud, offline},
    reading, set,
};
use crate::support::world::{World, config, module};

fn deployed(entries: &[&str]) -> World {
    let world = empty_stacks(entries);
    world.merge(world.reviewed(&[set("net", 1), set("app", 1)])).run().expect(0);
    world
}

fn last_two_deploys(world: &World) -> Vec<bool> {
    world.deploys()[2..].iter().map(|deploy| deploy.contains(&"app".to_owned())).collect()
}

#[test]
fn retired_stacks_go_dependents_first_and_are_then_removed_without_a_warning() {
    let world = deployed(&["net", "app, dependsOn: net", "stays"]);
    let half = world.propose(&[config(&["net, destroy: true", "app, dependsOn: net", "stays"])]);
    world.on_pull(half).run().expect(2).logs("`app` depends on `net`, which says `destroy: true`");
    assert_has(&world.said(world.reviewed(&[config(&["stays"])]), "review"), "first merge `destroy: true`");

    let retired = ["net, destroy: true", "app, dependsOn: net, destroy: true, deploy: unless-destroy", "stays"];
    let pull = world.reviewed(&[config(&retired)]);
    assert_has(&world.said(pull, "review"), "2 objects would be destroyed");
    assert!(!world.said(pull, "review").contains("a dependency that may deploy first"));
    let ran = world.merge(pull).run().ends(0, "app=held, net=blocked");
    assert_has(&ran.summary, "`app` depends on this stack, and both diffs only delete objects");
    assert_eq!(world.objects("net").len(), 1);
    world.confirm(pull).run().ends(0, "app=deployed, net=deployed");
    assert_eq!(last_two_deploys(&world), [true, false]);
    assert!(world.objects("net").is_empty() && world.objects("app").is_empty());

    let removal = world.propose(&[config(&["stays"])]);
    assert!(!world.on_pull(removal).run().expect(0).summary.contains("This change removes"));
}

#[test]
fn where_both_diffs_only_delete_the_dependent_goes_first() {
    let world = deployed(&["net", "app, dependsOn: net"]);
    let pull = world.reviewed(&["net", "app"].map(|dir| file(&format!("{dir}/main.tf"), module(dir, ""))));
    world.merge(pull).run().ends(0, "app=deployed, net=deployed");
    assert_eq!(last_two_deploys(&world), [true, false]);
}

#[test]
fn a_dependent_that_went_first_is_held_if_the_removal_then_moves_it() {
    let world = deployed(&["net", "app, dependsOn: net"]);
    let code = |dir: &str, text: &str| file(&format!("{dir}/more.tf"), text);
    let spare = "resource \"terraform_data\" \"spare\" {}\n";
    let output = |value: u8| format!("output \"v\" {{\n  value = {value}\n}}\n");
    let both = [code("net", &(output(2) + spare)), code("app", spare)];
    world.merge(world.reviewed(&both)).run().ends(0, "app=deployed, net=deployed");
    world.merge(world.reviewed(&read_from("app", "net"))).run().ends(0, "app=deployed");

    let pull = world.reviewed(&[code("net", &output(1)), code("app", "")]);
    world.merge(pull).run().ends(0, "app=held, net=deployed");
    assert_eq!((world.objects("app").len(), world.value("app")), (1, 2.into()));
    world.confirm(pull).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn a_pulumi_stack_is_retired_and_then_in_sync() {
    let world = pulumi::world("thing('a', size=1)");
    world.push(&[file("sluiceway.yaml", "")]);
    let pull = world.propose(&[file("sluiceway.yaml", "stacks: [{path: p, destroy: true}]")]);
    offline(world.on_pull(pull)).run().ends(0, "p:dev=pending");
    assert_eq!(cloud(&world), [1]);
    offline(world.merge(pull)).run().ends(0, "p:dev=deployed");
    assert!(cloud(&world).is_empty());
    offline(world.on("workflow_dispatch")).run().ends(0, "p:dev=in-sync");
}

#[test]
fn a_retired_stack_is_not_destroyed_under_an_ignored_dependent() {
    let world = deployed(&["net", "app, dependsOn: net"]);
    let ignoring = |app: &str| file("sluiceway.yaml", config(&["net, destroy: true", app]).1 + "ignore: app\n");
    let pull = world.propose(&[ignoring("app, dependsOn: net")]);
    world.on_pull(pull).run().fails_with("net", "ignored-dependent");
    assert_has(&world.said(pull, "review"), "whether the objects of `app` still use it");
    world.merge(pull).run().fails_with("net", "ignored-dependent");
    assert_eq!(world.value("net"), 1);
    world.merge(world.reviewed(&[ignoring("app"), set("net", 2)])).run().ends(0, "net=deployed");
    assert!(world.objects("net").is_empty());
}

#[test]
fn removing_a_stack_whose_retirement_no_run_has_seen_gets_a_warning() {
    let world = deployed(&["net", "app"]);
    let _dropped = world.merge(world.reviewed(&[config(&["net", "app, destroy: true"])]));
    let removes = world.reviewed(&[config(&["net"])]);
    assert_has(&world.said(removes, "review"), "removes `app` before the objects have been destroyed");
    world.merge(removes).run().expect(0).logs("::warning::`app` is no longer a stack");
}

#[test]
fn a_retired_stack_waits_for_the_change_that_ends_a_dependency_on_it() {
    for is_one_pull in [true, false] {
        let entries = |net: &str| config(&[net, "app, dependsOn: auto, deploy: on-request"]);
        let world = empty_stacks(&["net", "app"]);
        let first = [[set("net", 1), output("net", 1)], reading("app", "net")].concat();
        world.push(&first);
        world.push(&[entries("net")]);
        ["net", "app"].iter().for_each(|dir| world.apply(dir));
        let mut files = vec![file("app/in.tf", ""), set("app", 7)];
        if !is_one_pull {
            world.merge(world.reviewed(&std::mem::take(&mut files))).run().ends(0, "app=held");
        }
        let (name, text) = entries("net, destroy: true");
        let pull = world.reviewed(&[files, vec![file(name, text)]].concat());
        assert_has(&world.said(pull, "review"), "`net` is blocked by `app`");
        let ran = world.merge(pull).run().expect(0).logs("`app` may still use this stack's objects");
        let command = |id| world.say(pull, "maintainer", &format!("/sluiceway deploy {} {id}", ran.code(id))).run();
        command("net").expect(1);
        assert_eq!(world.objects("net").len(), 1);
        command("app").ends(0, "app=deployed, net=deployed");
    }
}

#[test]
fn a_former_dependent_is_found_among_many_undeployed_changes() {
    let apps = Vec::from_iter((0..11).map(|number| format!("app{number}")));
    let entries = Vec::from_iter(apps.iter().map(|app| format!("{app}, dependsOn: auto")));
    let with_net = |net| config(&Vec::from_iter(entries.iter().map(String::as_str).chain([net])));
    let readers = apps.iter().flat_map(|app| reading(app, "net"));
    let world = World::new(&Vec::from_iter(readers.chain([set("net", 1), file("sluiceway.yaml", with_net("net").1)])));
    world.apply("net");
    // Each pull request ends one dependency. None has a review, so none deploys.
    let before = world.tip();
    let mut by_commit = std::collections::BTreeMap::new();
    for app in &apps {
        world.merge(world.propose(&[file(&format!("{app}/in.tf"), ""), set(app, 1)]));
        by_commit.insert(world.tip(), app);
    }
    world.on_push(&before, &world.tip()).run().expect(1);
    by_commit.values().take(10).for_each(|app| world.apply(app));
    let ran = world.merge(world.reviewed(&[with_net("net, destroy: true")])).run();
    assert_eq!((&ran.stack("net")["state"], world.value("net")), (&"blocked".into(), 1.into()));
}

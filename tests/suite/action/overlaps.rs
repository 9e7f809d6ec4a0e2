//! Pull requests that are open on one stack at the same time.

use super::{assert_has, empty_stacks, extra, file, merge_together};
use crate::support::git::GONE;

fn local(name: &str, value: &str) -> (String, String) {
    file(&format!("app/{name}.tf"), format!("locals {{\n  {name} = {value}\n}}"))
}

#[test]
fn a_reviewed_delete_does_not_hit_another_object_after_the_list_was_reordered() {
    let world = empty_stacks(&["app"]);
    let databases = "resource \"terraform_data\" \"db\" {\n  count = local.wanted\n  triggers_replace = local.names[count.index]\n}";
    let first = [file("app/db.tf", databases), local("names", "[\"x\", \"y\"]"), local("wanted", "2")];
    world.merge(world.reviewed(&first)).run().ends(0, "app=deployed");

    let delete = world.propose(&[local("wanted", "1")]);
    let reviewed = world.on_pull(delete).run();
    world.merge(world.reviewed(&[local("names", "[\"y\", \"x\"]")])).run().ends(0, "app=deployed");
    let ran = world.merge(delete).run().ends(1, "app=moved");
    assert_eq!(ran.stack("app")["hash"], reviewed.stack("app")["hash"]);
    assert_eq!(world.objects("app").len(), 2);
}

#[test]
fn changes_to_different_attributes_of_one_object_both_deploy() {
    let world = empty_stacks(&["app"]);
    let object =
        file("app/a.tf", "resource \"terraform_data\" \"a\" {\n  input = { size = local.size, zone = local.zone }\n}");
    world.merge(world.reviewed(&[object, local("size", "1"), local("zone", "1")])).run().ends(0, "app=deployed");
    for pull in ["size", "zone"].map(|name| world.reviewed(&[local(name, "2")])) {
        world.merge(pull).run().ends(0, "app=deployed");
    }
    assert_eq!(world.value("app"), serde_json::json!({"size": 2, "zone": 2}));
}

#[test]
fn reviews_add_up_only_with_the_key_and_the_refusal_names_it() {
    let world = empty_stacks(&["strict", "combined, combineReviews: true"]);
    let pulls = ["x", "y"].map(|name| world.reviewed(&[extra("strict", name), extra("combined", name)]));
    merge_together(&world, &pulls).run().ends(1, "combined=deployed, strict=moved");
    assert_has(&world.said(pulls[1], "report"), "With `combineReviews: true` such a diff deploys");
    assert_eq!((world.objects("combined").len(), world.objects("strict").len()), (2, 0));
}

#[test]
fn a_review_that_also_showed_a_colleagues_queued_change_deploys_after_that() {
    let world = empty_stacks(&["app, combineReviews: true"]);
    let queued = world.merge(world.reviewed(&[extra("app", "x")]));
    let both_shown = world.reviewed(&[extra("app", "y")]);
    queued.run().ends(0, "app=deployed");
    world.merge(both_shown).run().ends(0, "app=deployed");
    assert_eq!(world.objects("app").len(), 2);
}

#[test]
fn a_part_of_a_review_never_deploys_and_neither_does_a_destroy_of_several() {
    let world = empty_stacks(&["app, combineReviews: true"]);
    world.merge(world.reviewed(&[extra("app", "old")])).run().ends(0, "app=deployed");
    let swap = world.reviewed(&[file("app/old.tf", GONE), extra("app", "new")]);
    let hiding = file("app/new_override.tf", "resource \"terraform_data\" \"new\" {\n  count = 0\n}");
    let ran = world.merge(swap).file(&hiding.0, &hiding.1).run().ends(1, "app=moved");
    assert_eq!(ran.stack("app")["counts"]["delete"], 1);

    let world = empty_stacks(&["app, combineReviews: true"]);
    world.merge(world.reviewed(&[extra("app", "old")])).run().ends(0, "app=deployed");
    let pulls = [file("app/old.tf", GONE), extra("app", "new")].map(|change| world.reviewed(&[change]));
    merge_together(&world, &pulls).run().ends(1, "app=moved");
    assert!(world.objects("app").contains_key("terraform_data.old"));
}

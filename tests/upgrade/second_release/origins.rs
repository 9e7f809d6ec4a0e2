//! Today's fingerprint covers what is known behind an unknown value, and the second release's does not.

use super::SECOND;
use crate::{
    support::world::World,
    worlds::{File, KEY, empty_stacks, extra, file, set},
};

fn world_with(entry: &str) -> World {
    let mut world = empty_stacks(&[entry]);
    world.set("INPUT_FINGERPRINT-KEY", KEY);
    world.set("TF_VAR_who", "private");
    world
}

fn with_an_origin() -> [File; 3] {
    let who = file("app/who.tf", "variable \"who\" {}");
    [who, extra("app", "bucket"), set("app", "\"${var.who}:${terraform_data.bucket.id}\"")]
}

fn assert_is_private(world: &World) {
    assert!(world.value("app").as_str().unwrap().starts_with("private:"));
}

#[test]
fn an_old_review_and_its_approval_count_with_and_without_a_new_preview() {
    for new_previews in [0, 2] {
        let world = world_with("app, requireApproval: true");
        let pull = SECOND.reviews(&world, &with_an_origin());
        world.github.state().review(pull, "maintainer", "APPROVED");
        (0..new_previews).for_each(|_| _ = world.on_pull(pull).run().ends(0, "app=pending"));
        world.merge(pull).run().ends(0, "app=deployed");
        assert_is_private(&world);
    }
}

#[test]
fn an_old_deploy_command_still_deploys() {
    let world = world_with("app, deploy: on-request");
    let pull = SECOND.reviews(&world, &with_an_origin());
    SECOND.runs(world.merge(pull)).run().ends(0, "app=held");
    world.confirm(pull).run().ends(0, "app=deployed");
    assert_is_private(&world);
}

#[test]
fn the_release_deploys_by_todays_review_from_the_comment_and_from_the_ledger() {
    for lands_today in [false, true] {
        let world = world_with("app");
        let merge = world.merge(world.reviewed(&with_an_origin()));
        if lands_today {
            merge.clone().env("TF_VAR_who", "public").run().ends(1, "app=moved");
        }
        SECOND.runs(merge).rerun().ends(0, "app=deployed");
        assert_is_private(&world);
    }
}

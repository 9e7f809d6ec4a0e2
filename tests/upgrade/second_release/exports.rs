//! Today's fingerprint covers a Pulumi stack's changed exports, and the second release did not see them.

use super::SECOND;
use crate::{
    support::world::module,
    worlds::{cloud_sizes, deployed_pulumi_stack, file, pulumi_program},
};

#[test]
fn an_old_review_deploys_what_it_showed_and_one_that_showed_nothing_deploys_no_exports() {
    let program = |size: u32, export: u32| format!("thing('a', size={size})\npulumi.export('n', {export})");
    let mut world = deployed_pulumi_stack(&program(1, 1));
    world.set("INPUT_PULUMI-INSTALL", "false");
    let config = "stacks: [{path: app, tool: opentofu, dependsOn: 'site:dev'}]";
    world.push(&[file("sluiceway.yaml", config), file("app/main.tf", module("app", ""))]);

    let pull = SECOND.reviews(&world, &[pulumi_program(&program(2, 2))]);
    world.merge(pull).run().ends(0, "app=in-sync, site:dev=deployed");
    assert_eq!(cloud_sizes(&world), [2]);

    let pull = SECOND.reviews(&world, &[pulumi_program(&program(2, 3))]);
    assert_eq!(world.merge(pull).run().expect(0).stack("site:dev")["state"], "held");
}

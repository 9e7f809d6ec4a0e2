//! Checkouts that are not the whole repository at the root of the workspace.

use super::{file, pulumi};

const INTO_SUBDIRECTORY: &str = "mkdir .moving; mv .git * .moving; mv .moving infra";

#[test]
fn a_checkout_without_the_config_is_refused_and_path_names_one_in_a_subdirectory() {
    let world = pulumi::world("thing('a', size=1)");
    world.push(&[file("sluiceway.yaml", "deploy: on-request")]);
    let pull = world.propose(&[pulumi::program("thing('a', size=2)")]);
    let review = pulumi::offline(world.on_pull(pull)).after(INTO_SUBDIRECTORY);
    review.run().expect(2).logs("The root of the checkout is `infra`");
    review.input("path", "./infra/").run().ends(0, "p:dev=pending");

    let job = pulumi::offline(world.merge(pull));
    for (shape, path, why) in [
        (INTO_SUBDIRECTORY, "", "The root of the checkout is `infra`"),
        ("true", "p", "The root of the checkout is `.`"),
        ("true", "missing", "cannot be read"),
        ("git sparse-checkout set --no-cone /p/", "", "The commit has `sluiceway.yaml`, but the checkout lacks it"),
        ("rm -rf .git sluiceway.yaml", "", "The commit has `sluiceway.yaml`, but the checkout lacks it"),
    ] {
        job.clone().after(shape).input("path", path).run().expect(2).logs(why);
    }
    job.after(INTO_SUBDIRECTORY).input("path", "infra").run().ends(0, "p:dev=held");
    assert_eq!(pulumi::cloud(&world), [1]);
}

//! `sluiceway history` shows what it has of the deploys of a release.

use serde_json::{Value, json};

use crate::{
    releases::{Release, from_each_release},
    support::{
        github::{REPOSITORY, TOKEN},
        tools::sluiceway,
    },
    worlds::{empty_stacks, set},
};

from_each_release!(the_history_lists_the_deploys_from_before_and_after_the_upgrade);

fn the_history_lists_the_deploys_from_before_and_after_the_upgrade(release: Release) {
    let world = empty_stacks(&["app"]);
    let before = release.runs(world.merge(release.reviews(&world, &[set("app", 1)])));
    before.run().ends(0, "app=deployed");
    let after = world.merge(world.reviewed(&[set("app", 2)]));
    after.run().ends(0, "app=deployed");

    let api_url = format!("{}/api/v3", world.github.url());
    let env = [("GITHUB_TOKEN", TOKEN), ("GITHUB_REPOSITORY", REPOSITORY), ("GITHUB_API_URL", &api_url)];
    let mut command = world.command(&sluiceway());
    let output =
        command.args(["history", "--format", "json"]).envs(env).current_dir(world.path("home")).output().unwrap();
    let history: Value = serde_json::from_slice(&output.stdout).unwrap();
    let facts = |deploy: &Value| json!([deploy["stackId"], deploy["commit"], deploy["outcome"]]);
    assert_eq!(
        Vec::from_iter(history["deploys"].as_array().unwrap().iter().map(facts)),
        [json!(["app", after.commit, "deployed"]), json!(["app", before.commit, "deployed"])]
    );
}

//! Two workflows of one repository are pinned to different releases, so each binary reads what the other stored.

use super::SECOND;
use crate::worlds::{KEY, command_for, configured, merge_a_note, set, the_only_issue};

const CONFIG: &str = r#"
dashboard: { issue: true }
stacks:
  - { path: app, tool: opentofu, dependsOn: base }
  - { path: base, tool: opentofu, deploy: on-request }
  - { path: other, tool: opentofu }
"#;

#[test]
fn todays_binary_and_the_second_release_take_turns_and_lose_no_review() {
    let mut world = configured(CONFIG, &["app", "base", "other"]);
    world.set("INPUT_FINGERPRINT-KEY", KEY);
    let values = || ["app", "base", "other"].map(|stack| world.value(stack).as_u64());

    // Today's binary goes first. It leaves a held stack, a blocked stack and a review of an open pull request.
    let first = world.reviewed(&[set("app", 1), set("base", 1)]);
    world.merge(first).run().ends(0, "app=blocked, base=held");
    let second = world.reviewed(&[set("other", 1)]);

    // The release carries the two stacks, and deploys by both of today's reviews and by today's command.
    let command = command_for("base", &the_only_issue(&world).body);
    SECOND.runs(world.merge(second)).run().ends(0, "app=pending, base=pending, other=deployed");
    SECOND.runs(world.say(first, "maintainer", &command)).run().ends(0, "app=deployed, base=deployed");
    assert_eq!(values(), [Some(1); 3]);
    let third = SECOND.reviews(&world, &[set("app", 2), set("base", 2)]);
    SECOND.runs(world.merge(third)).run().ends(0, "app=blocked, base=held");

    // Today's binary finishes what the release left, on the one dashboard that both have written.
    let dashboard = the_only_issue(&world);
    let command = command_for("base", &dashboard.body);
    world.say(dashboard.number, "maintainer", &command).run().ends(0, "app=deployed, base=deployed");
    assert_eq!(values(), [Some(2), Some(2), Some(1)]);

    // Both agree that nothing is left to do.
    merge_a_note(&world).run().ends(0, "");
    SECOND.runs(merge_a_note(&world)).run().ends(0, "");
}

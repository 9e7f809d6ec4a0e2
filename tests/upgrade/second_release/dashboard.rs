//! The second release wrote the dashboard, and today's binary keeps it up to date.

use super::SECOND;
use crate::worlds::{assert_has, command_for, configured, is_repaired, set, the_only_issue, with_drift};

pub const CONFIG: &str = r#"
dashboard: { issue: true }
drift: { enabled: false }
stacks:
  - { path: done, tool: opentofu }
  - { path: drifted, tool: opentofu, drift: { enabled: true } }
  - { path: held, tool: opentofu, deploy: on-request }
"#;

#[test]
fn the_old_commands_work_and_the_dashboard_forgets_nothing_about_the_other_stacks() {
    let world = with_drift(configured(CONFIG, &["done", "drifted", "held"]), &["drifted"]);
    let deployed = SECOND.reviews(&world, &[set("done", 1)]);
    SECOND.runs(world.merge(deployed)).run().ends(0, "done=deployed");
    let deployed_commit = world.tip();
    SECOND.runs(world.merge(SECOND.reviews(&world, &[set("held", 2)]))).run().ends(0, "held=held");
    SECOND.runs(world.on("schedule")).run().ends(0, "drifted=pending");
    let old = the_only_issue(&world);
    let (deploy, repair) = (command_for("held", &old.body), command_for("drifted", &old.body));

    // This run previews only `held`, so what it says of the other two stacks comes from the old dashboard.
    world.say(old.number, "maintainer", &deploy).run().ends(0, "held=deployed");
    assert_eq!(world.value("held"), 2);
    let body = the_only_issue(&world).body;
    assert_eq!(command_for("drifted", &body), repair);
    assert_has(&body, &deployed_commit[..7]);
    assert_has(&body, &format!("#{deployed}"));
    assert!(!body.contains(&deploy), "{body}");

    world.say(old.number, "maintainer", &repair).run().ends(0, "drifted=deployed");
    assert!(is_repaired(&world, "drifted"));
    assert!(!the_only_issue(&world).body.contains(&repair));
}

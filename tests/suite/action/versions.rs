//! Pinned versions, through the real `mise`. Offline it downloads nothing, so its versions are linked.

use super::{file, set};
use crate::support::{
    tools::{installed, write_program},
    world::{World, running},
};

fn world(more: &[(String, String)]) -> World {
    let mut world = World::new(
        &[&[file("sluiceway.yaml", "stacks: [{path: '*', tool: terraform}]"), set("old", 1), set("new", 1)], more]
            .concat(),
    );
    world.set("MISE_OFFLINE", "1");
    world.link("mise", &installed("mise/bin/mise"));
    write_program(&world.path("jq/bin/jq"), "#!/bin/sh\ntouch \"$1\"\n");
    for (package, dir) in [
        ("terraform@1.5.7", installed("terraform-1.5")),
        ("terraform@1.14.9", installed("terraform-1.14")),
        ("jq@1.0.0", world.path("jq")),
    ] {
        assert!(
            world
                .command(&world.path("bin/mise"))
                .args(["link", package])
                .arg(dir)
                .current_dir(world.path("home"))
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    world
}

fn versions(ran: &crate::support::job::Ran) -> [&str; 2] {
    ["old", "new"].map(|id| ran.stack(id)["toolVersion"].as_str().unwrap_or("none"))
}

#[test]
fn the_nearest_pin_selects_each_stacks_version_over_the_installed_one() {
    let world = world(&[
        file(".tool-versions", "nodejs 20\nterraform 1.14.9 # ours\n"),
        file("old/.terraform-version", "\u{feff}v1.5.7\r\n"),
    ]);
    world.link("terraform", &installed("terraform-1.14/bin/terraform"));
    let ran = world.merge(world.reviewed(&[set("old", 2), set("new", 2)])).run().ends(0, "new=deployed, old=deployed");
    assert_eq!(versions(&ran), ["1.5.7", "1.14.9"]);
    for (name, version) in [("old", "1.5.7"), ("new", "1.14.9")] {
        assert!(std::fs::read_to_string(world.path(&format!("state/{name}.tfstate"))).unwrap().contains(version));
    }
}

#[test]
fn the_tools_input_serves_stacks_without_a_pin_and_puts_more_programs_on_the_path() {
    let world = world(&[file("old/.terraform-version", "1.5.7")]);
    let pull = world.propose(&[set("old", 2), file("new/x.tf", running("x", "jq @STATE@/ran", ""))]);
    world.on_pull(pull).run().fails_with("new", "tool-missing").logs("`terraform@<version>` in the `tools` input");
    let tools = "terraform@1.14.9, jq@1.0.0";
    assert_eq!(versions(&world.on_pull(pull).input("tools", tools).run().expect(0)), ["1.5.7", "1.14.9"]);
    world.merge(pull).input("tools", tools).run().ends(0, "new=deployed, old=deployed");
    assert!(world.path("state/ran").exists());
}

#[test]
fn without_a_pin_or_with_one_that_is_met_nothing_is_installed() {
    let world = world(&[file("old/.terraform-version", "1.14")]);
    world.link("terraform", &installed("terraform-1.14/bin/terraform"));
    world.wrap("mise", "touch @STATE@/asked; exit 1");
    assert_eq!(versions(&world.on("workflow_dispatch").run().expect(0)), ["1.14.9", "1.14.9"]);
    assert!(!world.path("state/asked").exists());
}

#[test]
fn a_failed_install_is_a_clear_error_and_never_another_version() {
    let world = world(&[file("old/.terraform-version", "1.6.6")]);
    world.link("terraform", &installed("terraform-1.14/bin/terraform"));
    let ran =
        world.on("workflow_dispatch").run().ends(1, "new=pending, old=failed").fails_with("old", "install-failed");
    ran.logs("could not install `terraform@1.6.6`, which `old/.terraform-version` asks for");
    world.unlink("mise");
    world.on("workflow_dispatch").run().fails_with("old", "tool-missing");
}

#[test]
fn only_mise_gets_the_token_and_only_on_github_com() {
    let world = world(&[file(".terraform-version", "1.5.7")]);
    world.wrap("mise", "echo \"${MISE_GITHUB_TOKEN:-none}\" >@STATE@/token; exec \"$real\" \"$@\"");
    let token = || std::fs::read_to_string(world.path("state/token")).unwrap();
    let pull = world.reviewed(&[file("old/x.tf", running("x", "[ -z \"$MISE_GITHUB_TOKEN\" ]", ""))]);
    assert_eq!(token().trim(), "none");
    world.merge(pull).env("GITHUB_SERVER_URL", "https://github.com").run().ends(0, "old=deployed");
    assert_eq!(token().trim(), crate::support::github::TOKEN);
}

//! Processes that a step leaves running, as it would a tunnel.

use std::fs;

use nix::sys::signal::Signal;

use super::{assert_has, file, set};
use crate::support::{
    tools::{on_path, write},
    world::{World, config, holding, module, pause, running},
};

/// It logs all the time, and it ends by itself if the test has failed to stop it.
const TUNNEL: &str = r#"
trap 'echo "stopped $SLUICEWAY_STACK" >>@STATE@/log; exit' TERM
echo $$ >"@STATE@/$SLUICEWAY_STACK.pid"
echo "started $SLUICEWAY_STACK" >>@STATE@/log
n=0
while [ $n -lt 3000 ]; do echo "forwarding for $SLUICEWAY_STACK"; echo debug >&2; sleep 0.05; n=$((n+1)); done
"#;

fn is_running(world: &World, stack: &str) -> bool {
    let id = fs::read_to_string(world.path(&format!("state/{stack}.pid"))).unwrap();
    fs::read_link(format!("/proc/{}/exe", id.trim())).is_ok()
}

#[test]
fn a_tunnel_lives_until_its_stack_has_given_its_outputs_and_ends_before_the_next_one_starts() {
    let config = r#"
stacks:
  - path: app
    tool: tofu
    each: [a, b]
    env: { TUNNEL: "@STATE@/app:{name}.pid" }
    options: { backendConfig: "path=@STATE@/{name}.tfstate" }
    outputs: [size]
  - { path: app, name: a, steps: { beforeInit: "sh ../tunnel.sh &" } }
  - { path: app, name: b, steps: { beforeInit: "setsid sh ../tunnel.sh &" } }
"#;
    let code = |size| holding("app", size) + "output \"size\" { value = terraform_data.a.input }";
    let world =
        World::new(&[file("app/main.tf", code("0")), file("sluiceway.yaml", config), file("tunnel.sh", TUNNEL)]);
    world.link("setsid", &on_path("setsid"));
    world.wrap("tofu", r#"[ "$1" = version ] || [ -e "/proc/$(cat "$TUNNEL")/exe" ] || exit 9; exec "$real" "$@""#);
    let pull = world.reviewed(&[file("app/main.tf", code("1"))]);
    let ran = world.merge(pull).input("concurrency", "2").run().ends(0, "app:a=deployed, app:b=deployed");

    assert_eq!([world.value("a"), world.value("b")], [1, 1]);
    assert_eq!(ran.outputs["stack-outputs"], r#"{"app:a":{"size":1},"app:b":{"size":1}}"#);
    assert_has(ran.log.split_once("Background processes of app:b").unwrap().1, "forwarding for app:b");
    let one_run = "started app:a\nstopped app:a\nstarted app:b\nstopped app:b\n";
    assert_eq!(fs::read_to_string(world.path("state/log")).unwrap(), one_run.repeat(2));
}

#[test]
fn a_tunnel_is_stopped_after_a_failure_and_after_a_cancel_even_if_it_ignores_the_request() {
    let step = |then: &str| format!("steps: {{beforePreview: 'sh ../tunnel.sh & {then}'}}");
    let (failing, slow) = (format!("failing, {}", step("exit 1")), format!("slow, {}", step("true")));
    let (name, text) = config(&[&failing, &slow]);
    let stubborn = TUNNEL.replace("; exit'", "'");
    let world = World::new(&[file(name, text), set("failing", 0), set("slow", 0), file("tunnel.sh", stubborn)]);
    let pull =
        world.propose(&[set("failing", 1), file("slow/main.tf", module("slow", &running("a", &pause("a"), "")))]);
    world.on_pull(pull).run().ends(1, "failing=failed, slow=pending");
    assert!(!is_running(&world, "failing") && !is_running(&world, "slow"));

    write(&world.path("state/log"), "");
    let mut job = world.merge(pull).start();
    job.until("a.waits");
    assert!(is_running(&world, "slow"));
    job.signal(Signal::SIGINT);
    job.finish().fails_with("slow", "cancelled");
    assert!(!is_running(&world, "slow"));
    assert_has(&fs::read_to_string(world.path("state/log")).unwrap(), "stopped slow");
}

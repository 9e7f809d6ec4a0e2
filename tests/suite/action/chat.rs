//! The outputs for a chat say when a person is needed, and hold no value and no markup.

use super::{assert_has, empty_stacks, output, reading, set, unrelated_merge};

#[test]
fn the_message_names_stacks_and_links_and_nothing_that_a_chat_would_act_on() {
    let world = empty_stacks(&["app", "db, name: '<!channel> @here \"x\"', deploy: on-request"]);
    let calm = world.merge(world.reviewed(&[set("app", "\"CANARY-1\"")])).run().outputs;
    assert_eq!(calm["needs-attention"], "false");
    assert_has(&calm["message"], "app: deployed (1 create)");

    let held = world.merge(world.reviewed(&[set("db", 1)])).run().outputs;
    assert_eq!(held["needs-attention"], "true");
    assert_has(&held["message"], "db:??channel? ?here ?x?: held");
    assert_has(&held["message"], "\nRun: https://github.example/");

    let later = unrelated_merge(&world).outputs;
    assert_eq!([&later["needs-attention"], &later["message"]], ["false", ""]);
}

#[test]
fn a_chain_that_only_waits_for_a_soak_needs_nobody() {
    let world = empty_stacks(&["dev", "net, promoteFrom: dev, soak: 2h", "app, dependsOn: net"]);
    let merge = world.merge(world.reviewed(&[set("dev", 1), set("net", 1), set("app", 1)]));
    assert_eq!(merge.run().ends(0, "app=blocked, dev=deployed, net=held").outputs["needs-attention"], "false");
}

#[test]
fn a_new_reader_that_waits_behind_a_soak_needs_nobody() {
    let world = empty_stacks(&["dev", "net, promoteFrom: dev, soak: 2h", "app, dependsOn: net"]);
    let files = [[set("dev", 1), output("net", 1)], reading("app", "net")].concat();
    let ran = world.merge(world.reviewed(&files)).run().ends(0, "app=waiting, dev=deployed, net=held");
    assert_eq!(ran.outputs["needs-attention"], "false");
}

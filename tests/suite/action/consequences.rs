//! Nothing is settled without its consequences: for the steps, the reviews and the stacks that depend on it.

use nix::sys::signal::Signal;

use super::{assert_has, empty_stacks, file, set, unrelated_merge};
use crate::support::{
    github::Fault,
    tools::write,
    world::{pause, running},
};

#[test]
fn a_cancel_between_the_announcement_and_the_tool_keeps_the_review() {
    let world = empty_stacks(&["app"]);
    let job = world.merge(world.reviewed(&[set("app", 1)]));
    let (reached, go) = (world.path("state/announced"), world.path("state/go"));
    let wait = move |_: &mut _| {
        write(&reached, "");
        while !go.exists() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    };
    world.github.trap("sluiceway-deploy", 0, 1, Fault::Before(Box::new(wait)));
    let mut running = job.start();
    running.until("announced");
    running.signal(Signal::SIGINT);
    write(&world.path("state/go"), "");
    assert_eq!(running.finish().stack("app")["reason"], "cancelled");
    unrelated_merge(&world).ends(0, "app=deployed");
}

//! Imitates a provider that records a value which its cloud has refused. None of the pinned providers does that.

use std::fs;

use super::world::World;

/// What the real file holds after the cloud has refused a change.
pub const REFUSED: &str = "CANARY-refused";

/// A file of the stack in `dir`, whose code keeps a text in the real file `state/kept.txt`.
pub fn keeping(dir: &str, text: &str) -> (String, String) {
    let code =
        format!("resource \"local_file\" \"f\" {{\n  filename = \"@STATE@/kept.txt\"\n  content = \"{text}\"\n}}");
    (format!("{dir}/kept.tf"), code)
}

/// In a job with `REFUSE` set, the real file gets [`REFUSED`] right after the real apply, and then `ending` runs.
pub fn with_a_refusing_cloud(world: World, ending: &str) -> World {
    let world = world.with_providers();
    let refuse = format!("\"$real\" \"$@\" >/dev/null; printf {REFUSED} >@STATE@/kept.txt; {ending}");
    world.wrap(
        "tofu",
        &format!("if [ \"$1\" = apply ] && [ -n \"$REFUSE\" ]; then {refuse}; fi; exec \"$real\" \"$@\""),
    );
    world
}

pub fn kept(world: &World) -> String {
    fs::read_to_string(world.path("state/kept.txt")).unwrap()
}

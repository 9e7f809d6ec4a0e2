//! The provider cache that inits share.

use std::fs;

use super::{empty_stacks, file};
use crate::support::{job::Job, tools::write};

#[test]
fn only_an_init_gets_our_cache_and_only_where_nobody_names_one() {
    let world = empty_stacks(&["a", "b"]).with_providers();
    world.push(&["a", "b"].map(|dir| file(&format!("{dir}/r.tf"), "resource \"random_pet\" \"p\" {}")));
    world.wrap(
        "tofu",
        "[ \"$1\" = version ] || echo \"$1=${TF_PLUGIN_CACHE_DIR##*/}\" >>@STATE@/seen; exec \"$real\" \"$@\"",
    );
    let seen = |job: Job<'_>| {
        job.run().ends(0, "a=pending, b=pending");
        let text = fs::read_to_string(world.path("state/seen")).unwrap();
        fs::remove_file(world.path("state/seen")).unwrap();
        text.lines().collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" ")
    };
    let job = || world.on("workflow_dispatch");
    assert_eq!(seen(job()), "init=sluiceway-plugins plan= show=");
    assert_eq!(seen(job().input("plugin-cache", "kept")), "init=kept plan= show=");
    assert_eq!(seen(job().input("plugin-cache", "false")), "init= plan= show=");
    assert_eq!(
        seen(job().env("TF_PLUGIN_CACHE_DIR", world.path("home").to_str().unwrap())),
        "init=home plan=home show=home"
    );
    let config = world.path("state/cli.tfrc");
    write(&config, format!("plugin_cache_dir = {:?}\n{}", world.path("home"), fs::read_to_string(&config).unwrap()));
    assert_eq!(seen(job()), "init= plan= show=");
}

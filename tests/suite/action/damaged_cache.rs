//! A restored provider cache that is damaged, for stacks without a lock file.

use std::{fs, io::Read};

use super::{assert_has, empty_stacks, file};
use crate::support::tools::{installed, write, write_program};

#[test]
fn an_incomplete_provider_is_installed_again_and_one_that_does_not_start_names_the_cache() {
    for (tool, installation, registry) in
        [("tofu", "opentofu", "registry.opentofu.org"), ("terraform", "terraform-1.14", "registry.terraform.io")]
    {
        let world = empty_stacks(&["a"]).with_providers();
        world.link(tool, &installed(&format!("{installation}/bin/{tool}")));
        world.push(&[file("sluiceway.yaml", format!("stacks: [{{path: a, tool: {tool}}}]"))]);
        let pull = world.propose(&[file("a/r.tf", "resource \"random_pet\" \"p\" {}")]);
        let cache = world.path("state/cache");
        let program = format!("{registry}/hashicorp/random/3.9.0/linux_amd64/terraform-provider-random_v3.9.0");
        let cached = cache.join(&program);
        let restore = |bytes: u64| {
            let _ = fs::remove_dir_all(&cache);
            write_program(&cached, "");
            let mut start = fs::File::open(installed("providers/plugins").join(&program)).unwrap().take(bytes);
            std::io::copy(&mut start, &mut fs::File::create(&cached).unwrap()).unwrap();
        };
        let review = world.on_pull(pull).input("plugin-cache", cache.to_str().unwrap());

        if tool == "terraform" {
            write_program(&cached, "#!/bin/sh\n");
            let ran = review.run().ends(1, "a=failed");
            assert_has(ran.stack("a")["detail"].as_str().unwrap(), "empty the `plugin-cache` directory");
        }
        restore(0);
        review.run().ends(0, "a=pending");

        restore(1_000_000);
        let not_a_package = cache.join("notes/a/b/c/d/kept.txt");
        write(&not_a_package, "");
        let merge = world.merge(pull).input("plugin-cache", cache.to_str().unwrap());
        merge.run().ends(0, "a=deployed").logs("is incomplete, so it was removed");
        assert!(world.objects("a").contains_key("random_pet.p") && not_a_package.exists());
    }
}

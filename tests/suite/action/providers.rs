//! The provider cache that inits share.

use std::{fs, process::Command};

use super::{assert_has, empty_stacks, extra, file, output, reading};
use crate::support::{
    job::Job,
    tools::{installed, write, write_program},
    world::World,
};

/// Each program, the tools' directory that holds it, and its registry.
const TOOLS: [[&str; 3]; 3] = [
    ["tofu", "opentofu", "registry.opentofu.org"],
    ["terraform", "terraform-1.5", "registry.terraform.io"],
    ["terraform", "terraform-1.14", "registry.terraform.io"],
];
const PROGRAM: &str = "terraform-provider-random_v3.9.0";
const LOCK_FILE: &str = "b/.terraform.lock.hcl";

fn package(registry: &str) -> String {
    format!("{registry}/hashicorp/random/3.9.0/linux_amd64")
}

/// The stacks `a` and `b` with the same lock file, which this also gives. Their provider comes as a zip, as from a
/// registry. `state/inits` gets what the inits print.
fn pinned_stacks([tool, installation, registry]: [&str; 3]) -> (World, String) {
    let world = empty_stacks(&["a", "b"]);
    world.link(tool, &installed(&format!("{installation}/bin/{tool}")));
    for (name, version) in [("random", "3.9.0"), ("local", "2.9.0")] {
        let source = format!("{registry}/hashicorp/{name}");
        let releases = world.path("state/mirror").join(&source);
        fs::create_dir_all(&releases).unwrap();
        let zipped = Command::new(installed("python/bin/python3"))
            .args(["-m", "zipfile", "-c"])
            .arg(releases.join(format!("terraform-provider-{name}_{version}_linux_amd64.zip")))
            .arg(
                installed("providers/plugins")
                    .join(format!("{source}/{version}/linux_amd64/terraform-provider-{name}_v{version}")),
            )
            .status();
        assert!(zipped.unwrap().success());
    }
    world.use_mirror(&world.path("state/mirror"));
    world.push(&[file("sluiceway.yaml", format!("stacks: [{{path: '[ab]', tool: {tool}}}]"))]);
    world.push(&["a", "b"].map(|dir| file(&format!("{dir}/r.tf"), "resource \"random_pet\" \"p\" {}")));

    let dir = world.checkout(&world.tip()).join("a");
    let init = world.command(&world.path("bin").join(tool)).arg("init").current_dir(&dir).output();
    assert!(init.unwrap().status.success());
    let lock_file = fs::read_to_string(dir.join(".terraform.lock.hcl")).unwrap();
    world.push(&[file("a/.terraform.lock.hcl", &lock_file), file(LOCK_FILE, &lock_file)]);
    world.wrap(
        tool,
        "[ \"$1\" = init ] || exec \"$real\" \"$@\"
        said=$(\"$real\" \"$@\") || exit
        echo \"${PWD##*/}: ${said//$'\\n'/ }\" >>@STATE@/inits
        [ ! -e @STATE@/after-init ] || . @STATE@/after-init",
    );
    (world, lock_file)
}

/// The directories whose init dealt with the `random` provider since this was last asked.
fn full_inits(world: &World) -> String {
    let inits = fs::read_to_string(world.path("state/inits")).unwrap();
    fs::remove_file(world.path("state/inits")).unwrap();
    inits.lines().filter(|line| line.contains("hashicorp/random")).map(|line| &line[..1]).collect()
}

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

#[test]
fn a_provider_is_installed_once_for_all_directories_that_pin_it_alike() {
    for tool in TOOLS {
        let (world, lock_file) = pinned_stacks(tool);
        let constrained =
            lock_file.replace("version = \"3.9.0\"", "version     = \"3.9.0\"\n  constraints = \"~> 3.0\"");
        let one_more = "resource \"local_file\" \"f\" {\n  filename = \"@STATE@/f\"\n  content = \"x\"\n}";
        let pull = world.reviewed(&[
            file("a/more.tf", "resource \"random_pet\" \"q\" {}"),
            file("b/more.tf", one_more),
            file(LOCK_FILE, constrained.replace('\n', "\r\n")),
        ]);
        assert_eq!(full_inits(&world), "a");
        let ran = world.merge(pull).run().ends(0, "a=deployed, b=deployed");
        assert_eq!((full_inits(&world).as_str(), world.objects("b").len()), ("a", 2));
        let link = ran.workspace.join("b/.terraform/providers").join(package(tool[2]));
        assert!(fs::read_link(&link).unwrap().is_relative() && link.join(PROGRAM).is_file());
    }
}

#[test]
fn an_init_is_whole_where_the_user_has_wishes_for_it() {
    let (world, _) = pinned_stacks(TOOLS[0]);
    let job = || world.on("workflow_dispatch");
    let own_cache = job().env("TF_PLUGIN_CACHE_DIR", world.path("home").to_str().unwrap());
    for job in [job().env("TF_CLI_ARGS_init", "-upgrade"), job().input("plugin-cache", "false"), own_cache] {
        job.run().ends(0, "a=pending, b=pending");
        assert_eq!(full_inits(&world), "ab");
    }
}

#[test]
fn a_directory_that_does_not_accept_the_provider_of_another_fails_as_it_would_alone() {
    for tool in TOOLS {
        let (world, lock_file) = pinned_stacks(tool);
        let older = "terraform {\n  required_providers {\n    random = { version = \"~> 2.0\" }\n  }\n}";
        let ran = world.on("workflow_dispatch").file("b/older.tf", older).run().ends(1, "a=pending, b=failed");
        assert_has(&ran.log, "No provider was found that fits both the code and the lock file");

        let (before, after) = lock_file.split_once("h1:").unwrap();
        let other_checksum = format!("{before}h1:{}{}", "A".repeat(43), &after[43..]);
        let lines: Vec<_> = other_checksum.lines().filter(|line| !line.contains("zh:")).collect();
        let ran = world.on("workflow_dispatch").file(LOCK_FILE, &lines.join("\n")).run().ends(1, "a=pending, b=failed");
        assert_has(&ran.log, "checksums");
    }
}

#[test]
fn a_cached_provider_that_the_lock_file_does_not_vouch_for_never_runs() {
    for tool in TOOLS {
        let (world, _) = pinned_stacks(tool);
        let (cache, trace, stranger) =
            (world.path("state/kept"), world.path("state/ran"), world.path("state/stranger"));
        let cached = cache.join(package(tool[2])).join(PROGRAM);
        write_program(&stranger, &format!("#!/bin/sh\n: >'{}'\n", trace.display()));
        fs::create_dir_all(cached.parent().unwrap()).unwrap();
        fs::copy(&stranger, &cached).unwrap();
        let job = world.on("workflow_dispatch").input("plugin-cache", cache.to_str().unwrap());
        job.run().ends(0, "a=pending, b=pending");

        // Now the provider is swapped after every init, so also between the whole one and the short one.
        let swap = format!("printf '%s\\n' \"$(<'{}')\" >'{}'", stranger.display(), cached.display());
        write(&world.path("state/after-init"), swap);
        job.run().ends(1, "a=failed, b=failed");
        assert!(!trace.exists());
    }
}

#[test]
fn a_short_init_that_fails_is_made_again_whole() {
    let (world, _) = pinned_stacks(TOOLS[0]);
    write(&world.path("state/after-init"), "[ -z \"$TF_REATTACH_PROVIDERS\" ]");
    world.on("workflow_dispatch").run().ends(0, "a=pending, b=pending");
    assert_eq!(full_inits(&world), "ab");
}

#[test]
fn a_stack_with_its_own_init_is_not_stopped_by_a_provider_that_only_its_sibling_needs() {
    for [tool, installation, _] in TOOLS {
        let world = empty_stacks(&["a", "b"]).with_providers();
        world.link(tool, &installed(&format!("{installation}/bin/{tool}")));
        let own_init = "env: {TF_VAR_n: '{name}'}, options: {backendConfig: 'path=@STATE@/{name}.tfstate'}";
        let config = format!(
            "stacks:\n- {{path: a, tool: {tool}, each: [x, y], outputs: [v], {own_init}}}\n- {{path: b, tool: {tool}, dependsOn: 'a:x'}}"
        );
        let only_in_y = "variable \"n\" {}\nresource \"random_pet\" \"p\" {\n  count = var.n == \"y\" ? 1 : 0\n}";
        let first = [file("sluiceway.yaml", config), file("a/r.tf", only_in_y), output("a", 1)];
        let pull = world.reviewed(&[&first[..], &reading("b", "x"), &[extra("a", "e")]].concat());
        world.merge(pull).run().ends(0, "a:x=deployed, a:y=deployed, b=deployed");

        // The init of `a:y` now writes the provider into the lock file, but the init of `a:x` does not install it.
        let pull = world.propose(&[file("a/r.tf", "variable \"n\" {}"), output("a", 2), extra("a", "f")]);
        world.on_pull(pull).run().ends(0, "a:x=pending, a:y=pending, b=pending");
        world.merge(pull).run().ends(0, "a:x=deployed, a:y=deployed, b=deployed");
        assert!(!world.objects("y").keys().any(|address| address.contains("random_pet")));
        assert_eq!(world.value("b"), 2);
    }
}

#[test]
fn with_a_step_before_the_init_other_steps_can_run_the_tool_beside_a_sibling_with_another_provider() {
    let read = r#"'. "$SLUICEWAY_SELECT_STATE"; tofu output -json'"#;
    let own_init = "env: {TF_VAR_n: '{name}'}, options: {backendConfig: 'path=@STATE@/{name}.tfstate'}";
    let steps = format!("steps: {{beforeInit: \"true\", beforePreview: {read}, afterDeploy: {read}}}");
    let world = empty_stacks(&[&format!("a, each: [x, y], {own_init}, {steps}")]).with_providers();
    let only_in_y = "variable \"n\" {}\nresource \"random_pet\" \"p\" {\n  count = var.n == \"y\" ? 1 : 0\n}";
    world.merge(world.reviewed(&[file("a/r.tf", only_in_y)])).run().expect(0);

    let pull = world.reviewed(&[file("a/r.tf", "variable \"n\" {}"), extra("a", "e")]);
    world.merge(pull).run().ends(0, "a:x=deployed, a:y=deployed");
    assert_eq!([world.objects("x").len(), world.objects("y").len()], [1, 1]);
}

#[test]
fn a_provider_that_only_the_state_needs_reaches_a_preview_with_planned_outputs() {
    let world = empty_stacks(&["net", "app, dependsOn: net, options: {workspace: prod}"]).with_providers();
    let first = [output("net", 1), extra("net", "e"), file("app/r.tf", "resource \"random_pet\" \"p\" {}")];
    world.merge(world.reviewed(&[&first[..], &reading("app", "net")].concat())).run().expect(0);

    let pull = world.propose(&[file("app/r.tf", ""), output("net", 2)]);
    world.on_pull(pull).run().ends(0, "app=pending, net=in-sync");
    world.merge(pull).run().ends(0, "app=deployed, net=deployed");
    assert_eq!(Vec::from_iter(world.objects("app/prod").into_values()), [2]);
}

/// One stack with the `random` provider. The script runs before each `show`, and `state/shows` gets its CLI config's name.
fn with_script_before_show([tool, installation, _]: [&str; 3], script: &str) -> World {
    let world = empty_stacks(&["a"]).with_providers();
    world.link(tool, &installed(&format!("{installation}/bin/{tool}")));
    world.push(&[
        file("sluiceway.yaml", format!("stacks: [{{path: a, tool: {tool}}}]")),
        file("a/r.tf", "resource \"random_password\" \"p\" {\n  length = 9\n}"),
    ]);
    let before_show = format!("echo \"${{TF_CLI_CONFIG_FILE##*/}}\" >>@STATE@/shows\n{script}");
    world.wrap(tool, &format!("if [ \"$1\" = show ]; then\n{before_show}\nfi\nexec \"$real\" \"$@\""));
    world
}

/// The CLI configs of the `show` commands since this was last asked.
fn shows(world: &World) -> String {
    let shows = fs::read_to_string(world.path("state/shows")).unwrap();
    fs::remove_file(world.path("state/shows")).unwrap();
    shows.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn show_takes_no_second_checksum_and_prints_what_a_full_show_prints() {
    // The lock file gets a wrong checksum, which only a `show` that takes the checksum can notice.
    let script = r#"TF_CLI_CONFIG_FILE=@STATE@/cli.tfrc "$real" "$@" >@STATE@/full.json
        lock=$(<.terraform.lock.hcl)
        echo "${lock//h1:????/h1:AAAA}" >.terraform.lock.hcl
        TF_CLI_CONFIG_FILE=@STATE@/cli.tfrc "$real" "$@" &>/dev/null && exit 9
        "$real" "$@" &>@STATE@/short.json"#;
    for tool in TOOLS {
        let world = with_script_before_show(tool, script);
        world.on("workflow_dispatch").run().ends(0, "a=pending");
        assert_eq!(shows(&world), "show.tfrc");
        let [full, short] = ["full", "short"].map(|name| fs::read_to_string(world.path(&format!("state/{name}.json"))));
        assert_has(full.as_ref().unwrap(), r#""result":true"#);
        assert_eq!(short.unwrap(), full.unwrap());
    }
}

#[test]
fn show_keeps_the_users_cli_config_if_that_overrides_a_provider() {
    for tool in TOOLS {
        let world = with_script_before_show(tool, "");
        let (config, own_build) = (world.path("state/cli.tfrc"), installed("providers/plugins").join(package(tool[2])));
        let with_override = format!("{{\n  dev_overrides {{\n    \"hashicorp/random\" = {own_build:?}\n  }}");
        write(&config, fs::read_to_string(&config).unwrap().replacen('{', &with_override, 1));
        // Some versions do not install an overridden provider. So the init gets the config without the override.
        let (program, plain) = (world.path("bin").join(tool[0]), world.path("state/plain.tfrc"));
        write(&plain, fs::read_to_string(&config).unwrap().replacen(&with_override, "{", 1));
        let for_init = format!("[ \"$1\" != init ] || TF_CLI_CONFIG_FILE={plain:?}\nexec ");
        write_program(&program, &fs::read_to_string(&program).unwrap().replace("exec ", &for_init));
        world.on("workflow_dispatch").run().ends(0, "a=pending");
        assert_eq!(shows(&world), "cli.tfrc");
    }
}

#[test]
fn show_is_full_if_the_data_directory_has_two_versions_of_the_provider() {
    let world = with_script_before_show(TOOLS[0], "");
    let left_behind = format!("a/.terraform/providers/{}/old", package(TOOLS[0][2]).replace("3.9.0", "3.1.0"));
    world.on("workflow_dispatch").file(&left_behind, "").run().ends(0, "a=pending");
    assert_eq!(shows(&world), "cli.tfrc");
}

#[test]
fn show_is_full_if_the_path_of_the_provider_has_a_dollar_sign() {
    let world = with_script_before_show(TOOLS[2], "");
    world.on("workflow_dispatch").env("TF_DATA_DIR", "data-$HOME").run().ends(0, "a=pending");
    assert_eq!(shows(&world), "cli.tfrc");
}

#[test]
fn a_short_show_that_fails_is_made_again_in_full() {
    let world = with_script_before_show(TOOLS[0], "[[ $TF_CLI_CONFIG_FILE != */show.tfrc ]] || exit 1");
    world.on("workflow_dispatch").run().ends(0, "a=pending").logs("runs again with yours");
    assert_eq!(shows(&world), "show.tfrc cli.tfrc");
}

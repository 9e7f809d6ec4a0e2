//! The two action files, the release script, and the variant without a container.

use std::{cell::RefCell, collections::BTreeSet, fs, process::Command};

use sluiceway::action::inputs::Inputs;

use crate::{
    docs::{keys, read, yaml},
    helpers::{Said, dir_with},
    support::{
        git::Git,
        tools::{project, write, write_program},
    },
};

#[test]
fn both_actions_have_just_the_inputs_that_the_binary_reads() {
    let (root, runner) = (yaml(&read("action.yml")), yaml(&read("runner/action.yml")));
    assert_eq!(root["inputs"], runner["inputs"]);
    assert_eq!(keys(&root["outputs"]), keys(&runner["outputs"]));
    assert_eq!(root["runs"]["image"], "Dockerfile");
    for name in keys(&root["inputs"]) {
        assert_eq!(
            runner["runs"]["steps"][0]["env"][format!("INPUT_{}", name.to_uppercase())],
            format!("${{{{ inputs.{name} }}}}")
        );
    }

    let asked = RefCell::new(BTreeSet::new());
    let declared = Inputs::read(|name| {
        asked.borrow_mut().insert(name.to_owned());
        root["inputs"][name]["default"].as_str().filter(|_| name != "github-token").map(str::to_owned)
    });
    assert_eq!(asked.into_inner(), keys(&root["inputs"]));
    let settings = |inputs: Inputs| format!("{:?}", Inputs { concurrency: 0, ..inputs });
    assert_eq!(settings(declared.unwrap()), settings(Inputs::read(|_| None).unwrap()));
}

#[test]
fn a_release_pins_the_image_and_the_binary_and_the_runner_checks_that_binary() {
    let dir = dir_with(&["action.yml", "runner/start", "LICENSE"].map(|file| (file, read(file))));
    let (git, outside) = (Git::init(dir.path()), dir_with(&[("x", "")]));
    let (dist, binary) = (outside.path().join("dist"), outside.path().join("binary"));
    [("user.name", "test"), ("user.email", "test@example.invalid")]
        .iter()
        .for_each(|(key, value)| drop(git.run(&["config", key, value])));
    write_program(&binary, "#!/usr/bin/env bash\nenv | grep ^INPUT_\n");
    let script = |args: &[&str]| {
        Said::of(
            Command::new(project("scripts/release"))
                .args(args)
                .env("GIT_CONFIG_GLOBAL", "/dev/null")
                .current_dir(dir.path()),
            b"",
        )
    };
    let start = || {
        Said::of(
            Command::new("bash")
                .arg(dir.path().join("runner/start"))
                .env("INPUT_DRY-RUN", "true")
                .env("RUNNER_TEMP", outside.path()),
            b"",
        )
    };
    let image = format!("ghcr.io/sluiceway/action@sha256:{}", "a".repeat(64));
    let release =
        |image: &str| script(&["commit", image, &format!("file://{}", dist.display()), dist.to_str().unwrap()]);
    let set_version = |version: &str| {
        let _ = git.attempt(&["checkout", "main"]);
        git.commit(&[("Cargo.toml", format!("[package]\nversion = \"{version}\"\n"))])
    };

    let main = set_version("1.2.0");
    assert!(start().expect(2).out.contains("no released binary"));
    script(&["archive", binary.to_str().unwrap(), dist.to_str().unwrap()]).expect(0);
    assert!(release("ghcr.io/sluiceway/action:latest").expect(2).err.contains("by its digest"));
    assert_eq!(release(&image).expect(0).out, "v1.2.0\nv1\n");
    assert_eq!((git.resolve("main"), git.resolve("v1^")), (Some(main.clone()), Some(main)));
    assert_eq!(yaml(&git.run(&["show", "v1:action.yml"]))["runs"]["image"], format!("docker://{image}"));
    assert!(script(&["version"]).expect(2).err.contains("released already"));

    assert_eq!(start().expect(0).out, "INPUT_DRY-RUN=true\n");
    let archive = fs::read_dir(&dist)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|file| file.extension().is_some())
        .unwrap();
    write(&archive, [fs::read(&archive).unwrap(), vec![0]].concat());
    assert!(start().expect(1).out.contains("does not have the checksum"));

    for (version, tags, major) in [("1.10.0", "v1.10.0\nv1\n", "v1.10.0"), ("1.2.1", "v1.2.1\n", "v1.10.0")] {
        set_version(version);
        assert_eq!(release(&image).expect(0).out, tags);
        assert_eq!(git.resolve("v1"), git.resolve(major));
    }
}

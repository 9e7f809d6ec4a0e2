//! A person at a terminal names stacks by globs and directories, and is asked before a deploy.

use std::{fs::File, io::Write, path::Path, process::Stdio};

use super::{assert_has, empty_stacks, set};
use crate::support::{
    tools::{sluiceway, write},
    world::World,
};

/// Gives the exit status, stdout and stderr. With an `answer`, stdin is a terminal on which that has been typed.
pub fn type_in(world: &World, dir: &Path, args: &[&str], answer: Option<&str>) -> (Option<i32>, String, String) {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut keyboard = File::from(terminal.master);
    writeln!(keyboard, "{}", answer.unwrap_or_default()).unwrap();
    let stdin = if answer.is_some() { Stdio::from(terminal.slave) } else { Stdio::null() };
    let output = world.command(&sluiceway()).args(args).current_dir(dir).stdin(stdin).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), stdout, stderr)
}

#[test]
fn preview_takes_globs_and_directories() {
    let world = empty_stacks(&["dev/app", "dev/net", "prod/app"]);
    let root = world.checkout(&world.tip());
    for (dir, word, expected) in [
        ("", "dev/", "dev/app dev/net"),
        ("", "*/app", "dev/app prod/app"),
        ("prod", ".", "prod/app"),
        ("dev/app", "../net", "dev/net"),
    ] {
        let (_, stdout, stderr) = type_in(&world, &root.join(dir), &["preview", word], None);
        let ids = Vec::from_iter(stdout.lines().map(|line| line.trim_end_matches(": in-sync")));
        assert_eq!(ids.join(" "), expected, "{stderr}");
    }
    assert_eq!(type_in(&world, &root, &["preview", "qa/*"], None).0, Some(2));
}

#[test]
fn deploy_shows_the_diff_warns_and_asks() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    world.push(&[set("app", 1)]);
    let root = world.checkout(&world.tip());
    write(&root.join("app/local.auto.tfvars"), "");

    let (status, _, stderr) = type_in(&world, &root, &["deploy", "app"], None);
    assert_eq!(status, Some(2));
    assert_has(&stderr, "Add `--hash HASH`");
    let (status, _, stderr) = type_in(&world, &root, &["deploy", "app"], Some("no"));
    assert_eq!((status, world.objects("app").len()), (Some(1), 0));
    for part in ["+ create", "`app/local.auto.tfvars`", "bypasses `requireApproval`", "Type yes"] {
        assert_has(&stderr, part);
    }
    let (status, stdout, _) = type_in(&world, &root, &["deploy", "app"], Some("yes"));
    assert_has(&stdout, "app: deployed");
    assert_eq!((status, world.value("app")), (Some(0), 1.into()));
}

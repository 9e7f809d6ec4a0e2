//! No file of the user's is passed over because we cannot read it.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
};

use sluiceway::core::limits;
use tempfile::TempDir;

use crate::{
    helpers::{dir_with, ids, open, sluiceway},
    support::tools::write,
};

fn tofu_stack() -> TempDir {
    dir_with(&[("sluiceway.yaml", "stacks: [{path: a, tool: tofu}]"), ("a/main.tf", "")])
}

fn utf_16_without_mark(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_version_file_is_obeyed_or_named_and_claims_its_stack_either_way() {
    let with_mark = [vec![0xff, 0xfe], utf_16_without_mark("opentofu 1.11.5\r\n")].concat();
    for (file, bytes, is_readable) in [
        (".tool-versions", b"# f\xfcr alle\nopentofu 1.11.5\n".to_vec(), true),
        (".tool-versions", b"nodejs 22\ropentofu 1.11.5\r".to_vec(), true),
        (".tool-versions", with_mark, true),
        (".tool-versions", utf_16_without_mark("opentofu 1.11.5\n"), false),
        (".tool-versions", vec![b'#'; limits::YAML_BYTES + 1], false),
        (".opentofu-version", b"1.11.5\xa0\n".to_vec(), false),
    ] {
        let dir = tofu_stack();
        write(&dir.path().join(file), bytes);
        let project = open(dir.path()).unwrap();
        assert!(project.catalog.stacks()[0].reads.paths.contains(file));
        assert_eq!(project.warnings.concat().contains(&format!("The version file `{file}`")), !is_readable);
    }
    let dir = tofu_stack();
    symlink("../elsewhere", dir.path().join(".tool-versions")).unwrap();
    assert!(open(dir.path()).unwrap().warnings.concat().contains("`.tool-versions` is missing, or is a symlink"));
}

#[test]
fn a_pulumi_project_keeps_its_imports_and_packages_or_is_previewed_for_every_change() {
    for (runtime, file, text, read) in [
        ("nodejs", "p/index.ts", &b"// f\xfcr alle\nimport '../lib/x'"[..], "lib/x.ts"),
        ("python", "p/requirements.txt", b"# f\xfcr alle\n-r ../lib/base.txt", "lib/base.txt"),
    ] {
        let project_file = format!("runtime: {runtime}");
        let dir = dir_with(&[("p/Pulumi.yaml", &*project_file), ("p/Pulumi.dev.yaml", ""), (read, "")]);
        let reads = |bytes: &[u8]| {
            write(&dir.path().join(file), bytes);
            open(dir.path()).unwrap().catalog.stacks()[0].reads.clone()
        };
        let in_latin_1 = reads(text);
        assert!(in_latin_1.paths.contains(read) && in_latin_1.opaque.is_none(), "{in_latin_1:?}");
        let too_large = reads(&vec![b' '; limits::SOURCE_BYTES + 1]);
        assert_eq!(too_large.opaque, Some(format!("`{file}` is larger than 4 MiB")));
    }
}

#[test]
fn check_names_a_var_file_that_it_cannot_read_and_does_not_call_its_variables_unset() {
    let dir = tofu_stack();
    write(&dir.path().join("a/main.tf"), "variable \"size\" {}");
    write(&dir.path().join("a/terraform.tfvars"), b"# Gr\xf6\xdfe\nsize = 1");
    let said = sluiceway(dir.path(), &["check"]).expect(0).err;
    assert!(said.contains("`a/terraform.tfvars` is not UTF-8") && !said.contains("var files sets"), "{said}");
}

#[test]
fn a_names_file_behind_a_linked_directory_gives_its_names() {
    let config = "stacks: [{path: a, tool: tofu, each: [one, {file: linked/names.yaml, at: names}]}]";
    let dir = dir_with(&[("sluiceway.yaml", config), ("a/main.tf", ""), ("shared/names.yaml", "names: [two]")]);
    symlink("../shared", dir.path().join("a/linked")).unwrap();
    assert_eq!(ids(&open(dir.path()).unwrap()), ["a:one", "a:two"]);
}

#[test]
fn a_gitignore_with_a_latin_1_comment_still_hides_a_virtual_environment() {
    let dir = tofu_stack();
    ["venv/x/Pulumi.yaml", "venv/x/Pulumi.dev.yaml"].iter().for_each(|file| write(&dir.path().join(file), ""));
    fs::write(dir.path().join(".gitignore"), b"# f\xfcr Python\nvenv/\n").unwrap();
    assert_eq!(ids(&open(dir.path()).unwrap()), ["a"]);
}

#[test]
fn a_pulumi_program_with_too_many_scripts_is_previewed_for_every_change() {
    let dir = dir_with(&[("p/Pulumi.yaml", "runtime: nodejs"), ("p/Pulumi.dev.yaml", "")]);
    let opaque = || open(dir.path()).unwrap().catalog.stacks()[0].reads.opaque.clone();
    (0..limits::PROGRAM_FILES).for_each(|number| write(&dir.path().join(format!("p/a/{number}.ts")), ""));
    assert_eq!(opaque(), None);
    write(&dir.path().join("p/index.ts"), "import '../lib/x'");
    assert_eq!(opaque().unwrap(), "its program has too many files, so `p/index.ts` was not searched");
}

#[test]
fn check_names_a_directory_whose_name_is_not_utf_8() {
    let dir = tofu_stack();
    write(&dir.path().join(OsStr::from_bytes(b"caf\xe9/main.tf")), "");
    let said = sluiceway(dir.path(), &["check"]).expect(0).err;
    assert!(said.contains("The name of `caf\u{fffd}` is not UTF-8"), "{said}");
}

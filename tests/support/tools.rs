//! The real tools, as `scripts/tools` installs them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A missing tool fails the test.
pub fn installed(path: &str) -> PathBuf {
    let full = project(".tools").join(path);
    assert!(full.exists(), "{} is missing. Run ./scripts/test, which installs it.", full.display());
    full
}

pub fn tofu() -> PathBuf {
    installed("opentofu/bin/tofu")
}

/// `SLUICEWAY_BINARY`, or the binary of the same profile. Tests are in `deps/` and examples in `examples/`, one level below it.
pub fn sluiceway() -> PathBuf {
    let beside = || std::env::current_exe().unwrap().parent().unwrap().with_file_name("sluiceway");
    let binary = std::env::var_os("SLUICEWAY_BINARY").map_or_else(beside, PathBuf::from);
    assert!(binary.exists(), "{} is missing. Run cargo build.", binary.display());
    binary
}

pub fn on_path(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&path)
        .map(|dir| dir.join(program))
        .find(|file| file.is_file())
        .unwrap_or_else(|| panic!("{program} is not on PATH"))
}

pub fn write(file: &Path, text: impl AsRef<[u8]>) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

/// Another process writes the program: a file that one of our threads holds open cannot be run.
pub fn write_program(file: &Path, text: &str) {
    let draft = file.with_extension("draft");
    write(&draft, text);
    let _ = fs::remove_file(file);
    assert!(Command::new("install").arg("-m755").arg(&draft).arg(file).status().unwrap().success());
}

/// The files below a directory, by their paths from it.
pub fn files_below(dir: &Path) -> Vec<(String, String)> {
    let files = walkdir::WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    let read = |entry: walkdir::DirEntry| {
        (
            entry.path().strip_prefix(dir).unwrap().to_str().unwrap().to_owned(),
            fs::read_to_string(entry.path()).unwrap(),
        )
    };
    files.map(read).collect()
}

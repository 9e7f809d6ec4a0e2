//! The real git.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::tools::write;

/// As a file's text, removes the file or the directory.
pub const GONE: &str = "<gone>";
/// Before a path, makes the file a symlink to it.
pub const LINK: &str = "<link>";

#[derive(Debug, Clone)]
pub struct Git(pub PathBuf);

pub fn lay_out(root: &Path, files: &[(impl AsRef<str>, impl AsRef<str>)]) {
    for (name, text) in files {
        let (file, text) = (root.join(name.as_ref()), text.as_ref());
        let _ = fs::remove_file(&file);
        if text == GONE {
            let _ = fs::remove_dir_all(&file);
        } else if let Some(target) = text.strip_prefix(LINK) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(target, file).unwrap();
        } else {
            write(&file, text);
        }
    }
}

impl Git {
    pub fn init(dir: &Path) -> Self {
        fs::create_dir_all(dir).unwrap();
        let git = Self(dir.to_owned());
        git.run(&["init", "--quiet", "--template=", "--initial-branch=main"]);
        git
    }

    pub fn attempt(&self, args: &[&str]) -> Result<String, String> {
        let output = Command::new("git")
            .args([
                "-c",
                "user.name=test",
                "-c",
                "user.email=test@example.invalid",
                "-c",
                "gc.auto=0",
                "-c",
                "maintenance.auto=false",
                "-c",
                "core.fsync=none",
            ])
            .args(args)
            .current_dir(&self.0)
            .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
            .output()
            .unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stdout) + &text(&output.stderr))
        }
    }

    pub fn run(&self, args: &[&str]) -> String {
        self.attempt(args).unwrap_or_else(|error| panic!("git {args:?}: {error}")).trim_end().to_owned()
    }

    pub fn resolve(&self, name: &str) -> Option<String> {
        Some(self.attempt(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).ok()?.trim().to_owned())
    }

    pub fn head(&self) -> String {
        self.resolve("HEAD").unwrap()
    }

    pub fn switch(&self, commit: &str) {
        self.run(&["checkout", "--quiet", "--force", "--detach", commit]);
    }

    /// Commits on top of what is checked out.
    pub fn commit(&self, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
        lay_out(&self.0, files);
        self.run(&["add", "--all"]);
        self.run(&["commit", "--quiet", "--allow-empty", "--message", &fastrand::u64(..).to_string()]);
        self.head()
    }

    pub fn set_branch(&self, branch: &str, commit: &str) {
        self.run(&["update-ref", &format!("refs/heads/{branch}"), commit]);
    }

    /// The commits of `head` that `base` lacks, oldest first, each with its parents after it.
    pub fn between(&self, base: &str, head: &str) -> Vec<Vec<String>> {
        let listed = self.run(&["rev-list", "--reverse", "--topo-order", "--parents", &format!("{base}..{head}")]);
        listed.lines().map(|line| line.split(' ').map(str::to_owned).collect()).collect()
    }

    /// A status letter, the path, and the earlier path of a rename.
    pub fn diff(&self, base: &str, head: &str) -> Vec<(char, String, Option<String>)> {
        let listed = self.run(&["diff", "--name-status", "--find-renames", "-z", &format!("{base}...{head}")]);
        let mut fields = listed.split_terminator('\0').map(str::to_owned);
        let entry = || {
            let (status, first) = (fields.next()?.chars().next()?, fields.next()?);
            Some(if status == 'R' { (status, fields.next()?, Some(first)) } else { (status, first, None) })
        };
        std::iter::from_fn(entry).collect()
    }
}

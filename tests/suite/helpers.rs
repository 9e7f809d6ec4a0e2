//! Small builders for the tests that need no GitHub.

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use sluiceway::{
    adapters,
    core::{
        diff::{
            Change, ChangedOutput, Effect, FingerprintMode, LineKind, Op, ParsedPlan, Pattern, Preview, Refresh,
            ShownPaths, ValueRules,
        },
        failure::Failure,
        ids::{PullNumber, StackId},
        outcome::Outcome,
        review::Pull,
    },
    error::Error,
    project::Project,
};
use tempfile::TempDir;

use crate::support::{git::lay_out, tools};

/// Property tests run the same cases every time. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make them fuzz.
pub fn seeded(cases: u32) -> Config {
    let (config, is_set) = (Config::default(), |name| std::env::var_os(name).is_some());
    Config {
        cases: if is_set("PROPTEST_CASES") { config.cases } else { cases },
        rng_seed: if is_set("PROPTEST_RNG_SEED") { config.rng_seed } else { RngSeed::Fixed(1) },
        failure_persistence: None,
        ..config
    }
}

pub fn dir_with(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    lay_out(dir.path(), files);
    dir
}

/// The project, or its problems, one a line.
pub fn open(dir: &Path) -> Result<Project, String> {
    Project::open(dir).map_err(|error| match error {
        Error::Config(problems) => problems.iter().map(|problem| format!("{problem}\n")).collect(),
        other => other.to_string(),
    })
}

pub fn ids(project: &Project) -> Vec<&str> {
    project.catalog.stacks().iter().map(|stack| stack.id.as_str()).collect()
}

pub fn rules(fingerprint_mode: FingerprintMode, show: &[&str], ignore: &[&str]) -> ValueRules {
    let patterns = |texts: &[&str]| texts.iter().map(|text| Pattern::new(text).unwrap()).collect();
    ValueRules {
        listed: ShownPaths { show: patterns(show), in_full: Vec::new() },
        ignore: patterns(ignore),
        fingerprint_mode,
        covers_outputs: false,
        outlines: None,
        also_secret: Vec::new(),
    }
}

pub fn keyed() -> FingerprintMode {
    FingerprintMode::Keyed("a key".into())
}

pub fn fold(tool: &str, id: &str, document: &str, rules: &ValueRules) -> Result<Preview, Failure> {
    let folded = adapters::of(adapters::tool(tool).unwrap()).parse_plan(document, rules, Refresh::Off)?;
    Ok(Preview::new(&id.into(), folded, &rules.fingerprint_mode)?)
}

/// A plan with one resource, `t.a`.
pub fn plan(change: Value) -> String {
    json!({"format_version": "1.2", "resource_changes": [{"address": "t.a", "mode": "managed", "type": "t", "name": "a", "change": change}]}).to_string()
}

pub fn change(type_name: &str, name: &str, op: Op) -> Change {
    Change {
        address: format!("{type_name}.{name}"),
        type_name: type_name.to_owned(),
        name: name.to_owned(),
        effect: Effect::Real(op, None),
        details: None,
    }
}

pub fn preview_of(id: &str, folded: ParsedPlan, mode: &FingerprintMode) -> Preview {
    Preview::new(&StackId::new(id, None), folded, mode).unwrap()
}

pub fn preview(id: &str, changes: Vec<Change>) -> Preview {
    preview_of(id, ParsedPlan { changes, ..ParsedPlan::default() }, &FingerprintMode::Unkeyed)
}

/// An open pull request for `main`.
pub fn pull_at(head: &str) -> Pull {
    Pull {
        number: PullNumber(1),
        author: None,
        head: head.into(),
        target: "main".to_owned(),
        from_fork: false,
        open: true,
        merged_at: None,
        merged_by: None,
        merge_commit: None,
    }
}

pub fn previewed(id: &str, changes: Vec<Change>) -> Outcome {
    Outcome::previewed(&StackId::new(id, None), Ok(preview(id, changes)))
}

#[derive(Debug)]
pub struct Said {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Said {
    pub fn of(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(stdin);
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.out, self.err);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// The binary, with no tool on its PATH.
pub fn sluiceway(dir: &Path, args: &[&str]) -> Said {
    Said::of(Command::new(tools::sluiceway()).args(args).current_dir(dir).env_clear(), b"")
}

pub fn one_output() -> Vec<ChangedOutput> {
    vec![ChangedOutput { name: "o".to_owned(), mark: LineKind::Changed }]
}

/// Takes the layer for display out of a list of changes, which leaves what the hash covers.
pub fn without_details(mut changes: serde_json::Value) -> serde_json::Value {
    for change in changes.as_array_mut().into_iter().flatten() {
        change.as_object_mut().unwrap().remove("details");
    }
    changes
}

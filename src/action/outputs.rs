//! How a step ends: annotations, the result file, the job summary, outputs and the exit status.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, OpenOptions},
    io::{self, BufWriter, Write},
    path::Path,
};

use super::{
    inputs::Inputs,
    job::{Job, variable},
};
use crate::{
    commands::RunResult,
    core::{gate::outcome::Outcome, ids::StackId, stack::scope::Shard, state::State},
    error::Error,
    log::{Level, Log, random_token},
    render::{
        result::{self, ResultFile, RunKind, ShardInfo, StackResult},
        usage::{self, SystemFault},
    },
};

pub struct StepResult {
    pub kind: RunKind,
    pub result: RunResult,
    /// Markdown for the job summary.
    pub summary: String,
    pub shard: Option<ShardInfo>,
    /// A check's stacks, with their tools.
    pub listed: Vec<(StackId, String)>,
    /// The shards that a check suggests.
    pub shards: Vec<Shard>,
    /// Nothing was previewed although there may be changes.
    pub skipped_previews: bool,
}

impl StepResult {
    pub fn empty(kind: RunKind) -> Self {
        Self {
            kind,
            result: RunResult::default(),
            summary: String::new(),
            shard: None,
            listed: Vec::new(),
            shards: Vec::new(),
            skipped_previews: false,
        }
    }

    pub fn not_previewed(why: &str) -> Self {
        Self { skipped_previews: true, summary: format!("{why}\n"), ..Self::empty(RunKind::Preview) }
    }

    /// Writes all that it can, and gives the exit status.
    pub fn write(&self, job: &Job, inputs: &Inputs, log: &Log) -> u8 {
        self.annotate(job, log);
        let file = job.workspace.join(&inputs.result_file);
        let summary = usage::fault_alerts(&self.fault_texts()) + &self.summary;
        let outputs = self.outputs(file.strip_prefix(&job.workspace).unwrap_or(&file));
        let writes = [
            (SystemFault::ResultFile(inputs.result_file.display().to_string()), self.write_result(&file, job)),
            (SystemFault::Summary, append("GITHUB_STEP_SUMMARY", &summary)),
            (SystemFault::Outputs, append("GITHUB_OUTPUT", &outputs)),
        ];
        let mut status = u8::from(self.result.is_fault());
        for (fault, written) in writes {
            if let Err(cause) = written {
                status = Error::system(fault, cause).report(log);
            }
        }
        status
    }

    fn fault_texts(&self) -> Vec<String> {
        self.result.faults.iter().map(ToString::to_string).collect()
    }

    fn annotate(&self, job: &Job, log: &Log) {
        for fault in &self.result.faults {
            log.annotate(Level::Error, fault, None);
        }
        for outcome in &self.result.outcomes {
            self.annotate_stack(outcome, log);
        }
        let previews = self.result.outcomes.iter().filter_map(|outcome| outcome.preview.as_ref());
        for notice in previews.flat_map(|preview| &preview.notices).collect::<BTreeSet<_>>() {
            log.annotate(Level::Warning, &notice.text, notice.location.as_ref());
        }
        if job.is_dependabots() && self.result.is_fault() {
            log.annotate(Level::Notice, usage::DEPENDABOT, None);
        }
    }

    fn annotate_stack(&self, outcome: &Outcome, log: &Log) {
        let command = outcome.way_forward().filter(|_| self.kind == RunKind::Deploy);
        let Some(text) = usage::annotation(outcome, command) else { return };
        let level = match outcome.state {
            _ if outcome.is_fault() => Level::Error,
            State::Superseded | State::InSync => Level::Notice,
            _ => Level::Warning,
        };
        log.annotate(level, text, outcome.failure.as_ref().and_then(|failure| failure.location.as_ref()));
    }

    fn write_result(&self, file: &Path, job: &Job) -> io::Result<()> {
        let of_outcome = if self.shard.is_some() { StackResult::for_shard } else { StackResult::new };
        let listed = self.listed.iter().map(|(id, tool)| StackResult::listed(id, tool));
        let result = ResultFile {
            version: if self.shard.is_some() { result::SHARD_VERSION } else { result::VERSION },
            mode: self.kind,
            commit: Some(job.commit.clone()),
            shard: self.shard.clone(),
            errors: self.fault_texts(),
            stacks: self.result.outcomes.iter().map(of_outcome).chain(listed).collect(),
        };
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut out = BufWriter::new(fs::File::create(file)?);
        serde_json::to_writer(&mut out, &result)?;
        out.write_all(b"\n")?;
        out.flush()
    }

    fn outputs(&self, result_file: &Path) -> String {
        let states: BTreeMap<&StackId, State> =
            self.result.outcomes.iter().map(|outcome| (&outcome.id, outcome.state)).collect();
        let with_outputs = self.result.outcomes.iter().filter(|outcome| !outcome.outputs.is_empty());
        let given: BTreeMap<_, _> = with_outputs.map(|outcome| (&outcome.id, &outcome.outputs)).collect();
        [
            output("result-file", &result_file.to_string_lossy()),
            output("comment-url", self.result.comment_url.as_deref().unwrap_or_default()),
            output("has-changes", self.any_stack(Outcome::has_changes)),
            output("has-destroys", self.any_stack(|outcome| outcome.destroys() > 0)),
            output("shards", &serde_json::Value::from_iter(self.shards.iter().map(Shard::to_string)).to_string()),
            output("stack-outputs", &serde_json::json!(given).to_string()),
            output("stacks", &serde_json::json!(states).to_string()),
        ]
        .concat()
    }

    /// Whether one of the run's own stacks passes the test. After a fault that is unknown, and `false` would mislead.
    fn any_stack(&self, test: fn(&Outcome) -> bool) -> &'static str {
        let own = || self.result.outcomes.iter().filter(|outcome| !outcome.carried);
        let saw_all =
            !self.skipped_previews && self.result.faults.is_empty() && own().all(|outcome| outcome.failure.is_none());
        if own().any(test) {
            "true"
        } else if saw_all {
            "false"
        } else {
            ""
        }
    }
}

/// One output, as the runner's file takes it. A value of several lines ends at a token that it cannot know.
fn output(name: &str, value: &str) -> String {
    if value.contains(['\n', '\r']) {
        let end = random_token();
        format!("{name}<<{end}\n{value}\n{end}\n")
    } else {
        format!("{name}={value}\n")
    }
}

/// Appends to the file that a variable of the runner names.
fn append(name: &str, text: &str) -> io::Result<()> {
    let Some(file) = variable(name) else { return Ok(()) };
    OpenOptions::new().create(true).append(true).open(file)?.write_all(text.as_bytes())
}

//! How a step ends: annotations, the result file, the job summary, outputs and the exit status.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, OpenOptions},
    io::{self, BufWriter, Write},
    path::Path,
};

use super::{
    inputs::Inputs,
    job::{Job, UNSAVED_DIR, variable},
};
use crate::commands::RunResult;
use crate::core::ids::StackId;
use crate::core::outcome::Outcome;
use crate::core::stack::Shard;
use crate::core::state::State;
use crate::error::Error;
use crate::log::{Level, Log, random_token};
use crate::render::{
    chat::Chat,
    result::{self, ResultFile, RunKind, ShardInfo, StackEntry},
    usage,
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
        let outputs = self.outputs(file.strip_prefix(&job.workspace).unwrap_or(&file))
            + &output("unsaved-state", unsaved_dir(job))
            + &self.chat_outputs(job, inputs);
        let file_failed = format!("The result file `{}` could not be written", inputs.result_file.display());
        let writes = [
            (file_failed.as_str(), self.write_result(&file, job)),
            ("The job summary could not be written", append("GITHUB_STEP_SUMMARY", &summary)),
            ("The step's outputs could not be written", append("GITHUB_OUTPUT", &outputs)),
        ];
        let mut status = u8::from(self.result.is_fault());
        for (what_failed, written) in writes {
            if let Err(cause) = written {
                status = Error::system(what_failed, cause).report(log);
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
        for notice in self.result.outcomes.iter().flat_map(Outcome::notices).collect::<BTreeSet<_>>() {
            log.annotate(Level::Warning, &notice.text, notice.location.as_ref());
        }
        if job.is_started_by_dependabot() && self.result.is_fault() {
            log.annotate(Level::Notice, usage::DEPENDABOT, None);
        }
    }

    fn annotate_stack(&self, outcome: &Outcome, log: &Log) {
        let standing = outcome.standing();
        let command = standing.command().filter(|_| self.kind == RunKind::Deploy);
        let Some(text) = usage::annotation(outcome, command) else { return };
        let level = match outcome.state() {
            _ if outcome.fails_run() => Level::Error,
            State::Superseded | State::InSync => Level::Notice,
            _ => Level::Warning,
        };
        log.annotate(level, text, outcome.standing().failure().and_then(|failure| failure.location.as_ref()));
    }

    fn write_result(&self, file: &Path, job: &Job) -> io::Result<()> {
        let of_outcome = if self.shard.is_some() { StackEntry::for_shard } else { StackEntry::new };
        let listed = self.listed.iter().map(|(id, tool)| StackEntry::listed(id, tool));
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
            self.result.outcomes.iter().map(|outcome| (&outcome.id, outcome.state())).collect();
        let with_outputs = self.result.outcomes.iter().filter(|outcome| !outcome.outputs.is_empty());
        let given: BTreeMap<_, _> = with_outputs.map(|outcome| (&outcome.id, &outcome.outputs)).collect();
        [
            output("result-file", &result_file.to_string_lossy()),
            output("comment-url", self.result.comment_url.as_deref().unwrap_or_default()),
            output("has-changes", self.any_stack(Outcome::has_changes)),
            output("has-destroys", self.any_stack(|outcome| outcome.destroys() > 0)),
            output("has-work", &self.result.has_work.to_string()),
            output("shards", &serde_json::Value::from_iter(self.shards.iter().map(Shard::to_string)).to_string()),
            output("stack-outputs", &serde_json::json!(given).to_string()),
            output("stacks", &serde_json::json!(states).to_string()),
        ]
        .concat()
    }

    fn chat_outputs(&self, job: &Job, inputs: &Inputs) -> String {
        let chat = Chat {
            kind: self.kind,
            scope: &inputs.scope.name,
            outcomes: &self.result.outcomes,
            has_faults: !self.result.faults.is_empty(),
            comment_url: self.result.comment_url.as_deref(),
            run_url: job.run_url.as_deref(),
        };
        output("needs-attention", &chat.needs_attention().to_string()) + &output("message", &chat.message())
    }

    /// Whether one of the run's own stacks passes the test. After a fault we may not know, and then the answer is empty.
    fn any_stack(&self, test: fn(&Outcome) -> bool) -> &'static str {
        let own = || self.result.outcomes.iter().filter(|outcome| !outcome.carried);
        let saw_all = !self.skipped_previews
            && self.result.faults.is_empty()
            && own().all(|outcome| outcome.standing().failure().is_none());
        if own().any(test) {
            "true"
        } else if saw_all {
            "false"
        } else {
            ""
        }
    }
}

/// The folder with the encrypted copies of unsaved states, or nothing if there is no copy.
fn unsaved_dir(job: &Job) -> &'static str {
    let has_copy = fs::read_dir(job.workspace.join(UNSAVED_DIR)).is_ok_and(|mut files| files.next().is_some());
    if has_copy { UNSAVED_DIR } else { "" }
}

/// One output in the format of the runner's file. A value of several lines ends at a random token that it cannot hold.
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

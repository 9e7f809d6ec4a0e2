//! How a step ends: annotations, the result file, the job summary, outputs and the exit status.

use std::{
    collections::BTreeMap,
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
    core::{
        gate::{
            command::{Command, Verb},
            outcome::Outcome,
        },
        ids::StackId,
        state::State,
    },
    log::{Level, Log, random_token},
    render::{
        escape,
        result::{self, Kind, ResultFile, ShardInfo, StackResult},
        words::Markup,
    },
};

pub struct StepResult {
    pub kind: Kind,
    pub result: RunResult,
    pub shard: Option<ShardInfo>,
    /// A check's stacks, with their tools.
    pub listed: Vec<(StackId, String)>,
    /// Nothing was previewed although there may be changes.
    pub unknown: bool,
}

impl StepResult {
    pub fn empty(kind: Kind) -> Self {
        Self { kind, result: RunResult::default(), shard: None, listed: Vec::new(), unknown: false }
    }

    pub fn unknown(why: &str) -> Self {
        Self {
            unknown: true,
            result: RunResult { summary: format!("{why}\n"), ..RunResult::default() },
            ..Self::empty(Kind::Preview)
        }
    }

    /// Writes all that it can, and gives the exit status.
    pub fn write(&self, job: &Job, inputs: &Inputs, log: &Log) -> u8 {
        self.annotate(job, log);
        let file = job.workspace.join(&inputs.result_file);
        let writes = [
            (format!("The result file `{}`", inputs.result_file.display()), self.write_result(&file, job)),
            ("The job summary".to_owned(), append("GITHUB_STEP_SUMMARY", &self.summary())),
            (
                "The step's outputs".to_owned(),
                append("GITHUB_OUTPUT", &self.outputs(file.strip_prefix(&job.workspace).unwrap_or(&file))),
            ),
        ];
        let mut fault = self.result.is_fault();
        for (what, error) in writes.into_iter().filter_map(|(what, result)| Some((what, result.err()?))) {
            log.annotate(Level::Error, &format!("{what} could not be written: {error}."), None);
            fault = true;
        }
        u8::from(fault)
    }

    fn annotate(&self, job: &Job, log: &Log) {
        self.result.errors.iter().for_each(|error| log.annotate(Level::Error, error, None));
        for outcome in &self.result.outcomes {
            let Some(why) = Markup::Plain.why(outcome) else { continue };
            let level = match outcome.state {
                _ if outcome.is_fault() => Level::Error,
                State::Superseded => Level::Notice,
                _ => Level::Warning,
            };
            let code = outcome.way_forward().filter(|_| self.kind == Kind::Deploy);
            let line = code.map(|code| {
                format!(
                    " To deploy it as it is now: {}",
                    Command { verb: Verb::Deploy, code, stack_id: outcome.id.clone() }
                )
            });
            let place = outcome.failure.as_ref().and_then(|failure| failure.place.as_ref());
            log.annotate(
                level,
                &format!("{} ({}): {why}{}", outcome.id, outcome.state.word(), line.unwrap_or_default()),
                place,
            );
        }
        if job.is_dependabots() && self.result.is_fault() {
            log.annotate(
                Level::Notice,
                "Dependabot has secrets of its own, and a read-only token unless the job sets `permissions`.",
                None,
            );
        }
    }

    fn write_result(&self, file: &Path, job: &Job) -> io::Result<()> {
        let listed = self.listed.iter().map(|(id, tool)| StackResult::listed(id, tool));
        let result = ResultFile {
            version: result::VERSION,
            mode: self.kind,
            commit: Some(job.commit.clone()),
            shard: self.shard.clone(),
            errors: self.result.errors.clone(),
            stacks: self
                .result
                .outcomes
                .iter()
                .map(|outcome| StackResult::new(outcome, self.shard.is_some()))
                .chain(listed)
                .collect(),
        };
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut out = BufWriter::new(fs::File::create(file)?);
        serde_json::to_writer(&mut out, &result)?;
        out.write_all(b"\n").and_then(|()| out.flush())
    }

    fn summary(&self) -> String {
        let errors =
            self.result.errors.iter().take(3).map(|error| {
                format!("> [!CAUTION]\n> {}\n\n", escape::sentence(&crate::core::text::shorten(error, 300)))
            });
        errors.collect::<String>() + &self.result.summary
    }

    fn outputs(&self, result_file: &Path) -> String {
        let outcomes = &self.result.outcomes;
        // After a fault, "false" would read as "no changes".
        let sure = !self.unknown
            && self.result.errors.is_empty()
            && outcomes.iter().all(|outcome| outcome.failure.is_none() || outcome.carried);
        let answer =
            |test: fn(&Outcome) -> bool| match (outcomes.iter().filter(|outcome| !outcome.carried).any(test), sure) {
                (true, _) => "true",
                (false, true) => "false",
                (false, false) => "",
            };
        let states: BTreeMap<&str, &str> =
            outcomes.iter().map(|outcome| (outcome.id.as_str(), outcome.state.word())).collect();
        let pairs = [
            ("result-file", result_file.display().to_string()),
            ("comment-url", self.result.comment_url.clone().unwrap_or_default()),
            ("has-changes", answer(Outcome::has_changes).to_owned()),
            ("has-destroys", answer(|outcome| outcome.destroys() > 0).to_owned()),
            ("stacks", serde_json::json!(states).to_string()),
        ];
        let lines = pairs.map(|(name, value)| match value.contains(['\n', '\r']) {
            true => format!("{name}<<{0}\n{value}\n{0}\n", random_token()),
            false => format!("{name}={value}\n"),
        });
        lines.concat()
    }
}

/// Appends to the file that a variable of the runner names.
fn append(name: &str, text: &str) -> io::Result<()> {
    let Some(file) = variable(name) else { return Ok(()) };
    OpenOptions::new().create(true).append(true).open(file)?.write_all(text.as_bytes())
}

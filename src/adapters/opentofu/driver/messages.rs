//! Reads the tool's log: what may go to the job log, and why a command failed.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    core::failure::{Failure, Reason},
    exec::{child::Stream, session::Session},
};

/// Errors with a reason of their own, by a phrase of the tool's.
const KNOWN: &[(&[&str], Reason, &str)] = &[
    (
        &["Error acquiring the state lock"],
        Reason::Locked,
        "Another run holds it. Run this job again once that has ended; if nothing runs, free the lock with `force-unlock`.",
    ),
    (
        &["Saved plan is stale", "Saved plan does not match the given state"],
        Reason::StalePlan,
        "The state changed between the preview and the deploy, and nothing was applied. Run this job again.",
    ),
    (
        &[
            "Saving a generated plan is currently not supported",
            "Saved plans not allowed",
            "does not support saving",
            "Apply not allowed for workspaces with a VCS connection",
        ],
        Reason::NoSavedPlan,
        "Make the remote workspace CLI-driven with a `cloud` block, or set its execution mode to local.",
    ),
    (
        &[
            "decryption failed",
            "is encrypted and requires",
            "state file is encrypted",
            "Unsupported state file format: This state file is encrypted",
        ],
        Reason::CannotDecrypt,
        "Give previews and deploys the same `TF_ENCRYPTION`, or the same variables for the `encryption` block.",
    ),
    (
        &["No value for required variable"],
        Reason::ToolError,
        "A required variable has no value. Set it in a var file, or as `TF_VAR_<name>` for both previews and deploys.",
    ),
];
/// Some commands name a flag that they reject, and others only print their usage.
const REJECTED_FLAG: [&str; 2] = ["flag provided but not defined", " [global options] "];
/// OpenTofu's apply refuses a variable in these words, before it has changed anything.
const MISMATCH: &str = "Mismatch between input and plan variable value";

/// Watches one command.
pub struct Messages<'a> {
    session: &'a Session<'a>,
    failure: Option<Failure>,
    /// The file and line of the first error.
    place: Option<(String, u64)>,
    in_error: bool,
    pub rejected_flag: bool,
    pub no_workspace: bool,
    /// The variables for which an apply was given other values than its plan holds.
    pub mismatched: BTreeSet<String>,
    /// An apply said that it had run to its end.
    pub applied: bool,
    saw_summary: bool,
    /// Something that only `show` can tell about.
    saw_change: bool,
}

#[derive(Deserialize)]
struct Message {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(rename = "@message", default)]
    text: String,
    diagnostic: Option<Diagnostic>,
    #[serde(default)]
    hook: Value,
    #[serde(default)]
    changes: Value,
    #[serde(default)]
    outputs: Value,
}

#[derive(Deserialize)]
struct Diagnostic {
    #[serde(default)]
    severity: String,
    #[serde(default)]
    summary: String,
    #[serde(default)]
    detail: String,
    #[serde(default)]
    range: Value,
    #[serde(default)]
    snippet: Value,
    #[serde(default)]
    difference: Value,
}

impl<'a> Messages<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        Self {
            session,
            failure: None,
            place: None,
            in_error: false,
            rejected_flag: false,
            no_workspace: false,
            mismatched: BTreeSet::new(),
            applied: false,
            saw_summary: false,
            saw_change: false,
        }
    }

    /// Whether the log alone shows that the plan is empty.
    pub fn shows_nothing(&self) -> bool {
        self.saw_summary && !self.saw_change
    }

    pub fn line(&mut self, stream: Stream, line: &str) {
        match serde_json::from_str::<Message>(line) {
            Ok(message) if stream == Stream::Out => self.message(message),
            // A message that was cut, or that a wrapper echoed, can hold outputs.
            _ if line.contains("@level") || (stream == Stream::Out && line.starts_with('{')) => self.saw_change = true,
            _ => self.plain(line),
        }
    }

    pub fn failure(&self) -> Failure {
        let mut failure = match (&self.failure, self.rejected_flag && self.session.has_env("TF_CLI_ARGS")) {
            (Some(failure), _) => failure.clone(),
            (None, true) => Failure::new(
                Reason::Environment,
                "`TF_CLI_ARGS` holds a flag that not every command takes. Move it to `TF_CLI_ARGS_plan` or `TF_CLI_ARGS_apply`.",
            ),
            (None, false) => Reason::ToolError.into(),
        };
        failure.place = self.place.as_ref().and_then(|(file, line)| self.session.place(file, *line));
        failure
    }

    fn message(&mut self, message: Message) {
        match message.kind.as_str() {
            "version" | "refresh_start" | "refresh_complete" => {}
            "diagnostic" => message.diagnostic.into_iter().for_each(|diagnostic| self.diagnostic(&diagnostic)),
            "outputs" => {
                let mut actions =
                    message.outputs.as_object().into_iter().flatten().map(|(_, output)| &output["action"]);
                self.saw_change |= actions.any(|action| action != "noop");
            }
            "change_summary" => {
                self.saw_summary = true;
                self.applied |= message.changes["operation"] != "plan";
                let mut counts = message.changes.as_object().into_iter().flatten();
                self.saw_change |= counts.any(|(_, count)| count.as_u64().is_some_and(|count| count > 0));
                self.session.note(&message.text);
            }
            "log" | "state_lock_acquire" | "provision_progress" | "provision_start" | "provision_errored" => {
                self.session.note(&message.text)
            }
            // An id is a value: that of a `random_string` is the string itself.
            "apply_start" | "apply_progress" | "apply_complete" | "apply_errored" => {
                let (hook, stage) = (&message.hook, message.kind.trim_start_matches("apply_"));
                let after =
                    hook["elapsed_seconds"].as_u64().map(|seconds| format!(" after {seconds}s")).unwrap_or_default();
                let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
                let stage = match stage {
                    "start" => "started",
                    "progress" => "still running",
                    "errored" => "failed",
                    _ => "done",
                };
                self.session.note(&format!(
                    "{}: {} {stage}{after}",
                    text(&hook["resource"]["addr"]),
                    text(&hook["action"])
                ));
            }
            kind if kind.starts_with("ephemeral_") => {}
            // Planned changes, drift, actions, and whatever a later version adds.
            _ => self.saw_change = true,
        }
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        let place = diagnostic.range["filename"].as_str().zip(diagnostic.range["start"]["line"].as_u64());
        let at = place.map(|(file, line)| format!(" ({file}:{line})")).unwrap_or_default();
        self.session.note(&format!("{}: {}{at}", diagnostic.severity, diagnostic.summary));
        without_values(diagnostic).lines().for_each(|line| self.session.note(&format!("  {line}")));
        if diagnostic.severity == "error" {
            self.saw_change = true;
            self.place = self.place.take().or(place.map(|(file, line)| (file.to_owned(), line)));
            self.recognise(&format!("{}: {}", diagnostic.summary, diagnostic.detail));
            if diagnostic.summary == MISMATCH {
                self.mismatched.extend(diagnostic.detail.split('"').nth(1).map(str::to_owned));
            }
        }
    }

    /// Init, `show` and wrappers print text. A quoted source line or a value of it is left out.
    fn plain(&mut self, line: &str) {
        let text = line.trim_start();
        let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let quotes_source = line.starts_with(' ')
            && after_number.len() < text.len()
            && (after_number.starts_with(": ") || after_number == ":");
        if text.is_empty() || quotes_source || (line.starts_with("    ") && text.starts_with(['│', '├'])) {
            return;
        }
        self.session.note(line);
        self.rejected_flag |= REJECTED_FLAG.iter().any(|phrase| line.contains(phrase));
        self.no_workspace |= line.contains("Currently selected workspace") && line.contains("does not exist");
        self.in_error = (self.in_error || text.starts_with("Error: ")) && !text.starts_with("Warning: ");
        if let Some((file, rest)) =
            text.strip_prefix("on ").and_then(|rest| rest.rsplit_once(" line ")).filter(|_| self.in_error)
        {
            let number = rest.split([',', ':']).next().and_then(|number| number.parse().ok());
            self.place = self.place.take().or(number.map(|number| (file.to_owned(), number)));
        }
        self.recognise(line);
    }

    fn recognise(&mut self, text: &str) {
        let known = KNOWN.iter().find(|(phrases, ..)| phrases.iter().any(|phrase| text.contains(phrase)));
        self.failure = self.failure.take().or(known.map(|(_, reason, fix)| Failure::new(*reason, *fix)));
    }
}

/// The detail, less the values that the diagnostic itself lists.
fn without_values(diagnostic: &Diagnostic) -> String {
    let statements =
        diagnostic.snippet["values"].as_array().into_iter().flatten().filter_map(|value| value["statement"].as_str());
    let quoted = statements.filter_map(|statement| statement.strip_prefix("is \"")?.strip_suffix('"'));
    let compared = ["before", "after"].into_iter().filter_map(|side| diagnostic.difference[side].as_str());
    let mut detail = quoted
        .chain(compared)
        .filter(|value| value.len() > 3)
        .fold(diagnostic.detail.clone(), |detail, value| detail.replace(value, "(value)"));
    if diagnostic.summary == "Duplicate object key" {
        // This one quotes the key even when it is sensitive.
        if let (Some(start), Some(end)) = (detail.find('"'), detail.rfind('"')) {
            detail.replace_range(start..=end, "(value)");
        }
    }
    detail
}

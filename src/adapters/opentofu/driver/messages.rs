//! Reads the tool's log: what may go to the job log, and why a command failed.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{
    diagnostics,
    text::{self, Filter},
};
use crate::{
    core::failure::{Failure, Location, Notice, Reason},
    exec::{
        child::{Call, Ended, Stream},
        session::Session,
    },
    render::failures::{
        opentofu::{Fault, Note, Progress},
        tools::HeldLock,
    },
};

/// A backend that finds no state takes the lock and writes an empty one, whatever the command and its flags.
const FIRST_STATE: [&str; 5] = [
    "failed to lock s3 state",
    "failed to lock azure state",
    ".tflock\" failed",
    "failed to upload state",
    "Failed to upload state",
];
const DENIED: [&str; 4] = ["403", "AccessDenied", "AuthorizationPermissionMismatch", "AuthorizationFailure"];
/// Of the text that a remote run prints in the place of JSON, only lines that start so are known to hold no value.
const HARMLESS_STARTS: [&str; 7] =
    ["Running plan in", "Running apply in", "https://", "Plan: ", "No changes.", "Apply complete!", "Warning: "];
/// Some commands name a flag that they reject, and others only print their usage.
const REJECTED_FLAG: [&str; 2] = ["flag provided but not defined", " [global options] "];
/// OpenTofu's apply refuses a variable in these words, before it has changed anything.
const MISMATCH: &str = "Mismatch between input and plan variable value";

/// Watches one command.
pub struct Messages<'a> {
    session: &'a Session<'a>,
    /// The first error that we have advice for.
    fault: Option<Fault<'static>>,
    /// The file and line of the first error.
    error_line: Option<(String, u64)>,
    pub notices: BTreeSet<Notice>,
    lock: Option<HeldLock>,
    filter: Filter,
    /// The command was told to print JSON, so text on its standard output is a plan for people, with values.
    expects_json: bool,
    left_text_out: bool,
    in_error: bool,
    wrote_state: bool,
    was_denied: bool,
    /// Terragrunt did not run the tool.
    pub was_excluded: bool,
    pub rejected_flag: bool,
    pub no_workspace: bool,
    /// The variables for which an apply was given other values than its plan holds.
    pub mismatched: BTreeSet<String>,
    /// An apply has begun to change an object.
    began_changes: bool,
    /// An apply said that it had run to its end.
    saw_completion: bool,
    saw_error: bool,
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

/// Runs a command, and gives how it ended and what it said.
pub async fn watch<'s>(session: &'s Session<'s>, call: &Call) -> Result<(Ended, Messages<'s>), Failure> {
    let mut messages = Messages::new(session, call);
    let ended = session.run(call, &mut |stream, line| messages.line(stream, line)).await?;
    Ok((ended, messages))
}

impl<'a> Messages<'a> {
    fn new(session: &'a Session<'a>, call: &Call) -> Self {
        Self {
            session,
            fault: None,
            error_line: None,
            notices: BTreeSet::new(),
            lock: None,
            filter: Filter::default(),
            expects_json: call.args.iter().any(|arg| arg == "-json"),
            left_text_out: false,
            in_error: false,
            wrote_state: false,
            was_denied: false,
            was_excluded: false,
            rejected_flag: false,
            no_workspace: false,
            mismatched: BTreeSet::new(),
            began_changes: false,
            saw_completion: false,
            saw_error: false,
            saw_summary: false,
            saw_change: false,
        }
    }

    /// Whether the log alone shows that the plan is empty.
    pub fn shows_nothing(&self) -> bool {
        self.saw_summary && !self.saw_change
    }

    /// Whether the tool itself said that the apply is complete. A wrapper can hide the exit status.
    pub fn confirms_apply(&self) -> bool {
        self.saw_completion && !self.saw_error
    }

    fn line(&mut self, stream: Stream, line: &str) {
        match serde_json::from_str::<Message>(line) {
            Ok(message) if stream == Stream::Out => self.message(message),
            // A message that was cut, or that a wrapper echoed, can hold outputs.
            _ if line.contains("@level") || (stream == Stream::Out && line.starts_with('{')) => self.saw_change = true,
            _ => self.plain(stream, line),
        }
    }

    pub fn failure(&self) -> Failure {
        let failure = match self.fault {
            // These two promise that nothing was applied. Later on, they are the words of something that a provisioner ran.
            Some(Fault::Locked | Fault::StalePlan) if self.began_changes => Reason::ToolError.into(),
            None if self.wrote_state && self.was_denied && !self.saw_summary && !self.began_changes => {
                Fault::NoStateYet.into()
            }
            Some(fault) => fault.into(),
            None if self.rejected_flag && self.session.has_env("TF_CLI_ARGS") => Fault::FlagForAllCommands.into(),
            None => Failure::from(Reason::ToolError),
        };
        let location = self.error_line.as_ref().and_then(|(file, line)| self.session.location(file, *line));
        Failure { location, ..HeldLock::added_to(failure, self.lock.as_ref()) }
    }

    /// Why an apply that exited with 0 is not complete. `hidden` is what to say if the tool named no cause.
    pub fn failure_behind_success(&self, hidden: Fault<'_>) -> Failure {
        let failure = self.failure();
        if failure.detail.is_some() { failure } else { Failure { location: failure.location, ..hidden.into() } }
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
                self.saw_completion |= message.changes["operation"] != "plan";
                let mut counts = message.changes.as_object().into_iter().flatten();
                self.saw_change |= counts.any(|(_, count)| count.as_u64().is_some_and(|count| count > 0));
                self.session.note(&message.text);
            }
            "log" | "state_lock_acquire" | "provision_progress" | "provision_start" | "provision_errored" => {
                self.session.note(&message.text)
            }
            "apply_start" => {
                self.began_changes = true;
                self.note_progress(&message.hook, Progress::Started);
            }
            "apply_progress" => self.note_progress(&message.hook, Progress::Running),
            "apply_complete" => self.note_progress(&message.hook, Progress::Done),
            "apply_errored" => self.note_progress(&message.hook, Progress::Failed),
            kind if kind.starts_with("ephemeral_") => {}
            // Planned changes, drift, actions, and whatever a later version adds.
            _ => self.saw_change = true,
        }
    }

    /// The tool's own sentence holds the object's id, which is a value: that of a `random_string` is the string itself.
    fn note_progress(&self, hook: &Value, progress: Progress) {
        self.session.note(Note::Applying {
            address: hook["resource"]["addr"].as_str().unwrap_or_default(),
            action: hook["action"].as_str().unwrap_or_default(),
            progress,
            seconds: hook["elapsed_seconds"].as_u64(),
        });
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        let file_and_line = diagnostic.range["filename"].as_str().zip(diagnostic.range["start"]["line"].as_u64());
        let at = file_and_line.map(|(file, line)| format!(" ({file}:{line})")).unwrap_or_default();
        self.session.note(format!("{}: {}{at}", diagnostic.severity, diagnostic.summary));
        without_values(diagnostic).lines().for_each(|line| self.session.note(format!("  {line}")));
        if diagnostic.severity == "warning"
            && let Some(warning) = diagnostics::warning(&diagnostic.summary)
        {
            let in_code = file_and_line.and_then(|(file, line)| self.session.location(file, line));
            let location = in_code.or_else(|| self.line_in_var_file(&diagnostic.detail));
            self.notices.insert(Notice { text: warning.to_string(), location });
        }
        if diagnostic.severity == "error" {
            self.lock = self.lock.take().or_else(|| diagnostics::held_lock(&diagnostic.detail));
            self.saw_change = true;
            self.saw_error = true;
            self.keep_first_error_line(file_and_line);
            self.recognise(&format!("{}: {}", diagnostic.summary, diagnostic.detail));
            if diagnostic.summary == MISMATCH {
                self.mismatched.extend(diagnostic.detail.split('"').nth(1).map(str::to_owned));
            }
        }
    }

    /// The warning about an undeclared variable names its file, but no line.
    fn line_in_var_file(&self, detail: &str) -> Option<Location> {
        let (name, file) = diagnostics::undeclared_variable(detail)?;
        let file = self.session.location(file, 1)?.file;
        let sets_it =
            |line: &str| line.split(['=', ':']).next().is_some_and(|key| key.trim().trim_matches('"') == name);
        let index = self.session.read(&file)?.lines().position(sets_it).unwrap_or_default();
        Some(Location { file, line: index as u64 + 1 })
    }

    /// Init, `show` and wrappers print text. A quoted source line or a value of it is left out.
    fn plain(&mut self, stream: Stream, line: &str) {
        let Some(line) = &self.filter.pass(line) else { return };
        let text = line.trim_start();
        self.in_error = (self.in_error || line.starts_with("Error: ")) && !line.starts_with("Warning: ");
        let is_harmless = self.in_error || HARMLESS_STARTS.iter().any(|start| line.starts_with(start));
        if self.expects_json && stream == Stream::Out && !is_harmless {
            if !std::mem::replace(&mut self.left_text_out, true) {
                self.session.note(Note::TextLeftOut);
            }
            return;
        }
        self.session.note(line);
        self.was_excluded |= line.contains("due to exclude block");
        // A remote run prints text even under `-json`.
        self.saw_completion |= line.starts_with("Apply complete!");
        self.rejected_flag |= REJECTED_FLAG.iter().any(|phrase| line.contains(phrase));
        self.no_workspace |= (line.contains("Currently selected workspace") && line.contains("does not exist"))
            || line.contains("Invalid workspace selection");
        if self.in_error {
            self.keep_first_error_line(file_and_line_in(text));
        }
        self.recognise(line);
    }

    fn keep_first_error_line(&mut self, file_and_line: Option<(&str, u64)>) {
        if self.error_line.is_none() {
            self.error_line = file_and_line.map(|(file, line)| (file.to_owned(), line));
        }
    }

    fn recognise(&mut self, text: &str) {
        self.wrote_state |= FIRST_STATE.iter().any(|phrase| text.contains(phrase));
        self.was_denied |= DENIED.iter().any(|phrase| text.contains(phrase));
        if self.fault.is_none() {
            self.fault = diagnostics::known_error(text);
        }
    }
}

/// Reads `on main.tf line 12, in …`.
fn file_and_line_in(text: &str) -> Option<(&str, u64)> {
    let (file, rest) = text.strip_prefix("on ")?.rsplit_once(" line ")?;
    Some((file, rest.split([',', ':']).next()?.parse().ok()?))
}

/// The detail, less the values that the diagnostic itself lists.
fn without_values(diagnostic: &Diagnostic) -> String {
    let statements =
        diagnostic.snippet["values"].as_array().into_iter().flatten().filter_map(|value| value["statement"].as_str());
    let quoted = statements.filter_map(|statement| statement.strip_prefix("is \"")?.strip_suffix('"'));
    let compared = ["before", "after"].into_iter().filter_map(|side| diagnostic.difference[side].as_str());
    let mut detail = text::hide(&diagnostic.detail, quoted.chain(compared));
    if diagnostic.summary == "Duplicate object key" {
        // This one quotes the key even when it is sensitive.
        if let (Some(start), Some(end)) = (detail.find('"'), detail.rfind('"')) {
            detail.replace_range(start..=end, "(value)");
        }
    }
    detail
}

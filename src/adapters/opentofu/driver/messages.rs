//! Reads the tool's output, to decide which lines are safe for the job log and to find out why a command failed.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    diagnostics,
    errors::Fault,
    text::{self, Filter},
    unsaved::SaveWatcher,
};
use crate::adapters::state_lock::HeldLock;
use crate::core::failure::{Cure, Failure, Location, Notice, Reason};
use crate::exec::{
    child::{Call, Ended, Stream},
    session::Session,
};

/// Signs that a backend tried to create an empty state, which it does for any command if it finds no state.
const FIRST_STATE: [&str; 5] = [
    "failed to lock s3 state",
    "failed to lock azure state",
    ".tflock\" failed",
    "failed to upload state",
    "Failed to upload state",
];
const DENIED: [&str; 4] = ["403", "AccessDenied", "AuthorizationPermissionMismatch", "AuthorizationFailure"];
/// A remote run prints text instead of JSON. Only the lines that start like this are known to hold no value.
const HARMLESS_STARTS: [&str; 7] =
    ["Running plan in", "Running apply in", "https://", "Plan: ", "No changes.", "Apply complete!", "Warning: "];
/// Some commands name a flag that they reject, and others only print their usage.
const REJECTED_FLAG: [&str; 2] = ["flag provided but not defined", " [global options] "];
/// OpenTofu's apply rejects a variable with this error, before it has changed anything.
const MISMATCH: &str = "Mismatch between input and plan variable value";
const ERROR_TEXT_BYTES: usize = 16 * 1024;
const TEXT_LEFT_OUT: &str =
    "Text that is not JSON may hold values, so it is left out. `scan.logDiff` prints the tool's own diff.";

/// Reads the output of one command.
pub struct Messages<'a> {
    session: &'a Session<'a>,
    filter: Filter,
    /// We asked for JSON. Any text on standard output is then the tool's own diff, which holds values.
    expects_json: bool,
    pub seen: Seen,
    /// Only an apply has one.
    pub save_watcher: Option<SaveWatcher<'a>>,
}

/// What the lines of the command have said so far.
#[derive(Default)]
pub struct Seen {
    /// The first error that we have advice for.
    fault: Option<Fault<'static>>,
    /// The file and line of the first error.
    error_line: Option<(String, u64)>,
    /// What could cure that error.
    cure: Cure,
    pub notices: BTreeSet<Notice>,
    lock: Option<HeldLock>,
    lock_is_taken: bool,
    /// The start of the errors that came as text.
    error_text: String,
    left_text_out: bool,
    in_error: bool,
    wrote_state: bool,
    was_denied: bool,
    /// An `exclude` block or `skip = true` made Terragrunt skip the tool.
    pub was_excluded: bool,
    pub rejected_flag: bool,
    pub no_workspace: bool,
    /// The state's encryption has a method for plain text, as it does during a migration.
    pub unencrypted_method: bool,
    /// The user's CLI config has `dev_overrides`, so the tool may have run providers other than the installed ones.
    pub has_dev_overrides: bool,
    /// The variables for which an apply was given other values than its plan holds.
    pub mismatched: BTreeSet<String>,
    /// An apply has begun to change an object.
    began_changes: bool,
    /// An apply said that it had run to its end.
    completion: bool,
    error: bool,
    summary: bool,
    /// The plan may not be empty, so we must run `show`.
    change: bool,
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
    /// The whole state, which an apply prints if it can write it neither to the backend nor to a file.
    state: Option<Box<RawValue>>,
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

/// Runs a command, and gives its exit status and what we learned from its output.
pub async fn watch<'s>(session: &'s Session<'s>, call: &Call) -> Result<(Ended, Messages<'s>), Failure> {
    let mut messages = Messages::new(session, call);
    let ended = messages.run(call).await?;
    Ok((ended, messages))
}

impl<'a> Messages<'a> {
    pub fn new(session: &'a Session<'a>, call: &Call) -> Self {
        let expects_json = call.args.iter().any(|arg| arg == "-json");
        Self { session, filter: Filter::default(), expects_json, seen: Seen::default(), save_watcher: None }
    }

    /// Unlike [`watch`], this keeps what the command said even if it is cancelled or killed.
    pub async fn run(&mut self, call: &Call) -> Result<Ended, Failure> {
        let session = self.session;
        session.run(call, &mut |stream, line| self.line(stream, line)).await
    }

    /// The lock that kept the command from the state.
    pub fn held_lock(&self) -> Option<HeldLock> {
        self.seen.lock.clone().or_else(|| diagnostics::held_lock(&self.seen.error_text))
    }

    /// Whether an apply reported an error other than that its state could not be saved.
    pub fn has_error(&self) -> bool {
        self.seen.error
    }

    /// Whether the log alone shows that the plan is empty.
    pub fn shows_nothing(&self) -> bool {
        self.seen.summary && !self.seen.change
    }

    /// Whether the tool itself said that the apply is complete. A wrapper can hide the exit status.
    pub fn confirms_apply(&self) -> bool {
        self.seen.completion && !self.seen.error
    }

    fn line(&mut self, stream: Stream, line: &str) {
        match serde_json::from_str::<Message>(line) {
            Ok(message) if stream == Stream::Out => self.message(message),
            // Keep a truncated or echoed JSON message out of the log, because it can hold outputs.
            _ if line.contains("@level") || (stream == Stream::Out && line.starts_with('{')) => self.seen.change = true,
            _ => self.plain(stream, line),
        }
    }

    pub fn failure(&self) -> Failure {
        let failure = match self.seen.fault {
            // Both mean that nothing was applied. Once changes have begun, a provisioner must have printed the phrase.
            Some(Fault::Locked | Fault::StalePlan) if self.seen.began_changes => Reason::ToolError.into(),
            // The tool has one error for every lock that it does not get, whether or not somebody holds that lock.
            Some(Fault::Locked) if !self.seen.lock_is_taken && self.held_lock().is_none() => Fault::LockRefused.into(),
            None if self.seen.wrote_state && self.seen.was_denied && !self.seen.summary && !self.seen.began_changes => {
                Fault::NoStateYet.into()
            }
            Some(fault) => fault.into(),
            None if self.seen.rejected_flag && self.session.has_env("TF_CLI_ARGS") => Fault::FlagForAllCommands.into(),
            None => Failure::from(Reason::ToolError),
        };
        let location = self.seen.error_line.as_ref().and_then(|(file, line)| self.session.location(file, *line));
        let cure = if failure.cure == Cure::default() { self.seen.cure } else { failure.cure };
        Failure { location, cure, ..HeldLock::added_to(failure, self.held_lock().as_ref()) }
    }

    /// Why an apply that exited with 0 is not complete. We report `fallback` if the tool named no cause.
    pub fn unconfirmed_failure(&self, fallback: Fault<'_>) -> Failure {
        let failure = self.failure();
        if failure.detail.is_some() { failure } else { Failure { location: failure.location, ..fallback.into() } }
    }

    fn message(&mut self, message: Message) {
        if let Some(save_watcher) = &mut self.save_watcher {
            save_watcher.note_hook(&message.kind, &message.hook);
            message.state.iter().for_each(|state| save_watcher.note_dump(state.get()));
        }
        match message.kind.as_str() {
            "version" | "refresh_start" | "refresh_complete" => {}
            "diagnostic" => message.diagnostic.into_iter().for_each(|diagnostic| self.diagnostic(&diagnostic)),
            "outputs" => {
                let mut actions =
                    message.outputs.as_object().into_iter().flatten().map(|(_, output)| &output["action"]);
                self.seen.change |= actions.any(|action| action != "noop");
            }
            "change_summary" => {
                self.seen.summary = true;
                self.seen.completion |= message.changes["operation"] != "plan";
                let mut counts = message.changes.as_object().into_iter().flatten();
                self.seen.change |= counts.any(|(_, count)| count.as_u64().is_some_and(|count| count > 0));
                self.session.note(&message.text);
            }
            "log" | "state_lock_acquire" | "provision_progress" | "provision_start" | "provision_errored" => {
                self.session.note(&message.text)
            }
            "apply_start" => {
                self.seen.began_changes = true;
                self.note_progress(&message.hook, "started");
            }
            "apply_progress" => self.note_progress(&message.hook, "still running"),
            "apply_complete" => self.note_progress(&message.hook, "done"),
            "apply_errored" => self.note_progress(&message.hook, "failed"),
            kind if kind.starts_with("ephemeral_") => {}
            // Planned changes, drift, actions, and whatever a later version adds.
            _ => self.seen.change = true,
        }
    }

    /// We write our own line, because the tool's has the object's id. The id of a `random_string` is the string itself.
    fn note_progress(&self, hook: &Value, progress: &str) {
        let address = hook["resource"]["addr"].as_str().unwrap_or_default();
        let action = hook["action"].as_str().unwrap_or_default();
        let after = hook["elapsed_seconds"].as_u64().map(|seconds| format!(" after {seconds}s")).unwrap_or_default();
        self.session.note(format!("{address}: {action} {progress}{after}"));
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
            self.seen.notices.insert(Notice { text: warning.to_owned(), location });
        }
        self.seen.unencrypted_method |= diagnostic.summary == "Unencrypted method configured";
        self.seen.has_dev_overrides |= diagnostic.summary.contains("development overrides");
        let is_about_saving =
            self.save_watcher.as_mut().is_some_and(|save_watcher| save_watcher.note_error(&diagnostic.summary));
        if diagnostic.severity == "error" && !is_about_saving {
            self.seen.lock = self.seen.lock.take().or_else(|| diagnostics::held_lock(&diagnostic.detail));
            self.seen.change = true;
            self.seen.error = true;
            let block = diagnostic.snippet["context"].as_str().unwrap_or_default();
            let values = diagnostic.snippet["values"].as_array().into_iter().flatten();
            let operands = values.filter_map(|value| value["traversal"].as_str());
            self.keep_first_error_line(file_and_line, diagnostics::cure(&diagnostic.summary, block, operands));
            self.recognise(&format!("{}: {}", diagnostic.summary, diagnostic.detail));
            if diagnostic.summary == MISMATCH {
                self.seen.mismatched.extend(diagnostic.detail.split('"').nth(1).map(str::to_owned));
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

    /// Handles a line of text from an init, `show` or a wrapper. Quoted source code and values stay out of the log.
    fn plain(&mut self, stream: Stream, line: &str) {
        let Some(line) = &self.filter.pass(line) else { return };
        let text = line.trim_start();
        self.seen.in_error = (self.seen.in_error || line.starts_with("Error: ")) && !line.starts_with("Warning: ");
        let is_harmless = self.seen.in_error || HARMLESS_STARTS.iter().any(|start| line.starts_with(start));
        if self.expects_json && stream == Stream::Out && !is_harmless {
            if !std::mem::replace(&mut self.seen.left_text_out, true) {
                self.session.note(TEXT_LEFT_OUT);
            }
            return;
        }
        self.session.note(line);
        self.seen.was_excluded |= line.contains("due to exclude block") || line.contains("due to skip = true");
        // A remote run prints text even under `-json`.
        self.seen.completion |= line.starts_with("Apply complete!");
        self.seen.rejected_flag |= REJECTED_FLAG.iter().any(|phrase| line.contains(phrase));
        self.seen.no_workspace |= (line.contains("Currently selected workspace") && line.contains("does not exist"))
            || line.contains("Invalid workspace selection");
        if self.seen.in_error {
            let block = text.split_once(", in ").map_or("", |(_, block)| block);
            let cure = diagnostics::cure(&self.seen.error_text, block, [].into_iter());
            self.keep_first_error_line(file_and_line_in(text), cure);
            if self.seen.error_text.len() < ERROR_TEXT_BYTES {
                self.seen.error_text.extend([line, "\n"]);
            }
        }
        self.recognise(line);
    }

    fn keep_first_error_line(&mut self, file_and_line: Option<(&str, u64)>, cure: Cure) {
        if let Some((file, line)) = file_and_line.filter(|_| self.seen.error_line.is_none()) {
            (self.seen.error_line, self.seen.cure) = (Some((file.to_owned(), line)), cure);
        }
    }

    fn recognise(&mut self, text: &str) {
        self.seen.wrote_state |= FIRST_STATE.iter().any(|phrase| text.contains(phrase));
        self.seen.was_denied |= DENIED.iter().any(|phrase| text.contains(phrase));
        self.seen.lock_is_taken |= diagnostics::says_lock_is_taken(text);
        if self.seen.fault.is_none() {
            self.seen.fault = diagnostics::known_error(text);
        }
    }
}

/// Reads `on main.tf line 12, in …`.
fn file_and_line_in(text: &str) -> Option<(&str, u64)> {
    let (file, rest) = text.strip_prefix("on ")?.rsplit_once(" line ")?;
    Some((file, rest.split([',', ':']).next()?.parse().ok()?))
}

/// The diagnostic's detail, without the values that the diagnostic lists.
fn without_values(diagnostic: &Diagnostic) -> String {
    let statements =
        diagnostic.snippet["values"].as_array().into_iter().flatten().filter_map(|value| value["statement"].as_str());
    let quoted = statements.filter_map(|statement| statement.strip_prefix("is \"")?.strip_suffix('"'));
    let compared = ["before", "after"].into_iter().filter_map(|side| diagnostic.difference[side].as_str());
    let mut detail = text::hide(&diagnostic.detail, quoted.chain(compared));
    if diagnostic.summary == "Duplicate object key" {
        // This error quotes the key even when the key is sensitive.
        if let (Some(start), Some(end)) = (detail.find('"'), detail.rfind('"')) {
            detail.replace_range(start..=end, "(value)");
        }
    }
    detail
}

//! Passes Pulumi's output to the job log, and searches the output for the cause of a failure.

use super::errors::Fault;
use crate::adapters::state_lock::HeldLock;
use crate::core::failure::{Cure, Failure, Location, Reason};
use crate::exec::{
    child::{Call, Ended},
    session::Session,
};

/// The exit status for a missing stack, since 3.227.
const NO_SUCH_STACK: i32 = 6;

/// The errors that we have advice for, each with the phrase by which we recognise it.
const KNOWN: &[(&str, Fault)] = &[
    ("no stack named", Fault::NoSuchStack),
    ("incorrect passphrase", Fault::WrongPassphrase),
    ("passphrase must be set", Fault::NoPassphrase),
    ("currently locked", Fault::Locked),
    ("Another update is currently in progress", Fault::OtherUpdate),
    ("because it is protected", Fault::Protected),
    ("PULUMI_ACCESS_TOKEN must be set", Fault::NoBackend),
    ("unhandled exception", Fault::Crashed),
];

/// What the exception that ends a program says about a cure. A program that calls the cloud fails with `invoke`.
const EXCEPTIONS: &[(&str, Cure)] = &[
    ("nvoke", Cure::DeployedDependency),
    ("unknown stack", Cure::DeployedDependency),
    ("NameError", Cure::FixedCode),
    ("SyntaxError", Cure::FixedCode),
    ("IndentationError", Cure::FixedCode),
    ("ReferenceError", Cure::FixedCode),
    ("TSError", Cure::FixedCode),
    ("ModuleNotFoundError", Cure::OtherSetup),
    ("KeyError", Cure::OtherOutputs),
    ("Required output", Cure::OtherOutputs),
    ("TypeError", Cure::KnownOutputs),
    ("AttributeError", Cure::KnownOutputs),
];

/// What one command has printed so far.
pub struct Messages<'a> {
    session: &'a Session<'a>,
    /// The first error that we have advice for.
    fault: Option<Fault>,
    /// The innermost frame of a stack trace that is in the repository.
    location: Option<Location>,
    /// The first row of `EXCEPTIONS` that any line fits.
    exception: Option<usize>,
    /// The stack that a reference names, and that the backend does not have.
    pub unknown_stack: Option<String>,
    saw_summary: bool,
    stack_failed: bool,
    locks: Vec<HeldLock>,
}

pub async fn watch<'s>(session: &'s Session<'s>, call: &Call) -> Result<(Ended, Messages<'s>), Failure> {
    let mut messages = Messages::new(session);
    let ended = session.run(call, &mut |_, line| messages.line(line)).await?;
    Ok((ended, messages))
}

impl<'a> Messages<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        Self {
            session,
            fault: None,
            location: None,
            exception: None,
            unknown_stack: None,
            saw_summary: false,
            stack_failed: false,
            locks: Vec::new(),
        }
    }

    pub fn line(&mut self, line: &str) {
        if !line.trim().is_empty() {
            self.session.note(line);
        }
        if self.fault.is_none() {
            self.fault = KNOWN.iter().find(|(phrase, _)| line.contains(phrase)).map(|(_, fault)| *fault);
        }
        let exception = EXCEPTIONS.iter().position(|(phrase, _)| line.contains(phrase));
        self.exception = self.exception.into_iter().chain(exception).min();
        if line.contains("organization name must be") {
            self.fault = Some(Fault::OtherOrganization);
        }
        let unknown_stack = line.split_once("unknown stack \"").and_then(|(_, rest)| rest.split_once('"'));
        self.unknown_stack = unknown_stack.map(|(name, _)| name.to_owned()).or(self.unknown_stack.take());
        self.locks.extend(held_lock(line));
        self.saw_summary |= line.starts_with("Duration: ");
        self.stack_failed |= marks_the_stack_as_failed(line);
        // Python's innermost frame comes last, and Node's first.
        if let Some(location) = self.python_frame(line.trim()) {
            self.location = Some(location);
        } else if self.location.is_none() {
            self.location = self.node_frame(line.trim());
        }
    }

    /// Whether Pulumi said that the update is complete. The summary is not enough: a failed update prints one too.
    pub fn confirms_update(&self) -> bool {
        self.saw_summary && !self.stack_failed
    }

    pub fn names_only_lock(&self, id: &str) -> bool {
        !self.locks.is_empty() && self.locks.iter().all(|lock| lock.id == id)
    }

    pub fn failure(self, code: Option<i32>) -> Failure {
        let failure = match self.fault {
            Some(fault) => fault.into(),
            None if code == Some(NO_SUCH_STACK) => Fault::NoSuchStack.into(),
            None => Failure::from(Reason::ToolError),
        };
        let cure = self.exception.map(|row| EXCEPTIONS[row].1).unwrap_or_default();
        Failure { location: self.location, cure, ..HeldLock::added_to(failure, self.locks.first()) }
    }

    /// Reads `File "main.py", line 3, in …`.
    fn python_frame(&self, line: &str) -> Option<Location> {
        let (file, rest) = line.strip_prefix("File \"")?.split_once("\", line ")?;
        self.locate(file, rest)
    }

    /// Reads `at name (index.ts:3:7)`.
    fn node_frame(&self, line: &str) -> Option<Location> {
        let (file, rest) = line.strip_prefix("at ")?.rsplit('(').next()?.split_once(':')?;
        self.locate(file, rest)
    }

    fn locate(&self, file: &str, from_line_number: &str) -> Option<Location> {
        self.session.location(file, from_line_number.split([',', ':']).next()?.parse().ok()?)
    }
}

/// The stack's own row ends as `pulumi:pulumi:Stack <name> **failed**`, or with a verb as in `**creating failed**`.
fn marks_the_stack_as_failed(line: &str) -> bool {
    let Some((_, row)) = line.split_once("pulumi:pulumi:Stack ") else { return false };
    row.split_whitespace().nth(1).is_some_and(|status| status.starts_with("**"))
}

/// Reads `<url>/<id>.json: created by <user>@<host> (pid <number>) at <time>`.
fn held_lock(line: &str) -> Option<HeldLock> {
    let (file, rest) = line.split_once(".json: created by ")?;
    let (who, rest) = rest.split_once(" (pid ")?;
    let since = rest.split_once(" at ").and_then(|(_, time)| time.trim().parse().ok());
    Some(HeldLock::new(file.rsplit('/').next()?, Some(who), since))
}

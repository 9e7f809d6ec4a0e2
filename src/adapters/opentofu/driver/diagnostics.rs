//! Recognises the tool's errors and warnings by their phrases. We never quote the tool, whose text may hold values.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use super::errors::Fault;
use crate::adapters::state_lock::HeldLock;
use crate::core::failure::Cure;

const ERRORS: &[(&str, Fault<'_>)] = &[
    ("Error acquiring the state lock", Fault::Locked),
    ("Saved plan is stale", Fault::StalePlan),
    ("Saved plan does not match the given state", Fault::StalePlan),
    ("Saving a generated plan is currently not supported", Fault::CannotSavePlan),
    ("Saved plans not allowed", Fault::CannotSavePlan),
    ("does not support saving", Fault::CannotSavePlan),
    ("Apply not allowed for workspaces with a VCS connection", Fault::CannotSavePlan),
    ("decryption failed", Fault::CannotDecrypt),
    ("is encrypted and requires", Fault::CannotDecrypt),
    ("state file is encrypted", Fault::CannotDecrypt),
    ("cannot import state with", Fault::OtherState),
    ("cannot overwrite existing state", Fault::OtherState),
    ("No value for required variable", Fault::MissingVariable),
    ("signal: killed", Fault::Killed),
    ("to obtain schema: Unrecognized remote plugin message", Fault::DamagedProvider),
    ("to obtain schema: fork/exec", Fault::DamagedProvider),
    ("provider binary not found", Fault::DamagedProvider),
    ("Failed to load plugin schemas", Fault::MissingProvider),
    ("Inconsistent dependency lock file", Fault::MissingProvider),
    ("there is no package for", Fault::MissingProvider),
    ("unavailable provider", Fault::MissingProvider),
    ("Missing required provider", Fault::MissingProvider),
    ("couldn't read unredacted JSON plan data", Fault::RemotePlanUnreadable),
    ("Unsupported attribute", Fault::UnknownAttribute),
    ("Unsupported argument", Fault::UnknownArgument),
    ("Unsupported block type", Fault::UnknownArgument),
    ("Missing required argument", Fault::MissingArgument),
    ("Reference to undeclared", Fault::Undeclared),
    ("Invalid value for variable", Fault::InvalidVariable),
    ("Invalid value for input variable", Fault::InvalidVariable),
    ("precondition failed", Fault::Precondition),
    ("postcondition failed", Fault::Postcondition),
    ("Invalid for_each argument", Fault::UnknownCount),
    ("Invalid count argument", Fault::UnknownCount),
    ("cannot be destroyed", Fault::PreventDestroy),
    ("Cycle: ", Fault::Cycle),
    ("checksums previously recorded", Fault::Checksum),
    ("checksums recorded in the dependency lock", Fault::Checksum),
    ("doesn't match any of the checksums", Fault::Checksum),
    ("Failed to query available provider", Fault::ProviderVersion),
    ("Failed to resolve provider packages", Fault::ProviderVersion),
    ("Core version", Fault::ToolVersion),
    ("No valid credential sources", Fault::Credentials),
    ("could not find default credentials", Fault::Credentials),
];

/// Errors that no value can cause.
const MISTAKES: [&str; 6] = [
    "Call to unknown function",
    "Not enough function arguments",
    "Too many function arguments",
    "Invalid reference",
    "Invalid resource type",
    "Invalid data source",
];
/// Errors of the language that only a known value can cause.
const BAD_VALUES: [&str; 6] = [
    "Invalid index",
    "Invalid function argument",
    "Error in function call",
    "Invalid operand",
    "Incorrect attribute value type",
    "Invalid template interpolation value",
];
/// These blocks talk to the cloud during a plan.
const LOOKUP_BLOCKS: [&str; 4] = ["data ", "provider ", "terraform", "import"];

/// How backends say that a lock is taken. They do not always go on to describe that lock.
const LOCK_IS_TAKEN: [&str; 5] = [
    "already locked",
    "ConditionalCheckFailed",
    "PreconditionFailed",
    "conditionNotMet",
    "resource temporarily unavailable",
];

pub fn says_lock_is_taken(text: &str) -> bool {
    LOCK_IS_TAKEN.iter().any(|phrase| text.contains(phrase))
}

pub fn known_error(text: &str) -> Option<Fault<'static>> {
    ERRORS.iter().find(|(phrase, _)| text.contains(phrase)).map(|(_, fault)| *fault)
}

/// What could cure an error that points at a line of code. `block` is the header of the block around that line, and
/// `operands` are the references whose values the error lists.
pub fn cure<'t>(summary: &str, block: &str, mut operands: impl Iterator<Item = &'t str>) -> Cure {
    let is_one_of = |phrases: &[&str]| phrases.iter().any(|phrase| summary.contains(phrase));
    let is_lookup = |name: &str| name.starts_with("data.") && !name.starts_with("data.terraform_remote_state.");
    match () {
        () if is_one_of(&MISTAKES) => Cure::FixedCode,
        () if operands.any(is_lookup) || summary.contains("CRD may not be installed") => Cure::DeployedDependency,
        () if is_one_of(&BAD_VALUES) => Cure::OtherOutputs,
        () if LOOKUP_BLOCKS.iter().any(|kind| block.starts_with(kind)) => Cure::DeployedDependency,
        () => Cure::KnownOutputs,
    }
}

/// Our text for a warning. Gives `None` if the warning comes from how we call the tool, or the diff already says it.
pub fn warning(summary: &str) -> Option<&'static str> {
    let summary = summary.to_ascii_lowercase();
    let has = |phrase| summary.contains(phrase);
    Some(match () {
        () if has("cli configuration") || has("development overrides") || has("lock file information") => return None,
        () if has("ignoring variable when applying") => return None,
        () if has("check block") && has("known after apply") => return None,
        () if has("check block") => "The assertion of a `check` block fails.",
        () if has("for undeclared variable") => {
            "A var file sets a variable that is not declared, so its value has no effect. Check the spelling."
        }
        () if has("deprecated") => "The code uses something that is deprecated.",
        () if has("no longer be managed") || has("removed from the state") => return None,
        () if has("resource targeting") => "The plan has `-target` or `-exclude`, so it may leave changes out.",
        () => "The tool has a warning, which is in the job log.",
    })
}

/// Reads `… a variable named "x" but a value was found in file "y".`
pub fn undeclared_variable(detail: &str) -> Option<(&str, &str)> {
    let quoted_after = |phrase: &str| detail.split_once(phrase)?.1.split('"').nth(1);
    quoted_after("variable named").zip(quoted_after("in file"))
}

/// Reads the table under `Lock Info:`.
pub fn held_lock(detail: &str) -> Option<HeldLock> {
    let (_, table) = detail.split_once("Lock Info:")?;
    let field = |name: &str| table.lines().find_map(|line| line.trim().strip_prefix(name)).map(str::trim);
    let since = |text: &str| -> Option<Timestamp> {
        let time: DateTime = text.get(..19)?.parse().ok()?;
        TimeZone::UTC.to_timestamp(time).ok().filter(|_| text.contains("+0000"))
    };
    // With an `http` backend, Terraform's table describes the lock that it asked for, and not the one that is held.
    let held_id = detail.split_once("already locked:").and_then(|(_, rest)| rest.trim_start().strip_prefix("ID="));
    if let Some(id) = held_id.and_then(|rest| rest.split_whitespace().next()).filter(|id| Some(*id) != field("ID:")) {
        return Some(HeldLock::new(id, None, None));
    }
    Some(HeldLock::new(field("ID:")?, field("Who:"), field("Created:").and_then(since)))
}

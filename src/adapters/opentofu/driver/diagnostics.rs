//! What the tool's errors and warnings mean, by its own phrases. We then say it in our words.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::render::failures::{
    opentofu::{Fault, Mistake, Warning},
    tools::HeldLock,
};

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
    ("No value for required variable", Fault::MissingVariable),
    ("signal: killed", Fault::Killed),
    ("Failed to load plugin schemas", Fault::MissingProvider),
    ("Inconsistent dependency lock file", Fault::MissingProvider),
    ("unavailable provider", Fault::MissingProvider),
    ("Missing required provider", Fault::MissingProvider),
    ("couldn't read unredacted JSON plan data", Fault::RemotePlanUnreadable),
    ("Unsupported attribute", Fault::Mistake(Mistake::UnknownAttribute)),
    ("Unsupported argument", Fault::Mistake(Mistake::UnknownArgument)),
    ("Unsupported block type", Fault::Mistake(Mistake::UnknownArgument)),
    ("Missing required argument", Fault::Mistake(Mistake::MissingArgument)),
    ("Reference to undeclared", Fault::Mistake(Mistake::Undeclared)),
    ("Invalid value for variable", Fault::Mistake(Mistake::InvalidVariable)),
    ("Invalid value for input variable", Fault::Mistake(Mistake::InvalidVariable)),
    ("condition failed", Fault::Mistake(Mistake::Condition)),
    ("Invalid for_each argument", Fault::Mistake(Mistake::UnknownCount)),
    ("Invalid count argument", Fault::Mistake(Mistake::UnknownCount)),
    ("cannot be destroyed", Fault::Mistake(Mistake::PreventDestroy)),
    ("Cycle: ", Fault::Mistake(Mistake::Cycle)),
    ("checksums previously recorded", Fault::Mistake(Mistake::Checksum)),
    ("checksums recorded in the dependency lock", Fault::Mistake(Mistake::Checksum)),
    ("doesn't match any of the checksums", Fault::Mistake(Mistake::Checksum)),
    ("Failed to query available provider", Fault::Mistake(Mistake::ProviderVersion)),
    ("Failed to resolve provider packages", Fault::Mistake(Mistake::ProviderVersion)),
    ("Core version", Fault::Mistake(Mistake::ToolVersion)),
    ("No valid credential sources", Fault::Mistake(Mistake::Credentials)),
    ("could not find default credentials", Fault::Mistake(Mistake::Credentials)),
];

pub fn known_error(text: &str) -> Option<Fault<'static>> {
    ERRORS.iter().find(|(phrase, _)| text.contains(phrase)).map(|(_, fault)| *fault)
}

/// Gives nothing for a warning that is about the way in which we call the tool.
pub fn warning(summary: &str) -> Option<Warning> {
    let summary = summary.to_ascii_lowercase();
    let has = |phrase| summary.contains(phrase);
    Some(match () {
        () if has("cli configuration") || has("development overrides") || has("lock file information") => return None,
        () if has("check block") && has("known after apply") => return None,
        () if has("check block") => Warning::CheckFailed,
        () if has("for undeclared variable") => Warning::UndeclaredVariable,
        () if has("deprecated") => Warning::Deprecated,
        () if has("no longer be managed") || has("removed from the state") => return None,
        () if has("resource targeting") => Warning::Targeted,
        () => Warning::Other,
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
    Some(HeldLock::new(field("ID:")?, field("Who:"), field("Created:").and_then(since)))
}

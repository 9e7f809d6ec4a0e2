//! Reads the output of an update for its warnings, and for the steps that Pulumi could not record.
//!
//! Pulumi writes a checkpoint before and after each step. If the first is refused, the step does not run. If the second
//! is refused, the object has changed, the state lists only a pending operation, and Pulumi keeps no copy of the rest.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::core::failure::Notice;

const AFTER_STEP: &str = "post-step event returned an error";
const NOT_SAVED: &str = "failed to save snapshot";

#[derive(Default)]
pub struct UpdateLog {
    in_diagnostics: bool,
    /// The type and the name of the object that the current diagnostics are about.
    subject: Option<(String, String)>,
    pub failed_after_step: bool,
    pub failed_to_save: bool,
    /// The objects whose steps ran and were not recorded.
    pub unrecorded: BTreeSet<String>,
    pub notices: BTreeSet<Notice>,
}

impl UpdateLog {
    pub fn line(&mut self, line: &str) {
        self.failed_after_step |= line.contains(AFTER_STEP);
        self.failed_to_save |= line.contains(NOT_SAVED);
        if !line.starts_with(' ') && !line.is_empty() {
            (self.in_diagnostics, self.subject) = (line == "Diagnostics:", None);
        }
        if let Some(subject) = heading(line).filter(|_| self.in_diagnostics) {
            self.subject = Some(subject);
        }
        let Some((type_name, name)) = &self.subject else { return };
        if line.contains(AFTER_STEP) {
            self.unrecorded.insert(format!("{type_name} {name}"));
        }
        // We do not quote Pulumi's warning, because it may hold values.
        if line.starts_with("    warning: ") && !line.contains("from $PATH") {
            let text = format!("Pulumi has a warning about `{type_name}` `{name}`, which is in the job log.");
            self.notices.insert(Notice { text, location: None });
        }
    }
}

/// Reads `  aws:s3:Bucket (logs):`. What a program prints is indented further.
fn heading(line: &str) -> Option<(String, String)> {
    let (type_name, name) = line.strip_prefix("  ")?.strip_suffix("):")?.split_once(" (")?;
    (type_name.contains(':') && !type_name.contains(' ')).then(|| (type_name.to_owned(), name.to_owned()))
}

/// Whether an exported state shows the end of every step that has begun, as after a later checkpoint that was taken.
pub fn has_every_step(export: &[u8]) -> bool {
    serde_json::from_slice::<Value>(export).is_ok_and(|export| {
        let deployment = &export["deployment"];
        deployment.is_object() && deployment["pending_operations"].as_array().is_none_or(Vec::is_empty)
    })
}

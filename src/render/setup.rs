//! What `sluiceway init` and `sluiceway check` print.

use std::borrow::Borrow;

use crate::core::text::count;

/// A line that `init` prints.
#[derive(Debug, thiserror::Error)]
pub enum InitLine<'a> {
    #[error("Kept {0}. `sluiceway check` names the root modules that it does not declare.")]
    KeptConfig(&'a str),
    #[error("Wrote sluiceway.yaml: {}.", count(*.stacks, "stack"))]
    WroteConfig { stacks: usize },
    #[error("Kept {0}.")]
    KeptWorkflow(&'a str),
    #[error(
        "Wrote {0}. Add your cloud's login where its comments say, and a long random secret SLUICEWAY_FINGERPRINT_KEY."
    )]
    WroteWorkflow(&'a str),
    #[error("To decide:")]
    ToDecide,
    #[error("- {0}")]
    Item(&'a str),
    #[error("Previews compare the code with the state, and read the real objects only with `refresh: true`.")]
    NoRefresh,
    #[error(
        "Next: `sluiceway check`, then `sluiceway preview`. A stack that shows only creates is looking at the wrong state."
    )]
    Next,
}

/// The line by which `check` names a stack, with the settings that differ from the defaults.
pub fn stack_line(id: &str, tool: &str, settings: &[&str]) -> String {
    format!("{id}  ({})", [&[tool], settings].concat().join(", "))
}

/// A line below a stack's, such as "reads a, b". An empty list has no line.
pub fn list_line(label: &str, items: &[impl Borrow<str>]) -> Option<String> {
    (!items.is_empty()).then(|| format!("  {label} {}", items.join(", ")))
}

pub fn total_line(stacks: usize, ignored: usize) -> String {
    let ignored = if ignored == 0 { String::new() } else { format!(", {ignored} ignored") };
    format!("{}{ignored}. The config has no errors.", count(stacks, "stack"))
}

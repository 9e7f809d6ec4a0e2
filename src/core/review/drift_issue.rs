//! The hidden marker at the start of the drift issue, which lists its stacks.
//! It is stored data: see `docs/formats.md`.

use super::StackId;
use crate::core::packed;
use crate::core::stack::Scope;

const KIND: &str = "drift";
/// A longer list of stacks is left out of the marker.
const LIST_BYTES: usize = 16 * 1024;

/// How the drift issue of a scope begins.
pub fn prefix(scope: &Scope) -> String {
    scope.marker(KIND)
}

pub fn marker(scope: &Scope, stacks: &[&StackId]) -> String {
    let list = packed::pack(&stacks);
    format!("{}v1 {} -->", prefix(scope), if list.len() <= LIST_BYTES { &list } else { "" })
}

/// Whether the text is that of any scope's drift issue.
pub fn is_one(body: &str) -> bool {
    body.starts_with(prefix(&Scope::default()).trim_end())
}

/// The stacks that an issue lists, if its marker had room for them.
pub fn listed(body: &str, scope: &Scope) -> Option<Vec<StackId>> {
    let data = body.strip_prefix(&prefix(scope))?.strip_prefix("v1 ")?;
    packed::unpack(data.split(' ').next()?)
}

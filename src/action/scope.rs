//! Which stacks a step handles: its inputs say that, or name a scope of the config.

use std::collections::BTreeSet;

use super::errors::BadWorkflow;
use crate::core::stack::Scope;
use crate::core::text::ticked;
use crate::project::Project;

/// A scope of the config may be empty, since its job must still record that its last stack has left.
pub fn resolve(given: &Scope, project: &Project) -> Result<Scope, BadWorkflow> {
    if project.scopes.is_empty() || given.name.is_empty() {
        let has_stacks = project.catalog.within(given).next().is_some();
        return if has_stacks { Ok(given.clone()) } else { Err(BadWorkflow::EmptyScope) };
    }
    let globs = |scope: &Scope| BTreeSet::from_iter(scope.stacks.patterns().to_vec());
    match project.scopes.iter().map(|declared| &declared.scope).find(|scope| scope.name == given.name) {
        Some(scope) if given.stacks.is_empty() || globs(given) == globs(scope) => Ok(scope.clone()),
        Some(scope) => Err(BadWorkflow::OtherStacks(scope.name.clone())),
        None => Err(BadWorkflow::UnknownScope { given: given.name.clone(), declared: names(project, " and ") }),
    }
}

/// A review or a deploy without a scope would keep its own comment and ledger for stacks that have them already.
pub fn require_one(scope: &Scope, project: &Project) -> Result<(), BadWorkflow> {
    if scope.name.is_empty() && !project.scopes.is_empty() {
        return Err(BadWorkflow::NoScope(names(project, " or ")));
    }
    Ok(())
}

fn names(project: &Project, between: &str) -> String {
    ticked(&Vec::from_iter(project.scopes.iter().map(|declared| declared.scope.name.as_str())), between)
}

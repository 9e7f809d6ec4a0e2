//! The config's `scopes`: which one each stack is in, and in which order their jobs run.

use std::collections::BTreeSet;

use crate::config::{
    fields::{BadField, Fields},
    keys,
    problem::Problems,
    settings,
};
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::stack::{Scope, Settings, Stack};
use crate::core::text::ticked;

#[derive(Debug, Clone, Default)]
pub struct DeclaredScope {
    pub scope: Scope,
    /// The GitHub environment of its deploy job.
    pub environment: Option<String>,
    /// The names of the scopes whose jobs go before its own.
    pub follows: BTreeSet<String>,
    line: usize,
}

pub fn read(top: &mut Fields<'_, '_>) -> Vec<DeclaredScope> {
    let mut scopes = Vec::new();
    for pair in top.pairs("scopes") {
        let (name, line) = (pair.key.clone(), pair.line);
        let mut fields = top.item(&name, &pair.node, keys::SCOPE);
        if name.is_empty() || !Scope::is_name(&name) {
            fields.problems.at(line, BadScope::Name(&name));
        }
        if fields.items("stacks").is_empty() {
            fields.problems.at(line, BadScope::NoStacks(&name));
        }
        let globs = Globs::new(settings::id_globs(&mut fields, "stacks"));
        let stacks = globs.map_err(|why| fields.problems.at(line, BadField::GlobList(why))).unwrap_or_default();
        let environment = fields.text("environment").map(|name| name.text);
        scopes.push(DeclaredScope { scope: Scope { name, stacks }, environment, follows: BTreeSet::new(), line });
    }
    scopes
}

/// Gives a stack the settings that come from its scope. The config's entries can still override its environment.
pub fn apply(scopes: &[DeclaredScope], id: &StackId, settings: &mut Settings) {
    if let Some(DeclaredScope { scope, environment, .. }) = scopes.iter().find(|it| it.scope.holds(id)) {
        settings.scope.clone_from(&scope.name);
        environment.iter().for_each(|environment| settings.environment.clone_from(environment));
    }
}

/// Checks that each stack is in exactly one scope, and puts each scope after those that it follows.
pub fn arrange(mut scopes: Vec<DeclaredScope>, stacks: &[Stack], problems: &mut Problems) -> Vec<DeclaredScope> {
    // The globs of a scope that has an error are incomplete, so they would give false errors here.
    if scopes.is_empty() || !problems.is_empty() {
        return scopes;
    }
    check_membership(&scopes, stacks, problems);
    for declared in &mut scopes {
        let members = stacks.iter().filter(|stack| stack.settings.scope == declared.scope.name);
        let earlier: BTreeSet<&StackId> =
            members.flat_map(|it| it.settings.depends_on.iter().chain(&it.settings.promote_from)).collect();
        let names = stacks.iter().filter(|stack| earlier.contains(&stack.id)).map(|stack| &stack.settings.scope);
        declared.follows = names.filter(|name| !name.is_empty() && **name != declared.scope.name).cloned().collect();
    }
    let mut ordered: Vec<DeclaredScope> = Vec::new();
    let is_ready = |it: &DeclaredScope, ordered: &[DeclaredScope]| {
        it.follows.iter().all(|name| ordered.iter().any(|earlier| earlier.scope.name == *name))
    };
    while let Some(index) = scopes.iter().position(|it| is_ready(it, &ordered)) {
        ordered.push(scopes.remove(index));
    }
    if let Some(first) = scopes.first() {
        problems.at(first.line, BadScope::Circle(scopes.iter().map(|it| it.scope.name.as_str()).collect()));
    }
    ordered
}

fn check_membership(scopes: &[DeclaredScope], stacks: &[Stack], problems: &mut Problems) {
    for Stack { id, .. } in stacks {
        match Vec::from_iter(scopes.iter().filter(|it| it.scope.holds(id)))[..] {
            [] => problems.at(scopes[0].line, BadScope::StackInNone(id)),
            [_] => {}
            [one, other, ..] => problems.at(other.line, BadScope::StackInTwo(id, [&one.scope.name, &other.scope.name])),
        }
    }
    for empty in scopes.iter().filter(|it| stacks.iter().all(|stack| !it.scope.holds(&stack.id))) {
        problems.warn(BadScope::Empty(&empty.scope.name));
    }
}

#[derive(Debug, thiserror::Error)]
enum BadScope<'a> {
    #[error("`{0}` cannot be the name of a scope. Use at most 64 letters, digits, `-`, `_`, `.` and `/`.")]
    Name(&'a str),
    #[error("The scope `{0}` has no `stacks`. Write it as in `{0}: {{ stacks: \"prod/**\" }}`.")]
    NoStacks(&'a str),
    #[error("`{0}` is in no scope, so no job would deploy it. Add it to the `stacks` of a scope, or to `ignore`.")]
    StackInNone(&'a StackId),
    #[error("`{}` is in the scopes {}, so two jobs would deploy it. Narrow the `stacks` of one.", .0, ticked(.1, " and "))]
    StackInTwo(&'a StackId, [&'a str; 2]),
    #[error(
        "The scopes {} cannot be put in an order, because their stacks wait for each other in a circle. Move a stack to another scope, or join two scopes.",
        ticked(.0, ", ")
    )]
    Circle(Vec<&'a str>),
    #[error("The globs of the scope `{0}` match no stack. They are matched against ids such as `infra/net:prod`.")]
    Empty(&'a str),
}

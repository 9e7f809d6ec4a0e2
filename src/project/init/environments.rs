//! Recognises environments in the ids of stacks, to offer scopes and a promotion for them.

use std::collections::{BTreeMap, BTreeSet};

use super::entries::{self, Wanted};
use crate::adapters::Setting;
use crate::core::ids::StackId;
use crate::core::path;
use crate::core::stack::Stack;
use crate::project::quoting::{quoted, quoted_items};

/// The usual names, in the order in which a change goes through their environments.
const STAGES: [&[&str]; 5] = [
    &["sandbox", "playground", "dev", "development"],
    &["test", "testing", "qa", "int"],
    &["stage", "staging", "stg", "uat"],
    &["preprod", "pre-prod", "preproduction"],
    &["prod", "prd", "production", "live"],
];
const PRODUCTION: usize = STAGES.len() - 1;
/// The scope of the stacks that belong to no environment.
const SHARED: &str = "shared";
const MOST_SHARED_GLOBS: usize = 12;

/// A stack's environment, and where its id has it.
struct Environment<'a> {
    stack: &'a Stack,
    name: &'a str,
    stage: usize,
    /// The directory of that name. It is `None` if the environment is the stack's name.
    dir: Option<&'a str>,
}

/// Lines of YAML that the user may want. Each list is empty if there is nothing to offer.
#[derive(Clone, Default)]
pub struct Offers {
    /// Entries of `stacks`.
    pub promotions: Vec<String>,
    /// The pairs of `scopes`.
    pub scopes: Vec<String>,
}

pub fn offers(stacks: &[Stack]) -> Offers {
    let found = Vec::from_iter(stacks.iter().filter_map(Environment::of));
    if BTreeSet::from_iter(found.iter().map(|it| it.stage)).len() < 2 {
        return Offers::default();
    }
    let ids = BTreeSet::from_iter(stacks.iter().map(|stack| &stack.id));
    let promoted = found.iter().filter(|it| it.stage == PRODUCTION).filter_map(|it| it.promotion(&ids));
    Offers { promotions: entries::settings(promoted.collect(), stacks), scopes: scopes(stacks, &found) }
}

fn scopes(stacks: &[Stack], found: &[Environment<'_>]) -> Vec<String> {
    let mut globs: BTreeMap<(usize, &str), BTreeSet<String>> = BTreeMap::new();
    found.iter().for_each(|it| _ = globs.entry((it.stage + 1, it.name)).or_default().insert(it.glob()));
    let with_environments = BTreeSet::from_iter(found.iter().flat_map(|it| path::upwards(&it.stack.path)));
    for stack in stacks.iter().filter(|stack| Environment::of(stack).is_none()) {
        let widest = path::upwards(&stack.path).skip(1).take_while(|dir| !with_environments.contains(dir)).last();
        globs.entry((0, SHARED)).or_default().insert(widest.map_or(stack.id.to_string(), |dir| format!("{dir}/**")));
    }
    // A longer list of single stacks would need an edit for every new one.
    if globs.get(&(0, SHARED)).is_some_and(|globs| globs.len() > MOST_SHARED_GLOBS) {
        return Vec::new();
    }
    let line = |((rank, name), globs): ((usize, &str), BTreeSet<String>)| {
        let environment =
            if rank == PRODUCTION + 1 { format!(", environment: {}", quoted(name)) } else { String::new() };
        format!("{}: {{ stacks: {}{environment} }}", quoted(name), quoted_items(&Vec::from_iter(globs)))
    };
    globs.into_iter().map(line).collect()
}

impl<'a> Environment<'a> {
    /// The last such word of the id counts, because `live` is also the usual top directory of all environments.
    fn of(stack: &'a Stack) -> Option<Self> {
        let dirs = path::upwards(&stack.path).map(|dir| (path::name(dir), Some(dir)));
        stack.name.as_deref().map(|name| (name, None)).into_iter().chain(dirs).find_map(|(name, dir)| {
            Some(Self { stack, name, dir, stage: STAGES.iter().position(|names| names.contains(&name))? })
        })
    }

    fn glob(&self) -> String {
        let name = self.name;
        match self.dir {
            None => format!("**:{name}"),
            Some(dir) if dir != self.stack.path => format!("**/{name}/**"),
            Some(_) if self.stack.name.is_some() => format!("**/{name}:*"),
            Some(_) => format!("**/{name}"),
        }
    }

    /// The promotion from the same stack in the nearest earlier environment that has it.
    fn promotion(&self, ids: &BTreeSet<&StackId>) -> Option<Wanted<'a>> {
        let (own_dir, own_name) = (self.stack.path.as_str(), self.stack.name.as_deref());
        let counterpart = |other: &str| match self.dir {
            None => StackId::new(own_dir, Some(other)),
            Some(dir) => StackId::new(&(path::child(path::parent(dir), other) + &own_dir[dir.len()..]), own_name),
        };
        let mut earlier = STAGES[..self.stage].iter().rev().flat_map(|names| *names);
        let source = earlier.find(|other| ids.contains(&counterpart(other)))?;
        // Placeholders and relative paths let many stacks share one entry.
        let text = match self.dir {
            None => format!("{{path}}:{source}"),
            Some(dir) => {
                let id = counterpart(source);
                let relative = path::relative(own_dir, id.directory());
                let general = if dir == own_dir { relative } else { path::child(path::parent(&relative), "{dir}") };
                StackId::new(&general, own_name.map(|_| "{name}")).to_string()
            }
        };
        Some((own_dir, own_name, Setting::PromoteFrom(text)))
    }
}

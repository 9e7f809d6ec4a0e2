//! The simulated repository: its stacks, their code, their state and their diffs.

use std::{fmt, rc::Rc};

use sluiceway::{
    core::{globs::Globs, stack::Scope},
    project::Project,
};

use super::world::{Setup, World};
use crate::helpers::{dir_with, open};

/// In the order of their dependencies.
pub const STACKS: [&str; 5] = ["net", "mid", "manual", "app", "guarded"];
/// It publishes an output.
pub const NET: usize = 0;
/// It passes that output on.
pub const MID: usize = 1;
/// It deploys only on request.
pub const MANUAL: usize = 2;
/// It may read the output, and also depends on the manual stack.
pub const APP: usize = 3;
/// It needs an approval.
pub const GUARDED: usize = 4;

/// A stack's code has a small value in each slot, and 0 is absent. A slot is an object and a file.
pub const SLOTS: usize = 8;
/// In `net` this slot is the output. In `app` it is an object that holds the output.
pub const OUTPUT_SLOT: usize = 2;

pub type Objects = [u8; SLOTS];
pub type Tree = [Objects; STACKS.len()];

#[derive(Clone, Copy)]
pub struct Edit {
    pub stack: usize,
    pub slot: usize,
    pub value: u8,
}

#[derive(Debug, Default, Clone)]
pub struct State {
    /// What the tool has recorded, and what really exists.
    pub recorded: Objects,
    pub real: Objects,
    pub output: u8,
    pub serial: u32,
    pub locked: bool,
    /// The commit that was applied last.
    pub commit: usize,
    /// The last applies, newest last. One that did not succeed has no diff.
    pub applies: Vec<Option<Diff>>,
    /// Somebody changed it by hand, which only a drift check can find.
    pub tampered: bool,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub struct Diff {
    /// For each object that differs, its old and new value.
    pub objects: [Option<(u8, u8)>; SLOTS],
    pub drifted: [bool; SLOTS],
    pub output: Option<u8>,
    pub restless: bool,
}

/// One of the parts that a diff is the sum of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Object(usize, u8, u8),
    Drift(usize),
    Output(u8),
    Restless,
}

impl Diff {
    pub fn parts(&self) -> Vec<Part> {
        let objects = (0..SLOTS).filter_map(|slot| self.objects[slot].map(|(old, new)| Part::Object(slot, old, new)));
        let drift = (0..SLOTS).filter(|slot| self.drifted[*slot]).map(Part::Drift);
        objects
            .chain(drift)
            .chain(self.output.map(Part::Output))
            .chain(self.restless.then_some(Part::Restless))
            .collect()
    }

    pub fn changes_objects(&self) -> bool {
        self.objects.iter().any(Option::is_some)
    }
}

impl fmt::Debug for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts().fmt(f)
    }
}

impl fmt::Debug for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]={}", STACKS[self.stack], self.slot, self.value)
    }
}

pub fn index(id: &str) -> usize {
    STACKS.iter().position(|stack| *stack == id).unwrap()
}

pub fn file(stack: usize, slot: usize) -> String {
    format!("{}/{slot}", STACKS[stack])
}

/// All that the stack depends on, directly or not.
pub fn upstream(stack: usize) -> &'static [usize] {
    match stack {
        MID => &[NET],
        APP => &[NET, MID, MANUAL],
        _ => &[],
    }
}

impl World {
    /// The objects and the output that the code asks for. It has none while it reads an output that is not there yet.
    pub fn wanted(&self, stack: usize, tree: &Tree) -> Option<(Objects, u8)> {
        let mut objects = tree[stack];
        let output = match stack {
            NET => std::mem::take(&mut objects[OUTPUT_SLOT]),
            MID => self.states[NET].output,
            _ => 0,
        };
        if stack == APP && objects[OUTPUT_SLOT] > 0 {
            objects[OUTPUT_SLOT] = self.states[MID].output;
            if objects[OUTPUT_SLOT] == 0 && tree[NET][OUTPUT_SLOT] > 0 {
                return None;
            }
        }
        Some((objects, output))
    }

    /// `seen` is the state's objects, or after a refresh the real ones.
    pub fn diff(&self, stack: usize, tree: &Tree, seen: Objects) -> Option<Diff> {
        let ((objects, output), state) = (self.wanted(stack, tree)?, &self.states[stack]);
        Some(Diff {
            objects: std::array::from_fn(|slot| (seen[slot] != objects[slot]).then_some((seen[slot], objects[slot]))),
            drifted: std::array::from_fn(|slot| seen[slot] != state.recorded[slot]),
            output: (output != state.output).then_some(output),
            restless: stack == MANUAL && self.setup.restless,
        })
    }

    pub fn is_at_the_tip(&self, stack: usize) -> bool {
        let state = &self.states[stack];
        state.real == state.recorded
            && self.wanted(stack, &self.commits[self.tip].tree) == Some((state.real, state.output))
    }
}

impl Setup {
    /// In the order in which the workflow runs them.
    pub fn scopes(&self) -> Rc<Vec<Scope>> {
        thread_local! {
            static ONE: Rc<Vec<Scope>> = vec![Scope::default()].into();
            static TWO: Rc<Vec<Scope>> = vec![scope("base", &["net", "manual"]), scope("top", &["mid", "app", "guarded"])].into();
        }
        if self.two_scopes { TWO.with(Rc::clone) } else { ONE.with(Rc::clone) }
    }

    pub fn project(&self) -> Rc<Project> {
        thread_local! {
            static PROJECTS: [Rc<Project>; 2] = [false, true].map(|combine| project(combine).into());
        }
        PROJECTS.with(|projects| projects[usize::from(self.combine_reviews)].clone())
    }
}

fn scope(name: &str, stacks: &[&str]) -> Scope {
    Scope { name: name.to_owned(), stacks: Globs::new(stacks.iter().copied()).unwrap() }
}

fn project(combine_reviews: bool) -> Project {
    let config = format!(
        "combineReviews: {combine_reviews}
stacks:
  - {{tool: opentofu, path: net}}
  - {{tool: opentofu, path: mid, dependsOn: net}}
  - {{tool: opentofu, path: manual, deploy: on-request}}
  - {{tool: opentofu, path: app, dependsOn: [mid, manual]}}
  - {{tool: opentofu, path: guarded, requireApproval: true}}"
    );
    let mut files = STACKS.map(|id| (format!("{id}/main.tf"), String::new())).to_vec();
    files.push(("sluiceway.yaml".to_owned(), config));
    open(dir_with(&files).path()).unwrap()
}

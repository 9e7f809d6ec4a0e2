//! The simulated stacks: their code, their state and their diffs.

use std::fmt;

use super::{consent::Provenance, tree::Tree, world::World};

/// In the order of their dependencies.
pub const STACKS: [&str; 5] = ["net", "mid", "manual", "app", "guarded"];
/// It publishes an output.
pub const NET: usize = 0;
/// It passes that output on.
pub const MID: usize = 1;
/// At first it deploys only on request.
pub const MANUAL: usize = 2;
/// It may read the output, and also depends on the manual stack.
pub const APP: usize = 3;
/// At first it needs an approval.
pub const GUARDED: usize = 4;

/// A stack's code has a small value in each slot, and 0 is absent. A slot is an object and a file.
pub const SLOTS: usize = 8;
/// In `net` this slot is the output, and `mid` has no code for it. In `app` it is an object that holds the output.
pub const OUTPUT_SLOT: usize = 2;

/// In a preview, this stands for a value that is known only after a deploy.
pub const UNKNOWN: u8 = u8::MAX;

pub type Objects = [u8; SLOTS];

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
    /// A stack that is removed takes its history along, and with it any doubt about its state.
    pub was_removed: bool,
    /// A terminal has given it a new output.
    pub has_outside_output: bool,
    pub provenance: Provenance,
    /// Its own config leaves it out for the time being, as Terragrunt's `exclude` can.
    pub excluded: bool,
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

    pub fn deletes(&self) -> bool {
        self.objects.iter().flatten().any(|(_, new)| *new == 0)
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

/// The stack that has, or once had, this id.
pub fn index(id: &str) -> usize {
    STACKS.iter().position(|stack| id.starts_with(stack)).unwrap()
}

/// All that the stack depends on, directly or not.
pub fn upstream(stack: usize) -> &'static [usize] {
    match stack {
        MID => &[NET],
        APP => &[NET, MID, MANUAL],
        _ => &[],
    }
}

/// The stack whose output it may read.
pub fn source_of(stack: usize) -> Option<usize> {
    match stack {
        MID => Some(NET),
        APP => Some(MID),
        _ => None,
    }
}

impl World {
    /// The objects and the output that the code asks for. It has none while it reads an output that is not there yet.
    pub fn wanted(&self, stack: usize, tree: &Tree) -> Option<(Objects, u8)> {
        self.wanted_with(stack, tree, self.input_of(stack))
    }

    /// The output that the stack finds in its source's state.
    pub fn input_of(&self, stack: usize) -> u8 {
        source_of(stack).map_or(0, |source| self.states[source].output)
    }

    fn wanted_with(&self, stack: usize, tree: &Tree, input: u8) -> Option<(Objects, u8)> {
        let mut objects = tree.code[stack];
        let output = match stack {
            NET => std::mem::take(&mut objects[OUTPUT_SLOT]),
            MID => input,
            _ => 0,
        };
        if stack == APP && objects[OUTPUT_SLOT] > 0 {
            objects[OUTPUT_SLOT] = input;
            if objects[OUTPUT_SLOT] == 0 && tree.code[NET][OUTPUT_SLOT] > 0 {
                return None;
            }
        }
        Some((objects, output))
    }

    /// `seen` is the state's objects, or after a refresh the real ones.
    pub fn diff(&self, stack: usize, tree: &Tree, seen: Objects, input: u8) -> Option<Diff> {
        let ((objects, output), state) = (self.wanted_with(stack, tree, input)?, &self.states[stack]);
        Some(Diff {
            objects: std::array::from_fn(|slot| (seen[slot] != objects[slot]).then_some((seen[slot], objects[slot]))),
            drifted: std::array::from_fn(|slot| seen[slot] != state.recorded[slot]),
            output: (output != state.output).then_some(output),
            restless: stack == MANUAL && self.setup.restless,
        })
    }

    /// Whether the state may differ from the code in a way that no deploy run can know of.
    pub fn is_beyond_us(&self, stack: usize) -> bool {
        let state = &self.states[stack];
        state.tampered || (state.was_removed && state.real != state.recorded)
    }

    /// Whether its diff is not known until a dependency has deployed. It may need an output that is not there yet.
    /// Or a terminal gave the dependency an output, which no run learns while that dependency still has changes.
    pub fn waits(&self, stack: usize) -> bool {
        let hides_output = |other: &usize| self.states[*other].has_outside_output && !self.is_at_the_tip(*other);
        self.wanted(stack, self.tree()).is_none() || upstream(stack).iter().any(hides_output)
    }

    /// An output that no stack can read need not be stored.
    pub fn is_at_the_tip(&self, stack: usize) -> bool {
        let (state, tree) = (&self.states[stack], self.tree());
        let is_unread = stack == MID && !tree.layout.has(APP);
        let is_live = |(objects, output)| objects == state.real && (output == state.output || is_unread);
        state.real == state.recorded && self.wanted(stack, tree).is_some_and(is_live)
    }
}

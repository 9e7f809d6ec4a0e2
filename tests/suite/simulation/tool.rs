//! A tool with a saved plan that goes stale. It checks each deploy against the truth.

use std::{cell::RefCell, collections::BTreeMap};

use async_trait::async_trait;
use sluiceway::{
    core::{
        diff::{
            Key, Keys, Op,
            fingerprint::{FingerprintMode, Leaf, ObjectValues, Side},
            preview::{Folded, Preview, PreviewRequest, Purpose},
        },
        failure::{Failure, Reason},
        stack::Stack,
    },
    engine::{Engine, PendingDeploy, Planned},
};

use super::world::{ON_REQUEST, Rule, STACKS, Tree, TrueDiff, World, delay, diff};
use crate::helpers::change;

pub struct Tool<'a> {
    pub world: &'a RefCell<World>,
    pub tree: Tree,
    pub commit: usize,
    /// What a person with write access confirmed for this run.
    pub confirmed: Option<(usize, TrueDiff)>,
    /// The last plan of each stack, with the serial of the state that it read.
    pub plans: RefCell<BTreeMap<usize, (TrueDiff, u32)>>,
}

pub fn index(id: &str) -> usize {
    STACKS.iter().position(|stack| *stack == id).unwrap()
}

#[async_trait(?Send)]
impl Engine for Tool<'_> {
    async fn prepare(&self, _: &[&Stack], _: Purpose) {
        delay(self.world, 3000).await;
    }

    async fn preview<'s>(&'s self, stack: &'s Stack, _: PreviewRequest) -> Result<Planned<'s>, Failure> {
        delay(self.world, 3000).await;
        let (mut world, at) = (self.world.borrow_mut(), index(&stack.id));
        if world.fails() {
            return Err(Reason::ToolError.into());
        }
        let planned = diff(world.states[at].objects, self.tree[at]);
        self.plans.borrow_mut().insert(at, (planned, world.states[at].serial));
        let mut folded = Folded::default();
        for (slot, (old, new)) in planned.iter().enumerate().filter_map(|(slot, sides)| Some((slot, (*sides)?))) {
            let op = match (old, new) {
                (0, _) => Op::Create,
                (_, 0) => Op::Delete,
                _ => Op::Update(Keys::new(vec![Key::changed("v")])),
            };
            let (change, mut values) = (change("t", &slot.to_string(), op), ObjectValues::default());
            values.add(Side::Old, "v", Leaf::Literal(&old.to_string()));
            values.add(Side::New, "v", Leaf::Literal(&new.to_string()));
            folded.values.insert(&change.address, values);
            folded.changes.push(change);
        }
        let blind = world.lacks(Rule::SameValues) || world.lacks(Rule::SameHash);
        let mut preview =
            Preview::new(&stack.id, folded, if blind { &FingerprintMode::Off } else { &FingerprintMode::Unkeyed })?;
        if world.lacks(Rule::SameHash) && !preview.diff.is_empty() {
            // The values alone, so that only which objects change goes unseen.
            let values: std::collections::BTreeSet<_> = planned.iter().flatten().collect();
            preview.code.hash = sluiceway::core::diff::code::hash_text(&format!("{values:?}"));
        }
        Ok(Planned { preview, deploy: Box::new(SavedPlan { tool: self, stack }) })
    }

    fn is_cancelled(&self) -> bool {
        false
    }
}

struct SavedPlan<'a> {
    tool: &'a Tool<'a>,
    stack: &'a Stack,
}

#[async_trait(?Send)]
impl PendingDeploy for SavedPlan<'_> {
    async fn run(self: Box<Self>) -> Result<(), Failure> {
        self.tool.deploy(self.stack).await
    }
}

impl Tool<'_> {
    async fn deploy(&self, stack: &Stack) -> Result<(), Failure> {
        delay(self.world, 5000).await;
        let (mut world, at) = (self.world.borrow_mut(), index(&stack.id));
        let ((planned, serial), state) = (self.plans.borrow()[&at], world.states[at]);
        if state.serial != serial {
            return Err(Reason::StalePlan.into());
        }
        world.tell(format!("{} deploys {planned:?} at c{}", stack.id, self.commit));
        if self.confirmed == Some((at, planned)) {
            world.events.push("confirmed");
        } else if at == ON_REQUEST || !world.was_reviewed(at, self.commit, planned) {
            world.violate("nobody reviewed or confirmed that".to_owned());
        }
        if state.commit > self.commit && world.commits[state.commit].tree[at] != self.tree[at] {
            world.violate(format!("that replaces the newer code of c{}", state.commit));
        }
        let fails = world.fails();
        let state = &mut world.states[at];
        let done = if fails { 1 } else { 2 };
        state.objects[..done].copy_from_slice(&self.tree[at][..done]);
        (state.serial, state.commit) = (serial + 1, state.commit.max(self.commit));
        if fails { Err(Reason::ToolError.into()) } else { Ok(()) }
    }
}

//! A tool in memory, as one run sees it. Its applies take time, fail half-way, and record what the cloud refused.

use std::cell::{Cell, RefCell};

use async_trait::async_trait;
use sluiceway::{
    core::{
        comment_commands::DeployCommand,
        diff::{
            Assumption, DiffHash, Digest, FingerprintMode, Key, Keys, Leaf, ObjectValues, Op, ParsedPlan, Preview,
            PreviewRequest, Refresh, Side,
            outline::{ObjectOutline, Outline, Outlines},
        },
        failure::{Failure, Reason},
        gate::Permit,
        ids::StackId,
        stack::Stack,
        unsaved::UnsavedState,
    },
    engine::{AssumedOutputs, DeployObserver, Engine, Inits, PendingDeploy, Planned},
};

use super::{
    consent, production, safety,
    stacks::{APP, Diff, MID, NET, OUTPUT_SLOT, Part, SLOTS, STACKS, UNKNOWN, index, source_of},
    tree::Tree,
    world::{Offer, Rule, World, delay},
};
use crate::helpers::{change, one_output, preview_of};

pub struct Tool<'a> {
    pub world: &'a RefCell<World>,
    pub tree: Tree,
    pub commit: usize,
    /// An id that was taken as the run began, and the tip at that time.
    pub began: u64,
    pub tip_at_start: usize,
    pub job: u64,
    pub may_deploy: bool,
    /// Who posted a line for this run, and which.
    pub confirmed: Option<(&'static str, Offer)>,
    /// Every preview of this run, with its stack.
    pub previews: RefCell<Vec<(usize, DiffHash, Diff)>>,
    /// The new output of each stack's last preview: as it will be, and as the plan shows it.
    pub planned: RefCell<[Option<(u8, u8)>; STACKS.len()]>,
    /// The stacks that the gate has previewed with their input unknown again.
    pub replayed: RefCell<Vec<usize>>,
    pub cancelled: &'a Cell<bool>,
}

/// The diff as an adapter would fold it.
pub fn fold(world: &World, id: &str, diff: Diff) -> Preview {
    let mut folded = ParsedPlan::default();
    let update = || Op::Update(Keys::new(vec![Key::changed("v")]));
    let values = |sides: &[(Side, u8)]| {
        let mut values = ObjectValues::default();
        for (side, value) in sides.iter().filter(|_| !world.lacks(Rule::SameValues)) {
            values.add(*side, "v", Leaf::Literal(&value.to_string()));
        }
        values
    };
    for part in diff.parts() {
        match part {
            Part::Object(slot, old, new) => {
                let op = match (old, new) {
                    (0, _) => Op::Create,
                    (_, 0) => Op::Delete,
                    _ => update(),
                };
                let change = change("t", &slot.to_string(), op);
                folded.values.insert(&change.address, values(&[(Side::Old, old), (Side::New, new)]));
                folded.changes.push(change);
            }
            Part::Drift(slot) => folded.drift.push(change("t", &slot.to_string(), update())),
            Part::Output(_) if world.lacks(Rule::Outputs) => {}
            Part::Output(value) => {
                folded.changed_outputs = one_output();
                folded.values.insert_output("o", values(&[(Side::New, value)]));
            }
            Part::Restless => folded.changes.push(change("t", "restless", update())),
        }
    }
    folded.outlines = Some(outlines(diff));
    preview_of(id, folded, &FingerprintMode::Unkeyed)
}

fn outlines(diff: Diff) -> Outlines {
    let outline = |value: u8| if value == UNKNOWN { Outline::Unknown } else { Outline::Scalar([value; 32]) };
    let object = |slot: usize| {
        let attributes = [("v".to_owned(), outline(diff.objects[slot]?.1))].into();
        Some((
            format!("t.{slot}"),
            ObjectOutline { attributes, changed: ["v".to_owned()].into(), ..Default::default() },
        ))
    };
    let output = diff.output.map(|value| ("o".to_owned(), outline(value)));
    Outlines { objects: (0..SLOTS).filter_map(object).collect(), outputs: output.into_iter().collect() }
}

/// The diff that a preview would find now.
pub fn plan(world: &World, stack: usize, tree: &Tree, refresh: Refresh) -> Option<Diff> {
    plan_with(world, stack, tree, refresh, world.input_of(stack))
}

fn plan_with(world: &World, stack: usize, tree: &Tree, refresh: Refresh, input: u8) -> Option<Diff> {
    let state = &world.states[stack];
    let seen = if refresh.is_on() && !world.lacks(Rule::Doubt) { state.real } else { state.recorded };
    world.diff(stack, tree, seen, input)
}

/// Whether the line is for the diff that the stack has at the tip.
pub fn works(world: &World, stack: usize, line: &DeployCommand) -> bool {
    let (fresh, id) = (plan(world, stack, world.tree(), line.refresh()), world.tree().layout.id(stack));
    line.target().stack_id.as_str() == id
        && fresh.is_some_and(|diff| fold(world, id, diff).is_confirmed_by(line.target().hash))
}

impl Tool<'_> {
    /// Who started this run with a line for this very diff.
    pub fn confirmer(&self, stack: usize, diff: Diff) -> Option<&'static str> {
        self.confirmed.as_ref().filter(|(_, offer)| offer.stack == stack && offer.diff == diff).map(|(by, _)| *by)
    }

    fn can_preview(&self, world: &World, stack: usize) -> Result<(), Failure> {
        match (self.is_cancelled(), world.states[stack].excluded) {
            (true, _) => Err(Reason::Cancelled.into()),
            (false, true) => Err(Reason::Excluded.into()),
            (false, false) => Ok(()),
        }
    }

    async fn work(&self, usual_ms: u64) {
        let slowness = self.world.borrow().setup.slowness;
        delay(self.world, usual_ms * slowness).await;
    }
}

#[async_trait(?Send)]
impl Engine for Tool<'_> {
    async fn prepare(&self, stacks: &[&Stack], _: Inits<'_>) {
        if self.may_deploy || !stacks.is_empty() {
            self.work(3000).await;
        }
    }

    async fn preview<'s>(&'s self, stack: &'s Stack, request: PreviewRequest) -> Result<Planned<'s>, Failure> {
        self.work(3000).await;
        let (mut world, stack) = (self.world.borrow_mut(), index(&stack.id));
        self.can_preview(&world, stack)?;
        let diff =
            plan(&world, stack, &self.tree, request.refresh).filter(|_| !world.fails()).ok_or(Reason::ToolError)?;
        let preview = fold(&world, self.tree.layout.id(stack), diff);
        let previewed = world.next_id();
        let is_output_unread = stack == MID && !self.tree.layout.has(APP);
        let has_no_output_to_store = diff.output.is_none() || is_output_unread || world.is_at_the_tip(stack);
        if self.may_deploy && !diff.changes_objects() && has_no_output_to_store {
            world.states[stack].provenance.settle(self.commit, previewed);
        }
        self.previews.borrow_mut().push((stack, preview.hash, diff));
        let is_unknown = |output: u8| stack == NET && output > 0 && world.setup.unknown_outputs;
        self.planned.borrow_mut()[stack] = diff.output.map(|it| (it, if is_unknown(it) { UNKNOWN } else { it }));
        let (serial, is_behind) =
            (world.states[stack].serial, safety::would_replace_newer_code(&world, self.commit, stack));
        let apply = Apply { tool: self, stack, diff, refresh: request.refresh, serial, is_behind, previewed };
        Ok(Planned { preview, deploy: Box::new(apply) })
    }

    /// People see the diff with its unknown values. The safety check gets the diff that the planned output will really
    /// give, so it fails if any other output fills the review in.
    async fn preview_ahead(
        &self,
        stack: &Stack,
        request: PreviewRequest,
        outputs: AssumedOutputs<'_>,
    ) -> Result<Option<Preview>, Failure> {
        let stack = index(&stack.id);
        let reads = stack == MID || self.tree.code[stack][OUTPUT_SLOT] > 0;
        let Some(source) = source_of(stack).filter(|_| reads) else { return Ok(None) };
        let input = match outputs {
            AssumedOutputs::Planned(ids) => {
                self.planned.borrow()[source].filter(|_| ids.iter().any(|id| index(id) == source))
            }
            AssumedOutputs::AsReviewed(_) => Some((UNKNOWN, UNKNOWN)),
        };
        let Some((real_input, shown_input)) = input else { return Ok(None) };
        self.work(3000).await;
        let mut world = self.world.borrow_mut();
        self.can_preview(&world, stack)?;
        let [real, shown] =
            [real_input, shown_input].map(|it| plan_with(&world, stack, &self.tree, request.refresh, it));
        let (real, shown) = real.zip(shown).filter(|_| !world.fails()).ok_or(Reason::ToolError)?;
        let unknown = (shown_input == UNKNOWN).then(|| ("o".to_owned(), vec![Vec::new()]));
        let assumption = Assumption {
            dependency: StackId::parse(self.tree.layout.id(source)),
            outputs: vec!["o".to_owned()],
            unknown: unknown.into_iter().collect(),
            ..Assumption::default()
        };
        let preview = Preview { assumes: vec![assumption], ..fold(&world, self.tree.layout.id(stack), shown) };
        if real_input == UNKNOWN {
            self.replayed.borrow_mut().push(stack);
        } else {
            // People see an unknown output as changing, even if the state holds its later value just now.
            let output = real.output.or((shown.output == Some(UNKNOWN)).then_some(real_input));
            self.previews.borrow_mut().push((stack, preview.hash, Diff { output, ..real }));
            self.planned.borrow_mut()[stack] = shown.output.map(|shown| (real_input, shown));
            world.events.push("previewed ahead");
        }
        Ok(Some(preview))
    }

    async fn setup_digest(&self, _: &Stack) -> Digest {
        Digest::default()
    }

    async fn outputs(&self, _: &Stack) -> Result<sluiceway::core::outcome::Outputs, Failure> {
        unreachable!("no stack lists outputs")
    }

    async fn unlock(&self, _: &Stack, _: &str) -> Result<(), Failure> {
        unreachable!("no history frees a lock")
    }

    async fn restore(&self, _: &Stack, _: &UnsavedState, _: &[u8]) -> Result<(), Failure> {
        unreachable!("every state is saved")
    }

    fn unsaved_file(&self, _: &Stack) -> Option<String> {
        None
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.get()
    }
}

struct Apply<'a> {
    tool: &'a Tool<'a>,
    stack: usize,
    diff: Diff,
    refresh: Refresh,
    /// The serial of the state that the preview read, and whether newer code had been deployed by then.
    serial: u32,
    is_behind: bool,
    /// An id that was taken at the preview.
    previewed: u64,
}

/// The state's lock, which a crash frees too.
struct Lock<'a>(&'a RefCell<World>, usize);

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        self.0.borrow_mut().states[self.1].locked = false;
    }
}

#[async_trait(?Send)]
impl PendingDeploy for Apply<'_> {
    async fn wait_for_turn(&mut self) {
        self.tool.work(500).await;
    }

    async fn run(self: Box<Self>, _: &Permit, _: &dyn DeployObserver) -> Result<(), Failure> {
        production::check(&mut self.tool.world.borrow_mut(), self.tool, self.stack, self.diff, self.previewed);
        self.tool.work(1000).await;
        let (diff, behind_output) = self.begin()?;
        let _lock = Lock(self.tool.world, self.stack);
        for (slot, (_, new)) in (0..SLOTS).filter_map(|slot| Some((slot, diff.objects[slot]?))) {
            // The provider records the value before the cloud has taken it.
            self.change(|state| state.recorded[slot] = new);
            self.tool.work(2000).await;
            self.maybe_fail()?;
            self.change(|state| state.real[slot] = new);
        }
        self.change(|state| state.output = diff.output.unwrap_or(state.output));
        if let Some(changes) = behind_output {
            consent::note_output(&mut self.tool.world.borrow_mut(), self.stack, changes);
        }
        self.tool.work(1000).await;
        self.maybe_fail()?;
        self.change(|state| *state.applies.last_mut().unwrap() = Some(self.diff));
        if self.stack == NET {
            let world = &mut *self.tool.world.borrow_mut();
            let deploy = (world.next_id(), world.now().as_second());
            world.production.source_deploys.push(deploy);
        }
        Ok(())
    }
}

impl Apply<'_> {
    /// Takes the lock, checks the apply against the truth, and gives what it will really do,
    /// with the changes behind a new output.
    fn begin(&self) -> Result<(Diff, Option<Vec<consent::Change>>), Failure> {
        let (world, tool, stack) = (&mut *self.tool.world.borrow_mut(), self.tool, self.stack);
        let is_stale = world.states[stack].serial != self.serial;
        if world.states[stack].locked {
            return Err(Reason::Locked.into());
        }
        let diff = match world.setup.no_saved_plan {
            true => plan(world, stack, &tool.tree, self.refresh).ok_or(Reason::ToolError)?,
            false if is_stale => return Err(Reason::StalePlan.into()),
            false => self.diff,
        };
        if is_stale || diff != self.diff {
            world.events.push("raced");
        }
        world.tell(format!("job {} applies {diff:?} to {} at c{}", tool.job, STACKS[stack], tool.commit));
        if tool.replayed.borrow().contains(&stack) && tool.confirmer(stack, self.diff).is_none() {
            world.events.push("filled in");
        }
        safety::check(world, tool, stack, self.diff);
        consent::check(world, tool, stack, self.diff);
        let output = diff.output.map(|_| consent::behind_output(world, tool.commit, stack));
        world.states[stack].provenance.settle(tool.commit, self.previewed);
        world.states[stack].provenance.last_apply = self.previewed;
        if self.is_behind {
            world.violate("safety", "that replaces newer code".to_owned());
        }
        let state = &mut world.states[stack];
        if self.refresh.is_on() {
            state.recorded = state.real;
        }
        (state.locked, state.commit, state.serial) = (true, tool.commit, state.serial + 1);
        state.applies.push(None);
        Ok((diff, output))
    }

    fn change(&self, edit: impl FnOnce(&mut super::stacks::State)) {
        let state = &mut self.tool.world.borrow_mut().states[self.stack];
        edit(state);
        state.serial += 1;
    }

    fn maybe_fail(&self) -> Result<(), Failure> {
        let world = &mut *self.tool.world.borrow_mut();
        if self.tool.is_cancelled() {
            Err(Reason::Cancelled.into())
        } else if world.random.u8(..100) < world.setup.failing_applies {
            world.tell(format!("the apply of {} fails", STACKS[self.stack]));
            Err(Reason::ToolError.into())
        } else {
            Ok(())
        }
    }
}

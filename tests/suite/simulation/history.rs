//! One random history: what people do, and the jobs that this starts or fails to.

use std::time::Duration;

use sluiceway::{
    commands::deploy::Attempt,
    core::{comment_commands::Direction, diff::Refresh, ids::LogRecordId, ledger::log},
};

use super::{
    consent, ending,
    features::{self, Feature},
    first_release,
    github::{self, Writer},
    jobs::{Job, Kind},
    layout::Layout,
    runner::{Fate, Runner, on_a_paused_clock},
    stacks::{APP, Diff, GUARDED, MANUAL, MID, NET, OUTPUT_SLOT, SLOTS, STACKS},
    tool,
    tree::Edit,
    world::{Pull, Rule, Setup, World},
};

const AUTHORS: [&str; 2] = ["ann", "bob"];
const BOT: &str = "renovate[bot]";
/// Few slots are used, so that changes collide.
const USED_SLOTS: usize = 3;

pub struct Played {
    pub features: Vec<Feature>,
    pub events: Vec<&'static str>,
    pub broken: Vec<&'static str>,
    pub story: Vec<String>,
}

struct Team {
    runner: Runner,
    random: fastrand::Rng,
    features: Vec<Feature>,
    /// The jobs so far, which somebody may run again.
    jobs: Vec<Job>,
    /// The stack that most changes of this history are about.
    hot: usize,
}

pub fn play(seed: u64, without: Option<Rule>) -> Played {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut features = Feature::choose(&mut random);
    // One in eight histories runs production. Its guards and scopes stay as they are.
    let production = seed % 8 == 7;
    features.retain(|it| !production || !matches!(it, Feature::Guards | Feature::Moves));
    let hot = [NET, NET, MID, MANUAL, APP, GUARDED][random.usize(..6)];
    let mut layout = features::first_layout(&features, hot, &mut random);
    // Two in five histories preview down the chain, and half of those with unknown outputs.
    layout.shows_reads = seed % 5 >= 3;
    layout.production = production;
    // One in three keeps previews from push to push.
    layout.incremental = seed.is_multiple_of(3);
    let setup = Setup {
        without,
        team_of_two: random.u8(..3) == 0 && !production,
        no_saved_plan: random.u8(..4) == 0,
        unknown_outputs: seed % 5 == 4,
        restless: random.u8(..6) == 0,
        queued: random.bool(),
        faults: [0, 0, 1, 4][random.usize(..4)],
        failing_applies: [0, 5, 20][random.usize(..3)],
        stalls: 4,
        slowness: 1,
    };
    on_a_paused_clock(async {
        let mut world = World::new(setup, layout, random.fork());
        if !production && !layout.two_scopes && layout.entries == Layout::usual().entries && random.u8(..3) == 0 {
            first_release::begin(&mut world).await;
        }
        let mut team = Team { runner: Runner::new(world), random, features, jobs: Vec::new(), hot };
        for _ in 0..team.random.usize(6..24) {
            team.act();
            let longest = [500, 5_000, 15_000, 40_000][team.random.usize(..4)];
            tokio::time::sleep(Duration::from_millis(team.random.u64(1..longest))).await;
        }
        team.runner.wait_for_all().await;
        ending::check(&mut team.runner).await;
        let world = &mut *team.runner.world.borrow_mut();
        let take = std::mem::take;
        Played {
            features: team.features,
            events: take(&mut world.events),
            broken: take(&mut world.broken),
            story: std::mem::take(&mut world.story),
        }
    })
}

impl Team {
    fn act(&mut self) {
        let world = self.runner.world.clone();
        let (open, has_marks) = (world.borrow().mergeable(), world.borrow().has_marks());
        if world.borrow().tree().layout.production && has_marks && self.random.u8(..4) == 0 {
            return self.freeze_thaw_or_resume();
        }
        match (self.random.u8(..36), self.random.choice(open)) {
            (0..=11, Some(pull)) => self.maybe_merge(pull),
            (12, Some(pull)) => self.amend(pull),
            (24..=26, Some(pull)) if world.borrow().tree().layout.incremental && self.random.bool() => self.amend(pull),
            (13, Some(pull)) => {
                let writer = [Writer::Forger, Writer::Editor, Writer::Us][self.random.usize(..3)];
                self.preview(pull, writer);
            }
            (14, Some(pull)) => self.approve(pull),
            (15 | 32, _) if has_marks => {
                let (edits, by) = (self.change(), self.author());
                world.borrow_mut().land(&edits, by, None);
                self.push(by);
            }
            (16, _) if has_marks && self.random.bool() => self.force_push(),
            (17..=19, _) => self.run_again(),
            (20..=23, _) => self.command(),
            (24, _) if self.random.bool() => self.roll_back_by_hand(),
            (25 | 26, _) if self.features.contains(&Feature::Bot) => self.bump(),
            (27 | 28, _) if self.features.contains(&Feature::Exclusion) => self.toggle_exclusion(),
            (27..=31, _) if self.features.contains(&Feature::Terminal) => self.deploy_from_a_terminal(),
            (33..=35, Some(pull)) => self.maybe_merge(pull),
            _ => self.propose(),
        }
    }

    fn author(&mut self) -> &'static str {
        AUTHORS[self.random.usize(..AUTHORS.len())]
    }

    /// Somebody with write access.
    fn person(&mut self) -> &'static str {
        if self.runner.world.borrow().setup.team_of_two || self.random.bool() { self.author() } else { "cat" }
    }

    /// Edits to the code of the stacks that the layout has.
    fn edits(&mut self, layout: Layout) -> Vec<Edit> {
        let (random, hot) = (&mut self.random, self.hot);
        let edit = |_| {
            let stack = if random.u8(..5) < 3 { hot } else { random.usize(..STACKS.len()) };
            let slot = random.usize(..USED_SLOTS);
            Edit::Set { stack, slot: slot + usize::from((stack, slot) == (MID, OUTPUT_SLOT)), value: random.u8(..3) }
        };
        let mut edits: Vec<Edit> = (0..2).map(edit).collect();
        edits.truncate(self.random.usize(1..3));
        if self.random.u8(..12) < if layout.entries[APP].require_approval { 5 } else { 1 } {
            edits.extend([NET, APP].map(|stack| Edit::Set { stack, slot: OUTPUT_SLOT, value: self.random.u8(1..3) }));
        }
        edits.retain(|edit| edit.stack().is_some_and(|stack| layout.has(stack)));
        edits
    }

    /// A change to the code, to the layout, or to both.
    fn change(&mut self) -> Vec<Edit> {
        let tree = *self.runner.world.borrow().tree();
        let feature = self.random.choice(&self.features).filter(|_| self.random.bool());
        let feature = feature.filter(|it| **it != Feature::Moves || self.runner.world.borrow().has_ledgers());
        let mut edits = Vec::from_iter(feature.and_then(|it| it.edit(&tree.layout, self.hot, &mut self.random)));
        if edits.is_empty() || self.random.bool() {
            edits.extend(self.edits(tree.with(&edits).layout));
        }
        edits
    }

    /// The edits that undo what the newest commit did to the code.
    fn revert(&self) -> Vec<Edit> {
        let world = self.runner.world.borrow();
        let (new, old) = (world.tree(), world.commits[world.commits[world.tip].parent.unwrap_or(0)].tree.code);
        let places = new.layout.stacks().flat_map(|stack| (0..SLOTS).map(move |slot| (stack, slot)));
        let changed = places.filter(|(stack, slot)| old[*stack][*slot] != new.code[*stack][*slot]);
        changed.map(|(stack, slot)| Edit::Set { stack, slot, value: old[stack][slot] }).collect()
    }

    fn propose(&mut self) {
        let (edits, author) = (if self.random.u8(..5) == 0 { self.revert() } else { self.change() }, self.author());
        let pull = self.runner.world.borrow_mut().propose(author, edits);
        if self.random.u8(..12) == 0 {
            let pull = &mut self.runner.world.borrow_mut().pulls[pull];
            (pull.from_fork, pull.author) = (true, "outsider");
        }
        self.preview(pull, Writer::Us);
    }

    /// A bump of the workflow claims every stack, so its review shows all that has not deployed.
    fn bump(&mut self) {
        let pull = self.runner.world.borrow_mut().propose(BOT, vec![Edit::Bump]);
        self.preview(pull, Writer::Us);
    }

    /// GitHub lets nobody approve their own pull request.
    fn approve(&mut self, pull: usize) {
        let (by, author) = (self.person(), self.runner.world.borrow().pulls[pull].author);
        let by = if by == author { AUTHORS[usize::from(by == AUTHORS[0])] } else { by };
        self.runner.world.borrow_mut().approve(pull, by);
    }

    fn amend(&mut self, pull: usize) {
        let (on_its_branch, merged) = {
            let world = self.runner.world.borrow();
            let [base, tip] =
                [world.pulls[pull].base, world.tip].map(|commit| world.merged_into(commit, pull, 0).layout);
            (base, tip)
        };
        // A push that changes no stack is as likely as one that does.
        let mut edits = if self.random.bool() { self.edits(merged) } else { Vec::new() };
        edits.retain(|edit| edit.merges(&on_its_branch, &merged));
        self.runner.world.borrow_mut().tell(format!("#{pull} gets {edits:?}"));
        self.runner.world.borrow_mut().pulls[pull].pushes.push(edits);
        if self.random.bool() {
            self.preview(pull, Writer::Us);
        }
    }

    fn preview(&mut self, pull: usize, writer: Writer) {
        if !self.runner.world.borrow().pulls[pull].from_fork {
            self.start(self.runner.preview(pull, writer));
        }
    }

    fn maybe_merge(&mut self, pull: usize) {
        let world = self.runner.world.clone();
        let (has_marks, is_reviewed) = {
            let (world, has_marks) = (world.borrow(), world.borrow().has_marks());
            let (pull, layout) = (&world.pulls[pull], world.merged_into(world.tip, pull, 0).layout);
            let is_shown = |edit: &Edit| match edit.stack().filter(|stack| layout.has(*stack)) {
                Some(stack) => pull.shown_of(stack).next().is_some(),
                None => !pull.comments.is_empty(),
            };
            (has_marks, pull.edits().iter().all(is_shown))
        };
        // Most people wait for the preview.
        if !is_reviewed && (!has_marks || self.random.u8(..3) > 0) {
            return;
        }
        if self.random.u8(..3) > 0 {
            self.approve(pull);
        }
        world.borrow_mut().merge(pull);
        // A merge queue lands several in one push.
        if self.random.u8(..6) > 0 {
            let by = self.person();
            self.push(by);
        }
    }

    fn force_push(&mut self) {
        let (dropped, by, world) = (self.random.usize(1..3), self.author(), self.runner.world.clone());
        {
            let world = &mut *world.borrow_mut();
            let Some(kept) = world.line(world.tip).nth(dropped) else { return };
            world.tell(format!("the branch is forced back to c{kept}"));
            world.events.push("forced");
            world.move_tip(kept);
        }
        if self.random.bool() {
            let edits = self.change();
            world.borrow_mut().land(&edits, by, None);
        }
        self.push(by);
    }

    fn push(&mut self, by: &'static str) {
        let job = self.runner.push(by);
        // GitHub drops some queued runs.
        if self.random.u8(..7) > 0 {
            self.start(job);
        }
    }

    /// GitHub runs a job again only once it has ended.
    fn run_again(&mut self) {
        let recent = &self.jobs[self.jobs.len().saturating_sub(5)..];
        let Some(job) = self.random.choice(recent).filter(|job| !self.runner.is_running(job)).cloned() else { return };
        self.start(Job { attempt: Attempt::Repeated, ..job });
    }

    fn command(&mut self) {
        let by = if self.random.u8(..6) == 0 { "outsider" } else { self.person() };
        let job = {
            let world = &mut *self.runner.world.borrow_mut();
            let Some(offer) = self.random.choice(&world.offers[world.offers.len().saturating_sub(3)..]).cloned() else {
                return;
            };
            let merged: Vec<usize> = world.commits.iter().filter_map(|commit| commit.pull).collect();
            let by_dispatch = by != "outsider" && !offer.line.refresh().is_on() && self.random.u8(..4) == 0;
            let Some(pull) = self.random.choice(merged) else { return };
            Job::at_the_tip(world, Kind::Command { pull: (!by_dispatch).then_some(pull), by, offer })
        };
        self.start(job);
    }

    fn freeze_thaw_or_resume(&mut self) {
        let kind = match self.random.u8(..4) {
            0 => Kind::FreezeOrThaw(Direction::Freeze),
            1 => Kind::FreezeOrThaw(Direction::Thaw),
            _ => Kind::Resume,
        };
        let job = Job::at_the_tip(&mut self.runner.world.borrow_mut(), kind);
        self.start(job);
    }

    fn roll_back_by_hand(&mut self) {
        let world = &mut *self.runner.world.borrow_mut();
        let state = &mut world.states[self.hot];
        let Some(Some(last)) = state.applies.last().copied().filter(|_| !state.locked) else { return };
        for (slot, (old, _)) in (0..SLOTS).filter_map(|slot| Some((slot, last.objects[slot]?))) {
            (state.recorded[slot], state.real[slot]) = (old, old);
        }
        (state.tampered, state.serial) = (true, state.serial + 1);
        world.tell(format!("{} is rolled back by hand", STACKS[self.hot]));
    }

    fn toggle_exclusion(&mut self) {
        let world = &mut *self.runner.world.borrow_mut();
        world.states[self.hot].excluded ^= true;
        world.tell(format!("{} is excluded: {}", STACKS[self.hot], world.states[self.hot].excluded));
    }

    /// Somebody deploys a stack that a run of the tip has yet to deploy. That leaves nothing on GitHub, and passes no guard.
    fn deploy_from_a_terminal(&mut self) {
        let world = &mut *self.runner.world.borrow_mut();
        let (tree, tip) = (*world.tree(), github::name(world.tip));
        let is_known = |stack: usize| {
            let of_scope = world.marks.iter().filter(|(scope, _)| scope == tree.layout.scope_of(stack));
            let marks: Vec<_> = of_scope.map(|(_, mark)| mark.clone()).collect();
            // A run that has lost the race to add the commit, and then failed, has left no knowledge of it.
            let has_landed = || log::replay(&marks, LogRecordId(u64::MAX)).head.is_none_or(|head| head.commit == tip);
            marks.iter().any(|mark| mark.commit == tip) && has_landed()
        };
        let left = tree.layout.stacks().filter(|stack| is_known(*stack) && !world.states[*stack].locked);
        let diffs = left.filter_map(|stack| Some((stack, tool::plan(world, stack, &tree, Refresh::Off)?)));
        // No run can know that a terminal has passed an output on, unless a run or a review has expected a change.
        let is_worth_it = |(stack, diff): &(usize, Diff)| match diff.output {
            Some(_) if is_awaited_unseen(world, *stack) => false,
            Some(_) => {
                (*stack == NET && !was_reviewed_as_unchanged(world, NET))
                    || world.offers.iter().any(|it| (it.stack, it.diff) == (*stack, *diff))
            }
            None => diff.changes_objects(),
        };
        let diffs: Vec<_> = diffs.filter(is_worth_it).collect();
        let Some((stack, diff)) = self.random.choice(diffs) else { return };
        world.tell(format!("a terminal applies {diff:?} to {}", STACKS[stack]));
        world.events.push("terminal");
        if diff.output.is_some() {
            let changes = consent::behind_output(world, world.tip, stack);
            consent::note_output(world, stack, changes);
            world.states[stack].has_outside_output = true;
        }
        let (now, state) = (world.next_id(), &mut world.states[stack]);
        for (slot, (_, new)) in (0..SLOTS).filter_map(|slot| Some((slot, diff.objects[slot]?))) {
            (state.recorded[slot], state.real[slot]) = (new, new);
        }
        (state.output, state.serial) = (diff.output.unwrap_or(state.output), state.serial + 1);
        state.provenance.settle(world.tip, now);
    }

    fn start(&mut self, job: Job) {
        let fate = match self.random.u8(..14) {
            0 => Fate::Crashes(self.random.u64(..15_000)),
            1 => Fate::IsCancelled(self.random.u64(..15_000)),
            _ => Fate::Finishes,
        };
        self.jobs.push(job.clone());
        self.runner.start(job, fate);
    }
}

/// Whether the review of the last change to the stack's code showed no diff for it.
fn was_reviewed_as_unchanged(world: &World, stack: usize) -> bool {
    let code = |at: usize| world.commits[at].tree.code[stack];
    let last = world.line(world.tip).find(|at| world.commits[*at].parent.is_some_and(|it| code(it) != code(*at)));
    let review = last.and_then(|at| world.pulls[world.commits[at].pull?].reviews_of(stack).last());
    review.is_some_and(|shown| shown.diff.parts().is_empty())
}

/// Whether the stack's review has deployed, and a dependent is still to deploy by a review to which the output was
/// unknown. The gate cannot tell that output from one that a terminal gives the stack meanwhile.
fn is_awaited_unseen(world: &World, stack: usize) -> bool {
    let is_half_done = |pull: &Pull| {
        pull.shown_of(stack).any(|it| it.spent_by.is_some())
            && pull.shown_of(MID).any(|it| it.has_unknown_output && it.spent_by.is_none())
    };
    stack == NET && world.pulls.iter().any(is_half_done)
}

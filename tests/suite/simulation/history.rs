//! One random history: what people do, and the jobs that this starts or fails to.

use std::time::Duration;

use sluiceway::commands::deploy::Attempt;

use super::{
    ending, first_release,
    github::Writer,
    jobs::{Job, Kind},
    runner::{Fate, Runner, on_a_paused_clock},
    stacks::{APP, Edit, GUARDED, MANUAL, MID, NET, OUTPUT_SLOT, STACKS},
    world::{Rule, Setup, World},
};

const AUTHORS: [&str; 2] = ["ann", "bob"];
/// Few slots are used, so that changes collide.
const USED_SLOTS: usize = 3;

pub struct Played {
    pub events: Vec<&'static str>,
    pub broken: Vec<&'static str>,
    pub story: Vec<String>,
}

struct Team {
    runner: Runner,
    random: fastrand::Rng,
    /// The jobs so far, which somebody may run again.
    jobs: Vec<Job>,
    /// The stack that most changes of this history are about.
    hot: usize,
}

pub fn play(seed: u64, without: Option<Rule>) -> Played {
    let mut random = fastrand::Rng::with_seed(seed);
    let setup = Setup {
        without,
        combine_reviews: random.bool(),
        two_scopes: random.u8(..4) == 0,
        no_saved_plan: random.u8(..4) == 0,
        restless: random.u8(..6) == 0,
        queued: random.bool(),
        faults: [0, 0, 1, 4][random.usize(..4)],
        failing_applies: [0, 5, 20][random.usize(..3)],
        stalls: 4,
        slowness: 1,
    };
    on_a_paused_clock(async {
        let mut world = World::new(setup, random.fork());
        if !setup.two_scopes && random.u8(..6) == 0 {
            first_release::begin(&mut world).await;
        }
        let hot = [NET, NET, MID, MANUAL, APP, GUARDED][random.usize(..6)];
        let mut team = Team { runner: Runner::new(world), random, jobs: Vec::new(), hot };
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
            events: take(&mut world.events),
            broken: take(&mut world.broken),
            story: std::mem::take(&mut world.story),
        }
    })
}

impl Team {
    fn act(&mut self) {
        let world = self.runner.world.clone();
        let open = world
            .borrow()
            .pulls
            .iter()
            .enumerate()
            .filter(|(_, pull)| pull.merged.is_none())
            .map(|(index, _)| index)
            .collect::<Vec<_>>();
        let has_marks = self.has_marks();
        match (self.random.u8(..32), self.random.choice(open)) {
            (0..=11, Some(pull)) => self.maybe_merge(pull),
            (12, Some(pull)) => self.amend(pull),
            (13, Some(pull)) => {
                let writer = [Writer::Forger, Writer::Editor, Writer::Us][self.random.usize(..3)];
                self.preview(pull, writer);
            }
            (14, Some(pull)) => world.borrow_mut().approve(pull),
            (15, _) if has_marks => {
                let edits = self.edits();
                world.borrow_mut().land(&edits, None);
                self.push();
            }
            (16, _) if has_marks && self.random.bool() => self.force_push(),
            (17..=19, _) => self.run_again(),
            (20..=23, _) => self.command(),
            (24, _) if self.random.bool() => self.roll_back_by_hand(),
            _ => self.propose(),
        }
    }

    /// Before the first mark, nothing tells a run of changes that came without a review.
    fn has_marks(&self) -> bool {
        let world = self.runner.world.borrow();
        world.setup.scopes().iter().all(|scope| world.marks.iter().any(|(name, _)| *name == scope.name))
    }

    fn edits(&mut self) -> Vec<Edit> {
        let (random, hot) = (&mut self.random, self.hot);
        let edit = |_| {
            let stack = if random.u8(..5) < 3 { hot } else { random.usize(..STACKS.len()) };
            Edit { stack, slot: random.usize(..USED_SLOTS), value: random.u8(..3) }
        };
        let mut edits: Vec<Edit> = (0..2).map(edit).collect();
        edits.truncate(self.random.usize(1..3));
        if self.random.u8(..12) == 0 {
            edits.extend([NET, APP].map(|stack| Edit { stack, slot: OUTPUT_SLOT, value: self.random.u8(1..3) }));
        }
        edits
    }

    /// The edits that undo the newest commit.
    fn revert(&self) -> Vec<Edit> {
        let world = self.runner.world.borrow();
        let tip = &world.commits[world.tip];
        let old = world.commits[tip.parent.unwrap_or(0)].tree;
        let places = (0..STACKS.len()).flat_map(|stack| (0..USED_SLOTS).map(move |slot| (stack, slot)));
        let edits = places.map(|(stack, slot)| Edit { stack, slot, value: old[stack][slot] });
        edits.filter(|edit| tip.tree[edit.stack][edit.slot] != edit.value).collect()
    }

    fn propose(&mut self) {
        let edits = if self.random.u8(..4) == 0 { self.revert() } else { self.edits() };
        let pull = self.runner.world.borrow_mut().propose(AUTHORS[self.random.usize(..2)], edits);
        if self.random.u8(..12) == 0 {
            let pull = &mut self.runner.world.borrow_mut().pulls[pull];
            (pull.from_fork, pull.author) = (true, "outsider");
        }
        self.preview(pull, Writer::Us);
    }

    fn amend(&mut self, pull: usize) {
        // A push that changes no stack is as likely as one that does.
        let edits = if self.random.bool() { self.edits() } else { Vec::new() };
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
        let (world, has_marks) = (self.runner.world.clone(), self.has_marks());
        let is_reviewed = {
            let pull = &world.borrow().pulls[pull];
            pull.edits().iter().all(|edit| pull.shown.contains_key(&edit.stack))
        };
        // Most people wait for the preview.
        if !is_reviewed && (!has_marks || self.random.u8(..3) > 0) {
            return;
        }
        if self.random.u8(..3) > 0 {
            world.borrow_mut().approve(pull);
        }
        world.borrow_mut().merge(pull);
        // A merge queue lands several in one push.
        if self.random.u8(..6) > 0 {
            self.push();
        }
    }

    fn force_push(&mut self) {
        let (dropped, edits) = (self.random.usize(1..3), self.edits());
        {
            let world = &mut *self.runner.world.borrow_mut();
            let Some(kept) = world.line(world.tip).nth(dropped) else { return };
            world.tell(format!("the branch is forced back to c{kept}"));
            world.events.push("forced");
            world.tip = kept;
            if self.random.bool() {
                world.land(&edits, None);
            }
        }
        self.push();
    }

    fn push(&mut self) {
        let job = self.runner.push();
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
        let job = {
            let world = &mut *self.runner.world.borrow_mut();
            let Some(offer) = self.random.choice(&world.offers[world.offers.len().saturating_sub(3)..]).cloned() else {
                return;
            };
            let by = ["ann", "bob", "cat", "cat", "outsider"][self.random.usize(..5)];
            let merged: Vec<usize> = world.commits.iter().filter_map(|commit| commit.pull).collect();
            let by_dispatch = by != "outsider" && !offer.line.refresh().is_on() && self.random.u8(..4) == 0;
            let Some(pull) = self.random.choice(merged) else { return };
            Job::at_the_tip(world, Kind::Command { pull: (!by_dispatch).then_some(pull), by, offer })
        };
        self.start(job);
    }

    fn roll_back_by_hand(&mut self) {
        let world = &mut *self.runner.world.borrow_mut();
        let state = &mut world.states[self.hot];
        let Some(Some(last)) = state.applies.last().copied().filter(|_| !state.locked) else { return };
        for (slot, (old, _)) in (0..USED_SLOTS).filter_map(|slot| Some((slot, last.objects[slot]?))) {
            (state.recorded[slot], state.real[slot]) = (old, old);
        }
        (state.tampered, state.serial) = (true, state.serial + 1);
        world.tell(format!("{} is rolled back by hand", STACKS[self.hot]));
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

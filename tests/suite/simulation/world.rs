//! What is true in a simulated history, kept apart from anything that the code under test believes.

use std::{cell::RefCell, collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use sluiceway::{
    core::{
        ledger::mark::Mark,
        review::{Approval, Comment},
    },
    github::Issue,
};
use tokio::time::Instant;

/// `b` depends on `a`, `c` needs an approval, and `d` deploys only on request.
pub const STACKS: [&str; 4] = ["a", "b", "c", "d"];
pub const APPROVED: usize = 2;
pub const ON_REQUEST: usize = 3;

/// A stack has two objects. Each has a small value, and 0 is absent.
pub type Objects = [u8; 2];
pub type Tree = [Objects; 4];
/// For each object that differs, its old and new value.
pub type TrueDiff = [Option<(u8, u8)>; 2];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    OurComment,
    NotEdited,
    MergedHead,
    BeforeMerge,
    Approval,
    SameHash,
    SameValues,
    NoLaterUnreviewedCommit,
    WriteAccess,
    RangeFromMark,
    CarriedList,
    Superseded,
    LastLook,
    Recheck,
}

impl Rule {
    pub const ALL: [Self; 14] = [
        Self::OurComment,
        Self::NotEdited,
        Self::MergedHead,
        Self::BeforeMerge,
        Self::Approval,
        Self::SameHash,
        Self::SameValues,
        Self::NoLaterUnreviewedCommit,
        Self::WriteAccess,
        Self::RangeFromMark,
        Self::CarriedList,
        Self::Superseded,
        Self::LastLook,
        Self::Recheck,
    ];
}

pub struct Commit {
    pub tree: Tree,
    pub pull: Option<usize>,
    pub at: Timestamp,
}

#[derive(Default)]
pub struct Pull {
    /// A stack, an object and its new value.
    pub edits: Vec<(usize, usize, u8)>,
    pub head: usize,
    pub comments: Vec<Comment>,
    pub approval: Option<Approval>,
    pub merged: Option<usize>,
    /// What our own comment really showed when it was merged, or shows now.
    pub shown: Option<Shown>,
}

#[derive(Clone)]
pub struct Shown {
    pub head: usize,
    /// Each previewed stack's diff, and since when the comment has shown it.
    pub diffs: BTreeMap<usize, (TrueDiff, Timestamp)>,
}

#[derive(Default, Clone, Copy)]
pub struct State {
    pub objects: Objects,
    pub serial: u32,
    /// The commit that was deployed last.
    pub commit: usize,
}

pub struct World {
    pub random: fastrand::Rng,
    pub without: Option<Rule>,
    /// Of a hundred calls, so many fail.
    pub faults: u8,
    pub commits: Vec<Commit>,
    pub pulls: Vec<Pull>,
    pub marks: Vec<Mark>,
    pub closed: Vec<u64>,
    pub issue: Option<Issue>,
    pub states: [State; 4],
    /// The diffs behind the codes that reports have offered.
    pub offered: Vec<(usize, sluiceway::core::diff::code::Code, TrueDiff)>,
    pub story: Vec<String>,
    pub events: Vec<&'static str>,
    pub broken: bool,
    last_id: u64,
    began: Instant,
}

pub fn diff(from: Objects, to: Objects) -> TrueDiff {
    std::array::from_fn(|slot| (from[slot] != to[slot]).then_some((from[slot], to[slot])))
}

/// Things take a moment as a rule, and sometimes very long.
pub async fn delay(world: &RefCell<World>, usual_ms: u64) {
    let time = {
        let random = &mut world.borrow_mut().random;
        if random.u8(..25) == 0 { random.u64(..40_000) } else { random.u64(1..usual_ms) }
    };
    tokio::time::sleep(Duration::from_millis(time)).await;
}

impl World {
    pub fn new(seed: u64, without: Option<Rule>) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self {
            faults: [0, 0, 1, 5][random.usize(..4)],
            random,
            without,
            commits: vec![Commit { tree: Tree::default(), pull: None, at: Timestamp::UNIX_EPOCH }],
            pulls: Vec::new(),
            marks: Vec::new(),
            closed: Vec::new(),
            issue: None,
            states: Default::default(),
            offered: Vec::new(),
            story: Vec::new(),
            events: Vec::new(),
            broken: false,
            last_id: 0,
            began: Instant::now(),
        }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.began.elapsed()
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn fails(&mut self) -> bool {
        self.random.u8(..100) < self.faults
    }

    pub fn lacks(&self, rule: Rule) -> bool {
        self.without == Some(rule)
    }

    pub fn tip(&self) -> usize {
        self.commits.len() - 1
    }

    pub fn tell(&mut self, line: String) {
        self.story.push(format!("{:>7}ms {line}", self.began.elapsed().as_millis()));
    }

    pub fn violate(&mut self, what: String) {
        self.broken = true;
        self.tell(format!("WRONG: {what}"));
    }

    pub fn with_edits(&self, edits: &[(usize, usize, u8)]) -> Tree {
        let mut tree = self.commits[self.tip()].tree;
        edits.iter().for_each(|(stack, slot, value)| tree[*stack][*slot] = *value);
        tree
    }

    /// Whether a merged pull request showed this diff, and nothing unreviewed has changed the stack since.
    pub fn was_reviewed(&self, stack: usize, commit: usize, deployed: TrueDiff) -> bool {
        for at in (1..=commit).rev() {
            let pull = self.commits[at].pull.map(|number| &self.pulls[number]);
            let review = pull.and_then(|pull| {
                let (shown, since) = pull.shown.as_ref().filter(|shown| shown.head == pull.head)?.diffs.get(&stack)?;
                (stack != APPROVED || pull.approval.as_ref().is_some_and(|approval| approval.at > *since))
                    .then_some(*shown)
            });
            match review {
                Some(shown) if shown == deployed => return true,
                Some(_) => {}
                None if self.changed_for_good(stack, at, commit) => return false,
                None => {}
            }
        }
        false
    }

    /// Direct pushes in a row that undo each other change nothing.
    fn changed_for_good(&self, stack: usize, at: usize, last: usize) -> bool {
        let is_direct = |index: &usize| self.commits[*index].pull.is_none();
        let first = (1..=at).rev().take_while(is_direct).last().unwrap_or(at);
        let end = (at..=last).take_while(is_direct).last().unwrap_or(at);
        self.commits[first - 1].tree[stack] != self.commits[end].tree[stack]
    }
}

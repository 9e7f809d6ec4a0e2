//! What is true in a simulated history, kept apart from anything that the code under test believes.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use sluiceway::core::{
    comment_commands::DeployCommand,
    ids::PullNumber,
    ledger::LogRecord,
    review::{Approval, Comment},
};
use tokio::time::Instant;

use super::stacks::{Diff, Edit, STACKS, State, Tree};

/// A rule is taken out by hiding from the real code the one fact that the rule reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    OurComment,
    NotEdited,
    MergedHead,
    BeforeMerge,
    Approval,
    SameValues,
    NoLaterUnreviewedCommit,
    WriteAccess,
    NotTheAuthor,
    SpentOnce,
    Doubt,
    Outputs,
    LastLook,
    ReachBack,
}

impl Rule {
    pub const ALL: [Self; 14] = [
        Self::OurComment,
        Self::NotEdited,
        Self::MergedHead,
        Self::BeforeMerge,
        Self::Approval,
        Self::SameValues,
        Self::NoLaterUnreviewedCommit,
        Self::WriteAccess,
        Self::NotTheAuthor,
        Self::SpentOnce,
        Self::Doubt,
        Self::Outputs,
        Self::LastLook,
        Self::ReachBack,
    ];
}

/// What stays the same through one history.
#[derive(Debug, Clone, Copy, Default)]
pub struct Setup {
    pub without: Option<Rule>,
    pub combine_reviews: bool,
    pub two_scopes: bool,
    /// The tool deploys what it finds at that moment, as Pulumi does.
    pub no_saved_plan: bool,
    /// The on-request stack has a change that never goes away.
    pub restless: bool,
    /// The workflow's `concurrency` lets one deploy job run at a time.
    pub queued: bool,
    /// Of a hundred calls, so many fail.
    pub faults: u8,
    /// Of a hundred applies, so many fail.
    pub failing_applies: u8,
    /// Of a hundred waits, so many are very long.
    pub stalls: u8,
    /// The tool takes this many times as long as usual.
    pub slowness: u64,
}

pub struct Commit {
    pub parent: Option<usize>,
    pub tree: Tree,
    pub pull: Option<usize>,
    pub at: Timestamp,
}

#[derive(Default)]
pub struct Pull {
    pub author: &'static str,
    /// The edits of each push. The last push is the head.
    pub pushes: Vec<Vec<Edit>>,
    pub from_fork: bool,
    pub comments: Vec<Comment>,
    pub approval: Option<Approval>,
    pub merged: Option<usize>,
    /// By stack, what our own comment really showed when it was merged, or shows now.
    pub shown: BTreeMap<usize, Shown>,
}

#[derive(Clone, Copy)]
pub struct Shown {
    pub head: usize,
    pub diff: Diff,
    /// Since when the comment has shown this diff.
    pub since: Timestamp,
    /// The job that began an apply with it.
    pub spent_by: Option<u64>,
    /// The code of the first release says nothing of outputs.
    pub covers_outputs: bool,
}

impl Shown {
    pub fn is_of(&self, diff: Diff) -> bool {
        let as_shown = Diff { output: self.diff.output, ..diff };
        self.diff == if self.covers_outputs || !diff.changes_objects() { diff } else { as_shown }
    }
}

/// A line that somebody was offered, with the diff that stood beside it.
#[derive(Debug, Clone)]
pub struct Offer {
    pub line: DeployCommand,
    pub stack: usize,
    pub diff: Diff,
}

pub struct World {
    pub setup: Setup,
    pub random: fastrand::Rng,
    pub commits: Vec<Commit>,
    pub tip: usize,
    pub pulls: Vec<Pull>,
    /// Oldest first, each with its scope.
    pub marks: Vec<(String, LogRecord)>,
    pub states: [State; STACKS.len()],
    pub offers: Vec<Offer>,
    /// The pull requests whose own merge did not deploy them.
    pub refused: BTreeSet<PullNumber>,
    pub story: Vec<String>,
    pub events: Vec<&'static str>,
    /// The invariants that broke.
    pub broken: Vec<&'static str>,
    /// Somebody will read the story, so it has every mark.
    pub is_watched: bool,
    last_id: u64,
    began: Instant,
}

/// Things take a moment as a rule, and sometimes very long.
pub async fn delay(world: &RefCell<World>, usual_ms: u64) {
    let time = {
        let world = &mut *world.borrow_mut();
        if world.random.u8(..100) < world.setup.stalls {
            world.random.u64(..40_000)
        } else {
            world.random.u64(1..usual_ms)
        }
    };
    tokio::time::sleep(Duration::from_millis(time)).await;
}

impl Pull {
    pub fn head(&self) -> usize {
        self.pushes.len() - 1
    }

    pub fn edits(&self) -> Vec<Edit> {
        self.pushes.concat()
    }
}

impl World {
    pub fn new(setup: Setup, random: fastrand::Rng) -> Self {
        Self {
            setup,
            random,
            commits: vec![Commit { parent: None, tree: Tree::default(), pull: None, at: Timestamp::UNIX_EPOCH }],
            tip: 0,
            pulls: Vec::new(),
            marks: Vec::new(),
            states: Default::default(),
            offers: Vec::new(),
            refused: BTreeSet::new(),
            story: vec![format!("{setup:?}")],
            events: Vec::new(),
            broken: Vec::new(),
            is_watched: std::env::var_os("SIMULATED_HISTORY").is_some(),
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
        self.random.u8(..100) < self.setup.faults
    }

    pub fn lacks(&self, rule: Rule) -> bool {
        self.setup.without == Some(rule)
    }

    pub fn tell(&mut self, line: String) {
        self.story.push(format!("{:>7}ms {line}", self.began.elapsed().as_millis()));
    }

    pub fn violate(&mut self, invariant: &'static str, what: String) {
        self.broken.push(invariant);
        self.tell(format!("WRONG ({invariant}): {what}"));
    }

    /// The commit and its ancestors, newest first.
    pub fn line(&self, commit: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(commit), |at| self.commits[*at].parent)
    }

    pub fn descends(&self, commit: usize, ancestor: usize) -> bool {
        self.line(commit).any(|at| at == ancestor)
    }

    pub fn with_edits(&self, base: usize, edits: &[Edit]) -> Tree {
        let mut tree = self.commits[base].tree;
        edits.iter().for_each(|edit| tree[edit.stack][edit.slot] = edit.value);
        tree
    }

    /// Puts a commit on the branch.
    pub fn land(&mut self, edits: &[Edit], pull: Option<usize>) -> usize {
        let commit = Commit { parent: Some(self.tip), tree: self.with_edits(self.tip, edits), pull, at: self.now() };
        self.tell(format!("c{} lands on c{} with {edits:?}, by {pull:?}", self.commits.len(), self.tip));
        self.tip = self.commits.len();
        self.commits.push(commit);
        self.tip
    }

    pub fn merge(&mut self, pull: usize) {
        self.pulls[pull].merged = Some(self.land(&self.pulls[pull].edits(), Some(pull)));
    }

    /// Opens a pull request.
    pub fn propose(&mut self, author: &'static str, edits: Vec<Edit>) -> usize {
        self.tell(format!("{author} opens #{} with {edits:?}", self.pulls.len()));
        self.pulls.push(Pull { author, pushes: vec![edits], ..Pull::default() });
        self.pulls.len() - 1
    }

    pub fn approve(&mut self, pull: usize) {
        self.tell(format!("#{pull} is approved"));
        self.pulls[pull].approval = Some(Approval { by: "cat".to_owned(), at: self.now() });
    }
}

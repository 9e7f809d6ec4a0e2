//! What is true in a simulated history, kept apart from anything that the code under test believes.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use sluiceway::{
    core::{comment_commands::DeployCommand, ids::PullNumber, ledger::LogRecord, review::Comment, stack::Scope},
    github::Issue,
};
use tokio::time::Instant;

use super::{
    layout::Layout,
    production,
    stacks::{Diff, STACKS, State},
    tree::{Edit, Tree},
};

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
    /// Each with a history that has needed it. The search for one begins there, which saves most of its time.
    pub const ALL: [(Self, u64); 14] = [
        (Self::OurComment, 4261),
        (Self::NotEdited, 1571),
        (Self::MergedHead, 3330),
        (Self::BeforeMerge, 559),
        (Self::Approval, 653),
        (Self::SameValues, 328),
        (Self::NoLaterUnreviewedCommit, 1),
        (Self::WriteAccess, 169),
        (Self::NotTheAuthor, 14),
        (Self::SpentOnce, 2609),
        (Self::Doubt, 119),
        (Self::Outputs, 1),
        (Self::LastLook, 2758),
        (Self::ReachBack, 56),
    ];
}

/// What stays the same through one history.
#[derive(Debug, Clone, Copy, Default)]
pub struct Setup {
    pub without: Option<Rule>,
    /// Nobody but the two authors approves or posts a command.
    pub team_of_two: bool,
    /// The tool deploys what it finds at that moment, as Pulumi does.
    pub no_saved_plan: bool,
    /// A plan of `net` does not tell what its new output will be.
    pub unknown_outputs: bool,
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
    /// The author of its pull request, or else the person who pushed it.
    pub by: &'static str,
    pub at: Timestamp,
    /// Ids only grow, so they tell which of two things came first.
    pub id: u64,
}

/// Somebody moved the branch.
pub struct Push {
    pub before: usize,
    pub after: usize,
    pub by: &'static str,
    pub id: u64,
}

pub struct Approval {
    pub by: &'static str,
    pub at: Timestamp,
    /// By stack, the last diff that our comment had shown by then.
    pub saw: BTreeMap<usize, Diff>,
}

/// Somebody posted a line, or gave its hash to a dispatch.
pub struct Command {
    pub by: &'static str,
    pub offer: Offer,
    pub id: u64,
}

#[derive(Default)]
pub struct Pull {
    pub author: &'static str,
    /// The commit that it branched off from.
    pub base: usize,
    /// The edits of each push. The last push is the head.
    pub pushes: Vec<Vec<Edit>>,
    pub from_fork: bool,
    pub comments: Vec<Comment>,
    pub approvals: Vec<Approval>,
    pub merged: Option<usize>,
    /// What our own comments really showed when it was merged, or show now.
    pub shown: Vec<Shown>,
    /// By stack, the last diff that they have shown, even if a preview has failed since.
    pub last_shown: BTreeMap<usize, Diff>,
}

#[derive(Clone, Copy)]
pub struct Shown {
    pub stack: usize,
    pub scope: &'static str,
    pub head: usize,
    pub diff: Diff,
    /// The job that began an apply with it.
    pub spent_by: Option<u64>,
    /// The code of the first release says nothing of outputs.
    pub covers_outputs: bool,
    /// Its output came from one that was unknown, so that change may turn out to be nothing.
    pub has_unknown_output: bool,
}

impl Shown {
    pub fn is_of(&self, diff: Diff) -> bool {
        let as_shown = Diff { output: self.diff.output, ..diff };
        let is_filled_in = self.has_unknown_output && diff.output.is_none();
        self.diff == if (self.covers_outputs && !is_filled_in) || !diff.changes_objects() { diff } else { as_shown }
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
    pub pushes: Vec<Push>,
    pub pulls: Vec<Pull>,
    pub issues: Vec<Issue>,
    /// The comments on all issues.
    pub issue_comments: Vec<Comment>,
    pub commands: Vec<Command>,
    /// Oldest first, each with its scope.
    pub marks: Vec<(String, LogRecord)>,
    pub states: [State; STACKS.len()],
    pub offers: Vec<Offer>,
    pub production: production::Past,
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

    pub fn shown_of(&self, stack: usize) -> impl Iterator<Item = &Shown> {
        self.shown.iter().filter(move |shown| shown.stack == stack)
    }

    /// What it showed of the stack, unless a later push changed the stack again.
    pub fn reviews_of(&self, stack: usize) -> impl Iterator<Item = &Shown> {
        let edited_since =
            move |head: usize| self.pushes[head + 1..].iter().flatten().any(|it| it.stack() == Some(stack));
        self.shown_of(stack).filter(move |shown| !edited_since(shown.head))
    }

    pub fn show(&mut self, shown: Shown) {
        self.last_shown.insert(shown.stack, shown.diff);
        self.shown.push(shown);
    }

    pub fn spend(&mut self, stack: usize, job: u64) {
        self.shown.iter_mut().filter(|shown| shown.stack == stack).for_each(|shown| shown.spent_by = Some(job));
    }
}

impl World {
    pub fn new(setup: Setup, layout: Layout, random: fastrand::Rng) -> Self {
        let tree = Tree { code: Default::default(), layout };
        Self {
            setup,
            random,
            commits: vec![Commit { parent: None, tree, pull: None, by: "ann", at: Timestamp::UNIX_EPOCH, id: 0 }],
            tip: 0,
            pushes: Vec::new(),
            pulls: Vec::new(),
            issues: Vec::new(),
            issue_comments: Vec::new(),
            commands: Vec::new(),
            marks: Vec::new(),
            states: Default::default(),
            offers: Vec::new(),
            production: production::Past::default(),
            refused: BTreeSet::new(),
            story: vec![format!("{setup:?}\n{}{}", layout.workflow(), layout.config())],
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

    /// The files at the tip.
    pub fn tree(&self) -> &Tree {
        &self.commits[self.tip].tree
    }

    /// The files of a pull request after one of its pushes, once they are merged into the commit.
    pub fn merged_into(&self, commit: usize, pull: usize, head: usize) -> Tree {
        self.commits[commit].tree.with(&self.pulls[pull].pushes[..=head].concat())
    }

    /// Before the first mark, nothing tells a run of changes that came without a review.
    pub fn has_marks(&self) -> bool {
        self.tree().layout.scopes().iter().all(|scope| self.marks.iter().any(|(name, _)| *name == scope.name))
    }

    /// A new scope takes a history over only from a ledger, which the first release did not keep.
    pub fn has_ledgers(&self) -> bool {
        let has_one =
            |scope: &Scope| self.marks.iter().any(|(name, mark)| *name == scope.name && mark.batch().is_some());
        self.tree().layout.scopes().iter().all(has_one)
    }

    /// The pull requests that are open, and have no conflict with the branch.
    pub fn mergeable(&self) -> Vec<usize> {
        let merges = |pull: &Pull| {
            let base = &self.commits[pull.base].tree.layout;
            // A forced push may have dropped its base. A real merge would then bring back the base's renames too.
            let fork_point = self.line(pull.base).find(|at| self.descends(self.tip, *at)).unwrap_or(0);
            let has_own_name = |stack: usize| base.id(stack) == self.commits[fork_point].tree.layout.id(stack);
            pull.merged.is_none()
                && pull.pushes.iter().flatten().filter_map(Edit::stack).all(has_own_name)
                && pull.pushes.iter().flatten().all(|edit| edit.merges(base, &self.tree().layout))
        };
        (0..self.pulls.len()).filter(|pull| merges(&self.pulls[*pull])).collect()
    }

    /// Puts a commit on the branch.
    pub fn land(&mut self, edits: &[Edit], by: &'static str, pull: Option<usize>) -> usize {
        let (tree, at, id) = (self.tree().with(edits), self.now(), self.next_id());
        self.tell(format!("c{} lands on c{} with {edits:?}, by {by} in {pull:?}", self.commits.len(), self.tip));
        self.commits.push(Commit { parent: Some(self.tip), tree, pull, by, at, id });
        self.move_tip(self.commits.len() - 1);
        self.tip
    }

    pub fn move_tip(&mut self, commit: usize) {
        let (old, new) = (self.tree().layout, self.commits[commit].tree.layout);
        self.tip = commit;
        for stack in 0..STACKS.len() {
            let [was, is] = [old, new].map(|layout| layout.entries[stack]);
            let stays = old.has(stack) && new.has(stack);
            let events = [
                ("added", was.removed && !is.removed),
                ("removed", !was.removed && is.removed),
                ("renamed", stays && old.id(stack) != new.id(stack)),
                ("changed scope", stays && old.scope_of(stack) != new.scope_of(stack)),
                ("changed guard", (was.require_approval, was.deploy) != (is.require_approval, is.deploy)),
            ];
            self.events.extend(events.into_iter().filter_map(|(event, happened)| happened.then_some(event)));
            self.states[stack].was_removed |= is.removed && !was.removed;
        }
    }

    pub fn merge(&mut self, pull: usize) {
        self.pulls[pull].merged = Some(self.land(&self.pulls[pull].edits(), self.pulls[pull].author, Some(pull)));
    }

    /// Opens a pull request.
    pub fn propose(&mut self, author: &'static str, edits: Vec<Edit>) -> usize {
        self.tell(format!("{author} opens #{} with {edits:?}", self.pulls.len()));
        self.pulls.push(Pull { author, base: self.tip, pushes: vec![edits], ..Pull::default() });
        self.pulls.len() - 1
    }

    pub fn approve(&mut self, pull: usize, by: &'static str) {
        self.tell(format!("{by} approves #{pull}"));
        let approval = Approval { by, at: self.now(), saw: self.pulls[pull].last_shown.clone() };
        self.pulls[pull].approvals.push(approval);
    }
}

//! GitHub in memory, as one run sees it. Any call can be slow, fail, or act and then fail.

use std::cell::{RefCell, RefMut};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use sluiceway::{
    core::{
        diff::DiffHash,
        ids::{CommitId, LogRecordId, PullNumber, StackId},
        ledger::{Commit, EventBatch, LogRecord, RecordBody},
        review::{Approval, Comment, Pull, ReviewRecord},
        stack::{Changed, FileChange, Scope, Stack},
    },
    github::{
        Artifacts, ChangedFiles, Comments, Commits, Comparison, DeploymentId, Deployments, Ending, Error, EventLog,
        Issue, IssueState, Issues, LogName, LogPage, PageRequest, Pulls, Result, Revision, Thread, errors::Trouble,
    },
};

use super::{
    stacks::{SLOTS, STACKS, file},
    tool::Tool,
    world::{Rule, Shown, World, delay},
};

/// A commit is linked to its pull request this long after the merge.
const LAG: SignedDuration = SignedDuration::from_secs(4);
/// Pages are short, so that every history has several.
const MARKS_PER_PAGE: usize = 7;

/// Who writes the review comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    Us,
    /// Posts a record of their own.
    Forger,
    /// Rewrites the record in ours.
    Editor,
}

pub struct Hub<'a> {
    pub tool: &'a Tool<'a>,
    pub scope: &'a Scope,
    pub writer: Writer,
    /// The head that a preview run is of.
    pub head: usize,
    pub own_marks: RefCell<Vec<LogRecordId>>,
}

pub fn name(commit: usize) -> CommitId {
    format!("c{commit}").as_str().into()
}

pub fn head_name(pull: usize, head: usize) -> CommitId {
    format!("h{pull}.{head}").as_str().into()
}

fn number(commit: &CommitId) -> usize {
    commit.as_str()[1..].parse().unwrap()
}

/// The pull request and the push that a head's name stands for.
fn as_head(commit: &CommitId) -> Option<(usize, usize)> {
    let (pull, head) = commit.as_str().strip_prefix('h')?.split_once('.')?;
    Some((pull.parse().unwrap(), head.parse().unwrap()))
}

fn changed(world: &World, base: usize, head: usize) -> Changed {
    if world.lacks(Rule::NoLaterUnreviewedCommit) {
        return Changed::default();
    }
    let [old, new] = [base, head].map(|commit| world.commits[commit].tree);
    let places = (0..STACKS.len()).flat_map(|stack| (0..SLOTS).map(move |slot| (stack, slot)));
    Changed::of(
        places.filter(|(stack, slot)| old[*stack][*slot] != new[*stack][*slot]).map(|(stack, slot)| file(stack, slot)),
    )
}

fn compare(world: &World, base: usize, head: usize) -> Comparison {
    let mut own: Vec<usize> = world.line(head).take_while(|at| !world.descends(base, *at)).collect();
    own.reverse();
    let fork_point = own.first().map_or(head, |first| world.commits[*first].parent.unwrap());
    let commits =
        own.iter().map(|at| Commit { id: name(*at), parents: vec![name(world.commits[*at].parent.unwrap())] });
    Comparison {
        related: true,
        descends: fork_point == base,
        commits: commits.collect(),
        changed: changed(world, fork_point, head),
        ..Comparison::default()
    }
}

fn compare_heads(world: &World, (pull, from): (usize, usize), to: usize) -> Comparison {
    let later = world.pulls[pull].pushes[from + 1..=to].iter().flatten();
    let changed = Changed::of(later.filter(|_| !world.lacks(Rule::MergedHead)).map(|edit| file(edit.stack, edit.slot)));
    Comparison { related: true, descends: true, changed, ..Comparison::default() }
}

pub fn pull(world: &World, index: usize) -> Pull {
    let pull = &world.pulls[index];
    let merged_at =
        |commit: usize| if world.lacks(Rule::BeforeMerge) { Timestamp::MAX } else { world.commits[commit].at };
    Pull {
        number: PullNumber(index as u64),
        author: (!world.lacks(Rule::NotTheAuthor)).then(|| pull.author.to_owned()),
        head: head_name(index, pull.head()),
        target: "main".to_owned(),
        from_fork: pull.from_fork,
        open: pull.merged.is_none(),
        merged_at: pull.merged.map(merged_at),
        merge_commit: pull.merged.map(name),
    }
}

impl Hub<'_> {
    async fn call<T>(&self, act: impl FnOnce(RefMut<'_, World>) -> T) -> Result<T> {
        let world = self.tool.world;
        delay(world, 300).await;
        let fails = world.borrow_mut().fails();
        let acts = world.borrow_mut().random.bool();
        let answer = (!fails || acts).then(|| act(world.borrow_mut()));
        answer.filter(|_| !fails).ok_or(Error { task: "compare two commits".to_owned(), trouble: Trouble::Silent(30) })
    }

    /// Notes what the scope's review comment now shows.
    fn show(&self, world: &mut World, index: usize) {
        let now = world.now();
        if world.pulls[index].merged.is_some_and(|commit| world.commits[commit].at < now) {
            return;
        }
        let pull = &mut world.pulls[index];
        let earlier = pull.shown.clone();
        pull.shown.retain(|stack, _| !self.scope.holds(STACKS[*stack]));
        for (stack, _, diff) in self.tool.previews.borrow().iter().filter(|_| self.writer == Writer::Us) {
            let since = earlier.get(stack).filter(|old| old.diff == *diff).map_or(now, |old| old.since);
            pull.shown
                .insert(*stack, Shown { head: self.head, diff: *diff, since, spent_by: None, covers_outputs: true });
        }
        let shown: Vec<_> = pull.shown.iter().map(|(stack, shown)| (STACKS[*stack], shown.diff)).collect();
        world.tell(format!("#{index} shows {shown:?}"));
    }
}

#[async_trait(?Send)]
impl Pulls for Hub<'_> {
    async fn pull(&self, number: PullNumber) -> Result<Pull> {
        self.call(|world| pull(&world, number.0 as usize)).await
    }

    async fn files(&self, number: PullNumber) -> Result<ChangedFiles> {
        self.call(|world| {
            let edits = world.pulls[number.0 as usize].edits();
            let changes = edits.iter().map(|edit| FileChange::Modified(file(edit.stack, edit.slot))).collect();
            ChangedFiles { changes, incomplete: false }
        })
        .await
    }

    async fn approvals(&self, number: PullNumber) -> Result<Vec<Approval>> {
        self.call(|world| {
            let mut approval = world.pulls[number.0 as usize].approval.clone();
            approval.iter_mut().filter(|_| world.lacks(Rule::Approval)).for_each(|blind| blind.at = Timestamp::MAX);
            Vec::from_iter(approval)
        })
        .await
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        self.call(|world| login != "outsider" || world.lacks(Rule::WriteAccess)).await
    }

    async fn prefetch(&self, _: &[PullNumber]) -> Result<()> {
        Ok(())
    }

    async fn pulls_of(&self, commits: &[CommitId]) -> Result<Vec<(CommitId, Pull)>> {
        let linked = |world: &World, commit: &CommitId| {
            let known = &world.commits[number(commit)];
            Some((commit.clone(), pull(world, known.pull.filter(|_| known.at + LAG < world.now())?)))
        };
        self.call(|world| commits.iter().filter_map(|commit| linked(&world, commit)).collect()).await
    }

    async fn closed_pulls(&self, _: &str) -> Result<Vec<Pull>> {
        self.call(|world| {
            let most = if world.lacks(Rule::ReachBack) { 1 } else { 100 };
            world.commits.iter().rev().filter_map(|commit| Some(pull(&world, commit.pull?))).take(most).collect()
        })
        .await
    }
}

#[async_trait(?Send)]
impl Comments for Hub<'_> {
    async fn comments(&self, thread: Thread) -> Result<Vec<Comment>> {
        let seen = |world: &World, comment: &Comment| Comment {
            ours: comment.ours || world.lacks(Rule::OurComment),
            edited_by_other: comment.edited_by_other && !world.lacks(Rule::NotEdited),
            ..comment.clone()
        };
        self.call(|world| {
            world.pulls[thread.number() as usize].comments.iter().map(|comment| seen(&world, comment)).collect()
        })
        .await
    }

    async fn write_comment(&self, thread: Thread, replacing: Option<u64>, body: &str) -> Result<String> {
        self.call(|mut world| {
            let (index, written_at, new_id) = (thread.number() as usize, world.now(), world.next_id());
            let comments = &mut world.pulls[index].comments;
            let id = replacing.filter(|_| self.writer != Writer::Forger).unwrap_or(new_id);
            let ours = self.writer == Writer::Us || id != new_id;
            let is_review = |body: &str| ReviewRecord::decode(body, self.scope).is_ok();
            let is_newest = !comments.iter().any(|other| other.id > id && other.ours && is_review(&other.body));
            comments.retain(|comment| comment.id != id);
            let edited_by_other = self.writer == Writer::Editor;
            comments.push(Comment { id, url: String::new(), body: body.to_owned(), ours, edited_by_other, written_at });
            if ours && is_newest && is_review(body) {
                self.show(&mut world, index);
            }
            String::new()
        })
        .await
    }
}

#[async_trait(?Send)]
impl Commits for Hub<'_> {
    async fn compare(&self, base: &CommitId, head: Revision<'_>) -> Result<Comparison> {
        self.call(|world| match (as_head(base), head) {
            (Some(from), Revision::Commit(head)) => compare_heads(&world, from, as_head(head).unwrap().1),
            (_, Revision::Commit(head)) => compare(&world, number(base), number(head)),
            (_, Revision::TipOf(_)) => compare(&world, number(base), world.tip),
        })
        .await
    }

    async fn changed(&self, base: &CommitId, head: &CommitId) -> Result<Changed> {
        Ok(self.compare(base, Revision::Commit(head)).await?.changed)
    }

    async fn files_at(&self, _: &CommitId) -> Result<Option<Vec<String>>> {
        unreachable!("every checkout is whole")
    }

    async fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        self.call(|world| world.commits[number(commit)].parent.map(name)).await
    }

    async fn text_at(&self, _: &CommitId, _: &str) -> Result<Option<String>> {
        unreachable!("no history changes the config")
    }

    async fn pushes_to(&self, _: &str) -> Result<Vec<sluiceway::github::BranchPush>> {
        self.call(|_| Vec::new()).await
    }
}

#[async_trait(?Send)]
impl EventLog for Hub<'_> {
    async fn log_page(&self, series: LogName<'_>, request: PageRequest) -> Result<LogPage> {
        self.call(|world| {
            let is_hidden = |mark: &LogRecord| {
                let own = self.own_marks.borrow();
                world.lacks(Rule::LastLook)
                    && own.first().is_some_and(|first| mark.id > *first)
                    && !own.contains(&mark.id)
            };
            let of_series =
                world.marks.iter().rev().filter(|(scope, mark)| *scope == series.scope.name && !is_hidden(mark));
            let mut from_page = of_series.map(|(_, mark)| mark).skip((request.number - 1) * MARKS_PER_PAGE);
            let marks: Vec<LogRecord> = from_page.by_ref().take(MARKS_PER_PAGE).cloned().collect();
            let ids = marks.last().zip(marks.first()).map(|(oldest, newest)| oldest.id..=newest.id);
            LogPage { records: marks, ids, has_older: from_page.next().is_some(), has_other_branches: false }
        })
        .await
    }

    async fn log_records_on(&self, commit: &CommitId, _: &str) -> Result<Vec<(String, LogRecord)>> {
        self.call(|world| world.marks.iter().rev().filter(|(_, mark)| mark.commit == *commit).cloned().collect()).await
    }

    async fn recent_scopes(&self, _: &str) -> Result<std::collections::BTreeSet<String>> {
        self.call(|world| world.marks.iter().map(|(scope, _)| scope.clone()).collect()).await
    }

    async fn append_to_log(&self, series: LogName<'_>, commit: &CommitId, entry: EventBatch) -> Result<LogRecord> {
        self.call(|mut world| {
            // It is read back from its stored form, so that nothing passes that the form does not keep.
            let body = RecordBody::from_payload(&entry.to_payload("main").unwrap(), "main").unwrap();
            let mark =
                LogRecord { id: LogRecordId(world.next_id()), commit: commit.clone(), created_at: world.now(), body };
            if world.is_watched {
                world.tell(format!("job {} marks {commit}: {}", self.tool.job, serde_json::json!(entry.events)));
            }
            self.own_marks.borrow_mut().push(mark.id);
            world.marks.push((series.scope.name.clone(), mark.clone()));
            mark
        })
        .await
    }

    async fn close_log_record(&self, _: LogRecordId) -> Result<()> {
        self.call(|_| ()).await
    }
}

#[async_trait(?Send)]
impl Deployments for Hub<'_> {
    async fn open_deployment(&self, _: &Scope, _: &CommitId, _: &Stack, _: DiffHash) -> Result<DeploymentId> {
        self.call(|mut world| DeploymentId(world.next_id())).await
    }

    async fn is_running(&self, _: &sluiceway::core::ids::JobId) -> Result<bool> {
        unreachable!("no history frees a lock")
    }

    async fn close_deployment(&self, _: DeploymentId, _: &StackId, _: Ending) -> Result<()> {
        self.call(|_| ()).await
    }
}

/// The drift issue is not part of the simulation.
#[async_trait(?Send)]
impl Issues for Hub<'_> {
    async fn find_issue(&self, _: &str) -> Result<Option<Issue>> {
        unreachable!("no history checks for drift")
    }

    async fn create_issue(&self, _: &str, _: &str, _: &str) -> Result<Issue> {
        unreachable!("no history checks for drift")
    }

    async fn update_issue(&self, _: u64, _: &str, _: IssueState) -> Result<Issue> {
        unreachable!("no history checks for drift")
    }
}

#[async_trait(?Send)]
impl Artifacts for Hub<'_> {
    async fn file_in_artifacts(&self, _: &sluiceway::core::ids::JobId, _: &str, _: &str) -> Result<Option<Vec<u8>>> {
        unreachable!("every state is saved")
    }
}

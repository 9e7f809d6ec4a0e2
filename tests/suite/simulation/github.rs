//! GitHub in memory, as one run sees it. Any call can be slow, fail, or act and then fail.

use std::{
    cell::{OnceCell, RefCell, RefMut},
    collections::{BTreeMap, BTreeSet},
};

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
        Artifacts, BranchPush, ChangedFiles, Comments, Commits, Comparison, DeploymentId, Deployments, Ending, Error,
        EventLog, Issue, IssueState, Issues, LogName, LogPage, PageRequest, Pulls, Result, Revision, Teams, Thread,
        errors::Trouble,
    },
};

use super::{
    tool::Tool,
    tree::{Edit, Tree},
    world::{Push, Rule, Shown, World, delay},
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
    /// What the review showed when the job first read it. The job may keep that, whoever edits the comment afterwards.
    pub first_read: OnceCell<Vec<Shown>>,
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

/// The files of a commit, or of a pull request's head.
fn tree_at(world: &World, commit: &CommitId) -> Tree {
    match as_head(commit) {
        Some((pull, head)) => world.merged_into(world.pulls[pull].base, pull, head),
        None => world.commits[number(commit)].tree,
    }
}

/// A pull request lists its files under the names that they have on its own branch.
fn files_of(world: &World, pull: usize, edits: &[Edit]) -> Vec<FileChange> {
    let (base, head) = (world.pulls[pull].base, world.pulls[pull].head());
    let (old, new) = (world.commits[base].tree, world.merged_into(base, pull, head));
    let mut changes =
        if edits.iter().all(|it| matches!(it, Edit::Set { .. })) { Vec::new() } else { old.changes_to(&new) };
    for edit in edits {
        let Edit::Set { stack, slot, .. } = *edit else { continue };
        let file = new.layout.file(stack, slot);
        if !changes.iter().flat_map(FileChange::paths).any(|listed| *listed == file) {
            changes.push(FileChange::Modified(file));
        }
    }
    changes
}

fn with_changes(file_changes: Vec<FileChange>) -> Comparison {
    let changed = Changed::of(file_changes.iter().flat_map(FileChange::paths));
    Comparison { related: true, descends: true, changed, file_changes, ..Comparison::default() }
}

fn compare(world: &World, base: usize, head: usize) -> Comparison {
    let mut own: Vec<usize> = world.line(head).take_while(|at| !world.descends(base, *at)).collect();
    own.reverse();
    let fork_point = own.first().map_or(head, |first| world.commits[*first].parent.unwrap());
    let commits =
        own.iter().map(|at| Commit { id: name(*at), parents: vec![name(world.commits[*at].parent.unwrap())] });
    let mut changes = world.commits[fork_point].tree.changes_to(&world.commits[head].tree);
    changes.retain(|_| !world.lacks(Rule::NoLaterUnreviewedCommit));
    Comparison { descends: fork_point == base, commits: commits.collect(), ..with_changes(changes) }
}

fn compare_heads(world: &World, (pull, from): (usize, usize), to: usize) -> Comparison {
    let later = world.pulls[pull].pushes[from + 1..=to].concat();
    let mut changes = if world.lacks(Rule::MergedHead) { Vec::new() } else { files_of(world, pull, &later) };
    // Every fourth push without edits is an empty commit. The others change a file that no stack reads.
    changes.extend((!(pull + to).is_multiple_of(4)).then(|| FileChange::Modified("README.md".to_owned())));
    with_changes(changes)
}

fn comments_on(world: &mut World, thread: Thread) -> &mut Vec<Comment> {
    match thread {
        Thread::Pull(number) => &mut world.pulls[number.0 as usize].comments,
        Thread::Issue(_) => &mut world.issue_comments,
    }
}

pub fn pull(world: &World, index: usize) -> Pull {
    let pull = &world.pulls[index];
    let merged_at =
        |commit: usize| if world.lacks(Rule::BeforeMerge) { Timestamp::MAX } else { world.commits[commit].at };
    Pull {
        number: PullNumber(index as u64),
        author: Some(if world.lacks(Rule::NotTheAuthor) { "somebody" } else { pull.author }.to_owned()),
        head: head_name(index, pull.head()),
        target: "main".to_owned(),
        from_fork: pull.from_fork,
        open: pull.merged.is_none(),
        merged_at: pull.merged.map(merged_at),
        merged_by: None,
        merge_commit: pull.merged.map(name),
    }
}

pub fn newest_issue<'w>(world: &'w World, marker: &str) -> Option<&'w Issue> {
    world.issues.iter().rfind(|issue| issue.body.as_ref().is_some_and(|body| body.starts_with(marker)))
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
    fn show(&self, world: &mut World, index: usize, record: &ReviewRecord) {
        let now = world.now();
        if world.pulls[index].merged.is_some_and(|commit| world.commits[commit].at < now) {
            return;
        }
        let pull = &mut world.pulls[index];
        let layout = self.tool.tree.layout;
        let hash_of = |stack: usize| record.entry(&StackId::parse(layout.id(stack))).and_then(|entry| entry.hash());
        let mut previews = self.tool.previews.borrow().clone();
        previews.retain(|(stack, hash, _)| self.writer == Writer::Us && hash_of(*stack) == Some(*hash));
        // A later push, and a job that runs again on a stale base, keep some of the reviews that the comment had.
        let is_kept = |stack: usize| {
            self.writer == Writer::Us && hash_of(stack).is_some() && previews.iter().all(|(of, ..)| *of != stack)
        };
        let mut wiped = self.first_read.get().cloned().unwrap_or_default();
        wiped.retain(|read| read.scope == self.scope.name && pull.shown_of(read.stack).next().is_none());
        pull.shown.extend(wiped);
        pull.shown.retain(|shown| shown.scope != self.scope.name || is_kept(shown.stack));
        pull.shown.iter_mut().filter(|it| it.scope == self.scope.name).for_each(|shown| shown.head = self.head);
        for &(stack, _, diff) in &previews {
            let scope = layout.scope_of(stack);
            let entry = record.entry(&StackId::parse(layout.id(stack)));
            let has_unknown_output =
                entry.and_then(|it| record.reviewed_diff(it)).is_some_and(|it| it.must_be_filled_in());
            pull.show(Shown {
                stack,
                scope,
                head: self.head,
                diff,
                spent_by: None,
                covers_outputs: true,
                has_unknown_output,
            });
        }
        let shown: Vec<_> = pull.shown.iter().map(|shown| (layout.id(shown.stack), shown.diff)).collect();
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
            let pull = number.0 as usize;
            ChangedFiles { changes: files_of(&world, pull, &world.pulls[pull].edits()), incomplete: false }
        })
        .await
    }

    async fn approvals(&self, number: PullNumber) -> Result<Vec<Approval>> {
        self.call(|world| {
            let (all, is_blind) = (&world.pulls[number.0 as usize].approvals, world.lacks(Rule::Approval));
            let newest: BTreeMap<_, _> =
                all.iter().map(|it| (it.by, if is_blind { Timestamp::MAX } else { it.at })).collect();
            newest.into_iter().map(|(by, at)| Approval { by: by.to_owned(), at }).collect()
        })
        .await
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        self.call(|world| login != "outsider" || world.lacks(Rule::WriteAccess)).await
    }

    async fn merge_queue(&self, _: &str) -> Result<Vec<sluiceway::core::review::QueueEntry>> {
        unreachable!("the simulation runs no job for a merge group")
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
        let seen = |world: &World, comment: Comment| Comment {
            ours: comment.ours || world.lacks(Rule::OurComment),
            edited_by_other: comment.edited_by_other && !world.lacks(Rule::NotEdited),
            ..comment
        };
        self.call(|mut world| {
            if let Thread::Pull(number) = thread {
                self.first_read.get_or_init(|| world.pulls[number.0 as usize].shown.clone());
            }
            comments_on(&mut world, thread).clone().into_iter().map(|comment| seen(&world, comment)).collect()
        })
        .await
    }

    async fn write_comment(&self, thread: Thread, replacing: Option<u64>, body: &str) -> Result<String> {
        self.call(|mut world| {
            let (index, written_at, new_id) = (thread.number() as usize, world.now(), world.next_id());
            let comments = comments_on(&mut world, thread);
            let id = replacing.filter(|_| self.writer != Writer::Forger).unwrap_or(new_id);
            let ours = self.writer == Writer::Us || id != new_id;
            let is_review = |body: &str| ReviewRecord::decode(body, self.scope).is_ok();
            let is_newest = !comments.iter().any(|other| other.id > id && other.ours && is_review(&other.body));
            comments.retain(|comment| comment.id != id);
            let edited_by_other = self.writer == Writer::Editor;
            comments.push(Comment { id, url: String::new(), body: body.to_owned(), ours, edited_by_other, written_at });
            if ours && is_newest && is_review(body) {
                self.show(&mut world, index, &ReviewRecord::decode(body, self.scope).unwrap());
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
            (Some(from), Revision::Commit(head)) => match as_head(head) {
                Some((_, to)) => compare_heads(&world, from, to),
                None => Comparison { descends: false, ..compare(&world, world.pulls[from.0].base, number(head)) },
            },
            (None, Revision::Commit(head)) if let Some((pull, _)) = as_head(head) => {
                with_changes(files_of(&world, pull, &world.pulls[pull].pushes[0]))
            }
            (_, Revision::Commit(head)) => compare(&world, number(base), number(head)),
            (_, Revision::TipOf(_)) => compare(&world, number(base), world.tip),
        })
        .await
    }

    async fn changed(&self, base: &CommitId, head: &CommitId) -> Result<Changed> {
        Ok(self.compare(base, Revision::Commit(head)).await?.changed)
    }

    async fn files_at(&self, commit: &CommitId) -> Result<Option<Vec<String>>> {
        self.call(|world| Some(tree_at(&world, commit).layout.files().collect())).await
    }

    async fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        self.call(|world| match as_head(commit) {
            Some((pull, 0)) => Some(name(world.pulls[pull].base)),
            Some((pull, head)) => Some(head_name(pull, head - 1)),
            None => world.commits[number(commit)].parent.map(name),
        })
        .await
    }

    async fn text_at(&self, commit: &CommitId, file: &str) -> Result<Option<String>> {
        self.call(|world| tree_at(&world, commit).text(file)).await
    }

    async fn pushes_to(&self, _: &str) -> Result<Vec<BranchPush>> {
        let listed = |world: &World, push: &Push| BranchPush {
            is_forced: !world.descends(push.after, push.before),
            before: name(push.before),
            after: name(push.after),
            by: push.by.to_owned(),
        };
        self.call(|world| world.pushes.iter().rev().map(|push| listed(&world, push)).collect()).await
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

    async fn recent_scopes(&self, _: &str) -> Result<BTreeSet<String>> {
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

#[async_trait(?Send)]
impl Issues for Hub<'_> {
    async fn find_issue(&self, marker: &str) -> Result<Option<Issue>> {
        self.call(|world| newest_issue(&world, marker).cloned()).await
    }

    async fn create_issue(&self, _: &str, _: &str, body: &str) -> Result<Issue> {
        self.call(|mut world| {
            let (number, body) = (world.issues.len() as u64, Some(body.to_owned()));
            let issue = Issue { number, url: String::new(), body, state: IssueState::Open };
            world.issues.push(issue.clone());
            issue
        })
        .await
    }

    async fn update_issue(&self, number: u64, body: &str, state: IssueState) -> Result<Issue> {
        self.call(|mut world| {
            let issue = &mut world.issues[number as usize];
            (issue.body, issue.state) = (Some(body.to_owned()), state);
            issue.clone()
        })
        .await
    }
}

#[async_trait(?Send)]
impl Artifacts for Hub<'_> {
    async fn file_in_artifacts(&self, _: &sluiceway::core::ids::JobId, _: &str, _: &str) -> Result<Option<Vec<u8>>> {
        unreachable!("every state is saved")
    }
}

#[async_trait(?Send)]
impl Teams for Hub<'_> {
    async fn is_in_team(&self, _: &str, login: &str) -> Result<bool> {
        self.call(|_| login != "ann").await
    }
}

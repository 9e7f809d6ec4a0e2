//! GitHub in memory, as one run sees it. Any call can be slow, fail, or act and then fail.

use std::cell::{Cell, RefCell, RefMut};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use sluiceway::{
    core::{
        diff::code::Code,
        ids::{CommitId, MarkId, PullNumber, StackId},
        ledger::{
            history::Commit,
            mark::{Body, Mark},
        },
        review::{Approval, Comment, Pull, record::Record},
        stack::{
            Stack,
            claims::{Changed, FileChange},
            scope::Scope,
        },
    },
    github::{
        ChangedFiles, Comments, Commits, Comparison, DeploymentId, Deployments, Depth, Ending, Error, Issue,
        IssueState, Issues, MarkList, MarkSeries, Marks, Pulls, Result, Revision, Thread,
    },
    render::github::{Task, Trouble},
};

use super::{
    tool::Tool,
    world::{Rule, STACKS, Shown, World, delay},
};

/// A commit is linked to its pull request this long after the merge.
const LAG: SignedDuration = SignedDuration::from_secs(4);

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
    pub writer: Writer,
    /// The head that a preview run is of.
    pub head: usize,
    pub own_mark: Cell<MarkId>,
}

pub fn name(commit: usize) -> CommitId {
    format!("c{commit}").as_str().into()
}

fn number(commit: &CommitId) -> usize {
    commit.as_str()[1..].parse().unwrap()
}

fn file(stack: usize, slot: usize) -> String {
    format!("{}/{slot}", STACKS[stack])
}

fn changed(world: &World, base: usize, head: usize) -> Changed {
    let [old, new] = [base, head].map(|commit| world.commits[commit].tree);
    Changed::of((0..STACKS.len()).flat_map(|stack| {
        (0..2).filter(move |slot| old[stack][*slot] != new[stack][*slot]).map(move |slot| file(stack, slot))
    }))
}

pub fn pull(world: &World, index: usize) -> Pull {
    let pull = &world.pulls[index];
    let recorded = || {
        pull.comments
            .iter()
            .find_map(|comment| Record::decode(&comment.body, &Scope::default()).ok())
            .map(|record| record.head)
    };
    Pull {
        number: PullNumber(index as u64),
        author: Some("author".to_owned()),
        head: (pull.merged.is_some() && world.lacks(Rule::MergedHead))
            .then(recorded)
            .flatten()
            .unwrap_or_else(|| format!("h{}", pull.head).as_str().into()),
        target: "main".to_owned(),
        from_fork: false,
        open: pull.merged.is_none(),
        merged_at: pull
            .merged
            .map(|commit| if world.lacks(Rule::BeforeMerge) { Timestamp::MAX } else { world.commits[commit].at }),
        merge_commit: pull.merged.map(name),
    }
}

impl Hub<'_> {
    async fn call<T>(&self, act: impl FnOnce(RefMut<'_, World>) -> T) -> Result<T> {
        let world: &RefCell<World> = self.tool.world;
        delay(world, 300).await;
        let fails = world.borrow_mut().fails();
        let acts = world.borrow_mut().random.bool();
        let answer = (!fails || acts).then(|| act(world.borrow_mut()));
        answer.filter(|_| !fails).ok_or(Error { task: Task::Compare, trouble: Trouble::Silent(30) })
    }

    fn show(&self, world: &mut World, index: usize) {
        let now = world.now();
        let pull = &mut world.pulls[index];
        let since = |stack: &usize, diff| {
            pull.shown
                .as_ref()
                .and_then(|shown| shown.diffs.get(stack))
                .filter(|(old, _)| *old == diff)
                .map_or(now, |(_, since)| *since)
        };
        let diffs =
            self.tool.plans.borrow().iter().map(|(stack, (diff, _))| (*stack, (*diff, since(stack, *diff)))).collect();
        if pull.merged.is_none() && self.writer != Writer::Forger {
            pull.shown = (self.writer == Writer::Us).then_some(Shown { head: self.head, diffs });
        }
    }
}

#[async_trait(?Send)]
impl Pulls for Hub<'_> {
    async fn pull(&self, number: PullNumber) -> Result<Pull> {
        self.call(|world| pull(&world, number.0 as usize)).await
    }

    async fn files(&self, number: PullNumber) -> Result<ChangedFiles> {
        let listed = |world: &World| {
            world.pulls[number.0 as usize]
                .edits
                .iter()
                .map(|(stack, slot, _)| FileChange::Modified(file(*stack, *slot)))
                .collect()
        };
        self.call(|world| ChangedFiles { changes: listed(&world), incomplete: false }).await
    }

    async fn approvals(&self, number: PullNumber) -> Result<Vec<Approval>> {
        let blind = |approval: Approval| Approval { at: Timestamp::MAX, ..approval };
        self.call(|world| {
            world.pulls[number.0 as usize]
                .approval
                .clone()
                .map(|one| if world.lacks(Rule::Approval) { blind(one) } else { one })
                .into_iter()
                .collect()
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
            world.commits.iter().rev().take(2).filter_map(|commit| Some(pull(&world, commit.pull?))).collect()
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
            let is_review = body.starts_with("<!-- sluiceway:review");
            let ours = self.writer == Writer::Us || id != new_id;
            let is_newest = !comments
                .iter()
                .any(|other| other.id > id && other.ours && other.body.starts_with("<!-- sluiceway:review"));
            comments.retain(|comment| comment.id != id);
            comments.push(Comment {
                id,
                url: String::new(),
                body: body.to_owned(),
                ours,
                edited_by_other: self.writer == Writer::Editor,
                written_at,
            });
            if is_review && ours && is_newest {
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
        self.call(|world| {
            let (from, to) = (number(base), if let Revision::Commit(head) = head { number(head) } else { world.tip() });
            let commits = (from + 1..=to).map(|at| Commit { id: name(at), parents: vec![name(at - 1)] }).collect();
            let changed = if world.lacks(Rule::NoLaterUnreviewedCommit) {
                Changed::default()
            } else {
                changed(&world, from.min(to), to)
            };
            Comparison { related: true, descends: from <= to, commits, changed, ..Comparison::default() }
        })
        .await
    }

    async fn changed(&self, base: &CommitId, head: &CommitId) -> Result<Changed> {
        self.call(|world| {
            let (from, to) = (number(base), number(head));
            let hidden = if to > self.tool.commit { Rule::Superseded } else { Rule::NoLaterUnreviewedCommit };
            if world.lacks(hidden) { Changed::default() } else { changed(&world, from, to) }
        })
        .await
    }

    async fn files_at(&self, _: &CommitId) -> Result<Option<Vec<String>>> {
        unreachable!("every checkout is whole")
    }

    async fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        self.call(|_| number(commit).checked_sub(1).map(name)).await
    }

    async fn text_at(&self, _: &CommitId, _: &str) -> Result<Option<String>> {
        unreachable!("no history changes the config")
    }
}

#[async_trait(?Send)]
impl Marks for Hub<'_> {
    async fn marks(&self, _: MarkSeries<'_>, _: Depth) -> Result<MarkList> {
        let seen = |world: &World, mark: &Mark| {
            let mut mark = mark.clone();
            match (&mut mark.body, world.without) {
                (_, Some(Rule::LastLook)) if mark.id > self.own_mark.get() => return None,
                // As if the run before this one had finished, with what the last real one carried.
                (Body::Finished(_), Some(Rule::RangeFromMark)) if number(&mark.commit) < self.tool.commit => {
                    mark.commit = name(self.tool.commit - 1)
                }
                (Body::Finished(finished), Some(Rule::CarriedList)) => finished.open.clear(),
                (Body::Finished(finished), Some(Rule::Recheck)) => finished.recheck.clear(),
                _ => {}
            }
            Some(mark)
        };
        self.call(|world| MarkList {
            newest_first: world.marks.iter().rev().filter_map(|mark| seen(&world, mark)).collect(),
            has_older: false,
        })
        .await
    }

    async fn finished_marks_on(&self, _: &CommitId, _: &str) -> Result<Vec<Mark>> {
        unreachable!("there is one scope")
    }

    async fn write_mark(&self, _: MarkSeries<'_>, commit: &CommitId, body: Body) -> Result<Mark> {
        self.call(|mut world| {
            let mark = Mark { id: MarkId(world.next_id()), commit: commit.clone(), created_at: world.now(), body };
            self.own_mark.set(self.own_mark.get().min(mark.id));
            world.tell(format!("mark {} on {commit}: {:?}", mark.id.0, mark.body));
            world.marks.push(mark.clone());
            mark
        })
        .await
    }

    async fn has_ended(&self, id: MarkId) -> Result<bool> {
        self.call(|world| world.closed.contains(&id.0)).await
    }

    async fn end_mark(&self, id: MarkId) -> Result<()> {
        self.call(|mut world| world.closed.push(id.0)).await
    }
}

#[async_trait(?Send)]
impl Deployments for Hub<'_> {
    async fn open_deployment(&self, _: &Scope, _: &CommitId, _: &Stack, _: Code) -> Result<DeploymentId> {
        self.call(|mut world| DeploymentId(world.next_id())).await
    }

    async fn close_deployment(&self, id: DeploymentId, _: &StackId, _: Ending) -> Result<()> {
        self.call(|mut world| world.closed.push(id.0)).await
    }
}

#[async_trait(?Send)]
impl Issues for Hub<'_> {
    async fn find_issue(&self, _: &str) -> Result<Option<Issue>> {
        self.call(|world| world.issue.clone()).await
    }

    async fn create_issue(&self, _: &str, _: &str, body: &str) -> Result<Issue> {
        self.update_issue(0, body, IssueState::Open).await
    }

    async fn update_issue(&self, number: u64, body: &str, state: IssueState) -> Result<Issue> {
        let issue = Issue { number, url: String::new(), body: Some(body.to_owned()), state };
        self.call(|mut world| world.issue.insert(issue).clone()).await
    }
}

//! GitHub in memory, as one run sees it. Any call can be slow, fail, or act and then fail.

use std::cell::{Cell, RefCell, RefMut};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use sluiceway::{
    core::{
        diff::code::Code,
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
    github::{Comparison, Ending, Error, Files, GitHub, MarkSeries, Result, Thread},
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
    pub own_mark: Cell<u64>,
}

pub fn name(commit: usize) -> String {
    format!("c{commit}")
}

fn number(world: &World, commit: &str) -> usize {
    commit.strip_prefix('c').map_or(world.tip(), |digits| digits.parse().unwrap())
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

fn pull(world: &World, index: usize) -> Pull {
    let pull = &world.pulls[index];
    let recorded = || {
        pull.comments
            .iter()
            .find_map(|comment| Record::decode(&comment.body, &Scope::default()).ok())
            .map(|record| record.head)
    };
    Pull {
        number: index as u64,
        author: Some("author".to_owned()),
        head: (pull.merged.is_some() && world.lacks(Rule::MergedHead))
            .then(recorded)
            .flatten()
            .unwrap_or_else(|| format!("h{}", pull.head)),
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
        answer.filter(|_| !fails).ok_or(Error { status: Some(502), message: "GitHub failed".to_owned() })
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
impl GitHub for Hub<'_> {
    async fn pull(&self, number: u64) -> Result<Pull> {
        self.call(|world| pull(&world, number as usize)).await
    }

    async fn files(&self, number: u64) -> Result<Files> {
        let listed = |world: &World| {
            world.pulls[number as usize]
                .edits
                .iter()
                .map(|(stack, slot, _)| FileChange::Modified(file(*stack, *slot)))
                .collect()
        };
        self.call(|world| Files { changes: listed(&world), incomplete: false }).await
    }

    async fn approvals(&self, number: u64) -> Result<Vec<Approval>> {
        let blind = |approval: Approval| Approval { at: Timestamp::MAX, ..approval };
        self.call(|world| {
            world.pulls[number as usize]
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

    async fn pulls_of(&self, commits: &[String]) -> Result<Vec<(String, Pull)>> {
        let linked = |world: &World, commit: &String| {
            let known = &world.commits[number(world, commit)];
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

    async fn compare(&self, base: &str, head: &str) -> Result<Comparison> {
        self.call(|world| {
            let (from, to) = (number(&world, base), number(&world, head));
            let commits = (from + 1..=to).map(|at| Commit { id: name(at), parents: vec![name(at - 1)] }).collect();
            let changed = if world.lacks(Rule::NoLaterUnreviewedCommit) {
                Changed::default()
            } else {
                changed(&world, from.min(to), to)
            };
            Comparison { related: true, descends: from <= to, commits, cut: false, changed }
        })
        .await
    }

    async fn changed(&self, base: &str, head: &str) -> Result<Changed> {
        self.call(|world| {
            let (from, to) = (number(&world, base), number(&world, head));
            let hidden = if to > self.tool.commit { Rule::Superseded } else { Rule::NoLaterUnreviewedCommit };
            if world.lacks(hidden) { Changed::default() } else { changed(&world, from, to) }
        })
        .await
    }

    async fn parent(&self, commit: &str) -> Result<Option<String>> {
        self.call(|world| number(&world, commit).checked_sub(1).map(name)).await
    }

    async fn marks(&self, _: MarkSeries<'_>, _: bool) -> Result<(Vec<Mark>, bool)> {
        let seen = |world: &World, mark: &Mark| {
            let mut mark = mark.clone();
            match (&mut mark.body, world.without) {
                (_, Some(Rule::LastLook)) if mark.id > self.own_mark.get() => return None,
                // As if the run before this one had finished, with what the last real one carried.
                (Body::Finished(_), Some(Rule::RangeFromMark)) if number(world, &mark.commit) < self.tool.commit => {
                    mark.commit = name(self.tool.commit - 1)
                }
                (Body::Finished(finished), Some(Rule::CarriedList)) => finished.open.clear(),
                (Body::Finished(finished), Some(Rule::Recheck)) => finished.recheck.clear(),
                _ => {}
            }
            Some(mark)
        };
        self.call(|world| (world.marks.iter().rev().filter_map(|mark| seen(&world, mark)).collect(), false)).await
    }

    async fn finished_marks_on(&self, _: &str, _: &str) -> Result<Vec<Mark>> {
        unreachable!("there is one scope")
    }

    async fn write_mark(&self, _: MarkSeries<'_>, commit: &str, body: Body) -> Result<Mark> {
        self.call(|mut world| {
            let mark = Mark { id: world.next_id(), commit: commit.to_owned(), created_at: world.now(), body };
            self.own_mark.set(self.own_mark.get().min(mark.id));
            world.tell(format!("mark {} on {commit}: {:?}", mark.id, mark.body));
            world.marks.push(mark.clone());
            mark
        })
        .await
    }

    async fn is_closed(&self, id: u64) -> Result<bool> {
        self.call(|world| world.closed.contains(&id)).await
    }

    async fn open_deployment(&self, _: &Scope, _: &str, _: &Stack, _: Code) -> Result<u64> {
        self.call(|mut world| world.next_id()).await
    }

    async fn close(&self, id: u64, _: Ending, _: &str) -> Result<()> {
        self.call(|mut world| world.closed.push(id)).await
    }
}

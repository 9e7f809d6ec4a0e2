//! One random history: what people do, and the runs that this starts or fails to.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
    time::Duration,
};

use sluiceway::{
    commands::{
        BranchRun, Run, RunResult,
        deploy::{Attempt, Push, confirm, merge},
        drift,
        preview::Previewer,
        review::{self, OpenPull, Subject},
    },
    core::{
        diff::preview::Refresh,
        gate::command::Command,
        ids::{MarkId, PullNumber},
        ledger::mark::{Body, Finished, Mark},
        review::{Approval, drift_issue},
        stack::scope::Scope,
    },
    github::Thread,
    log::{Log, Style},
    project::Project,
    render::Byline,
};
use tokio::task::{JoinSet, LocalSet};

use super::{
    github::{Hub, Writer, name},
    tool::{Tool, index},
    world::{APPROVED, Commit, ON_REQUEST, Pull, Rule, STACKS, Tree, TrueDiff, World, delay},
};
use crate::helpers::{dir_with, open};

const CONFIG: &str = "stacks:
  - {tool: opentofu, path: a}
  - {tool: opentofu, path: b, dependsOn: a}
  - {tool: opentofu, path: c, requireApproval: true}
  - {tool: opentofu, path: d, deploy: on-request}";

thread_local! {
    static PROJECT: Rc<Project> = {
        let mut files = STACKS.map(|id| (format!("{id}/main.tf"), "")).to_vec();
        files.push(("sluiceway.yaml".to_owned(), CONFIG));
        open(dir_with(&files).path()).unwrap().into()
    };
}

#[derive(Debug)]
enum Job {
    Preview { pull: usize, head: usize, tree: Tree, writer: Writer },
    Push { before: usize },
    Drift,
    Command { pull: usize, by: &'static str, command: Command, diff: TrueDiff },
}

struct Play {
    world: Rc<RefCell<World>>,
    random: fastrand::Rng,
    runs: JoinSet<()>,
    /// The pushes so far, as the commits before and after.
    pushes: Vec<(usize, usize)>,
    /// The stack that most changes of this history are about, so that they collide.
    hot: usize,
}

/// Gives what happened, or the whole story if an invariant broke.
pub fn play(seed: u64, without: Option<Rule>) -> Result<Vec<&'static str>, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    LocalSet::new().block_on(&runtime, async {
        let mut world = World::new(seed, without);
        let first = Mark {
            id: MarkId(world.next_id()),
            commit: name(0),
            created_at: world.now(),
            body: Body::Finished(Finished::default()),
        };
        world.marks.push(first);
        let mut random = world.random.fork();
        let hot = [0, 0, 1, 1, APPROVED, ON_REQUEST][random.usize(..6)];
        let mut play =
            Play { world: Rc::new(RefCell::new(world)), random, runs: JoinSet::new(), pushes: Vec::new(), hot };
        for _ in 0..play.random.usize(6..22) {
            play.act();
            let pause = [500, 5_000, 15_000, 40_000][play.random.usize(..4)];
            tokio::time::sleep(Duration::from_millis(play.random.u64(1..pause))).await;
        }
        while let Some(ended) = play.runs.join_next().await {
            ended.unwrap();
        }
        last_run(&play.world).await;
        let world = play.world.borrow();
        if world.broken { Err(world.story.join("\n")) } else { Ok(world.events.clone()) }
    })
}

/// A push that changes no stack, with nothing in its way.
async fn last_run(world: &RefCell<World>) {
    world.borrow_mut().faults = 0;
    let commit = land(&mut world.borrow_mut(), &[], None);
    let result = perform(world, commit, Job::Push { before: commit - 1 }).await;
    perform(world, commit, Job::Drift).await;
    let mut world = world.borrow_mut();
    let body = world.issue.clone().and_then(|issue| issue.body).unwrap_or_default();
    let in_drift_issue = drift_issue::listed(&body, &Scope::default()).unwrap_or_default();
    for (stack, id) in STACKS.iter().enumerate() {
        let reported = result.outcomes.iter().any(|outcome| outcome.id == *id && outcome.state.is_open());
        let differs = world.states[stack].objects != world.commits[commit].tree[stack];
        if differs != in_drift_issue.contains(&(*id).into()) {
            world.violate(format!("the drift issue is wrong about {id}"));
        }
        if differs && !reported {
            world.violate(format!("{id} is not deployed, and the last run does not say so"));
        }
    }
}

fn land(world: &mut World, edits: &[(usize, usize, u8)], pull: Option<usize>) -> usize {
    let commit = Commit { tree: world.with_edits(edits), pull, at: world.now() };
    world.tell(format!("c{} lands {edits:?} by {pull:?}", world.commits.len()));
    world.commits.push(commit);
    world.tip()
}

impl Play {
    fn act(&mut self) {
        let open: Vec<usize> = self
            .world
            .borrow()
            .pulls
            .iter()
            .enumerate()
            .filter(|(_, pull)| pull.merged.is_none())
            .map(|(index, _)| index)
            .collect();
        let (pull, tip) = (self.random.choice(open), self.world.borrow().tip());
        match (self.random.u8(..20), pull) {
            // Most people wait for the preview.
            (0..=7, Some(pull)) if self.world.borrow().pulls[pull].shown.is_none() && self.random.u8(..4) > 0 => {}
            (0..=7, Some(pull)) => self.merge(pull),
            (8, Some(pull)) => {
                // A push that changes no file is as likely as one that does.
                let edits = if self.random.bool() { self.edits() } else { Vec::new() };
                let amended = &mut self.world.borrow_mut().pulls[pull];
                amended.head += 1;
                amended.edits.extend(edits);
            }
            (9, Some(pull)) => {
                let writer = [Writer::Forger, Writer::Editor, Writer::Us][self.random.usize(..3)];
                self.preview(pull, writer);
            }
            (10, Some(pull)) => self.approve(pull),
            (11, _) => {
                let edits = self.edits();
                land(&mut self.world.borrow_mut(), &edits, None);
                self.push();
            }
            (12 | 13, _) if !self.pushes.is_empty() => {
                let recent = self.pushes.len().saturating_sub(3);
                let (before, commit) = self.pushes[self.random.usize(recent..self.pushes.len())];
                self.start(commit, Job::Push { before });
            }
            (14 | 15, _) => self.command(),
            _ => {
                let edits = if tip > 0 && self.random.u8(..5) < 2 { self.revert(tip) } else { self.edits() };
                self.world.borrow_mut().pulls.push(Pull { edits, ..Pull::default() });
                let pull = self.world.borrow().pulls.len() - 1;
                self.preview(pull, Writer::Us);
            }
        }
    }

    fn edits(&mut self) -> Vec<(usize, usize, u8)> {
        let random = &mut self.random;
        (0..random.usize(1..3))
            .map(|_| (if random.u8(..3) > 0 { self.hot } else { random.usize(..4) }, random.usize(..2), random.u8(..3)))
            .collect()
    }

    fn revert(&self, commit: usize) -> Vec<(usize, usize, u8)> {
        let [old, new] = [commit - 1, commit].map(|at| self.world.borrow().commits[at].tree);
        (0..4)
            .flat_map(|stack| {
                (0..2)
                    .filter(move |slot| old[stack][*slot] != new[stack][*slot])
                    .map(move |slot| (stack, slot, old[stack][slot]))
            })
            .collect()
    }

    fn preview(&mut self, pull: usize, writer: Writer) {
        let world = self.world.borrow();
        let (tip, job) = (
            world.tip(),
            Job::Preview {
                pull,
                head: world.pulls[pull].head,
                tree: world.with_edits(&world.pulls[pull].edits),
                writer,
            },
        );
        drop(world);
        self.start(tip, job);
    }

    fn approve(&self, pull: usize) {
        let mut world = self.world.borrow_mut();
        world.pulls[pull].approval = Some(Approval { by: "maintainer".to_owned(), at: world.now() });
    }

    fn merge(&mut self, pull: usize) {
        if self.random.bool() {
            self.approve(pull);
        }
        let mut world = self.world.borrow_mut();
        let edits = world.pulls[pull].edits.clone();
        world.pulls[pull].merged = Some(land(&mut world, &edits, Some(pull)));
        drop(world);
        // A queue lands several in one push.
        if self.random.u8(..8) > 0 {
            self.push();
        }
    }

    fn push(&mut self) {
        let (before, commit) = (self.pushes.last().map_or(0, |(_, after)| *after), self.world.borrow().tip());
        self.pushes.push((before, commit));
        let dropped = self.random.u8(..7) == 0;
        if !dropped {
            self.start(commit, Job::Push { before });
        }
    }

    fn command(&mut self) {
        let world = self.world.borrow();
        let offer = self.random.choice(&world.offered[world.offered.len().saturating_sub(2)..]).copied();
        let (Some((stack, code, diff)), Some(pull), tip) =
            (offer, world.commits.iter().rev().find_map(|commit| commit.pull), world.tip())
        else {
            return;
        };
        drop(world);
        let by = if self.random.u8(..5) == 0 { "outsider" } else { "maintainer" };
        self.start(
            tip,
            Job::Command { pull, by, command: Command::deploying(&STACKS[stack].into(), code, Refresh::Off), diff },
        );
    }

    /// A run starts late now and then, and one in eight crashes if it lasts long enough.
    fn start(&mut self, commit: usize, job: Job) {
        let lifetime = Duration::from_millis(if self.random.u8(..8) == 0 {
            self.random.u64(..15_000)
        } else {
            u64::from(u32::MAX)
        });
        let world = self.world.clone();
        self.runs.spawn_local(async move {
            delay(&world, 1000).await;
            if tokio::time::timeout(lifetime, perform(&world, commit, job)).await.is_err() {
                world.borrow_mut().events.push("crashed");
                world.borrow_mut().tell(format!("a run of c{commit} crashes"));
            }
        });
    }
}

async fn perform(world: &RefCell<World>, commit: usize, job: Job) -> RunResult {
    world.borrow_mut().tell(format!("a run of c{commit} starts: {job:?}"));
    let (tree, head, writer) = match job {
        Job::Preview { tree, head, writer, .. } => (tree, head, writer),
        _ => (world.borrow().commits[commit].tree, 0, Writer::Us),
    };
    let confirmed = match &job {
        Job::Command { by: "maintainer", command, diff, .. } => Some((index(&command.target().stack_id), *diff)),
        _ => None,
    };
    let tool = Tool { world, tree, commit, confirmed, plans: RefCell::default() };
    let hub = Hub { tool: &tool, writer, head, own_mark: Cell::new(MarkId(u64::MAX)) };
    let (scope, log, byline, commit_name) =
        (Scope::default(), Log::new(Style::Silent), Byline::default(), name(commit));
    let run = Run {
        project: &PROJECT.with(Rc::clone),
        scope: &scope,
        engine: &tool,
        log: &log,
        byline: &byline,
        concurrency: 2,
        key_id: None,
        dry_run: false,
    };
    let branch_run = BranchRun { run: &run, github: &hub, branch: "main", commit: &commit_name };
    let result = match job {
        Job::Preview { pull, .. } => {
            let pull = sluiceway::core::review::Pull {
                head: format!("h{head}").as_str().into(),
                ..super::github::pull(&world.borrow(), pull)
            };
            let open = OpenPull {
                pull,
                base_commit: name(commit),
                changed_files: None,
                in_public_repository: false,
                by_dependabot: false,
            };
            return review::run(&run, Subject::Pull(branch_run, &open), &BTreeSet::new(), Previewer::ThisRun).await;
        }
        Job::Drift => return drift::run(&run, Some(branch_run), &BTreeSet::new(), Previewer::ThisRun).await,
        Job::Push { before } => {
            merge::run(branch_run, &Push::Commits { before: Some(name(before)), forced: false }, Attempt::First).await
        }
        Job::Command { pull, by, command, .. } => {
            let thread = Thread::Pull(PullNumber(pull as u64));
            let origin = confirm::Origin::Comment { thread, id: 0, on_drift_issue: false };
            confirm::run(branch_run, &confirm::Confirmation { commands: vec![command], by: by.to_owned(), origin })
                .await
        }
    };
    let mut world = world.borrow_mut();
    for outcome in &result.outcomes {
        let stack = index(&outcome.id);
        world
            .events
            .extend(std::iter::once(outcome.state.word()).chain(outcome.overlapped.as_ref().map(|_| "overlapped")));
        world.offered.extend(outcome.way_forward().map(|code| (stack, code, tool.plans.borrow()[&stack].0)));
    }
    let states: Vec<String> =
        result.outcomes.iter().map(|outcome| format!("{}={}", outcome.id, outcome.state.word())).collect();
    world.tell(format!("a run of c{commit} ends: {states:?} {:?}", result.faults));
    result
}

//! One job of the workflow, through the real commands.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
};

use sluiceway::{
    commands::{
        BranchRun, Run, RunResult,
        deploy::{self, Attempt, DeployJob, Push, Request, Tools, comment::CommandComment, utility::UtilityRun},
        preview::Previewer,
        review::{self, OpenPull, Subject},
    },
    core::{
        comment_commands::{self, Direction, FreezeCommand, UtilityCommand},
        diff::{DiffHash, Refresh},
        ids::{JobId, PullNumber},
        review::Pull,
        stack::Scope,
        state::State,
    },
    github::Thread,
    log::{Log, Style},
    render::{Byline, Medium},
};

use super::{
    github::{self, Hub, Writer, head_name, name},
    stacks::index,
    tool::Tool,
    tree::Tree,
    world::{Command, Offer, Rule, World},
};

#[derive(Debug, Clone)]
pub struct Job {
    /// A second attempt has the number of the first.
    pub number: u64,
    pub attempt: Attempt,
    pub commit: usize,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub enum Kind {
    Preview {
        pull: usize,
        head: usize,
        writer: Writer,
    },
    Push {
        before: usize,
        by: &'static str,
    },
    /// It is asked for on the dashboard, so it is about every stack.
    Status,
    /// An approver freezes or thaws all stacks.
    FreezeOrThaw(Direction),
    Resume,
    /// Without a pull request, it is a dispatch.
    Command {
        pull: Option<usize>,
        by: &'static str,
        offer: Offer,
    },
}

/// What the people who read a job's summary learn.
#[derive(Debug, Default)]
pub struct Seen {
    pub offers: Vec<Offer>,
    pub states: Vec<(usize, State)>,
    /// For each scope, the summary or the answer to `status`.
    pub texts: Vec<String>,
}

impl Job {
    pub fn at_the_tip(world: &mut World, kind: Kind) -> Self {
        Self { number: world.next_id(), attempt: Attempt::First, commit: world.tip, kind }
    }

    /// Runs the step of each scope in turn.
    pub async fn run(&self, world: &RefCell<World>, cancelled: &Cell<bool>) -> Seen {
        let (mut seen, scopes) = (Seen::default(), self.tree(&world.borrow()).layout.scopes());
        if let Kind::Command { by, offer, .. } = &self.kind {
            world.borrow_mut().commands.push(Command { by, offer: offer.clone(), id: self.number });
        }
        if let Kind::FreezeOrThaw(Direction::Thaw) = self.kind {
            let last_thaw = &mut world.borrow_mut().production.last_thaw;
            *last_thaw = self.number.max(*last_thaw);
        }
        for scope in scopes.iter() {
            if !cancelled.get() {
                self.step(world, scope, cancelled, &mut seen).await;
            }
        }
        seen
    }

    fn tree(&self, world: &World) -> Tree {
        match self.kind {
            Kind::Preview { pull, head, .. } => world.merged_into(self.commit, pull, head),
            _ => world.commits[self.commit].tree,
        }
    }

    async fn step(&self, world: &RefCell<World>, scope: &Scope, cancelled: &Cell<bool>, seen: &mut Seen) {
        world.borrow_mut().tell(format!("[{}] {self:?} starts", scope.name));
        let tree = self.tree(&world.borrow());
        let (project, began) = (tree.layout.project(), world.borrow_mut().next_id());
        let confirmed =
            if let Kind::Command { by, offer, .. } = &self.kind { Some((*by, offer.clone())) } else { None };
        let tool = Tool {
            world,
            tree,
            commit: self.commit,
            began,
            tip_at_start: world.borrow().tip,
            job: self.number,
            may_deploy: !matches!(self.kind, Kind::Preview { .. } | Kind::Status),
            confirmed,
            previews: RefCell::default(),
            planned: RefCell::default(),
            replayed: RefCell::default(),
            cancelled,
        };
        let (head, writer) =
            if let Kind::Preview { head, writer, .. } = self.kind { (head, writer) } else { (0, Writer::Us) };
        let hub =
            Hub { tool: &tool, scope, writer, head, own_marks: RefCell::default(), first_read: Default::default() };
        let (log, byline, commit) = (Log::new(Style::Silent), Byline::default(), name(self.commit));
        let run = Run {
            project: &project,
            scope,
            engine: &tool,
            log: &log,
            byline: &byline,
            concurrency: 2,
            key_id: None,
            dry_run: false,
            clock: &|| world.borrow().now(),
        };
        let result = self.call(world, BranchRun { run: &run, github: &hub, branch: "main", commit: &commit }).await;
        let kept = result.outcomes.iter().filter(|outcome| outcome.kept_from.is_some());
        world.borrow_mut().events.extend(kept.map(|_| "kept"));
        self.note_holds(&mut world.borrow_mut(), scope, &result);
        if tool.may_deploy {
            let summary = result.markdown(&run, Some(&commit), Medium::Summary);
            self.read(&result, &summary, &tool, seen);
            seen.texts.push(summary);
        } else if matches!(self.kind, Kind::Status) {
            seen.texts.push(world.borrow_mut().issue_comments.pop().unwrap().body);
        }
    }

    fn note_holds(&self, world: &mut World, scope: &Scope, result: &RunResult) {
        match self.kind {
            Kind::FreezeOrThaw(Direction::Freeze) if !result.is_fault() => {
                let confirmed = world.next_id();
                world.production.freezes.push((scope.name.clone(), self.number, confirmed));
                world.events.push("frozen");
            }
            Kind::Resume if result.outcomes.iter().any(|it| it.state() == State::Deployed) => {
                world.events.push("resumed")
            }
            _ => {}
        }
    }

    async fn call(&self, world: &RefCell<World>, branch_run: BranchRun<'_>) -> RunResult {
        let number = if world.borrow().lacks(Rule::SpentOnce) { 0 } else { self.number };
        let job = DeployJob { id: JobId::new(number.to_string()), attempt: self.attempt };
        match &self.kind {
            Kind::Preview { pull, head, .. } => {
                let open = OpenPull {
                    pull: Pull { head: head_name(*pull, *head), ..github::pull(&world.borrow(), *pull) },
                    base_commit: name(self.commit),
                    changed_files: None,
                    in_public_repository: false,
                    by_dependabot: false,
                    attempt: self.attempt,
                    files: branch_run.run.project.is_incremental.then(|| self.tree(&world.borrow()).files()),
                };
                review::run(
                    branch_run.run,
                    Subject::Pull(branch_run, &open),
                    &BTreeSet::new(),
                    Previewer::ThisRun,
                    Refresh::Off,
                )
                .await
            }
            Kind::Push { before, by } => {
                let push = Push::Commits { before: Some(name(*before)), by: (*by).to_owned() };
                deploy::run(Request::Push(branch_run, &job, &push), Tools::InThisJob).await
            }
            Kind::Resume => deploy::run(Request::Resume(branch_run, &job), Tools::InThisJob).await,
            Kind::FreezeOrThaw(direction) => {
                let (thread, by) = (Thread::Issue(0), "cat".to_owned());
                let comment = CommandComment { thread, id: self.number, by, on_our_issue: true };
                let command = FreezeCommand { direction: *direction, globs: vec!["**".into()], reason: String::new() };
                deploy::run(Request::FreezeOrThaw(branch_run, &job, &comment, &command), Tools::InThisJob).await
            }
            Kind::Status => {
                let (thread, by) = (Thread::Issue(0), "ann".to_owned());
                let comment = CommandComment { thread, id: self.number, by, on_our_issue: true };
                UtilityRun { branch_run, job: &job, comment: &comment }
                    .run(&[UtilityCommand::Status], Tools::InThisJob)
                    .await
            }
            Kind::Command { pull: None, by, offer } => {
                deploy::run(Request::Dispatch(branch_run, &job, by, offer.line.target()), Tools::InThisJob).await
            }
            Kind::Command { pull: Some(pull), by, offer } => {
                let thread = Thread::Pull(PullNumber(*pull as u64));
                let comment = CommandComment { thread, id: self.number, by: (*by).to_owned(), on_our_issue: false };
                deploy::run(
                    Request::Comment(branch_run, &job, &comment, std::slice::from_ref(&offer.line)),
                    Tools::InThisJob,
                )
                .await
            }
        }
    }

    /// Takes the lines from the text that people read, as they would.
    fn read(&self, result: &RunResult, summary: &str, tool: &Tool<'_>, seen: &mut Seen) {
        let world = &mut *tool.world.borrow_mut();
        for line in summary.lines().filter(|line| line.starts_with("/sluiceway ")) {
            let line = comment_commands::deploy::parse(line).unwrap().remove(0);
            let (stack, previews) = (index(&line.target().stack_id), tool.previews.borrow());
            let is_of_the_line = |(of, code, _): &&(usize, DiffHash, _)| (*of, *code) == (stack, line.target().hash);
            // The second line under a refusal accepts any values, so it stands for no one diff.
            let Some(&(.., diff)) = previews.iter().rfind(is_of_the_line) else { continue };
            world.events.extend(line.refresh().is_on().then_some("repair line"));
            let offer = Offer { line, stack, diff };
            world.offers.push(offer.clone());
            seen.offers.push(offer);
        }
        // The refusal of a freeze or a thaw names its glob in the place of a stack.
        for outcome in result.outcomes.iter().filter(|outcome| outcome.id != "**") {
            world.events.push(outcome.state().word());
            if matches!(self.kind, Kind::Push { .. }) && outcome.state().is_unresolved() && !outcome.carried {
                world.refused.extend(&outcome.pulls);
            }
            seen.states.push((index(&outcome.id), outcome.state()));
        }
        if world.is_watched && std::env::var_os("SIMULATED_TEXTS").is_some() {
            world.tell(summary.to_owned());
        }
        let states: Vec<String> =
            result.outcomes.iter().map(|outcome| format!("{}={}", outcome.id, outcome.state().word())).collect();
        let faults: Vec<String> = result.faults.iter().map(ToString::to_string).collect();
        world.tell(format!("job {} ends: {states:?} {faults:?}", self.number));
    }
}

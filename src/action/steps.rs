//! Sets up the project, the tools and GitHub, and runs the chosen mode.

use tokio_util::sync::CancellationToken;

use super::{
    event::Proposal,
    inputs::{Inputs, Mode},
    job::Job,
    outputs::StepResult,
    task::Work,
};
use crate::{
    commands::{
        Run, RunResult,
        check::Check,
        deploy::{
            BranchRun,
            confirm::{self, Origin},
            merge,
        },
        drift, notes, preview,
        review::{self, Subject},
        shards::Shards,
    },
    core::{
        diff::{fingerprint::FingerprintMode, preview::Refresh},
        gate::outcome::Outcome,
        ids::StackId,
        limits,
        stack::{
            Stack,
            claims::{Changed, Claim},
            scope::Scope,
        },
        state::State,
        text::count,
    },
    engine::Toolbox,
    error::Error,
    github::{self, Client, Files, GitHub},
    log::{Level, Log},
    project::Project,
    render::{
        Byline, Medium, escape,
        result::{Kind, ShardInfo},
        review::{Notes, Previews},
        words::Markup,
    },
};

struct Step<'a> {
    job: &'a Job,
    inputs: &'a Inputs,
    project: &'a Project,
    run: Run<'a>,
    client: Client,
    /// In `mode: report`, the previews that other jobs made.
    shards: Option<Shards>,
}

pub async fn perform(
    job: &Job,
    inputs: &Inputs,
    work: Work,
    log: &Log,
    stop: CancellationToken,
) -> Result<StepResult, Error> {
    let project = open(job, inputs)?;
    let fingerprint_mode = match &inputs.key {
        Some(key) => FingerprintMode::Keyed(key.clone()),
        None if job.event.private => FingerprintMode::Unkeyed,
        None => FingerprintMode::Off,
    };
    let head = if let Work::Review(proposal) = &work { proposal.pull.head.clone() } else { job.commit.clone() };
    let shards = (inputs.mode == Mode::Report)
        .then(|| Shards::read(&job.workspace, &inputs.shard_results, &inputs.scope, &head));
    let key_id = shards.as_ref().map_or_else(|| fingerprint_mode.key_id(), |shards| shards.key_id);
    let engine = Toolbox::new(&project, inputs.options.clone(), fingerprint_mode, log, stop.clone());
    let byline = Byline { scope: inputs.scope.name.clone(), run_url: job.run_url.clone() };
    let run = Run {
        catalog: &project.catalog,
        scope: &inputs.scope,
        engine: &engine,
        log,
        byline: &byline,
        concurrency: inputs.concurrency,
        key_id,
        dry_run: inputs.dry_run,
    };
    let (kind, result) =
        Step { job, inputs, project: &project, run, client: job.client(inputs, stop)?, shards }.perform(work).await?;
    let shard = inputs.shard.map(|shard| ShardInfo {
        shard: shard.to_string(),
        head,
        scope: inputs.scope.name.clone(),
        key_id,
    });
    Ok(StepResult { shard, result, ..StepResult::empty(kind) })
}

fn open(job: &Job, inputs: &Inputs) -> Result<Project, Error> {
    let project = Project::open(&job.workspace)?;
    if project.catalog.within(&inputs.scope).next().is_none() {
        return Err(Error::Usage("The `stacks` input matches no stack. Its globs are over ids such as `infra/net:prod`; `sluiceway check` lists them.".to_owned()));
    }
    Ok(project)
}

pub fn check(job: &Job, inputs: &Inputs, log: &Log) -> Result<StepResult, Error> {
    let project = open(job, inputs)?;
    let check = Check::new(&project, &inputs.scope);
    let lines = check.lines();
    lines.iter().for_each(|line| log.say(line));
    check.warnings.iter().for_each(|warning| log.annotate(Level::Warning, warning, None));
    let summary = format!("**Sluiceway:** {}\n", escape::sentence(lines.last().map_or("", String::as_str)));
    let listed = check.stacks.iter().map(|stack| (stack.stack_id.to_owned(), stack.tool.to_owned())).collect();
    Ok(StepResult { listed, result: RunResult { summary, ..RunResult::default() }, ..StepResult::empty(Kind::Check) })
}

impl Step<'_> {
    async fn perform(mut self, work: Work) -> Result<(Kind, RunResult), Error> {
        let branch = self.job.deploy_branch(self.inputs)?;
        let work = match (work, self.shards.as_ref().and_then(|shards| shards.kind)) {
            (Work::PreviewAll, Some(Kind::Drift)) => Work::Drift,
            (Work::Drift, Some(Kind::Preview)) => Work::PreviewAll,
            (work, _) => work,
        };
        let branch_run = self.branch_run(&branch);
        Ok(match work {
            Work::PreviewAll => (Kind::Preview, self.preview_all().await),
            Work::Review(proposal) => {
                (Kind::Preview, self.review(&proposal, &branch).await.unwrap_or_else(|error| RunResult::failed(&error)))
            }
            Work::Drift => (Kind::Drift, self.drift(&branch).await),
            Work::Merge(push) => (Kind::Deploy, merge::run(branch_run, &push, self.job.rerun).await),
            Work::Refuse(origin, why) => (Kind::Deploy, confirm::refuse(branch_run, origin, &why).await),
            Work::Confirm(confirmation) => {
                let mut result = confirm::run(branch_run, &confirmation).await;
                let settled =
                    result.outcomes.iter().any(|outcome| matches!(outcome.state, State::Deployed | State::InSync));
                if settled
                    && !self.run.dry_run
                    && matches!(confirmation.origin, Origin::Comment { on_drift_issue: true, .. })
                {
                    result.wrote(drift::recheck(&self.run, &self.client, &self.job.commit).await.map(|()| None));
                }
                (Kind::Deploy, result)
            }
        })
    }

    fn branch_run<'s>(&'s self, branch: &'s str) -> BranchRun<'s> {
        BranchRun { run: &self.run, github: &self.client, branch, commit: &self.job.commit }
    }

    /// Previews the stacks, or this shard's share of them, or takes them from the shards.
    async fn previews(
        &mut self,
        stacks: &[&Stack],
        refresh: Refresh,
        elsewhere: &[StackId],
    ) -> (Vec<Outcome>, Vec<String>) {
        let (mut outcomes, errors) = match self.shards.take() {
            Some(shards) => shards.join(stacks),
            None => {
                let share = self.inputs.shard.map_or(stacks, |shard| shard.share(stacks));
                self.run.log.say(&format!(
                    "Previewing {}, {} at a time.",
                    count(share.len(), "stack"),
                    self.run.concurrency
                ));
                (preview::all(&self.run, share, refresh).await, Vec::new())
            }
        };
        // A shard cannot know whether a dependency in another shard has changes. The report decides.
        let beyond =
            stacks.iter().map(|stack| &stack.id).filter(|id| outcomes.iter().all(|outcome| outcome.id != **id));
        let elsewhere: Vec<StackId> = beyond.chain(elsewhere).cloned().collect();
        preview::mark_waiting(self.run.catalog, &mut outcomes, &elsewhere);
        (outcomes, errors)
    }

    fn summarised(&self, (outcomes, errors): (Vec<Outcome>, Vec<String>), notes: &Notes) -> RunResult {
        let previews = Previews {
            outcomes: &outcomes,
            catalog: Some(self.run.catalog),
            notes,
            commit: Some(&self.job.commit),
            for_merge: false,
            byline: self.run.byline,
        };
        RunResult { summary: previews.render(Medium::Summary), outcomes, errors, comment_url: None }
    }

    async fn preview_all(&mut self) -> RunResult {
        let stacks: Vec<&Stack> = self.run.catalog.within(self.run.scope).collect();
        let previews = self.previews(&stacks, Refresh::Off, &[]).await;
        self.summarised(previews, &Notes::default())
    }

    async fn drift(&mut self, branch: &str) -> RunResult {
        // Another branch's code would show as drift, with lines to copy that can never match.
        match self.branch_run(branch).ahead().await {
            Ok(ahead) if ahead.descends => {}
            Ok(_) => {
                return RunResult::failed(&format!(
                    "The checkout is not on the deploy branch. Check out `{branch}` for a drift check."
                ));
            }
            Err(error) => return RunResult::failed(&error),
        }
        let (outcomes, errors) = self.previews(&drift::covered(&self.run), Refresh::On, &[]).await;
        if self.inputs.shard.is_some() {
            return self.summarised((outcomes, errors), &Notes::default());
        }
        let mut result = drift::publish(&self.run, &self.client, &self.job.commit, outcomes).await;
        result.errors.extend(errors);
        result
    }

    async fn review(&mut self, proposal: &Proposal, branch: &str) -> github::Result<RunResult> {
        let (catalog, scope, pull) = (self.run.catalog, self.run.scope, &proposal.pull);
        let (changed, notes) = self.read_change(proposal).await?;
        let notes = Notes {
            other_branch: (pull.target != branch).then(|| pull.target.clone()),
            values_uncovered: self.run.key_id.is_none() && !self.job.event.private,
            keyed: self.run.key_id.is_some(),
            dependabot: self.job.is_dependabots(),
            ..notes
        };
        notes.warnings(Markup::Plain).iter().for_each(|warning| self.run.log.annotate(Level::Warning, warning, None));
        if let Some(why) = notes.claims.values().max().and_then(|claim| Markup::Plain.claim(claim, false)) {
            self.run.log.say(&format!("Stacks are previewed because {why}."));
        }
        let mut others = catalog.claims(&changed, &Scope::default());
        others.retain(|id, claim| !scope.holds(id) && Claim::is_direct(claim));
        let stacks: Vec<&Stack> = notes.claims.keys().filter_map(|id| catalog.get(id)).collect();
        let (outcomes, errors) = self.previews(&stacks, Refresh::Off, &others.into_keys().collect::<Vec<_>>()).await;
        if self.inputs.shard.is_some() {
            return Ok(self.summarised((outcomes, errors), &notes));
        }
        let mut result = review::publish(
            &self.run,
            &self.client,
            Subject { number: pull.number, head: &pull.head },
            outcomes,
            &notes,
        )
        .await;
        result.errors.extend(errors);
        Ok(result)
    }

    async fn read_change(&self, proposal: &Proposal) -> github::Result<(Changed, Notes)> {
        let mut files = match proposal.changed_files {
            Some(number) if number > limits::PULL_FILES => Files::default(),
            _ => self.client.files(proposal.pull.number).await?,
        };
        files.incomplete |= proposal.changed_files.is_some_and(|number| number > files.changes.len());
        let earlier_config = match notes::rewritten_config(&files.changes).filter(|_| self.inputs.shard.is_none()) {
            Some(file) => self.client.text_at(&proposal.base_commit, file).await?.map(|text| (file.to_owned(), text)),
            None => None,
        };
        let changed = files.changed();
        let notes = notes::of_change(self.project, self.run.scope, &files.changes, &changed, earlier_config);
        Ok((changed, notes))
    }
}

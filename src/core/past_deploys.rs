//! Every deploy that a log tells of, for `sluiceway history`.

use jiff::Timestamp;

use super::{
    ids::{CommitId, JobId, StackId},
    ledger::{ApplyEnding, Audit, Event, Ledger, LogRecord, PreviewedAt, StackEvent},
};

#[derive(Debug, Clone)]
pub struct PastDeploy {
    /// When it began.
    pub time: Timestamp,
    pub scope: String,
    pub stack: StackId,
    /// The id that the stack has today, as far as its scope has seen it renamed.
    pub stack_today: StackId,
    pub commit: CommitId,
    pub job: Option<JobId>,
    pub ending: PastEnding,
    /// The records of older releases lack parts of it.
    pub audit: Audit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, derive_more::Display)]
pub enum PastEnding {
    #[display("deployed")]
    Deployed,
    /// The apply was complete, and then one of the `afterDeploy` steps failed.
    #[display("steps-failed")]
    StepsFailed,
    #[display("failed")]
    Failed,
    #[display("not-started")]
    NotStarted,
    /// It is still running, or its job died.
    #[display("unknown")]
    Unknown,
}

/// Replays a scope's whole log, whose records must be sorted by id. Gives the deploys, oldest first.
pub fn in_log(scope: &str, records: &[LogRecord]) -> Vec<PastDeploy> {
    let Some(first) = records.iter().find_map(|record| record.batch()?.snapshot.as_ref()) else { return Vec::new() };
    let mut replay = Replay { scope, ledger: first.ledger.clone(), deploys: Vec::new() };
    for record in records {
        let Some(batch) = record.batch() else { continue };
        let is_after_snapshot = record.id > first.through;
        let mut ended = Vec::new();
        for event in &batch.events {
            match event {
                Event::Stack { id, event: StackEvent::ApplyBegan { job, seen, audit } } => {
                    replay.begin(record, id, job, *seen, audit.as_deref());
                }
                Event::Stack { id, event: StackEvent::ApplyEnded { job, result } } => {
                    ended.extend(replay.end(id, job, *result));
                }
                _ => {}
            }
            if is_after_snapshot {
                replay.ledger.apply(event, record.created_at);
            }
        }
        // The events that follow an ending in its record tell whether the steps have passed.
        ended.into_iter().for_each(|index| replay.note_steps(index));
    }
    let Replay { ledger, deploys, .. } = replay;
    deploys.into_iter().map(|it| PastDeploy { stack_today: ledger.id_today(&it.stack).clone(), ..it }).collect()
}

struct Replay<'a> {
    scope: &'a str,
    ledger: Ledger,
    deploys: Vec<PastDeploy>,
}

impl Replay<'_> {
    /// An older release stored no audit, but its ledger still tells whose changes the deploy had.
    fn begin(&mut self, record: &LogRecord, id: &StackId, job: &JobId, seen: PreviewedAt, audit: Option<&Audit>) {
        let from_ledger =
            || Audit { authorship: self.ledger.history(id).authorship_at(seen.position), ..Audit::default() };
        self.deploys.push(PastDeploy {
            time: record.created_at,
            scope: self.scope.to_owned(),
            stack: id.clone(),
            stack_today: id.clone(),
            commit: record.commit.clone(),
            job: Some(job.clone()),
            ending: PastEnding::Unknown,
            audit: audit.cloned().unwrap_or_else(from_ledger),
        });
    }

    /// Gives the index of the deploy that has ended.
    fn end(&mut self, id: &StackId, job: &JobId, result: ApplyEnding) -> Option<usize> {
        let is_open =
            |it: &PastDeploy| it.ending == PastEnding::Unknown && it.stack == *id && it.job.as_ref() == Some(job);
        // If an earlier attempt of the job died, its deploy has no ending, and the newest one is meant.
        let index = self.deploys.iter().rposition(is_open)?;
        self.deploys[index].ending = match result {
            ApplyEnding::Deployed { .. } => PastEnding::Deployed,
            ApplyEnding::Failed => PastEnding::Failed,
            ApplyEnding::NothingChanged => PastEnding::NotStarted,
        };
        Some(index)
    }

    fn note_steps(&mut self, index: usize) {
        let deploy = &mut self.deploys[index];
        let history = self.ledger.history(self.ledger.id_today(&deploy.stack));
        let has_steps_left = deploy.job.as_ref().is_some_and(|job| !history.steps_covered_by(job).is_empty());
        if deploy.ending == PastEnding::Deployed && has_steps_left {
            deploy.ending = PastEnding::StepsFailed;
        }
    }
}

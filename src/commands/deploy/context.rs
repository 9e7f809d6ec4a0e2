//! What the stacks of one deploy run share.

use std::cell::RefCell;

use super::{
    deployments::DeploymentTracker,
    holds::Holds,
    journal::Journal,
    request::{Request, Trigger},
    throttle::Throttle,
};
use crate::commands::{Run, fault::RunFault};
use crate::core::deploy::RunPosition;
use crate::core::failure::Failure;
use crate::core::gate::Hold;
use crate::core::ids::{CommitId, JobId, StackId};
use crate::core::ledger::{StackEvent, StackHistory};
use crate::core::stack::Stack;

pub struct Context<'a> {
    pub run: &'a Run<'a>,
    pub journal: &'a Journal<'a>,
    pub at: &'a RunPosition,
    pub job: JobId,
    /// The login of the person who gave the run's commands. It is empty where there is none.
    pub person: &'a str,
    /// The reason for an override.
    pub reason: &'a str,
    /// A run at a terminal has none.
    pub trigger: Option<Trigger<'a>>,
    pub throttle: Throttle,
    /// A run at a terminal leaves nothing on GitHub.
    pub deployments: Option<DeploymentTracker<'a>>,
    /// Nothing holds a deploy from a terminal.
    pub holds: Option<Holds<'a>>,
    /// Once it is set, no further stack can deploy, as when GitHub is down. They all fail with it.
    pub breakdown: RefCell<Option<Failure>>,
    /// The faults that change no stack's result.
    pub faults: RefCell<Vec<RunFault>>,
}

impl<'a> Context<'a> {
    pub fn new(request: Request<'a>, journal: &'a Journal<'a>, at: &'a RunPosition, stacks: usize) -> Self {
        let (run, trigger) = (request.run(), request.trigger());
        Self {
            run,
            journal,
            at,
            trigger,
            person: request.person(),
            reason: request.reason(),
            job: trigger.map_or_else(|| JobId::new("terminal"), |trigger| trigger.job.id.clone()),
            throttle: Throttle::new(stacks, run.concurrency),
            deployments: trigger.map(|trigger| DeploymentTracker::new(trigger.branch_run)),
            holds: trigger.map(|trigger| Holds::new(trigger.branch_run)),
            breakdown: RefCell::default(),
            faults: RefCell::default(),
        }
    }

    pub fn is_at_terminal(&self) -> bool {
        self.deployments.is_none()
    }

    /// What keeps the stack from deploying at this moment. The scopes of its sources must have been read.
    pub fn hold_of(&self, stack: &Stack) -> Option<Hold> {
        let mut stack = stack.clone();
        if let Some(newer) = self.at.at_tip.calendars.get(&stack.id) {
            stack.settings.calendar = newer.clone();
        }
        self.holds.as_ref()?.of(&stack, &self.journal.ledger(), self.at.position)
    }

    pub fn history(&self, id: &StackId) -> StackHistory {
        self.journal.ledger().history(id).clone()
    }

    /// The later commit whose run has taken the stack over.
    pub fn superseding(&self, id: &StackId) -> Option<CommitId> {
        self.at.superseding(&self.journal.ledger(), id).cloned()
    }

    /// The soak of the stacks that are promoted from this one begins now.
    pub fn begin_soak(&self, stack: &Stack) {
        self.record(
            &stack.id,
            Vec::from_iter(stack.is_promoted_from.then(|| StackEvent::SoakBegan { at: (self.run.clock)() })),
        );
    }

    pub fn record(&self, id: &StackId, events: Vec<StackEvent>) {
        self.journal.record(events.into_iter().map(|event| event.of(id)));
    }

    pub fn note_fault(&self, result: Result<(), impl Into<RunFault>>) {
        self.faults.borrow_mut().extend(result.err().map(Into::into));
    }
}

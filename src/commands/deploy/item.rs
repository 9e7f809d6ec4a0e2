//! A stack's part in a rollout.

use super::landed::Landed;
use crate::core::{
    diff::{code::Code, preview::Refresh},
    gate::{Evidence, outcome::Source},
    ids::PullNumber,
    stack::Stack,
};

pub struct RolloutItem<'a> {
    pub stack: &'a Stack,
    pub role: Role<'a>,
    pub pulls: Vec<PullNumber>,
}

pub enum Role<'a> {
    /// It deploys by its reviews.
    Claimed(Vec<Evidence<'a>>),
    Confirmed {
        code: Code,
        refresh: Refresh,
    },
    /// It is only looked at. `excused`: a stack behind it is blocked through nobody's fault.
    Carried {
        excused: bool,
    },
    /// It is previewed only if a dependency deploys.
    Dependent,
}

impl<'a> RolloutItem<'a> {
    pub(super) fn claimed(stack: &'a Stack, landed: &'a [Landed]) -> Self {
        let evidence: Vec<(&Landed, Evidence<'a>)> = landed
            .iter()
            .filter_map(|one| Some((one, one.evidence(&stack.id, stack.settings.require_approval)?)))
            .collect();
        // A pull request that only caused a full scan hears of the stack only if no other is to blame.
        let is_close = |(one, evidence): &(&Landed, Evidence<'_>)| evidence.direct || one.showed(&stack.id);
        let any_close = evidence.iter().any(is_close);
        let pulls =
            evidence.iter().filter(|pair| !any_close || is_close(pair)).filter_map(|(one, _)| match one.source {
                Source::Pull(number) => Some(number),
                Source::Commit(_) => None,
            });
        Self {
            stack,
            pulls: pulls.collect(),
            role: Role::Claimed(evidence.into_iter().map(|(_, evidence)| evidence).collect()),
        }
    }

    pub(super) fn may_deploy(&self) -> bool {
        matches!(self.role, Role::Claimed(_) | Role::Confirmed { .. })
    }
}

//! What keeps a stack from deploying for now, whatever its diff: a freeze, a closed window, or a promotion.

use std::collections::BTreeMap;

use jiff::{Timestamp, ZonedDateTime};

use crate::core::ids::StackId;
use crate::core::ledger::{Freeze, Freezes, Position, StackHistory};
use crate::core::stack::Stack;
use crate::core::state::State;

/// The sources of promotions that are up to date, each with the time at which its soak began, if it has one.
pub type ReadySources = BTreeMap<StackId, Option<Timestamp>>;

/// `until` is the earliest time at which nothing in the stack's config stops it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hold {
    /// People have frozen the stack with these commands, oldest first.
    Frozen(Vec<Freeze>),
    /// This source of its promotion is not up to date.
    Unpromoted(StackId),
    PlannedFreeze {
        reason: Option<String>,
        /// The freeze itself may end before `until`.
        ends: Timestamp,
        until: ZonedDateTime,
    },
    OutsideWindows {
        until: ZonedDateTime,
    },
    Soak {
        source: StackId,
        until: ZonedDateTime,
    },
}

impl Hold {
    /// If several things hold the stack, this gives the one that is hardest to get past.
    pub fn of(stack: &Stack, freezes: &Freezes, ready: &ReadySources, now: Timestamp) -> Option<Self> {
        let (settings, calendar) = (&stack.settings, &stack.settings.calendar);
        let commanded = Vec::from_iter(freezes.of(&stack.id).cloned());
        if !commanded.is_empty() {
            return Some(Self::Frozen(commanded));
        }
        if let Some(source) = settings.promote_from.iter().find(|source| !ready.contains_key(*source)) {
            return Some(Self::Unpromoted(source.clone()));
        }
        let soak_ends =
            settings.promote_from.iter().filter_map(|id| Some((ready[id]?.checked_add(settings.soak).ok()?, id)));
        let soak = soak_ends.max().filter(|(end, _)| *end > now && !settings.soak.is_zero());
        let until = || calendar.local(calendar.opens_at(soak.map_or(now, |(end, _)| end)));
        match calendar.freeze_at(now) {
            Some(freeze) => {
                Some(Self::PlannedFreeze { reason: freeze.reason.clone(), ends: freeze.until, until: until() })
            }
            None if !calendar.is_in_window(now) => Some(Self::OutsideWindows { until: until() }),
            None => soak.map(|(_, source)| Self::Soak { source: source.clone(), until: until() }),
        }
    }

    /// The same for a stack whose promotion has been checked already.
    pub fn apart_from_promotion(stack: &Stack, freezes: &Freezes, now: Timestamp) -> Option<Self> {
        Self::of(stack, freezes, &stack.settings.promote_from.iter().map(|id| (id.clone(), None)).collect(), now)
    }

    /// A deploy command cuts a soak short. Only an override gets past the others.
    pub fn stops_commands(&self) -> bool {
        !matches!(self, Self::Soak { .. })
    }

    pub fn state(&self) -> State {
        if matches!(self, Self::Unpromoted(_)) { State::Blocked } else { State::Held }
    }
}

/// Gives `None` if the source has an undeployed change, an unfinished step or a state in doubt.
pub fn ready_source(id: &StackId, history: &StackHistory, position: Position) -> Option<(StackId, Option<Timestamp>)> {
    let is_ready = !history.is_behind_at(position) && !history.recheck && !history.has_unchecked_doubt();
    is_ready.then(|| (id.clone(), history.soak_start()))
}

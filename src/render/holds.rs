//! The sentences about freezes, deploy windows and promotions.

use std::collections::BTreeSet;

use jiff::ZonedDateTime;

use super::words::Number;
use crate::core::comment_commands::Direction;
use crate::core::gate::Hold;
use crate::core::ids::StackId;
use crate::core::ledger::{Freeze, Freezes, Override};
use crate::core::markup::{MOST_NAMES, Markup, listed};
use crate::core::stack::Stack;

/// "2030-01-05 09:00 (Europe/Berlin)". The seconds are there only if they are not zero.
pub fn time(time: &ZonedDateTime) -> String {
    let format = if time.second() == 0 { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d %H:%M:%S" };
    format!("{} ({})", time.strftime(format), time.time_zone().iana_name().unwrap_or("UTC"))
}

impl Markup {
    /// These words follow "is" or "are", and say what holds a stack and until when.
    pub fn hold(self, hold: &Hold) -> String {
        match hold {
            Hold::Frozen(freezes) => {
                let named = || freezes.iter().take(MOST_NAMES);
                let people = named().map(|it| format!("by {}{}", self.name(&it.by), self.reason(&it.reason)));
                let globs = BTreeSet::from_iter(named().map(|it| &it.glob));
                let thaws = globs.into_iter().map(|glob| self.name(&format!("/sluiceway thaw {glob}")));
                format!("frozen {}, until a thaw: {}", listed(people.collect()), listed(thaws.collect()))
            }
            Hold::Unpromoted(source) => {
                format!(
                    "waiting for {}, from which it is promoted, to be up to date with this commit and to pass the `afterDeploy` steps",
                    self.name(source)
                )
            }
            Hold::PlannedFreeze { reason, ends, until } => {
                let later = ", because a closed window, a soak or another freeze follows this freeze";
                let later = if until.timestamp() > *ends { later } else { "" };
                format!(
                    "in a freeze{}, and cannot deploy before {}{later}",
                    self.reason(reason.as_deref().unwrap_or_default()),
                    time(until)
                )
            }
            Hold::OutsideWindows { until } => {
                format!("outside the `deployWindows`, and cannot deploy before {}", time(until))
            }
            Hold::Soak { source, until } => {
                format!("waiting while {} soaks, and cannot deploy before {}", self.name(source), time(until))
            }
        }
    }

    /// Why a diff that is accepted has not deployed, and what becomes of it.
    pub fn on_hold(self, hold: &Hold, is_commanded: bool) -> String {
        let afterwards = match hold {
            _ if is_commanded => {
                "A deploy command cannot bypass this hold. When the hold has ended, post the command again if the stack has not deployed by then."
            }
            Hold::Frozen(_) => "Its review stays valid, and the thaw retries the deploy.",
            Hold::Unpromoted(_) => "It keeps its review, and goes through the gate again afterwards.",
            Hold::Soak { .. } => {
                "Its review stays valid. The first merge or `mode: resume` job after that time retries the deploy. The deploy command cuts the soak short."
            }
            _ => "Its review stays valid. The first merge or `mode: resume` job after that time retries the deploy.",
        };
        format!("It is {}. {afterwards}", self.hold(hold))
    }

    /// Says which of the stacks a freeze stops.
    pub fn freeze<'s>(self, freeze: &Freeze, stacks: impl Iterator<Item = &'s Stack>) -> String {
        let covers = freeze.coverage();
        let ids = Vec::from_iter(stacks.map(|stack| &stack.id).filter(|id| covers(id)));
        let subject = match ids.len() {
            0 => format!("Any new stack that matches {} is", self.name(&freeze.glob)),
            1 => format!("{} is", self.names(&ids)),
            _ => format!("{} are", self.names(&ids)),
        };
        format!("{subject} {}.", self.hold(&Hold::Frozen(vec![freeze.clone()])))
    }

    /// For the thawed stacks that have undeployed changes, and that the thaw has not retried.
    pub fn still_waiting(self, ids: &[StackId]) -> Option<String> {
        let rest = "undeployed changes that something else still stops. `/sluiceway status` says what that is.";
        (!ids.is_empty())
            .then(|| format!(" {} {} {rest}", self.names(ids), Number::of(ids.len()).pick(["has", "have"])))
    }

    pub fn overridden(self, Override { by, reason }: &Override) -> String {
        format!("{} overrode its guards{}", self.name(by), self.reason(reason))
    }

    /// What a `freeze` or a `thaw` has done, given the stacks that it has `thawed` and the freezes that are left.
    pub fn freeze_result(
        self,
        direction: Direction,
        thawed: &[StackId],
        freezes: &Freezes,
        stacks: &[&Stack],
    ) -> String {
        let lead = match direction {
            Direction::Freeze => "No further deploy of these stacks begins. One that is running goes on to its end.".to_owned(),
            Direction::Thaw if thawed.is_empty() => {
                "No stack is thawed. A thaw lifts only an earlier `freeze` command, and none of the `freezes` in the config.".to_owned()
            }
            Direction::Thaw if thawed.iter().any(|id| freezes.of(id).next().is_some()) => {
                format!("One freeze of {} is lifted, but another is still in force.", self.names(thawed))
            }
            Direction::Thaw => format!("The freeze of {} is lifted.", self.names(thawed)),
        };
        let left =
            freezes.all().iter().rev().take(MOST_NAMES).map(|freeze| self.freeze(freeze, stacks.iter().copied()));
        let left = left.collect::<Vec<_>>().join(" ");
        if direction == Direction::Freeze {
            format!("{left} {lead}")
        } else {
            format!("{lead} {left}").trim_end().to_owned()
        }
    }

    pub fn reason(self, reason: &str) -> String {
        if reason.is_empty() { String::new() } else { format!(" ({})", self.name(reason)) }
    }
}

//! When a stack may deploy: its freezes and its deploy windows.

use jiff::{
    SignedDuration, Timestamp, ZonedDateTime,
    civil::{Date, Weekday},
    tz::TimeZone,
};

pub const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Calendar {
    pub zone: TimeZone,
    pub freezes: Vec<PlannedFreeze>,
    /// Without any, the stack may deploy at all hours.
    pub windows: Vec<Window>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlannedFreeze {
    pub from: Timestamp,
    /// The first moment that is not frozen.
    pub until: Timestamp,
    pub reason: Option<String>,
}

/// The times are on the clock, counted from the midnight at which each of the days begins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Window {
    pub days: Vec<Weekday>,
    pub from: SignedDuration,
    /// It is more than a day if the window lasts past midnight.
    pub until: SignedDuration,
}

impl Default for Calendar {
    fn default() -> Self {
        Self { zone: TimeZone::UTC, freezes: Vec::new(), windows: Vec::new() }
    }
}

impl Calendar {
    pub fn is_empty(&self) -> bool {
        self.freezes.is_empty() && self.windows.is_empty()
    }

    pub fn freeze_at(&self, time: Timestamp) -> Option<&PlannedFreeze> {
        self.freezes.iter().find(|freeze| (freeze.from..freeze.until).contains(&time))
    }

    pub fn next_freeze(&self, time: Timestamp) -> Option<&PlannedFreeze> {
        self.freezes.iter().filter(|freeze| freeze.from > time).min_by_key(|freeze| freeze.from)
    }

    pub fn is_in_window(&self, time: Timestamp) -> bool {
        self.window_from(time) == time
    }

    /// The first moment from this one on at which the stack may deploy.
    pub fn opens_at(&self, time: Timestamp) -> Timestamp {
        let mut time = self.window_from(time);
        while let Some(freeze) = self.freeze_at(time) {
            time = self.window_from(freeze.until);
        }
        time
    }

    pub fn local(&self, time: Timestamp) -> ZonedDateTime {
        time.to_zoned_datetime(self.zone.clone())
    }

    /// The first moment from this one on that is inside a window.
    fn window_from(&self, time: Timestamp) -> Timestamp {
        let today = self.local(time).date();
        // Yesterday's window may last into today.
        let days = today.yesterday().unwrap_or(today).series(jiff::Span::new().days(1)).take(9);
        let spans = days.flat_map(|day| self.windows.iter().filter_map(move |window| self.span_on(day, window)));
        spans.filter(|(_, until)| *until > time).map(|(from, _)| from.max(time)).min().unwrap_or(time)
    }

    fn span_on(&self, day: Date, window: &Window) -> Option<(Timestamp, Timestamp)> {
        let at = |since_midnight| self.zone.to_timestamp(day.at(0, 0, 0, 0).checked_add(since_midnight).ok()?).ok();
        at(window.from).zip(at(window.until)).filter(|_| window.days.contains(&day.weekday()))
    }

    /// Whether this calendar may allow a deploy at a time at which the older one does not.
    pub fn is_laxer_than(&self, older: &Self) -> bool {
        let is_kept =
            |old: &PlannedFreeze| self.freezes.iter().any(|new| new.from <= old.from && new.until >= old.until);
        let is_inside = |new: &Window, old: &Window| {
            new.from >= old.from && new.until <= old.until && new.days.iter().all(|day| old.days.contains(day))
        };
        let keeps_windows = !self.windows.is_empty()
            && self.zone == older.zone
            && self.windows.iter().all(|new| older.windows.iter().any(|old| is_inside(new, old)));
        !older.freezes.iter().all(is_kept) || !(older.windows.is_empty() || keeps_windows)
    }
}

//! Reads `timeZone`, `freezes` and `deployWindows`.

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime, Weekday},
    tz::TimeZone,
};

use super::{
    fields::{BadField, Expected, Field, Fields, Located},
    keys,
};
use crate::core::stack::calendar::{Calendar, DAY, PlannedFreeze, Window};

pub fn read_zone(top: &mut Fields<'_, '_>) -> TimeZone {
    top.parsed("timeZone", Expected::TimeZone, |name| TimeZone::get(name).ok()).unwrap_or(TimeZone::UTC)
}

/// Freezes add up. A list of windows replaces an earlier one, because more windows would allow more.
pub fn apply(fields: &mut Fields<'_, '_>, calendar: &mut Calendar) {
    let freezes = each(fields, "freezes", keys::FREEZE, |item, line| freeze(item, line, &calendar.zone));
    calendar.freezes.extend(freezes);
    if fields.node("deployWindows").is_some() {
        calendar.windows = each(fields, "deployWindows", keys::WINDOW, window);
    }
}

fn each<T>(
    fields: &mut Fields<'_, '_>,
    key: &str,
    table: &[Field],
    read: impl Fn(&mut Fields<'_, '_>, usize) -> Option<T>,
) -> Vec<T> {
    fields.items(key).iter().filter_map(|item| read(&mut fields.item(key, item, table), item.line)).collect()
}

fn freeze(item: &mut Fields<'_, '_>, line: usize, zone: &TimeZone) -> Option<PlannedFreeze> {
    for missing in ["from", "to"].into_iter().filter(|key| item.node(key).is_none()).collect::<Vec<_>>() {
        item.problems.at(line, BadField::FreezeLacks(missing));
    }
    let from = item.parsed("from", Expected::Date, |text| moment(text, zone, Some));
    let until = item.parsed("to", Expected::Date, |text| moment(text, zone, |day| day.tomorrow().ok()));
    let freeze = PlannedFreeze { from: from?, until: until?, reason: item.text("reason").map(|it| it.text) };
    if freeze.until <= freeze.from {
        item.problems.at(line, BadField::FreezeEndsEarly);
    }
    Some(freeze)
}

/// For a date without a time, `day_to_begin` says which day's first moment it stands for.
pub fn moment(text: &str, zone: &TimeZone, day_to_begin: fn(Date) -> Option<Date>) -> Option<Timestamp> {
    let local = match text.contains([':', 'T', 't', ' ']) {
        true => text.parse::<DateTime>().ok(),
        false => day_to_begin(text.parse().ok()?).map(DateTime::from),
    };
    text.parse().ok().or_else(|| zone.to_timestamp(local?).ok())
}

fn window(item: &mut Fields<'_, '_>, line: usize) -> Option<Window> {
    let mut days = Vec::new();
    for Located { line, text } in item.texts("days") {
        days.extend(weekday(&text).ok_or_else(|| item.problems.at(line, BadField::WrongValue("days", Expected::Days))));
    }
    if item.node("days").is_none() {
        days.extend(Weekday::Monday.cycle_forward().take(7));
    }
    let from = item.parsed("from", Expected::TimeOfDay, time_of_day).unwrap_or_default();
    let to = item.parsed("to", Expected::TimeOfDay, time_of_day).unwrap_or(DAY);
    let until = if to < from { to + DAY } else { to };
    if from == until || item.node("days").is_some() && item.items("days").is_empty() {
        item.problems.at(line, BadField::EmptyWindow);
    }
    Some(Window { days, from, until })
}

/// Takes the whole name, or at least its first three letters.
fn weekday(text: &str) -> Option<Weekday> {
    let is_meant = |day: &Weekday| format!("{day:?}").to_ascii_lowercase().starts_with(&text.to_ascii_lowercase());
    Weekday::Monday.cycle_forward().take(7).find(is_meant).filter(|_| text.len() >= 3)
}

fn time_of_day(text: &str) -> Option<SignedDuration> {
    let (hours, minutes) = text.split_once(':').filter(|(_, minutes)| minutes.len() == 2)?;
    let (hours, minutes): (u8, u8) = (hours.parse().ok()?, minutes.parse().ok().filter(|minutes| *minutes < 60)?);
    Some(SignedDuration::from_mins(i64::from(hours) * 60 + i64::from(minutes))).filter(|time| *time <= DAY)
}

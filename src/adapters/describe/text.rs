//! Describes string values. We show a short string in full, and only the differences of a long one.

use std::time::Duration;

use serde_json::{Value, value::RawValue};
use similar::{ChangeTag, TextDiff};

use crate::config::data;
use crate::core::diff::{Line, LineKind};
use crate::core::limits;
use crate::core::text;

const SHORT_CHARACTERS: usize = 60;
const LINE_CHARACTERS: usize = 160;
const MAX_LINES: usize = 24;
const CONTEXT_LINES: usize = 2;
const CONTEXT_CHARACTERS: usize = 24;
/// After this time the diff stops looking for the shortest result. The result is still correct.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// Converts a string to JSON, if the string holds a map or a list as JSON or as multi-line YAML.
pub fn as_json(text: &str) -> Option<Box<RawValue>> {
    let value: Value = match text.trim_start() {
        text if text.len() > limits::YAML_BYTES || text.starts_with("#!") => return None,
        text if text.starts_with(['{', '[']) => serde_json::from_str(text).ok()?,
        _ if text.trim().contains('\n') && data::check_yaml(text).is_ok() => serde_yaml::from_str(text).ok()?,
        _ => return None,
    };
    serde_json::value::to_raw_value(&value).ok().filter(|_| value.is_object() || value.is_array())
}

pub fn whole(path: &str, text: &str, mark: LineKind) -> Line {
    let line = Line::new(path, mark);
    let sign = if mark == LineKind::Removed { ChangeTag::Delete } else { ChangeTag::Insert };
    let short = Some(text::shorten(text, LINE_CHARACTERS).into_owned());
    match mark {
        _ if text.trim_end().contains('\n') => {
            Line { text: bounded(text.lines().map(|one| (sign, one.to_owned()))), ..line }
        }
        LineKind::Removed => Line { old: short, ..line },
        _ => Line { new: short, ..line },
    }
}

pub fn changed(path: &str, old: &str, new: &str) -> Line {
    let line = Line::new(path, LineKind::Changed);
    if [old, new].iter().all(|text| text.chars().count() <= SHORT_CHARACTERS && !text.contains('\n')) {
        return Line { old: Some(old.to_owned()), new: Some(new.to_owned()), ..line };
    }
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
    let mut lines = Vec::new();
    for (number, group) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        lines.extend((number > 0).then(|| (ChangeTag::Equal, "…".to_owned())));
        for op in group {
            let changes: Vec<_> =
                diff.iter_changes(op).map(|change| (change.tag(), change.value().trim_end_matches('\n'))).collect();
            match changes[..] {
                [(ChangeTag::Delete, old), (ChangeTag::Insert, new)] => {
                    lines.extend([ChangeTag::Delete, ChangeTag::Insert].into_iter().zip(around(old, new)))
                }
                _ => lines.extend(changes.into_iter().map(|(tag, one)| (tag, one.to_owned()))),
            }
        }
    }
    Line { text: bounded(lines.into_iter()), ..line }
}

/// Shortens two long lines to the part that differs, with some context around it.
fn around(old: &str, new: &str) -> [String; 2] {
    let [old, new] = [old, new].map(|text| text.chars().collect::<Vec<_>>());
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(old, new)| old == new).count();
    let is_long = old.len().max(new.len()) > LINE_CHARACTERS / 2;
    let [start, end] = [start, end].map(|shared| if is_long { shared.saturating_sub(CONTEXT_CHARACTERS) } else { 0 });
    let dots = |cut: usize| if cut > 0 { "…" } else { "" };
    [old, new].map(|text| format!("{}{}{}", dots(start), String::from_iter(&text[start..text.len() - end]), dots(end)))
}

/// Shortens the lines and their number. Each starts with its tag, which prints as `-`, `+` or a space.
fn bounded(mut lines: impl Iterator<Item = (ChangeTag, String)>) -> Vec<String> {
    let first = lines.by_ref().take(MAX_LINES);
    let mut kept: Vec<String> =
        first.map(|(sign, one)| format!("{sign} {}", text::shorten(&one, LINE_CHARACTERS))).collect();
    let more = lines.count();
    kept.extend((more > 0).then(|| format!("  … {}", text::count(more, "more line"))));
    kept
}

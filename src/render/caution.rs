//! The warning that a reviewer must not miss.

use std::collections::BTreeMap;

use super::{escape, words::Markup};
use crate::core::{diff::Change, gate::outcome::Outcome, text::count};

const NAMED_DESTROYS: usize = 8;

/// The alert that names what is destroyed. `outcomes` are sorted with the most destroys first.
pub fn caution(outcomes: &[&Outcome]) -> Option<String> {
    let by_stack = outcomes.iter().filter_map(|outcome| {
        let destroys: Vec<&Change> =
            outcome.preview.as_ref()?.diff.changes().iter().filter(|change| change.destroys()).collect();
        (!destroys.is_empty()).then_some((escape::code(&outcome.id), destroys))
    });
    let by_stack: Vec<(String, Vec<&Change>)> = by_stack.collect();
    let total: usize = by_stack.iter().map(|(_, destroys)| destroys.len()).sum();
    let one = |id: &str, change: &Change| {
        let forced: Vec<&str> = change.replace_keys().take(3).collect();
        let by =
            if forced.is_empty() { String::new() } else { format!(", forced by {}", Markup::Markdown.names(&forced)) };
        format!("{id} {}s {} {}{by}", change.verb(), escape::code(&change.type_name), escape::code(&change.name))
    };
    let mut lines: Vec<String> = match total {
        0 => return None,
        1..=NAMED_DESTROYS => {
            by_stack.iter().flat_map(|(id, destroys)| destroys.iter().map(|change| one(id, change))).collect()
        }
        _ => by_stack
            .iter()
            .take(NAMED_DESTROYS)
            .map(|(id, destroys)| match destroys.as_slice() {
                [only] => one(id, only),
                _ => format!("{id} destroys {}", by_type(destroys)),
            })
            .collect(),
    };
    lines.extend(
        (by_stack.len() > NAMED_DESTROYS)
            .then(|| format!("and {}", count(by_stack.len() - NAMED_DESTROYS, "more stack"))),
    );
    let lead = format!("> [!CAUTION]\n> **{} would be destroyed.**", count(total, "object"));
    Some(match lines.as_slice() {
        [only] => format!("{lead} {only}.\n\n"),
        _ => format!("{lead}\n{}\n", lines.iter().map(|line| format!("> - {line}\n")).collect::<String>()),
    })
}

/// "40 `a`, 2 `b` and 3 more". The rarest types are named first: one database matters more than a hundred records.
fn by_type(changes: &[&Change]) -> String {
    let mut numbers: BTreeMap<&str, usize> = BTreeMap::new();
    changes.iter().for_each(|change| *numbers.entry(&change.type_name).or_default() += 1);
    let mut numbers: Vec<(usize, &str)> = numbers.into_iter().map(|(name, number)| (number, name)).collect();
    numbers.sort_unstable();
    let rest: usize = numbers.iter().skip(3).map(|(number, _)| number).sum();
    let named = numbers.iter().take(3).map(|(number, name)| format!("{number} × {}", escape::code(name)));
    named.chain((rest > 0).then(|| format!("{rest} more"))).collect::<Vec<_>>().join(", ")
}

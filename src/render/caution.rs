//! The alert at the top of a review that says which objects would be destroyed.

use std::collections::BTreeMap;

use crate::core::diff::Change;
use crate::core::escape;
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::text::count;

const NAMED_DESTROYS: usize = 8;

/// The alert that names what is destroyed. `outcomes` are sorted with the most destroys first.
pub fn caution(outcomes: &[&Outcome]) -> Option<String> {
    let by_stack = outcomes.iter().filter_map(|outcome| {
        let destroys: Vec<&Change> =
            outcome.preview()?.diff.changes().iter().filter(|change| change.destroys()).collect();
        (!destroys.is_empty()).then_some((escape::code(&outcome.id), destroys))
    });
    let by_stack: Vec<(String, Vec<&Change>)> = by_stack.collect();
    let total: usize = by_stack.iter().map(|(_, destroys)| destroys.len()).sum();
    if total == 0 {
        return None;
    }
    let mut lines = Vec::new();
    for (id, destroys) in by_stack.iter().take(NAMED_DESTROYS) {
        if total <= NAMED_DESTROYS || destroys.len() == 1 {
            lines.extend(destroys.iter().map(|change| one_destroy(id, change)));
        } else {
            lines.push(format!("{id} destroys {}", by_type(destroys)));
        }
    }
    if by_stack.len() > NAMED_DESTROYS {
        lines.push(format!("and {}", count(by_stack.len() - NAMED_DESTROYS, "more stack")));
    }
    let lead = format!("> [!CAUTION]\n> **{} would be destroyed.**", count(total, "object"));
    Some(match lines.as_slice() {
        [only] => format!("{lead} {only}.\n\n"),
        _ => format!("{lead}\n{}\n", lines.iter().map(|line| format!("> - {line}\n")).collect::<String>()),
    })
}

fn one_destroy(id: &str, change: &Change) -> String {
    let forced: Vec<&str> = change.replace_keys().take(3).collect();
    let by = if forced.is_empty() { String::new() } else { format!(", forced by {}", Markup::Markdown.names(&forced)) };
    format!("{id} {}s {} {}{by}", change.verb(), escape::code(&change.type_name), escape::code(&change.name))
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

//! Outcomes as text for a terminal.

use console::{Style, style};

use super::{
    escape,
    rows::{Detail, rows},
    words::{self, Markup},
};
use crate::core::{gate::outcome::Outcome, state::State};

pub fn outcomes(outcomes: &[Outcome]) -> String {
    let mut out = String::new();
    for outcome in outcomes {
        let colour = match outcome.state {
            State::InSync | State::Deployed => Style::new().green(),
            _ if outcome.is_fault() => Style::new().red(),
            _ => Style::new().yellow(),
        };
        let changed = outcome.preview.as_ref().filter(|_| outcome.has_changes());
        let facts = changed
            .map(|preview| format!("  {}  hash {}", words::tally(preview.diff.counts()), preview.code))
            .unwrap_or_default();
        out += &format!(
            "{}: {}{facts}\n",
            style(escape::visible(&outcome.id)).bold(),
            colour.apply_to(outcome.state.word())
        );
        if let Some(why) = Markup::Plain.why(outcome) {
            out += &format!("  {}\n", escape::visible(&why));
        }
        if outcome.state == State::InSync && outcome.changes_outputs() {
            out += &format!("  Only outputs change: {}.\n", Markup::Plain.outputs(outcome));
        }
        for (name, value) in &outcome.outputs {
            out += &format!("  {}\n", escape::visible(&format!("{name} = {value}")));
        }
        for notice in outcome.preview.iter().flat_map(|preview| &preview.notices) {
            out += &format!("  {}\n", style(escape::visible(&Markup::Plain.notice(notice))).yellow());
        }
        for line in changed.map(|preview| rows(preview, Detail::ALL).text).unwrap_or_default().lines() {
            let colour = match line.chars().next() {
                Some('+') => Style::new().green(),
                Some('-') => Style::new().red(),
                Some('!') => Style::new().yellow(),
                Some('#' | '@') => Style::new().cyan(),
                _ => Style::new(),
            };
            out += &format!("  {}\n", colour.apply_to(line));
        }
    }
    out
}

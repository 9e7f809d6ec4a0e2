//! Outcomes as text for a terminal.

use console::{Style, style};
use jiff::Timestamp;

use super::{
    rows::{Detail, rows},
    words,
};
use crate::core::escape;
use crate::core::ids::StackId;
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::stack::{DeployMode, Stack};
use crate::core::state::State;

pub fn outcomes(outcomes: &[Outcome]) -> String {
    let mut out = String::new();
    for outcome in outcomes {
        let colour = match outcome.state() {
            State::InSync | State::Deployed => Style::new().green(),
            _ if outcome.fails_run() => Style::new().red(),
            _ => Style::new().yellow(),
        };
        let changed = outcome.preview().filter(|_| outcome.has_changes());
        let facts = changed
            .map(|preview| format!("  {}  hash {}", words::tally(preview.diff.counts()), preview.hash))
            .unwrap_or_default();
        out += &format!(
            "{}: {}{facts}\n",
            style(escape::visible(&outcome.id)).bold(),
            colour.apply_to(outcome.state().word())
        );
        if let Some(why) = Markup::Plain.why(outcome) {
            out += &format!("  {}\n", escape::visible(&why));
        }
        if let Some(because) = outcome.preview().and_then(|preview| Markup::Plain.assumptions(preview)) {
            out += &format!("  Previewed with planned outputs, {}\n", escape::visible(&because));
        }
        if let Some(preview) = outcome.preview().filter(|it| outcome.state() == State::InSync && it.changes_outputs()) {
            out += &format!("  Only outputs change: {}.\n", Markup::Plain.outputs(preview));
        }
        for (name, value) in &outcome.outputs {
            out += &format!("  {}\n", escape::visible(&format!("{name} = {value}")));
        }
        for notice in outcome.notices() {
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

pub fn deploy_question(id: &StackId) -> String {
    format!("Deploy this diff to {}? Type yes to deploy.", Markup::Plain.name(id))
}

/// What a deploy from a terminal does that a deploy in the workflow would not.
pub fn deploy_warnings(stack: &Stack, uncommitted: &[String], now: Timestamp) -> Vec<String> {
    let (markup, settings) = (Markup::Plain, &stack.settings);
    let guards = [
        settings
            .require_approval
            .then(|| "`requireApproval`: Sluiceway has not checked that a second person has consented.".to_owned()),
        (!settings.approvers.is_empty()).then(|| "`approvers`: Sluiceway has not checked that you are one.".to_owned()),
        settings.calendar.freeze_at(now).map(|freeze| {
            format!(
                "`freezes`: the stack is in a freeze{}.",
                markup.reason(freeze.reason.as_deref().unwrap_or_default())
            )
        }),
        (!settings.calendar.is_in_window(now)).then(|| "`deployWindows`: no window is open now.".to_owned()),
        (!settings.promote_from.is_empty())
            .then(|| format!("`promoteFrom`: Sluiceway has not checked {}.", markup.names(&settings.promote_from))),
        (settings.deploy != DeployMode::OnMerge).then(|| {
            format!("`deploy: {}`: no command is posted on GitHub.", DeployMode::WORDS[settings.deploy as usize])
        }),
    ];
    let passed = guards.into_iter().flatten().map(|guard| format!("This deploy bypasses {guard}"));
    let files = (!uncommitted.is_empty()).then(|| {
        format!("These files are not committed, and the deploy uses them as they are: {}.", markup.names(uncommitted))
    });
    files.into_iter().chain(passed).collect()
}

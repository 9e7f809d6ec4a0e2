//! The dashboard: what needs a person, then every stack.

use std::collections::BTreeMap;

use super::{
    Medium,
    budget::{Page, Priority},
    report::{self, Report},
    result::RunKind,
    words::{self, subject},
};
use crate::core::dashboard::{Dashboard, Row};
use crate::core::escape;
use crate::core::ids::StackId;
use crate::core::markup::Markup;
use crate::core::state::State;

/// With more stacks than this, stacks with equal cells share a row.
const SINGLE_ROWS: usize = 300;
const NAMES_IN_A_ROW: usize = 50;
const UNSAVED: &str =
    " The state of a deploy could not be saved. Post `/sluiceway status` to learn how to restore it.\n";
const NO_REPAIR: &str = " The next drift check gives its diff and its repair command.\n";
const OUTDATED: &str = " The next drift check shows whether the deploy has mended that.\n";

pub fn title(scope: &str) -> String {
    let of_scope = if scope.is_empty() { String::new() } else { format!(" ({scope})") };
    format!("Sluiceway dashboard{of_scope}")
}

/// `fresh` has the stacks that need a person and that this run has previewed, so that their diffs can be shown.
pub fn body(dashboard: &Dashboard, fresh: &Report<'_>, kind: RunKind, medium: Medium) -> String {
    let needing: Vec<_> = dashboard.rows.iter().filter_map(|(id, row)| Some((id, row.need()?))).collect();
    let headline = match needing.len() {
        _ if dashboard.overflow > needing.len() => format!("up to {} stacks need attention", dashboard.overflow),
        0 => "nothing needs attention".to_owned(),
        number => format!("{} attention", subject(number, "stack", ["needs", "need"])),
    };
    let mut page = Page::default();
    page.text(Priority::Always, format!("### {}: {headline}\n\n", fresh.byline.name()));
    if dashboard.overflow > needing.len() {
        let text = "This issue cannot remember that many names, so some stacks below may only seem to be up to date. \
                    The result files of the last drift check and the last deploy list them.\n\n";
        page.text(Priority::Always, text.to_owned());
    }
    fresh.add_unresolved_stacks(&mut page, kind);
    for (id, need) in needing.into_iter().filter(|(id, _)| fresh.outcomes.iter().all(|outcome| outcome.id != **id)) {
        let how = need.command(id).map(|command| {
            format!(" The diff is in this issue's edit history. To deploy it, post:\n\n{}", report::fenced(&command))
        });
        let how = how.or_else(|| need.unsaved.then(|| UNSAVED.to_owned()));
        let how = how.or_else(|| need.is_outdated.then(|| OUTDATED.to_owned()));
        let is_drift = dashboard.rows[id].left.as_ref() != Some(need) && need.state == State::Pending;
        let how = how.or_else(|| is_drift.then(|| NO_REPAIR.to_owned()));
        let title = match dashboard.rows[id].left.as_ref() == Some(need) {
            true => words::state_with_verb(need.state),
            false if need.is_outdated => "differed from the code before its last deploy".to_owned(),
            false if need.state == State::Pending => "differs from the code".to_owned(),
            false => report::UNCHECKED.to_owned(),
        };
        let (id, how) = (escape::code(id), how.unwrap_or("\n".to_owned()));
        page.text(Priority::Warning, format!("#### {id} {title}\n\nThis result is from an earlier run.{how}\n"));
    }
    page.text(Priority::Always, "### All stacks\n\n".to_owned());
    page.table(
        "| Stack | State | Last deploy | Drift |\n|---|---|---|---|\n",
        rows(dashboard).into_iter().map(|row| (Priority::Listed, row)),
    );
    page.render(
        medium,
        &format!("Last updated by a run of commit {}.{}\n", fresh.commit.short(), fresh.byline.link("Run")),
    )
}

fn rows(dashboard: &Dashboard) -> Vec<String> {
    if dashboard.rows.len() <= SINGLE_ROWS {
        return dashboard.rows.iter().map(|(id, row)| format!("| {} | {} |\n", escape::cell(id), cells(row))).collect();
    }
    let mut alike: BTreeMap<String, Vec<&StackId>> = BTreeMap::new();
    dashboard.rows.iter().for_each(|(id, row)| alike.entry(cells(row)).or_default().push(id));
    let names = |ids: &[&StackId]| ids.iter().map(|id| escape::cell(id)).collect::<Vec<_>>().join(" ");
    let chunks = alike.iter().flat_map(|(cells, ids)| ids.chunks(NAMES_IN_A_ROW).map(move |ids| (cells, ids)));
    chunks.map(|(cells, ids)| format!("| {} | {cells} |\n", names(ids))).collect()
}

fn cells(row: &Row) -> String {
    let left = row.left.as_ref().map_or(State::InSync, |left| left.state);
    let is_behind = left == State::InSync && row.drift.as_ref().is_some_and(|drift| drift.is_only_behind);
    let state = if is_behind { "behind the code" } else { words::state_or_up_to_date(left) };
    // A person can edit the marker, so only a real commit's letters pass as they are.
    let commit = row.commit.as_deref().unwrap_or_default();
    let commit = if commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        commit.to_owned()
    } else {
        Markup::Markdown.name(commit)
    };
    let pull = row.pull.map(|pull| format!(" #{pull}")).unwrap_or_default();
    let drift = row.drift.as_ref().map_or("", |drift| match drift.state {
        State::InSync => "none",
        State::Skipped => "",
        State::Pending if drift.is_only_behind => "none",
        State::Pending if drift.is_outdated => "differed before the last deploy",
        State::Pending => "differs",
        _ => report::UNCHECKED,
    });
    let frozen = if row.is_frozen { ", frozen" } else { "" };
    let overridden = row
        .overridden
        .iter()
        .map(|it| format!(" ⚠️ override by {}: {}", escape::cell(&it.by), escape::cell(&it.reason)));
    format!("{state}{frozen} | {commit}{pull}{} | {drift}", String::from_iter(overridden))
}

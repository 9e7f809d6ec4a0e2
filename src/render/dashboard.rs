//! The dashboard: what needs a person, then every stack.

use std::collections::BTreeMap;

use super::{
    Medium,
    budget::{Page, Priority},
    escape,
    report::Report,
    words::{Markup, subject},
};
use crate::core::{
    board::{Board, Row},
    ids::StackId,
    state::State,
};

/// With more stacks than this, those that stand alike share a row.
const SINGLE_ROWS: usize = 300;
const NAMES_IN_A_ROW: usize = 50;

pub fn title(scope: &str) -> String {
    let of_scope = if scope.is_empty() { String::new() } else { format!(" ({scope})") };
    format!("Sluiceway dashboard{of_scope}")
}

/// `fresh` holds the open stacks that this very run has previewed, whose diffs can be shown.
pub fn body(board: &Board, fresh: &Report<'_>, medium: Medium) -> String {
    let needing: Vec<_> = board.0.iter().filter_map(|(id, row)| Some((id, row.need()?))).collect();
    let headline = match needing.len() {
        0 => "nothing needs a person".to_owned(),
        number => format!("{} a person", subject(number, "stack", ["needs", "need"])),
    };
    let mut page = Page::default();
    page.text(Priority::Always, format!("### {}: {headline}\n\n", fresh.byline.name()));
    fresh.add_open_stacks(&mut page);
    for (id, need) in needing.into_iter().filter(|(id, _)| fresh.outcomes.iter().all(|outcome| outcome.id != **id)) {
        let line =
            need.line(id).map(|line| escape::fence("text", &format!("{}\n", escape::visible(&line.to_string()))));
        let how =
            line.map(|line| format!(" This issue's history of edits has its diff, and this deploys it:\n\n{line}"));
        let (id, state) = (escape::code(id), need.state.word());
        page.text(
            Priority::Warning,
            format!("#### {id} is {state}\n\nAn earlier run found that.{}\n", how.unwrap_or("\n".to_owned())),
        );
    }
    page.text(Priority::Always, "### All stacks\n\n".to_owned());
    page.table(
        "| Stack | State | Last deploy | Drift |\n|---|---|---|---|\n",
        rows(board).into_iter().map(|row| (Priority::Listed, row)),
    );
    page.render(medium, &format!("At commit {}.{}\n", fresh.commit.short(), fresh.byline.link("Run")))
}

fn rows(board: &Board) -> Vec<String> {
    if board.0.len() <= SINGLE_ROWS {
        return board.0.iter().map(|(id, row)| format!("| {} | {} |\n", escape::cell(id), cells(row))).collect();
    }
    let mut alike: BTreeMap<String, Vec<&StackId>> = BTreeMap::new();
    board.0.iter().for_each(|(id, row)| alike.entry(cells(row)).or_default().push(id));
    let names = |ids: &[&StackId]| ids.iter().map(|id| escape::cell(id)).collect::<Vec<_>>().join(" ");
    let chunks = alike.iter().flat_map(|(cells, ids)| ids.chunks(NAMES_IN_A_ROW).map(move |ids| (cells, ids)));
    chunks.map(|(cells, ids)| format!("| {} | {cells} |\n", names(ids))).collect()
}

fn cells(row: &Row) -> String {
    let state = row.left.as_ref().map_or("nothing is owed", |left| left.state.word());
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
        State::Pending => "differs",
        _ => "could not be checked",
    });
    format!("{state} | {commit}{pull} | {drift}")
}

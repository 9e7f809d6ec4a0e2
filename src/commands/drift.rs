//! The drift check, and its one issue.

use super::{Run, RunResult, preview};
use crate::{
    core::{
        diff::preview::Refresh,
        gate::{command::Verb, outcome::Outcome},
        ids::StackId,
        packed,
        stack::{Stack, scope::Scope},
    },
    github::{self, Client},
    render::{
        Medium,
        report::{Confirm, Report},
    },
};

const KIND: &str = "drift";
/// A longer list of stacks is left out of the marker.
const MARKER_ROOM: usize = 16 * 1024;

pub fn marker(scope: &Scope) -> String {
    scope.marker(KIND)
}

/// Whether the text is that of any scope's drift issue.
pub fn is_issue(body: &str) -> bool {
    body.starts_with(marker(&Scope::default()).trim_end())
}

/// The stacks that an issue lists, if its marker had room for them.
pub fn listed(body: &str, scope: &Scope) -> Option<Vec<StackId>> {
    packed::unpack(body.strip_prefix(&marker(scope))?.strip_prefix("v1 ")?.split(' ').next()?)
}

pub fn covered<'a>(run: &Run<'a>) -> Vec<&'a Stack> {
    run.catalog.within(run.scope).filter(|stack| stack.settings.drift).collect()
}

/// Opens, updates or closes the issue.
pub async fn publish(run: &Run<'_>, client: &Client, commit: &str, outcomes: Vec<Outcome>) -> RunResult {
    let report = Report {
        outcomes: outcomes.iter().collect(),
        commit,
        confirm: Confirm::Here(Verb::Repair),
        byline: run.byline,
    };
    let summary = report.drift(Medium::Summary);
    let written = write(run, client, &report).await;
    let mut done = RunResult { outcomes, summary, ..RunResult::default() };
    done.wrote(written);
    done
}

/// After a repair, checks the stacks that the issue lists again, so that it closes with the last of them.
pub async fn recheck(run: &Run<'_>, client: &Client, commit: &str) -> github::Result<()> {
    let Some(issue) = client.find_issue(&marker(run.scope)).await?.filter(github::Issue::is_open) else {
        return Ok(());
    };
    let listed = listed(issue.body.as_deref().unwrap_or_default(), run.scope);
    let mut stacks = covered(run);
    stacks.retain(|stack| listed.as_ref().is_none_or(|ids| ids.contains(&stack.id)));
    run.log.say("Checking the stacks of the drift issue again.");
    let outcomes = preview::all(run, &stacks, Refresh::On).await;
    let report = Report {
        outcomes: outcomes.iter().collect(),
        commit,
        confirm: Confirm::Here(Verb::Repair),
        byline: run.byline,
    };
    write(run, client, &report).await.map(drop)
}

async fn write(run: &Run<'_>, client: &Client, report: &Report<'_>) -> github::Result<Option<String>> {
    if run.engine.is_cancelled() {
        return Ok(None);
    }
    let open: Vec<&str> =
        report.outcomes.iter().filter(|outcome| outcome.state.is_open()).map(|outcome| outcome.id.as_str()).collect();
    let listed = Some(packed::pack(&open)).filter(|text| text.len() <= MARKER_ROOM).unwrap_or_default();
    let hidden = format!("{}v1 {listed} -->", marker(run.scope));
    let body = format!("{hidden}\n{}", report.drift(Medium::Comment(hidden.len())));
    let found = report.outcomes.iter().any(|outcome| outcome.has_changes());
    let issue = match client.find_issue(&marker(run.scope)).await? {
        // A stack that could not be checked opens no issue, but keeps one open.
        Some(issue) if found || issue.is_open() => client.update_issue(issue.number, &body, !open.is_empty()).await?,
        None if found => {
            let scope = if run.scope.name.is_empty() { String::new() } else { format!(" ({})", run.scope.name) };
            client
                .create_issue(&marker(run.scope), &format!("Infrastructure differs from the code{scope}"), &body)
                .await?
        }
        _ => return Ok(None),
    };
    Ok(Some(issue.html_url))
}

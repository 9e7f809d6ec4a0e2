//! The commands that read from GitHub what the workflow has stored there.

use jiff::Timestamp;
use serde_json::json;

use super::{
    args::{CheckFormat, History, HistoryFormat, Status},
    print, print_json, print_text, remote, root,
};
use crate::commands::records;
use crate::core::globs::Globs;
use crate::core::past_deploys::PastDeploy;
use crate::core::stored_standing;
use crate::error::Error;
use crate::exec::git::Git;
use crate::log::{Level, Log};
use crate::project::Project;
use crate::render::{history, stored_status, usage};

pub async fn history(args: &History, log: &Log) -> Result<u8, Error> {
    let git = Git::at(&root()?);
    let branch = args.branch.clone().unwrap_or_else(|| git.default_branch());
    let deploys = match records::history(&remote::client(&git)?, &branch).await {
        Ok(deploys) => deploys,
        Err(fault) => return Ok(fail(log, fault)),
    };
    let selects = |globs: &Globs, it: &PastDeploy| globs.selects(&it.stack) || globs.selects(&it.stack_today);
    let is_wanted = |it: &&PastDeploy| {
        Some(it.time) >= args.since && (args.stacks.is_empty() || args.stacks.iter().any(|globs| selects(globs, it)))
    };
    let entries = Vec::from_iter(deploys.iter().filter(is_wanted).map(history::Entry::from));
    if entries.is_empty() {
        log.say(usage::no_past_deploy(&branch));
    }
    match args.format {
        HistoryFormat::Text => print_text(&String::from_iter(entries.iter().map(history::Entry::text))),
        HistoryFormat::Json => print_json(&json!({"branch": branch, "deploys": entries})),
        HistoryFormat::Csv => print(|out| history::write_csv(&entries, out)),
    }
    .map(|()| 0)
}

pub async fn status(args: &Status, log: &Log) -> Result<u8, Error> {
    let project = Project::open(&root()?)?;
    let git = Git::at(project.repo.root());
    let branch = args.branch.clone().unwrap_or_else(|| git.default_branch());
    let ledgers = match records::ledgers(&remote::client(&git)?, &branch, &project).await {
        Ok(ledgers) => ledgers,
        Err(fault) => return Ok(fail(log, fault)),
    };
    let standings = project.catalog.stacks().iter().map(|stack| stored_standing::of(stack, &ledgers, Timestamp::now()));
    let entries = Vec::from_iter(standings.map(stored_status::Entry::from));
    match args.format {
        CheckFormat::Text => print_text(&String::from_iter(entries.iter().map(stored_status::Entry::text))),
        CheckFormat::Json => print_json(&json!({"branch": branch, "stacks": entries})),
    }
    .map(|()| 0)
}

/// Gives the exit status.
fn fail(log: &Log, fault: impl std::fmt::Display) -> u8 {
    log.annotate(Level::Error, fault, None);
    1
}

//! The commands that run tools.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
    path::PathBuf,
};

use super::{
    args::{Common, Deploy, Format, Select},
    confirm,
    errors::BadArguments,
    fingerprint_mode, print_json, print_text, root, selection,
};
use crate::commands::{
    Layout, Run, RunResult,
    deploy::{self, Request, Tools},
    drift,
    preview::Previewer,
    review::{self, Change, Subject},
};
use crate::core::comment_commands::DeployCommand;
use crate::core::deploy::Refusal;
use crate::core::diff::Refresh;
use crate::core::ids::StackId;
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::stack::{Scope, Stack};
use crate::engine::{self, Toolbox};
use crate::error::Error;
use crate::exec::{git::Git, options::ToolOptions, signals};
use crate::log::Log;
use crate::project::Project;
use crate::render::{
    Byline, Medium,
    result::{self, ResultFile, RunKind, StackEntry},
    terminal, usage,
};
use crate::repo;

pub async fn preview(select: &Select, since: Option<&str>, refresh: Refresh, log: &Log) -> Result<u8, Error> {
    run_and_print(RunKind::Preview, &select.common, select.concurrency, log, async |run| {
        let subject = match since {
            Some(reference) => Subject::Local(Change::since(run.project, reference).await?),
            None => Subject::Checkout,
        };
        Ok(review::run(run, subject, &named(run, select)?, Previewer::ThisRun, refresh).await)
    })
    .await
}

pub async fn drift(select: &Select, log: &Log) -> Result<u8, Error> {
    run_and_print(RunKind::Drift, &select.common, select.concurrency, log, async |run| {
        Ok(drift::run(run, None, &named(run, select)?, Previewer::ThisRun).await)
    })
    .await
}

pub async fn deploy(args: &Deploy, log: &Log) -> Result<u8, Error> {
    run_and_print(RunKind::Deploy, &args.common, None, log, async |run| {
        let (stack, refresh) = (one_stack(run, args)?, args.refresh.into());
        // We list these first, because the preview may write files of its own.
        let mut uncommitted = Git::at(run.project.repo.root()).uncommitted().unwrap_or_default();
        uncommitted.retain(|file| !repo::is_in_working_files_of_a_tool(file));
        let hash = match args.hash {
            Some(hash) => hash,
            None if !io::stdin().is_terminal() => return Err(BadArguments::NobodyToAsk.into()),
            None => {
                let named = BTreeSet::from([&stack.id]);
                let shown = review::run(run, Subject::Checkout, &named, Previewer::ThisRun, refresh).await;
                let is_worth_asking =
                    |it: &&Outcome| it.id == stack.id && (it.has_changes() || it.changes_outputs()) && !it.fails_run();
                let Some(preview) = shown.outcomes.iter().find(is_worth_asking).and_then(Outcome::preview) else {
                    return Ok(shown);
                };
                eprint!("{}", terminal::outcomes(&shown.outcomes));
                preview.hash
            }
        };
        confirm::warn(run, stack, &uncommitted);
        if args.hash.is_none() && !confirm::ask(run, stack).await {
            return Ok(RunResult::new(
                vec![Outcome::previewed(&stack.id, Err(Refusal::NotAgreed.into()))],
                Layout::Deploy,
            ));
        }
        Ok(deploy::run(Request::Terminal(run, &DeployCommand::deploying(&stack.id, hash, refresh)), Tools::InThisJob)
            .await)
    })
    .await
}

/// Opens the project, calls the command, prints its result and gives the exit status.
async fn run_and_print(
    kind: RunKind,
    common: &Common,
    concurrency: Option<u16>,
    log: &Log,
    command: impl AsyncFnOnce(&Run<'_>) -> Result<RunResult, Error>,
) -> Result<u8, Error> {
    let project = Project::open(&root()?)?;
    let stop = signals::stop_token()?;
    let run = Run {
        project: &project,
        scope: &Scope::default(),
        engine: &Toolbox::new(&project, tool_options(common), fingerprint_mode(), log, stop),
        log,
        byline: &Byline::default(),
        concurrency: concurrency.map_or_else(engine::default_concurrency, usize::from),
        key_id: fingerprint_mode().key_id(),
        dry_run: false,
        clock: &jiff::Timestamp::now,
    };
    let result = command(&run).await?;
    print(&run, common.format, kind, &result)?;
    Ok(u8::from(result.is_fault()))
}

fn tool_options(common: &Common) -> ToolOptions {
    let defaults = ToolOptions::default();
    ToolOptions {
        preview_timeout: common.preview_timeout.unwrap_or(defaults.preview_timeout),
        install_dependencies: !common.no_pulumi_install,
        plugin_cache: user_cache().map(|dir| dir.join("sluiceway/plugins")),
        ..defaults
    }
}

/// It outlasts the run, so the links that an init leaves in the checkout keep working.
fn user_cache() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|dir| dir.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

fn print(run: &Run<'_>, format: Format, kind: RunKind, result: &RunResult) -> Result<(), Error> {
    let head = || Git::at(run.project.repo.root()).head();
    match format {
        Format::Text if result.outcomes.is_empty() => print_text(usage::NO_STACK_AFFECTED),
        Format::Text => print_text(&terminal::outcomes(&result.outcomes)),
        Format::Markdown => print_text(&result.markdown(run, head().as_ref(), Medium::Comment(0))),
        Format::Json => print_json(&ResultFile {
            version: result::VERSION,
            mode: kind,
            commit: head(),
            shard: None,
            errors: Vec::new(),
            stacks: result.outcomes.iter().map(StackEntry::new).collect(),
        }),
    }
}

fn named<'a>(run: &Run<'a>, select: &Select) -> Result<BTreeSet<&'a StackId>, BadArguments> {
    let mut ids = BTreeSet::new();
    for typed in select.named.iter().chain(&select.stacks) {
        ids.extend(selection::stacks(run.project, typed)?.into_iter().map(|stack| &stack.id));
    }
    Ok(ids)
}

fn one_stack<'a>(run: &Run<'a>, args: &Deploy) -> Result<&'a Stack, BadArguments> {
    let typed = args.named.clone().or_else(|| args.stack.clone()).unwrap_or_default();
    match selection::stacks(run.project, &typed)?.as_slice() {
        [only] => Ok(only),
        several => {
            let stacks = Markup::Plain.names(&Vec::from_iter(several.iter().map(|stack| &stack.id)));
            Err(BadArguments::SeveralStacks { typed, stacks })
        }
    }
}

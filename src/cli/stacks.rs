//! The commands that run tools.

use std::collections::BTreeSet;

use super::{
    args::{Common, Deploy, Format, Select},
    fingerprint_mode, print_json, print_text, root,
};
use crate::{
    commands::{
        Run,
        deploy::{
            item::{Role, RolloutItem},
            rollout::Rollout,
        },
        drift, notes, preview,
    },
    core::{
        gate::outcome::Outcome,
        ids::StackId,
        stack::{
            Stack,
            claims::{Changed, FileChange},
            scope::Scope,
        },
    },
    engine::{self, Toolbox},
    error::Error,
    exec::{git::Git, options::ToolOptions, signals},
    log::{Level, Log},
    project::Project,
    render::{
        Byline, Medium,
        config::did_you_mean,
        report::{Confirm, Report},
        result::{self, Kind, ResultFile, StackResult},
        review::{Notes, Previews},
        terminal,
        words::Markup,
    },
};

/// What a [`Run`] borrows.
struct Setup<'a> {
    project: &'a Project,
    engine: Toolbox<'a>,
    scope: Scope,
    byline: Byline,
    log: &'a Log,
}

impl<'a> Setup<'a> {
    fn new(project: &'a Project, common: &Common, log: &'a Log) -> Result<Self, Error> {
        let stop = signals::stop_token().map_err(|error| Error::Io("Signals cannot be handled".to_owned(), error))?;
        let defaults = ToolOptions::default();
        let options = ToolOptions {
            preview_timeout: common.preview_timeout.unwrap_or(defaults.preview_timeout),
            install_dependencies: !common.no_pulumi_install,
            ..defaults
        };
        Ok(Self {
            project,
            engine: Toolbox::new(project, options, fingerprint_mode(), log, stop),
            scope: Scope::default(),
            byline: Byline::default(),
            log,
        })
    }

    fn run(&self, concurrency: Option<u16>) -> Run<'_> {
        Run {
            catalog: &self.project.catalog,
            scope: &self.scope,
            engine: &self.engine,
            log: self.log,
            byline: &self.byline,
            concurrency: concurrency.map_or_else(engine::default_concurrency, usize::from),
            key_id: fingerprint_mode().key_id(),
            dry_run: false,
        }
    }

    fn print(&self, format: Format, kind: Kind, outcomes: &[Outcome], notes: &Notes) -> Result<u8, Error> {
        let commit = || Git::at(self.project.repo.root()).head();
        match format {
            Format::Text if outcomes.is_empty() => print_text("No stack is affected.\n"),
            Format::Text => print_text(&terminal::outcomes(outcomes)),
            Format::Json => {
                let stacks = outcomes.iter().map(|outcome| StackResult::new(outcome, false)).collect();
                print_json(&ResultFile {
                    version: result::VERSION,
                    mode: kind,
                    commit: commit(),
                    shard: None,
                    errors: Vec::new(),
                    stacks,
                })
            }
            Format::Markdown => {
                let (commit, byline, room) = (commit(), &self.byline, Medium::Comment(0));
                let report = Report {
                    outcomes: outcomes.iter().collect(),
                    commit: commit.as_deref().unwrap_or("HEAD"),
                    confirm: Confirm::Elsewhere,
                    byline,
                };
                print_text(&match kind {
                    Kind::Deploy => report.deploy(room),
                    _ => Previews {
                        outcomes,
                        catalog: Some(&self.project.catalog),
                        notes,
                        commit: commit.as_deref(),
                        for_merge: false,
                        byline,
                    }
                    .render(room),
                })
            }
        }?;
        Ok(u8::from(outcomes.iter().any(Outcome::is_fault)))
    }
}

pub async fn preview(select: &Select, since: Option<&str>, is_drift: bool, log: &Log) -> Result<u8, Error> {
    let project = Project::open(&root()?)?;
    let setup = Setup::new(&project, &select.common, log)?;
    let run = setup.run(select.concurrency);
    let notes = since.map(|reference| changes_since(&project, reference)).transpose()?.unwrap_or_default();
    notes.warnings(Markup::Plain).iter().for_each(|warning| log.annotate(Level::Warning, warning, None));

    let named: BTreeSet<&str> =
        select.stacks.iter().map(|id| Ok(find(&project, id)?.id.as_str())).collect::<Result<_, Error>>()?;
    let mut stacks: Vec<&Stack> =
        if is_drift && named.is_empty() { drift::covered(&run) } else { project.catalog.stacks().iter().collect() };
    stacks.retain(|stack| {
        (named.is_empty() || named.contains(stack.id.as_str()))
            && (since.is_none() || notes.claims.contains_key(&stack.id))
    });
    let mut outcomes = preview::all(&run, &stacks, is_drift.into()).await;
    preview::mark_waiting(&project.catalog, &mut outcomes, &[]);
    setup.print(select.common.format, if is_drift { Kind::Drift } else { Kind::Preview }, &outcomes, &notes)
}

pub async fn deploy(args: &Deploy, log: &Log) -> Result<u8, Error> {
    let project = Project::open(&root()?)?;
    let setup = Setup::new(&project, &args.common, log)?;
    let run = setup.run(None);
    let mut rollout = Rollout::alone(&run);
    rollout.add(RolloutItem {
        stack: find(&project, &args.stack)?,
        role: Role::Confirmed { code: args.hash, refresh: args.refresh.into() },
        pulls: Vec::new(),
    });
    let (outcomes, _) = rollout.run().await;
    setup.print(args.common.format, Kind::Deploy, &outcomes, &Notes::default())
}

fn find<'a>(project: &'a Project, id: &StackId) -> Result<&'a Stack, Error> {
    let catalog = &project.catalog;
    catalog.find(id).ok_or_else(|| {
        let near = did_you_mean(id, catalog.ids());
        Error::Usage(format!("No stack has the id `{id}`. `sluiceway check` lists them.{near}"))
    })
}

fn changes_since(project: &Project, reference: &str) -> Result<Notes, Error> {
    let git = Git::at(project.repo.root());
    let mut since = git.since(reference).map_err(|why| {
        Error::Usage(format!(
            "The changes since `{reference}` cannot be listed: {why}. Give a branch or a commit that git has fetched."
        ))
    })?;
    // What a tool or Sluiceway left behind is no change, even where no `.gitignore` says so.
    since.changes.retain(|change| !matches!(change, FileChange::Added(file) if !project.repo.lists(file)));
    let changed = Changed::of(since.changes.iter().flat_map(FileChange::paths));
    let config = notes::rewritten_config(&since.changes)
        .and_then(|file| Some((file.to_owned(), git.text_at(&since.base, file)?)));
    Ok(notes::of_change(project, &Scope::default(), &since.changes, &changed, config))
}

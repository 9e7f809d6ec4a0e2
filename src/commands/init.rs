//! Takes a repository from nothing to a config and a workflow. It overwrites nothing.

use std::{collections::BTreeSet, fs, io::Write};

use crate::{
    adapters::{Rules, Surveys, Wanted},
    commands::check,
    core::path,
    error::Error,
    exec::git::Git,
    project::{
        self, FILE_NAMES, Project,
        init::{self, Findings},
    },
    render::{
        config::setup::InitLine,
        usage::{SystemFault, WrongCall},
        words::Markup,
    },
    repo::Repo,
};

const MOST_NAMED: usize = 5;

/// Gives the lines that say what was written and what is left to decide.
pub fn run(repo: Repo) -> Result<Vec<String>, Error> {
    let mut undecided = BTreeSet::new();
    let config = match repo.names_in(path::ROOT).find(|name| FILE_NAMES.contains(name)) {
        Some(name) => InitLine::KeptConfig(name),
        None => write_config(&repo, &mut undecided)?,
    };
    let existing = existing_workflow(&repo);
    let workflow = match &existing {
        Some(file) => InitLine::KeptWorkflow(file),
        None => write_workflow(&repo)?,
    };

    let mut lines = vec![config, workflow];
    if !undecided.is_empty() {
        lines.push(InitLine::ToDecide);
        lines.extend(undecided.iter().map(|doubt| InitLine::Item(doubt)));
    }
    lines.extend([InitLine::NoRefresh, InitLine::Next]);
    Ok(lines.iter().map(ToString::to_string).collect())
}

fn write_config(repo: &Repo, undecided: &mut BTreeSet<String>) -> Result<InitLine<'static>, Error> {
    let suggestions = Surveys::new(repo).all(|survey| survey.suggestions(Wanted::ALL, Rules::Best));
    let entries = init::group(repo, &suggestions);
    let load =
        |findings: &Findings<'_>| Project::load(repo.with_file(FILE_NAMES[0], init::stacks_text(&entries, findings)));
    let bare = load(&Findings::default()).map_err(|problems| {
        let only_lacks_stacks = suggestions.is_empty() && problems.iter().all(|problem| problem.line.is_none());
        if only_lacks_stacks { nothing_to_init(repo) } else { Error::Config(problems) }
    })?;
    // Stacks may read each other's states in a circle. They then keep the doubt in the place of the dependency.
    let mut findings = Findings { reading_states: bare.reading_states(), ..Findings::default() };
    let linked = load(&findings).inspect_err(|_| findings.reading_states.clear());
    let project = linked.as_ref().unwrap_or(&bare);
    findings.doubts = project.doubts();

    let stacks = project.catalog.stacks();
    let (text, stacks) =
        (init::dashboard_text(repo) + &init::scan_text(stacks) + &init::stacks_text(&entries, &findings), stacks.len());
    undecided.extend(init::sentences(&init::guesses(&suggestions)));
    undecided.extend(check::warnings(project));
    if text.is_empty() {
        return Ok(InitLine::NoConfigNeeded { stacks });
    }
    create(repo, FILE_NAMES[0], &text)?;
    Ok(InitLine::WroteConfig { stacks })
}

/// What nearly is a stack is the likely reason.
fn nothing_to_init(repo: &Repo) -> Error {
    let nearly = Surveys::new(repo).all(|survey| survey.lookalikes(Wanted::ALL));
    let warnings = nearly.iter().map(|it| format!(" {}", it.what.warning(&[&it.dir], Markup::Plain)));
    WrongCall::NothingToInit(warnings.take(MOST_NAMED).collect()).into()
}

fn existing_workflow(repo: &Repo) -> Option<String> {
    let at_our_path = || repo.is_file(init::WORKFLOW_FILE).then(|| init::WORKFLOW_FILE.to_owned());
    project::workflows(repo).next().or_else(at_our_path)
}

fn write_workflow(repo: &Repo) -> Result<InitLine<'static>, Error> {
    let branch = Git::at(repo.root()).default_branch().unwrap_or_else(|| "main".to_owned());
    create(repo, init::WORKFLOW_FILE, &init::workflow(&branch))?;
    Ok(InitLine::WroteWorkflow(init::WORKFLOW_FILE))
}

fn create(repo: &Repo, file: &str, text: &str) -> Result<(), Error> {
    let write = || {
        fs::create_dir_all(repo.root().join(path::parent(file)))?;
        fs::File::create_new(repo.root().join(file))?.write_all(text.as_bytes())
    };
    write().map_err(|error| Error::system(SystemFault::NewFile(file.to_owned()), error))
}

//! Takes a repository from nothing to a config and a workflow. It overwrites nothing.

use std::{collections::BTreeSet, fs, io::Write};

use crate::{
    adapters,
    core::path,
    error::Error,
    exec::git::Git,
    project::{self, FILE_NAMES, Project, init},
    render::{
        config::setup::InitLine,
        usage::{SystemFault, WrongCall},
    },
    repo::Repo,
};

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
    let suggestions = adapters::root_modules(repo, &|_| true);
    let stacks_key = init::stacks_text(repo, &suggestions);
    let project = Project::load(repo.with_file(FILE_NAMES[0], stacks_key.clone())).map_err(|problems| {
        let only_lacks_stacks = suggestions.is_empty() && problems.iter().all(|problem| problem.line.is_none());
        if only_lacks_stacks { WrongCall::NothingToInit.into() } else { Error::Config(problems) }
    })?;
    let text = init::dashboard_text(repo) + &init::scan_text(project.catalog.stacks()) + &stacks_key;
    let stacks = project.catalog.stacks().len();
    undecided.extend(suggestions.into_iter().flat_map(|suggestion| suggestion.undecided).chain(project.warnings));
    if text.is_empty() {
        return Ok(InitLine::NoConfigNeeded { stacks });
    }
    create(repo, FILE_NAMES[0], &text)?;
    Ok(InitLine::WroteConfig { stacks })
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

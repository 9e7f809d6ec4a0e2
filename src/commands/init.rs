//! `sluiceway init`: writes a repository's first config and workflow. It overwrites nothing.

use std::{collections::BTreeSet, fs, io::Write};

use crate::adapters::{DirFilter, Discoveries, SuggestionRules};
use crate::commands::check;
use crate::core::markup::Markup;
use crate::core::path;
use crate::error::Error;
use crate::exec::git::Git;
use crate::project::{
    self, FILE_NAMES, Project,
    init::{self, NewConfig},
    workflow::{self, Workflow},
};
use crate::render::setup::InitLine;
use crate::repo::Repo;

const MOST_NAMED: usize = 5;
const NO_STACK_FOUND: &str = "No root module with a backend or a lock file, no Terragrunt unit and no Pulumi stack was found here. \
    Run this at the repository's root, or declare a stack in `sluiceway.yaml`: `stacks: [{path: infra, tool: opentofu}]`.";
const CONFIG_HAS_ERRORS: &str = "The config has errors, which `sluiceway check` lists, so the workflow has no jobs for scopes or schedules. \
    If the config needs those, mend it and replace the workflow with what `sluiceway workflow` prints.";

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
        None => write_workflow(&repo, &mut undecided)?,
    };

    let mut lines = vec![config, workflow];
    if !undecided.is_empty() {
        lines.push(InitLine::ToDecide);
        lines.extend(undecided.iter().map(|warning| InitLine::Item(warning)));
    }
    lines.extend([InitLine::NoRefresh, InitLine::Next]);
    Ok(lines.iter().map(ToString::to_string).collect())
}

pub fn workflow_text(project: &Project) -> String {
    Workflow::of(project).text(&Git::at(project.repo.root()).default_branch())
}

fn write_config(repo: &Repo, undecided: &mut BTreeSet<String>) -> Result<InitLine<'static>, Error> {
    let suggestions =
        Discoveries::new(repo).all(|discovery| discovery.suggestions(DirFilter::ALL, SuggestionRules::Best));
    let NewConfig { text, project, guesses } = init::config(repo, &suggestions).map_err(|problems| {
        let only_lacks_stacks =
            suggestions.iter().all(|it| it.is_left_out) && problems.iter().all(|problem| problem.line.is_none());
        if only_lacks_stacks { nothing_to_init(repo) } else { Error::Config(problems) }
    })?;
    undecided.extend(guesses.into_iter().chain(check::warnings(&project)));
    create(repo, FILE_NAMES[0], &text)?;
    Ok(InitLine::WroteConfig { stacks: project.catalog.stacks().len() })
}

/// The error names the directories that almost count as stacks, since the user probably meant those.
fn nothing_to_init(repo: &Repo) -> Error {
    let nearly = Discoveries::new(repo).all(|discovery| discovery.lookalikes(DirFilter::ALL));
    let warnings = nearly.iter().map(|it| format!(" {}", it.what.warning(&[&it.dir], Markup::Plain)));
    Error::Usage(NO_STACK_FOUND.to_owned() + &warnings.take(MOST_NAMED).collect::<String>())
}

fn existing_workflow(repo: &Repo) -> Option<String> {
    let at_our_path = || repo.is_file(workflow::FILE).then(|| workflow::FILE.to_owned());
    project::workflows(repo).next().or_else(at_our_path)
}

fn write_workflow(repo: &Repo, undecided: &mut BTreeSet<String>) -> Result<InitLine<'static>, Error> {
    // We read the config from its file, because it may be one that was there before.
    let project = Project::open(repo.root()).ok();
    let workflow = project.as_ref().map(Workflow::of).unwrap_or_default();
    create(repo, workflow::FILE, &workflow.text(&Git::at(repo.root()).default_branch()))?;
    undecided.extend(project.is_none().then(|| CONFIG_HAS_ERRORS.to_owned()));
    Ok(InitLine::WroteWorkflow(workflow::FILE))
}

fn create(repo: &Repo, file: &str, text: &str) -> Result<(), Error> {
    let write = || {
        fs::create_dir_all(repo.root().join(path::parent(file)))?;
        fs::File::create_new(repo.root().join(file))?.write_all(text.as_bytes())
    };
    write().map_err(|error| Error::system(format!("`{file}` could not be written"), error))
}

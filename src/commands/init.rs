//! Takes a repository from nothing to a config and a workflow. It overwrites nothing.

use std::{collections::BTreeSet, fs, io::Write};

use crate::{
    adapters::{self, Surveys},
    core::{path, stack::claims::FileChange, text::count},
    error::Error,
    exec::git::Git,
    project::{FILE_NAMES, Project, init},
    repo::Repo,
};

/// Gives the lines that say what was written and what is left to decide.
pub fn run(repo: Repo) -> Result<Vec<String>, Error> {
    let mut lines = Vec::new();
    let mut undecided = BTreeSet::new();
    let existing = repo.names_in(path::ROOT).find(|name| FILE_NAMES.contains(name));
    if let Some(name) = existing {
        lines.push(format!("Kept {name}. `sluiceway check` names the root modules that it does not declare."));
    } else {
        let found = adapters::root_modules(&repo, &|_| true);
        let mut surveys = Surveys::new(&repo);
        let stacks = init::stacks_text(&repo, &found, &mut |like, dir| {
            let options = init::entry_node(like).and_then(|entry| entry.get("options").cloned());
            adapters::tool(like.tool).is_some_and(|tool| surveys.of(tool).holds_stack(dir, options.as_ref()))
        });
        let with_config = repo.before(&[FileChange::Removed(FILE_NAMES[0].to_owned(), Some(stacks.clone()))], []);
        let project = Project::load(with_config).map_err(|problems| {
            match found.is_empty() && problems.iter().all(|problem| problem.line.is_none()) {
                true => Error::Usage(NOTHING_FOUND.to_owned()),
                false => Error::Config(problems),
            }
        })?;
        let text = init::scan_text(project.catalog.stacks()) + &stacks;
        if !text.is_empty() {
            create(&repo, FILE_NAMES[0], &text)?;
        }
        let wrote = if text.is_empty() { "No config is needed" } else { "Wrote sluiceway.yaml" };
        lines.push(format!("{wrote}: {}.", count(project.catalog.stacks().len(), "stack")));
        undecided.extend(found.into_iter().flat_map(|suggestion| suggestion.undecided).chain(project.warnings));
    }

    match crate::project::workflows(&repo)
        .next()
        .or_else(|| repo.is_file(init::WORKFLOW_FILE).then(|| init::WORKFLOW_FILE.to_owned()))
    {
        Some(file) => lines.push(format!("Kept {file}.")),
        None => {
            let branch = Git::at(repo.root()).default_branch().unwrap_or_else(|| "main".to_owned());
            create(&repo, init::WORKFLOW_FILE, &init::workflow(&branch))?;
            lines.push(format!(
                "Wrote {}. Add your cloud's login to its two jobs, and a long random secret SLUICEWAY_FINGERPRINT_KEY.",
                init::WORKFLOW_FILE
            ));
        }
    }
    lines.extend((!undecided.is_empty()).then(|| "To decide:".to_owned()));
    lines.extend(undecided.iter().map(|note| format!("- {note}")));
    lines.push(
        "Previews compare the code with the state, and read the real objects only with `refresh: true`.".to_owned(),
    );
    lines.push("Next: `sluiceway check`, then `sluiceway preview`. A stack that shows only creates is looking at the wrong state.".to_owned());
    Ok(lines)
}

const NOTHING_FOUND: &str = "No root module with a backend or a lock file, no Terragrunt unit and no Pulumi stack was found here. \
    Run this at the repository's root, or declare a stack in `sluiceway.yaml`: `stacks: [{path: infra, tool: opentofu}]`.";

fn create(repo: &Repo, file: &str, text: &str) -> Result<(), Error> {
    let made = fs::create_dir_all(repo.root().join(path::parent(file)))
        .and_then(|()| fs::File::create_new(repo.root().join(file)));
    made.and_then(|mut made| made.write_all(text.as_bytes()))
        .map_err(|error| Error::Io(format!("`{file}` could not be written"), error))
}

//! The config that `sluiceway init` writes.

mod cover;
mod entries;
mod environments;

use std::collections::BTreeSet;

use entries::Wanted;
use environments::Offers;

use super::{
    FILE_NAMES, Project,
    quoting::{quoted, quoted_items, quoted_list},
    setup_check::{DirsByWarning, GUESS, sentences},
};
use crate::adapters::{Discoveries, Setting, Suggestion, WorthShowing, scripts::Script};
use crate::config::problem::Problem;
use crate::core::globs::{self, Globs};
use crate::core::ids::StackId;
use crate::core::path;
use crate::core::stack::Stack;
use crate::repo::Repo;

const TO_DO: &str = "# To do:";
/// The config has at most this many `# To do:` comments. `check` lists them all.
const MOST_TO_DOS: usize = 8;
const AUTO: &str = "- { path: \"**\", dependsOn: auto }";
const ORDER_LEFT_OUT: &str =
    "The order of the projects goes in a circle, so it was not carried over. Give it in `dependsOn`.";
const OWN_WORKFLOWS: &str = "`init` did not copy the deploy conditions, the order or the arguments of your existing CI and scripts. If you deploy only on request, on a tag or in a GitHub environment, use `deploy: on-request`, `requireApproval` or a scope's `environment`. Put the variables that your CI sets into `env`. Declare any stack that appears only in your CI or scripts, such as a Pulumi stack without a stack file.";
const PARTLY_GUARDED: &str = "Only some stacks need an approval. Check that the entries with `requireApproval` will also match the production stacks that you add later.";
const OUTSIDE_ONLY: &str = "A file outside the directories below previews a stack only if the stack is known to read it. `sluiceway check` lists those files. If one is missing, add it to the stack's `inputs`.";
const SHOWN_VALUES: &str = "Whoever can read a pull request sees these values. All others stay out of the comment.";
const PROMOTION_OFFER: &str = "To deploy production only after the environment before it, uncomment:";
const SCOPES_OFFER: &str = "To give each environment its own job and credentials, uncomment this and replace the workflow with what `sluiceway workflow` prints:";

pub struct NewConfig {
    pub text: String,
    pub project: Project,
    /// The sentences of its `# Guess:` comments.
    pub guesses: Vec<String>,
}

/// The parts of a config that decide which stacks there are, and how they are set up.
struct Parts {
    /// The keys that come before `stacks`.
    top: String,
    declarations: String,
    settings: Vec<String>,
}

/// We load the config a few times on the way, because only its stacks tell what else it needs.
pub fn config(repo: &Repo, suggestions: &[Suggestion]) -> Result<NewConfig, Vec<Problem>> {
    let load = |text: String| Project::load(repo.with_file(FILE_NAMES[0], text));
    let (left_out, kept): (Vec<&Suggestion>, Vec<_>) = suggestions.iter().partition(|it| it.is_left_out);
    let ignored = left_out.iter().map(|it| it.path.clone()).filter(|dir| repo.is_dir(dir));
    let ignored = Vec::from_iter(BTreeSet::from_iter(ignored.filter(|dir| !globs::is_glob(dir))));
    let ignore = if ignored.is_empty() { String::new() } else { format!("ignore: {}\n", quoted_items(&ignored)) };
    let mut parts = Parts { top: ignore, declarations: entries::declarations(repo, &kept), settings: Vec::new() };
    let bare = load(parts.text(&[]))?;

    parts.top =
        format!("checkMergeQueue: true\nscan:\n  incremental: true\n{}{}", only_text(bare.catalog.stacks()), parts.top);
    let wanted =
        kept.iter().flat_map(|it| it.settings.iter().map(|(name, setting)| (&*it.path, name.as_deref(), setting)));
    let wanted =
        wanted.filter_map(|(dir, name, setting)| Some((dir, name, still_needed(&bare, (dir, name), setting)?)));
    let (mut wanted, mut guesses) = (Vec::from_iter(wanted), sentences(&guesses(suggestions)));
    parts.set(wanted.clone(), bare.catalog.stacks());
    let project = load(parts.text(&[])).or_else(|_| {
        wanted.retain(|(.., setting)| !matches!(setting, Setting::DependsOn(_)));
        guesses.push(ORDER_LEFT_OUT.to_owned());
        parts.set(wanted, bare.catalog.stacks());
        load(parts.text(&[]))
    })?;

    guesses.extend(guesses_at_guards(repo, project.catalog.stacks()));

    let all = environments::offers(project.catalog.stacks());
    let without_scopes = Offers { scopes: Vec::new(), ..all.clone() };
    let without_promotions = Offers { promotions: Vec::new(), ..all.clone() };
    let works = |offers: &Offers| {
        let is_empty = offers.scopes.is_empty() && offers.promotions.is_empty();
        !is_empty && load(parts.text(&[]) + &offers_text(offers, "")).is_ok()
    };
    let offers = [all, without_scopes, without_promotions].into_iter().find(works).unwrap_or_default();

    let comments = [Vec::from_iter(guesses.iter().map(|it| format!("{GUESS} {it}"))), to_dos(&project)].concat();
    let text = parts.text(&comments) + &offers_text(&offers, "# ") + &dashboard_text(repo);
    Ok(NewConfig { text, project, guesses })
}

impl Parts {
    fn set(&mut self, wanted: Vec<Wanted<'_>>, stacks: &[Stack]) {
        self.settings = entries::settings(wanted, stacks);
        // With this entry, a read that is added later needs no change to the config.
        self.settings.extend((stacks.len() > 1).then(|| AUTO.to_owned()));
    }

    fn text(&self, comments: &[String]) -> String {
        let comments = String::from_iter(comments.iter().map(|line| format!("{line}\n")));
        let entries =
            self.declarations.clone() + &String::from_iter(self.settings.iter().map(|line| format!("  {line}\n")));
        format!("{}{comments}{}{entries}", self.top, if entries.is_empty() { "" } else { "stacks:\n" })
    }
}

/// Leaves out the dependencies and the `inputs` that the stack's code shows anyway.
fn still_needed(project: &Project, (dir, name): (&str, Option<&str>), setting: &Setting) -> Option<Setting> {
    let id = StackId::new(dir, name);
    match setting {
        Setting::DependsOn(ids) => {
            let known = project.catalog.graph.dependencies(&id);
            let needed = Vec::from_iter(ids.iter().filter(|other| !known.contains(&StackId::parse(other))).cloned());
            (!needed.is_empty()).then_some(Setting::DependsOn(needed))
        }
        Setting::Inputs(inputs) => needed_inputs(project, &id, inputs),
        _ => Some(setting.clone()),
    }
}

fn needed_inputs(project: &Project, id: &StackId, inputs: &[String]) -> Option<Setting> {
    let repo = &project.repo;
    let adds_a_file = |input: &&String| {
        let (glob, top) =
            (Globs::new([*input]).unwrap_or_default(), path::upwards(input).find(|it| !globs::is_glob(it)));
        let top = top.unwrap_or(path::ROOT);
        let below = repo.dirs_below(top).chain([top]).flat_map(|dir| repo.names_in(dir).map(|it| path::child(dir, it)));
        let mut files = below.chain(repo.is_file(top).then(|| top.to_owned()));
        files.any(|file| glob.covers(&file) && is_unknown_to(project, id, &file))
    };
    let needed = Vec::from_iter(inputs.iter().filter(adds_a_file).cloned());
    (!needed.is_empty()).then_some(Setting::Inputs(needed))
}

/// The files of a dependency need no entry, because they reach the stack through that dependency's outputs.
fn is_unknown_to(project: &Project, id: &StackId, file: &str) -> bool {
    let (readers, dependencies) = (project.catalog.index.readers(file), project.catalog.graph.dependencies(id));
    let is_in_own_dir = path::within(file, id.directory()) && !readers.is_empty();
    !is_in_own_dir && !readers.iter().any(|reader| reader == id || dependencies.contains(reader))
}

/// A workflow or a script can guard a deploy in more ways than we could recognise, so any of them gets the guess.
fn guesses_at_guards(repo: &Repo, stacks: &[Stack]) -> impl Iterator<Item = String> {
    let has_own_workflows = Script::all_in(repo).iter().any(Script::may_deploy);
    let guarded = stacks.iter().filter(|stack| stack.settings.require_approval).count();
    let is_partly_guarded = 0 < guarded && guarded < stacks.len();
    let guesses = [has_own_workflows.then_some(OWN_WORKFLOWS), is_partly_guarded.then_some(PARTLY_GUARDED)];
    guesses.into_iter().flatten().map(str::to_owned)
}

/// Each guess, with the directories that it is for.
fn guesses(suggestions: &[Suggestion]) -> DirsByWarning<'_> {
    let mut found = DirsByWarning::new();
    for suggestion in suggestions {
        for guess in &suggestion.guesses {
            found.entry(guess.to_string()).or_default().insert(&suggestion.path);
        }
    }
    found
}

fn to_dos(project: &Project) -> Vec<String> {
    let mut all = sentences(&project.setup_problems());
    if all.len() > MOST_TO_DOS {
        let more = all.split_off(MOST_TO_DOS - 1).len();
        all.push(format!("{more} more, which `sluiceway check` lists."));
    }
    all.iter().map(|sentence| format!("{TO_DO} {sentence}")).collect()
}

/// It continues the list of `stacks`. Each line of YAML gets the `mark` after its indent.
fn offers_text(Offers { promotions, scopes }: &Offers, mark: &str) -> String {
    let mut text = String::new();
    if !promotions.is_empty() {
        text += &format!("  # {PROMOTION_OFFER}\n");
        text.extend(promotions.iter().map(|line| format!("  {mark}{line}\n")));
    }
    if !scopes.is_empty() {
        text += &format!("# {SCOPES_OFFER}\n{mark}scopes:\n");
        text.extend(scopes.iter().map(|line| format!("{mark}  {line}\n")));
    }
    text
}

/// The `dashboard.showInFull` key, if the repository uses a provider that we have a list for.
fn dashboard_text(repo: &Repo) -> String {
    let item = |WorthShowing { about, type_name, paths, .. }: &WorthShowing| {
        format!("    - {{ type: {}, paths: {} }} # {about}\n", quoted(type_name), quoted_list(*paths))
    };
    let items: String =
        Discoveries::new(repo).all(|discovery| discovery.worth_showing()).into_iter().map(item).collect();
    if items.is_empty() { items } else { format!("dashboard:\n  # {SHOWN_VALUES}\n  showInFull:\n{items}") }
}

/// The `scan.only` key: the top directories that stacks live in or read from.
/// A Pulumi program can import from anywhere, so the key is left out if any stack is one.
fn only_text(stacks: &[Stack]) -> String {
    let read = stacks.iter().flat_map(|stack| std::iter::once(&stack.path).chain(&stack.reads.modules));
    let tops: BTreeSet<&str> = read.filter_map(|dir| dir.split('/').next()).collect();
    let has_program = stacks.iter().any(|stack| stack.reads.nested);
    if has_program || tops.contains(path::ROOT) || tops.iter().any(|top| globs::is_glob(top)) {
        return String::new();
    }
    format!("  # {OUTSIDE_ONLY}\n  only: {}\n", quoted_list(tops.iter().map(|top| format!("{top}/**"))))
}

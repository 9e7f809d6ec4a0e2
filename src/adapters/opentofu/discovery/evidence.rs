//! Looks for evidence of which tool a repository uses, and of which environments it has.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

use serde_yaml::Value;

use super::module::{self, Module};
use crate::adapters::{
    SuggestionRules,
    findings::Guess,
    opentofu::{
        OPENTOFU, TERRAFORM,
        lock_file::{self, LOCK_FILE},
        programs,
    },
    scripts::{self, Script},
};
use crate::config::data;
use crate::core::limits;
use crate::core::path;
use crate::exec::{program::Program, version_files::VersionFiles};
use crate::repo::Repo;

/// For each tool: how the names of its GitHub actions start, and the name of its program.
const SIGNS: [(&str, [&str; 2], &str); 2] = [
    (OPENTOFU, ["opentofu/setup-", "dflook/tofu-"], "tofu"),
    (TERRAFORM, ["hashicorp/setup-terraform", "dflook/terraform-"], "terraform"),
];
/// The images, tasks and wrappers with which other CI systems run each tool.
const SIGNS_IN_OTHER_CI: [(&str, &[&str]); 2] = [
    (OPENTOFU, &["opentofu/opentofu:", "gitlab-tofu"]),
    (TERRAFORM, &["hashicorp/terraform:", "gitlab-terraform", "TerraformTask", "TerraformCLI@"]),
];
/// The variables that tell Terragrunt which tool to run.
const WRAPPED_TOOL: [&str; 2] = ["TG_TF_PATH", "TERRAGRUNT_TFPATH"];
const SUBCOMMANDS: [&str; 3] = ["init", "plan", "apply"];
const VARIABLE_PREFIX: &str = "TF_VAR_";
const WORKSPACE_SIGNS: [&str; 3] = ["workspace select", "workspace new", "TF_WORKSPACE"];

pub struct Evidence {
    /// The tools that workflows run. If they run none, these are the tools that other scripts run.
    in_workflows: BTreeSet<&'static str>,
    /// The tool of each directory whose own files show which tool it uses.
    in_directories: BTreeMap<String, &'static str>,
    pub selects_workspaces: bool,
    /// A script passes a backend setting, or the name of a backend file that has a variable in it.
    pub computes_backends: bool,
    /// The `TF_VAR_` names in the scripts, apart from Sluiceway's own workflows.
    set_variables: BTreeSet<String>,
    workflows: Vec<Value>,
}

impl Evidence {
    pub fn gather(repo: &Repo) -> Self {
        let text_of = |file: &str| repo.read_lossy(file, limits::YAML_BYTES).unwrap_or_default();
        let is_workflow = |file: &String| path::within(file, ".github") && scripts::is_yaml(file);
        let mut in_workflows = BTreeSet::new();
        let workflows = repo.files().filter(is_workflow).filter_map(|file| data::from_yaml(&text_of(&file)).ok());
        let workflows: Vec<Value> = workflows.collect();
        let has_workspace_input = workflows.iter().flat_map(all_nodes).any(|node| !node["with"]["workspace"].is_null());
        workflows.iter().flat_map(all_nodes).for_each(|node| add_tools(node, &mut in_workflows));
        let with_code =
            repo.dirs().filter(|dir| module::has_sources(repo, dir) || repo.is_file(&path::child(dir, LOCK_FILE)));
        let scripts = Script::all_in(repo);
        // The workflows are the better evidence, because a script may be left over from before a migration.
        if in_workflows.is_empty() {
            let is_run = |program| scripts.iter().any(|script| script.runs(program, &SUBCOMMANDS));
            in_workflows.extend(SIGNS.iter().filter(|(.., program)| is_run(program)).map(|(tool, ..)| *tool));
            let is_there = |sign: &&str| scripts.iter().any(|script| script.text.contains(sign));
            let shown = SIGNS_IN_OTHER_CI.iter().filter(|(_, signs)| signs.iter().any(is_there));
            in_workflows.extend(shown.map(|(tool, _)| *tool));
        }
        let texts = || scripts.iter().map(|script| &script.text);
        let is_computed = |rest: &str| {
            rest.trim_start_matches(['=', ' ']).split_whitespace().next().is_some_and(|it| it.contains(['$', '=']))
        };
        let of_the_team = scripts.iter().filter(|script| !script.runs_sluiceway()).map(|script| &script.text);
        let words = of_the_team.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
        Self {
            set_variables: words.filter(|word| word.starts_with(VARIABLE_PREFIX)).map(str::to_owned).collect(),
            in_workflows,
            workflows,
            in_directories: with_code
                .filter_map(|dir| Some((dir.to_owned(), own_tool(repo, dir, SuggestionRules::Best)?)))
                .collect(),
            selects_workspaces: has_workspace_input
                || texts().any(|text| WORKSPACE_SIGNS.iter().any(|sign| text.contains(sign))),
            computes_backends: texts().flat_map(|text| text.split("-backend-config").skip(1)).any(is_computed),
        }
    }

    /// The values that the workflows give an environment variable: literally, through a matrix, or through an input.
    pub fn values_of(&self, variable: &str) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for nodes in self.workflows.iter().map(all_nodes) {
            let in_env = nodes.iter().filter_map(|node| node.get("env")?.get(variable)?.as_str());
            let in_scripts = nodes.iter().filter_map(|node| node.get("run")?.as_str()).flat_map(str::split_whitespace);
            let assigned =
                in_scripts.filter_map(|word| word.trim_matches(['"', '\'']).strip_prefix(variable)?.strip_prefix('='));
            for value in in_env.chain(assigned) {
                let expression = value.strip_prefix("${{").and_then(|it| it.strip_suffix("}}")).map(str::trim);
                match expression.and_then(|it| it.rsplit_once('.')) {
                    Some((context, key)) if context == "matrix" || context.ends_with("inputs") => {
                        // The callers of a reusable workflow are in other files.
                        let others = self.workflows.iter().filter(|_| context != "matrix").flat_map(all_nodes);
                        let given = others.filter_map(|node| node.get("with")).chain(nodes.iter().copied());
                        found.extend(given.filter_map(|node| node.get(key)).flat_map(choices));
                    }
                    _ => drop(found.insert(value.trim_matches(['"', '\'']))),
                }
            }
        }
        let is_name =
            |text: &&str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        found.into_iter().filter(is_name).map(str::to_owned).collect()
    }

    /// The variables of a stack that the team's own workflows and scripts set. `declares` says whether the stack has a variable.
    pub fn variables_of_scripts(&self, declares: impl Fn(&str) -> bool) -> Option<Guess> {
        let names =
            Vec::from_iter(self.set_variables.iter().filter(|name| declares(&name[VARIABLE_PREFIX.len()..])).cloned());
        (!names.is_empty()).then_some(Guess::VariablesOfScripts(names))
    }

    pub fn tool(&self, repo: &Repo, dir: &str, module: &Module) -> (&'static str, Option<Guess>) {
        let by_workflows = only(self.in_workflows.iter().copied());
        if let Some(tool) = own_tool(repo, dir, SuggestionRules::Best).or_else(|| nearest_pinned_tool(repo, dir)) {
            let other = by_workflows.filter(|other| *other != tool);
            return (tool, other.map(|other| Guess::ToolDisputed { tool, other }));
        }
        // A hosted backend without a `hostname` means Terraform, because OpenTofu has no default host.
        let hosted =
            module.backend.as_ref().filter(|backend| backend.is_hosted() && backend.setting("hostname").is_absent());
        let by_siblings = || {
            let tools_below = |top| self.in_directories.iter().filter(move |(dir, _)| path::within(dir, top));
            let nearest = path::upwards(dir).find(|top| tools_below(top).next().is_some())?;
            only(tools_below(nearest).map(|(_, tool)| *tool))
        };
        match hosted.map(|_| TERRAFORM).or(by_workflows).or_else(by_siblings) {
            Some(tool) => (tool, None),
            None if self.in_workflows.len() > 1 => (OPENTOFU, Some(Guess::BothTools(OPENTOFU))),
            None => (OPENTOFU, Some(Guess::Tool(OPENTOFU))),
        }
    }
}

/// The tool that the directory's file extensions, lock file or version pins point to.
pub fn own_tool(repo: &Repo, dir: &str, rules: SuggestionRules) -> Option<&'static str> {
    let lock = repo.read(&path::child(dir, LOCK_FILE), limits::SOURCE_BYTES).unwrap_or_default();
    let has_own_syntax = repo.names_in(dir).any(|name| name.contains(".tofu"));
    let is_written_by_tofu = rules == SuggestionRules::Best && lock_file::is_written_by_tofu(&lock);
    let has_pin = |program: &'static Program| program.pinned_in(repo, dir, VersionFiles::Plain).is_pinned();
    let pins_both = rules == SuggestionRules::Best && has_pin(&programs::TOFU) && has_pin(&programs::TERRAFORM);
    let is_pinned = |program| has_pin(program) && !pins_both;
    if has_own_syntax || is_written_by_tofu || lock.contains("registry.opentofu.org") || is_pinned(&programs::TOFU) {
        return Some(OPENTOFU);
    }
    (lock.contains("registry.terraform.io") || is_pinned(&programs::TERRAFORM)).then_some(TERRAFORM)
}

/// The tool whose pin is nearer to the directory. One config of mise or aqua may well list both.
pub fn nearest_pinned_tool(repo: &Repo, dir: &str) -> Option<&'static str> {
    let nearness = |program: &'static Program| {
        let file = program.pinned(repo, dir).version_file()?;
        Some(path::upwards(dir).filter(|above| path::within(&file, above)).count())
    };
    match nearness(&programs::TOFU).cmp(&nearness(&programs::TERRAFORM)) {
        Ordering::Greater => Some(OPENTOFU),
        Ordering::Less => Some(TERRAFORM),
        Ordering::Equal => None,
    }
}

fn only(tools: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let tools: BTreeSet<&str> = tools.collect();
    tools.first().copied().filter(|_| tools.len() == 1)
}

fn add_tools(node: &Value, found: &mut BTreeSet<&'static str>) {
    let [uses, run] = ["uses", "run"].map(|key| node.get(key).and_then(Value::as_str).unwrap_or_default());
    let runs = |program| {
        run.split(['\n', '&', ';', '|', '('])
            .any(|command| command.split_whitespace().find(|word| !word.contains('=')) == Some(program))
    };
    for (tool, actions, program) in SIGNS {
        let is_wrapped = WRAPPED_TOOL.iter().any(|name| node[name].as_str().map(path::name) == Some(program));
        if actions.iter().any(|action| uses.starts_with(action)) || runs(program) || is_wrapped {
            found.insert(tool);
        }
    }
}

/// The texts that a key of a matrix, or an input, can have.
fn choices(node: &Value) -> Vec<&str> {
    let list = node.get("options").unwrap_or(node).as_sequence();
    list.into_iter().flatten().chain([node]).filter_map(Value::as_str).collect()
}

/// The node, and all nodes below it.
fn all_nodes(node: &Value) -> Vec<&Value> {
    let inner =
        node.as_sequence().into_iter().flatten().chain(node.as_mapping().into_iter().flat_map(|map| map.values()));
    [node].into_iter().chain(inner.flat_map(all_nodes)).collect()
}

//! Turns the projects of an `atlantis.yaml` into suggested entries, and lists what it cannot carry over.

mod workflow;

use std::collections::{BTreeMap, BTreeSet};

use workflow::Workflow;

use super::{SourceFiles, evidence, layouts, module};
use crate::adapters::{
    Setting, Suggestion, SuggestionRules,
    findings::Guess,
    opentofu::{OPENTOFU, TERRAFORM, backends::DEFAULT_WORKSPACE},
};
use crate::config::yaml::{self, Node, Value};
use crate::core::globs::{self, Globs};
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::markup::Markup;
use crate::core::path;
use crate::repo::Repo;

const FILES: [&str; 2] = ["atlantis.yaml", "atlantis.yml"];
/// The keys of a project that we convert, or that mean nothing without a server.
const KNOWN_KEYS: [&str; 16] = [
    "name",
    "dir",
    "workspace",
    "terraform_version",
    "terraform_distribution",
    "autoplan",
    "apply_requirements",
    "plan_requirements",
    "import_requirements",
    "depends_on",
    "execution_order_group",
    "workflow",
    "delete_source_branch_on_merge",
    "repo_locking",
    "repo_locks",
    "silence_pr_comments",
];

/// One project of Atlantis, which is one stack.
struct Project<'a> {
    node: &'a Node,
    dir: String,
    /// The name of its stack.
    name: Option<String>,
    /// No other project has its directory.
    is_alone: bool,
}

/// What the conversion leaves for the user. The words follow "in the conversion of `atlantis.yaml`,".
#[derive(Debug, thiserror::Error)]
enum Gap<'a> {
    #[error("nothing was carried over, because {0} Correct the file, delete `sluiceway.yaml`, and run `init` again")]
    Unreadable(&'a str),
    #[error("the project was left out, because its directory has no code")]
    NoCode,
    #[error("the key `{0}` was not carried over")]
    Key(&'a str),
    #[error(
        "these parts of the workflow `{0}` were not carried over: {names}. Use `steps`, `env` and `policies` for them",
        names = Markup::Plain.names(.1)
    )]
    Steps(&'a str, &'a [String]),
    #[error("`autodiscover.ignore_paths` leaves it out")]
    IgnoredPath,
    #[error("the workflow `{0}` was not carried over, because only the server defines it. Check the entry's `options`")]
    WorkflowOfServer(&'a str),
    #[error("the argument `{0}` was not carried over, because it has a variable or names no file")]
    Argument(&'a str),
    #[error("the backend's `{0}` was not carried over, because it is a secret. Give it in a variable of the workflow")]
    Secret(&'a str),
    #[error("the exception `{0}` in `when_modified` was not carried over, so such a change previews the stack too")]
    Exception(&'a str),
    #[error("the dependency `{0}` was not carried over, because no project has that name")]
    Dependency(&'a str),
    #[error(
        "the project{0} had no `apply_requirements`. If the server demands an approval, add `requireApproval: true`"
    )]
    RequirementsOfServer(String),
    #[error("no requirement but `approved` was carried over. For `mergeable` and `undiverged`, protect the branch")]
    RequirementsOfBranch,
    #[error(
        "a unit's `execution_order_group` was not carried over. If its `dependency` blocks do not give that order, add `dependsOn`"
    )]
    OrderOfUnit,
}

impl From<Gap<'_>> for Guess {
    fn from(gap: Gap<'_>) -> Self {
        Self::Atlantis(gap.to_string())
    }
}

/// `found` are the suggestions from the code alone. Projects replace them, because Atlantis deploys nothing else.
pub fn convert(files: &SourceFiles<'_>, mut found: Vec<Suggestion>) -> Vec<Suggestion> {
    let repo = files.repo;
    let Some(file) = FILES.into_iter().find(|file| repo.has(file)) else { return found };
    let text = repo.read(file, limits::YAML_BYTES).map_err(|why| format!("the file {why}."));
    let parse =
        |text: String| yaml::parse(&text).map_err(|it| format!("line {} cannot be read. {}", it.line, it.cause));
    let config = match text.and_then(parse) {
        Ok(config) => config,
        Err(why) => {
            found.iter_mut().for_each(|suggestion| suggestion.guesses.push(Gap::Unreadable(&why).into()));
            return found;
        }
    };
    let has_code =
        |project: &Project<'_>| files.units().exists(&project.dir) || module::has_sources(repo, &project.dir);
    let (mut projects, without_code): (Vec<_>, Vec<_>) = projects_of(repo, &config).into_iter().partition(has_code);
    let left_out = |Project { dir, .. }| Suggestion {
        path: dir,
        is_left_out: true,
        guesses: vec![Gap::NoCode.into()],
        ..Suggestion::default()
    };
    let mut converted = Vec::from_iter(without_code.into_iter().map(left_out));
    let declare = |project: &mut Project<'_>| {
        let of_dir = Vec::from_iter(found.iter().filter(|suggestion| suggestion.path == project.dir));
        project.declaration(files, &config, &of_dir)
    };
    let declared = Vec::from_iter(projects.iter_mut().map(declare));
    for (project, mut suggestion) in projects.iter().zip(declared) {
        project.add_settings(&projects, &mut suggestion);
        let is_alike = |other: &&mut Suggestion| {
            (&other.path, other.tool, &other.options) == (&suggestion.path, suggestion.tool, &suggestion.options)
        };
        match converted.iter_mut().find(is_alike) {
            Some(alike) => {
                alike.names.extend(suggestion.names);
                alike.settings.extend(suggestion.settings);
                alike.guesses.extend(suggestion.guesses);
            }
            None => converted.push(suggestion),
        }
    }
    let discovers = projects.is_empty() || text_at(config.get("autodiscover"), "mode") == Some("enabled");
    let is_other = |suggestion: &Suggestion| projects.iter().all(|project| project.dir != suggestion.path);
    found.retain(|suggestion| is_other(suggestion) && (discovers || suggestion.is_left_out));
    converted.iter_mut().for_each(|suggestion| name_by_files(repo, suggestion));
    let ignored =
        Globs::new(texts(config.get("autodiscover").and_then(|it| it.get("ignore_paths")))).unwrap_or_default();
    for suggestion in &mut found {
        if suggestion.guesses.extract_if(.., |guess| lacks_a_tool(guess)).count() > 0 {
            suggestion.tool = TERRAFORM;
        }
        if ignored.covers(&path::child(&suggestion.path, "*")) {
            (suggestion.is_left_out, suggestion.guesses) = (true, vec![Gap::IgnoredPath.into()]);
        }
    }
    [converted, found].concat()
}

/// Replaces the names with a file pattern, so a directory that the glob matches later gets names from its own files.
fn name_by_files(repo: &Repo, suggestion: &mut Suggestion) {
    let of_files = suggestion.options.iter().filter(|(key, _)| matches!(*key, "varFiles" | "backendConfig"));
    let patterns = Vec::from_iter(of_files.flat_map(|(_, patterns)| patterns.clone()));
    if let Some(pattern) = layouts::pattern_for(repo, &suggestion.path, &suggestion.names, &patterns) {
        suggestion.names = vec![pattern.clone()];
    }
}

fn projects_of<'a>(repo: &Repo, config: &'a Node) -> Vec<Project<'a>> {
    let mut by_dir: BTreeMap<String, Vec<&Node>> = BTreeMap::new();
    for node in items(config.get("projects")) {
        let typed = text_at(Some(node), "dir").unwrap_or(path::ROOT);
        let dir = path::join(path::ROOT, typed).unwrap_or_else(|| typed.to_owned());
        let dirs = match Globs::new([&dir]).ok().filter(|_| globs::is_glob(&dir) && !repo.is_dir(&dir)) {
            Some(glob) => repo.dirs().filter(|it| glob.matches(it) && module::has_sources(repo, it)).collect(),
            None => vec![dir.as_str()],
        };
        dirs.into_iter().for_each(|dir| by_dir.entry(dir.to_owned()).or_default().push(node));
    }
    let mut projects = Vec::new();
    for (dir, nodes) in by_dir {
        let differ_by_workspace = BTreeSet::from_iter(nodes.iter().map(|node| workspace_of(node))).len() == nodes.len();
        for node in &nodes {
            let name = match workspace_of(node) {
                _ if !differ_by_workspace => text_at(Some(node), "name"),
                DEFAULT_WORKSPACE if nodes.len() == 1 => None,
                workspace => Some(workspace),
            };
            projects.push(Project {
                node,
                dir: dir.clone(),
                name: name.map(str::to_owned),
                is_alone: nodes.len() == 1,
            });
        }
    }
    projects
}

impl Project<'_> {
    fn text(&self, key: &str) -> Option<&str> {
        text_at(Some(self.node), key)
    }

    /// The suggestion with its tool and its options. `of_dir` are those that the code of its directory gives.
    fn declaration(&mut self, files: &SourceFiles<'_>, config: &Node, of_dir: &[&Suggestion]) -> Suggestion {
        let (repo, is_unit, workspace) = (files.repo, files.units().exists(&self.dir), workspace_of(self.node));
        let mut suggestion =
            Suggestion { path: self.dir.clone(), tool: self.tool(repo, of_dir), ..Suggestion::default() };
        let mut workflow = self.workflow(repo, config, of_dir, &mut suggestion.guesses);
        // Atlantis passes this file without being told.
        let automatic = Some(format!("env/{workspace}.tfvars")).filter(|file| self.has_file(repo, file));
        workflow.var_files.extend(automatic.filter(|file| !workflow.var_files.contains(file)));
        let secrets = workflow.backend_config.extract_if(.., |pair| name_of_secret(pair).is_some());
        suggestion.guesses.extend(secrets.filter_map(|pair| Some(Gap::Secret(name_of_secret(&pair)?).into())));
        for list in [&mut workflow.var_files, &mut workflow.backend_config] {
            let is_usable = |it: &String| !it.contains('$') && (it.contains('=') || self.has_file(repo, it));
            suggestion.guesses.extend(list.extract_if(.., |it| !is_usable(it)).map(|it| Gap::Argument(&it).into()));
        }
        let has_workspace =
            workflow.uses_workspace && (workspace != DEFAULT_WORKSPACE || self.name.as_deref() == Some(workspace));
        let general = |texts: Vec<String>| Vec::from_iter(texts.iter().map(|text| self.with_placeholder(text)));
        let version = self.text("terraform_version").map(|version| version.trim_start_matches('v').to_owned());
        suggestion.options = vec![
            ("wrapper", Vec::from_iter(is_unit.then(|| "terragrunt".to_owned()))),
            ("version", Vec::from_iter(version)),
            ("workspace", general(Vec::from_iter(has_workspace.then(|| workspace.to_owned())))),
            ("varFiles", general(workflow.var_files)),
            ("backendConfig", general(if is_unit { Vec::new() } else { workflow.backend_config })),
        ];
        suggestion.options.retain(|(_, values)| !values.is_empty());
        // Generators give each unit a workspace that is only a label for Atlantis's locks.
        self.name.take_if(|_| is_unit && !has_workspace && self.is_alone);
        suggestion.names.extend(self.name.clone());
        suggestion.settings.extend(of_dir.first().into_iter().flat_map(|it| it.settings.clone()));
        suggestion
    }

    /// The server may have another default than Terraform, and the repository's own files would show that.
    fn tool(&self, repo: &Repo, of_dir: &[&Suggestion]) -> &'static str {
        let is_proven = |it: &&&Suggestion| !it.guesses.iter().any(lacks_a_tool);
        let by_files = of_dir.first().filter(is_proven).map(|suggestion| suggestion.tool);
        match self.text("terraform_distribution") {
            Some(OPENTOFU) => OPENTOFU,
            Some(_) => TERRAFORM,
            None => {
                by_files.or_else(|| evidence::own_tool(repo, &self.dir, SuggestionRules::Best)).unwrap_or(TERRAFORM)
            }
        }
    }

    fn workflow(&self, repo: &Repo, config: &Node, of_dir: &[&Suggestion], guesses: &mut Vec<Guess>) -> Workflow {
        let (name, workspace) = (self.text("workflow").unwrap_or("default"), workspace_of(self.node));
        if let Some(node) = config.get("workflows").and_then(|all| all.get(name)) {
            let project = self.text("name").unwrap_or_default();
            let workflow = Workflow::read(
                node,
                &[("WORKSPACE", workspace), ("PROJECT_NAME", project), ("REPO_REL_DIR", &self.dir)],
            );
            guesses.extend((!workflow.rest.is_empty()).then(|| Gap::Steps(name, &workflow.rest).into()));
            return workflow;
        }
        let is_unit = of_dir.iter().any(|it| it.options.iter().any(|(key, _)| *key == "wrapper"));
        let plain = Workflow { uses_workspace: !is_unit, ..Workflow::default() };
        if name == "default" {
            return plain;
        }
        guesses.push(Gap::WorkflowOfServer(name).into());
        // The best guess is that it passes the files which are named after the stack.
        let files_of = |option: &str| {
            let all = of_dir.iter().flat_map(|it| &it.options).filter(|(key, _)| *key == option);
            let own = |pattern: &String| Some(pattern.replace("{name}", self.name.as_deref()?));
            let mut lists = all.filter_map(|(_, patterns)| patterns.iter().map(own).collect::<Option<Vec<_>>>());
            lists.find(|files| files.iter().all(|file| self.has_file(repo, file))).unwrap_or_default()
        };
        Workflow { var_files: files_of("varFiles"), backend_config: files_of("backendConfig"), ..plain }
    }

    fn add_settings(&self, all: &[Self], suggestion: &mut Suggestion) {
        let (autoplan, requirements) = (self.node.get("autoplan"), self.node.get("apply_requirements"));
        let (mut settings, mut gaps) = (Vec::new(), Vec::new());
        let demanded = [texts(requirements), texts(self.node.get("plan_requirements"))].concat();
        settings.extend(demanded.contains(&"approved").then_some(Setting::RequireApproval));
        gaps.extend(demanded.iter().any(|it| *it != "approved").then_some(Gap::RequirementsOfBranch));
        let which = self.name.as_ref().filter(|_| !self.is_alone).map(|name| format!(" of the stack `{name}`"));
        gaps.extend(requirements.is_none().then(|| Gap::RequirementsOfServer(which.unwrap_or_default())));
        settings.extend((text_at(autoplan, "enabled") == Some("false")).then_some(Setting::OnRequest));

        let patterns = texts(autoplan.and_then(|autoplan| autoplan.get("when_modified")));
        let (exceptions, patterns): (Vec<&str>, _) = patterns.into_iter().partition(|it| it.starts_with('!'));
        gaps.extend(exceptions.into_iter().map(Gap::Exception));
        let inputs = patterns.iter().filter_map(|pattern| path::join(&self.dir, pattern));
        let inputs = inputs.filter(|glob| !FILES.contains(&glob.as_str()) && globs::check(glob).is_ok());
        settings.push(Setting::Inputs(inputs.collect()));

        // The order groups of units are generated from their own `dependency` blocks, which say it more exactly.
        let is_unit = suggestion.options.iter().any(|(key, _)| *key == "wrapper");
        let mut earlier = self.group_before(all);
        if is_unit && !earlier.is_empty() {
            earlier.clear();
            gaps.push(Gap::OrderOfUnit);
        }
        for name in texts(self.node.get("depends_on")) {
            let named = Vec::from_iter(all.iter().filter(|other| other.text("name") == Some(name)));
            gaps.extend(named.is_empty().then_some(Gap::Dependency(name)));
            earlier.extend(named);
        }
        let earlier = BTreeSet::from_iter(earlier.into_iter().map(|other| self.id_of(other)));
        settings.push(Setting::DependsOn(earlier.into_iter().collect()));
        if let Value::Map(pairs) = &self.node.value {
            gaps.extend(pairs.iter().filter(|pair| !KNOWN_KEYS.contains(&&*pair.key)).map(|pair| Gap::Key(&pair.key)));
        }
        suggestion.settings.extend(settings.into_iter().map(|setting| (self.name.clone(), setting)));
        suggestion.guesses.extend(gaps.into_iter().map(Guess::from));
    }

    /// The projects of the order group just before its own.
    /// Each environment has its own order. So if some have this stack's name, only those and the unnamed ones count.
    fn group_before<'p>(&self, all: &'p [Self]) -> Vec<&'p Self> {
        let group = |it: &Self| it.text("execution_order_group").and_then(|it| it.parse::<i64>().ok()).unwrap_or(0);
        let before = all.iter().map(group).filter(|other| *other < group(self)).max();
        let mut earlier = Vec::from_iter(all.iter().filter(|other| Some(group(other)) == before));
        if earlier.iter().any(|other| other.name == self.name) {
            earlier.retain(|other| other.name == self.name || other.name.is_none());
        }
        earlier
    }

    fn id_of(&self, other: &Self) -> String {
        let name = other.name.as_deref().map(|name| if other.name == self.name { "{name}" } else { name });
        StackId::new(&other.dir, name).to_string()
    }

    /// With `{name}` in the place of the stack's name, the projects of one directory can share an entry.
    fn with_placeholder(&self, text: &str) -> String {
        self.name.as_ref().map_or_else(|| text.to_owned(), |name| text.replace(name, "{name}"))
    }

    fn has_file(&self, repo: &Repo, file: &str) -> bool {
        path::join(&self.dir, file).is_some_and(|file| repo.is_file(&file))
    }
}

/// Whether the guess says that the files did not decide the tool.
fn lacks_a_tool(guess: &Guess) -> bool {
    matches!(guess, Guess::Tool(_) | Guess::BothTools(_))
}

/// The name in a pair such as `secret_key=…`, if the value is a credential.
fn name_of_secret(pair: &str) -> Option<&str> {
    let signs = ["secret_key", "client_secret", "password", "token", "access_key", "credentials", "conn_str"];
    pair.split_once('=').map(|(name, _)| name).filter(|name| signs.iter().any(|sign| name.contains(sign)))
}

fn workspace_of(project: &Node) -> &str {
    text_at(Some(project), "workspace").unwrap_or(DEFAULT_WORKSPACE)
}

fn text_at<'n>(node: Option<&'n Node>, key: &str) -> Option<&'n str> {
    node?.get(key)?.text()
}

/// The items of a list, or one value as a list of one.
fn items(node: Option<&Node>) -> &[Node] {
    match node {
        Some(Node { value: Value::List(items), .. }) => items,
        other => other.map(std::slice::from_ref).unwrap_or_default(),
    }
}

fn texts(node: Option<&Node>) -> Vec<&str> {
    items(node).iter().filter_map(Node::text).collect()
}

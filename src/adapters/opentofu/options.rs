//! An entry's `options`.

use crate::{
    config::{
        fields::{Field, Fields, Kind, Located, field},
        problem::Problems,
        yaml::Node,
    },
    core::path,
    render::config::{
        did_you_mean,
        stacks::{BadRootModule, FileRole},
        syntax::Mapping,
    },
    repo::Repo,
};

const WRAPPERS: &[&str] = &["terragrunt"];

pub const KEYS: &[Field] = &[
    field("workspace", Kind::Text, "The workspace to plan and apply in."),
    field("varFiles", Kind::Texts, "Var files, from the stack's directory, in the order of their precedence."),
    field("backendConfig", Kind::Texts, "Backend files from the stack's directory, or `key=value` pairs."),
    field("ownInit", Kind::Bool, "Give the stack an init and a data directory of its own. `backendConfig` implies it."),
    field("wrapper", Kind::Choice(WRAPPERS), "Run the tool through this program."),
];

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub workspace: Option<String>,
    /// Paths from the repository's root.
    pub var_files: Vec<String>,
    pub backend: Vec<Backend>,
    pub own_init: bool,
    /// The backend has no default workspace, as one that finds its workspaces by tags or by a prefix.
    pub init_in_workspace: bool,
    pub terragrunt: bool,
}

#[derive(Debug, Clone)]
pub enum Backend {
    File(String),
    Pair(String),
}

pub fn is_wrapped(options: Option<&Node>) -> bool {
    options.is_some_and(|options| options.get("wrapper").is_some())
}

impl Options {
    pub fn read(repo: &Repo, dir: &str, node: Option<&Node>, problems: &mut Problems) -> Self {
        let mut fields = Fields::new(node, Mapping::Under("options"), &[KEYS], problems);
        let (workspace, var_files, backend) =
            (fields.text("workspace"), fields.texts("varFiles"), fields.texts("backendConfig"));
        let own_init = fields.bool("ownInit").unwrap_or(false) || !backend.is_empty();
        let terragrunt = fields.choice("wrapper", WRAPPERS).is_some();
        if !backend.is_empty() && terragrunt {
            let line = node.map_or(0, |node| node.line);
            problems.at(line, BadRootModule::BackendUnderTerragrunt);
        }
        if let Some(name) = workspace.as_ref().filter(|name| !is_workspace_name(&name.text)) {
            problems.at(name.line, BadRootModule::WorkspaceName(&name.text));
        }
        let mut file = |role, item: &Located| existing_file(repo, dir, role, item, problems);
        Self {
            workspace: workspace.map(|name| name.text),
            var_files: var_files.iter().filter_map(|item| file(FileRole::Variables, item)).collect(),
            backend: backend
                .iter()
                .filter_map(|item| match item.text.contains('=') {
                    true => Some(Backend::Pair(item.text.clone())),
                    false => file(FileRole::Backend, item).map(Backend::File),
                })
                .collect(),
            own_init,
            init_in_workspace: false,
            terragrunt,
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        let backend =
            self.backend.iter().filter_map(|item| if let Backend::File(file) = item { Some(file) } else { None });
        self.var_files.iter().chain(backend)
    }
}

fn is_workspace_name(name: &str) -> bool {
    !name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~$&+:=@".contains(c))
}

fn existing_file(repo: &Repo, dir: &str, role: FileRole, item: &Located, problems: &mut Problems) -> Option<String> {
    match path::in_config(dir, &item.text).filter(|file| repo.real(file).is_some()) {
        Some(file) if repo.is_file(&file) => return Some(file),
        Some(file) => {
            let suggestion = did_you_mean(path::name(&file), repo.names_in(path::parent(&file)));
            problems.at(item.line, BadRootModule::NoFile { role, file: &file, dir, suggestion });
        }
        None => problems.at(item.line, BadRootModule::FileOutside(role, &item.text)),
    }
    None
}

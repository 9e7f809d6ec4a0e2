//! Reads and checks the `options` of an entry in `sluiceway.yaml`.

use crate::config::{
    fields::{Expected, Field, Fields, Kind, Located, Mapping, field},
    problem::Problems,
    yaml::Node,
};
use crate::core::path;
use crate::core::text::did_you_mean;
use crate::exec::{
    program::{Pin, RequestedIn},
    version_files,
};
use crate::repo::Repo;

const WRAPPERS: &[&str] = &["terragrunt"];

pub const KEYS: &[Field] = &[
    field("workspace", Kind::Text, "The workspace to plan and apply in."),
    field("varFiles", Kind::Texts, "Var files, from the stack's directory, in the order of their precedence."),
    field("backendConfig", Kind::Texts, "Backend files from the stack's directory, or `key=value` pairs."),
    field("ownInit", Kind::Bool, "Give the stack an init and a data directory of its own. `backendConfig` implies it."),
    field("version", Kind::Text, "The version of the tool. It wins over version files and the `tools` input."),
    field("wrapper", Kind::Choice(WRAPPERS), "Run the tool through this program."),
];

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub workspace: Option<String>,
    /// Paths from the repository's root.
    pub var_files: Vec<String>,
    pub backend: Vec<Backend>,
    pub own_init: bool,
    /// The init must be told the workspace, because a hosted backend may have no default one.
    pub init_in_workspace: bool,
    pub terragrunt: bool,
    pub version: Option<Pin>,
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
        let pin = |text: &str| Pin { version: version_files::bare(text), requested_in: RequestedIn::Entry };
        let version = fields.parsed("version", Expected::Version, |text| Some(pin(text)).filter(Pin::is_number));
        if !backend.is_empty() && terragrunt {
            let line = node.map_or(0, |node| node.line);
            problems.at(line, BadOption::BackendUnderTerragrunt);
        }
        if let Some(name) = workspace.as_ref().filter(|name| !is_workspace_name(&name.text)) {
            problems.at(name.line, BadOption::WorkspaceName(&name.text));
        }
        let mut file = |role, item: &Located| existing_file(repo, dir, role, item, problems);
        let var_files = var_files.iter().filter_map(|item| file(FileRole::Variables, item)).collect();
        let backend = backend.iter().filter_map(|item| match item.text.contains('=') {
            true => Some(Backend::Pair(item.text.clone())),
            false => file(FileRole::Backend, item).map(Backend::File),
        });
        let workspace = workspace.map(|name| name.text);
        Self {
            workspace,
            var_files,
            backend: backend.collect(),
            own_init,
            init_in_workspace: false,
            terragrunt,
            version,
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
            problems.at(item.line, BadOption::NoFile { role, file: &file, dir, suggestion });
        }
        None => problems.at(item.line, BadOption::FileOutside(role, &item.text)),
    }
    None
}

/// What is wrong with an entry's `options`.
#[derive(Debug, thiserror::Error)]
enum BadOption<'a> {
    #[error("Terragrunt sets up the backend itself. Remove `backendConfig`, and use `remote_state`.")]
    BackendUnderTerragrunt,
    #[error("`{0}` cannot be a workspace's name. Use letters, digits, `_` and, after the start, `-`.")]
    WorkspaceName(&'a str),
    #[error(
        "The {role} `{file}` does not exist. Add the file, or correct its path, which starts at the stack's directory, `{dir}`.{suggestion}"
    )]
    NoFile { role: FileRole, file: &'a str, dir: &'a str, suggestion: String },
    #[error("The {0} `{1}` leaves the repository. Write its path from the stack's directory.")]
    FileOutside(FileRole, &'a str),
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
enum FileRole {
    #[error("var file")]
    Variables,
    #[error("backend file")]
    Backend,
}

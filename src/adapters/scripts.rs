//! The files with which a team has run its tools so far: the configs of its CI, and its scripts.

use crate::core::limits;
use crate::core::path;
use crate::repo::Repo;

/// The names of the configs of CI systems and orchestrators, without a leading dot and without the extension.
const CI_NAMES: [&str; 11] = [
    "gitlab-ci",
    "Jenkinsfile",
    "azure-pipelines",
    "bitbucket-pipelines",
    "buildspec",
    "cloudbuild",
    "digger",
    "drone",
    "env0",
    "terramate",
    "travis",
];
/// Every YAML file in or below such a folder is a config of a CI system.
const CI_FOLDERS: [&str; 6] = [".github", ".gitlab", ".circleci", ".buildkite", ".spacelift", ".terrateam"];
const SCRIPT_NAMES: [&str; 6] = ["makefile", "gnumakefile", "justfile", "taskfile", "envrc", "mise"];
const SCRIPT_ENDINGS: [&str; 5] = [".sh", ".bash", ".ps1", ".mk", ".just"];

/// `.gitlab-ci.yml` gives `gitlab-ci`.
fn bare_name(file: &str) -> &str {
    path::name(file).trim_start_matches('.').split('.').next().unwrap_or_default()
}

pub fn is_yaml(file: &str) -> bool {
    file.ends_with(".yml") || file.ends_with(".yaml")
}

/// Of the files in `.github`, only workflows and actions run anything.
fn is_ci_config(file: &str) -> bool {
    let is_other_github_file =
        path::within(file, ".github") && !path::within(file, ".github/workflows") && bare_name(file) != "action";
    let is_in_ci_folder = is_yaml(file) && CI_FOLDERS.iter().any(|folder| path::within(file, folder));
    let has_ci_name = CI_NAMES.contains(&bare_name(file)) && (is_yaml(file) || !path::name(file).contains('.'));
    (is_in_ci_folder && !is_other_github_file) || has_ci_name || file.ends_with(".tm.hcl")
}

fn is_script(file: &str) -> bool {
    SCRIPT_ENDINGS.iter().any(|ending| file.ends_with(ending))
        || SCRIPT_NAMES.contains(&bare_name(file).to_ascii_lowercase().as_str())
}

/// One config of a CI system, or one script.
pub struct Script {
    pub text: String,
    pub is_ci_config: bool,
}

impl Script {
    pub fn all_in(repo: &Repo) -> Vec<Self> {
        let read = |file: String| Self {
            text: repo.read_lossy(&file, limits::YAML_BYTES).unwrap_or_default(),
            is_ci_config: is_ci_config(&file),
        };
        repo.files().filter(|file| is_ci_config(file) || is_script(file)).map(read).collect()
    }

    pub fn runs_sluiceway(&self) -> bool {
        self.text.to_ascii_lowercase().contains("sluiceway")
    }

    /// Whether a line that is no comment has the program's name, followed later by one of the subcommands.
    pub fn runs(&self, program: &str, subcommands: &[&str]) -> bool {
        self.text.lines().filter(|line| !line.trim_start().starts_with('#')).any(|line| {
            let words = line.split(|c: char| c.is_whitespace() || "@;&|(\"'".contains(c));
            words.skip_while(|word| *word != program).any(|word| subcommands.contains(&word))
        })
    }

    /// A script may run a tool through a variable, so its subcommand is all that we look for.
    pub fn may_deploy(&self) -> bool {
        let mut words = self.text.split(|c: char| !c.is_ascii_alphanumeric());
        !self.runs_sluiceway() && (self.is_ci_config || words.any(|word| matches!(word, "apply" | "pulumi")))
    }
}

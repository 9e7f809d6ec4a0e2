//! What may be wrong with a declared stack, as far as the files tell.

use std::{collections::BTreeSet, rc::Rc};

use super::{module::Module, state::Configured};
use crate::{
    adapters::{Examine, opentofu::options::Options},
    render::config::setup::Doubt,
    repo::Repo,
};

pub struct Examiner {
    pub dir: String,
    pub options: Options,
    pub module: Rc<Module>,
    /// The directories of all its local modules.
    pub modules: BTreeSet<String>,
    pub uses_workspace: bool,
    pub source_variables: BTreeSet<String>,
    /// The programs that it needs, that the image lacks, and that no file pins.
    pub unpinned: Vec<&'static str>,
}

impl Examine for Examiner {
    fn doubts(&self, repo: &Repo, is_set: &dyn Fn(&str) -> bool) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        let absent = self.modules.iter().filter(|dir| repo.names_in(dir).next().is_none());
        doubts.extend(absent.cloned().map(Doubt::MissingModule));
        let unpinned = self.unpinned.iter().filter(|name| !is_set(&format!("{name}@")) && !is_set("action/runner"));
        doubts.extend(unpinned.map(|name| Doubt::NotInImage(name)));
        if !self.source_variables.is_empty() {
            doubts.push(Doubt::SourceReadsEnvironment(self.source_variables.iter().cloned().collect()));
        }
        // A wrapper sets up the backend and the variables itself.
        if !self.options.terragrunt {
            let stack = Configured { repo, dir: &self.dir, module: &self.module, options: &self.options };
            doubts.extend(self.of_state(&stack, is_set));
            doubts.extend(self.of_variables(&stack, is_set));
        }
        doubts
    }
}

impl Examiner {
    fn of_state(&self, stack: &Configured<'_>, is_set: &dyn Fn(&str) -> bool) -> Vec<Doubt> {
        let backend = stack.backend();
        let of_backend = match &backend {
            _ if self.module.opaque.is_some() => None,
            None => Some(Doubt::NoRemoteBackend),
            Some(backend) if backend.kind == "local" => Some(Doubt::NoRemoteBackend),
            Some(_) if is_set("TF_CLI_ARGS_init") || is_set("TF_HTTP_ADDRESS") => None,
            Some(backend) => backend.missing_key().map(Doubt::BackendLacks),
        };
        let of_workspace = match backend {
            _ if self.options.workspace.is_some() || is_set("TF_WORKSPACE") => None,
            Some(backend) if backend.needs_workspace() => Some(Doubt::BackendNeedsWorkspace),
            Some(backend) if backend.is_hosted() => None,
            _ => self.uses_workspace.then_some(Doubt::WorkspaceUnset),
        };
        of_backend.into_iter().chain(of_workspace).collect()
    }

    /// A hosted workspace has variables of its own.
    fn of_variables(&self, stack: &Configured<'_>, is_set: &dyn Fn(&str) -> bool) -> Option<Doubt> {
        let in_files = stack.variables();
        let is_unset = |name: &&String| !in_files.contains_key(*name) && !is_set(&format!("TF_VAR_{name}"));
        let unset: Vec<String> = self.module.required_variables.iter().filter(is_unset).cloned().collect();
        let is_hosted = self.module.backend.as_ref().is_some_and(|backend| backend.is_hosted());
        (!unset.is_empty() && !is_hosted).then_some(Doubt::UnsetVariables(unset))
    }
}

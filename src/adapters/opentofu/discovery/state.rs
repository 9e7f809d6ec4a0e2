//! Works out where a stack's state is stored, and which other states the stack reads.

use std::collections::BTreeMap;

use super::{
    backend::Backend,
    evaluate::Evaluator,
    hcl,
    module::{Module, ModuleLanguage},
    value::Value,
};
use crate::adapters::{
    StateAddress,
    opentofu::{
        backends::DEFAULT_WORKSPACE,
        options::{self, Options},
    },
};
use crate::core::partial_text::PartialText;
use crate::repo::Repo;

/// A root module with the options of one stack.
pub struct ConfiguredModule<'a> {
    pub repo: &'a Repo,
    pub dir: &'a str,
    pub module: &'a Module,
    pub options: &'a Options,
}

impl ConfiguredModule<'_> {
    /// The variables that the stack's var files set.
    pub fn variables(&self) -> BTreeMap<String, Value> {
        let files = self.module.automatic_var_files.iter().chain(&self.options.var_files);
        files.flat_map(|file| self.settings_in(file)).collect()
    }

    fn settings_in(&self, file: &str) -> Vec<(String, Value)> {
        let (body, language) = (hcl::read(self.repo, file).unwrap_or_default(), ModuleLanguage::unknown(self.dir));
        let evaluator = Evaluator::new(&language, []);
        body.attributes.iter().map(|(name, value)| (name.clone(), evaluator.value(value))).collect()
    }

    fn language(&self) -> ModuleLanguage<'_> {
        let any = ModuleLanguage::unknown(self.dir);
        let evaluator = Evaluator::new(&any, []);
        let defaults = self.module.blocks("variable").map(|variable| {
            let default = variable.attribute("default").map_or_else(Value::unknown, |default| evaluator.value(default));
            (variable.label.clone(), default)
        });
        ModuleLanguage {
            dir: self.dir,
            variables: Value::map(defaults.chain(self.variables())),
            workspace: Value::text(self.workspace()),
        }
    }

    fn workspace(&self) -> &str {
        self.options.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE)
    }

    /// The module's backend, with what the stack's options add.
    pub fn backend(&self) -> Option<Backend> {
        let mut backend = self.module.backend.clone()?;
        if backend.reads_variables {
            let (language, settings) = (self.language(), self.module.blocks("terraform"));
            let block = settings.flat_map(|block| block.body.blocks("backend")).last();
            backend.settings =
                block.map_or(backend.settings, |block| self.module.evaluator(&language).members(&block.body));
        }
        let Value::Map(own) = &backend.settings else { return Some(backend) };
        let added = self.options.backend.iter().flat_map(|item| match item {
            options::Backend::File(file) => self.settings_in(file),
            options::Backend::Pair(pair) => {
                Vec::from_iter(pair.split_once('=').map(|(key, value)| (key.to_owned(), Value::text(value))))
            }
        });
        Some(Backend { settings: Value::map((**own).clone().into_iter().chain(added)), ..backend })
    }

    pub fn address(&self, of_wrapper: Option<&Backend>) -> Option<StateAddress> {
        let local = || Backend { kind: "local".to_owned(), settings: Value::map::<&str>([]), reads_variables: false };
        let backend = of_wrapper.cloned().or_else(|| self.backend()).unwrap_or_else(local);
        backend.address(self.dir, PartialText::of(self.workspace()))
    }

    /// The states that a module of the stack reads. Only the root module's variables are known.
    pub fn states_read_by(&self, module: &Module, module_dir: &str) -> Vec<StateAddress> {
        let reads: Vec<_> = module.blocks("data").filter(|data| data.label == "terraform_remote_state").collect();
        if reads.is_empty() {
            return Vec::new();
        }
        let language = match module_dir == self.dir {
            true => self.language(),
            false => ModuleLanguage { workspace: Value::text(self.workspace()), ..ModuleLanguage::unknown(module_dir) },
        };
        let evaluator = module.evaluator(&language);
        let addresses = reads.into_iter().filter_map(|data| {
            let read = evaluator.members(&data.body);
            let [kind, settings, workspace] = ["backend", "config", "workspace"].map(|key| read.get(Some(key)));
            let workspace = workspace.sketch_or(DEFAULT_WORKSPACE);
            Backend { kind: kind.whole()?.to_owned(), settings, reads_variables: false }.address(self.dir, workspace)
        });
        addresses.collect()
    }

    /// A key that is equal for two stacks whose states seem to be stored in the same place.
    pub fn state_key(&self) -> Option<String> {
        let (options, backend) = (self.options, self.module.backend.as_ref());
        if options.backend.is_empty() && !options.terragrunt && backend.and_then(Backend::missing_key).is_some() {
            return None;
        }
        let shared = backend.filter(|backend| {
            backend.kind != "local"
                && !backend.settings.elements().is_empty()
                && !backend.reads_variables
                && !options.terragrunt
        });
        let place = shared.map_or_else(|| self.dir.to_owned(), |backend| format!("{backend:?}"));
        let variables = backend.filter(|backend| backend.reads_variables).map(|_| &options.var_files);
        Some(format!("{place} {} {:?} {variables:?}", self.workspace(), options.backend))
    }
}

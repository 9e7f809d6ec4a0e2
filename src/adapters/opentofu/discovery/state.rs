//! Works out where a stack's state is stored.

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
        ModuleLanguage {
            variables: Module::variables([self.module], &Value::map(self.variables())),
            workspace: Value::text(self.workspace()),
            ..ModuleLanguage::unknown(self.dir)
        }
    }

    pub fn workspace(&self) -> &str {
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
        let local = || Backend::new("local", Value::map::<&str>([]));
        let backend = of_wrapper.cloned().or_else(|| self.backend()).unwrap_or_else(local);
        backend.address(self.dir, PartialText::of(self.workspace()))
    }

    /// A key that is equal for two stacks whose states seem to be stored in the same place.
    pub fn state_key(&self) -> Option<String> {
        let (options, backend) = (self.options, self.module.backend.as_ref());
        if options.backend.is_empty() && !options.terragrunt && backend.and_then(Backend::missing_key).is_some() {
            return None;
        }
        let is_known = |it: &StateAddress| it.details.iter().chain([&it.key]).all(|part| part.whole().is_some());
        if let Some(address) = self.address(None).filter(|it| !options.terragrunt && is_known(it)) {
            return Some(format!("{address:?}"));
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

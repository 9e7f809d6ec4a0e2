//! Where a stack's state lies, and whose states it reads.

use std::collections::BTreeMap;

use super::{
    evaluate::Evaluator,
    hcl,
    module::{InModule, Module},
    paths,
    value::Value,
};
use crate::{
    adapters::{
        StateAddress,
        opentofu::options::{self, Options},
    },
    core::sketch::Sketch,
    repo::Repo,
};

/// For each backend, the setting that tells its states apart, and those that say where they are kept.
const KEYS: [(&str, &str, &[&str]); 10] = [
    ("s3", "key", &["bucket"]),
    ("azurerm", "key", &["storage_account_name", "container_name"]),
    ("gcs", "prefix", &["bucket"]),
    ("oci", "key", &["bucket"]),
    ("oss", "key", &["bucket", "prefix"]),
    ("cos", "key", &["bucket", "prefix"]),
    ("consul", "path", &["address"]),
    ("http", "address", &[]),
    ("kubernetes", "secret_suffix", &["namespace"]),
    ("pg", "schema_name", &[]),
];
/// These have a default for that setting.
const WORK_WITHOUT_A_KEY: [&str; 5] = ["gcs", "oci", "oss", "cos", "pg"];
const DEFAULT_WORKSPACE: &str = "default";

#[derive(Debug, Clone)]
pub struct Backend {
    /// `cloud` for a `cloud` block.
    pub kind: String,
    pub settings: Value,
    pub reads_variables: bool,
}

impl Backend {
    pub fn setting(&self, name: &str) -> Value {
        self.settings.get(Some(name))
    }

    pub fn is_hosted(&self) -> bool {
        matches!(self.kind.as_str(), "cloud" | "remote")
    }

    /// Whether it finds its workspaces by tags or by a prefix, and so has no default one.
    pub fn needs_workspace(&self) -> bool {
        self.is_hosted() && ["tags", "prefix"].iter().any(|key| !self.setting("workspaces").get(Some(key)).is_absent())
    }

    /// The setting that it lacks to tell where the state lies.
    pub fn missing_key(&self) -> Option<&'static str> {
        let (kind, key, places) = KEYS.iter().find(|(kind, ..)| *kind == self.kind)?;
        let needed = if WORK_WITHOUT_A_KEY.contains(kind) { places.first()? } else { key };
        self.setting(needed).is_absent().then_some(needed)
    }

    fn address(&self, dir: &str, workspace: Sketch) -> Option<StateAddress> {
        let in_workspace = workspace.whole().filter(|name| *name != DEFAULT_WORKSPACE).map(str::to_owned);
        let (kind, key, mut details) = match self.kind.as_str() {
            "local" => {
                let file = self.setting("path");
                let file = if file.is_absent() { Sketch::of("terraform.tfstate") } else { file.sketch() };
                let inside = file.whole().and_then(|file| paths::resolve(file, dir));
                ("local", inside.map_or(file, Sketch::of), Vec::new())
            }
            "cloud" | "remote" => {
                let [name, prefix] = ["name", "prefix"].map(|key| self.setting("workspaces").get(Some(key)));
                let prefix = if prefix.is_absent() { Sketch::default() } else { prefix.sketch() };
                let key = if name.is_absent() { prefix.then(&workspace) } else { name.sketch() };
                return Some(StateAddress {
                    kind: "remote",
                    key,
                    details: vec![self.setting("organization").sketch()],
                });
            }
            _ => {
                let (kind, key, places) = KEYS.iter().find(|(kind, ..)| *kind == self.kind)?;
                (*kind, self.setting(key).sketch(), places.iter().map(|place| self.setting(place).sketch()).collect())
            }
        };
        details.push(workspace);
        let mut address = StateAddress { kind, key, details };
        // People also read a workspace's state by the key that it really has.
        if let ("s3", Some(name)) = (kind, in_workspace) {
            let prefix = self.setting("workspace_key_prefix");
            let prefix = if prefix.is_absent() { Sketch::of("env:") } else { prefix.sketch() };
            address.key = prefix.then(&Sketch::of(format!("/{name}/"))).then(&address.key);
            address.details[1] = Sketch::of(DEFAULT_WORKSPACE);
        }
        Some(address)
    }
}

/// A root module with the options of one stack.
pub struct Configured<'a> {
    pub repo: &'a Repo,
    pub dir: &'a str,
    pub module: &'a Module,
    pub options: &'a Options,
}

impl Configured<'_> {
    /// The variables that its files set.
    pub fn variables(&self) -> BTreeMap<String, Value> {
        let files = self.module.automatic_var_files.iter().chain(&self.options.var_files);
        files.flat_map(|file| self.settings_in(file)).collect()
    }

    fn settings_in(&self, file: &str) -> Vec<(String, Value)> {
        let (body, language) = (hcl::read(self.repo, file).unwrap_or_default(), InModule::unknown(self.dir));
        let evaluator = Evaluator::new(&language, []);
        body.attributes.iter().map(|(name, value)| (name.clone(), evaluator.value(value))).collect()
    }

    fn language(&self) -> InModule<'_> {
        let any = InModule::unknown(self.dir);
        let evaluator = Evaluator::new(&any, []);
        let defaults = self.module.blocks("variable").map(|variable| {
            (
                variable.label.clone(),
                variable.attribute("default").map_or_else(Value::unknown, |it| evaluator.value(it)),
            )
        });
        InModule {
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
            backend.settings = block.map_or(backend.settings, |it| self.module.evaluator(&language).members(&it.body));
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
        backend.address(self.dir, Sketch::of(self.workspace()))
    }

    /// The states that a module of the stack reads. Only the root module's variables are known.
    pub fn states_read_by(&self, module: &Module, module_dir: &str) -> Vec<StateAddress> {
        let reads: Vec<_> = module.blocks("data").filter(|data| data.label == "terraform_remote_state").collect();
        if reads.is_empty() {
            return Vec::new();
        }
        let language = match module_dir == self.dir {
            true => self.language(),
            false => InModule { workspace: Value::text(self.workspace()), ..InModule::unknown(module_dir) },
        };
        let evaluator = module.evaluator(&language);
        let addresses = reads.into_iter().filter_map(|data| {
            let read = evaluator.members(&data.body);
            let [kind, settings, workspace] = ["backend", "config", "workspace"].map(|key| read.get(Some(key)));
            let workspace = if workspace.is_absent() { Sketch::of(DEFAULT_WORKSPACE) } else { workspace.sketch() };
            Backend { kind: kind.whole()?.to_owned(), settings, reads_variables: false }.address(self.dir, workspace)
        });
        addresses.collect()
    }

    /// Text that is equal for two stacks whose state seems to lie in one place.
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

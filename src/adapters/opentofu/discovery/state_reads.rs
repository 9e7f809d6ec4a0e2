//! Finds the states that a stack reads. It follows the arguments of module calls down to each read.

use std::{collections::BTreeSet, rc::Rc};

use super::{
    backend::Backend,
    evaluate::Evaluator,
    hcl::Block,
    module::{Module, ModuleLanguage},
    paths,
    value::Value,
};
use crate::adapters::{StateAddress, StateRead, opentofu::backends::DEFAULT_WORKSPACE};

/// We follow this many instances of module calls in one stack. Beyond them, a module's variables count as unknown.
const MOST_CALLS: usize = 500;
const MOST_NESTED: usize = 16;

/// The code of one stack.
pub struct Code<'a> {
    pub stack_dir: &'a str,
    pub workspace: &'a str,
    /// Each module with its directory.
    pub modules: &'a [(String, Rc<Module>)],
    /// The directories whose modules together make the root module.
    pub roots: Vec<&'a str>,
}

struct Search<'a> {
    code: &'a Code<'a>,
    visited: BTreeSet<&'a str>,
    calls_left: usize,
    found: Vec<StateRead>,
}

/// One instance of a module, or of a block in it.
#[derive(Clone)]
struct Instance<'a> {
    language: ModuleLanguage<'a>,
    is_switched_off: bool,
}

impl<'a> Code<'a> {
    /// `given` has the values of the root module's variables, as far as we know them.
    pub fn states_read(&'a self, given: impl FnOnce() -> Value) -> Vec<StateRead> {
        let mut search = Search { code: self, visited: BTreeSet::new(), calls_left: MOST_CALLS, found: Vec::new() };
        if !self.modules.iter().any(|(_, module)| module.reads_outputs()) {
            return search.found;
        }
        let roots = Vec::from_iter(self.modules.iter().filter(|(dir, _)| self.roots.contains(&dir.as_str())));
        let variables = Module::variables(roots.iter().map(|(_, module)| module.as_ref()), &given());
        roots.iter().for_each(|(dir, module)| search.visit(module, self.instance(dir, variables.clone()), 0));
        // A module that we could not reach through its call still has its reads.
        for (dir, module) in self.modules.iter().filter(|(_, module)| module.reads_outputs()) {
            if !search.visited.contains(dir.as_str()) {
                search.visit(module, self.instance(dir, Value::unknown()), 0);
            }
        }
        search.found
    }

    fn instance(&self, dir: &'a str, variables: Value) -> Instance<'a> {
        let language =
            ModuleLanguage { variables, workspace: Value::text(self.workspace), ..ModuleLanguage::unknown(dir) };
        Instance { language, is_switched_off: false }
    }
}

impl<'a> Search<'a> {
    fn visit(&mut self, module: &Module, instance: Instance<'a>, depth: usize) {
        self.visited.insert(instance.language.dir);
        for data in module.state_reads() {
            for Instance { language, is_switched_off } in instance.of_block(module, data) {
                let address = self.address(data, &module.evaluator(&language));
                self.found.push(StateRead {
                    name: format!("data.{}.{}", data.label, data.name),
                    address,
                    is_switched_off,
                });
            }
        }
        for call in module.blocks("module").filter(|_| depth < MOST_NESTED) {
            let Some((dir, called)) = self.called_by(call, module, &instance.language) else { continue };
            for Instance { language, is_switched_off } in instance.of_block(module, call) {
                let Some(calls_left) = self.calls_left.checked_sub(1) else { return };
                self.calls_left = calls_left;
                let variables = Module::variables([called], &module.evaluator(&language).members(&call.body));
                self.visit(called, Instance { is_switched_off, ..self.code.instance(dir, variables) }, depth + 1);
            }
        }
    }

    /// The local module of a call, unless it can have no reads.
    fn called_by(&self, call: &Block, caller: &Module, language: &ModuleLanguage<'_>) -> Option<(&'a str, &'a Module)> {
        let source = caller.evaluator(language).value(call.attribute("source")?).sketch();
        let wanted = paths::resolve(source.whole().filter(|_| paths::may_be_local(&source))?, language.dir)?;
        let (dir, module) = self.code.modules.iter().find(|(dir, _)| *dir == wanted)?;
        (module.reads_outputs() || !module.calls.is_empty()).then_some((dir, module))
    }

    fn address<'e>(&self, data: &'e Block, evaluator: &Evaluator<'e>) -> Option<StateAddress> {
        let read = evaluator.members(&data.body);
        let [kind, settings, workspace] = ["backend", "config", "workspace"].map(|key| read.get(Some(key)));
        let backend = match data.label.as_str() {
            "tfe_outputs" => {
                let workspaces = Value::map([("name", workspace.clone())]);
                Backend::new(
                    "remote",
                    Value::map([("organization", read.get(Some("organization"))), ("workspaces", workspaces)]),
                )
            }
            _ => Backend::new(kind.whole()?, settings),
        };
        backend.address(self.code.stack_dir, workspace.sketch_or(DEFAULT_WORKSPACE))
    }
}

impl Instance<'_> {
    /// The instances that a block of this module has by its `count` or its `for_each`.
    fn of_block(&self, module: &Module, block: &Block) -> Vec<Self> {
        let evaluator = module.evaluator(&self.language);
        let [count, for_each] = ["count", "for_each"].map(|key| block.attribute(key).map(|it| evaluator.value(it)));
        let pairs = for_each.as_ref().map(Value::keys_and_values).unwrap_or_default();
        let is_off = count.is_some_and(|count| count.whole() == Some("0")) || (for_each.is_some() && pairs.is_empty());
        let plain = Self { is_switched_off: self.is_switched_off || is_off, ..self.clone() };
        if pairs.is_empty() {
            return vec![plain];
        }
        let with_each = |(key, value)| {
            let language =
                ModuleLanguage { each: Value::map([("key", key), ("value", value)]), ..plain.language.clone() };
            Self { language, ..plain }
        };
        pairs.into_iter().take(MOST_CALLS).map(with_each).collect()
    }
}

//! What the blocks of a unit's config say, once the configs that it includes have been merged in.

use std::collections::{BTreeMap, BTreeSet};

use crate::adapters::opentofu::{
    discovery::{
        backend::Backend,
        evaluate::Evaluator,
        hcl::{Block, Expr},
        value::Value,
    },
    driver::wrapper::UnitHints,
};
use crate::core::partial_text::PartialText;

/// One config, merged with the configs that it includes.
#[derive(Clone, Default)]
pub struct Merged {
    /// The config's locals and inputs, as another config sees them.
    pub exposed: Option<Value>,
    pub includes: BTreeSet<String>,
    pub source: Option<Value>,
    pub source_variables: BTreeSet<String>,
    /// The path of each `dependency` block by its label, and whether it is enabled.
    pub dependencies: BTreeMap<String, (Value, bool)>,
    pub listed_dependencies: Vec<PartialText>,
    pub backend: Option<Backend>,
    pub hints: UnitHints,
    pub binary: Option<String>,
    /// The text of each `generate` block, by its label.
    pub generated: BTreeMap<String, PartialText>,
}

impl Merged {
    /// Adds the blocks of an `autoinclude`, which win over the unit's own.
    pub fn override_with(&mut self, later: Self) {
        self.dependencies.extend(later.dependencies);
        self.listed_dependencies.extend(later.listed_dependencies);
        self.generated.extend(later.generated);
        self.source = later.source.or(self.source.take());
        self.backend = later.backend.or(self.backend.take());
    }

    /// The paths of the `dependency` blocks that are not turned off.
    pub fn enabled_dependencies(&self) -> impl Iterator<Item = PartialText> {
        self.dependencies.values().filter(|(_, enabled)| *enabled).flat_map(|(path, _)| path.texts())
    }

    pub fn add_block<'e>(&mut self, block: &'e Block, evaluator: &Evaluator<'e>) {
        let value = |key| block.attribute(key).map(|value| evaluator.value(value));
        match block.kind.as_str() {
            "terraform" => block.attribute("source").into_iter().for_each(|source| self.set_source(source, evaluator)),
            "dependencies" => self.listed_dependencies.extend(value("paths").iter().flat_map(Value::leaves)),
            "dependency" => {
                let enabled = value("enabled").map(|enabled| enabled.truth() != Some(false));
                // A block without a path adds to the included one of its name.
                let dependency = match (value("config_path"), self.dependencies.remove(&block.label)) {
                    (Some(path), _) => (path, enabled.unwrap_or(true)),
                    (None, Some((path, was_enabled))) => (path, enabled.unwrap_or(was_enabled)),
                    (None, None) => return,
                };
                self.dependencies.insert(block.label.clone(), dependency);
            }
            "exclude" => {
                let is_off = |key| value(key).is_none_or(|it| it.truth() == Some(false));
                self.hints.has_exclude_without_effect = is_off("no_run") && !is_off("if");
            }
            "generate" => self.generated.extend(value("contents").map(|text| (block.label.clone(), text.outline()))),
            "remote_state" => {
                let kind = value("backend").and_then(|kind| Some(kind.whole()?.to_owned())).unwrap_or_default();
                let settings = value("config").unwrap_or_else(Value::unknown);
                self.backend = Some(Backend::new(&kind, settings));
            }
            _ => {}
        }
    }

    fn set_source<'e>(&mut self, source: &'e Expr, evaluator: &Evaluator<'e>) {
        self.source = Some(evaluator.value(source));
        self.source_variables.clear();
        evaluator.trace(source, &mut |part| {
            if let Expr::Call(name, args) = part
                && let ("get_env", Some(Expr::Text(variable))) = (name.as_str(), args.first())
            {
                self.source_variables.insert(variable.clone());
            }
        });
    }
}

//! What a Terragrunt unit reads through its `dependency` blocks.

use std::{collections::BTreeMap, fs};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{commands::Commands, messages::watch, stand_in::StandIn};
use crate::adapters::{
    json::{self, BadJson},
    opentofu::redirect::{self, OTHER_UNKNOWN_OUTPUT, UNKNOWN_OUTPUT},
    outputs::{Upstream, Usage, cannot_redirect, explain},
};
use crate::core::diff::Assumption;
use crate::core::failure::{Cure, Failure};
use crate::core::path;
use crate::exec::session::{Session, captured_text};

pub const GENERATES_CODE: &str = "Terragrunt generates code from an output that is not known yet";

/// A unit's config, as Terragrunt has evaluated it.
#[derive(Default, Deserialize)]
pub struct Rendered {
    pub inputs: Option<Map<String, Value>>,
    dependency: Option<BTreeMap<String, Dependency>>,
    generate: Option<Value>,
}

#[derive(Deserialize)]
struct Dependency {
    config_path: Option<String>,
    enabled: Option<bool>,
    #[serde(alias = "skip_outputs")]
    skip: Option<bool>,
}

/// The outputs that the unit's config, and those that it includes, may read.
pub fn usage(session: &Session<'_>) -> Usage {
    let own = fs::read_dir(session.dir()).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = own.chain(session.stack.reads.paths.iter().map(|file| session.root().join(file)));
    let configs = files.filter(|file| [".hcl", ".hcl.json"].iter().any(|end| file.to_string_lossy().ends_with(end)));
    let texts: Vec<String> = configs.filter_map(|file| fs::read_to_string(file).ok()).collect();
    let mut usage = Usage::default();
    let names_all = texts.iter().filter(|text| !redirect::note_outputs_in(text, &mut usage.named)).count() == 0;
    if !names_all || usage.named.is_empty() {
        usage.set_whole(texts.iter().map(String::as_str));
    }
    usage
}

/// Has Terragrunt evaluate the unit, during which it asks the stand-in for its dependencies' outputs.
pub async fn render(commands: &Commands, session: &Session<'_>) -> Result<Rendered, Failure> {
    let (ended, messages) = watch(session, &commands.ask_terragrunt(session, &["render", "--json"])).await?;
    let failure = messages.failure();
    if !ended.succeeded() {
        return Err(failure);
    }
    // A unit can allow its mock outputs for `plan` alone, and then this command gets none. Terragrunt prints an error for
    // the missing output, but still exits with 0.
    if failure.location.is_some() {
        return Err(Failure { cure: Cure::DeployedDependency, ..failure });
    }
    Ok(json::document(&captured_text(&ended.stdout)?, |_| true).ok_or(BadJson::Malformed)?)
}

impl Rendered {
    /// A function such as `split` or `base64encode` hides the placeholder in its result. So Terragrunt evaluates the unit
    /// again with another placeholder, and every input that then differs counts as unknown.
    pub async fn mark_what_is_computed(
        &mut self,
        (commands, session): (&Commands, &Session<'_>),
        stand_in: &StandIn<'_>,
        read: &[(&Upstream, Assumption)],
    ) -> Result<(), Failure> {
        let with_unknowns = Vec::from_iter(read.iter().filter(|(_, assumption)| !assumption.unknown.is_empty()));
        let Some((first, _)) = with_unknowns.first() else { return Ok(()) };
        let answer_with = |text| with_unknowns.iter().try_for_each(|(upstream, _)| stand_in.answer_for(upstream, text));
        answer_with(OTHER_UNKNOWN_OUTPUT)?;
        let other = render(commands, session).await.map_err(|failure| explain(failure, read))?;
        answer_with(UNKNOWN_OUTPUT)?;
        if other.generate != self.generate {
            return Err(cannot_redirect(&first.id, GENERATES_CODE));
        }
        let other_inputs = other.inputs.unwrap_or_default();
        for (name, value) in self.inputs.iter_mut().flatten() {
            mark_differences(value, other_inputs.get(name).unwrap_or(&Value::Null));
        }
        Ok(())
    }

    /// Keeps those of the `candidates` whose planned outputs Terragrunt has taken.
    pub fn answered<'u>(
        &self,
        session: &Session<'_>,
        stand_in: &StandIn<'_>,
        mut candidates: Vec<(&'u Upstream, Assumption)>,
    ) -> Result<Vec<(&'u Upstream, Assumption)>, Failure> {
        let has_block = |upstream: &Upstream| self.directories(session).any(|dir| dir == upstream.id.directory());
        let missed =
            candidates.iter().find(|(upstream, _)| has_block(upstream) && !stand_in.has_answered_for(&upstream.id));
        if let Some((upstream, _)) = missed {
            return Err(cannot_redirect(
                &upstream.id,
                "Terragrunt reads them from another backend or workspace than that stack's own",
            ));
        }
        // Terragrunt also evaluates the dependencies of dependencies.
        let is_direct =
            |upstream: &Upstream| has_block(upstream) || session.stack.settings.depends_on.contains(&upstream.id);
        candidates.retain(|(upstream, _)| stand_in.has_answered_for(&upstream.id) && is_direct(upstream));
        Ok(candidates)
    }

    /// The directories of the units whose outputs it reads, from the repository's root.
    fn directories(&self, session: &Session<'_>) -> impl Iterator<Item = String> {
        let blocks = self.dependency.iter().flat_map(BTreeMap::values);
        blocks.filter(|block| block.enabled != Some(false) && block.skip != Some(true)).filter_map(|block| {
            let place = block.config_path.as_deref()?;
            match std::path::Path::new(place).strip_prefix(session.root()) {
                Ok(inside) => path::join(path::ROOT, inside.to_str()?),
                Err(_) => path::join(&session.stack.path, place),
            }
        })
    }
}

/// Puts the placeholder wherever the two values differ. A text that has it already keeps its known start and end.
fn mark_differences(value: &mut Value, other: &Value) {
    match (value, other) {
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            items.iter_mut().zip(others).for_each(|(item, other)| mark_differences(item, other));
        }
        (Value::Object(members), Value::Object(others)) if members.keys().eq(others.keys()) => {
            members.values_mut().zip(others.values()).for_each(|(member, other)| mark_differences(member, other));
        }
        (Value::String(text), Value::String(other)) if text.replace(UNKNOWN_OUTPUT, OTHER_UNKNOWN_OUTPUT) == *other => {
        }
        (value, other) if value != other => *value = UNKNOWN_OUTPUT.into(),
        _ => {}
    }
}

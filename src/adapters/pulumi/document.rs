//! The JSON document that `pulumi preview --json` prints.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, de::IgnoredAny};

use super::errors::Fault;
use crate::adapters::{
    json::{self, BadJson, Json, Text},
    sides::Sides,
};
use crate::core::failure::Failure;

pub const ROOT_TYPE: &str = "pulumi:pulumi:Stack";
pub const REFERENCE_TYPE: &str = "pulumi:pulumi:StackReference";

#[derive(Deserialize)]
pub struct Document<'a> {
    #[serde(borrow)]
    pub steps: Option<Vec<Step<'a>>>,
    diagnostics: Option<Vec<Diagnostic>>,
    config: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
struct Diagnostic {
    #[serde(default)]
    message: String,
    #[serde(default)]
    severity: String,
    urn: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step<'a> {
    #[serde(borrow)]
    pub op: Text<'a>,
    pub urn: Text<'a>,
    pub old_state: Option<State<'a>>,
    pub new_state: Option<State<'a>>,
    pub detailed_diff: Option<BTreeMap<String, IgnoredAny>>,
    pub diff_reasons: Option<Vec<String>>,
    pub replace_reasons: Option<Vec<String>>,
}

#[derive(Deserialize, Default, Clone, Copy)]
#[serde(rename_all = "camelCase")]
pub struct State<'a> {
    #[serde(borrow)]
    pub id: Option<Json<'a>>,
    #[serde(rename = "importID")]
    pub import_id: Option<Json<'a>>,
    pub inputs: Option<Json<'a>>,
    pub outputs: Option<Json<'a>>,
    /// The names of the outputs that the program wants kept secret.
    pub additional_secret_outputs: Option<Json<'a>>,
    /// For each input, the URNs of the resources that it comes from.
    pub property_dependencies: Option<Json<'a>>,
    pub retain_on_delete: Option<bool>,
    /// The URN of the resource's provider, followed by the provider's id.
    pub provider: Option<Json<'a>>,
}

impl<'a> Document<'a> {
    pub fn find(text: &'a str) -> Result<Self, Failure> {
        json::document(text, |document: &Self| document.steps.is_some() || document.diagnostics.is_some())
            .ok_or(Fault::NotOnePreview.into())
    }

    pub fn errors(&self) -> impl Iterator<Item = &str> {
        let errors = self.diagnostics.iter().flatten().filter(|diagnostic| diagnostic.severity == "error");
        errors.map(|diagnostic| diagnostic.message.as_str())
    }

    /// The warnings about resources, each with its URN. We skip those from plugins and from the program itself.
    pub fn warnings(&self) -> impl Iterator<Item = (&str, &str)> {
        let warnings = self.diagnostics.iter().flatten().filter(|diagnostic| diagnostic.severity == "warning");
        warnings.filter_map(|warning| Some((warning.urn.as_deref()?, warning.message.as_str())))
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step<'a>> {
        self.steps.iter().flatten()
    }

    /// The names of the stacks that the program reads.
    pub fn references(&self) -> impl Iterator<Item = String> {
        let is_reference =
            |step: &&Step<'_>| type_and_name(&step.urn.0).is_some_and(|(kind, _)| kind == REFERENCE_TYPE);
        self.steps().filter(is_reference).filter_map(|step| step.after().id?.parse().ok())
    }

    /// Whether the stack's config gives providers a pattern for the names that they generate.
    pub fn has_naming_pattern(&self) -> bool {
        self.config.as_ref().is_some_and(|config| config.contains_key("pulumi:autonaming"))
    }
}

impl<'a> Step<'a> {
    pub fn before(&self) -> State<'a> {
        self.old_state.unwrap_or_default()
    }

    pub fn after(&self) -> State<'a> {
        self.new_state.unwrap_or_default()
    }

    pub fn inputs(&self) -> Sides<'a> {
        Sides { old: self.before().inputs, new: self.after().inputs, ..Sides::default() }
    }

    /// The URNs of the resources that a new input comes from.
    pub fn sources_of(&self, input: &str) -> Result<BTreeSet<String>, BadJson> {
        let Some(all) = self.after().property_dependencies else { return Ok(BTreeSet::new()) };
        let urns = all.member(input)?.map(Json::parse::<Option<_>>);
        Ok(urns.transpose()?.flatten().unwrap_or_default())
    }
}

/// A URN is `urn:pulumi:<stack>::<project>::<parent types$type>::<name>`, and the name may hold anything.
pub fn type_and_name(urn: &str) -> Option<(&str, &str)> {
    let mut fields = urn.splitn(4, "::").skip(2);
    Some((fields.next()?.rsplit('$').next()?, fields.next()?))
}

pub fn name_in(urn: &str) -> &str {
    type_and_name(urn).map_or("", |(_, name)| name)
}

//! A stack, as the config and discovery leave it.

pub(crate) mod catalog;
pub mod claims;
pub(crate) mod dependencies;
pub(crate) mod inert;
mod readers;
pub mod scope;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    diff::{pattern::Pattern, preview::Refresh},
    ids::StackId,
    path,
};

#[derive(Debug, Clone, Default)]
pub struct Stack {
    pub id: StackId,
    pub path: String,
    pub name: Option<String>,
    pub tool: String,
    /// Its options for the tool, as text that only serves to tell whether they have changed.
    pub options: String,
    pub settings: Settings,
    pub reads: Reads,
    /// The types among its objects that a preview gets wrong without a refresh.
    pub needs_refresh: Vec<String>,
    /// Its code is known to declare no object.
    pub is_empty: bool,
}

impl Stack {
    pub fn is_configured_like(&self, other: &Self) -> bool {
        (&self.tool, &self.options, &self.settings) == (&other.tool, &other.options, &other.settings)
    }

    /// Those types, unless the config has decided on a refresh, for or against.
    pub fn lacks_refresh_for(&self) -> &[String] {
        if self.settings.refresh_is_chosen { &[] } else { &self.needs_refresh }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    /// Globs over more files that it reads.
    pub inputs: Vec<String>,
    /// They cover all that its files do not tell.
    pub inputs_complete: bool,
    pub depends_on: Vec<StackId>,
    pub environment: String,
    /// Whom the stack belongs to in its backend, if not the one who is logged in.
    pub organization: Option<String>,
    pub preview_timeout: Option<Duration>,
    pub ignore_values: Vec<Pattern>,
    pub env: BTreeMap<String, String>,
    /// Another stack depends on it.
    pub has_dependents: bool,
    /// Saying `false` is not the same as saying nothing: see [`Settings::deploys_outputs`].
    pub deploy_in_sync: Option<bool>,
    pub value_fingerprint: bool,
    pub refresh: Refresh,
    pub refresh_is_chosen: bool,
    pub deploy: Policy,
    pub require_approval: bool,
    pub combine_reviews: bool,
    pub drift: bool,
    /// Shell commands, by when they run.
    pub steps: BTreeMap<Moment, Vec<String>>,
    /// Directories of policies.
    pub policies: Vec<String>,
    /// The outputs that later steps of the workflow may have.
    pub outputs: Vec<String>,
    /// Its diff is the removal of everything.
    pub destroy: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    BeforeInit,
    BeforePreview,
    AfterPreview,
    AfterDeploy,
}

impl Moment {
    pub const ALL: [Self; 4] = [Self::BeforeInit, Self::BeforePreview, Self::AfterPreview, Self::AfterDeploy];

    pub const fn key(self) -> &'static str {
        match self {
            Self::BeforeInit => "beforeInit",
            Self::BeforePreview => "beforePreview",
            Self::AfterPreview => "afterPreview",
            Self::AfterDeploy => "afterDeploy",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    OnMerge,
    UnlessDestroy,
    OnRequest,
}

/// The files that a stack reads, as far as its adapter can tell from the files alone.
#[derive(Debug, Clone, Default)]
pub struct Reads {
    /// Files, or directories with all below them.
    pub paths: BTreeSet<String>,
    /// Directories of its modules, less the stacks nested in them.
    pub modules: BTreeSet<String>,
    pub partial_paths: BTreeSet<PartialPath>,
    /// Those of `paths` that a sibling reads only if it names them too.
    pub private: BTreeSet<String>,
    /// Whether its directory includes those of stacks nested in it.
    pub nested: bool,
    /// Why the above may be incomplete.
    pub opaque: Option<String>,
}

/// The literal start and end of a path whose middle is computed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartialPath {
    pub start: String,
    pub end: String,
}

impl PartialPath {
    /// Whether the file, or a directory above it, may be meant.
    pub fn covers(&self, file: &str) -> bool {
        let has_end = |place: &str| place.ends_with(&self.end) || self.end.strip_prefix('/') == Some(place);
        path::upwards(file).any(|place| place.starts_with(&self.start) && has_end(place))
    }
}

impl Reads {
    /// Adds the paths of the other.
    pub fn add(&mut self, other: Self) {
        self.paths.extend(other.paths);
        self.partial_paths.extend(other.partial_paths);
    }
}

impl Settings {
    /// Nothing is left of a retired stack for the steps after a deploy to work on.
    pub fn steps(&self, moment: Moment) -> &[String] {
        let is_skipped = self.destroy && moment == Moment::AfterDeploy;
        self.steps.get(&moment).filter(|_| !is_skipped).map_or(&[], Vec::as_slice)
    }

    /// Whether a policy or a step reads the tool's whole account of a preview.
    pub fn needs_document(&self) -> bool {
        !self.policies.is_empty() || !self.steps(Moment::AfterPreview).is_empty()
    }

    /// Whether every reviewed change that claims it deploys, even with an empty diff.
    pub fn deploys_in_sync(&self) -> bool {
        self.deploy_in_sync == Some(true)
    }

    /// Whether a change to its outputs is reviewed and deployed like any other, because another stack may read them.
    pub fn deploys_outputs(&self) -> bool {
        self.has_dependents && self.deploy_in_sync != Some(false)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            inputs: Vec::new(),
            inputs_complete: false,
            depends_on: Vec::new(),
            environment: "sluiceway".to_owned(),
            organization: None,
            preview_timeout: None,
            ignore_values: Vec::new(),
            env: BTreeMap::new(),
            has_dependents: false,
            deploy_in_sync: None,
            value_fingerprint: true,
            refresh: Refresh::Off,
            refresh_is_chosen: false,
            deploy: Policy::OnMerge,
            require_approval: false,
            combine_reviews: false,
            drift: true,
            steps: BTreeMap::new(),
            policies: Vec::new(),
            outputs: Vec::new(),
            destroy: false,
        }
    }
}

//! A stack with its settings and the files that it reads, once the config and discovery have been applied.

pub mod calendar;
mod catalog;
mod claims;
mod dependencies;
mod guards;
pub(crate) mod inert;
pub mod lineage;
mod people;
mod readers;
mod scope;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub use calendar::Calendar;
pub use catalog::Catalog;
pub use claims::{Before, Changed, Claim, Claims, FileChange, Index, Scan};
pub use dependencies::{Circle, DependencyGraph};
pub use guards::{Guards, Loosened};
use jiff::SignedDuration;
pub use lineage::{LastSeen, OtherStacks, Renames};
pub use people::{Memberships, People};
pub use scope::{Scope, Shard};
use serde::{Deserialize, Serialize};

use super::{
    diff::{Digest, Pattern, Refresh},
    ids::StackId,
    path,
};

#[derive(Debug, Clone, Default)]
pub struct Stack {
    pub id: StackId,
    pub path: String,
    pub name: Option<String>,
    pub tool: String,
    /// The stack's options for its tool. This text is only compared, to tell whether they have changed.
    pub options: String,
    pub settings: Settings,
    pub reads: Reads,
    /// A digest of where the stack's state is stored, if its files tell all of that.
    pub state_location: Option<Digest>,
    /// The types of the stack's objects that a preview gets wrong without a refresh.
    pub needs_refresh: Vec<String>,
    /// The stack's code is known to declare no object.
    pub is_empty: bool,
    /// For a retired stack: the ignored stacks that depend on it and are not retired themselves.
    pub ignored_dependents: Vec<StackId>,
    pub reads_outputs: ReadsOutputs,
    /// Another stack names it in `promoteFrom`.
    pub is_promoted_from: bool,
    /// The address of an object whose replace a person has asked for. The catalog's own stacks have none.
    pub forced_replace: Option<String>,
}

/// Whether a stack's code reads the outputs of other stacks, as far as the checkout tells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ReadsOutputs {
    #[default]
    No,
    /// Some of its code comes from elsewhere.
    Maybe,
    Yes,
}

impl Stack {
    pub fn is_configured_like(&self, other: &Self) -> bool {
        self.configuration() == other.configuration()
    }

    /// The tool, the options and the settings. A calendar changes no diff, and a new freeze must not make us preview
    /// every stack, so it is left out.
    pub fn configuration(&self) -> (&str, &str, Settings) {
        (&self.tool, &self.options, Settings { calendar: Calendar::default(), ..self.settings.clone() })
    }

    /// The same stack, whose previews and deploys replace the object at this address.
    pub fn replacing(&self, address: &str) -> Self {
        Self { forced_replace: Some(address.to_owned()), ..self.clone() }
    }

    /// Stacks of one directory, or with other variables, may get different states in a way that we cannot see.
    pub fn shares_state_with(&self, other: &Self) -> bool {
        let is_same_place = self.state_location.is_some() && self.state_location == other.state_location;
        is_same_place && self.path != other.path && self.settings.env == other.settings.env
    }

    /// The types to warn about: `needs_refresh`, unless the config sets `refresh` to either value.
    pub fn lacks_refresh_for(&self) -> &[String] {
        if self.settings.refresh_is_chosen { &[] } else { &self.needs_refresh }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    /// Globs over further files that the stack reads.
    pub inputs: Vec<String>,
    /// The user promises that `inputs` lists every file that discovery could not find by itself.
    pub inputs_complete: bool,
    pub depends_on: Vec<StackId>,
    /// The stacks that must be up to date before this one deploys. It reads no outputs from them.
    pub promote_from: Vec<StackId>,
    /// How long the stack waits after their deploys.
    pub soak: SignedDuration,
    pub calendar: Calendar,
    pub environment: String,
    /// The name of its scope, if the config has `scopes`.
    pub scope: String,
    /// The organisation that owns the stack in its backend, if that is not the account that is logged in.
    pub organization: Option<String>,
    pub preview_timeout: Option<Duration>,
    pub ignore_values: Vec<Pattern>,
    pub env: BTreeMap<String, String>,
    /// Whether another stack depends on this one.
    pub has_dependents: bool,
    /// Saying `false` is not the same as saying nothing: see [`Settings::deploys_outputs`].
    pub deploy_in_sync: Option<bool>,
    pub value_fingerprint: bool,
    pub refresh: Refresh,
    pub refresh_is_chosen: bool,
    pub deploy: DeployMode,
    pub require_approval: bool,
    /// If there are any, only they count as the second person, and only they may give commands.
    pub approvers: People,
    /// Who may override the guards in an emergency.
    pub break_glass: People,
    pub combine_reviews: bool,
    /// Whether the stacks that read this one's outputs are previewed with the outputs that it plans.
    pub preview_dependents: bool,
    pub drift: bool,
    /// Shell commands, by when they run.
    pub steps: BTreeMap<StepPoint, Vec<String>>,
    /// Directories of policies.
    pub policies: Vec<String>,
    /// The outputs that later steps of the workflow may have.
    pub outputs: Vec<String>,
    /// The stack is retired, so its diff is the removal of all its objects.
    pub destroy: bool,
    /// The ids that the stack had before, with the same state.
    pub renamed_from: Vec<StackId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepPoint {
    BeforeInit,
    BeforePreview,
    AfterPreview,
    AfterDeploy,
}

impl StepPoint {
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

/// The laxest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeployMode {
    OnMerge,
    UnlessDestroy,
    OnRequest,
}

impl DeployMode {
    pub const ALL: [Self; 3] = [Self::OnMerge, Self::UnlessDestroy, Self::OnRequest];
    /// How the config spells each of `ALL`.
    pub const WORDS: [&str; 3] = ["on-merge", "unless-destroy", "on-request"];
}

/// The files that a stack reads, as far as its adapter can tell from the files alone.
#[derive(Debug, Clone, Default)]
pub struct Reads {
    /// Files, or directories with all below them.
    pub paths: BTreeSet<String>,
    /// The directories of the stack's modules. The files of other stacks nested in them do not count.
    pub modules: BTreeSet<String>,
    pub partial_paths: BTreeSet<PartialPath>,
    /// The files in `paths` that belong to this stack alone. Others in its directory read them only if they name them.
    pub private: BTreeSet<String>,
    /// Whether the stack also reads the directories of other stacks nested in its own.
    pub nested: bool,
    /// Why these lists may be incomplete, if they may be.
    pub opaque: Option<String>,
}

/// The literal start and end of a path whose middle is computed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartialPath {
    pub start: String,
    pub end: String,
}

impl PartialPath {
    /// Whether the path could turn out to be this file, or a directory above it.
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
    /// The commands for one point. A retired stack skips `afterDeploy`, since nothing is left to work on.
    pub fn steps(&self, point: StepPoint) -> &[String] {
        let is_skipped = self.destroy && point == StepPoint::AfterDeploy;
        self.steps.get(&point).filter(|_| !is_skipped).map_or(&[], Vec::as_slice)
    }

    /// Whether a policy or a step needs the tool's whole JSON of the preview.
    pub fn needs_document(&self) -> bool {
        !self.policies.is_empty() || !self.steps(StepPoint::AfterPreview).is_empty()
    }

    /// Whether every reviewed change that affects the stack deploys, even if the diff is empty.
    pub fn deploys_empty_diff(&self) -> bool {
        self.deploy_in_sync == Some(true)
    }

    /// Whether changed outputs are reviewed and deployed like other changes, because another stack may read them.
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
            promote_from: Vec::new(),
            soak: SignedDuration::ZERO,
            calendar: Calendar::default(),
            environment: "sluiceway".to_owned(),
            scope: String::new(),
            organization: None,
            preview_timeout: None,
            ignore_values: Vec::new(),
            env: BTreeMap::new(),
            has_dependents: false,
            deploy_in_sync: None,
            value_fingerprint: true,
            refresh: Refresh::Off,
            refresh_is_chosen: false,
            deploy: DeployMode::OnMerge,
            require_approval: false,
            approvers: People::default(),
            break_glass: People::default(),
            combine_reviews: false,
            preview_dependents: true,
            drift: true,
            steps: BTreeMap::new(),
            policies: Vec::new(),
            outputs: Vec::new(),
            destroy: false,
            renamed_from: Vec::new(),
        }
    }
}

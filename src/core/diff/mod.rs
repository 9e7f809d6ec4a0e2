//! What a deploy would do to a stack: to each real object, and to the tool's record of it.

mod assumption;
mod details;
pub mod fill_in;
mod fingerprint;
pub mod hash;
pub(crate) mod leaves;
pub mod outline;
pub mod pattern;
mod preview;
pub mod values;

use std::{borrow::Cow, sync::Arc};

pub use assumption::{Assumption, Place};
pub use details::{ChangedOutput, Described, Details, Line, LineKind};
pub use fingerprint::{FingerprintMode, ObjectValues};
pub use hash::{DiffHash, Digest};
pub use leaves::{Leaf, Side};
pub use pattern::{BadPattern, Pattern};
pub use preview::{ParsedPlan, Preview, PreviewRequest, Purpose, Refresh};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
pub use values::{InFull, OutlineDepth, ShownPaths, ValueRules};

use super::ids::StackId;

/// One object's change. The address is opaque; people see the type and the name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub address: String,
    pub type_name: String,
    pub name: String,
    pub effect: Effect,
    pub details: Option<Arc<Details>>,
}

/// A change acts on the real object (`Op`), on the tool's record of it (`Tracking`), or on both.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Real(Op, Option<Tracking>),
    TrackingOnly(Tracking),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Op {
    Create,
    Update(Keys),
    Replace(Keys),
    Delete,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tracking {
    Import,
    Forget,
    Move { from: String },
}

/// Changed property paths, sorted by bytes and unique.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Keys(Vec<Key>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key {
    pub path: String,
    /// This has a meaning only if the change is a replace.
    pub forces_replace: bool,
    pub shown: Option<Box<ShownValues>>,
}

/// The old and new value of a path that `showValues` lists, as display text. `None` means that there is no value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ShownValues {
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diff {
    stack_id: StackId,
    changes: Vec<Change>,
    drift: Vec<Change>,
}

#[derive(Debug)]
pub struct RepeatedAddress;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub create: usize,
    pub update: usize,
    pub replace: usize,
    pub delete: usize,
    pub tracking_only: usize,
}

impl Counts {
    pub fn destroys(&self) -> usize {
        self.replace + self.delete
    }
}

impl Key {
    pub fn changed(path: impl Into<String>) -> Self {
        Self { path: path.into(), forces_replace: false, shown: None }
    }

    pub fn forcing(path: impl Into<String>) -> Self {
        Self { forces_replace: true, ..Self::changed(path) }
    }
}

impl Keys {
    pub fn new(mut keys: Vec<Key>) -> Self {
        keys.sort_by(|a, b| a.path.cmp(&b.path));
        keys.dedup_by(|later, kept| {
            let same = later.path == kept.path;
            if same {
                kept.forces_replace |= later.forces_replace;
                kept.shown = kept.shown.take().or(later.shown.take());
            }
            same
        });
        keys.shrink_to_fit();
        Self(keys)
    }
}

impl Effect {
    /// Gives `None` if nothing happens to the object or to its record.
    pub fn new(op: Option<Op>, tracking: Option<Tracking>) -> Option<Self> {
        match op {
            Some(op) => Some(Self::Real(op, tracking)),
            None => tracking.map(Self::TrackingOnly),
        }
    }
}

impl Tracking {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Import => "import",
            Self::Forget => "forget",
            Self::Move { .. } => "move",
        }
    }
}

impl Change {
    /// The deploy changes no object, and only stores the state in another form. Stored hashes cover these words.
    pub fn state_rewrite() -> Self {
        Self {
            address: "(state)".to_owned(),
            type_name: "(state)".to_owned(),
            name: "written anew with its new encryption".to_owned(),
            effect: Effect::Real(Op::Update(Keys::default()), None),
            details: None,
        }
    }

    pub fn op(&self) -> Option<&Op> {
        match &self.effect {
            Effect::Real(op, _) => Some(op),
            Effect::TrackingOnly(_) => None,
        }
    }

    pub fn tracking(&self) -> Option<&Tracking> {
        match &self.effect {
            Effect::Real(_, tracking) => tracking.as_ref(),
            Effect::TrackingOnly(tracking) => Some(tracking),
        }
    }

    fn op_word(&self) -> &'static str {
        match self.op() {
            Some(Op::Create) => "create",
            Some(Op::Update(_)) => "update",
            Some(Op::Replace(_)) => "replace",
            Some(Op::Delete) => "delete",
            None => "none",
        }
    }

    /// The word for the op. A change without an op gives the word for its tracking.
    pub fn verb(&self) -> &'static str {
        match &self.effect {
            Effect::Real(..) => self.op_word(),
            Effect::TrackingOnly(tracking) => tracking.word(),
        }
    }

    pub fn destroys(&self) -> bool {
        matches!(self.op(), Some(Op::Replace(_) | Op::Delete))
    }

    pub fn keys(&self) -> &[Key] {
        match self.op() {
            Some(Op::Update(keys) | Op::Replace(keys)) => &keys.0,
            _ => &[],
        }
    }

    pub fn replace_keys(&self) -> impl Iterator<Item = &str> {
        let replace = matches!(self.op(), Some(Op::Replace(_)));
        self.keys().iter().filter(move |key| replace && key.forces_replace).map(|key| key.path.as_str())
    }

    /// The shown values, so that `finish_shown` can take out secrets and shorten the rest.
    pub fn shown_mut(&mut self) -> impl Iterator<Item = &mut Option<Box<ShownValues>>> {
        let keys = match &mut self.effect {
            Effect::Real(Op::Update(keys) | Op::Replace(keys), _) => keys.0.as_mut_slice(),
            _ => &mut [],
        };
        keys.iter_mut().map(|key| &mut key.shown)
    }

    /// The change as the hash sees it: without values.
    fn hashed(&self) -> Wire<'_> {
        Wire {
            address: self.address.as_str().into(),
            changed_keys: self.keys().iter().map(|key| key.path.as_str().into()).collect(),
            name: self.name.as_str().into(),
            op: self.op_word().into(),
            previous_address: match self.tracking() {
                Some(Tracking::Move { from }) => Some(from.into()),
                _ => None,
            },
            replace_keys: self.replace_keys().map(Cow::from).collect(),
            tracking: self.tracking().map(|tracking| tracking.word().into()),
            type_name: self.type_name.as_str().into(),
            values: Vec::new(),
            details: None,
        }
    }
}

impl Diff {
    pub fn new(stack_id: &StackId, mut changes: Vec<Change>, mut drift: Vec<Change>) -> Result<Self, RepeatedAddress> {
        for list in [&mut changes, &mut drift] {
            list.sort_unstable_by(|a, b| a.address.cmp(&b.address));
            if list.windows(2).any(|pair| pair[0].address == pair[1].address) {
                return Err(RepeatedAddress);
            }
        }
        Ok(Self { stack_id: stack_id.clone(), changes, drift })
    }

    pub fn empty(stack_id: &StackId) -> Self {
        Self { stack_id: stack_id.clone(), ..Self::default() }
    }

    pub fn stack_id(&self) -> &StackId {
        &self.stack_id
    }

    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn change_at(&self, address: &str) -> Option<&Change> {
        let found = self.changes.binary_search_by(|change| change.address.as_str().cmp(address));
        found.ok().map(|index| &self.changes[index])
    }

    /// Whether it replaces an object whose address, or the end of it, a person has typed.
    pub fn replaces(&self, typed: &str) -> bool {
        let is_meant = |change: &Change| change.address.ends_with(typed) || typed.ends_with(&change.address);
        self.changes.iter().any(|change| matches!(change.op(), Some(Op::Replace(_))) && is_meant(change))
    }

    /// What changed outside the code. A diff that has only drift counts as empty, because only `changes` deploy.
    pub fn drift(&self) -> &[Change] {
        &self.drift
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for change in &self.changes {
            *match change.op() {
                Some(Op::Create) => &mut counts.create,
                Some(Op::Update(_)) => &mut counts.update,
                Some(Op::Replace(_)) => &mut counts.replace,
                Some(Op::Delete) => &mut counts.delete,
                None => &mut counts.tracking_only,
            } += 1;
        }
        counts
    }
}

/// A change as JSON. The hash needs sorted keys, so the fields stand in that order.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire<'a> {
    address: Cow<'a, str>,
    changed_keys: Vec<Cow<'a, str>>,
    name: Cow<'a, str>,
    op: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_address: Option<Cow<'a, str>>,
    replace_keys: Vec<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tracking: Option<Cow<'a, str>>,
    #[serde(rename = "type")]
    type_name: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<WireValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Cow<'a, Details>>,
}

#[derive(Serialize, Deserialize)]
struct WireValue {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    old: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<String>,
}

impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let values = self.keys().iter().filter_map(|key| {
            let ShownValues { old, new } = *key.shown.clone()?;
            Some(WireValue { path: key.path.clone(), old, new })
        });
        Wire { values: values.collect(), details: self.details.as_deref().map(Cow::Borrowed), ..self.hashed() }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Change {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wire = Wire::deserialize(deserializer)?;
        let changed = wire.changed_keys.into_iter().map(Key::changed);
        let forcing = wire.replace_keys.into_iter().map(Key::forcing);
        let shown = wire.values.into_iter().map(|WireValue { path, old, new }| Key {
            shown: Some(Box::new(ShownValues { old, new })),
            ..Key::changed(path)
        });
        let keys = Keys::new(changed.chain(forcing).chain(shown).collect());
        let op = match &*wire.op {
            "create" => Some(Op::Create),
            "update" => Some(Op::Update(keys)),
            "replace" => Some(Op::Replace(keys)),
            "delete" => Some(Op::Delete),
            "none" => None,
            _ => return Err(de::Error::custom("unknown op")),
        };
        let tracking = match (wire.tracking.as_deref(), wire.previous_address) {
            (None, None) => None,
            (Some("import"), None) => Some(Tracking::Import),
            (Some("forget"), None) => Some(Tracking::Forget),
            (Some("move"), Some(from)) => Some(Tracking::Move { from: from.into_owned() }),
            _ => return Err(de::Error::custom("unknown tracking")),
        };
        Ok(Self {
            address: wire.address.into_owned(),
            type_name: wire.type_name.into_owned(),
            name: wire.name.into_owned(),
            details: wire.details.map(|details| details.into_owned().into()),
            effect: Effect::new(op, tracking).ok_or_else(|| de::Error::custom("a change that changes nothing"))?,
        })
    }
}

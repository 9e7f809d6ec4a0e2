//! Tells whether the state in the backend came from the apply whose state we want to push, or from somebody else.
//!
//! The tool compares only serials. It counts refused writes too, so it would push over what a person applied since.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::Read,
    path::Path,
};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use zip::ZipArchive;

/// The key under which a refused state carries the state that its apply started from. The tool ignores the key.
const BEFORE: &str = "sluiceway_before";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StateFile {
    lineage: String,
    serial: u64,
    resources: Vec<Value>,
    outputs: Value,
}

/// The state that a saved plan starts from. An encrypted plan does not give it.
pub fn state_in_plan(plan: &Path) -> Option<Vec<u8>> {
    let (mut archive, mut state) = (ZipArchive::new(File::open(plan).ok()?).ok()?, Vec::new());
    archive.by_name("tfstate").ok()?.read_to_end(&mut state).ok()?;
    Some(state)
}

/// Adds the state from `before` the apply to its `refused` state.
pub fn with_state_before(refused: &[u8], before: &[u8]) -> Option<Vec<u8>> {
    let mut fields: BTreeMap<&str, &RawValue> = serde_json::from_slice(refused).ok()?;
    fields.insert(BEFORE, serde_json::from_slice(before).ok()?);
    serde_json::to_vec(&fields).ok()
}

impl StateFile {
    /// The tool prints nothing for a backend that has no state.
    pub fn read(json: &[u8]) -> Option<Self> {
        let mut state =
            if json.trim_ascii().is_empty() { Self::default() } else { serde_json::from_slice(json).ok()? };
        state.resources.iter_mut().for_each(Value::sort_all_objects);
        Some(state)
    }

    /// What [`with_state_before`] has added, or else an empty state.
    pub fn before(refused: &[u8]) -> Self {
        let fields: BTreeMap<&str, &RawValue> = serde_json::from_slice(refused).unwrap_or_default();
        fields.get(BEFORE).and_then(|json| Self::read(json.get().as_bytes())).unwrap_or_default()
    }

    /// Whether an apply that went from `before` to `after` can have left this state.
    /// A long apply also saves on its way, and each object is then as it was at the start or as it is at the end.
    pub fn is_left_by_apply(&self, before: &Self, after: &Self) -> bool {
        if self.resources.is_empty() && self.serial == 0 {
            return true;
        }
        if (&self.lineage, self.serial) == (&before.lineage, before.serial) {
            return true;
        }
        let states = [self, before, after];
        let [now, at_start, at_end] = states.map(|state| state.objects(contents));
        let has_only_known_objects = now.iter().all(|object| at_start.contains(object) || at_end.contains(object));
        let [now, at_start, at_end] =
            states.map(|state| state.objects(|object| object["attributes"]["id"].to_string()));
        let has_every_kept_object = at_start.intersection(&at_end).all(|kept| now.contains(kept));
        has_only_known_objects && has_every_kept_object
    }

    pub fn is_later_copy_of(&self, other: &Self) -> bool {
        self.serial >= other.serial
            && self.objects(contents) == other.objects(contents)
            && self.outputs == other.outputs
    }

    /// Each managed object as one text: its address, and what `describe` says of it.
    fn objects(&self, describe: fn(&Value) -> String) -> BTreeSet<String> {
        let managed = self.resources.iter().filter(|resource| resource["mode"] == "managed");
        let objects = managed.flat_map(|resource| {
            resource["instances"].as_array().into_iter().flatten().map(move |object| {
                let [module, kind, name] = ["module", "type", "name"].map(|key| &resource[key]);
                format!("{module} {kind} {name} {} {}", object["index_key"], describe(object))
            })
        });
        objects.collect()
    }
}

/// An object's values, and whether it is tainted.
fn contents(object: &Value) -> String {
    format!("{} {}", object["attributes"], object["status"])
}

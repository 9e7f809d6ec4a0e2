//! A `backend` or `cloud` block, and the address of the state that its settings point to.

use super::{paths, value::Value};
use crate::adapters::{
    StateAddress,
    opentofu::backends::{DEFAULT_WORKSPACE, KEYS},
};
use crate::core::partial_text::PartialText;

/// These backends have a default for the setting that tells states apart.
const WORK_WITHOUT_A_KEY: [&str; 5] = ["gcs", "oci", "oss", "cos", "pg"];
const PLACES_WITH_A_DEFAULT: [&str; 3] = ["prefix", "address", "namespace"];
const PLACEHOLDER_SIGNS: [&str; 9] = ["{{", "{%", "<%", "%%", "@@", "CHANGEME", "CHANGE_ME", "REPLACEME", "REPLACE_ME"];

#[derive(Debug, Clone)]
pub struct Backend {
    /// `cloud` for a `cloud` block.
    pub kind: String,
    pub settings: Value,
    pub reads_variables: bool,
}

impl Backend {
    /// A backend whose settings have been evaluated already.
    pub fn new(kind: &str, settings: Value) -> Self {
        Self { kind: kind.to_owned(), settings, reads_variables: false }
    }

    pub fn setting(&self, name: &str) -> Value {
        self.settings.get(Some(name))
    }

    pub fn is_hosted(&self) -> bool {
        matches!(self.kind.as_str(), "cloud" | "remote")
    }

    /// Whether the backend selects its workspaces by tags or by a prefix, and so has no default workspace.
    pub fn needs_workspace(&self) -> bool {
        self.is_hosted() && ["tags", "prefix"].iter().any(|key| !self.setting("workspaces").get(Some(key)).is_absent())
    }

    /// The setting that the backend still needs to locate the state, if one is missing.
    pub fn missing_key(&self) -> Option<&'static str> {
        let (kind, key, places) = KEYS.iter().find(|(kind, ..)| *kind == self.kind)?;
        let needed = if WORK_WITHOUT_A_KEY.contains(kind) { places.first()? } else { key };
        self.setting(needed).is_absent().then_some(needed)
    }

    /// Like [`Self::missing_key`], but the settings that say where the states are stored count too.
    pub fn missing_setting(&self) -> Option<&'static str> {
        let places = KEYS.iter().filter(|(kind, ..)| *kind == self.kind).flat_map(|(.., places)| *places);
        let mut needed = places.filter(|place| !PLACES_WITH_A_DEFAULT.contains(place));
        self.missing_key().or_else(|| needed.find(|place| self.setting(place).is_absent()).copied())
    }

    /// The names of the settings that tell where the state is.
    pub fn location_names(&self) -> impl Iterator<Item = &'static str> {
        let of_kind = KEYS.iter().filter(|(kind, ..)| *kind == self.kind);
        of_kind.flat_map(|(_, key, places)| places.iter().chain([key])).chain(&["path", "workspaces"]).copied()
    }

    /// The settings that tell where the state is, and that the backend leaves out.
    pub fn settings_with_defaults(&self) -> impl Iterator<Item = &'static str> {
        let of_kind = KEYS.iter().filter(|(kind, ..)| *kind == self.kind);
        let names = of_kind.flat_map(|(_, key, places)| places.iter().chain([key])).copied();
        names.filter(|name| self.setting(name).is_absent())
    }

    /// The values of the settings that tell where the state is, as far as we know them.
    pub fn location(&self) -> Vec<PartialText> {
        self.location_names().flat_map(|name| self.setting(name).leaves()).collect()
    }

    /// Whether the location has a placeholder of a template engine, as in `{{folder}}/state`.
    pub fn has_placeholder(&self) -> bool {
        self.location().iter().any(|text| PLACEHOLDER_SIGNS.iter().any(|sign| text.raw().contains(sign)))
    }

    pub fn address(&self, dir: &str, workspace: PartialText) -> Option<StateAddress> {
        let in_workspace = workspace.whole().filter(|name| *name != DEFAULT_WORKSPACE).map(str::to_owned);
        let (kind, key, mut details) = match self.kind.as_str() {
            "local" => {
                let file = match &in_workspace {
                    None => self.setting("path").sketch_or("terraform.tfstate"),
                    Some(name) => {
                        let folder = self.setting("workspace_dir").sketch_or("terraform.tfstate.d");
                        folder.then(&PartialText::of(format!("/{name}/terraform.tfstate")))
                    }
                };
                let inside = file.whole().and_then(|file| paths::resolve(file, dir));
                ("local", inside.map_or(file, PartialText::of), Vec::new())
            }
            "cloud" | "remote" => {
                let [name, prefix] = ["name", "prefix"].map(|key| self.setting("workspaces").get(Some(key)));
                let key = if name.is_absent() { prefix.sketch_or("").then(&workspace) } else { name.sketch() };
                let details = vec![self.setting("organization").sketch()];
                return Some(StateAddress { kind: "remote", key, details });
            }
            _ => {
                let (kind, key, places) = KEYS.iter().find(|(kind, ..)| *kind == self.kind)?;
                let mut key = self.setting(key).sketch();
                // This backend ignores slashes around its prefix.
                if *kind == "gcs" {
                    key = PartialText::of(key.raw().trim_matches('/'));
                }
                (*kind, key, places.iter().map(|place| self.setting(place).sketch()).collect())
            }
        };
        details.push(workspace);
        let mut address = StateAddress { kind, key, details };
        // Use the full S3 key of the workspace's state, because people also read that state by its full key.
        if let ("s3", Some(name)) = (kind, in_workspace) {
            let prefix = self.setting("workspace_key_prefix").sketch_or("env:");
            address.key = prefix.then(&PartialText::of(format!("/{name}/"))).then(&address.key);
            address.details[1] = PartialText::of(DEFAULT_WORKSPACE);
        }
        Some(address)
    }
}

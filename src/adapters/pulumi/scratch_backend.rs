//! A private backend for one preview. A stack reference always asks the backend, so that is where planned exports must be.

use std::{collections::BTreeMap, fs};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};
use tempfile::TempDir;

use super::{
    document::{REFERENCE_TYPE, ROOT_TYPE},
    paths,
};
use crate::adapters::{
    json::{self, BadJson},
    outputs::{OutputValue, StackOutputs},
};
use crate::core::failure::Failure;
use crate::exec::session::{Session, no_directory};

/// A stack's place in any backend.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackName {
    pub project: String,
    pub stack: String,
}

/// What a dependent must know of a stack, besides its exports.
#[derive(Serialize, Deserialize)]
pub struct Home {
    pub name: StackName,
    /// How the secrets among the exports are encrypted.
    secrets_providers: Value,
}

/// What `stack export` prints.
#[derive(Deserialize)]
pub struct Exported {
    version: u32,
    deployment: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Deployment {
    secrets_providers: Value,
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    #[serde(rename = "type")]
    kind: String,
    id: Option<String>,
    outputs: Option<Box<RawValue>>,
}

pub struct ScratchBackend(TempDir);

impl StackName {
    /// Reads a reference as a program of `project` writes it. Gives `None` for any other text.
    pub fn parse(reference: &str, project: &str) -> Option<Self> {
        let (project, stack) = match reference.split('/').collect::<Vec<_>>()[..] {
            [stack] | [_, stack] => (project, stack),
            [_, project, stack] => (project, stack),
            _ => return None,
        };
        let is_name = |name: &str| {
            !name.starts_with(['.', '-']) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        (is_name(project) && is_name(stack)).then(|| Self { project: project.to_owned(), stack: stack.to_owned() })
    }
}

impl Exported {
    pub fn read(text: &str) -> Result<Self, BadJson> {
        json::document(text, |_| true).ok_or(BadJson::Malformed)
    }

    fn parsed(&self) -> Deployment {
        self.deployment.as_ref().and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
    }

    /// Whether only Pulumi Cloud can decrypt the stack's secrets.
    pub fn is_hosted(&self) -> bool {
        self.parsed().secrets_providers["type"] == "service"
    }

    /// The stacks that the last deploy has read.
    pub fn references(&self) -> Vec<String> {
        let resources = self.parsed().resources.into_iter().flatten();
        resources.filter(|resource| resource.kind == REFERENCE_TYPE).filter_map(|resource| resource.id).collect()
    }

    /// The exports in this state, or the `planned` ones in their place.
    pub fn outputs(&self, name: &StackName, planned: Option<Map<String, Value>>) -> StackOutputs {
        let Deployment { secrets_providers, resources } = self.parsed();
        let root = resources.into_iter().flatten().find(|resource| resource.kind == ROOT_TYPE);
        let mut exports = planned.or_else(|| serde_json::from_str(root?.outputs?.get()).ok()).unwrap_or_default();
        // Before its first deploy, a stack's state does not say how its secrets are encrypted.
        let secrets = exports.values_mut().filter(|value| value.to_string().contains(paths::SECRET_SIGNATURE));
        secrets.filter(|_| secrets_providers.is_null()).for_each(|value| *value = paths::UNKNOWN.into());
        // Pulumi keeps a secret marked by itself.
        let values =
            exports.iter().map(|(name, it)| (name.clone(), OutputValue::with_placeholders(it, paths::UNKNOWN, false)));
        StackOutputs::new(&Home { name: name.clone(), secrets_providers }, values.collect())
    }
}

impl ScratchBackend {
    pub fn new(session: &Session<'_>) -> Result<Self, Failure> {
        let backend = Self(session.private_dir()?);
        backend.write("", "meta.yaml", "version: 1\n")?;
        Ok(backend)
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.0.path().display())
    }

    pub fn has(&self, name: &StackName) -> bool {
        self.0.path().join(format!(".pulumi/stacks/{}/{}.json", name.project, name.stack)).exists()
    }

    pub fn add(&self, StackName { project, stack }: &StackName, state: &Exported) -> Result<(), Failure> {
        let (name, latest) =
            (json!(format!("organization/{project}/{stack}")), state.deployment.as_deref().unwrap_or(RawValue::NULL));
        let checkpoint =
            format!(r#"{{"version":{},"checkpoint":{{"stack":{name},"latest":{latest}}}}}"#, state.version);
        self.write(&format!("stacks/{project}"), &format!("{stack}.json"), &checkpoint)
    }

    /// Adds a state that has only these exports.
    pub fn add_exports(&self, home: &Home, outputs: &StackOutputs) -> Result<(), Failure> {
        let StackName { project, stack } = &home.name;
        let exports = outputs.values.iter().map(|(name, value)| (name, value.filled_with(paths::UNKNOWN)));
        let root = json!({
            "urn": format!("urn:pulumi:{stack}::{project}::{ROOT_TYPE}::{project}-{stack}"),
            "custom": false,
            "type": ROOT_TYPE,
            "outputs": BTreeMap::from_iter(exports),
        });
        let manifest = json!({"time": "2000-01-01T00:00:00Z", "magic": "", "version": ""});
        let deployment =
            json!({"manifest": manifest, "secrets_providers": home.secrets_providers, "resources": [root]});
        self.add(&home.name, &Exported { version: 3, deployment: serde_json::value::to_raw_value(&deployment).ok() })
    }

    fn write(&self, folder: &str, file: &str, text: &str) -> Result<(), Failure> {
        let dir = self.0.path().join(".pulumi").join(folder);
        fs::create_dir_all(&dir).and_then(|()| fs::write(dir.join(file), text)).map_err(no_directory)
    }
}

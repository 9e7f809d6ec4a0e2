//! Where a stack's state is, as its init has recorded that, and whether a `terraform_remote_state` reads from there.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{expressions::literal, mirror::without_dots};
use crate::adapters::opentofu::backends::{DEFAULT_WORKSPACE, KEYS};

#[derive(Serialize, Deserialize)]
pub struct Home {
    /// The file in which the init records the backend, with all settings resolved. It is empty without a backend.
    pub backend_file: String,
    pub workspace: String,
    pub working_dir: PathBuf,
}

/// The expression for a setting of `read`, which is the `terraform_remote_state` in question.
fn read_setting(name: &str, default: &str) -> String {
    format!("try(coalesce(read.config.{name}), {})", literal(default))
}

impl Home {
    pub fn read(working_dir: PathBuf, data_dir: &Path, workspace: Option<&str>) -> Self {
        let text = |name: &str| std::fs::read_to_string(working_dir.join(data_dir).join(name)).unwrap_or_default();
        let selected = text("environment");
        let workspace = workspace.into_iter().chain([selected.trim()]).find(|name| !name.is_empty());
        Self {
            backend_file: text("terraform.tfstate"),
            workspace: workspace.unwrap_or(DEFAULT_WORKSPACE).to_owned(),
            working_dir,
        }
    }

    fn backend(&self) -> Value {
        serde_json::from_str::<Value>(&self.backend_file).unwrap_or_default()["backend"].take()
    }

    pub fn is_hosted(&self) -> bool {
        matches!(self.backend()["type"].as_str(), Some("cloud" | "remote"))
    }

    /// An expression that is true if `read` reads this state. Gives `None` if the init has not recorded enough.
    pub fn condition(&self, mirror_prefix: &str) -> Option<String> {
        let backend = self.backend();
        let (kind, config) = (backend["type"].as_str().unwrap_or("local"), &backend["config"]);
        let own =
            |name: &str, default: &'static str| config[name].as_str().filter(|it| !it.is_empty()).unwrap_or(default);
        let (workspace, is_default) = (self.workspace.as_str(), self.workspace == DEFAULT_WORKSPACE);
        let read_workspace = format!("try(coalesce(read.workspace), {})", literal(DEFAULT_WORKSPACE));
        let by_workspace = |in_default: String, in_other: String| {
            format!("({read_workspace} == {} ? {in_default} : {in_other})", literal(DEFAULT_WORKSPACE))
        };
        let equals = |expression: String, text: &str| format!("{expression} == {}", literal(text));

        let mut tests = vec![equals("read.backend".to_owned(), if self.is_hosted() { "remote" } else { kind })];
        match kind {
            "local" => {
                let [file, folder] = [("path", "terraform.tfstate"), ("workspace_dir", "terraform.tfstate.d")];
                let in_other = format!("{}/{workspace}/{}", own(folder.0, folder.1), file.1);
                let path = self.working_dir.join(if is_default { own(file.0, file.1) } else { &in_other });
                let read_folder = read_setting(folder.0, folder.1);
                let read = by_workspace(
                    read_setting(file.0, file.1),
                    format!("join(\"/\", [{read_folder}, {read_workspace}, {}])", literal(file.1)),
                );
                let read = format!("trimprefix(abspath({read}), {})", literal(mirror_prefix));
                tests.push(equals(read, &without_dots(&path).to_string_lossy()));
            }
            // People also read the state of a workspace by its full key.
            "s3" => {
                let in_other = format!("{}/{workspace}/{}", own("workspace_key_prefix", "env:"), own("key", ""));
                let (prefix, key) = (read_setting("workspace_key_prefix", "env:"), read_setting("key", ""));
                let read = by_workspace(key.clone(), format!("join(\"/\", [{prefix}, {read_workspace}, {key}])"));
                tests.push(equals(read, if is_default { own("key", "") } else { &in_other }));
                tests.push(equals(read_setting("bucket", ""), own("bucket", "")));
            }
            "cloud" | "remote" => {
                let [name, prefix] = ["name", "prefix"].map(|key| config["workspaces"][key].as_str());
                let by_prefix = format!("{}{workspace}", prefix.unwrap_or_default());
                let read_by_prefix = format!("\"${{read.config.workspaces.prefix}}${{{read_workspace}}}\"");
                let read = format!("try(coalesce(read.config.workspaces.name), {read_by_prefix})");
                tests.push(equals(read, name.unwrap_or(&by_prefix)));
                tests.extend(config["organization"].as_str().map(|it| equals(read_setting("organization", it), it)));
            }
            _ => {
                let (_, key, places) = KEYS.iter().find(|(known, ..)| *known == kind)?;
                // Only an `http` backend can take its key from the environment.
                if kind == "http" && own(key, "").is_empty() {
                    return None;
                }
                let trimmed = format!("trim({}, \"/\")", read_setting(key, ""));
                tests.extend([equals(trimmed, own(key, "").trim_matches('/')), equals(read_workspace, workspace)]);
                let places = places.iter().map(|place| (place, own(place, ""))).filter(|(_, it)| !it.is_empty());
                tests.extend(places.map(|(place, value)| equals(read_setting(place, value), value)));
            }
        }
        Some(format!("try({}, false)", tests.join(" && ")))
    }
}

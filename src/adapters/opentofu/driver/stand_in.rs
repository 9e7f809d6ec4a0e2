//! A script that starts in the place of the tool, during a preview with the planned outputs of dependencies.
//!
//! It sends a plan into the rewritten copy of the code. And when Terragrunt asks the tool for a dependency's outputs,
//! the script knows the dependency by its backend, and answers with the planned ones.

use std::{
    fs,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::adapters::{
    opentofu::redirect::{UNKNOWN_OUTPUT, home::Home, states},
    outputs::Upstream,
};
use crate::core::diff::hash;
use crate::core::failure::Failure;
use crate::core::ids::StackId;
use crate::exec::{
    program::Program,
    session::{self, Session, no_directory},
};

const SCRIPT: &str = r#"#!/bin/sh
here=${0%/*}
backend() {
  while IFS= read -r line; do
    case $line in *'"lineage":'* | *'"serial":'* | *'"hash":'*) ;; *) printf '%s\n' "$line" ;; esac
  done <"$1"
}
own=${TF_DATA_DIR:-.terraform}/terraform.tfstate
if [ "$1" = plan ] && [ -f "$here/directory" ]; then
  set -- "-chdir=$(cat "$here/directory")" "$@"
  if [ -f "$here/inputs.tfvars.json" ]; then set -- "$@" "-var-file=$here/inputs.tfvars.json"; fi
elif [ "$1" = output ] && [ -f "$own" ]; then
  for dependency in "$here"/dependency-*; do
    if [ -d "$dependency" ] && [ "$(cat "$dependency/workspace")" = "${TF_WORKSPACE:-default}" ] && [ "$(backend "$dependency/backend")" = "$(backend "$own")" ]; then
      : >"$dependency/read"
      exec cat "$dependency/outputs"
    fi
  done
fi
exec "$(cat "$here/tool")" "$@"
"#;

/// The session uses the script until this is dropped, which also deletes the planned values.
pub struct StandIn<'s> {
    dir: TempDir,
    _in_use: session::StandIn<'s>,
}

impl<'s> StandIn<'s> {
    pub fn start(session: &'s Session<'_>, tool: &Program, upstream: &[Upstream]) -> Result<Self, Failure> {
        let (dir, real) = (session.private_dir()?, session.call(tool).program);
        // Terragrunt tells the tools apart by their file names.
        let script = dir.path().join(tool.name);
        let stand_in = Self { _in_use: session.stand_in_for(tool, script.clone()), dir };
        stand_in.write("tool", real.as_os_str().as_bytes())?;
        stand_in.write(tool.name, SCRIPT)?;
        fs::set_permissions(script, fs::Permissions::from_mode(0o700)).map_err(no_directory)?;
        for dependency in upstream {
            let Some(home) = dependency.outputs.home::<Home>() else { continue };
            let folder = folder_of(&dependency.id);
            fs::create_dir(stand_in.dir().join(&folder)).map_err(no_directory)?;
            stand_in.write(&format!("{folder}/backend"), home.backend_file)?;
            stand_in.write(&format!("{folder}/workspace"), home.workspace)?;
            stand_in.answer_for(dependency, UNKNOWN_OUTPUT)?;
        }
        Ok(stand_in)
    }

    /// From now on, Terragrunt gets this text in the place of each unknown output of the dependency.
    pub fn answer_for(&self, dependency: &Upstream, placeholder: &str) -> Result<(), Failure> {
        let listing = states::listing(&dependency.outputs, placeholder);
        self.write(&format!("{}/outputs", folder_of(&dependency.id)), listing)
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn plan_in(&self, dir: &Path) -> Result<(), Failure> {
        self.write("directory", dir.as_os_str().as_bytes())
    }

    /// The plan gets these values in the place of those that Terragrunt gives.
    pub fn replace_inputs(&self, inputs: &Value) -> Result<(), Failure> {
        self.write("inputs.tfvars.json", inputs.to_string())
    }

    pub fn has_answered_for(&self, dependency: &StackId) -> bool {
        self.dir().join(folder_of(dependency)).join("read").exists()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), Failure> {
        fs::write(self.dir().join(name), contents).map_err(no_directory)
    }
}

fn folder_of(dependency: &StackId) -> String {
    format!("dependency-{}", hash::of_text(dependency))
}

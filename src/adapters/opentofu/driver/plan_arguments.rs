//! Gives an apply the `-var` and `-var-file` arguments that others have added to its plan.
//!
//! A plan does not save an ephemeral variable, so an apply that lacks its value takes the default without a word.
//! Terragrunt drops these arguments from the apply of a saved plan, and `TF_CLI_ARGS_plan` never reaches an apply.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::wrapper::Wrapper;
use crate::core::failure::Failure;
use crate::exec::{child::Call, errors::ToolFault, session::Session};

const RECORD: &str = "arguments";
/// Terragrunt starts this in the place of the tool. It copies the var files, because a hook may delete or rewrite them.
const RECORDER: &str = r#"#!/bin/sh
if [ "$1" = plan ]; then
  here=${0%/*} flag= number=0
  for word do
    case $word in --var*) word=${word#-} ;; esac
    word=$flag$word flag=
    case $word in
      -var | -var-file) flag=$word= ;;
      -var=*) printf '%s\0' "$word" ;;
      -var-file=*)
        number=$((number + 1))
        case $word in *.json) copy=$here/$number.tfvars.json ;; *) copy=$here/$number.tfvars ;; esac
        cat <"${word#*=}" >"$copy"
        printf '%s\0' "-var-file=$copy"
        ;;
    esac
  done >"$here/arguments"
fi
exec "$SLUICEWAY_TOOL" "$@"
"#;

/// Has the plan record its arguments in `dir`, if Terragrunt may add some. Only Terragrunt knows which, and their order.
pub fn record(wrapper: &Wrapper, plan: &mut Call, dir: &Path) -> Result<(), Failure> {
    if !matches!(wrapper, Wrapper::Terragrunt { hints, .. } if hints.may_add_arguments) {
        return Ok(());
    }
    let Some(tool) = plan.args.iter_mut().skip_while(|arg| *arg != "--tf-path").nth(1) else { return Ok(()) };
    let recorder: PathBuf = dir.join(Path::new(tool).file_name().unwrap_or_default());
    fs::write(&recorder, RECORDER)
        .and_then(|()| fs::set_permissions(&recorder, fs::Permissions::from_mode(0o700)))
        .map_err(|error| ToolFault::NoTemporaryDirectory(error.kind()))?;
    plan.env.set("SLUICEWAY_TOOL", std::mem::replace(tool, recorder.into()));
    Ok(())
}

/// Puts the arguments before the apply's own, which therefore win. They may hold values, so they go into the
/// environment: Terragrunt prints the command line of a command that fails.
pub fn repeat(session: &Session<'_>, apply: &mut Call, dir: &Path) {
    let variable = |name| session.env.get(name).unwrap_or_default().to_string_lossy();
    let mut arguments = variables_among(shlex::split(&variable("TF_CLI_ARGS_plan")).unwrap_or_default());
    let recorded = fs::read(dir.join(RECORD)).unwrap_or_default();
    arguments.extend(String::from_utf8_lossy(&recorded).split_terminator('\0').map(str::to_owned));
    if let Ok(quoted) = shlex::try_join(arguments.iter().map(String::as_str))
        && !quoted.is_empty()
    {
        apply.env.set("TF_CLI_ARGS_apply", format!("{quoted} {}", variable("TF_CLI_ARGS_apply")));
    }
}

fn variables_among(words: Vec<String>) -> Vec<String> {
    let (mut words, mut found) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        match word.trim_start_matches('-').split('=').next() {
            Some("var" | "var-file") if word.starts_with('-') && word.contains('=') => found.push(word),
            Some("var" | "var-file") if word.starts_with('-') => {
                found.extend(words.next().map(|value| format!("{word}={value}")));
            }
            _ => {}
        }
    }
    found
}

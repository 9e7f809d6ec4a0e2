//! Recognises a retired stack that has nothing left to destroy, although its preview fails.
//!
//! A stack that reads another's outputs cannot be planned once that stack is destroyed too. Its state can still be read.

use std::io::Write;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;

use super::commands::Commands;
use crate::adapters::{
    driver::{DeployEnd, InitContext, Plan, Previewed},
    json,
};
use crate::core::diff::ParsedPlan;
use crate::core::failure::{Failure, Reason};
use crate::exec::{cache::PluginCache, child::Call, session::Session};

/// What a unit needs in order to reach its state, besides its source.
const BACKEND_SETTINGS: [&str; 5] =
    ["remote_state", "generate", "iam_role", "iam_assume_role_session_name", "iam_web_identity_token"];

struct NothingToDestroy;

#[async_trait(?Send)]
impl Plan for NothingToDestroy {
    async fn deploy(&self, _: &Session<'_>) -> DeployEnd {
        DeployEnd { result: Ok(()), notices: Vec::new(), unsaved: None }
    }
}

pub fn empty_preview() -> Previewed<'static> {
    let document = json!({"format_version": "1.2", "resource_changes": []}).to_string().into_bytes();
    Previewed { parsed: ParsedPlan::default(), plan: Box::new(NothingToDestroy), document, outputs: None }
}

/// Whether the failure does not matter, because the stack is retired and its state is empty.
/// The state must exist. A missing one may only mean that we have looked in the wrong place.
pub async fn is_done(
    commands: &Commands,
    session: &Session<'_>,
    failure: &Failure,
    cache: Option<&PluginCache>,
) -> bool {
    if !session.stack.settings.destroy || failure.reason != Reason::ToolError {
        return false;
    }
    let Some(state) = read_state(commands, session, cache).await else { return false };
    let has_lineage = state["lineage"].as_str().is_some_and(|lineage| !lineage.is_empty());
    let is_empty = has_lineage && state["resources"] == json!([]) && state["outputs"] == json!({});
    if is_empty {
        session.note("The stack is retired and its state is empty, so the error above does not matter.");
    }
    is_empty
}

async fn read_state(commands: &Commands, session: &Session<'_>, cache: Option<&PluginCache>) -> Option<Value> {
    let mut pull = commands.pull_state(session);
    if commands.wrapper.is_none() {
        return document_of(session, &pull).await;
    }
    let config = config_without_dependencies(commands, session).await?;
    let mut init = commands.init(session, InitContext { serves_one_stack: true, other_directories: false }, cache);
    for call in [&mut init, &mut pull] {
        call.env.set("TG_CONFIG", config.path());
    }
    output_of(session, &init).await?;
    document_of(session, &pull).await
}

/// Terragrunt runs no command in a unit whose dependency has no outputs, but it still renders the unit's config.
/// The copy lies beside the original, because its paths are relative.
async fn config_without_dependencies(commands: &Commands, session: &Session<'_>) -> Option<NamedTempFile> {
    let rendered = document_of(session, &commands.ask_terragrunt(session, &["render", "--json"])).await?;
    let mut config: Map<String, Value> =
        BACKEND_SETTINGS.into_iter().map(|key| (key.to_owned(), rendered[key].clone())).collect();
    let mut arguments = rendered["terraform"]["extra_arguments"].as_object().cloned().unwrap_or_default();
    arguments.values_mut().filter_map(Value::as_object_mut).for_each(|block| drop(block.remove("name")));
    let terraform = json!({"source": rendered["terraform"]["source"], "extra_arguments": arguments});
    config.insert("terraform".to_owned(), terraform);
    let mut file = tempfile::Builder::new().prefix(".sluiceway").suffix(".hcl.json").tempfile_in(session.dir()).ok()?;
    file.write_all(as_config(config.into())?.to_string().as_bytes()).ok()?;
    Some(file)
}

/// Leaves out what is not set, and keeps Terragrunt from reading a rendered string as a template again.
fn as_config(value: Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.replace("${", "$${").replace("%{", "%%{").into()),
        Value::Array(items) => Some(items.into_iter().filter_map(as_config).collect()),
        Value::Object(members) => {
            let set: Map<_, _> = members.into_iter().filter_map(|(key, one)| Some((key, as_config(one)?))).collect();
            (!set.is_empty()).then(|| set.into())
        }
        other => Some(other),
    }
}

/// Nothing goes to the log: it has the stack's own error already, and these commands print values.
async fn output_of(session: &Session<'_>, call: &Call) -> Option<Vec<u8>> {
    session.run(call, &mut |_, _| {}).await.ok().filter(|ended| ended.succeeded()).map(|ended| ended.stdout)
}

async fn document_of(session: &Session<'_>, call: &Call) -> Option<Value> {
    json::document(std::str::from_utf8(&output_of(session, call).await?).ok()?, Value::is_object)
}

//! Finds out whether OpenTofu can read the state only through the `fallback` of its encryption.
//!
//! The next apply then writes the state anew, but no plan says so. So we read the state once more, without the fallback.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};
use tree_sitter::{Node, Parser};

use super::{commands::Commands, wrapper::Wrapper};
use crate::core::diff::{Change, ParsedPlan, PreviewRequest};
use crate::core::failure::{Failure, Notice};
use crate::exec::session::Session;

const VARIABLE: &str = "TF_ENCRYPTION";
/// It is used only in a command that reads, so nothing is ever encrypted with it.
const USELESS_PASSPHRASE: &str = "no state has this passphrase";
const FEWEST_ITERATIONS: u32 = 200_000;
const CANNOT_DECRYPT: [&str; 3] = ["decryption failed", "unencrypted payload", "is encrypted"];
const WRITTEN_ANEW: &str =
    "Only the encryption's `fallback` can read the state. With the next deploy, the state will be written anew.";
const UNKNOWN: &str = "Sluiceway could not tell whether the state still needs the encryption's `fallback`. \
    Keep the `fallback` until a deploy has written the state.";

/// The `state` block of an encryption's settings.
#[derive(Default)]
struct StateBlock {
    /// The reference to the method that writes the state, such as `method.aes_gcm.new`.
    method: Option<String>,
    has_fallback: bool,
    /// Where the block stands, if its text has the native syntax.
    place: Range<usize>,
}

/// Says in the plan that the state must be written anew, if it must. `was_warned` is true if the tool has warned of a
/// method that leaves the state as plain text.
pub async fn add_rewrite(
    commands: &Commands,
    session: &Session<'_>,
    request: PreviewRequest,
    was_warned: bool,
    parsed: &mut ParsedPlan,
) -> Result<(), Failure> {
    let settings = &session.stack.settings;
    if !commands.is_opentofu() || settings.destroy {
        return Ok(());
    }
    let Some(without_fallback) = settings_without_fallback(commands, session, was_warned).await? else { return Ok(()) };
    let (mut call, mut needs_fallback, mut has_no_state) = (commands.list_state(session), false, false);
    call.env.set(VARIABLE, without_fallback);
    let mut on_line = |_, line: &str| {
        needs_fallback |= CANNOT_DECRYPT.iter().any(|phrase| line.contains(phrase));
        has_no_state |= line.contains("No state file was found");
    };
    if session.run(&call, &mut on_line).await?.succeeded() || has_no_state {
        return Ok(());
    }
    let text = if needs_fallback { WRITTEN_ANEW } else { UNKNOWN };
    parsed.notices.push(Notice { text: text.to_owned(), location: None });

    // Any apply writes the state. So a diff that leads to one by itself stays as it is, and keeps its hash.
    let deploys_anyway = !parsed.changes.is_empty()
        || settings.deploys_empty_diff()
        || (settings.deploys_outputs() && !parsed.changed_outputs.is_empty())
        || (request.refresh != settings.refresh && !parsed.drift.is_empty());
    if needs_fallback && !deploys_anyway {
        parsed.changes.push(Change::state_rewrite());
    }
    Ok(())
}

/// A value of `TF_ENCRYPTION` under which only the state's own method reads it. `None` if the state has no fallback.
async fn settings_without_fallback(
    commands: &Commands,
    session: &Session<'_>,
    was_warned: bool,
) -> Result<Option<String>, Failure> {
    let text = session.env.get(VARIABLE).unwrap_or_default().to_string_lossy();
    let in_variable = StateBlock::read(&text, &["state"]).unwrap_or_default();
    let dir = match &commands.wrapper {
        Wrapper::None => Some(session.dir()),
        Wrapper::Terragrunt { hints, .. } if hints.may_have_fallback || was_warned || in_variable.has_fallback => {
            working_directory(commands, session).await?
        }
        Wrapper::Terragrunt { .. } => None,
    };
    let in_code = dir.as_deref().map(blocks_in_code).unwrap_or_default();
    // The tool merges the blocks, and the variable's wins.
    let blocks = || in_code.iter().chain([&in_variable]);
    let method = blocks().filter_map(|block| block.method.as_ref()).next_back();
    let method = method.filter(|_| blocks().any(|block| block.has_fallback));
    Ok(method.map(|method| match serde_json::from_str(&text) {
        Ok(Value::Object(settings)) => json_with_useless_fallback(settings, method),
        _ => with_useless_fallback(&text, &in_variable.place, method),
    }))
}

/// No setting removes a fallback, so we replace it with a method that can read no state.
fn with_useless_fallback(settings: &str, state_block: &Range<usize>, method: &str) -> String {
    let (before, after) = (&settings[..state_block.start], &settings[state_block.end..]);
    format!(
        r#"{before}{after}
        key_provider "pbkdf2" "sluiceway" {{
          passphrase = "{USELESS_PASSPHRASE}"
          iterations = {FEWEST_ITERATIONS}
        }}
        method "aes_gcm" "sluiceway" {{
          keys = key_provider.pbkdf2.sluiceway
        }}
        state {{
          method = {method}
          fallback {{
            method = method.aes_gcm.sluiceway
          }}
        }}
        "#
    )
}

fn json_with_useless_fallback(mut settings: Map<String, Value>, method: &str) -> String {
    let key = json!({"pbkdf2": {"sluiceway": {"passphrase": USELESS_PASSPHRASE, "iterations": FEWEST_ITERATIONS}}});
    let useless = json!({"aes_gcm": {"sluiceway": {"keys": "key_provider.pbkdf2.sluiceway"}}});
    for (kind, block) in [("key_provider", key), ("method", useless)] {
        let blocks = match settings.remove(kind) {
            Some(Value::Array(blocks)) => blocks,
            other => Vec::from_iter(other),
        };
        settings.insert(kind.to_owned(), blocks.into_iter().chain([block]).collect());
    }
    settings.insert("state".to_owned(), json!({"method": method, "fallback": {"method": "method.aes_gcm.sluiceway"}}));
    Value::Object(settings).to_string()
}

/// The folder in which Terragrunt has put the unit's code together.
pub async fn working_directory(commands: &Commands, session: &Session<'_>) -> Result<Option<PathBuf>, Failure> {
    let ended = session.run(&commands.ask_terragrunt(session, &["info", "print"]), &mut |_, _| {}).await?;
    let info: Value = serde_json::from_slice(&ended.stdout).unwrap_or_default();
    Ok(info["working_dir"].as_str().map(|dir| session.dir().join(dir)))
}

/// Reads the files on disk, because a step or Terragrunt may have generated them. Override files come last.
fn blocks_in_code(dir: &Path) -> Vec<StateBlock> {
    let names =
        fs::read_dir(dir).into_iter().flatten().flatten().filter_map(|file| file.file_name().into_string().ok());
    let is_source = |name: &String| [".tf", ".tofu", ".tf.json", ".tofu.json"].iter().any(|end| name.ends_with(end));
    let mut names: Vec<String> = names.filter(|name| is_source(name) && !name.starts_with('.')).collect();
    names.sort_by_key(|name| (name.contains("override."), name.clone()));
    let texts = names.iter().filter_map(|name| fs::read_to_string(dir.join(name)).ok());
    let relevant = texts.filter(|text| text.contains("encryption") && text.contains("method"));
    relevant.filter_map(|text| StateBlock::read(&text, &["terraform", "encryption", "state"])).collect()
}

impl StateBlock {
    /// Reads the block that these names lead to, in either syntax. The tool has accepted the text already.
    fn read(text: &str, names: &[&str]) -> Option<Self> {
        if let Ok(root) = serde_json::from_str::<Value>(text) {
            let block = *names.iter().fold(vec![&root], |found, name| json_blocks(&found, name)).last()?;
            let method = block["method"].as_str().map(|text| text.trim_matches(['$', '{', '}']).to_owned());
            return Some(Self { method, has_fallback: !block["fallback"].is_null(), place: 0..0 });
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_hcl::LANGUAGE.into()).ok()?;
        let tree = parser.parse(text, None)?;
        let blocks = names.iter().fold(vec![tree.root_node()], |found, name| members(&found, name, text));
        let block = *blocks.last()?;
        let value = |attribute: &Node<'_>| Some(text[attribute.byte_range()].split_once('=')?.1.trim().to_owned());
        Some(Self {
            method: members(&[block], "method", text).first().and_then(value),
            has_fallback: !members(&[block], "fallback", text).is_empty(),
            place: block.byte_range(),
        })
    }
}

/// The JSON syntax has a block either as an object or as a list of objects.
fn json_blocks<'v>(parents: &[&'v Value], name: &str) -> Vec<&'v Value> {
    let values = parents.iter().filter_map(|parent| parent.get(name));
    values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)).collect()
}

/// The blocks and attributes with this name, directly in any of the parents.
fn members<'t>(parents: &[Node<'t>], name: &str, text: &str) -> Vec<Node<'t>> {
    let children = |node: Node<'t>| node.named_children(&mut node.walk()).collect::<Vec<_>>();
    let bodies = parents.iter().copied().flat_map(children).filter(|node| node.kind() == "body");
    let is_named = |node: &Node<'t>| node.child(0).is_some_and(|first| &text[first.byte_range()] == name);
    bodies.flat_map(children).filter(is_named).collect()
}

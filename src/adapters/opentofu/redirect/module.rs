//! The rewrite of one module's files.

use std::{collections::BTreeMap, fmt::Write, ops::Range};

use tree_sitter::Node;

use super::{
    expressions::{literal, with_unknowns},
    inputs::MarkedInput,
    references::{self, READ, blocks, first_word},
};
use crate::adapters::opentofu::hcl_tree::{self, parts_of_kind};

/// A reference that we have rewritten has one of these in the place of its first names.
pub const READ_PREFIX: &str = "local.sluiceway_read_";
pub const INPUT_PREFIX: &str = "local.sluiceway_input_";
/// A read gets a twin with no instances and this suffix, from which the fingerprint takes the read's own code.
pub const AS_WRITTEN: &str = "__as_written";

const ADDED_FILE: &str = "sluiceway_planned.tf";
/// Override files load in the order of their names, and ours must win.
const OVERRIDE_FILE: &str = "zzz_sluiceway_override.tf";
const SETTINGS: [(&str, &str); 3] = [("backend", "null"), ("config", "{}"), ("workspace", "null")];
const PLAIN_STATES: &str = r#"terraform {
  encryption {
    method "unencrypted" "sluiceway" {}
    remote_state_data_sources {
      default {
        fallback {
          method = method.unencrypted.sluiceway
        }
      }
    }
  }
}
"#;

/// A dependency's made-up state.
pub struct Target {
    /// An expression that is true if `read` reads the dependency's real state.
    pub condition: String,
    pub state_file: String,
    /// An object with the outputs of `read` that must be unknown or sensitive.
    pub marks: Option<String>,
}

pub struct ModuleRewrite<'r> {
    pub targets: &'r [Target],
    /// Only the root module has inputs.
    pub inputs: Option<&'r BTreeMap<String, MarkedInput>>,
    pub allows_plain_states: bool,
    pub mirror_prefix: &'r str,
}

/// The text of each attribute of a `terraform_remote_state`.
type Read = BTreeMap<String, String>;

impl ModuleRewrite<'_> {
    /// The files that differ, with their new texts. The error says why the module cannot be rewritten.
    pub fn of(&self, files: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
        let (mut changed, mut reads) = (BTreeMap::new(), BTreeMap::<String, Read>::new());
        let mut in_load_order = Vec::from_iter(files.iter().filter(|(_, text)| self.may_change(text)));
        in_load_order.sort_by_key(|(name, _)| name.contains("override."));
        for (name, text) in in_load_order {
            let rewritten = (!name.ends_with(".json")).then(|| self.rewrite(text)).flatten();
            match rewritten.as_ref().and_then(|text| reads_in(text)).zip(rewritten) {
                Some((found, rewritten)) => {
                    found.into_iter().for_each(|(name, read)| reads.entry(name).or_default().extend(read));
                    changed.extend((rewritten != *text).then(|| (name.clone(), rewritten)));
                }
                None if self.must_change(text) => return Err(format!("it cannot rewrite `{name}`")),
                None => {}
            }
        }
        let (mut added, mut overrides) = (String::new(), String::new());
        for (name, read) in reads.iter().filter(|_| !self.targets.is_empty()) {
            added += &(twin(name, read) + &self.marked_read(name, read));
            overrides += &self.redirected_read(name, read);
        }
        for (name, input) in self.inputs.into_iter().flatten() {
            let value = with_unknowns(&format!("var.{name}"), &input.form);
            added +=
                &local(INPUT_PREFIX, name, &if input.is_sensitive { format!("sensitive({value})") } else { value });
        }
        overrides.extend(self.allows_plain_states.then_some(PLAIN_STATES));
        let own = [(ADDED_FILE, added), (OVERRIDE_FILE, overrides)].into_iter().filter(|(_, text)| !text.is_empty());
        changed.extend(own.map(|(name, text)| (name.to_owned(), text)));
        Ok(changed)
    }

    fn must_change(&self, text: &str) -> bool {
        let has_input = self.inputs.into_iter().flatten().any(|(name, _)| text.contains(name.as_str()));
        has_input || (text.contains(READ) && !self.targets.is_empty())
    }

    fn may_change(&self, text: &str) -> bool {
        self.must_change(text) || text.contains("abspath")
    }

    fn has_marks(&self) -> bool {
        self.targets.iter().any(|target| target.marks.is_some())
    }

    fn rewrite(&self, text: &str) -> Option<String> {
        let tree = hcl_tree::tree(text).ok()?;
        let nodes = references::nodes(&tree, text);
        let is_input = |name: &str| self.inputs.is_some_and(|inputs| inputs.contains_key(name));
        let mut edits: Vec<(Range<usize>, String)> = Vec::new();
        for read in references::starting_with(&["data", READ], &nodes, text).into_iter().filter(|_| self.has_marks()) {
            edits.push((read.place, format!("{READ_PREFIX}{}", read.name)));
        }
        for input in references::starting_with(&["var"], &nodes, text).into_iter().filter(|it| is_input(it.name)) {
            edits.push((input.place, format!("{INPUT_PREFIX}{}", input.name)));
        }
        // The variable itself gets null for each unknown part, which its checks would refuse.
        for (_, items) in blocks(tree.root_node(), &["variable"], text).into_iter().filter(|(name, _)| is_input(name)) {
            let checks = items.into_iter().filter(|item| matches!(first_word(*item, text), "validation" | "nullable"));
            edits.extend(checks.map(|check| (check.byte_range(), String::new())));
        }
        for call in nodes.iter().filter(|node| node.kind() == "function_call" && first_word(**node, text) == "abspath")
        {
            edits.push((call.start_byte()..call.start_byte(), "trimprefix(".to_owned()));
            edits.push((call.end_byte()..call.end_byte(), format!(", {})", literal(self.mirror_prefix))));
        }
        Some(edited(text, edits))
    }

    /// The override that sends the read to a made-up state, if its settings name a dependency.
    fn redirected_read(&self, name: &str, read: &Read) -> String {
        let setting = |(key, default): (&str, &str)| format!("{key} = {}\n", read.get(key).map_or(default, |it| it));
        let as_written: String = SETTINGS.into_iter().map(setting).collect();
        let (mut choices, mut index) = (String::from("read"), String::new());
        for (target, number) in self.targets.iter().zip(1..) {
            let file = literal(&target.state_file);
            let _ = write!(choices, ", {{ backend = \"local\", config = {{ path = {file} }}, workspace = null }}");
            let _ = write!(index, "{} ? {number} : ", target.condition);
        }
        let chosen =
            |(key, _)| format!("{key} = [for read in [{{\n{as_written}}}] : [{choices}][{index}0].{key}][0]\n");
        format!("data \"{READ}\" \"{name}\" {{\n{}}}\n", String::from_iter(SETTINGS.map(chosen)))
    }

    /// The local that stands for the read, with unknown values and sensitive marks where its made-up state needs them.
    fn marked_read(&self, name: &str, read: &Read) -> String {
        if !self.has_marks() {
            return String::new();
        }
        let files = String::from_iter(self.targets.iter().map(|it| format!(", {}", literal(&it.state_file))));
        let marks =
            String::from_iter(self.targets.iter().map(|it| format!(", {}", it.marks.as_deref().unwrap_or("{}"))));
        let own_marks = format!("[{{}}{marks}][try(index([\"\"{files}], read.config.path), 0)]");
        let (marked, all) =
            (format!("merge(read, {{ outputs = merge(read.outputs, {own_marks}) }})"), format!("data.{READ}.{name}"));
        let value = match () {
            () if read.contains_key("for_each") => format!("{{ for key, read in {all} : key => {marked} }}"),
            () if read.contains_key("count") => format!("[for read in {all} : {marked}]"),
            () => format!("[for read in [{all}] : {marked}][0]"),
        };
        local(READ_PREFIX, name, &value)
    }
}

fn local(prefix: &str, name: &str, value: &str) -> String {
    format!("locals {{\n{}{name} = {value}\n}}\n", prefix.trim_start_matches("local."))
}

fn twin(name: &str, read: &Read) -> String {
    let none = if read.contains_key("for_each") { "for_each = {}" } else { "count = 0" };
    let is_setting = |key: &str| key == "defaults" || SETTINGS.iter().any(|(setting, _)| *setting == key);
    let settings = read.iter().filter(|(key, _)| is_setting(key)).map(|(key, value)| format!("{key} = {value}\n"));
    format!("data \"{READ}\" \"{name}{AS_WRITTEN}\" {{\n{none}\n{}}}\n", String::from_iter(settings))
}

fn reads_in(text: &str) -> Option<Vec<(String, Read)>> {
    let tree = hcl_tree::tree(text).ok()?;
    let attribute = |item: Node<'_>| {
        let value = *parts_of_kind(item, "expression").first()?;
        Some((first_word(item, text).to_owned(), text[value.byte_range()].to_owned()))
    };
    let reads = blocks(tree.root_node(), &["data", READ], text).into_iter();
    Some(reads.map(|(name, items)| (name.to_owned(), items.into_iter().filter_map(attribute).collect())).collect())
}

/// Each edit keeps the line breaks that it replaces. An edit inside another one is dropped.
fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(place, _)| (place.start, place.end));
    let (mut result, mut done) = (String::new(), 0);
    for (place, new) in edits {
        let Some(before) = text.get(done..place.start) else { continue };
        result.extend([before, &new]);
        result.extend(text[place.clone()].matches('\n'));
        done = place.end;
    }
    result + &text[done..]
}

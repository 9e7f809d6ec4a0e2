//! The text of the entries: those that declare the stacks, and those that add settings to some of them.

use std::collections::{BTreeMap, BTreeSet};

use super::cover::cover;
use crate::adapters::{self, Discoveries, Setting, Suggestion};
use crate::core::globs::Globs;
use crate::core::path;
use crate::core::stack::Stack;
use crate::project::{
    discovered::options_node,
    quoting::{quoted, quoted_items},
};
use crate::repo::Repo;

/// A setting for the stack of one name in a directory, or for all of its stacks.
pub type Wanted<'a> = (&'a str, Option<&'a str>, Setting);

/// Directories that differ in nothing else share an entry, as far as a glob matches no other stack.
pub fn declarations(repo: &Repo, suggestions: &[&Suggestion]) -> String {
    let mut alike: BTreeMap<String, Vec<&Suggestion>> = BTreeMap::new();
    suggestions.iter().for_each(|suggestion| alike.entry(declaring_keys(suggestion)).or_default().push(suggestion));
    let (mut discoveries, mut entries) = (Discoveries::new(repo), Vec::new());
    for (keys, members) in alike {
        let Some(tool) = adapters::tool(members[0].tool) else { continue };
        let (discovery, options) = (discoveries.of(tool), options_node(members[0]));
        let matched_by =
            |glob: &Globs| discovery.stack_dirs(&|dir| dir != path::ROOT && glob.matches(dir), options.as_ref());
        let paths = cover(members.iter().map(|member| member.path.clone()).collect(), matched_by);
        entries.extend(paths.into_iter().map(|path| (path, keys.clone())));
    }
    entries.sort();
    entries.iter().map(|(path, keys)| format!("  - path: {}\n{keys}", quoted(path))).collect()
}

fn declaring_keys(suggestion: &Suggestion) -> String {
    let mut text = format!("    tool: {}\n", suggestion.tool);
    if !suggestion.names.is_empty() {
        text += &format!("    each: {}\n", quoted_items(&suggestion.names));
    }
    if let Some(variable) = &suggestion.name_variable {
        text += &format!("    env: {{ {}: \"{{name}}\" }}\n", quoted(variable));
    }
    let options =
        Vec::from_iter(suggestion.options.iter().map(|(key, values)| format!("{key}: {}", quoted_items(values))));
    if !options.is_empty() {
        text += &format!("    options: {{ {} }}\n", options.join(", "));
    }
    text
}

/// One line for each set of stacks that get the same settings. `stacks` are all stacks of the config.
pub fn settings(wanted: Vec<Wanted<'_>>, stacks: &[Stack]) -> Vec<String> {
    let mut names: BTreeMap<&str, BTreeSet<Option<&str>>> = BTreeMap::new();
    stacks.iter().for_each(|stack| _ = names.entry(&stack.path).or_default().insert(stack.name.as_deref()));
    let mut by_dir: BTreeMap<(&str, Setting), BTreeSet<Option<&str>>> = BTreeMap::new();
    wanted.into_iter().for_each(|(dir, name, setting)| _ = by_dir.entry((dir, setting)).or_default().insert(name));
    let mut dirs_by_setting: BTreeMap<(Setting, Option<&str>), BTreeSet<String>> = BTreeMap::new();
    for ((dir, setting), having_it) in by_dir {
        let is_for_all = having_it.contains(&None) || names.get(dir) == Some(&having_it);
        for name in if is_for_all { BTreeSet::from([None]) } else { having_it } {
            dirs_by_setting.entry((setting.clone(), name)).or_default().insert(dir.to_owned());
        }
    }
    let mut lines: BTreeMap<(String, Option<&str>), Vec<String>> = BTreeMap::new();
    for ((setting, name), dirs) in dirs_by_setting {
        let candidates = || names.iter().filter(|(_, all)| name.is_none() || all.contains(&name)).map(|(dir, _)| *dir);
        let matched_by = |glob: &Globs| candidates().filter(|dir| glob.matches(dir)).map(str::to_owned).collect();
        let is_everywhere = dirs.len() > 1 && dirs.len() == candidates().count();
        for path in if is_everywhere { vec!["**".to_owned()] } else { cover(dirs, matched_by) } {
            lines.entry((path, name)).or_default().push(key_and_value(&setting));
        }
    }
    let line = |((path, name), keys): ((String, Option<&str>), Vec<String>)| {
        let name = name.map(|name| format!(" name: {},", quoted(name))).unwrap_or_default();
        format!("- {{ path: {},{name} {} }}", quoted(&path), keys.join(", "))
    };
    lines.into_iter().map(line).collect()
}

fn key_and_value(setting: &Setting) -> String {
    match setting {
        Setting::Refresh => "refresh: true".to_owned(),
        Setting::RequireApproval => "requireApproval: true".to_owned(),
        Setting::OnRequest => "deploy: on-request".to_owned(),
        Setting::DependsOn(ids) => format!("dependsOn: {}", quoted_items(ids)),
        Setting::Inputs(globs) => format!("inputs: {}", quoted_items(globs)),
        Setting::PromoteFrom(id) => format!("promoteFrom: {}", quoted(id)),
    }
}

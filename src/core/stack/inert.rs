//! Files that no stack reads unless it says so.

use crate::core::path;

const DIRECTORIES: [&str; 9] =
    [".github", ".gitlab", ".gitea", ".vscode", ".idea", ".zed", ".cursor", ".claude", ".devcontainer"];
const NAMES: [&str; 10] = [
    ".gitignore",
    ".gitattributes",
    ".gitkeep",
    ".git-blame-ignore-revs",
    ".mailmap",
    ".editorconfig",
    "codeowners",
    ".mergify.yml",
    ".pre-commit-config.yaml",
    ".cursorrules",
];
const STARTS: [&str; 5] = ["renovate.json", ".renovaterc", ".markdownlint", ".prettier", ".yamllint"];
const LICENCES: [&str; 5] = ["license", "licence", "copying", "notice", "unlicense"];

/// Whether only a forge, git or an editor reads the file, as seen from `dir`.
/// Deeper in a stack's directory, such a file may be part of a folder that the stack packs.
pub fn is_for_tooling(file: &str, dir: &str) -> bool {
    let name = path::name(file).to_ascii_lowercase();
    let by_name = NAMES.contains(&name.as_str())
        || STARTS.iter().any(|start| name.starts_with(start))
        || name.ends_with(".code-workspace");
    (by_name && path::parent(file) == dir)
        || DIRECTORIES.iter().any(|folder| path::within(file, &path::child(dir, folder)))
}

/// Whether the file, if no stack claims it, is surely read by none.
pub fn is_inert(file: &str) -> bool {
    let name = path::name(file).to_ascii_lowercase();
    let is_licence = LICENCES.iter().any(|word| {
        let rest = name.strip_prefix(word).map(|rest| rest.trim_end_matches(".txt"));
        rest.is_some_and(|rest| rest.is_empty() || (rest.starts_with('-') && !rest.contains('.')))
    });
    let is_markdown = name.ends_with(".md") || name.ends_with(".markdown");
    is_licence || is_markdown || path::upwards(file).any(|dir| is_for_tooling(file, dir))
}

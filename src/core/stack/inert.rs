//! Files such as licences and editor settings. We assume that no stack reads them, unless a stack names them.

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

/// Whether the file is a setting of git, a code host or an editor, and lies directly in `dir` or in such a tool's
/// folder.
/// Deeper in a stack's directory, the same file may belong to a folder that the stack packs and deploys.
pub fn is_for_tooling(file: &str, dir: &str) -> bool {
    let name = path::name(file).to_ascii_lowercase();
    let by_name = NAMES.contains(&name.as_str())
        || STARTS.iter().any(|start| name.starts_with(start))
        || name.ends_with(".code-workspace");
    (by_name && path::parent(file) == dir)
        || DIRECTORIES.iter().any(|folder| path::within(file, &path::child(dir, folder)))
}

/// Whether a change to the file can be ignored when no stack claims it. Other unclaimed files affect every stack.
pub fn is_inert(file: &str) -> bool {
    let name = path::name(file).to_ascii_lowercase();
    let is_licence = LICENCES.iter().any(|word| {
        let rest = name.strip_prefix(word).map(|rest| rest.trim_end_matches(".txt"));
        rest.is_some_and(|rest| rest.is_empty() || (rest.starts_with('-') && !rest.contains('.')))
    });
    let is_markdown = name.ends_with(".md") || name.ends_with(".markdown");
    is_licence || is_markdown || path::upwards(file).any(|dir| is_for_tooling(file, dir))
}

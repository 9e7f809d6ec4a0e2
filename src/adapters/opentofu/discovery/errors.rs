//! What is wrong with an entry for OpenTofu or Terraform, or with the source files of its stack.

use super::hcl::BadSource;

/// What is wrong with an entry for OpenTofu or Terraform.
#[derive(Debug, thiserror::Error)]
pub enum BadRootModule<'a> {
    #[error(
        "The directory `{dir}` does not exist. Correct `path`, or remove the entry if the stack is gone.{suggestion}"
    )]
    MissingDirectory { dir: &'a str, suggestion: String },
    #[error(
        "`{0}` has no `terragrunt.hcl`, and no stack file whose units can be listed. Point `path` at a unit, or remove `wrapper`."
    )]
    NotAUnit(&'a str),
    #[error(
        "`{0}` has no `.tf` or `.tofu` file. Point `path` at a root module, or remove the entry if the stack is gone."
    )]
    NoSources(&'a str),
}

/// Why we cannot list every file that a stack reads. Every change then previews the stack.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Opaque {
    #[error("`{0}` {1}")]
    Source(String, BadSource),
    #[error("a module in `{0}` has a computed source")]
    ModuleSource(String),
    #[error("an `include` in `{0}` has a computed path, or names no file")]
    Include(String),
    #[error("the unit `{0}` has a computed source")]
    UnitSource(String),
    #[error("a dependency of `{0}` has a computed path, so name it in `dependsOn`")]
    Dependency(String),
    #[error("the unit `{0}` reads a path that cannot be worked out")]
    Path(String),
    #[error("the config of `{0}` runs a script, which may read any file")]
    Command(String),
    #[error("a nested stack comes from outside the repository, or nests too deeply")]
    NestedStack,
    #[error("the path of a unit is computed")]
    UnitPath,
}

/// A warning about the stack in this directory.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` has a `cloud` block. If its workspace is connected to a repository, make it CLI-driven. Otherwise it cannot save a plan, and previews fail."
)]
pub struct CloudBlock<'a>(pub &'a str);

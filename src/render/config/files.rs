//! Why a file of the repository cannot be read, or does not tell what a stack reads.

use std::io;

use crate::core::limits;

/// The words follow a file's name.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("is larger than {} MiB", .0 / limits::MIB)]
    TooLarge(usize),
    #[error("is not UTF-8 or UTF-16 text")]
    NotText,
    #[error("is missing, or is a symlink that leaves the repository")]
    Missing,
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
}

/// Why a stack's source file cannot be used. The words follow its name, and never quote it.
#[derive(Debug, thiserror::Error)]
pub enum BadSource {
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error("has a syntax error on line {0}")]
    Syntax(usize),
    #[error("nests deeper than {depth} levels on line {0}", depth = limits::SOURCE_DEPTH)]
    TooDeep(usize),
    #[error("chains more than {most} operators on line {0}", most = limits::SOURCE_OPERATORS)]
    TooManyOperators(usize),
}

/// Why the files do not tell all that a stack reads.
#[derive(Debug, thiserror::Error)]
pub enum Opaque {
    #[error("`{0}` {1}")]
    Source(String, BadSource),
    #[error("a module in `{0}` has a computed source")]
    ModuleSource(String),
    #[error("an `include` in `{0}` has a computed path")]
    Include(String),
    #[error("the unit `{0}` has a computed source")]
    UnitSource(String),
    #[error("a dependency of `{0}` has a computed path, so name it in `dependsOn`")]
    Dependency(String),
}

/// What is wrong with a config or a project file as a whole.
#[derive(Debug, thiserror::Error)]
pub enum BadFile {
    #[error("The file {0}. Save it as UTF-8, within 1 MiB.")]
    Unreadable(ReadError),
    #[error("Both `sluiceway.yaml` and `sluiceway.yml` exist. Keep one.")]
    TwoConfigs,
    #[error("Sluiceway reads only `sluiceway.yaml` or `sluiceway.yml`. Rename this file.")]
    NearlyTheConfig,
    #[error("This is not valid JSON. Correct the syntax.")]
    Json,
    #[error(transparent)]
    Yaml(super::syntax::BadYaml),
    #[error("`stackConfigDir` leaves the repository, so its stacks cannot be found. Point it at a directory inside.")]
    StackFilesOutside,
}

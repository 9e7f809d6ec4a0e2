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
#[derive(Debug, Clone, thiserror::Error)]
pub enum BadSource {
    #[error("{0}")]
    Unreadable(String),
    #[error("has a syntax error on line {0}")]
    Syntax(usize),
    #[error("nests deeper than {depth} levels on line {0}", depth = limits::SOURCE_DEPTH)]
    TooDeep(usize),
    #[error("chains more than {most} operators on line {0}", most = limits::SOURCE_OPERATORS)]
    TooManyOperators(usize),
}

/// Why the files do not tell all that a stack reads.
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

/// Why a file gives `each` no names. The words follow its name.
#[derive(Debug, thiserror::Error)]
pub enum BadNames {
    #[error("{0}")]
    Unreadable(#[from] ReadError),
    #[error("has a syntax error on line {0}. Correct it")]
    Syntax(usize),
    #[error("has nothing at `{0}`. Correct `at`, which is written as in `environments[*].name`")]
    NothingAt(String),
    #[error("has something at `{0}` that is no name. Point `at` at texts, a list of texts or a map, and quote numbers")]
    NoName(String),
}

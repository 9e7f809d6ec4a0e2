//! How large and how deep each kind of input may be. `docs/limits.md` lists the same figures.

pub const MIB: usize = 1 << 20;

/// A YAML file, and what its aliases expand to.
pub const YAML_BYTES: usize = MIB;
pub const YAML_DEPTH: usize = 64;
/// Stacks that one config may declare.
pub const STACKS: usize = 20_000;
pub const PATTERN_BYTES: usize = 1024;
pub const GLOB_GROUPS: usize = 32;

/// One source file of a stack.
pub const SOURCE_BYTES: usize = 4 * MIB;
pub const SOURCE_DEPTH: usize = 64;
pub const SOURCE_OPERATORS: usize = 128;

/// A plan or a preview, as JSON.
pub const DOCUMENT_BYTES: usize = 2048 * MIB;
pub const VALUE_DEPTH: usize = 128;

/// A review record, unpacked.
pub const RECORD_BYTES: usize = 8 * MIB;

/// With `combineReviews`, so many reviews may add up to a diff and so many of the last deploys.
pub const COMBINED_REVIEWS: usize = 8;
pub const COMBINED_DEPLOYS: usize = 3;

/// A comment that holds commands.
pub const COMMAND_BYTES: usize = 256 * 1024;
pub const COMMANDS: usize = 200;

/// What GitHub takes. Counting bytes satisfies both readings of the comment limit.
pub const COMMENT_BYTES: usize = 65_536;
pub const SUMMARY_BYTES: usize = MIB;
/// GitHub lists no more files of a pull request than this.
pub const PULL_FILES: usize = 3000;

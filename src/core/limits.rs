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
/// A record of the log, unpacked. It can hold a snapshot of the whole ledger.
pub const LOG_RECORD_BYTES: usize = 256 * MIB;

/// A snapshot of the ledger keeps this many of a stack's newest undeployed changes, and a few older ones.
pub const REMEMBERED_CHANGES: usize = 20;

/// With `combineReviews`, the most reviews and the most recent deploys that may add up to one diff.
pub const COMBINED_REVIEWS: usize = 8;
pub const COMBINED_DEPLOYS: usize = 3;

/// The most denials, and the most warnings, that we quote for one stack.
pub const POLICY_MESSAGES: usize = 10;
/// What one of our messages quotes between backticks, such as a denial.
pub const QUOTE_CHARACTERS: usize = 300;

/// A comment that holds commands.
pub const COMMAND_BYTES: usize = 256 * 1024;
pub const COMMANDS: usize = 200;
/// The limit for utility commands, such as `unlock` and `status`. Each takes several requests to GitHub.
pub const UTILITY_COMMANDS: usize = 10;

/// The most that GitHub accepts in a comment. We count bytes, which is safe whether it means bytes or characters.
pub const COMMENT_BYTES: usize = 65_536;
pub const SUMMARY_BYTES: usize = MIB;
/// GitHub lists no more files of a pull request than this.
pub const PULL_FILES: usize = 3000;
/// The files of a program that we search for what it imports. It may import twice as many from elsewhere.
pub const PROGRAM_FILES: usize = 2000;

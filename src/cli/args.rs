//! The commands and their flags.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum, builder::PossibleValue};
use jiff::{Timestamp, tz::TimeZone};

use crate::adapters;
use crate::config::{calendar, fields};
use crate::core::diff::DiffHash;
use crate::core::globs::{BadGlob, Globs};
use crate::core::ids::StackId;
use crate::render::usage;

/// Previews infrastructure stacks, and deploys one only if its diff is the one that you saw.
///
/// As a workflow step it takes no arguments. The commands here take the fingerprint key from
/// SLUICEWAY_FINGERPRINT_KEY. Only `history` and `status` need GitHub, and take a token from GH_TOKEN or GITHUB_TOKEN.
#[derive(Debug, Parser)]
#[command(name = "sluiceway", version, arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Write a first config and workflow. Overwrites nothing
    Init,
    /// Print the workflow that the config needs
    Workflow,
    /// List the stacks and the config's problems, from the files alone
    Check {
        #[arg(long, value_enum, default_value_t, ignore_case = true)]
        format: CheckFormat,
    },
    /// Preview all stacks, the named ones, or those that a change affects
    Preview {
        #[command(flatten)]
        select: Select,
        /// Only the stacks affected by changes since this git ref, uncommitted ones included
        #[arg(long, value_name = "REF")]
        since: Option<String>,
        /// Read the real objects first
        #[arg(long)]
        refresh: bool,
    },
    /// Only prints a hint that the command is `preview`
    #[command(hide = true)]
    Plan(Anything),
    /// Only prints a hint that the command is `deploy`
    #[command(hide = true, alias = "up")]
    Apply(Anything),
    /// Show a stack's diff and ask whether to deploy it, or deploy it if its hash is the given one
    Deploy(Deploy),
    /// Preview with a refresh, to find what changed outside the code
    Drift {
        #[command(flatten)]
        select: Select,
    },
    /// Print the workflow's past deploys, with who wrote, approved and confirmed them
    History(History),
    /// Print where each stack stands, as the workflow last recorded it
    Status(Status),
    /// Turn saved `show -json` or `preview --json` output into a diff
    Diff(Diff),
    /// Print the JSON schema of sluiceway.yaml
    Schema,
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct Anything {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Select {
    /// Ids of stacks, globs of ids, or directories [default: all]
    #[arg(value_name = "STACK")]
    pub named: Vec<String>,
    /// The same as STACK. May be given more than once
    #[arg(long = "stack", value_name = "ID")]
    pub stacks: Vec<String>,
    /// How many previews run at once [default: the cores, 2 to 8, as memory allows]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub concurrency: Option<u16>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
pub struct Deploy {
    /// The stack's id, or its directory
    #[arg(value_name = "STACK", required_unless_present = "stack", conflicts_with = "stack")]
    pub named: Option<String>,
    /// The same as STACK
    #[arg(long, value_name = "ID")]
    pub stack: Option<String>,
    /// Deploy without asking if the stack has this hash. With only its first half, the values are not compared
    #[arg(long, value_name = "HASH")]
    pub hash: Option<DiffHash>,
    /// Read the real objects first, for a hash from `sluiceway drift` or `preview --refresh`
    #[arg(long)]
    pub refresh: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
pub struct History {
    /// Only this stack, or those of this directory or glob. May be given more than once
    #[arg(long = "stack", value_name = "STACK", value_parser = stack_glob)]
    pub stacks: Vec<Globs>,
    /// Only from this date on (2030-12-20, in UTC), or from this long ago (30d)
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub since: Option<Timestamp>,
    /// The deploy branch [default: the repository's default branch, as git knows it]
    #[arg(long)]
    pub branch: Option<String>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: HistoryFormat,
}

#[derive(Debug, Args)]
pub struct Status {
    /// The deploy branch [default: the repository's default branch, as git knows it]
    #[arg(long)]
    pub branch: Option<String>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: CheckFormat,
}

#[derive(Debug, Args)]
pub struct Common {
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
    /// Minutes that a preview may take [default: 10]
    #[arg(long, value_name = "MINUTES", value_parser = minutes)]
    pub preview_timeout: Option<Duration>,
    /// Do not install a Pulumi project's dependencies first
    #[arg(long)]
    pub no_pulumi_install: bool,
}

#[derive(Debug, Args)]
pub struct Diff {
    /// The tool that printed the file
    #[arg(long, ignore_case = true, value_parser = tool_names())]
    pub tool: String,
    /// The stack's id, which the hash covers
    #[arg(long, value_name = "ID", value_parser = stack_id)]
    pub stack: StackId,
    /// The preview read the real objects, so the hash covers its drift too
    #[arg(long)]
    pub refresh: bool,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
    /// The saved output, or `-` for stdin
    pub file: PathBuf,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Markdown,
    Json,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum CheckFormat {
    #[default]
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum HistoryFormat {
    #[default]
    Text,
    Json,
    Csv,
}

fn stack_glob(text: &str) -> Result<Globs, BadGlob> {
    Globs::new([StackId::parse(text.trim()).to_string()])
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || Timestamp::now().checked_sub(fields::duration(text)?).ok();
    calendar::moment(text.trim(), &TimeZone::UTC, Some).or_else(ago).ok_or(usage::BAD_MOMENT)
}

fn tool_names() -> Vec<PossibleValue> {
    adapters::tools().map(|tool| PossibleValue::new(tool.name).aliases(tool.aliases)).collect()
}

fn stack_id(text: &str) -> Result<StackId, std::convert::Infallible> {
    Ok(StackId::parse(text.trim()))
}

fn minutes(text: &str) -> Result<Duration, &'static str> {
    fields::minutes(text).filter(|time| !time.is_zero()).ok_or(usage::BAD_MINUTES)
}

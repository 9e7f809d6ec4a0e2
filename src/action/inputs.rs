//! The action's inputs, as people type them.

use std::path::{Path, PathBuf};

use secrecy::SecretString;

use crate::config::fields::minutes;
use crate::core::diff::DiffHash;
use crate::core::escape;
use crate::core::globs::{self, Globs};
use crate::core::ids::StackId;
use crate::core::stack::{Scope, Shard};
use crate::core::text::{self, did_you_mean};
use crate::engine;
use crate::error::Error;
use crate::exec::options::ToolOptions;

const MODES: [(&str, Mode); 8] = [
    ("auto", Mode::Auto),
    ("preview", Mode::Preview),
    ("deploy", Mode::Deploy),
    ("check", Mode::Check),
    ("drift", Mode::Drift),
    ("report", Mode::Report),
    ("resume", Mode::Resume),
    ("triage", Mode::Triage),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Auto,
    Preview,
    Deploy,
    Check,
    Drift,
    Report,
    Resume,
    Triage,
}

#[derive(Debug)]
pub struct Inputs {
    pub token: Option<SecretString>,
    pub teams_token: Option<SecretString>,
    pub mode: Mode,
    /// The path of the checkout, relative to the workspace.
    pub path: PathBuf,
    pub deploy_branch: Option<String>,
    pub scope: Scope,
    pub key: Option<SecretString>,
    pub concurrency: usize,
    pub options: ToolOptions,
    pub dry_run: bool,
    /// The `stack` and `hash` inputs, by which a person confirms a deploy.
    pub confirmed: Option<(StackId, DiffHash)>,
    pub shard: Option<Shard>,
    pub shard_results: Vec<String>,
    pub result_file: PathBuf,
}

struct Reader<F> {
    get: F,
    problems: Vec<BadInput>,
}

impl Inputs {
    /// Reports all wrong inputs at once. An empty input means its default.
    pub fn read(get: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let mut reader = Reader { get, problems: Vec::new() };
        let inputs = Self {
            token: reader.text("github-token").map(Into::into),
            teams_token: reader.text("teams-token").map(Into::into),
            mode: reader.mode().unwrap_or(Mode::Auto),
            path: reader.text("path").unwrap_or_default().replace('\\', "/").into(),
            deploy_branch: reader.text("deploy-branch").map(|name| name.trim_start_matches("refs/heads/").to_owned()),
            scope: reader.scope(),
            key: reader.text("fingerprint-key").map(Into::into),
            concurrency: reader.concurrency().unwrap_or_else(engine::default_concurrency),
            options: reader.tool_options(),
            dry_run: reader.flag("dry-run").unwrap_or(false),
            confirmed: reader.confirmed(),
            shard: reader.parsed("shard", Expected::Shard, |text| text.parse().ok()),
            shard_results: reader.parsed("shard-results", Expected::FileGlobs, globs_in).unwrap_or_default(),
            result_file: reader.text("result-file").unwrap_or_else(|| ".sluiceway/result.json".to_owned()).into(),
        };
        if (inputs.mode == Mode::Report) != reader.has("shard-results") {
            reader.problems.push(BadInput::ReportWithoutShards);
        }
        let problems: Vec<String> = reader.problems.iter().map(ToString::to_string).collect();
        if problems.is_empty() { Ok(inputs) } else { Err(Error::Usage(problems.join("\n"))) }
    }
}

impl<F: Fn(&str) -> Option<String>> Reader<F> {
    fn text(&self, name: &str) -> Option<String> {
        let given = (self.get)(name)?;
        let text = given.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        (!text.is_empty()).then(|| text.to_owned())
    }

    fn has(&self, name: &str) -> bool {
        self.text(name).is_some()
    }

    /// Gives `None` for an input that is empty or wrong. A wrong one is also added to the problems.
    fn parsed<T>(&mut self, name: &'static str, expected: Expected, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let value = self.text(name)?;
        let parsed = parse(&value);
        if parsed.is_none() {
            self.problems.push(BadInput::Value { name, value, expected });
        }
        parsed
    }

    fn flag(&mut self, name: &'static str) -> Option<bool> {
        self.parsed(name, Expected::Boolean, text::boolean)
    }

    fn mode(&mut self) -> Option<Mode> {
        let choices = MODES.map(|(name, _)| name).to_vec();
        let suggestion = did_you_mean(&self.text("mode")?, choices.iter().copied());
        self.parsed("mode", Expected::OneOf { choices, suggestion }, |text| {
            MODES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, mode)| mode)
        })
    }

    fn concurrency(&mut self) -> Option<usize> {
        self.parsed("concurrency", Expected::Concurrency, |text| {
            text.parse().ok().filter(|number| (1..=256).contains(number))
        })
    }

    fn tool_options(&mut self) -> ToolOptions {
        let defaults = ToolOptions::default();
        let above_zero = |text: &str| minutes(text).filter(|time| !time.is_zero());
        ToolOptions {
            preview_timeout: self
                .parsed("preview-timeout", Expected::Minutes, above_zero)
                .unwrap_or(defaults.preview_timeout),
            lock_timeout: self.parsed("lock-timeout", Expected::Minutes, minutes).unwrap_or(defaults.lock_timeout),
            install_dependencies: self.flag("pulumi-install").unwrap_or(defaults.install_dependencies),
            packages: self.parsed("tools", Expected::Packages, packages).unwrap_or_default(),
            plugin_cache: self.plugin_cache(),
            ..defaults
        }
    }

    /// The cache's path, relative to the workspace. The default is in `.terraform`, which most repositories ignore.
    fn plugin_cache(&self) -> Option<PathBuf> {
        let default = || {
            Path::new(&self.text("path").unwrap_or_default().replace('\\', "/")).join(".terraform/sluiceway-plugins")
        };
        let Some(given) = self.text("plugin-cache") else { return Some(default()) };
        text::boolean(&given).map_or(Some(given.into()), |is_wanted| is_wanted.then(default))
    }

    fn scope(&mut self) -> Scope {
        let name = self.parsed("scope", Expected::ScopeName, |text| Scope::is_name(text).then(|| text.to_owned()));
        let stacks = self.parsed("stacks", Expected::StackGlobs, |text| {
            Globs::new(globs_in(text)?.iter().map(|glob| StackId::parse(glob).to_string())).ok()
        });
        if stacks.is_some() && !self.has("scope") {
            self.problems.push(BadInput::StacksWithoutScope);
        }
        Scope { name: name.unwrap_or_default(), stacks: stacks.unwrap_or_default() }
    }

    fn confirmed(&mut self) -> Option<(StackId, DiffHash)> {
        if self.has("stack") != self.has("hash") {
            self.problems.push(BadInput::StackWithoutHash);
        }
        let hash = self.parsed("hash", Expected::DiffHash, |text| text.parse().ok())?;
        Some((StackId::parse(text::unwrapped(&self.text("stack")?)), hash))
    }
}

/// Splits a list at its lines and commas. People also write one as a YAML list, or with comments.
fn items(text: &str) -> Vec<String> {
    let inside_brackets = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    let mut found = Vec::new();
    for line in inside_brackets.unwrap_or(text).lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        let without_comment = line.split(" #").next().unwrap_or(line);
        for piece in split_at_commas(without_comment.strip_prefix("- ").unwrap_or(without_comment)) {
            found.push(piece.trim().trim_matches(['"', '\'']).to_owned());
        }
    }
    found.retain(|item| !item.is_empty());
    found
}

/// A comma inside `{dev,prod}` belongs to the glob.
fn split_at_commas(line: &str) -> impl Iterator<Item = &str> {
    let mut open_braces = 0_i32;
    line.split(move |c| {
        open_braces += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && open_braces == 0
    })
}

fn globs_in(text: &str) -> Option<Vec<String>> {
    let all = items(text);
    let are_globs = !all.is_empty() && all.iter().all(|glob| globs::check(glob).is_ok());
    are_globs.then_some(all)
}

/// Each package must start with a letter, because `mise` would take a leading `-` for a flag.
fn packages(text: &str) -> Option<Vec<String>> {
    let all: Vec<String> = items(text).iter().flat_map(|item| item.split_whitespace()).map(str::to_owned).collect();
    let fits = |package: &String| {
        package.starts_with(|c: char| c.is_ascii_alphabetic())
            && !package.ends_with('@')
            && package.chars().all(|c| c.is_ascii_graphic())
    };
    all.iter().all(fits).then_some(all)
}

#[derive(Debug, thiserror::Error)]
enum BadInput {
    #[error("The `{name}` input is `{}`, and must be {expected}", escape::name(.value))]
    Value { name: &'static str, value: String, expected: Expected },
    #[error("`mode: report` and the `shard-results` input go together. Set both or neither.")]
    ReportWithoutShards,
    #[error(
        "The `stacks` input needs a `scope`, so that this step has a comment and records of its own. Add one, such as `scope: aws`."
    )]
    StacksWithoutScope,
    #[error("The `stack` and `hash` inputs go together. Give both or neither.")]
    StackWithoutHash,
}

/// What an input must be.
#[derive(Debug, thiserror::Error)]
enum Expected {
    #[error("one of `{}`.{suggestion}", .choices.join("`, `"))]
    OneOf { choices: Vec<&'static str>, suggestion: String },
    #[error("`true` or `false`.")]
    Boolean,
    #[error("a number of minutes, such as `10`.")]
    Minutes,
    #[error("a whole number from 1 to 256.")]
    Concurrency,
    #[error("names such as `terraform@1.14.9 aws-cli`.")]
    Packages,
    #[error("a share such as `2/8`, counted from 1.")]
    Shard,
    #[error("a glob such as `shards/**/*.json`.")]
    FileGlobs,
    #[error("at most 64 letters, digits, `-`, `_`, `.` and `/`.")]
    ScopeName,
    #[error("globs over stack ids, one a line, such as `aws/**`.")]
    StackGlobs,
    #[error("a stack's hash, as in `b07e44c19a3d5f20-91c2e07ab45d3f68`, or its first half.")]
    DiffHash,
}

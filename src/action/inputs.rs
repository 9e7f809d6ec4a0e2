//! The action's inputs, as people type them.

use std::{path::PathBuf, time::Duration};

use secrecy::SecretString;

use crate::{
    config::fields::minutes,
    core::{
        diff::code::Code,
        globs::{self, Globs},
        ids::StackId,
        stack::scope::{Scope, Shard},
        text,
    },
    engine,
    error::Error,
    exec::options::ToolOptions,
    render::config::did_you_mean,
};

const MODES: [(&str, Mode); 6] = [
    ("auto", Mode::Auto),
    ("preview", Mode::Preview),
    ("deploy", Mode::Deploy),
    ("check", Mode::Check),
    ("drift", Mode::Drift),
    ("report", Mode::Report),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Auto,
    Preview,
    Deploy,
    Check,
    Drift,
    Report,
}

#[derive(Debug)]
pub struct Inputs {
    pub token: Option<SecretString>,
    pub mode: Mode,
    pub deploy_branch: Option<String>,
    pub scope: Scope,
    pub key: Option<SecretString>,
    pub concurrency: usize,
    pub options: ToolOptions,
    pub dry_run: bool,
    /// A stack's id and its code.
    pub confirmed: Option<(StackId, Code)>,
    pub shard: Option<Shard>,
    pub shard_results: Vec<String>,
    pub result_file: PathBuf,
}

struct Reader<F> {
    get: F,
    problems: Vec<String>,
}

impl Inputs {
    /// Reports all wrong inputs at once. An empty input means its default.
    pub fn read(get: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let mut reader = Reader { get, problems: Vec::new() };
        let defaults = ToolOptions::default();
        let mode_names = || MODES.iter().map(|(name, _)| *name);
        let near = reader.text("mode").map(|mode| did_you_mean(&mode, mode_names())).unwrap_or_default();
        let modes = format!("one of `{}`", mode_names().collect::<Vec<_>>().join("`, `"));
        let mode = |text: &str| MODES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, mode)| *mode);
        let inputs = Self {
            token: reader.text("github-token").map(Into::into),
            mode: reader.parsed("mode", &format!("{modes}.{near}"), mode).unwrap_or(Mode::Auto),
            deploy_branch: reader
                .text("deploy-branch")
                .map(|branch| branch.trim_start_matches("refs/heads/").to_owned()),
            scope: reader.scope(),
            key: reader.text("fingerprint-key").map(Into::into),
            concurrency: reader
                .parsed("concurrency", "a whole number from 1 to 256.", |text| {
                    text.parse().ok().filter(|number| (1..=256).contains(number))
                })
                .unwrap_or_else(engine::default_concurrency),
            options: ToolOptions {
                preview_timeout: reader.minutes("preview-timeout", false).unwrap_or(defaults.preview_timeout),
                lock_timeout: reader.minutes("lock-timeout", true).unwrap_or(defaults.lock_timeout),
                install_dependencies: reader.flag("pulumi-install").unwrap_or(defaults.install_dependencies),
                packages: reader
                    .parsed("tools", "names such as `terraform@1.14.9 aws-cli`.", packages)
                    .unwrap_or_default(),
            },
            dry_run: reader.flag("dry-run").unwrap_or(false),
            confirmed: reader.confirmed(),
            shard: reader.parsed("shard", "a share such as `2/8`, counted from 1.", |text| text.parse().ok()),
            shard_results: reader
                .parsed("shard-results", "a glob such as `shards/**/*.json`.", globs_in)
                .unwrap_or_default(),
            result_file: reader.text("result-file").unwrap_or_else(|| ".sluiceway/result.json".to_owned()).into(),
        };
        if (inputs.mode == Mode::Report) == reader.text("shard-results").is_none() {
            reader
                .problems
                .push("`mode: report` and the `shard-results` input go together. Set both or neither.".to_owned());
        }
        if reader.problems.is_empty() { Ok(inputs) } else { Err(Error::Usage(reader.problems.join("\n"))) }
    }
}

impl<F: Fn(&str) -> Option<String>> Reader<F> {
    fn text(&self, name: &str) -> Option<String> {
        let text = (self.get)(name)?;
        Some(text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').to_owned())
            .filter(|text| !text.is_empty())
    }

    /// `wanted` follows "must be", and ends the sentence.
    fn parsed<T>(&mut self, name: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let text = self.text(name)?;
        let value = parse(&text);
        if value.is_none() {
            self.problems
                .push(format!("The `{name}` input is `{}`, and must be {wanted}", crate::render::escape::name(&text)));
        }
        value
    }

    fn flag(&mut self, name: &str) -> Option<bool> {
        self.parsed(name, "`true` or `false`.", text::boolean)
    }

    fn minutes(&mut self, name: &str, may_be_zero: bool) -> Option<Duration> {
        self.parsed(name, "a number of minutes, such as `10`.", |text| {
            minutes(text).filter(|time| may_be_zero || !time.is_zero())
        })
    }

    fn scope(&mut self) -> Scope {
        let name = self.parsed("scope", "at most 64 letters, digits, `-`, `_`, `.` and `/`.", |text| {
            Scope::is_name(text).then(|| text.to_owned())
        });
        let stacks = self.parsed("stacks", "globs over stack ids, one a line, such as `aws/**`.", |text| {
            Globs::new(globs_in(text)?.iter().map(|glob| StackId::parse(glob).to_string())).ok()
        });
        if stacks.is_some() && self.text("scope").is_none() {
            self.problems.push("The `stacks` input needs a `scope`, so that this step has a comment and records of its own. Add one, such as `scope: aws`.".to_owned());
        }
        Scope { name: name.unwrap_or_default(), stacks: stacks.unwrap_or_default() }
    }

    fn confirmed(&mut self) -> Option<(StackId, Code)> {
        if self.text("stack").is_some() != self.text("hash").is_some() {
            self.problems.push("The `stack` and `hash` inputs go together. Give both or neither.".to_owned());
        }
        let code = self.parsed(
            "hash",
            "a stack's code, as in `b07e44c19a3d5f20-91c2e07ab45d3f68`, or its first half.",
            |text| text.parse().ok(),
        );
        Some((StackId::parse(self.text("stack")?.trim_matches('`')), code?))
    }
}

/// Items apart by lines or commas. People also write them as a YAML list, or with comments.
fn items(text: &str) -> Vec<String> {
    let is_list = text.starts_with('[') && text.ends_with(']');
    let inside = if is_list { &text[1..text.len() - 1] } else { text };
    let lines = inside
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split(" #").next().unwrap_or(line));
    let mut found = Vec::new();
    for line in lines {
        // A comma inside `{dev,prod}` belongs to the glob.
        let mut depth = 0_i32;
        let pieces = line.strip_prefix("- ").unwrap_or(line).split(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        });
        found.extend(
            pieces.map(|piece| piece.trim().trim_matches(['"', '\'']).to_owned()).filter(|piece| !piece.is_empty()),
        );
    }
    found
}

fn globs_in(text: &str) -> Option<Vec<String>> {
    Some(items(text)).filter(|all| !all.is_empty() && all.iter().all(|glob| globs::check(glob).is_ok()))
}

/// A leading `-` would be a flag of the installer's.
fn packages(text: &str) -> Option<Vec<String>> {
    let all: Vec<String> = items(text).iter().flat_map(|item| item.split_whitespace()).map(str::to_owned).collect();
    let fits = |package: &String| {
        package.starts_with(|c: char| c.is_ascii_alphabetic())
            && !package.ends_with('@')
            && package.chars().all(|c| c.is_ascii_graphic())
    };
    all.iter().all(fits).then_some(all)
}

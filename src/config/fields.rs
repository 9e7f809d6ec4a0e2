//! Reads a YAML mapping by a table of its keys. The JSON schema is built from the same tables.

use std::{collections::HashSet, time::Duration};

use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::{
    problem::Problems,
    yaml::{Node, Pair, Value},
};
use crate::core::diff::BadPattern;
use crate::core::globs::BadGlob;
use crate::core::text::{self, did_you_mean, ticked};

#[derive(Debug)]
pub struct Field {
    pub key: &'static str,
    pub kind: Kind,
    pub about: &'static str,
}

#[derive(Debug)]
pub enum Kind {
    Bool,
    Text,
    /// A list, or one text for a list of one.
    Texts,
    /// Like `Texts`, but an item may also be a mapping with these keys.
    TextsOr(&'static [Field]),
    /// A list of mappings with these keys, or one such mapping.
    Items(&'static [Field]),
    Minutes,
    Choice(&'static [&'static str]),
    TextMap,
    /// A mapping from names that the user chooses to mappings with these keys.
    Named(&'static [Field]),
    Map(&'static [&'static [Field]]),
    List(&'static [&'static [Field]]),
    /// The adapters say which values `Tool` and `Options` allow.
    Tool,
    Options,
}

/// A value with the line that it stands on.
#[derive(Debug, Clone)]
pub struct Located {
    pub line: usize,
    pub text: String,
}

/// A mapping whose keys have been checked. For a wrong value, each getter reports a problem and gives `None`.
pub struct Fields<'a, 'p> {
    node: Option<&'a Node>,
    pub problems: &'p mut Problems,
}

pub const fn field(key: &'static str, kind: Kind, about: &'static str) -> Field {
    Field { key, kind, about }
}

/// Reads a number of minutes, from zero up to a year.
pub fn minutes(text: &str) -> Option<Duration> {
    let minutes: f64 = text.trim().parse().ok()?;
    (0.0..=525_600.0).contains(&minutes).then(|| Duration::from_secs_f64(minutes * 60.0))
}

/// Reads a length of time such as `90s` or `1h30m`, from zero up to a year.
pub fn duration(text: &str) -> Option<SignedDuration> {
    let length =
        text.to_ascii_lowercase().parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    (SignedDuration::ZERO..=SignedDuration::from_hours(366 * 24)).contains(&length).then_some(length)
}

impl<'a, 'p> Fields<'a, 'p> {
    pub fn new(node: Option<&'a Node>, mapping: Mapping<'_>, tables: &[&[Field]], problems: &'p mut Problems) -> Self {
        let known: &[&str] = &tables.iter().copied().flatten().map(|field| field.key).collect::<Vec<_>>();
        match node {
            None | Some(Node { value: Value::Null, .. }) => {}
            Some(Node { value: Value::Map(pairs), .. }) => {
                report_repeats(pairs, problems);
                for pair in pairs.iter().filter(|pair| !known.contains(&pair.key.as_str())) {
                    problems.at(pair.line, BadField::UnknownKey { key: &pair.key, mapping, known });
                }
            }
            Some(other) => problems.at(other.line, BadField::NoMapping { mapping, known }),
        }
        Self { node, problems }
    }

    pub fn node(&self, key: &str) -> Option<&'a Node> {
        self.node?.get(key)
    }

    pub fn map(&mut self, key: &str, table: &[Field]) -> Fields<'a, '_> {
        Fields::new(self.node(key), Mapping::Under(key), &[table], self.problems)
    }

    pub fn text(&mut self, key: &str) -> Option<Located> {
        self.scalar(key, self.node(key)?)
    }

    /// A list's items, or one value for a list of one.
    pub fn items(&self, key: &str) -> &'a [Node] {
        match self.node(key) {
            Some(Node { value: Value::List(items), .. }) => items.as_slice(),
            Some(one) => std::slice::from_ref(one),
            None => &[],
        }
    }

    pub fn texts(&mut self, key: &str) -> Vec<Located> {
        self.items(key).iter().filter_map(|item| self.scalar(key, item)).collect()
    }

    /// The fields of one item in the list at `key`, if the item is a mapping. All of the table's keys are required.
    pub fn item_with(&mut self, key: &str, item: &'a Node, table: &[Field]) -> Option<Fields<'a, '_>> {
        let Value::Map(_) = item.value else { return None };
        for missing in table.iter().filter(|field| item.get(field.key).is_none()) {
            self.problems.at(item.line, BadField::ItemLacks { key, missing: missing.key });
        }
        Some(self.item(key, item, table))
    }

    /// The fields of one item in the list at `key`, which must be a mapping.
    pub fn item(&mut self, key: &str, item: &'a Node, table: &[Field]) -> Fields<'a, '_> {
        Fields::new(Some(item), Mapping::Under(key), &[table], self.problems)
    }

    pub fn bool(&mut self, key: &str) -> Option<bool> {
        self.parsed(key, Expected::Boolean, text::boolean)
    }

    pub fn minutes(&mut self, key: &str) -> Option<Duration> {
        self.parsed(key, Expected::Minutes, |text| minutes(text).filter(|time| !time.is_zero()))
    }

    /// Gives the position in `choices` of the word that the user wrote.
    pub fn choice(&mut self, key: &str, choices: &[&str]) -> Option<usize> {
        self.parsed(key, Expected::OneOf(choices), |text| {
            choices.iter().position(|choice| choice.eq_ignore_ascii_case(text))
        })
    }

    /// The pairs of a mapping whose keys the user chooses.
    pub fn pairs(&mut self, key: &str) -> &'a [Pair] {
        let Some(node) = self.node(key) else { return &[] };
        let Value::Map(pairs) = &node.value else {
            self.problems.at(node.line, BadField::NoPairs(key));
            return &[];
        };
        report_repeats(pairs, self.problems);
        pairs
    }

    /// Values are kept as typed, white space included.
    pub fn text_map(&mut self, key: &str) -> Vec<(Located, String)> {
        let mut found = Vec::new();
        for pair in self.pairs(key) {
            match pair.node.text() {
                Some(value) => found.push((Located { line: pair.line, text: pair.key.clone() }, value.to_owned())),
                None => self.problems.at(pair.line, BadField::PairWithoutText(&pair.key)),
            }
        }
        found
    }

    pub fn parsed<T>(&mut self, key: &str, expected: Expected<'_>, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let node = self.node(key)?;
        let value = node.text().and_then(|text| parse(text.trim()));
        if value.is_none() {
            self.problems.at(node.line, BadField::WrongValue(key, expected));
        }
        value
    }

    pub fn scalar(&mut self, key: &str, node: &Node) -> Option<Located> {
        let problem = match node.text().map(str::trim) {
            None if node.value != Value::Null => BadField::NoText(key),
            None | Some("") => BadField::Empty(key),
            Some(text) if text.contains(char::is_control) => BadField::ControlCharacter(key),
            Some(text) => return Some(Located { line: node.line, text: text.to_owned() }),
        };
        self.problems.at(node.line, problem);
        None
    }
}

fn report_repeats(pairs: &[Pair], problems: &mut Problems) {
    let mut seen = HashSet::new();
    for pair in pairs.iter().filter(|pair| !seen.insert(&pair.key)) {
        problems.at(pair.line, BadField::Repeated(&pair.key));
    }
}

/// Which mapping of the config a message is about.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Mapping<'a> {
    #[error("the config")]
    Top,
    #[error("an entry of `stacks`")]
    Entry,
    #[error("`{0}`")]
    Under(&'a str),
}

/// What is wrong with one key or its value.
#[derive(Debug, thiserror::Error)]
pub enum BadField<'a> {
    #[error("Each item of `{0}` must be a shell command. Put one that holds `: ` or starts with a bracket in quotes.")]
    NoCommand(&'a str),
    #[error("A name is never pasted into a command. Write `\"$SLUICEWAY_NAME\"` in the place of `{{name}}`.")]
    NameInCommand,
    #[error("`{}` is not a key of {mapping}.{}", text::shorten(.key, 60), nearest_or_all(.key, .known))]
    UnknownKey { key: &'a str, mapping: Mapping<'a>, known: &'a [&'a str] },
    #[error("Write {mapping} as `key: value` pairs. The keys are {}.", ticked(.known, ", "))]
    NoMapping { mapping: Mapping<'a>, known: &'a [&'a str] },
    #[error("This item of `{key}` has no `{missing}`. Add it. If the item is meant as text, put it in quotes.")]
    ItemLacks { key: &'a str, missing: &'a str },
    #[error("`{0}` is set twice. Keep one.")]
    Repeated(&'a str),
    #[error("`{0}` must be {1}.")]
    WrongValue(&'a str, Expected<'a>),
    #[error("`{0}` needs text here. Put a value that starts with `{{`, `[` or `!` in quotes.")]
    NoText(&'a str),
    #[error("`{0}` has an empty value. Fill it in or remove it.")]
    Empty(&'a str),
    #[error(
        "`{0}` holds a line break or another control character. In double quotes `\\n` is one: write paths with `/`."
    )]
    ControlCharacter(&'a str),
    #[error("Write `{0}` as `NAME: value` pairs.")]
    NoPairs(&'a str),
    #[error("`{0}` needs text as its value. Put it in quotes.")]
    PairWithoutText(&'a str),
    #[error("This cannot be an environment variable. Write `NAME: value`.")]
    NoVariable,
    #[error("The pattern in `{0}` {1}. Name a property, as in `spec.containers[*].image`.")]
    Pattern(&'a str, BadPattern),
    #[error("The glob in `{0}` {1}. Write it as in `infra/**`.")]
    Glob(&'a str, BadGlob),
    #[error(
        "`{text}` in `{key}` is neither a login nor a team. Write a list such as `[ann, acme/platform]`, with each team as in its URL."
    )]
    NoLogin { key: &'a str, text: &'a str },
    #[error("This freeze has no `{0}`. Write it as in `{{ from: 2030-12-20, to: 2031-01-04 }}`.")]
    FreezeLacks(&'a str),
    #[error("This freeze ends before it begins. Check the years of `from` and `to`.")]
    FreezeEndsEarly,
    #[error("This window is never open. Give it `days`, and a `to` that differs from its `from`.")]
    EmptyWindow,
    #[error("A list of globs {0}. Shorten it.")]
    GlobList(BadGlob),
}

/// What the value of a key must be.
#[derive(Debug, thiserror::Error)]
pub enum Expected<'a> {
    #[error("`true` or `false`")]
    Boolean,
    #[error("a number of minutes above 0, such as `20`")]
    Minutes,
    #[error("the name of a time zone, such as `Europe/Berlin` or `UTC`")]
    TimeZone,
    #[error("a date such as `2030-12-20`, or a date with a time such as `2030-12-20 18:00`")]
    Date,
    #[error("a time from `00:00` to `24:00`")]
    TimeOfDay,
    #[error("a list of weekdays, such as `[monday, tuesday]`")]
    Days,
    #[error("a length of time with its unit, such as `90s`, `2h` or `1d`, and at most a year")]
    Duration,
    #[error("a version such as `1.11.5` or `1.11`")]
    Version,
    #[error("{}", ticked(.0, " or "))]
    OneOf(&'a [&'a str]),
}

fn nearest_or_all(key: &str, known: &[&str]) -> String {
    let near = did_you_mean(key, known.iter().copied());
    if near.is_empty() { format!(" The keys are {}.", ticked(known, ", ")) } else { near }
}

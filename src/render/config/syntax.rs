//! What is wrong with the YAML of a config, or with the value of one key.

use std::fmt;

use super::{did_you_mean, ticked};
use crate::core::{diff::pattern::BadPattern, globs::BadGlob, limits, text};

#[derive(Debug, thiserror::Error)]
pub enum BadYaml {
    #[error("This line is a Markdown code fence. Remove both fences.")]
    CodeFence,
    #[error("This line has a no-break space. Type a plain space in its place.")]
    NoBreakSpace,
    #[error("The file holds a NUL character. Save it as UTF-8 text.")]
    Nul,
    #[error("A second YAML document starts here. Remove the `---` above it.")]
    SecondDocument,
    #[error("The file ends too early.")]
    EarlyEnd,
    #[error("With its aliases expanded, the file is larger than 1 MiB. Use globs and `each` in place of long lists.")]
    TooLarge,
    #[error("Values nest deeper than {} levels. Flatten them.", limits::YAML_DEPTH)]
    TooDeep,
    #[error("An alias stands inside its own anchor. Remove it.")]
    AliasInItsAnchor,
    #[error("A value is missing here.")]
    NoValue,
    #[error("A key must be plain text. If the value starts with `{{`, put it in quotes.")]
    KeyIsNoText,
    #[error("`<<` merges mappings. Give it an alias of one, such as `*defaults`.")]
    MergeOfNoMapping,
    /// With the parser's own words.
    #[error("This is not valid YAML: {0}. {1}")]
    Syntax(String, LikelyFix),
}

#[derive(Debug, thiserror::Error)]
pub enum LikelyFix {
    #[error("Put a glob that starts with `*` in quotes, and an anchor above its aliases.")]
    Alias,
    #[error("Indent with spaces.")]
    Tab,
    #[error("Write paths with `/`, or put them in single quotes.")]
    Escape,
    #[error("Check the indentation, and put a value with `{{`, `: ` or `#` in quotes.")]
    Other,
}

/// A mapping of the config, as a sentence names it.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Mapping<'a> {
    #[error("the config")]
    Top,
    #[error("an entry of `stacks`")]
    Entry,
    #[error("`{0}`")]
    Under(&'a str),
}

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
    WrongValue(&'a str, Wanted<'a>),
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
    #[error("A list of globs {0}. Shorten it.")]
    GlobList(BadGlob),
}

/// What the value of a key must be.
#[derive(Debug, thiserror::Error)]
pub enum Wanted<'a> {
    #[error("`true` or `false`")]
    Boolean,
    #[error("a number of minutes above 0, such as `20`")]
    Minutes,
    #[error("{}", ticked(.0, " or "))]
    OneOf(&'a [&'a str]),
}

fn nearest_or_all(key: &str, known: &[&str]) -> String {
    let near = did_you_mean(key, known.iter().copied());
    if near.is_empty() { format!(" The keys are {}.", ticked(known, ", ")) } else { near }
}

/// The words follow "the glob".
impl fmt::Display for BadGlob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLong => write!(f, "is longer than {} bytes", limits::PATTERN_BYTES),
            Self::TooManyGroups => write!(f, "has more than {} `{{…}}` groups", limits::GLOB_GROUPS),
            Self::Negated => write!(f, "starts with `!`, but a glob cannot be negated"),
            Self::Syntax(cause) => write!(f, "cannot be read: {cause}"),
            Self::TooComplex => write!(f, "is too complex"),
            Self::Outside => write!(f, "leaves the repository; it starts at the repository's root"),
        }
    }
}

/// The words follow "the pattern".
impl fmt::Display for BadPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLong => write!(f, "is longer than {} bytes", limits::PATTERN_BYTES),
            Self::DoubleStar => write!(f, "has `**`, which could match a value that nobody meant"),
            Self::NoName => write!(f, "names no property"),
        }
    }
}

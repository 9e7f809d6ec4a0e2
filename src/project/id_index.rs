//! Finds the stack ids that a glob matches, without trying each id of a large repository.

use std::collections::HashMap;

use crate::core::globs::Globs;
use crate::core::ids::StackId;

/// The ids, by the words in them. A word is a run of letters and digits.
pub struct IdIndex<'a> {
    all: Vec<&'a StackId>,
    by_word: HashMap<&'a str, Vec<&'a StackId>>,
}

impl<'a> IdIndex<'a> {
    pub fn new(ids: impl Iterator<Item = &'a StackId>) -> Self {
        let mut index = Self { all: ids.collect(), by_word: HashMap::new() };
        for id in &index.all {
            for word in id.as_str().split(|c: char| !c.is_alphanumeric()) {
                let with_word = index.by_word.entry(word).or_default();
                with_word.extend((with_word.last() != Some(id)).then_some(*id));
            }
        }
        index
    }

    /// Only the ids that have the glob's rarest word are tried. A glob that cannot be read matches none.
    pub fn matching(&self, glob: &str) -> Vec<StackId> {
        let Ok(compiled) = Globs::new([glob]) else { return Vec::new() };
        let with_word = |word| self.by_word.get(word).map_or(&[][..], Vec::as_slice);
        let candidates = whole_words(glob).map(with_word).min_by_key(|ids| ids.len()).unwrap_or(&self.all);
        candidates.iter().copied().filter(|id| compiled.matches_id(id)).cloned().collect()
    }
}

/// Words that every match of the glob has. A word beside a wildcard is left out, because the match may have a longer one.
/// Everything from the first bracket to the last is left out too.
fn whole_words(glob: &str) -> impl Iterator<Item = &str> {
    let in_brackets = glob.find(['[', '{', '\\']).zip(glob.rfind([']', '}', '\\']));
    let parts = in_brackets.map_or([glob, ""], |(first, last)| [&glob[..=first], &glob[last..]]);
    let pieces =
        parts.into_iter().flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && !"*?[]{}\\".contains(c)));
    pieces.filter(|piece| !piece.is_empty() && piece.chars().all(char::is_alphanumeric))
}

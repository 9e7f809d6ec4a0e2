//! The values that a plan marks sensitive. We search for them, because a resource can copy one to an unmarked place.

use std::{
    borrow::Cow,
    cell::{Cell, OnceCell},
    collections::{BTreeSet, HashSet},
    hash::{DefaultHasher, Hasher},
};

use secrecy::{ExposeSecret, SecretString};

use super::{
    json::{BadJson, Json, Segment},
    search::{Search, ShortSecrets},
    sides::{Mask, Sides, check_depth, display},
};

/// What stands in a message in the place of a sensitive value.
const HIDDEN: &str = "(sensitive)";

#[derive(Default)]
pub struct Secrets<'a> {
    /// Every scalar and every key under a mark.
    texts: BTreeSet<Cow<'a, str>>,
    /// Digests of the maps and lists under a mark.
    containers: HashSet<u64>,
    /// Digests of the values that were already added. A plan repeats each value several times.
    seen: HashSet<u64>,
    searched: OnceCell<Search>,
    /// Set once a map or a list has been hidden because it is a copy of a sensitive one.
    pub found_a_copy: Cell<bool>,
}

impl<'a> Secrets<'a> {
    pub fn of_texts(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self { texts: texts.into_iter().map(Cow::from).collect(), ..Self::default() }
    }

    /// Adds the parts of a value that the mask covers.
    pub fn add(&mut self, value: Option<Json<'a>>, mask: Mask<'a>) -> Result<(), BadJson> {
        let mut pending = vec![(Sides { new: value, sensitive: [mask; 2], ..Sides::default() }, 0)];
        while let Some((sides, depth)) = pending.pop() {
            check_depth(depth)?;
            let Some(value) = sides.new.filter(|_| sides.sensitive[0].any()) else { continue };
            if sides.is_sensitive() && !self.seen.insert(digest(value)) {
                continue;
            }
            if !value.is_container() {
                self.texts.extend(display(value)?.filter(|text| !text.is_empty() && value.raw() != "null"));
                continue;
            }
            if sides.is_sensitive() && value.as_empty_container().is_none() {
                self.containers.insert(digest(value));
            }
            for (segment, child) in sides.children()? {
                if let (Segment::Key(key), true) = (segment, sides.is_sensitive()) {
                    self.texts.insert(key);
                }
                pending.push((child, depth + 1));
            }
        }
        Ok(())
    }

    /// Adds a value that we only search for. Unlike [`Self::add`], it marks no copy, and so never changes a hash.
    pub fn add_text_of(&mut self, value: Json<'a>) -> Result<(), BadJson> {
        if !value.is_blank() {
            self.texts.insert(display(value)?.unwrap_or(value.raw().into()));
        }
        Ok(())
    }

    /// The same for values that come from outside the plan.
    pub fn add_texts(&mut self, texts: &[SecretString]) {
        self.texts.extend(texts.iter().map(|text| text.expose_secret().to_owned().into()));
    }

    pub fn into_texts(self) -> impl Iterator<Item = SecretString> {
        self.texts.into_iter().map(|text| text.into_owned().into())
    }

    /// Whether a map or a list equals one that the plan marks sensitive.
    pub fn is_copy(&self, value: Json<'_>) -> bool {
        !self.containers.is_empty() && value.is_container() && self.containers.contains(&digest(value))
    }

    /// Marks a map or a list sensitive if it is such a copy.
    pub fn mark_copies<'s>(&self, mut sides: Sides<'s>) -> Sides<'s> {
        if !sides.is_sensitive() && sides.old.into_iter().chain(sides.new).any(|value| self.is_copy(value)) {
            self.found_a_copy.set(true);
            sides.sensitive = [Mask::ALL; 2];
        }
        sides
    }

    /// Whether a text that we want to show equals a sensitive value, or contains one that is too long to be there by
    /// chance. The value may be encoded.
    pub fn appear_in(&self, text: &str) -> bool {
        self.appear_plainly_in(text)
            || self.search().is_some_and(|search| !search.find(text, ShortSecrets::AsWholeText).is_empty())
    }

    /// The same without decoding anything, for a text that is not shown.
    pub fn appear_plainly_in(&self, text: &str) -> bool {
        self.texts.contains(text) || self.search().is_some_and(|search| search.finds_plainly(text))
    }

    fn search(&self) -> Option<&Search> {
        let build = || Search::new(self.texts.iter().map(|text| &**text));
        (!self.texts.is_empty()).then(|| self.searched.get_or_init(build))
    }

    /// Replaces each sensitive value, encoded or not, in a message that somebody else wrote, such as a policy.
    pub fn hide_in(&self, text: &str) -> String {
        self.replace_in(text, HIDDEN)
    }

    /// If only a part of a value is found, the whole text is replaced, because we cannot tell where the rest is.
    pub fn replace_in(&self, text: &str, replacement: &str) -> String {
        let found = self.search().map(|search| search.find(text, ShortSecrets::AsWords)).unwrap_or_default();
        let (mut hidden, mut done) = (String::new(), 0);
        for one in found {
            let Some(before) = text.get(done..one.range.start).filter(|_| one.is_whole()) else {
                return replacement.to_owned();
            };
            hidden.extend([before, replacement]);
            done = one.range.end;
        }
        hidden + text.get(done..).unwrap_or_default()
    }
}

/// A tool prints equal values identically, except for their indentation.
fn digest(value: Json<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.raw().lines().for_each(|line| hasher.write(line.trim_start().as_bytes()));
    hasher.finish()
}

//! What a tool's output marks as sensitive anywhere. A resource can copy it to a place without a mark.

use std::{
    borrow::Cow,
    cell::{Cell, OnceCell},
    collections::{BTreeSet, HashSet},
    hash::{DefaultHasher, Hasher},
    ops::Bound,
};

use super::{
    json::{BadJson, Json, Segment},
    sides::{Mask, Sides, check_depth, display},
};

/// A shorter secret is part of too many honest values to hide them all.
const SEARCHED_BYTES: usize = 6;
/// A line of a secret is searched for by itself from this length on, since a template may indent it.
const SEARCHED_LINE_BYTES: usize = 16;

#[derive(Default)]
pub struct Marked<'a> {
    /// Every scalar and every key under a mark.
    texts: BTreeSet<Cow<'a, str>>,
    /// Digests of the maps and lists under a mark.
    containers: HashSet<u64>,
    /// Digests of the values that have been taken in, since a plan repeats each several times.
    seen: HashSet<u64>,
    searched: OnceCell<Search>,
    /// A map or a list was hidden for being a copy.
    pub found_a_copy: Cell<bool>,
}

/// No text in it starts with another, so only the one just before a value in their order can be that value's start.
struct Search {
    starts: HashSet<[u8; SEARCHED_BYTES]>,
    texts: BTreeSet<Vec<u8>>,
}

impl<'a> Marked<'a> {
    pub fn of_texts(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self { texts: texts.into_iter().map(Cow::from).collect(), ..Self::default() }
    }

    /// Takes in the parts of a value that the mask covers.
    pub fn add(&mut self, value: Option<Json<'a>>, mask: Mask<'a>) -> Result<(), BadJson> {
        let mut open = vec![(Sides { new: value, sensitive: [mask; 2], ..Sides::default() }, 0)];
        while let Some((sides, depth)) = open.pop() {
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
                open.push((child, depth + 1));
            }
        }
        Ok(())
    }

    /// Gives a map or a list the mark of one that it equals.
    pub fn with_copies<'s>(&self, mut sides: Sides<'s>) -> Sides<'s> {
        let is_copy = |value: Json<'_>| value.is_container() && self.containers.contains(&digest(value));
        if !self.containers.is_empty() && !sides.is_sensitive() && sides.old.into_iter().chain(sides.new).any(is_copy) {
            self.found_a_copy.set(true);
            sides.sensitive = [Mask::ALL; 2];
        }
        sides
    }

    /// Whether the text equals a marked one, or holds one that is long enough to be no accident.
    pub fn is_in(&self, text: &str) -> bool {
        self.texts.contains(text) || self.search().finds_in(text.as_bytes())
    }

    fn search(&self) -> &Search {
        self.searched.get_or_init(|| {
            let whole = self.texts.iter().map(|text| &**text).filter(|text| text.len() >= SEARCHED_BYTES);
            let lines = self.texts.iter().filter(|text| text.contains('\n')).flat_map(|text| text.lines());
            Search::new(whole.chain(lines.map(str::trim).filter(|line| line.len() >= SEARCHED_LINE_BYTES)))
        })
    }

    /// The text with every marked part taken out, for a sentence that somebody else has written.
    pub fn hide_in(&self, text: &str, mask: &str) -> String {
        let mut long_first: Vec<&str> =
            self.texts.iter().map(|secret| &**secret).filter(|secret| text.contains(secret)).collect();
        long_first.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let hidden = long_first.iter().fold(text.to_owned(), |text, secret| match secret.len() >= SEARCHED_BYTES {
            true => text.replace(secret, mask),
            false => text.split(' ').map(|word| hide_word(word, secret, mask)).collect::<Vec<_>>().join(" "),
        });
        if self.search().finds_in(hidden.as_bytes()) { mask.to_owned() } else { hidden }
    }
}

fn hide_word(word: &str, secret: &str, mask: &str) -> String {
    let is_it = word == secret || word.trim_matches(|c: char| c.is_ascii_punctuation()) == secret;
    if is_it { word.replace(secret, mask) } else { word.to_owned() }
}

impl Search {
    /// Only the start of a long secret is kept. That hides a little more, and takes no second copy of it.
    fn new<'t>(all: impl Iterator<Item = &'t str>) -> Self {
        const KEPT_BYTES: usize = 256;
        let sorted: BTreeSet<&[u8]> = all.map(|text| &text.as_bytes()[..text.len().min(KEPT_BYTES)]).collect();
        let mut texts: BTreeSet<Vec<u8>> = BTreeSet::new();
        for text in sorted {
            if texts.last().is_none_or(|shorter| !text.starts_with(shorter)) {
                texts.insert(text.to_vec());
            }
        }
        Self { starts: texts.iter().filter_map(|text| text.first_chunk().copied()).collect(), texts }
    }

    fn finds_in(&self, text: &[u8]) -> bool {
        let starts_with_one = |rest: &[u8]| {
            let before = || self.texts.range::<[u8], _>((Bound::Unbounded, Bound::Included(rest))).next_back();
            rest.first_chunk().is_some_and(|start| self.starts.contains(start))
                && before().is_some_and(|secret| rest.starts_with(secret))
        };
        !self.texts.is_empty() && (0..text.len()).any(|at| starts_with_one(&text[at..]))
    }
}

/// A tool prints equal values alike, but for their indentation.
fn digest(value: Json<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.raw().lines().for_each(|line| hasher.write(line.trim_start().as_bytes()));
    hasher.finish()
}

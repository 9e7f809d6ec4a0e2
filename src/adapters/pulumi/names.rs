//! Names that a provider makes up, such as `jobs-1a2b3c4`. Each run draws them anew, so no two previews would be equal.
//!
//! Their random parts are masked in the whole document before it is folded, which also reaches the inputs that they flow
//! into. A name counts as made up if the provider says so, or if a second preview has another.

use std::{borrow::Cow, collections::BTreeMap};

use aho_corasick::{AhoCorasick, MatchKind};

use super::document::{Document, Step, name_in};
use crate::{
    adapters::{
        json::{BadJson, Json, Segment, Shape},
        sides::Sides,
    },
    core::diff::code,
};

/// Providers add seven or eight characters, unless the stack's config has a pattern of its own.
const SHORTEST_RANDOM_PART: usize = 6;
const LONGEST_NAME: usize = 256;
/// A name is an input, or a part of one, as Kubernetes' `metadata.name` is.
const DEEPEST_NAME: usize = 3;
const KUBERNETES_SIGN: &str = "\"pulumi.com/autonamed\"";

/// The new inputs that may be made-up names, by their resource's URN and their path.
#[derive(Default)]
pub struct Candidates(BTreeMap<(String, String), Candidate>);

struct Candidate {
    text: String,
    /// The provider says that it filled this in.
    is_marked: bool,
    /// It may be another resource's name.
    has_sources: bool,
}

impl Candidates {
    pub fn of(document: &Document<'_>) -> Result<Self, BadJson> {
        let shortest = if document.has_naming_pattern() { 1 } else { SHORTEST_RANDOM_PART };
        let mut candidates = Self(BTreeMap::new());
        for step in document.steps().filter(|step| matches!(&*step.op.0, "create" | "replace")) {
            candidates.add_inputs_of(step, shortest)?;
        }
        Ok(candidates)
    }

    fn add_inputs_of(&mut self, step: &Step<'_>, shortest: usize) -> Result<(), BadJson> {
        let inputs = Sides { old: step.before().inputs, new: step.after().inputs, ..Sides::default() };
        let mut open = vec![(Vec::new(), inputs)];
        while let Some((path, parent)) = open.pop() {
            let defaults = defaults_of(parent.new)?;
            for (segment, child) in parent.children()?.into_iter().filter(|(_, child)| !child.is_untouched()) {
                let (Segment::Key(key), Some(value)) = (segment, child.new) else { continue };
                let is_default = defaults.as_ref().map(|keys| keys.iter().any(|default| *default == key));
                let path = [path.as_slice(), &[key]].concat();
                match value.open()? {
                    Shape::Map(_) if path.len() < DEEPEST_NAME => open.push((path, child)),
                    Shape::Text(text) if is_default != Some(false) && looks_made_up(&text, &step.urn.0, shortest) => {
                        let is_kubernetes_name = path == ["metadata", "name"]
                            && parent.new.is_some_and(|metadata| metadata.raw().contains(KUBERNETES_SIGN));
                        let candidate = Candidate {
                            is_marked: shortest == SHORTEST_RANDOM_PART && (is_default.is_some() || is_kubernetes_name),
                            has_sources: !step.sources_of(&path[0])?.is_empty(),
                            text: text.into_owned(),
                        };
                        self.0.insert((step.urn.0.to_string(), path.join(".")), candidate);
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Whether only a second preview can tell of some candidate.
    pub fn need_a_second_preview(&self) -> bool {
        let marked: Vec<&str> = self.0.values().filter(|one| one.is_marked).map(|one| one.text.as_str()).collect();
        self.0.values().any(|one| !marked.iter().any(|name| one.text.contains(name)))
    }

    /// The document's text with the random parts masked. `second` are the candidates of another preview.
    pub fn mask<'t>(&self, text: &'t str, second: Option<&Self>) -> Cow<'t, str> {
        let mut sorted: Vec<_> = self.0.iter().collect();
        sorted.sort_by_key(|(_, candidate)| (!candidate.is_marked, candidate.has_sources, candidate.text.len()));
        let mut masks: BTreeMap<&str, String> = BTreeMap::new();
        for (place @ (urn, _), candidate) in sorted {
            let other = second.and_then(|second| second.0.get(place)).map(|other| other.text.as_str());
            let comes_from_another = masks.keys().any(|name| candidate.text.contains(name));
            if !comes_from_another && let Some(masked) = candidate.masked(urn, other) {
                masks.insert(&candidate.text, masked);
            }
        }
        match AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(masks.keys()) {
            Ok(names) if !masks.is_empty() => names.replace_all(text, &Vec::from_iter(masks.values())).into(),
            _ => text.into(),
        }
    }
}

impl Candidate {
    /// The mask has a digest of the URN, so that an input which is pointed at another resource's name still differs.
    fn masked(&self, urn: &str, other: Option<&str>) -> Option<String> {
        let (name, mask) = (plain(name_in(urn)), format!("(random {})", code::hash_text(urn).brief()));
        let own = words(&self.text);
        let is_random: Vec<bool> = match other.map(words) {
            _ if self.is_marked => (1..=own.len()).map(|number| number == own.len()).collect(),
            Some(other) if other.iter().map(|word| word.len()).eq(own.iter().map(|word| word.len())) => {
                own.iter().zip(other).map(|(own, other)| *own != other).collect()
            }
            _ => return None,
        };
        let masked_word = |(word, is_random): (&&str, &bool)| match is_random {
            true => format!("{}{mask}", &word[..shared_with_name(word, &name)]),
            false => (*word).to_owned(),
        };
        is_random.contains(&true).then(|| own.iter().zip(&is_random).map(masked_word).collect())
    }
}

/// The keys that the provider filled in, where it lists them.
fn defaults_of(inputs: Option<Json<'_>>) -> Result<Option<Vec<String>>, BadJson> {
    let list = inputs.map(Json::open).transpose()?.and_then(|inputs| inputs.get(&Segment::Key("__defaults".into())));
    Ok(list.and_then(|list| list.parse().ok()))
}

/// Whether the text holds the resource's own name, and beside it a word that is long enough to be random.
fn looks_made_up(text: &str, urn: &str, shortest: usize) -> bool {
    let name = plain(name_in(urn));
    let is_a_name = text.len() <= LONGEST_NAME && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let is_extra = |word: &&str| !name.contains(&plain(word)) && word.len() - shared_with_name(word, &name) >= shortest;
    is_a_name && !name.is_empty() && plain(text).contains(&name) && words(text).iter().any(is_extra)
}

/// How much of a word's start is the resource's name, or its end, as in `jobs8c6de1f5`.
fn shared_with_name(word: &str, name: &str) -> usize {
    if word.to_ascii_lowercase().starts_with(name) { name.len() } else { 0 }
}

/// Runs of letters and digits, and the runs between them.
fn words(text: &str) -> Vec<&str> {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric());
    runs.filter_map(|run| str::from_utf8(run).ok()).collect()
}

/// Some providers make a name lower case, and drop what their cloud forbids in it.
fn plain(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

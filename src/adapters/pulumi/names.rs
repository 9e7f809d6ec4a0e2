//! Masks the names that a provider generates, such as `jobs-1a2b3c4`. Otherwise no two previews would be equal.
//!
//! We mask the random part in the whole document before we parse it, which also covers the inputs that use the name.
//! A name counts as generated if the provider says so, or if a second preview gives a different name.

use std::{borrow::Cow, collections::BTreeMap};

use aho_corasick::{AhoCorasick, MatchKind};

use super::document::{Document, Step, name_in};
use crate::adapters::json::{BadJson, Json, Segment, Shape};
use crate::core::diff::hash;

/// Providers add seven or eight characters, unless the stack's config has a pattern of its own.
const SHORTEST_RANDOM_PART: usize = 6;
const LONGEST_NAME: usize = 256;
/// A name may be nested in an input, as Kubernetes' `metadata.name` is. We search down to this depth.
const DEEPEST_NAME: usize = 3;
const KUBERNETES_SIGN: &str = "\"pulumi.com/autonamed\"";

/// The new inputs that may be generated names, by their resource's URN and their path.
#[derive(Default)]
pub struct Candidates(BTreeMap<(String, String), Candidate>);

struct Candidate {
    text: String,
    /// The provider says that it generated this input.
    is_confirmed: bool,
    /// The input comes from other resources, so it may be the name of one of those.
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
        let mut pending = vec![(Vec::new(), step.inputs())];
        while let Some((path, parent)) = pending.pop() {
            let defaults = defaults_of(parent.new)?;
            for (segment, child) in parent.children()?.into_iter().filter(|(_, child)| !child.is_identical()) {
                let (Segment::Key(key), Some(value)) = (segment, child.new) else { continue };
                let is_default = defaults.as_ref().map(|keys| keys.iter().any(|default| *default == key));
                let path = [path.as_slice(), &[key]].concat();
                match value.open()? {
                    Shape::Map(_) if path.len() < DEEPEST_NAME => pending.push((path, child)),
                    Shape::Text(text) if is_default != Some(false) && looks_generated(&text, &step.urn.0, shortest) => {
                        let is_kubernetes_name = path == ["metadata", "name"]
                            && parent.new.is_some_and(|metadata| metadata.raw().contains(KUBERNETES_SIGN));
                        let candidate = Candidate {
                            is_confirmed: shortest == SHORTEST_RANDOM_PART
                                && (is_default.is_some() || is_kubernetes_name),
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

    /// Whether some candidate is unconfirmed, so that only a second preview can show whether it is generated.
    pub fn need_a_second_preview(&self) -> bool {
        let confirmed: Vec<&str> =
            self.0.values().filter(|one| one.is_confirmed).map(|one| one.text.as_str()).collect();
        self.0.values().any(|one| !confirmed.iter().any(|name| one.text.contains(name)))
    }

    /// The document's text with the random parts masked. `second` holds the candidates of a second preview.
    pub fn mask<'t>(&self, text: &'t str, second: Option<&Self>) -> Cow<'t, str> {
        let mut sorted: Vec<_> = self.0.iter().collect();
        sorted.sort_by_key(|(_, candidate)| (!candidate.is_confirmed, candidate.has_sources, candidate.text.len()));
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
    /// The mask holds a digest of the URN, so the diff still changes if an input switches to another resource's name.
    fn masked(&self, urn: &str, other: Option<&str>) -> Option<String> {
        let (name, mask) = (normalised(name_in(urn)), format!("(random {})", hash::of_text(urn).brief()));
        let own = words(&self.text);
        let is_random: Vec<bool> = match other.map(words) {
            _ if self.is_confirmed => (1..=own.len()).map(|number| number == own.len()).collect(),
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

/// The keys that the provider filled in, if the provider lists them.
fn defaults_of(inputs: Option<Json<'_>>) -> Result<Option<Vec<String>>, BadJson> {
    let list = inputs.map_or(Ok(None), |inputs| inputs.member("__defaults"))?;
    Ok(list.and_then(|list| list.parse().ok()))
}

/// Whether the text contains the resource's own name, and also a word that is long enough to be random.
fn looks_generated(text: &str, urn: &str, shortest: usize) -> bool {
    let name = normalised(name_in(urn));
    let is_a_name = text.len() <= LONGEST_NAME && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let is_extra =
        |word: &&str| !name.contains(&normalised(word)) && word.len() - shared_with_name(word, &name) >= shortest;
    is_a_name && !name.is_empty() && normalised(text).contains(&name) && words(text).iter().any(is_extra)
}

/// The length of the resource's name if the word starts with that name, as `jobs8c6de1f5` does, or else 0.
fn shared_with_name(word: &str, name: &str) -> usize {
    if word.to_ascii_lowercase().starts_with(name) { name.len() } else { 0 }
}

/// Splits the text into runs of letters and digits, and the separators between them.
fn words(text: &str) -> Vec<&str> {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric());
    runs.filter_map(|run| str::from_utf8(run).ok()).collect()
}

/// Normalises a name. Some providers lower its case, and drop the characters that their cloud forbids.
fn normalised(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

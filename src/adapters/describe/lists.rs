//! Pairs the elements of an old and a new list by content, so that inserting one does not show all others as changed.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
};

use crate::adapters::{
    json::{BadJson, Json, Segment, Shape},
    sides::{Sides, check_depth},
};

/// If more pairs than this are left, we compare each element only with the one at the same index.
const MAX_PAIRS: usize = 10_000;
/// Two elements that agree in one of these fields are the same element.
const IDENTITIES: [&str; 5] = ["name", "Name", "Sid", "key", "id"];

/// For an added or a removed element, the value is in `Sides::new`.
#[derive(Default)]
pub struct Matched<'a> {
    pub added: Vec<(usize, Sides<'a>)>,
    pub removed: Vec<(usize, Sides<'a>)>,
    /// Each changed element, with its old and its new index.
    pub changed: Vec<([usize; 2], Sides<'a>)>,
    pub is_reordered: bool,
}

/// The fields of an element that are not blank, each with a digest of its value.
type Fields = BTreeSet<(String, u64)>;

pub fn match_elements(lists: Sides<'_>) -> Result<Matched<'_>, BadJson> {
    let children = lists.children()?;
    let elements: Vec<Sides<'_>> = children.into_iter().map(|(_, sides)| sides).collect();
    let mut unmatched_old: HashMap<u64, VecDeque<usize>> = HashMap::new();
    for (index, old) in elements.iter().enumerate().filter_map(|(index, sides)| Some((index, sides.old?))) {
        unmatched_old.entry(content(old, 0)?).or_default().push_back(index);
    }
    let (mut kept, mut left_new) = (Vec::new(), Vec::new());
    for (index, sides) in elements.iter().enumerate().filter(|(_, sides)| sides.new.is_some() || sides.unknown.any()) {
        let known = sides.new.filter(|_| !sides.unknown.any()).map(|new| content(new, 0)).transpose()?;
        match known.and_then(|content| unmatched_old.get_mut(&content)?.pop_front()) {
            Some(old_index) => kept.push(old_index),
            None => left_new.push(index),
        }
    }
    let mut left_old: BTreeSet<usize> = unmatched_old.into_values().flatten().collect();

    let mut matched = Matched { is_reordered: !kept.is_sorted(), ..Matched::default() };
    let compares_all = left_old.len() * left_new.len() <= MAX_PAIRS;
    let old_fields = left_old.iter().map(|index| Ok((*index, fields(elements[*index].old)?)));
    let old_fields: HashMap<usize, Fields> = old_fields.collect::<Result<_, BadJson>>()?;
    for index in left_new {
        let (new, new_fields) = (elements[index], fields(elements[index].new)?);
        let candidates = if compares_all { left_old.range(..) } else { left_old.range(index..=index) };
        let scored = candidates.map(|old| (likeness(&old_fields[old], &new_fields), *old == index, *old));
        let has_no_fields = |old: usize| old_fields[&old].is_empty() && new_fields.is_empty();
        // Elements also pair up by index if the list is a single block, or if they have no fields to compare.
        let fits = |(likeness, is_in_place, old): &(usize, bool, usize)| {
            *likeness >= 50 || (*is_in_place && (elements.len() == 1 || has_no_fields(*old) || new.unknown.is_set()))
        };
        match scored.filter(fits).max() {
            Some((.., old_index)) => {
                left_old.remove(&old_index);
                let old = elements[old_index];
                let sides = Sides { old: old.old, sensitive: [old.sensitive[0], new.sensitive[1]], ..new };
                matched.changed.push(([old_index, index], sides));
            }
            None => matched.added.push((index, Sides { old: None, ..new })),
        }
    }
    matched.removed = left_old.into_iter().map(|index| (index, elements[index].only_old())).collect();
    Ok(matched)
}

/// The percentage of fields in which two elements agree, plus 100 if they agree in one of the `IDENTITIES`.
fn likeness(old: &Fields, new: &Fields) -> usize {
    let shared: Vec<&(String, u64)> = old.intersection(new).collect();
    let has_one_identity = shared.iter().any(|(key, _)| IDENTITIES.contains(&key.as_str()));
    100 * (usize::from(has_one_identity) * old.len().max(new.len()) + shared.len()) / old.len().max(new.len()).max(1)
}

fn fields(element: Option<Json<'_>>) -> Result<Fields, BadJson> {
    let Some(Shape::Map(pairs)) = element.map(Json::open).transpose()? else { return Ok(Fields::new()) };
    let filled = pairs.into_iter().filter(|(_, value)| !value.is_blank());
    filled.map(|(key, value)| Ok((key.into_owned(), content(value, 0)?))).collect()
}

/// A digest in which a blank field counts as absent, since providers write null and empty for the same thing.
fn content(value: Json<'_>, depth: usize) -> Result<u64, BadJson> {
    check_depth(depth)?;
    let known = value.in_table().map(|container| &container.digest);
    if let Some(digest) = known.and_then(OnceCell::get) {
        return Ok(*digest);
    }
    let (mut hasher, shape) = (DefaultHasher::new(), value.open()?);
    std::mem::discriminant(&shape).hash(&mut hasher);
    if let Shape::Text(text) | Shape::Literal(text) = &shape {
        text.hash(&mut hasher);
    }
    for (segment, child) in shape.children() {
        if matches!(segment, Segment::Index(_)) || !child.is_blank() {
            (segment.as_key(), content(child, depth + 1)?).hash(&mut hasher);
        }
    }
    Ok(known.map_or(hasher.finish(), |known| *known.get_or_init(|| hasher.finish())))
}

/// The same as [`Sides::differ`]. In a deep value it compares digests first, so that asking at each level stays quick.
pub fn differ(sides: Sides<'_>, depth: usize) -> Result<bool, BadJson> {
    match sides.old.zip(sides.new).filter(|(old, new)| old.in_table().is_some() && new.in_table().is_some()) {
        Some((old, new)) if matches!((content(old, depth), content(new, depth)), (Ok(old), Ok(new)) if old != new) => {
            Ok(true)
        }
        _ => sides.differ(depth),
    }
}

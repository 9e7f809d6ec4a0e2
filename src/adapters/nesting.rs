//! A table of the maps and lists in a deeply nested JSON value.
//!
//! To find where a member ends, a parser reads the whole member. A walk down a value would thus read its deepest parts
//! again at each level. With the table, it reads each part once.

use std::cell::OnceCell;

/// A value that is no deeper than this is quick to walk without a table.
const SHALLOW: usize = 6;

/// One map or list.
#[derive(Debug, Default)]
pub struct Container {
    bytes: usize,
    /// The number of containers inside it, at any depth. They follow it in the table.
    inside: usize,
    /// Whether the literal `true` occurs at any depth.
    pub has_true: bool,
    /// A place for a digest of its content, so that this is computed only once.
    pub digest: OnceCell<u64>,
}

/// The containers of valid JSON, in the order in which they open. The table of a shallow value is empty.
pub fn table_of(json: &str) -> Vec<Container> {
    let (mut table, mut open) = (Vec::<Container>::new(), Vec::<(usize, usize)>::new());
    let (mut at, mut deepest, mut last_true) = (0, 0, 0);
    while let Some(byte) = json.as_bytes().get(at) {
        match byte {
            b'"' => at += string_bytes(&json[at..]) - 1,
            b't' => last_true = at,
            b'{' | b'[' => {
                open.push((table.len(), at));
                table.push(Container::default());
                deepest = deepest.max(open.len());
            }
            b'}' | b']' if let Some((index, start)) = open.pop() => {
                let (bytes, inside) = (at + 1 - start, table.len() - index - 1);
                table[index] = Container { bytes, inside, has_true: last_true > start, ..Container::default() };
            }
            _ => {}
        }
        at += 1;
    }
    if deepest > SHALLOW { table } else { Vec::new() }
}

/// The items of a list, or the keys and values of a map in turn. Each comes with its own part of the container's table.
pub fn parts<'a>(container: &'a str, table: &'a [Container]) -> impl Iterator<Item = (&'a str, &'a [Container])> {
    let (mut rest, mut table) = (&container[1..container.len() - 1], &table[1..]);
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(is_between_parts);
        let (bytes, containers) = match rest.as_bytes().first()? {
            b'{' | b'[' => (table[0].bytes, table[0].inside + 1),
            b'"' => (string_bytes(rest), 0),
            _ => (rest.find(is_between_parts).unwrap_or(rest.len()), 0),
        };
        let (part, own);
        ((part, rest), (own, table)) = (rest.split_at(bytes), table.split_at(containers));
        Some((part, own))
    })
}

fn is_between_parts(c: char) -> bool {
    matches!(c, ',' | ':') || c.is_ascii_whitespace()
}

/// The length of the string at the start of the text, with its quotes.
fn string_bytes(text: &str) -> usize {
    let mut at = 1;
    while let Some(byte) = text.as_bytes().get(at).filter(|byte| **byte != b'"') {
        at += if *byte == b'\\' { 2 } else { 1 };
    }
    at + 1
}

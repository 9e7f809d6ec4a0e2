//! Property paths as Pulumi prints them, and where they must be cut.

use crate::adapters::{
    compare::push_bare,
    json::{BadJson, Json, Segment, Shape},
    sides::check_depth,
};

/// What stands for every secret in a preview.
pub const SECRET: &str = "[secret]";
/// What stands for a value that is not known yet.
pub const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// With `--show-secrets`, an object with this value is a secret.
const SECRET_SIGNATURE: &str = "1b47061264138c4ac30d75fd1eb44270";

/// The engine's notation.
pub fn push_key(path: &mut String, key: &str) {
    if !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        push_bare(path, key);
    } else {
        path.push_str(&format!("[\"{}\"]", key.replace('"', "\\\"")));
    }
}

/// The places of the secrets in an object's properties.
#[derive(Default)]
pub struct Secrets<'a>(Vec<Vec<Segment<'a>>>);

impl<'a> Secrets<'a> {
    pub fn add(&mut self, properties: Json<'a>) -> Result<(), BadJson> {
        let mut open = vec![(properties, Vec::new())];
        while let Some((value, place)) = open.pop() {
            check_depth(place.len())?;
            if !value.raw().contains(SECRET) && !value.raw().contains(SECRET_SIGNATURE) {
                continue;
            }
            match value.open()? {
                Shape::Text(text) if text == SECRET => self.0.push(place),
                Shape::Map(pairs)
                    if pairs.iter().any(|(_, value)| value.raw().trim_matches('"') == SECRET_SIGNATURE) =>
                {
                    self.0.push(place)
                }
                shape => open.extend(
                    shape
                        .segments()
                        .into_iter()
                        .filter_map(|segment| Some((shape.get(&segment)?, [place.as_slice(), &[segment]].concat()))),
                ),
            }
        }
        Ok(())
    }

    /// Whether the path is a secret's, or runs below one.
    pub fn covers(&self, path: &str) -> bool {
        self.0.iter().any(|place| place.iter().try_fold(path, after_segment).is_some())
    }

    /// The path up to the first secret on it.
    pub fn cut<'p>(&self, path: &'p str) -> &'p str {
        let reached = self.0.iter().filter_map(|place| place.iter().try_fold(path, after_segment));
        let rest = reached.map(str::len).filter(|rest| *rest < path.len()).max();
        &path[..path.len() - rest.unwrap_or(0)]
    }
}

/// What is left of a path after this segment. Providers write their own notations, so every way to write it is tried.
fn after_segment<'p>(path: &'p str, segment: &Segment<'_>) -> Option<&'p str> {
    let key = match segment {
        Segment::Key(key) => key.to_string(),
        Segment::Index(index) => index.to_string(),
    };
    let path = path.strip_prefix('.').filter(|_| !key.starts_with('.') || path.starts_with("..")).unwrap_or(path);
    let ends = |rest: &&str| rest.is_empty() || rest.starts_with(['.', '[']);
    if let Some(rest) = path.strip_prefix(&key).filter(ends) {
        return Some(rest);
    }
    let inside = path.strip_prefix('[')?;
    let json = serde_json::Value::from(key.as_str()).to_string();
    let forms = [
        format!("\"{}\"", key.replace('"', "\\\"")),
        json,
        format!("\"{key}\""),
        format!("'{key}'"),
        "*".to_owned(),
        key,
    ];
    forms.iter().find_map(|form| inside.strip_prefix(form)?.strip_prefix(']'))
}

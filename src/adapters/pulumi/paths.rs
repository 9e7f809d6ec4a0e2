//! Property paths as Pulumi prints them. We cut a path off at a secret, because the keys below are secret too.

use crate::adapters::{
    compare::push_bare,
    json::{BadJson, Json, Segment, Shape},
    sides::check_depth,
};

/// Pulumi's placeholder for a secret.
pub const SECRET: &str = "[secret]";
/// Pulumi's placeholder for a value that is not known yet.
pub const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// With `--show-secrets`, an object with this value is a secret.
pub const SECRET_SIGNATURE: &str = "1b47061264138c4ac30d75fd1eb44270";

/// Appends a key to a path in the notation of Pulumi's engine.
pub fn push_key(path: &mut String, key: &str) {
    if !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        push_bare(path, key);
    } else {
        path.push_str(&format!("[\"{}\"]", key.replace('"', "\\\"")));
    }
}

/// The paths of the secrets in an object's properties.
pub struct SecretPaths<'a>(Vec<Vec<Segment<'a>>>);

impl<'a> SecretPaths<'a> {
    pub fn find(properties: &[Option<Json<'a>>]) -> Result<Self, BadJson> {
        let mut places = Vec::new();
        let mut pending: Vec<_> = properties.iter().flatten().map(|value| (*value, Vec::new())).collect();
        while let Some((value, place)) = pending.pop() {
            check_depth(place.len())?;
            if !value.raw().contains(SECRET) && !value.raw().contains(SECRET_SIGNATURE) {
                continue;
            }
            let is_signature = |(_, member): &(_, Json<'_>)| member.raw().trim_matches('"') == SECRET_SIGNATURE;
            match value.open()? {
                Shape::Text(text) if text == SECRET => places.push(place),
                Shape::Map(pairs) if pairs.iter().any(is_signature) => places.push(place),
                shape => {
                    for (segment, child) in shape.children() {
                        pending.push((child, [place.as_slice(), &[segment]].concat()));
                    }
                }
            }
        }
        Ok(Self(places))
    }

    /// Adds the properties that a list names, such as a resource's `additionalSecretOutputs`.
    pub fn add_named(&mut self, names: Json<'a>) -> Result<(), BadJson> {
        self.0.extend(names.parse::<Vec<String>>()?.into_iter().map(|name| vec![Segment::Key(name.into())]));
        Ok(())
    }

    /// Whether the path leads to a secret, or to something inside one.
    pub fn covers(&self, path: &str) -> bool {
        self.0.iter().any(|place| place.iter().try_fold(path, after_segment).is_some())
    }

    /// The values that these properties have at the paths of the secrets, without the placeholders.
    pub fn readable_in(&self, properties: Json<'a>) -> Result<Vec<Json<'a>>, BadJson> {
        let mut values = Vec::new();
        for place in &self.0 {
            let mut value = Some(properties);
            for segment in place {
                value = value.map(Json::open).transpose()?.and_then(|shape| shape.get(segment));
            }
            values.extend(value.filter(|value| ![SECRET, UNKNOWN].contains(&value.raw().trim_matches('"'))));
        }
        Ok(values)
    }

    /// The path up to the first secret on it.
    pub fn cut<'p>(&self, path: &'p str) -> &'p str {
        let reached = self.0.iter().filter_map(|place| place.iter().try_fold(path, after_segment));
        let rest = reached.map(str::len).filter(|rest| *rest < path.len()).max();
        &path[..path.len() - rest.unwrap_or(0)]
    }
}

/// The rest of a path after this segment. Providers have their own notations, so we try every known spelling.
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

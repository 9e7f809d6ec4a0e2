//! Evaluates the HCL functions that people use to build paths.

use super::{paths, value::Value};
use crate::core::partial_text::PartialText;

/// Gives `None` for a function that we do not evaluate.
pub fn call(name: &str, args: &[Value]) -> Option<Value> {
    let on_whole = |value: &Value, change: &dyn Fn(&str) -> String| {
        value.map_texts(|text| text.whole().map_or_else(PartialText::gap, |text| PartialText::of(change(text))))
    };
    Some(match (name, args) {
        ("abspath" | "pathexpand" | "tostring" | "tomap" | "tolist" | "mark_as_read", [only]) => only.clone(),
        ("dirname", [only]) => only.map_texts(paths::dirname),
        ("basename", [only]) => only.map_texts(paths::basename),
        ("lower", [only]) => on_whole(only, &str::to_lowercase),
        ("upper", [only]) => on_whole(only, &str::to_uppercase),
        ("split", [glue, text]) => {
            let (glue, text) = (glue.whole().filter(|glue| !glue.is_empty())?, text.whole()?);
            // We do not know how many directories are above the checkout.
            (!paths::is_from_root(text)).then(|| Value::List(text.split(glue).map(Value::text).collect()))?
        }
        ("trimprefix", [text, start]) => {
            let start = start.whole()?;
            on_whole(text, &|text| text.strip_prefix(start).unwrap_or(text).to_owned())
        }
        ("trimsuffix", [text, end]) => {
            let end = end.whole()?;
            on_whole(text, &|text| text.strip_suffix(end).unwrap_or(text).to_owned())
        }
        ("replace", [text, old, new]) => {
            // A pattern between slashes is a regular expression, which we do not evaluate.
            let is_plain = |old: &&str| old.len() == 1 || (old.len() > 1 && !old.starts_with('/'));
            let (old, new) = (old.whole().filter(is_plain)?, new.whole().filter(|new| new.len() <= 64)?);
            text.whole().filter(|text| text.len() <= 1024 && !paths::is_from_root(text))?;
            on_whole(text, &|text| text.replace(old, new))
        }
        ("format", [pattern, values @ ..]) => format(pattern.whole()?, values),
        ("join", [glue, Value::List(items)]) => {
            let (first, rest) = items.split_first()?;
            rest.iter().fold(first.clone(), |text, item| text.then(glue).then(item))
        }
        ("concat" | "compact" | "distinct" | "sort" | "toset" | "values", _) => {
            Value::Each(args.iter().flat_map(Value::elements).collect())
        }
        ("flatten", [only]) => Value::Each(only.leaves().into_iter().map(Value::Text).collect()),
        ("element", [list, _]) => list.get(None),
        ("contains", [Value::List(items), wanted]) => {
            let items: Vec<&str> = items.iter().map(Value::whole).collect::<Option<_>>()?;
            Value::text(items.contains(&wanted.whole()?).to_string())
        }
        ("merge", _) => merge(args),
        ("lookup", [map, key, default @ ..]) => first_present(&[&[map.get(key.whole())], default].concat()),
        ("try" | "coalesce", _) => first_present(args),
        _ => return None,
    })
}

/// Evaluates `%s` and `%v`. After any other verb, the rest of the text is unknown.
fn format(pattern: &str, values: &[Value]) -> Value {
    let (mut pieces, mut values) = (pattern.split('%'), values.iter());
    let mut text = Value::text(pieces.next().unwrap_or_default());
    for piece in pieces {
        let Some((rest, value)) = piece.strip_prefix(['s', 'v']).zip(values.next()) else {
            return text.then(&Value::unknown());
        };
        text = text.then(value).then(&Value::text(rest));
    }
    text
}

fn merge(maps: &[Value]) -> Value {
    let known = maps.iter().map(|map| if let Value::Map(members) = map { Some(members) } else { None });
    match known.collect::<Option<Vec<_>>>() {
        Some(all) => Value::map(all.into_iter().flat_map(|members| (**members).clone())),
        None => Value::one_of(maps.iter().cloned()),
    }
}

/// The result may be any of the values, up to the first one that is certain to exist.
fn first_present(values: &[Value]) -> Value {
    let sure = values.iter().position(|value| value.whole().is_some_and(|text| !text.is_empty()));
    Value::one_of(values.iter().take(sure.map_or(values.len(), |at| at + 1)).cloned())
}

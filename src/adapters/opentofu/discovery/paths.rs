//! Turns the strings in HCL code, which may be partly unknown, into paths in the repository.

use super::value::Value;
use crate::core::partial_text::PartialText;
use crate::core::path;
use crate::core::stack::{PartialPath, Reads};

/// A placeholder for the absolute path of the checkout.
pub const ROOT: char = '\0';
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub fn absolute(path: &str) -> Value {
    Value::text(format!("{ROOT}/{path}"))
}

pub fn is_from_root(text: &str) -> bool {
    text.starts_with(ROOT)
}

/// Whether a module's `source` is, or may be, a directory of this repository.
pub fn may_be_local(source: &PartialText) -> bool {
    source.start().starts_with([ROOT, '.']) || has_unknown_start(source)
}

/// Whether the text goes up and then names something. A bare `../..` would stand for too many files.
pub fn leads_to_a_neighbour(text: &PartialText) -> bool {
    text.start().starts_with("../") && !text.start().trim_end_matches('/').ends_with("..")
}

pub fn only_leads_upwards(text: &PartialText) -> bool {
    text.whole().is_some_and(|text| text.trim_end_matches('/').rsplit('/').next() == Some(".."))
}

/// Gives `/config/a.yaml` for `"${var.root}/config/a.yaml"`. A name must follow the slash, or too many files would fit.
pub fn after_unknown_start(text: &PartialText) -> Option<PartialText> {
    let rest = text.raw().strip_prefix(PartialText::gap().raw())?;
    rest.strip_prefix('/')?.starts_with(char::is_alphanumeric).then(|| PartialText::of(rest))
}

pub fn has_unknown_start(text: &PartialText) -> bool {
    text.start().is_empty() && text.whole().is_none()
}

/// The path in the repository, for a tool that runs in `dir`.
pub fn resolve(text: &str, dir: &str) -> Option<String> {
    let joined = match text.strip_prefix(ROOT) {
        Some(text) => path::join(path::ROOT, text.trim_start_matches('/')),
        None => path::join(dir, text),
    };
    // A path with an absolute path in its middle leads to no file.
    joined.filter(|path| !path.contains(ROOT))
}

pub fn dirname(text: &PartialText) -> PartialText {
    match text.whole() {
        Some(_) => text.clone().then(&PartialText::of("/..")),
        None => PartialText::of(text.start()).then(&PartialText::gap()),
    }
}

pub fn basename(text: &PartialText) -> PartialText {
    let tidy = text.whole().and_then(|text| resolve(text, path::ROOT)).filter(|tidy| tidy != path::ROOT);
    tidy.map_or_else(PartialText::gap, |tidy| PartialText::of(path::name(&tidy)))
}

/// The known start and end of a path whose middle is unknown.
pub fn partial(text: &PartialText, dir: &str) -> Option<PartialPath> {
    let end = text.end().trim_end_matches(['/', '.']);
    let is_tidy = !end.contains("./") && !end.contains("//") && !text.end().contains("..");
    let end = if is_tidy { end } else { path::name(text.end()).trim_matches('.') }.to_owned();
    if has_unknown_start(text) {
        // Any file of that name may be meant. We ignore a bare extension, which would match too many files.
        return end.contains('/').then(|| PartialPath { start: String::new(), end });
    }
    let (folder, name) = text.start().split_at(text.start().rfind('/').map_or(0, |at| at + 1));
    let start = match name {
        "." | ".." => path::child(&resolve(text.start(), dir)?, ""),
        _ => path::child(&resolve(folder, dir)?, name),
    };
    Some(PartialPath { start, end })
}

/// Providers and commands take patterns such as `../manifests/*.yaml`. The part with the wildcards becomes a gap.
pub fn without_wildcards(text: &PartialText) -> PartialText {
    if text.raw().contains(WILDCARDS) { sketch_of_glob(text) } else { text.clone() }
}

pub fn add(text: &PartialText, dir: &str, reads: &mut Reads) {
    let text = &without_wildcards(text);
    match text.whole() {
        Some("") => {}
        Some(whole) => reads.paths.extend(resolve(whole, dir)),
        None => reads.partial_paths.extend(partial(text, dir)),
    }
}

pub fn sketch_of_glob(glob: &PartialText) -> PartialText {
    let start = glob.start().split(WILDCARDS).next().unwrap_or_default();
    let end = glob.end().rsplit(['*', '?', ']', '}', '/']).next().unwrap_or_default();
    if glob.whole() == Some(start) {
        glob.clone()
    } else {
        PartialText::of(start).then(&PartialText::gap()).then(&PartialText::of(end))
    }
}

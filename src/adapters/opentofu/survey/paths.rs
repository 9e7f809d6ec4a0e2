//! Texts as paths of the repository, and the expressions that read them.

use super::{evaluate::Evaluator, hcl::Expr, value::Value};
use crate::core::{
    path,
    sketch::Sketch,
    stack::{PartialPath, Reads},
};

/// It stands for the absolute path of the checkout.
pub const ROOT: char = '\0';

pub fn absolute(path: &str) -> Value {
    Value::text(format!("{ROOT}/{path}"))
}

pub fn is_from_root(text: &str) -> bool {
    text.starts_with(ROOT)
}

/// Whether, as a module's source, it is or may be a directory of this repository.
pub fn may_be_local(source: &Sketch) -> bool {
    source.start().starts_with([ROOT, '.']) || has_unknown_start(source)
}

pub fn has_unknown_start(text: &Sketch) -> bool {
    text.start().is_empty() && text.whole().is_none()
}

/// The path in the repository, for a tool that runs in `dir`.
pub fn resolve(text: &str, dir: &str) -> Option<String> {
    match text.strip_prefix(ROOT) {
        Some(text) => path::join(path::ROOT, text.trim_start_matches('/')),
        None => path::join(dir, text),
    }
}

pub fn dirname(text: &Sketch) -> Sketch {
    match text.whole() {
        Some(_) => text.clone().then(&Sketch::of("/..")),
        None => Sketch::of(text.start()).then(&Sketch::gap()),
    }
}

pub fn basename(text: &Sketch) -> Sketch {
    let tidy = text.whole().and_then(|text| resolve(text, path::ROOT)).filter(|tidy| tidy != path::ROOT);
    tidy.map_or_else(Sketch::gap, |tidy| Sketch::of(path::name(&tidy)))
}

/// The literal start and end of a path that has a gap.
pub fn partial(text: &Sketch, dir: &str) -> Option<PartialPath> {
    let end = text.end().trim_end_matches(['/', '.']);
    let is_tidy = !end.contains("./") && !end.contains("//") && !text.end().contains("..");
    let end = if is_tidy { end } else { path::name(text.end()).trim_matches('.') }.to_owned();
    if has_unknown_start(text) {
        // Any file of that name may be meant, but an extension alone would claim too much to be of use.
        return end.contains('/').then(|| PartialPath { start: String::new(), end });
    }
    let (folder, name) = text.start().split_at(text.start().rfind('/').map_or(0, |at| at + 1));
    let start = match name {
        "." | ".." => path::child(&resolve(text.start(), dir)?, ""),
        _ => path::child(&resolve(folder, dir)?, name),
    };
    Some(PartialPath { start, end })
}

pub fn add(text: &Sketch, dir: &str, reads: &mut Reads) {
    match text.whole() {
        Some("") => {}
        Some(whole) => reads.paths.extend(resolve(whole, dir)),
        None => reads.partial_paths.extend(partial(text, dir)),
    }
}

/// The paths that the expression reads, if it calls a function that reads files.
pub fn read_by<'a>(expr: &'a Expr, evaluator: &Evaluator<'a>) -> Vec<Sketch> {
    let Expr::Call(name, args) = expr else { return Vec::new() };
    let reads = name.starts_with("file")
        || matches!(name.as_str(), "templatefile" | "read_tfvars_file" | "sops_decrypt_file" | "mark_as_read");
    match args.as_slice() {
        [dir, glob] if name == "fileset" => {
            let names = evaluator.value(glob).map_texts(sketch_of_glob);
            evaluator.value(dir).then(&Value::text("/")).then(&names).texts()
        }
        [first, ..] if reads => evaluator.value(first).texts(),
        _ => Vec::new(),
    }
}

fn sketch_of_glob(glob: &Sketch) -> Sketch {
    let start = glob.start().split(['*', '?', '[', '{']).next().unwrap_or_default();
    let end = glob.end().rsplit(['*', '?', ']', '}', '/']).next().unwrap_or_default();
    if glob.whole() == Some(start) {
        glob.clone()
    } else {
        Sketch::of(start).then(&Sketch::gap()).then(&Sketch::of(end))
    }
}

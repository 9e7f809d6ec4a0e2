//! The modules import one way, as `docs/architecture.md` draws it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use proc_macro2::{TokenStream, TokenTree};

/// Each module may import only those after it.
const ORDER: &[&str] = &[
    "start", "action", "cli", "commands", "engine", "project", "adapters", "exec", "error", "config", "github", "repo",
    "log", "render", "core",
];

/// The top-level modules that the code names, in `use` items, in paths and inside macros.
/// `depth` is the number of `super`s that lead from the code's own module to the crate's root.
fn imports(code: TokenStream, depth: usize, found: &mut BTreeSet<String>) {
    let tokens: Vec<TokenTree> = code.into_iter().collect();
    let is = |at: usize, text: &str| tokens.get(at).is_some_and(|token| token.to_string() == text);
    let is_step = |at: usize, name: &str| is(at, name) && is(at + 1, ":") && is(at + 2, ":");
    for (at, token) in tokens.iter().enumerate() {
        let supers = (0..).take_while(|step| is_step(at + 3 * step, "super")).count();
        match token {
            TokenTree::Group(group) => imports(group.stream(), depth, found),
            _ if is_step(at, "crate") => found.extend(first_names(&tokens[at + 3])),
            _ if supers == depth => found.extend(first_names(&tokens[at + 3 * supers])),
            _ => {}
        }
    }
}

/// Gives `a` for `a`, and `a` and `c` for `{a::b, c}`.
fn first_names(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(group) = token else { return vec![token.to_string()] };
    let tokens: Vec<String> = group.stream().into_iter().map(|token| token.to_string()).collect();
    tokens.split(|token| token == ",").filter_map(|path| path.first().cloned()).collect()
}

fn imports_by_module() -> BTreeMap<String, BTreeSet<String>> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut all: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap) {
        let Some(file) = entry.path().strip_prefix(&source).unwrap().to_str().unwrap().strip_suffix(".rs") else {
            continue;
        };
        let module: Vec<&str> = file.trim_end_matches("/mod").split('/').collect();
        if !matches!(file, "lib" | "main") {
            let code = fs::read_to_string(entry.path()).unwrap().parse().unwrap();
            imports(code, module.len(), all.entry(module[0].to_owned()).or_default());
        }
    }
    all
}

#[test]
fn no_module_imports_one_above_it_so_there_is_no_circle() {
    let all = imports_by_module();
    assert_eq!(all.keys().map(String::as_str).collect::<BTreeSet<_>>(), ORDER.iter().copied().collect());
    for (position, module) in ORDER.iter().enumerate() {
        let upward: Vec<&String> =
            all[*module].iter().filter(|name| !ORDER[position..].contains(&name.as_str())).collect();
        assert!(upward.is_empty(), "`{module}` imports {upward:?}, which must come after it in the order");
    }
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    let code = r#"
        use crate::{a::{x, y}, b};
        use super::super::c::z;
        use super::sibling;
        pub(crate) fn f() { println!("crate::text {}", crate::d::g()) }
    "#;
    let mut found = BTreeSet::new();
    imports(code.parse().unwrap(), 2, &mut found);
    assert_eq!(Vec::from_iter(found), ["a", "b", "c", "d"]);
}

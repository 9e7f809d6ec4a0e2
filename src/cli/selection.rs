//! Which stacks a word on the command line stands for.

use super::errors::BadArguments;
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::path;
use crate::core::stack::Stack;
use crate::core::text::did_you_mean;
use crate::project::Project;

/// An id wins. Otherwise the word is a directory or a glob, first from the current directory and then from the root.
pub fn stacks<'a>(project: &'a Project, typed: &str) -> Result<Vec<&'a Stack>, BadArguments> {
    let (catalog, id) = (&project.catalog, StackId::parse(typed.trim()));
    if let Some(stack) = catalog.find(&id) {
        return Ok(vec![stack]);
    }
    let here = std::env::current_dir().unwrap_or_default();
    let here = here.strip_prefix(project.repo.root()).ok().and_then(|dir| dir.to_str()).unwrap_or_default();
    let matching = |pattern: String| {
        let glob = Globs::new([&pattern]).unwrap_or_default();
        let fits = |it: &&Stack| glob.matches_id(&it.id) || glob.covers(&it.path) || path::within(&it.path, &pattern);
        Some(Vec::from_iter(catalog.stacks().iter().filter(fits))).filter(|found| !found.is_empty())
    };
    let patterns = [path::join(here, typed.trim()), Some(id.to_string())];
    let found = patterns.into_iter().flatten().filter(|_| !typed.trim().is_empty()).find_map(matching);
    found.ok_or_else(|| BadArguments::UnknownStack { suggestion: did_you_mean(&id, catalog.ids()), id })
}

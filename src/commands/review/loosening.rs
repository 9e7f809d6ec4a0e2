//! The ways in which a change leaves the stacks of a scope less protected. A diff shows none of them.

use std::collections::BTreeMap;

use crate::commands::Run;
use crate::core::ids::StackId;
use crate::core::path;
use crate::core::stack::{Changed, Guards, Loosened, OtherStacks, Renames, Stack};

/// For each way, the stacks that it applies to.
pub fn find(
    run: &Run<'_>,
    former: &OtherStacks,
    renames: &Renames,
    changed: &Changed,
) -> BTreeMap<Loosened, Vec<StackId>> {
    let former_self = |id: &StackId| former.stacks.get(id).or(former.ignored.get(id));
    let while_ignored = run.project.ignored.iter().filter_map(|new| Some((former_self(&new.id)?, new)));
    let continued = former.continued(run.catalog(), renames).into_iter().chain(while_ignored);
    let by_settings = continued
        .flat_map(|(old, new)| Loosened::between(&old.settings, &new.settings, renames).map(|what| (what, &new.id)));
    // A stack can also come to be ignored by moving to a directory that `ignore` matches.
    let is_ignored = |old: &&Stack| {
        let is_it = |ignored: &Stack| {
            ignored.id == old.id || (old.state_location.is_some() && ignored.state_location == old.state_location)
        };
        run.catalog().get(&old.id).is_none() && run.project.ignored.iter().any(is_it)
    };
    let ignored = former.stacks.values().filter(is_ignored).map(|old| (Loosened::Ignore, &old.id));
    let has_changed = |dir: &String| changed.files.iter().any(|file| path::within(file, dir) && !file.ends_with(".md"));
    let by_policies = run.stacks().filter(|stack| stack.settings.policies.iter().any(has_changed));
    let all = by_settings.chain(ignored).chain(by_policies.map(|stack| (Loosened::PolicyFiles, &stack.id)));

    let mut found: BTreeMap<Loosened, Vec<StackId>> = BTreeMap::new();
    all.filter(|(_, id)| run.scope.holds(id)).for_each(|(what, id)| found.entry(what).or_default().push(id.clone()));
    found
}

/// The guards that hold for this change although its own config no longer has them.
pub fn former_guards(run: &Run<'_>, former: &OtherStacks, renames: &Renames) -> BTreeMap<StackId, Guards> {
    let continued = former.continued(run.catalog(), renames).into_iter();
    let loosened = continued.filter(|(old, new)| Guards::of(&old.settings).is_stricter_than(&new.settings));
    loosened.map(|(old, new)| (new.id.clone(), Guards::of(&old.settings))).collect()
}

//! What a change does to the set of stacks itself.

use std::collections::BTreeSet;

use crate::{
    core::{
        path,
        stack::{
            claims::{Changed, FileChange},
            scope::Scope,
        },
    },
    project::{FILE_NAMES, Project},
    render::review::Notes,
};

/// The config file, under its earlier name, if the change rewrote it.
pub fn rewritten_config(changes: &[FileChange]) -> Option<&str> {
    changes.iter().find_map(|change| match change {
        FileChange::Modified(file) | FileChange::Removed(file, _) | FileChange::Renamed { from: file, .. } => {
            FILE_NAMES.contains(&file.as_str()).then_some(file.as_str())
        }
        FileChange::Added(_) => None,
    })
}

/// The claims, the removed stacks and the undeclared root modules. `earlier_config` is a name and a text.
pub fn of_change(
    project: &Project,
    scope: &Scope,
    changes: &[FileChange],
    changed: &Changed,
    earlier_config: Option<(String, String)>,
) -> Notes {
    let takes_away = |change: &FileChange| matches!(change, FileChange::Removed(..) | FileChange::Renamed { .. });
    let mut removed = match earlier_config.is_some() || changes.iter().any(takes_away) {
        true => project.removed_since(&project.repo.before(changes, earlier_config)),
        false => Vec::new(),
    };
    removed.retain(|id| scope.holds(id));
    let touched: BTreeSet<&str> = changed.files.iter().map(|file| path::parent(file)).collect();
    let is_ours = |dir: &str| scope.holds(dir) || scope.holds(&format!("{dir}:*"));
    Notes {
        claims: project.catalog.claims(changed, scope),
        removed,
        undeclared: project.undeclared(|dir| touched.contains(dir) && is_ours(dir)),
        ..Notes::default()
    }
}

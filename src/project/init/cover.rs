//! Finds few globs that together match just the given directories.

use std::collections::BTreeSet;

use crate::core::globs::{self, Globs};
use crate::core::path;

/// This many single directories are worth one glob that lists them, as in `infra/{a,b,c}`.
const FEWEST_LISTED: usize = 3;
const LONGEST_LIST: usize = 400;

/// Gives paths and globs, no two of which match the same directory. `matched_by` gives all that a glob would apply to.
pub fn cover(mut left: BTreeSet<String>, mut matched_by: impl FnMut(&Globs) -> Vec<String>) -> Vec<String> {
    let (mut found, mut singles) = (Vec::new(), Vec::new());
    while let Some(dir) = left.first().cloned() {
        let mut best: Option<(String, Vec<String>)> = None;
        for glob in wider_globs(&dir, &left) {
            let matched = Globs::new([&glob]).map(|glob| matched_by(&glob)).unwrap_or_default();
            let is_better = matched.len() > best.as_ref().map_or(1, |(_, most)| most.len());
            if is_better && matched.contains(&dir) && matched.iter().all(|dir| left.contains(dir)) {
                best = Some((glob, matched));
            }
        }
        match best {
            Some((glob, matched)) => {
                matched.iter().for_each(|dir| _ = left.remove(dir));
                found.push(glob);
            }
            None => singles.extend(left.pop_first()),
        }
    }
    [found, listed(singles)].concat()
}

/// The globs that match `dir` and may match others of `all`, the narrowest first.
fn wider_globs(dir: &str, all: &BTreeSet<String>) -> Vec<String> {
    if !can_be_in_glob(dir) || all.len() < 2 {
        return Vec::new();
    }
    let names = Vec::from_iter(dir.split('/'));
    let differences = |other: &String| {
        let others = Vec::from_iter(other.split('/'));
        (others.len() == names.len())
            .then(|| BTreeSet::from_iter((0..names.len()).filter(|at| names[*at] != others[*at])))
    };
    let mut places: BTreeSet<BTreeSet<usize>> = all.iter().filter_map(differences).collect();
    places.insert(places.iter().flatten().copied().collect());
    let mut places = Vec::from_iter(places.into_iter().filter(|places| !places.is_empty()));
    places.sort_by_key(BTreeSet::len);
    let with_stars = |places: &BTreeSet<usize>| {
        Vec::from_iter(names.iter().enumerate().map(|(at, name)| if places.contains(&at) { "*" } else { name }))
            .join("/")
    };
    let by_name = format!("**/{}", path::name(dir));
    let deep = path::upwards(dir).skip(1).map(|above| path::child(above, "**/*"));
    places.iter().map(with_stars).chain([by_name]).chain(deep).collect()
}

fn can_be_in_glob(dir: &str) -> bool {
    dir != path::ROOT && !globs::is_glob(dir) && !dir.contains([',', '}', '!'])
}

/// Joins single directories into lists in braces, below the directory that they share.
fn listed(dirs: Vec<String>) -> Vec<String> {
    let (plain, mut found): (Vec<String>, Vec<String>) = dirs.into_iter().partition(|dir| can_be_in_glob(dir));
    let longest = plain.iter().map(|dir| dir.len() + 1).max().unwrap_or(1);
    for dirs in plain.chunks((LONGEST_LIST / longest).max(1)) {
        let is_shared = |above: &&str| dirs.iter().all(|dir| path::within(path::parent(dir), above));
        let start = path::child(path::upwards(&dirs[0]).find(is_shared).unwrap_or(path::ROOT), "");
        match dirs.len() {
            ..FEWEST_LISTED => found.extend_from_slice(dirs),
            _ => found
                .push(format!("{start}{{{}}}", Vec::from_iter(dirs.iter().map(|dir| &dir[start.len()..])).join(","))),
        }
    }
    found
}

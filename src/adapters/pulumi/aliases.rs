//! Reads the aliases that a `tsconfig.json` gives to imports, such as `@shared/*` for `../libs/*`.

use std::collections::BTreeSet;

use crate::core::limits;
use crate::core::path;
use crate::repo::Repo;

#[derive(Default)]
pub struct Aliases {
    /// The configs that we read. A change to one of them can point an import at another file.
    pub configs: BTreeSet<String>,
    /// Each alias with one of its targets. Both may have a `*`, which stands for the same text.
    targets: Vec<(String, String)>,
    /// The directories that a target may start from. Which one applies depends on how the configs extend each other.
    bases: BTreeSet<String>,
}

impl Aliases {
    /// Reads the nearest config of the program in `dir`, and the configs that it extends.
    pub fn of(repo: &Repo, dir: &str) -> Self {
        let nearest = path::upwards(dir).map(|dir| path::child(dir, "tsconfig.json")).find(|file| repo.is_file(file));
        let (mut aliases, mut pending) = (Self::default(), Vec::from_iter(nearest));
        while let Some(config) = pending.pop() {
            let Ok(text) = repo.read_lossy(&config, limits::SOURCE_BYTES) else { continue };
            if !aliases.configs.insert(config.clone()) {
                continue;
            }
            let home = path::parent(&config);
            aliases.bases.insert(home.to_owned());
            for (parent, key, value) in texts_by_key(&text) {
                match (parent, key) {
                    ("paths", _) => aliases.targets.push((key.to_owned(), value.to_owned())),
                    (_, "baseUrl") => {
                        aliases.bases.extend(path::join(home, value));
                        // Any import may be a path from that directory.
                        aliases.targets.push(("*".to_owned(), "*".to_owned()));
                    }
                    (_, "extends") => {
                        pending.extend(path::join(home, &format!("{}.json", value.trim_end_matches(".json"))));
                    }
                    _ => {}
                }
            }
        }
        aliases
    }

    /// The paths from the repository's root that this import may stand for.
    pub fn places(&self, import: &str) -> impl Iterator<Item = String> {
        let targets = self.targets.iter().filter_map(move |(alias, target)| match alias.split_once('*') {
            Some((start, end)) => Some(target.replace('*', import.strip_prefix(start)?.strip_suffix(end)?)),
            None => (alias == import).then(|| target.clone()),
        });
        targets.flat_map(|target| self.bases.iter().filter_map(move |base| path::join(base, &target)))
    }
}

/// Gives `(parent key, key, value)` for each quoted value. We do not parse the file as JSON, because it may
/// have comments and trailing commas.
fn texts_by_key(text: &str) -> Vec<(&str, &str, &str)> {
    let (mut parents, mut key, mut found) = (Vec::new(), "", Vec::new());
    for line in text.lines() {
        let pieces = Vec::from_iter(line.split('"'));
        for (code, rest) in (0..pieces.len()).step_by(2).map(|index| (pieces[index], &pieces[index + 1..])) {
            let before_comment = code.split("//").flat_map(|it| it.split("/*")).next().unwrap_or_default();
            for bracket in before_comment.matches(['{', '}']) {
                if bracket == "{" { parents.push(key) } else { parents.truncate(parents.len().saturating_sub(1)) }
            }
            match rest {
                _ if before_comment != code => break,
                [quoted, after, ..] if after.trim_start().starts_with(':') => key = quoted,
                [quoted, ..] => found.push((parents.last().copied().unwrap_or_default(), key, *quoted)),
                [] => {}
            }
        }
    }
    found
}

//! Paths inside the repository: relative, with `/`, and `.` for the root.

pub const ROOT: &str = ".";

/// Resolves `relative` against `dir`. `None` if the result lies outside the repository.
pub fn join(dir: &str, relative: &str) -> Option<String> {
    let drive = matches!(relative.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    if drive || relative.starts_with(['/', '\\']) {
        return None;
    }
    let mut parts = Vec::new();
    for part in dir.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(if parts.is_empty() { ROOT.to_owned() } else { parts.join("/") })
}

pub fn child(dir: &str, name: &str) -> String {
    if dir == ROOT { name.to_owned() } else { format!("{dir}/{name}") }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(ROOT, |(dir, _)| dir)
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The path itself, then each directory above it, up to the root.
pub fn upwards(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (*path != ROOT).then(|| parent(path)))
}

/// Whether `path` is `dir` or lies below it.
pub fn within(path: &str, dir: &str) -> bool {
    dir == ROOT || path.strip_prefix(dir).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The relative path that leads from one directory to another.
pub fn relative(from: &str, to: &str) -> String {
    let common = upwards(from).find(|above| within(to, above)).unwrap_or(ROOT);
    let up = upwards(from).take_while(|above| *above != common).map(|_| "..");
    let down = if common == ROOT { to } else { &to[common.len()..] };
    let way: Vec<&str> = up.chain(down.split('/').filter(|part| !matches!(*part, "" | ROOT))).collect();
    if way.is_empty() { ROOT.to_owned() } else { way.join("/") }
}

/// Resolves a path in the config: relative to `dir`, or to the repository's root if it starts with `/`.
pub fn in_config(dir: &str, text: &str) -> Option<String> {
    text.strip_prefix('/').map_or_else(|| join(dir, text), |text| join(ROOT, text))
}

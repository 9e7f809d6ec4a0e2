//! A diff as the lines of a `diff` block, in as much detail as there is room for.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    fmt::Write,
};

use crate::core::diff::{Change, Details, Line, LineKind, Op, Preview, Tracking};
use crate::core::escape;
use crate::core::text::{count, natural_order};

const TYPE_WIDTH: usize = 44;
const INDENT: &str = "           ";
/// A group of at least this many similar changes is described once, and not for each change.
const FEWEST_GROUPED: usize = 3;
const NAMES_WIDTH: usize = 88;

#[derive(Debug, Clone, Copy)]
pub struct Detail {
    /// How many destroys have a line of their own. The others are counted by type.
    pub destroys: usize,
    /// Whether the other changes are named.
    pub others: bool,
    /// The most paths under one change.
    pub keys: usize,
    /// The most lines of names for one group of similar changes.
    pub name_lines: usize,
}

pub struct Rows {
    pub text: String,
    /// Changes that are only counted, for lack of room.
    pub only_counted: usize,
    pub keys_cut: bool,
    detail: Detail,
    width: usize,
}

impl Detail {
    pub const ALL: Self = Self { destroys: usize::MAX, others: true, keys: usize::MAX, name_lines: usize::MAX };
}

/// The order in which the changes are listed, with destroys first.
fn rank(change: &Change) -> u8 {
    match change.op() {
        Some(Op::Delete) => 0,
        Some(Op::Replace(_)) => 1,
        Some(Op::Create) => 2,
        Some(Op::Update(_)) => 3,
        None => 4,
    }
}

fn sign(change: &Change) -> char {
    ['-', '-', '+', '!', '#'][usize::from(rank(change))]
}

fn details(change: &Change) -> Cow<'_, Details> {
    change.details.as_deref().map_or_else(|| Cow::Owned(Details::of_keys(change)), Cow::Borrowed)
}

fn in_order(changes: &[Change]) -> Vec<&Change> {
    let mut sorted: Vec<&Change> = changes.iter().collect();
    sorted.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| natural_order(&a.address, &b.address)));
    sorted
}

pub fn rows(preview: &Preview, detail: Detail) -> Rows {
    let sorted = in_order(preview.diff.changes());
    let width = sorted.iter().map(|change| change.type_name.chars().count()).max().unwrap_or(0).min(TYPE_WIDTH);
    let (destroys, others) = sorted.split_at(sorted.partition_point(|change| change.destroys()));
    let mut rows = Rows { text: String::new(), only_counted: 0, keys_cut: false, detail, width };

    // Destroys are never grouped while there is room, because a reviewer must see each name.
    let (named, rest) = destroys.split_at(detail.destroys.min(destroys.len()));
    named.iter().for_each(|change| rows.add(change, detail.keys));
    rows.count_by_type(rest);
    if detail.others {
        group_alike(others).iter().for_each(|group| rows.add_group(group));
        rows.add_outputs(preview);
    } else {
        rows.count_by_type(others);
    }
    rows.add_drift(preview.diff.drift());
    rows
}

/// Groups the changes that read the same. Single changes come before the groups, where they are easier to notice.
fn group_alike<'c>(changes: &[&'c Change]) -> Vec<Vec<&'c Change>> {
    let (mut groups, mut index_of) = (Vec::<Vec<&Change>>::new(), HashMap::new());
    for change in changes {
        let details = details(change);
        // Without lines of their own, changes are alike only within a type.
        let type_name = details.is_empty().then_some(&change.type_name);
        let index = *index_of.entry((change.verb(), note(change), type_name, details)).or_insert(groups.len());
        groups.resize(groups.len().max(index + 1), Vec::new());
        groups[index].push(change);
    }
    let (mut grouped, few): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.len() >= FEWEST_GROUPED);
    let mut all: Vec<Vec<&Change>> = few.into_iter().flatten().map(|change| vec![change]).collect();
    all.sort_by(|a, b| natural_order(&a[0].address, &b[0].address));
    all.append(&mut grouped);
    all.sort_by_key(|group| rank(group[0]));
    all
}

fn note(change: &Change) -> String {
    match (change.tracking(), change.op()) {
        (Some(Tracking::Move { from }), _) => format!("  (was {})", escape::name(from)),
        (Some(Tracking::Forget), None) => "  (the object stays)".to_owned(),
        (Some(Tracking::Forget), _) => "  (the old object stays, untracked)".to_owned(),
        (Some(Tracking::Import), Some(_)) => "  (imported first)".to_owned(),
        _ if change.details.as_ref().is_some_and(|details| details.other_values) => {
            "  (other values than the rest)".to_owned()
        }
        _ => String::new(),
    }
}

impl Rows {
    /// Writes the three columns: what happens, the type, and `rest`.
    fn add_columns(&mut self, sign: char, verb: &str, change: &Change, rest: &str) {
        let (type_name, width) = (escape::name(&change.type_name), self.width);
        let _ = writeln!(self.text, "{sign} {verb:<7} {type_name:<width$}  {rest}");
    }

    fn add_row(&mut self, change: &Change, name: &str) {
        self.add_columns(sign(change), change.verb(), change, &format!("{name}{}", note(change)));
    }

    fn add(&mut self, change: &Change, keys: usize) {
        self.add_row(change, &escape::name(&change.name));
        self.add_details(change, keys);
    }

    fn add_group(&mut self, group: &[&Change]) {
        if let [only] = group {
            return self.add(only, self.detail.keys);
        }
        let mut by_type: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
        group.iter().for_each(|change| by_type.entry(&change.type_name).or_default().push(change));
        for changes in by_type.values() {
            let mut names = wrapped_names(changes, self.detail.name_lines).into_iter();
            let number = if changes.len() > 1 { format!("× {}: ", changes.len()) } else { String::new() };
            self.add_row(changes[0], &format!("{number}{}", names.next().unwrap_or_default()));
            names.for_each(|line| self.text += &format!(" {INDENT}{}{line}\n", " ".repeat(self.width)));
        }
        if !details(group[0]).is_empty() && self.detail.keys > 0 {
            let _ = writeln!(self.text, "          the same in all {}:", group.len());
        }
        self.add_details(group[0], self.detail.keys);
    }

    fn add_details(&mut self, change: &Change, most: usize) {
        let details = details(change);
        let mut lines: Vec<&Line> = details.lines.iter().collect();
        self.keys_cut |= lines.len() > most;
        if most == 0 {
            return;
        }
        lines.sort_by_key(|line| !line.forces_replace);
        for line in lines.iter().take(most) {
            let forces = if line.forces_replace { "  (forces the replace)" } else { "" };
            let _ = writeln!(
                self.text,
                "{} {INDENT}{}{}{forces}",
                line_sign(line),
                escape::name(&line.path),
                after_path(line)
            );
            for one in &line.text {
                let (sign, text) =
                    one.split_at_checked(1).filter(|(sign, _)| "+- ".contains(sign)).unwrap_or((" ", one));
                let _ = writeln!(self.text, "{sign} {INDENT} {}", escape::visible(text));
            }
        }
        let more = lines.len().saturating_sub(most) + details.more;
        if more > 0 {
            let _ = writeln!(self.text, "  {INDENT}… and {more} more");
        }
        if !details.recomputed.is_empty() {
            let _ = writeln!(self.text, "# {INDENT}recomputed: {}", escape::name(&details.recomputed.join(", ")));
        }
    }

    /// For lack of room, changes of one type become one line with their count.
    fn count_by_type(&mut self, changes: &[&Change]) {
        let mut alike: BTreeMap<(u8, &str, &str), (&Change, usize)> = BTreeMap::new();
        for change in changes {
            alike.entry((rank(change), change.verb(), &change.type_name)).or_insert((change, 0)).1 += 1;
        }
        for (first, number) in alike.into_values() {
            if number == 1 {
                self.add(first, 0);
            } else {
                self.only_counted += number;
                self.add_columns(sign(first), first.verb(), first, &format!("× {number}"));
            }
        }
    }

    fn add_outputs(&mut self, preview: &Preview) {
        let named = preview.changed_outputs.iter().map(|output| match output.mark {
            LineKind::Added => format!("{} (added)", output.name),
            LineKind::Removed => format!("{} (removed)", output.name),
            _ => output.name.clone(),
        });
        if !preview.changed_outputs.is_empty() {
            let _ = writeln!(self.text, "# outputs {}", escape::name(&named.collect::<Vec<_>>().join(", ")));
        }
    }

    fn add_drift(&mut self, drift: &[Change]) {
        if !drift.is_empty() {
            let _ = writeln!(self.text, "@@ changed outside the code: {} @@", count(drift.len(), "object"));
        }
        for change in in_order(if self.detail.others { drift } else { &[] }) {
            let verb = if change.destroys() { "gone" } else { "changed" };
            self.add_columns(' ', verb, change, &escape::name(&change.name));
            self.add_details(change, self.detail.keys);
        }
    }
}

fn line_sign(line: &Line) -> char {
    match line.mark {
        LineKind::Added => '+',
        LineKind::Removed => '-',
        _ => ' ',
    }
}

/// The text after a property's path: its values, or what happens to it.
fn after_path(line: &Line) -> String {
    let value = |text: &str| if text.is_empty() { "\"\"".to_owned() } else { escape::visible(text) };
    match (line.mark, line.old.as_deref(), line.new.as_deref()) {
        (LineKind::Added, _, Some(text)) | (LineKind::Removed, Some(text), _) => format!(" = {}", value(text)),
        (LineKind::Added, ..) => ": added".to_owned(),
        (LineKind::Removed, ..) => ": removed".to_owned(),
        (LineKind::Unknown, ..) => ": known after the deploy".to_owned(),
        (LineKind::Reordered, ..) => ": reordered".to_owned(),
        (LineKind::Elements, ..) => {
            let parts =
                [(line.added, "added"), (line.removed, "removed")].into_iter().filter(|(number, _)| *number > 0);
            format!(": {}", parts.map(|(number, verb)| format!("{number} {verb}")).collect::<Vec<_>>().join(", "))
        }
        (LineKind::Changed, None, None) => String::new(),
        (LineKind::Changed, old, new) => {
            let [old, new] = [old, new].map(|side| side.map_or_else(|| "(absent)".to_owned(), value));
            format!("  {old} → {new}")
        }
    }
}

/// Wraps the names on at most `most_lines` lines. `a[0], a[1]` is shortened to `a[0], [1]`.
fn wrapped_names(changes: &[&Change], most_lines: usize) -> Vec<String> {
    let (mut lines, mut last_stem) = (vec![String::new()], None);
    for (index, change) in changes.iter().enumerate() {
        let stem = change.name.rfind('[').filter(|_| change.name.ends_with(']')).map(|at| &change.name[..at]);
        let name = escape::name(&change.name[stem.filter(|_| stem == last_stem).map_or(0, str::len)..]);
        last_stem = stem;
        let (is_last_line, Some(line)) = (lines.len() >= most_lines, lines.last_mut()) else { break };
        match line.is_empty() {
            true => *line = name,
            false if line.len() + name.len() < NAMES_WIDTH => *line += &format!(", {name}"),
            false if is_last_line => {
                *line += &format!(" and {} more", changes.len() - index);
                break;
            }
            false => {
                line.push(',');
                lines.push(name);
            }
        }
    }
    lines
}

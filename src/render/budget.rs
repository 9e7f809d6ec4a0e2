//! Fits a page into GitHub's size limit. Each part has forms of growing detail, and the most important get room first.

use super::{
    Medium,
    rows::{Detail, rows},
    words,
};
use crate::core::diff::Preview;
use crate::core::escape;
use crate::core::outcome::Outcome;
use crate::core::text::count;

/// The bytes kept free for the note on what is not shown, and for the markup around a table.
const RESERVE: usize = 700;
const MOST_KEYS: usize = 40;
const NAME_LINES: usize = 3;
/// A table with more rows, or a diff with more lines, is collapsed behind a `<details>`.
const OPEN_ROWS: usize = 20;
const OPEN_LINES: usize = 60;

/// The order in which forms get room. The last ones here are the first to be cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Always,
    DestroyRow,
    Warning,
    CountedDestroys,
    SomeDestroys,
    AllDestroys,
    Row,
    Counted,
    Listed,
    Keys,
    /// Every name in a group of similar changes. Only a job summary gets this form.
    AllNames,
}

/// Whether a diff stands open when the page is first shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Collapse {
    OpenIfShort,
    Closed,
}

#[derive(Debug, Clone, Copy, Default)]
struct Missing {
    changes: usize,
    keys: bool,
    lines: usize,
}

/// One way to write a part of the page.
struct Form {
    text: String,
    missing: Missing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Text,
    TableHead,
    TableRow,
}

struct Part {
    role: Role,
    /// From the empty form to the fullest.
    forms: Vec<(Priority, Form)>,
}

#[derive(Default)]
pub struct Page(Vec<Part>);

impl Page {
    pub fn text(&mut self, priority: Priority, text: String) {
        self.add(Role::Text, priority, text);
    }

    /// `head` is the table's first two lines.
    pub fn table(&mut self, head: &str, rows: impl IntoIterator<Item = (Priority, String)>) {
        self.add(Role::TableHead, Priority::Always, head.to_owned());
        rows.into_iter().for_each(|(priority, row)| self.add(Role::TableRow, priority, row));
    }

    fn add(&mut self, role: Role, priority: Priority, text: String) {
        let form = Form { text, missing: Missing::default() };
        self.add_forms(role, Missing { lines: 1, ..Missing::default() }, [(priority, form)]);
    }

    /// `if_left_out` is what the reader misses if none of the forms fits.
    fn add_forms(&mut self, role: Role, if_left_out: Missing, forms: impl IntoIterator<Item = (Priority, Form)>) {
        let empty = (Priority::Always, Form { text: String::new(), missing: if_left_out });
        self.0.push(Part { role, forms: std::iter::once(empty).chain(forms).collect() });
    }

    /// A stack's diff behind a `<details>`. `title` is HTML.
    pub fn diff(&mut self, outcome: &Outcome, title: &str, collapse: Collapse) {
        // A repair that only corrects the state has drift and no changes.
        let has_rows = |preview: &&Preview| {
            !preview.diff.is_empty() || (preview.refresh.is_on() && !preview.diff.drift().is_empty())
        };
        let Some(preview @ Preview { diff, .. }) = outcome.preview().filter(has_rows) else { return };
        let counts = diff.counts();
        let only_destroys = |destroys| Detail { destroys, others: false, keys: 0, name_lines: 1 };
        let all_changes = |keys| Detail { destroys: usize::MAX, others: true, keys, name_lines: NAME_LINES };
        let counted = match counts.destroys() {
            0 => vec![(Priority::Counted, only_destroys(0))],
            _ => vec![
                (Priority::CountedDestroys, only_destroys(0)),
                (Priority::SomeDestroys, only_destroys(100)),
                (Priority::AllDestroys, only_destroys(usize::MAX)),
            ],
        };
        let all_names = Detail { name_lines: usize::MAX, ..all_changes(MOST_KEYS) };
        let listed = [
            (Priority::Listed, all_changes(0)),
            (Priority::Keys, all_changes(MOST_KEYS)),
            (Priority::AllNames, all_names),
        ];
        let forms = counted.into_iter().chain(listed).map(|(priority, detail)| {
            let rows = rows(preview, detail);
            let open =
                if collapse == Collapse::OpenIfShort && rows.text.lines().count() <= OPEN_LINES { " open" } else { "" };
            let block = escape::fence("diff", &rows.text);
            let text = format!(
                "<details{open}><summary>{title} {}</summary>\n\n{block}\n</details>\n\n",
                words::tally(counts)
            );
            (priority, Form { text, missing: Missing { changes: rows.only_counted, keys: rows.keys_cut, lines: 0 } })
        });
        self.add_forms(Role::Text, Missing { changes: diff.changes().len(), ..Missing::default() }, forms);
    }

    pub fn render(self, medium: Medium, footer: &str) -> String {
        let chosen = self.choose(medium, medium.room().saturating_sub(footer.len() + RESERVE));
        let (mut out, mut missing, mut rows_cut) = (String::new(), Missing::default(), 0);
        let take_chosen = |(mut part, index): (Part, usize)| (part.role, part.forms.swap_remove(index).1);
        let mut parts = self.0.into_iter().zip(chosen).map(take_chosen).peekable();
        while let Some((role, form)) = parts.next() {
            if role == Role::TableHead {
                let rows: Vec<Form> = std::iter::from_fn(|| parts.next_if(|(role, _)| *role == Role::TableRow))
                    .map(|(_, row)| row)
                    .collect();
                rows_cut += rows.iter().filter(|row| row.text.is_empty()).count();
                out += &table(&form.text, &rows);
            } else {
                out += &form.text;
                missing.changes += form.missing.changes;
                missing.lines += form.missing.lines;
                missing.keys |= form.missing.keys;
            }
        }
        let cuts = [
            (rows_cut > 0).then(|| format!("{} of the table", count(rows_cut, "row"))),
            (missing.lines > 0).then(|| count(missing.lines, "note")),
            (missing.changes > 0).then(|| format!("the names of {}", count(missing.changes, "change"))),
            missing.keys.then(|| "some changed keys".to_owned()),
        ];
        let cuts: Vec<String> = cuts.into_iter().flatten().collect();
        if !cuts.is_empty() {
            out += &format!(
                "**Not shown, for lack of room:** {}. {}. The hashes cover everything.\n\n",
                cuts.join("; "),
                medium.rest()
            );
        }
        out + footer
    }

    /// Picks each part's form. Within one priority the shorter go first, so that one huge stack cannot crowd out the
    /// rest.
    fn choose(&self, medium: Medium, mut room: usize) -> Vec<usize> {
        let mut offers = Vec::new();
        for (at, part) in self.0.iter().enumerate() {
            for (index, (priority, form)) in part.forms.iter().enumerate().skip(1) {
                // Rows and notes keep their order.
                let weight = if part.forms.len() > 2 { form.text.len() } else { 0 };
                offers.push((*priority, weight, at, index));
            }
        }
        offers.retain(|(priority, ..)| *priority != Priority::AllNames || medium == Medium::Summary);
        offers.sort_unstable();
        let mut chosen = vec![0; self.0.len()];
        for (_, _, at, index) in offers {
            let size = |index: usize| self.0[at].forms[index].1.text.len();
            if let Some(left) = (room + size(chosen[at])).checked_sub(size(index)) {
                (room, chosen[at]) = (left, index);
            }
        }
        chosen
    }
}

/// Shows the first rows of a table, and collapses the rest.
fn table(head: &str, rows: &[Form]) -> String {
    let rows: Vec<&str> = rows.iter().map(|row| row.text.as_str()).filter(|row| !row.is_empty()).collect();
    match rows.split_at_checked(OPEN_ROWS).filter(|(_, rest)| rest.len() > 2) {
        _ if rows.is_empty() || head.is_empty() => String::new(),
        Some((first, rest)) => {
            let (more, first, rest) = (count(rest.len(), "more stack"), first.concat(), rest.concat());
            format!(
                "{head}{first}
<details><summary>{more}</summary>

{head}{rest}
</details>

"
            )
        }
        None => format!("{head}{}\n", rows.concat()),
    }
}

//! Fits a text into its room. Each part offers its forms, and the most needed get room first.

use super::{
    Medium, escape,
    rows::{Detail, rows},
    words,
};
use crate::core::{diff::preview::Preview, gate::outcome::Outcome, text::count};

/// Kept free for the note on what is not shown, and for what wraps a table.
const RESERVE: usize = 700;
const MOST_KEYS: usize = 40;
const NAME_LINES: usize = 3;
/// A longer table is folded away, and a longer diff too.
const OPEN_ROWS: usize = 20;
const OPEN_LINES: usize = 60;

/// What is cut last comes first.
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
    /// Only a job summary names every one of many like changes.
    AllNames,
}

/// Whether a diff stands open when the page is first shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    OpenIfShort,
    Closed,
}

#[derive(Debug, Clone, Copy, Default)]
struct Missing {
    changes: usize,
    keys: bool,
    lines: usize,
}

#[derive(Default)]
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
        let absent = Form { missing: Missing { lines: 1, ..Missing::default() }, ..Form::default() };
        self.0
            .push(Part { role, forms: vec![(Priority::Always, absent), (priority, Form { text, ..Form::default() })] });
    }

    /// A stack's diff behind a `<details>`. `title` is HTML.
    pub fn diff(&mut self, outcome: &Outcome, title: &str, fold: Fold) {
        // A repair that only corrects the state has drift and no changes.
        let has_rows = |preview: &&Preview| {
            !preview.diff.is_empty() || (outcome.refresh.is_on() && !preview.diff.drift().is_empty())
        };
        let Some(preview @ Preview { diff, .. }) = outcome.preview.as_ref().filter(has_rows) else { return };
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
            let open = if fold == Fold::OpenIfShort && rows.text.lines().count() <= OPEN_LINES { " open" } else { "" };
            let block = escape::fence("diff", &rows.text);
            let text = format!(
                "<details{open}><summary>{title} {}</summary>\n\n{block}\n</details>\n\n",
                words::tally(counts)
            );
            (priority, Form { text, missing: Missing { changes: rows.folded, keys: rows.keys_cut, lines: 0 } })
        });
        let absent =
            Form { missing: Missing { changes: diff.changes().len(), ..Missing::default() }, ..Form::default() };
        self.0
            .push(Part { role: Role::Text, forms: std::iter::once((Priority::Always, absent)).chain(forms).collect() });
    }

    pub fn render(self, medium: Medium, footer: &str) -> String {
        let chosen = self.choose(medium, medium.room().saturating_sub(footer.len() + RESERVE));
        let (mut out, mut missing, mut rows_cut) = (String::new(), Missing::default(), 0);
        let mut parts = self
            .0
            .into_iter()
            .zip(chosen)
            .map(|(mut part, index)| (part.role, part.forms.swap_remove(index).1))
            .peekable();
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

    /// The index of each part's form. Among equal needs the shorter go first, so one huge stack does not starve the others.
    fn choose(&self, medium: Medium, mut room: usize) -> Vec<usize> {
        let offers = self.0.iter().enumerate().flat_map(|(at, part)| {
            // Rows and notes keep their order.
            let weight = move |form: &Form| if part.forms.len() > 2 { form.text.len() } else { 0 };
            part.forms
                .iter()
                .enumerate()
                .skip(1)
                .map(move |(index, (priority, form))| (*priority, weight(form), at, index))
        });
        let mut offers: Vec<(Priority, usize, usize, usize)> = offers.collect();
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

/// The first rows stand in the open, and the rest fold away.
fn table(head: &str, rows: &[Form]) -> String {
    let rows: Vec<&str> = rows.iter().map(|row| row.text.as_str()).filter(|row| !row.is_empty()).collect();
    match rows.split_at_checked(OPEN_ROWS).filter(|(_, rest)| rest.len() > 2) {
        _ if rows.is_empty() || head.is_empty() => String::new(),
        Some((first, rest)) => {
            let more = count(rest.len(), "more stack");
            format!(
                "{head}{}\n<details><summary>{more}</summary>\n\n{head}{}\n</details>\n\n",
                first.concat(),
                rest.concat()
            )
        }
        None => format!("{head}{}\n", rows.concat()),
    }
}

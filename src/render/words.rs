//! The sentences that say why a stack is in its state, for a comment and for the log alike.

use super::{escape, failures};
use crate::core::{
    diff::{Counts, preview::Refresh},
    failure::{Failure, Location, Notice, Reason},
    gate::outcome::{Cause, Moved, Outcome, Source},
    ids::PullNumber,
    review::{Gap, difference::Difference, record::BadRecord},
    stack::claims::Claim,
    state::State,
    text::count,
};

const MOST_NAMES: usize = 5;

/// How a sentence is written: for a comment, or for a log and a terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Markup {
    Markdown,
    Plain,
}

/// Whether a sentence is about one thing or several.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Number {
    One,
    Many,
}

impl Number {
    pub fn of(count: usize) -> Self {
        if count == 1 { Self::One } else { Self::Many }
    }

    pub fn pick(self, [one, many]: [&str; 2]) -> &str {
        if self == Self::One { one } else { many }
    }
}

impl Markup {
    pub fn name(self, text: &str) -> String {
        if self == Self::Markdown { escape::code(text) } else { format!("`{}`", escape::name(text)) }
    }

    /// "`a`, `b` and 3 more".
    pub fn names<T: AsRef<str>>(self, names: &[T]) -> String {
        let shown = if names.len() > MOST_NAMES + 1 { MOST_NAMES } else { names.len() };
        let rest = (shown < names.len()).then(|| format!("{} more", names.len() - shown));
        listed(names[..shown].iter().map(|name| self.name(name.as_ref())).chain(rest).collect())
    }

    pub fn sentence(self, text: &str) -> String {
        if self == Self::Markdown { escape::sentence(text) } else { text.to_owned() }
    }

    pub fn failure(self, failure: &Failure) -> String {
        let location = failure.location.as_ref().map(|location| format!(" at {}", self.place(location)));
        let detail = failure.detail.as_ref().map(|detail| format!(" {}", self.sentence(detail)));
        format!("{}{}.{}", failures::headline(failure.reason), location.unwrap_or_default(), detail.unwrap_or_default())
    }

    pub fn notice(self, notice: &Notice) -> String {
        let place = notice.location.as_ref().map(|location| format!("{}: ", self.place(location)));
        place.unwrap_or_default() + &self.sentence(&notice.text)
    }

    pub fn place(self, location: &Location) -> String {
        self.name(&format!("{}:{}", location.file, location.line))
    }

    /// The names of the outputs that change.
    pub fn outputs(self, outcome: &Outcome) -> String {
        let outputs = outcome.preview.iter().flat_map(|preview| &preview.changed_outputs);
        self.names(&outputs.map(|output| &output.name).collect::<Vec<_>>())
    }

    /// Why the outcome is what it is, where that takes a sentence.
    pub fn why(self, outcome: &Outcome) -> Option<String> {
        let failed = outcome.failure.as_ref().map(|failure| match outcome.state {
            State::Waiting if failure.reason != Reason::NoStateYet => {
                "It cannot be previewed until a stack that it depends on has deployed.".to_owned()
            }
            _ => self.failure(failure),
        });
        let overlap = outcome.overlapped.as_ref().map(|commit| {
            format!("A run of the later commit {} began meanwhile and may have previewed it before this deploy. The next run previews it again.", commit.short())
        });
        let carried = (outcome.carried && outcome.state == State::Pending).then(|| match outcome.refresh {
            Refresh::Off => "An earlier merge left changes that have not deployed.".to_owned(),
            Refresh::On => {
                "An earlier deploy failed or never reported, and a refresh shows changes that the state hides."
                    .to_owned()
            }
        });
        let why = failed.or_else(|| Some(self.cause(outcome.cause.as_ref()?, outcome))).or(overlap).or(carried)?;
        Some(why + &self.applied(outcome) + &self.unsteady(outcome))
    }

    fn applied(self, outcome: &Outcome) -> String {
        let names: Vec<String> = outcome
            .applied
            .iter()
            .map(|change| format!("{} {} {}", change.verb(), change.type_name, change.name))
            .collect();
        let left = outcome.preview.as_ref().map(|preview| tally(preview.diff.counts())).unwrap_or_default();
        if names.is_empty() {
            String::new()
        } else {
            format!(" Applied before it failed: {}. Left to do: {left}.", self.names(&names))
        }
    }

    fn unsteady(self, outcome: &Outcome) -> String {
        match outcome.unsteady_paths.as_slice() {
            [] => String::new(),
            paths => format!(
                " Even two previews in a row differ at {}, so no review can match. List that in `ignoreValues`.",
                self.names(paths)
            ),
        }
    }

    fn cause(self, cause: &Cause, outcome: &Outcome) -> String {
        match cause {
            Cause::Superseded(commit) => {
                format!("A later change ({}) claims it, so it is left to that run.", commit.short())
            }
            Cause::Blocked(by) if by.is_dependent => format!(
                "Both it and {}, which depends on it, only delete. That stack goes first, and has not deployed.",
                self.name(&by.id)
            ),
            Cause::Blocked(by) => format!("It depends on {}, which has not deployed.", self.name(&by.id)),
            Cause::Unreviewable(source, gap) | Cause::Unreviewed(source, gap) => lack(source, *gap),
            Cause::DependencyDeployed(id) => {
                format!("It changes only because {} deployed, so no review could show this diff.", self.name(id))
            }
            Cause::Moved(moved) => self.moved(moved, outcome),
            Cause::NotConfirmed(code) => {
                let same_hash = outcome.preview.as_ref().is_some_and(|preview| preview.code.hash == code.hash);
                let hint = " Only the values or the fingerprint key differ.";
                format!("Its hash is not {} now.{}", self.name(&code.to_string()), if same_hash { hint } else { "" })
            }
            Cause::OnRequest => "It matches its review, and says `deploy: on-request`.".to_owned(),
            Cause::OutputsUnreviewed => format!(
                "Only outputs change: {}. Another stack may read them, and no review that counts showed this change.",
                self.outputs(outcome)
            ),
            Cause::OutputsLeft => {
                format!("Only outputs change, and have not reached the state: {}.", self.outputs(outcome))
            }
            Cause::Leftover => {
                "It has changes although every merge has deployed, as after two runs that overlapped.".to_owned()
            }
            Cause::Destroys => {
                "It matches its review, but destroys an object and says `deploy: unless-destroy`.".to_owned()
            }
        }
    }

    fn moved(self, moved: &Moved, outcome: &Outcome) -> String {
        let review = source(&moved.review);
        let mut text = match &moved.difference {
            Difference::WasInSync => format!("The review of {review} showed no changes, and now there are some."),
            Difference::Rows { .. } | Difference::Unlisted => format!("Its diff is not the one that {review} showed."),
            Difference::Values(_) => {
                format!("Its changes are those that {review} showed, but only their values differ.")
            }
            Difference::Key => format!(
                "Its changes are those that {review} showed, but the fingerprint key is different or missing on one side, so the values cannot be compared. \
                 Give previews and deploys the same `fingerprint-key`; Dependabot has secrets of its own."
            ),
        };
        if !moved.others.is_empty() {
            text += &format!(
                " {} changed it too.",
                capital(&listed(moved.others.iter().take(MOST_NAMES).map(source).collect()))
            );
        }
        if moved.adds_up {
            text += " It is exactly what its reviews showed together, less what has just deployed. With `combineReviews: true` such a diff deploys.";
        }
        if let Some((was, now)) =
            moved.tool_was.as_ref().zip(outcome.preview.as_ref().and_then(|preview| preview.tool_version.as_ref()))
        {
            text += &format!(
                " It was reviewed with version {} of the tool, and this run has {}.",
                self.name(was),
                self.name(now)
            );
        }
        text
    }

    /// Why stacks were previewed, to follow "because". `None` where that is plain.
    pub fn claim(self, claim: &Claim, stacks: Number) -> Option<String> {
        Some(match claim {
            Claim::Directory(_) => return None,
            Claim::Named(file) => format!("{} {}", stacks.pick(["it reads", "they read"]), self.name(file)),
            Claim::Settings(file) => format!("{} changes {} settings", self.name(file), stacks.pick(["its", "their"])),
            Claim::Global(file) => format!("{} can change any stack", self.name(file)),
            Claim::Incomplete => "GitHub cannot list all the changed files".to_owned(),
            Claim::Opaque => {
                "not all modules could be worked out from the files. `sluiceway check` says why".to_owned()
            }
            Claim::Unclaimed(file) => {
                format!("no stack claims {}. If none reads it, list it in `scan.unrelated`", self.name(file))
            }
        })
    }
}

/// It follows "also has".
pub fn earlier_pulls(pulls: &[PullNumber]) -> String {
    let shown = pulls.iter().rev().take(MOST_NAMES).rev().map(|number| format!("#{number}"));
    let rest = (pulls.len() > MOST_NAMES).then(|| count(pulls.len() - MOST_NAMES, "earlier one"));
    format!("the changes of {}, which merged and did not deploy.", listed(shown.chain(rest).collect()))
}

fn listed(mut items: Vec<String>) -> String {
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn source(source: &Source) -> String {
    match source {
        Source::Pull(number) => format!("#{number}"),
        Source::Commit(commit) => format!("commit {}", commit.short()),
    }
}

fn lack(from: &Source, gap: Gap) -> String {
    let from = source(from);
    capital(&match gap {
        Gap::NoPullRequest => format!("{from} came without a pull request, so nobody was shown this diff."),
        Gap::ForcedPush => format!("history was rewritten up to {from}, so nobody was shown this diff."),
        Gap::Fork => format!("{from} came from a fork, where no preview runs."),
        Gap::NoComment => format!("{from} has no review comment that this token wrote."),
        Gap::Edited => format!("somebody else edited the review comment of {from}."),
        Gap::Unreadable(BadRecord::Damaged) => format!("the record in the review comment of {from} cannot be read."),
        Gap::Unreadable(BadRecord::Newer) => {
            format!("a newer Sluiceway wrote the review of {from}. Use one version for previews and deploys.")
        }
        Gap::OtherCommit => format!("the review of {from} is of an older commit than the one that was merged."),
        Gap::OtherBranch => format!("the review of {from} was for another branch than the deploy branch."),
        Gap::AfterMerge => format!("the review comment of {from} was written after the merge."),
        Gap::NotPreviewed => format!("the review of {from} did not preview it."),
        Gap::PreviewFailed => format!("its preview failed on {from}."),
        Gap::Waiting => {
            format!("it could not be previewed on {from}, for want of a dependency's deploy or of a first state.")
        }
        Gap::Spent => {
            format!("an earlier deploy has already begun with the review of {from}, and a review counts once.")
        }
        Gap::LeftByFirstRelease | Gap::HeldByFirstRelease => {
            format!("{from} was left undeployed before Sluiceway was upgraded.")
        }
        Gap::NotApproved => format!(
            "it says `requireApproval`, and nobody with write access other than the author approved {from} after this diff appeared."
        ),
    })
}

/// "1 create, 2 updates, 1 tracking only".
pub fn tally(counts: Counts) -> String {
    let ops =
        [(counts.create, "create"), (counts.update, "update"), (counts.replace, "replace"), (counts.delete, "delete")];
    let real = ops.into_iter().filter(|(number, _)| *number > 0).map(|(number, op)| count(number, op));
    let tracked = (counts.tracking_only > 0).then(|| format!("{} tracking only", counts.tracking_only));
    let parts: Vec<String> = real.chain(tracked).collect();
    if parts.is_empty() { "no changes".to_owned() } else { parts.join(", ") }
}

/// "1 stack is", "2 stacks are".
pub fn subject(number: usize, noun: &str, verbs: [&str; 2]) -> String {
    format!("{} {}", count(number, noun), Number::of(number).pick(verbs))
}

/// The line in the log as a stack ends.
pub fn progress(outcome: &Outcome) -> String {
    let changes = outcome
        .preview
        .as_ref()
        .filter(|_| outcome.has_changes())
        .map(|preview| format!(" ({})", tally(preview.diff.counts())));
    format!(
        "{}: {}{} in {:.1}s",
        outcome.id,
        outcome.state.word(),
        changes.unwrap_or_default(),
        outcome.took.as_secs_f64()
    )
}

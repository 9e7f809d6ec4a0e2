//! The sentences that say why a stack is in its state, for a comment and for the log alike.

use super::failures;
use crate::core::comment_commands::Recovery;
use crate::core::diff::{Assumption, Counts, Preview};
use crate::core::failure::{Failure, Location, Notice, Reason};
use crate::core::gate::{Cause, Moved, Source, assumptions::NotFilledIn, outlook::Outlook};
use crate::core::ids::{CommitId, PullNumber, StackId};
use crate::core::markup::{MOST_NAMES, Markup, listed};
use crate::core::outcome::{LaterCommit, Outcome, StricterGuards};
use crate::core::review::{BadRecord, Difference, NoReviewReason};
use crate::core::stack::Claim;
use crate::core::standing::{NextStep, Why};
use crate::core::state::State;
use crate::core::text::count;
use crate::core::unsaved::StateRemedy;

/// Whether a sentence is about one thing or several.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Number {
    One,
    Many,
}

pub const NO_OTHER_APPROVER: &str = " The only approver is an author of these changes, so nobody can consent to them. \
    Revert them and have somebody else open a pull request with them, or use an override.";

impl Number {
    pub fn of(count: usize) -> Self {
        if count == 1 { Self::One } else { Self::Many }
    }

    pub fn pick(self, [one, many]: [&str; 2]) -> &str {
        if self == Self::One { one } else { many }
    }
}

impl Markup {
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
    pub fn outputs(self, preview: &Preview) -> String {
        self.names(&preview.changed_outputs.iter().map(|output| &output.name).collect::<Vec<_>>())
    }

    /// "because `net` changes `id`." It is `None` if the preview has read its dependencies' outputs from their states.
    pub fn assumptions(self, preview: &Preview) -> Option<String> {
        let reason = |it: &Assumption| match it.outputs.is_empty() {
            true => format!("{} has no state yet", self.name(&it.dependency)),
            false => format!("{} changes {}", self.name(&it.dependency), self.names(&it.outputs)),
        };
        let reasons: Vec<String> = preview.assumes.iter().take(MOST_NAMES).map(reason).collect();
        let unknown = match preview.assumes.iter().any(|it| !it.unknown.is_empty()) {
            true if preview.diff.counts().update + preview.diff.counts().replace == 0 => {
                " Some of those values are known only after the deploy."
            }
            true => {
                " Some of those values are known only after the deploy, so a replace or an update may turn out to be unnecessary."
            }
            false => "",
        };
        (!reasons.is_empty()).then(|| format!("because {}.{unknown}", listed(reasons)))
    }

    /// Why the stack stands where it does, if that takes a sentence.
    pub fn why(self, outcome: &Outcome) -> Option<String> {
        let why = match outcome.standing().why? {
            Why::Failed(failure) => self.failure(failure),
            Why::StepsLeft(failure) => self.sentence(failure.detail.as_deref()?),
            Why::WaitsForDependency(_) => {
                "It cannot be previewed until a stack that it depends on has deployed.".to_owned()
            }
            Why::Stopped(cause) => self.cause(cause, outcome.preview()?)?,
            Why::Superseded(by, later) => superseded(by, later),
            Why::Overlapped(by) => format!(
                "A run for the later commit {} overlapped this one, and may have previewed the stack before this deploy changed it. The next run previews it again.",
                by.short()
            ),
            Why::LeftByEarlierMerge => "An earlier merge left changes that have not deployed.".to_owned(),
            Why::StateHidesChanges => {
                "An earlier deploy failed, or has not reported its end and may still be running. This diff was made with a refresh, and shows what is left to deploy."
                    .to_owned()
            }
            // Finding drift is what a drift check is for, so only its issue puts that into words.
            Why::Differs { .. } => return None,
        };
        if let NextStep::ResolveState(remedy) = outcome.standing().next {
            return Some(format!("{why} {}", self.remedy(&outcome.id, remedy)));
        }
        Some(
            why + &self.approvers(outcome)
                + &stricter_guards(self, outcome)
                + earlier_failure(outcome)
                + &self.earlier_blocker(outcome)
                + &self.further_hold(outcome)
                + &self.applied(outcome)
                + &self.unsteady(outcome),
        )
    }

    /// Further sentences for a stack that lacks a consent, and that not everybody may give it to.
    fn approvers(self, outcome: &Outcome) -> String {
        let Outlook { approvers, unread_team, .. } = &outcome.outlook;
        let lacks_consent =
            matches!(outcome.standing().cause(), Some(Cause::LacksConsent(_) | Cause::CommandLacksConsent(..)));
        let only = (lacks_consent && !approvers.is_empty())
            .then(|| format!(" Only the stack's approvers count: {}.", self.names(&approvers.names())));
        let is_stuck = outcome.outlook.authors.iter().any(|author| approvers.is_only(author));
        let only = if is_stuck { Some(NO_OTHER_APPROVER.to_owned()) } else { only };
        only.into_iter().chain(unread_team.iter().map(|why| format!(" {}", self.sentence(why)))).collect()
    }

    /// A further sentence for a stack that has a hold beside the reason which stopped it.
    pub fn further_hold(self, outcome: &Outcome) -> String {
        let is_said = matches!(outcome.standing().cause(), Some(Cause::OnHold { .. }));
        match outcome.outlook.hold.as_ref().filter(|_| !is_said) {
            Some(hold) if hold.stops_commands() => {
                format!(" It is {}. No deploy command gets past that.", self.hold(hold))
            }
            Some(hold) => format!(" It is {}. A deploy command cuts the soak short.", self.hold(hold)),
            None => String::new(),
        }
    }

    /// A further sentence for a stack that an earlier run left blocked.
    pub fn earlier_blocker(self, outcome: &Outcome) -> String {
        let blocked = outcome.standing().earlier_blocker.map(|by| Cause::Blocked(by.clone()));
        let sentence = blocked.and_then(|cause| self.cause(&cause, outcome.preview()?));
        sentence.map(|sentence| format!(" {sentence}")).unwrap_or_default()
    }

    /// What to do about a state that could not be saved.
    pub fn remedy(self, id: &StackId, remedy: StateRemedy) -> String {
        let command = |recovery: Recovery| self.name(&recovery.of(id).to_string());
        let lead = "Nothing deploys this stack until its state is restored or discarded, because a deploy could create objects twice.";
        match remedy {
            StateRemedy::Restore => format!(
                "{lead} Once the backend takes writes again, post {}, which pushes the encrypted copy from the failed run's artifact. \
                 Do not run the failed job again first: GitHub may then drop that artifact. \
                 If the copy is gone, import the objects by hand, and then post {}.",
                command(Recovery::Restore),
                command(Recovery::Discard)
            ),
            StateRemedy::MendAndDiscard => format!(
                "{lead} If the tool left a file and nobody has applied since, push that file by hand. Otherwise import the objects. Then post {}.",
                command(Recovery::Discard)
            ),
            StateRemedy::ImportAndDiscard => format!(
                "{lead} Do not push the unsaved state. Import the objects that the backend's state lacks, or delete them. Then post {}.",
                command(Recovery::Discard)
            ),
            StateRemedy::MendAtTerminal => {
                "Do not deploy until the state is mended. Push the tool's file with `state push` and \
                then delete it. Without such a file, import the objects."
                    .to_owned()
            }
        }
    }

    fn applied(self, outcome: &Outcome) -> String {
        let names: Vec<String> = outcome
            .applied()
            .iter()
            .map(|change| format!("{} {} {}", change.verb(), change.type_name, change.name))
            .collect();
        let left = outcome.preview().map(|preview| format!(" Left to do: {}.", tally(preview.diff.counts())));
        if names.is_empty() {
            String::new()
        } else {
            format!(" Already applied: {}.{}", self.names(&names), left.unwrap_or_default())
        }
    }

    fn unsteady(self, outcome: &Outcome) -> String {
        match outcome.preview().map_or(&[][..], |preview| &preview.unsteady_paths) {
            [] => String::new(),
            paths => format!(
                " The values at {} changed between two previews of the same code, so no review can match. Add those paths to `ignoreValues`.",
                self.names(paths)
            ),
        }
    }

    /// Gives `None` for a cause that the stack's state already explains.
    pub fn cause(self, cause: &Cause, fresh: &Preview) -> Option<String> {
        Some(match cause {
            Cause::PreviewOnly | Cause::DryRun => return None,
            Cause::Denied(failure) | Cause::StateNotSaved(failure) | Cause::CommandLacksConsent(_, failure) => {
                self.failure(failure)
            }
            Cause::LacksConsent(missing) => self.sentence(&missing.to_string()),
            Cause::Blocked(by) if by.is_former_dependent => format!(
                "{0} no longer depends on this stack in the code, but that change has not deployed. {0} may still use this stack's objects, so deploy {0} first.",
                self.name(&by.id)
            ),
            Cause::Blocked(by) if by.is_dependent => format!(
                "{} depends on this stack, and both diffs only delete objects. So this stack waits until a run of this commit has deployed that one, or found it up to date.",
                self.name(&by.id)
            ),
            Cause::Blocked(by) if by.has_steps_left => {
                format!("It depends on {}, whose `afterDeploy` steps are still to run.", self.name(&by.id))
            }
            Cause::Blocked(by) => format!("It depends on {}, which has not deployed.", self.name(&by.id)),
            Cause::Unreviewable(source, reason) | Cause::Unreviewed(source, reason) => no_review(source, *reason),
            Cause::DependencyDeployed(id) => {
                format!(
                    "It changes only because {} deployed. Either no review showed this diff, or that review is no longer valid.",
                    self.name(id)
                )
            }
            Cause::Moved(moved) => self.moved(moved, fresh),
            Cause::NotConfirmed(hash) => {
                let same_hash = fresh.hash.changes == hash.changes;
                let hint = " Only the values or the fingerprint key differ.";
                format!(
                    "The command has the hash {}, but the fresh diff has a different one.{}",
                    self.name(&hash.to_string()),
                    if same_hash { hint } else { "" }
                )
            }
            Cause::OnHold { hold, is_commanded } => self.on_hold(hold, *is_commanded),
            Cause::OnRequest => {
                "It matches its review, but has `deploy: on-request`, so it waits for a command.".to_owned()
            }
            Cause::OutputsUnreviewed => format!(
                "Only outputs change: {}. Another stack may read them, and no valid review showed this change.",
                self.outputs(fresh)
            ),
            Cause::RewriteUnreviewed => {
                "No object changes, but the state must be written anew, and no valid review showed that.".to_owned()
            }
            Cause::OutputsLeft => {
                format!(
                    "No object changes, but these outputs have changes that are not in the state yet: {}.",
                    self.outputs(fresh)
                )
            }
            Cause::Leftover => {
                "It has changes although every merge has deployed, as after two runs that overlapped.".to_owned()
            }
            Cause::Destroys => {
                "It matches its review, but destroys an object and has `deploy: unless-destroy`.".to_owned()
            }
        })
    }

    fn moved(self, moved: &Moved, fresh: &Preview) -> String {
        let review = &moved.review;
        let mut text = match &moved.difference {
            _ if let Some(why) = &moved.not_filled_in => format!(
                "{} showed this stack's diff while some outputs of a dependency were still unknown. {}",
                capital(&review.to_string()),
                self.not_filled_in(why)
            ),
            Difference::WasInSync => format!("The review of {review} showed no changes, and now there are some."),
            Difference::Rows { .. } | Difference::Unlisted => format!("Its diff is not the one that {review} showed."),
            Difference::Values(_) => {
                format!("It changes the same objects and properties that {review} showed, but the values differ.")
            }
            Difference::Key => format!(
                "Its changes are those that {review} showed, but that preview and this deploy had different fingerprint keys, or one had none, so the values cannot be compared. \
                 Give previews and deploys the same `fingerprint-key`. For Dependabot's pull requests, also store it as a Dependabot secret."
            ),
        };
        if !moved.others.is_empty() {
            text += &format!(
                " {} changed it too.",
                capital(&listed(moved.others.iter().take(MOST_NAMES).map(Source::to_string).collect()))
            );
        }
        if moved.adds_up {
            text += " Its diff is the sum of its reviews, minus any part that has deployed already. With `combineReviews: true` such a diff deploys.";
        }
        if let Some((was, now)) = moved.tool_was.as_ref().zip(fresh.tool_version.as_ref()) {
            text += &format!(
                " It was reviewed with version {} of the tool, and this run has {}.",
                self.name(was),
                self.name(now)
            );
        }
        text
    }

    fn not_filled_in(self, why: &NotFilledIn) -> String {
        match why {
            NotFilledIn::OtherDeploy(id) => format!(
                "That review counts only if those outputs come from the deploy of {} that it also showed, and the present outputs of {0} may not.",
                self.name(id)
            ),
            NotFilledIn::PreviewFailed => {
                "A second preview with the same outputs unknown has failed, so the diffs cannot be compared. The job log has the cause.".to_owned()
            }
            NotFilledIn::Moved => "With the same outputs unknown, it has another diff now.".to_owned(),
            NotFilledIn::DoesMore => {
                "Now that they are known, its plan has a further change, a larger one, or another value than the review had.".to_owned()
            }
        }
    }

    /// Why stacks were previewed. The words follow "because". It is `None` where that is obvious.
    pub fn claim(self, claim: &Claim, stacks: Number) -> Option<String> {
        Some(match claim {
            Claim::Directory(_) => return None,
            Claim::Named(file) => format!("{} {}", stacks.pick(["it may read", "they may read"]), self.name(file)),
            Claim::Settings(file) => {
                format!("{} changes {1} settings or {1} dependents", self.name(file), stacks.pick(["its", "their"]))
            }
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

/// A further sentence for a stack whose diff is what a failed apply has left, unless its reason says so already.
pub fn earlier_failure(outcome: &Outcome) -> &'static str {
    let standing = outcome.standing();
    let says_so = matches!(standing.why, Some(Why::StateHidesChanges))
        || standing.failure().is_some_and(|failure| failure.reason == Reason::InDoubt);
    match outcome.follows_failed_apply && standing.state.is_unresolved() && !says_so {
        true => " An earlier deploy of it failed, and may have applied a part of its changes.",
        false => "",
    }
}

fn superseded(by: &CommitId, later: LaterCommit) -> String {
    let what_it_does = match later {
        LaterCommit::ForcedOff => return "A forced push has taken this job's commit off the branch.".to_owned(),
        LaterCommit::HandlesIt => "may change this stack too, so the run of that commit handles it.",
        LaterCommit::LeftIt(_) => {
            "may change this stack too, so this job cannot deploy it. The run of that commit has ended without deploying it. \
             For its current diff and command, post `/sluiceway status`. Otherwise the next merge takes it through the gate again."
        }
        LaterCommit::TookItAway => {
            "has renamed, removed or ignored this stack, or given it to another scope, so this job leaves it alone."
        }
    };
    format!("A later commit ({}) {what_it_does}", by.short())
}

/// If the guard that stopped the stack is not in its settings, says where that guard comes from.
fn stricter_guards(markup: Markup, outcome: &Outcome) -> String {
    let is_a_guard = matches!(
        outcome.standing().cause(),
        Some(Cause::OnRequest | Cause::Destroys | Cause::LacksConsent(_) | Cause::CommandLacksConsent(..))
            | Some(Cause::Unreviewed(_, NoReviewReason::NotApproved | NoReviewReason::NotByApprover))
    );
    match outcome.stricter_guards.as_ref().filter(|_| is_a_guard) {
        Some(StricterGuards::Former) if outcome.outlook.unread_team.is_some() => {
            " An undeployed change loosens this stack's settings, so the earlier `approvers` hold until it deploys. \
             If their team no longer exists, revert the stack's undeployed changes, or deploy it from a terminal."
                .to_owned()
        }
        Some(StricterGuards::Former) => {
            " An undeployed change loosens this stack's settings. The earlier, stricter ones hold until that change deploys.".to_owned()
        }
        Some(StricterGuards::OfTwin(id)) => format!(" This stack shares its state with {}, so that stack's stricter settings apply here too.", markup.name(id)),
        None => String::new(),
    }
}

/// Two authors can consent to each other's changes, but a bot posts no command.
pub fn can_consent_in_turn(authors: &[impl AsRef<str>]) -> bool {
    authors.iter().filter(|login| !login.as_ref().ends_with("[bot]")).count() > 1
}

/// " from #1 and #2". It is empty if there are none.
pub fn from_pulls(pulls: &[PullNumber]) -> String {
    let numbers = Vec::from_iter(pulls.iter().rev().take(MOST_NAMES).rev().map(|number| format!("#{number}")));
    if numbers.is_empty() { String::new() } else { format!(" from {}", listed(numbers)) }
}

/// These words follow "its diff has" or "its diff may have".
pub fn earlier_pulls(pulls: &[PullNumber]) -> String {
    let shown = pulls.iter().rev().take(MOST_NAMES).rev().map(|number| format!("#{number}"));
    let rest = (pulls.len() > MOST_NAMES).then(|| "earlier ones".to_owned());
    format!("the changes of {}, which merged and did not deploy.", listed(shown.chain(rest).collect()))
}

fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn no_review(from: &Source, reason: NoReviewReason) -> String {
    capital(&match reason {
        NoReviewReason::NoPullRequest if matches!(from, Source::CommitsUpTo(_)) => {
            format!("Sluiceway could not trace {from} to pull requests, so this diff has no review.")
        }
        NoReviewReason::NoPullRequest => {
            format!("{from} came without a pull request that Sluiceway could find, so this diff has no review.")
        }
        NoReviewReason::ForcedPush => format!(
            "history was rewritten, or has more new commits than GitHub lists, so no review up to {from} counts."
        ),
        NoReviewReason::Fork => format!("{from} came from a fork, where no preview runs."),
        NoReviewReason::NoComment => format!("{from} has no review comment that this token wrote."),
        NoReviewReason::Edited => format!("somebody else edited the review comment of {from}."),
        NoReviewReason::Unreadable(BadRecord::Damaged) => {
            format!("the record in the review comment of {from} cannot be read.")
        }
        NoReviewReason::Unreadable(BadRecord::Newer) => {
            format!("a newer Sluiceway wrote the review of {from}. Use one version for previews and deploys.")
        }
        NoReviewReason::OtherCommit => {
            format!("the review of {from} is of an older commit than the one that was merged.")
        }
        NoReviewReason::OtherBranch => format!("the review of {from} was for another branch than the deploy branch."),
        NoReviewReason::AfterMerge => format!("the review comment of {from} was written after the merge."),
        NoReviewReason::NotPreviewed => format!("the review of {from} did not preview it."),
        NoReviewReason::PreviewFailed => format!("its preview failed on {from}."),
        NoReviewReason::Waiting => {
            format!(
                "it could not be previewed on {from}, because a dependency had not deployed or it had no state yet."
            )
        }
        NoReviewReason::UsedUp => {
            format!(
                "the review of {from} no longer counts. A review ends when a deploy of the stack begins, or when an unsaved state is restored or discarded."
            )
        }
        NoReviewReason::LeftBeforeUpgrade | NoReviewReason::HeldBeforeUpgrade => {
            format!("{from} was left undeployed before Sluiceway was upgraded.")
        }
        NoReviewReason::NotByApprover => format!(
            "it has `approvers`, and Sluiceway found no approval of {from} by one of them, other than the author, from after this diff appeared."
        ),
        NoReviewReason::NotApproved => format!(
            "it has `requireApproval`, and {from} has no approval that counts. An approval counts if it is from somebody with write access who is not the author, was given after this diff appeared, and has not been withdrawn."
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
        .preview()
        .filter(|_| outcome.has_changes())
        .map(|preview| format!(" ({})", tally(preview.diff.counts())));
    format!(
        "{}: {}{} in {:.1}s",
        outcome.id,
        outcome.state().word(),
        changes.unwrap_or_default(),
        outcome.took.as_secs_f64()
    )
}

/// What the dashboard and `status` call a stack. How a stack came to be up to date does not matter there.
pub fn state_or_up_to_date(state: State) -> &'static str {
    if state.is_unresolved() || state == State::Skipped { state.word() } else { "up to date" }
}

/// The words that follow a stack's id in a heading.
pub fn state_with_verb(state: State) -> String {
    match state {
        State::Failed | State::Deployed => state.word().to_owned(),
        State::Moved => "has moved".to_owned(),
        State::InSync => "is in sync".to_owned(),
        state => format!("is {}", state.word()),
    }
}

//! The gate's decision, as a table.

use sluiceway::core::{
    diff::{FingerprintMode, Leaf, ObjectValues, Op, ParsedPlan, Preview, Purpose, Refresh, Side},
    failure::Reason,
    gate::{Authority, Blocker, Cause, Decision, Evidence, Facts, Source, decide},
    ids::PullNumber,
    outcome::Outcome,
    review::{NoReviewReason, ReviewRecord, ReviewedDiff},
    stack::{DeployMode, Guards, Scope, Settings},
    state::State,
};

use crate::helpers::{change, preview_of, pull_at};

/// Each letter is a change: `d` is a delete, `o` an output that others read, `r` a drifted object, `A` is `a` with other
/// values, and any other a create. `none` is an empty diff.
fn diff(word: &str) -> Preview {
    let mut folded = ParsedPlan::default();
    for letter in word.chars().filter(|_| word != "none") {
        let change =
            change("t", &letter.to_lowercase().to_string(), if letter == 'd' { Op::Delete } else { Op::Create });
        let mut values = ObjectValues::default();
        values.add(Side::New, "v", Leaf::Text(&letter.to_string()));
        match letter {
            'o' => {
                folded.changed_outputs = crate::helpers::one_output();
                folded.values.insert_output("o", values);
            }
            'r' => folded.drift.push(change),
            _ => {
                folded.values.insert(&change.address, values);
                folded.changes.push(change);
            }
        }
    }
    preview_of("s", folded, &FingerprintMode::Unkeyed)
}

/// The evidence is, oldest first, the diffs that were reviewed or why there was no review.
/// `~` before one makes its claim not direct, and `!` says that its review is used up.
fn verdict(fresh: &str, evidence: &str, flags: &str) -> String {
    let words: Vec<&str> = evidence.split_whitespace().collect();
    let record = |word: &&str| {
        ReviewRecord::new(
            &Scope::default(),
            &pull_at("h"),
            None,
            &[Outcome::previewed(
                &"s".into(),
                Ok(diff(word.trim_start_matches(['~', '!']).trim_end_matches("waiting"))),
            )],
            None,
            9999,
        )
    };
    let shown = |record: ReviewRecord| record.reviewed_diff(record.entry(&"s".into()).unwrap()).unwrap();
    let reviews: Vec<ReviewedDiff> = words.iter().map(record).map(shown).collect();
    let evidence = words.iter().zip(&reviews).enumerate().map(|(index, (word, shown))| {
        let review = match word.trim_start_matches('~') {
            "push" => Err(NoReviewReason::NoPullRequest),
            "fork" => Err(NoReviewReason::Fork),
            "waiting" => Err(NoReviewReason::Waiting),
            _ => Ok(shown.clone()),
        };
        let (direct, used_up) = (!word.starts_with('~'), word.starts_with('!'));
        Evidence {
            source: Source::Pull(PullNumber(index as u64)),
            pull: None,
            direct,
            shown: review.clone().ok(),
            review,
            used_up,
        }
    });
    let has = |flag: &str| flags.split(' ').any(|word| word == flag);
    let policies = [("on-request", DeployMode::OnRequest), ("unless-destroy", DeployMode::UnlessDestroy)];
    let deploy = policies.into_iter().find(|(flag, _)| has(flag)).map_or(DeployMode::OnMerge, |(_, policy)| policy);
    let typed = flags.split(' ').find_map(|flag| flag.strip_prefix("confirm="));
    let typed = typed.map(|word| diff(word).hash).map(|hash| if has("bare") { hash.without_values() } else { hash });
    let without_command = if has("preview-only") { Authority::PreviewOnly } else { Authority::Reviews };
    let settings = Settings {
        deploy,
        combine_reviews: has("combine"),
        has_dependents: has("read"),
        deploy_in_sync: has("deployInSync").then_some(true),
        ..Settings::default()
    };
    let facts = Facts {
        unapproved_upstream: Default::default(),
        settings: &settings,
        guards: Guards::of(&settings),
        authority: typed.map_or(without_command, |hash| Authority::Command(hash, Refresh::Off)),
        person: "",
        reason: "",
        replacement: None,
        authorship: Default::default(),
        consents: Vec::new(),
        unread_team: None,
        hold: None,
        key_id: None,
        dry_run: has("dry-run"),
        evidence: evidence.collect(),
        blocker: has("blocker").then(|| Blocker::new(&"base".into(), false)),
        awaited: has("awaited").then(|| Blocker::new(&"base".into(), true)),
        deployed_dependency: has("dependency").then(|| "base".into()),
        all_deployed: has("settled"),
        last_deploys: flags.split(' ').filter_map(|flag| diff(flag.strip_prefix("after=")?).sum).collect(),
        has_waiting_dependents: has("dependents"),
        unsaved_state: has("unsaved").then(|| sluiceway::core::failure::Reason::StateNotSaved.into()),
    };
    let denial = has("denied").then(|| Reason::Policy.into());
    let verdict = decide(&facts, &Preview { denial, ..diff(fresh) });
    if matches!(verdict, Decision::Deploy(_)) {
        assert_eq!(facts.preview_purpose(), Purpose::Deploy, "a permit needs a saved plan");
    }
    let is_held = matches!(&verdict, Decision::Stop(cause) if cause.state() == State::Held);
    let word = match verdict {
        Decision::InSync => "in-sync",
        Decision::Deploy(_) => "deploy",
        Decision::PreviewAgainLater => "later",
        Decision::Stop(Cause::Unreviewable(_, NoReviewReason::Fork)) => "held: fork",
        Decision::Stop(Cause::Unreviewable(_, NoReviewReason::Waiting)) => "held: waiting",
        Decision::Stop(Cause::DependencyDeployed(id)) if id == "base" => "held: dependency",
        Decision::Stop(Cause::OnRequest) => "held: on-request",
        Decision::Stop(Cause::Destroys) => "held: destroys",
        Decision::Stop(Cause::OutputsUnreviewed) => "held: outputs",
        Decision::Stop(Cause::Leftover) => "held: leftover",
        Decision::Stop(Cause::OutputsLeft) => "in-sync: outputs",
        Decision::Stop(Cause::Moved(moved)) if moved.adds_up => "moved: adds up",
        Decision::Stop(cause) => cause.state().word(),
    };
    assert_eq!(word.starts_with("held"), is_held);
    word.to_owned()
}

#[test]
fn the_first_state_that_fits() {
    for (fresh, evidence, flags, expected) in [
        ("a", "a", "", "deploy"),
        ("a", "~a", "", "deploy"),
        ("a", "b", "", "moved"),
        ("A", "a", "", "moved"),
        ("a", "none", "", "moved"),
        ("a", "a b", "", "deploy"),
        ("a", "b a", "", "deploy"),
        ("none", "a", "", "in-sync"),
        ("none", "push", "blocker", "in-sync"),
        ("a", "a", "unsaved", "failed"),
        ("a", "a", "unsaved confirm=a", "failed"),
        ("none", "a", "unsaved", "failed"),
        ("none", "a", "awaited", "blocked"),
        ("a", "a", "blocker", "blocked"),
        ("a", "push", "blocker", "blocked"),
        ("a", "push", "", "unreviewed"),
        ("a", "~push", "", "unreviewed"),
        ("a", "a push", "", "unreviewed"),
        ("a", "a ~push", "", "deploy"),
        ("a", "push a", "", "deploy"),
        ("b", "push a", "", "moved"),
        ("a", "a push b", "", "moved"),
        ("a", "fork", "", "held: fork"),
        ("a", "waiting", "dependency", "held: waiting"),
        ("a", "a fork", "", "held: fork"),
        ("a", "fork push", "", "unreviewed"),
        ("a", "push fork", "", "unreviewed"),
        ("a", "", "dependency", "held: dependency"),
        ("a", "~none", "dependency", "held: dependency"),
        ("a", "b", "dependency", "moved"),
        ("a", "a", "on-request", "held: on-request"),
        ("a", "b", "on-request", "moved"),
        ("a", "a", "unless-destroy", "deploy"),
        ("d", "d", "unless-destroy", "held: destroys"),
        ("none", "none", "deployInSync", "deploy"),
        ("none", "push", "deployInSync", "unreviewed"),
        ("none", "~push", "deployInSync", "in-sync"),
        ("none", "a", "deployInSync", "moved"),
        ("none", "a", "deployInSync settled", "in-sync"),
        ("none", "!a", "deployInSync", "in-sync"),
        ("a", "!a", "", "unreviewed"),
        ("a", "!a a", "", "deploy"),
        ("a", "", "", "held: leftover"),
        ("o", "o", "read", "deploy"),
        ("o", "o", "read on-request", "held: on-request"),
        ("o", "none", "read", "held: outputs"),
        ("o", "push", "read", "held: outputs"),
        ("ao", "a", "read", "moved"),
        ("o", "o", "", "in-sync: outputs"),
        ("d", "", "confirm=d on-request", "deploy"),
        ("a", "", "confirm=b", "moved"),
        ("A", "", "confirm=a", "moved"),
        ("A", "", "confirm=a bare", "deploy"),
        ("b", "", "confirm=a bare", "moved"),
        ("none", "", "confirm=none", "deploy"),
        ("none", "", "confirm=a", "in-sync"),
        ("a", "a", "denied", "failed"),
        ("a", "", "confirm=a denied", "failed"),
        ("none", "", "denied", "failed"),
        ("a", "a", "dry-run", "rehearsed"),
        ("a", "b", "dry-run", "moved"),
        ("a", "a", "preview-only", "pending"),
        ("d", "d", "dependents", "later"),
        ("ad", "ad", "dependents", "deploy"),
    ] {
        assert_eq!(verdict(fresh, evidence, flags), expected, "fresh {fresh}, evidence [{evidence}], flags [{flags}]");
    }
}

#[test]
fn reviews_add_up_only_whole_once_and_with_the_very_last_deploys() {
    for (fresh, evidence, flags, expected) in [
        ("ab", "a b", "combine", "deploy"),
        ("ab", "a b", "", "moved: adds up"),
        ("ab", "a c b", "combine", "deploy"),
        ("Ab", "a b", "combine", "moved"),
        ("abc", "a b", "combine", "moved"),
        ("abc", "ab bc", "combine", "moved"),
        ("ab", "a push b", "combine", "moved"),
        ("ab", "!a b", "combine", "moved"),
        ("ab", "a b", "combine on-request", "held: on-request"),
        ("b", "ab", "combine", "moved"),
        ("b", "ab", "combine after=a", "deploy"),
        ("b", "ab", "after=a", "moved: adds up"),
        ("b", "ab", "combine after=a after=c", "deploy"),
        ("b", "ab", "combine after=c after=a", "moved"),
        ("b", "abce", "combine after=e after=c after=a", "deploy"),
        ("b", "abcef", "combine after=f after=e after=c after=a", "moved"),
        ("d", "ad", "combine", "moved"),
        ("d", "ad", "combine after=a", "deploy"),
        ("ad", "a d", "combine", "moved"),
        ("abr", "ar b", "combine", "moved"),
        ("abcefghi", "a b c e f g h i", "combine", "deploy"),
        ("abcefghij", "a b c e f g h i j", "combine", "moved"),
    ] {
        assert_eq!(verdict(fresh, evidence, flags), expected, "fresh {fresh}, evidence [{evidence}], flags [{flags}]");
    }
}

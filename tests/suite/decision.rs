//! The gate's decision, as a table.

use sluiceway::core::{
    diff::{Op, code::Code, preview::Preview},
    gate::{
        Blocker, Evidence, Facts, Verdict, decide,
        outcome::{Cause, Outcome, Source},
    },
    ids::PullNumber,
    review::{Gap, Reviewed, record::Record},
    stack::{Policy, Settings, scope::Scope},
    state::State,
};

use crate::helpers::{change, preview, pull_at};

/// `none` is an empty diff, `a` and `b` are creates, `d` is a delete, and `A` is `a` with other values.
fn diff(word: &str) -> Preview {
    let op = if word == "d" { Op::Delete } else { Op::Create };
    let mut made = preview("s", if word == "none" { Vec::new() } else { vec![change("t", &word.to_lowercase(), op)] });
    if word == "A" {
        made.code.fingerprint = Some("0000000000000000".parse().unwrap());
    }
    made
}

/// The evidence is, oldest first, the diffs that were reviewed or the gaps; `~` before one makes its claim not direct.
fn verdict(fresh: &str, evidence: &str, flags: &str) -> String {
    let words: Vec<&str> = evidence.split_whitespace().collect();
    let record = |word: &&str| {
        Record::new(
            &Scope::default(),
            &pull_at("h"),
            None,
            &[Outcome::previewed(&"s".into(), Ok(diff(word.trim_start_matches('~'))))],
            None,
            9999,
        )
    };
    let records: Vec<Record> = words.iter().map(record).collect();
    let evidence = words.iter().zip(&records).enumerate().map(|(index, (word, record))| {
        let entry = record.entry(&"s".into()).unwrap();
        let review = match word.trim_start_matches('~') {
            "push" => Err(Gap::NoPullRequest),
            "fork" => Err(Gap::Fork),
            "waiting" => Err(Gap::Waiting),
            _ => Ok(Reviewed { shown: record.shown(entry).unwrap(), entry }),
        };
        Evidence { source: Source::Pull(PullNumber(index as u64)), direct: !word.starts_with('~'), review }
    });
    let has = |flag: &str| flags.split(' ').any(|word| word == flag);
    let policies = [("on-request", Policy::OnRequest), ("unless-destroy", Policy::UnlessDestroy)];
    let deploy = policies.into_iter().find(|(flag, _)| has(flag)).map_or(Policy::OnMerge, |(_, policy)| policy);
    let typed = flags.split(' ').find_map(|flag| flag.strip_prefix("confirm="));
    let base = "base".into();
    let facts = Facts {
        settings: &Settings { deploy, deploy_in_sync: has("deployInSync").then_some(true), ..Settings::default() },
        fresh: &diff(fresh),
        key_id: None,
        evidence: &evidence.collect::<Vec<_>>(),
        confirmed: typed
            .map(|word| diff(word).code)
            .map(|code| if has("bare") { Code { fingerprint: None, ..code } } else { code }),
        blocker: has("blocker").then(|| Blocker { id: "base".into(), excused: false }),
        deployed_dependency: has("dependency").then_some(&base),
        resumed: has("resumed"),
    };
    let verdict = decide(&facts);
    let is_held = matches!(&verdict, Verdict::Stop(cause) if cause.state() == State::Held);
    let word = match verdict {
        Verdict::InSync => "in-sync",
        Verdict::Deploy => "deploy",
        Verdict::Stop(Cause::Unreviewable(_, Gap::Fork)) => "held: fork",
        Verdict::Stop(Cause::Unreviewable(_, Gap::Waiting)) => "held: waiting",
        Verdict::Stop(Cause::DependencyDeployed(id)) if id == "base" => "held: dependency",
        Verdict::Stop(Cause::OnRequest) => "held: on-request",
        Verdict::Stop(Cause::Destroys) => "held: destroys",
        Verdict::Stop(cause) => cause.state().word(),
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
        ("none", "a", "deployInSync resumed", "in-sync"),
        ("d", "", "confirm=d on-request", "deploy"),
        ("a", "", "confirm=b", "moved"),
        ("A", "", "confirm=a", "moved"),
        ("A", "", "confirm=a bare", "deploy"),
        ("b", "", "confirm=a bare", "moved"),
        ("none", "", "confirm=none", "deploy"),
        ("none", "", "confirm=a", "in-sync"),
    ] {
        assert_eq!(verdict(fresh, evidence, flags), expected, "fresh {fresh}, evidence [{evidence}], flags [{flags}]");
    }
}

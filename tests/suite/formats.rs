//! What users have stored. The files in `fixtures/formats` are never edited: every later version must read them.

use serde_json::{Value, json};
use sluiceway::{
    core::{
        compat::log::{Finished, OlderRecord, Open, Started},
        diff::FingerprintMode,
        ids::{LogRecordId, PullNumber, StackId},
        ledger::{Event, EventBatch, LogRecord, RecordBody, RunPhase, log},
        outcome::Outcome,
        packed,
        review::{ReviewRecord, drift_issue},
        stack::Scope,
        state::State,
    },
    render::result::{ResultFile, StackEntry},
};

use crate::{
    docs::read,
    helpers::{fold, keyed, plan, pull_at, rules},
};

pub fn stored(file: &str) -> String {
    read(&format!("fixtures/formats/{file}"))
}

pub fn scope() -> Scope {
    Scope { name: "aws".to_owned(), ..Scope::default() }
}

#[test]
fn version_1_of_the_record_and_the_result_file_open_whole() {
    let record = ReviewRecord::decode(&stored("review-v1.md"), &scope()).unwrap();
    let states: Vec<(&str, State)> = record.stacks.iter().map(|entry| (entry.id.as_str(), entry.state)).collect();
    assert_eq!(
        states,
        [("app", State::Pending), ("broken", State::Failed), ("idle", State::InSync), ("later", State::Waiting)]
    );
    assert_eq!(record.key_id, keyed().key_id());
    let app = record.entry(&"app".into()).unwrap();
    assert_eq!(
        json!([app.since, app.tool_version, app.rows.as_ref().unwrap()[0].name]),
        json!(["2030-01-01T00:00:01Z", "1.11.5", "a"])
    );

    // The result is of the same previews, and all of it must come out again as it went in.
    let text = stored("result-v1.json");
    let (file, original): (ResultFile<'_>, Value) =
        (serde_json::from_str(&text).unwrap(), serde_json::from_str(&text).unwrap());
    assert_eq!(json!(file), original);
    let outcomes: Vec<_> = file.stacks.into_iter().map(|stack| stack.into_preview().unwrap()).collect();
    let passed_on = json!(StackEntry::for_shard(&outcomes[0]));
    for (field, value) in original["stacks"][0].as_object().unwrap() {
        assert_eq!(&passed_on[field], value, "{field}");
    }
    let again = ReviewRecord::new(&scope(), &pull_at(record.head.as_str()), record.key_id, &outcomes, None, 9999);
    for (old, new) in record.stacks.iter().zip(&again.stacks) {
        assert_eq!((old.hash(), &old.rows), (new.hash(), &new.rows));
    }
}

#[test]
fn version_1_of_the_marks_and_the_drift_issue_open_whole() {
    let payloads: Vec<Value> = serde_json::from_str(&stored("marks-v1.json")).unwrap();
    let bodies: Vec<RecordBody> =
        payloads.iter().map(|payload| RecordBody::from_payload(payload, "main").unwrap()).collect();
    let names = |all: &[&str]| all.iter().map(|name| StackId::parse(name)).collect::<Vec<_>>();
    let open = |id: &str, state| vec![Open { id: id.into(), state, pulls: vec![PullNumber(7)] }];
    let finished = Finished {
        started: LogRecordId(5_000_000_001),
        open: open("db", State::Held),
        recheck: open("net", State::Superseded),
        covers: vec!["**".to_owned()],
        deployed: names(&["app"]),
    };
    let started = Started { from: Some("a".repeat(40).as_str().into()), stacks: names(&["app", "db", "net"]) };
    let finished = OlderRecord::Finished(finished);
    assert_eq!(bodies, [OlderRecord::Started(started), finished.clone(), finished].map(RecordBody::Older));
    assert_eq!(RecordBody::from_payload(&payloads[1], "staging"), None);

    assert_eq!(drift_issue::listed(&stored("drift-v1.md"), &scope()), Some(names(&["app", "db:prod"])));
}

/// The marks that can be read among the payloads, with ids from 11 on.
pub fn as_marks(payloads: &[Value]) -> Vec<LogRecord> {
    let bodies = payloads.iter().filter_map(|payload| RecordBody::from_payload(payload, "main"));
    let mark = |(body, id)| LogRecord { id: LogRecordId(id), commit: "b".into(), created_at: Default::default(), body };
    bodies.zip(11..).map(mark).collect()
}

#[test]
fn version_2_of_the_marks_opens_whole_and_folds_into_the_same_accounts() {
    let payloads: Vec<Value> = serde_json::from_str(&stored("marks-v2.json")).unwrap();
    let marks = as_marks(&payloads);
    for (mark, payload) in marks.iter().zip(&payloads) {
        assert_eq!(mark.batch().unwrap().to_payload("main").unwrap(), *payload);
    }
    let ledger = log::replay(&marks, LogRecordId(13));
    assert_eq!(Vec::from_iter(ledger.needing_preview_at(2).map(|(id, _)| id.as_str())), ["app", "db"]);
    let [app, db, net] = ["app", "db", "net"].map(|id| ledger.history(&id.into()));
    assert_eq!((app.unresolved, app.undeployed_at(2)[0].number()), (Some(State::Moved), Some(PullNumber(7))));
    assert!(db.is_in_doubt() && db.undeployed_at(2)[0].review_used_by.is_some());
    assert_eq!(json!(net.last_deploys()), json!(["d14075c636685bea", "d3f9a10b28abded8"]));
}

#[test]
fn a_long_mark_is_packed_and_one_of_a_later_version_is_known_as_such() {
    let events = vec![Event::Recheck { stacks: vec!["a-long-name".into(); 5000] }];
    let long = EventBatch { phase: RunPhase::Finished, position: 1, covers: Vec::new(), snapshot: None, events };
    let payload = long.to_payload("main").unwrap();
    assert!(payload.to_string().len() < 2000);
    assert_eq!(RecordBody::from_payload(&payload, "main"), Some(RecordBody::Events(long.into())));
    assert_eq!(RecordBody::from_payload(&json!({"version": 3, "branch": "main"}), "main"), Some(RecordBody::Newer));
}

#[test]
fn version_2_of_the_record_opens_whole() {
    let text = stored("review-v2.md");
    let record = ReviewRecord::decode(&text, &scope()).unwrap();
    assert_eq!(json!(record), packed::unpack::<Value>(text.split(' ').nth(3).unwrap()).unwrap());
    let sums = record.stacks.iter().map(|entry| record.reviewed_diff(entry).unwrap().sum());
    assert_eq!(json!(Vec::from_iter(sums)), json!(["d14075c636685bea", "d3f9a10b28abded8"]));
}

/// The expected codes come from a second implementation, written from `docs/formats.md`.
#[test]
fn both_versions_of_the_fingerprint_keep_their_encoding() {
    let both = |mode| {
        let preview = fold("opentofu", "s", &stored("plan-v1.json"), &rules(mode, &[], &[])).unwrap();
        [preview.older_hash.fingerprint, preview.hash.fingerprint].map(|fingerprint| fingerprint.unwrap().to_string())
    };
    assert_eq!(both(FingerprintMode::Unkeyed), ["d3f9a10b28abded8", "d14075c636685bea"]);
    assert_eq!(both(keyed()), ["7355e7daaa1b5d39", "f65d035026df2fe9"]);
}

#[test]
fn fields_of_a_later_release_are_kept_at_every_level_of_a_snapshot() {
    let point = json!({"position": 1, "commit": "a", "new": 1});
    let pull = json!({"number": 7, "new": 2});
    let shown = json!({"code": "5d78c49d62f492d6", "version": "2", "hadChanges": true, "new": 3});
    let history = json!({
        "revision": 1,
        "owed": [{"position": 1, "commit": "a", "pull": pull, "direct": true, "review": {"shown": shown}, "new": 4}],
        "movedBy": {"dependency": "net", "position": 1, "pulls": [pull], "new": 5},
        "applies": [{"job": "1", "position": 1, "revision": 1, "at": "2030-01-01T00:00:00Z", "new": 6}],
        "deploys": [{"job": "1", "new": 7}],
        "settled": point,
        "new": {"deep": [8]},
    });
    let mut histories: serde_json::Map<_, _> =
        (0..300).map(|n| (format!("idle/{n}"), json!({"revision": 1}))).collect();
    histories.extend([("app".to_owned(), history), ("zone".to_owned(), json!({"revision": 1, "new": 9}))]);
    let snapshot = json!({"through": 1, "ledger": {"head": point, "accounts": histories, "new": 10}, "new": 11});
    let mut read: log::Snapshot = serde_json::from_value(snapshot.clone()).unwrap();
    assert_eq!(json!(read), snapshot);
    read.ledger.prune(|_| false);
    let kept = json!(read.ledger)["accounts"].take();
    assert_eq!((kept.as_object().unwrap().len(), &kept["zone"]["new"]), (202, &json!(9)));
}

#[test]
fn a_record_and_a_shard_with_version_3_of_the_fingerprint_open_whole_and_agree() {
    let text = stored("review-v2-with-sums.md");
    let record = ReviewRecord::decode(&text, &scope()).unwrap();
    assert_eq!(json!(record), packed::unpack::<Value>(text.split(' ').nth(3).unwrap()).unwrap());
    assert_eq!(record.entry(&"flaky".into()).unwrap().hash(), None);

    let text = stored("shard-v2-with-origins.json");
    let file: ResultFile<'_> = serde_json::from_str(&text).unwrap();
    let previews: Vec<_> = file.stacks.into_iter().map(|stack| stack.into_preview().unwrap()).collect();
    let passed_on: Vec<_> = previews.iter().map(StackEntry::for_shard).collect();
    assert_eq!(json!(passed_on), serde_json::from_str::<Value>(&text).unwrap()["stacks"]);

    let (app, reviewed) = (previews[0].preview().unwrap(), record.reviewed_diff(&record.stacks[0]).unwrap());
    assert!(reviewed.matches(app) && reviewed.shown_hash() == app.hash && reviewed.hash != app.hash);
}

#[test]
fn a_review_with_sums_is_compared_under_the_id_that_its_stack_had() {
    let of = |id: &str, size: u32| {
        fold("opentofu", id, &plan(json!({"actions": ["create"], "after": {"size": size}})), &rules(keyed(), &[], &[]))
    };
    let outcome = Outcome::previewed(&"old".into(), of("old", 1));
    let record = ReviewRecord::new(&scope(), &pull_at("h"), None, [&outcome], None, 9999);
    let mut reviewed = record.reviewed_diff(&record.stacks[0]).unwrap();
    assert!(reviewed.sums.is_some() && !reviewed.matches(&of("new", 1).unwrap()));
    reviewed.former_id = Some("old".into());
    assert!(reviewed.matches(&of("new", 1).unwrap()) && !reviewed.matches(&of("new", 2).unwrap()));
}

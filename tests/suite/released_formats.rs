//! The files in `fixtures/formats/second-release` were written by that release's binary, with the real OpenTofu.
//! Today's code opens each of them whole: writing a file again must give all that the release had put into it.

use serde_json::{Value, json};
use sluiceway::{
    core::{
        dashboard::Dashboard,
        ids::LogRecordId,
        ledger::{LogRecord, RecordBody, log},
        packed,
        review::{ReviewRecord, drift_issue},
    },
    render::result::{ResultFile, StackEntry},
};

use crate::formats::{scope, stored};

/// The marks of one repository, oldest first. The first release wrote the oldest few, and the second took over.
/// Together they have every kind of event, and snapshots that are plain and packed.
const MARKS: &str = "marks-v2.json";
/// The marks of a later run in that repository, which had come upon marks that it could not read.
const MARKS_AFTER_DAMAGE: &str = "marks-v2-after-damage.json";

fn sample(name: &str) -> String {
    stored(&format!("second-release/{name}"))
}

/// The data in the hidden marker at the start of a comment or an issue.
fn hidden_data(body: &str) -> Value {
    packed::unpack(body.split(' ').nth(3).unwrap()).unwrap()
}

/// Each has the `id`, `sha`, `created_at` and `payload` that GitHub lists for a mark.
fn deployments(name: &str) -> Vec<Value> {
    serde_json::from_str(&sample(name)).unwrap()
}

fn open_mark(deployment: &Value) -> LogRecord {
    LogRecord {
        id: LogRecordId(deployment["id"].as_u64().unwrap()),
        commit: deployment["sha"].as_str().unwrap().into(),
        created_at: deployment["created_at"].as_str().unwrap().parse().unwrap(),
        body: RecordBody::from_payload(&deployment["payload"], "main").unwrap(),
    }
}

/// What a mark says, whether it is packed or not. The fields that only label the mark are left out.
fn contents(payload: &Value) -> Value {
    let mut contents = payload["packed"].as_str().map_or_else(|| payload.clone(), |text| packed::unpack(text).unwrap());
    contents.as_object_mut().unwrap().retain(|field, _| !["version", "branch", "nonce"].contains(&field.as_str()));
    contents
}

#[test]
fn every_mark_opens_whole() {
    let mut all = [deployments(MARKS), deployments(MARKS_AFTER_DAMAGE)].concat();
    all.retain(|deployment| deployment["payload"]["version"] == 2);
    assert!(all.iter().any(|deployment| deployment["payload"]["packed"].is_string()));

    for deployment in &all {
        let written_again = open_mark(deployment).batch().unwrap().to_payload("main").unwrap();
        assert_eq!(contents(&written_again), contents(&deployment["payload"]), "the mark {}", deployment["id"]);
    }
}

/// Two workflows may be pinned to different releases, and both must make the same ledger of the same marks.
#[test]
fn replaying_the_marks_gives_the_snapshots_that_the_release_wrote() {
    let deployments = deployments(MARKS);
    let marks: Vec<LogRecord> = deployments.iter().map(open_mark).collect();
    let mut compared = 0;
    for (index, deployment) in deployments.iter().enumerate() {
        let snapshot = &contents(&deployment["payload"])["snapshot"];
        if let Some(through) = snapshot["through"].as_u64() {
            let ledger = log::replay(&marks[..index], LogRecordId(through));
            let mut ledger = json!(ledger);
            for history in ledger["accounts"].as_object_mut().unwrap().values_mut() {
                let is_unknown_to_the_release =
                    |key: &str| ["appliedWork", "deployedAt", "failedApply", "leftAt", "outsideDeploys"].contains(&key);
                history.as_object_mut().unwrap().retain(|key, _| !is_unknown_to_the_release(key));
            }
            assert_eq!(ledger, snapshot["ledger"], "the snapshot in the mark {}", deployment["id"]);
            compared += 1;
        }
    }
    assert_eq!(compared, 4);
}

#[test]
fn the_review_record_opens_whole() {
    let comment = sample("review-v2.md");
    assert_eq!(json!(ReviewRecord::decode(&comment, &scope()).unwrap()), hidden_data(&comment));
}

#[test]
fn the_dashboard_opens_whole() {
    let issue = sample("dashboard-v1.md");
    assert_eq!(hidden_data(&Dashboard::decode(&issue, &scope()).encode(&scope())), hidden_data(&issue));
}

#[test]
fn the_drift_issue_opens_whole() {
    assert_eq!(drift_issue::listed(&sample("drift-v1.md"), &scope()), Some(vec!["files".into()]));
}

#[test]
fn the_result_file_and_the_shard_file_open_whole() {
    for name in ["result-v1.json", "shard-v2.json"] {
        let text = sample(name);
        let file: ResultFile<'_> = serde_json::from_str(&text).unwrap();
        assert_eq!(json!(file), serde_json::from_str::<Value>(&text).unwrap(), "{name}");
    }
}

#[test]
fn the_previews_in_the_shard_file_lose_nothing_on_their_way_to_the_report() {
    let text = sample("shard-v2.json");
    let file: ResultFile<'_> = serde_json::from_str(&text).unwrap();
    let previews: Vec<_> = file.stacks.into_iter().map(|stack| stack.into_preview().unwrap()).collect();
    let passed_on: Vec<_> = previews.iter().map(StackEntry::for_shard).collect();
    assert_eq!(json!(passed_on), serde_json::from_str::<Value>(&text).unwrap()["stacks"]);
}

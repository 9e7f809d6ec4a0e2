//! GitHub's own examples parse, and the check that holds every job's traffic to its schemas can fail.

use serde_json::{Value, json};
use sluiceway::action::event::{Event, EventKind, PushEvent};

use crate::support::github::{
    Exchange,
    conformance::{check, published},
};

#[test]
fn every_example_payload_of_our_events_parses() {
    let all: Vec<Value> = serde_json::from_str(&published("webhooks-examples/api.github.com/index.json")).unwrap();
    for name in ["pull_request", "push", "issue_comment", "workflow_dispatch", "merge_group"] {
        let examples = all.iter().find(|event| event["name"] == name).unwrap()["examples"].as_array().unwrap();
        assert!(!examples.is_empty());
        for example in examples {
            let event = Event::parse(name, example.to_string().as_bytes()).unwrap();
            assert_eq!(json!(event.default_branch), example["repository"]["default_branch"]);
            match event.kind {
                EventKind::PullRequest(proposal) => assert_eq!(
                    json!([proposal.pull.head, proposal.pull.from_fork]),
                    json!([example["pull_request"]["head"]["sha"], false])
                ),
                EventKind::Push(PushEvent { reference, deleted, .. }) => {
                    assert_eq!(json!([reference, deleted]), json!([example["ref"], example["deleted"]]))
                }
                EventKind::NewComment(_) => assert_eq!(example["action"], "created"),
                EventKind::ChangedComment => assert_ne!(example["action"], "created"),
                other => assert!(matches!(other, EventKind::Dispatch | EventKind::MergeGroup(_))),
            }
        }
    }
}

#[test]
fn the_check_refuses_what_github_would_not_take_or_give() {
    let exchange = |method: &str, path: &str, body: Value, status, answer: Value| {
        check(&Exchange {
            method: method.to_owned(),
            path: path.to_owned(),
            query: Default::default(),
            body,
            status,
            answer,
        })
    };
    let query = |text: &str, data: Value| {
        exchange("POST", "/graphql", json!({"query": text, "variables": {}}), 200, json!({"data": data}))
    };
    assert_eq!(query("{ viewer { login } }", json!({"viewer": {"login": "x"}})), Ok(()));
    assert_eq!(exchange("POST", "/repos/a/b/deployments", json!({"ref": "x"}), 422, json!({})), Ok(()));
    for wrong in [
        query("{ viewer { nickname } }", json!({"viewer": {"nickname": "x"}})),
        query("{ viewer { login } }", json!({"viewer": {"login": null}})),
        query("{ viewer { login } }", json!({"viewer": {}})),
        exchange("POST", "/repos/a/b/issues/comments/1", json!({"body": "x"}), 404, json!({})),
        exchange("POST", "/repos/a/b/deployments", json!({"ref": "x", "automerge": false}), 422, json!({})),
        exchange("POST", "/repos/a/b/deployments", json!({"ref": 1}), 422, json!({})),
        exchange("GET", "/repos/a/b/pulls/1", Value::Null, 200, json!({"number": 1})),
    ] {
        assert!(wrong.is_err());
    }
}

//! Deployments and their statuses.

use serde_json::{Value, json};

use super::{
    Exchange, Reply,
    shapes::{self, URL, fill},
    state::{BOT, Deployment, State},
};

pub fn route(state: &mut State, exchange: &Exchange, parts: &[&str]) -> Option<Reply> {
    let body = &exchange.body;
    let text = |key: &str, default: &str| body[key].as_str().unwrap_or(default).to_owned();
    Some(match (exchange.method.as_str(), parts) {
        ("POST", ["deployments"]) if body["auto_merge"] != false => {
            Reply::error(202, "Auto-merged main into topic on deployment.")
        }
        ("POST", ["deployments"]) if body["required_contexts"] != json!([]) => {
            Reply::error(409, "Conflict: Commit status checks failed.")
        }
        ("POST", ["deployments"]) if body["payload"].to_string().chars().count() > state.longest_payload => {
            let mut reply = Reply::error(422, "Validation Failed");
            let message = format!("payload is too long (maximum is {} characters)", state.longest_payload);
            reply.body["errors"] =
                json!([{"resource": "Deployment", "code": "custom", "field": "payload", "message": message}]);
            reply
        }
        ("POST", ["deployments"]) => {
            let made = Deployment {
                id: state.next_id(),
                sha: state.git.resolve(body["ref"].as_str()?)?,
                task: text("task", "deploy"),
                environment: text("environment", "production"),
                payload: body["payload"].clone(),
                created_at: state.now(),
                statuses: Vec::new(),
            };
            state.deployments.push(made.clone());
            Reply::created(deployment(&made))
        }
        ("GET", ["deployments"]) => {
            let fits = |key: &str, value: &String| exchange.query.get(key).is_none_or(|wanted| wanted == value);
            let mut listed: Vec<&Deployment> = state
                .deployments
                .iter()
                .filter(|one| fits("sha", &one.sha) && fits("task", &one.task) && fits("environment", &one.environment))
                .collect();
            if !state.deployments_oldest_first {
                listed.reverse();
            }
            exchange.page(listed, deployment)
        }
        (method, ["deployments", id, "statuses"]) => {
            let at = state.deployments.iter().position(|one| one.id.to_string() == *id)?;
            if method == "GET" {
                let one = &state.deployments[at];
                return Some(exchange.page(one.statuses.iter().rev().collect(), |word| status(one, word)));
            }
            if text("description", "").chars().count() > 140 {
                return Some(Reply::error(422, "Description is too long"));
            }
            let environment = state.deployments[at].environment.clone();
            let earlier = state.deployments[..at].iter_mut().filter(|one| one.environment == environment);
            earlier
                .filter(|_| body["state"] == "success" && body["auto_inactive"] != false)
                .for_each(|one| one.statuses.push("inactive".to_owned()));
            state.deployments[at].statuses.push(text("state", ""));
            Reply::created(status(&state.deployments[at], &text("state", "")))
        }
        _ => return None,
    })
}

fn deployment(one: &Deployment) -> Value {
    let own = json!({"id": one.id, "node_id": "D", "task": one.task, "environment": one.environment, "payload": one.payload, "description": null, "creator": shapes::user(BOT)});
    fill(
        own,
        &[
            ("sha ref", json!(one.sha)),
            ("url statuses_url repository_url", json!(URL)),
            ("created_at updated_at", json!(one.created_at)),
        ],
    )
}

fn status(of: &Deployment, word: &str) -> Value {
    let own = json!({"id": 1, "node_id": "S", "state": word, "creator": shapes::user(BOT), "description": ""});
    fill(
        own,
        &[
            ("url target_url deployment_url repository_url", json!(URL)),
            ("created_at updated_at", json!(of.created_at)),
        ],
    )
}

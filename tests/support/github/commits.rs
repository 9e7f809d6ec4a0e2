//! Commits, comparisons, trees and contents.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    Exchange, Reply,
    shapes::{self, TIME, URL, fill},
    state::State,
};

pub fn route(state: &mut State, exchange: &Exchange, parts: &[&str]) -> Option<Reply> {
    Some(match parts {
        _ if exchange.method != "GET" => return None,
        ["commits"] => {
            let listed = state.git.attempt(&["rev-list", "--parents", "--date-order", &exchange.query["sha"]]).ok()?;
            let lines = listed.lines().map(|line| line.split(' ').map(str::to_owned).collect::<Vec<_>>());
            exchange.page(lines.collect(), |line| commit(&line))
        }
        ["commits", sha, "pulls"] => {
            let reply = exchange.page(state.linked(sha), |pull| shapes::pull(state, pull));
            state.lag = state.lag.saturating_sub(1);
            reply
        }
        ["activity"] => exchange.page(state.pushes.iter().rev().collect(), |[before, after, by]| {
            let is_forced = state.git.attempt(&["merge-base", "--is-ancestor", before, after]).is_err();
            json!({
                "id": 1, "node_id": "A", "before": before, "after": after, "ref": "refs/heads/main",
                "timestamp": TIME, "activity_type": if is_forced { "force_push" } else { "push" },
                "actor": shapes::user(by),
            })
        }),
        ["compare", sides @ ..] => compare(state, exchange, sides.join("/").split_once("...")?)?,
        ["git", "commits", sha] => {
            let line: Vec<String> = state
                .git
                .attempt(&["rev-list", "--parents", "-1", sha])
                .ok()?
                .split_whitespace()
                .map(str::to_owned)
                .collect();
            let person = json!({"name": "test", "email": "test@example.invalid", "date": TIME});
            let verification = fill(
                json!({"verified": false, "reason": "unsigned"}),
                &[("signature payload verified_at", Value::Null)],
            );
            let own = json!({"message": "", "tree": {"sha": sha, "url": URL}, "verification": verification});
            Reply::ok(fill(
                own,
                &[
                    ("sha node_id", json!(sha)),
                    ("url html_url", json!(URL)),
                    ("author committer", person),
                    ("parents", parents(&line)),
                ],
            ))
        }
        ["git", "trees", sha] => {
            let listed = state.git.attempt(&["ls-tree", "-r", "-t", "-z", sha]).ok()?;
            let entries = listed.split_terminator('\0').map(|line| {
                let fields: Vec<&str> = line.splitn(4, [' ', '\t']).collect();
                json!({"mode": fields[0], "type": fields[1], "sha": fields[2], "path": fields[3]})
            });
            Reply::ok(json!({"sha": sha, "url": URL, "truncated": false, "tree": entries.collect::<Value>()}))
        }
        ["contents", path @ ..] => {
            let path = path.join("/");
            let text = state.git.attempt(&["show", &format!("{}:{path}", exchange.query["ref"])]).ok()?;
            let own = json!({"type": "file", "encoding": "base64", "size": text.len(), "content": STANDARD.encode(text) + "\n", "_links": {"git": URL, "html": URL, "self": URL}});
            Reply::ok(fill(own, &[("name path sha", json!(path)), ("url git_url html_url download_url", json!(URL))]))
        }
        _ => return None,
    })
}

fn parents(line: &[String]) -> Value {
    line[1..].iter().map(|sha| json!({"sha": sha, "url": URL, "html_url": URL})).collect()
}

/// `line` is a commit and its parents.
fn commit(line: &[String]) -> Value {
    let inner = json!({"url": URL, "author": null, "committer": null, "message": "", "comment_count": 0, "tree": {"sha": line[0], "url": URL}});
    let own = json!({"sha": line[0], "node_id": "C", "commit": inner, "parents": parents(line)});
    fill(own, &[("url html_url comments_url", json!(URL)), ("author committer", Value::Null)])
}

fn compare(state: &State, exchange: &Exchange, (base, head): (&str, &str)) -> Option<Reply> {
    let (base, head) = (state.git.resolve(base)?, state.git.resolve(head)?);
    let common = state.git.attempt(&["merge-base", &base, &head]).ok()?.trim().to_owned();
    let (ahead, behind) = (state.git.between(&base, &head), state.git.between(&head, &base).len());
    let status = match (ahead.len(), behind) {
        (0, 0) => "identical",
        (_, 0) => "ahead",
        (0, _) => "behind",
        _ => "diverged",
    };
    let mut own = json!({
        "status": status, "ahead_by": ahead.len(), "behind_by": behind, "total_commits": ahead.len(),
        "base_commit": commit(std::slice::from_ref(&base)), "merge_base_commit": commit(std::slice::from_ref(&common)),
        "commits": exchange.window(ahead).0.iter().map(|line| commit(line)).collect::<Value>(),
    });
    if exchange.number("page", 1) == 1 {
        own["files"] =
            state.git.diff(&base, &head).into_iter().take(300).map(|file| shapes::file(state, &common, file)).collect();
    }
    Some(Reply::ok(fill(own, &[("url html_url permalink_url diff_url patch_url", json!(URL))])))
}

//! Pull requests and people's access.

use serde_json::json;

use super::{Exchange, Reply, shapes, state::State};

pub fn route(state: &mut State, exchange: &Exchange, parts: &[&str]) -> Option<Reply> {
    let pull = |number: &str| state.pulls.get(&number.parse().ok()?);
    Some(match (exchange.method.as_str(), parts) {
        ("GET", ["pulls"]) => {
            let listed = state.pulls.values().filter(|pull| pull.closed && pull.base == exchange.query["base"] && !(state.closed_list_lags && state.lag > 0));
            let mut listed: Vec<_> = listed.collect();
            listed.sort_by_key(|pull| std::cmp::Reverse(pull.merged_at));
            exchange.page(listed, |pull| shapes::pull(state, pull))
        }
        ("GET", ["pulls", number]) => Reply::ok(shapes::full_pull(state, pull(number)?)),
        ("GET", ["pulls", number, "files"]) => {
            let pull = pull(number)?;
            let files = state.git.diff(&pull.base_commit, &pull.head).into_iter().take(3000).collect();
            exchange.page(files, |file| shapes::file(state, &pull.base_commit, file))
        }
        ("GET", ["pulls", number, "reviews"]) => exchange.page(pull(number)?.reviews.iter().collect(), |(by, verdict, at)| {
            let link = json!({"href": shapes::URL});
            json!({
                "id": 1, "node_id": "V", "user": shapes::user(by), "body": "", "state": verdict, "submitted_at": at, "commit_id": null,
                "html_url": shapes::URL, "pull_request_url": shapes::URL, "author_association": "MEMBER", "_links": {"html": link, "pull_request": link},
            })
        }),
        ("GET", ["collaborators", login, "permission"]) => {
            let access = state.access.get(*login)?;
            Reply::ok(json!({"permission": access, "role_name": access, "user": null}))
        }
        _ => return None,
    })
}

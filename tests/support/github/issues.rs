//! Issues, and comments on issues and pull requests.

use super::{
    Exchange, Reply, shapes,
    state::{BOT, Issue, State},
};

pub fn route(state: &mut State, exchange: &Exchange, parts: &[&str]) -> Option<Reply> {
    let body = exchange.body["body"].as_str().unwrap_or_default();
    if body.chars().count() > 65_536 {
        return Some(Reply::error(422, "Body is too long (maximum is 65536 characters)"));
    }
    Some(match (exchange.method.as_str(), parts) {
        ("POST", ["issues", number, "comments"]) => {
            Reply::created(shapes::comment(&state.comment(number.parse().ok()?, BOT, body)))
        }
        ("PATCH", ["issues", "comments", id]) => {
            Reply::ok(shapes::comment(&state.edit_comment(id.parse().ok()?, BOT, body)?))
        }
        ("GET", ["issues"]) => {
            let wanted = |issue: &&Issue| {
                issue.author == exchange.query["creator"] && issue.open == (exchange.query["state"] == "open")
            };
            let mut issues = Vec::from_iter(state.issues.values().rev().filter(wanted));
            if exchange.query.get("sort").is_some_and(|order| order == "updated") {
                issues.sort_by_key(|issue| std::cmp::Reverse(issue.updated));
            }
            exchange.page(issues, shapes::issue)
        }
        ("POST", ["issues"]) => {
            let issue = Issue {
                number: state.next_number(),
                author: BOT.to_owned(),
                title: exchange.body["title"].as_str()?.to_owned(),
                body: body.to_owned(),
                open: true,
                updated: state.next_id(),
            };
            Reply::created(shapes::issue(state.issues.entry(issue.number).or_insert(issue)))
        }
        ("PATCH", ["issues", number]) => {
            let (updated, issue) = (state.next_id(), state.issues.get_mut(&number.parse().ok()?)?);
            issue.updated = updated;
            (issue.body, issue.open) = (body.to_owned(), exchange.body["state"] == "open");
            Reply::ok(shapes::issue(issue))
        }
        _ => return None,
    })
}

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
            exchange.page(state.issues.values().rev().filter(wanted).collect(), shapes::issue)
        }
        ("POST", ["issues"]) => {
            let issue = Issue {
                number: state.next_number(),
                author: BOT.to_owned(),
                title: exchange.body["title"].as_str()?.to_owned(),
                body: body.to_owned(),
                open: true,
            };
            Reply::created(shapes::issue(state.issues.entry(issue.number).or_insert(issue)))
        }
        ("PATCH", ["issues", number]) => {
            let issue = state.issues.get_mut(&number.parse().ok()?)?;
            (issue.body, issue.open) = (body.to_owned(), exchange.body["state"] == "open");
            Reply::ok(shapes::issue(issue))
        }
        _ => return None,
    })
}

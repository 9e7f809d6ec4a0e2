//! The teams of the organisation `acme`.

use serde_json::json;

use super::{Exchange, Reply, state::State};

pub fn answer(state: &State, exchange: &Exchange) -> Reply {
    let parts = Vec::from_iter(exchange.path.strip_prefix("/orgs/acme/teams/").unwrap_or_default().split('/'));
    let found = state.teams.get(parts[0]).and_then(|members| match parts[1..] {
        [] => Some(json!({"slug": parts[0]})),
        ["memberships", login] => {
            members.get(login).map(|state| json!({"url": "https://github.example", "role": "member", "state": state}))
        }
        _ => None,
    });
    found.map_or_else(|| Reply::error(404, "Not Found"), Reply::ok)
}

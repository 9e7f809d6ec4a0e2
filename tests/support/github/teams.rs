//! The teams of the organisation `acme`.

use serde_json::{Value, json};

use super::{Exchange, Reply, state::State};

pub fn answer(state: &State, exchange: &Exchange) -> Reply {
    let parts = Vec::from_iter(exchange.path.strip_prefix("/orgs/acme/teams/").unwrap_or_default().split('/'));
    let found = state.teams.get(parts[0]).and_then(|members| match parts[1..] {
        [] => Some(team(parts[0])),
        ["memberships", login] => {
            members.get(login).map(|state| json!({"url": "https://github.example", "role": "member", "state": state}))
        }
        _ => None,
    });
    found.map_or_else(|| Reply::error(404, "Not Found"), Reply::ok)
}

/// A team with every field that GitHub's schema requires.
fn team(slug: &str) -> Value {
    let (url, time) = ("https://github.example", "2020-01-01T00:00:00Z");
    let organization = json!({
        "id": 1, "node_id": "O_1", "login": "acme", "type": "Organization", "description": null, "url": url,
        "html_url": url, "avatar_url": url, "repos_url": url, "events_url": url, "hooks_url": url, "issues_url": url,
        "members_url": url, "public_members_url": url, "public_repos": 0, "public_gists": 0, "followers": 0,
        "following": 0, "has_organization_projects": false, "has_repository_projects": false, "created_at": time,
        "updated_at": time, "archived_at": null,
    });
    json!({
        "id": 1, "node_id": "T_1", "slug": slug, "name": slug, "type": "organization", "description": null,
        "permission": "pull", "url": url, "html_url": url, "members_url": url, "repositories_url": url,
        "members_count": 1, "repos_count": 1, "created_at": time, "updated_at": time, "organization": organization,
    })
}

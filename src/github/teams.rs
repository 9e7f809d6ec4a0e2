//! Who is in a team. The workflow's own token cannot read that, so these calls may use another.

use async_trait::async_trait;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    Error, Result,
    client::{Client, optional},
    errors::{Remedy, Trouble},
    transport::{ApiCall, encoded},
};

#[async_trait(?Send)]
pub trait Teams {
    /// `team` is `organisation/team`. The members of its child teams count, and an open invitation does not.
    async fn is_in_team(&self, team: &str, login: &str) -> Result<bool>;
}

#[derive(Deserialize)]
struct Membership {
    state: String,
}

#[async_trait(?Send)]
impl Teams for Client {
    async fn is_in_team(&self, team: &str, login: &str) -> Result<bool> {
        let key = (team.to_owned(), login.to_ascii_lowercase());
        if let Some(known) = self.memberships.borrow().get(&key) {
            return known.clone();
        }
        let answer = self.read_membership(team, login).await.map_err(blame_the_token);
        self.memberships.borrow_mut().insert(key, answer.clone());
        answer
    }
}

impl Client {
    async fn read_membership(&self, team: &str, login: &str) -> Result<bool> {
        let (organisation, slug) = team.split_once('/').unwrap_or_default();
        let call = |rest: &str| ApiCall {
            task: format!("read the team `{team}`"),
            permission: "",
            route: format!("/orgs/{}/teams/{}{rest}", encoded(organisation), encoded(slug)),
        };
        let transport = self.teams_transport.as_ref().unwrap_or(&self.transport);
        match optional(transport.get::<Membership>(&call(&format!("/memberships/{}", encoded(login)))).await)? {
            Some(membership) => Ok(membership.state == "active"),
            // GitHub gives the same 404 for a team that the token cannot see, so we ask for the team itself.
            None => transport.get::<IgnoredAny>(&call("")).await.map(|_| false),
        }
    }
}

fn blame_the_token(mut error: Error) -> Error {
    if let Trouble::Refused { status: 401 | 403 | 404, remedy, .. } = &mut error.trouble
        && !matches!(remedy, Remedy::WaitForRateLimit)
    {
        *remedy = Remedy::GiveTeamsToken;
    }
    error
}

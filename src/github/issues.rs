//! The drift issue.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{
    Client, Result,
    payload::Login,
    transport::{ApiCall, encoded},
};

const WRITE: &str = "issues: write";

#[derive(Debug, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub html_url: String,
    pub body: Option<String>,
    state: String,
    pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }
}

impl Client {
    /// Our issue that starts with the marker: the open one, or else the newest.
    pub async fn find_issue(&self, marker: &str) -> Result<Option<Issue>> {
        #[derive(Deserialize)]
        struct Data {
            viewer: Login,
        }
        let data: Data = self
            .transport
            .query("learn whose token this is", WRITE, "query Viewer { viewer { login } }", json!({}))
            .await?;
        for (state, pages) in [("open", 30), ("closed", 3)] {
            let route =
                self.route(&format!("issues?state={state}&creator={}&sort=updated", encoded(&data.viewer.login)));
            let listed = self
                .transport
                .list::<Issue>(ApiCall { what: "look for the drift issue", permission: WRITE, route: &route }, pages)
                .await?;
            let is_it = |issue: &Issue| {
                issue.pull_request.is_none() && issue.body.as_ref().is_some_and(|body| body.starts_with(marker))
            };
            if let Some(issue) = listed.value.into_iter().filter(is_it).max_by_key(|issue| issue.number) {
                return Ok(Some(issue));
            }
        }
        Ok(None)
    }

    pub async fn create_issue(&self, marker: &str, title: &str, body: &str) -> Result<Issue> {
        let call = ApiCall { what: "open the drift issue", permission: WRITE, route: &self.route("issues") };
        self.transport.post(call, &json!({"title": title, "body": body}), async || self.find_issue(marker).await).await
    }

    pub async fn update_issue(&self, number: u64, body: &str, open: bool) -> Result<Issue> {
        let call = ApiCall {
            what: "update the drift issue",
            permission: WRITE,
            route: &self.route(&format!("issues/{number}")),
        };
        self.transport.patch(call, &json!({"body": body, "state": if open { "open" } else { "closed" }})).await
    }
}

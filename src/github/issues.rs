//! The issues that Sluiceway keeps. We recognise each by a hidden marker at the start of its body.

use async_trait::async_trait;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;

use super::{
    Result,
    client::Client,
    payload::Login,
    transport::{Answer, encoded},
};

const WRITE: &str = "issues: write";
/// The states in which we look for our issue, each with the most pages to read.
const SEARCHED: [(&str, usize); 2] = [("open", 30), ("closed", 3)];

#[async_trait(?Send)]
pub trait Issues {
    /// Our issue that starts with the marker: the open one, or else the newest.
    async fn find_issue(&self, marker: &str) -> Result<Option<Issue>>;

    async fn create_issue(&self, marker: &str, title: &str, body: &str) -> Result<Issue>;

    async fn update_issue(&self, number: u64, body: &str, state: IssueState) -> Result<Issue>;
}

#[derive(Debug, Clone, Deserialize)]
pub struct Issue {
    pub number: u64,
    #[serde(rename = "html_url")]
    pub url: String,
    pub body: Option<String>,
    pub state: IssueState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IssueState {
    Open,
    #[serde(other)]
    Closed,
}

/// The list of issues holds pull requests too.
#[derive(Deserialize)]
struct Listed {
    #[serde(flatten)]
    issue: Issue,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct ViewerAnswer {
    viewer: Login,
}

#[async_trait(?Send)]
impl Issues for Client {
    async fn find_issue(&self, marker: &str) -> Result<Option<Issue>> {
        let query = "query Viewer { viewer { login } }";
        let ViewerAnswer { viewer } =
            self.transport.query("learn whose token this is", WRITE, query, json!({})).await?;
        let is_marked = |issue: &Issue| issue.body.as_ref().is_some_and(|body| body.starts_with(marker));
        for (state, pages) in SEARCHED {
            let route = format!("issues?state={state}&creator={}&sort=updated", encoded(&viewer.login));
            // Our issue is updated often, so it is nearly always on the first page.
            for page in 1..=pages {
                let listed: Answer<Vec<Listed>> =
                    self.transport.page(&self.call("look for the drift issue", WRITE, &route), page).await?;
                let issues = listed.value.into_iter().filter(|one| one.pull_request.is_none()).map(|one| one.issue);
                if let Some(issue) = issues.filter(is_marked).max_by_key(|issue| issue.number) {
                    return Ok(Some(issue));
                }
                if !listed.has_next {
                    break;
                }
            }
        }
        Ok(None)
    }

    async fn create_issue(&self, marker: &str, title: &str, body: &str) -> Result<Issue> {
        let call = self.call("open the drift issue", WRITE, "issues");
        self.transport.post(&call, &json!({"title": title, "body": body}), async || self.find_issue(marker).await).await
    }

    async fn update_issue(&self, number: u64, body: &str, state: IssueState) -> Result<Issue> {
        let call = self.call("update the drift issue", WRITE, &format!("issues/{number}"));
        self.transport.patch(&call, &json!({"body": body, "state": state})).await
    }
}

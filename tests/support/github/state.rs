//! What the fake GitHub remembers, and what people do to it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Exchange, Trap};
use crate::support::git::Git;

pub const BOT: &str = "github-actions[bot]";

pub struct State {
    pub git: Git,
    pub private: bool,
    pub pulls: BTreeMap<u64, Pull>,
    pub issues: BTreeMap<u64, Issue>,
    pub comments: Vec<Comment>,
    pub deployments: Vec<Deployment>,
    /// Those not named here have no access.
    pub access: BTreeMap<&'static str, &'static str>,
    /// For each team, its logins with the state of their membership.
    pub teams: BTreeMap<&'static str, BTreeMap<&'static str, &'static str>>,
    /// For so many look-ups, no commit has a pull request.
    pub lag: usize,
    /// The list of closed pull requests lags too.
    pub closed_list_lags: bool,
    pub deployments_oldest_first: bool,
    /// A GraphQL query for more items than this is too large.
    pub largest_batch: usize,
    /// In characters.
    pub longest_payload: usize,
    /// No workflow run has ended.
    pub runs_go_on: bool,
    /// The pushes to `main` without a pull request, oldest first: from which commit, to which, and by whom.
    pub pushes: Vec<[String; 3]>,
    /// The merge queue of `main`: each pull request, with the commit that it is built on and the result.
    pub queue: Vec<(u64, String, String)>,
    pub artifacts: Vec<Artifact>,
    pub traps: Vec<Trap>,
    pub traffic: Vec<Exchange>,
    clock: Timestamp,
    last_id: u64,
}

pub struct Artifact {
    pub run: String,
    pub name: String,
    pub expired: bool,
    /// A download is redirected to this host.
    pub storage: wiremock::MockServer,
}

#[derive(Debug, Clone, Default)]
pub struct Pull {
    pub number: u64,
    pub author: String,
    pub head: String,
    pub base: String,
    /// The base's tip, as of the last push or the merge.
    pub base_commit: String,
    pub trunk: Option<String>,
    pub fork: bool,
    pub closed: bool,
    pub merged_at: Option<Timestamp>,
    /// What the merge put on the branch, the merge commit last.
    pub landed: Vec<String>,
    /// A login, a state and a time.
    pub reviews: Vec<(String, &'static str, Timestamp)>,
}

#[derive(Debug, Clone)]
pub struct Issue {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub open: bool,
    /// An id that was taken at its last update.
    pub updated: u64,
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub id: u64,
    pub thread: u64,
    /// `None` for an account that was deleted.
    pub author: Option<String>,
    pub body: String,
    pub created_at: Timestamp,
    pub edit: Option<(String, Timestamp)>,
}

#[derive(Debug, Clone)]
pub struct Deployment {
    pub id: u64,
    pub sha: String,
    pub task: String,
    pub environment: String,
    pub payload: Value,
    pub created_at: Timestamp,
    pub statuses: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Merge,
    Squash,
    Rebase,
}

impl State {
    pub fn new(git: Git) -> Self {
        Self {
            git,
            private: true,
            pulls: BTreeMap::new(),
            issues: BTreeMap::new(),
            comments: Vec::new(),
            deployments: Vec::new(),
            access: [("author", "write"), ("maintainer", "admin"), ("reader", "read")].into(),
            teams: BTreeMap::new(),
            lag: 0,
            closed_list_lags: false,
            deployments_oldest_first: false,
            largest_batch: usize::MAX,
            longest_payload: 16_383,
            runs_go_on: false,
            pushes: Vec::new(),
            queue: Vec::new(),
            artifacts: Vec::new(),
            traps: Vec::new(),
            traffic: Vec::new(),
            clock: "2030-01-01T00:00:00Z".parse().unwrap(),
            // Past 32 bits, as GitHub's are.
            last_id: 5_000_000_000,
        }
    }

    /// Each thing happens one second after the last.
    pub fn now(&mut self) -> Timestamp {
        self.clock += SignedDuration::from_secs(1);
        self.clock
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn next_number(&self) -> u64 {
        (self.pulls.len() + self.issues.len() + 1) as u64
    }

    pub fn tip(&self, branch: &str) -> String {
        self.git.resolve(&format!("refs/heads/{branch}")).unwrap()
    }

    pub fn pull(&mut self, number: u64) -> &mut Pull {
        self.pulls.get_mut(&number).unwrap()
    }

    pub fn open_pull(&mut self, base: &str, head: String) -> u64 {
        let number = self.next_number();
        let pull = Pull {
            number,
            author: "author".to_owned(),
            head,
            base: base.to_owned(),
            base_commit: self.tip(base),
            ..Pull::default()
        };
        self.pulls.insert(number, pull);
        number
    }

    /// The commit that a `pull_request` run checks out.
    pub fn test_merge(&self, number: u64) -> String {
        let pull = &self.pulls[&number];
        self.git.switch(&self.tip(&pull.base));
        self.git.run(&["merge", "--quiet", "--no-ff", "--strategy-option=theirs", "--message", "merge", &pull.head]);
        self.git.head()
    }

    /// Gives the commits that the group is built on and ends at.
    pub fn enqueue(&mut self, number: u64, method: Method) -> (String, String) {
        self.queue.retain(|(queued, ..)| *queued != number);
        let base = self.queue.last().map_or_else(|| self.tip("main"), |(.., head)| head.clone());
        let head = self.merged_into(&base, number, method);
        self.queue.push((number, base.clone(), head.clone()));
        (base, head)
    }

    fn merged_into(&self, before: &str, number: u64, method: Method) -> String {
        let pull = &self.pulls[&number];
        self.git.switch(before);
        let message = format!("#{number}");
        match method {
            Method::Merge => drop(self.git.run(&[
                "merge",
                "--quiet",
                "--no-ff",
                "--strategy-option=theirs",
                "--message",
                &message,
                &pull.head,
            ])),
            Method::Squash => {
                self.git.run(&["merge", "--quiet", "--squash", "--strategy-option=theirs", &pull.head]);
                self.git.run(&["commit", "--quiet", "--allow-empty", "--message", &message]);
            }
            Method::Rebase => {
                drop(self.git.run(&["cherry-pick", "-x", "--allow-empty", &format!("{before}..{}", pull.head)]))
            }
        }
        self.git.head()
    }

    /// Gives the branch's tip before and after.
    pub fn merge(&mut self, number: u64, method: Method) -> (String, String) {
        let pull = self.pulls[&number].clone();
        let branch = pull.trunk.unwrap_or(pull.base);
        let before = self.tip(&branch);
        let queued = self.queue.extract_if(.., |(queued, ..)| *queued == number).find(|(_, base, _)| *base == before);
        let after = queued.map_or_else(|| self.merged_into(&before, number, method), |(.., head)| head);
        self.git.set_branch(&branch, &after);
        let (landed, now) =
            (self.git.between(&before, &after).into_iter().map(|mut line| line.swap_remove(0)).collect(), self.now());
        let pull = self.pull(number);
        (pull.closed, pull.merged_at, pull.landed, pull.base_commit) = (true, Some(now), landed, before.clone());
        (before, after)
    }

    pub fn review(&mut self, number: u64, by: &str, verdict: &'static str) {
        let now = self.now();
        self.pull(number).reviews.push((by.to_owned(), verdict, now));
    }

    pub fn comment(&mut self, thread: u64, by: &str, body: &str) -> Comment {
        let comment = Comment {
            id: self.next_id(),
            thread,
            author: Some(by.to_owned()),
            body: body.to_owned(),
            created_at: self.now(),
            edit: None,
        };
        self.comments.push(comment.clone());
        comment
    }

    pub fn edit_comment(&mut self, id: u64, by: &str, body: &str) -> Option<Comment> {
        let now = self.now();
        let comment = self.comments.iter_mut().find(|comment| comment.id == id)?;
        (comment.body, comment.edit) = (body.to_owned(), Some((by.to_owned(), now)));
        Some(comment.clone())
    }

    /// The pull requests that GitHub links to a commit.
    pub fn linked(&self, commit: &str) -> Vec<&Pull> {
        self.pulls.values().filter(|pull| self.lag == 0 && pull.landed.iter().any(|landed| landed == commit)).collect()
    }
}

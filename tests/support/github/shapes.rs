//! GitHub's objects, with every field that its schema requires.

use serde_json::{Value, json};

use super::{
    REPOSITORY,
    state::{Comment, Issue, Pull, State},
};

pub const URL: &str = "https://github.example/x";
pub const TIME: &str = "2030-01-01T00:00:00Z";

/// Sets each of the names, apart by spaces, to one value.
pub fn fill(mut object: Value, groups: &[(&str, Value)]) -> Value {
    for (names, value) in groups {
        names.split_whitespace().for_each(|name| object[name] = value.clone());
    }
    object
}

pub fn user_id(login: &str) -> u64 {
    login.bytes().fold(7, |id, byte| (id * 31 + u64::from(byte)) % 1_000_003)
}

pub fn user(login: &str) -> Value {
    let urls = "avatar_url events_url followers_url following_url gists_url html_url organizations_url received_events_url repos_url starred_url subscriptions_url url";
    let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
    fill(
        json!({"login": login, "id": user_id(login), "node_id": "U", "gravatar_id": "", "type": kind, "site_admin": false}),
        &[(urls, json!(URL))],
    )
}

pub fn repository(state: &State, fork: bool) -> Value {
    let urls = "archive_url assignees_url blobs_url branches_url collaborators_url comments_url commits_url compare_url contents_url contributors_url \
        deployments_url downloads_url events_url forks_url git_commits_url git_refs_url git_tags_url hooks_url html_url issue_comment_url issue_events_url \
        issues_url keys_url labels_url languages_url merges_url milestones_url notifications_url pulls_url releases_url stargazers_url statuses_url \
        subscribers_url subscription_url tags_url teams_url trees_url url clone_url git_url ssh_url svn_url";
    let (id, name) = if fork { (2, "outsider/infra") } else { (1, REPOSITORY) };
    let own = json!({"id": id, "node_id": "R", "name": "infra", "full_name": name, "owner": user("acme"), "private": state.private, "fork": fork, "default_branch": "main"});
    fill(
        own,
        &[
            (urls, json!(URL)),
            ("description homepage language mirror_url license", Value::Null),
            ("forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count", json!(0)),
            ("archived disabled has_downloads has_issues has_pages has_projects has_wiki", json!(false)),
            ("created_at pushed_at updated_at", json!(TIME)),
        ],
    )
}

/// As a list gives it.
pub fn pull(state: &State, pull: &Pull) -> Value {
    let side = |branch: &str, sha: &str, fork| json!({"label": branch, "ref": branch, "sha": sha, "user": user("acme"), "repo": repository(state, fork)});
    let mut own = json!({
        "id": pull.number, "node_id": "PR", "number": pull.number, "title": "A change", "user": user(&pull.author), "labels": [], "locked": false,
        "state": if pull.closed { "closed" } else { "open" }, "author_association": "MEMBER",
        "head": side("topic", &pull.head, pull.fork), "base": side(&pull.base, &pull.base_commit, false),
        "merged_at": pull.merged_at, "closed_at": pull.merged_at, "merge_commit_sha": pull.landed.last(),
        "_links": fill(json!({}), &[("comments commits statuses html issue review_comments review_comment self", json!({"href": URL}))]),
    });
    if let Some(trunk) = &pull.trunk {
        own["stack"] = json!({"base": {"ref": trunk, "sha": pull.base_commit}});
    }
    fill(
        own,
        &[
            (
                "url html_url diff_url patch_url issue_url commits_url review_comments_url review_comment_url comments_url statuses_url",
                json!(URL),
            ),
            ("body milestone assignee auto_merge", Value::Null),
            ("created_at updated_at", json!(TIME)),
        ],
    )
}

pub fn full_pull(state: &State, of: &Pull) -> Value {
    fill(
        pull(state, of),
        &[
            ("additions deletions comments commits review_comments", json!(0)),
            ("changed_files", json!(state.git.diff(&of.base_commit, &of.head).len())),
            ("merged", json!(of.merged_at.is_some())),
            ("maintainer_can_modify", json!(false)),
            ("mergeable", Value::Null),
            ("merged_by", of.merged_at.map_or(Value::Null, |_| user("maintainer"))),
            ("mergeable_state", json!("unknown")),
        ],
    )
}

/// A removed file's patch is its text.
pub fn file(state: &State, base: &str, (status, path, from): (char, String, Option<String>)) -> Value {
    let word = match status {
        'A' => "added",
        'D' => "removed",
        'R' => "renamed",
        _ => "modified",
    };
    let mut own = json!({"sha": "0".repeat(40), "filename": path, "status": word});
    if let Some(from) = from {
        own["previous_filename"] = json!(from);
    }
    if let Some(text) = (status == 'D').then(|| state.git.attempt(&["show", &format!("{base}:{path}")]).ok()).flatten()
    {
        own["patch"] = json!(
            text.lines()
                .fold(format!("@@ -1,{} +0,0 @@", text.lines().count()), |patch, line| format!("{patch}\n-{line}"))
        );
    }
    fill(own, &[("additions deletions changes", json!(0)), ("blob_url raw_url contents_url", json!(URL))])
}

pub fn comment_url(comment: &Comment) -> String {
    format!("https://github.example/{REPOSITORY}/pull/{}#issuecomment-{}", comment.thread, comment.id)
}

pub fn comment(comment: &Comment) -> Value {
    json!({
        "id": comment.id, "node_id": "IC", "url": URL, "html_url": comment_url(comment), "issue_url": URL, "body": comment.body,
        "user": comment.author.as_deref().map(user), "author_association": "NONE",
        "created_at": comment.created_at, "updated_at": comment.edit.as_ref().map_or(comment.created_at, |edit| edit.1),
    })
}

pub fn issue(issue: &Issue) -> Value {
    let own = json!({
        "id": issue.number, "node_id": "I", "number": issue.number, "title": issue.title, "body": issue.body, "user": user(&issue.author),
        "state": if issue.open { "open" } else { "closed" }, "labels": [], "locked": false, "comments": 0, "author_association": "NONE",
        "html_url": format!("https://github.example/{REPOSITORY}/issues/{}", issue.number),
    });
    fill(
        own,
        &[
            ("url repository_url labels_url comments_url events_url", json!(URL)),
            ("assignee milestone closed_at", Value::Null),
            ("created_at updated_at", json!(TIME)),
        ],
    )
}

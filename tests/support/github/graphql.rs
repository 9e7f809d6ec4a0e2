//! Answers a query by walking its selections, so that it gives just what was asked for.

use apollo_compiler::ast::{self, Definition, Document, Selection};
use serde_json::{Map, Value, json};

use super::{
    Reply, shapes,
    state::{BOT, Pull, State},
};

struct Query<'a> {
    state: &'a State,
    document: &'a Document,
    variables: &'a Value,
}

pub fn answer(state: &mut State, body: &Value) -> Reply {
    if body["variables"].get(format!("v{}", state.largest_batch)).is_some() {
        let error = json!({"type": "RESOURCE_LIMITS_EXCEEDED", "message": "Resource limits for this query exceeded."});
        return Reply::ok(json!({"data": null, "errors": [error]}));
    }
    let document = Document::parse(body["query"].as_str().unwrap(), "query").unwrap();
    let operation = document.definitions.iter().find_map(Definition::as_operation_definition).unwrap();
    let data = Query { state, document: &document, variables: &body["variables"] }
        .select(&json!({"__typename": "Query"}), &operation.selection_set);
    if body["query"].as_str().unwrap().contains("associatedPullRequests") {
        state.lag = state.lag.saturating_sub(1);
    }
    Reply::ok(json!({"data": data}))
}

/// Here a bot's login has no `[bot]`.
fn actor(login: &str) -> Value {
    json!({"__typename": shapes::user(login)["type"], "login": login.trim_end_matches("[bot]"), "databaseId": shapes::user_id(login)})
}

fn pull(pull: &Pull) -> Value {
    json!({
        "__typename": "PullRequest", "number": pull.number, "author": actor(&pull.author), "headRefOid": pull.head, "baseRefName": pull.base,
        "isCrossRepository": pull.fork, "closed": pull.closed, "mergedAt": pull.merged_at, "mergeCommit": pull.landed.last().map(|oid| json!({"oid": oid})),
    })
}

impl Query<'_> {
    fn select(&self, value: &Value, selections: &[Selection]) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.select(item, selections)).collect(),
            Value::Object(_) => {
                let mut out = Map::new();
                self.collect(value, selections, &mut out);
                out.into()
            }
            scalar => scalar.clone(),
        }
    }

    fn collect(&self, object: &Value, selections: &[Selection], out: &mut Map<String, Value>) {
        for selection in selections {
            match selection {
                Selection::Field(field) => {
                    let value = self.select(&self.resolve(object, field), &field.selection_set);
                    out.insert(field.alias.as_ref().unwrap_or(&field.name).to_string(), value);
                }
                Selection::InlineFragment(inline)
                    if inline.type_condition.as_ref().is_some_and(|name| object["__typename"] != name.as_str()) => {}
                Selection::InlineFragment(inline) => self.collect(object, &inline.selection_set, out),
                Selection::FragmentSpread(spread) => {
                    let mut fragments = self.document.definitions.iter().filter_map(Definition::as_fragment_definition);
                    self.collect(
                        object,
                        &fragments.find(|fragment| fragment.name == spread.fragment_name).unwrap().selection_set,
                        out,
                    );
                }
            }
        }
    }

    fn argument(&self, field: &ast::Field, name: &str) -> Value {
        match field.arguments.iter().find(|argument| argument.name == name).map(|argument| &*argument.value) {
            Some(ast::Value::Variable(variable)) => self.variables[variable.as_str()].clone(),
            Some(literal) => serde_json::from_str(&literal.to_string()).unwrap(),
            None => Value::Null,
        }
    }

    fn connection(&self, field: &ast::Field, items: impl Iterator<Item = Value>) -> Value {
        let size = self.argument(field, "first").as_u64().filter(|size| *size <= 100).expect("`first` is from 1 to 100")
            as usize;
        let start: usize = self.argument(field, "after").as_str().map_or(0, |cursor| cursor.parse().unwrap());
        let mut nodes: Vec<Value> = items.skip(start).take(size + 1).collect();
        let more = nodes.len() > size;
        nodes.truncate(size);
        json!({"pageInfo": {"hasNextPage": more, "endCursor": (start + nodes.len()).to_string()}, "nodes": nodes})
    }

    fn resolve(&self, object: &Value, field: &ast::Field) -> Value {
        let state = self.state;
        let own = || &state.pulls[&object["number"].as_u64().unwrap()];
        match field.name.as_str() {
            "viewer" => json!({"__typename": "User", "login": BOT, "databaseId": shapes::user_id(BOT)}),
            "repository" => json!({"__typename": "Repository"}),
            "pullRequest" if object.get("position").is_some() => pull(own()),
            "pullRequest" => pull(&state.pulls[&self.argument(field, "number").as_u64().unwrap()]),
            "mergeQueue" => json!({"__typename": "MergeQueue"}),
            "entries" => self.connection(field, state.queue.iter().enumerate().map(|(index, (number, base, head))| json!({
                "position": index + 1, "baseCommit": {"oid": base}, "headCommit": {"oid": head}, "number": number,
            }))),
            "issue" => json!({"__typename": "Issue", "number": self.argument(field, "number")}),
            "object" => json!({"__typename": "Commit", "oid": self.argument(field, "oid")}),
            "associatedPullRequests" => self.connection(field, state.linked(object["oid"].as_str().unwrap()).into_iter().map(pull)),
            "comments" => self.connection(field, state.comments.iter().filter(|comment| object["number"] == comment.thread).map(|comment| json!({
                "fullDatabaseId": comment.id.to_string(), "url": shapes::comment_url(comment), "body": comment.body, "createdAt": comment.created_at,
                "author": comment.author.as_deref().map(actor),
                "editor": comment.edit.as_ref().map(|(by, _)| actor(by)), "lastEditedAt": comment.edit.as_ref().map(|(_, at)| at),
            }))),
            "reviews" => self.connection(field, own().reviews.iter().map(|(by, verdict, at)| json!({"author": actor(by), "state": verdict, "submittedAt": at}))),
            "files" => self.connection(field, state.git.diff(&own().base_commit, &own().head).into_iter().map(|(status, path, _)| {
                let word = [('A', "ADDED"), ('D', "DELETED"), ('R', "RENAMED")].into_iter().find(|(letter, _)| *letter == status);
                json!({"path": path, "changeType": word.map_or("MODIFIED", |(_, word)| word)})
            })),
            name => object.get(name).unwrap_or_else(|| panic!("the fake has no field {name}")).clone(),
        }
    }
}

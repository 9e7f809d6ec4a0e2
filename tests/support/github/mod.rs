//! A stateful GitHub on loopback, over a real git repository. Its URLs are those of GitHub Enterprise Server.

mod artifacts;
mod commits;
pub mod conformance;
mod deployments;
mod graphql;
mod issues;
mod pulls;
pub mod shapes;
pub mod state;
mod teams;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::{Value, json};
use state::State;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

pub const REPOSITORY: &str = "acme/infra";
pub const TOKEN: &str = "ghs_test";
/// Only this token can read teams, and it can do nothing else.
pub const TEAMS_TOKEN: &str = "ghp_teams";
const REST: &str = "/api/v3";

pub struct GitHub {
    state: Arc<Mutex<State>>,
    server: MockServer,
}

/// One request, with its answer.
#[derive(Debug, Clone)]
pub struct Exchange {
    pub method: String,
    /// Without the server's prefix.
    pub path: String,
    pub query: HashMap<String, String>,
    pub body: Value,
    pub status: u16,
    pub answer: Value,
}

pub struct Reply {
    status: u16,
    body: Value,
    headers: Vec<(&'static str, String)>,
}

pub enum Fault {
    /// Answers so, and does nothing.
    Refuse(u16, &'static [(&'static str, &'static str)]),
    /// Does the work, and answers 502.
    LoseAnswer,
    /// Something else happens first.
    Before(Box<dyn FnMut(&mut State) + Send>),
}

/// A fault for the requests whose [`Exchange::line`] holds some text.
pub struct Trap {
    pub text: String,
    pub skip: usize,
    pub times: usize,
    pub fault: Fault,
}

impl GitHub {
    pub fn start(state: State) -> Self {
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let respond = move |request: &wiremock::Request| serve(&mut shared.lock().unwrap(), request);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let server = runtime.block_on(async {
            let server = MockServer::builder().disable_request_recording().start().await;
            Mock::given(any()).respond_with(respond).mount(&server).await;
            server
        });
        Self { state, server }
    }

    pub fn url(&self) -> String {
        self.server.uri()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn trap(&self, text: &str, skip: usize, times: usize, fault: Fault) {
        self.state().traps.push(Trap { text: text.to_owned(), skip, times, fault });
    }
}

impl Exchange {
    /// `GET /repos/…`, with the body after it.
    pub fn line(&self) -> String {
        format!(
            "{} {} {}",
            self.method,
            self.path.trim_start_matches(&format!("/repos/{REPOSITORY}")),
            if self.body.is_null() { String::new() } else { self.body.to_string() }
        )
    }

    fn number(&self, name: &str, default: usize) -> usize {
        self.query.get(name).map_or(default, |value| value.parse().unwrap())
    }

    /// The page that was asked for, and whether there is another.
    fn window<T>(&self, items: Vec<T>) -> (Vec<T>, bool) {
        let size = self.number("per_page", 30).min(100);
        let end = size * self.number("page", 1);
        let more = items.len() > end;
        (items.into_iter().take(end).skip(end - size).collect(), more)
    }

    fn page<T>(&self, items: Vec<T>, shape: impl Fn(T) -> Value) -> Reply {
        let (items, more) = self.window(items);
        let link =
            format!("<https://github.example{REST}{}?page={}>; rel=\"next\"", self.path, self.number("page", 1) + 1);
        Reply {
            headers: more.then_some(("link", link)).into_iter().collect(),
            ..Reply::ok(items.into_iter().map(shape).collect())
        }
    }
}

impl Reply {
    fn ok(body: Value) -> Self {
        Self { status: 200, body, headers: Vec::new() }
    }

    fn created(body: Value) -> Self {
        Self { status: 201, ..Self::ok(body) }
    }

    fn error(status: u16, message: &str) -> Self {
        Self { status, ..Self::ok(json!({"message": message, "documentation_url": "https://docs.github.com/rest"})) }
    }
}

fn serve(state: &mut State, request: &wiremock::Request) -> ResponseTemplate {
    let path = percent_decoded(request.url.path());
    let mut exchange = Exchange {
        method: request.method.to_string(),
        path: if path == "/api/graphql" {
            "/graphql".to_owned()
        } else {
            path.strip_prefix(REST).filter(|rest| *rest != "/graphql").unwrap_or("/elsewhere").to_owned()
        },
        query: request.url.query_pairs().into_owned().collect(),
        body: serde_json::from_slice(&request.body).unwrap_or_default(),
        status: 0,
        answer: Value::Null,
    };
    let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok());
    let has_token = |token: &str| header("authorization") == Some(&format!("Bearer {token}"));
    let reply = match (has_token(TOKEN), header("x-github-api-version")) {
        (false, _) if has_token(TEAMS_TOKEN) => teams::answer(state, &exchange),
        (false, _) => Reply::error(401, "Bad credentials"),
        (true, Some("2022-11-28")) => with_traps(state, &exchange),
        (true, _) => Reply::error(400, "The API version is not the pinned one"),
    };
    let template = reply.headers.iter().fold(ResponseTemplate::new(reply.status), |template, (name, value)| {
        template.insert_header(*name, value.as_str())
    });
    let template = template.set_body_json(&reply.body);
    (exchange.status, exchange.answer) = (reply.status, reply.body);
    state.traffic.push(exchange);
    template
}

fn with_traps(state: &mut State, exchange: &Exchange) -> Reply {
    let mut traps = std::mem::take(&mut state.traps);
    let (mut refusal, mut lose) = (None, false);
    for trap in traps.iter_mut().filter(|trap| trap.times > 0 && exchange.line().contains(&trap.text)) {
        if trap.skip > 0 {
            trap.skip -= 1;
            continue;
        }
        trap.times -= 1;
        match &mut trap.fault {
            Fault::Refuse(status, headers) => {
                let message = if *status == 403 && headers.is_empty() {
                    "Resource not accessible by integration"
                } else {
                    "Not now"
                };
                refusal = Some(Reply {
                    headers: headers.iter().map(|(name, value)| (*name, (*value).to_owned())).collect(),
                    ..Reply::error(*status, message)
                });
            }
            Fault::LoseAnswer => lose = true,
            Fault::Before(act) => act(state),
        }
    }
    state.traps = traps;
    let reply = refusal.or_else(|| route(state, exchange)).unwrap_or_else(|| Reply::error(404, "Not Found"));
    if lose { Reply::error(502, "Bad Gateway") } else { reply }
}

fn route(state: &mut State, exchange: &Exchange) -> Option<Reply> {
    if exchange.path == "/graphql" {
        return Some(graphql::answer(state, &exchange.body));
    }
    let rest = exchange.path.strip_prefix(&format!("/repos/{REPOSITORY}/"))?;
    let parts: Vec<&str> = rest.split('/').collect();
    match parts[0] {
        "pulls" | "collaborators" => pulls::route(state, exchange, &parts),
        "commits" | "compare" | "git" | "contents" | "activity" => commits::route(state, exchange, &parts),
        "actions" if parts.contains(&"artifacts") => artifacts::route(state, exchange, &parts),
        "actions" => {
            Some(Reply::ok(serde_json::json!({"status": if state.runs_go_on { "in_progress" } else { "completed" }})))
        }
        "issues" => issues::route(state, exchange, &parts),
        "deployments" => deployments::route(state, exchange, &parts),
        _ => None,
    }
}

fn percent_decoded(text: &str) -> String {
    url::form_urlencoded::parse(format!("x={}", text.replace('+', "%2B").replace('&', "%26")).as_bytes())
        .next()
        .unwrap()
        .1
        .into_owned()
}

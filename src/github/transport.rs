//! Requests through octocrab, with the one retry policy.

use std::{cell::Cell, time::Duration};

use http::{HeaderMap, Method, header};
use octocrab::Octocrab;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    Error, Result,
    errors::{Remedy, Trouble},
};

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const REQUEST_LIMIT: Duration = Duration::from_secs(30);
/// The longest that one request waits for rate limits, in all.
const WAIT_LIMIT: Duration = Duration::from_mins(5);
const DOWNLOAD_LIMIT: Duration = Duration::from_mins(5);
pub const PAGE: usize = 100;
const GRAPHQL_ROUTE: &str = "/graphql";
/// All but the characters that mean nothing in a URL.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'*');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED.remove(b'/');

/// Where GitHub is, as the runner says.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub api_url: String,
    pub graphql_url: String,
    pub token: SecretString,
}

pub struct Transport {
    rest: Octocrab,
    /// octocrab puts its base before every path, and on GitHub Enterprise Server the two bases differ.
    graphql: Octocrab,
    /// octocrab gives us only text, so downloads do not use it.
    http: reqwest::Client,
    endpoint: Endpoint,
    stop: CancellationToken,
    /// A write has failed in all its attempts. Until a write succeeds again, we retry no request.
    is_down: Cell<bool>,
}

/// One request, with what to say if it fails.
#[derive(Debug, Clone)]
pub struct ApiCall {
    pub task: String,
    pub permission: &'static str,
    pub route: String,
}

pub struct Answer<T> {
    pub value: T,
    pub has_next: bool,
}

/// How one attempt failed, which decides whether there is another.
enum FailedAttempt {
    /// GitHub did nothing, and says for how long to wait.
    Limited(Duration, Trouble),
    /// GitHub may or may not have acted.
    Unclear(Duration, Trouble),
    Final(Trouble),
}

struct Response {
    status: u16,
    headers: HeaderMap,
    text: String,
}

/// An error in GitHub's words.
#[derive(Deserialize, Default)]
#[serde(default)]
struct ApiError {
    message: String,
    #[serde(rename = "type")]
    kind: String,
    /// What exactly is wrong with a request that GitHub calls invalid. Each is a text or an object.
    errors: Vec<Value>,
}

impl ApiError {
    /// The message, followed by each of the errors.
    fn into_text(self) -> String {
        let describe = |error: &Value| match error.as_str().or(error["message"].as_str()) {
            Some(text) => text.to_owned(),
            None => ["resource", "field", "code"].map(|key| error[key].as_str().unwrap_or_default()).join(" "),
        };
        let details: Vec<String> = self.errors.iter().map(describe).collect();
        if details.is_empty() { self.message } else { format!("{}: {}", self.message, details.join("; ")) }
    }
}

impl Transport {
    pub fn new(endpoint: &Endpoint, stop: CancellationToken) -> Result<Self, BadEndpoint> {
        let token = endpoint.token.expose_secret();
        // octocrab panics on a token that is no header value.
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(BadEndpoint::Token);
        }
        let http = https_client()?;
        let graphql_base = endpoint.graphql_url.trim_end_matches('/').trim_end_matches("/graphql");
        Ok(Self {
            rest: octocrab_at(endpoint.api_url.trim_end_matches('/'), "GITHUB_API_URL", token, &http)?,
            graphql: octocrab_at(graphql_base, "GITHUB_GRAPHQL_URL", token, &http)?,
            http,
            endpoint: endpoint.clone(),
            stop,
            is_down: Cell::new(false),
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, call: &ApiCall) -> Result<T> {
        Ok(self.retry(Method::GET, call, None, async || Ok(None)).await?.value)
    }

    pub async fn page<T: DeserializeOwned>(&self, call: &ApiCall, page: usize) -> Result<Answer<T>> {
        self.page_of_size(call, PAGE, page).await
    }

    pub async fn page_of_size<T: DeserializeOwned>(
        &self,
        call: &ApiCall,
        size: usize,
        page: usize,
    ) -> Result<Answer<T>> {
        let separator = if call.route.contains('?') { '&' } else { '?' };
        let route = format!("{}{separator}per_page={size}&page={page}", call.route);
        self.retry(Method::GET, &ApiCall { route, ..call.clone() }, None, async || Ok(None)).await
    }

    /// Reads up to `most` pages of a list.
    pub async fn list<T: DeserializeOwned>(&self, call: &ApiCall, most: usize) -> Result<Answer<Vec<T>>> {
        let mut all = Answer { value: Vec::new(), has_next: true };
        for page in 1..=most {
            let answer: Answer<Vec<T>> = self.page(call, page).await?;
            all.value.extend(answer.value);
            all.has_next = answer.has_next;
            if !all.has_next {
                break;
            }
        }
        Ok(all)
    }

    /// GitHub redirects a download to another host. reqwest follows, and drops the token when the origin changes.
    pub async fn download(&self, call: &ApiCall, most_bytes: usize) -> Result<Vec<u8>> {
        let failed = |trouble| Error { task: call.task.clone(), trouble };
        // The address of the redirect is signed, so it must stay out of the error.
        let unreachable = |error: reqwest::Error| failed(Trouble::Unreachable(innermost_cause(&error.without_url())));
        let request = self
            .http
            .get(format!("{}{}", self.endpoint.api_url.trim_end_matches('/'), call.route))
            .bearer_auth(self.endpoint.token.expose_secret())
            .header(header::USER_AGENT, "sluiceway")
            .header("x-github-api-version", "2022-11-28")
            .timeout(DOWNLOAD_LIMIT);
        let mut response = request.send().await.map_err(unreachable)?;
        let status = response.status().as_u16();
        if !response.status().is_success() {
            let remedy = if status == 403 { Remedy::GrantPermission(call.permission) } else { Remedy::RunAgain };
            return Err(failed(Trouble::Refused { status, message: String::new(), remedy }));
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > most_bytes {
                return Err(failed(Trouble::UnexpectedAnswer));
            }
        }
        Ok(bytes)
    }

    pub async fn patch<T: DeserializeOwned>(&self, call: &ApiCall, body: &Value) -> Result<T> {
        Ok(self.retry(Method::PATCH, call, Some(body), async || Ok(None)).await?.value)
    }

    /// If an attempt gets no clear answer, we call `find_created` before we retry, so that nothing is created twice.
    pub async fn post<T: DeserializeOwned>(
        &self,
        call: &ApiCall,
        body: &Value,
        find_created: impl AsyncFn() -> Result<Option<T>>,
    ) -> Result<T> {
        let answer = self.retry(Method::POST, call, Some(body), find_created).await;
        self.is_down.set(answer.as_ref().is_err_and(Error::is_outage));
        Ok(answer?.value)
    }

    /// A query changes nothing, so it is sent again like any read.
    pub async fn query<T: DeserializeOwned>(
        &self,
        task: &str,
        permission: &'static str,
        query: &str,
        variables: Value,
    ) -> Result<T> {
        #[derive(Deserialize)]
        struct Data<T> {
            data: T,
        }
        let call = ApiCall { task: task.to_owned(), permission, route: GRAPHQL_ROUTE.to_owned() };
        let body = json!({"query": query, "variables": variables});
        let answer: Answer<Data<T>> = self.retry(Method::POST, &call, Some(&body), async || Ok(None)).await?;
        Ok(answer.value.data)
    }

    /// Sends the request, and tries again with growing pauses while the failure may be temporary.
    async fn retry<T: DeserializeOwned>(
        &self,
        method: Method,
        call: &ApiCall,
        body: Option<&Value>,
        find_created: impl AsyncFn() -> Result<Option<T>>,
    ) -> Result<Answer<T>> {
        let (mut attempt, mut waited) = (0, Duration::ZERO);
        loop {
            let backoff = FIRST_PAUSE * 2_u32.pow(attempt);
            attempt += 1;
            let answer = self.send(&method, call, body).await.and_then(|response| response.read(call));
            let may_have_acted = matches!(answer, Err(FailedAttempt::Unclear(..)));
            let (pause, trouble) = match answer {
                Ok(answer) => return Ok(answer),
                Err(FailedAttempt::Final(trouble)) => return Err(Error { task: call.task.clone(), trouble }),
                Err(FailedAttempt::Limited(asked, trouble) | FailedAttempt::Unclear(asked, trouble)) => {
                    (asked.max(backoff), trouble)
                }
            };
            tracing::debug!(route = call.route, attempt, ?pause, "GitHub did not take the request");
            waited = waited.saturating_add(pause);
            let tries_again =
                attempt < ATTEMPTS && !self.is_down.get() && waited <= WAIT_LIMIT && self.wait(pause).await;
            if may_have_acted && let Some(value) = find_created().await? {
                return Ok(Answer { value, has_next: false });
            }
            if !tries_again {
                return Err(Error { task: call.task.clone(), trouble });
            }
        }
    }

    /// Gives false if the job is cancelled meanwhile.
    async fn wait(&self, pause: Duration) -> bool {
        self.stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_some()
    }

    async fn send(&self, method: &Method, call: &ApiCall, body: Option<&Value>) -> Result<Response, FailedAttempt> {
        tracing::debug!(%method, route = call.route, "asking GitHub");
        let client = if call.route == GRAPHQL_ROUTE { &self.graphql } else { &self.rest };
        let exchange = async {
            let request = client.build_request(http::Request::builder().method(method).uri(&call.route), body)?;
            let response = client.execute(request).await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok::<_, octocrab::Error>(Response { status, headers, text: client.body_to_string(response).await? })
        };
        let trouble = match tokio::time::timeout(REQUEST_LIMIT, exchange).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => Trouble::Unreachable(innermost_cause(&error)),
            Err(_) => Trouble::Silent(REQUEST_LIMIT.as_secs()),
        };
        Err(FailedAttempt::Unclear(Duration::ZERO, trouble))
    }
}

impl Response {
    fn read<T: DeserializeOwned>(self, call: &ApiCall) -> Result<Answer<T>, FailedAttempt> {
        let error = match self.status {
            200..300 if call.route == GRAPHQL_ROUTE => graphql_error(&self.text),
            200..300 => None,
            _ => Some(serde_json::from_str(&self.text).unwrap_or_default()),
        };
        if let Some(error) = error {
            return Err(self.classify(error, call.permission));
        }
        let has_next = header_text(&self.headers, "link").is_some_and(|link| link.contains("rel=\"next\""));
        match serde_json::from_str(&self.text) {
            Ok(value) => Ok(Answer { value, has_next }),
            Err(_) => Err(FailedAttempt::Unclear(Duration::ZERO, Trouble::UnexpectedAnswer)),
        }
    }

    fn classify(&self, error: ApiError, permission: &'static str) -> FailedAttempt {
        let (kind, message) = (error.kind.clone(), error.into_text());
        let (status, pause) = (self.status, rate_limit_pause(&self.headers));
        let is_rate_limit = status == 429
            || (status == 403 && pause.is_some())
            || kind == "RATE_LIMITED"
            || message.to_ascii_lowercase().contains("rate limit");
        let is_forbidden = matches!(status, 403 | 404) || kind == "FORBIDDEN";
        let refused = |remedy| Trouble::Refused { status, message, remedy };
        match status {
            500.. => FailedAttempt::Unclear(pause.unwrap_or_default(), refused(Remedy::RunAgain)),
            _ if is_rate_limit => {
                FailedAttempt::Limited(pause.unwrap_or(Duration::from_mins(1)), refused(Remedy::WaitForRateLimit))
            }
            _ if matches!(&*kind, "RESOURCE_LIMITS_EXCEEDED" | "MAX_NODE_LIMIT_EXCEEDED") => {
                FailedAttempt::Final(refused(Remedy::AskForLess))
            }
            401 => FailedAttempt::Final(refused(Remedy::CheckToken)),
            _ if is_forbidden => FailedAttempt::Final(refused(Remedy::GrantPermission(permission))),
            // GraphQL reports its own time-outs as errors without a type.
            200..300 if kind.is_empty() => FailedAttempt::Unclear(Duration::ZERO, refused(Remedy::RunAgain)),
            _ => FailedAttempt::Final(refused(Remedy::Unknown)),
        }
    }
}

fn https_client() -> Result<reqwest::Client, BadEndpoint> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without a large C library")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder().connect_timeout(REQUEST_LIMIT / 3).tls_certs_merge(extra_roots()?);
    builder.build().map_err(|error| BadEndpoint::NoClient(innermost_cause(&error)))
}

/// `variable` is the runner's variable that `base` came from.
fn octocrab_at(
    base: &str,
    variable: &'static str,
    token: &str,
    http: &reqwest::Client,
) -> Result<Octocrab, BadEndpoint> {
    if !url::Url::parse(base).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return Err(BadEndpoint::NoUrl(variable));
    }
    Octocrab::builder()
        .base_uri(base)
        .map_err(|_| BadEndpoint::NoUrl(variable))?
        .personal_token(token.to_owned())
        .add_header(header::ACCEPT, "application/vnd.github+json".to_owned())
        .build_with_reqwest(http.clone())
        .map_err(|error| BadEndpoint::Other(innermost_cause(&error)))
}

fn graphql_error(text: &str) -> Option<ApiError> {
    #[derive(Deserialize)]
    struct Errors {
        errors: Vec<ApiError>,
    }
    serde_json::from_str::<Errors>(text).ok()?.errors.into_iter().next()
}

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn rate_limit_pause(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header_text(headers, name)?.trim().parse::<u64>().ok();
    let until_reset = || {
        let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
        Some(reset.saturating_sub(jiff::Timestamp::now().as_second().unsigned_abs()).saturating_add(1))
    };
    number("retry-after").or_else(until_reset).map(Duration::from_secs)
}

/// Reads the private CAs that a self-hosted runner names in `NODE_EXTRA_CA_CERTS`. They add to the system's roots.
fn extra_roots() -> Result<Vec<reqwest::Certificate>, BadEndpoint> {
    // The variable often names a file of the host that the container lacks, so a missing file is not an error.
    let Some(Ok(pem)) = std::env::var_os("NODE_EXTRA_CA_CERTS").map(std::fs::read) else { return Ok(Vec::new()) };
    reqwest::Certificate::from_pem_bundle(&pem).map_err(|_| BadEndpoint::ExtraCertificates)
}

/// Gives the deepest cause, because the text of octocrab's own error is a single word or a backtrace.
fn innermost_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    innermost.to_string().lines().next().unwrap_or_default().to_owned()
}

/// Text as one value of a query string.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// A branch or a file as part of a path.
pub fn encoded_path(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED_IN_PATH).to_string()
}

/// Why no request can be made at all.
#[derive(Debug, thiserror::Error)]
pub enum BadEndpoint {
    #[error("The `github-token` input holds characters that no token has. Pass the token alone.")]
    Token,
    #[error("No HTTPS client could be set up: {0}. Check `SSL_CERT_FILE`.")]
    NoClient(String),
    #[error("`{0}` is not a URL.")]
    NoUrl(&'static str),
    #[error("`NODE_EXTRA_CA_CERTS` does not name a PEM file of certificates.")]
    ExtraCertificates,
    #[error("{0}")]
    Other(String),
}

//! Requests through octocrab, with the one retry policy.

use std::time::Duration;

use http::{HeaderMap, Method, header};
use octocrab::Octocrab;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Error, Result};
use crate::core::text;

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const REQUEST_LIMIT: Duration = Duration::from_secs(30);
/// The longest that one request waits for rate limits, in all.
const WAIT_LIMIT: Duration = Duration::from_mins(5);
pub const PAGE: usize = 100;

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
    stop: CancellationToken,
}

/// One request. `what` follows the words "Could not".
#[derive(Debug, Clone, Copy)]
pub struct ApiCall<'a> {
    pub what: &'a str,
    pub permission: &'static str,
    pub route: &'a str,
}

pub struct Answer<T> {
    pub value: T,
    pub has_next: bool,
}

/// Why one attempt failed.
enum Fault {
    /// GitHub did nothing, and says for how long to wait.
    Limited(Duration, Error),
    /// GitHub may or may not have acted.
    Unclear(Option<Duration>, Error),
    Final(Error),
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Complaint {
    message: String,
    #[serde(rename = "type")]
    kind: String,
}

impl Transport {
    /// The error says which setting is wrong.
    pub fn new(endpoint: &Endpoint, stop: CancellationToken) -> std::result::Result<Self, String> {
        // octocrab panics on a token that is no header value.
        if !endpoint.token.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("The `github-token` input holds characters that no token has. Pass the token alone.".to_owned());
        }
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without a large C library")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = reqwest::Client::builder().connect_timeout(REQUEST_LIMIT / 3).tls_certs_merge(extra_roots()?);
        let http = builder
            .build()
            .map_err(|error| format!("No HTTPS client could be set up: {}. Check `SSL_CERT_FILE`.", causes(&error)))?;
        let client = |base: &str, variable: &str| {
            let valid = url::Url::parse(base).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
            let builder = Octocrab::builder()
                .base_uri(base)
                .ok()
                .filter(|_| valid)
                .ok_or(format!("`{variable}` is not a URL."))?;
            let builder = builder.personal_token(endpoint.token.expose_secret().to_owned());
            let builder = builder.add_header(header::ACCEPT, "application/vnd.github+json".to_owned());
            builder.build_with_reqwest(http.clone()).map_err(|error| causes(&error))
        };
        let graphql_base = endpoint.graphql_url.trim_end_matches('/').trim_end_matches("/graphql");
        Ok(Self {
            rest: client(endpoint.api_url.trim_end_matches('/'), "GITHUB_API_URL")?,
            graphql: client(graphql_base, "GITHUB_GRAPHQL_URL")?,
            stop,
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, call: ApiCall<'_>) -> Result<T> {
        Ok(self.repeat(&self.rest, Method::GET, call, None, async || Ok(None)).await?.value)
    }

    pub async fn page<T: DeserializeOwned>(&self, call: ApiCall<'_>, page: usize) -> Result<Answer<T>> {
        let glue = if call.route.contains('?') { '&' } else { '?' };
        let route = format!("{}{glue}per_page={PAGE}&page={page}", call.route);
        self.repeat(&self.rest, Method::GET, ApiCall { route: &route, ..call }, None, async || Ok(None)).await
    }

    /// Up to `most` pages of a list.
    pub async fn list<T: DeserializeOwned>(&self, call: ApiCall<'_>, most: usize) -> Result<Answer<Vec<T>>> {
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

    pub async fn patch<T: DeserializeOwned>(&self, call: ApiCall<'_>, body: &Value) -> Result<T> {
        Ok(self.repeat(&self.rest, Method::PATCH, call, Some(body), async || Ok(None)).await?.value)
    }

    /// After an unclear answer, `look` says whether the thing was made after all.
    pub async fn post<T: DeserializeOwned>(
        &self,
        call: ApiCall<'_>,
        body: &Value,
        look: impl AsyncFn() -> Result<Option<T>>,
    ) -> Result<T> {
        Ok(self.repeat(&self.rest, Method::POST, call, Some(body), look).await?.value)
    }

    /// A query changes nothing, so it is sent again like any read.
    pub async fn query<T: DeserializeOwned>(
        &self,
        what: &str,
        permission: &'static str,
        query: &str,
        variables: Value,
    ) -> Result<T> {
        #[derive(Deserialize)]
        struct Data<T> {
            data: T,
        }
        let (call, body) =
            (ApiCall { what, permission, route: "/graphql" }, json!({"query": query, "variables": variables}));
        let answer: Answer<Data<T>> =
            self.repeat(&self.graphql, Method::POST, call, Some(&body), async || Ok(None)).await?;
        Ok(answer.value.data)
    }

    async fn repeat<T: DeserializeOwned>(
        &self,
        client: &Octocrab,
        method: Method,
        call: ApiCall<'_>,
        body: Option<&Value>,
        look: impl AsyncFn() -> Result<Option<T>>,
    ) -> Result<Answer<T>> {
        let (mut attempt, mut waited) = (0, Duration::ZERO);
        loop {
            let backoff = FIRST_PAUSE * 2_u32.pow(attempt);
            attempt += 1;
            let (pause, unclear, error) = match send(client, &method, call, body).await {
                Ok(answer) => return Ok(answer),
                Err(Fault::Final(error)) => return Err(error),
                Err(Fault::Limited(pause, error)) => (pause.max(backoff), false, error),
                Err(Fault::Unclear(pause, error)) => (pause.unwrap_or_default().max(backoff), true, error),
            };
            tracing::debug!(route = call.route, attempt, ?pause, "GitHub did not take the request");
            waited = waited.saturating_add(pause);
            let again = attempt < ATTEMPTS
                && waited <= WAIT_LIMIT
                && self.stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_some();
            if unclear && let Some(value) = look().await? {
                return Ok(Answer { value, has_next: false });
            }
            if !again {
                return Err(error);
            }
        }
    }
}

async fn send<T: DeserializeOwned>(
    client: &Octocrab,
    method: &Method,
    call: ApiCall<'_>,
    body: Option<&Value>,
) -> std::result::Result<Answer<T>, Fault> {
    tracing::debug!(%method, route = call.route, "asking GitHub");
    let error = |status: Option<u16>, why: String| Error { status, message: format!("Could not {}: {why}", call.what) };
    let exchange = async {
        let request = client.build_request(http::Request::builder().method(method).uri(call.route), body)?;
        let response = client.execute(request).await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok::<_, octocrab::Error>((status, headers, client.body_to_string(response).await?))
    };
    let unreached = |why: String| {
        Fault::Unclear(
            None,
            error(None, format!("{why}. Check the runner's network, its proxy and its CA certificates.")),
        )
    };
    let (status, headers, text) = match tokio::time::timeout(REQUEST_LIMIT, exchange).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(cause)) => return Err(unreached(causes(&cause))),
        Err(_) => return Err(unreached(format!("GitHub gave no answer in {} seconds", REQUEST_LIMIT.as_secs()))),
    };

    let complaint = match status {
        200..300 if call.route == "/graphql" => graphql_complaint(&text),
        200..300 => None,
        _ => Some(serde_json::from_str(&text).unwrap_or_default()),
    };
    let Some(Complaint { message, kind }) = complaint else {
        let has_next = header_text(&headers, "link").is_some_and(|link| link.contains("rel=\"next\""));
        let value = serde_json::from_str(&text).map_err(|_| {
            Fault::Unclear(None, error(None, "GitHub's answer is not what its API describes.".to_owned()))
        })?;
        return Ok(Answer { value, has_next });
    };
    let said = format!(
        "GitHub answered {status} ({})",
        text::shorten(if message.is_empty() { "no reason given" } else { &message }, 200)
    );
    let error = |fix: &str| error(Some(status), format!("{said}. {fix}"));
    let limited = status == 429 || kind == "RATE_LIMITED" || message.to_ascii_lowercase().contains("rate limit");
    Err(match (status, rate_limit_pause(&headers)) {
        (500.., pause) => Fault::Unclear(pause, error("Run this job again.")),
        (_, pause) if limited || (status == 403 && pause.is_some()) => Fault::Limited(
            pause.unwrap_or(Duration::from_mins(1)),
            error("The token's rate limit is used up. Run this job again later."),
        ),
        (401, _) => Fault::Final(error("The `github-token` input is wrong or has expired.")),
        _ if matches!(status, 403 | 404) || kind == "FORBIDDEN" => {
            Fault::Final(error(&format!("Check that the job's `permissions` include `{}`.", call.permission)))
        }
        // GraphQL reports its own time-outs as errors without a type.
        (200..300, _) if kind.is_empty() => Fault::Unclear(None, error("Run this job again.")),
        _ => Fault::Final(error("")),
    })
}

fn graphql_complaint(text: &str) -> Option<Complaint> {
    #[derive(Deserialize)]
    struct Errors {
        errors: Vec<Complaint>,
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

/// The variable by which a self-hosted runner is told of a private CA. Unlike `SSL_CERT_FILE`, it adds to the system's roots.
fn extra_roots() -> std::result::Result<Vec<reqwest::Certificate>, String> {
    // It often names a file of the host, which a container does not have.
    let Some(Ok(pem)) = std::env::var_os("NODE_EXTRA_CA_CERTS").map(std::fs::read) else { return Ok(Vec::new()) };
    reqwest::Certificate::from_pem_bundle(&pem)
        .map_err(|_| "`NODE_EXTRA_CA_CERTS` does not name a PEM file of certificates.".to_owned())
}

/// The innermost cause. octocrab's own text is a single word, or a backtrace.
fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    innermost.to_string().lines().next().unwrap_or_default().to_owned()
}

/// Text as one value of a query string.
pub fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

/// A branch or a file as part of a path.
pub fn encoded_path(text: &str) -> String {
    encoded(text).replace("%2F", "/")
}

//! Finds the repository on GitHub, and the token for it.

use url::Url;

use super::errors::BadArguments;
use crate::error::Error;
use crate::exec::{git::Git, signals};
use crate::github::{Client, Endpoint, Transport};

const GITHUB_COM: &str = "github.com";

pub fn client(git: &Git) -> Result<Client, Error> {
    let token = variable("GH_TOKEN").or_else(|| variable("GITHUB_TOKEN")).ok_or(BadArguments::NoToken)?;
    let chosen_host = variable("GH_HOST").unwrap_or_else(|| GITHUB_COM.to_owned());
    let (host, repository) = match variable("GITHUB_REPOSITORY") {
        Some(repository) => (chosen_host.clone(), repository),
        None => git.origin_url().as_deref().and_then(host_and_repository).ok_or(BadArguments::NoRepository)?,
    };
    let api_url = match variable("GITHUB_API_URL") {
        Some(url) => url,
        None if host == GITHUB_COM => "https://api.github.com".to_owned(),
        None if host == chosen_host => format!("https://{host}/api/v3"),
        // A checkout's remote must not decide where the token goes.
        None => return Err(BadArguments::OtherHost(host).into()),
    };
    let graphql_url =
        variable("GITHUB_GRAPHQL_URL").unwrap_or_else(|| format!("{}/graphql", api_url.trim_end_matches("/v3")));
    let transport = Transport::new(&Endpoint { token: token.into(), api_url, graphql_url }, signals::stop_token()?);
    Ok(Client::new(transport.map_err(|why| Error::Usage(why.to_string()))?, &repository, None))
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Reads `https://github.com/acme/infra.git` and `git@github.com:acme/infra.git`.
fn host_and_repository(remote: &str) -> Option<(String, String)> {
    let with_scheme =
        if remote.contains("://") { remote.to_owned() } else { format!("ssh://{}", remote.replacen(':', "/", 1)) };
    let url = Url::parse(&with_scheme).ok()?;
    let repository = url.path().trim_matches('/').trim_end_matches(".git");
    (repository.matches('/').count() == 1).then_some((url.host_str()?.to_ascii_lowercase(), repository.to_owned()))
}

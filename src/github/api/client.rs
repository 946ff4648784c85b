//! The REST client and its retry policy.

mod graphql;
mod pagination;
mod transport;

use std::time::Duration;

use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use http::{HeaderMap, Method, StatusCode};
use itertools::Itertools;
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

pub use transport::get_header;
pub(super) use transport::{MAX_REDIRECTS, is_parse_error};

use self::transport::Response;
use super::error::Error;
use super::token::Token;

pub(crate) const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
/// The delay doubles with each retry.
pub(super) const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(FIRST_RETRY_DELAY).with_max_times(3);
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);
/// An hourly limit can take most of an hour to reset, and a waiting job costs runner time.
const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(300);
/// GitHub's documented wait for a rate limit response that specifies none.
pub(super) const DEFAULT_RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);
const ESCAPED_IN_REF: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

/// Percent-encodes a branch name or a file path.
pub(crate) fn encode_url_path(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED_IN_REF).to_string()
}

/// The REST API of github.com, a `ghe.com` tenant or an Enterprise Server.
pub fn derive_api_url(server_url: &str) -> String {
    let server_url = server_url.trim_end_matches('/');
    match server_url.strip_prefix("https://") {
        Some(host) if host == "github.com" || host.ends_with(".ghe.com") => {
            format!("https://api.{host}")
        }
        _ => format!("{server_url}/api/v3"),
    }
}

#[derive(Clone)]
pub struct Client {
    octocrab: Octocrab,
    api_url: Url,
    token: Token,
    /// A rate limit that ends later than this is an error.
    pub(super) max_rate_limit_wait: Duration,
    /// The id or client id of the App that it acts for, if any.
    pub(crate) app_id: Option<Value>,
}

impl Client {
    /// Must be called inside a tokio runtime.
    pub fn new(api_url: &str, token: &Token) -> anyhow::Result<Self> {
        let describe_invalid_url = || format!("{api_url} is not the URL of an API");
        let octocrab = Octocrab::builder()
            .base_uri(api_url)
            .ok()
            .with_context(describe_invalid_url)?
            // octocrab's own policy resends writes after a 5xx, which duplicates reviews.
            .add_retry_config(RetryConfig::None)
            .set_connect_timeout(Some(TIMEOUT))
            .set_read_timeout(Some(TIMEOUT))
            .set_write_timeout(Some(TIMEOUT))
            .build()?;
        let api_url = Url::parse(api_url).ok().with_context(describe_invalid_url)?;
        Ok(Self {
            octocrab,
            api_url,
            token: token.clone(),
            max_rate_limit_wait: MAX_RATE_LIMIT_WAIT,
            app_id: None,
        })
    }

    /// Shares the connection pool with `self`.
    pub(super) fn with_token(&self, token: Token) -> Self {
        Self { token, ..self.clone() }
    }

    pub fn get_token(&self) -> &Token {
        &self.token
    }

    pub(crate) async fn get_json<T: DeserializeOwned>(&self, route: &str) -> Result<T, Error> {
        self.send_with_retries(Method::GET, route, None, RetryPolicy::Always).await?.parse_json()
    }

    /// Returns `None` for 404, and for the 409 of an empty repository.
    pub(super) async fn get_optional<T: DeserializeOwned>(
        &self,
        route: &str,
    ) -> Result<Option<T>, Error> {
        match self.get_json(route).await {
            Err(Error::Forbidden(StatusCode::NOT_FOUND, _)) => Ok(None),
            Err(Error::Rejected(StatusCode::CONFLICT, _)) => Ok(None),
            result => result.map(Some),
        }
    }

    /// A write that is safe to retry.
    pub(crate) async fn send_idempotent<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Option<&Value>,
    ) -> Result<T, Error> {
        self.send_with_retries(method, route, body, RetryPolicy::Always).await?.parse_json()
    }

    pub(crate) async fn patch_resource(&self, route: &str, body: &Value) -> Result<(), Error> {
        self.send_idempotent::<IgnoredAny>(Method::PATCH, route, Some(body)).await.map(drop)
    }

    /// Whether one request for `route` gets a 5xx or no response.
    pub(crate) async fn is_unavailable(&self, route: &str) -> bool {
        matches!(self.send_request(&Method::GET, route, None, 1).await, Err(Error::Unavailable(_)))
    }

    /// Sends once, without waiting, even for a rate limit.
    pub(crate) async fn send_without_retry<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Option<&Value>,
    ) -> Result<T, Error> {
        self.send_request(&method, route, body, 1).await?.parse_json()
    }

    /// GitHub can return 502 for a request that it has applied, so `find_existing` checks for the
    /// resource before each retry.
    pub(crate) async fn create_once<T: DeserializeOwned, FindFuture>(
        &self,
        route: &str,
        body: &Value,
        find_existing: impl Fn() -> FindFuture,
    ) -> Result<T, Error>
    where
        FindFuture: Future<Output = Result<Option<T>, Error>>,
    {
        let mut last_reason = String::new();
        for delay in BACKOFF.with_min_delay(2 * FIRST_RETRY_DELAY).with_max_times(4).build() {
            match self.send_with_retries(Method::POST, route, Some(body), RetryPolicy::Never).await
            {
                Err(Error::Unavailable(reason)) => last_reason = reason,
                response => return response?.parse_json(),
            }
            tokio::time::sleep(delay).await;
            if let Some(existing) = find_existing().await? {
                return Ok(existing);
            }
        }
        Err(Error::Unavailable(last_reason))
    }

    async fn send_with_retries(
        &self,
        method: Method,
        route: &str,
        body: Option<&Value>,
        retry: RetryPolicy,
    ) -> Result<Response, Error> {
        let mut attempt = 0;
        let send_attempt = || {
            attempt += 1;
            self.send_request(&method, route, body, attempt)
        };
        let select_delay = |error: &Error, delay: Option<Duration>| match *error {
            Error::RateLimited(wait) if wait <= self.max_rate_limit_wait => delay.and(Some(wait)),
            Error::Unavailable(_) if retry == RetryPolicy::Always => delay,
            Error::BadToken if self.token.is_propagating() => delay,
            _ => None,
        };
        send_attempt.retry(BACKOFF).adjust(select_delay).await
    }

    async fn send_request(
        &self,
        method: &Method,
        route: &str,
        body: Option<&Value>,
        attempt: u32,
    ) -> Result<Response, Error> {
        let response = self.follow_redirects(method, route, body).await?;
        if response.status.is_success() {
            Ok(response)
        } else {
            Err(classify_error_response(&response, attempt))
        }
    }
}

/// Whether a request may be retried when its response is lost.
#[derive(Clone, Copy, PartialEq)]
enum RetryPolicy {
    Always,
    Never,
}

fn classify_error_response(response: &Response, attempt: u32) -> Error {
    let status = response.status;
    // `errors` holds strings or objects, and a proxy's response is not JSON at all.
    let body: Value = response.parse_json().unwrap_or_default();
    let details = body["errors"].as_array().into_iter().flatten();
    let messages =
        details.chain([&body]).filter_map(|detail| detail.as_str().or(detail["message"].as_str()));
    let reason = [status.as_str()].into_iter().chain(messages).join(": ");
    if let Some(wait) = compute_rate_limit_wait(status, &response.headers, &reason, attempt) {
        return Error::RateLimited(wait);
    }
    match status.as_u16() {
        401 => Error::BadToken,
        403 | 404 => Error::Forbidden(status, reason),
        500.. => Error::Unavailable(reason),
        _ => Error::Rejected(status, reason),
    }
}

fn compute_rate_limit_wait(
    status: StatusCode,
    headers: &HeaderMap,
    reason: &str,
    attempt: u32,
) -> Option<Duration> {
    let backoff_factor: u32 = 1 << (attempt - 1);
    let parse_seconds = |name| get_header(headers, name)?.parse().ok().map(Duration::from_secs);
    let compute_time_to_reset = || {
        let now = jiff::Timestamp::now().as_duration().unsigned_abs();
        let reset = parse_seconds("x-ratelimit-reset")?;
        let is_exhausted = get_header(headers, "x-ratelimit-remaining") == Some("0");
        is_exhausted.then(|| reset.saturating_sub(now).max(FIRST_RETRY_DELAY * backoff_factor))
    };
    let header_wait = matches!(status.as_u16(), 403 | 429)
        .then(|| parse_seconds("retry-after").or_else(compute_time_to_reset))
        .flatten();
    // A secondary limit may show in nothing but the message.
    let is_limited = status == StatusCode::TOO_MANY_REQUESTS
        || reason.to_lowercase().contains("rate limit")
        || reason.contains("too quickly");
    header_wait.or_else(|| is_limited.then(|| DEFAULT_RATE_LIMIT_WAIT * backoff_factor))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_url_is_derived_for_each_host_type() {
        assert_eq!(derive_api_url("https://github.com/"), "https://api.github.com");
        assert_eq!(derive_api_url("https://acme.ghe.com"), "https://api.acme.ghe.com");
        assert_eq!(derive_api_url("https://git.example"), "https://git.example/api/v3");
    }

    #[test]
    fn a_secondary_limit_without_headers_waits_a_minute_and_backs_off() {
        let compute_wait = |reason, attempt| {
            compute_rate_limit_wait(StatusCode::FORBIDDEN, &HeaderMap::new(), reason, attempt)
                .map(|wait| wait.as_secs())
        };
        assert_eq!(compute_wait("You have exceeded a secondary rate limit.", 1), Some(60));
        assert_eq!(compute_wait("You have exceeded a secondary rate limit.", 2), Some(120));
        assert_eq!(compute_wait("Resource not accessible by integration", 1), None);
    }
}

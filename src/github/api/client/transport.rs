//! One HTTP exchange with the API, bounded in time, size and redirects.

use std::time::Duration;

use futures_util::TryStreamExt;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Client;
use crate::github::api::error::Error;

/// The read timeout restarts with every byte, so it does not bound a slow response.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(180);
const MAX_RESPONSE_BYTES: usize = 64 << 20;
pub const MAX_REDIRECTS: usize = 5;

pub(super) struct Response {
    /// `METHOD path` of the request.
    request_line: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Vec<u8>,
}

impl Response {
    pub fn parse_json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(if self.body.is_empty() { b"null" } else { &self.body }).map_err(
            |error| {
                let content_type = get_header(&self.headers, "content-type").unwrap_or("missing");
                self.to_error(&format!(
                    "cannot parse the body (content type {content_type}): {error}"
                ))
            },
        )
    }

    pub fn to_error(&self, reason: &str) -> Error {
        let (request_line, status) = (&self.request_line, self.status.as_u16());
        Error::InvalidResponse(format!("{request_line}, status {status}: {reason}"))
    }
}

impl Client {
    /// Follows redirects, which GitHub sends for a renamed repository, only within the API's origin.
    /// octocrab's `follow-redirect` feature must stay off: it drops the token for the first request
    /// to another origin, but sends it again if that origin redirects to itself.
    pub(super) async fn follow_redirects(
        &self,
        method: &Method,
        route: &str,
        body: Option<&Value>,
    ) -> Result<Response, Error> {
        let mut route = route.to_owned();
        let mut redirect_count = 0;
        loop {
            let exchange = self.execute_request(method, &route, body);
            let response =
                tokio::time::timeout(EXCHANGE_TIMEOUT, exchange).await.map_err(|_| {
                    Error::Unavailable(format!("timed out after {} s", EXCHANGE_TIMEOUT.as_secs()))
                })??;
            if !response.status.is_redirection() {
                return Ok(response);
            }
            if redirect_count == MAX_REDIRECTS {
                return Err(response.to_error(&format!("more than {MAX_REDIRECTS} redirects")));
            }
            route = self.resolve_redirect(method, &response)?;
            redirect_count += 1;
        }
    }

    fn resolve_redirect(&self, method: &Method, response: &Response) -> Result<String, Error> {
        if method != Method::GET && !matches!(response.status.as_u16(), 307 | 308) {
            return Err(response.to_error("the redirect does not preserve the method"));
        }
        let target = get_header(&response.headers, "location")
            .and_then(|location| self.api_url.join(location).ok())
            .ok_or_else(|| response.to_error("the redirect has no valid Location header"))?;
        if target.origin() != self.api_url.origin() {
            let origin = target.origin().ascii_serialization();
            return Err(response.to_error(&format!("cannot redirect to another origin, {origin}")));
        }
        Ok(target
            .query()
            .map_or(target.path().to_owned(), |query| format!("{}?{query}", target.path())))
    }

    async fn execute_request(
        &self,
        method: &Method,
        route: &str,
        body: Option<&Value>,
    ) -> Result<Response, Error> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", self.token.secret))
            .map_err(|_| Error::BadToken)?;
        bearer.set_sensitive(true);
        let request_line = format!("{method} {}", route.split('?').next().unwrap_or(route));
        let classify_error = |error| classify_transport_error(&request_line, error);
        let request = Request::builder().method(method).uri(route).header(AUTHORIZATION, bearer);
        let request = self
            .octocrab
            .build_request(request, body)
            .map_err(|error| classify_error(error.into()))?;
        let raw_response =
            self.octocrab.execute(request).await.map_err(|error| classify_error(error.into()))?;
        let (parts, body) = raw_response.into_parts();
        let mut chunks = axum::body::Body::new(body).into_data_stream();
        let mut response = Response {
            request_line: request_line.clone(),
            status: parts.status,
            headers: parts.headers,
            body: Vec::new(),
        };
        while let Some(chunk) =
            chunks.try_next().await.map_err(|error| classify_error(error.into()))?
        {
            if response.body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                let reason = format!("the body exceeds {} MB", MAX_RESPONSE_BYTES >> 20);
                return Err(response.to_error(&reason));
            }
            response.body.extend_from_slice(&chunk);
        }
        Ok(response)
    }
}

/// Uses the root cause, because octocrab's message contains a backtrace.
fn classify_transport_error(request_line: &str, error: anyhow::Error) -> Error {
    let root_cause = error.root_cause();
    if is_parse_error(&error) {
        Error::InvalidResponse(format!("{request_line}: {root_cause}"))
    } else {
        Error::Unavailable(root_cause.to_string())
    }
}

/// Whether the peer sent something other than HTTP.
pub fn is_parse_error(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse))
}

pub fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

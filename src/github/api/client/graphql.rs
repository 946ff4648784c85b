//! GraphQL, for the operations that the REST API lacks.

use http::{Method, StatusCode};
use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Client, DEFAULT_RATE_LIMIT_WAIT, RetryPolicy};
use crate::github::api::error::Error;

/// A failed operation also has status 200.
#[derive(Deserialize)]
struct GraphqlResponse {
    #[serde(default)]
    data: Value,
    #[serde(default)]
    errors: Vec<GraphqlError>,
}

#[derive(Deserialize)]
struct GraphqlError {
    r#type: Option<String>,
    message: String,
}

impl Client {
    /// Returns the object at the JSON `pointer` in `data`. `query` must be safe to retry.
    pub(crate) async fn send_graphql<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: Value,
        pointer: &str,
    ) -> Result<T, Error> {
        // Enterprise Server has `/api/graphql`, but octocrab prefixes each route with `/api/v3`.
        let client = match self.api_url.as_str().trim_end_matches('/').strip_suffix("/v3") {
            Some(base_url) => Self {
                max_rate_limit_wait: self.max_rate_limit_wait,
                ..Self::new(base_url, &self.token)
                    .map_err(|error| Error::Unavailable(error.to_string()))?
            },
            None => self.clone(),
        };
        let body = json!({"query": query, "variables": variables});
        let response = client
            .send_with_retries(Method::POST, "/graphql", Some(&body), RetryPolicy::Always)
            .await?;
        let GraphqlResponse { data, errors } = response.parse_json()?;
        let reason = errors.iter().map(|error| &error.message).join(": ");
        match errors.first().map(|error| error.r#type.as_deref()) {
            None => T::deserialize(data.pointer(pointer).unwrap_or(&Value::Null))
                .map_err(|error| response.to_error(&format!("cannot parse {pointer}: {error}"))),
            Some(Some("RATE_LIMITED" | "RATE_LIMIT")) => {
                Err(Error::RateLimited(DEFAULT_RATE_LIMIT_WAIT))
            }
            Some(Some("FORBIDDEN" | "INSUFFICIENT_SCOPES")) => {
                Err(Error::Forbidden(StatusCode::FORBIDDEN, reason))
            }
            Some(_) => Err(Error::Rejected(StatusCode::UNPROCESSABLE_ENTITY, reason)),
        }
    }
}

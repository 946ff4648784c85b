//! GitHub's REST API and git remote: authentication, retries, and the objects that are read.
//!
//! octocrab is only the transport. Its handlers and paging bound neither the size of a body nor the
//! page count. Its token cache requests a token outside the retry policy, keeps it after a 403, and
//! renews it only 30 s before it expires, which a fetch can outlast.

mod auth;
pub(super) mod branch;
mod client;
mod commits;
mod deliveries;
mod error;
mod pull_request;
mod remote;
pub(super) mod repository;
mod smart_http;
mod threads;
mod token;

pub use auth::Credentials;
pub use client::{Client, derive_api_url, get_header};
pub(super) use client::{FIRST_RETRY_DELAY, encode_url_path};
pub use commits::Commits;
pub(super) use commits::GitObject;
pub use error::{Error, is_rejection};
pub(super) use pull_request::Hunks;
pub use pull_request::{PullRequest, Push};
pub use remote::{FetchLimits, Remote, RepositoryTooLarge};
pub use token::Token;

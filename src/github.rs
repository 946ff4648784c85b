//! Reads from GitHub and publishes reviews and pull requests, for the Action and the App.
//!
//! Each module imports only from those before it: `api`, `permalinks`, `analysis`, `render`, `bot`.

mod analysis;
mod api;
mod bot;
mod permalinks;
mod render;

pub use analysis::{AnalysisRequest, AnalysisResult, AnalysisScope};
pub use api::{Client, PullRequest, Remote, Token};
pub use bot::publish::{ReviewOutcome, publish_review};
pub use permalinks::Permalinks;

pub(crate) use analysis::AnalysisRunner;
pub(crate) use api::repository::{fetch_settings, fetch_writable_default_branch};
pub(crate) use api::{
    Commits, Credentials, Error, FetchLimits, Push, RepositoryTooLarge, derive_api_url, get_header,
    is_rejection,
};
pub(crate) use bot::check_run::{CheckResult, CheckRun};
pub(crate) use bot::command::{Command, CommandRequest, CommentEvent, has_write_access};
pub(crate) use bot::posts::Post;
pub(crate) use bot::pull_request::SubmitOutcome;
pub(crate) use bot::{AnalysisOutcome, Bot, Published};
pub(crate) use render::findings::{
    Finding, list_findings, list_partial_findings, list_signature_findings, list_signatures,
};
pub(crate) use render::fingerprint::{Fingerprint, normalize_annotation};
pub(crate) use render::markdown;
pub(crate) use render::message::{format_checkers, format_summary};

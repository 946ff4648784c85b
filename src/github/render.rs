//! Converts a report to Markdown. Nothing here sends a request.

pub(super) mod comment;
pub(super) mod evidence;
pub(super) mod findings;
pub(super) mod fingerprint;
pub(crate) mod markdown;
pub(super) mod message;
pub(super) mod plan;

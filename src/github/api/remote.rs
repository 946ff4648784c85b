//! Fetching commits into a bare repository, which can be kept for the next fetch.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use backon::BlockingRetryable;
use git2::{AutotagOption, FetchOptions, Oid, RemoteCallbacks, Repository, RepositoryInitOptions};
use itertools::Itertools;

use super::client::BACKOFF;
use super::error::Error;
use super::smart_http::run_with_remote;
use super::token::Token;

/// Prefixes of libgit2's messages for a body that is not git's protocol. Their error class also
/// covers a truncated body.
const PROTOCOL_ERRORS: &[&str] = &[
    "bad packet length",
    "error parsing",
    "invalid hex digit",
    "invalid packet line",
    "invalid response",
];

pub struct Remote {
    pub url: String,
    pub token: Token,
    pub limits: Option<FetchLimits>,
}

#[derive(Clone, Copy)]
pub struct FetchLimits {
    pub max_bytes: u64,
    pub timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
#[error("the repository exceeds this server's limit of {} MB", .0 >> 20)]
pub struct RepositoryTooLarge(u64);

impl Remote {
    /// Fetches the `commits` that `directory` lacks, with depth 1. Blocks the thread.
    pub fn fetch_commits(&self, directory: &Path, commits: &[Oid]) -> Result<Repository> {
        let mut options = RepositoryInitOptions::new();
        let mut repository =
            Repository::init_opts(directory, options.bare(true).external_template(false))?;
        // A ref records that a commit is complete, and tells the server which objects to omit.
        let format_ref_name = |id: &Oid| format!("refs/fetched/{id}");
        let is_missing = |id: &&Oid| repository.find_reference(&format_ref_name(id)).is_err();
        let missing: Vec<&Oid> = commits.iter().unique().filter(is_missing).collect();
        if !missing.is_empty() {
            let download = || {
                // `Repository` is not `Sync`, so another thread needs the exclusive reference.
                let repository = &mut repository;
                let fetch = |url: &str| self.download_pack(repository, url, &missing);
                run_with_remote(&self.url, &self.token, fetch)
            };
            download.retry(BACKOFF).when(is_transient).call()?;
        }
        for id in missing {
            repository.reference(&format_ref_name(id), *id, true, "")?;
        }
        Ok(repository)
    }

    /// By id, as `refs/pull/N/head` can lag behind a push or be ahead of it.
    fn download_pack(
        &self,
        repository: &mut Repository,
        url: &str,
        commits: &[&Oid],
    ) -> Result<()> {
        let (started, received) = (Instant::now(), Cell::new(0));
        let mut callbacks = RemoteCallbacks::new();
        callbacks.transfer_progress(|progress| {
            received.set(progress.received_bytes() as u64);
            self.limits.is_none_or(|limits| {
                received.get() <= limits.max_bytes && started.elapsed() < limits.timeout
            })
        });
        let mut options = FetchOptions::new();
        options.remote_callbacks(callbacks).depth(1).download_tags(AutotagOption::None);
        let ids: Vec<String> = commits.iter().map(ToString::to_string).collect();
        let result = repository.remote_anonymous(url)?.download(&ids, Some(&mut options));
        match self.limits {
            Some(limits) if received.get() > limits.max_bytes => {
                Err(RepositoryTooLarge(limits.max_bytes).into())
            }
            _ => result.map_err(|error| self.classify_error(error)),
        }
    }

    /// Maps transient failures to [`Error`].
    fn classify_error(&self, error: git2::Error) -> anyhow::Error {
        use git2::ErrorClass::{Filesystem, Indexer, Net, Odb, Os};
        let message = error.message();
        let reason = format!("cannot fetch from {}: {message}", self.url);
        match error.class() {
            _ if PROTOCOL_ERRORS.iter().any(|prefix| message.starts_with(prefix)) => {
                Error::InvalidResponse(reason).into()
            }
            Net => Error::Unavailable(reason).into(),
            // Keep the `git2::Error` type, which marks a server-side failure such as a full disk.
            Os | Filesystem | Indexer | Odb => error.into(),
            _ => anyhow!(reason),
        }
    }
}

/// Includes 403 and 429, since most of git's rate limits end within seconds.
fn is_transient(error: &anyhow::Error) -> bool {
    !matches!(error.downcast_ref(), None | Some(Error::InvalidResponse(_)))
}

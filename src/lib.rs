//! Adds checked type annotations to Python. `docs/architecture.md` is the map.

// Parts of `github` have no caller but the server.
#![cfg_attr(not(unix), allow(dead_code, unused_imports))]

mod action;
#[cfg(unix)]
pub mod app;
/// The server needs Unix, and its registration does not.
#[cfg(not(unix))]
pub mod app {
    pub mod setup;
}
pub mod cli;
pub mod git;
pub mod github;
mod llm_args;

//! Isolates the analysis process from the server's secrets and from other jobs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::ConfigLevel;
use tracing::{info, warn};

#[cfg(target_os = "linux")]
use super::landlock::{probe_kernel, restrict_thread};
use super::policy::Policy;
use super::runtime_paths::{CHECKER_PROGRAMS, PROC_FILES, find_programs};
use crate::app::config::{Config, SandboxMode};
use crate::app::store;

/// In the server, at start-up. Fails unless analyses can be isolated or the operator has opted out.
pub fn check_host(config: &Config) -> Result<()> {
    if config.get_worker_count() == 0 {
        return Ok(());
    }
    match config.sandbox {
        SandboxMode::On => {
            let landlock_abi = probe_kernel().context(
                "cannot sandbox analyses, which parse untrusted code. Use Linux 5.19 or later with \
                 Landlock enabled and its system calls allowed by seccomp, or set \
                 HINTSMITH_SANDBOX=off to let analyses read the private key and the database",
            )?;
            info!(landlock_abi, "analyses are sandboxed with Landlock");
        }
        SandboxMode::Off => warn!(
            "HINTSMITH_SANDBOX is off: analyses can read the private key, the database and other jobs"
        ),
    }
    let is_missing = |name: &&str| find_programs(name).is_empty();
    let missing: Vec<_> = CHECKER_PROGRAMS.iter().copied().filter(is_missing).collect();
    if !missing.is_empty() {
        warn!(
            checkers = missing.join(", "),
            "checkers are not on PATH; a repository that needs one of them gets no suggestions"
        );
    }
    Ok(())
}

/// In the server. None if the sandbox is off.
pub fn create_policy(config: &Config) -> Result<Option<Policy>> {
    if config.sandbox == SandboxMode::Off {
        return Ok(None);
    }
    // Not the whole data directory, which can also be `HOME` or hold the checkers.
    let mut denied_paths = vec![
        config.private_key_file.clone(),
        config.get_temp_directory(),
        config.get_repository_cache(),
        config.get_dependency_cache(),
        config.get_checker_cache(),
        "/proc".into(),
    ];
    denied_paths.extend(config.env_file.clone());
    denied_paths.extend(store::list_private_files(&config.data_dir));
    // systemd's `LoadCredential=`.
    denied_paths.extend(std::env::var_os("CREDENTIALS_DIRECTORY").map(PathBuf::from));
    let make_absolute = |paths: &[PathBuf]| {
        let non_empty = paths.iter().filter(|path| !path.as_os_str().is_empty());
        non_empty.map(std::path::absolute).collect::<Result<Vec<_>, _>>()
    };
    Ok(Some(Policy {
        denied_paths: make_absolute(&denied_paths)?,
        extra_read_paths: make_absolute(&config.sandbox_read_paths)?,
    }))
}

/// In the child, before it starts a thread or reads the repository.
pub fn enforce_policy(policy: &Policy, repository: &Path, writable: &[&Path]) -> Result<()> {
    // libgit2 fails on a configuration file that exists but cannot be opened.
    for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
        // SAFETY: no other thread is running yet.
        unsafe { git2::opts::set_search_path(level, "")? };
    }
    let mut rules = policy.build_runtime_rules();
    rules.readable.extend(PROC_FILES.iter().map(PathBuf::from).chain([repository.to_owned()]));
    rules.writable.push("/dev/null".into());
    for directory in writable {
        std::fs::create_dir_all(directory)?;
        rules.writable.push(directory.into());
    }
    restrict_thread(&rules).map(drop).context("cannot sandbox the analysis")
}

/// Otherwise child processes, which have the same uid, could read this process's secrets from
/// its memory and environment.
pub fn disable_process_dumps() {
    // SAFETY: it sets a flag of this process.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
    }
}

/// In the child, before it opens a file. Landlock does not check a descriptor that is already open,
/// such as the one behind `--env-file /dev/fd/3`.
pub fn close_inherited_descriptors() {
    // SAFETY: this process owns no descriptor above standard error yet.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0);
    }
}

#[cfg(not(target_os = "linux"))]
fn probe_kernel() -> Result<u32> {
    anyhow::bail!("only Linux has Landlock")
}

#[cfg(not(target_os = "linux"))]
fn restrict_thread(_: &super::policy::Rules) -> Result<u32> {
    probe_kernel()
}

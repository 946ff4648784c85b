//! A temporary directory for the user's code: private, and removed on a signal too.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use tempfile::TempDir;

use hintsmith_system::interrupt::{CleanupGuard, defer_interrupts, register_cleanup};
use hintsmith_system::paths::PathExt;

const MAX_REMOVAL_ATTEMPTS: usize = 20;
const RETRY_INTERVAL: Duration = Duration::from_millis(25);

/// Write to it under `defer_interrupts`, or a write can recreate it after the cleanup.
pub struct TemporaryDirectory {
    path: PathBuf,
    _directory: TempDir,
    /// Declared last, so that it is registered until the directory is gone.
    _cleanup: CleanupGuard,
}

impl TemporaryDirectory {
    pub fn new() -> Result<Self> {
        Self::new_in(&env::temp_dir())
    }

    pub fn new_in(parent: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("hintsmith-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let _critical_section = defer_interrupts();
        let directory = builder.tempdir_in(parent).with_context(|| {
            format!("cannot create a temporary directory in {}", parent.display())
        })?;
        let path = directory.path().to_real_path()?;
        let cleanup_path = path.clone();
        let cleanup = register_cleanup(move || remove_with_retries(&cleanup_path));
        Ok(Self { path, _directory: directory, _cleanup: cleanup })
    }

    /// The canonical path.
    pub fn as_path(&self) -> &Path {
        &self.path
    }
}

/// A process that has just been killed can still complete the creation of a file.
fn remove_with_retries(path: &Path) {
    for _ in 0..MAX_REMOVAL_ATTEMPTS {
        if fs::remove_dir_all(path).is_ok() || !path.exists() {
            return;
        }
        thread::sleep(RETRY_INTERVAL);
    }
}

//! A directory of entries, shared by several processes that can be killed at any time.
//!
//! It uses OS file locks, which are released when their process exits.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use ignore::WalkBuilder;

use crate::paths::PathExt;

/// Locked shared to open an entry and exclusively to evict one, so that no process holds the lock
/// of an evicted entry.
const CACHE_LOCK_FILE: &str = ".door";
/// An evicted entry is atomically moved here, so that a partly deleted one is never opened.
const TRASH_DIRECTORY: &str = ".trash";
/// Locked shared while the entry is open. Its modification time is the time of last use.
const USAGE_LOCK_FILE: &str = "users";
const WRITE_LOCK_FILE: &str = "writer";
const CONTENT_DIRECTORY: &str = "content";
/// Even an empty entry uses disk space.
const MIN_ENTRY_BYTES: u64 = 10_000;

/// One directory of a cache. It is not evicted until this value is dropped.
#[derive(Debug)]
pub struct Entry {
    content: PathBuf,
    _usage_lock: File,
}

/// The exclusive write lock of an entry, released on drop.
#[derive(Debug)]
#[must_use]
pub struct WriteGuard {
    _lock: File,
}

impl Entry {
    /// Creates the entry if it is missing, and marks it as used. `name` is a single path component
    /// that does not start with a dot.
    pub fn open_entry(cache: &Path, name: &str) -> Result<Self> {
        ensure!(is_entry_name(name), "{name:?} is not a valid cache entry name");
        let directory = cache.join(name);
        let try_open = || -> io::Result<Self> {
            fs::create_dir_all(cache)?;
            let cache_lock = open_lock_file(&cache.join(CACHE_LOCK_FILE))?;
            cache_lock.lock_shared()?;
            fs::create_dir_all(directory.join(CONTENT_DIRECTORY))?;
            let usage_lock = open_lock_file(&directory.join(USAGE_LOCK_FILE))?;
            usage_lock.lock_shared()?;
            usage_lock.set_modified(SystemTime::now())?;
            Ok(Self {
                content: directory.to_real_path()?.join(CONTENT_DIRECTORY),
                _usage_lock: usage_lock,
            })
        };
        try_open().with_context(|| format!("cannot open the cache entry {}", directory.display()))
    }

    /// The canonical content directory, which is empty in a new entry.
    pub fn get_path(&self) -> &Path {
        &self.content
    }

    /// Waits for another writer, but not for readers. The last writer may have been killed halfway.
    pub fn lock_for_writing(&self) -> Result<WriteGuard> {
        let path = self.content.with_file_name(WRITE_LOCK_FILE);
        let lock = open_lock_file(&path).and_then(|file| file.lock().map(|()| file));
        Ok(WriteGuard { _lock: lock.with_context(|| format!("cannot lock {}", path.display()))? })
    }

    /// In bytes.
    pub fn compute_size(&self) -> u64 {
        compute_directory_size(&self.content)
    }
}

/// The total size in bytes of the files under `directory`. Symlinks are not followed.
pub fn compute_directory_size(directory: &Path) -> u64 {
    let walk = WalkBuilder::new(directory).standard_filters(false).build();
    let metadata = walk.flatten().flat_map(|entry| entry.metadata());
    metadata.filter(fs::Metadata::is_file).map(|file| file.len()).sum()
}

/// Evicts the least recently used entries that are not in use, until the rest fit in `max_bytes`.
pub fn trim_cache(cache: &Path, max_bytes: u64) -> Result<()> {
    let mut entries = Vec::new();
    for name in list_entry_names(cache)? {
        let directory = cache.join(&name);
        let last_use = directory
            .join(USAGE_LOCK_FILE)
            .metadata()
            .and_then(|usage_lock| usage_lock.modified())
            .ok();
        entries.push((last_use, name, compute_directory_size(&directory).max(MIN_ENTRY_BYTES)));
    }
    entries.sort();
    let mut total: u64 = entries.iter().map(|(.., bytes)| bytes).sum();
    for (_, name, bytes) in entries {
        if total > max_bytes && evict_entry(cache, &name)? {
            total -= bytes;
        }
    }
    empty_trash(cache);
    Ok(())
}

/// Evicts the entries whose names satisfy `should_remove`, unless they are in use.
pub fn remove_unused(cache: &Path, mut should_remove: impl FnMut(&str) -> bool) -> Result<()> {
    for name in list_entry_names(cache)?.iter().filter(|name| should_remove(name)) {
        evict_entry(cache, name)?;
    }
    empty_trash(cache);
    Ok(())
}

/// Secure random bytes in hexadecimal, for a unique name or a secret.
pub fn generate_random_hex(byte_count: usize) -> Result<String> {
    let mut random = vec![0; byte_count];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("getrandom failed: {error}"))?;
    Ok(hex::encode(random))
}

fn is_entry_name(name: &str) -> bool {
    !name.starts_with('.') && Path::new(name).file_name().is_some_and(|last| last == name)
}

fn list_entry_names(cache: &Path) -> Result<Vec<String>> {
    let list = fs::create_dir_all(cache).and_then(|()| fs::read_dir(cache));
    let list = list.with_context(|| format!("cannot read the cache {}", cache.display()))?;
    let directories =
        list.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let names = directories.flat_map(|directory| directory.file_name().into_string());
    Ok(names.filter(|name| is_entry_name(name)).collect())
}

/// Returns `false` if the entry is in use.
fn evict_entry(cache: &Path, name: &str) -> Result<bool> {
    let directory = cache.join(name);
    let try_evict = || -> Result<bool> {
        let cache_lock = open_lock_file(&cache.join(CACHE_LOCK_FILE))?;
        cache_lock.lock()?;
        if !directory.exists() {
            return Ok(true);
        }
        match open_lock_file(&directory.join(USAGE_LOCK_FILE))?.try_lock() {
            Ok(()) => {}
            Err(fs::TryLockError::WouldBlock) => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        fs::create_dir_all(cache.join(TRASH_DIRECTORY))?;
        fs::rename(&directory, cache.join(TRASH_DIRECTORY).join(generate_random_hex(8)?))?;
        Ok(true)
    };
    try_evict().with_context(|| format!("cannot evict the cache entry {}", directory.display()))
}

fn empty_trash(cache: &Path) {
    for entry in fs::read_dir(cache.join(TRASH_DIRECTORY)).into_iter().flatten().flatten() {
        // Another process may be deleting it too. The next call removes any remainder.
        let _ = fs::remove_dir_all(entry.path());
    }
}

fn open_lock_file(path: &Path) -> io::Result<File> {
    File::options().create(true).truncate(false).read(true).write(true).open(path)
}

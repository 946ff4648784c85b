//! Keeps a checker's cache between requests. mypy validates each entry by its own version, its
//! options and the file's hash, since the path of a temporary copy never repeats.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::Result;

use hintsmith_system::cache::{Entry, compute_directory_size};
use hintsmith_system::interrupt::defer_interrupts;

/// A larger cache is discarded, since mypy never removes the entries of deleted modules.
const MAX_CACHE_BYTES: u64 = 256 << 20;
const COMPLETE_DIRECTORY: &str = "complete";
const PARTIAL_DIRECTORY: &str = "partial";

/// Copies the cache of the checker `name` to `cache`. Returns false if none was saved.
pub(super) fn restore_cache(saved_directory: &Path, name: &str, cache: &Path) -> Result<bool> {
    let entry = Entry::open_entry(saved_directory, name)?;
    let _write_lock = entry.lock_for_writing()?;
    let source = entry.get_path().join(COMPLETE_DIRECTORY);
    Ok(source.is_dir() && copy_directory(&source, cache).map(|()| true)?)
}

pub(super) fn save_cache(saved_directory: &Path, name: &str, cache: &Path) -> Result<()> {
    let entry = Entry::open_entry(saved_directory, name)?;
    let _write_lock = entry.lock_for_writing()?;
    let [complete, partial] =
        [COMPLETE_DIRECTORY, PARTIAL_DIRECTORY].map(|name| entry.get_path().join(name));
    // Each step leaves a whole cache or none, whenever the process is killed.
    fs::remove_dir_all(&partial).ok();
    fs::rename(&complete, &partial).and_then(|()| fs::remove_dir_all(&partial)).ok();
    if compute_directory_size(cache) <= MAX_CACHE_BYTES {
        copy_directory(cache, &partial)?;
        fs::rename(partial, complete)?;
    }
    Ok(())
}

/// Keeps modification times, by which mypy validates its own files. Skips symbolic links.
pub(super) fn copy_directory(source: &Path, target: &Path) -> io::Result<()> {
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let (metadata, path) = (entry.metadata()?, target.join(entry.file_name()));
        if metadata.is_dir() {
            copy_directory(&entry.path(), &path)?;
        } else if metadata.is_file() {
            let _critical_section = defer_interrupts();
            fs::create_dir_all(target)?;
            let mut copy = File::create(path)?;
            io::copy(&mut File::open(entry.path())?, &mut copy)?;
            copy.set_modified(metadata.modified()?)?;
        }
    }
    Ok(())
}

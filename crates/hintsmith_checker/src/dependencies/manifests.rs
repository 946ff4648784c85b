//! Merges the dependencies that the directories of a repository declare.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;

use anyhow::{Context, Result};

use super::directory::Directory;
use super::requirements::Requirements;
use super::{declared, discovery, locks, requirement_files};
use hintsmith_python::project::read_required_minor;
use hintsmith_system::paths::PathExt;

/// For a project that states no Python version.
const DEFAULT_PYTHON_MINOR: u8 = 12;
/// Few wheels are published for older versions.
const MIN_PYTHON_MINOR: u8 = 10;

/// Whether a file named `file_name`, in any directory, can declare dependencies.
pub fn is_manifest(file_name: &str) -> bool {
    // A requirements file can include one of any name, such as `base.txt`.
    requirement_files::has_extension(file_name)
        || declared::FILE_NAMES.contains(&file_name)
        || locks::FILE_NAMES.contains(&file_name)
}

/// Reads the discovered directories, and then those that their manifests refer to.
pub(crate) fn read_requirements(root: &Path) -> Result<Requirements> {
    let root = &root.to_real_path().context("the project directory cannot be read")?;
    let discovered = discovery::find_project_directories(root);
    let mut requirements = Requirements::new(select_python_version(&discovered));
    let mut pending = VecDeque::from(discovered);
    let (mut visited, mut referenced, mut unnamed) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    while let Some(directory) = pending.pop_front() {
        if !visited.insert(directory.prefix.clone()) {
            continue;
        }
        let entry_count = requirements.entries.len();
        let manifests = declared::Manifests::parse(&directory, &mut requirements);
        if !manifests.read_project_name(&mut requirements) {
            unnamed.push(directory.prefix.clone());
        }
        requirements.referenced_directories.extend(manifests.find_workspace_members());
        manifests.read_sources(&mut requirements);
        let is_locked = locks::read_lock_file(&directory, &mut requirements)
            || requirements.locked_directories.contains(&directory.prefix);
        manifests.read_dependencies(is_locked, &mut requirements);

        // Keep the earlier directories' packages, since exceeding the limit would fetch nothing.
        if entry_count > 0 && requirements.truncate_if_over_limit(entry_count) {
            requirements.unparsed_files.insert(directory.prefix.clone());
        }
        for prefix in std::mem::take(&mut requirements.referenced_directories) {
            referenced.insert(prefix.clone());
            pending.push_back(Directory { root, prefix });
        }
    }
    // A path dependency whose name is computed is usually named after its directory.
    for prefix in unnamed.iter().filter(|prefix| referenced.contains(*prefix)) {
        requirements.add_first_party(prefix.rsplit('/').nth(1).unwrap_or_default());
    }
    requirements.normalize_entries()
}

/// The root's minimum version or, if it states none, the lowest that all `directories` support.
fn select_python_version(directories: &[Directory]) -> u8 {
    let mut versions =
        directories.iter().map(|directory| read_required_minor(directory.root, &directory.prefix));
    let version = versions.next().flatten().or_else(|| versions.flatten().max());
    version.map_or(DEFAULT_PYTHON_MINOR, |minor| minor.max(MIN_PYTHON_MINOR))
}

//! Which paths an analysis may use. Landlock has only rules that allow a whole directory tree, so a
//! directory with a secret below it is replaced by its other entries.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::runtime_paths::find_runtime_paths;
use hintsmith_system::paths::PathExt;

/// The server's part of the policy. All paths are absolute.
#[derive(Clone, Serialize, Deserialize)]
pub struct Policy {
    /// Inaccessible even below a path that checkers need. They need not exist.
    pub denied_paths: Vec<PathBuf>,
    /// The operator's additions to what checkers need.
    pub extra_read_paths: Vec<PathBuf>,
}

/// Each path stands for everything below it. Missing paths are ignored.
#[derive(Default)]
pub struct Rules {
    pub listable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

/// Device and inode. Landlock attaches a rule to the inode, so a rule for a hard link or a bind
/// mount also opens the original path.
type FileId = (u64, u64);

#[derive(Default)]
struct DenyList {
    targets: HashSet<FileId>,
    ancestors: HashSet<FileId>,
    /// Those of `ancestors` with a denied directory below them.
    directory_ancestors: HashSet<FileId>,
}

impl Policy {
    /// The rules for checkers and system libraries, without the job's own directories.
    pub fn build_runtime_rules(&self) -> Rules {
        let (deny_list, mut rules) = (DenyList::new(&self.denied_paths), Rules::default());
        let paths = find_runtime_paths().into_iter().chain(self.extra_read_paths.iter().cloned());
        for path in paths.flat_map(|path| Path::new(&path).to_real_path()).collect::<HashSet<_>>() {
            if !path.ancestors().filter_map(get_file_id).any(|id| deny_list.targets.contains(&id)) {
                deny_list.add_read_rules(path, &mut rules);
            }
        }
        rules
    }
}

impl DenyList {
    fn new(denied_paths: &[PathBuf]) -> Self {
        let mut list = Self::default();
        for path in denied_paths {
            // A file that is created later, such as SQLite's journal, has only a parent yet.
            let resolve_parent =
                || Some(path.parent()?.to_real_path().ok()?.join(path.file_name()?));
            let Some(path) = path.to_real_path().ok().or_else(resolve_parent) else { continue };
            let ancestors: Vec<_> = path.ancestors().skip(1).filter_map(get_file_id).collect();
            list.targets.extend(get_file_id(&path));
            if path.is_dir() {
                list.directory_ancestors.extend(&ancestors);
            }
            list.ancestors.extend(ancestors);
        }
        list
    }

    fn add_read_rules(&self, path: PathBuf, rules: &mut Rules) {
        let Some(id) = get_file_id(&path).filter(|id| !self.targets.contains(id)) else { return };
        if !self.ancestors.contains(&id) {
            return rules.readable.push(path);
        }
        for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
            // A rule for a symbolic link would apply to its target.
            if entry.file_type().is_ok_and(|file_type| !file_type.is_symlink()) {
                self.add_read_rules(entry.path(), rules);
            }
        }
        // Python lists a directory to import from it. The right extends to all subdirectories.
        if !self.directory_ancestors.contains(&id) {
            rules.listable.push(path);
        }
    }
}

fn get_file_id(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

//! Decides which paths may supply programs.

use std::path::{Path, PathBuf};

use super::user_environments::UserEnvironments;
use crate::Environment;
use hintsmith_system::paths::PathExt;
use hintsmith_system::work_tree::find_repository_root;

/// Where the checkers' programs come from.
pub struct ProgramSources {
    pub policy: ExecutionPolicy,
    /// The interpreter or environment that the user named.
    pub python: Option<PathBuf>,
    /// Where to install a checker that is missing.
    pub install_directory: Option<PathBuf>,
}

pub struct ExecutionPolicy {
    pub(super) is_trusted: bool,
    /// The directories of the code under review. Their content is untrusted.
    reviewed_directories: Vec<PathBuf>,
    /// The interpreter of the project's environment.
    pub(super) interpreter: Option<PathBuf>,
    /// The only locations in `reviewed_directories` that may supply programs.
    pub(super) user_environments: Option<UserEnvironments>,
}

impl ExecutionPolicy {
    pub fn new(
        is_trusted: bool,
        root: &Path,
        checkout: Option<&Path>,
        environment: &Environment,
    ) -> Self {
        let directories = [find_repository_root(root).unwrap_or(root)].into_iter().chain(checkout);
        Self {
            is_trusted,
            reviewed_directories: directories.flat_map(Path::to_real_path).collect(),
            interpreter: super::interpreter::find_interpreter(environment),
            user_environments: None,
        }
    }

    /// Also allows the programs of the environments that the user created.
    pub fn with_user_environments(self, user_environments: Option<UserEnvironments>) -> Self {
        Self { user_environments, ..self }
    }

    /// Allows only programs from outside the reviewed directories.
    pub(super) fn to_strict(&self) -> Self {
        let reviewed_directories = self.reviewed_directories.clone();
        Self { is_trusted: false, reviewed_directories, interpreter: None, user_environments: None }
    }

    /// Neither the target of `path` nor a symbolic link on the way may have come with the code.
    pub(super) fn allows_path(&self, path: &Path) -> bool {
        let links = path.ancestors().filter(|ancestor| ancestor.is_symlink());
        let links = links
            .filter_map(|link| Some(link.parent()?.to_real_path().ok()?.join(link.file_name()?)));
        self.is_trusted
            || path.to_real_path().is_ok_and(|target| {
                links.chain([target]).all(|location| self.allows_location(&location))
            })
    }

    /// Like `allows_path`, for a program that runs on Node.js.
    pub(super) fn allows_node_program(&self, path: &Path) -> bool {
        let is_exposed = |user_environments: &UserEnvironments| {
            path.to_real_path()
                .is_ok_and(|target| user_environments.has_committed_node_modules(&target))
        };
        self.is_trusted
            || (self.allows_path(path) && !self.user_environments.as_ref().is_some_and(is_exposed))
    }

    fn allows_location(&self, location: &Path) -> bool {
        !self.reviewed_directories.iter().any(|directory| location.starts_with(directory))
            || self
                .user_environments
                .iter()
                .any(|environments| environments.contains_path(location))
    }
}

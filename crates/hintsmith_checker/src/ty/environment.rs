//! Finds the installed dependencies from the directory layout, without starting an interpreter.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use ruff_db::system::{OsSystem, SystemPath, SystemPathBuf};
use ty_python_semantic::{PythonEnvironment, SysPrefixPathOrigin};

use hintsmith_system::paths::PathExt;
use hintsmith_system::work_tree::iter_repository_ancestors;

const LOCAL_ENVIRONMENT_NAMES: &[&str] = &[".venv", "venv", "env", ".env"];

#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub site_packages: Vec<PathBuf>,
    /// The minor version of its Python 3.
    pub version: Option<u8>,
    /// Whether `site_packages` belongs to no Python installation, as in the App. Notes then
    /// mention no command-line options.
    pub is_search_path: bool,
}

impl Environment {
    /// Packages that belong to no interpreter.
    pub fn from_directories(directories: &[PathBuf]) -> Result<Self> {
        let canonicalize_directory = |directory: &PathBuf| {
            directory.to_real_path().with_context(|| format!("cannot open {}", directory.display()))
        };
        let site_packages = directories.iter().map(canonicalize_directory).try_collect()?;
        Ok(Self { site_packages, version: None, is_search_path: true })
    }

    /// The environment that `python` names, or else the active one, or else the project's own.
    pub fn find_environment(root: &Path, python: Option<&Path>) -> Result<Self> {
        let root = to_system_path(root)?;
        let disk = OsSystem::new(&root);
        let environment = match python {
            Some(path) => {
                let absolute = to_system_path(&std::path::absolute(path)?)?;
                let result =
                    PythonEnvironment::new(absolute, SysPrefixPathOrigin::PythonCliFlag, &disk);
                Some(result.map_err(|_| {
                    anyhow!(
                        "{} is no Python interpreter or environment; check --python",
                        path.display()
                    )
                })?)
            }
            None => find_local_environment(root.as_std_path())
                .and_then(|prefix| to_system_path(&prefix).ok())
                .and_then(|prefix| {
                    PythonEnvironment::new(prefix, SysPrefixPathOrigin::LocalVenv, &disk).ok()
                })
                .or_else(|| PythonEnvironment::discover(Some(&root), &disk).ok().flatten()),
        };
        let Some(environment) = environment else { return Ok(Self::default()) };
        let Ok(paths) = environment.site_packages_paths(&disk) else { return Ok(Self::default()) };
        let version = environment.python_version_from_metadata().cloned();
        let version = version.or(paths.python_version_from_layout());
        let site_packages = paths.into_vec().into_iter().map(SystemPathBuf::into_std_path_buf);
        Ok(Self {
            version: version.map(|version| version.version.minor),
            site_packages: site_packages.collect(),
            is_search_path: false,
        })
    }
}

/// The virtual environment in `root`, or above it in its repository, unless another is active.
fn find_local_environment(root: &Path) -> Option<PathBuf> {
    let get_variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let is_conda_base = get_variable("CONDA_DEFAULT_ENV").is_some_and(|name| name == "base");
    let is_active = get_variable("VIRTUAL_ENV").is_some()
        || (get_variable("CONDA_PREFIX").is_some() && !is_conda_base);
    // pre-commit activates the environment that holds nothing but hintsmith.
    if is_active && get_variable("PRE_COMMIT").is_none() {
        return None;
    }
    iter_repository_ancestors(root).flat_map(list_local_environments).next()
}

/// The virtual environments with a conventional name in `directory`.
pub(crate) fn list_local_environments(directory: &Path) -> Vec<PathBuf> {
    let prefixes = LOCAL_ENVIRONMENT_NAMES.iter().map(|name| directory.join(name));
    prefixes.filter(|prefix| prefix.join("pyvenv.cfg").is_file()).collect()
}

pub(super) fn to_system_path(path: &Path) -> Result<SystemPathBuf> {
    let converted = SystemPath::from_std_path(path).map(SystemPath::to_path_buf);
    converted.with_context(|| format!("the path {} is not UTF-8", path.display()))
}

//! Copies libraries and their clients, from any location, into one temporary project.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::report::Skipped;
use hintsmith_checker::{Checker, Environment};
use hintsmith_infer::labels::is_identifier;
use hintsmith_python::project::{FileId, Project, Settings, Source};
use hintsmith_system::paths::PathExt;

/// Not a valid identifier, so Python cannot import it.
const CLIENT_DIRECTORY_PREFIX: &str = "client-";

pub struct Library {
    /// The canonical path of the file or directory to mine.
    path: PathBuf,
    /// The directory that imports are resolved from. `None` for a project, which has its own roots.
    import_root: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Mined,
    /// In the same package as a mined file.
    Sibling,
    Client,
}

pub struct Workspace {
    pub project: Arc<Project>,
    /// For each path in the project, its role and where it was copied from.
    files: BTreeMap<String, (Role, PathBuf)>,
    unreadable: Vec<Skipped>,
    _directory: TempDir,
}

fn is_package(directory: &Path) -> bool {
    directory.join("__init__.py").is_file()
}

impl Library {
    /// `argument` is a file, a directory, or the import name of a package in `environment`.
    pub fn find_library(argument: &Path, environment: &Environment) -> Result<Self> {
        if let Ok(path) = argument.to_real_path() {
            let is_module =
                path.is_file() && path.extension().is_some_and(|extension| extension == "py");
            ensure!(is_module || path.is_dir(), "{} is not a Python file", argument.display());
            let package_parent = path.ancestors().skip(1).find(|directory| !is_package(directory));
            let import_root =
                package_parent.filter(|_| is_module || is_package(&path)).map(Path::to_owned);
            return Ok(Self { path, import_root });
        }
        let name = argument.to_str().filter(|name| name.split('.').all(is_identifier));
        let installed = environment.site_packages.iter().find_map(|root| {
            let directory = root.join(name?.replace('.', "/"));
            let path = [directory.with_extension("py"), directory]
                .into_iter()
                .rfind(|path| path.exists())?;
            Some(Self { path, import_root: Some(root.clone()) })
        });
        installed.with_context(|| {
            format!(
                "{} is not a file, directory or installed package; give its import name, and its environment with --python",
                argument.display()
            )
        })
    }

    /// The source files, each with the relative path that corresponds to its module name.
    fn list_sources(&self) -> Result<Vec<(String, PathBuf)>> {
        let Some(root) = &self.import_root else {
            let project = Project::from_root(&self.path, &Settings::default())?;
            let first_party =
                iter_source_files(&project).map(|file| &project[file]).filter(|file| !file.is_test);
            // Nothing can import the others, and a leading dot would become an absolute path.
            let first_party = first_party.filter(|file| file.module.split('.').all(is_identifier));
            let named = first_party.map(|file| {
                let suffix = if file.is_package() { "/__init__.py" } else { ".py" };
                (file.module.replace('.', "/") + suffix, project.root.join(&file.path))
            });
            return Ok(named.collect());
        };
        // Its classes may be defined anywhere in its top-level package.
        let packages =
            self.path.ancestors().skip(1).take_while(|path| *path != root && is_package(path));
        let top_package = packages.last().unwrap_or(&self.path);
        let paths = match top_package.is_dir() {
            true => {
                let project = Project::from_root(top_package, &Settings::default())?;
                iter_source_files(&project)
                    .map(|file| top_package.join(&project[file].path))
                    .collect()
            }
            false => vec![top_package.to_owned()],
        };
        let named = paths.into_iter().filter_map(|path| {
            let name = path.strip_prefix(root).ok()?.to_str()?;
            Some((name.replace(std::path::MAIN_SEPARATOR, "/"), path))
        });
        Ok(named.collect())
    }
}

/// Excludes stubs, which would hide the functions from the checker.
fn iter_source_files(project: &Project) -> impl Iterator<Item = FileId> {
    project.iter_files().filter(|&file| !project[file].is_stub())
}

impl Workspace {
    pub fn build_workspace(libraries: &[Library], clients: &[PathBuf]) -> Result<Self> {
        let mut files = BTreeMap::new();
        for library in libraries {
            let sources = library.list_sources()?;
            ensure!(!sources.is_empty(), "{} contains no Python source", library.path.display());
            for (name, path) in sources {
                let is_mined = libraries.iter().any(|library| path.starts_with(&library.path));
                files.insert(name, (if is_mined { Role::Mined } else { Role::Sibling }, path));
            }
        }
        let library_modules: BTreeSet<String> =
            files.keys().map(|name| name.trim_end_matches(".py").replace('/', ".")).collect();
        let mut import_roots = Vec::new();
        for (index, directory) in clients.iter().enumerate() {
            ensure!(
                directory.is_dir(),
                "{} is not a directory; check --usage",
                directory.display()
            );
            let client = Project::from_root(directory, &Settings::default())?;
            ensure!(
                client.iter_files().len() > 0,
                "{} contains no Python source",
                directory.display()
            );
            let package = client.root.file_name().filter(|_| is_package(&client.root));
            let package = package.map(|name| format!("{}/", name.to_string_lossy()));
            let client_root = format!("{CLIENT_DIRECTORY_PREFIX}{index}/");
            let inner = package.as_deref().unwrap_or_default();
            for file in iter_source_files(&client).map(|file| &client[file]) {
                // A client directory may contain a library, or a copy of it.
                let module = inner.replace('/', ".") + &file.module;
                if !library_modules.contains(&module)
                    && !library_modules.contains(&format!("{module}.__init__"))
                {
                    let origin = (Role::Client, client.root.join(&file.path));
                    files.insert(format!("{client_root}{inner}{}", file.path), origin);
                }
            }
            let roots = client.import_roots.iter().filter(|_| package.is_none());
            import_roots.extend(
                roots.map(|root| format!("{client_root}{root}")).chain([client_root.clone()]),
            );
        }

        let directory = TempDir::with_prefix("hintsmith-mine-")?;
        let mut unreadable = Vec::new();
        for (name, (_, origin)) in &files {
            let copy = directory.path().join(name);
            std::fs::create_dir_all(copy.parent().unwrap_or(directory.path()))?;
            match Source::read_file(origin) {
                Ok(source) => std::fs::write(copy, source.encode_text(&source.text))?,
                Err(reason) => {
                    unreadable.push(Skipped { path: origin.display().to_string(), reason })
                }
            }
        }
        import_roots.retain(|root| directory.path().join(root).is_dir());
        let settings = Settings { import_roots, ..Settings::default() };
        let project = Arc::new(Project::from_root(directory.path(), &settings)?);
        Ok(Self { project, files, unreadable, _directory: directory })
    }

    pub fn get_role(&self, file: FileId) -> Role {
        self.files[&self.project[file].path].0
    }

    pub fn list_skipped(&self, checker: &Checker) -> Vec<Skipped> {
        let rejected = checker.get_rejected_files().into_iter().map(|(file, reason)| Skipped {
            path: self.files[&self.project[file].path].1.display().to_string(),
            reason,
        });
        rejected.chain(self.unreadable.iter().cloned()).collect()
    }
}

//! Finds the directories that configure a checker, and the program of each.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};
use itertools::Itertools;

use super::command_lines::has_path_arguments;
use super::interpreter::{get_prefix, list_program_directories};
use super::settings::ConfigFiles;
use super::{CheckerAdapter, Program, ProgramSources, mypy, pyrefly, pyright};
use crate::ty::list_local_environments;
use hintsmith_python::project::{CheckerChoice, CheckerFiles};

pub(crate) const CHECKER_KINDS: [CheckerChoice; 3] =
    [CheckerChoice::Mypy, CheckerChoice::Pyright, CheckerChoice::Pyrefly];

/// The settings of one checker in one directory. Paths are relative to the repository root.
pub(crate) struct Configuration {
    pub adapter: Box<dyn CheckerAdapter>,
    pub directory: PathBuf,
    /// Subprojects with settings of their own, if this is only the checker's defaults.
    pub excluded_directories: Vec<PathBuf>,
    /// A command line of the project names files, which replace those in the settings.
    pub has_path_arguments: bool,
    /// The environment that the settings name, or the subproject's own.
    pub environment_prefix: Option<PathBuf>,
    pub program: Result<Program>,
    pub syntax_error: Option<Error>,
}

/// The project's configuration, which can be in a parent directory, and then the subprojects'.
pub(crate) fn find_configurations(
    kind: CheckerChoice,
    choice: CheckerChoice,
    all: &CheckerFiles,
    sources: &ProgramSources,
    notes: &mut Vec<String>,
) -> Result<Vec<Configuration>> {
    let project_directory = all.project_directory.as_path();
    let read_settings = |directory: &Path| {
        let adapter = create_adapter(kind, ConfigFiles { all, directory });
        adapter.map(|adapter| adapter.is_configured().then_some(adapter)).transpose()
    };
    let create_configuration =
        |adapter, directory: &Path| Configuration::new(adapter, directory, all, sources);
    let configure_defaults = || -> Result<Configuration> {
        let files = ConfigFiles { all: &CheckerFiles::default(), directory: project_directory };
        Ok(create_configuration(create_adapter(kind, files)?, project_directory))
    };

    let directories = all.get_texts().keys().filter_map(|path| path.parent());
    let subdirectories: BTreeSet<&Path> =
        directories.filter(|directory| is_below(directory, project_directory)).collect();
    let mut configurations = Vec::new();
    for directory in subdirectories {
        match read_settings(directory) {
            Some(Ok(adapter)) => configurations.push(create_configuration(adapter, directory)),
            // Templates and test data are invalid on purpose, and no checker runs with them.
            Some(Err(error)) => notes.push(format!("checker settings were ignored: {error:#}")),
            None => {}
        }
    }
    let mut ancestors = project_directory.ancestors();
    let main = match ancestors.find_map(|directory| Some((read_settings(directory)?, directory))) {
        Some((Ok(adapter), directory)) => create_configuration(adapter, directory),
        Some((Err(error), _)) => {
            Configuration { syntax_error: Some(error), ..configure_defaults()? }
        }
        None if choice == kind => {
            let excluded_directories =
                configurations.iter().map(|subproject| subproject.directory.clone()).collect();
            Configuration { excluded_directories, ..configure_defaults()? }
        }
        None => return Ok(configurations),
    };
    configurations.insert(0, main);
    Ok(configurations)
}

pub(crate) fn create_adapter(
    kind: CheckerChoice,
    files: ConfigFiles,
) -> Result<Box<dyn CheckerAdapter>> {
    Ok(match kind {
        CheckerChoice::Mypy => Box::new(mypy::Mypy::new(files)?),
        CheckerChoice::Pyright => Box::new(pyright::Pyright::new(files)?),
        CheckerChoice::Pyrefly => Box::new(pyrefly::Pyrefly::new(files)?),
        CheckerChoice::Auto | CheckerChoice::None => unreachable!("{kind:?} names no checker"),
    })
}

pub(crate) fn is_below(path: &Path, directory: &Path) -> bool {
    path != directory && path.starts_with(directory)
}

impl Configuration {
    fn new(
        adapter: Box<dyn CheckerAdapter>,
        directory: &Path,
        files: &CheckerFiles,
        ProgramSources { policy, python, .. }: &ProgramSources,
    ) -> Self {
        let (mut environment_prefix, mut program_directories) = (None, Vec::new());
        if let Some(root) =
            policy.user_environments.as_ref().map(|user_environments| &user_environments.root)
        {
            let project_directory = &files.project_directory;
            let innermost = match is_below(directory, project_directory) {
                true => directory,
                false => project_directory,
            };
            let (subproject_ancestors, project_ancestors): (Vec<_>, Vec<_>) =
                innermost.ancestors().partition(|ancestor| is_below(ancestor, project_directory));
            let list_environments = |directories: &[&Path]| {
                let directories = directories.iter().map(|directory| root.join(directory));
                directories.flat_map(|directory| list_local_environments(&directory)).collect_vec()
            };
            environment_prefix = (adapter.get_environment_path().map(|path| root.join(path)))
                .filter(|path| path.exists())
                .map(|path| get_prefix(&path))
                .or_else(|| list_environments(&subproject_ancestors).into_iter().next());
            let prefixes = (environment_prefix.iter().cloned())
                .chain(python.as_deref().map(get_prefix))
                .chain(env::var_os("VIRTUAL_ENV").map(PathBuf::from))
                .chain(list_environments(&project_ancestors));
            program_directories
                .extend(prefixes.flat_map(|prefix| list_program_directories(&prefix)));
            let node_directories =
                innermost.ancestors().map(|ancestor| ancestor.join("node_modules/.bin"));
            program_directories.extend(node_directories.map(|directory| root.join(directory)));
        }
        let interpreter = policy.interpreter.as_deref().filter(|_| policy.is_trusted);
        program_directories.extend(interpreter.and_then(Path::parent).map(Path::to_owned));
        Self {
            program: Program::find_in_directories(
                adapter.get_program_names(),
                &program_directories,
                policy,
            ),
            has_path_arguments: has_path_arguments(files, adapter.get_program_names()),
            adapter,
            directory: directory.to_owned(),
            excluded_directories: Vec::new(),
            environment_prefix,
            syntax_error: None,
        }
    }
}

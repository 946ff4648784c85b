//! Finds a checker's program, and starts it so that nothing of the project's runs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::ExecutionPolicy;
use super::interpreter::{find_executable, find_script_interpreter};

/// Runs a module of the interpreter's own installation, after the code in its first argument.
/// Under `-I -S` that takes finding its packages by hand, and in return no `.pth` file or
/// `sitecustomize` runs.
const LAUNCHER: &str = "\
import os, runpy, site, sys
prefix = os.path.dirname(os.path.dirname(sys.executable))
is_virtual = os.path.exists(os.path.join(prefix, 'pyvenv.cfg'))
sys.path += site.getsitepackages([prefix]) if is_virtual else []
sys.path += [site.getusersitepackages(), *site.getsitepackages()]
del sys.argv[0]
exec(sys.argv.pop(0))
runpy.run_module(sys.argv[0], run_name='__main__', alter_sys=True)";

/// What programs and version managers need. Others, such as `PYTHONPATH`, can load code.
const KEPT_VARIABLES: &[&str] =
    &["HOME", "LANG", "LD_LIBRARY_PATH", "PYENV_ROOT", "PYENV_VERSION", "TMPDIR"];
const KEPT_WINDOWS_VARIABLES: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "LOCALAPPDATA",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERPROFILE",
    "WINDIR",
];

/// The variables that name the temporary directory: the first on Unix, the others on Windows.
pub(super) const TEMPORARY_DIRECTORY_VARIABLES: [&str; 3] = ["TMPDIR", "TEMP", "TMP"];

pub(crate) struct Program {
    pub name: &'static str,
    pub is_trusted: bool,
    pub path: PathBuf,
    /// The interpreter that runs it, if it is written in Python and has to be isolated.
    isolating_interpreter: Option<PathBuf>,
    search_path: Vec<PathBuf>,
}

impl Program {
    /// Searches `PATH`.
    pub(crate) fn find_on_path(names: &[&'static str], policy: &ExecutionPolicy) -> Result<Self> {
        Self::find_in_directories(names, &[], policy)
    }

    /// Searches `preferred_directories` for all of `names`, and then `PATH`.
    pub(crate) fn find_in_directories(
        names: &[&'static str],
        preferred_directories: &[PathBuf],
        policy: &ExecutionPolicy,
    ) -> Result<Self> {
        let path_directories =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect_vec();
        let is_allowed =
            |directory: &PathBuf| directory.is_absolute() && policy.allows_path(directory);
        let mut search_path = path_directories.clone();
        search_path.retain(is_allowed);
        let candidates = [preferred_directories, &path_directories].into_iter().flat_map(|group| {
            names.iter().cartesian_product(group).filter_map(|(&name, directory)| {
                Some((name, directory, find_executable(directory, name)?))
            })
        });
        let mut rejected_path = None;
        for (name, directory, path) in candidates {
            let is_trusted = policy.is_trusted;
            let isolating_interpreter =
                find_script_interpreter(&path, &search_path).filter(|_| !is_trusted);
            let allows_program = match name.ends_with("pyright") {
                true => policy.allows_node_program(&path),
                false => policy.allows_path(&path),
            };
            if is_allowed(directory)
                && allows_program
                && isolating_interpreter
                    .as_deref()
                    .is_none_or(|interpreter| policy.allows_path(interpreter))
            {
                if !search_path.contains(directory) {
                    search_path.insert(0, directory.clone());
                }
                return Ok(Self { name, is_trusted, path, isolating_interpreter, search_path });
            }
            rejected_path.get_or_insert(path);
        }
        let name = names[0];
        match rejected_path {
            Some(path) => bail!(
                "{name} is installed only in the project ({}), where it could run code that came \
                 with the project; install it in an environment that git does not track \
                 (and activate that, if there is no repository), or pass --trust-project",
                path.display()
            ),
            None => bail!("{name} is not installed, in the project's environment or on PATH"),
        }
    }

    /// Whether it runs under the launcher, and so executes the `prelude` of `create_command`.
    pub(crate) fn is_isolated(&self) -> bool {
        self.isolating_interpreter.is_some()
    }

    pub(crate) fn to_command(&self) -> Command {
        self.create_command("")
    }

    /// `prelude` is Python code that runs before an isolated program.
    pub(crate) fn create_command(&self, prelude: &str) -> Command {
        let mut command =
            self.create_sibling_command(self.isolating_interpreter.as_ref().unwrap_or(&self.path));
        if self.is_isolated() {
            command.args(["-I", "-S", "-X", "utf8", "-c", LAUNCHER, prelude, self.name]);
        }
        command
    }

    /// A command for `executable`, with the environment variables that this program gets.
    pub(crate) fn create_sibling_command(&self, executable: &Path) -> Command {
        let mut command = Command::new(executable);
        // Plugins may need any variable but our secrets.
        let is_kept = |name: &str| {
            // Windows ignores case, and has names such as `SystemRoot`.
            let name = &*if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() };
            match self.is_trusted {
                true => name != "GITHUB_TOKEN" && !name.starts_with("HINTSMITH_"),
                false => {
                    KEPT_VARIABLES.contains(&name)
                        || (cfg!(windows) && KEPT_WINDOWS_VARIABLES.contains(&name))
                }
            }
        };
        let variables = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept));
        command.env_clear().envs(variables).env("PYTHONUTF8", "1").env("LC_ALL", "C.UTF-8");
        // An operator's wrapper may run `python -m`, which imports from the working directory.
        command.envs((!self.is_trusted).then_some(("PYTHONSAFEPATH", "1")));
        // Windows would search the working directory for a program before `PATH`.
        command.envs(cfg!(windows).then_some(("NoDefaultCurrentDirectoryInExePath", "1")));
        command.env("PATH", env::join_paths(&self.search_path).unwrap_or_default());
        command
    }
}

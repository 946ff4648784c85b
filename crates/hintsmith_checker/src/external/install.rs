//! Installs a checker that is configured and missing, for the Action.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::interpreter::list_program_directories;
use super::process::{self, Limits};
use super::program::TEMPORARY_DIRECTORY_VARIABLES;
use super::{ExecutionPolicy, Program};

/// The newest versions that the adapters are tested with. An older Python gets an older release.
const REQUIREMENTS: &[(&str, &str)] = &[
    ("basedpyright", "basedpyright<=1.40.2"),
    ("mypy", "mypy<=2.5.0"),
    ("pyrefly", "pyrefly<=1.5.3"),
    ("pyright", "pyright[nodejs]<=1.1.414"),
];
/// Relative to a virtual environment.
const INTERPRETER_PATH: &str = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
/// The prefixes of the variables that name the package index, and say how to reach it.
const PIP_VARIABLE_PREFIXES: &[&str] =
    &["PIP_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_", "REQUESTS_CA_BUNDLE"];

/// Installs `name` from wheels, in a virtual environment under `directory`, unless it is there.
/// The project has no influence on the package, its version or the index.
pub(crate) fn install_checker(
    name: &'static str,
    directory: &Path,
    policy: &ExecutionPolicy,
    limits: &Limits,
) -> Result<Program> {
    // The project's plugins could not be imported in this environment.
    let policy = policy.to_strict();
    let prefix = directory.join(name);
    let program_directories = list_program_directories(&prefix);
    let find_program = || Program::find_in_directories(&[name], &program_directories, &policy);
    if let Ok(program) = find_program() {
        return Ok(program);
    }
    let (_, requirement) = (REQUIREMENTS.iter().find(|(program, _)| *program == name))
        .with_context(|| format!("no package is known for {name}"))?;
    let python = Program::find_on_path(&["python3", "python"], &policy)?;

    let mut create_environment = python.create_sibling_command(&python.path);
    create_environment.args(["-I", "-S", "-m", "venv", "--clear"]).arg(&prefix);
    let mut install_package = python.create_sibling_command(&prefix.join(INTERPRETER_PATH));
    install_package.args(["-I", "-m", "pip", "install", "--only-binary=:all:", "--no-input"]);
    install_package.args(["--disable-pip-version-check", "--quiet", requirement]);
    install_package.envs(env::vars_os().filter(|(variable, _)| {
        let variable = variable.to_string_lossy().to_ascii_uppercase();
        PIP_VARIABLE_PREFIXES.iter().any(|prefix| variable.starts_with(prefix))
    }));
    for (module, mut command) in [("venv", create_environment), ("pip", install_package)] {
        command
            .current_dir(directory)
            .envs(TEMPORARY_DIRECTORY_VARIABLES.map(|name| (name, directory)));
        let output = process::run_command(command, limits)?;
        let (status, last_line) = (output.status, output.get_last_line());
        ensure!(status.success(), "`python -m {module}` failed ({status}): {last_line}");
    }
    find_program()
}

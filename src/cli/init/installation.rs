//! Detects how a project installs its dependencies, and writes that as workflow steps.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use hintsmith_python::project::{PYPROJECT, Project, Table, parse_toml, read_config};
use hintsmith_python::static_regex;

const CHECKOUT_ACTION: &str = "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1";
const SETUP_PYTHON_ACTION: &str =
    "actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0";
/// Older versions are not available on GitHub's runners.
const MIN_PYTHON_MINOR: u8 = 9;
/// The extras and groups that usually have checkers, stubs and test dependencies.
const DEVELOPMENT_NAMES: [&str; 6] = ["dev", "mypy", "test", "tests", "types", "typing"];

static_regex! {
    PYTHON_VERSION = r"(?m)^\x{feff}?(3\.\d+)";
}

pub struct Installation {
    pub python_version: Option<String>,
    /// `None` if the project declares no dependencies.
    pub command: Option<String>,
    /// Whether `command` creates `.venv`. Otherwise it installs into the active interpreter.
    creates_environment: bool,
    /// The project root, relative to the repository root.
    directory: String,
}

impl Installation {
    pub fn from_project(project: &Project, project_directory: &Path) -> Result<Self> {
        let root = &project.root;
        let pyproject: Table = parse_toml(&read_config(root, PYPROJECT)?.unwrap_or_default())?;
        let pinned = read_config(root, ".python-version")?
            .and_then(|text| Some(PYTHON_VERSION.captures(&text)?[1].to_owned()));
        let oldest = project
            .metadata
            .oldest_python
            .map(|minor| format!("3.{}", minor.max(MIN_PYTHON_MINOR)));
        let depth = project_directory.iter().count();
        let manager_command = find_manager_command(root, depth, &pyproject);
        Ok(Self {
            python_version: pinned.or(oldest),
            creates_environment: manager_command.is_some(),
            command: manager_command.or_else(|| find_pip_command(root, &pyproject)),
            directory: project_directory.iter().map(|name| name.to_string_lossy()).join("/"),
        })
    }

    /// YAML list items without indentation. Empty if there is nothing to install.
    pub fn format_steps(&self) -> String {
        let Some(command) = &self.command else { return String::new() };
        let version = self.python_version.as_deref().unwrap_or("3.x");
        let mut steps = format!(
            "- uses: {CHECKOUT_ACTION}\n  with:\n    persist-credentials: false\n\
             - uses: {SETUP_PYTHON_ACTION}\n  with:\n    python-version: \"{version}\"\n\
             - name: Install dependencies\n"
        );
        let mut lines = Vec::new();
        if self.creates_environment {
            let program = command.split(' ').find(|word| !word.contains('=')).unwrap_or_default();
            lines.push(format!("pipx install {program}"));
        }
        lines.push(command.clone());
        if !self.directory.is_empty() {
            // An expression in a directory name stays text.
            let directory = Value::from(self.directory.replace("${{", "${{ '${{' }}"));
            steps += &format!("  working-directory: {directory}\n");
            // The Action finds only an environment that is active or in the repository root.
            let activation =
                r#"if [ -d .venv ]; then echo "VIRTUAL_ENV=$PWD/.venv" >>"$GITHUB_ENV"; fi"#;
            lines.extend(self.creates_environment.then(|| activation.to_owned()));
        }
        format!("{steps}  run: |\n    {}\n", lines.join("\n    "))
    }
}

/// `depth` is the number of directories between the repository root and `root`.
fn find_manager_command(root: &Path, depth: usize, pyproject: &Table) -> Option<String> {
    let has_file = |name: &str| root.join(name).is_file();
    let has_table = |name: &str| pyproject.get_tool_table(name).is_some();
    // A member of a uv workspace has no lock file of its own.
    let has_uv_lock =
        root.ancestors().take(depth + 1).any(|parent| parent.join("uv.lock").is_file());
    let command = if has_file("poetry.lock") || (has_table("poetry") && !has_uv_lock) {
        "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-root"
    } else if has_file("pdm.lock") {
        "pdm sync --no-self"
    } else if has_file("Pipfile") {
        "PIPENV_VENV_IN_PROJECT=1 pipenv install --dev"
    } else if has_uv_lock || has_table("uv") {
        let options = list_development_options(pyproject);
        let frozen = has_uv_lock.then(|| "--frozen".to_owned());
        let extras = options.extras.iter().map(|name| format!("--extra {name}"));
        let groups = options.groups.iter().map(|name| format!("--group {name}"));
        return Some(itertools::chain!(["uv sync".to_owned()], frozen, extras, groups).join(" "));
    } else {
        return None;
    };
    Some(command.to_owned())
}

fn find_pip_command(root: &Path, pyproject: &Table) -> Option<String> {
    let development_paths = DEVELOPMENT_NAMES.iter().flat_map(|name| {
        [
            format!("requirements-{name}.txt"),
            format!("requirements_{name}.txt"),
            format!("{name}-requirements.txt"),
            format!("requirements/{name}.txt"),
        ]
    });
    let paths = ["requirements.txt", "requirements/base.txt"].map(String::from).into_iter();
    let files = paths.chain(development_paths).filter(|path| root.join(path).is_file());
    let DevelopmentOptions { extras, groups } = list_development_options(pyproject);
    let setup_cfg = read_config(root, "setup.cfg").ok().flatten().unwrap_or_default();
    let is_package = pyproject.0.contains_key("project")
        || root.join("setup.py").is_file()
        || setup_cfg.contains("[options]");
    let package = is_package.then(|| match extras.is_empty() {
        true => "-e .".to_owned(),
        false => format!("-e '.[{}]'", extras.join(",")),
    });
    let group_options = groups.iter().map(|name| format!("--group {name}"));
    let arguments =
        itertools::chain!(package, files.map(|path| format!("-r {path}")), group_options).join(" ");
    // `--group` needs pip 25.1.
    let upgrade = if groups.is_empty() { "" } else { "python -m pip install --upgrade pip && " };
    (!arguments.is_empty()).then(|| format!("{upgrade}python -m pip install {arguments}"))
}

struct DevelopmentOptions {
    extras: Vec<&'static str>,
    groups: Vec<&'static str>,
}

fn list_development_options(pyproject: &Table) -> DevelopmentOptions {
    let list_names = |table: Option<&Value>| {
        let names = DEVELOPMENT_NAMES.into_iter();
        names.filter(|name| table.is_some_and(|table| table.get(name).is_some())).collect()
    };
    DevelopmentOptions {
        extras: list_names(
            pyproject.0.get("project").and_then(|project| project.get("optional-dependencies")),
        ),
        groups: list_names(pyproject.0.get("dependency-groups")),
    }
}

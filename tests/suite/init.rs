//! `hintsmith init`.

use crate::support::{DOUBLE, Project};

const REVIEW: &str = ".github/workflows/hintsmith-review.yml";
const COMMANDS: &str = ".github/workflows/hintsmith-commands.yml";
const SCHEDULE: &str = ".github/workflows/hintsmith-schedule.yml";

fn run_init(project: &Project, args: &[&str]) -> String {
    project.run_hintsmith(&[&["init"], args].concat()).assert_success().stdout
}

#[test]
fn the_workflows_install_dependencies() {
    let pyproject = "[project]\nrequires-python = '>=3.11'\n[dependency-groups]\ntyping = ['types_pyyaml']\n[tool.mypy]\n";
    let project = Project::with_branches(&[
        ("pyproject.toml", pyproject),
        ("uv.lock", ""),
        ("a.py", "import requests, six, yaml\nfrom dateutil.parser import parse\n"),
        ("six.py", ""),
    ]);
    let output = run_init(&project, &["--owner", "acme"]);
    let findings = "Default branch: main\nPython: 3.11\nDependencies: uv sync --frozen --group typing\nChecker: mypy\n";
    assert!(output.starts_with(findings), "{output}");
    assert!(output.contains("dependencies: types-python-dateutil types-requests\n"), "{output}");
    let expected_steps = "
        with:
          python-version: \"3.11\"
      - name: Install dependencies
        run: |
          pipx install uv
          uv sync --frozen --group typing
      - uses: acme/hintsmith";
    for path in [REVIEW, SCHEDULE, COMMANDS] {
        let text = project.read_file(path);
        assert!(text.contains(expected_steps), "{text}");
        // With a `ref`, a command would run a fork's code with a token that can write.
        assert!(text.contains("actions/checkout") && !text.contains(" ref:"), "{text}");
        assert!(text.contains("uses: acme/hintsmith") && !text.contains("OWNER"), "{text}");
    }
    assert_eq!(project.run_git(&["status", "--short"]), "?? .github/\n");
}

#[test]
fn each_package_manager_is_detected() {
    for (name, text, expected) in [
        ("poetry.lock", "", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-root"),
        ("pdm.lock", "", "pdm sync --no-self"),
        ("Pipfile", "", "PIPENV_VENV_IN_PROJECT=1 pipenv install --dev"),
        ("requirements-dev.txt", "", "python -m pip install -r requirements-dev.txt"),
        (
            "pyproject.toml",
            "\u{feff}[project.optional-dependencies]\r\ndev = []",
            "python -m pip install -e '.[dev]'",
        ),
        ("README.md", "", "none found"),
    ] {
        let project = Project::new(&[(name, text), ("a.py", DOUBLE)]);
        let output = run_init(&project, &["--dry-run"]);
        assert!(output.contains(&format!("Dependencies: {expected}\n")), "{output}");
        assert!(output.contains("Replace OWNER") && !project.root.join(".github").exists());
    }
}

#[test]
fn nothing_is_overwritten_or_duplicated() {
    let existing = "on: [pull_request]\njobs:\n  a:\n    steps:\n      - uses: acme/hintsmith@v1\n";
    let project = Project::with_branches(&[
        (".github/workflows/types.yml", existing),
        (SCHEDULE, "# Disabled.\n"),
        ("a.py", DOUBLE),
    ]);
    assert!(run_init(&project, &[]).contains("Kept .github/workflows/types.yml"));
    assert_eq!(project.run_git(&["status", "--short"]), format!("?? {COMMANDS}\n"));
    assert!(!run_init(&project, &[]).contains("Created"));
}

#[test]
fn a_copied_example_is_not_duplicated() {
    let example = include_str!("../../action/examples/commands.yml");
    let project = Project::new(&[(".github/workflows/commands.yml", example), ("a.py", DOUBLE)]);
    assert!(run_init(&project, &[]).contains("Kept .github/workflows/commands.yml"));
}

#[test]
fn a_checker_without_settings_is_named_unless_that_would_hide_settings() {
    let files = [("tox.ini", "[testenv]\ncommands = mypy src\n"), ("a.py", DOUBLE)];
    let project = Project::new(&files);
    run_init(&project, &[]);
    assert_eq!(project.read_file("hintsmith.toml"), "checker = \"mypy\"\n");

    let project = Project::new(&files);
    project.write_file("pyproject.toml", "[tool.hintsmith]\nlock = true\n");
    assert!(run_init(&project, &[]).contains("Add `checker = \"mypy\"`"));
    assert!(!project.root.join("hintsmith.toml").exists());
}

#[test]
fn a_project_in_a_subdirectory_gets_workflows_in_the_repository_root() {
    let project = Project::with_branches(&[
        ("api/pyproject.toml", "[tool.poetry]\n"),
        ("api/.python-version", "3.12.4\n"),
        ("api/a.py", DOUBLE),
    ]);
    run_init(&project, &["api"]);
    let text = project.read_file(REVIEW);
    for expected in
        ["\"3.12\"", "working-directory: \"api\"", "pipx install poetry", "VIRTUAL_ENV="]
    {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn a_directory_without_python_is_rejected() {
    Project::new(&[("README.md", "")]).run_hintsmith(&["init"]).assert_rejected("no Python file");
}

//! `hintsmith init`. The comments on the options are the help text.

mod installation;
mod stub_packages;
mod workflows;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::write::{Action, FileChange, write_changes};
use super::{ignore_broken_pipe, root};
use crate::git::{escape_control_characters, find_default_branch};
use hintsmith_checker::Environment;
use hintsmith_checker::external::{CheckerUse, list_used_checkers};
use hintsmith_engine::run_in_thread_pool;
use hintsmith_python::project::{
    CheckerChoice, PYPROJECT, Project, SETTINGS_FILES, Settings, Table, parse_toml, read_config,
};
use installation::Installation;
use workflows::{OWNER_PLACEHOLDER, WORKFLOWS};

#[derive(clap::Args)]
pub(super) struct InitArgs {
    /// A directory of the project
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// The GitHub account that has the hintsmith repository, for the workflows' `uses:` line
    #[arg(long, value_name = "NAME", value_parser = parse_owner)]
    owner: Option<String>,
    /// Show what would be created, and write nothing
    #[arg(long)]
    dry_run: bool,
}

fn parse_owner(name: &str) -> Result<String, &'static str> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
    let is_valid = !name.is_empty() && name.chars().all(is_allowed);
    is_valid.then(|| name.to_owned()).ok_or("expected the name of a GitHub user or organization")
}

/// The files to create, by their paths from the repository root, and what to tell the user.
#[derive(Default)]
struct Plan {
    files: Vec<(String, String)>,
    findings: Vec<String>,
    actions: Vec<String>,
    next_steps: Vec<String>,
}

pub(super) fn run_init(args: &InitArgs) -> Result<()> {
    let directory = root::canonicalize_path(&args.directory)?;
    ensure!(directory.is_dir(), "{} is not a directory", args.directory.display());
    let root = root::find_project_root(&directory);
    let settings = Settings::load_from_root(root)?;
    let repository_root = root::find_repository_root(root, &settings);
    let plan = run_in_thread_pool(0, || {
        create_plan(args, &Project::from_root(root, &settings)?, &settings, repository_root)
    })?;
    if !args.dry_run {
        let changes = (plan.files.iter())
            .map(|(path, text)| FileChange { path, action: Action::Create(text.as_bytes()) });
        write_changes(repository_root, changes)?;
    }
    let next_steps = plan.next_steps.iter().map(|step| format!("- {step}"));
    let next_steps = ["Next:".to_owned()].into_iter().chain(next_steps).collect();
    let paragraphs = [plan.findings, plan.actions, next_steps]
        .map(|lines| lines.iter().map(|line| escape_control_characters(line)).join("\n"));
    ignore_broken_pipe(
        writeln!(std::io::stdout(), "{}", paragraphs.join("\n\n")).map_err(Into::into),
    )
}

fn create_plan(
    args: &InitArgs,
    project: &Project,
    settings: &Settings,
    repository_root: &Path,
) -> Result<Plan> {
    ensure!(
        project.iter_files().len() > 0,
        "there is no Python file in {}",
        project.root.display()
    );
    let installation =
        Installation::from_project(project, &settings.checker_files.project_directory)?;
    let checkers = list_used_checkers(&settings.checker_files);
    let branch = find_default_branch(repository_root);
    let checker_names = checkers.iter().map(|checker| checker.program_names[0]).join(", ");
    let mut plan = Plan::default();
    let findings = [
        ("Default branch", branch.clone()),
        ("Python", installation.python_version.clone()),
        ("Dependencies", installation.command.clone()),
        ("Checker", Some(checker_names).filter(|names| !names.is_empty())),
    ];
    plan.findings.extend(
        findings
            .map(|(name, value)| format!("{name}: {}", value.as_deref().unwrap_or("none found"))),
    );

    let verb = if args.dry_run { "Would create" } else { "Created" };
    let steps = installation.format_steps();
    for workflow in &WORKFLOWS {
        if let Some(existing) = workflow.find_existing(repository_root) {
            plan.actions.push(format!("Kept {existing}"));
            continue;
        }
        plan.actions.push(format!("{verb} {}, which {}", workflow.path, workflow.purpose));
        plan.files
            .push((workflow.path.to_owned(), workflow.render_text(&steps, args.owner.as_deref())));
    }
    if plan.files.iter().any(|(_, text)| text.contains(OWNER_PLACEHOLDER)) {
        plan.next_steps.push(format!(
            "Replace {OWNER_PLACEHOLDER} in the workflows with the account that has the hintsmith repository; --owner does that."
        ));
    }
    if !plan.files.is_empty() {
        let branch = branch.as_deref().unwrap_or("the default branch");
        plan.next_steps.extend([
            format!("Commit the new files to {branch}: commands and the schedule run only from there."),
            "For the schedule, turn on \"Allow GitHub Actions to create and approve pull requests\" in the repository's settings.".into(),
        ]);
    }
    if settings.checker == CheckerChoice::Auto {
        add_checker_setting(&mut plan, &checkers, repository_root, verb)?;
    }
    let environment = Environment::find_environment(&project.root, None)?;
    let stubs = stub_packages::list_missing_stub_packages(project, &environment);
    if !stubs.is_empty() {
        plan.next_steps.push(format!(
            "For more types, add these stub packages to the development dependencies: {}",
            stubs.join(" ")
        ));
    }
    plan.next_steps.push("Run `hintsmith annotate --write`, and then `hintsmith lock`.".into());
    Ok(plan)
}

/// hintsmith finds a checker by its settings, so one that has only a command line must be named.
fn add_checker_setting(
    plan: &mut Plan,
    checkers: &[CheckerUse],
    repository_root: &Path,
    verb: &str,
) -> Result<()> {
    let has_settings = checkers.iter().any(|checker| checker.has_settings);
    let Some(checker) = checkers.first().filter(|_| !has_settings) else { return Ok(()) };
    let (name, path) = (checker.program_names[0], SETTINGS_FILES[0]);
    let pyproject: Table =
        parse_toml(&read_config(repository_root, PYPROJECT)?.unwrap_or_default())?;
    // A new hintsmith.toml would hide the table in pyproject.toml.
    if pyproject.get_tool_table("hintsmith").is_some()
        || repository_root.join(path).symlink_metadata().is_ok()
    {
        plan.next_steps.push(format!("Add `checker = \"{name}\"` to hintsmith's settings, so that {name} confirms each annotation."));
    } else {
        plan.actions.push(format!("{verb} {path}, which makes {name} confirm each annotation"));
        plan.files.push((path.to_owned(), format!("checker = \"{name}\"\n")));
    }
    Ok(())
}

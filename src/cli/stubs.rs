//! `hintsmith stubs`

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::args::EngineArgs;
use super::write::{Action, FileChange, write_changes};
use super::{EXIT_CHECK_FAILED, ignore_broken_pipe, root, run_with_spinner, text};
use crate::git::{escape_control_characters, format_count};
use hintsmith_engine::{Report, Request, Scope, Task, list_missing_markers};
use hintsmith_python::project::Settings;

#[derive(clap::Args)]
pub(super) struct StubsArgs {
    /// Files and directories of one project
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write a tree for MYPYPATH here, instead of beside the sources
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Mark the packages as typed, so that their users' checkers read the stubs
    #[arg(long, conflicts_with_all = ["check", "out"])]
    py_typed: bool,
    /// Write nothing, and exit with status 1 if stubs are missing or out of date
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

pub(super) fn run_stubs(args: &StubsArgs) -> Result<ExitCode> {
    if let Some(out) = &args.out {
        ensure!(out.is_dir() || !out.exists(), "{} is not a directory", out.display());
    }
    let output_directory = args.out.as_ref().map(std::path::absolute).transpose()?;
    let options = args.engine.to_options()?;
    let (root, paths) = root::resolve_paths(&args.paths)?;
    let (scope, mut settings) = (Scope::Paths(paths), Settings::load_from_root(&root)?);
    options.override_settings(&mut settings);
    let task = Task::Stubs { scope: scope.clone(), output_directory: output_directory.clone() };
    let request = Request { root, task, settings, options };
    let report = run_with_spinner(|progress| hintsmith_engine::run_task(&request, progress))?;
    text::write_warnings(&mut anstream::stderr().lock(), &report)?;
    let output_directory = output_directory.as_ref().unwrap_or(&request.root);
    let needs_markers =
        !args.check && args.out.is_none() && (args.py_typed || !report.patch.is_empty());
    let markers = if needs_markers {
        list_missing_markers(&request, &scope, &report)?
    } else {
        BTreeSet::new()
    };
    let mut lines = Vec::new();
    if args.check {
        let changed = report
            .patch
            .iter()
            .map(|file| (if file.is_new { "missing" } else { "out of date" }, &file.path));
        let entries = changed.chain(report.orphans.iter().map(|path| ("obsolete", path)));
        lines.extend(entries.map(|(state, path)| format!("{state}: {path}")));
    } else {
        let added_markers = markers.iter().filter(|_| args.py_typed);
        write_changes(output_directory, list_changes(&report, added_markers))?;
        lines.extend(describe_changes(&report));
    }
    let status = if args.check && !lines.is_empty() {
        ExitCode::from(EXIT_CHECK_FAILED)
    } else {
        ExitCode::SUCCESS
    };
    if lines.is_empty() {
        lines.push("No stubs to write.".into());
    }
    if args.py_typed {
        lines.extend(markers.iter().map(|marker| format!("Added {marker}.")));
    } else if !markers.is_empty() {
        lines.push(
            "Add py.typed with --py-typed, so that your users' checkers read the stubs.".into(),
        );
    }
    let result = lines
        .iter()
        .try_for_each(|line| writeln!(anstream::stdout(), "{}", escape_control_characters(line)));
    ignore_broken_pipe(result.map_err(Into::into))?;
    Ok(status)
}

fn list_changes<'a>(
    report: &'a Report,
    markers: impl Iterator<Item = &'a String>,
) -> impl Iterator<Item = FileChange<'a>> {
    let removals = report.orphans.iter().map(|path| FileChange { path, action: Action::Remove });
    let markers = markers.map(|path| FileChange { path, action: Action::Create(b"") });
    report.patch.iter().map(FileChange::from).chain(removals).chain(markers)
}

fn describe_changes(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    if !report.patch.is_empty() {
        let types = format_count(
            report.patch.iter().map(|file| file.annotations.len()).sum(),
            "inferred type",
        );
        let (stubs, checkers) =
            (format_count(report.patch.len(), "stub"), report.checkers.join(", "));
        // No checker runs if every stub is a copy.
        let checked =
            if checkers.is_empty() { checkers } else { format!(", checked by {checkers}") };
        lines.push(format!("Wrote {stubs} with {types}{checked}."));
    }
    for path in &report.orphans {
        lines.push(format!("Removed {path}, whose source is gone or ignored."));
    }
    lines
}

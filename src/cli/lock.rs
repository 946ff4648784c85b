//! `hintsmith lock`. The comments on the options are the help text.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::args::CheckerArgs;
use super::text::{HEADING, WARNING};
use super::{
    EXIT_CHECK_FAILED, ignore_broken_pipe, print_diff, root, run_with_spinner, write_patch,
};
use crate::git::{escape_control_characters, format_count};
use hintsmith_engine::{CheckerLocks, Report, Request, Task};
use hintsmith_python::project::Settings;

#[derive(clap::Args)]
pub(super) struct LockArgs {
    /// Files and directories of one project
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show the edits to the settings, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Write nothing, and exit with status 1 if a module can be locked
    #[arg(long)]
    check: bool,
    /// How to print the result; diff writes nothing
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    checker: CheckerArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Diff,
}

pub(super) fn run_lock(args: &LockArgs) -> Result<ExitCode> {
    let options = args.checker.to_options()?;
    let (root, paths) = root::resolve_paths_with_stubs(&args.paths)?;
    let settings = Settings::load_from_root(&root)?;
    let repository_root = root::find_repository_root(&root, &settings).to_owned();
    let request = Request { root, task: Task::Lock { paths }, settings, options };
    let report = run_with_spinner(|progress| hintsmith_engine::run_task(&request, progress))?;
    let is_written = !(args.dry_run || args.check || matches!(args.format, Format::Diff));
    if is_written {
        write_patch(&repository_root, &report.patch)?;
    }
    ignore_broken_pipe(print_report(&report, args.format, is_written))?;
    let has_failed = args.check && !report.patch.is_empty();
    Ok(if has_failed { ExitCode::from(EXIT_CHECK_FAILED) } else { ExitCode::SUCCESS })
}

fn print_report(report: &Report, format: Format, is_written: bool) -> Result<()> {
    if let Format::Json = format {
        let value = json!({
            "checkers": report.locks,
            "settings_files": report.patch.iter().map(|file| &file.path).collect_vec(),
            "written": is_written,
            "skipped": report.skipped,
            "notes": report.notes,
        });
        return Ok(writeln!(io::stdout(), "{value:#}")?);
    }
    let skipped =
        (report.skipped.iter()).map(|file| ("skipped", format!("{}: {}", file.path, file.reason)));
    for (label, text) in
        skipped.chain(report.notes.iter().unique().map(|note| ("note", note.clone())))
    {
        anstream::eprintln!("{WARNING}{label}:{WARNING:#} {}", escape_control_characters(&text));
    }
    if !is_written {
        print_diff(&report.patch)?;
    }
    let summary = format_summary(report, is_written);
    match format {
        Format::Diff => anstream::eprintln!("{summary}"),
        _ => writeln!(anstream::stdout(), "{summary}")?,
    }
    Ok(())
}

fn format_summary(report: &Report, is_written: bool) -> String {
    if report.finished.is_empty() {
        return "No module is fully annotated; `hintsmith coverage` shows the nearest.".into();
    }
    let paths = report.patch.iter().map(|file| escape_control_characters(&file.path)).join(", ");
    let outcome = match is_written {
        _ if report.patch.is_empty() => "Nothing to lock.".into(),
        true => format!("Updated {paths}."),
        false => format!("`hintsmith lock` would update {paths}."),
    };
    report.locks.iter().map(|locks| format_locks(locks, is_written)).chain([outcome]).join("\n")
}

fn format_locks(locks: &CheckerLocks, is_written: bool) -> String {
    let CheckerLocks { checker, locked, already_locked, not_locked } = locks;
    let verb = if is_written { "locked" } else { "to lock" };
    let heading = format!(
        "{HEADING}{checker}{HEADING:#}: {} {verb}, {} locked already, {} not locked",
        format_count(locked.len(), "module"),
        already_locked.len(),
        not_locked.len()
    );
    let lines = (locked.iter().map(|path| format!("  {verb}: {path}"))).chain(
        not_locked.iter().map(|file| format!("  not locked: {}: {}", file.path, file.reason)),
    );
    [heading].into_iter().chain(lines.map(|line| escape_control_characters(&line))).join("\n")
}

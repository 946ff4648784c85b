//! `hintsmith coverage`. The comments on the options are the help text.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::text::{HEADING, WARNING};
use super::{EXIT_CHECK_FAILED, ignore_broken_pipe, root};
use crate::git::{escape_control_characters, format_count};
use crate::github::markdown;
use hintsmith_engine::run_in_thread_pool;
use hintsmith_python::coverage::{Coverage, CoverageCounts, FileCoverage, render_badge};
use hintsmith_python::project::{Project, Settings};

const MAX_RANKED_ROWS: usize = 10;

#[derive(clap::Args)]
pub(super) struct CoverageArgs {
    /// Files and directories of one project
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Count only the public API: exported functions, and the public methods of exported classes
    #[arg(long)]
    public_only: bool,
    /// Also write a badge, as SVG
    #[arg(long, value_name = "FILE")]
    badge: Option<PathBuf>,
    /// Exit with status 1 if less than this percentage is typed
    #[arg(long, value_name = "N")]
    fail_under: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Tables for a terminal
    Text,
    /// Machine-readable JSON
    Json,
    /// Tables for a comment or a job summary
    Markdown,
}

pub(super) fn run_coverage(args: &CoverageArgs) -> Result<ExitCode> {
    ensure!(
        args.fail_under.is_none_or(|minimum| (0.0..=100.0).contains(&minimum)),
        "--fail-under must be between 0 and 100"
    );
    let (root, paths) = root::resolve_paths_with_stubs(&args.paths)?;
    let settings = Settings::load_from_root(&root)?;
    let coverage = run_in_thread_pool(0, || {
        let project = Project::from_root(&root, &settings)?;
        Ok(match args.public_only {
            true => Coverage::measure_public_api(&project, &paths),
            false => Coverage::measure_project(&project, &paths),
        })
    })?;
    for skipped in &coverage.skipped {
        let line = escape_control_characters(&format!("{}: {}", skipped.path, skipped.reason));
        anstream::eprintln!("{WARNING}skipped:{WARNING:#} {line}");
    }
    // A wrong path must not pass `--fail-under` as 100%.
    ensure!(
        !coverage.files.is_empty(),
        "there is no {} to count; ignored, excluded, generated and vendored files are skipped",
        if args.public_only { "public function" } else { "Python file" }
    );
    let total = coverage.compute_total();
    if let Some(path) = &args.badge {
        std::fs::write(path, render_badge(total))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let report = match args.format {
        Format::Text => format_text(&coverage),
        Format::Json => serde_json::to_string_pretty(&build_json(&coverage))?,
        Format::Markdown => format_markdown(&coverage),
    };
    ignore_broken_pipe(writeln!(anstream::stdout(), "{report}").map_err(Into::into))?;
    if let Some(minimum) = args.fail_under.filter(|&minimum| total.compute_percent() < minimum) {
        eprintln!("Coverage {} is below --fail-under {minimum}%.", total.format_percent());
        return Ok(ExitCode::from(EXIT_CHECK_FAILED));
    }
    Ok(ExitCode::SUCCESS)
}

struct Table<'a> {
    title: &'static str,
    rows: Vec<(&'a str, CoverageCounts)>,
}

/// The tables by file, by package, by missing count and by progress, without rows that have no slots.
fn build_tables(coverage: &Coverage) -> [Option<Table<'_>>; 5] {
    fn to_row(file: &FileCoverage) -> (&str, CoverageCounts) {
        (&file.path, file.counts)
    }
    [
        ("File", coverage.files.iter().map(to_row).collect_vec()),
        ("Package", coverage.group_by_package().into_iter().collect()),
        ("Most to gain", take_top(coverage.sort_by_missing()).map(to_row).collect()),
        ("Finished", coverage.iter_finished().map(to_row).collect()),
        (
            "Nearest to finished",
            take_top(coverage.sort_by_nearest_to_finished()).map(to_row).collect(),
        ),
    ]
    .map(|(title, mut rows)| {
        rows.retain(|(_, counts)| counts.count_slots() > 0);
        (!rows.is_empty()).then_some(Table { title, rows })
    })
}

fn take_top(files: Vec<&FileCoverage>) -> impl Iterator<Item = &FileCoverage> {
    files.into_iter().take(MAX_RANKED_ROWS)
}

fn format_summary(coverage: &Coverage) -> String {
    let module_count = coverage.files.iter().filter(|file| file.counts.count_slots() > 0).count();
    let total = coverage.compute_total();
    format!(
        "Finished: {} of {} with functions.\n\
         {} of the parameters and returns in {} are typed: {} typed, {} Any, {} missing.",
        coverage.iter_finished().count(),
        format_count(module_count, "module"),
        total.format_percent(),
        format_count(coverage.files.len(), "file"),
        total.typed,
        total.any,
        total.missing
    )
}

/// Names are in the last column, so that their width does not misalign the others. The total is
/// on the last line, so that it is visible without scrolling.
fn format_text(coverage: &Coverage) -> String {
    let tables = build_tables(coverage).into_iter().flatten().map(|Table { title, rows }| {
        let rows = rows.iter().map(|&(name, counts)| {
            let (CoverageCounts { typed, any, missing }, percent) =
                (counts, counts.format_percent());
            format!(
                "{percent:>8} {typed:>7} {any:>6} {missing:>8}  {}",
                escape_control_characters(name)
            )
        });
        format!(
            "{HEADING}Coverage   Typed    Any  Missing  {title}{HEADING:#}\n{}",
            rows.format("\n")
        )
    });
    tables.chain([format_summary(coverage)]).join("\n\n")
}

fn format_markdown(coverage: &Coverage) -> String {
    let [files, packages, gains, finished, nearest] =
        build_tables(coverage).map(|table| table.map(format_markdown_table));
    let files = files.map(|table| markdown::format_details("By file", &table));
    let finished = finished.map(|table| markdown::format_details("Finished modules", &table));
    [Some(format_summary(coverage)), nearest, gains, packages, finished, files]
        .into_iter()
        .flatten()
        .join("\n\n")
}

fn format_markdown_table(Table { title, rows }: Table) -> String {
    let rows = rows.iter().map(|&(name, counts)| {
        let (CoverageCounts { typed, any, missing }, percent) = (counts, counts.format_percent());
        // A `|` ends a table cell even inside a code span.
        let name = markdown::format_code(name).replace('|', r"\|");
        format!("| {name} | {percent} | {typed} | {any} | {missing} |")
    });
    let header = "Coverage | Typed | Any | Missing |\n| --- | ---: | ---: | ---: | ---: |";
    format!("| {title} | {header}\n{}", rows.format("\n"))
}

fn build_json(coverage: &Coverage) -> Value {
    let packages = (coverage.group_by_package().into_iter())
        .map(|(path, counts)| build_json_row(json!({"path": path}), counts));
    let files = (coverage.files.iter())
        .map(|file| build_json_row(json!({"path": file.path, "module": file.module}), file.counts));
    let list_paths = |files| take_top(files).map(|file| &file.path).collect_vec();
    json!({
        "total": build_json_row(json!({}), coverage.compute_total()),
        "packages": packages.collect_vec(),
        "files": files.collect_vec(),
        "most_to_gain": list_paths(coverage.sort_by_missing()),
        "finished": coverage.iter_finished().map(|file| &file.path).collect_vec(),
        "nearest_to_finished": list_paths(coverage.sort_by_nearest_to_finished()),
        "skipped": coverage.skipped,
    })
}

fn build_json_row(names: Value, counts: CoverageCounts) -> impl Serialize {
    #[derive(Serialize)]
    struct Row {
        #[serde(flatten)]
        names: Value,
        #[serde(flatten)]
        counts: CoverageCounts,
        percent: f64,
    }
    Row { names, counts, percent: counts.compute_percent() }
}

//! The report as one diagnostic for each function or variable, in the formats of other tools.

mod rdjson;
mod sarif;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

pub(super) use rdjson::print_rdjson;
pub(super) use sarif::print_sarif;

use super::json::escape_high_controls;
use super::text::format_totals;
use crate::action::{describe_annotation, format_notice, format_warning};
use crate::git::escape_control_characters;
use crate::github::{format_checkers, list_partial_findings, list_signatures};
use hintsmith_engine::{Report, Suggestion};
use hintsmith_python::project::{BYTE_ORDER_MARK, CheckerFiles};

const RULE_ID: &str = "missing-annotation";
const PATCH_ADVICE: &str = "Add this with --write: it was checked only as part of the whole patch.";

struct Diagnostic<'a> {
    /// Relative to the project root.
    path: &'a str,
    entity: &'a str,
    /// The diagnostic covers these lines in full, without the last line ending.
    start_line: u32,
    end_line: u32,
    file: &'a OriginalFile<'a>,
    message: String,
    /// The text that replaces the lines. It is valid alone and with any other fixes.
    fix: Option<String>,
    /// Whether it is neither a suggestion nor a complete signature.
    is_partial: bool,
}

struct OriginalFile<'a> {
    /// With their line endings, and without a BOM.
    lines: Vec<&'a str>,
    has_bom: bool,
}

impl OriginalFile<'_> {
    fn get_line_text(&self, line: u32) -> &str {
        self.lines.get(line as usize - 1).map_or("", |text| text.trim_end_matches(['\r', '\n']))
    }

    /// The replacement with the line ending of its first line, or else of the line before.
    fn convert_replacement(&self, suggestion: &Suggestion) -> String {
        let mut lines = self.lines.iter().take(suggestion.start_line as usize);
        match lines.rfind(|text| text.ends_with('\n')).is_some_and(|text| text.ends_with("\r\n")) {
            true => suggestion.replacement.replace('\n', "\r\n"),
            false => suggestion.replacement.clone(),
        }
    }
}

/// Converts each diagnostic with `convert`, the most useful first. Written files get no fixes.
fn map_diagnostics<T>(
    report: &Report,
    is_written: bool,
    mut convert: impl FnMut(Diagnostic) -> T,
) -> Vec<T> {
    let files = BTreeMap::from_iter(report.patch.iter().map(|file| {
        let lines = file.old_text.split_inclusive('\n').collect();
        let has_bom = file.old_bytes.starts_with(BYTE_ORDER_MARK);
        (file.path.as_str(), OriginalFile { lines, has_bom })
    }));
    let patch_advice = (!is_written).then(|| PATCH_ADVICE.to_owned());
    let checkers = format_checkers(report);
    let mut converted = Vec::new();
    for signature in list_signatures(report) {
        let Suggestion { path, entity, start_line, end_line, annotations, .. } = signature.edit;
        let Some(file) = files.get(path.as_str()) else { continue };
        let types = annotations.iter().map(|annotation| describe_annotation(path, annotation));
        let imports = signature.get_imports().iter().map(|line| format!("Needs: {line}"));
        let advice = signature.diff.and(patch_advice.clone());
        let has_fix = signature.diff.is_none() && !is_written;
        converted.push(convert(Diagnostic {
            path,
            entity,
            start_line: *start_line,
            end_line: *end_line,
            file,
            message: join_lines(types.chain(imports).chain([checkers.clone()]).chain(advice)),
            fix: has_fix.then(|| file.convert_replacement(signature.edit)),
            is_partial: false,
        }));
    }
    // With `--include-blocked`, some of these types did not pass the checkers.
    let checkers = (report.count_blocked_in_patch() == 0).then_some(checkers);
    let entities = list_partial_findings(report).into_iter().into_group_map_by(|finding| {
        (finding.path, finding.annotation.line, finding.annotation.entity.as_str())
    });
    for ((path, line, entity), findings) in entities.into_iter().sorted_by_key(|(key, _)| *key) {
        let types = findings.iter().map(|finding| describe_annotation(path, finding.annotation));
        converted.push(convert(Diagnostic {
            path,
            entity,
            start_line: line,
            end_line: line,
            file: &files[path],
            message: join_lines(types.chain(checkers.clone()).chain(patch_advice.clone())),
            fix: None,
            is_partial: true,
        }));
    }
    converted
}

fn join_lines(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| escape_control_characters(&line)).join("\n")
}

/// The project root relative to the repository root: empty, or with a `/` after each directory.
fn find_repository_prefix(root: &Path) -> String {
    let directory = CheckerFiles::from_work_tree(root).project_directory;
    directory.iter().map(|name| format!("{}/", name.display())).join("")
}

fn print_json(value: &Value) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", escape_high_controls(&format!("{value:#}")))?)
}

/// The runner executes workflow commands on both streams, so repository text is only their data.
pub(super) fn print_workflow_commands(
    root: &Path,
    report: &Report,
    is_written: bool,
) -> Result<()> {
    let prefix = find_repository_prefix(root);
    let notices = map_diagnostics(report, is_written, |diagnostic| {
        let Diagnostic { path, start_line, entity, message, .. } = diagnostic;
        format_notice(&format!("{prefix}{path}"), start_line, entity, &message)
    });
    let skipped = (report.skipped.iter())
        .map(|file| format!("Skipped {prefix}{}: {}", file.path, file.reason));
    let warnings = skipped.chain(report.notes.clone()).map(|text| format_warning(&text));
    for command in notices.into_iter().chain(warnings) {
        writeln!(io::stdout(), "{command}")?;
    }
    Ok(writeln!(io::stderr(), "{}", format_totals(report, is_written))?)
}

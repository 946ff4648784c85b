//! Annotations with their evidence, and the caveats of a report.

use itertools::Itertools;

use super::findings::{Finding, Signature};
use super::markdown::{escape_prose, format_code, format_details, format_link, format_list};
use crate::git::{format_count, format_typed_slot};
use crate::github::analysis::AnalysisResult;
use crate::github::permalinks::Permalinks;
use hintsmith_engine::{Location, Reason, UntypedFunction};

const MAX_CAVEAT_BYTES: usize = 4_000;

pub(super) fn format_evidence(finding: Finding, permalinks: &Permalinks) -> String {
    let annotation = finding.annotation;
    let label = if annotation.is_uncertain { "**Check this one:** " } else { "" };
    let slot = format_code(&format_typed_slot(annotation));
    let percent = annotation.confidence * 100.0;
    let reasons = (annotation.evidence.iter())
        .map(|reason| format_reason(reason, finding.path, permalinks))
        .join("; ");
    let separator = if reasons.is_empty() { "" } else { ": " };
    format!("{label}{slot} ({percent:.0}%){separator}{reasons}")
}

fn format_reason(reason: &Reason, current_path: &str, permalinks: &Permalinks) -> String {
    let text = escape_prose(&reason.text);
    let link = match &reason.location {
        None => return text,
        Some(Location { path, line }) if path == current_path => {
            format_link(&format!("line {line}"), &permalinks.format_url(path, *line))
        }
        Some(Location { path, line }) => format_location(path, *line, permalinks),
    };
    format!("{text} ({link})")
}

fn format_location(path: &str, line: u32, permalinks: &Permalinks) -> String {
    format_link(&format_code(&format!("{path}:{line}")), &permalinks.format_url(path, line))
}

fn format_entity(Finding { path, annotation }: Finding, permalinks: &Permalinks) -> String {
    // For a generated stub, `line` is a line of its source.
    let path = path.strip_suffix('i').filter(|source| source.ends_with(".py")).unwrap_or(path);
    let location = format_location(path, annotation.line, permalinks);
    format!("{location} {}", format_code(&annotation.entity))
}

pub(crate) fn format_with_location(finding: Finding, permalinks: &Permalinks) -> String {
    format!("{} {}", format_entity(finding, permalinks), format_evidence(finding, permalinks))
}

pub(super) fn format_signature_item(signature: Signature, permalinks: &Permalinks) -> String {
    let findings = signature.iter_findings().collect_vec();
    format_entity_item(&findings, signature.get_imports(), permalinks)
}

/// A list item for the `findings` of one entity, with a nested item for each.
pub(super) fn format_entity_item(
    findings: &[Finding],
    imports: &[String],
    permalinks: &Permalinks,
) -> String {
    let heading = findings.first().map(|first| format_entity(*first, permalinks));
    let slots = findings.iter().map(|finding| format_evidence(*finding, permalinks));
    let imports = imports.iter().map(|line| format!("needs {}", format_code(line)));
    heading.into_iter().chain(slots).chain(imports).join("\n  - ")
}

/// One collapsed list of the withheld types, and one of the skipped files and the notes.
pub(crate) fn format_caveats(analysis: &AnalysisResult) -> Option<String> {
    let AnalysisResult { report, permalinks, .. } = analysis;
    let withheld = report.withheld.iter().map(|entry| {
        let finding = Finding { path: &entry.path, annotation: &entry.annotation };
        let slot = format_code(&format_typed_slot(&entry.annotation));
        let reason = escape_prose(&entry.format_reason_with_fix());
        format!("{} {slot}: {reason}", format_entity(finding, permalinks))
    });
    let skipped = (report.skipped.iter())
        .map(|file| format!("Skipped {}: {}", format_code(&file.path), escape_prose(&file.reason)));
    let notes = skipped.chain(report.notes.iter().map(|note| escape_prose(note)));
    let sections = [
        format_collapsed_list("withheld type", withheld.collect()),
        format_collapsed_list("note", notes.collect()),
    ];
    sections.into_iter().flatten().reduce(|first, second| format!("{first}\n\n{second}"))
}

/// A collapsed list of the slots that stay empty after the patch.
pub(super) fn format_untyped(analysis: &AnalysisResult) -> Option<String> {
    let items = (analysis.report.untyped.iter())
        .map(|function| format_untyped_function(function, &analysis.permalinks));
    format_collapsed_list("incomplete signature", items.collect())
}

pub(crate) fn format_untyped_function(
    function: &UntypedFunction,
    permalinks: &Permalinks,
) -> String {
    let location = format_location(&function.path, function.line, permalinks);
    let slots = function.slots.iter().map(|slot| format_code(slot)).join(", ");
    format!("{location} {}: {slots}", format_code(&function.entity))
}

fn format_collapsed_list(noun: &str, items: Vec<String>) -> Option<String> {
    let title = (!items.is_empty()).then(|| format_count(items.len(), noun))?;
    Some(format_details(&title, &format_list(items.into_iter(), MAX_CAVEAT_BYTES)))
}

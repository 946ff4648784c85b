//! The text of a review's body, the check run and the job summary.

use anyhow::Result;
use itertools::Itertools;

use super::evidence::{format_caveats, format_entity_item, format_signature_item, format_untyped};
use super::findings::{Signature, list_findings, list_partial_findings, list_signatures};
use super::fingerprint::{Fingerprint, format_marker};
use super::markdown::{escape_prose, format_code_block, format_details, format_list};
use super::plan::ReviewPlan;
use crate::git::{CoverageDelta, format_count, format_unified_diff};
use crate::github::analysis::AnalysisResult;
use hintsmith_engine::Report;

/// GitHub rejects a body of 65,536 bytes.
pub(crate) const MAX_BODY_BYTES: usize = 65_000;
pub(crate) const MAX_LIST_BYTES: usize = 16_000;
const MAX_ERROR_BYTES: usize = 2_000;
const SECTION_SEPARATOR: &str = "\n\n";

pub(crate) fn format_review(
    plan: &ReviewPlan,
    analysis: &AnalysisResult,
    is_fork: bool,
) -> Result<String> {
    let report = &analysis.report;
    let count = format_count(plan.iter_signatures().count(), "signature");
    let mut sections =
        vec![format!("**hintsmith** has types for {count}. {}", format_checkers(report))];
    if !plan.listed.is_empty() {
        let list = format_signature_list(&plan.listed, analysis);
        sections.push(match plan.comments.is_empty() {
            true => list,
            false => format_details(&format_count(plan.listed.len(), "more signature"), &list),
        });
    }
    let fingerprints = plan.iter_signatures().flat_map(|signature| {
        let slots = signature.iter_findings().map(|finding| finding.compute_fingerprint());
        [Fingerprint::from_entity(signature.edit)].into_iter().chain(slots)
    });
    let footer = (format_caveats(analysis).into_iter())
        .chain([format_commit_advice(report, is_fork), format_marker(fingerprints)]);
    let needs_patch =
        !plan.listed.is_empty() || plan.iter_signatures().any(|signature| signature.diff.is_some());
    let patch = match needs_patch && !plan.patch_has_duplicates {
        true => format_patch(report)?,
        false => None,
    };
    Ok(join_sections(sections, patch, footer.collect(), MAX_BODY_BYTES))
}

/// Both commands add the whole patch, so the line counts the annotations that no review shows.
fn format_commit_advice(report: &Report, is_fork: bool) -> String {
    let annotations = match (list_findings(report).len(), list_partial_findings(report).len()) {
        (1, _) => "this annotation".to_owned(),
        (count, 0) => format!("all {count} annotations"),
        (count, partial_count) => {
            format!("all {count} annotations ({partial_count} in partly typed signatures)")
        }
    };
    let commands = match is_fork {
        false => "comment `/hintsmith commit` or run `hintsmith review --write`",
        true => {
            "run `hintsmith review --write`, or comment `/hintsmith commit` for a follow-up after \
             the merge"
        }
    };
    format!("To add {annotations}, {commands}.")
}

/// The whole report, including partial signatures and what was posted before, in at most
/// `max_bytes`.
pub fn format_summary(
    analysis: &AnalysisResult,
    is_for_change: bool,
    max_bytes: usize,
) -> Result<String> {
    let (report, delta) = (&analysis.report, analysis.coverage_delta);
    let count = list_findings(report).len();
    let mut sections = vec![match count {
        0 => "**hintsmith** has no annotations to add.".to_owned(),
        _ => format!(
            "**hintsmith** found {}. {}",
            format_count(count, "type annotation"),
            format_checkers(report)
        ),
    }];
    if delta.before.count_slots() > 0 {
        sections.push(format!("Coverage: {}.", format_coverage(delta)));
    }
    sections.extend(report.llm.map(|usage| format!("LLM {usage}.")));
    let (signatures, partial) = (list_signatures(report), list_partial_findings(report));
    if !signatures.is_empty() {
        sections.extend(["### Suggested".into(), format_signature_list(&signatures, analysis)]);
    }
    if !partial.is_empty() {
        let heading = match is_for_change {
            true => "### Partly typed\n\nThese complete no signature, so they get no comment.",
            false => "### Suggested",
        };
        let entities =
            partial.chunk_by(|a, b| (a.path, a.annotation.line) == (b.path, b.annotation.line));
        let items =
            entities.map(|findings| format_entity_item(findings, &[], &analysis.permalinks));
        sections.extend([heading.into(), format_list(items, MAX_LIST_BYTES)]);
    }
    let footer = (format_untyped(analysis).into_iter())
        .chain(format_caveats(analysis))
        .chain((is_for_change && count > 0).then(|| format_commit_advice(report, false)));
    Ok(join_sections(sections, format_patch(report)?, footer.collect(), max_bytes))
}

fn format_signature_list(signatures: &[Signature], analysis: &AnalysisResult) -> String {
    let items =
        signatures.iter().map(|signature| format_signature_item(*signature, &analysis.permalinks));
    format_list(items, MAX_LIST_BYTES)
}

/// Includes `patch` only if the result fits in `max_bytes`.
fn join_sections(
    sections: Vec<String>,
    patch: Option<String>,
    footer: Vec<String>,
    max_bytes: usize,
) -> String {
    let used_bytes: usize =
        sections.iter().chain(&footer).map(|section| section.len() + SECTION_SEPARATOR.len()).sum();
    let patch = patch.filter(|patch| used_bytes + patch.len() <= max_bytes);
    sections.into_iter().chain(patch).chain(footer).join(SECTION_SEPARATOR)
}

pub(crate) fn format_coverage(CoverageDelta { before, after }: CoverageDelta) -> String {
    format!("{} before, {} after", before.format_percent(), after.format_percent())
}

pub fn format_checkers(report: &Report) -> String {
    format!("Checked by {}.", report.checkers.join(", "))
}

/// Returns `None` if Markdown would corrupt the patch: it preserves neither CR nor non-UTF-8.
fn format_patch(report: &Report) -> Result<Option<String>> {
    let diff = String::from_utf8(format_unified_diff(&report.patch)?).ok();
    Ok(diff.filter(|diff| !diff.is_empty() && !diff.contains('\r')).map(|diff| {
        let title = "The whole patch, for <code>git apply</code>";
        format_details(title, &format_code_block("diff", diff.strip_suffix('\n').unwrap_or(&diff)))
    }))
}

/// Truncates and escapes `error`, which can quote the repository.
pub(crate) fn format_error(error: &str) -> String {
    escape_prose(&error[..error.floor_char_boundary(MAX_ERROR_BYTES)])
}

//! The comment on one signature: a suggestion or a diff, and its evidence.

use itertools::Itertools;

use super::evidence::format_evidence;
use super::findings::Signature;
use super::fingerprint::format_marker;
use super::markdown::{format_code_block, format_list};
use super::message::{MAX_LIST_BYTES, format_checkers};
use super::plan::Comment;
use crate::github::analysis::AnalysisResult;
use hintsmith_engine::SignatureDiff;

/// With the evidence and the marker, this stays under `MAX_BODY_BYTES`.
const MAX_CODE_BYTES: usize = 30_000;

pub(crate) fn format_comment(
    comment: &Comment,
    analysis: &AnalysisResult,
    is_fork: bool,
) -> String {
    let signature = comment.signature;
    let evidence =
        signature.iter_findings().map(|finding| format_evidence(finding, &analysis.permalinks));
    let command = if is_fork { "hintsmith review --write" } else { "/hintsmith commit" };
    let advice = match signature.diff {
        None => String::new(),
        Some(diff) if diff.imports.is_empty() => {
            format!(" One click cannot apply this; `{command}` does.")
        }
        Some(_) => format!(" One click cannot add an import; `{command}` does."),
    };
    let sections = [
        comment.is_correction.then(|| "This replaces the earlier types for this code.".into()),
        Some(format_edit(signature)),
        Some(format_list(evidence, MAX_LIST_BYTES)),
        Some(format!("<sub>{}{advice}</sub>", format_checkers(&analysis.report))),
        Some(format_marker(signature.iter_findings().map(|finding| finding.compute_fingerprint()))),
    ];
    sections.into_iter().flatten().join("\n\n")
}

pub(super) fn fits_in_comment(signature: Signature) -> bool {
    format_edit(signature).len() <= MAX_CODE_BYTES
}

fn format_edit(signature: Signature) -> String {
    match signature.diff {
        Some(diff) => format_code_block("diff", &format_diff_lines(diff)),
        None => format_code_block("suggestion", &signature.edit.replacement),
    }
}

fn format_diff_lines(diff: &SignatureDiff) -> String {
    let mut lines: Vec<String> = diff.imports.iter().map(|line| format!("+{line}")).collect();
    lines.extend((!lines.is_empty()).then(|| " ...".into()));
    let [old, new] =
        [&diff.original, &diff.signature.replacement].map(|text| text.lines().collect_vec());
    if old.len() == new.len() {
        for (old, new) in old.iter().zip(new) {
            lines.push(if *old == new { format!(" {old}") } else { format!("-{old}\n+{new}") });
        }
    } else {
        lines.extend(old.iter().map(|line| format!("-{line}")));
        lines.extend(new.iter().map(|line| format!("+{line}")));
    }
    lines.join("\n")
}

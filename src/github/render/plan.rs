//! Selects the signatures to post, and assigns each to a comment or the review body.

use std::ops::RangeInclusive;

use super::comment::fits_in_comment;
use super::findings::{Signature, list_findings, list_signatures};
use super::fingerprint::{Fingerprint, PostedFingerprints};
use crate::github::api::Hunks;
use hintsmith_engine::{Report, Suggestion};

/// One changed type can change many signatures that were already posted.
const MAX_CORRECTION_COMMENTS: usize = 3;

#[derive(PartialEq)]
enum PostStatus {
    New,
    /// Its function was posted once with other types, which may no longer pass the checkers.
    Correction,
    Posted,
}

fn get_post_status(signature: Signature, posted: &PostedFingerprints) -> PostStatus {
    let findings = signature.iter_findings();
    let posted_count =
        findings.filter(|finding| posted.contains_key(&finding.compute_fingerprint())).count();
    match posted.get(&Fingerprint::from_entity(signature.edit)) {
        // Release 0.1.0 wrote only the fingerprints of slots, also for partial signatures.
        None if posted_count == 0 => PostStatus::New,
        Some(1) if posted_count < signature.edit.annotations.len() => PostStatus::Correction,
        _ => PostStatus::Posted,
    }
}

pub(crate) fn has_unposted_signature(report: &Report, posted: &PostedFingerprints) -> bool {
    let mut signatures = list_signatures(report).into_iter();
    signatures.any(|signature| get_post_status(signature, posted) != PostStatus::Posted)
}

pub(crate) struct Comment<'a> {
    pub signature: Signature<'a>,
    pub lines: RangeInclusive<u32>,
    pub is_correction: bool,
}

pub(crate) struct ReviewPlan<'a> {
    pub comments: Vec<Comment<'a>>,
    /// The unposted signatures that get no comment.
    pub listed: Vec<Signature<'a>>,
    /// The patch cannot be split, so showing it would repeat annotations that were already posted.
    pub patch_has_duplicates: bool,
}

impl<'a> ReviewPlan<'a> {
    pub fn new(
        report: &'a Report,
        posted: &PostedFingerprints,
        hunks: &Hunks,
        max_comments: usize,
    ) -> Self {
        let (mut comments, mut listed, mut correction_count) = (Vec::new(), Vec::new(), 0);
        for signature in list_signatures(report) {
            let is_correction = match get_post_status(signature, posted) {
                PostStatus::Posted => continue,
                status => status == PostStatus::Correction,
            };
            let is_within_limits = comments.len() < max_comments
                && (!is_correction || correction_count < MAX_CORRECTION_COMMENTS);
            if is_within_limits && let Some(lines) = find_comment_lines(signature, report, hunks) {
                correction_count += usize::from(is_correction);
                comments.push(Comment { signature, lines, is_correction });
            } else {
                listed.push(signature);
            }
        }
        let patch_has_duplicates = (list_findings(report).iter())
            .any(|finding| posted.contains_key(&finding.compute_fingerprint()));
        Self { comments, listed, patch_has_duplicates }
    }

    pub fn iter_signatures(&self) -> impl Iterator<Item = Signature<'a>> {
        self.comments.iter().map(|comment| comment.signature).chain(self.listed.iter().copied())
    }
}

/// A suggestion replaces its comment's lines, so it needs them all. A diff needs any one of them.
fn find_comment_lines(
    signature: Signature,
    report: &Report,
    hunks: &Hunks,
) -> Option<RangeInclusive<u32>> {
    let Suggestion { path, start_line, end_line, .. } = signature.edit;
    let lines = (hunks.get(path)?.iter())
        .map(|hunk| *hunk.start().max(start_line)..=*hunk.end().min(end_line))
        .find(|lines| !lines.is_empty())?;
    let is_valid = signature.diff.is_some()
        || (lines == (*start_line..=*end_line) && preserves_encoding(signature.edit, report));
    (is_valid && fits_in_comment(signature)).then_some(lines)
}

/// GitHub applies a suggestion as UTF-8 with LF, over any byte-order mark on its lines.
fn preserves_encoding(suggestion: &Suggestion, report: &Report) -> bool {
    report.patch.iter().filter(|file| file.path == suggestion.path).all(|file| {
        str::from_utf8(&file.old_bytes).is_ok_and(|text| {
            let loses_bom = suggestion.start_line == 1 && text.starts_with('\u{feff}');
            !loses_bom && !text.contains('\r')
        })
    })
}

//! A report's complete signatures, and its other annotations.

use std::collections::HashSet;

use itertools::Itertools;

use super::fingerprint::Fingerprint;
use hintsmith_engine::{Annotation, FilePatch, Report, SignatureDiff, SlotKey, Suggestion};

/// One annotation that is offered, in a signature or in the patch.
#[derive(Clone, Copy)]
pub struct Finding<'a> {
    pub path: &'a str,
    pub annotation: &'a Annotation,
}

impl<'a> Finding<'a> {
    pub fn compute_fingerprint(&self) -> Fingerprint {
        Fingerprint::new(self.path, self.annotation)
    }

    pub(crate) fn compute_slot_key(&self) -> SlotKey {
        SlotKey::new(self.path, &self.annotation.entity, &self.annotation.slot)
    }

    fn get_slot_id(&self) -> (&'a str, &'a str, u32, &'a str) {
        (self.path, &self.annotation.entity, self.annotation.line, &self.annotation.slot)
    }
}

/// The annotations of one function or variable that are worth a comment.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub edit: &'a Suggestion,
    /// Set if `edit` is valid only as part of the patch.
    pub diff: Option<&'a SignatureDiff>,
}

impl<'a> Signature<'a> {
    pub fn iter_findings(self) -> impl Iterator<Item = Finding<'a>> {
        let path = &self.edit.path;
        self.edit.annotations.iter().map(move |annotation| Finding { path, annotation })
    }

    pub fn get_imports(self) -> &'a [String] {
        self.diff.map_or(&[], |diff| &diff.imports)
    }
}

/// The suggestions and the signature diffs, the most useful first.
pub fn list_signatures(report: &Report) -> Vec<Signature<'_>> {
    let suggestions = report.suggestions.iter().map(|edit| Signature { edit, diff: None });
    let diffs = (report.signature_diffs.iter())
        .map(|diff| Signature { edit: &diff.signature, diff: Some(diff) });
    suggestions.chain(diffs).sorted_by_key(|signature| signature.edit.rank).collect()
}

pub fn list_signature_findings(report: &Report) -> Vec<Finding<'_>> {
    list_signatures(report).into_iter().flat_map(Signature::iter_findings).collect()
}

/// The annotations of the patch whose slots are in no signature.
pub(crate) fn list_partial_findings(report: &Report) -> Vec<Finding<'_>> {
    let slots: HashSet<_> =
        list_signature_findings(report).iter().map(Finding::get_slot_id).collect();
    let findings = report.patch.iter().flat_map(iter_file_findings);
    findings.filter(|finding| !slots.contains(&finding.get_slot_id())).collect()
}

/// Each slot of the report once, the most useful first.
pub fn list_findings(report: &Report) -> Vec<Finding<'_>> {
    let findings = list_signature_findings(report).into_iter().chain(list_partial_findings(report));
    findings.unique_by(Finding::get_slot_id).collect()
}

pub(crate) fn iter_file_findings(file: &FilePatch) -> impl Iterator<Item = Finding<'_>> {
    file.annotations.iter().map(|annotation| Finding { path: &file.path, annotation })
}

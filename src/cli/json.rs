//! The published JSON. It has its own types so that the engine's can change.

mod questions;

use anyhow::Result;
use serde::Serialize;

use crate::git::format_unified_diff;
use hintsmith_infer::llm;

#[derive(Serialize)]
struct Report<'a> {
    suggestions: Vec<Suggestion<'a>>,
    signature_diffs: Vec<SignatureDiff<'a>>,
    patch: Vec<FilePatch<'a>>,
    untyped: Vec<UntypedFunction<'a>>,
    questions: Vec<questions::Question<'a>>,
    answers: Vec<questions::AnswerOutcome<'a>>,
    withheld: Vec<Withheld<'a>>,
    skipped: Vec<Skipped<'a>>,
    protected: Vec<Protected<'a>>,
    checkers: &'a [String],
    unconfirmed_by: &'a [String],
    notes: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    llm: Option<llm::Usage>,
}

#[derive(Serialize)]
struct Suggestion<'a> {
    path: &'a str,
    start_line: u32,
    end_line: u32,
    replacement: &'a str,
    entity: &'a str,
    annotations: Vec<Annotation<'a>>,
}

#[derive(Serialize)]
struct SignatureDiff<'a> {
    #[serde(flatten)]
    signature: Suggestion<'a>,
    original: &'a str,
    imports: &'a [String],
}

#[derive(Serialize)]
struct UntypedFunction<'a> {
    path: &'a str,
    line: u32,
    entity: &'a str,
    slots: &'a [String],
}

#[derive(Serialize)]
struct FilePatch<'a> {
    path: &'a str,
    /// Null for a file that is not UTF-8, whose bytes JSON cannot carry.
    diff: Option<String>,
    annotations: Vec<Annotation<'a>>,
}

#[derive(Serialize)]
struct Annotation<'a> {
    entity: &'a str,
    slot: &'a str,
    line: u32,
    r#type: &'a str,
    confidence: f32,
    uncertain: bool,
    evidence: Vec<String>,
    /// One element for each of `evidence`.
    evidence_locations: Vec<Option<Location<'a>>>,
}

#[derive(Serialize)]
struct Location<'a> {
    path: &'a str,
    line: u32,
}

#[derive(Serialize)]
struct Withheld<'a> {
    path: &'a str,
    #[serde(flatten)]
    annotation: Annotation<'a>,
    reason: &'a str,
    fix: Option<&'a str>,
    included: bool,
}

#[derive(Serialize)]
struct Skipped<'a> {
    path: &'a str,
    reason: &'a str,
}

#[derive(Serialize)]
struct Protected<'a> {
    path: &'a str,
    line: u32,
    entity: &'a str,
    reason: &'a str,
}

pub(super) fn render_report(report: &hintsmith_engine::Report) -> Result<String> {
    let withheld = report.withheld.iter().map(|entry| Withheld {
        path: &entry.path,
        annotation: convert_annotation(&entry.path, &entry.annotation),
        reason: &entry.reason,
        fix: entry.fix.as_deref(),
        included: entry.is_included,
    });
    let skipped =
        report.skipped.iter().map(|entry| Skipped { path: &entry.path, reason: &entry.reason });
    let protected = report.protected.iter().map(|entry| Protected {
        path: &entry.path,
        line: entry.line,
        entity: &entry.entity,
        reason: &entry.reason,
    });
    let signature_diffs = report.signature_diffs.iter().map(|diff| SignatureDiff {
        signature: convert_suggestion(&diff.signature),
        original: &diff.original,
        imports: &diff.imports,
    });
    let untyped = report.untyped.iter().map(|entry| UntypedFunction {
        path: &entry.path,
        line: entry.line,
        entity: &entry.entity,
        slots: &entry.slots,
    });
    let json = serde_json::to_string_pretty(&Report {
        suggestions: report.suggestions.iter().map(convert_suggestion).collect(),
        signature_diffs: signature_diffs.collect(),
        patch: report.patch.iter().map(convert_file_patch).collect::<Result<_>>()?,
        untyped: untyped.collect(),
        questions: report.questions.iter().map(questions::convert_question).collect(),
        answers: report.answers.iter().map(questions::convert_outcome).collect(),
        withheld: withheld.collect(),
        skipped: skipped.collect(),
        checkers: if report.count_blocked_in_patch() == 0 { &report.checkers } else { &[] },
        protected: protected.collect(),
        unconfirmed_by: &report.unconfirmed_by,
        notes: &report.notes,
        llm: report.llm,
    })?;
    Ok(escape_high_controls(&json))
}

fn convert_suggestion(suggestion: &hintsmith_engine::Suggestion) -> Suggestion<'_> {
    Suggestion {
        path: &suggestion.path,
        start_line: suggestion.start_line,
        end_line: suggestion.end_line,
        replacement: &suggestion.replacement,
        entity: &suggestion.entity,
        annotations: suggestion
            .annotations
            .iter()
            .map(|annotation| convert_annotation(&suggestion.path, annotation))
            .collect(),
    }
}

fn convert_file_patch(file: &hintsmith_engine::FilePatch) -> Result<FilePatch<'_>> {
    Ok(FilePatch {
        path: &file.path,
        diff: String::from_utf8(format_unified_diff(std::slice::from_ref(file))?).ok(),
        annotations: file
            .annotations
            .iter()
            .map(|annotation| convert_annotation(&file.path, annotation))
            .collect(),
    })
}

fn convert_annotation<'a>(
    path: &str,
    annotation: &'a hintsmith_engine::Annotation,
) -> Annotation<'a> {
    Annotation {
        entity: &annotation.entity,
        slot: &annotation.slot,
        line: annotation.line,
        r#type: &annotation.text,
        confidence: annotation.confidence,
        uncertain: annotation.is_uncertain,
        evidence_locations: (annotation.evidence.iter().map(|reason| reason.location.as_ref()))
            .map(|location| location.map(|entry| Location { path: &entry.path, line: entry.line }))
            .collect(),
        evidence: annotation
            .evidence
            .iter()
            .map(|reason| reason.format_with_location(path))
            .collect(),
    }
}

/// JSON does not require escaping DEL and the C1 controls, but terminals interpret them.
pub(super) fn escape_high_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}

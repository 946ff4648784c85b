//! The published JSON of the questions, and of the outcome of each answer.

use itertools::Itertools;
use serde::Serialize;

use crate::cli::answers_file::AnswerEntry;
use hintsmith_engine::{AnswerStatus, SlotLocation};

#[derive(Serialize)]
pub(super) struct Question<'a> {
    id: &'a str,
    slots: Vec<Slot<'a>>,
    code: String,
    candidates: Vec<Candidate<'a>>,
    dependents: Vec<Slot<'a>>,
    completes: usize,
}

#[derive(Serialize)]
struct Slot<'a> {
    path: &'a str,
    line: u32,
    entity: &'a str,
    slot: &'a str,
}

#[derive(Serialize)]
struct Candidate<'a> {
    r#type: &'a str,
    confidence: f32,
    evidence: &'a [String],
    rejected: Option<&'a str>,
}

#[derive(Serialize)]
pub(super) struct AnswerOutcome<'a> {
    #[serde(flatten)]
    answer: AnswerEntry,
    status: &'static str,
    reason: Option<&'a str>,
    slots: Vec<AnsweredSlot<'a>>,
}

#[derive(Serialize)]
struct AnsweredSlot<'a> {
    #[serde(flatten)]
    slot: Slot<'a>,
    reason: Option<&'a str>,
}

fn convert_slot(SlotLocation { path, line, entity, slot }: &SlotLocation) -> Slot<'_> {
    Slot { path, line: *line, entity, slot }
}

pub(super) fn convert_question(question: &hintsmith_engine::Question) -> Question<'_> {
    let candidates = question.candidates.iter().map(|candidate| Candidate {
        r#type: &candidate.text,
        confidence: candidate.confidence,
        evidence: &candidate.evidence,
        rejected: candidate.rejection.as_deref(),
    });
    Question {
        id: &question.id,
        slots: question.slots.iter().map(convert_slot).collect(),
        code: question.code.iter().map(|(line, text)| format!("{line}: {text}")).join("\n"),
        candidates: candidates.collect(),
        dependents: question.dependents.iter().map(convert_slot).collect(),
        completes: question.completed_function_count,
    }
}

pub(super) fn convert_outcome(outcome: &hintsmith_engine::AnswerOutcome) -> AnswerOutcome<'_> {
    let slots = outcome.slots.iter().map(|entry| AnsweredSlot {
        slot: convert_slot(&entry.location),
        reason: entry.reason.as_deref(),
    });
    AnswerOutcome {
        answer: AnswerEntry::from(&outcome.answer),
        status: match outcome.status {
            AnswerStatus::Accepted => "accepted",
            AnswerStatus::Partial => "partial",
            AnswerStatus::Rejected => "rejected",
            AnswerStatus::Unresolved => "unresolved",
            AnswerStatus::Unknown => "unknown",
            AnswerStatus::Unused => "unused",
        },
        reason: outcome.reason.as_deref(),
        slots: slots.collect(),
    }
}

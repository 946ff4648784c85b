//! Queries the configured LLM for the slots whose best candidate is below `HIGH_CONFIDENCE`.

mod calibration;

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use rustc_hash::FxHashMap;

use crate::report::Report;
use crate::report::list_reasons;
use crate::request::Progress;
use crate::validate::Validation;
use calibration::calibrate_llm;
use hintsmith_infer::graph::{Dependency, EntityGraph, NodeRef, SlotId};
use hintsmith_infer::inference::{Inference, Overlay, TypeAssignment};
use hintsmith_infer::llm::{
    Answer, Calibration, Client, Endpoint, HIGH_CONFIDENCE, MAX_SLOTS_PER_SUBJECT, Prompt,
    PromptBuilder, Query, Usage,
};
use hintsmith_infer::model::ScoredCandidate;

const MAX_ATTEMPTS: usize = 3;
const MAX_PROMPT_CANDIDATES: usize = 3;
const MAX_PROMPT_REASONS: usize = 2;

pub struct LlmSession<'e> {
    client: Client<'e>,
    /// `None` if no slot was uncertain.
    calibration: Option<Calibration>,
    /// The dependency graph, with the edges that the model added.
    entities: EntityGraph,
    /// The definitions that the LLM requested for each entity.
    requested: FxHashMap<NodeRef, Vec<NodeRef>>,
    /// Each rejected answer, with the reason. This text is sent only to the LLM.
    rejected: BTreeMap<SlotId, Vec<(String, String)>>,
}

/// The LLM's part of the report.
#[derive(Default)]
pub struct LlmOutcome {
    usage: Option<Usage>,
    notes: Vec<String>,
}

impl LlmOutcome {
    pub fn add_to_report(self, mut report: Report) -> Report {
        report.llm = self.usage;
        report.notes.extend(self.notes);
        report
    }
}

/// Calibrates the LLM. If it is reliable, merges its answers into the rankings of `targets`.
pub fn query_llm<'e>(
    inference: &mut Inference,
    endpoint: &'e Endpoint,
    targets: &[SlotId],
    progress: Progress,
) -> Result<LlmSession<'e>> {
    let mut llm = LlmSession {
        client: Client::new(endpoint)?,
        calibration: None,
        entities: inference.graph.build_entity_graph(),
        requested: FxHashMap::default(),
        rejected: BTreeMap::new(),
    };
    let uncertain =
        targets.iter().copied().filter(|&slot| inference.get_confidence(slot) < HIGH_CONFIDENCE);
    let uncertain = uncertain.collect_vec();
    if !uncertain.is_empty() {
        progress("Testing the LLM");
        llm.calibration = Some(calibrate_llm(inference, &llm));
    }
    if let Some(reliability) = llm.calibration.and_then(Calibration::estimate_reliability) {
        progress("Asking the LLM");
        inference.llm_predictions.reliability = reliability;
        query_slots(inference, &mut llm, uncertain);
    }
    Ok(llm)
}

/// Queries a reliable LLM for slots that are otherwise not annotated. Returns those answered.
pub fn query_optional_slots(
    inference: &mut Inference,
    llm: &mut LlmSession,
    find_slots: impl FnOnce(&Overlay) -> Vec<SlotId>,
) -> Vec<SlotId> {
    if llm.calibration.and_then(Calibration::estimate_reliability).is_none() {
        return Vec::new();
    }
    let mut slots = find_slots(&inference.overlay);
    inference.llm_predictions.optional_slots.extend(&slots);
    query_slots(inference, llm, slots.clone());
    slots.retain(|&slot| !inference.llm_predictions.get_answers(slot).is_empty());
    slots
}

/// Queries again for the answers that ty rejected, and validates the new answers.
pub fn finish_llm_session(
    validation: &mut Validation,
    mut llm: LlmSession,
    assignment: &mut TypeAssignment,
) -> Result<LlmOutcome> {
    loop {
        let slots = record_rejections(validation, &mut llm);
        let previous = validation.inference.choose_types(&slots, validation.threshold);
        query_slots(&mut validation.inference, &mut llm, slots.clone());
        let mut changed = validation.inference.choose_types(&slots, validation.threshold);
        changed.retain(|slot, ty| previous.get(slot) != Some(ty));
        if changed.is_empty() {
            break;
        }
        assignment.retain(|slot, _| !changed.contains_key(slot));
        validation.validate_assignment(assignment, true)?;
        validation.validate_additions(assignment, changed, validation.threshold)?;
    }
    let (usage, mut notes) = llm.client.into_usage();
    match llm.calibration.filter(|calibration| calibration.estimate_reliability().is_none()) {
        Some(Calibration { answered: 0, .. }) if !notes.is_empty() => {}
        Some(Calibration { answered, correct }) => notes.push(format!(
            "the LLM matched {correct} of {answered} types that were hidden from it, which is \
                 below the required accuracy, so these are hintsmith's own results"
        )),
        None => {}
    }
    let usage = Usage { calibration: llm.calibration.unwrap_or_default(), ..usage };
    Ok(LlmOutcome { usage: Some(usage), notes })
}

/// Returns the slots with attempts left whose latest answer a checker newly rejected.
fn record_rejections(validation: &Validation, llm: &mut LlmSession) -> Vec<SlotId> {
    let slots = validation.inference.rejections.iter().filter_map(|(&slot, rejections)| {
        let ty = validation.inference.llm_predictions.get_answers(slot).last()?;
        validation.rejection_errors.get(&(slot, ty.clone()))?;
        let rejection = rejections.iter().find(|entry| entry.ty == *ty)?;
        llm.record_rejection(slot, ty.to_string(), rejection.reason.clone()).then_some(slot)
    });
    slots.collect()
}

/// Queries in dependency order, so that a prompt includes the answers for its dependencies.
/// Retries wait for the next pass, when the definitions that they need have types too.
fn query_slots(inference: &mut Inference, llm: &mut LlmSession, mut pending: Vec<SlotId>) {
    while !pending.is_empty() {
        let components = tarjan_scc(&llm.entities).into_iter().flat_map(|component| {
            let first = component.iter().copied().min();
            component.into_iter().map(move |entity| (entity, first))
        });
        let components: FxHashMap<NodeRef, Option<NodeRef>> = components.collect();
        for mut layer in inference.graph.compute_layers(&std::mem::take(&mut pending)) {
            layer.sort_by_key(|slot| {
                let entity = slot.get_entity(inference.graph.modules);
                (components.get(&entity).copied().flatten().unwrap_or(entity), entity, *slot)
            });
            let prompts = build_prompts(inference, llm, &layer, &[]);
            for (prompt, answer) in prompts.iter().zip(llm.client.send_prompts(&prompts)) {
                pending.extend(
                    answer
                        .into_iter()
                        .flat_map(|reply| process_response(inference, llm, prompt, reply)),
                );
            }
            layer.retain(|&slot| !inference.llm_predictions.get_answers(slot).is_empty());
            inference.rank_slots(&layer);
        }
    }
}

/// The prompts omit the candidates of `hidden` slots.
fn build_prompts(
    inference: &Inference,
    llm: &LlmSession,
    slots: &[SlotId],
    hidden: &[SlotId],
) -> Vec<Prompt> {
    let (modules, snapshot) = (inference.graph.modules, inference.overlay.checker.take_snapshot());
    let builder = PromptBuilder {
        context: inference.build_context(&snapshot),
        entities: &llm.entities,
        hidden,
    };
    let build_query = |&slot: &SlotId| {
        let ranking = inference.rankings.get(&slot).filter(|_| !hidden.contains(&slot));
        let candidates = ranking.into_iter().flatten().filter(|entry| !entry.evidence.is_empty());
        let format_candidate = |entry: &ScoredCandidate| {
            let ty = entry.ty.format_readable();
            let reasons = list_reasons(&builder.context, slot, entry, &ty, MAX_PROMPT_REASONS);
            (ty, entry.confidence, reasons.iter().map(|reason| &reason.text).join("; "))
        };
        Query {
            slot,
            name: slot.get_slot(modules).name.to_owned(),
            rejected: llm.rejected.get(&slot).cloned().unwrap_or_default(),
            candidates: candidates.take(MAX_PROMPT_CANDIDATES).map(format_candidate).collect(),
        }
    };
    let entities = slots.chunk_by(|a, b| a.get_entity(modules) == b.get_entity(modules));
    let subjects = entities.flat_map(|group| group.chunks(MAX_SLOTS_PER_SUBJECT)).map(|slots| {
        let requested =
            llm.requested.get(&slots[0].get_entity(modules)).map_or(&[][..], Vec::as_slice);
        builder.build_subject(slots.iter().map(build_query).collect(), requested)
    });
    Prompt::pack_subjects(&subjects.collect_vec())
}

/// Stores the types that resolve and violate no constraint. Returns the slots to retry.
fn process_response(
    inference: &mut Inference,
    llm: &mut LlmSession,
    prompt: &Prompt,
    answer: Answer,
) -> Vec<SlotId> {
    let snapshot = inference.overlay.checker.take_snapshot();
    let builder = PromptBuilder {
        context: inference.build_context(&snapshot),
        entities: &llm.entities,
        hidden: &[],
    };
    let slots = prompt.slots.iter().map(|(_, slot)| *slot).collect_vec();
    let entities =
        slots.iter().map(|slot| slot.get_entity(inference.graph.modules)).dedup().collect_vec();
    let requested = answer.missing.iter().filter_map(|name| builder.find_definition(name));
    let requested = requested.filter(|entity| !entities.contains(entity)).unique().collect_vec();
    if !requested.is_empty() && !entities.iter().any(|entity| llm.requested.contains_key(entity)) {
        for entity in entities {
            for &definition in &requested {
                llm.entities.add_edge(entity, definition, Dependency::Access);
            }
            llm.requested.insert(entity, requested.clone());
        }
        return slots;
    }
    let results = answer.types.into_iter().map(|(slot, text)| {
        let result = builder.parse_type(slot, &text).and_then(|ty| {
            builder
                .context
                .find_rejection_reason(slot, &ty)
                .map_or(Ok(ty), |reason| Err(reason.to_owned()))
        });
        (slot, text, result)
    });
    let mut retry_slots = Vec::new();
    for (slot, text, result) in results.collect_vec() {
        match result {
            Ok(ty) if inference.llm_predictions.get_answers(slot).contains(&ty) => {}
            Ok(ty) => inference.llm_predictions.add_answer(slot, ty),
            Err(reason) => {
                retry_slots.extend(llm.record_rejection(slot, text, reason).then_some(slot))
            }
        }
    }
    retry_slots
}

impl LlmSession<'_> {
    /// Returns whether to retry `slot`: not after a repeated `answer` or `MAX_ATTEMPTS` rejections.
    fn record_rejection(&mut self, slot: SlotId, answer: String, reason: String) -> bool {
        let rejected = self.rejected.entry(slot).or_default();
        if rejected.iter().any(|(previous, _)| *previous == answer) {
            return false;
        }
        rejected.push((answer, reason));
        rejected.len() < MAX_ATTEMPTS
    }
}

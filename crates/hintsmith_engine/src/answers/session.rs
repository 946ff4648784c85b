//! Applies answers to a solution, all at once or one by one. Its patch is confirmed after each step.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;

use super::addresses::{AddressIndex, Addressed};
use super::names::{format_qualified, resolve_answer};
use super::{Answer, AnswerAddress, AnswerOutcome, AnswerStatus, AnsweredSlot};
use crate::pipeline::Solution;
use crate::questions::{self, Question, SlotLocation, has_none_default};
use crate::report::{remove_internal_notation, suggest_fix};
use crate::signatures::remove_unneeded_types;
use crate::validate::{Checkpoint, Failure};
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::TypeAssignment;
use hintsmith_python::types::Type;

#[derive(Clone, Default)]
struct AnswerHistory {
    answers: Vec<(Answer, Addressed)>,
    /// The index in `answers` of the one that counts for each slot.
    answer_indices: BTreeMap<SlotId, usize>,
    failures: BTreeMap<SlotId, Failure>,
}

pub struct AnswerSession<'s, 'a> {
    solution: &'s mut Solution<'a>,
    history: AnswerHistory,
    skipped: BTreeSet<SlotId>,
    /// The slots of the question that `find_next_question` last returned.
    current_slots: Vec<SlotId>,
    /// The state before the last `answer_question`.
    previous: Option<(Checkpoint, AnswerHistory)>,
}

impl<'s, 'a> AnswerSession<'s, 'a> {
    /// The assignment of `solution` must be confirmed.
    pub(crate) fn new(solution: &'s mut Solution<'a>) -> Self {
        let (history, skipped, current_slots) = Default::default();
        Self { solution, history, skipped, current_slots, previous: None }
    }

    /// Of two answers for one slot, the one that names the slot counts, or else the later one.
    pub(crate) fn apply_answers(&mut self, answers: &[Answer]) -> Result<()> {
        if answers.is_empty() {
            return Ok(());
        }
        let Solution { validation, selection, targets, .. } = &*self.solution;
        let index = AddressIndex::new(&validation.inference, &selection.files, targets, answers);
        let addressed = answers.iter().map(|answer| (answer.clone(), index.find_slots(answer)));
        let addressed = addressed.collect();
        self.apply_addressed(addressed)
    }

    fn apply_addressed(&mut self, answers: Vec<(Answer, Addressed)>) -> Result<()> {
        let Solution { validation, selection, checkers, assignment, targets, .. } =
            &mut *self.solution;
        let AnswerHistory { answers: all_answers, answer_indices, failures } = &mut self.history;
        let (modules, first_index) = (validation.inference.graph.modules, all_answers.len());
        all_answers.extend(answers);
        let pending = failures.extract_if(.., |_, failure| failure.is_pending());
        let mut types =
            TypeAssignment::from_iter(pending.map(|(slot, failure)| (slot, failure.ty)));
        let names_slot = |answer: &Answer| matches!(answer.address, AnswerAddress::Slot { .. });
        let new_answers = all_answers.iter().enumerate().skip(first_index);
        for (index, (answer, slots)) in new_answers.sorted_by_key(|(_, (a, _))| names_slot(a)) {
            let Ok(slots) = slots else { continue };
            let resolved = resolve_answer(&validation.inference, slots, &answer.text);
            for (position, &slot) in slots.iter().enumerate() {
                answer_indices.insert(slot, index);
                match resolved.as_ref().map(|types| &types[position]) {
                    Ok(ty) => {
                        let adds_none = !names_slot(answer)
                            && has_none_default(modules, slot)
                            && !(ty.is_dynamic() || ty.is_class("builtins:object"));
                        types.insert(slot, if adds_none { ty.to_optional() } else { ty.clone() });
                        failures.remove(&slot);
                    }
                    Err(reason) => {
                        let reason = reason.clone();
                        failures.insert(slot, Failure { ty: Type::Unknown, reason, error: None });
                        types.remove(&slot);
                    }
                }
            }
        }
        if answer_indices.is_empty() {
            return Ok(());
        }
        validation.prepare_fixed_types(assignment, targets);
        validation.confirm_fixed_types(checkers, assignment, targets, types, failures)?;
        // A failed answer empties its slot, which an uncertain type may have relied on.
        if remove_unneeded_types(validation, selection, assignment)? {
            self.solution.confirm_assignment()?;
        }
        Ok(())
    }

    /// The question with the highest priority, and the number of questions including it.
    pub fn find_next_question(&mut self) -> Option<(Question, usize)> {
        let inference = &self.solution.validation.inference;
        let mut unannotated_slots =
            questions::list_unannotated_slots(inference, &self.solution.targets);
        unannotated_slots.retain(|slot| {
            !self.skipped.contains(slot)
                && !self.history.failures.get(slot).is_some_and(Failure::is_pending)
        });
        let groups = questions::list_open_groups(inference, &unannotated_slots);
        self.current_slots = groups.first()?.slots.clone();
        Some((questions::build_questions(inference, &groups[..1]).pop()?, groups.len()))
    }

    /// Leaves the slots of the current question empty, and asks about those that depend on them.
    pub fn skip_question(&mut self) {
        self.skipped.extend(&self.current_slots);
    }

    /// Checks `text` for the slots of `question`, which `find_next_question` last returned.
    pub fn answer_question(&mut self, question: &Question, text: &str) -> Result<AnswerOutcome> {
        let Solution { validation, assignment, .. } = &*self.solution;
        self.previous = Some((validation.create_checkpoint(assignment), self.history.clone()));
        let address = AnswerAddress::Question(question.id.clone());
        let answer = Answer { address, text: text.to_owned() };
        self.apply_addressed(vec![(answer, Ok(self.current_slots.clone()))])?;
        Ok(self.build_outcome(self.history.answers.len() - 1))
    }

    /// Reverts the last `answer_question`.
    pub fn undo_answer(&mut self) {
        if let Some((checkpoint, history)) = self.previous.take() {
            let Solution { validation, assignment, .. } = &mut *self.solution;
            validation.restore_checkpoint(&checkpoint, assignment);
            self.history = history;
        }
    }

    /// The number of annotations in the patch.
    pub fn count_annotations(&self) -> usize {
        self.solution.validation.inference.overlay.iter_written_slots().count()
    }

    /// The accepted and pending types, as one answer for each slot.
    pub fn export_answers(&self) -> Vec<Answer> {
        let (inference, failures) = (&self.solution.validation.inference, &self.history.failures);
        let kept = self.history.answer_indices.iter();
        let kept = kept.filter(|(slot, _)| failures.get(slot).is_none_or(Failure::is_pending));
        let answers = kept.filter_map(|(&slot, &index)| {
            let text = format_qualified(&inference.get_fixed_candidate(slot)?.ty);
            let SlotLocation { path, line, entity, slot } =
                SlotLocation::new(inference.graph.modules, slot);
            let address = match &self.history.answers[index].0.address {
                AnswerAddress::Question(_) => {
                    AnswerAddress::Slot { path, entity, slot, line: Some(line) }
                }
                address => address.clone(),
            };
            Some(Answer { address, text })
        });
        answers.collect()
    }

    /// One for each answer, in the order in which they were given.
    pub(crate) fn list_outcomes(&self) -> Vec<AnswerOutcome> {
        (0..self.history.answers.len()).map(|index| self.build_outcome(index)).collect()
    }

    fn build_outcome(&self, index: usize) -> AnswerOutcome {
        let AnswerHistory { answers, answer_indices, failures } = &self.history;
        let modules = self.solution.validation.inference.graph.modules;
        let (answer, addressed) = answers[index].clone();
        let mut slots = match addressed {
            Ok(slots) => slots,
            Err((status, reason)) => {
                return AnswerOutcome { answer, status, reason: Some(reason), slots: Vec::new() };
            }
        };
        slots.retain(|slot| answer_indices[slot] == index);
        let describe_failure = |failure: &Failure| {
            let error = failure.error.as_ref();
            let fix = error.and_then(|error| suggest_fix(error, error.get_node(modules)));
            let fix = fix.map(|fix| format!(" (fix: {fix})")).unwrap_or_default();
            remove_internal_notation(&failure.reason) + &fix
        };
        let failed = slots.iter().filter_map(|slot| failures.get(slot)).collect_vec();
        let status = match failed.first() {
            _ if slots.is_empty() => AnswerStatus::Unused,
            None => AnswerStatus::Accepted,
            Some(Failure { ty: Type::Unknown, .. }) => AnswerStatus::Unresolved,
            Some(_) if failed.len() == slots.len() => AnswerStatus::Rejected,
            Some(_) => AnswerStatus::Partial,
        };
        let reason = match status {
            AnswerStatus::Unused => Some("other answers take precedence for its slots".into()),
            _ => failed.first().map(|&failure| describe_failure(failure)),
        };
        let slots = slots.iter().map(|&slot| AnsweredSlot {
            location: SlotLocation::new(modules, slot),
            reason: failures.get(&slot).map(describe_failure),
            is_pending: failures.get(&slot).is_some_and(Failure::is_pending),
        });
        AnswerOutcome { answer, status, reason, slots: slots.collect() }
    }
}

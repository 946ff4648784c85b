//! Finds the slots that each answer addresses.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::names::resolve_answer;
use super::{Answer, AnswerAddress, AnswerStatus};
use crate::questions::{
    compute_group_key, find_identified_slots, group_slots, list_unannotated_slots,
};
use hintsmith_codegen::{RuntimeUse, is_annotatable};
use hintsmith_infer::graph::{FunctionId, SlotId};
use hintsmith_infer::inference::Inference;
use hintsmith_python::project::FileId;

/// The slots of an answer, or why it has none.
pub type Addressed = Result<Vec<SlotId>, (AnswerStatus, String)>;

pub struct AddressIndex<'i, 'a> {
    inference: &'i Inference<'a>,
    files: &'i [FileId],
    targets: BTreeSet<SlotId>,
    /// The slot that each identifier in the answers names.
    anchors: FxHashMap<String, SlotId>,
    groups: Vec<Vec<SlotId>>,
    group_indices: FxHashMap<SlotId, usize>,
}

impl<'i, 'a> AddressIndex<'i, 'a> {
    pub fn new(
        inference: &'i Inference<'a>,
        files: &'i [FileId],
        targets: &[SlotId],
        answers: &[Answer],
    ) -> Self {
        let (modules, overlay) = (inference.graph.modules, &inference.overlay);
        let ids = answers.iter().filter_map(|answer| match &answer.address {
            AnswerAddress::Question(id) => Some(id.as_str()),
            AnswerAddress::Slot { .. } => None,
        });
        let mut anchors = find_identified_slots(modules, files, ids.clone());
        let ids = BTreeSet::from_iter(ids);
        anchors.retain(|id, _| ids.contains(id.as_str()));
        // Since the question was asked, its slots may have gained an inferred type.
        let get_inferred = |&slot: &SlotId| {
            let ty = overlay.get_type(slot).filter(|_| overlay.is_written(slot))?;
            Some((compute_group_key(modules, slot), ty.strip_optional()))
        };
        let inferred = BTreeSet::from_iter(anchors.values().filter_map(get_inferred));
        let mut slots = list_unannotated_slots(inference, targets);
        slots.extend(
            targets
                .iter()
                .filter(|slot| get_inferred(slot).is_some_and(|key| inferred.contains(&key))),
        );
        slots.sort_unstable();
        let groups = group_slots(inference, &slots, &anchors.values().copied().collect());
        let group_indices = (groups.iter().enumerate())
            .flat_map(|(index, slots)| slots.iter().map(move |&slot| (slot, index)))
            .collect();
        let targets = targets.iter().copied().collect();
        Self { inference, files, targets, anchors, groups, group_indices }
    }

    pub fn find_slots(&self, answer: &Answer) -> Addressed {
        match &answer.address {
            AnswerAddress::Question(id) => self.find_question_slots(id, &answer.text),
            AnswerAddress::Slot { path, entity, slot, line } => {
                self.find_named_slots(path, entity, slot.trim_start_matches('*'), *line)
            }
        }
    }

    fn find_question_slots(&self, id: &str, text: &str) -> Addressed {
        let (graph, modules) = (&self.inference.graph, self.inference.graph.modules);
        let Some(&anchor) = self.anchors.get(id) else {
            return Err((AnswerStatus::Unknown, "no question has this id".into()));
        };
        if let Some(&index) = self.group_indices.get(&anchor) {
            return Ok(self.groups[index].clone());
        }
        // If another answer has annotated the first slot, the rest of its question is still open.
        // If this answer has, a remaining group of that name belongs to another question.
        let declared =
            graph.get_declared_type(&self.inference.overlay.checker.take_snapshot(), anchor);
        let given = resolve_answer(self.inference, &[anchor], text).unwrap_or_default();
        let has_other_type = (declared.zip(given.first())).is_some_and(|(declared, given)| {
            declared.replace_unknown_with_any().strip_optional() != given.strip_optional()
        });
        let key = compute_group_key(modules, anchor);
        let remaining = self.groups.iter().filter(|slots| {
            slots[0] > anchor
                && compute_group_key(modules, slots[0]) == key
                && !self.anchors.values().any(|other| slots.binary_search(other).is_ok())
        });
        match remaining.exactly_one() {
            Ok(slots) if has_other_type => Ok(slots.clone()),
            _ => Err(self.explain_unavailable(anchor)),
        }
    }

    fn find_named_slots(
        &self,
        path: &str,
        entity: &str,
        name: &str,
        line: Option<u32>,
    ) -> Addressed {
        let (modules, overlay) = (self.inference.graph.modules, &self.inference.overlay);
        let normalized = path.replace('\\', "/");
        let Some(file) = modules.project.find_file(normalized.trim_start_matches("./")) else {
            let reason = format!("the project has no file {path}; paths start at its root");
            return Err((AnswerStatus::Unknown, reason));
        };
        if !overlay.checker.take_snapshot().can_parse(file) {
            return Err((AnswerStatus::Unknown, format!("{path} cannot be analysed")));
        }
        let module = &modules[file];
        let named = (0..module.slots.len())
            .filter(|&index| module.slots[index].name == name)
            .map(|index| SlotId { file, index })
            .filter(|&slot| module.get_entity_name(self.find_owner(slot).index) == entity);
        let named = named.collect_vec();
        let Some(&first) = named.first() else {
            return Err((AnswerStatus::Unknown, format!("{path} has no slot {name} in {entity}")));
        };
        // Among same-named entities, prefer the one on `line`, and then the one that is open.
        let slots =
            named.into_iter().filter(|&slot| self.is_answerable(slot)).max_set_by_key(|slot| {
                (
                    line == Some(module.get_entity_node(slot.index).get_line()),
                    !overlay.is_written(*slot),
                )
            });
        match slots.len() {
            0 => Err(self.explain_unavailable(first)),
            1 => Ok(slots),
            _ => {
                let lines = slots.iter().map(|slot| module.get_entity_node(slot.index).get_line());
                let lines = lines.format(", ");
                let reason = format!("{entity} is defined on lines {lines}; add one as `line`");
                Err((AnswerStatus::Unknown, reason))
            }
        }
    }

    /// A slot of the entity by which `slot` is addressed. For a local variable, that is its function.
    fn find_owner(&self, slot: SlotId) -> SlotId {
        self.find_local_function(slot)
            .map_or(slot, |function| function.get_return_slot(self.inference.graph.modules))
    }

    fn find_local_function(&self, SlotId { file, index }: SlotId) -> Option<FunctionId> {
        let module = &self.inference.graph.modules[file];
        let function = module.find_enclosing_function(module.get_entity_node(index));
        function.filter(|_| module.is_local(index)).map(|index| FunctionId { file, index })
    }

    fn is_answerable(&self, slot: SlotId) -> bool {
        let modules = self.inference.graph.modules;
        // A checker can demand a local annotation in a caller whose signature is complete.
        self.targets.contains(&slot)
            || (self.find_local_function(slot).is_some()
                && is_annotatable(&modules[slot.file], slot.index)
                && self.files.contains(&slot.file)
                && self.inference.graph.regions.contains_key(&slot.file))
    }

    fn explain_unavailable(&self, slot: SlotId) -> (AnswerStatus, String) {
        let (overlay, module) = (&self.inference.overlay, &self.inference.graph.modules[slot.file]);
        if let Some(id) = module.slots[slot.index].annotation {
            let text = module.get_node(id).text().split_whitespace().join(" ");
            return (AnswerStatus::Unused, format!("it is already annotated as {text}"));
        }
        let snapshot = overlay.checker.take_snapshot();
        let analysis = &overlay.runtime_analysis;
        let is_read = self.files.contains(&slot.file)
            && analysis.get_runtime_use(&snapshot, slot.file, slot.index) == RuntimeUse::Read;
        let reason =
            is_read.then(|| analysis.describe_runtime_use(&snapshot, slot.file, slot.index));
        match reason.flatten() {
            Some(reason) => (AnswerStatus::Rejected, format!("it is protected: {reason}")),
            None => {
                let reason = "it is outside the paths of this run, or takes no annotation";
                (AnswerStatus::Unknown, reason.into())
            }
        }
    }
}

//! Selects the files and the target slots of a request.

mod conventions;
mod regions;
mod slot_filter;
mod variables;

use std::collections::BTreeSet;

use itertools::Itertools;

pub use regions::{build_local_graph, build_whole_graph, include_references};
pub use slot_filter::list_slots_at_line;

use crate::report::Protected;
use crate::request::{Request, Scope, SlotKey};
use hintsmith_checker::Snapshot;
use hintsmith_codegen::{RuntimeUse, is_annotatable, is_checked_as_receiver};
use hintsmith_infer::graph::{FunctionId, SlotId};
use hintsmith_infer::inference::{Overlay, TypeAssignment};
use hintsmith_python::project::{AnnotationForm, FileId};
use hintsmith_python::syntax::{ModuleIndex, ModuleIndexes};
use hintsmith_python::types::Type;
use slot_filter::{SlotFilter, SlotStatus};

/// Enough files to load the usual stubs, and all files of a typical change.
const MAX_PRECHECKED_FILES: usize = 12;

/// The code that a task may annotate.
pub struct Selection<'s> {
    pub scope: &'s Scope,
    pub form: AnnotationForm,
    declined: &'s BTreeSet<SlotKey>,
    /// The files in `scope` that parse and can take annotations of `form`.
    pub files: Vec<FileId>,
    filter: SlotFilter,
}

impl<'s> Selection<'s> {
    pub fn new(
        overlay: &Overlay,
        scope: &'s Scope,
        form: AnnotationForm,
        declined: &'s BTreeSet<SlotKey>,
    ) -> Self {
        let project = overlay.modules.project;
        let requested = project.iter_files().filter(|&file| {
            scope.contains_path(&project[file].path)
                && project.is_editable(file)
                && (form == AnnotationForm::Stubs
                    || project.find_inline_restriction(file).is_none())
        });
        let files = overlay.checker.filter_parsable(requested.collect());
        Self { scope, form, declined, files, filter: SlotFilter::default() }
    }

    /// Limits a review or a batch to the slots that the project's maintainers expect.
    pub fn apply_settings(self, request: &Request, modules: &ModuleIndexes) -> Self {
        Self { filter: SlotFilter::new(request, modules, self.scope, &self.files), ..self }
    }

    /// `targets`, and then the slots that are inferred only as evidence, such as a test's fixture.
    pub fn add_evidence_slots(&self, modules: &ModuleIndexes, targets: &[SlotId]) -> Vec<SlotId> {
        let slots = (self.files.iter())
            .flat_map(|&file| self.list_slots(modules, file, SlotStatus::Evidence, is_annotatable));
        targets.iter().copied().chain(slots).collect()
    }

    /// The annotatable targets. The escape analysis and ty's first checks each leave threads
    /// waiting for one file, so the two run together. ty keeps its results for the baselines.
    pub fn find_initial_targets(&self, overlay: &Overlay) -> Vec<SlotId> {
        let (checker, modules) = (&overlay.checker, overlay.modules);
        let has_slots = checker.map_files(
            &self.files,
            |&file| file,
            |_, &file| {
                !self.list_slots(modules, file, SlotStatus::Target, is_annotatable).is_empty()
            },
        );
        let files = self.files.iter().zip(has_slots).filter_map(|(&file, has)| has.then_some(file));
        let files = files.take(MAX_PRECHECKED_FILES).collect_vec();
        if files.is_empty() {
            return Vec::new();
        }
        let find_targets = || {
            modules.project.index_words();
            self.find_targets(overlay, is_annotatable)
        };
        let check_files =
            || checker.map_files(&files, |&file| file, |snapshot, &file| snapshot.check_file(file));
        rayon::join(find_targets, check_files).0
    }

    /// The slots that pass `is_selected`, and are neither read at run time nor declined.
    pub fn find_targets(
        &self,
        overlay: &Overlay,
        is_selected: fn(&ModuleIndex, usize) -> bool,
    ) -> Vec<SlotId> {
        let per_file = overlay.checker.map_files(
            &self.files,
            |&file| file,
            |snapshot, &file| {
                let mut slots =
                    self.list_slots(overlay.modules, file, SlotStatus::Target, is_selected);
                slots.retain(|&slot| self.is_offerable(overlay, snapshot, slot));
                slots
            },
        );
        per_file.concat()
    }

    fn is_offerable(&self, overlay: &Overlay, snapshot: &Snapshot, slot: SlotId) -> bool {
        overlay.runtime_analysis.get_runtime_use(snapshot, slot.file, slot.index)
            != RuntimeUse::Read
            && (self.form == AnnotationForm::Stubs
                || !is_checked_as_receiver(&overlay.modules[slot.file], slot.index))
            && !is_declined(overlay.modules, self.declined, slot)
    }

    /// The entities with an annotatable slot that the program may read at run time.
    pub fn list_protected(&self, overlay: &Overlay) -> Vec<Protected> {
        let (modules, analysis) = (overlay.modules, &overlay.runtime_analysis);
        let per_file = overlay.checker.map_parallel(&self.files, |snapshot, &file| {
            let slots = (self
                .list_slots(modules, file, SlotStatus::Target, is_annotatable)
                .into_iter())
            .filter(|slot| analysis.get_runtime_use(snapshot, file, slot.index) == RuntimeUse::Read)
            .unique_by(|slot| slot.get_entity(modules));
            let entities = slots.filter_map(|SlotId { index, .. }| {
                Some(Protected {
                    path: modules.project[file].path.clone(),
                    line: modules[file].get_entity_node(index).get_line(),
                    entity: modules[file].get_entity_name(index),
                    reason: analysis.describe_runtime_use(snapshot, file, index)?,
                })
            });
            entities.collect_vec()
        });
        per_file.concat()
    }

    /// The unannotated slots that a complete signature of `function` must fill.
    pub fn list_required_slots(
        &self,
        modules: &ModuleIndexes,
        function: FunctionId,
    ) -> Vec<SlotId> {
        let is_required = |&slot: &SlotId| {
            slot.get_slot(modules).annotation.is_none()
                && !matches!(
                    self.filter.get_status(slot),
                    SlotStatus::Evidence | SlotStatus::Omitted
                )
        };
        function.iter_slots(modules).filter(is_required).collect()
    }

    fn list_slots(
        &self,
        modules: &ModuleIndexes,
        file: FileId,
        status: SlotStatus,
        is_selected: fn(&ModuleIndex, usize) -> bool,
    ) -> Vec<SlotId> {
        let module = &modules[file];
        let slots = (0..module.slots.len()).map(|index| SlotId { file, index });
        let is_listed = |&slot: &SlotId| {
            self.filter.get_status(slot) == status
                && is_selected(module, slot.index)
                && !module.is_local(slot.index)
        };
        slots.filter(is_listed).collect()
    }
}

pub fn is_declined(modules: &ModuleIndexes, declined: &BTreeSet<SlotKey>, slot: SlotId) -> bool {
    let build_key = || {
        let entity = modules[slot.file].get_entity_name(slot.index);
        SlotKey::new(&modules.project[slot.file].path, &entity, slot.get_slot(modules).name)
    };
    !declined.is_empty() && declined.contains(&build_key())
}

/// `**kwargs: Any` is uninformative alone, and inconsistent beside an unannotated `*args`. In another
/// slot, `Any` is useful only if it completes the signature.
pub fn remove_uninformative_any(modules: &ModuleIndexes, assignment: &mut TypeAssignment) {
    let is_uninformative = |slot: &SlotId| {
        let Some(function) = slot.get_function_id(modules) else { return true };
        let is_annotated = |other: &SlotId| {
            assignment.contains_key(other) || other.get_slot(modules).annotation.is_some()
        };
        let (starred, others): (Vec<_>, Vec<_>) =
            function.iter_slots(modules).partition(|other| other.get_slot(modules).is_starred());
        !starred.iter().all(is_annotated)
            || !others
                .iter()
                .any(|other| is_annotated(other) && assignment.get(other) != Some(&Type::Any))
            || (others.contains(slot) && !others.iter().all(is_annotated))
    };
    let any = assignment.iter().filter(|(_, ty)| **ty == Type::Any).map(|(slot, _)| *slot);
    for slot in any.filter(is_uninformative).collect::<Vec<_>>() {
        assignment.remove(&slot);
    }
}

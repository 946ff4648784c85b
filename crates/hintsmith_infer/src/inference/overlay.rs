//! The project with candidate annotations applied in memory.

mod strip_bodies;
mod visibility;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use itertools::Itertools;

use crate::graph::SlotId;
use hintsmith_checker::{Checker, Environment, Snapshot};
use hintsmith_codegen::{Aliases, AnnotatedFile, Editor, Guards, RuntimeAnnotationAnalysis};
use hintsmith_python::project::{AnnotationForm, FileId};
use hintsmith_python::syntax::ModuleIndexes;
use hintsmith_python::types::Type;
use strip_bodies::strip_unrelated_bodies;
use visibility::find_defining_files;

pub type TypeAssignment = BTreeMap<SlotId, Type>;

static UNMODIFIED: LazyLock<AnnotatedFile> = LazyLock::new(AnnotatedFile::default);

struct OverlayFile {
    types: BTreeMap<usize, Type>,
    may_import: bool,
    guards: Option<Guards>,
    is_stripped: bool,
    annotated: AnnotatedFile,
    /// The files that define the classes in `types`.
    defining_files: BTreeSet<FileId>,
}

pub struct Overlay<'a> {
    pub checker: Checker,
    pub modules: &'a ModuleIndexes<'a>,
    pub aliases: Aliases,
    /// Run-time checks that are written with their slots' types.
    pub guards: BTreeMap<FileId, Guards>,
    pub runtime_analysis: RuntimeAnnotationAnalysis<'a>,
    overlay_files: BTreeMap<FileId, OverlayFile>,
}

impl<'a> Overlay<'a> {
    pub fn new(
        checker: Checker,
        modules: &'a ModuleIndexes<'a>,
        environment: &Environment,
        form: AnnotationForm,
    ) -> Self {
        let runtime_analysis = match form {
            AnnotationForm::Inline => RuntimeAnnotationAnalysis::new(modules)
                .with_site_packages(&environment.site_packages),
            AnnotationForm::Stubs => RuntimeAnnotationAnalysis::new_disabled(modules),
        };
        let (aliases, guards, overlay_files) = Default::default();
        Self { checker, modules, aliases, guards, runtime_analysis, overlay_files }
    }

    /// Replaces the previous assignment, writing only the types that can be written safely.
    pub fn apply_assignment(&mut self, assignment: &TypeAssignment, may_import: bool) {
        self.apply_types(assignment, may_import, &[]);
    }

    /// The same for the types in `assignment`. If `focus` is not empty, strips from the changed
    /// files the function bodies that cannot affect diagnostics at those offsets.
    pub fn apply_types<'t>(
        &mut self,
        assignment: impl IntoIterator<Item = (&'t SlotId, &'t Type)>,
        may_import: bool,
        focus: &[(FileId, usize)],
    ) {
        let (is_stripped, focus) = (!focus.is_empty(), focus.iter().copied().into_group_map());
        let mut changed: BTreeMap<FileId, BTreeMap<usize, Type>> =
            self.overlay_files.keys().map(|&file| (file, BTreeMap::new())).collect();
        for (slot, ty) in assignment {
            changed.entry(slot.file).or_default().insert(slot.index, ty.clone());
        }
        for &file in focus.keys() {
            changed.entry(file).or_default();
        }
        changed.retain(|file, types| {
            self.overlay_files.get(file).is_none_or(|state| {
                state.types != *types
                    || (state.is_stripped && !is_stripped)
                    || (!state.is_stripped && focus.contains_key(file))
                    || state.may_import != may_import
                    || state.guards.as_ref() != self.guards.get(file)
            })
        });
        let changed = Vec::from_iter(changed);
        let rendered = self.checker.map_parallel(&changed, |snapshot, (file, types)| {
            let annotated = self.annotate_file(snapshot, *file, types, may_import);
            let kept_offsets = focus.get(file).map_or(&[][..], Vec::as_slice);
            let (module, edits) = (&self.modules[*file], &annotated.edits);
            let text = match is_stripped {
                true => strip_unrelated_bodies(module, edits, kept_offsets),
                false => edits.apply_to_range(module.tree.text, 0..module.tree.text.len()),
            };
            (text, annotated)
        });
        for ((file, types), (text, annotated)) in changed.into_iter().zip(rendered) {
            self.checker.set_text(file, &text);
            let guards = self.guards.get(&file).cloned();
            let defining_files = find_defining_files(self.modules.project, types.values());
            let state =
                OverlayFile { types, may_import, guards, is_stripped, annotated, defining_files };
            self.overlay_files.insert(file, state);
        }
    }

    fn annotate_file(
        &self,
        snapshot: &Snapshot,
        file: FileId,
        types: &BTreeMap<usize, Type>,
        may_import: bool,
    ) -> AnnotatedFile {
        let (module, aliases, runtime_analysis) =
            (&self.modules[file], &self.aliases, &self.runtime_analysis);
        let guards = &self.guards.get(&file).cloned().unwrap_or_default();
        Editor { snapshot, file, module, aliases, runtime_analysis, may_import, guards }
            .annotate_slots(types)
    }

    pub fn get_annotated(&self, file: FileId) -> &AnnotatedFile {
        self.overlay_files.get(&file).map_or(&UNMODIFIED, |state| &state.annotated)
    }

    pub fn render_text(&self, file: FileId) -> String {
        let original = self.modules.project.get_text(file);
        self.get_annotated(file).edits.apply_to_range(original, 0..original.len())
    }

    pub fn is_written(&self, slot: SlotId) -> bool {
        self.get_annotated(slot.file).texts.contains_key(&slot.index)
    }

    pub fn get_type(&self, slot: SlotId) -> Option<&Type> {
        self.overlay_files.get(&slot.file)?.types.get(&slot.index)
    }

    /// Every slot that has a generated annotation.
    pub fn iter_written_slots(&self) -> impl Iterator<Item = SlotId> {
        self.overlay_files.iter().flat_map(|(&file, state)| {
            state.annotated.texts.keys().map(move |&index| SlotId { file, index })
        })
    }

    pub fn has_annotations(&self) -> bool {
        self.iter_written_slots().next().is_some()
    }

    /// Whether `file` has ever had a generated annotation.
    pub fn contains_file(&self, file: FileId) -> bool {
        self.overlay_files.contains_key(&file)
    }
}

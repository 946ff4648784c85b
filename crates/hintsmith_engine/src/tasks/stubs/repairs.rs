//! The repair space of stubs, which tries the least invasive repair of each error first.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::renderer::StubRenderer;
use super::validator::StubOverlay;
use crate::validate::{
    CostPolicy, ErrorKey, MappedDiagnostic, Plan, RepairSpace, RepairState, Validator,
};
use hintsmith_checker::DiagnosticKind;
use hintsmith_codegen::LineSource;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::Inference;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::NodeId;
use hintsmith_python::text::split_words;

/// The number of slots or stubs that are removed individually for one error.
const MAX_SINGLE_REPAIRS: usize = 3;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum StubRepair {
    RemoveTypes(Vec<SlotId>),
    /// Without codes, the comment suppresses every error on the line.
    Suppress(FileId, LineSource, Option<Vec<String>>),
    /// Declares a decorated function as `Incomplete`.
    RemoveSignature(FileId, NodeId),
    OmitStub(FileId),
}

pub struct StubSpace<'s, 'a> {
    inference: &'s Inference<'a>,
    renderer: &'s StubRenderer<'s, 'a>,
    /// Whether the stubs are apart from the sources, which then cannot replace an omitted one.
    is_standalone: bool,
    pub overlay: StubOverlay<'s>,
    /// The repairs for each error, in the order in which they are tried.
    options: BTreeMap<ErrorKey, Vec<StubRepair>>,
    /// The current repairs, each with the error that prompted it.
    applied: BTreeMap<StubRepair, MappedDiagnostic>,
    /// The repairs with which the stubs of `overlay` were rendered.
    rendered: Option<Vec<StubRepair>>,
}

impl<'s, 'a> StubSpace<'s, 'a> {
    pub fn new(
        renderer: &'s StubRenderer<'s, 'a>,
        overlay: StubOverlay<'s>,
        is_standalone: bool,
    ) -> Self {
        let (inference, (options, applied, rendered)) = (renderer.inference, Default::default());
        Self { inference, renderer, is_standalone, overlay, options, applied, rendered }
    }

    /// The sources that get no stub, each with the reason.
    pub fn iter_omitted_stubs(&self) -> impl Iterator<Item = (FileId, String)> {
        self.applied.iter().filter_map(|(repair, error)| {
            let &StubRepair::OmitStub(file) = repair else { return None };
            let path = &self.inference.graph.modules.project[error.key.file].path;
            let suffix = if error.key.stub_line.is_some() { "i" } else { "" };
            let (checker, message) = (error.checker, &error.message);
            Some((
                file,
                format!(
                    "its stub is withheld: {checker} would report in {path}{suffix}: {message}"
                ),
            ))
        })
    }

    fn list_repairs(&self, error: &MappedDiagnostic) -> Vec<StubRepair> {
        let is_in_graph = self.inference.graph.regions.contains_key(&error.key.file);
        let mut repairs = match &error.key.stub_line {
            Some(line) if self.overlay.is_in_new_stub(error) => self.list_stub_repairs(error, line),
            None if is_in_graph => self.list_client_repairs(error),
            _ => Vec::new(),
        };
        repairs.retain(|repair| *repair != StubRepair::RemoveTypes(Vec::new()));
        repairs
    }

    /// Removes single slots in order of increasing confidence, and then all of `slots`.
    fn list_removals(&self, mut slots: Vec<SlotId>) -> Vec<StubRepair> {
        let get_confidence = |slot: &SlotId| self.inference.get_confidence(*slot);
        slots.sort_by(|a, b| get_confidence(a).total_cmp(&get_confidence(b)));
        let singles = slots.iter().take(MAX_SINGLE_REPAIRS).map(|&slot| vec![slot]);
        singles.chain([slots.clone()]).map(StubRepair::RemoveTypes).collect()
    }

    fn list_stub_repairs(&self, error: &MappedDiagnostic, line: &LineSource) -> Vec<StubRepair> {
        let (file, module) = (error.key.file, &self.inference.graph.modules[error.key.file]);
        let is_in_source = self.overlay.original_errors.iter().any(|original| {
            let &LineSource::Node(id) = line else { return false };
            (&original.code, original.key.file, &original.key.stub_line)
                == (&error.code, file, &None)
                && module.tree.get_line_number(original.key.start) == module.get_node(id).get_line()
        });
        let suspects = error.annotation_slots.iter().filter(|_| !is_in_source);
        let mut repairs =
            self.list_removals(suspects.map(|&index| SlotId { file, index }).collect());
        let is_invalid_stub = matches!(
            error.kind,
            DiagnosticKind::Syntax | DiagnosticKind::Crash | DiagnosticKind::UndefinedName
        );
        if *line != LineSource::Synthetic && !is_invalid_stub {
            repairs.push(StubRepair::Suppress(file, line.clone(), error.list_ignore_codes()));
        }
        repairs.push(StubRepair::OmitStub(file));
        repairs
    }

    /// Finds suspect slots by name, in successively larger ranges around `error`.
    fn list_client_repairs(&self, error: &MappedDiagnostic) -> Vec<StubRepair> {
        let (modules, stubs, file) =
            (self.inference.graph.modules, &self.overlay.stubs, error.key.file);
        let visible = self.inference.overlay.find_visible_files(file);
        let find_named_slots = |text: &str| {
            let words = BTreeSet::from_iter(split_words(text));
            let visible_stubs = stubs.iter().filter(|(file, _)| visible.contains(file));
            let slots = visible_stubs.flat_map(|(&file, stub)| {
                stub.texts.keys().map(move |&index| SlotId { file, index })
            });
            Vec::from_iter(slots.filter(|slot| {
                let entity = match self.renderer.traced.build_annotation(modules, *slot) {
                    Some(annotation) => annotation.entity,
                    None => modules[slot.file].get_entity_name(slot.index),
                };
                let name = entity.rsplit('.').find(|name| !name.starts_with("__"));
                name.is_some_and(|name| words.contains(name))
            }))
        };
        let node = modules[file].tree.find_covering_node(error.range.clone());
        let statement = node.get_statement().unwrap_or(node).text();
        let mut repairs = self.list_removals(find_named_slots(statement));
        if self.is_standalone {
            let words = BTreeSet::from_iter(split_words(node.text()));
            let files = stubs.keys().filter(|file| visible.contains(file));
            let removals = files.flat_map(|&file| {
                let (module, words) = (&modules[file], &words);
                let functions = module.functions.iter().filter(move |function| {
                    words.contains(function.name)
                        && module.get_node(function.node).get_decorators().next().is_some()
                });
                functions.map(move |function| StubRepair::RemoveSignature(file, function.node))
            });
            repairs.extend(removals.take(MAX_SINGLE_REPAIRS));
        }
        let texts = [node.get_top_statement().text(), modules.project.get_text(file)];
        repairs.extend(texts.map(|text| StubRepair::RemoveTypes(find_named_slots(text))));
        let imported =
            modules.project.get_imports(file).iter().filter(|file| stubs.contains_key(file));
        repairs.extend(imported.take(MAX_SINGLE_REPAIRS).map(|&file| StubRepair::OmitStub(file)));
        repairs
    }
}

impl<'s> RepairSpace for StubSpace<'s, '_> {
    type Item = FileId;
    type Repair = StubRepair;
    type Input = StubOverlay<'s>;

    fn write_input(
        &mut self,
        removed: &BTreeSet<FileId>,
        _: &[(FileId, usize)],
    ) -> &mut StubOverlay<'s> {
        let omissions = removed.iter().map(|&file| StubRepair::OmitStub(file));
        let repairs = self.applied.keys().cloned().chain(omissions).collect_vec();
        if self.rendered.as_ref() != Some(&repairs) {
            self.overlay.stubs = self.renderer.render_stubs(self.overlay.sources, &repairs);
            self.rendered = Some(repairs);
        }
        &mut self.overlay
    }

    fn has_changes(&self) -> bool {
        !self.overlay.stubs.is_empty()
    }

    fn plan_repairs(
        &mut self,
        errors: &[MappedDiagnostic],
        state: &RepairState<StubRepair>,
        _: &mut dyn Validator<StubOverlay<'s>>,
    ) -> Plan<StubRepair> {
        let mut plan = Plan::new();
        for error in errors {
            // Later errors with this key lack the slots that a trial has removed.
            if !self.options.contains_key(&error.key) {
                self.options.insert(error.key.clone(), self.list_repairs(error));
            }
            let is_untried = |repair: &&StubRepair| {
                !state.get_failed_repairs(error).contains(repair)
                    && !self.applied.contains_key(repair)
            };
            if let Some(repair) = self.options[&error.key].iter().find(is_untried) {
                plan.entry(repair.clone()).or_default().push(error.clone());
            }
        }
        plan
    }

    fn needs_recheck(&self, repair: &StubRepair) -> bool {
        matches!(repair, StubRepair::OmitStub(_))
    }

    fn apply_repairs(&mut self, plan: &Plan<StubRepair>, _: CostPolicy) {
        self.applied
            .extend(plan.iter().map(|(repair, errors)| (repair.clone(), errors[0].clone())));
    }

    fn undo_repair(&mut self, repair: &StubRepair) {
        self.applied.remove(repair);
    }

    /// The stubs that the errors' files import directly, then indirectly, and then the others.
    fn sort_items(&self, errors: &[MappedDiagnostic]) -> Vec<FileId> {
        let (overlay, files) =
            (&self.inference.overlay, errors.iter().map(|error| error.key.file).dedup());
        let imported: BTreeSet<FileId> = files
            .clone()
            .flat_map(|file| overlay.modules.project.get_imports(file))
            .copied()
            .collect();
        let visible = BTreeSet::from_iter(files.flat_map(|file| overlay.find_visible_files(file)));
        let stubs = self.overlay.stubs.keys().copied();
        stubs.sorted_by_key(|file| (!imported.contains(file), !visible.contains(file))).collect()
    }

    fn locate_item(&self, file: FileId) -> (FileId, usize) {
        (file, 0)
    }

    fn remove_item(&mut self, file: FileId, error: &MappedDiagnostic, _: CostPolicy) {
        self.applied.insert(StubRepair::OmitStub(file), error.clone());
    }
}

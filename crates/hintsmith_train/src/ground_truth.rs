//! The expected types of a project's slots: from its annotations, its stubs or mined labels.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::corpus::{Files, write_files};
use hintsmith_checker::{Checker, Environment, Snapshot};
use hintsmith_engine::open_project;
use hintsmith_infer::evidence::{find_slot_label, resolve_label_type};
use hintsmith_infer::graph::{Graph, Region, Regions, SlotId};
use hintsmith_infer::labels::Labels;
use hintsmith_infer::model::tokens::{self, Token};
use hintsmith_python::project::{FileId, Project, Settings};
use hintsmith_python::syntax::{ModuleIndex, ModuleIndexes};
use hintsmith_python::types::{ClassLookup, Origin, QualifiedName, Type};

/// Labels below this confidence add more noise than signal.
const MIN_LABEL_CONFIDENCE: f32 = 0.7;

/// Identifies a slot before and after its annotations are removed.
pub type SlotKey = (String, String, String, bool);
pub type GroundTruth = BTreeMap<SlotKey, ExpectedType>;

#[derive(Clone, Serialize, Deserialize)]
pub struct ExpectedType {
    /// Normalized. `None` if one of its members is unresolved, such as a missing dependency's class.
    pub ty: Option<Type>,
    /// The tokens of `ty` without `None`.
    pub tokens: Vec<Token>,
    /// It names only classes of the standard library, and so is valid in any project.
    pub is_stdlib: bool,
}

impl ExpectedType {
    fn new(snapshot: &Snapshot, ty: &Type) -> Self {
        let is_project_specific = |part: &Type| match part {
            Type::Variable(_) | Type::Literal(..) => true,
            _ => (part.get_name()).is_some_and(|name| {
                snapshot.get_class_info(name).origin != Origin::StandardLibrary
            }),
        };
        let base_type = ty.strip_optional().replace_unknown_with_any();
        Self {
            tokens: tokens::tokenize_type(snapshot, &base_type),
            is_stdlib: !base_type.contains(&is_project_specific),
            ty: Some(normalize_type(ty)).filter(|_| !ty.get_members().contains(&Type::Unknown)),
        }
    }

    pub fn matches_type(&self, ty: &Type) -> bool {
        self.ty == Some(normalize_type(ty))
    }
}

pub fn build_slot_key(path: &str, module: &ModuleIndex, slot: usize) -> SlotKey {
    let is_setter = module.get_entity_node(slot).has_decorator(&["setter"]);
    (path.to_owned(), module.get_entity_name(slot), module.slots[slot].name.to_owned(), is_setter)
}

/// The canonical form in which a candidate and an expected type are compared. Type variables and
/// literals become pseudo-classes, since they have no serialized form.
fn normalize_type(ty: &Type) -> Type {
    ty.replace_unknown_with_any().map_types(&|part| match part {
        Type::Variable(_) => Type::new_class("typing:TypeVar"),
        Type::Literal(value, _) => Type::new_instance(QualifiedName::new("Literal", &value)),
        _ => part,
    })
}

/// The types of the annotations in `files`. Overloads and typeshed's `Incomplete` give none.
pub fn collect_declared_types(
    checker: &Checker,
    modules: &ModuleIndexes,
    files: &[FileId],
) -> GroundTruth {
    // Variable annotations need a graph region; function signatures are queried by name.
    let mut regions = Regions::new();
    for &file in files {
        let region = regions.entry(file).or_insert(Region::Parts(Vec::new()));
        let module = &modules[file];
        let variables = (0..module.slots.len()).filter(|&index| {
            module.slots[index].get_function().is_none() && !module.is_local(index)
        });
        variables
            .filter_map(|index| module.slots[index].annotation)
            .for_each(|id| region.include_node(module.get_node(id)));
    }
    let (graph, snapshot) = (Graph::new(checker, modules, regions), checker.take_snapshot());
    let mut ground_truth = GroundTruth::new();
    for slot in iter_slots(modules, files) {
        let (module, index) = (&modules[slot.file], slot.index);
        let annotation = module.slots[index].annotation.map(|id| module.get_node(id).text());
        if annotation
            .is_some_and(|text| !text.contains("Incomplete") && !text.ends_with("TypeAlias"))
            && !module.is_local(index)
            && !module.get_entity_node(index).has_decorator(&["overload"])
        {
            let ty = graph.get_declared_type(&snapshot, slot).unwrap_or_default();
            // The unknown arguments of a bare `list` mean `Any`, and those of `list[x]` are unresolved.
            let is_unresolved =
                !ty.is_fully_known() && annotation.is_some_and(|text| text.contains('['));
            let ty = if is_unresolved { Type::Unknown } else { ty };
            let key = build_slot_key(&modules.project[slot.file].path, module, index);
            ground_truth.entry(key).or_insert_with(|| ExpectedType::new(&snapshot, &ty));
        }
    }
    ground_truth
}

/// The types that `label_files`, stubs or a later version, declare for the functions in `sources`.
/// A stub declares every variable, also those that nobody would annotate inline, so variables are
/// left out.
pub fn collect_external_types(
    label_files: &Files,
    sources: &Files,
    environment: &Environment,
) -> Result<GroundTruth> {
    let roots =
        sources.keys().cartesian_product(label_files.keys()).filter_map(|(source, stub)| {
            let root = source.strip_suffix(stub.strip_suffix('i')?)?;
            (root.is_empty() || root.ends_with('/')).then_some(root)
        });
    let root =
        roots.counts().into_iter().max_by_key(|&(root, count)| (count, std::cmp::Reverse(root)));
    let root = root.map_or("", |(root, _)| root);
    let directory = TempDir::with_prefix("hintsmith-labels-")?;
    write_files(directory.path(), label_files)?;
    let project = Project::from_root(directory.path(), &Settings::default())?;
    let declared = open_project(project, environment, |checker, modules| {
        let has_source = |&file: &FileId| {
            let path = modules.project[file].path.trim_end_matches('i');
            sources.contains_key(&format!("{root}{path}"))
        };
        let files = modules.project.iter_files().filter(has_source).collect();
        let files = checker.filter_parsable(files);
        let mut declared = collect_declared_types(&checker, modules, &files);
        for slot in iter_slots(modules, &files).filter(|slot| slot.get_function(modules).is_none())
        {
            let path = &modules.project[slot.file].path;
            declared.remove(&build_slot_key(path, &modules[slot.file], slot.index));
        }
        Ok(declared)
    })?;
    let moved = declared.into_iter().map(|((path, entity, slot, is_setter), expected)| {
        ((format!("{root}{}", path.trim_end_matches('i')), entity, slot, is_setter), expected)
    });
    Ok(moved.collect())
}

/// The types that `labels` give for the unannotated slots in `files`.
pub fn collect_labelled_types(
    snapshot: &Snapshot,
    modules: &ModuleIndexes,
    files: &[FileId],
    labels: &Labels,
) -> GroundTruth {
    let slots =
        iter_slots(modules, files).filter(|slot| slot.get_slot(modules).annotation.is_none());
    let entries = slots.filter_map(|slot| {
        let label = find_slot_label(labels, modules, slot)
            .filter(|label| label.confidence >= MIN_LABEL_CONFIDENCE)?;
        let key = build_slot_key(&modules.project[slot.file].path, &modules[slot.file], slot.index);
        Some((key, ExpectedType::new(snapshot, &resolve_label_type(snapshot, slot.file, label)?)))
    });
    entries.collect()
}

fn iter_slots(modules: &ModuleIndexes, files: &[FileId]) -> impl Iterator<Item = SlotId> {
    let iter_in_file =
        |&file| (0..modules[file].slots.len()).map(move |index| SlotId { file, index });
    files.iter().flat_map(iter_in_file)
}

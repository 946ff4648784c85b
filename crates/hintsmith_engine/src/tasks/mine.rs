//! Mines labels for an untyped library from its docstrings and from its clients' usage.

mod docstrings;
mod matching;
mod prose;
mod trace;
mod workspace;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::report::Report;
use crate::request::{Progress, Request};
use crate::startup::open_project;
use hintsmith_checker::{Checker, Snapshot};
use hintsmith_infer::evidence::{
    FirstRankings, InferenceContext, NameTypeStatistics, SlotGroups, TracedTypes, TypeEstimates,
    TypeIndex, UseSummaries,
};
use hintsmith_infer::graph::{FunctionId, Graph, PROPERTY_DECORATORS, Region, SlotId};
use hintsmith_infer::labels::{self, AccessKind, Label, Labels, Provenance};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::ModuleIndexes;
use hintsmith_python::types::{QualifiedName, Type};
use workspace::{Library, Role, Workspace};

/// Each round traces the method calls on the results that the previous round typed.
const MAX_ROUNDS: usize = 4;

#[derive(Clone, PartialEq)]
struct MinedType {
    ty: Type,
    confidence: f32,
}

type MinedTypes = FxHashMap<SlotId, MinedType>;

pub fn mine_libraries(
    request: &Request,
    libraries: &[PathBuf],
    clients: &[PathBuf],
    progress: Progress,
) -> Result<Report> {
    let environment = request.find_environment(&request.root)?;
    let libraries = libraries.iter().map(|argument| Library::find_library(argument, &environment));
    let workspace = Workspace::build_workspace(&libraries.collect::<Result<Vec<_>>>()?, clients)?;
    open_project(Arc::clone(&workspace.project), &environment, |checker, modules| {
        let labels = mine_labels(&workspace, &checker, modules, progress);
        Ok(Report { labels, skipped: workspace.list_skipped(&checker), ..Report::default() })
    })
}

fn mine_labels<'a>(
    workspace: &Workspace,
    checker: &Checker,
    modules: &'a ModuleIndexes<'a>,
    progress: Progress,
) -> Vec<Label> {
    let (clients, libraries): (Vec<FileId>, Vec<_>) = (checker
        .filter_parsable(workspace.project.iter_files().collect()))
    .into_iter()
    .partition(|&file| workspace.get_role(file) == Role::Client);
    // The libraries' bodies are not checked: only their definitions are required.
    let iter_library_regions = || libraries.iter().map(|&file| (file, Region::default()));
    let type_index =
        TypeIndex::new(checker, &Graph::new(checker, modules, iter_library_regions().collect()));
    progress("Building the graph");
    let client_regions = clients.iter().map(|&file| (file, Region::Whole));
    let graph =
        Graph::new(checker, modules, iter_library_regions().chain(client_regions).collect());
    let miner =
        Miner { checker, graph, type_index, workspace, empty: EmptyInferenceState::default() };

    progress("Reading docstrings");
    let functions = libraries.iter().flat_map(|&file| FunctionId::iter_in_file(modules, file));
    let slots = functions
        .filter(|&function| is_callable(modules, function))
        .flat_map(|function| function.iter_slots(modules))
        .filter(|slot| slot.get_slot(modules).annotation.is_none())
        .collect_vec();
    let documented = miner.mine_slots(&slots, docstrings::mine_docstring);

    progress("Tracing return values");
    let returns =
        slots.iter().copied().filter(|slot| slot.get_slot(modules).is_return()).collect_vec();
    let used = miner.mine_from_usage(&returns, &documented);

    let mined_slots = slots.iter().filter(|slot| workspace.get_role(slot.file) == Role::Mined);
    let labels = mined_slots.flat_map(|slot| {
        [(Provenance::Docstring, &documented), (Provenance::Usage, &used)]
            .into_iter()
            .filter_map(|(source, types)| build_label(modules, *slot, types.get(slot)?, source))
    });
    labels
        .unique_by(|label| (label.name.clone(), label.slot.clone(), label.source as u8))
        .sorted_by(|a, b| a.name.cmp(&b.name))
        .collect()
}

/// Mining uses no inferred types, so that a label depends only on its stated source.
#[derive(Default)]
struct EmptyInferenceState {
    estimates: TypeEstimates,
    overlay_confidences: FxHashMap<SlotId, f32>,
    name_statistics: NameTypeStatistics,
    first_rankings: FirstRankings,
    use_summaries: UseSummaries,
    slot_groups: SlotGroups,
    traced_types: TracedTypes,
    labels: Labels,
}

struct Miner<'a> {
    checker: &'a Checker,
    workspace: &'a Workspace,
    graph: Graph<'a>,
    /// Indexes only the libraries, so that no label names a client's class.
    type_index: TypeIndex,
    empty: EmptyInferenceState,
}

impl Miner<'_> {
    fn build_context<'c>(&'c self, snapshot: &'c Snapshot) -> InferenceContext<'c> {
        let (
            Self { graph, type_index, .. },
            EmptyInferenceState {
                estimates,
                overlay_confidences,
                name_statistics,
                labels,
                first_rankings,
                use_summaries,
                slot_groups,
                traced_types,
            },
        ) = (self, &self.empty);
        InferenceContext {
            snapshot,
            graph,
            estimates,
            overlay_confidences,
            type_index,
            name_statistics,
            labels,
            first_rankings,
            use_summaries,
            slot_groups,
            traced_types,
        }
    }

    fn mine_slots(
        &self,
        slots: &[SlotId],
        mine_slot: impl Fn(&InferenceContext, SlotId) -> Option<MinedType> + Sync,
    ) -> MinedTypes {
        let results = (self.checker).map_parallel(slots, |snapshot, &slot| {
            Some((slot, mine_slot(&self.build_context(snapshot), slot)?))
        });
        results.into_iter().flatten().collect()
    }

    fn mine_from_usage(&self, returns: &[SlotId], documented: &MinedTypes) -> MinedTypes {
        let is_client = |file| self.workspace.get_role(file) == Role::Client;
        let mut calls: FxHashMap<SlotId, BTreeSet<_>> =
            returns.iter().map(|&slot| (slot, trace::find_calls(&self.graph, slot))).collect();
        for (&slot, call_sites) in &mut calls {
            call_sites.extend(trace::find_likely_calls(&self.graph, slot, &is_client));
        }
        let mut used = MinedTypes::default();
        let mut changed =
            returns.iter().copied().filter(|slot| !calls[slot].is_empty()).collect_vec();
        for _ in 0..MAX_ROUNDS {
            let outcomes = self.checker.map_parallel(&changed, |snapshot, slot| {
                let context = self.build_context(snapshot);
                let constraints = calls[slot]
                    .iter()
                    .map(|&call| trace::trace_result(&context, call, &is_client))
                    .collect_vec();
                let mined_type = matching::infer_result_type(&context, *slot, &constraints);
                let known = documented.get(slot).or(mined_type.as_ref());
                let method_calls =
                    known.map(|known| trace::find_method_calls(&context, &known.ty, &constraints));
                (mined_type, method_calls.unwrap_or_default())
            });
            let mut grown = BTreeSet::new();
            for (slot, (mined_type, method_calls)) in changed.into_iter().zip(outcomes) {
                used.remove(&slot);
                used.extend(mined_type.map(|mined_type| (slot, mined_type)));
                grown.extend(method_calls.into_iter().filter_map(|(method, call)| {
                    calls.get_mut(&method)?.insert(call).then_some(method)
                }));
            }
            changed = Vec::from_iter(grown);
        }
        used
    }
}

/// Whether code outside its module can call `function` by name.
fn is_callable(modules: &ModuleIndexes, function: FunctionId) -> bool {
    let definition = function.get_function(modules);
    let node = modules[function.file].get_node(definition.node);
    !definition.path.contains("<locals>") && !node.has_decorator(&["overload", "setter", "deleter"])
}

fn get_access_kind(modules: &ModuleIndexes, function: FunctionId) -> AccessKind {
    let definition = function.get_function(modules);
    if modules[function.file].get_node(definition.node).has_decorator(PROPERTY_DECORATORS) {
        AccessKind::Property
    } else if definition.is_async && !definition.is_generator {
        AccessKind::Coroutine
    } else {
        AccessKind::Function
    }
}

fn build_label(
    modules: &ModuleIndexes,
    slot: SlotId,
    mined_type: &MinedType,
    source: Provenance,
) -> Option<Label> {
    let function = slot.get_function_id(modules)?;
    let name = QualifiedName::new(
        &modules.project[slot.file].module,
        &function.get_function(modules).path,
    );
    let label = Label {
        name: labels::to_dotted_name(&name),
        slot: slot.get_slot(modules).name.to_owned(),
        types: mined_type.ty.get_members().iter().map(labels::to_qualified_text).unique().collect(),
        source,
        confidence: (mined_type.confidence * 100.0).round() / 100.0,
        kind: get_access_kind(modules, function),
    };
    // A script or a local class has no valid dotted name.
    label.validate_fields().is_ok().then_some(label)
}

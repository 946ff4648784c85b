//! Builds the graph of the part of the project that is relevant to the targets.

use std::collections::BTreeSet;

use hintsmith_codegen::is_annotatable;
use hintsmith_infer::graph::{
    FunctionId, Graph, ImpactAnalysis, NodeRef, References, Region, Regions, SlotId,
};
use hintsmith_infer::inference::Overlay;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Kind, ModuleIndexes, Node};

/// How many files with callers are read for each function's evidence.
const MAX_CALLER_FILES: usize = 6;
/// Limits on the depth and the size of the graph around the targets.
const GROWTH_STEPS: usize = 2;
const MAX_NEW_FILES_PER_STEP: usize = 6;
const MAX_VARIABLE_USES: usize = 12;

fn include_node(regions: &mut Regions, file: FileId, node: Node) {
    regions.entry(file).or_default().include_node(node);
}

pub fn include_references(regions: &mut Regions, modules: &ModuleIndexes, references: &References) {
    for (&file, ranges) in references {
        for range in ranges {
            include_node(regions, file, modules[file].tree.find_covering_node(range.clone()));
        }
    }
}

pub fn build_whole_graph<'a>(overlay: &Overlay<'a>, files: &[FileId]) -> Graph<'a> {
    let regions = files.iter().map(|&file| (file, Region::Whole));
    Graph::new(&overlay.checker, overlay.modules, regions.collect())
}

/// The graph of `targets`, their users, and the sources and sinks of their values.
/// Also returns the slots to infer: `targets` and those that they depend on.
pub fn build_local_graph<'a>(
    overlay: &Overlay<'a>,
    impact: &ImpactAnalysis,
    targets: &[SlotId],
) -> (Graph<'a>, Vec<SlotId>) {
    let (checker, modules) = (&overlay.checker, overlay.modules);
    let mut regions = Regions::new();
    for slot in targets {
        include_node(&mut regions, slot.file, modules[slot.file].get_entity_node(slot.index));
    }
    let users = impact.find_nearby_references(checker, targets, MAX_CALLER_FILES);
    checker.map_parallel(&Vec::from_iter(users.keys()), |_, &&file| modules[file].slots.len());
    include_references(&mut regions, modules, &users);
    let mut graph = Graph::new(checker, modules, regions);
    let mut active: BTreeSet<SlotId> = targets.iter().copied().collect();
    let mut frontier = targets.to_vec();
    for _ in 0..GROWTH_STEPS {
        let mut regions = graph.regions.clone();
        let file_limit = regions.len() + MAX_NEW_FILES_PER_STEP;
        let mut neighbors: Vec<SlotId> =
            frontier.iter().flat_map(|&slot| list_neighbor_slots(&graph, slot)).collect();
        neighbors.retain(|slot| !modules.project[slot.file].is_stub());
        frontier.clear();
        for slot in neighbors {
            if (regions.len() < file_limit || regions.contains_key(&slot.file))
                && active.insert(slot)
            {
                include_entity(&mut regions, modules, slot);
                frontier.push(slot);
            }
        }
        if regions != graph.regions {
            graph = Graph::new(checker, modules, regions);
        }
    }
    (
        graph,
        active.into_iter().filter(|slot| is_annotatable(&modules[slot.file], slot.index)).collect(),
    )
}

fn include_entity(regions: &mut Regions, modules: &ModuleIndexes, slot: SlotId) {
    let module = &modules[slot.file];
    include_node(regions, slot.file, module.get_entity_node(slot.index));
    if slot.get_function_id(modules).is_none() {
        let is_use = |node: &Node| {
            node.kind() == Kind::Attribute && node.get_last_name() == module.slots[slot.index].name
        };
        for node in module.tree.root().descendants().filter(is_use).take(MAX_VARIABLE_USES) {
            include_node(regions, slot.file, node);
        }
    }
}

/// The slots whose types are evidence for `slot`.
fn list_neighbor_slots(graph: &Graph, slot: SlotId) -> Vec<SlotId> {
    let (modules, module) = (graph.modules, &graph.modules[slot.file]);
    let to_node_ref = |node: Node| NodeRef::new(slot.file, node);
    let mut sources: Vec<NodeRef> =
        graph.get_inflow(slot).iter().map(|flow| flow.node_ref).collect();
    let mut neighbors = Vec::new();
    if slot.get_slot(modules).is_return() {
        let exits = module
            .get_entity_node(slot.index)
            .iter_scope_nodes()
            .filter(|node| matches!(node.kind(), Kind::ReturnStatement | Kind::Yield));
        sources.extend(exits.map(to_node_ref));
    } else if let Some(symbol) =
        module.scopes.get_symbol(module.get_node(slot.get_slot(modules).anchor))
    {
        neighbors.extend(
            symbol
                .reads
                .iter()
                .flat_map(|&id| graph.get_sinks(to_node_ref(module.get_node(id))))
                .map(|flow| flow.slot),
        );
    }
    for source in sources {
        let slice = graph
            .compute_backward_slice(source, |slot| slot.get_slot(modules).annotation.is_some());
        neighbors.extend(slice.slots);
        for name in slice.external_functions {
            let Some(file) = modules.project.find_module_file(name.get_module()) else { continue };
            let function = FunctionId::iter_in_file(modules, file)
                .find(|id| id.get_function(modules).path == name.get_path());
            neighbors.extend(function.map(|id| id.get_return_slot(modules)));
        }
    }
    if let Some(method) = slot.get_function_id(modules) {
        let parent = graph.overrides.iter_override_chain(method).nth(1);
        let relatives =
            parent.into_iter().chain(graph.overrides.get_children(method).iter().copied());
        neighbors.extend(relatives.flat_map(|relative| relative.iter_slots(modules)));
    }
    neighbors.retain(|slot| {
        slot.get_slot(modules).annotation.is_none() && !modules[slot.file].is_local(slot.index)
    });
    neighbors
}

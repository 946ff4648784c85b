//! The entity dependency graph around the targets: what flows into and out of each slot.

mod affected_symbols;
mod backward_slice;
mod entities;
mod expression_types;
mod flow_edges;
mod flows;
mod impact;
mod members;
mod overrides;
mod refresh;
mod region;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use entities::{Dependency, EntityGraph};
pub use flow_edges::PROPERTY_DECORATORS;
pub use flows::Flow;
pub use hintsmith_python::syntax::NodeRef;
pub use impact::{ImpactAnalysis, References};
pub use members::{Member, MemberIndex};
pub use overrides::{OverrideGraph, Parent};
pub use region::{Region, Regions};

use expression_types::ExpressionTypes;
use flow_edges::FlowEdge;
use flows::FlowIndex;
use hintsmith_checker::{Checker, Snapshot};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Function, FunctionIndex, ModuleIndexes, Node, Slot};
use hintsmith_python::text::Edits;
use hintsmith_python::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SlotId {
    pub file: FileId,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId {
    pub file: FileId,
    pub index: FunctionIndex,
}

impl SlotId {
    pub fn get_slot<'a>(self, modules: &'a ModuleIndexes) -> &'a Slot<'a> {
        &modules[self.file].slots[self.index]
    }

    pub fn get_function_id(self, modules: &ModuleIndexes) -> Option<FunctionId> {
        self.get_slot(modules).get_function().map(|index| FunctionId { file: self.file, index })
    }

    pub fn get_function<'a>(self, modules: &'a ModuleIndexes) -> Option<&'a Function<'a>> {
        Some(self.get_function_id(modules)?.get_function(modules))
    }

    /// The function definition or assignment that contains this slot.
    pub fn get_entity(self, modules: &ModuleIndexes) -> NodeRef {
        NodeRef::new(self.file, modules[self.file].get_entity_node(self.index))
    }
}

impl FunctionId {
    pub fn iter_in_file(
        modules: &ModuleIndexes,
        file: FileId,
    ) -> impl Iterator<Item = Self> + use<> {
        (0..modules[file].functions.len()).map(move |index| Self { file, index: index.into() })
    }

    pub fn get_function<'a>(self, modules: &'a ModuleIndexes) -> &'a Function<'a> {
        &modules[self.file].functions[self.index]
    }

    pub fn get_node<'a>(self, modules: &'a ModuleIndexes) -> Node<'a> {
        modules[self.file].get_node(self.get_function(modules).node)
    }

    pub fn get_slot_id(self, index: usize) -> SlotId {
        SlotId { file: self.file, index }
    }

    pub fn get_return_slot(self, modules: &ModuleIndexes) -> SlotId {
        self.get_slot_id(self.get_function(modules).get_return_slot())
    }

    pub fn iter_slots(self, modules: &ModuleIndexes) -> impl Iterator<Item = SlotId> + use<> {
        self.get_function(modules).get_slots().map(move |index| self.get_slot_id(index))
    }
}

pub struct Graph<'a> {
    pub modules: &'a ModuleIndexes<'a>,
    pub regions: Regions,
    pub members: MemberIndex,
    pub overrides: OverrideGraph,
    types: FxHashMap<FileId, Arc<ExpressionTypes>>,
    /// The expression types with an empty overlay.
    baseline_types: FxHashMap<FileId, Arc<ExpressionTypes>>,
    edges: BTreeMap<FileId, Vec<FlowEdge>>,
    flows: FlowIndex,
    /// The overlay's types at the last invalidation.
    overlay_types: BTreeMap<SlotId, Type>,
    /// The parts whose expression types may differ from the checker's.
    stale: Regions,
    /// The functions and statements in which a type has changed since the last ranking.
    changed_units: FxHashSet<NodeRef>,
}

impl<'a> Graph<'a> {
    /// Builds the graph of the unmodified code, so the overlay must be empty.
    pub fn new(checker: &Checker, modules: &'a ModuleIndexes<'a>, regions: Regions) -> Self {
        checker
            .map_parallel(&Vec::from_iter(regions.keys()), |_, &&file| modules[file].slots.len());
        let mut graph = Self {
            modules,
            members: MemberIndex::new(modules, &regions),
            overrides: OverrideGraph::new(checker, modules, &regions),
            regions,
            types: FxHashMap::default(),
            baseline_types: FxHashMap::default(),
            edges: BTreeMap::new(),
            flows: FlowIndex::default(),
            overlay_types: BTreeMap::new(),
            stale: Regions::new(),
            changed_units: FxHashSet::default(),
        };
        let unedited = Edits::default();
        graph.observe_regions(checker, &graph.regions.clone(), &|_| Some(&unedited));
        graph.baseline_types = graph.types.clone();
        graph
    }

    pub fn get_node(&self, node_ref: NodeRef) -> Node<'a> {
        self.modules.get_node(node_ref)
    }

    /// The type under the current overlay.
    pub fn get_type(&self, node_ref: NodeRef) -> &Type {
        self.types
            .get(&node_ref.file)
            .map_or(&Type::Unknown, |types| types.get_type(self.get_node(node_ref)))
    }

    /// The type with an empty overlay.
    pub fn get_baseline_type(&self, node_ref: NodeRef) -> &Type {
        self.baseline_types
            .get(&node_ref.file)
            .map_or(&Type::Unknown, |types| types.get_type(self.get_node(node_ref)))
    }

    /// The type of the existing annotation of `slot`.
    pub fn get_declared_type(&self, snapshot: &Snapshot, slot: SlotId) -> Option<Type> {
        let modules = self.modules;
        let annotation = NodeRef { file: slot.file, node: slot.get_slot(modules).annotation? };
        let find_in_signature = || {
            let id = slot.get_function_id(modules)?;
            let path = &id.get_function(modules).path;
            let overload_index = modules[id.file].functions.raw[..id.index.index()]
                .iter()
                .filter(|other| other.path == *path)
                .count();
            let signatures = snapshot.get_signatures(&modules.qualify_path(id.file, path));
            let signature = signatures.get(overload_index)?;
            let parameter = signature
                .parameters
                .iter()
                .find(|(name, _)| name.trim_start_matches('*') == slot.get_slot(modules).name);
            Some(parameter.map_or(&signature.returns, |(_, ty)| ty).clone())
        };
        let is_known = |ty: &Type| *ty != Type::Unknown;
        Some(self.get_baseline_type(annotation).clone())
            .filter(is_known)
            .or_else(find_in_signature)
            .filter(is_known)
    }

    /// The parameter type for `argument` in each overload of a callee outside the graph.
    pub(crate) fn get_expected_types(&self, argument: NodeRef) -> &[Type] {
        self.types
            .get(&argument.file)
            .map_or(&[], |types| types.get_expected_types(self.get_node(argument)))
    }

    /// Arguments for a parameter, and values assigned to a variable.
    pub fn get_inflow(&self, slot: SlotId) -> &[Flow] {
        self.flows.inflows.by_slot.get_list(slot)
    }

    /// Calls for a return, and reads of a variable or a property.
    pub fn get_outflow(&self, slot: SlotId) -> &[Flow] {
        self.flows.outflows.by_slot.get_list(slot)
    }

    /// The slots that the expression's value flows into.
    pub fn get_sinks(&self, node_ref: NodeRef) -> &[Flow] {
        self.flows.inflows.by_node.get_list(node_ref)
    }

    /// The slots that the expression's value flows out of.
    pub fn get_origins(&self, node_ref: NodeRef) -> &[Flow] {
        self.flows.outflows.by_node.get_list(node_ref)
    }

    /// Whether `function` can get arguments that are no inflow: as a callback, through its parent,
    /// or from a splat.
    pub fn has_unseen_arguments(&self, function: FunctionId) -> bool {
        let modules = self.modules;
        let has_splat =
            |call: Node| call.get_arguments().any(|argument| argument.kind().is_splat());
        let arguments = function.iter_slots(modules).flat_map(|slot| self.get_inflow(slot));
        let results = self.get_outflow(function.get_return_slot(modules)).iter();
        let mut calls = (arguments
            .filter_map(|flow| self.get_node(flow.node_ref).get_receiving_call()))
        .chain(results.map(|flow| self.get_node(flow.node_ref)));
        let is_used_as_value =
            |node_ref: &NodeRef| !self.get_node(*node_ref).ancestors().any(Node::is_import);
        self.get_references(function).iter().any(is_used_as_value)
            || (self.overrides.get_parent(function).is_some()
                && !function.get_function(modules).is_dunder())
            || calls.any(has_splat)
    }

    /// The uses of `function` as a value.
    pub fn get_references(&self, function: FunctionId) -> &[NodeRef] {
        self.flows.references.get_list(function)
    }
}

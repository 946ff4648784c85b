//! The flow edges of every file, indexed by slot and by expression.

use std::hash::Hash;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::flow_edges::{EdgeTarget, FlowEdge};
use super::{FunctionId, NodeRef, SlotId};
use hintsmith_python::project::FileId;
use hintsmith_python::types::QualifiedName;

/// A data flow between an expression and a slot.
#[derive(Clone, Copy)]
pub struct Flow {
    pub node_ref: NodeRef,
    pub slot: SlotId,
    /// Matched only by member name, because the receiver's type is unknown.
    pub is_by_name: bool,
}

/// Lists that are sorted by file, so that their order does not depend on that of the updates.
pub struct ListMap<K, V>(FxHashMap<K, Vec<V>>);

impl<K, V> Default for ListMap<K, V> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Copy + Eq + Hash, V> ListMap<K, V> {
    pub fn get_list(&self, key: K) -> &[V] {
        self.0.get(&key).map_or(&[], Vec::as_slice)
    }

    /// Replaces the values of `file`, which were `old`, with `new`.
    fn replace_values(
        &mut self,
        file: FileId,
        get_file: impl Fn(&K, &V) -> FileId,
        old: impl Iterator<Item = (K, V)>,
        new: impl Iterator<Item = (K, V)>,
    ) {
        for key in old.map(|(key, _)| key).dedup() {
            let list = self.0.entry(key).or_default();
            let start = list.partition_point(|value| get_file(&key, value) < file);
            let end = list.partition_point(|value| get_file(&key, value) <= file);
            list.drain(start..end);
        }
        for (key, value) in new {
            let list = self.0.entry(key).or_default();
            list.insert(list.partition_point(|other| get_file(&key, other) <= file), value);
        }
    }
}

#[derive(Default)]
pub struct Flows {
    pub by_slot: ListMap<SlotId, Flow>,
    pub by_node: ListMap<NodeRef, Flow>,
}

#[derive(Default)]
pub struct FlowIndex {
    pub inflows: Flows,
    pub outflows: Flows,
    pub references: ListMap<FunctionId, NodeRef>,
    pub referenced: ListMap<NodeRef, FunctionId>,
    pub external_callees: FxHashMap<NodeRef, QualifiedName>,
}

impl FlowIndex {
    /// Replaces the edges of `file`, which were `old`, with `new`.
    pub fn replace_edges(&mut self, file: FileId, old: &[FlowEdge], new: &[FlowEdge]) {
        let get_node_ref = |edge: &FlowEdge| NodeRef { file, node: edge.node };
        for (flows, is_inflow) in [(&mut self.inflows, true), (&mut self.outflows, false)] {
            let to_flow = |edge: &FlowEdge| match (&edge.target, is_inflow) {
                (&EdgeTarget::Into(slot), true) | (&EdgeTarget::OutOf(slot), false) => {
                    Some(Flow { node_ref: get_node_ref(edge), slot, is_by_name: edge.is_by_name })
                }
                _ => None,
            };
            let [old, new] = [old, new].map(|edges| edges.iter().filter_map(to_flow));
            let [old_slots, new_slots] =
                [old.clone(), new.clone()].map(|flows| flows.map(|flow| (flow.slot, flow)));
            flows.by_slot.replace_values(file, |_, flow| flow.node_ref.file, old_slots, new_slots);
            let [old, new] = [old, new].map(|flows| flows.map(|flow| (flow.node_ref, flow)));
            flows.by_node.replace_values(file, |node_ref, _| node_ref.file, old, new);
        }

        let to_reference = |edge: &FlowEdge| match edge.target {
            EdgeTarget::Reference(function) => Some((function, get_node_ref(edge))),
            _ => None,
        };
        let [old_uses, new_uses] = [old, new].map(|edges| edges.iter().filter_map(to_reference));
        let get_file = |_: &FunctionId, node_ref: &NodeRef| node_ref.file;
        self.references.replace_values(file, get_file, old_uses.clone(), new_uses.clone());
        let [old_uses, new_uses] =
            [old_uses, new_uses].map(|uses| uses.map(|(function, node_ref)| (node_ref, function)));
        self.referenced.replace_values(file, |node_ref, _| node_ref.file, old_uses, new_uses);

        for edge in old.iter().filter(|edge| matches!(edge.target, EdgeTarget::External(_))) {
            self.external_callees.remove(&get_node_ref(edge));
        }
        for edge in new {
            if let EdgeTarget::External(name) = &edge.target {
                self.external_callees.insert(get_node_ref(edge), name.clone());
            }
        }
    }
}

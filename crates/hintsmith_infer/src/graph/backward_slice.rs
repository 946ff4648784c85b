//! The slots that the type of an expression depends on.

use rustc_hash::FxHashSet;

use super::{Graph, NodeRef, SlotId};
use hintsmith_python::syntax::{Kind, Node};
use hintsmith_python::types::QualifiedName;

/// Far more steps than a hand-written expression needs.
const MAX_STEPS: usize = 60;

#[derive(Default)]
pub struct BackwardSlice {
    pub slots: Vec<SlotId>,
    /// Functions in files that are not in the graph.
    pub external_functions: Vec<QualifiedName>,
}

impl Graph<'_> {
    /// Traces `start` backward through local variables and undeclared attributes.
    /// Subexpressions whose type is the same with an empty overlay have no dependencies.
    pub fn compute_backward_slice(
        &self,
        start: NodeRef,
        is_declared: impl Fn(SlotId) -> bool,
    ) -> BackwardSlice {
        let mut slice = BackwardSlice::default();
        if self.was_fully_known(start) {
            return slice;
        }
        let (mut pending, mut seen) = (vec![start], FxHashSet::from_iter([start]));
        for _ in 0..MAX_STEPS {
            let Some(node_ref) = pending.pop() else { break };
            let (module, root) = (&self.modules[node_ref.file], self.get_node(node_ref));
            let to_node_ref = |node: Node| NodeRef::new(node_ref.file, node);
            let is_overlay_dependent = |node: Node| !self.was_fully_known(to_node_ref(node));
            let is_boundary = |node: Node| {
                node.kind() == Kind::Block
                    || !is_overlay_dependent(node)
                    || self.get_origins(to_node_ref(node)).iter().any(|flow| is_declared(flow.slot))
            };
            let descendants =
                (!is_boundary(root)).then(|| root.walk_descendants(|node| !is_boundary(node)));
            let descendants = descendants.into_iter().flatten();
            for node in
                [root].into_iter().chain(descendants).filter(|&node| is_overlay_dependent(node))
            {
                let mut sources: Vec<NodeRef> = Vec::new();
                slice
                    .external_functions
                    .extend(self.flows.external_callees.get(&to_node_ref(node)).cloned());
                for flow in self.get_origins(to_node_ref(node)) {
                    slice.slots.push(flow.slot);
                    if !is_declared(flow.slot)
                        && flow.slot.get_slot(self.modules).get_function().is_none()
                    {
                        sources
                            .extend(self.get_inflow(flow.slot).iter().map(|write| write.node_ref));
                    }
                }
                if let Some(function) =
                    module.find_enclosing_function(node).filter(|_| node.kind() == Kind::Yield)
                {
                    slice.slots.push(SlotId {
                        file: node_ref.file,
                        index: module.functions[function].get_return_slot(),
                    });
                }
                for &function in self.flows.referenced.get_list(to_node_ref(node)) {
                    slice.slots.extend(function.iter_slots(self.modules));
                }
                if let Some(symbol) =
                    module.scopes.get_symbol(node).filter(|symbol| !symbol.is_global())
                {
                    slice.slots.extend(
                        module
                            .resolve_parameter(node)
                            .map(|index| SlotId { file: node_ref.file, index }),
                    );
                    let values = symbol.bindings.iter().filter_map(|&id| {
                        // The loop or `with` item itself calls `__iter__` or `__enter__`.
                        let binder = module.get_node(id).get_binder()?;
                        let item =
                            if binder.kind() == Kind::AsPattern { binder.parent() } else { binder };
                        slice.slots.extend(
                            self.get_origins(to_node_ref(item)).iter().map(|flow| flow.slot),
                        );
                        module.get_node(id).get_binding_source()
                    });
                    sources.extend(values.map(to_node_ref));
                    // The inserted values determine the type of an empty container.
                    if !self.get_baseline_type(to_node_ref(node)).get_arguments().is_empty() {
                        let uses = symbol.reads.iter().map(|&id| module.get_node(id));
                        sources.extend(
                            uses.flat_map(|read| read.get_stored_values()).map(to_node_ref),
                        );
                    }
                }
                pending.extend(sources.into_iter().filter(|&source| seen.insert(source)));
            }
        }
        slice.slots.sort();
        slice.slots.dedup();
        slice
    }

    fn was_fully_known(&self, node_ref: NodeRef) -> bool {
        let baseline = self.get_baseline_type(node_ref);
        baseline.is_fully_known() && baseline == self.get_type(node_ref)
    }
}

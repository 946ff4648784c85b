//! Keeps the expression types and the edges current as the overlay changes.
//!
//! ty infers a scope only when it is queried, so querying only the functions that a changed slot
//! can reach also saves their inference.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use rustc_hash::FxHashSet;

use super::expression_types::TypeRecorder;
use super::flow_edges::EdgeBuilder;
use super::region::get_enclosing_unit;
use super::{Graph, NodeRef, Regions, SlotId};
use hintsmith_checker::Checker;
use hintsmith_python::project::FileId;
use hintsmith_python::text::Edits;
use hintsmith_python::types::Type;

impl Graph<'_> {
    /// Marks as stale the users of each slot whose type in `written` differs from the last call.
    pub fn invalidate_changed_slots(&mut self, written: BTreeMap<SlotId, Type>) {
        let previous = std::mem::replace(&mut self.overlay_types, written);
        let pairs = previous.iter().merge_join_by(&self.overlay_types, |a, b| a.0.cmp(b.0));
        let changed = pairs.filter_map(|pair| match pair {
            EitherOrBoth::Both(old, new) if old == new => None,
            pair => Some(*pair.into_left().0),
        });
        for slot in changed.collect_vec() {
            let function = slot.get_function_id(self.modules);
            let references = function.map_or(&[][..], |function| self.get_references(function));
            let readers = self.get_outflow(slot).iter().map(|flow| flow.node_ref);
            let users = readers.chain(references.iter().copied());
            let users = users.chain([slot.get_entity(self.modules)]).collect_vec();
            users.into_iter().for_each(|user| self.invalidate_node(user));
        }
    }

    /// Marks as stale the function or statement that contains `node_ref`.
    pub fn invalidate_node(&mut self, node_ref: NodeRef) {
        let node = self.get_node(node_ref);
        if self.regions.get(&node_ref.file).is_some_and(|region| region.overlaps(|| node.range())) {
            self.stale.entry(node_ref.file).or_default().include_node(node);
        }
    }

    /// Queries the checker for the stale parts of each file for which `get_edits` returns the
    /// overlay's edits. New types resolve more calls, so the graph gains edges.
    pub fn refresh_types<'e>(
        &mut self,
        checker: &Checker,
        get_edits: impl Fn(FileId) -> Option<&'e Edits>,
    ) {
        let mut current: Vec<Regions> = Vec::new();
        loop {
            let pending: Regions =
                self.stale.extract_if(.., |&file, _| get_edits(file).is_some()).collect();
            if pending.is_empty() {
                return;
            }
            let changed = self.observe_regions(checker, &pending, &get_edits);
            current.push(pending);
            // The checker infers an undeclared variable from the values that are assigned to it.
            let sinks = changed.iter().flat_map(|&node_ref| self.get_sinks(node_ref));
            let variables: FxHashSet<SlotId> =
                sinks.map(|flow| flow.slot).filter(|&slot| self.is_inferred(slot)).collect();
            let readers = variables.into_iter().flat_map(|slot| self.get_outflow(slot));
            let is_current = |&reader: &NodeRef| {
                let mut regions = current.iter().filter_map(|regions| regions.get(&reader.file));
                regions.any(|region| region.overlaps(|| self.get_node(reader).range()))
            };
            let readers = readers.map(|flow| flow.node_ref).filter(|reader| !is_current(reader));
            readers.collect_vec().into_iter().for_each(|reader| self.invalidate_node(reader));
            let units = changed.into_iter().map(|node_ref| self.get_unit(node_ref));
            let units = units.dedup().collect_vec();
            self.changed_units.extend(units);
        }
    }

    /// Those of `slots` whose function, or a value that flows into them, has changed a type since
    /// the last call.
    pub fn take_changed_slots(&mut self, slots: &[SlotId]) -> FxHashSet<SlotId> {
        let units = std::mem::take(&mut self.changed_units);
        let has_changed = |&slot: &SlotId| {
            let values = self.get_inflow(slot).iter().map(|flow| flow.node_ref);
            let mut inputs = [slot.get_entity(self.modules)].into_iter().chain(values);
            inputs.any(|input| units.contains(&self.get_unit(input)))
        };
        slots.iter().copied().filter(has_changed).collect()
    }

    /// The outermost function that contains `node_ref`, or otherwise its statement.
    fn get_unit(&self, node_ref: NodeRef) -> NodeRef {
        NodeRef::new(node_ref.file, get_enclosing_unit(self.get_node(node_ref)))
    }

    fn is_inferred(&self, slot: SlotId) -> bool {
        let definition = slot.get_slot(self.modules);
        definition.get_function().is_none()
            && definition.annotation.is_none()
            && !self.overlay_types.contains_key(&slot)
    }

    /// Records the types and edges of `parts`. Returns the expressions whose types changed.
    pub(super) fn observe_regions<'e>(
        &mut self,
        checker: &Checker,
        parts: &Regions,
        get_edits: &impl Fn(FileId) -> Option<&'e Edits>,
    ) -> Vec<NodeRef> {
        let (modules, regions, members) = (self.modules, &self.regions, &self.members);
        let files = parts.iter().filter_map(|(&file, part)| Some((file, part, get_edits(file)?)));
        let observed = checker.map_files(
            &files.collect_vec(),
            |entry| entry.0,
            |snapshot, &(file, region, edits)| {
                let (module, previous) =
                    (&modules[file], self.types.get(&file).map(|types| &**types));
                let (recorded, changed) = Default::default();
                let recorder = TypeRecorder {
                    snapshot,
                    module,
                    regions,
                    region,
                    edits,
                    previous,
                    recorded,
                    changed,
                };
                let (types, changed) = recorder.record_file(file);
                let edges = (previous.is_none() || !changed.is_empty()).then(|| {
                    let edges = Vec::new();
                    let builder =
                        EdgeBuilder { snapshot, modules, members, file, types: &types, edges };
                    builder.rebuild_edges(region, self.edges.get(&file).map_or(&[], Vec::as_slice))
                });
                (file, types, changed, edges)
            },
        );
        let mut all_changed = Vec::new();
        for (file, types, changed, edges) in observed {
            self.types.insert(file, types.into());
            all_changed.extend(changed.into_iter().map(|node| NodeRef { file, node }));
            let previous = self.edges.entry(file).or_default();
            if let Some(edges) = edges.filter(|edges| edges != previous) {
                self.flows.replace_edges(file, previous, &edges);
                *previous = edges;
            }
        }
        all_changed
    }
}

//! The values that a traced run passed, returned or stored. They are a lower bound for a type.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::observed_types::ObservationConverter;
use super::{Evidence, EvidenceKind, InferenceContext, SlotEvidence, TypedValue};
use crate::graph::{Graph, NodeRef, SlotId};
use crate::trace::Trace;
use hintsmith_checker::{Checker, Snapshot};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::SlotKind;
use hintsmith_python::types::{CALLABLE, ClassLookup, TUPLE, Type};

/// The traced types of each unannotated slot. For a generator, they are those of its items.
#[derive(Default)]
pub struct TracedTypes(FxHashMap<SlotId, Vec<Type>>);

impl TracedTypes {
    pub fn new(trace: &Trace, checker: &Checker, graph: &Graph) -> Self {
        if trace.is_empty() {
            return Self::default();
        }
        let files = Vec::from_iter(graph.regions.keys().copied());
        let per_file = checker
            .map_parallel(&files, |snapshot, &file| convert_file(trace, snapshot, graph, file));
        Self(per_file.into_iter().flatten().collect())
    }

    /// `None` if the run did not reach `slot`. Empty if it had no value of a nameable class.
    pub fn find_types(&self, slot: SlotId) -> Option<&[Type]> {
        self.0.get(&slot).map(Vec::as_slice)
    }

    pub fn get_types(&self, slot: SlotId) -> &[Type] {
        self.find_types(slot).unwrap_or_default()
    }
}

fn convert_file(
    trace: &Trace,
    snapshot: &Snapshot,
    graph: &Graph,
    file: FileId,
) -> Vec<(SlotId, Vec<Type>)> {
    let (project, module) = (graph.modules.project, &graph.modules[file]);
    let observed = trace.select_module(&project[file].path, module);
    let converter = ObservationConverter { snapshot, project, trace, file };
    let slots = module.slots.iter().enumerate().filter(|(_, slot)| slot.annotation.is_none());
    let types = slots.filter_map(|(index, slot)| {
        let observations = match slot.kind {
            SlotKind::Parameter { function, .. } => observed
                .find_function(function)?
                .parameters
                .get(slot.name)
                .map_or(&[][..], Vec::as_slice),
            SlotKind::Return { function } if module.functions[function].is_generator => {
                &observed.find_function(function)?.yields
            }
            SlotKind::Return { function } => &observed.find_function(function)?.returns,
            SlotKind::Variable { .. } if module.is_local(index) => return None,
            SlotKind::Variable { class: None } => observed.find_variable(slot.name),
            SlotKind::Variable { class: Some(class) } => {
                observed.find_variable(&format!("{}.{}", module.classes[class].path, slot.name))
            }
        };
        Some((SlotId { file, index }, converter.convert_observations(observations)))
    });
    types.collect()
}

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let mut values = context.list_traced_values(evidence.slot);
    if values.iter().all(|value| value.ty == Type::None) || context.is_generator(evidence.slot) {
        return;
    }
    let slot = evidence.slot.get_slot(context.graph.modules);
    let kind = match slot.kind {
        SlotKind::Parameter { .. } => EvidenceKind::Argument,
        SlotKind::Return { .. } => EvidenceKind::Returned,
        SlotKind::Variable { .. } => EvidenceKind::Assigned,
    };
    let node_ref = values[0].node_ref;
    let add_join = |evidence: &mut SlotEvidence, values: &[TypedValue]| {
        let union = Type::new_union(values.iter().map(|value| value.ty.clone()));
        let has_text = union.get_members().iter().any(|ty| ty.is_class("builtins:str"));
        // A caller must tell a returned string from a returned collection.
        let protocols = match has_text && slot.is_return() {
            true => Vec::new(),
            false => list_common_protocols(context, &union),
        };
        let joined = join_traced_types(context, &union);
        // A parameter that takes both a list and a tuple takes other sequences too.
        let is_protocol_preferred = kind == EvidenceKind::Argument
            && !has_text
            && !evidence.constraints.is_narrowed
            && joined.exclude_none().get_members().len() > 1;
        let best = protocols.first().filter(|_| is_protocol_preferred).cloned();
        evidence.add_item(kind, best.unwrap_or(joined), 1.0, Some(node_ref));
        for ty in protocols {
            evidence.add_item(EvidenceKind::Generalised, ty, 1.0, Some(node_ref));
        }
    };
    add_join(evidence, &values);
    // The code has values on paths that the run did not take.
    let traced_count = values.len();
    values.extend(evidence.inflow.iter().filter_map(|value| {
        let ty = value.ty.filter_members(|member| !member.is_dynamic());
        (value.weight >= 1.0 && ty != Type::Never).then_some(TypedValue { ty, ..*value })
    }));
    if values.len() > traced_count {
        add_join(evidence, &values);
    }
    if values.iter().any(|value| value.ty == Type::None) {
        evidence.inflow.push(TypedValue::new_none(node_ref));
    }
}

/// The join of `union`, in which only the part that is too varied is `Any`.
fn join_traced_types(context: &InferenceContext, union: &Type) -> Type {
    context.snapshot.join_types([union.clone()]).map_types(&|part| match part {
        Type::Union(members) if members.contains(&Type::Any) => Type::Any,
        _ => part,
    })
}

/// The collection protocols that accept `union`, if it has several classes.
fn list_common_protocols(context: &InferenceContext, union: &Type) -> Vec<Type> {
    let (snapshot, collections) = (context.snapshot, union.exclude_none());
    let members = collections.get_members();
    if members.iter().map(Type::get_name).all_equal() && !members[0].is_class(TUPLE) {
        return Vec::new();
    }
    let join_parts = |parts: Vec<Type>| join_traced_types(context, &Type::new_union(parts));
    let mappings: Option<Vec<_>> =
        members.iter().map(|ty| snapshot.get_mapping_types(ty)).collect();
    let protocols = match (mappings, snapshot.get_element_type(&collections)) {
        (Some(mappings), _) => {
            let (keys, values) = mappings.into_iter().unzip();
            vec![Type::new_generic("typing:Mapping", [join_parts(keys), join_parts(values)])]
        }
        (None, Some(element)) => {
            let element = join_parts(vec![element]);
            let classes = ["typing:Sequence", "typing:Iterable"];
            classes.map(|class| Type::new_generic(class, [element.clone()])).to_vec()
        }
        (None, None) => Vec::new(),
    };
    protocols.into_iter().filter(|ty| snapshot.is_assignable(&collections, ty)).collect()
}

impl InferenceContext<'_> {
    /// Their location is the slot itself, since a trace records no call sites.
    pub(super) fn list_traced_values(&self, slot: SlotId) -> Vec<TypedValue> {
        let node_ref = NodeRef { file: slot.file, node: slot.get_slot(self.graph.modules).anchor };
        let types = self.traced_types.get_types(slot).iter();
        types.map(|ty| TypedValue { ty: ty.clone(), weight: 1.0, node_ref }).collect()
    }

    /// Whether `item`, which is evidence for `slot`, comes from the trace.
    pub(crate) fn is_traced(&self, slot: SlotId, item: &Evidence) -> bool {
        let anchor = NodeRef { file: slot.file, node: slot.get_slot(self.graph.modules).anchor };
        item.node_ref == Some(anchor) && !self.traced_types.get_types(slot).is_empty()
    }

    /// Whether `slot` is the return of a generator.
    pub(super) fn is_generator(&self, slot: SlotId) -> bool {
        let modules = self.graph.modules;
        slot.get_slot(modules).is_return()
            && slot.get_function(modules).is_some_and(|function| function.is_generator)
    }

    /// A traced type of `slot` that `ty` does not accept.
    pub fn find_contradicting_type(&self, slot: SlotId, ty: &Type) -> Option<&Type> {
        let traced = Some(self.traced_types.get_types(slot)).filter(|types| !types.is_empty())?;
        let declared = if self.is_generator(slot) { ty.get_arguments().first()? } else { ty };
        let entity = slot.get_entity(self.graph.modules);
        let declared = self.to_concrete_type(declared, entity);
        let accepts_value =
            |member: &Type, value: &Type| match (member.get_arguments(), value.get_instance_type())
            {
                ([_, result], Some(instance)) if member.is_class(CALLABLE) => {
                    self.snapshot.is_assignable(instance, result)
                }
                _ => self.snapshot.is_assignable(value, member),
            };
        traced
            .iter()
            .find(|value| !declared.get_members().iter().any(|member| accepts_value(member, value)))
    }
}

//! Merges evidence into candidate types, and rejects those that violate a static constraint.

use smallvec::SmallVec;

use super::vetoes::find_violated_constraint;
use super::{EvidenceKind, InferenceContext, SlotEvidence};
use crate::graph::SlotId;
use hintsmith_python::types::{CALLABLE, ClassLookup, Origin, QualifiedName, TYPE, Type};

/// A type with more names is unreadable, unless it has an alias.
const MAX_TYPE_NAMES: usize = 12;
/// The limit for an externally proposed type, whose aliases are already expanded.
const MAX_EXTERNAL_TYPE_NAMES: usize = 40;

type EvidenceIndices = SmallVec<[usize; 4]>;

pub struct Candidate {
    pub ty: Type,
    /// Indices of the evidence items for this type, with or without `None`.
    pub evidence_indices: EvidenceIndices,
    /// `ty` contains `Unknown`, so it may guide other slots but is never written.
    pub is_incomplete: bool,
    /// The weighted fraction of the slot's inflow that is assignable to `ty`.
    pub inflow_coverage: Option<f32>,
    /// The fraction of the accessed members that `ty` has.
    pub member_coverage: Option<f32>,
    /// The weighted fraction of the destinations that `ty` is assignable to.
    pub destination_coverage: Option<f32>,
}

pub fn merge_into_candidates(
    context: &InferenceContext,
    evidence: &mut SlotEvidence,
) -> Vec<Candidate> {
    let mut groups = group_by_type(context, evidence);
    // Drop an unobserved `list[?]` if a list with a known element type was observed.
    let is_observed = |evidence_indices: &[usize]| {
        evidence_indices.iter().any(|&index| evidence.items[index].kind.is_observation())
    };
    let observed: Vec<_> = groups
        .iter()
        .filter(|(_, evidence_indices, has_unknown)| !has_unknown && is_observed(evidence_indices))
        .map(|(ty, ..)| ty.get_name().cloned())
        .collect();
    groups.retain(|(ty, evidence_indices, has_unknown)| {
        !*has_unknown
            || is_observed(evidence_indices)
            || !observed.contains(&ty.get_name().cloned())
    });
    let requires_none = has_none_inflow(evidence);
    let may_be_none = evidence.constraints.is_compared_to_none
        || evidence.constraints.is_none_tested_in_callee
        || evidence.constraints.is_tested_for_truth
        || evidence.inflow.iter().any(|value| value.ty.is_optional());
    let mut candidates = Vec::with_capacity(2 * groups.len());
    for (base_type, evidence_indices, is_incomplete) in groups {
        let is_suggested_optional =
            evidence_indices.iter().any(|&index| evidence.items[index].ty.is_optional());
        let already_accepts_none = matches!(base_type, Type::None | Type::Any | Type::Never)
            || base_type.is_class("builtins:object");
        let plain = (already_accepts_none || !requires_none).then(|| base_type.clone());
        let optional = (!already_accepts_none && (may_be_none || is_suggested_optional))
            .then(|| base_type.to_optional());
        let variants = plain.into_iter().chain(optional).map(|ty| {
            compute_compatibility(context, evidence, ty, evidence_indices.clone(), is_incomplete)
        });
        candidates.extend(variants);
    }
    candidates.retain(|candidate| {
        let reason = find_violated_constraint(context, evidence, candidate, MAX_TYPE_NAMES);
        evidence.rejected.extend(reason.map(|reason| (candidate.ty.clone(), reason)));
        reason.is_none()
    });
    candidates
}

/// For each type as it would be written, without `None` and in sorted order: the type, its
/// evidence, and whether it is incomplete.
fn group_by_type(
    context: &InferenceContext,
    evidence: &SlotEvidence,
) -> Vec<(Type, EvidenceIndices, bool)> {
    let mut keys: Vec<Type> = Vec::with_capacity(evidence.items.len());
    let mut groups = Vec::with_capacity(evidence.items.len());
    for (index, item) in evidence.items.iter().enumerate() {
        let (base_type, is_incomplete) = complete_type(context, evidence, item.ty.strip_optional());
        if matches!(base_type, Type::Unknown) {
            continue;
        }
        let key = base_type.replace_unknown_with_any();
        let position = keys.binary_search(&key).unwrap_or_else(|position| {
            keys.insert(position, key);
            groups.insert(position, (base_type.clone(), SmallVec::new(), true));
            position
        });
        let group: &mut (_, EvidenceIndices, _) = &mut groups[position];
        group.1.push(index);
        if !is_incomplete {
            (group.0, group.2) = (base_type, false);
        }
    }
    groups
}

/// Resolves the unknown and out-of-scope parts of `ty`. The flag is true if any `Unknown` remains.
fn complete_type(context: &InferenceContext, evidence: &SlotEvidence, ty: Type) -> (Type, bool) {
    if !ty.contains(&|part| matches!(part, Type::Unknown | Type::Variable(_) | Type::SelfType)) {
        return (ty, false);
    }
    if ty.is_fully_known() || ty.count_names() > 4 {
        let filled = ty.replace_unknown_with_any();
        if context.type_index.get_alias(&filled).is_some() {
            return (filled, false);
        }
    }
    fill_default_type_arguments(context, &erase_out_of_scope_variables(context, evidence, &ty))
}

fn has_none_inflow(evidence: &SlotEvidence) -> bool {
    evidence.inflow.iter().any(|value| value.ty == Type::None && value.weight >= 1.0)
}

impl InferenceContext<'_> {
    /// The static constraint that the externally proposed type `ty` violates, if any.
    pub fn find_rejection_reason(&self, slot: SlotId, ty: &Type) -> Option<&'static str> {
        let (evidence, candidates) = self.generate_candidates(slot, Vec::new());
        if candidates.iter().any(|candidate| candidate.ty == *ty) {
            None
        } else if has_none_inflow(&evidence) && !self.snapshot.is_assignable(&Type::None, ty) {
            Some("it does not accept the None that flows in")
        } else if !erase_out_of_scope_variables(self, &evidence, ty).is_fully_known() {
            Some("it has a type variable or Self that is out of scope")
        } else {
            let candidate =
                compute_compatibility(self, &evidence, ty.clone(), SmallVec::new(), false);
            find_violated_constraint(self, &evidence, &candidate, MAX_EXTERNAL_TYPE_NAMES)
        }
    }
}

/// Replaces type variables and `Self` of another function or class with `Unknown`.
fn erase_out_of_scope_variables(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    ty: &Type,
) -> Type {
    let module = &context.graph.modules[evidence.slot.file];
    let entity = module.get_entity_node(evidence.slot.index);
    let is_enclosing_scope = |scope: &str| {
        entity
            .ancestors()
            .any(|ancestor| ancestor.is_scope() && ancestor.get_defined_name() == scope)
    };
    let has_receiver = module
        .find_enclosing_function(entity)
        .is_some_and(|index| module.functions[index].receiver.is_some());
    ty.map_types(&|part| match &part {
        Type::Variable(name)
            if !name.get_module().is_empty() && !is_enclosing_scope(name.get_module()) =>
        {
            Type::Unknown
        }
        Type::SelfType if !has_receiver => Type::Unknown,
        Type::Union(members) if members.contains(&Type::Unknown) => Type::Unknown,
        _ => part,
    })
}

/// Fills `Unknown` arguments that have an idiomatic default. The flag is true if any remain.
fn fill_default_type_arguments(context: &InferenceContext, ty: &Type) -> (Type, bool) {
    let filled = ty.map_types(&|part| {
        let Type::Class(name, arguments) = &part else { return part };
        let fill_arguments = |start_index: usize, default: Type| {
            let filled_arguments = arguments.iter().enumerate().map(|(index, argument)| {
                if index >= start_index && *argument == Type::Unknown {
                    default.clone()
                } else {
                    argument.clone()
                }
            });
            Type::Class(name.clone(), filled_arguments.collect())
        };
        match name.as_str() {
            _ if part.is_fully_known() => part.clone(),
            "builtins:slice" => Type::new_instance(name.clone()),
            "re:Pattern" | "re:Match" | "os:PathLike" | "xml.etree.ElementTree:Element" => {
                fill_arguments(0, Type::new_builtin("str"))
            }
            CALLABLE if !arguments[0].is_fully_known() => Type::new_callable(
                None,
                Some(arguments[1].clone()).filter(Type::is_fully_known).unwrap_or(Type::Any),
            ),
            CALLABLE | TYPE | "typing:IO" => fill_arguments(0, Type::Any),
            _ if context
                .snapshot
                .get_mapping_types(&part)
                .is_some_and(|(key, _)| key.is_class("builtins:str")) =>
            {
                fill_arguments(1, Type::Any)
            }
            _ if context.snapshot.get_class_info(name).origin != Origin::StandardLibrary => {
                fill_arguments(0, Type::Any)
            }
            _ => part.clone(),
        }
    });
    let is_incomplete = !filled.is_fully_known();
    (filled, is_incomplete)
}

fn compute_weighted_fraction(weighted: impl Iterator<Item = (bool, f32)>) -> Option<f32> {
    let (passed, total) = weighted.fold((0.0, 0.0), |(passed, total), (is_match, weight)| {
        (passed + f32::from(is_match) * weight, total + weight)
    });
    (total > 0.0).then(|| passed / total)
}

fn ends_with_ignoring_case(text: &str, suffix: &str) -> bool {
    fn iter_reversed(text: &str) -> impl Iterator<Item = char> {
        text.chars().flat_map(char::to_lowercase).rev()
    }
    let mut letters = iter_reversed(text);
    iter_reversed(suffix).all(|letter| letters.next() == Some(letter))
}

fn compute_compatibility(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    ty: Type,
    evidence_indices: EvidenceIndices,
    is_incomplete: bool,
) -> Candidate {
    let (snapshot, constraints) = (context.snapshot, &evidence.constraints);
    let concrete = context.to_concrete_type(&ty, evidence.slot.get_entity(context.graph.modules));
    let non_optional = concrete.exclude_none();
    let is_starred = evidence.slot.get_slot(context.graph.modules).is_starred();
    let values = evidence.inflow.iter().filter(|value| value.ty != Type::Unknown);
    // Only for a likely class: a model's metaclass could explain any member, and the search is slow.
    let is_likely = |ty: &Type| {
        let is_named = |class: &QualifiedName| {
            ends_with_ignoring_case(class.get_last_name(), context.get_subject_name(evidence.slot))
        };
        ty.get_name().is_some_and(is_named)
            || evidence.inflow.iter().any(|value| value.ty.get_members().contains(ty))
    };
    let members = constraints.members.iter().filter(|_| !is_starred).map(|(member, _)| {
        let mut results = non_optional.get_members().iter().map(|member_type| {
            snapshot.has_member(member_type, member) != Some(false)
                || (is_likely(member_type) && snapshot.has_dynamic_member(member_type, member))
        });
        (
            non_optional != Type::Never
                && if constraints.is_narrowed {
                    results.any(|is_present| is_present)
                } else {
                    results.all(|is_present| is_present)
                },
            1.0,
        )
    });
    let destinations = constraints.expected_types.iter().filter(|item| {
        !is_starred
            && matches!(
                item.kind,
                EvidenceKind::PassedToDeclared | EvidenceKind::PassedOn | EvidenceKind::StoredIn
            )
    });
    Candidate {
        inflow_coverage: compute_weighted_fraction(
            values.map(|value| (snapshot.is_assignable(&value.ty, &concrete), value.weight)),
        ),
        member_coverage: compute_weighted_fraction(members),
        destination_coverage: compute_weighted_fraction(
            destinations.map(|item| (snapshot.is_assignable(&non_optional, &item.ty), item.weight)),
        ),
        ty,
        evidence_indices,
        is_incomplete,
    }
}

//! Evidence for a slot's type. Each collector is one file with a `collect_evidence` function.

mod accepted_values;
mod aliases;
mod arguments;
mod candidates;
mod carried_uses;
mod containers;
mod control_flow;
mod docstrings;
mod duck_typing;
mod dunders;
mod evaluator;
mod expected_types;
mod function_roles;
mod generalization;
mod generics;
mod grounding;
mod identifiers;
mod interfaces;
mod kind;
mod library_labels;
mod lookups;
mod name_statistics;
mod names;
mod narrowing;
mod observed_types;
mod operands;
mod operations;
mod overrides;
mod pass_through;
mod reasons;
mod regex_groups;
mod returns;
mod samples;
mod sentinels;
mod slot_groups;
mod traced_values;
mod type_index;
mod use_constraints;
mod value;
mod variable_names;
mod vetoes;
mod widening;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

pub use candidates::Candidate;
pub use carried_uses::{UseSummaries, UseSummary};
pub use docstrings::find_documented_types;
pub use grounding::{FirstRankings, compute_source_confidence};
pub use identifiers::split_identifier;
pub use kind::EvidenceKind;
pub use library_labels::{find_slot_label, resolve_label_type};
pub use name_statistics::NameTypeStatistics;
pub use names::compute_name_similarity;
pub use observed_types::ObservationConverter;
pub use reasons::{Observations, ReasonWriter};
pub use slot_groups::{SlotGroup, SlotGroups};
pub use traced_values::TracedTypes;
pub use type_index::{ClassEntry, TypeIndex};
pub use use_constraints::UseConstraints;
pub use value::TypedValue;
pub use widening::widen_candidates;

use hintsmith_checker::Snapshot;

use crate::graph::{Graph, NodeRef, SlotId};
use crate::labels::Labels;
use crate::model::tokens::get_subject_name;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::Kind;
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

/// The order matters: a collector may use the evidence of earlier ones.
const COLLECTORS: &[fn(&InferenceContext, &mut SlotEvidence)] = &[
    dunders::collect_evidence,
    returns::collect_evidence,
    arguments::collect_evidence,
    containers::collect_evidence,
    traced_values::collect_evidence,
    expected_types::collect_evidence,
    overrides::collect_evidence,
    interfaces::collect_evidence,
    crate::frameworks::collect_evidence,
    duck_typing::collect_evidence,
    slot_groups::collect_evidence,
    docstrings::collect_evidence,
    library_labels::collect_evidence,
    narrowing::collect_evidence,
    generalization::collect_evidence,
    generics::collect_evidence,
    names::collect_evidence,
    name_statistics::collect_evidence,
    variable_names::collect_evidence,
    sentinels::collect_evidence,
    samples::collect_evidence,
    accepted_values::collect_evidence,
];

#[derive(Clone, Debug)]
pub struct Evidence {
    pub kind: EvidenceKind,
    pub ty: Type,
    /// The lowest confidence among the inferred types that this item depends on.
    pub weight: f32,
    pub node_ref: Option<NodeRef>,
}

impl Evidence {
    /// Whether it is a static fact or a distinctive name, and so depends on no estimate.
    pub fn is_direct(&self) -> bool {
        use EvidenceKind::*;
        match self.kind {
            HasMembers | LinkedMembers | DeclaredNamesake | Anything => true,
            // Only the first two structural types (weights 1 and 0.5) are likely.
            Structure | Predicted => self.weight >= 0.5,
            ClassName | PluralName | AliasName => self.weight >= 0.75,
            kind => kind.is_code_evidence() && self.weight >= 1.0,
        }
    }
}

/// The current estimate of a slot's type.
#[derive(Clone, Debug, PartialEq)]
pub struct TypeEstimate {
    pub ty: Type,
    pub confidence: f32,
    /// It has evidence other than names and name statistics.
    pub has_code_evidence: bool,
    /// A static fact or a distinctive name supports it, and not only other estimates.
    pub has_direct_evidence: bool,
}

impl TypeEstimate {
    fn into_value(self, node_ref: NodeRef) -> TypedValue {
        TypedValue { ty: self.ty, weight: self.confidence, node_ref }
    }

    pub(crate) fn from_declared(ty: Type) -> Self {
        Self { ty, confidence: 1.0, has_code_evidence: true, has_direct_evidence: true }
    }
}

pub type TypeEstimates = FxHashMap<SlotId, TypeEstimate>;

/// All evidence for one slot.
pub struct SlotEvidence<'a> {
    pub slot: SlotId,
    pub items: Vec<Evidence>,
    /// The values that must be assignable to the slot's type.
    pub inflow: Vec<TypedValue>,
    /// Each argument, assigned value and result, for explanations only.
    values: Vec<Evidence>,
    pub constraints: UseConstraints<'a>,
    /// An instance of the class that contains the slot.
    pub enclosing_class: Option<Type>,
    /// The function's body is a stub for subclasses to override.
    pub is_abstract: bool,
    /// The function always raises, and its callers rely on that.
    pub is_raising_helper: bool,
    /// The code works for any value in this slot. Set only if a test gives evidence.
    pub is_generic: bool,
    /// The union members that the code shows to occur, which every candidate must include.
    pub accepted_types: Vec<Type>,
    /// The type of this slot in the method that it overrides.
    pub parent: Option<TypeEstimate>,
    /// Types that cover only some of the slot's values.
    pub partial_types: Vec<Type>,
    /// The candidates that violate a static constraint, with the reason.
    pub rejected: Vec<(Type, &'static str)>,
}

pub struct InferenceContext<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub graph: &'a Graph<'a>,
    pub estimates: &'a TypeEstimates,
    /// The confidence of each inferred type that was in the overlay at the last checker query.
    pub overlay_confidences: &'a FxHashMap<SlotId, f32>,
    pub type_index: &'a TypeIndex,
    pub name_statistics: &'a NameTypeStatistics,
    pub labels: &'a Labels,
    pub first_rankings: &'a FirstRankings,
    pub use_summaries: &'a UseSummaries,
    pub slot_groups: &'a SlotGroups,
    pub traced_types: &'a TracedTypes,
}

impl<'a> InferenceContext<'a> {
    /// `proposals` is external evidence, such as the predictor's.
    pub fn generate_candidates(
        &self,
        slot: SlotId,
        proposals: Vec<Evidence>,
    ) -> (SlotEvidence<'a>, Vec<Candidate>) {
        let constraints = self.collect_slot_constraints(slot);
        let mut evidence = SlotEvidence {
            slot,
            items: proposals,
            inflow: Vec::new(),
            values: Vec::new(),
            constraints,
            enclosing_class: self.get_enclosing_class(slot.get_entity(self.graph.modules)),
            is_abstract: false,
            is_raising_helper: false,
            is_generic: false,
            accepted_types: Vec::new(),
            parent: None,
            partial_types: Vec::new(),
            rejected: Vec::new(),
        };
        for collect_evidence in COLLECTORS {
            collect_evidence(self, &mut evidence);
        }
        let candidates = candidates::merge_into_candidates(self, &mut evidence);
        (evidence, candidates)
    }

    /// The declared type of `slot`, or else its current estimate.
    pub(crate) fn get_estimate(&self, slot: SlotId) -> Option<TypeEstimate> {
        match slot.get_slot(self.graph.modules).annotation {
            Some(_) => {
                self.graph.get_declared_type(self.snapshot, slot).map(TypeEstimate::from_declared)
            }
            None => self.estimates.get(&slot).cloned(),
        }
    }

    /// The name of `slot`, or the function's name if `slot` is a return.
    pub fn get_subject_name(&self, slot: SlotId) -> &'a str {
        get_subject_name(&self.graph.modules[slot.file], slot.index)
    }

    /// The test file that defines `class`, if any.
    fn find_test_file(&self, class: &QualifiedName) -> Option<FileId> {
        self.snapshot
            .find_defining_file(class)
            .filter(|&file| self.graph.modules.project[file].is_test)
    }

    /// Whether `class` is defined in a test file other than `file`, which therefore cannot use it.
    fn is_test_double(&self, class: &QualifiedName, file: FileId) -> bool {
        self.find_test_file(class).is_some_and(|defining_file| defining_file != file)
    }

    fn is_declared(&self, slot: SlotId) -> bool {
        self.overlay_confidences.contains_key(&slot)
            || slot.get_slot(self.graph.modules).annotation.is_some()
    }

    /// Joins `values`. The weight is the minimum, over distinct types, of each type's best weight.
    fn join_values(&self, values: &[TypedValue]) -> Option<TypedValue> {
        let known = values.iter().filter(|value| value.ty != Type::Unknown);
        let best_first = known.sorted_by(|a, b| {
            (a.ty == Type::None).cmp(&(b.ty == Type::None)).then(b.weight.total_cmp(&a.weight))
        });
        let mut seen = FxHashSet::default();
        let representatives = best_first.filter(|value| seen.insert(&value.ty)).collect_vec();
        let ty = self.snapshot.join_types(representatives.iter().map(|value| value.ty.clone()));
        let weight = representatives.iter().map(|value| value.weight).fold(1.0, f32::min);
        Some(TypedValue { ty, weight, node_ref: representatives.first()?.node_ref })
    }
}

impl SlotEvidence<'_> {
    pub(crate) fn add_item(
        &mut self,
        kind: EvidenceKind,
        ty: Type,
        weight: f32,
        node_ref: Option<NodeRef>,
    ) {
        if ty != Type::Unknown {
            self.items.push(Evidence { kind, ty, weight, node_ref });
        }
    }

    fn add_value(&mut self, kind: EvidenceKind, value: TypedValue) {
        self.add_item(kind, value.ty, value.weight, Some(value.node_ref));
    }

    /// Adds `values` to `inflow`, and as evidence both joined and singly, in case one is wrong.
    pub(crate) fn add_inflow(
        &mut self,
        context: &InferenceContext,
        kind: EvidenceKind,
        values: Vec<TypedValue>,
    ) {
        if let Some(joined) = context.join_values(&values) {
            let is_only_none_known =
                joined.ty == Type::None && values.iter().any(|value| !value.ty.is_fully_known());
            let parts =
                values.iter().map(|value| (context.snapshot.join_types([value.ty.clone()]), value));
            for (ty, value) in parts
                .filter(|(ty, _)| {
                    ty.exclude_none() != joined.ty.exclude_none() && *ty != Type::None
                })
                .unique_by(|(ty, _)| ty.clone())
                .take(5)
            {
                self.add_item(EvidenceKind::OneOfValues, ty, value.weight, Some(value.node_ref));
            }
            let observed = Type::new_union(
                values.iter().map(|value| value.ty.filter_members(|ty| !ty.is_dynamic())),
            );
            if observed.exclude_none() != joined.ty.exclude_none()
                && observed.is_fully_known()
                && observed.exclude_none().get_members().len() <= 3
            {
                self.add_value(EvidenceKind::AllValues, TypedValue { ty: observed, ..joined });
            }
            // Only declared literal types count: string literals at a few calls imply no limit.
            let named = values.iter().filter(|value| {
                matches!(
                    context.graph.get_node(value.node_ref).kind(),
                    Kind::Identifier | Kind::Attribute | Kind::Call | Kind::None
                )
            });
            let exact =
                Type::new_union(named.map(|value| context.graph.get_type(value.node_ref).clone()));
            let is_short_string = |ty: &Type| matches!(ty, Type::Literal(text, class) if class.get_path() == "str" && text.len() < 24);
            if exact.is_fully_known()
                && exact.count_names() <= 6
                && exact.contains(&|part| {
                    part.get_members().iter().filter(|ty| is_short_string(ty)).count() > 1
                })
            {
                self.add_item(EvidenceKind::Literals, exact, joined.weight, Some(joined.node_ref));
            }
            if !is_only_none_known {
                self.add_item(kind, joined.ty, joined.weight, Some(joined.node_ref));
            }
        }
        self.record_values(kind, &values);
        self.inflow.extend(values);
    }

    fn record_values(&mut self, kind: EvidenceKind, values: &[TypedValue]) {
        self.values.extend(values.iter().map(|TypedValue { ty, weight, node_ref }| Evidence {
            kind,
            ty: ty.clone(),
            weight: *weight,
            node_ref: Some(*node_ref),
        }));
    }

    pub(crate) fn iter_supporting(&self, candidate: &Candidate) -> impl Iterator<Item = &Evidence> {
        candidate.evidence_indices.iter().map(|&index| &self.items[index])
    }

    /// The fraction of `inflow` that has an `Unknown` union member.
    pub(crate) fn compute_unknown_fraction(&self) -> f32 {
        let unknown = self
            .inflow
            .iter()
            .filter(|value| value.ty.get_members().contains(&Type::Unknown))
            .count();
        unknown as f32 / self.inflow.len().max(1) as f32
    }
}

//! The features of one candidate type.

use super::{CandidateView, encode_count, encode_flag, encode_weight};
use crate::evidence::{
    Evidence, EvidenceKind, TypeEstimate, compute_name_similarity, compute_source_confidence,
    split_identifier,
};
use hintsmith_python::types::{ClassLookup, Origin, QualifiedName, Type};

type CandidateFeature = (&'static str, fn(&CandidateView) -> f32);

pub(super) const CANDIDATE_FEATURES: &[CandidateFeature] = &[
    ("optional", |view| {
        encode_flag(view.candidate.ty.is_optional() && view.candidate.ty != Type::None)
    }),
    ("none", |view| encode_flag(view.candidate.ty == Type::None)),
    ("any", |view| encode_flag(*view.base_type == Type::Any)),
    ("never", |view| encode_flag(view.candidate.ty == Type::Never)),
    ("self", |view| encode_flag(*view.base_type == Type::SelfType)),
    ("own class", |view| {
        encode_flag(
            view.base_type.get_name().is_some()
                && view.evidence.enclosing_class.as_ref().and_then(Type::get_name)
                    == view.base_type.get_name(),
        )
    }),
    ("type variable", |view| {
        encode_flag(view.base_type.contains(&|ty| matches!(ty, Type::Variable(_))))
    }),
    ("literal", |view| encode_flag(view.base_type.contains(&|ty| matches!(ty, Type::Literal(..))))),
    ("alternatives", |view| encode_count(view.base_type.get_members().len() - 1) * 2.0),
    ("size", |view| encode_count(view.base_type.count_names() - 1)),
    ("holds any", |view| {
        encode_flag(view.base_type.get_arguments().iter().any(|ty| ty.contains(&Type::is_dynamic)))
    }),
    ("holds a union", |view| {
        encode_flag(
            view.base_type
                .get_arguments()
                .iter()
                .any(|ty| ty.contains(&|part| part.get_members().len() > 1)),
        )
    }),
    ("holds str", |view| {
        encode_flag(
            view.base_type.get_arguments().last().is_some_and(|ty| ty.is_class("builtins:str")),
        )
    }),
    ("variadic", |view| encode_flag(view.base_type.get_arguments().contains(&Type::Ellipsis))),
    ("incomplete", |view| encode_flag(view.candidate.is_incomplete)),
    ("alias", |view| encode_flag(view.alias.is_some())),
    ("alias in file", |view| encode_flag(view.alias.is_some_and(|name| view.is_in_file(name)))),
    // The built-in model is trained without dependencies, so their classes share this feature.
    ("project class", |view| {
        encode_flag(
            view.class.is_some_and(|(_, info)| {
                matches!(info.origin, Origin::Project | Origin::Dependency)
            }),
        )
    }),
    ("protocol", |view| encode_flag(view.class.is_some_and(|(_, info)| info.is_protocol))),
    ("private class", |view| {
        encode_flag(view.class.is_some_and(|(name, _)| name.get_last_name().starts_with('_')))
    }),
    ("class in file", |view| {
        encode_flag(view.class.is_some_and(|(name, _)| view.is_in_file(name)))
    }),
    ("class in files", |view| encode_count(view.class_entry.map_or(0, |entry| entry.file_count))),
    ("class has subclasses", |view| {
        encode_count(view.class_entry.map_or(0, |entry| entry.subclass_count))
    }),
    ("class has bases", |view| encode_count(view.class.map_or(0, |(_, info)| info.mro.len() - 1))),
    ("class named alike", |view| {
        view.class.map_or(0.0, |(name, _)| {
            let name_words = &view.slot_view.name_words;
            match view.class_entry {
                Some(entry) => compute_name_similarity(name_words, &entry.words),
                None => {
                    compute_name_similarity(name_words, &split_identifier(name.get_last_name()))
                }
            }
        })
    }),
    ("covers inflow", |view| view.candidate.inflow_coverage.unwrap_or(0.0)),
    ("misses inflow", |view| view.candidate.inflow_coverage.map_or(0.0, encode_shortfall)),
    ("has members", |view| view.candidate.member_coverage.unwrap_or(0.0)),
    ("lacks members", |view| view.candidate.member_coverage.map_or(0.0, encode_shortfall)),
    ("fits destinations", |view| view.candidate.destination_coverage.unwrap_or(0.0)),
    ("misfits destinations", |view| {
        view.candidate.destination_coverage.map_or(0.0, encode_shortfall)
    }),
    ("excludes a tested class", |view| {
        encode_flag(
            view.evidence
                .constraints
                .tested_classes
                .iter()
                .any(|(class, _)| !view.context.snapshot.is_assignable(class, view.base_type)),
        )
    }),
    ("equals inflow", |view| {
        view.evidence.inflow.iter().filter(|value| value.ty == *view.base_type).count() as f32
            / view.evidence.inflow.len().max(1) as f32
    }),
    ("breaks with the parent", |view| {
        let is_constrained = |_: &&TypeEstimate| {
            view.slot_view.function.is_some_and(|function| !function.is_constructor())
        };
        let is_incompatible = |parent: &&TypeEstimate| match view.slot_view.slot.is_return() {
            true => !view.context.snapshot.is_assignable(&view.candidate.ty, &parent.ty),
            false => !view.context.snapshot.is_assignable(&parent.ty, &view.candidate.ty),
        };
        view.evidence
            .parent
            .as_ref()
            .filter(is_constrained)
            .filter(is_incompatible)
            .map_or(0.0, |parent| parent.confidence)
    }),
    ("misses the surest value", |view| {
        let missed = view.evidence.inflow.iter().filter(|value| {
            value.ty.count_names() == 1
                && !view.context.snapshot.is_assignable(&value.ty, &view.candidate.ty)
        });
        missed
            .filter(|_| *view.base_type != Type::SelfType)
            .map(|value| value.weight)
            .fold(0.0, f32::max)
    }),
    ("none would misfit", |view| {
        let destinations = view.evidence.constraints.expected_types.iter().filter(|item| {
            matches!(item.kind, EvidenceKind::PassedToDeclared | EvidenceKind::PassedOn)
        });
        destinations
            .filter(|item| view.candidate.ty.is_optional() && !item.ty.is_optional())
            .map(|item| item.weight)
            .fold(0.0, f32::max)
    }),
    ("prediction", |view| encode_log_probability(view.prediction)),
    ("predicted probability", |view| view.prediction.min(0.0).exp()),
    ("clues", |view| encode_count(view.candidate.evidence_indices.len())),
    ("support", |view| encode_weight(view.support)),
    ("share of best support", |view| view.support / view.slot_view.best_support.max(0.01)),
    ("is all that flows in", |view| {
        let inflow = view.evidence.inflow.iter().filter(|value| value.ty != Type::None);
        let weights = inflow.map(|value| {
            if value.ty.exclude_none() == *view.base_type && value.ty.is_fully_known() {
                value.weight
            } else {
                0.0
            }
        });
        weights.reduce(f32::min).unwrap_or(0.0)
    }),
    ("certain support", |view| {
        encode_flag(
            view.iter_evidence().any(|item| item.kind.is_observation() && item.weight >= 1.0),
        )
    }),
    ("support for its head", |view| {
        view.compute_competing_support(|item| {
            item.ty.get_name().is_some() && item.ty.get_name() == view.base_type.get_name()
        })
    }),
    ("support for its parts", |view| {
        view.compute_competing_support(|item| view.base_type.get_members().contains(&item.ty))
    }),
    ("support for a union with it", |view| {
        view.compute_competing_support(|item| item.ty.get_members().contains(view.base_type))
    }),
    ("usual in the project", |view| view.prevalence[0]),
    ("head usual in the project", |view| view.prevalence[1]),
    ("predicted optionality", |view| {
        let probability = view.slot_view.prediction.optional_probability;
        if view.candidate.ty.is_optional() { probability } else { 1.0 - probability }
    }),
    ("linked prediction", |view| view.group_predictions[0].map_or(0.0, encode_log_probability)),
    ("linked probability", |view| {
        view.group_predictions[0].map_or(0.0, |value| value.min(0.0).exp())
    }),
    ("namesake prediction", |view| view.group_predictions[1].map_or(0.0, encode_log_probability)),
    ("namesake probability", |view| {
        view.group_predictions[1].map_or(0.0, |value| value.min(0.0).exp())
    }),
    ("has linked members", |view| view.group_coverages[0].unwrap_or(0.0)),
    ("lacks linked members", |view| view.group_coverages[0].map_or(0.0, encode_shortfall)),
    ("has namesake members", |view| view.group_coverages[1].unwrap_or(0.0)),
    ("lacks namesake members", |view| view.group_coverages[1].map_or(0.0, |share| 1.0 - share)),
    ("first confidence", |view| {
        view.context.first_rankings.get_confidence(view.evidence.slot, view.base_type)
    }),
    ("source confidence", |view| compute_source_confidence(view.iter_evidence())),
    ("misses a known value", |view| {
        let mut known = view.evidence.inflow.iter().filter(|value| value.weight >= 1.0);
        encode_flag(
            known.any(|value| !view.context.snapshot.is_assignable(&value.ty, &view.candidate.ty)),
        )
    }),
    ("direct support", |view| {
        encode_count(view.iter_evidence().filter(|item| item.is_direct()).count())
    }),
    ("supported only by tests", |view| {
        let project = view.context.graph.modules.project;
        let observations = view.iter_evidence().filter(|item| item.kind.is_observation());
        let is_in_test = observations
            .map(|item| item.node_ref.is_some_and(|node_ref| project[node_ref.file].is_test));
        encode_flag(!project[view.evidence.slot.file].is_test && is_in_test.min() == Some(true))
    }),
    ("standard library class", |view| {
        encode_flag(view.class.is_some_and(|(_, info)| info.origin == Origin::StandardLibrary))
    }),
    ("class argument", |view| {
        encode_flag(view.class.is_some_and(|(name, _)| view.base_type.get_name() != Some(name)))
    }),
    ("class members", |view| {
        encode_count(view.class.map_or(0, |(_, info)| info.members.len())) / 2.0
    }),
    ("differs from the docstring", |view| {
        let is_documented = |item: &Evidence| item.kind == EvidenceKind::Documented;
        encode_flag(
            view.evidence.items.iter().any(is_documented)
                && !view.iter_evidence().any(is_documented),
        )
    }),
];

fn encode_log_probability(value: f32) -> f32 {
    (value / 5.0).clamp(-3.0, 0.5)
}

/// Jumps to at least 0.5 as soon as `fraction` is below 1, since any mismatch is significant.
fn encode_shortfall(fraction: f32) -> f32 {
    if fraction < 0.999 { 1.5 - fraction } else { 0.0 }
}

impl CandidateView<'_> {
    pub(super) fn iter_evidence(&self) -> impl Iterator<Item = &Evidence> {
        self.evidence.iter_supporting(self.candidate)
    }

    /// The log of the total weight of the matching observations that support other candidates.
    fn compute_competing_support(&self, is_match: impl Fn(&Evidence) -> bool) -> f32 {
        let competing = self.evidence.items.iter().enumerate().filter(|(index, item)| {
            item.kind.is_observation()
                && is_match(item)
                && !self.candidate.evidence_indices.contains(index)
        });
        encode_weight(competing.map(|(_, item)| item.weight).sum())
    }

    fn is_in_file(&self, name: &QualifiedName) -> bool {
        self.context.type_index.is_in_file(self.evidence.slot.file, name)
    }
}

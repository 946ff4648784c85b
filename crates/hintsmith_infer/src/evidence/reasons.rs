//! Explains a ranked type to a reader. This runs only for reported types, and never affects ranking.

mod declarations;
mod snippet;
mod uses;
mod values;

use itertools::Itertools;

use super::accepted_values::has_empty_fallback;
use super::{Evidence, EvidenceKind, InferenceContext, SlotEvidence};
use crate::graph::{NodeRef, SlotId};
use hintsmith_python::syntax::{Kind, Node};
use hintsmith_python::types::{ClassLookup, Type};
use snippet::{format_code, quote_node};

/// What ranking found out about a slot. All of its candidates share it.
#[derive(Debug, Default)]
pub struct Observations {
    items: Vec<Evidence>,
    values: Vec<Evidence>,
    /// The first use of each attribute or special method.
    members: Vec<(Box<str>, NodeRef)>,
    /// The classes, and `None`, that the value is tested for.
    tests: Vec<(Type, NodeRef)>,
}

impl Observations {
    pub(crate) fn new(context: &InferenceContext, evidence: SlotEvidence) -> Self {
        let SlotEvidence { slot, mut items, values, constraints, .. } = evidence;
        items.retain(|item| !context.is_traced(slot, item));
        let is_none_test = |&&node_ref: &&NodeRef| {
            let test = context.graph.get_node(node_ref).parent();
            test.kind() == Kind::ComparisonOperator
                && test.children().any(|operand| operand.kind() == Kind::None)
        };
        let none_test =
            constraints.is_compared_to_none.then(|| constraints.uses.iter().find(is_none_test));
        let fallback = (constraints.uses.iter())
            .find(|&&node_ref| has_empty_fallback(context.graph.get_node(node_ref)));
        let mut tests = constraints.tested_classes;
        tests.extend(none_test.flatten().or(fallback).map(|&node_ref| (Type::None, node_ref)));
        let members = constraints.members.iter().map(|&(name, node_ref)| (name.into(), node_ref));
        Self { items, values, members: members.collect(), tests }
    }
}

/// How far a reason convinces a reader, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    /// No other reason is needed.
    Conclusive,
    /// The code or an existing annotation states the type.
    Fact,
    /// The code uses the value in a way that suits the type.
    Usage,
    /// A value of an inferred type flows in.
    InferredValue,
    /// A similar name, an annotation of the same name elsewhere, or a use that suits many types.
    Hint,
    /// It depends on the inferred type of another slot, or says little.
    Weak,
}

pub struct Reason {
    /// Plain text with CommonMark code spans.
    pub text: String,
    pub node_ref: Option<NodeRef>,
    kind: EvidenceKind,
    strength: Strength,
    /// The union members that it accounts for.
    members: Vec<Type>,
}

/// Writes the reasons for one type in one slot.
pub struct ReasonWriter<'a> {
    pub context: &'a InferenceContext<'a>,
    pub slot: SlotId,
    pub ty: &'a Type,
    /// The text of `ty`, whose notation the reasons follow.
    pub annotation: &'a str,
    pub observations: &'a Observations,
}

impl ReasonWriter<'_> {
    /// The best reason for each union member, and then others up to a total of `max_count`.
    pub fn list_reasons(&self, max_count: usize) -> Vec<Reason> {
        let (members, mut remaining) = self.collect_reasons();
        // `Any` in another slot is no reason for `Any` in this one.
        remaining.retain(|reason| reason.strength != Strength::Weak || !self.ty.is_dynamic());
        let project = self.context.graph.modules.project;
        remaining.sort_by_key(|reason| {
            let is_in_test = reason.node_ref.is_some_and(|node_ref| project[node_ref.file].is_test);
            (reason.strength, is_in_test && !project[self.slot.file].is_test)
        });
        let (mut chosen, mut unexplained) = (Vec::<Reason>::new(), Vec::new());
        for member in members {
            let is_relevant = |reason: &Reason| reason.members.contains(&member);
            if !chosen.iter().any(is_relevant) {
                match remaining.iter().position(is_relevant) {
                    Some(index) => chosen.push(remaining.remove(index)),
                    None => unexplained.push(member),
                }
            }
        }
        // The returned values determine a return type, so reasons from callers are omitted.
        let is_sufficient = |reason: &Reason| {
            reason.strength == Strength::Conclusive
                || (reason.strength == Strength::Fact && self.is_return())
        };
        if !chosen.iter().all(is_sufficient) {
            let has_fact = chosen.iter().any(|reason| reason.strength == Strength::Fact);
            let weakest = if has_fact { Strength::Usage } else { Strength::Hint };
            let get_line = |reason: &Reason| {
                reason.node_ref.map(|node_ref| (node_ref.file, self.get_node(node_ref).get_line()))
            };
            for reason in remaining.into_iter().filter(|reason| reason.strength <= weakest) {
                let is_repeated = chosen.iter().any(|other| {
                    other.kind == reason.kind
                        || other.text == reason.text
                        || (other.node_ref.is_some() && get_line(other) == get_line(&reason))
                });
                if !is_repeated && chosen.len() < max_count {
                    chosen.push(reason);
                }
            }
        }
        chosen.sort_by_key(|reason| reason.strength);
        chosen.extend(self.describe_unexplained(unexplained, chosen.is_empty()));
        chosen
    }

    /// The union members to account for, and every reason for one of them.
    fn collect_reasons(&self) -> (Vec<Type>, Vec<Reason>) {
        let values = &self.observations.values;
        let describe_values = |ty: &Type| {
            values.iter().filter_map(|value| self.describe_value(value, ty)).collect_vec()
        };
        let is_generator = values.iter().any(|value| value.kind == EvidenceKind::Yielded);
        if let Some(element) = self.ty.get_arguments().first().filter(|_| is_generator) {
            let mut reasons = describe_values(element);
            reasons.extend(self.describe_traced_values(element));
            if !reasons.is_empty() {
                return (element.get_members().to_vec(), reasons);
            }
        }
        let items = &self.observations.items;
        let mut reasons =
            items.iter().filter_map(|item| self.describe_declaration(item)).collect_vec();

        if reasons.iter().any(|reason| reason.strength == Strength::Conclusive) {
            return (self.ty.get_members().to_vec(), reasons);
        }
        reasons.extend(if is_generator { Vec::new() } else { describe_values(self.ty) });
        reasons.extend(self.describe_traced_values(self.ty));
        reasons.extend(items.iter().filter_map(|item| self.describe_use(item)));
        reasons.extend(self.describe_tests().chain(self.describe_member_uses()));
        // The order of the kinds puts the most direct first among reasons of equal strength.
        reasons.sort_by_key(|reason| reason.kind);
        (self.ty.get_members().to_vec(), reasons)
    }

    /// States plainly that no code supports `members`.
    fn describe_unexplained(&self, members: Vec<Type>, is_whole_type: bool) -> Option<Reason> {
        let ty =
            Some(&members).filter(|members| !members.is_empty()).cloned().map(Type::new_union)?;
        let alias = self.context.type_index.get_alias(&self.ty.strip_optional());
        let mut values = self.observations.values.iter();
        let unknown = values.find(|value| value.ty.get_members().contains(&Type::Unknown));
        let (text, node_ref) = match (alias, unknown.and_then(|value| value.node_ref)) {
            // Without observations, the type is the language model's.
            _ if self.observations.items.is_empty() => return None,
            _ if is_top_type(&ty) => ("no narrower type is evident".into(), None),
            (Some(alias), _) if !is_whole_type && !ty.is_optional() => {
                let alias = format_code(alias.get_last_name());
                (format!("the project's alias {alias} includes {}", self.quote_type(&ty)), None)
            }
            _ if !is_whole_type => {
                (format!("{} is inferred without direct evidence", self.quote_type(&ty)), None)
            }
            (_, Some(node_ref)) if self.is_return() => {
                let code = quote_node(self.get_node(node_ref));
                (
                    format!("inferred from names alone: the type of {code} is not known"),
                    Some(node_ref),
                )
            }
            _ => ("inferred from the name alone".into(), None),
        };
        Some(Reason {
            text,
            node_ref,
            kind: EvidenceKind::Predicted,
            strength: Strength::Weak,
            members,
        })
    }

    /// `None` if `item` accounts for no member. Names the label that `item` depends on.
    fn build_reason(
        &self,
        item: &Evidence,
        strength: Strength,
        members: Vec<Type>,
        mut text: String,
    ) -> Option<Reason> {
        if let Some(label) = self.context.find_evidence_label(item, self.slot) {
            text += &format!(", by the label of {}", format_code(&label.name));
        }
        let (node_ref, kind) = (item.node_ref, item.kind);
        (!members.is_empty()).then_some(Reason { text, node_ref, kind, strength, members })
    }

    /// Whether a value of type `source` is an instance of the union member `member`.
    fn is_instance(&self, source: &Type, member: &Type) -> bool {
        let resolve_type = |ty: &Type| match ty {
            Type::SelfType => {
                let entity = self.slot.get_entity(self.context.graph.modules);
                self.context.get_enclosing_class(entity).unwrap_or_default()
            }
            _ => ty.widen_literals(),
        };
        source == member
            || (!source.is_dynamic()
                && !matches!(member, Type::Variable(_))
                && !matches!(source, Type::Variable(_) | Type::Never)
                && self
                    .context
                    .snapshot
                    .is_assignable(&resolve_type(source), &resolve_type(member)))
    }

    /// The members of the explained type that have a member of `source` as an instance.
    fn find_members(&self, source: &Type) -> Vec<Type> {
        let is_matched = |member: &&Type| {
            source.get_members().iter().any(|part| {
                part == *member || (!is_top_type(member) && self.is_instance(part, member))
            })
        };
        self.ty.get_members().iter().filter(is_matched).cloned().collect()
    }

    fn format_type(&self, ty: &Type) -> String {
        match ty == self.ty {
            true => self.annotation.trim_matches(['"', '\'']).to_owned(),
            false => ty.format_like(self.annotation),
        }
    }

    fn quote_type(&self, ty: &Type) -> String {
        format_code(&self.format_type(ty))
    }

    fn get_node(&self, node_ref: NodeRef) -> Node<'_> {
        self.context.graph.get_node(node_ref)
    }

    /// What callers do with a result matters less than the value that is returned.
    fn get_usage_strength(&self) -> Strength {
        if self.is_return() { Strength::Hint } else { Strength::Usage }
    }

    fn is_return(&self) -> bool {
        self.slot.get_slot(self.context.graph.modules).is_return()
    }
}

fn is_top_type(ty: &Type) -> bool {
    ty.is_dynamic() || ty.is_class("builtins:object")
}

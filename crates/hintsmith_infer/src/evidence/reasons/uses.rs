//! Reasons from what the code does with a value: destinations, operations, tests and members.

use itertools::Itertools;

use super::snippet::{format_code, quote_node};
use super::{Reason, ReasonWriter, Strength};
use crate::evidence::{Evidence, EvidenceKind};
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, Type};

const MAX_LISTED_ATTRIBUTES: usize = 3;

impl ReasonWriter<'_> {
    pub(super) fn describe_use(&self, item: &Evidence) -> Option<Reason> {
        use EvidenceKind as Kind;
        let node = self.get_node(item.node_ref?);
        // A destination that accepts `None` does not show that `None` occurs.
        let list_members = || self.find_members(&item.ty.exclude_none());
        let (members, is_declared) = match item.kind {
            Kind::PassedToDeclared
            | Kind::Carried
            | Kind::StoredIn
            | Kind::ReturnedAs
            | Kind::Forwarded => (list_members(), item.weight >= 1.0),
            Kind::Alternative | Kind::Compared | Kind::Rebound => {
                (list_members(), self.is_known_statically(item))
            }
            Kind::Operand | Kind::Required | Kind::Callback | Kind::Contents => {
                (list_members(), item.weight >= 1.0)
            }
            Kind::PassedOn | Kind::ParsedOptions | Kind::ElementUse => (list_members(), false),
            _ => return None,
        };
        if members.is_empty() {
            return None;
        }
        let choose = |declared, inferred| if is_declared { declared } else { inferred };
        let (code, ty) = (quote_node(node), self.quote_type(&item.ty));
        let subject = self.get_implicit_subject();
        let text = match item.kind {
            Kind::PassedToDeclared | Kind::Carried | Kind::PassedOn | Kind::Forwarded => {
                let callee = node.get_receiving_call()?.field(Field::Function)?;
                let accepted = item.ty.filter_members(|part| !self.find_members(part).is_empty());
                let (callee, accepted) = (quote_node(callee), self.quote_type(&accepted));
                let verb = choose("accepts", "is inferred to accept");
                format!("{}passed to {callee}, which {verb} {accepted}", self.format_subject(node))
            }
            Kind::StoredIn => {
                let target = quote_node(node.parent().field(Field::Left)?);
                let verb = choose("declared", "inferred");
                format!("{}stored in {target}, {verb} as {ty}", self.format_subject(node))
            }
            Kind::ReturnedAs => {
                let module = &self.context.graph.modules[item.node_ref?.file];
                let function = &module.functions[module.find_enclosing_function(node)?];
                let (name, verb) = (format_code(function.name), choose("declared", "inferred"));
                format!("{}returned by {name}, {verb} to return {ty}", self.format_subject(node))
            }
            Kind::Alternative => {
                format!("{subject}an alternative to {}", self.format_value(item, node))
            }
            Kind::Compared => format!("{subject}compared with {}", self.format_value(item, node)),
            Kind::Rebound => format!("reassigned {}", self.format_value(item, node)),
            Kind::Operand => format!("{subject}used in {}", quote_node(find_operation(node))),
            Kind::Required => format!("must pass {code}"),
            Kind::Callback => {
                let verb = if self.is_return() { "return" } else { "take" };
                format!(
                    "{code} is a callback that is {} to {verb} {ty}",
                    choose("declared", "inferred")
                )
            }
            Kind::Contents => {
                let statement = quote_node(node.get_statement()?);
                format!("inferred as {} from {statement}", self.quote_type(&item.ty.exclude_none()))
            }
            Kind::ParsedOptions => format!("{code} is named like a command-line option"),
            _ if self.slot.get_slot(self.context.graph.modules).is_starred() => {
                format!("inferred from the uses of {code}")
            }
            _ => return None,
        };
        let strength = match item.kind {
            Kind::Required => Strength::Fact,
            Kind::Contents | Kind::ParsedOptions => Strength::Usage,
            _ if is_declared => self.get_usage_strength(),
            _ => Strength::Weak,
        };
        self.build_reason(item, strength, members, text)
    }

    fn get_implicit_subject(&self) -> &'static str {
        if self.is_return() { "its result is " } else { "" }
    }

    /// Quotes `node`, unless it is the slot's own name.
    fn format_subject(&self, node: Node) -> String {
        let name = self.context.get_subject_name(self.slot);
        match node.get_last_name() == name {
            true => self.get_implicit_subject().into(),
            false => format!("{} is ", quote_node(node)),
        }
    }

    pub(super) fn describe_tests(&self) -> impl Iterator<Item = Reason> {
        self.observations.tests.iter().filter_map(|(ty, node_ref)| {
            let mut ancestors = self.get_node(*node_ref).ancestors();
            let test = ancestors.find(|node| {
                matches!(
                    node.kind(),
                    Kind::Call
                        | Kind::ComparisonOperator
                        | Kind::BooleanOperator
                        | Kind::CaseClause
                )
            })?;
            let text = format!("{}tested with {}", self.get_implicit_subject(), quote_node(test));
            self.build_usage_reason(EvidenceKind::Tested, *node_ref, self.find_members(ty), text)
        })
    }

    /// For each union member, the accessed attributes that it has, or else one operation.
    pub(super) fn describe_member_uses(&self) -> impl Iterator<Item = Reason> {
        let is_starred = self.slot.get_slot(self.context.graph.modules).is_starred();
        let classes = self.ty.get_members().iter().filter(move |member| {
            !is_starred && member.get_name().is_some() && !member.is_class("builtins:object")
        });
        classes.filter_map(|member| {
            let supported = self.observations.members.iter().filter(|(name, _)| {
                !matches!(&**name, "__eq__" | "__class__" | "__doc__")
                    && self.context.snapshot.has_member(member, name) == Some(true)
            });
            let (attributes, operations): (Vec<_>, Vec<_>) = supported
                .partition(|(_, node_ref)| self.get_node(*node_ref).kind() == Kind::Attribute);
            let &&(_, node_ref) = attributes.first().or(operations.first())?;
            let names = attributes.iter().take(MAX_LISTED_ATTRIBUTES);
            let names = names.map(|(name, _)| format_code(&format!(".{name}"))).join(", ");
            let text = match attributes.is_empty() {
                true => format!(
                    "{}used in {}",
                    self.get_implicit_subject(),
                    quote_node(self.get_node(node_ref))
                ),
                false => {
                    let subject = if self.is_return() { "callers need" } else { "needs" };
                    format!("{subject} {names}, which {} has", self.quote_type(member))
                }
            };
            let kind = EvidenceKind::HasMembers;
            let reason = self.build_usage_reason(kind, node_ref, vec![member.clone()], text)?;
            // Many types support any one operation.
            let strength = match attributes.is_empty() {
                true if self.is_return() => Strength::Weak,
                true => Strength::Hint,
                false => reason.strength,
            };
            Some(Reason { strength, ..reason })
        })
    }

    fn build_usage_reason(
        &self,
        kind: EvidenceKind,
        node_ref: NodeRef,
        members: Vec<Type>,
        text: String,
    ) -> Option<Reason> {
        let (node_ref, strength) = (Some(node_ref), self.get_usage_strength());
        (!members.is_empty()).then_some(Reason { text, node_ref, kind, strength, members })
    }
}

/// The expression or statement that has `operand` as an operand.
fn find_operation(operand: Node) -> Node {
    let mut ancestors = operand.ancestors().skip(1);
    let operation = ancestors.find(|node| !matches!(node.kind(), Kind::ArgumentList | Kind::Slice));
    operation.unwrap_or(operand)
}

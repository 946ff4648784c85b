//! Reasons from the values that flow into a slot: arguments, defaults, assignments and results.

use itertools::Itertools;

use super::snippet::{format_code, quote_node};
use super::{Reason, ReasonWriter, Strength, is_top_type};
use crate::evidence::{Evidence, EvidenceKind};
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Kind, Node, SlotKind};
use hintsmith_python::types::Type;

const MAX_TRACED_NAMES: usize = 3;

impl ReasonWriter<'_> {
    /// `None` unless `target` accepts all that is known of `value`.
    pub(super) fn describe_value(&self, value: &Evidence, target: &Type) -> Option<Reason> {
        let (node_ref, known) = (value.node_ref?, exclude_dynamic(&value.ty));
        let (node, targets) = (self.get_node(node_ref), target.get_members());
        let mut members = Vec::new();
        for source in known.get_members() {
            let accepting = targets.iter().filter(|member| self.is_instance(source, member));
            let accepting = accepting.cloned().collect_vec();
            // `True` is an `int` too, but accounts only for the `bool` of `bool | int`.
            match accepting.contains(source) {
                true => members.push(source.clone()),
                false if accepting.is_empty() => return None,
                false => members.extend(accepting),
            }
        }
        let slot = self.slot.get_slot(self.context.graph.modules);
        let is_default = node_ref.file == self.slot.file && slot.value == Some(node.id);
        let (kind, verb) = match value.kind {
            EvidenceKind::Returned if node.kind() == Kind::FunctionDefinition => {
                return self.describe_implicit_none(value, node);
            }
            EvidenceKind::Argument if is_default => (EvidenceKind::Default, "defaults to"),
            EvidenceKind::Argument => (value.kind, "called with"),
            EvidenceKind::ArgumentByName => (value.kind, "a method of this name is called with"),
            EvidenceKind::Returned => (value.kind, "returns"),
            EvidenceKind::Yielded if node.kind() == Kind::Yield => (value.kind, "has a bare"),
            EvidenceKind::Yielded if is_delegated(node) => (value.kind, "yields from"),
            EvidenceKind::Yielded => (value.kind, "yields"),
            _ => (value.kind, "assigned"),
        };
        let strength = match self.is_known_statically(value) {
            _ if is_top_type(target) => return None,
            // `[]` says nothing about the elements.
            _ if !known.is_fully_known() && target.is_fully_known() => Strength::Weak,
            true if kind != EvidenceKind::ArgumentByName => Strength::Fact,
            _ => Strength::InferredValue,
        };
        let text = format!("{verb} {}", self.format_value(value, node));
        self.build_reason(&Evidence { kind, ..value.clone() }, strength, members, text)
    }

    /// The traced types that `target` accepts, which are all of them unless it is vetoed.
    pub(super) fn describe_traced_values(&self, target: &Type) -> Option<Reason> {
        let traced = self.context.traced_types.get_types(self.slot);
        let is_seen = |member: &&Type| traced.iter().any(|ty| self.is_instance(ty, member));
        let members = target.get_members().iter().filter(is_seen).cloned().collect_vec();
        let (kind, verb) = match self.slot.get_slot(self.context.graph.modules).kind {
            SlotKind::Parameter { .. } => (EvidenceKind::Argument, "passed"),
            _ if self.context.is_generator(self.slot) => (EvidenceKind::Yielded, "yielded"),
            SlotKind::Return { .. } => (EvidenceKind::Returned, "returned"),
            SlotKind::Variable { .. } => (EvidenceKind::Assigned, "stored"),
        };
        let mut names = traced.iter().map(|ty| self.quote_type(&ty.replace_unknown_with_any()));
        let mut list = names.by_ref().take(MAX_TRACED_NAMES).join(", ");
        if names.len() > 0 {
            list += &format!(" and {} more", names.len());
        }
        let text = format!("the traced run {verb} {list}");
        let strength = Strength::InferredValue;
        (!members.is_empty()).then_some(Reason { text, node_ref: None, kind, strength, members })
    }

    fn describe_implicit_none(&self, value: &Evidence, function: Node) -> Option<Reason> {
        let bare = function.iter_returns().find(|statement| statement.get_first_child().is_none());
        let (node, text) = match bare {
            Some(statement) => (statement, "a bare `return` gives `None`"),
            None => (function.iter_body().last()?, "can reach its end, which returns `None`"),
        };
        let item = Evidence { node_ref: Some(NodeRef::new(self.slot.file, node)), ..value.clone() };
        self.build_reason(&item, Strength::Fact, vec![Type::None], text.into())
    }

    /// Whether the checker knows the type of `value` without any generated annotation.
    pub(super) fn is_known_statically(&self, value: &Evidence) -> bool {
        let Some(node_ref) = value.node_ref else { return false };
        let baseline = exclude_dynamic(self.context.graph.get_baseline_type(node_ref));
        is_literal(self.get_node(node_ref))
            || (value.weight >= 1.0
                && !value.ty.get_members().iter().any(Type::is_dynamic)
                && baseline != Type::Never
                && (baseline.is_fully_known() || !value.ty.is_fully_known()))
    }

    /// The expression `node` with the type of `value`, unless the expression shows its type.
    pub(super) fn format_value(&self, value: &Evidence, node: Node) -> String {
        let (code, mut known) = (quote_node(node), exclude_dynamic(&value.ty));
        let is_constructor = node.kind() == Kind::Call
            && known.get_arguments().is_empty()
            && known.get_name().is_some_and(|name| name.get_last_name() == node.get_last_name());
        let is_verbatim = code == format_code(node.text());
        let is_receiver = node.text() == "self" && self.is_return();
        if (is_literal(node) && is_verbatim)
            || is_constructor
            || is_receiver
            || node.is_empty_container()
        {
            return code;
        }
        if known == Type::None && node.kind() == Kind::Call && *self.ty != Type::None {
            return format!("{code}, which can be `None`");
        }
        let has_literals = self.ty.contains(&|part| matches!(part, Type::Literal(..)));
        if let Some(node_ref) = value.node_ref.filter(|_| has_literals) {
            let exact = self.context.graph.get_type(node_ref);
            known = if exact.widen_literals() == known { exact.clone() } else { known };
        }
        let (ty, is_static) = (self.quote_type(&known), self.is_known_statically(value));
        let is_name = matches!(node.kind(), Kind::Identifier | Kind::Attribute) && is_verbatim;
        let has_items = node.kind().is_splat() || is_delegated(node);

        match is_static {
            true if has_items => format!("{code}, whose items are {ty}"),
            false if has_items => format!("{code}, whose items are inferred as {ty}"),
            false => format!("{code}, inferred as {ty}"),

            true if is_name => {
                format_code(&format!("{}: {}", node.text(), self.format_type(&known)))
            }
            true => format!("{code} of type {ty}"),
        }
    }
}

fn exclude_dynamic(ty: &Type) -> Type {
    ty.filter_members(|member| !member.is_dynamic())
}

/// Whether `node` is the operand of `yield from`.
fn is_delegated(node: Node) -> bool {
    let parent = node.parent();
    parent.kind() == Kind::Yield && parent.text().split_whitespace().nth(1) == Some("from")
}

/// Whether the syntax of `node` shows its type. A bare `yield` stands for `None`.
fn is_literal(node: Node) -> bool {
    match node.kind() {
        Kind::String | Kind::ConcatenatedString | Kind::Integer | Kind::Float => true,
        Kind::True | Kind::False | Kind::None => true,
        Kind::Yield => node.get_first_child().is_none(),
        Kind::UnaryOperator => node.field(Field::Argument).is_some_and(is_literal),
        _ => false,
    }
}

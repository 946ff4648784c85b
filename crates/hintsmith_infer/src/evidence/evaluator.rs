//! Infers the parts of an expression's type that the checker leaves unknown.

mod calls;
mod collections;
mod comparisons;
mod locals;

use std::cell::Cell;

use itertools::Itertools;

use super::InferenceContext;
use super::operands::list_extremum_operands;
use crate::graph::{Flow, NodeRef, SlotId};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, TUPLE, Type};

const MAX_DEPTH: u8 = 4;
/// Further uses of a container rarely refine its type.
const MAX_READS: usize = 40;
/// An estimate below this confidence would only degrade the checker's result.
const MIN_ESTIMATE_CONFIDENCE: f32 = 0.25;
/// The probability that one operand of an arithmetic operator determines its result.
const OPERAND_WEIGHT: f32 = 0.7;
/// The probability that a method's name alone determines its return type.
const METHOD_NAME_WEIGHT: f32 = 0.85;

pub struct Evaluator<'a> {
    pub context: &'a InferenceContext<'a>,
    pub file: FileId,
    pub weight: &'a Cell<f32>,
    pub depth: u8,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn evaluate_node(&self, node: Node) -> Type {
        let node_ref = NodeRef::new(self.file, node);
        let known = if self.adopts_destination_type(node) {
            self.context.graph.get_baseline_type(node_ref)
        } else if list_extremum_operands(node).any(|operand| self.is_unknown_to_checker(operand)) {
            // The checker solves the result of `min` and `max` from the known operands alone.
            &Type::Unknown
        } else {
            self.context.graph.get_type(node_ref)
        };
        let corrected = self.context.infer_framework_type(node_ref);
        let known = match &corrected {
            // The slot of a model's attribute holds the field, and not its value.
            Some((ty, weight)) if ty.is_fully_known() || node.kind() == Kind::Attribute => {
                self.limit_weight(*weight);
                return ty.clone();
            }
            corrected => corrected.as_ref().map_or(known, |(ty, _)| ty),
        };
        if self.depth < MAX_DEPTH && self.has_unrelated_field(node, known) {
            return Type::new_generic("builtins:dict", [Type::new_builtin("str"), Type::Any]);
        }
        let is_complete = known.is_fully_known() && !known.get_members().contains(&Type::Any);
        if is_complete || self.depth >= MAX_DEPTH {
            return if *known == Type::Any { Type::Unknown } else { known.clone() };
        }
        let inferred = Evaluator { depth: self.depth + 1, ..*self }.infer_type(node, known);
        let exclude_dynamic = |ty: &Type| ty.filter_members(|member| !member.is_dynamic());
        let has_dynamic_member = |ty: &Type| ty.get_members().iter().any(Type::is_dynamic);
        let joined = self.context.snapshot.join_types([
            exclude_dynamic(known).widen_literals(),
            exclude_dynamic(&inferred).widen_literals(),
        ]);
        if has_dynamic_member(known) && has_dynamic_member(&inferred) {
            Type::new_union([joined, Type::Unknown])
        } else {
            joined
        }
    }

    fn is_unknown_to_checker(&self, node: Node) -> bool {
        let ty = self.context.graph.get_type(NodeRef::new(self.file, node));
        !ty.is_fully_known() || *ty == Type::Any
    }

    fn limit_weight(&self, weight: f32) {
        self.weight.set(self.weight.get().min(weight));
    }

    fn evaluate_union<'n>(&self, nodes: impl Iterator<Item = Node<'n>>) -> Type {
        Type::new_union(nodes.take(12).map(|node| self.evaluate_node(node)))
    }

    fn evaluate_element(&self, iterable: Option<Node>) -> Type {
        iterable
            .and_then(|node| self.context.snapshot.get_element_type(&self.evaluate_node(node)))
            .unwrap_or_default()
    }

    fn infer_type(&self, node: Node, known: &Type) -> Type {
        let evaluate_field =
            |name: Field| node.field(name).map_or(Type::Unknown, |part| self.evaluate_node(part));
        let snapshot = self.context.snapshot;
        match node.kind() {
            Kind::ComparisonOperator if self.may_compare_elementwise(node) => Type::Unknown,
            Kind::ComparisonOperator | Kind::NotOperator => Type::new_builtin("bool"),
            Kind::ConditionalExpression => self.evaluate_union(node.children().step_by(2)),
            Kind::BooleanOperator if node.get_operator() == "or" => Type::new_union([
                evaluate_field(Field::Left).exclude_none(),
                evaluate_field(Field::Right),
            ]),
            Kind::BooleanOperator => {
                Type::new_union([evaluate_field(Field::Left), evaluate_field(Field::Right)])
            }
            Kind::NamedExpression => evaluate_field(Field::Value),
            Kind::Tuple | Kind::ExpressionList
                if node.get_first_child().is_some()
                    && node.children().all(|item| item.kind() != Kind::ListSplat) =>
            {
                Type::new_generic(
                    TUPLE,
                    node.children().map(|item| snapshot.join_types([self.evaluate_node(item)])),
                )
            }
            Kind::List | Kind::ListComprehension => self.evaluate_display("builtins:list", node),
            Kind::Set | Kind::SetComprehension => self.evaluate_display("builtins:set", node),
            Kind::GeneratorExpression => self.evaluate_display("typing:Iterator", node),
            Kind::Dictionary | Kind::DictionaryComprehension => self.evaluate_dictionary(node),
            Kind::ListSplat => self.evaluate_element(node.get_first_child()),
            Kind::DictionarySplat => {
                node.get_first_child()
                    .and_then(|mapping| snapshot.get_mapping_types(&self.evaluate_node(mapping)))
                    .unwrap_or_default()
                    .1
            }
            Kind::BinaryOperator => self.evaluate_arithmetic(
                node,
                evaluate_field(Field::Left),
                evaluate_field(Field::Right),
            ),
            Kind::Subscript
                if node
                    .field(Field::Subscript)
                    .is_some_and(|index| index.kind() == Kind::Slice) =>
            {
                evaluate_field(Field::Value).exclude_none()
            }
            Kind::Identifier
                if self.context.graph.get_origins(NodeRef::new(self.file, node)).iter().all(
                    |flow| self.context.graph.modules[flow.slot.file].is_local(flow.slot.index),
                ) =>
            {
                self.evaluate_local(node, known)
            }
            // The checker knows at most the default of a callee such as `getattr(self, name, default)`.
            Kind::Call if self.context.has_computed_callee(NodeRef::new(self.file, node)) => {
                Type::new_union([self.evaluate_result(node), Type::Unknown])
            }
            _ => self.evaluate_result(node),
        }
    }

    fn evaluate_arithmetic(&self, node: Node, left: Type, right: Type) -> Type {
        let is_one_of = |ty: &&Type, names: &[&str]| {
            ty.get_name().is_some_and(|name| {
                name.get_module() == "builtins" && names.contains(&name.get_path())
            })
        };
        let (left, right) = (left.widen_literals(), right.widen_literals());
        let find_operand =
            |names: &[&str]| [&left, &right].into_iter().find(|ty| is_one_of(ty, names)).cloned();
        let inferred = match node.get_operator() {
            "%" if is_one_of(&&left, &["str", "bytes"]) => return left,
            "+" if left.is_class("builtins:list") && right.is_class("builtins:list") => {
                return self.context.snapshot.join_types([left, right]);
            }
            "+" | "*" if let Some(sequence) = find_operand(&["str", "bytes", "list"]) => {
                return sequence;
            }
            // A negative exponent gives a `float`.
            "**" if node.field(Field::Right).is_some_and(|exponent| {
                exponent.kind() == Kind::UnaryOperator && exponent.get_operator() == "-"
            }) =>
            {
                find_operand(&["int", "float"]).map(|_| Type::new_builtin("float"))
            }
            "/" => find_operand(&["int", "float"]).map(|_| Type::new_builtin("float")),
            _ => find_operand(&["float"]).or(find_operand(&["int"])),
        };
        inferred.inspect(|_| self.limit_weight(OPERAND_WEIGHT)).unwrap_or_default()
    }

    fn evaluate_slot(&self, slot_id: SlotId) -> Type {
        self.context
            .get_estimate(slot_id)
            .filter(|estimate| estimate.confidence >= MIN_ESTIMATE_CONFIDENCE)
            .map_or(Type::Unknown, |estimate| {
                self.limit_weight(estimate.confidence);
                estimate.ty
            })
    }

    /// A call that is matched by name has a type only if its possible callees agree.
    fn evaluate_origins(&self, origins: &[Flow]) -> Type {
        let mut types = origins.iter().map(|origin| self.evaluate_slot(origin.slot));
        match origins {
            [Flow { is_by_name: true, .. }, ..] => {
                types.filter(|ty| *ty != Type::Unknown).all_equal_value().ok()
            }
            _ => types.next(),
        }
        .unwrap_or_default()
    }

    /// The type of a call or a variable read, from the slot that the value originates in.
    fn evaluate_result(&self, node: Node) -> Type {
        // A call chain is finite, so evaluating a receiver does not increase `depth`.
        let evaluate_receiver =
            |object: Node| Evaluator { depth: self.depth - 1, ..*self }.evaluate_node(object);
        if let Some((ty, label)) =
            self.context.get_labelled_result(NodeRef::new(self.file, node), &evaluate_receiver)
        {
            self.limit_weight(label.confidence);
            return ty;
        }
        let origins = self.context.graph.get_origins(NodeRef::new(self.file, node));
        if let Some(origin) = origins.first() {
            self.limit_weight(if origin.is_by_name { METHOD_NAME_WEIGHT } else { 1.0 });
            let ty = self.evaluate_origins(origins);
            if ty != Type::Unknown
                || origin.slot.get_function_id(self.context.graph.modules).is_some()
            {
                let receiver = node.field(Field::Function).unwrap_or(node).field(Field::Object);
                let is_self_call = receiver.is_some_and(|object| {
                    self.context.graph.modules[self.file].resolve_receiver(object).is_some()
                });
                if is_self_call && ty == Type::SelfType {
                    return ty;
                }
                return ty.map_types(&|part| {
                    if matches!(part, Type::Variable(_) | Type::SelfType) {
                        Type::Unknown
                    } else {
                        part
                    }
                });
            }
            let writes = self.context.graph.get_inflow(origin.slot).iter().take(4);
            let values = writes.map(|write| {
                Evaluator { file: write.node_ref.file, ..*self }
                    .evaluate_node(self.context.graph.get_node(write.node_ref))
            });
            return Some(Type::new_union(values))
                .filter(|ty| *ty != Type::Never)
                .unwrap_or_default();
        }
        match node.kind() {
            Kind::Subscript => self.evaluate_subscript(node),
            _ => self.evaluate_library_call(node),
        }
    }
}

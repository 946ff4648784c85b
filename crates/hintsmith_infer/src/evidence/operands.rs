//! Results that are one of their operands. The known operands do not determine the type.

use super::InferenceContext;
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::Type;

impl InferenceContext<'_> {
    /// The types that rest on only the known operands of the operation at `result`.
    pub(super) fn list_partial_operand_types(&self, result: NodeRef) -> Vec<Type> {
        let node = self.graph.get_node(result);
        let is_unknown = |operand: Node| {
            let value = self.evaluate_expression(NodeRef::new(result.file, operand));
            value.ty.get_members().iter().any(Type::is_dynamic)
        };
        let classes: &[&str] = match (node.kind(), node.field(Field::Function).map(Node::text)) {
            (Kind::BooleanOperator, _) => {
                let inner = node.walk_descendants(|inner| inner.kind() == Kind::BooleanOperator);
                let mut operands = inner.filter(|&operand| is_data(operand, node));
                if operands.any(is_unknown) { &["bool"] } else { &[] }
            }
            (Kind::ComparisonOperator, _) if is_unknown(node) => &["bool"],
            (Kind::Call, Some("min" | "max")) => {
                let mut operands = list_extremum_operands(node);
                let is_float = |operand: Node| {
                    let value = self.evaluate_expression(NodeRef::new(result.file, operand));
                    value.ty.is_class("builtins:float")
                };
                let has_int = node.get_arguments().any(|operand| {
                    self.graph
                        .get_type(NodeRef::new(result.file, operand))
                        .widen_literals()
                        .is_class("builtins:int")
                });
                if list_extremum_operands(node).any(is_float) {
                    &["int"]
                } else if has_int && operands.any(is_unknown) {
                    // Without `int`, the ranker would fall back to `float` on the same evidence.
                    &["int", "float"]
                } else {
                    &[]
                }
            }
            _ => &[],
        };
        let types = classes.iter().map(|class| Type::new_builtin(class));
        types.flat_map(|ty| [ty.to_optional(), ty]).collect()
    }
}

/// The operands of `min(a, b)` or `max(a, b)`. Other nodes have none.
pub(super) fn list_extremum_operands(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_extremum = node.kind() == Kind::Call
        && node.field(Field::Function).is_some_and(|callee| matches!(callee.text(), "min" | "max"))
        && node.get_argument(1).is_some_and(|second| second.get_keyword().is_none());
    let arguments = is_extremum.then(|| node.get_arguments()).into_iter().flatten();
    arguments.filter(|argument| argument.get_keyword().is_none())
}

/// Whether `operand` is a lookup, or an object that `expression` goes on to access or measure.
/// Other operands of unknown type, such as `user.is_active()`, are usually `bool`.
fn is_data(operand: Node, expression: Node) -> bool {
    let is_accessed = |other: Node| {
        matches!(other.parent().kind(), Kind::Attribute | Kind::Subscript)
            && matches!(other.get_role(), Field::Object | Field::Value)
            && other.text() == operand.text()
    };
    let is_measured = |other: Node| {
        other.get_receiving_call().is_some_and(|call| call.get_last_name() == "len")
            && other.text() == operand.text()
    };
    match operand.kind() {
        Kind::Subscript => true,
        Kind::Call => operand.get_last_name() == "get",
        Kind::Identifier | Kind::Attribute => {
            expression.descendants().any(|other| is_accessed(other) || is_measured(other))
        }
        _ => false,
    }
}

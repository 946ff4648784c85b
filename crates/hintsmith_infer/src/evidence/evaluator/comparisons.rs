//! Comparisons of arrays, whose result is a mask and not a `bool`.

use super::Evaluator;
use crate::graph::{NodeRef, SlotId};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::Type;

const ARRAY_PACKAGES: &[&str] = &["numpy", "pandas", "polars", "torch", "jax", "xarray"];
const ARRAY_CLASSES: &[&str] = &["ndarray", "Series", "DataFrame", "Tensor", "Array", "DataArray"];
const MAX_CALLS: usize = 12;

impl Evaluator<'_> {
    /// Whether an operand of `comparison` is an array, or is unknown where arrays are in use.
    pub(super) fn may_compare_elementwise(&self, comparison: Node) -> bool {
        let operands = comparison.children().filter(|node| node.get_role() != Field::Operators);
        let operands: Vec<Node> = operands.collect();
        let is_rich = matches!(comparison.get_operator(), "==" | "!=" | "<" | "<=" | ">" | ">=");
        // A chained comparison tests the truth of its first result, which an array forbids.
        if !is_rich || operands.len() != 2 || !self.may_receive_arrays(comparison) {
            return false;
        }
        let types: Vec<Type> = operands.iter().map(|&node| self.evaluate_node(node)).collect();
        let is_array = |ty: &Type| {
            ty.get_name().is_some_and(|class| ARRAY_CLASSES.contains(&class.get_last_name()))
        };
        let is_unknown_data = |(operand, ty): (&Node, &Type)| {
            ty.is_dynamic()
                && matches!(
                    operand.kind(),
                    Kind::Identifier | Kind::Subscript | Kind::BinaryOperator
                )
                && operand.get_last_name() != "shape"
        };
        types.iter().any(is_array)
            || (operands.iter().zip(&types).any(is_unknown_data)
                && !operands.iter().any(|operand| operand.kind() == Kind::String))
    }

    /// Whether the function around `node` or a caller imports an array package, and no caller
    /// tests the truth of its result.
    fn may_receive_arrays(&self, node: Node) -> bool {
        let graph = self.context.graph;
        let module = &graph.modules[self.file];
        let function = module.find_enclosing_function(node).map(|index| &module.functions[index]);
        let Some(function) = function.filter(|function| !function.is_dunder()) else {
            return false;
        };
        let calls =
            graph.get_outflow(SlotId { file: self.file, index: function.get_return_slot() });
        let calls = calls.iter().take(MAX_CALLS).map(|flow| flow.node_ref);
        let imports_arrays = |file: FileId| {
            let mut imports = graph.modules[file].imports.iter();
            imports.any(|import| ARRAY_PACKAGES.contains(&import.get_package()))
        };
        let is_tested = |call: NodeRef| {
            let call = graph.get_node(call);
            call.get_role() == Field::Condition
                || matches!(
                    call.parent().kind(),
                    Kind::NotOperator | Kind::BooleanOperator | Kind::AssertStatement
                )
        };
        (imports_arrays(self.file) || calls.clone().any(|call| imports_arrays(call.file)))
            && !calls.clone().any(is_tested)
    }
}

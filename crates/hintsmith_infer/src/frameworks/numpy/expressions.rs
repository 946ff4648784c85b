//! Operations whose result is an array or a scalar, depending on their operands.

use super::{ARRAY, is_array_like};
use crate::frameworks::Tracer;
use crate::frameworks::tables::matches_name;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::Type;

/// From the lowest priority to the highest: an operation returns the highest among its operands.
const CONTAINERS: &[&str] = &["ndarray", "Series", "DataFrame"];
/// Elementwise functions that give a `float` for real scalars.
const REAL_FUNCTIONS: &str = "exp expm1 log log2 log10 log1p sqrt sin cos tan sinh cosh tanh arc* \
    hypot deg2rad rad2deg radians degrees fabs";
const ELEMENTWISE_FUNCTIONS: &str = "abs absolute sign square power floor ceil round around rint \
    clip maximum minimum mod remainder add subtract multiply divide real imag conj angle nan_to_num isnan \
    isinf isfinite isclose less* greater* equal not_equal logical_* cumsum cumprod argsort flip* \
    reshape transpose squeeze repeat";
/// Reductions that give a `float` for real values and no `axis`.
const REAL_REDUCTIONS: &str = "mean median std var average norm nanmean nanmedian nanstd nanvar";
const OTHER_REDUCTIONS: &str =
    "sum prod min max amin amax any all argmin argmax nansum nanmin nanmax";
/// Functions that return a tuple if they are given a further argument.
const SINGLE_ARGUMENT_FUNCTIONS: &str = "unique atleast_*";

fn get_priority(ty: &Type) -> Option<usize> {
    let class = ty.get_name()?;
    let is_library = class.as_str().starts_with("numpy") || class.as_str().starts_with("pandas");
    CONTAINERS.iter().position(|name| is_library && *name == class.get_path())
}

/// Whether `ty` is an array, a `Series` or a `DataFrame`.
pub(in crate::frameworks) fn is_container(ty: &Type) -> bool {
    get_priority(ty).is_some()
}

/// The result of an elementwise operation, if one of its `operands` is a container.
pub(in crate::frameworks) fn find_container<'a>(
    tracer: &Tracer,
    operands: impl Iterator<Item = Node<'a>>,
) -> Option<Type> {
    let ranked = operands.filter_map(|operand| {
        let value = tracer.trace_node(operand);
        Some((get_priority(&value.ty.exclude_none())?, value.weight, operand))
    });
    let (.., operand) = ranked.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
    let ty = tracer.get_type(operand).exclude_none();
    // An operation may change the dtype.
    Some(match ty.is_class(ARRAY) {
        true => Type::new_class(ARRAY),
        false => tracer.lookup_class(ty.get_name()?.get_path())?,
    })
}

pub(super) fn infer_expression_type(tracer: &Tracer, node: Node) -> Option<Type> {
    match node.kind() {
        Kind::BinaryOperator
        | Kind::AugmentedAssignment
        | Kind::UnaryOperator
        | Kind::ComparisonOperator => {
            match node.get_operator() {
                // The product of two vectors is a scalar.
                "@" | "is" | "is not" | "in" | "not in" => None,
                "%" if node.get_first_child()?.kind() == Kind::String => None,
                _ => find_container(tracer, node.children()),
            }
        }
        Kind::Subscript => infer_item_type(tracer, node),
        Kind::Call => infer_call_type(tracer, node),
        _ => None,
    }
}

fn infer_item_type(tracer: &Tracer, node: Node) -> Option<Type> {
    let container = node.field(Field::Value)?;
    if matches_name("np.r_ np.c_ numpy.r_ numpy.c_", container.text()) {
        return Some(Type::new_class(ARRAY));
    }
    let ty = tracer.get_type(container).exclude_none();
    let keeps_axis = |index: Node| match index.kind() {
        Kind::Slice | Kind::None | Kind::List | Kind::Ellipsis => true,
        _ => index.get_last_name() == "newaxis" || is_container(&tracer.trace_node(index).ty),
    };
    let mut indices = node.fields(Field::Subscript);
    match () {
        () if ty.is_class(ARRAY) => indices.any(keeps_axis).then_some(ty),
        () if container.get_last_name() == "shape"
            && ty.get_arguments().last() == Some(&Type::Ellipsis) =>
        {
            Some(if indices.any(keeps_axis) { ty } else { Type::new_builtin("int") })
        }
        () => None,
    }
}

fn infer_call_type(tracer: &Tracer, call: Node) -> Option<Type> {
    let (callee, name) = (call.field(Field::Function)?, call.get_last_name());
    let positional = || call.get_arguments().filter(|argument| argument.get_keyword().is_none());
    let is_numpy = tracer.get_imported_path(callee).is_some_and(|path| path.starts_with("numpy."));
    let is_scalar = |node: Node| {
        let ty = tracer.get_type(node);
        ["builtins:int", "builtins:float", "numpy:float64"].iter().any(|class| ty.is_class(class))
    };
    let argument_count = call.get_arguments().count();
    match name {
        "abs" if callee.kind() == Kind::Identifier => find_container(tracer, positional()),
        // Code that reduces a fixed axis has data with several.
        _ if call.get_keyword_argument("axis").is_some_and(|axis| axis.kind() == Kind::Integer)
            && (matches_name(REAL_REDUCTIONS, name) || matches_name(OTHER_REDUCTIONS, name)) =>
        {
            let is_array = (is_numpy && !tracer.imports_package("pandas"))
                || tracer
                    .get_type(if is_numpy {
                        call.get_argument(0)?
                    } else {
                        callee.field(Field::Object)?
                    })
                    .is_class(ARRAY);
            is_array.then(|| Type::new_class(ARRAY))
        }
        _ if !is_numpy => None,
        "where" if argument_count == 3 => Some(Type::new_class(ARRAY)),
        "linspace" if call.get_keyword_argument("retstep").is_none() => {
            Some(Type::new_class(ARRAY))
        }
        _ if matches_name(SINGLE_ARGUMENT_FUNCTIONS, name) && argument_count == 1 => {
            Some(Type::new_class(ARRAY))
        }
        _ if matches_name(REAL_FUNCTIONS, name) => find_container(tracer, positional())
            .or_else(|| positional().all(is_scalar).then(|| Type::new_builtin("float"))),
        _ if matches_name(ELEMENTWISE_FUNCTIONS, name) => find_container(tracer, positional()),
        _ if matches_name(REAL_REDUCTIONS, name) && argument_count == 1 => {
            let operand = tracer.trace_node(call.get_argument(0)?).ty;
            (!is_container(&operand) || operand.is_class(ARRAY) || is_array_like(&operand))
                .then(|| Type::new_builtin("float"))
        }
        _ => None,
    }
}

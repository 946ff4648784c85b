//! NumPy. An array is a bare `ndarray`: its shape and its dtype seldom hold for every call.

mod expressions;
mod signatures;

pub(super) use expressions::{find_container, is_container};

use super::tables::matches_name;
use super::{Framework, Tracer};
use crate::evidence::{InferenceContext, SlotEvidence, TypedValue};
use crate::graph::NodeRef;
use hintsmith_python::syntax::Node;
use hintsmith_python::types::{ClassLookup, Type};

const ARRAY: &str = "numpy:ndarray";

pub(super) const FRAMEWORK: Framework = Framework {
    packages: &["numpy"],
    classes: &[("numpy", &["ndarray"]), ("numpy.random", &["RandomState"])],
    accesses: &[(ARRAY, ARRAY_MEMBERS)],
    functions: &[
        ("numpy", FUNCTIONS),
        ("scipy.linalg", &["inv pinv solve cholesky expm() -> ndarray"]),
    ],
    resolve_placeholder: |_, name, _| (name == "ndarray").then(|| Type::new_class(ARRAY)),
    infer_slot_type: signatures::infer_slot_type,
    infer_expression_type: expressions::infer_expression_type,
    correct_checker_type,
    find_violation,
    ..Framework::EMPTY
};

const ARRAY_MEMBERS: &[&str] = &[
    "T real imag: ndarray",
    "ndim size: int",
    "shape: tuple[int, ...]",
    "astype copy reshape ravel flatten transpose swapaxes squeeze compress() -> ndarray",
    "argsort clip conj cumsum cumprod repeat round() -> ndarray",
];

/// The functions that return one array, whatever they are given.
const FUNCTIONS: &[&str] = &[
    "array asarray asanyarray ascontiguousarray copy fromiter frombuffer loadtxt() -> ndarray",
    "zeros ones empty full *_like arange logspace geomspace eye identity() -> ndarray",
    "concatenate stack hstack vstack dstack column_stack block tile append insert() -> ndarray",
    "delete pad roll resize ravel broadcast_to expand_dims diag tril triu outer kron() -> ndarray",
    "sort diff flatnonzero argwhere bincount convolve correlate cross polyfit() -> ndarray",
    "inv pinv solve cholesky eigvals eigvalsh fft ifft rfft irfft fftfreq rfftfreq() -> ndarray",
    "allclose array_equal isscalar() -> bool",
];

/// `ArrayLike` is kept as a class of that name. Its expansion would be too long to join or read.
fn lookup_array_like(tracer: &Tracer) -> Option<Type> {
    let alias = tracer.context.snapshot.lookup_symbol(tracer.file, "numpy.typing", "ArrayLike")?;
    alias.get_name().cloned().map(Type::new_instance)
}

fn is_numpy_class(ty: &Type, name: &str) -> bool {
    ty.get_name()
        .is_some_and(|class| class.as_str().starts_with("numpy.") && class.get_path() == name)
}

fn is_array_like(ty: &Type) -> bool {
    ty.get_members().iter().any(|member| is_numpy_class(member, "ArrayLike"))
}

/// Whether `ty` has `ArrayLike`, and that accepts a `value`.
pub(super) fn accepts_as_array(tracer: &Tracer, ty: &Type, value: &Type) -> bool {
    let has_member = |name| tracer.context.snapshot.has_member(value, name) == Some(true);
    is_array_like(ty)
        && (has_member("__array__")
            || has_member("__float__")
            || tracer.inherits_from(value, "typing:Sequence"))
}

pub(super) fn resolve_word(tracer: &Tracer, word: &str) -> Option<Type> {
    match word {
        "array_like" => lookup_array_like(tracer),
        _ if word.ends_with("RandomState") => tracer.lookup_class("RandomState"),
        _ if matches_name("ndarray np.ndarray numpy.ndarray", word) => {
            tracer.lookup_class("ndarray").map(|_| Type::new_class(ARRAY))
        }
        _ => None,
    }
}

fn correct_checker_type(tracer: &Tracer, _: Node, ty: &Type) -> Option<Type> {
    let is_expansion = |part: &Type| is_numpy_class(part, "_NestedSequence");
    let is_complex =
        |part: &Type| part.is_class("numpy:complex128") || part.is_class("numpy:complexfloating");
    if !ty.contains(&|part| part.is_class(ARRAY) || is_expansion(part) || is_complex(part)) {
        return None;
    }
    let mut imports = tracer.module.imports.iter();
    let keeps_dtype = imports.any(|import| import.get_imported_path().starts_with("numpy.typing"));
    Some(ty.map_types(&|part| match part.get_arguments() {
        [_, dtype] if part.is_class(ARRAY) && keeps_dtype && !dtype.contains(&Type::is_dynamic) => {
            Type::new_generic(ARRAY, [Type::Any, dtype.clone()])
        }
        _ if part.is_class(ARRAY) => Type::new_class(ARRAY),
        // For an unknown dtype, the checker may choose the overload for complex numbers.
        _ if is_complex(&part) && !tracer.module.tree.text.contains("complex") => Type::Unknown,
        _ if matches!(part, Type::Union(_)) && part.get_members().iter().any(is_expansion) => {
            let array_like = lookup_array_like(tracer).unwrap_or_default();
            if part.is_optional() { array_like.to_optional() } else { array_like }
        }
        _ => part,
    }))
}

fn find_violation(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    ty: &Type,
) -> Option<&'static str> {
    let is_scalar = |member: &Type| {
        *member == Type::None
            || ["bool", "int", "float", "complex"]
                .iter()
                .any(|name| *member == Type::new_builtin(name))
    };
    let is_return = evidence.slot.get_slot(context.graph.modules).is_return();
    let may_be_array = |value: &TypedValue| match value.ty.is_dynamic() {
        true => is_return && reduces_one_axis(context, value.node_ref),
        false => value.weight > 0.0 && value.ty.get_members().iter().any(is_container),
    };
    match () {
        () if ty.get_members().iter().all(is_scalar)
            && evidence.inflow.iter().any(may_be_array) =>
        {
            Some("it does not accept an array that flows in")
        }
        () if ty.is_class(ARRAY) && signatures::broadcasts_scalars(context, evidence) => {
            Some("scalar arguments give a scalar")
        }
        () => None,
    }
}

/// Whether the function that contains `result` passes on a parameter `axis`, and so keeps the
/// other axes of its data.
fn reduces_one_axis(context: &InferenceContext, result: NodeRef) -> bool {
    let function = context.graph.get_node(result).ancestors().find(|node| node.is_scope());
    function.is_some_and(|function| {
        function.iter_parameters().any(|parameter| parameter.name.text() == "axis")
            && function.text().contains("axis=axis")
    })
}

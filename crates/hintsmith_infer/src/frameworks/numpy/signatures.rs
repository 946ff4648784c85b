//! The signatures of numerical code: from numpydoc, and from what the body does with an array.

use itertools::Itertools;

use super::{ARRAY, is_array_like, is_container, lookup_array_like};
use crate::evidence::{InferenceContext, SlotEvidence, TypedValue, find_documented_types};
use crate::frameworks::FrameworkFunction;
use crate::frameworks::tables::matches_name;
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, TUPLE, Type};

const CONVERSIONS: &str = "array asarray asanyarray ascontiguousarray atleast_*";
const ARRAY_MEMBERS: &str = "T astype dtype flatten ndim ravel reshape shape";
const SEQUENCE_MEMBERS: &str = "__getitem__ __iter__ __len__";
/// Their objects have most of the members of an array.
const SIMILAR_PACKAGES: &[&str] =
    &["cupy", "dask", "jax", "pandas", "tensorflow", "torch", "xarray"];

pub(super) fn infer_slot_type(
    function: &FrameworkFunction,
    evidence: &SlotEvidence,
) -> Option<Type> {
    let tracer = &function.tracer;
    if !["numpy", "pandas", "scipy"].iter().any(|package| tracer.imports_package(package)) {
        return None;
    }
    let documented = find_documented_types(tracer.context, evidence.slot).map(|(types, _)| types);
    match function.position {
        Some(_) => {
            infer_parameter_type(function, evidence, documented.and_then(|mut types| types.pop()))
        }
        None if broadcasts_scalars(tracer.context, evidence) => {
            Some(Type::new_union([Type::new_class(ARRAY), Type::new_builtin("float")]))
        }
        None => infer_return_type(function, evidence, documented?),
    }
}

/// Whether the slot is the result of arithmetic on parameters that may all be scalars. NumPy
/// converts such a value to an array without dimensions, and the result back to a scalar.
pub(super) fn broadcasts_scalars(context: &InferenceContext, evidence: &SlotEvidence) -> bool {
    let (graph, modules) = (context.graph, context.graph.modules);
    let Some(id) = evidence.slot.get_function_id(modules) else { return false };
    let is_scalar = |ty: &Type| ty.is_class("builtins:int") || ty.is_class("builtins:float");
    let is_arithmetic = |value: &TypedValue| {
        let node = graph.get_node(value.node_ref);
        let assigned = modules[value.node_ref.file]
            .iter_bindings(node)
            .last()
            .and_then(Node::get_assigned_value);
        matches!(assigned.unwrap_or(node).kind(), Kind::BinaryOperator | Kind::UnaryOperator)
    };
    if !evidence.slot.get_slot(modules).is_return() || !evidence.inflow.iter().any(is_arithmetic) {
        return false;
    }
    let parameters = id.iter_slots(modules).filter(|&slot| slot != evidence.slot);
    let accept_scalars = parameters.filter_map(|slot| {
        let documented =
            find_documented_types(context, slot).and_then(|(mut types, _)| types.pop());
        let ty = documented.or_else(|| Some(context.get_estimate(slot)?.ty))?;
        let mut arguments = graph
            .get_inflow(slot)
            .iter()
            .map(|flow| graph.get_type(flow.node_ref).widen_literals());
        let members = ty.get_members();
        (is_array_like(&ty) || members.iter().any(is_container)).then(|| {
            members.iter().any(is_scalar)
                || arguments.any(|ty| ty.get_members().iter().any(is_scalar))
        })
    });
    accept_scalars.dedup().eq([true])
}

/// Whether `ty` describes values that NumPy converts to an array.
fn is_array_data(ty: &Type) -> bool {
    is_container(ty)
        || is_array_like(ty)
        || ty.get_name().is_some_and(|class| {
            matches_name("list tuple Sequence Iterable int float", class.get_path())
        })
}

fn infer_parameter_type(
    function: &FrameworkFunction,
    evidence: &SlotEvidence,
    documented: Option<Type>,
) -> Option<Type> {
    let (tracer, constraints) = (&function.tracer, &evidence.constraints);
    // After `x, y = prepare(x, y)` or `x = np.asarray(x)`, the name has another value.
    let parameter = tracer.module.get_node(function.slot.anchor);
    let sources = tracer.module.iter_bindings(parameter).filter_map(Node::get_binding_source);
    let is_argument = |source: &Node| {
        let is_passed =
            |read: Node| read.get_receiving_call().or(read.parent().get_receiving_call()).is_some();
        tracer.module.iter_reads(parameter).any(|read| source.contains(read) && is_passed(read))
    };
    let rebound_range = sources
        .into_iter()
        .find(is_argument)
        .map_or(0..0, |source| source.end()..function.node.end());
    let is_original = |node_ref: NodeRef| {
        node_ref.file == tracer.file
            && !rebound_range.contains(&tracer.context.graph.get_node(node_ref).start())
    };
    let iter_uses = || {
        let uses = constraints.uses.iter().filter(|&&node_ref| is_original(node_ref));
        uses.map(|&node_ref| tracer.context.graph.get_node(node_ref))
    };
    let is_converted = iter_uses().any(|node| {
        let call = node.get_receiving_call().filter(|call| call.get_argument(0) == Some(node));
        let path = call.and_then(|call| tracer.get_imported_path(call.field(Field::Function)?));
        path.is_some_and(|path| {
            path.strip_prefix("numpy.").is_some_and(|name| matches_name(CONVERSIONS, name))
        })
    });
    let has_axes = iter_uses().any(|node| {
        let mut indices = node.parent().fields(Field::Subscript);
        node.get_role() == Field::Value
            && indices.nth(1).is_some()
            && node.parent().text().contains(':')
    });
    let members = constraints
        .members
        .iter()
        .filter(|&&(_, node_ref)| node_ref.file != tracer.file || is_original(node_ref));
    let members = members.map(|&(member, _)| member).collect_vec();
    let array = Type::new_class(ARRAY);
    let documented_members = documented.as_ref().map(Type::exclude_none);
    let documented_members = documented_members.as_ref().map_or(&[][..], Type::get_members);
    let is_documented_array =
        documented_members.iter().any(|ty| ty.is_class(ARRAY) || is_array_like(ty));
    let is_loose = documented.as_ref().is_some_and(is_array_like);

    let uses_array = has_axes
        || (members.iter().any(|member| matches_name(ARRAY_MEMBERS, member))
            && !SIMILAR_PACKAGES.iter().any(|package| tracer.imports_package(package)));
    let ty = match documented.clone() {
        _ if members.is_empty()
            && !constraints.is_narrowed
            && (is_converted || is_loose)
            && documented_members.iter().all(is_array_data)
            && (is_documented_array || documented.is_none()) =>
        {
            lookup_array_like(tracer)?
        }
        // A checker allows no operation on an `ArrayLike`.
        Some(_) if is_loose && (constraints.is_narrowed || is_converted) => return None,
        Some(_) if is_loose && uses_array => array,
        // Sequences and arrays cover neither a `Series` nor a scalar.
        Some(_) if is_loose && tracer.imports_package("pandas") => return None,
        Some(_)
            if is_loose && members.iter().all(|member| matches_name(SEQUENCE_MEMBERS, member)) =>
        {
            Type::new_union([array, Type::new_generic("typing:Sequence", [Type::Any])])
        }
        Some(_)
            if is_loose && members.iter().any(|member| matches_name(SEQUENCE_MEMBERS, member)) =>
        {
            array
        }
        Some(_) if is_loose && members.iter().all(|member| member.starts_with("__")) => {
            Type::new_union([array, Type::new_builtin("float")])
        }
        Some(_) if is_loose => array,
        Some(documented) => complete_documented_type(evidence, &documented)?,
        None if uses_array && !constraints.is_narrowed => array,
        None => return None,
    };
    let is_optional = documented.is_some_and(|documented| documented.is_optional());
    Some(if is_optional || constraints.is_compared_to_none { ty.to_optional() } else { ty })
}

/// A bare `list` takes its type arguments from other evidence, or else `Any`.
fn complete_documented_type(evidence: &SlotEvidence, documented: &Type) -> Option<Type> {
    let is_observed = evidence.inflow.iter().any(|value| {
        value.ty.get_name() == documented.exclude_none().get_name() && value.ty.is_fully_known()
    });
    let is_uninformative =
        |ty: &Type| ty.is_dynamic() || ty.is_class("builtins:object") || *ty == Type::SelfType;
    ((documented.is_fully_known() || !is_observed)
        && !documented.get_members().iter().any(is_uninformative))
    .then(|| documented.replace_unknown_with_any())
}

/// `types` has the tuple of several documented results first, and then their union.
fn infer_return_type(
    function: &FrameworkFunction,
    evidence: &SlotEvidence,
    types: Vec<Type>,
) -> Option<Type> {
    let context = function.tracer.context;
    let get_length = |node_ref: NodeRef| {
        let node = context.graph.get_node(node_ref);
        matches!(node.kind(), Kind::Tuple | Kind::ExpressionList).then(|| node.children().count())
    };
    let ty = types
        .first()?
        .map_types(&|part| if is_numpy_alias(&part) { Type::new_class(ARRAY) } else { part });
    let length = ty.is_class(TUPLE).then(|| ty.get_arguments().len());
    let is_forwarded = |node: Node| node.kind() == Kind::Call;
    let has_same_shape = evidence.inflow.iter().all(|value| {
        get_length(value.node_ref) == length
            || (evidence.inflow.len() == 1 && is_forwarded(context.graph.get_node(value.node_ref)))
    });
    // NumPy's integers and booleans are not `int` and `bool`, and an `axis` may leave an array.
    let has_axis = function.node.iter_parameters().any(|parameter| parameter.name.text() == "axis");
    let is_unreliable = |part: &Type| {
        part.is_class("builtins:bool")
            || (has_axis
                && (part.is_class("builtins:float") || part.is_class(ARRAY))
                && !matches!(ty, Type::Union(_)))
    };
    let is_numerical = ty.contains(&|part| is_container(part) || part.is_class("builtins:float"));
    let accepts_any = context.snapshot.is_assignable(&Type::new_builtin("object"), &ty);
    (has_same_shape && is_numerical && !accepts_any && !ty.contains(&is_unreliable))
        .then(|| ty.replace_unknown_with_any())
}

fn is_numpy_alias(ty: &Type) -> bool {
    !matches!(ty, Type::Union(_)) && is_array_like(ty)
}

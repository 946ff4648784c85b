//! Mines a slot's type from its docstring, and filters out unreliable types.

use super::{MinedType, prose};
use hintsmith_infer::evidence::{InferenceContext, find_documented_types};
use hintsmith_infer::graph::{NodeRef, SlotId};
use hintsmith_python::syntax::{Docstring, Kind, Node};
use hintsmith_python::types::{TUPLE, Type};

// The approximate precision of each source; see `docs/measurements.md`.
const RETURN_TYPE_CONFIDENCE: f32 = 0.9;
const PARAMETER_TYPE_CONFIDENCE: f32 = 0.88;
const RETURNS_SECTION_CONFIDENCE: f32 = 0.85;
const SUMMARY_CONFIDENCE: f32 = 0.8;
/// Multiplies the confidence if the body returns no value.
const NO_RETURN_FACTOR: f32 = 0.2;

pub fn mine_docstring(context: &InferenceContext, id: SlotId) -> Option<MinedType> {
    let modules = context.graph.modules;
    let (slot, function) =
        (id.get_slot(modules), id.get_function_id(modules)?.get_function(modules));
    let node = context.graph.get_node(id.get_entity(modules));
    let iter_returned = || {
        node.iter_scope_nodes()
            .filter(|child| child.kind() == Kind::ReturnStatement)
            .flat_map(Node::children)
    };
    let stated = find_documented_types(context, id).and_then(|(types, _)| {
        // Several return entries are a tuple if the body returns one, and otherwise a union.
        let returns_tuple =
            iter_returned().any(|child| matches!(child.kind(), Kind::Tuple | Kind::ExpressionList));
        let best = types.into_iter().min_by_key(|ty| {
            (function.is_generator && !is_iterator(ty), ty.is_class(TUPLE) != returns_tuple)
        });
        Some((
            best?,
            if slot.is_return() { RETURN_TYPE_CONFIDENCE } else { PARAMETER_TYPE_CONFIDENCE },
        ))
    });
    let parse_description = || {
        let text = node.get_docstring().filter(|_| slot.is_return())?.get_string_content()?;
        let resolve_name = |name: &str| context.resolve_type_name(id.file, name);
        let in_section =
            prose::parse_description(&Docstring::parse(text).result_text, &resolve_name);
        let parse_summary =
            || prose::parse_description(&prose::extract_return_phrase(text)?, &resolve_name);
        in_section
            .map(|ty| (ty, RETURNS_SECTION_CONFIDENCE))
            .or_else(|| Some((parse_summary()?, SUMMARY_CONFIDENCE)))
    };
    let (mut ty, mut confidence) = stated.or_else(parse_description)?;
    let is_uninformative = |ty: &Type| {
        ty.is_class("builtins:object")
            || ty.get_name().is_none() && !matches!(ty, Type::None | Type::SelfType)
    };
    if ty.get_members().iter().any(is_uninformative) {
        return None;
    }
    if !slot.is_return() {
        let default =
            slot.value.map(|node| context.graph.get_node(NodeRef { file: id.file, node }));
        let defaults_to_none = default.is_some_and(|default| default.kind() == Kind::None);
        ty = if defaults_to_none { ty.to_optional() } else { ty };
        return (ty != Type::None).then_some(MinedType { ty, confidence });
    }
    if function.is_generator {
        // Docstrings often describe a generator as a "list of rows".
        return is_iterator(&ty).then_some(MinedType { ty, confidence });
    }
    let is_implemented =
        node.iter_scope_nodes().any(|child| matches!(child.kind(), Kind::Call | Kind::Assignment))
            && !node.iter_scope_nodes().any(|child| child.kind() == Kind::RaiseStatement);
    if iter_returned().any(|result| result.kind() == Kind::None) {
        ty = ty.to_optional();
    } else if iter_returned().next().is_none() && is_implemented && ty != Type::None {
        confidence *= NO_RETURN_FACTOR;
    }
    Some(MinedType { ty, confidence })
}

fn is_iterator(ty: &Type) -> bool {
    let suffixes = ["Iterator", "Iterable", "Generator"];
    ty.get_name()
        .is_some_and(|name| suffixes.iter().any(|suffix| name.get_last_name().ends_with(suffix)))
}

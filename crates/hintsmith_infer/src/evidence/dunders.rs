//! The signatures that the language fixes for special methods.

use super::EvidenceKind::{Convention, SpecialMethod};
use super::{InferenceContext, SlotEvidence, TypedValue};
use hintsmith_python::syntax::Kind;
use hintsmith_python::types::{TYPE, Type};

/// `bool` would say that `__exit__` may swallow exceptions, and mypy rejects it if it never does.
pub(super) fn is_exit_always_false(context: &InferenceContext, evidence: &SlotEvidence) -> bool {
    let is_false =
        |value: &TypedValue| context.graph.get_node(value.node_ref).kind() == Kind::False;
    evidence.slot.get_slot(context.graph.modules).is_return()
        && matches!(context.get_subject_name(evidence.slot), "__exit__" | "__aexit__")
        && !evidence.inflow.is_empty()
        && evidence.inflow.iter().all(is_false)
}

/// The correction of `Iterable` as the result of `__iter__`, on which a loop calls `__next__`.
pub(super) fn find_iterator_type(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    ty: &Type,
) -> Option<Type> {
    let iterator = match (context.get_subject_name(evidence.slot), ty.get_name()?.as_str()) {
        ("__iter__", "typing:Iterable") => "typing:Iterator",
        ("__aiter__", "typing:AsyncIterable") => "typing:AsyncIterator",
        _ => return None,
    };
    Some(Type::new_generic(iterator, ty.get_arguments().to_vec()))
}

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (modules, slot) = (context.graph.modules, evidence.slot);
    let Some(function) = slot.get_function(modules) else {
        return;
    };
    if function.class.is_none() || !function.is_dunder() || slot.get_slot(modules).is_starred() {
        return;
    }
    let position =
        (!slot.get_slot(modules).is_return()).then(|| slot.index - function.parameters.start);
    let get_enclosing_class = || evidence.enclosing_class.clone().unwrap_or_default();
    let error = Type::new_builtin("BaseException");
    let (kind, ty) = match (function.name.trim_matches('_'), position) {
        (
            "init" | "init_subclass" | "post_init" | "set_name" | "del" | "setattr" | "delattr"
            | "setitem" | "delitem" | "setstate",
            None,
        ) => (SpecialMethod, Type::None),
        ("str" | "repr" | "format" | "fspath", None)
        | ("getattr" | "getattribute" | "setattr" | "delattr" | "format", Some(0))
        | ("set_name", Some(1)) => (SpecialMethod, Type::new_builtin("str")),
        ("len" | "hash" | "int" | "index" | "length_hint" | "sizeof", None) => {
            (SpecialMethod, Type::new_builtin("int"))
        }
        ("bool" | "contains", None) => (SpecialMethod, Type::new_builtin("bool")),
        ("bytes", None) => (SpecialMethod, Type::new_builtin("bytes")),
        ("float", None) => (SpecialMethod, Type::new_builtin("float")),
        ("eq" | "ne", Some(0)) => (SpecialMethod, Type::new_builtin("object")),
        ("exit" | "aexit", Some(0)) => {
            (SpecialMethod, Type::new_generic(TYPE, [error]).to_optional())
        }
        ("exit" | "aexit", Some(1)) => (SpecialMethod, error.to_optional()),
        ("exit" | "aexit", Some(2)) => {
            (SpecialMethod, Type::new_class("types:TracebackType").to_optional())
        }
        ("eq" | "ne" | "lt" | "le" | "gt" | "ge", None) => (Convention, Type::new_builtin("bool")),
        ("new" | "copy" | "deepcopy", None) => (Convention, Type::SelfType),
        ("contains", Some(0)) => (Convention, Type::new_builtin("object")),
        ("lt" | "le" | "gt" | "ge" | "add" | "sub" | "or" | "and" | "iadd", Some(0)) => {
            (Convention, get_enclosing_class())
        }
        _ => return,
    };
    evidence.add_item(kind, ty, 1.0, None);
}

//! click.

use super::Framework;
use super::command_options::{get_destination_name, has_keyword_value};
use crate::evidence::{EvidenceKind, InferenceContext, SlotEvidence};
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Kind, Node};
use hintsmith_python::types::{TUPLE, Type};

/// It lists no package, since wrappers such as rich-click have the same decorators.
pub(super) const FRAMEWORK: Framework = Framework { collect_evidence, ..Framework::EMPTY };

fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (modules, slot) = (context.graph.modules, evidence.slot);
    let name = slot.get_slot(modules).name;
    let Some(id) = slot.get_function_id(modules).filter(|_| !slot.get_slot(modules).is_return())
    else {
        return;
    };
    for decorator in id.get_node(modules).get_decorators() {
        let ty = match decorator.get_last_name() {
            "pass_context" if slot.index == id.get_function(modules).parameters.start => {
                Some(Type::new_class("click.core:Context"))
            }
            "option" | "argument" if get_destination_name(decorator).as_deref() == Some(name) => {
                infer_option_type(decorator)
            }
            _ => None,
        };
        // Authors often omit the `None` of an option that has no default.
        if ty.as_ref().is_some_and(Type::is_optional) {
            evidence.accepted_types.push(Type::None);
        }
        let node_ref = NodeRef::new(slot.file, decorator);
        evidence.add_item(EvidenceKind::Option, ty.unwrap_or_default(), 1.0, Some(node_ref));
    }
}

fn infer_option_type(call: Node) -> Option<Type> {
    let is_switch =
        call.get_arguments().filter_map(Node::get_string_content).any(|name| name.contains('/'));
    let item = match (
        call.get_keyword_argument("type"),
        call.get_keyword_argument("default").map(Node::kind),
    ) {
        _ if call.get_keyword_argument("callback").is_some()
            || call.get_keyword_argument("flag_value").is_some() =>
        {
            return None;
        }
        _ if is_switch || has_keyword_value(call, "is_flag", "True") => {
            return Some(if has_keyword_value(call, "default", "None") {
                Type::new_builtin("bool").to_optional()
            } else {
                Type::new_builtin("bool")
            });
        }
        _ if has_keyword_value(call, "count", "True") => return Some(Type::new_builtin("int")),
        (Some(converter), _) => infer_converter_type(converter)?,
        (None, Some(Kind::Integer)) => Type::new_builtin("int"),
        (None, Some(Kind::Float)) => Type::new_builtin("float"),
        (None, Some(Kind::True | Kind::False)) => Type::new_builtin("bool"),
        (None, None | Some(Kind::String | Kind::None)) => Type::new_builtin("str"),
        _ => return None,
    };
    let is_required = has_keyword_value(call, "required", "True")
        || call.get_keyword_argument("prompt").is_some()
        || (call.get_last_name() == "argument" && !has_keyword_value(call, "required", "False"));
    Some(match () {
        () if has_keyword_value(call, "multiple", "True")
            || has_keyword_value(call, "nargs", "-1") =>
        {
            Type::new_generic(TUPLE, [item, Type::Ellipsis])
        }
        () if is_required || has_default(call) => item,
        () => item.to_optional(),
    })
}

fn has_default(call: Node) -> bool {
    call.get_keyword_argument("default").is_some_and(|default| default.kind() != Kind::None)
}

fn infer_converter_type(converter: Node) -> Option<Type> {
    Some(match converter.get_last_name() {
        "int" | "INT" | "IntRange" => Type::new_builtin("int"),
        "float" | "FLOAT" | "FloatRange" => Type::new_builtin("float"),
        "bool" | "BOOL" => Type::new_builtin("bool"),
        "str" | "STRING" | "Choice" => Type::new_builtin("str"),
        "Path"
            if converter.kind() == Kind::Call
                && converter.get_keyword_argument("path_type").is_none() =>
        {
            Type::new_builtin("str")
        }
        "Path" => Type::new_class("pathlib:Path"),
        _ => return None,
    })
}

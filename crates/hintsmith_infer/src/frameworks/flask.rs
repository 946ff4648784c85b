//! Flask and WTForms.

use super::tables::matches_name;
use super::{Framework, FrameworkFunction};
use crate::evidence::{EvidenceKind, InferenceContext, SlotEvidence, TypedValue};
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, Type};

pub(super) const FRAMEWORK: Framework = Framework {
    packages: &["flask", "flask_wtf", "werkzeug", "wtforms"],
    classes: &[
        ("flask", &["Response"]),
        ("werkzeug.exceptions", &["HTTPException"]),
        ("wtforms", &["Field"]),
        ("builtins", &["BaseException"]),
    ],
    members: &[("wtforms.fields", &["process_formdata(list[Any]) -> None"])],
    decorators: &[
        "after_request after_app_request(Response) -> Response",
        "teardown_*(BaseException | None)",
        "context_processor app_context_processor() -> dict[str, Any]",
        "url_defaults app_url_defaults(str, dict[str, Any])",
    ],
    collect_evidence,
    infer_slot_type,
    ..Framework::EMPTY
};

const ROUTE_DECORATORS: &str = "route get post put patch delete";
const ERROR_DECORATORS: &str = "errorhandler app_errorhandler";

/// A route is evidence even where Flask is not installed, or another decorator is present.
fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let function = FrameworkFunction::new(context, evidence);
    let Some(function) = function.filter(|function| function.position.is_some()) else { return };
    for decorator in function.node.get_decorators() {
        if let Some(ty) = infer_route_type(decorator, function.slot.name) {
            let node_ref = NodeRef::new(function.id.file, decorator);
            // Add the framework's argument as inflow, so that name evidence cannot override it.
            evidence.inflow.push(TypedValue { ty: ty.clone(), weight: 1.0, node_ref });
            evidence.add_item(EvidenceKind::Option, ty, 1.0, Some(node_ref));
        }
    }
}

fn infer_slot_type(function: &FrameworkFunction, evidence: &SlotEvidence) -> Option<Type> {
    let (tracer, mut decorators) = (&function.tracer, function.node.get_decorators());
    match function.position {
        Some(0) if function.has_base_from("wtforms.") => infer_validated_field_type(function),
        _ if !tracer.imports_package("flask") => None,
        // A view's results are often of several types, which the model would not unite.
        None => {
            function
                .find_decorator(ROUTE_DECORATORS)
                .or(function.find_decorator(ERROR_DECORATORS))?;
            let types = evidence.inflow.iter().map(|value| value.ty.clone());
            let is_known = |value: &TypedValue| value.ty.is_fully_known() && value.weight >= 0.85;
            evidence.inflow.iter().all(is_known).then(|| tracer.context.snapshot.join_types(types))
        }
        Some(0) if let Some(handler) = function.find_decorator(ERROR_DECORATORS) => {
            let error = handler.get_argument(0).filter(|_| decorators.nth(1).is_none())?;
            match error.kind() {
                Kind::Integer => tracer.lookup_class("HTTPException"),
                _ => tracer.resolve_class(error),
            }
        }
        // Another decorator may replace the argument, and `defaults` may supply any value.
        Some(_) => {
            let types = decorators.map(|decorator| {
                let is_plain = decorator.get_keyword_argument("defaults").is_none();
                infer_route_type(decorator, function.slot.name).filter(|_| is_plain)
            });
            types.collect::<Option<Vec<_>>>().filter(|types| !types.is_empty()).map(Type::new_union)
        }
    }
}

/// The converter of the variable `name` in a pattern such as `/page/<int:number>`; empty if the
/// variable has none.
pub(super) fn find_converter<'a>(pattern: &'a str, name: &str) -> Option<&'a str> {
    let parts = pattern.split('<').skip(1).filter_map(|part| Some(part.split_once('>')?.0));
    let mut parts = parts.map(|part| part.rsplit_once(':').unwrap_or(("", part)));
    parts.find(|part| part.1 == name)?.0.split('(').next()
}

fn infer_route_type(decorator: Node, name: &str) -> Option<Type> {
    let pattern = decorator.get_argument(0)?.get_string_content()?;
    match find_converter(pattern, name)? {
        _ if !matches_name(ROUTE_DECORATORS, decorator.get_last_name()) => None,
        "" | "string" | "path" | "any" => Some(Type::new_builtin("str")),
        number @ ("int" | "float") => Some(Type::new_builtin(number)),
        "uuid" => Some(Type::new_class("uuid:UUID")),
        _ => None,
    }
}

/// The class of the field that WTForms passes to the method `validate_<field>` of a form.
fn infer_validated_field_type(function: &FrameworkFunction) -> Option<Type> {
    let name = function.name.strip_prefix("validate_").filter(|name| *name != "on_submit")?;
    match function.tracer.find_inherited_variable(&function.owner, name) {
        Some((tracer, value)) => tracer.resolve_class(value.field(Field::Function)?),
        None => function.tracer.lookup_class("Field"),
    }
}

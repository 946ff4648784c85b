//! Django REST framework. The placeholders are Django's, and `OwnSerializer` for a view's serializer.

use super::tables::{Table, matches_name};
use super::{Framework, FrameworkFunction, django};
use crate::evidence::SlotEvidence;
use hintsmith_python::types::Type;

pub(super) const FRAMEWORK: Framework = Framework {
    packages: &["rest_framework"],
    stub_package: Some("djangorestframework-stubs"),
    classes: &[
        ("rest_framework.request", &["Request"]),
        ("rest_framework.response", &["Response as RestResponse"]),
        ("rest_framework.permissions", &["BasePermission"]),
        ("rest_framework.serializers", &["BaseSerializer"]),
        ("rest_framework.views", &["APIView"]),
    ],
    members: MEMBERS,
    resolve_placeholder: django::resolve_placeholder,
    infer_slot_type,
    ..Framework::EMPTY
};

const MEMBERS: Table = &[
    ("rest_framework.request:Request", &["query_params: QueryDict"]),
    ("rest_framework.views:APIView", VIEW),
    ("rest_framework.serializers:Serializer", SERIALIZER),
    ("rest_framework.permissions", &["has_permission has_object_permission(_, APIView) -> bool"]),
    ("rest_framework.filters", &["filter_queryset(_, OwnQuerySet, APIView) -> OwnQuerySet"]),
];

const VIEW: &[&str] = &[
    "list create retrieve update partial_update destroy() -> RestResponse",
    "get_permissions() -> list[BasePermission]",
    "get_queryset filter_queryset(OwnQuerySet) -> OwnQuerySet",
    "get_object() -> OwnModel",
    "get_serializer_context() -> dict[str, Any]",
    "perform_create perform_update(OwnSerializer)",
    "perform_destroy(OwnModel)",
    "request: Request",
];

const SERIALIZER: &[&str] = &[
    "validate(dict[str, Any]) -> dict[str, Any]",
    "create(dict[str, Any]) -> OwnModel",
    "update(OwnModel, dict[str, Any]) -> OwnModel",
    "save() -> OwnModel",
    "to_representation(OwnModel) -> dict[str, Any]",
];

const REQUEST_ATTRIBUTES: &str = "data query_params auth accepted_renderer";
/// These run before the framework wraps Django's request.
const UNWRAPPED_METHODS: &str = "dispatch setup initialize_request";

fn infer_slot_type(function: &FrameworkFunction, evidence: &SlotEvidence) -> Option<Type> {
    let tracer = &function.tracer;
    match function.slot.name {
        "request" if !matches_name(UNWRAPPED_METHODS, function.name) => {
            let mut members = evidence.constraints.members.iter();
            let is_wrapped = function.has_base_from("rest_framework.")
                || function.find_decorator("api_view").is_some()
                || (tracer.imports_package("rest_framework")
                    && members.any(|(member, _)| matches_name(REQUEST_ATTRIBUTES, member)));
            is_wrapped.then(|| tracer.lookup_class("Request"))?
        }
        // A router captures these with regular expressions.
        "pk" | "format" if function.has_base_from("rest_framework.viewsets") => {
            Some(Type::new_builtin("str"))
        }
        // The getter of a `SerializerMethodField`.
        "obj" | "instance" if function.has_base_from("rest_framework.serializers:Serializer") => {
            django::find_associated_model(tracer, &function.owner)
        }
        _ => None,
    }
}

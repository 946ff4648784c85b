//! Django.

mod callbacks;
mod fields;
mod members;
mod models;
mod routes;

pub(super) use callbacks::is_callback;
pub(super) use models::{find_associated_model, resolve_placeholder};
pub(super) use routes::RouteIndex;

use super::tables::Table;
use super::{Framework, FrameworkFunction};
use crate::evidence::{InferenceContext, SlotEvidence};
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

pub(super) const FRAMEWORK: Framework = Framework {
    packages: &["django"],
    stub_package: Some("django-stubs"),
    classes: CLASSES,
    members: members::MEMBERS,
    accesses: members::ACCESSES,
    decorators: &[
        "tag(Parser, Token) -> Node",
        "inclusion_tag() -> dict[str, Any]",
        "stringfilter(str)",
    ],
    functions: FUNCTIONS,
    resolve_placeholder,
    infer_slot_type,
    infer_expression_type: models::infer_expression_type,
    correct_checker_type: models::correct_checker_type,
    find_violation,
    ..Framework::EMPTY
};

const CLASSES: Table = &[
    ("django.http", &["HttpRequest", "HttpResponse", "HttpResponseRedirect", "QueryDict"]),
    ("django.http.response", &["HttpResponseBase"]),
    ("django.apps", &["AppConfig"]),
    ("django.apps.registry", &["Apps"]),
    ("django.contrib.admin", &["ModelAdmin"]),
    ("django.core.files.uploadedfile", &["UploadedFile"]),
    ("django.core.management.base", &["CommandParser"]),
    ("django.db.backends.base.base", &["BaseDatabaseWrapper"]),
    ("django.db.backends.base.schema", &["BaseDatabaseSchemaEditor"]),
    ("django.db.models", &["Field as ModelField", "ForeignKey", "ManyToManyField"]),
    ("django.db.models", &["Manager", "Model", "QuerySet"]),
    ("django.db.models.fields.files", &["FieldFile", "ImageFieldFile"]),
    ("django.forms", &["BaseForm", "BaseFormSet", "Field as FormField", "ModelForm"]),
    ("django.forms.renderers", &["BaseRenderer"]),
    ("django.template", &["Context"]),
    ("django.template.base", &["Node", "Parser", "Token"]),
    ("django.urls", &["URLPattern", "URLResolver"]),
    ("django.utils.functional", &["Promise"]),
    ("datetime", &["date", "datetime", "time", "timedelta"]),
    ("decimal", &["Decimal"]),
    ("uuid", &["UUID"]),
    ("builtins", &["Exception"]),
];

const FUNCTIONS: Table = &[
    ("django.shortcuts", &["render redirect() -> HttpResponse", "resolve_url() -> str"]),
    ("django.urls", &["reverse() -> str", "reverse_lazy() -> Promise"]),
    ("django.template.loader", &["render_to_string() -> str"]),
    ("django.templatetags.static", &["static() -> str"]),
    ("django.contrib.auth.views", &["redirect_to_login() -> HttpResponseRedirect"]),
    (
        "django.utils.timezone",
        &["now localtime make_aware make_naive() -> datetime", "localdate() -> date"],
    ),
    (
        "django.utils",
        &[
            "*gettext_lazy format_lazy() -> Promise",
            "*gettext format_html format_html_join mark_safe escape strip_tags slugify() -> str",
            "get_current_timezone_name get_random_string() -> str",
            "force_str urlencode date_format timesince to_locale() -> str",
        ],
    ),
];

fn infer_slot_type(function: &FrameworkFunction, evidence: &SlotEvidence) -> Option<Type> {
    let tracer = &function.tracer;
    let uses_django = tracer.imports_package("django") || function.has_base_from("django.");
    routes::infer_slot_type(function)
        .or_else(|| callbacks::infer_context_processor_type(function))
        .or_else(|| uses_django.then(|| callbacks::infer_slot_type(function, evidence))?)
        .or_else(|| models::infer_parameter_type(function, evidence))
}

fn find_violation(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    ty: &Type,
) -> Option<&'static str> {
    // The class of a lazy string exists only in the stubs, and differs from `Promise` there.
    let is_lazy = |part: &Type| part.is_class("django.utils.functional:Promise");
    match () {
        () if fields::FIELDS.is_field_as_value(context, evidence, ty) => {
            Some("it is a model's field, not the field's value")
        }
        () if ty.contains(&is_lazy) => Some("a lazy string has no public type"),
        () => None,
    }
}

/// Whether `class` is a field, which a model replaces with its value.
pub fn is_model_field(classes: &impl ClassLookup, class: &QualifiedName) -> bool {
    classes.inherits_from(class, "django.db.models.fields:Field")
}

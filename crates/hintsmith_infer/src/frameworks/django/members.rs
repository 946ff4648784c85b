//! The methods and attributes of Django's classes. The signatures agree with django-stubs.
//!
//! `OwnModel` is the model of a view, an admin, a form, a manager or a queryset, `OwnQuerySet` a
//! queryset of that model, and `OwnForm` the form of a view.

use crate::frameworks::tables::Table;

pub(super) const MEMBERS: Table = &[
    ("django.views.generic.base:View", VIEW),
    ("django.views.generic", GENERIC_VIEW),
    ("django.contrib.auth.mixins", &["test_func has_permission() -> bool"]),
    ("django.contrib.auth.mixins", &["handle_no_permission() -> HttpResponse"]),
    ("django.contrib.messages.views", &["get_success_message(dict[str, Any])"]),
    ("django.contrib.auth.mixins", &["dispatch() -> HttpResponseBase"]),
    ("django.contrib.admin.options", ADMIN),
    ("django.contrib.admin.sites", &["get_urls() -> list[URLPattern | URLResolver]"]),
    ("django.contrib.admin.filters", ADMIN_FILTER),
    ("django.forms.forms:BaseForm", FORM),
    ("django.forms.models:BaseModelForm", &["save(bool) -> OwnModel", "instance: OwnModel"]),
    ("django.forms.widgets:Widget", WIDGET),
    ("django.core.management.base", &["add_arguments(CommandParser)", "handle()"]),
    ("django.template.base:Node", &["render(Context) -> str"]),
    ("django.db.models.base:Model", MODEL),
    ("django.db.models.fields:Field", MODEL_FIELD),
    ("django.db.models.manager", &["get_queryset() -> OwnQuerySet"]),
];

pub(super) const ACCESSES: Table = &[
    ("django.http.request:HttpRequest", REQUEST),
    ("django.http.request:QueryDict", &["getlist() -> list[str]", "urlencode() -> str"]),
    ("django.forms.forms:BaseForm", &["clean() -> dict[str, Any] | None"]),
    ("django.views.generic.base:RedirectView", &["get post() -> HttpResponseBase"]),
    ("django.utils.functional:Promise", &["format() -> str"]),
    ("django.db.models.manager", QUERIES),
    ("django.db.models.query:QuerySet", QUERIES),
    ("django.contrib.auth", &["get_username get_full_name() -> str", "has_perm*() -> bool"]),
];

const REQUEST: &[&str] = &[
    "GET POST: QueryDict",
    "path path_info: str",
    "body: bytes",
    "build_absolute_uri get_full_path get_host() -> str",
    "is_secure() -> bool",
];

const VIEW: &[&str] = &[
    "dispatch() -> HttpResponseBase",
    "get post put patch delete head() -> HttpResponse",
    "request: HttpRequest",
];

const GENERIC_VIEW: &[&str] = &[
    "get_context_data get_form_kwargs get_initial() -> dict[str, Any]",
    "render_to_response(dict[str, Any]) -> HttpResponse",
    "get_template_names() -> list[str]",
    "get_success_url() -> str",
    "get_form(type[OwnForm]) -> OwnForm",
    "get_form_class() -> type[OwnForm]",
    "form_valid form_invalid(OwnForm) -> HttpResponse",
    "get_queryset() -> OwnQuerySet",
    "get_object(OwnQuerySet) -> OwnModel",
    "get_paginate_by(OwnQuerySet) -> int | None",
];

/// A middleware has no base class.
pub(super) const MIDDLEWARE: &[&str] = &[
    "process_view(HttpRequest, Callable[..., Any], tuple[Any, ...], dict[str, Any])",
    "process_response(HttpRequest, HttpResponse) -> HttpResponse",
    "process_exception(HttpRequest, Exception)",
];

const ADMIN: &[&str] = &[
    "get_urls() -> list[URLPattern]",
    "get_queryset() -> OwnQuerySet",
    "get_search_results(_, OwnQuerySet, str) -> tuple[OwnQuerySet, bool]",
    "get_actions() -> dict[str, Any]",
    "get_form(_, OwnModel, bool) -> type[ModelForm]",
    "has_*_permission() -> bool",
    "save_model(_, OwnModel, ModelForm, bool)",
    "save_formset(_, ModelForm, BaseFormSet, bool)",
    "formfield_for_dbfield formfield_for_choice_field(ModelField) -> FormField | None",
    "formfield_for_foreignkey(ForeignKey)",
    "formfield_for_manytomany(ManyToManyField)",
    "changelist_view(_, dict[str, Any]) -> HttpResponse",
    "add_view(_, str, dict[str, Any]) -> HttpResponse",
    "change_view changeform_view(_, str, str, dict[str, Any]) -> HttpResponse",
    "delete_view history_view(_, str, dict[str, Any]) -> HttpResponse",
    "response_add response_change(_, OwnModel) -> HttpResponse",
];

const ADMIN_FILTER: &[&str] =
    &["lookups(_, ModelAdmin)", "queryset(_, OwnQuerySet) -> OwnQuerySet"];

const FORM: &[&str] = &[
    "clean() -> dict[str, Any]",
    "cleaned_data: dict[str, Any]",
    "is_valid has_changed() -> bool",
];

const WIDGET: &[&str] = &[
    "render(str, _, dict[str, Any] | None, BaseRenderer | None) -> str",
    "get_context(str, _, dict[str, Any] | None) -> dict[str, Any]",
    "build_attrs(dict[str, Any], dict[str, Any] | None) -> dict[str, Any]",
];

const MODEL: &[&str] = &[
    "save save_base clean full_clean refresh_from_db() -> None",
    "delete(_, bool) -> tuple[int, dict[str, int]]",
    "get_absolute_url get_*_display() -> str",
];

const MODEL_FIELD: &[&str] = &[
    "deconstruct() -> tuple[str, str, Sequence[Any], dict[str, Any]]",
    "contribute_to_class(type[Model], str, bool) -> None",
    "get_internal_type() -> str",
    "value_to_string(Model) -> str",
    "db_type(BaseDatabaseWrapper)",
    "from_db_value(_, _, BaseDatabaseWrapper)",
];

const QUERIES: &[&str] = &[
    "all annotate alias defer distinct exclude extra filter none only() -> OwnQuerySet",
    "order_by prefetch_related reverse select_for_update select_related union using() -> OwnQuerySet",
    "get create latest earliest() -> OwnModel",
    "first last() -> OwnModel | None",
    "get_or_create update_or_create() -> tuple[OwnModel, bool]",
    "bulk_create() -> list[OwnModel]",
    "aggregate() -> dict[str, Any]",
    "delete() -> tuple[int, dict[str, int]]",
    "count update() -> int",
    "exists() -> bool",
];

//! The arguments that Django passes to functions that no base class declares: views, middleware,
//! signal receivers, migrations, template tags and the methods of an admin.

use itertools::Itertools;

use super::members::MIDDLEWARE;
use super::models::{find_associated_model, resolve_placeholder};
use crate::evidence::SlotEvidence;
use crate::frameworks::command_options::has_keyword_value;
use crate::frameworks::tables::{Entry, matches_name};
use crate::frameworks::{FrameworkFunction, Tracer};
use hintsmith_python::syntax::{Field, Node};
use hintsmith_python::types::{TYPE, Type};

const MODEL_SIGNALS: &str = "pre_save post_save pre_delete post_delete";

pub(super) fn infer_slot_type(
    function: &FrameworkFunction,
    evidence: &SlotEvidence,
) -> Option<Type> {
    let (tracer, name) = (&function.tracer, function.slot.name);
    let is_admin = function.has_base_from("django.contrib.admin.options");
    let is_unused = evidence.constraints.members.is_empty();
    let has_parameter =
        |name: &str| function.node.iter_parameters().any(|parameter| parameter.name.text() == name);
    let is_middleware = || {
        let class = function.node.parent().parent().text();
        class.contains("get_response") && !class.contains("async")
    };
    match name {
        "request" => infer_request_type(function),
        _ if has_parameter("request")
            && let Some(entry) =
                Entry::find_by_name(&super::FRAMEWORK, MIDDLEWARE, function.name) =>
        {
            entry.resolve_slot(function)
        }
        "attrs" if function.has_base_from("django.forms.widgets") => Some(build_keyword_dict()),
        "get_response" if function.position == Some(0) && is_middleware() => {
            let (request, response) =
                (lookup_request(tracer)?, tracer.lookup_class("HttpResponse")?);
            Some(Type::new_callable(Some(vec![request]), response))
        }
        "return" if function.name == "__call__" && has_parameter("request") && is_middleware() => {
            tracer.lookup_class("HttpResponse")
        }
        "apps" if has_parameter("schema_editor") => tracer.lookup_class("Apps"),
        "schema_editor" => tracer.lookup_class("BaseDatabaseSchemaEditor"),
        "context" if function.node.get_decorators().any(takes_context) => {
            tracer.lookup_class("Context")
        }
        "modeladmin" => tracer.lookup_class("ModelAdmin"),
        "queryset" | "qs"
            if is_admin
                || has_parameter("modeladmin")
                || function.has_base_from("django_filters") =>
        {
            resolve_placeholder(tracer, "OwnQuerySet", &function.owner)
        }
        // The object of an inline's methods is of the parent's model.
        "obj"
            if is_admin
                && has_parameter("request")
                && function.has_base_from("django.contrib.admin.options:InlineModelAdmin") =>
        {
            tracer.lookup_class("Model").filter(|_| is_unused)
        }
        "obj" if is_admin => find_associated_model(tracer, &function.owner)
            .or_else(|| tracer.lookup_class("Model").filter(|_| is_unused)),
        _ => infer_signal_argument(function, evidence),
    }
}

fn build_keyword_dict() -> Type {
    Type::new_generic("builtins:dict", [Type::new_builtin("str"), Type::Any])
}

fn takes_context(decorator: Node) -> bool {
    has_keyword_value(decorator, "takes_context", "True")
}

/// Whether `function` is a signal receiver or a template tag, whose keywords can be anything.
pub(in crate::frameworks) fn is_callback(function: &FrameworkFunction) -> bool {
    function.tracer.imports_package("django")
        && (function.find_decorator("simple_tag").is_some()
            || !list_connections(function).is_empty())
}

/// A context processor's module often imports nothing from Django.
pub(super) fn infer_context_processor_type(function: &FrameworkFunction) -> Option<Type> {
    let file = &function.tracer.context.graph.modules.project[function.id.file];
    let parameter = function.node.iter_parameters().exactly_one().ok()?;
    (file.module.ends_with("context_processors") && parameter.name.text() == "request").then(
        || match function.position {
            Some(_) => lookup_request(&function.tracer),
            None => Some(build_keyword_dict()),
        },
    )?
}

fn infer_request_type(function: &FrameworkFunction) -> Option<Type> {
    let mut packages = ["rest_framework", "requests", "httpx", "urllib3"].into_iter();
    let is_ambiguous = packages.any(|package| function.tracer.imports_package(package));
    (!is_ambiguous || function.has_base_from("django."))
        .then(|| lookup_request(&function.tracer))?
}

/// The file may import a subclass with the attributes that the project's middleware adds.
pub(super) fn lookup_request(tracer: &Tracer) -> Option<Type> {
    let module = &tracer.context.graph.modules.project[tracer.file].module;
    let imported = tracer.context.snapshot.lookup_symbol(tracer.file, module, "HttpRequest");
    (imported.and_then(|symbol| tracer.to_instance(symbol)))
        .filter(|ty| tracer.inherits_from(ty, "django.http.request:HttpRequest"))
        .or_else(|| tracer.lookup_class("HttpRequest"))
}

/// The name of each signal that `function` receives, and the call that connects it.
fn list_connections<'a>(function: &FrameworkFunction<'a>) -> Vec<(&'a str, Node<'a>)> {
    let decorators =
        function.node.get_decorators().filter(|node| node.get_last_name() == "receiver");
    let decorated =
        decorators.filter_map(|call| Some((call.get_argument(0)?.get_last_name(), call)));
    let reads = function.node.field(Field::Name).into_iter();
    let calls = reads
        .flat_map(|name| function.tracer.module.iter_reads(name))
        .filter_map(Node::get_receiving_call);
    let connected = calls.filter(|call| call.get_last_name() == "connect").filter_map(|call| {
        Some((call.field(Field::Function)?.field(Field::Object)?.get_last_name(), call))
    });
    decorated.chain(connected).collect()
}

fn infer_signal_argument(function: &FrameworkFunction, evidence: &SlotEvidence) -> Option<Type> {
    let (tracer, name) = (&function.tracer, function.slot.name);
    let types = list_connections(function).into_iter().map(|(signal, call)| {
        let find_model = || {
            let sender =
                call.get_keyword_argument("sender").and_then(|node| tracer.resolve_class(node));
            sender.or_else(|| {
                tracer.lookup_class("Model").filter(|_| {
                    evidence
                        .constraints
                        .members
                        .iter()
                        .all(|(member, _)| matches_name("pk _meta save delete", member))
                })
            })
        };
        match name {
            "instance" if matches_name(MODEL_SIGNALS, signal) => find_model(),
            "sender" if matches_name(MODEL_SIGNALS, signal) => {
                Some(Type::new_generic(TYPE, [find_model()?]))
            }
            "sender" if matches_name("*_migrate", signal) => tracer.lookup_class("AppConfig"),
            "sender" if evidence.constraints.uses.is_empty() => Some(Type::new_builtin("object")),
            "connection" if signal == "connection_created" => {
                tracer.lookup_class("BaseDatabaseWrapper")
            }
            "created" | "raw" | "reverse" => Some(Type::new_builtin("bool")),
            "using" | "action" => Some(Type::new_builtin("str")),
            _ => None,
        }
    });
    types.collect::<Option<Vec<_>>>().filter(|types| !types.is_empty()).map(Type::new_union)
}

//! The views in Django's URL patterns, and the arguments that the patterns capture.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::frameworks::tables::matches_name;
use crate::frameworks::{FrameworkFunction, Tracer};
use crate::graph::NodeRef;
use hintsmith_checker::Checker;
use hintsmith_codegen::resolve_symbol;
use hintsmith_python::syntax::{Field, Kind, ModuleIndexes, Node};
use hintsmith_python::types::Type;

const HANDLERS: &str = "get post put patch delete head dispatch";
/// Decorators that pass a view's arguments and its result on unchanged.
const TRANSPARENT_DECORATORS: &str = "*_required require_* csrf_* *_cache cache_* sensitive_* \
    xframe_* vary_on_* user_passes_test ensure_csrf_cookie method_decorator atomic";

#[derive(Default)]
pub(in crate::frameworks) struct RouteIndex {
    /// For each view's name, the calls of `path` or `re_path`, and the expression that names it.
    by_view: FxHashMap<String, Vec<(NodeRef, NodeRef)>>,
    /// The calls that include other patterns, to whose views they pass what they capture.
    prefixes: Vec<NodeRef>,
}

impl RouteIndex {
    /// Covers the whole project, since the graph of a review seldom has the URL patterns.
    pub fn new(checker: &Checker, modules: &ModuleIndexes) -> Self {
        let mut files = modules.project.find_files_with_word("urlpatterns");
        files.retain(|&file| !modules.project[file].is_test);
        let mut index = Self::default();
        for file in checker.filter_parsable(files) {
            let calls = modules[file].tree.root().descendants().filter(|node| {
                node.kind() == Kind::Call && matches_name("path re_path url", node.get_last_name())
            });
            for call in calls {
                if call.get_argument(1).is_some_and(|view| view.get_last_name() == "include") {
                    index.prefixes.push(NodeRef::new(file, call));
                }
                let Some(view) = find_view(call) else { continue };
                let routes = index.by_view.entry(view.get_last_name().to_owned()).or_default();
                routes.push((NodeRef::new(file, call), NodeRef::new(file, view)));
            }
        }
        index
    }
}

/// The function or class of a route, without `as_view()` and transparent decorators.
fn find_view(route: Node) -> Option<Node> {
    let mut view = route.get_keyword_argument("view").or(route.get_argument(1))?;
    while view.kind() == Kind::Call {
        view = match view.get_last_name() {
            "as_view" => view.field(Field::Function)?.field(Field::Object)?,
            name if matches_name(TRANSPARENT_DECORATORS, name) => view.get_argument(0)?,
            _ => return None,
        };
    }
    Some(view)
}

fn list_routes<'a>(function: &FrameworkFunction<'a>) -> Vec<Node<'a>> {
    let context = function.tracer.context;
    let modules = context.graph.modules;
    let name = match function.owner.get_name() {
        Some(class) if matches_name(HANDLERS, function.name) => class.clone(),
        _ => modules.qualify_path(function.id.file, &function.id.get_function(modules).path),
    };
    let routes = context.type_index.frameworks.routes.by_view.get(name.get_last_name());
    let routes = routes.into_iter().flatten().filter(|(_, view)| {
        let symbol = resolve_symbol(
            context.snapshot,
            view.file,
            &modules[view.file],
            modules.get_node(*view),
        );
        symbol.is_some_and(|symbol| symbol.get_name() == Some(&name))
    });
    routes.map(|&(call, _)| modules.get_node(call)).collect()
}

pub(super) fn infer_slot_type(function: &FrameworkFunction) -> Option<Type> {
    let (tracer, routes) = (&function.tracer, list_routes(function));
    let is_transparent =
        |decorator: Node| matches_name(TRANSPARENT_DECORATORS, decorator.get_last_name());
    let is_plain = function.node.get_decorators().all(is_transparent);
    match function.position {
        _ if routes.is_empty() => None,
        None => tracer.lookup_class("HttpResponseBase").filter(|_| is_plain),
        Some(0) if is_plain && function.owner == Type::Unknown => {
            super::callbacks::lookup_request(tracer)
        }
        Some(_) => {
            let captured = routes
                .iter()
                .filter_map(|&route| infer_captured_type(tracer, route, function.slot.name));
            let types: Vec<Type> = captured.try_collect().ok()?;
            if !types.is_empty() {
                return Some(Type::new_union(types));
            }
            let graph = tracer.context.graph;
            let prefixes = tracer.context.type_index.frameworks.routes.prefixes.iter();
            let mut captured = prefixes.filter_map(|&prefix| {
                infer_captured_type(tracer, graph.get_node(prefix), function.slot.name)
            });
            captured.all_equal_value().ok()?.ok()
        }
    }
}

/// `None` if `route` does not pass `name`, and an error if it passes a value of an unknown type.
fn infer_captured_type(tracer: &Tracer, route: Node, name: &str) -> Option<Result<Type, ()>> {
    let extra = route.get_keyword_argument("kwargs").or(route.get_argument(2));
    if extra.is_some_and(|extra| extra.get_keyword().is_none() && extra.text().contains(name)) {
        return Some(Err(()));
    }
    let pattern = route.get_argument(0)?.text();
    if route.get_last_name() != "path" {
        return pattern.contains(&format!("(?P<{name}>")).then(|| Ok(Type::new_builtin("str")));
    }
    let converter = crate::frameworks::flask::find_converter(pattern, name)?;
    let ty = match converter {
        "" | "str" | "slug" | "path" => Some(Type::new_builtin("str")),
        "int" => Some(Type::new_builtin("int")),
        "uuid" => tracer.lookup_class("UUID"),
        _ => None,
    };
    Some(ty.ok_or(()))
}

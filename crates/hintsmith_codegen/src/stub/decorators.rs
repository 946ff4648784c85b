//! Selects the decorators that a stub keeps, and represents the effects of the others.

use itertools::Itertools;

use super::classes::sets_metaclass;
use super::expressions::{is_path, is_simple};
use super::items::Line;
use super::{LineSource, Writer};
use hintsmith_checker::ResolvedSymbol;
use hintsmith_python::syntax::{Field, Function, Kind, ModuleIndex, Node, ParameterKind};
use hintsmith_python::types::{Origin, Type};

pub const ACCESSORS: &[&str] = &["setter", "deleter", "getter"];
/// Decorators that give a checker no information in a stub.
const OMITTED_DECORATORS: &[&str] =
    &["wraps", "override", "no_type_check", "register", "validator", "default"];
const CACHE_DECORATORS: &[&str] = &["lru_cache", "cache"];

/// The return class of a static context manager method. With the second decorator in the stub,
/// stubtest would not detect that the method is static.
pub fn get_context_manager_class(function: Node) -> Option<&'static str> {
    match function.get_decorators().map(Node::get_last_name).collect_vec()[..] {
        ["staticmethod", "contextmanager"] => Some("_GeneratorContextManager"),
        ["staticmethod", "asynccontextmanager"] => Some("_AsyncGeneratorContextManager"),
        _ => None,
    }
}

impl<'a> Writer<'a> {
    pub(super) fn render_decorators(&mut self, definition: Node<'a>) -> Vec<Line> {
        let mut lines = Vec::new();
        for decorator in definition.get_decorators() {
            if let Some(text) = self.render_decorator(decorator, definition) {
                lines.push(self.finish_line(LineSource::Node(decorator.id), format!("@{text}")));
            }
        }
        lines
    }

    /// Omits an untyped decorator: checkers then assume that it preserves the signature.
    fn render_decorator(&mut self, decorator: Node<'a>, definition: Node) -> Option<String> {
        let (module, name) = (self.module_index, decorator.get_last_name());
        let head = decorator.field(Field::Function).unwrap_or(decorator);
        if ACCESSORS.contains(&name) {
            return Some(decorator.text().to_owned());
        }
        let is_relevant = !OMITTED_DECORATORS.contains(&name) && !sets_metaclass(decorator);
        let first = head.get_first_name().filter(|_| is_path(head) && is_relevant)?;
        let bindings = &module.scopes.get_symbol(first)?.bindings;
        let resolved = self.resolve_symbol(head);
        let snapshot = self.generator.snapshot;
        let defining_module =
            resolved.as_ref().and_then(ResolvedSymbol::get_name).map(|name| name.get_module());
        let is_stdlib = bindings.is_empty()
            || defining_module.and_then(|name| snapshot.find_module_origin(name))
                == Some(Origin::StandardLibrary)
            || defining_module == Some("typing_extensions");
        let is_property =
            ["property", "reify"].iter().any(|suffix| name.to_lowercase().ends_with(suffix));
        if is_property && !is_stdlib && !name.contains("class") && name != "hybrid_property" {
            return Some(self.import_stdlib("functools", "cached_property"));
        }
        let defined = definition.field(Field::Name)?.text();
        let is_kept = match &resolved {
            // In typeshed a cached function takes any arguments, so its signature would be lost.
            _ if is_stdlib && CACHE_DECORATORS.contains(&name) => {
                self.generator.managed_caches.contains(defined)
            }
            _ if name.ends_with("contextmanager")
                && get_context_manager_class(definition).is_some() =>
            {
                false
            }
            _ if is_stdlib || self.is_field_decorator(decorator) => true,
            Some(ResolvedSymbol::Function(function)) => snapshot
                .get_signatures(function)
                .iter()
                .any(|signature| signature.returns != Type::Unknown),
            Some(ResolvedSymbol::Class(_)) => {
                definition.kind() == Kind::FunctionDefinition && head == decorator
            }
            _ => false,
        };
        let is_simple_argument = |argument: Node| {
            let value = argument.field(Field::Value).filter(|_| argument.get_keyword().is_some());
            let value = value.unwrap_or(argument);
            is_simple(value)
                || is_path(value)
                || matches!(value.kind(), Kind::String | Kind::ConcatenatedString)
        };
        let is_copyable = is_stdlib
            || self.is_field_decorator(decorator)
            || decorator.get_arguments().all(is_simple_argument);
        (is_kept && is_copyable).then(|| self.render_expression(decorator))
    }

    /// Renders `manager[T]` for the yielded type. `slot` is the return slot, if it was inferred.
    pub(super) fn render_context_manager(
        &mut self,
        manager: &str,
        function: Node,
        slot: Option<usize>,
    ) -> String {
        let yielded = match function.field(Field::ReturnType) {
            Some(annotation) => {
                get_first_type_argument(annotation).map(|node| self.render_annotation(node))
            }
            None => slot.and_then(|slot| {
                self.render_type(
                    slot,
                    self.generator.types.get(&slot)?.get_arguments().first()?,
                    function,
                )
            }),
        };
        let yielded = yielded.unwrap_or_else(|| self.render_incomplete());
        format!("{}[{yielded}]", self.import_stdlib("contextlib", manager))
    }

    /// The parameters that a decorator's wrapper rebinds, so that callers may pass other types
    /// than the body receives.
    pub(super) fn find_converted_slots(&self, function: &Function) -> Vec<usize> {
        let mut slots = Vec::new();
        for decorator in self.module_index.get_node(function.node).get_decorators() {
            let Some((module, wrapper)) = self.find_wrapper(decorator) else { continue };
            for (position, wrapper_slot) in
                module.slots[wrapper.parameters.clone()].iter().enumerate()
            {
                let symbol = module.scopes.get_symbol(module.get_node(wrapper_slot.anchor));
                let mut parameters = function.parameters.clone();
                let position = position.checked_sub(usize::from(function.receiver.is_some()));
                match wrapper_slot.get_parameter_kind() {
                    _ if symbol.is_none_or(|symbol| symbol.bindings.len() == 1) => {}
                    Some(ParameterKind::Star) => {
                        slots.extend(parameters.skip(position.unwrap_or(0)))
                    }
                    Some(ParameterKind::Positional) => {
                        slots.extend(position.and_then(|index| parameters.nth(index)))
                    }
                    _ => slots.extend(parameters.find(|&index| {
                        self.module_index.slots[index].name == wrapper_slot.name
                            && !wrapper_slot.is_starred()
                    })),
                }
            }
        }
        slots
    }

    /// The innermost function in a first-party decorator.
    fn find_wrapper(&self, decorator: Node) -> Option<(&'a ModuleIndex<'a>, &'a Function<'a>)> {
        let resolved =
            self.resolve_symbol(decorator.field(Field::Function).unwrap_or(decorator))?;
        let name = resolved.get_name()?;
        let module = &self.generator.modules[self.generator.snapshot.find_defining_file(name)?];
        let prefix = format!("{}.<locals>.", name.get_path());
        let nested = module.functions.iter().filter(|function| function.path.starts_with(&prefix));
        Some((module, nested.max_by_key(|function| function.path.matches('.').count())?))
    }

    /// The function whose signature a decorator copies to a `(*args, **kwargs)` definition.
    pub(super) fn find_signature_source(&self, definition: Node<'a>) -> Option<Node<'a>> {
        let module = self.module_index;
        let function = &module.functions[module.get_function_index(definition)?];
        let parameters = &module.slots[function.parameters.clone()];
        if parameters.is_empty() || !parameters.iter().all(|slot| slot.is_starred()) {
            return None;
        }
        let source =
            definition.get_decorators().find_map(|decorator| match decorator.get_last_name() {
                "wraps" => decorator.get_argument(0),
                _ => find_assigned_signature(self.find_definition(decorator)?),
            })?;
        let source = self.find_definition(source)?;
        (module.functions[module.get_function_index(source)?].class == function.class)
            .then_some(source)
    }
}

/// `f`, if `decorator` runs `function.__signature__ = signature(f)` and returns `function`.
fn find_assigned_signature(decorator: Node<'_>) -> Option<Node<'_>> {
    let body = decorator.field(Field::Body)?;
    let last = body.children().last().filter(|node| node.kind() == Kind::ReturnStatement)?;
    let target = format!("{}.__signature__", last.get_first_child()?.text());
    let mut statements = body.children().filter_map(Node::get_first_child);
    let assignment = statements
        .find(|node| node.field(Field::Left).is_some_and(|node| node.text() == target))?;
    assignment
        .field(Field::Right)
        .filter(|node| node.get_last_name() == "signature")?
        .get_argument(0)
}

fn get_first_type_argument(annotation: Node<'_>) -> Option<Node<'_>> {
    annotation.descendants().find_map(|node| match node.kind() {
        Kind::TypeParameter => node.get_first_child(),
        Kind::Subscript => node.field(Field::Subscript),
        _ => None,
    })
}

//! The edges from an argument: into the project's functions, through plain ones, and to readers.

use super::known::{self, is_listed};
use super::packages::is_standard_library;
use super::parameters::{is_variadic, match_parameters};
use super::resolve::{Binding, MAX_DEPTH, Target, get_last_segment};
use super::search::Expansion;
use super::state::{
    Access, Edge, Frame, Location, NAME_MATCH_COST, Query, Reader, State, UNRESOLVED_CALLEE_COST,
    Value, ValueKind,
};
use hintsmith_python::syntax::{Field, Kind, Node, NodeRef, Position, find_scope};

impl<'a> Expansion<'a> {
    /// The value is an argument of `call`, which is a call or a decorator.
    pub fn follow_argument(&mut self, call: NodeRef, position: &Position, value: Value) {
        let Some(callee) = self.context.get_node(call).get_first_child() else { return };
        if matches!(callee.get_last_name(), "setter" | "getter" | "deleter") {
            return;
        }
        // argparse makes each default an attribute of the parsed arguments.
        if let ("set_defaults", Position::Keyword(name)) = (callee.get_last_name(), position)
            && value.is_definition()
        {
            self.add_query(Query::Attribute { owner: None, name: (**name).into() }, value);
        }
        for target in self.context.resolve_expression(call.file, callee).iter() {
            match target {
                Target::External(path) if self.context.find_reader(path).is_none() => {
                    self.pass_to_container_method(call, callee, value);
                    self.pass_to_plain_function(call, path, position, value);
                }
                Target::Data => self.pass_to_container_method(call, callee, value),
                Target::Unknown => self.pass_to_unresolved(call, callee, position, value),
                _ => self.pass_to_target(call, target, position, value),
            }
        }
    }

    fn pass_to_target(
        &mut self,
        call: NodeRef,
        target: &Target,
        position: &Position,
        value: Value,
    ) {
        match *target {
            Target::Function(function, binding) => {
                self.enter_function(Frame { call, function }, binding, position, value, 0);
                let node = self.context.get_node(function);
                let owner = find_scope(node);
                if let Some(name) = node.field(Field::Name).map(Node::text)
                    && owner.kind() == Kind::ClassDefinition
                    && !name.starts_with("__")
                    && value.is_definition()
                {
                    // The overrides in subclasses.
                    let (owner, position) = (NodeRef::new(function.file, owner), position.clone());
                    let query =
                        Query::Method { owner: Some(owner), name: name.into(), call, position };
                    self.add_step(Location::Project(query), value, 0);
                }
            }
            Target::Class(class) => self.pass_to_constructor(call, class, position, value),
            Target::Instance(class) => {
                self.pass_to_method(call, class, "__call__", position, value)
            }
            Target::External(ref path) => {
                let is_subject = match position {
                    Position::Index(index) => *index == 0,
                    Position::Keyword(name) => !name.ends_with("ns") && !name.ends_with("als"),
                    Position::Unknown => true,
                };
                let is_standard = is_standard_library(path.split('.').next().unwrap_or_default());
                let is_ignored = is_listed(known::SIGNATURE_READERS, path)
                    && !self.context.may_use_annotations(call.file, self.context.get_node(call));
                // The other arguments of `get_type_hints` are namespaces.
                if !is_standard || (is_subject && !is_ignored && value.pending_calls == 0) {
                    self.escape_to_external(call, path, value);
                }
            }
            _ => {}
        }
    }

    pub fn escape_to_external(&mut self, site: NodeRef, path: &str, value: Value) {
        if let Some(reader) = self.context.find_reader(path) {
            self.add_escape(site, value, reader, 0);
        }
    }

    /// A decorator, a base class or a registering method may belong to any reader in the project.
    /// Another callee may belong only to one that its file imports, directly or through one module.
    pub fn escape_to_unresolved(&mut self, site: NodeRef, value: Value) {
        if !value.is_any_of(&[ValueKind::Function, ValueKind::Class]) {
            return;
        }
        let (context, node) = (self.context, self.context.get_node(site));
        let is_registration = node.kind() != Kind::Call
            || node.get_first_child().is_some_and(|callee| callee.kind() == Kind::Call)
            || is_listed(known::REGISTERING_METHODS, node.get_last_name());
        let (package, access) = if is_registration {
            (context.find_imported_reader(site.file), Access::Members)
        } else {
            let mut files = [&site.file].into_iter().chain(context.project.get_imports(site.file));
            (files.find_map(|&file| context.find_reading_import(file)), Access::Signature)
        };
        if let Some(package) = package {
            let description =
                format!("unresolved code, which may belong to a reader such as {package}").into();
            self.add_escape(site, value, Reader { access, description }, UNRESOLVED_CALLEE_COST);
        }
    }

    pub fn enter_function(
        &mut self,
        frame: Frame,
        binding: Binding,
        position: &Position,
        value: Value,
        cost: u8,
    ) {
        for parameter in match_parameters(self.context.get_node(frame.function), binding, position)
        {
            let location = Location::Variable(NodeRef::new(frame.function.file, parameter));
            let value = if is_variadic(parameter) { value.wrap_in_container() } else { value };
            let edge = Edge::Call(frame, self.context.intern_state(State { location, value }));
            self.edges.push((edge, cost + value.get_step_cost()));
        }
    }

    pub fn pass_to_method(
        &mut self,
        call: NodeRef,
        class: NodeRef,
        name: &str,
        position: &Position,
        value: Value,
    ) {
        for method in self.context.resolve_member(class, name, Binding::Bound, MAX_DEPTH) {
            if matches!(method, Target::Function(..) | Target::External(_)) {
                self.pass_to_target(call, &method, position, value);
            }
        }
    }

    fn pass_to_constructor(
        &mut self,
        call: NodeRef,
        class: NodeRef,
        position: &Position,
        value: Value,
    ) {
        let context = self.context;
        self.pass_to_method(call, class, "__new__", position, value);
        self.pass_to_method(call, class, "__init__", position, value);
        let constructors = context.resolve_member(class, "__init__", Binding::Bound, MAX_DEPTH);
        if constructors.iter().any(|target| matches!(target, Target::Function(..))) {
            return;
        }
        // A generated constructor stores its arguments in fields, and a named tuple is a container.
        let ancestors = context.list_ancestors(class, MAX_DEPTH);
        let mut fields = Vec::new();
        for ancestor in ancestors.iter().rev() {
            let Target::Class(ancestor) = *ancestor else { continue };
            let statements = context.get_node(ancestor).iter_scope_nodes();
            let assignments = statements.filter(|node| node.kind() == Kind::Assignment);
            fields.extend(
                assignments.filter_map(|assignment| Some(assignment.field(Field::Left)?.text())),
            );
        }
        match position {
            Position::Keyword(name) => fields = vec![&**name],
            Position::Index(index) => fields = Vec::from_iter(fields.get(*index).copied()),
            Position::Unknown => {}
        }
        for name in fields {
            self.add_query(Query::Attribute { owner: Some(class), name: name.into() }, value);
        }
        if value.is_definition() {
            self.add_expression(call, value.wrap_in_container());
        }
    }

    fn pass_to_container_method(&mut self, call: NodeRef, callee: Node<'a>, value: Value) {
        let Some(container) = callee.field(Field::Object) else { return };
        if is_listed(known::STORING_METHODS, callee.get_last_name()) {
            self.store_in_container(call.file, container, value);
        }
        if is_listed(known::LOADING_METHODS, callee.get_last_name()) && value.is_definition() {
            self.add_expression(call, value);
        }
    }

    fn pass_to_unresolved(
        &mut self,
        call: NodeRef,
        callee: Node<'a>,
        position: &Position,
        value: Value,
    ) {
        let context = self.context;
        if callee.kind() != Kind::Attribute {
            return self.escape_to_unresolved(call, value);
        }
        self.pass_to_container_method(call, callee, value);
        let name = callee.get_last_name();
        let is_plain = name.starts_with("assert")
            || [known::STORING_METHODS, known::LOADING_METHODS, known::INERT_FUNCTIONS]
                .iter()
                .any(|list| is_listed(list, name));
        let may_register = value.is_definition() && is_listed(known::STORING_METHODS, name);
        if (is_plain && !may_register) || name.starts_with("__") {
            return;
        }
        let query =
            Query::Method { owner: None, name: name.into(), call, position: position.clone() };
        let is_defined = !context.list_candidate_files(&query, value).is_empty();
        self.add_step(Location::Project(query), value, NAME_MATCH_COST);
        if !is_plain && (!is_defined || is_listed(known::REGISTERING_METHODS, name)) {
            self.escape_to_unresolved(call, value);
        }
    }

    /// The value is in the namespace of `type(name, bases, namespace)`, whose keys become attributes.
    fn store_in_dynamic_class(&mut self, call: NodeRef, value: Value) {
        let Some(namespace) = self.context.get_node(call).get_argument(2) else { return };
        let binding = self.context.modules[call.file].find_single_binding(namespace);
        let namespace = binding.and_then(Node::get_assigned_value).unwrap_or(namespace);
        let keys = namespace.children().filter(|item| item.kind() == Kind::Pair);
        let keys = keys.filter_map(|pair| pair.get_first_child()?.get_string_content());
        for name in keys.chain(namespace.get_arguments().filter_map(Node::get_keyword)) {
            self.add_query(Query::Attribute { owner: None, name: name.into() }, value);
        }
        self.add_expression(call, value);
    }

    /// `path` reads no annotation, but may return the value, its members, or pass it on.
    fn pass_to_plain_function(
        &mut self,
        call: NodeRef,
        path: &str,
        position: &Position,
        value: Value,
    ) {
        let node = self.context.get_node(call);
        let name = get_last_segment(path);
        let second = node.get_argument(1);
        match (path, position) {
            (
                "builtins.getattr" | "builtins.hasattr" | "inspect.getattr_static",
                Position::Index(0),
            ) => {
                let is_test = name == "hasattr";
                let attribute =
                    second.filter(|name| !is_test || name.text().contains("__annotations__"));
                attribute.into_iter().for_each(|name| self.follow_attribute(call, name, value));
            }
            ("builtins.getattr", _) => self.add_expression(call, value),
            ("builtins.vars", _) => self.follow_namespace(call, value),
            ("builtins.dir", _) => self.add_enumeration(call, value),
            ("inspect.getmembers" | "inspect.getmembers_static", Position::Index(0)) => {
                self.follow_members(call, value);
            }
            ("builtins.type", _) if second.is_none() && value.is_any_of(&[ValueKind::Instance]) => {
                self.add_expression(call, value.with_kind(ValueKind::Class));
            }
            ("builtins.type", _) if second.is_none() => {}
            ("builtins.type", Position::Index(2)) if value.is_definition() => {
                self.store_in_dynamic_class(call, value);
            }
            ("builtins.setattr", Position::Index(2)) => {
                let Some(object) = node.get_argument(0) else { return };
                match second
                    .filter(|node| node.get_first_child().is_none())
                    .and_then(Node::get_string_content)
                {
                    Some(name) => self.store_in_attribute(call.file, object, name, value),
                    None => self.store_in_container(call.file, object, value),
                }
            }
            ("heapq.heappush" | "bisect.insort", Position::Index(1)) => {
                let Some(container) = node.get_argument(0) else { return };
                self.store_in_container(call.file, container, value);
            }
            // The wrapper takes over the annotations of the wrapped function.
            ("functools.wraps", _) if node.parent().kind() == Kind::Decorator => {
                self.add_expression(NodeRef::new(call.file, node.parent()), value);
            }
            ("functools.wraps", _) => {
                let wrapper = node.as_callee().and_then(|outer| outer.get_argument(0));
                self.assign_target(call.file, wrapper, value);
                self.add_expression(
                    NodeRef::new(call.file, node.as_callee().unwrap_or(node)),
                    value,
                );
            }
            ("functools.update_wrapper", Position::Index(1)) => {
                self.assign_target(call.file, node.get_argument(0), value);
                self.add_expression(call, value);
            }
            (_, Position::Keyword(keyword)) if &**keyword == "key" => {}
            _ if is_listed(known::CONTAINER_FUNCTIONS, name) => {
                if value.is_in_container || matches!(position, Position::Keyword(_)) {
                    self.add_expression(call, value.wrap_in_container());
                }
                if let ("SimpleNamespace", Position::Keyword(keyword)) = (name, position) {
                    self.add_query(Query::Attribute { owner: None, name: keyword.clone() }, value);
                }
            }
            _ if path.starts_with("collections.namedtuple(") => {
                self.add_expression(call, value.wrap_in_container());
                let fields = match position {
                    Position::Keyword(keyword) => vec![keyword.clone()],
                    _ => self.context.list_tuple_fields(call),
                };
                for name in fields {
                    self.add_query(Query::Attribute { owner: None, name }, value);
                }
            }
            _ if is_listed(known::IDENTITY_FUNCTIONS, name) => self.add_expression(call, value),
            // Any other function may be a decorator that is applied by a call.
            (_, Position::Index(0))
                if value.is_definition()
                    && !is_listed(known::INERT_FUNCTIONS, name)
                    && node.kind() == Kind::Call =>
            {
                self.add_expression(call, value);
            }
            _ => {}
        }
        if is_listed(known::HIGHER_ORDER_FUNCTIONS, name) && *position != Position::Index(0)
            || name == "sorted"
        {
            let callbacks = node.get_arguments().enumerate().filter(|(index, argument)| {
                matches!(argument.get_keyword(), Some("key" | "target"))
                    || *index == usize::from(matches!(name, "run_in_executor" | "call_later"))
            });
            for (_, callback) in callbacks {
                for target in
                    self.context.resolve_expression(call.file, callback.get_argument_value()).iter()
                {
                    self.pass_to_target(call, target, &Position::Unknown, value);
                }
            }
        }
    }
}

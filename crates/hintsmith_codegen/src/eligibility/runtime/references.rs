//! The edges from a name to its uses in other files: globals, attributes, methods and modules.

use std::sync::Arc;

use itertools::Itertools;

use super::Context;
use super::resolve::{Binding, MAX_DEPTH, Target, get_last_segment};
use super::search::Expansion;
use super::state::{Frame, Location, NAME_MATCH_COST, Query, Value, ValueKind};
use super::words::WordUse;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Field, Kind, Node, NodeRef, Position, find_scope};

const ENTRY_POINT_FINDERS: &[&str] = &["entry_points", "iter_entry_points"];

impl Context<'_> {
    /// The files whose text may have a match for `query` through which `value` flows on.
    pub(super) fn list_candidate_files(&self, query: &Query, value: Value) -> Arc<[FileId]> {
        let project = self.project;
        let may_be_called =
            !value.is_any_of(&[ValueKind::Function, ValueKind::Method, ValueKind::Annotation]);
        match query {
            Query::Global { module, name } => {
                let others = self.find_files(name, WordUse::Global { may_be_called });
                [module].into_iter().merge(others.iter()).dedup().copied().collect()
            }
            Query::Attribute { name, .. } => {
                self.find_files(name, WordUse::Attribute { may_be_called })
            }
            Query::Method { name, .. } => self.find_files(name, WordUse::Definition),
            Query::Module(module) => {
                let name = &project[*module].module;
                let imported = project.find_module_file(name).unwrap_or(*module);
                let files = self.find_files(get_last_segment(name), WordUse::Module);
                let is_importer = |&file: &FileId| project.get_imports(file).contains(&imported);
                files.iter().copied().filter(is_importer).collect()
            }
            Query::DynamicImport(module) => self.list_loader_files(*module),
            Query::EntryPoint => (ENTRY_POINT_FINDERS.iter())
                .flat_map(|finder| self.find_files_with_word(finder).to_vec())
                .unique()
                .collect(),
        }
    }
}

impl<'a> Expansion<'a> {
    pub fn select_files(&mut self, query: &Query, value: Value) {
        for &file in self.context.list_candidate_files(query, value).iter() {
            self.add_step(Location::File(file, query.clone()), value, 0);
        }
    }

    pub fn follow_module(&mut self, file: FileId, value: Value) {
        self.add_step(Location::Project(Query::Module(file)), value, 0);
        self.add_step(Location::Project(Query::DynamicImport(file)), value, 0);
        if self.context.project.is_entry_point(file, None) {
            self.add_step(Location::Project(Query::EntryPoint), value, 0);
        }
        // Without a component, Fire exposes the globals of its caller.
        let names = self.context.find_word_nodes(file, "Fire").into_iter();
        for call in names.filter_map(|name| name.get_enclosing_access().as_callee()) {
            if call.get_arguments().all(|argument| {
                argument.get_keyword().is_some_and(|keyword| keyword != "component")
            }) {
                self.follow_argument(NodeRef::new(file, call), &Position::Index(0), value);
            }
        }
        for function in ["globals", "locals", "vars", "dir", "eval"] {
            let names = self.context.find_word_nodes(file, function).into_iter();
            for call in names.filter_map(Node::as_callee) {
                let site = NodeRef::new(file, call);
                let is_global = function == "globals" || find_scope(call).is_root();
                match (function, call.get_argument(0)) {
                    ("eval", Some(name)) => self.follow_attribute(site, name, value),
                    ("dir", None) if is_global => self.add_enumeration(site, value),
                    (_, None) if is_global => self.follow_namespace(site, value),
                    _ => {}
                }
            }
        }
    }

    pub fn search_file(&mut self, file: FileId, query: &Query, value: Value) {
        let context = self.context;
        match query {
            Query::Global { module, name } => {
                for node in context.find_word_nodes(file, name) {
                    self.match_global(file, node, *module, name, value);
                }
            }
            Query::Attribute { owner, name } => {
                for node in context.find_word_nodes(file, name) {
                    self.match_attribute(file, node, *owner, name, value);
                }
            }
            Query::Method { owner, name, call, position } => {
                for method in context.find_word_nodes(file, name).into_iter().map(Node::parent) {
                    let class = NodeRef::new(file, find_scope(method));
                    if method.kind() == Kind::FunctionDefinition
                        && find_scope(method).kind() == Kind::ClassDefinition
                        && owner.is_none_or(|owner| {
                            context.list_ancestors(class, MAX_DEPTH).contains(&Target::Class(owner))
                        })
                    {
                        let is_static = method.has_decorator(&["staticmethod"]);
                        let binding = if is_static { Binding::Unbound } else { Binding::Bound };
                        let frame = Frame { call: *call, function: NodeRef::new(file, method) };
                        self.enter_function(frame, binding, position, value, 0);
                    }
                }
            }
            Query::Module(module) => self.match_module(file, *module, value),
            Query::DynamicImport(module) => {
                self.match_loaders(file, *module, value);
                self.match_namespace_readers(file, *module, value);
            }
            Query::EntryPoint => {
                let names = context.find_word_nodes(file, "load").into_iter();
                let calls = names.filter_map(|name| name.get_enclosing_access().as_callee());
                for call in calls.filter(|call| call.get_argument(0).is_none()) {
                    self.add_expression(NodeRef::new(file, call), value);
                }
            }
        }
    }

    /// `node` is an occurrence in `file` of `name`, which is a global of `module`.
    fn match_global(
        &mut self,
        file: FileId,
        node: Node<'a>,
        module: FileId,
        name: &str,
        value: Value,
    ) {
        let (context, module_index) = (self.context, &self.context.modules[file]);
        let is_source = |other: &str| {
            let source = context.find_source_file(other);
            source.is_some_and(|source| context.trace_global(source, name).contains(&module))
        };
        if let Some((object, result)) = find_attribute_access(node, name) {
            let targets = context.resolve_expression(file, object);
            if targets
                .iter()
                .any(|target| matches!(target, Target::Module(other) if is_source(other)))
            {
                self.add_expression(NodeRef::new(file, result), value);
            }
        } else if let Some(text) = node.get_string_content() {
            // An import string: "package.module.name" or "package.module:name".
            let path = text.strip_suffix(name).and_then(|rest| rest.strip_suffix(['.', ':']));
            let is_annotation = node.get_role() == Field::Type && text == name;
            if path.is_some_and(is_source)
                || (is_annotation && is_source(&context.project[file].module))
            {
                self.add_expression(NodeRef::new(file, node), value);
            }
        } else if node.parent().kind() == Kind::DottedName {
            let imports = module_index.imports.iter().filter(|import| {
                import.symbol == Some(name)
                    && module_index.get_node(import.statement).contains(node)
            });
            for import in imports {
                if context.find_module(file, import.module).is_some_and(|other| is_source(&other)) {
                    self.assign_target(file, Some(module_index.get_node(import.binding)), value);
                }
            }
        } else if module_index
            .scopes
            .get_symbol(node)
            .is_some_and(|symbol| symbol.bindings.is_empty())
            && is_source(&context.project[file].module)
        {
            self.add_expression(NodeRef::new(file, node), value);
        }
    }

    fn match_attribute(
        &mut self,
        file: FileId,
        node: Node<'a>,
        owner: Option<NodeRef>,
        name: &str,
        value: Value,
    ) {
        let context = self.context;
        let Some((object, result)) = find_attribute_access(node, name) else { return };
        let is_called = result.as_callee().is_some()
            && value.is_any_of(&[ValueKind::Function, ValueKind::Method]);
        if is_called || result.get_binder().is_some() {
            return;
        }
        let targets = context.resolve_expression(file, object);
        let costs = targets.iter().filter_map(|target| match (target, owner) {
            (&(Target::Class(class) | Target::Instance(class)), Some(owner)) => {
                // A mixin uses attributes that its sibling base defines.
                let is_undefined = || {
                    context.resolve_member(class, name, Binding::Bound, MAX_DEPTH)
                        == [Target::Unknown]
                };
                let is_related = context.are_related(class, owner);
                (is_related.then_some(0)).or_else(|| is_undefined().then_some(NAME_MATCH_COST))
            }
            (Target::Module(_) | Target::Data, _) | (Target::External(_), Some(_)) => None,
            _ => Some(NAME_MATCH_COST),
        });
        if let Some(cost) = costs.min() {
            self.add_step(Location::Expression(NodeRef::new(file, result)), value, cost);
        }
    }

    fn match_module(&mut self, file: FileId, module: FileId, value: Value) {
        let context = self.context;
        let Some(module_index) = context.get_module_index(file) else { return };
        let name = context.project[module].module.as_str();
        let last_segment = get_last_segment(name);
        let aliases = (module_index.imports.iter())
            .filter(|import| {
                get_last_segment(import.symbol.unwrap_or(import.module)) == last_segment
            })
            .map(|import| get_last_segment(import.local_name));
        let expected = Target::Module(Arc::from(name));
        for word in aliases.chain([last_segment]).unique() {
            for node in context.find_word_nodes(file, word) {
                let node = node.get_enclosing_access();
                // A named global is followed from its own definition.
                let is_qualifier = node.get_role() == Field::Object
                    && !node.parent().get_last_name().ends_with("__");
                if !is_qualifier
                    && node.parent().kind() != Kind::DottedName
                    && context.resolve_expression(file, node).contains(&expected)
                {
                    self.add_expression(NodeRef::new(file, node), value);
                }
            }
        }
    }
}

/// The object and the result, if `node` is the name in `object.name` or `getattr(object, "name")`.
fn find_attribute_access<'a>(node: Node<'a>, name: &str) -> Option<(Node<'a>, Node<'a>)> {
    if node.get_role() == Field::Attribute {
        return Some((node.parent().field(Field::Object)?, node.parent()));
    }
    let call = node.get_receiving_call().filter(|call| call.get_last_name() == "getattr")?;
    (node.get_string_content() == Some(name)).then_some((call.get_argument(0)?, call))
}

//! Builds the flow edges between a file's expressions and slots.

use itertools::Itertools;

use super::expression_types::ExpressionTypes;
use super::members::{Member, MemberIndex};
use super::{FunctionId, Region, SlotId};
use hintsmith_checker::{ResolvedSymbol, Snapshot};
use hintsmith_codegen::resolve_import;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{
    ClassIndex, Field, Kind, ModuleIndex, ModuleIndexes, Node, NodeId, ParameterKind, Position,
};
use hintsmith_python::types::{ClassLookup, QualifiedName, TYPE, Type};

pub const PROPERTY_DECORATORS: &[&str] =
    &["property", "cached_property", "abstractproperty", "classproperty", "reify"];
/// With more methods of one name, a call on an unknown receiver is not matched by name.
const MAX_SAME_NAMED_METHODS: usize = 4;

#[derive(Clone, PartialEq)]
pub enum EdgeTarget {
    /// The expression's value flows into the slot.
    Into(SlotId),
    /// The expression's value flows out of the slot.
    OutOf(SlotId),
    /// The function is used as a value.
    Reference(FunctionId),
    /// The value comes from a function in a file that is not in the graph.
    External(QualifiedName),
}

#[derive(Clone, PartialEq)]
pub struct FlowEdge {
    /// The call, access or operation that creates the edge.
    source: NodeId,
    pub node: NodeId,
    pub target: EdgeTarget,
    /// Matched only by member name, because the receiver's type is unknown.
    pub is_by_name: bool,
}

pub struct EdgeBuilder<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub modules: &'a ModuleIndexes<'a>,
    pub members: &'a MemberIndex,
    pub file: FileId,
    pub types: &'a ExpressionTypes,
    pub edges: Vec<FlowEdge>,
}

impl<'a> EdgeBuilder<'a> {
    /// Builds the edges of `region`, and keeps those of `previous` for the rest of the file.
    pub(crate) fn rebuild_edges(mut self, region: &Region, previous: &[FlowEdge]) -> Vec<FlowEdge> {
        let module = self.get_module();
        let root = module.tree.root();
        for node in root
            .walk_descendants(|node| region.overlaps(|| node.range()))
            .filter(|node| region.overlaps(|| node.range()))
        {
            let first_index = self.edges.len();
            match node.kind() {
                Kind::Call => self.visit_call(node),
                Kind::Attribute | Kind::Identifier if node.get_role() != Field::Attribute => {
                    self.visit_access(node)
                }
                Kind::Decorator => self.visit_decorator(node),
                _ => self.visit_operator(node),
            }
            self.edges[first_index..].iter_mut().for_each(|edge| edge.source = node.id);
        }
        let is_kept = |edge: &&FlowEdge| !region.overlaps(|| module.get_node(edge.source).range());
        let kept = previous.iter().filter(is_kept).cloned();
        kept.merge_by(self.edges, |a, b| a.source <= b.source).collect()
    }

    fn get_module(&self) -> &'a ModuleIndex<'a> {
        &self.modules[self.file]
    }

    fn add_edge(&mut self, node: Node, target: EdgeTarget, is_by_name: bool) {
        self.edges.push(FlowEdge { source: node.id, node: node.id, target, is_by_name });
    }

    /// The first-party classes of the union members of `value`; for a class object, that class.
    fn get_classes(&self, value: Node) -> Vec<QualifiedName> {
        let ty = self.types.get_type(value);
        let receiver = self.get_module().resolve_receiver(value).and_then(|method| method.class);
        let get_class_name = |class: ClassIndex| {
            self.modules.qualify_path(self.file, &self.get_module().classes[class].path)
        };
        let instances = ty.get_members().iter().map(|ty| ty.get_instance_type().unwrap_or(ty));
        let named = instances.filter_map(|ty| match ty {
            Type::SelfType => self.get_module().find_enclosing_class(value).map(get_class_name),
            _ => ty
                .get_name()
                .filter(|name| self.snapshot.find_defining_file(name).is_some())
                .cloned(),
        });
        receiver.map_or_else(|| named.collect(), |class| vec![get_class_name(class)])
    }

    fn find_members(&self, value: Node, name: &str) -> Vec<Member> {
        self.get_classes(value)
            .iter()
            .filter_map(|class| self.members.find_class_member(self.snapshot, class, name))
            .collect()
    }

    /// The name of the module that the expression `object` is.
    fn resolve_module(&self, object: Node) -> Option<String> {
        let (ty, project) = (self.types.get_type(object), self.modules.project);
        let find_import = || self.get_module().resolve_import(object);
        // ty cannot resolve `from . import sibling` if the package star-imports this module.
        if ty.is_dynamic() && self.get_module().scopes.get_symbol(object)?.is_global() {
            let module = project.to_absolute_module(self.file, &find_import()?.get_bound_path());
            return project.find_module_file(&module).map(|_| module);
        }
        ty.is_class("types:ModuleType").then(|| {
            match find_import().and_then(|import| resolve_import(self.snapshot, self.file, import))
            {
                Some(ResolvedSymbol::Module(module)) => module,
                _ => object.text().to_owned(),
            }
        })
    }

    /// Resolves an identifier or attribute without using the type of the whole expression.
    fn resolve_members(&self, node: Node) -> Vec<Member> {
        let module_index = self.get_module();
        let find_member = |module: &str, name: &str| {
            let resolved = self.snapshot.lookup_symbol(self.file, module, name)?;
            self.members.find_member(resolved.get_name()?)
        };
        if let Some(object) = node.field(Field::Object) {
            let Some(module) = self.resolve_module(object) else {
                return self.find_members(object, node.get_last_name());
            };
            let is_first_party =
                self.modules.project.resolve_module_file(self.file, &module).is_some();
            return Vec::from_iter(
                is_first_party.then(|| find_member(&module, node.get_last_name())).flatten(),
            );
        }
        let Some(&first) =
            module_index.scopes.get_symbol(node).and_then(|symbol| symbol.bindings.first())
        else {
            return Vec::new();
        };
        let binding = module_index.get_node(first);
        let member = if let Some(index) = module_index.get_function_index(binding.parent()) {
            Some(Member::Functions(vec![FunctionId { file: self.file, index }]))
        } else if let Some(index) = module_index
            .get_slot_index(first)
            .filter(|&index| module_index.slots[index].get_function().is_none())
        {
            Some(Member::Variable(SlotId { file: self.file, index }))
        } else if matches!(binding.parent().kind(), Kind::DottedName | Kind::AliasedImport)
            && !self.types.get_type(node).is_class(TYPE)
        {
            module_index
                .resolve_import(node)
                .and_then(|import| find_member(import.module, import.symbol?))
        } else {
            None
        };
        Vec::from_iter(member)
    }

    fn has_decorator(&self, function: FunctionId, names: &[&str]) -> bool {
        function.get_node(self.modules).has_decorator(names)
    }

    fn visit_access(&mut self, node: Node) {
        if node.get_role() == Field::Name && node.get_binder().is_none() {
            return;
        }
        let is_write = node.get_binder().is_some();
        for member in self.resolve_members(node) {
            let functions = match member {
                Member::Functions(functions) => functions,
                Member::Variable(slot) if is_write => {
                    self.add_edge(
                        node.get_assigned_value().unwrap_or(node),
                        EdgeTarget::Into(slot),
                        false,
                    );
                    continue;
                }
                Member::Variable(slot) => {
                    self.add_edge(node, EdgeTarget::OutOf(slot), false);
                    continue;
                }
            };
            for function in functions {
                if self.has_decorator(function, &["setter"]) {
                    let first = function.get_function(self.modules).parameters.clone().next();
                    if let (Some(value), Some(index)) = (node.get_assigned_value(), first) {
                        self.add_edge(value, EdgeTarget::Into(function.get_slot_id(index)), false);
                    }
                } else if self.has_decorator(function, PROPERTY_DECORATORS) {
                    let slot = function.get_return_slot(self.modules);
                    let value = node.get_assigned_value();
                    self.add_edge(
                        value.unwrap_or(node),
                        if is_write { EdgeTarget::Into(slot) } else { EdgeTarget::OutOf(slot) },
                        is_write,
                    );
                } else if node.as_callee().is_none() && !is_write {
                    self.add_edge(node, EdgeTarget::Reference(function), false);
                }
            }
        }
    }

    /// The functions that a call of `callee` runs, and whether the call returns their result.
    fn resolve_callees(&self, callee: Node) -> (Vec<FunctionId>, bool) {
        let collect_functions = |members: Vec<Member>| {
            let lists = members.into_iter().filter_map(|member| match member {
                Member::Functions(functions) => Some(functions),
                Member::Variable(_) => None,
            });
            lists.flatten().collect::<Vec<_>>()
        };
        let named = self.types.get_functions(callee);
        let ty = self.types.get_type(callee);
        let (mut callees, returns_result) = if !named.is_empty() {
            (
                named.iter().flat_map(|name| self.members.get_functions(name)).copied().collect(),
                true,
            )
        } else if ty.get_members().iter().any(|ty| ty.is_class(TYPE)) {
            let constructors = ["__new__", "__init__"]
                .into_iter()
                .flat_map(|name| self.find_members(callee, name));
            (collect_functions(constructors.collect()), false)
        } else {
            let instances = collect_functions(self.find_members(callee, "__call__"));
            (
                if instances.is_empty() {
                    collect_functions(self.resolve_members(callee))
                } else {
                    instances
                },
                true,
            )
        };
        callees.retain(|&function| {
            !self.has_decorator(function, PROPERTY_DECORATORS)
                && !self.has_decorator(function, &["setter", "overload"])
        });
        (callees, returns_result)
    }

    fn visit_call(&mut self, call: Node) {
        let Some(callee) = call.field(Field::Function) else { return };
        let mut arguments: Vec<Node> = call.get_arguments().collect();
        if callee.get_last_name() == "partial" && !arguments.is_empty() {
            let wrapped = arguments.remove(0);
            self.resolve_callees(wrapped)
                .0
                .into_iter()
                .for_each(|function| self.bind_arguments(&arguments, function, false));
            return;
        }
        let (mut functions, returns_result) = self.resolve_callees(callee);
        let receiver = callee.field(Field::Object).map(|object| self.types.get_type(object));
        let is_by_name =
            functions.is_empty() && receiver.is_some_and(|ty| ty.exclude_none().is_dynamic());
        if is_by_name {
            let name = callee.get_last_name();
            let is_common = ["str", "list", "dict", "set"]
                .iter()
                .any(|ty| self.snapshot.has_member(&Type::new_builtin(ty), name) == Some(true));
            let same_named = self.members.get_methods_named(name);
            functions.extend(
                same_named
                    .iter()
                    .filter(|_| !is_common && same_named.len() <= MAX_SAME_NAMED_METHODS),
            );
        }
        if functions.is_empty() {
            for name in self.types.get_functions(callee) {
                self.add_edge(call, EdgeTarget::External(name.clone()), false);
            }
        }
        for function in functions {
            let definition = function.get_function(self.modules);
            // In `Base.method(self, x)` the receiver is an explicit argument.
            let is_unbound = returns_result
                && definition.receiver.is_some()
                && (definition.name == "__new__"
                    || (receiver.is_some_and(|ty| ty.is_class(TYPE))
                        && !self.has_decorator(function, &["classmethod"])));
            let passed = arguments.get(usize::from(is_unbound)..).unwrap_or_default();
            if !self.has_injected_argument(function, passed) {
                self.bind_arguments(passed, function, is_by_name);
            }
            let result =
                if definition.is_async && !definition.is_generator { call.parent() } else { call };
            if returns_result && matches!(result.kind(), Kind::Call | Kind::Await) {
                self.add_edge(
                    result,
                    EdgeTarget::OutOf(function.get_return_slot(self.modules)),
                    is_by_name,
                );
            }
        }
    }

    /// Whether `function` requires more than `arguments`, so that a decorator must pass one. The
    /// positions of the others are then unknown.
    fn has_injected_argument(&self, function: FunctionId, arguments: &[Node]) -> bool {
        let parameters = function.get_function(self.modules).parameters.clone();
        let required = self.modules[function.file].slots[parameters].iter().filter(|slot| {
            slot.get_parameter_kind() == Some(ParameterKind::Positional) && slot.value.is_none()
        });
        required.count() > arguments.len()
            && !arguments.iter().any(|argument| argument.kind().is_splat())
            && function.get_node(self.modules).get_decorators().next().is_some()
    }

    fn bind_arguments(&mut self, arguments: &[Node], function: FunctionId, is_by_name: bool) {
        let parameters = function.get_function(self.modules).parameters.clone();
        let slots = &self.modules[function.file].slots[parameters.clone()];
        let find_parameter = |position: Position| {
            position.find_parameter(
                slots.iter().filter_map(|slot| Some((slot.name, slot.get_parameter_kind()?))),
            )
        };
        let mut matched = Vec::new();
        for (index, (argument, position)) in
            Position::zip_arguments(arguments.iter().copied()).enumerate()
        {
            matched.push(match argument.kind() {
                Kind::KeywordArgument => (argument.get_argument_value(), find_parameter(position)),
                // A splat flows only into a starred parameter that takes all of its items.
                Kind::DictionarySplat => (
                    argument,
                    slots.iter().position(|slot| {
                        slot.get_parameter_kind() == Some(ParameterKind::DoubleStar)
                    }),
                ),
                Kind::ListSplat => {
                    let preceding =
                        arguments[..index].iter().filter(|other| other.get_keyword().is_none());
                    let parameter = find_parameter(Position::Index(preceding.count()));
                    (argument, parameter.filter(|&offset| slots[offset].is_starred()))
                }
                _ => (argument, find_parameter(position)),
            });
        }
        if is_by_name && matched.iter().any(|(_, slot)| slot.is_none()) {
            return;
        }
        for (value, index) in matched.into_iter().filter_map(|(value, index)| Some((value, index?)))
        {
            self.add_edge(
                value,
                EdgeTarget::Into(function.get_slot_id(parameters.start + index)),
                is_by_name,
            );
        }
    }

    /// Treats a decorator as a call whose argument is the decorated function's name node.
    fn visit_decorator(&mut self, decorator: Node) {
        let name = decorator
            .parent()
            .field(Field::Definition)
            .and_then(|definition| definition.field(Field::Name));
        if let (Some(callee), Some(name)) =
            (decorator.get_first_child().filter(|callee| callee.kind() != Kind::Call), name)
        {
            self.resolve_callees(callee)
                .0
                .into_iter()
                .for_each(|function| self.bind_arguments(&[name], function, false));
        }
    }

    fn visit_operator(&mut self, node: Node) {
        let Some((receiver, method, arguments)) = node.to_special_method() else { return };
        for member in self.find_members(receiver, method) {
            let Member::Functions(functions) = member else { continue };
            for function in functions {
                self.bind_arguments(&arguments, function, false);
                self.add_edge(
                    node,
                    EdgeTarget::OutOf(function.get_return_slot(self.modules)),
                    false,
                );
            }
        }
    }
}

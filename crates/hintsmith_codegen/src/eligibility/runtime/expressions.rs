//! The edges from an expression: where the syntax around it takes its value.

use super::known::{LOADING_METHODS, is_listed};

use super::resolve::Target;
use super::search::Expansion;
use super::state::{
    Access, Edge, Location, REFLECTION_COST, Reader, SUBCLASS_COST, Value, ValueKind,
};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Field, Kind, Node, NodeRef, Position, find_scope};

const CLASS_KINDS: &[ValueKind] = &[ValueKind::Class, ValueKind::Global];
const TYPE_KINDS: &[ValueKind] = &[ValueKind::Class, ValueKind::Annotation];

impl<'a> Expansion<'a> {
    pub fn follow_expression(&mut self, expression: NodeRef, value: Value) {
        let (file, node) = (expression.file, self.context.get_node(expression));
        let parent = node.parent();
        let outer = NodeRef::new(file, parent);
        match (parent.kind(), node.get_role()) {
            _ if node.kind() == Kind::Decorator => {
                let Some(definition) = parent.field(Field::Definition) else { return };
                self.follow_definition(NodeRef::new(file, definition), Some(node), value);
            }
            (_, Field::Type) if value.is_any_of(TYPE_KINDS) => {
                self.follow_annotation(file, node, value)
            }
            (Kind::Call, Field::Function) | (Kind::Decorator, _) => self.follow_call(outer, value),
            (Kind::Call, Field::Arguments) => {
                self.follow_argument(outer, &Position::Index(0), value)
            }
            (Kind::ArgumentList, _) => self.follow_list_item(file, node, value),
            (Kind::KeywordArgument, Field::Value) => self.follow_list_item(file, parent, value),
            (Kind::Attribute, Field::Object) => {
                let Some(name) = parent.field(Field::Attribute) else { return };
                self.follow_attribute(outer, name, value);
            }
            (Kind::Subscript, Field::Value)
                if value.is_in_container || value.is_any_of(CLASS_KINDS) =>
            {
                self.add_expression(outer, value);
            }
            (Kind::Subscript, Field::Subscript) => self.follow_index(file, parent, value),
            (Kind::GenericType | Kind::TypeParameter | Kind::UnionType, _)
                if value.is_any_of(TYPE_KINDS) =>
            {
                self.add_expression(outer, value.with_kind(ValueKind::Annotation));
            }
            (
                Kind::List
                | Kind::Tuple
                | Kind::Set
                | Kind::ExpressionList
                | Kind::Pair
                | Kind::Dictionary,
                _,
            )
            | (Kind::ListSplat | Kind::DictionarySplat, _)
            | (
                Kind::ListComprehension | Kind::SetComprehension | Kind::DictionaryComprehension,
                Field::Body,
            )
            | (Kind::GeneratorExpression, Field::Body) => {
                self.add_expression(outer, value.wrap_in_container());
            }
            (Kind::ConditionalExpression, _) if parent.children().nth(1) == Some(node) => {}
            (Kind::ConditionalExpression | Kind::BooleanOperator | Kind::Await, _) => {
                self.add_expression(outer, value);
            }
            (Kind::BinaryOperator, _) => self.follow_operand(file, node, value),
            (Kind::Assignment | Kind::AugmentedAssignment, Field::Right)
            | (Kind::NamedExpression, Field::Value) => {
                self.assign_target(file, parent.get_first_child(), value);
                self.add_expression(outer, value);
            }
            (Kind::DefaultParameter | Kind::TypedDefaultParameter, Field::Value) => {
                self.assign_target(file, parent.field(Field::Name), value);
            }
            (Kind::ForStatement | Kind::ForInClause, Field::Right) if value.is_in_container => {
                self.assign_target(file, parent.field(Field::Left), value);
            }
            (Kind::AsPattern, _) => {
                let alias = parent.field(Field::Alias);
                self.assign_target(
                    file,
                    alias.map(|node| node.get_first_child().unwrap_or(node)),
                    value,
                );
            }
            (Kind::MatchStatement, Field::Subject) => {
                let patterns = parent.descendants().filter(|node| node.kind() == Kind::CasePattern);
                for pattern in patterns.filter(|node| node.parent().kind() == Kind::CaseClause) {
                    self.assign_captures(file, pattern, value);
                }
            }
            (Kind::ReturnStatement, _) | (Kind::Lambda, Field::Body) => {
                self.add_return(file, node, value)
            }
            (Kind::Yield, _) => self.add_return(file, node, value.wrap_in_container()),
            _ => {}
        }
    }

    fn add_return(&mut self, file: FileId, node: Node<'a>, value: Value) {
        let function = NodeRef::new(file, find_scope(node));
        self.edges.push((Edge::Return { function, value }, value.get_step_cost()));
    }

    fn assign_captures(&mut self, file: FileId, pattern: Node<'a>, value: Value) {
        let scopes = &self.context.modules[file].scopes;
        for node in pattern.descendants() {
            if scopes.get_symbol(node).is_some_and(|symbol| symbol.bindings.contains(&node.id)) {
                self.assign_target(file, Some(node), value);
            }
        }
    }

    /// The value is called, or applied as a decorator, at `call`.
    fn follow_call(&mut self, call: NodeRef, value: Value) {
        if value.pending_calls > 0 {
            self.add_expression(call, Value { pending_calls: value.pending_calls - 1, ..value });
        } else if value.is_any_of(CLASS_KINDS) {
            self.add_expression(call, value.with_kind(ValueKind::Instance));
        } else if value.kind == ValueKind::Caller {
            let module_index = &self.context.modules[call.file];
            let Some(index) =
                module_index.find_enclosing_function(module_index.get_node(call.node))
            else {
                return;
            };
            let caller = &module_index.functions[index];
            let value = Value::new(ValueKind::Caller);
            self.add_step(Location::Definition(NodeRef { node: caller.node, ..call }), value, 0);
            // TorchScript runs the constructor of a module as plain Python.
            if let Some(class) = caller.class.filter(|_| !caller.is_constructor()) {
                let class = NodeRef { node: module_index.classes[class].node, ..call };
                self.add_step(Location::Class(class), value, 0);
            }
        }
    }

    /// `item` is an argument of a call, or a base or keyword of a class.
    fn follow_list_item(&mut self, file: FileId, item: Node<'a>, value: Value) {
        let owner = item.parent().parent();
        if owner.kind() == Kind::Call {
            self.follow_argument(
                NodeRef::new(file, owner),
                &Position::from_argument(owner, item),
                value,
            );
            // `class Child(with_metaclass(Meta, Base))`
            if owner.parent().get_role() == Field::Superclasses && value.kind == ValueKind::Class {
                self.follow_list_item(file, owner, value);
            }
        } else if item.get_keyword().is_some() {
            self.escape_to_bases(NodeRef::new(file, owner), value);
        } else if value.is_any_of(&[ValueKind::Class, ValueKind::Annotation, ValueKind::Caller]) {
            let subclass = Location::Class(NodeRef::new(file, owner));
            self.add_step(subclass, value.with_kind(value.kind), SUBCLASS_COST);
        }
    }

    /// A container that injects dependencies goes on to the classes in the annotations it reads.
    fn follow_annotation(&mut self, file: FileId, annotation: Node<'a>, value: Value) {
        let value = value.with_kind(ValueKind::Annotation);
        let is_field = annotation.parent().kind() == Kind::Assignment;
        let Some(owner) = annotation.ancestors().find(|outer| outer.is_scope()) else { return };
        let is_constructor = owner.get_defined_name() == "__init__";
        let owner = if is_constructor && !is_field { find_scope(owner) } else { owner };
        let location = match owner.kind() {
            Kind::ClassDefinition => Location::Class(NodeRef::new(file, owner)),
            _ if is_field => return,
            _ => Location::Definition(NodeRef::new(file, owner)),
        };
        self.add_step(location, value, value.get_step_cost());
    }

    fn follow_index(&mut self, file: FileId, subscript: Node<'a>, value: Value) {
        let Some(object) = subscript.field(Field::Value) else { return };
        let site = NodeRef::new(file, subscript);
        let is_store = subscript.get_assigned_value().is_some();
        if is_store && value.is_definition() {
            self.store_in_container(file, object, value);
        } else if value.is_any_of(TYPE_KINDS) {
            self.add_expression(site, value.with_kind(ValueKind::Annotation));
        }
        if value.is_definition() || value.kind == ValueKind::Annotation {
            let method = if is_store { "__setitem__" } else { "__getitem__" };
            self.pass_to_special_method(site, object, method, &Position::Index(0), value);
        }
    }

    fn follow_operand(&mut self, file: FileId, operand: Node<'a>, value: Value) {
        let operation = operand.parent();
        let site = NodeRef::new(file, operation);
        if value.is_in_container {
            self.add_expression(site, value);
        } else if value.is_any_of(TYPE_KINDS) {
            self.add_expression(site, value.with_kind(ValueKind::Annotation));
        } else if value.is_any_of(&[ValueKind::Function])
            && let Some((left, method, right)) = operation.to_special_method()
        {
            // `prompt | function` builds a pipeline.
            let other = if left == operand { right[0] } else { left };
            self.pass_to_special_method(site, other, method, &Position::Index(0), value);
        }
    }

    /// An operator passes the value to `method` of `receiver`, if that can be resolved.
    pub fn pass_to_special_method(
        &mut self,
        site: NodeRef,
        receiver: Node<'a>,
        method: &str,
        position: &Position,
        value: Value,
    ) {
        for target in self.context.resolve_expression(site.file, receiver).iter() {
            match target {
                Target::External(path) => self.escape_to_external(site, path, value),
                Target::Instance(class) => {
                    self.pass_to_method(site, *class, method, position, value)
                }
                _ => {}
            }
        }
    }

    /// `result` takes an attribute of the value. `name` is its identifier or computes its name.
    pub fn follow_attribute(&mut self, result: NodeRef, name: Node<'a>, value: Value) {
        let literal = match name.get_role() {
            Field::Attribute => Some(name.text()),
            _ => name.get_string_content().filter(|_| name.get_first_child().is_none()),
        };
        match literal {
            Some(method) if value.is_in_container && is_listed(LOADING_METHODS, method) => {
                let call = self.context.get_node(result).as_callee();
                call.into_iter()
                    .for_each(|call| self.add_expression(NodeRef::new(result.file, call), value));
            }
            Some("value")
                if value.is_definition() && self.context.is_enum_member_access(result) =>
            {
                self.add_expression(result, value);
            }
            _ if value.pending_calls > 0 => {}
            Some(name @ ("__annotations__" | "__annotate__")) => {
                let description = format!("code that reads {name}").into();
                self.add_escape(
                    result,
                    value,
                    Reader { access: Access::Signature, description },
                    0,
                );
            }
            Some("__dict__") => self.follow_namespace(result, value),
            Some("__class__") if value.kind == ValueKind::Instance => {
                self.add_expression(result, value.with_kind(ValueKind::Class));
            }
            Some("__func__" | "__wrapped__" | "fget" | "func") if value.is_definition() => {
                self.add_expression(result, value);
            }
            Some("__mro__" | "__bases__") if value.is_any_of(CLASS_KINDS) => {
                self.add_expression(result, value.wrap_in_container());
            }
            // Other methods are found by their names, which for these would match every class.
            Some(method) if !method.starts_with("__") && value.kind != ValueKind::Module => {}
            Some(_) if self.context.get_node(result).as_callee().is_some() => {}
            _ => self.select_member(result, Some(NodeRef::new(result.file, name)), false, value),
        }
    }

    /// `result` is the `__dict__` of the value.
    pub fn follow_namespace(&mut self, result: NodeRef, value: Value) {
        let statement = self.context.get_node(result).get_statement();
        if statement.is_some_and(|statement| statement.text().contains("__annotations__")) {
            let description = "code that reads __annotations__".into();
            self.add_escape(result, value, Reader { access: Access::Fields, description }, 0);
        }
        if value.kind == ValueKind::Instance {
            return;
        }
        let node = self.context.get_node(result);
        let (selection, key) = match node.get_method_call() {
            Some(("update" | "setdefault", _)) => return,
            Some(("get", call)) => (call, call.get_argument(0)),
            _ if node.get_role() == Field::Value => {
                (node.parent(), node.parent().field(Field::Subscript))
            }
            _ => (node, None),
        };
        match key.map(|key| NodeRef::new(result.file, key)) {
            Some(key) => {
                self.select_member(NodeRef::new(key.file, selection), Some(key), false, value)
            }
            None => self.follow_members(result, value),
        }
    }

    /// `result` is a container of all members of the value.
    pub fn follow_members(&mut self, result: NodeRef, value: Value) {
        self.add_enumeration(result, value);
        self.select_member(result, None, true, value);
    }

    pub fn add_enumeration(&mut self, node: NodeRef, value: Value) {
        // `name in vars(module)` tests one name, as `hasattr` does.
        let names = self.context.get_node(node);
        let is_membership_test = matches!(names.parent().to_special_method(), Some((container, "__contains__", _)) if container == names);
        let (access, description) = match value.kind {
            _ if is_membership_test => return,
            ValueKind::Module => (Access::Names, "code that lists the module's names"),
            // The first annotation of a variable adds `__annotations__` to them.
            ValueKind::Class => (Access::Fields, "code that lists the class's attributes"),
            _ => return,
        };
        self.add_escape(node, value, Reader { access, description: description.into() }, 0);
    }

    pub fn select_member(
        &mut self,
        result: NodeRef,
        name: Option<NodeRef>,
        is_in_container: bool,
        value: Value,
    ) {
        let member = match value.kind {
            _ if value.pending_calls > 0 => return,
            ValueKind::Module => Value { kind: ValueKind::Global, global_name: name, ..value },
            ValueKind::Class | ValueKind::Instance | ValueKind::Global => {
                Value { kind: ValueKind::Method, method_name: name, ..value }
            }
            _ => return,
        };
        let member = Value { is_in_container, ..member };
        self.add_step(Location::Expression(result), member, REFLECTION_COST);
    }
}

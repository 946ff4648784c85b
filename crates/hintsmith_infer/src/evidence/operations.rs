//! The constraints that one operation puts on the type of its operand.

use super::{EvidenceKind, InferenceContext, UseConstraints};
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{CALLABLE, ClassLookup, TYPE, Type};

impl UseConstraints<'_> {
    fn add_operand_type(&mut self, ty: Type, weight: f32, node_ref: NodeRef) {
        self.add_expected_type(EvidenceKind::Operand, ty, weight, node_ref);
    }
}

impl<'a> InferenceContext<'a> {
    pub(super) fn visit_operation(
        &self,
        constraints: &mut UseConstraints<'a>,
        node_ref: NodeRef,
        pending: &mut Vec<NodeRef>,
    ) {
        let (module, node) = (&self.graph.modules[node_ref.file], self.graph.get_node(node_ref));
        let (parent, to_node_ref) = (node.parent(), |node: Node| NodeRef::new(node_ref.file, node));
        if let Some(call) = node.get_receiving_call() {
            return self.visit_argument(constraints, node_ref, call);
        }
        if let Some((receiver, method, arguments)) = parent.to_special_method() {
            if receiver == node {
                constraints.require_member(method, to_node_ref(parent));
            }
            match (method, receiver == node) {
                ("__getitem__" | "__setitem__" | "__delitem__" | "__contains__", true) => {
                    constraints.keys.extend(arguments.first().map(|&key| to_node_ref(key)));
                    if method == "__getitem__" && arguments[0].kind() == Kind::Slice {
                        pending.push(to_node_ref(parent));
                    } else if method == "__getitem__" {
                        constraints.elements.push(to_node_ref(parent));
                    }
                }
                ("__iter__" | "__aiter__", true) => {
                    constraints.elements.extend(parent.field(Field::Left).map(to_node_ref))
                }
                ("__getitem__" | "__setitem__" | "__delitem__" | "__contains__", false) => {
                    self.visit_key(constraints, node_ref, to_node_ref(receiver), method)
                }
                (_, true) => arguments.iter().for_each(|&other| {
                    self.visit_operand(constraints, node_ref, to_node_ref(other), method)
                }),
                (_, false) if arguments.contains(&node) => {
                    self.visit_operand(constraints, node_ref, to_node_ref(receiver), method)
                }
                _ => {}
            }
        }
        match (parent.kind(), node.get_role()) {
            (Kind::Attribute, Field::Object) if parent.get_binder().is_none() => {
                if parent.get_last_name() == "__class__" {
                    self.visit_class_comparison(constraints, to_node_ref(parent));
                }
                constraints.require_member(parent.get_last_name(), to_node_ref(parent));
                if let Some(("get" | "pop" | "setdefault", call)) = node.get_method_call() {
                    constraints.keys.extend(call.get_argument(0).map(to_node_ref));
                    constraints.elements.push(to_node_ref(call));
                }
            }
            (Kind::Call, Field::Function) => {
                constraints.require_member("__call__", to_node_ref(parent));
                constraints.calls.push(to_node_ref(parent));
            }
            (Kind::ComparisonOperator, _)
                if parent.children().any(|operand| operand.kind() == Kind::None) =>
            {
                constraints.is_compared_to_none = true
            }
            (Kind::NotOperator | Kind::AssertStatement, _) | (_, Field::Condition) => {
                constraints.is_tested_for_truth = true
            }
            (Kind::BooleanOperator | Kind::ConditionalExpression, _) => {
                let is_test =
                    parent.children().nth(1) == Some(node) || node.get_role() == Field::Left;
                constraints.is_tested_for_truth |= is_test;
                let is_or = parent.get_operator() == "or";
                if is_or || (parent.kind() == Kind::ConditionalExpression && !is_test) {
                    pending.push(to_node_ref(parent));
                    let other = if is_or {
                        parent.field(Field::Right)
                    } else {
                        parent.children().step_by(2).find(|&branch| branch != node)
                    };
                    if let Some(value) = other
                        .filter(|&other| other != node)
                        .map(|other| self.evaluate_expression(to_node_ref(other)))
                    {
                        constraints.add_expected_type(
                            EvidenceKind::Alternative,
                            self.snapshot.join_types([value.ty]),
                            value.weight,
                            value.node_ref,
                        );
                    }
                } else if !is_test {
                    constraints.is_tested_for_truth |= parent.get_role() == Field::Condition;
                }
            }
            (Kind::Assignment, Field::Right) | (Kind::NamedExpression, Field::Value) => {
                match parent.get_first_child() {
                    Some(target) if target.kind() == Kind::Identifier => {
                        let symbol = module
                            .scopes
                            .get_symbol(target)
                            .filter(|symbol| !symbol.is_global() && symbol.bindings.len() == 1);
                        pending.extend(
                            symbol
                                .into_iter()
                                .flat_map(|symbol| &symbol.reads)
                                .map(|&node| NodeRef { node, ..node_ref }),
                        );
                    }
                    Some(target) if target.kind().is_pattern() => {
                        constraints.require_member("__iter__", to_node_ref(parent));
                        constraints.unpacked = Some(to_node_ref(target));
                    }
                    _ => {}
                }
            }
            (Kind::ListSplat | Kind::Yield, _)
                if parent.kind() == Kind::ListSplat || parent.text().starts_with("yield from") =>
            {
                constraints.require_member("__iter__", to_node_ref(parent));
                constraints.is_splatted = true;
                constraints.elements.push(to_node_ref(parent));
            }
            (Kind::DictionarySplat, _) => {
                constraints.require_member("keys", to_node_ref(parent));
                constraints.is_splatted = true;
                constraints.elements.push(to_node_ref(parent));
            }
            (Kind::Interpolation, _) => constraints.is_formatted = true,
            (Kind::Slice, _) => {
                constraints.add_operand_type(Type::new_builtin("int"), 1.0, node_ref)
            }
            (Kind::RaiseStatement, _) => {
                constraints.add_operand_type(Type::new_builtin("Exception"), 1.0, node_ref)
            }
            (Kind::MatchStatement, Field::Subject) => {
                constraints.is_narrowed = true;
                let patterns =
                    parent.iter_body().filter_map(|case| case.get_first_child()?.get_first_child());
                for pattern in patterns {
                    match pattern.get_first_child().filter(|_| pattern.kind() == Kind::ClassPattern)
                    {
                        Some(class) => self.add_tested_classes(
                            constraints,
                            to_node_ref(class.children().last().unwrap_or(class)),
                        ),
                        None => self.visit_operand(
                            constraints,
                            node_ref,
                            to_node_ref(pattern),
                            "__eq__",
                        ),
                    }
                }
            }
            _ => {}
        }
    }

    fn visit_argument(
        &self,
        constraints: &mut UseConstraints<'a>,
        node_ref: NodeRef,
        call: Node<'a>,
    ) {
        let to_node_ref = |node: Node| NodeRef::new(node_ref.file, node);
        let is_first = call.get_argument(0).is_some_and(|first| first.id == node_ref.node);
        let is_builtin =
            call.field(Field::Function).is_some_and(|callee| callee.kind() == Kind::Identifier);
        match call.get_last_name() {
            "isinstance" if is_first => {
                let (previous_count, guard) =
                    (constraints.tested_classes.len(), classify_guard(call));
                constraints.is_narrowed |= guard.is_none();
                let classes =
                    call.get_argument(1).into_iter().flat_map(|classes| match classes.kind() {
                        Kind::Tuple => classes.children().collect(),
                        Kind::BinaryOperator => classes
                            .descendants()
                            .filter(|part| matches!(part.get_role(), Field::Left | Field::Right))
                            .collect(),
                        _ => vec![classes],
                    });
                classes.for_each(|class| self.add_tested_classes(constraints, to_node_ref(class)));
                if let Some(is_required) = guard {
                    let classes = Type::new_union(
                        constraints.tested_classes.drain(previous_count..).map(|(class, _)| class),
                    );
                    match is_required {
                        true if classes != Type::Never => constraints.add_expected_type(
                            EvidenceKind::Required,
                            classes,
                            1.0,
                            to_node_ref(call),
                        ),
                        _ => constraints.rejected_type = Some(classes),
                    }
                }
            }
            "callable" if is_builtin => {
                constraints.is_narrowed = true;
                constraints
                    .tested_classes
                    .push((self.snapshot.instantiate_class(&CALLABLE.into()), to_node_ref(call)));
            }
            "hasattr" if is_first && is_builtin => constraints.is_narrowed = true,
            "type" if is_first && is_builtin => {
                constraints.is_narrowed = true;
                self.visit_class_comparison(constraints, to_node_ref(call));
            }
            "issubclass" if is_first => {
                constraints.add_operand_type(Type::new_generic(TYPE, [Type::Any]), 1.0, node_ref)
            }
            "len" if is_builtin => constraints.require_member("__len__", to_node_ref(call)),
            "next" if is_first && is_builtin => {
                constraints.require_member("__next__", to_node_ref(call))
            }
            "list" | "set" | "tuple" | "sorted" | "iter" | "enumerate" | "zip" | "any" | "all"
            | "frozenset" | "sum"
                if is_builtin && is_first =>
            {
                constraints.require_member("__iter__", to_node_ref(call));
            }
            "str" | "repr" | "format" | "print" => constraints.is_formatted = true,
            _ => {}
        }
    }

    /// Handles `type(x) is int`, where `class` is the left operand.
    fn visit_class_comparison(&self, constraints: &mut UseConstraints, class: NodeRef) {
        let node = self.graph.get_node(class);
        let others = node.parent().children().filter(|&other| other != node);
        for other in others.filter(|_| node.parent().kind() == Kind::ComparisonOperator) {
            let previous_count = constraints.tested_classes.len();
            self.add_tested_classes(constraints, NodeRef::new(class.file, other));
            constraints.is_narrowed |= constraints.tested_classes.len() > previous_count;
        }
    }

    fn add_tested_classes(&self, constraints: &mut UseConstraints, class: NodeRef) {
        constraints.tested_classes.extend(self.resolve_classes(class).map(|ty| (ty, class)));
    }

    /// Instance types of the classes that the expression at `node_ref` may evaluate to.
    pub(super) fn resolve_classes(&self, node_ref: NodeRef) -> impl Iterator<Item = Type> {
        let classes =
            self.graph.get_type(node_ref).get_members().iter().filter(|ty| ty.is_class(TYPE));
        let names = classes.filter_map(|ty| ty.get_arguments().first()?.get_name());
        names.map(|name| self.snapshot.instantiate_class(name))
    }

    fn visit_operand(
        &self,
        constraints: &mut UseConstraints,
        node_ref: NodeRef,
        other: NodeRef,
        method: &str,
    ) {
        let value = self.evaluate_expression(other);
        let ty = self.snapshot.join_types([value.ty]).exclude_none();
        let is_string = ty.is_class("builtins:str") || ty.is_class("builtins:bytes");
        match method {
            "__mod__" if is_string => constraints.is_formatted = true,
            "__mul__" if is_string || ty.is_class("builtins:list") => {
                constraints.add_operand_type(Type::new_builtin("int"), value.weight, node_ref)
            }
            "__truediv__" if is_string => constraints.add_operand_type(
                Type::new_class("pathlib:Path"),
                value.weight,
                node_ref,
            ),
            "__mod__"
                if self.graph.get_node(node_ref).get_role() == Field::Left
                    && !ty.is_class("builtins:int") => {}
            _ if ty == Type::Never => {}
            "__eq__" => {
                constraints.add_expected_type(EvidenceKind::Compared, ty, value.weight, other)
            }
            _ => constraints.add_operand_type(ty, value.weight, other),
        }
    }

    /// Handles a value that is a key, an index or an element of `container`.
    fn visit_key(
        &self,
        constraints: &mut UseConstraints,
        node_ref: NodeRef,
        container: NodeRef,
        method: &str,
    ) {
        let value = self.evaluate_expression(container);
        let is_key = self.graph.get_node(node_ref).get_role() == Field::Subscript
            || method == "__contains__";
        let ty = match self.snapshot.get_mapping_types(&value.ty) {
            Some((key, item)) => Some(if is_key { key } else { item }),
            None if method == "__contains__" || !is_key => {
                self.snapshot.get_element_type(&value.ty)
            }
            None => self.snapshot.get_element_type(&value.ty).map(|_| Type::new_builtin("int")),
        };
        constraints.add_operand_type(self.snapshot.join_types(ty), value.weight, container);
    }
}

/// For a guard clause, the result that `test` must have for the function to continue.
fn classify_guard(test: Node) -> Option<bool> {
    let is_negated = test.parent().kind() == Kind::NotOperator;
    let operand = if is_negated { test.parent() } else { test };
    let find_user =
        |operator: &str| operand.ancestors().skip(1).find(|outer| outer.get_operator() != operator);
    let ends_with = |block: Option<Node>, kind: Kind| {
        block.and_then(|block| block.children().last()).is_some_and(|last| last.kind() == kind)
    };
    let is_guard = |statement: &Node, kind: Kind| {
        statement.kind() == kind && statement.parent().parent().kind() == Kind::FunctionDefinition
    };
    if find_user("and").is_some_and(|statement| is_guard(&statement, Kind::AssertStatement)) {
        return Some(!is_negated);
    }
    let statement = find_user("or").filter(|statement| is_guard(statement, Kind::IfStatement))?;
    let (consequence, body) = (statement.field(Field::Consequence), statement.parent());
    if ends_with(consequence, Kind::RaiseStatement) {
        return Some(is_negated);
    }
    // `if isinstance(...): return ...` and then `raise`, as the whole body.
    let mut others = body.children().filter(|&other| other != statement);
    let is_only_branch = statement == operand.parent()
        && statement.field(Field::Alternative).is_none()
        && ends_with(consequence, Kind::ReturnStatement)
        && ends_with(Some(body), Kind::RaiseStatement)
        && others
            .all(|other| matches!(other.kind(), Kind::RaiseStatement | Kind::ExpressionStatement));
    is_only_branch.then_some(!is_negated)
}

//! Python-specific queries on a syntax node.

use super::method_wrappers::METHOD_WRAPPERS;
use super::{Field, Kind, Node};

/// The class decorators of `attrs`.
pub const ATTRS_DECORATORS: &[&str] = &["s", "attrs", "attributes", "define", "frozen", "mutable"];

impl<'a> Node<'a> {
    /// `c` for `c`, `a.b.c`, `c(...)` and `c[...]`.
    pub fn get_last_name(self) -> &'a str {
        match self.kind() {
            Kind::Identifier => self.text(),
            Kind::Attribute => self.field(Field::Attribute).map_or("", Node::text),
            Kind::DottedName => self.children().last().map_or("", Node::text),
            Kind::Call | Kind::Subscript | Kind::GenericType => {
                self.get_first_child().map_or("", Node::get_last_name)
            }
            _ => "",
        }
    }

    /// `a` for `a`, `a.b.c` and `a(...).c`.
    pub fn get_first_name(self) -> Option<Self> {
        match self.kind() {
            Kind::Identifier => Some(self),
            Kind::Attribute | Kind::Call | Kind::Subscript | Kind::DottedName => {
                self.get_first_child()?.get_first_name()
            }
            _ => None,
        }
    }

    /// The name of a function or class definition; empty for a lambda.
    pub fn get_defined_name(self) -> &'a str {
        self.field(Field::Name).map_or("", Node::text)
    }

    /// The first identifier in this node, such as the name of a parameter.
    pub fn find_identifier(self) -> Option<Self> {
        self.descendants().find(|node| node.kind() == Kind::Identifier)
    }

    /// `a.b` if this is the `b` in it, and otherwise this node.
    pub fn get_enclosing_access(self) -> Self {
        if self.get_role() == Field::Attribute { self.parent() } else { self }
    }

    /// The first operator of an operation or comparison; empty for other nodes.
    pub fn get_operator(self) -> &'static str {
        self.field(Field::Operator).or(self.field(Field::Operators)).map_or("", Node::get_kind_name)
    }

    /// The statements in the body of a definition or loop, or the cases of a `match`.
    pub fn iter_body(self) -> impl Iterator<Item = Self> {
        self.field(Field::Body).into_iter().flat_map(Self::children)
    }

    /// The `return` statements of a function, without those of nested functions.
    pub fn iter_returns(self) -> impl Iterator<Item = Self> {
        self.iter_scope_nodes().filter(|node| node.kind() == Kind::ReturnStatement)
    }

    pub fn get_argument(self, index: usize) -> Option<Self> {
        self.get_arguments().nth(index)
    }

    pub fn is_scope(self) -> bool {
        matches!(self.kind(), Kind::FunctionDefinition | Kind::ClassDefinition | Kind::Lambda)
    }

    /// The descendants, without the contents of nested functions, classes and lambdas.
    pub fn iter_scope_nodes(self) -> impl Iterator<Item = Self> {
        self.walk_descendants(|node| !node.is_scope())
    }

    /// The arguments of a call, in source order.
    pub fn get_arguments(self) -> impl Iterator<Item = Self> {
        let list = self.field(Field::Arguments);
        let generator = list.filter(|list| list.kind() == Kind::GeneratorExpression);
        let listed = list.filter(|_| generator.is_none()).into_iter().flat_map(Node::children);
        generator.into_iter().chain(listed)
    }

    /// The value of a positional or keyword argument.
    pub fn get_argument_value(self) -> Self {
        self.field(Field::Value).unwrap_or(self)
    }

    /// The base classes and keyword arguments of a class definition.
    pub fn get_bases(self) -> impl Iterator<Item = Self> {
        self.field(Field::Superclasses).into_iter().flat_map(Self::children)
    }

    /// The innermost statement that contains this node.
    pub fn get_statement(self) -> Option<Self> {
        self.ancestors()
            .find(|ancestor| matches!(ancestor.parent().kind(), Kind::Block | Kind::Module))
    }

    pub fn get_keyword_argument(self, name: &str) -> Option<Self> {
        self.get_arguments()
            .find(|argument| argument.get_keyword() == Some(name))?
            .field(Field::Value)
    }

    /// The name of a keyword argument.
    pub fn get_keyword(self) -> Option<&'a str> {
        (self.kind() == Kind::KeywordArgument).then(|| self.field(Field::Name).map(Node::text))?
    }

    /// The call that takes this expression as an argument.
    pub fn get_receiving_call(self) -> Option<Self> {
        let is_named =
            self.parent().kind() == Kind::KeywordArgument && self.get_role() == Field::Value;
        let list = if is_named { self.parent().parent() } else { self.parent() };
        Some(list.parent())
            .filter(|call| list.kind() == Kind::ArgumentList && call.kind() == Kind::Call)
    }

    /// The call that calls this expression.
    pub fn as_callee(self) -> Option<Self> {
        (self.get_role() == Field::Function).then(|| self.parent())
    }

    /// The value that a plain assignment gives this target.
    pub fn get_assigned_value(self) -> Option<Self> {
        let parent = self.parent();
        match (parent.kind(), self.get_role()) {
            (Kind::Assignment, Field::Left) => {
                let values = std::iter::successors(parent.field(Field::Right), |value| {
                    (value.kind() == Kind::Assignment).then(|| value.field(Field::Right))?
                });
                values.last()
            }
            (Kind::NamedExpression, Field::Name) => parent.field(Field::Value),
            _ => None,
        }
    }

    /// The statement or clause that binds this target, looking through unpacking.
    pub fn get_binder(self) -> Option<Self> {
        let mut target = self;
        while matches!(
            target.parent().kind(),
            Kind::PatternList
                | Kind::TuplePattern
                | Kind::ListPattern
                | Kind::ListSplatPattern
                | Kind::Tuple
                | Kind::List
        ) {
            target = target.parent();
        }
        let parent = target.parent();
        match (parent.kind(), target.get_role()) {
            (
                Kind::Assignment
                | Kind::AugmentedAssignment
                | Kind::ForStatement
                | Kind::ForInClause,
                Field::Left,
            )
            | (Kind::NamedExpression, Field::Name) => Some(parent),
            (Kind::AsPatternTarget, _) => Some(parent.parent()),
            _ => None,
        }
    }

    /// The expression that this target is assigned or unpacked from.
    pub fn get_binding_source(self) -> Option<Self> {
        let binder = self.get_binder()?;
        binder.field(Field::Right).or(binder.field(Field::Value)).or(binder.get_first_child())
    }

    /// Desugars this node to a receiver, a special method name and its arguments.
    pub fn to_special_method(self) -> Option<(Self, &'static str, Vec<Self>)> {
        let first = self.get_first_child()?;
        Some(match self.kind() {
            Kind::Subscript => match self.get_assigned_value() {
                Some(value) => (first, "__setitem__", vec![self.field(Field::Subscript)?, value]),
                None if self.parent().kind() == Kind::DeleteStatement => {
                    (first, "__delitem__", vec![self.field(Field::Subscript)?])
                }
                None => (first, "__getitem__", vec![self.field(Field::Subscript)?]),
            },
            Kind::BinaryOperator | Kind::AugmentedAssignment => {
                let operator = self.get_operator();
                (
                    first,
                    get_operator_method(operator.strip_suffix('=').unwrap_or(operator))?,
                    vec![self.field(Field::Right)?],
                )
            }
            Kind::ComparisonOperator => match (self.get_operator(), self.children().last()?) {
                ("in" | "not in", container) => (container, "__contains__", vec![first]),
                (operator, other) => (first, get_operator_method(operator)?, vec![other]),
            },
            Kind::ForStatement | Kind::ForInClause if self.text().starts_with("async") => {
                (self.field(Field::Right)?, "__aiter__", Vec::new())
            }
            Kind::ForStatement | Kind::ForInClause => {
                (self.field(Field::Right)?, "__iter__", Vec::new())
            }
            Kind::WithItem => {
                let method = if self.parent().parent().text().starts_with("async") {
                    "__aenter__"
                } else {
                    "__enter__"
                };
                (
                    first
                        .get_first_child()
                        .filter(|_| first.kind() == Kind::AsPattern)
                        .unwrap_or(first),
                    method,
                    Vec::new(),
                )
            }
            Kind::Await => (first, "__await__", Vec::new()),
            _ => return None,
        })
    }

    /// The name and the call of a method that is called on this expression.
    pub fn get_method_call(self) -> Option<(&'a str, Self)> {
        let member = Some(self.parent()).filter(|_| self.get_role() == Field::Object)?;
        Some((member.get_last_name(), member.as_callee()?))
    }

    /// The keys and values that this use of a container inserts into it.
    pub fn get_stored_values(self) -> Vec<Self> {
        match (self.get_method_call(), self.parent().to_special_method()) {
            (
                Some((
                    "append" | "appendleft" | "add" | "insert" | "extend" | "update" | "setdefault"
                    | "put",
                    call,
                )),
                _,
            ) => call.get_arguments().collect(),
            (_, Some((container, "__setitem__", arguments))) if container == self => arguments,
            _ => Vec::new(),
        }
    }

    /// The text between the quotes of a string literal.
    pub fn get_string_content(self) -> Option<&'a str> {
        let quoted = self.text().trim_start_matches(char::is_alphabetic);
        let is_triple = quoted.starts_with("\"\"\"") || quoted.starts_with("'''");
        let quote_length = if is_triple { 3 } else { 1 };
        (self.kind() == Kind::String)
            .then(|| quoted.get(quote_length..quoted.len().checked_sub(quote_length)?))?
    }

    /// The docstring of a module, class or function.
    pub fn get_docstring(self) -> Option<Self> {
        let statement = self.field(Field::Body).unwrap_or(self).get_first_child()?;
        statement.get_first_child().filter(|first| {
            statement.kind() == Kind::ExpressionStatement
                && matches!(first.kind(), Kind::String | Kind::ConcatenatedString)
        })
    }

    /// The decorators of a class or function, without their `@`.
    pub fn get_decorators(self) -> impl Iterator<Item = Self> {
        let decorated = (self.get_role() == Field::Definition).then(|| self.parent());
        let children = decorated.into_iter().flat_map(Node::children);
        children.filter(|node| node.kind() == Kind::Decorator).filter_map(Node::get_first_child)
    }

    /// `f = classmethod(f)` counts as `@classmethod`; likewise `staticmethod` and `property`.
    pub fn has_decorator(self, names: &[&str]) -> bool {
        self.get_decorators().any(|decorator| names.contains(&decorator.get_last_name()))
            || (names.iter().any(|name| METHOD_WRAPPERS.contains(name))
                && (self.get_wrapper_target().and_then(Self::parse_method_wrapper))
                    .is_some_and(|(wrapper, _)| names.contains(&wrapper)))
    }

    /// The module-level statement that contains this node.
    pub fn get_top_statement(self) -> Self {
        self.ancestors().find(|node| node.parent().is_root()).unwrap_or(self)
    }

    pub fn find_outermost_function(self) -> Option<Self> {
        self.ancestors().filter(|ancestor| ancestor.kind() == Kind::FunctionDefinition).last()
    }

    pub fn is_type_checking_block(self) -> bool {
        self.kind() == Kind::IfStatement
            && self
                .field(Field::Condition)
                .is_some_and(|test| test.get_last_name() == "TYPE_CHECKING")
    }

    /// Whether this is an empty container, such as `[]` or `defaultdict(list)`.
    pub fn is_empty_container(self) -> bool {
        match self.kind() {
            Kind::List | Kind::Dictionary | Kind::Tuple => self.get_first_child().is_none(),
            Kind::Call => match self.get_last_name() {
                "defaultdict" => self.get_arguments().count() <= 1,
                "list"
                | "dict"
                | "set"
                | "frozenset"
                | "tuple"
                | "OrderedDict"
                | "Counter"
                | "WeakSet"
                | "WeakKeyDictionary"
                | "WeakValueDictionary" => self.get_argument(0).is_none(),
                "deque" | "Queue" => {
                    self.get_arguments().all(|argument| argument.get_keyword().is_some())
                }
                _ => false,
            },
            _ => false,
        }
    }
}

fn get_operator_method(operator: &str) -> Option<&'static str> {
    Some(match operator {
        "+" => "__add__",
        "-" => "__sub__",
        "*" => "__mul__",
        "/" => "__truediv__",
        "//" => "__floordiv__",
        "%" => "__mod__",
        "**" => "__pow__",
        "@" => "__matmul__",
        "&" => "__and__",
        "|" => "__or__",
        "^" => "__xor__",
        "<<" => "__lshift__",
        ">>" => "__rshift__",
        "<" => "__lt__",
        "<=" => "__le__",
        ">" => "__gt__",
        ">=" => "__ge__",
        "==" | "!=" => "__eq__",
        _ => return None,
    })
}

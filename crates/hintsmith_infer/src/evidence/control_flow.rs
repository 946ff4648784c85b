//! Whether a function can reach its end, always raises, or is a stub for subclasses.

use super::InferenceContext;
use crate::graph::{FunctionId, Member, NodeRef};
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, Type};

const MAX_CALL_DEPTH: u8 = 3;

pub(super) fn is_no_op(statement: Node) -> bool {
    statement.kind() == Kind::PassStatement
        || (statement.kind() == Kind::ExpressionStatement
            && statement.get_first_child().is_some_and(|expression| {
                matches!(expression.kind(), Kind::String | Kind::Ellipsis)
            }))
}

/// Whether the body is a stub for subclasses to override, and so implies no return type.
pub(super) fn is_abstract(context: &InferenceContext, id: FunctionId) -> bool {
    let node = id.get_node(context.graph.modules);
    let module = &context.graph.modules[id.file];
    let statements: Vec<Node> = node.iter_body().filter(|node| !is_no_op(*node)).collect();
    let is_in_protocol = id.get_function(context.graph.modules).class.is_some_and(|class| {
        context
            .snapshot
            .get_class_info(
                &context.graph.modules.qualify_path(id.file, &module.classes[class].path),
            )
            .is_protocol
    });
    match statements[..] {
        [] => {
            is_in_protocol
                || node.has_decorator(&["abstractmethod", "abstractproperty"])
                || node.text().ends_with("...")
        }
        [.., last] if statements.len() <= 2 && last.kind() == Kind::RaiseStatement => {
            last.get_first_child()
                .is_some_and(|error| error.get_last_name() == "NotImplementedError")
                && node.iter_returns().next().is_none()
        }
        _ => false,
    }
}

/// Whether execution can reach the end of the block or statement at `node_ref`.
pub(super) fn can_complete(context: &InferenceContext, node_ref: NodeRef) -> bool {
    can_complete_at_depth(context, node_ref, 0)
}

/// `depth` is the number of calls that were followed to reach `node_ref`.
fn can_complete_at_depth(context: &InferenceContext, node_ref: NodeRef, depth: u8) -> bool {
    let node = context.graph.get_node(node_ref);
    let can_complete_node =
        |inner: Node| can_complete_at_depth(context, NodeRef::new(node_ref.file, inner), depth);
    let iter_clauses = |kind: Kind| node.children().filter(move |child| child.kind() == kind);
    let can_complete_clause = |clause: Node| {
        clause.children().find(|child| child.kind() == Kind::Block).is_none_or(can_complete_node)
    };
    match node.kind() {
        Kind::Block => {
            // Code after a call shows that the call returns.
            let last =
                node.children().last().filter(|last| last.kind() == Kind::ExpressionStatement);
            let is_raising = |call: Node| {
                matches!(call.kind(), Kind::Call | Kind::Await)
                    && is_raising_call(context, NodeRef::new(node_ref.file, call), depth)
            };
            node.children().all(can_complete_node)
                && !last.and_then(Node::get_first_child).is_some_and(is_raising)
        }
        Kind::ReturnStatement | Kind::RaiseStatement => false,
        Kind::AssertStatement => {
            node.get_first_child().is_none_or(|test| !matches!(test.text(), "False" | "0"))
        }
        Kind::ExpressionStatement => node.get_first_child().is_none_or(|call| {
            !matches!(call.kind(), Kind::Call | Kind::Await)
                || *context.graph.get_type(NodeRef::new(node_ref.file, call)) != Type::Never
        }),
        Kind::IfStatement => {
            iter_clauses(Kind::ElseClause).next().is_none_or(can_complete_clause)
                || can_complete_clause(node)
                || iter_clauses(Kind::ElifClause).any(can_complete_clause)
        }
        Kind::WithStatement => {
            can_complete_clause(node)
                || node.get_first_child().into_iter().flat_map(Node::children).any(|item| {
                    suppresses_exceptions(context, NodeRef::new(node_ref.file, item), depth)
                })
        }
        Kind::TryStatement => {
            let completes_normally = can_complete_clause(node)
                && iter_clauses(Kind::ElseClause).all(can_complete_clause);
            (completes_normally || iter_clauses(Kind::ExceptClause).any(can_complete_clause))
                && iter_clauses(Kind::FinallyClause).all(can_complete_clause)
        }
        Kind::WhileStatement | Kind::ForStatement => {
            let inner = node.walk_descendants(|inner| {
                !inner.is_scope()
                    && !matches!(inner.kind(), Kind::WhileStatement | Kind::ForStatement)
            });
            let is_infinite = node
                .field(Field::Condition)
                .is_some_and(|test| matches!(test.text(), "True" | "1"));
            inner.into_iter().any(|inner| inner.kind() == Kind::BreakStatement)
                || (!is_infinite && iter_clauses(Kind::ElseClause).all(can_complete_clause))
        }
        Kind::MatchStatement => {
            let iter_cases = || node.iter_body();
            let has_default = iter_cases().any(|case| {
                case.field(Field::Guard).is_none()
                    && case.get_first_child().is_some_and(|pattern| pattern.text() == "_")
            });
            !has_default || iter_cases().any(can_complete_clause)
        }
        _ => true,
    }
}

/// The first-party function that the expression at `node_ref` calls, if there is exactly one.
fn find_callee(context: &InferenceContext, node_ref: NodeRef) -> Option<FunctionId> {
    let [origin] = context.graph.get_origins(node_ref) else { return None };
    origin.slot.get_function_id(context.graph.modules).filter(|_| !origin.is_by_name)
}

/// Whether `call` runs an unannotated function that raises on every path and has no override.
fn is_raising_call(context: &InferenceContext, call: NodeRef, depth: u8) -> bool {
    let modules = context.graph.modules;
    let Some(callee) = find_callee(context, call).filter(|_| depth < MAX_CALL_DEPTH) else {
        return false;
    };
    let node = callee.get_node(modules);
    node.field(Field::ReturnType).is_none()
        && !callee.get_function(modules).is_generator
        && !has_wrapping_decorator(node)
        && context.graph.overrides.get_children(callee).is_empty()
        && node.iter_returns().next().is_none()
        && node.field(Field::Body).is_some_and(|body| {
            !can_complete_at_depth(context, NodeRef::new(callee.file, body), depth + 1)
        })
        && !is_abstract(context, callee)
}

/// Whether a decorator of `function` may change the result of a call.
pub(super) fn has_wrapping_decorator(function: Node) -> bool {
    let mut names = function.get_decorators().map(Node::get_last_name);
    names.any(|name| !matches!(name, "classmethod" | "staticmethod" | "property"))
}

/// Whether the context manager of the `with` item `item` can swallow an exception of the body.
fn suppresses_exceptions(context: &InferenceContext, item: NodeRef, depth: u8) -> bool {
    let (graph, modules) = (context.graph, context.graph.modules);
    let Some((manager, method, _)) = graph.get_node(item).to_special_method() else { return false };
    if manager.text().contains("suppress") {
        return true;
    }
    let manager = NodeRef::new(item.file, manager);
    let generator = find_callee(context, manager)
        .filter(|callee| depth < MAX_CALL_DEPTH && callee.get_function(modules).is_generator);
    if let Some(generator) = generator {
        let has_yield = |node: Node| node.descendants().any(|inner| inner.kind() == Kind::Yield);
        let suppresses_exception = |clause: Node| {
            clause.kind() == Kind::ExceptClause
                && clause.parent().field(Field::Body).is_some_and(has_yield)
                && clause.children().last().is_some_and(|handler| {
                    let handler_ref = NodeRef::new(generator.file, handler);
                    can_complete_at_depth(context, handler_ref, depth + 1)
                        || handler.iter_returns().next().is_some()
                })
        };
        return generator.get_node(modules).iter_scope_nodes().any(suppresses_exception);
    }
    let name = if method == "__aenter__" { "__aexit__" } else { "__exit__" };
    let class = graph.get_type(manager).get_name();
    let member =
        class.and_then(|class| graph.members.find_class_member(context.snapshot, class, name));
    let Some(Member::Functions(exits)) = member else { return false };
    exits.iter().any(|exit| {
        let mut results = exit.get_node(modules).iter_returns().filter_map(Node::get_first_child);
        results.any(|result| {
            let ty = graph.get_baseline_type(NodeRef::new(exit.file, result));
            matches!(result.kind(), Kind::True | Kind::ComparisonOperator)
                || ty.get_members().contains(&Type::new_builtin("bool"))
        })
    })
}

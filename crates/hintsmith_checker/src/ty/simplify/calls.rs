//! Limits the call statements that ty must assume may never return.
//!
//! Each is a condition on the reachability of all later code. In the branches of a loop, ty
//! combines those conditions for every variable.

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Expr, ExprCall, Stmt};
use ruff_text_size::Ranged;

use super::wrappers::{Wrapper, Wrappers};
use crate::ty::definitions::get_last_name;

const MAX_UNCONDITIONAL_CALLS: usize = 512;
const MAX_CALLS_IN_LOOP: usize = 40;
/// ty reads these calls as statements, for `__all__` and for the item type of a collection.
const COLLECTION_METHODS: &[&str] = &["add", "append", "extend", "insert", "remove", "update"];
/// A callee whose name contains one of these is likely not to return.
const EXIT_WORDS: &[&str] = &["abort", "die", "error", "exit", "fail", "fatal", "never", "raise"];

pub(super) fn limit_call_statements(body: &[Stmt], wrappers: &mut Wrappers) {
    // Only the last of the unconditional statements can be expected not to return.
    let statements = body.split_last().map_or(&[][..], |(_, statements)| statements);
    let calls = Vec::from_iter(statements.iter().filter_map(find_call));
    let mut finder = LoopFinder::default();
    finder.visit_body(body);
    let unconditional = calls.iter().filter(|_| calls.len() > MAX_UNCONDITIONAL_CALLS);
    for call in unconditional.chain(&finder.calls) {
        wrappers.wrap_range(call.range(), Wrapper::ReturningCall);
    }
}

fn find_call(statement: &Stmt) -> Option<&ExprCall> {
    statement.as_expr_stmt()?.value.as_call_expr().filter(|call| match &*call.func {
        Expr::Attribute(method) => !COLLECTION_METHODS.contains(&method.attr.as_str()),
        _ => true,
    })
}

/// Collects the calls of the outermost loops that exceed `MAX_CALLS_IN_LOOP`.
#[derive(Default)]
struct LoopFinder<'a> {
    is_in_loop: bool,
    calls: Vec<&'a ExprCall>,
}

impl<'a> StatementVisitor<'a> for LoopFinder<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) => {}
            Stmt::For(_) | Stmt::While(_) if !self.is_in_loop => {
                let mut inner = Self { is_in_loop: true, calls: Vec::new() };
                walk_stmt(&mut inner, statement);
                if inner.calls.len() > MAX_CALLS_IN_LOOP {
                    self.calls.extend(inner.calls);
                }
            }
            _ => {
                let is_exit = |call: &&ExprCall| {
                    let name = get_last_name(&call.func).to_lowercase();
                    EXIT_WORDS.iter().any(|word| name.contains(word))
                };
                let call = find_call(statement).filter(|call| self.is_in_loop && !is_exit(call));
                self.calls.extend(call);
                walk_stmt(self, statement);
            }
        }
    }
}

//! Limits the types that a chain of tests excludes from one value.
//!
//! After `n` failed tests the value has `n` negated types, which ty compares in pairs at each use.
//! Without them the value's type is wider, so ty reports more errors and not fewer.

use std::collections::BTreeSet;

use ruff_python_ast::token::{TokenKind, Tokens};
use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr, Pattern, Stmt};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::FxHashMap;

use super::get_place_text;
use super::wrappers::{Wrapper, Wrappers};

/// The pairs of types that ty may compare for one chain. 64 simple tests stay below it.
const MAX_COMPARISONS: usize = 90_000;
/// The types that the start of a longer chain still excludes.
const KEPT_EXCLUSIONS: usize = 8;
const MAX_BOOLEAN_OPERANDS: usize = 48;
const OPERAND_GROUP_SIZE: usize = 20;

/// The range to wrap for each test, with the number of types that the test excludes.
type Chain = Vec<(TextRange, usize)>;

struct ChainFinder<'a, 'w> {
    text: &'a str,
    tokens: &'a Tokens,
    chains: FxHashMap<&'a str, Chain>,
    wrappers: &'w mut Wrappers,
}

pub(super) fn limit_narrowing(text: &str, tokens: &Tokens, body: &[Stmt], wrappers: &mut Wrappers) {
    let mut finder = ChainFinder { text, tokens, chains: FxHashMap::default(), wrappers };
    finder.visit_body(body);
    // A comparison is in the chains of both of its operands.
    let tests = finder.chains.values().flat_map(list_excess_tests);
    for (start, end) in BTreeSet::from_iter(tests.map(|range| (range.start(), range.end()))) {
        wrappers.wrap_range(TextRange::new(start, end), Wrapper::PositiveTest);
    }
}

fn list_excess_tests(chain: &Chain) -> Vec<TextRange> {
    let tests = chain.iter().scan(0, |total, &(range, exclusion_count)| {
        *total += exclusion_count;
        Some((range, *total))
    });
    let comparison_counts = tests.clone().map(|(_, total)| total.saturating_pow(2));
    if comparison_counts.fold(0, usize::saturating_add) <= MAX_COMPARISONS {
        return Vec::new();
    }
    tests.filter(|&(_, total)| total > KEPT_EXCLUSIONS).map(|(range, _)| range).collect()
}

/// The operands that `test` may narrow, and the number of types that it compares them with.
/// Tests for `None` are left out, since the code after them depends on their narrowing.
fn split_test(test: &Expr) -> Option<(Vec<&Expr>, usize)> {
    let count_items = |collection: &Expr| match collection {
        Expr::Tuple(ast::ExprTuple { elts, .. }) => elts.len(),
        Expr::List(ast::ExprList { elts, .. }) => elts.len(),
        Expr::Set(ast::ExprSet { elts, .. }) => elts.len(),
        _ => 1,
    };
    match test {
        Expr::Compare(comparison) => match (&*comparison.ops, &*comparison.comparators) {
            (_, [Expr::NoneLiteral(_)]) => None,
            ([CmpOp::In | CmpOp::NotIn], [items]) => {
                Some((vec![strip_call(&comparison.left)], count_items(items)))
            }
            ([CmpOp::Eq | CmpOp::NotEq | CmpOp::Is | CmpOp::IsNot], [right]) => {
                Some((vec![strip_call(&comparison.left), strip_call(right)], 1))
            }
            _ => None,
        },
        Expr::Call(call) => match (call.func.as_name_expr()?.id.as_str(), &*call.arguments.args) {
            ("isinstance" | "issubclass" | "hasattr", [value, classes]) => {
                Some((vec![value], count_items(classes)))
            }
            _ => None,
        },
        _ => None,
    }
}

/// The `value` in `type(value)` or `len(value)`.
fn strip_call(operand: &Expr) -> &Expr {
    let call = operand.as_call_expr().filter(|call| {
        call.func.as_name_expr().is_some_and(|name| matches!(name.id.as_str(), "type" | "len"))
    });
    call.and_then(|call| call.arguments.args.first()).unwrap_or(operand)
}

impl<'a> ChainFinder<'a, '_> {
    fn add_test(&mut self, test: &'a Expr) {
        match test {
            Expr::BoolOp(operation)
                if operation.op == BoolOp::Or && operation.values.len() <= MAX_BOOLEAN_OPERANDS =>
            {
                operation.values.iter().for_each(|operand| self.add_test(operand));
            }
            // Its failure excludes nothing.
            Expr::Compare(comparison)
                if matches!(*comparison.ops, [CmpOp::NotEq | CmpOp::NotIn | CmpOp::IsNot]) => {}
            _ => {
                let Some((operands, exclusion_count)) = split_test(test) else { return };
                for place in operands.iter().filter_map(|item| get_place_text(self.text, item)) {
                    self.chains.entry(place).or_default().push((test.range(), exclusion_count));
                }
            }
        }
    }

    fn limit_cases(&mut self, cases: &[ast::MatchCase]) {
        let unguarded = cases.iter().filter(|case| {
            case.guard.is_none()
                && !case.pattern.is_irrefutable()
                && !case.pattern.is_match_singleton()
        });
        let chain = unguarded.filter_map(|case| {
            let mut tokens = self.tokens.after(case.pattern.end()).iter();
            let colon = tokens.find(|token| token.kind() == TokenKind::Colon)?;
            let exclusion_count = match &case.pattern {
                Pattern::MatchOr(alternatives) => alternatives.patterns.len(),
                _ => 1,
            };
            Some((colon.range(), exclusion_count))
        });
        for colon in list_excess_tests(&chain.collect()) {
            self.wrappers.wrap_range(colon, Wrapper::CaseGuard);
        }
    }

    /// ty narrows in both directions inside one expression, so these operands do not narrow at all.
    fn limit_operands(&mut self, operands: &[Expr]) {
        // Indexing one flat expression takes cubic time.
        for group in operands.chunks_exact(OPERAND_GROUP_SIZE) {
            let range = group[0].range().cover(group[OPERAND_GROUP_SIZE - 1].range());
            self.wrappers.wrap_range(range, Wrapper::OperandGroup);
        }
        for operand in &operands[KEPT_EXCLUSIONS..] {
            let test = operand.as_unary_op_expr().map_or(operand, |negation| &negation.operand);
            for value in split_test(test).into_iter().flat_map(|(values, _)| values) {
                if get_place_text(self.text, value).is_some() {
                    self.wrappers.wrap_range(value.range(), Wrapper::UnnarrowedValue);
                }
            }
        }
    }
}

impl<'a> Visitor<'a> for ChainFinder<'a, '_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) => return,
            Stmt::If(choice) => {
                self.add_test(&choice.test);
                let tests = choice.elif_else_clauses.iter().flat_map(|clause| &clause.test);
                tests.for_each(|test| self.add_test(test));
            }
            Stmt::Match(choice) => self.limit_cases(&choice.cases),
            _ => {}
        }
        walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::If(choice) => self.add_test(&choice.test),
            Expr::BoolOp(operation) if operation.values.len() > MAX_BOOLEAN_OPERANDS => {
                self.limit_operands(&operation.values);
            }
            _ => {}
        }
        walk_expr(self, expression);
    }
}

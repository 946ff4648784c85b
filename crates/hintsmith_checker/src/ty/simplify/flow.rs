//! Limits the values that can reach a use of a variable.
//!
//! ty computes every literal that an operator can produce, so each conditional `sql += "..."`
//! doubles a union, as `node = (node, 1)` doubles the size of a type. It also evaluates every
//! binding that reaches each use.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{ExceptHandler, Expr, Stmt};
use ruff_text_size::Ranged;
use rustc_hash::{FxHashMap, FxHashSet};

use super::get_place_text;
use super::unions::{AssignedValues, find_value_identity};
use super::wrappers::{Wrapper, Wrappers};

/// The literals that an operator may produce.
const MAX_COMBINED_LITERALS: usize = 32;
/// The literals that a variable may get from separate assignments.
const MAX_ASSIGNED_LITERALS: usize = 128;
const MAX_BINDINGS: usize = 32;
/// The collections that may be nested in the type of a place.
const MAX_NESTED_COLLECTIONS: usize = 128;

/// Upper bounds for the values of one place.
#[derive(Clone, Copy, Default)]
struct ValueCounts {
    literal_count: usize,
    /// Of values whose type is a particular class or function.
    nominal_count: usize,
    binding_count: usize,
    /// Of the collections in its type, at any depth.
    collection_count: usize,
    /// Whether the values from before the current branch are possible too.
    keeps_outer: bool,
}

/// One assignment, of a value that adds to no other count.
const BINDING: ValueCounts = ValueCounts {
    literal_count: 0,
    nominal_count: 0,
    binding_count: 1,
    collection_count: 0,
    keeps_outer: false,
};

impl ValueCounts {
    fn add_counts(self, other: Self, keeps_outer: bool) -> Self {
        Self {
            literal_count: self.literal_count.saturating_add(other.literal_count),
            nominal_count: self.nominal_count.saturating_add(other.nominal_count),
            binding_count: self.binding_count.saturating_add(other.binding_count),
            collection_count: self.collection_count.saturating_add(other.collection_count),
            keeps_outer,
        }
    }
}

/// The places that one branch assigns.
type Assignments<'a> = FxHashMap<&'a str, ValueCounts>;

struct FlowAnalysis<'a, 'w> {
    text: &'a str,
    function_names: &'w FxHashSet<&'a str>,
    /// The scope, then each enclosing branch of the current statement.
    branches: Vec<Assignments<'a>>,
    /// The names that had more than `MAX_BINDINGS` after the previous statement.
    names_to_merge: BTreeSet<&'a str>,
    values: FxHashMap<&'a str, AssignedValues<'a>>,
    wrappers: &'w mut Wrappers,
}

pub(super) fn limit_variables<'a>(
    text: &'a str,
    body: &'a [Stmt],
    function_names: &FxHashSet<&'a str>,
    wrappers: &mut Wrappers,
) {
    let (branches, names_to_merge, values) =
        (vec![Assignments::default()], BTreeSet::new(), FxHashMap::default());
    let mut analysis =
        FlowAnalysis { text, function_names, branches, names_to_merge, values, wrappers };
    analysis.visit_body(body);
    for values in analysis.values.into_values() {
        values.hide_excess(wrappers);
    }
}

impl<'a> FlowAnalysis<'a, '_> {
    fn get_counts(&self, place: &str) -> ValueCounts {
        let mut total = ValueCounts::default();
        for &counts in self.branches.iter().rev().filter_map(|branch| branch.get(place)) {
            total = total.add_counts(counts, false);
            if !counts.keeps_outer {
                return total;
            }
        }
        // A constant, or a parameter's default, may be a literal.
        total.add_counts(ValueCounts { literal_count: 1, ..ValueCounts::default() }, false)
    }

    fn set_counts(&mut self, place: &'a str, counts: ValueCounts) {
        let branch = self.branches.last_mut().expect("the scope is never popped");
        let previous = branch.get(place).filter(|_| counts.keeps_outer);
        let counts = previous.map_or(counts, |old| old.add_counts(counts, old.keeps_outer));
        branch.insert(place, counts);
    }

    fn assign_value(&mut self, target: &'a Expr, value: &'a Expr, literal_count: usize) {
        let Some(place) = get_place_text(self.text, target) else { return };
        let identity = find_value_identity(self.text, value, self.function_names)
            .filter(|_| target.is_name_expr());
        if let Some(identity) = identity {
            self.values.entry(place).or_default().add_value(identity, value.range());
        }
        let nominal_count = usize::from(identity.is_some());
        let collection_count = self.limit_nesting(place, value);
        let counts = ValueCounts { literal_count, nominal_count, collection_count, ..BINDING };
        self.set_counts(place, counts);
    }

    /// The collections in the type of `value`, if it is a display that contains `place`. Makes
    /// that type unknown if there are too many.
    fn limit_nesting(&mut self, place: &str, value: &Expr) -> usize {
        let (mut pending, mut occurrence_count) = (list_items(value), 0);
        while let Some(item) = pending.pop() {
            occurrence_count += usize::from(get_place_text(self.text, item) == Some(place));
            pending.extend(list_items(item));
        }
        let collection_count = occurrence_count * (self.get_counts(place).collection_count + 1);
        if collection_count <= MAX_NESTED_COLLECTIONS {
            return collection_count;
        }
        self.wrappers.wrap_range(value.range(), Wrapper::UnknownValue);
        0
    }

    /// Visits `bodies`, of which one runs, or none unless `is_exhaustive`.
    fn visit_branches(
        &mut self,
        bodies: impl IntoIterator<Item = &'a [Stmt]>,
        is_exhaustive: bool,
    ) {
        let mut path_count = usize::from(!is_exhaustive);
        let mut joined: FxHashMap<&str, (ValueCounts, usize)> = FxHashMap::default();
        for body in bodies {
            self.branches.push(Assignments::default());
            self.names_to_merge.clear();
            self.visit_body(body);
            let assignments = self.branches.pop().unwrap_or_default();
            if matches!(body.last(), Some(Stmt::Return(_) | Stmt::Raise(_))) {
                continue;
            }
            path_count += 1;
            for (place, counts) in assignments {
                let (total, assigning_path_count) = joined.entry(place).or_default();
                *total = total.add_counts(counts, total.keeps_outer || counts.keeps_outer);
                *assigning_path_count += 1;
            }
        }
        self.names_to_merge.clear();
        for (place, (mut counts, assigning_path_count)) in joined {
            counts.keeps_outer |= assigning_path_count < path_count;
            self.set_counts(place, counts);
            if self.get_counts(place).binding_count > MAX_BINDINGS && !place.contains(['.', '[']) {
                self.names_to_merge.insert(place);
            }
        }
    }

    /// Inserts `name = name` before `statement`, which leaves one binding with the same type.
    fn merge_bindings(&mut self, name: &'a str, statement: &Stmt) {
        let before = &self.text[..statement.start().to_usize()];
        let indent = &before[before.rfind('\n').map_or(0, |offset| offset + 1)..];
        if !indent.trim_ascii().is_empty() {
            return;
        }
        let mut counts = ValueCounts { binding_count: 1, ..self.get_counts(name) };
        let lines = if counts.literal_count > MAX_ASSIGNED_LITERALS {
            counts.literal_count = 0;
            format!("{name} = [{name}][0]\n{indent}")
        } else {
            format!("{name} = {name}\n{indent}")
        };
        self.wrappers.wrap_range(statement.range(), Wrapper::PrecedingLines(lines));
        self.set_counts(name, counts);
    }

    /// Visits `expression`, and returns the number of literals that it may be.
    fn count_literals(&mut self, expression: &'a Expr) -> usize {
        match expression {
            Expr::BinOp(operation) => {
                let left_count = self.count_literals(&operation.left);
                self.combine_literals(left_count, &operation.right)
            }
            Expr::UnaryOp(operation) => self.count_literals(&operation.operand),
            Expr::If(choice) => {
                self.visit_expr(&choice.test);
                self.count_literals(&choice.body)
                    .saturating_add(self.count_literals(&choice.orelse))
            }
            Expr::BoolOp(operation) => (operation.values.iter())
                .fold(0, |total, value| self.count_literals(value).saturating_add(total)),
            _ => {
                walk_expr(self, expression);
                let Some(place) = get_place_text(self.text, expression) else {
                    return usize::from(
                        expression.is_literal_expr() || expression.is_f_string_expr(),
                    );
                };
                let counts = self.get_counts(place);
                if let Some(values) = self.values.get_mut(place) {
                    values.add_uses(1, counts.nominal_count);
                }
                counts.literal_count
            }
        }
    }

    /// Visits the `right` operand, and widens it if the operator would produce too many literals.
    fn combine_literals(&mut self, left_count: usize, right: &'a Expr) -> usize {
        let literal_count = left_count.saturating_mul(self.count_literals(right));
        if literal_count < MAX_COMBINED_LITERALS {
            return literal_count;
        }
        let wrapper =
            if is_string(right) { Wrapper::WidenedString } else { Wrapper::WidenedLiteral };
        self.wrappers.wrap_range(right.range(), wrapper);
        0
    }
}

/// The items of a display. Other expressions have none.
fn list_items(expression: &Expr) -> Vec<&Expr> {
    match expression {
        Expr::Tuple(display) => display.iter().collect(),
        Expr::List(display) => display.iter().collect(),
        Expr::Dict(display) => {
            display.iter().filter(|item| item.key.is_some()).map(|item| &item.value).collect()
        }
        _ => Vec::new(),
    }
}

fn is_string(expression: &Expr) -> bool {
    match expression {
        Expr::If(choice) => is_string(&choice.body) && is_string(&choice.orelse),
        _ => expression.is_string_literal_expr() || expression.is_f_string_expr(),
    }
}

impl<'a> Visitor<'a> for FlowAnalysis<'a, '_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        for name in std::mem::take(&mut self.names_to_merge) {
            self.merge_bindings(name, statement);
        }
        match statement {
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) | Stmt::TypeAlias(_) => {}
            Stmt::Assign(assignment) => {
                let literal_count = self.count_literals(&assignment.value);
                for target in &assignment.targets {
                    self.assign_value(target, &assignment.value, literal_count);
                }
            }
            Stmt::AnnAssign(assignment) => {
                let place = &self.text[assignment.target.range()];
                self.values.entry(place).or_default().is_declared = true;
                if let Some(value) = &assignment.value {
                    let literal_count = self.count_literals(value);
                    self.assign_value(&assignment.target, value, literal_count);
                }
            }
            Stmt::AugAssign(assignment) => {
                let left_count = self.count_literals(&assignment.target);
                let literal_count = self.combine_literals(left_count, &assignment.value);
                let counts = ValueCounts { literal_count, ..BINDING };
                self.set_counts(&self.text[assignment.target.range()], counts);
            }
            Stmt::If(choice) => {
                let clauses = &choice.elif_else_clauses;
                self.visit_expr(&choice.test);
                clauses
                    .iter()
                    .flat_map(|clause| &clause.test)
                    .for_each(|test| self.visit_expr(test));
                let bodies = clauses.iter().map(|clause| &clause.body[..]);
                let has_else = clauses.last().is_some_and(|clause| clause.test.is_none());
                self.visit_branches([&choice.body[..]].into_iter().chain(bodies), has_else);
            }
            Stmt::Match(choice) => {
                self.visit_branches(choice.cases.iter().map(|case| &case.body[..]), false);
            }
            Stmt::For(repeat) => self.visit_branches([&repeat.body[..], &repeat.orelse], false),
            Stmt::While(repeat) => self.visit_branches([&repeat.body[..], &repeat.orelse], false),
            Stmt::Try(attempt) => {
                let handlers = attempt.handlers.iter();
                let handlers = handlers.map(|ExceptHandler::ExceptHandler(item)| &item.body[..]);
                let bodies = [&attempt.body[..], &attempt.orelse].into_iter().chain(handlers);
                self.visit_branches(bodies, false);
                self.visit_body(&attempt.finalbody);
            }
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.count_literals(expression);
    }
}

//! Limits the classes and functions that ty joins in one attribute, variable or table.
//!
//! ty compares the members of a union in pairs at each use. The excess values become unknown, like
//! those of any dynamic dispatch. A declared type is exempt: ty must check each value against it.

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::wrappers::{Wrapper, Wrappers};
use crate::ty::definitions::get_last_name;

/// The pairs of members that ty may compare for all uses of one union.
const MAX_COMPARISONS: usize = 50_000;
/// A union up to this size is never limited.
const MAX_MEMBERS: usize = 16;
const KEPT_MEMBERS: usize = 4;
/// Each augmented assignment of an attribute is one more query in the cycle that infers its type.
const MAX_UPDATES: usize = 24;
const KEPT_UPDATES: usize = 8;

/// The values of one union whose type is a particular class or function.
#[derive(Default)]
pub(super) struct AssignedValues<'a> {
    member_indexes: FxHashMap<&'a str, usize>,
    /// The values that are not among the first `KEPT_MEMBERS` distinct ones.
    excess_ranges: Vec<TextRange>,
    comparison_count: usize,
    pub is_declared: bool,
}

impl<'a> AssignedValues<'a> {
    pub(super) fn add_value(&mut self, identity: &'a str, range: TextRange) {
        let next_index = self.member_indexes.len();
        if *self.member_indexes.entry(identity).or_insert(next_index) >= KEPT_MEMBERS {
            self.excess_ranges.push(range);
        }
    }

    pub(super) fn add_uses(&mut self, use_count: usize, member_count: usize) {
        let member_count = member_count.min(self.member_indexes.len());
        if member_count > MAX_MEMBERS {
            let added = member_count.saturating_pow(2).saturating_mul(use_count);
            self.comparison_count = self.comparison_count.saturating_add(added);
        }
    }

    pub(super) fn hide_excess(self, wrappers: &mut Wrappers) {
        if self.comparison_count > MAX_COMPARISONS && !self.is_declared {
            for range in self.excess_ranges {
                wrappers.wrap_range(range, Wrapper::UnknownValue);
            }
        }
    }
}

/// The text of the class or function that gives `value` a type of its own.
pub(super) fn find_value_identity<'a>(
    text: &'a str,
    value: &Expr,
    function_names: &FxHashSet<&str>,
) -> Option<&'a str> {
    let reference = value.as_call_expr().map_or(value, |call| &call.func);
    let name = get_last_name(reference).trim_start_matches('_');
    let is_class = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
    let is_function = !value.is_call_expr() && function_names.contains(get_last_name(value));
    (is_class || is_function || value.is_lambda_expr()).then(|| &text[reference.range()])
}

#[derive(Default)]
struct Attribute<'a> {
    values: AssignedValues<'a>,
    use_count: usize,
    /// The receiver in each `self.name += ...` that may be detached.
    update_receivers: Vec<TextRange>,
    /// The further updates to keep, since they replace the literal that was assigned before them.
    pending_update_count: usize,
}

struct UnionFinder<'a, 'w> {
    text: &'a str,
    function_names: &'w FxHashSet<&'a str>,
    /// The attributes of the current class.
    attributes: FxHashMap<&'a str, Attribute<'a>>,
    is_in_function: bool,
    wrappers: &'w mut Wrappers,
}

pub(super) fn limit_unions<'a>(
    text: &'a str,
    module: &'a [Stmt],
    function_names: &FxHashSet<&'a str>,
    wrappers: &mut Wrappers,
) {
    let attributes = FxHashMap::default();
    UnionFinder { text, function_names, attributes, is_in_function: false, wrappers }
        .visit_body(module);
}

/// The `name` in `self.name` or `cls.name`.
fn get_attribute_name(expression: &Expr) -> Option<&str> {
    let attribute = expression.as_attribute_expr()?;
    matches!(attribute.value.as_name_expr()?.id.as_str(), "self" | "cls")
        .then(|| attribute.attr.as_str())
}

impl<'a> UnionFinder<'a, '_> {
    fn limit_attributes(&mut self, class_body: &'a [Stmt]) {
        let outer_attributes = std::mem::take(&mut self.attributes);
        let was_in_function = std::mem::take(&mut self.is_in_function);
        self.visit_body(class_body);
        self.is_in_function = was_in_function;
        let attributes = std::mem::replace(&mut self.attributes, outer_attributes);
        for Attribute { mut values, use_count, update_receivers, .. } in attributes.into_values() {
            if update_receivers.len() > MAX_UPDATES && !values.is_declared {
                for &receiver in &update_receivers[KEPT_UPDATES..] {
                    self.wrappers.wrap_range(receiver, Wrapper::DetachedReceiver);
                }
            }
            values.add_uses(use_count, usize::MAX);
            values.hide_excess(self.wrappers);
        }
    }

    fn limit_table(&mut self, items: impl Iterator<Item = &'a Expr>) {
        let mut values = AssignedValues::default();
        for item in items {
            if let Some(identity) = self.find_item_identity(item) {
                values.add_value(identity, item.range());
            }
        }
        values.add_uses(1, usize::MAX);
        values.hide_excess(self.wrappers);
    }

    /// In a table, any name but a constant's is taken to be a function, usually an imported one.
    fn find_item_identity(&self, item: &'a Expr) -> Option<&'a str> {
        match item {
            Expr::Tuple(row) => row.iter().find_map(|cell| self.find_item_identity(cell)),
            Expr::Name(_) | Expr::Attribute(_) => {
                get_last_name(item).contains(char::is_lowercase).then(|| &self.text[item.range()])
            }
            _ => find_value_identity(self.text, item, self.function_names),
        }
    }
}

impl<'a> Visitor<'a> for UnionFinder<'a, '_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::ClassDef(class) => self.limit_attributes(&class.body),
            Stmt::FunctionDef(function) => {
                let was_in_function = std::mem::replace(&mut self.is_in_function, true);
                self.visit_body(&function.body);
                self.is_in_function = was_in_function;
            }
            Stmt::AnnAssign(declaration) => {
                let target = &declaration.target;
                let class_variable = target.as_name_expr().filter(|_| !self.is_in_function);
                let class_variable = class_variable.map(|name| name.id.as_str());
                if let Some(name) = get_attribute_name(target).or(class_variable) {
                    self.attributes.entry(name).or_default().values.is_declared = true;
                }
            }
            Stmt::AugAssign(update) => {
                if let Expr::Attribute(target) = &*update.target
                    && let Some(name) = get_attribute_name(&update.target)
                {
                    let attribute = self.attributes.entry(name).or_default();
                    match attribute.pending_update_count.checked_sub(1) {
                        Some(count) => attribute.pending_update_count = count,
                        None => attribute.update_receivers.push(target.value.range()),
                    }
                }
                walk_stmt(self, statement);
            }
            Stmt::Assign(assignment) => {
                let value = &assignment.value;
                let identity = find_value_identity(self.text, value, self.function_names);
                for name in assignment.targets.iter().filter_map(get_attribute_name) {
                    let attribute = self.attributes.entry(name).or_default();
                    attribute.pending_update_count = KEPT_UPDATES;
                    if let Some(identity) = identity {
                        attribute.values.add_value(identity, value.range());
                    }
                }
                // Elsewhere a tuple may be the arguments of a type, as in `Union[...]`.
                if let Expr::Tuple(table) = &**value {
                    self.limit_table(table.iter());
                }
                walk_stmt(self, statement);
            }
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::List(table) if table.ctx.is_load() => self.limit_table(table.iter()),
            Expr::Set(table) => self.limit_table(table.iter()),
            Expr::Dict(table) => {
                let entries = table.iter().filter(|entry| entry.key.is_some());
                self.limit_table(entries.clone().flat_map(|entry| &entry.key));
                self.limit_table(entries.map(|entry| &entry.value));
            }
            _ => {
                if let Some(name) = get_attribute_name(expression) {
                    self.attributes.entry(name).or_default().use_count += 1;
                }
            }
        }
        walk_expr(self, expression);
    }
}

//! Traces an expression through local variables and operands, and applies the frameworks' rules.

use std::cell::{Cell, RefCell};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::evidence::InferenceContext;
use crate::graph::{NodeRef, SlotId};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Field, Kind, ModuleIndex, Node, NodeId};
use hintsmith_python::types::{ClassLookup, TUPLE, Type};

/// The most expressions that one trace visits.
const MAX_STEPS: usize = 100;
/// A rule that starts from a less confident estimate would mostly spread an error.
const MIN_ESTIMATE_CONFIDENCE: f32 = 0.5;

#[derive(Clone, Default)]
pub(super) struct TracedValue {
    pub ty: Type,
    /// The lowest confidence among the estimates that `ty` depends on.
    pub weight: f32,
    /// A rule contributed to `ty`.
    pub is_from_rule: bool,
}

pub(super) struct Tracer<'a> {
    pub context: &'a InferenceContext<'a>,
    pub file: FileId,
    pub module: &'a ModuleIndex<'a>,
    /// Whether weights include the overlay types behind the checker's types, which is slow.
    pub weighs_overlay: bool,
    values: RefCell<FxHashMap<NodeId, TracedValue>>,
    /// The weight and the `is_from_rule` of the operands that the current expression has used.
    operands: Cell<(f32, bool)>,
}

impl<'a> Tracer<'a> {
    pub fn new(context: &'a InferenceContext<'a>, file: FileId) -> Self {
        let (module, operands) = (&context.graph.modules[file], Cell::new((1.0, false)));
        Self { context, file, module, weighs_overlay: false, values: RefCell::default(), operands }
    }

    /// The value of `node`, unless no rule contributes to it.
    pub fn trace_root(&self, node: Node) -> Option<TracedValue> {
        self.values.borrow_mut().clear();
        Some(self.trace_node(node)).filter(|value| value.is_from_rule)
    }

    /// The type of an operand, on which the current expression's type then depends.
    pub fn get_type(&self, node: Node) -> Type {
        let (value, (weight, is_from_rule)) = (self.trace_node(node), self.operands.get());
        self.operands.set((weight.min(value.weight), is_from_rule || value.is_from_rule));
        value.ty
    }

    pub fn trace_node(&self, node: Node) -> TracedValue {
        if let Some(value) = self.values.borrow().get(&node.id) {
            return value.clone();
        }
        if self.values.borrow().len() >= MAX_STEPS {
            return TracedValue::default();
        }
        // The placeholder ends a cycle.
        self.values.borrow_mut().insert(node.id, TracedValue::default());
        let outer = self.operands.get();
        let value = self.compute_value(node);
        self.operands.set(outer);
        self.values.borrow_mut().insert(node.id, value.clone());
        value
    }

    fn compute_value(&self, node: Node) -> TracedValue {
        let (context, node_ref) = (self.context, NodeRef::new(self.file, node));
        let reported = context.graph.get_type(node_ref);
        let corrected = (context.iter_frameworks())
            .find_map(|framework| (framework.correct_checker_type)(self, node, reported));
        let is_from_rule = corrected.is_some();
        let known = match corrected.unwrap_or_else(|| reported.widen_literals()) {
            Type::SelfType => context.get_enclosing_class(node_ref).unwrap_or_default(),
            known => known,
        };
        let is_complete = is_precise(&known);
        // Without stubs and their plugin, the checker does not know the model of a query.
        let is_query =
            |class: &str| ["Query", "QuerySet", "Manager"].iter().any(|end| class.ends_with(end));
        let lacks_model = known.get_name().is_some_and(|class| is_query(class.as_str()))
            && known.get_arguments().iter().all(Type::is_dynamic);
        let inferred =
            (!is_complete || lacks_model || self.weighs_overlay).then(|| self.infer_value(node));
        match inferred.flatten() {
            Some(value) if !is_complete || value.ty == known => value,
            Some(value) if lacks_model && value.ty.get_name() == known.get_name() => value,
            _ => {
                let has_weight = self.weighs_overlay && !known.is_dynamic();
                let weight = if has_weight { context.compute_weight(node_ref) } else { 1.0 };
                TracedValue { ty: known, weight, is_from_rule }
            }
        }
    }

    fn infer_value(&self, node: Node) -> Option<TracedValue> {
        let attempt = |is_rule: bool, infer_type: &dyn Fn() -> Option<Type>| {
            self.operands.set((1.0, is_rule));
            let ty = infer_type()?;
            let (weight, is_from_rule) = self.operands.get();
            let ty = if ty.is_optional() && is_tested(node) { ty.exclude_none() } else { ty };
            Some(TracedValue { ty, weight, is_from_rule })
        };
        (self.context.iter_frameworks())
            .find_map(|framework| attempt(true, &|| (framework.infer_expression_type)(self, node)))
            .or_else(|| attempt(true, &|| self.infer_from_tables(node)))
            .or_else(|| attempt(false, &|| self.follow_flow(node).filter(Type::is_fully_known)))
    }

    fn infer_from_tables(&self, node: Node) -> Option<Type> {
        let is_call = node.kind() == Kind::Call;
        let access = node.field(Field::Function).unwrap_or(node);
        if is_call
            && let Some(entry) =
                self.get_imported_path(access).and_then(|path| self.find_function_entry(&path))
        {
            return entry.resolve_result(self, &Type::Unknown);
        }
        let (receiver, name) = (access.field(Field::Object)?, access.get_last_name());
        let is_super = receiver.kind() == Kind::Call && receiver.get_last_name() == "super";
        let owner = match is_super {
            true => self.context.get_enclosing_class(NodeRef::new(self.file, node))?,
            false => self.get_type(receiver).exclude_none(),
        };
        let mro = self.get_mro(&owner).get(usize::from(is_super)..)?;
        let entry = self.find_member_entry(mro, name, true)?;
        // An override in the project has its own slot.
        let is_overridden = is_call
            && (self.context.graph.get_origins(NodeRef::new(self.file, node)).iter())
                .any(|flow| !flow.is_by_name);
        (entry.is_function() == is_call && !is_overridden)
            .then(|| entry.resolve_result(self, &owner))?
    }

    /// The type of an expression that only passes values on.
    fn follow_flow(&self, node: Node) -> Option<Type> {
        let origins = self.context.graph.get_origins(NodeRef::new(self.file, node));
        match node.kind() {
            Kind::Identifier => self.follow_variable(node),
            Kind::Subscript => {
                let index: usize = node.field(Field::Subscript)?.text().parse().ok()?;
                get_tuple_items(&self.get_type(node.field(Field::Value)?))?.get(index).cloned()
            }
            Kind::ConditionalExpression => {
                Some(Type::new_union(node.children().step_by(2).map(|part| self.get_type(part))))
            }
            Kind::Tuple | Kind::ExpressionList if node.get_first_child().is_some() => {
                let items = node.children().map(|item| match item.kind().is_splat() {
                    true => Type::Unknown,
                    false => self.get_type(item),
                });
                Some(Type::new_generic(TUPLE, items))
            }
            _ => self.get_estimate(origins.first().filter(|flow| !flow.is_by_name)?.slot),
        }
    }

    fn get_estimate(&self, slot: SlotId) -> Option<Type> {
        let estimate = self.context.get_estimate(slot)?;
        let (weight, is_from_rule) = self.operands.get();
        self.operands.set((weight.min(estimate.confidence), is_from_rule));
        let is_generic = |ty: &Type| matches!(ty, Type::Variable(_) | Type::SelfType);
        (estimate.confidence >= MIN_ESTIMATE_CONFIDENCE && !estimate.ty.contains(&is_generic))
            .then_some(estimate.ty)
    }

    /// The union of the bindings of a local variable that can reach `read`.
    fn follow_variable(&self, read: Node) -> Option<Type> {
        self.module.scopes.get_symbol(read).filter(|symbol| !symbol.is_global())?;
        let mut types = Vec::new();
        let bindings = self.module.iter_bindings(read).collect_vec();
        for &binding in bindings.iter().rev().filter(|binding| binding.id < read.id) {
            let binder = binding.get_binder();
            if binder.is_some_and(|binder| binder.kind().is_assignment() && binder.contains(read)) {
                continue;
            }
            types.push(self.get_bound_type(binding)?);
            let is_dominating = binder.is_some_and(|binder| match binder.kind() {
                Kind::Assignment | Kind::AugmentedAssignment => {
                    binder.parent().parent().contains(read)
                }
                _ => binder.contains(read),
            });
            if is_dominating {
                break;
            }
        }
        (!types.is_empty()).then(|| Type::new_union(types))
    }

    fn get_bound_type(&self, binding: Node) -> Option<Type> {
        let Some(binder) = binding.get_binder() else {
            let index = self.module.get_slot_index(binding.id);
            let index = index.filter(|&index| !self.module.slots[index].is_starred())?;
            return self.get_estimate(SlotId { file: self.file, index });
        };
        let (source, is_target) = (binding.get_binding_source()?, binding.parent() == binder);
        match binder.kind() {
            Kind::AugmentedAssignment => Some(self.get_type(binder)),
            Kind::ForStatement | Kind::ForInClause if is_target => {
                self.context.snapshot.get_element_type(&self.get_type(source))
            }
            Kind::Assignment if binding.parent().parent() == binder && !is_target => {
                let (items, targets) = (self.get_type(source), binding.parent().children());
                let targets = targets.collect_vec();
                let index = targets.iter().position(|&target| target == binding)?;
                get_tuple_items(&items)
                    .filter(|items| items.len() == targets.len())
                    .map(|items| items[index].clone())
            }
            _ => binding.get_assigned_value().map(|value| self.get_type(value)),
        }
    }
}

/// Whether `ty` has no unknown part, and no `Any` as a union member or an item of a tuple.
pub(super) fn is_precise(ty: &Type) -> bool {
    let items = if ty.is_class(TUPLE) { ty.get_arguments() } else { ty.get_members() };
    ty.is_fully_known() && !items.contains(&Type::Any)
}

/// The items of a tuple of a fixed length.
fn get_tuple_items(ty: &Type) -> Option<&[Type]> {
    Some(ty.get_arguments()).filter(|items| ty.is_class(TUPLE) && !items.contains(&Type::Ellipsis))
}

/// Whether a test of the same expression excludes `None` at `node`. The checker cannot narrow a
/// type that it does not know.
fn is_tested(node: Node) -> bool {
    let tests_value = |test: Node| {
        let is_compound = |inner: Node| {
            matches!(inner.kind(), Kind::BooleanOperator | Kind::NotOperator)
                || (inner.kind() == Kind::ComparisonOperator && inner.text().ends_with("None"))
        };
        let mut parts = [test].into_iter().chain(test.walk_descendants(is_compound));
        !test.contains(node) && parts.any(|part| part.text() == node.text())
    };
    node.ancestors().take_while(|ancestor| !ancestor.is_scope()).any(|ancestor| {
        let parent = ancestor.parent();
        let mut earlier = parent.children().take_while(|sibling| *sibling != ancestor);
        match parent.kind() {
            Kind::ConditionalExpression => parent.children().nth(1).is_some_and(tests_value),
            Kind::BooleanOperator | Kind::IfStatement | Kind::ElifClause => {
                earlier.any(tests_value)
            }
            // An earlier `if not value:` leaves the block or replaces the value.
            Kind::Block => earlier.any(|statement| {
                let test = statement.get_first_child().filter(|&test| tests_value(test));
                test.is_some_and(|test| match statement.kind() {
                    Kind::IfStatement => {
                        test.text().contains("is None")
                            || test.descendants().any(|part| part.kind() == Kind::NotOperator)
                    }
                    kind => kind == Kind::AssertStatement,
                })
            }),
            _ => false,
        }
    })
}

//! Functions whose result consists of their arguments, or of the elements of those, unchanged.

use super::control_flow::can_complete;
use super::{EvidenceKind, InferenceContext, UseConstraints};
use crate::graph::{FunctionId, NodeRef, SlotId};
use hintsmith_python::syntax::{Field, Kind, ModuleIndex, Node};
use hintsmith_python::types::Type;

const ITERATOR: &str = "typing:Iterator";
const MAX_DEPTH: u8 = 6;

/// How a parameter holds the values that reach the result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    Value,
    Iterable,
    Sequence,
}

struct Source<'a> {
    slot: usize,
    shape: Shape,
    read: Node<'a>,
}

/// Expresses values in terms of one type variable, for which `Type::Unknown` stands.
struct Tracer<'a> {
    module: &'a ModuleIndex<'a>,
    parameters: std::ops::Range<usize>,
    sources: Vec<Source<'a>>,
}

/// The generic type of `slot` in `function`, and a read of the parameter that is passed through.
pub(super) fn infer_type(
    context: &InferenceContext,
    function: FunctionId,
    slot: SlotId,
    get_variable: impl Fn() -> Type,
) -> Option<(Type, NodeRef)> {
    let module = &context.graph.modules[function.file];
    let parameters = module.functions[function.index].parameters.clone();
    let mut tracer = Tracer { module, parameters, sources: Vec::new() };
    let result = tracer.trace_function(context, function)?;
    let is_return = module.slots[slot.index].is_return();
    let sources = &tracer.sources;
    let source = sources.iter().find(|source| is_return || source.slot == slot.index)?;
    // Parameters are ranked first, and a result shares no variable with a concrete parameter.
    let is_concrete = |source: &Source| {
        context.get_estimate(function.get_slot_id(source.slot)).is_some_and(|estimate| {
            !estimate.ty.contains(&|part| matches!(part, Type::Variable(_)))
        })
    };
    if is_return && sources.iter().any(is_concrete) {
        return None;
    }
    let mut ty = result;
    for other in sources {
        let shapes = sources.iter().filter(|same| same.slot == other.slot).map(|same| same.shape);
        let shape = shapes.clone().max()?;
        (shape == Shape::Value || shapes.min()? != Shape::Value).then_some(())?;
        let constraints = context.collect_slot_constraints(function.get_slot_id(other.slot));
        let parameter_type = infer_parameter_type(context, &constraints, shape)?;
        if other.slot == slot.index {
            ty = parameter_type;
        }
    }
    let variable = get_variable();
    let ty = ty.map_types(&|part| if part == Type::Unknown { variable.clone() } else { part });
    Some((ty, NodeRef::new(function.file, source.read)))
}

/// `None` if a use requires more than `shape` provides.
fn infer_parameter_type(
    context: &InferenceContext,
    constraints: &UseConstraints,
    shape: Shape,
) -> Option<Type> {
    let allows_only = |constraints: &UseConstraints, members: &[&str]| {
        !constraints.is_narrowed
            && !constraints.is_stored
            && constraints.members.iter().all(|(member, _)| members.contains(member))
            && constraints.expected_types.iter().all(|item| {
                let is_generic =
                    item.ty.contains(&|part| matches!(part, Type::Variable(_) | Type::Unknown));
                item.kind == EvidenceKind::ReturnedAs || is_generic
            })
    };
    let has_opaque_elements = || {
        let mut elements = constraints.elements.iter();
        elements.all(|&element| allows_only(&context.collect_constraints(element), &[]))
    };
    let is_sequence = || allows_only(constraints, &["__iter__", "__len__", "__getitem__"]);
    let ty = match shape {
        Shape::Value => allows_only(constraints, &[]).then_some(Type::Unknown)?,
        _ if !is_sequence() || !has_opaque_elements() => return None,
        Shape::Iterable
            if allows_only(constraints, &["__iter__"]) && !constraints.is_tested_for_truth =>
        {
            Type::new_generic("typing:Iterable", [Type::Unknown])
        }
        _ => Type::new_generic("typing:Sequence", [Type::Unknown]),
    };
    Some(if constraints.is_compared_to_none { ty.to_optional() } else { ty })
}

impl<'a> Tracer<'a> {
    fn trace_function(&mut self, context: &InferenceContext, id: FunctionId) -> Option<Type> {
        let function = &self.module.functions[id.index];
        let node = self.module.get_node(function.node);
        let results = node.iter_returns().map(Node::get_first_child);
        if function.parameters.is_empty() {
            return None;
        }
        if !function.is_generator {
            let types = results.map(|result| {
                result.map_or(Some(Type::None), |result| self.trace_value(result, 0))
            });
            let ty = Type::new_union(types.collect::<Option<Vec<_>>>()?);
            let body = NodeRef::new(id.file, node.field(Field::Body)?);
            let falls_through = !self.sources.is_empty() && can_complete(context, body);
            return Some(if falls_through { ty.to_optional() } else { ty });
        }
        (!function.is_async && results.flatten().next().is_none()).then_some(())?;
        let yields = node.iter_scope_nodes().filter(|inner| inner.kind() == Kind::Yield);
        let types = yields.map(|inner| {
            let value = inner
                .get_first_child()
                .filter(|_| inner.parent().kind() == Kind::ExpressionStatement)?;
            match inner.text().split_whitespace().nth(1) {
                Some("from") => self.trace_element(value, Shape::Iterable, 0),
                _ => self.trace_value(value, 0),
            }
        });
        let element = Type::new_union(types.collect::<Option<Vec<_>>>()?);
        // A decorator such as `contextmanager` turns the generator into something else.
        node.get_decorators().next().is_none().then(|| Type::new_generic(ITERATOR, [element]))
    }

    fn trace_value(&mut self, node: Node<'a>, depth: u8) -> Option<Type> {
        let depth = Some(depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
        let mut trace_all = |nodes: &mut dyn Iterator<Item = Node<'a>>| {
            let types = nodes.map(|node| self.trace_value(node, depth));
            Some(Type::new_union(types.collect::<Option<Vec<_>>>()?))
                .filter(|ty| *ty != Type::Never)
        };
        let to_list = |element: Type| Type::new_generic("builtins:list", [element]);
        match (node.kind(), node.field(Field::Function).map(Node::text)) {
            (Kind::None, _) => Some(Type::None),
            (Kind::ConditionalExpression, _) => trace_all(&mut node.children().step_by(2)),
            (Kind::List, _) => trace_all(&mut node.children()).map(to_list),
            (Kind::ListComprehension, _) | (_, Some("list")) => {
                self.trace_element(node, Shape::Iterable, depth).map(to_list)
            }
            (Kind::GeneratorExpression, _)
            | (_, Some("iter" | "reversed" | "islice" | "itertools.islice")) => Some(
                Type::new_generic(ITERATOR, [self.trace_element(node, Shape::Iterable, depth)?]),
            ),
            (_, Some("next")) => {
                let iterator =
                    node.get_argument(0).filter(|inner| inner.kind() != Kind::Identifier)?;
                let element = self.trace_element(iterator, Shape::Iterable, depth)?;
                let default = node
                    .get_argument(1)
                    .map_or(Some(Type::Never), |default| self.trace_value(default, depth))?;
                Some(Type::new_union([element, default]))
            }
            // Other indices may be the keys of a mapping, or the positions of a fixed tuple.
            (Kind::Subscript, _) if matches!(node.field(Field::Subscript)?.text(), "0" | "-1") => {
                self.trace_element(node.field(Field::Value)?, Shape::Sequence, depth)
            }
            (Kind::Identifier, _) => {
                let binding = self.module.find_single_binding(node)?;
                match binding.parent().kind() {
                    Kind::ForStatement | Kind::ForInClause
                        if !binding.parent().text().starts_with("async") =>
                    {
                        self.trace_element(binding.get_binding_source()?, Shape::Iterable, depth)
                    }
                    _ => self.add_source(node, Shape::Value),
                }
            }
            _ => None,
        }
    }

    /// The type of the elements of `node`, which must support the operations of `shape`.
    fn trace_element(&mut self, node: Node<'a>, shape: Shape, depth: u8) -> Option<Type> {
        match (node.kind(), node.field(Field::Function).map(Node::text)) {
            (Kind::Identifier, _) => self.add_source(node, shape),
            (Kind::ListComprehension | Kind::GeneratorExpression, _) => {
                self.trace_value(node.field(Field::Body)?, depth)
            }
            (_, Some("list" | "iter" | "islice" | "itertools.islice")) => {
                self.trace_element(node.get_argument(0)?, Shape::Iterable, depth)
            }
            (_, Some("reversed")) => {
                self.trace_element(node.get_argument(0)?, Shape::Sequence, depth)
            }
            _ => None,
        }
    }

    /// `None` unless `read` is a plain parameter that is never rebound.
    fn add_source(&mut self, read: Node<'a>, shape: Shape) -> Option<Type> {
        self.module.find_single_binding(read)?;
        let index =
            self.module.resolve_parameter(read).filter(|index| self.parameters.contains(index))?;
        let slot = &self.module.slots[index];
        (slot.value.is_none() && slot.annotation.is_none() && !slot.is_starred()).then(|| {
            self.sources.push(Source { slot: index, shape, read });
            Type::Unknown
        })
    }
}

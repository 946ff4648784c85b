//! The checker's types for a file's expressions under the current overlay.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Region, Regions};
use hintsmith_checker::{Observer, Snapshot};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Field, Kind, ModuleIndex, Node, NodeId};
use hintsmith_python::text::Edits;
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

/// These accept any argument, so their parameter types are not queried.
const UNCONSTRAINED_BUILTINS: &[&str] =
    &["isinstance", "len", "print", "repr", "str", "bool", "super", "type", "id", "format"];

#[derive(Clone, Default)]
pub struct ExpressionTypes {
    types: Vec<Type>,
    functions: FxHashMap<NodeId, Vec<QualifiedName>>,
    expected: FxHashMap<NodeId, Vec<Type>>,
}

impl ExpressionTypes {
    pub fn get_type(&self, node: Node) -> &Type {
        self.types.get(node.id.to_index()).unwrap_or(&Type::Unknown)
    }

    /// The first-party functions that the expression `node` may be.
    pub(crate) fn get_functions(&self, node: Node) -> &[QualifiedName] {
        self.functions.get(&node.id).map_or(&[], Vec::as_slice)
    }

    /// The parameter type for `argument` in each overload of a callee outside the graph.
    pub(crate) fn get_expected_types(&self, argument: Node) -> &[Type] {
        self.expected.get(&argument.id).map_or(&[], Vec::as_slice)
    }
}

pub struct TypeRecorder<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub module: &'a ModuleIndex<'a>,
    pub regions: &'a Regions,
    pub region: &'a Region,
    pub edits: &'a Edits,
    pub previous: Option<&'a ExpressionTypes>,
    pub recorded: ExpressionTypes,
    pub changed: Vec<NodeId>,
}

impl TypeRecorder<'_> {
    /// Returns the types of the file, and the expressions whose types differ from `previous`.
    pub(crate) fn record_file(mut self, file: FileId) -> (ExpressionTypes, Vec<NodeId>) {
        self.recorded = self.previous.cloned().unwrap_or_default();
        self.recorded.types.resize(self.module.tree.count_nodes(), Type::Unknown);
        self.snapshot.observe_file(file, &mut self);
        (self.recorded, self.changed)
    }

    fn is_in_graph(&self, name: &QualifiedName) -> bool {
        self.snapshot.find_defining_file(name).is_some_and(|file| self.regions.contains_key(&file))
    }
}

impl Observer for TypeRecorder<'_> {
    type Key = NodeId;

    fn should_enter(&self, statement: Range<usize>) -> bool {
        self.region.overlaps(|| self.edits.to_original_range(statement))
    }

    fn get_key(&self, expression: Range<usize>) -> Option<NodeId> {
        let range = self.edits.to_original_range(expression);
        let node =
            (!range.is_empty()).then(|| self.module.tree.find_covering_node(range.clone()))?;
        (node.range() == range).then_some(node.id)
    }

    fn record_type(&mut self, expression: NodeId, ty: Type, functions: Vec<QualifiedName>) {
        if self.previous.is_some() {
            self.recorded.expected.remove(&expression);
            let old_functions = self.recorded.functions.remove(&expression).unwrap_or_default();
            if self.recorded.types[expression.to_index()] != ty || old_functions != functions {
                self.changed.push(expression);
            }
        }
        self.recorded.types[expression.to_index()] = ty;
        if !functions.is_empty() {
            self.recorded.functions.insert(expression, functions);
        }
    }

    fn needs_expected_types(&mut self, call: NodeId) -> bool {
        let call = self.module.get_node(call);
        let Some(callee) = call.field(Field::Function) else { return false };
        let ty = self.recorded.get_type(callee);
        let class = ty.get_instance_type().and_then(Type::get_name);
        let iter_values = || call.get_arguments().map(Node::get_argument_value);
        // ty solves the value type of `dict(a=x, b=y)` from the other, unrelated, fields.
        let is_record = callee.text() == "dict"
            && call.get_arguments().all(|argument| argument.get_keyword().is_some());
        if ty.is_dynamic()
            || is_record
            || (callee.kind() == Kind::Identifier
                && UNCONSTRAINED_BUILTINS.contains(&callee.text()))
            || !iter_values().any(|value| {
                matches!(
                    value.kind(),
                    Kind::Identifier
                        | Kind::Attribute
                        | Kind::Call
                        | Kind::BooleanOperator
                        | Kind::Await
                )
            })
            || self.recorded.get_functions(callee).iter().any(|name| self.is_in_graph(name))
            || class.is_some_and(|class| {
                let info = self.snapshot.get_class_info(class);
                self.is_in_graph(class)
                    && !info.has_annotation_reader
                    && info.mro.iter().all(|base| self.is_in_graph(base))
            })
        {
            return false;
        }
        // Reuse the first result, in which inferred types had not yet solved the type variables.
        let Some(previous) = self.previous.filter(|previous| previous.get_type(callee) == ty)
        else {
            return true;
        };
        let known = iter_values()
            .filter_map(|value| Some((value.id, previous.expected.get(&value.id)?.clone())));
        self.recorded.expected.extend(known);
        false
    }

    fn record_expected(&mut self, argument: NodeId, expected: Type) {
        let known = self.recorded.expected.entry(argument).or_default();
        if !known.contains(&expected) {
            known.push(expected);
        }
    }
}

//! The types, under the current overlay, of the expressions around a diagnostic.

use std::ops::Range;

use rustc_hash::FxHashMap;

use hintsmith_checker::{Observer, Snapshot};
use hintsmith_infer::inference::Overlay;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::Node;
use hintsmith_python::text::Edits;
use hintsmith_python::types::{QualifiedName, Type};

/// The start and end of an expression in the original text.
type Span = (usize, usize);

pub struct OperandTypes<'a> {
    edits: &'a Edits,
    /// The range of the original text whose expressions are recorded.
    range: Range<usize>,
    types: FxHashMap<Span, Type>,
    expected_types: FxHashMap<Span, Vec<Type>>,
}

impl<'a> OperandTypes<'a> {
    /// Records `root` and the expressions in it.
    pub fn new(overlay: &'a Overlay, snapshot: &Snapshot, file: FileId, root: Node) -> Self {
        let (edits, (types, expected_types)) =
            (&overlay.get_annotated(file).edits, Default::default());
        let mut operands = Self { edits, range: root.range(), types, expected_types };
        snapshot.observe_file(file, &mut operands);
        operands
    }

    pub fn get_type(&self, node: Node) -> &Type {
        self.types.get(&(node.start(), node.end())).unwrap_or(&Type::Unknown)
    }

    /// The parameter's type for `argument`, in each overload of its callee.
    pub fn get_expected_types(&self, argument: Node) -> &[Type] {
        self.expected_types.get(&(argument.start(), argument.end())).map_or(&[], Vec::as_slice)
    }
}

impl Observer for OperandTypes<'_> {
    type Key = Span;

    fn should_enter(&self, statement: Range<usize>) -> bool {
        let Range { start, end } = self.edits.to_original_range(statement);
        start < self.range.end && self.range.start < end
    }

    fn get_key(&self, expression: Range<usize>) -> Option<Span> {
        let Range { start, end } = self.edits.to_original_range(expression);
        (self.range.start <= start && end <= self.range.end).then_some((start, end))
    }

    fn record_type(&mut self, expression: Span, ty: Type, _: Vec<QualifiedName>) {
        self.types.insert(expression, ty.widen_literals());
    }

    fn needs_expected_types(&mut self, _: Span) -> bool {
        true
    }

    fn record_expected(&mut self, argument: Span, expected: Type) {
        self.expected_types.entry(argument).or_default().push(expected);
    }
}

//! Methods that an assignment in the class body wraps, as in `create = classmethod(create)`.

use rustc_hash::FxHashMap;

use super::{Field, Kind, Node, NodeId, Tree};

pub(super) const METHOD_WRAPPERS: &[&str] = &["classmethod", "staticmethod", "property"];

/// The assignment target that holds each wrapped method, by the method's definition.
pub(super) fn find_wrapper_targets(tree: &Tree) -> FxHashMap<NodeId, NodeId> {
    let mut targets = FxHashMap::default();
    for class in tree.root().descendants().filter(|node| node.kind() == Kind::ClassDefinition) {
        let mut methods = FxHashMap::default();
        for node in class.iter_scope_nodes() {
            if node.kind() == Kind::FunctionDefinition {
                methods.insert(node.get_defined_name(), node.id);
            } else if let Some((wrapper, function)) = node.parse_method_wrapper()
                && let Some(&method) = methods.get(function.text())
                // A getter with a name of its own can still be called as a method.
                && (wrapper != "property" || function.text() == node.text())
            {
                targets.insert(method, node.id);
            }
        }
    }
    targets
}

impl<'a> Node<'a> {
    /// For the target of `name = classmethod(function)`: `"classmethod"` and `function`.
    pub fn parse_method_wrapper(self) -> Option<(&'a str, Self)> {
        let call = self.get_assigned_value().filter(|_| self.kind() == Kind::Identifier)?;
        let wrapper = call.field(Field::Function)?.text();
        let function = call.get_keyword_argument("fget").or(call.get_argument(0))?;
        METHOD_WRAPPERS.contains(&wrapper).then_some((wrapper, function))
    }
}

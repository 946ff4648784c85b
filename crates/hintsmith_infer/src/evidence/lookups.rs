//! Expressions whose syntax says something about a value that the checker cannot type.

use super::InferenceContext;
use super::regex_groups::is_optional_group;
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::ClassLookup;

impl InferenceContext<'_> {
    /// Whether the value at `node_ref` is a lookup that gives `None` for a missing key or group.
    pub(super) fn is_optional_lookup(&self, node_ref: NodeRef) -> bool {
        let node = self.resolve_untested_local(node_ref);
        let is_lookup = |inner: Node| self.is_optional_lookup(NodeRef::new(node_ref.file, inner));
        let is_none =
            |index: usize| node.get_argument(index).map(|default| default.kind() == Kind::None);
        match (node.kind(), node.get_last_name()) {
            (Kind::BooleanOperator, _) if node.get_operator() == "or" => node
                .field(Field::Right)
                .is_some_and(|right| right.kind() == Kind::Call && is_lookup(right)),
            (Kind::Call, "getattr") => is_none(2) == Some(true),
            (Kind::Call, "pop") => is_none(1) == Some(true),
            (Kind::Call, "get") => match is_none(1) {
                Some(is_none) => is_none,
                None => self.is_mapping_method(NodeRef::new(node_ref.file, node)),
            },
            _ => is_optional_group(&self.graph.modules[node_ref.file], node),
        }
    }

    /// Whether the call `receiver.get(key)` reads a mapping, as opposed to a queue or a URL.
    fn is_mapping_method(&self, call: NodeRef) -> bool {
        let node = self.graph.get_node(call);
        let receiver = node.field(Field::Function).and_then(|callee| callee.field(Field::Object));
        let (Some(receiver), Some(key)) = (receiver, node.get_argument(0)) else { return false };
        let ty = self.graph.get_type(NodeRef::new(call.file, receiver)).exclude_none();
        if !ty.is_dynamic() {
            return self.snapshot.get_mapping_types(&ty).is_some();
        }
        let is_field_name = key.get_string_content().is_some_and(|text| !text.contains(['/', '{']));
        key.get_keyword().is_none()
            && (is_field_name || receiver.kind() == Kind::Subscript || key.text().ends_with("key"))
    }

    /// Whether the value at `node_ref` is the result of a callee that is looked up at run time.
    pub(super) fn has_computed_callee(&self, node_ref: NodeRef) -> bool {
        let callee = self.resolve_untested_local(node_ref).field(Field::Function);
        callee.is_some_and(|callee| {
            let module = &self.graph.modules[node_ref.file];
            let mut sources = module.iter_bindings(callee).filter_map(Node::get_assigned_value);
            let is_lookup = |node: Node| matches!(node.kind(), Kind::Call | Kind::Subscript);
            is_lookup(callee) || sources.any(is_lookup)
        })
    }

    /// The value of a local that is assigned once and only passed or returned, or else the node.
    fn resolve_untested_local(&self, node_ref: NodeRef) -> Node<'_> {
        let (module, node) = (&self.graph.modules[node_ref.file], self.graph.get_node(node_ref));
        let is_passed = |read: Node| {
            read.parent().kind() == Kind::ReturnStatement
                || read
                    .get_receiving_call()
                    .is_some_and(|call| call.get_last_name() != "isinstance")
        };
        let value = module.find_single_binding(node).and_then(Node::get_assigned_value);
        value.filter(|_| module.iter_reads(node).all(is_passed)).unwrap_or(node)
    }
}

//! Recognises mocks, and the code in a test that is expected to raise.

use super::{Field, Kind, Node};
use crate::types::QualifiedName;

const FAILURE_DECORATORS: &[&str] = &["expectedFailure", "raises", "xfail"];

/// Whether a test uses instances of the library class `class` in place of any value.
pub fn is_mock_class(class: &QualifiedName) -> bool {
    matches!(class.as_str(), "builtins:object" | "types:SimpleNamespace")
        || class.get_module().split('.').any(|part| part == "mock")
}

impl Node<'_> {
    /// For a node in a test: whether the test expects it to raise, as it does for a bad argument.
    pub fn is_expected_to_raise(self) -> bool {
        self.ancestors().any(|ancestor| {
            let (parent, is_body) = (ancestor.parent(), ancestor.get_role() == Field::Body);
            match parent.kind() {
                Kind::WithStatement if is_body => parent
                    .get_first_child()
                    .is_some_and(|items| items.descendants().any(is_error_assertion)),
                Kind::TryStatement if is_body => {
                    parent.children().any(|clause| clause.kind() == Kind::ExceptClause)
                }
                Kind::FunctionDefinition if is_body => parent.has_decorator(FAILURE_DECORATORS),
                // A plain argument of the assertion is evaluated before the assertion starts.
                Kind::Lambda => parent.get_receiving_call().is_some_and(is_error_assertion),
                _ => false,
            }
        })
    }
}

/// A call such as `pytest.raises(...)` or `self.assertRaisesRegex(...)`.
fn is_error_assertion(node: Node) -> bool {
    node.kind() == Kind::Call && node.get_last_name().to_lowercase().contains("raises")
}

//! tree-sitter: entities, slots, scopes, imports and docstrings, with byte ranges.

mod depth;
mod docstring;
mod entities;
mod imports;
mod kinds;
mod method_wrappers;
mod module_cache;
mod module_index;
mod parameters;
mod python;
mod scopes;
mod test_idioms;
mod tree;

pub use depth::exceeds_max_depth;
pub use docstring::Docstring;
pub use entities::{Class, ClassIndex, Function, FunctionIndex, Slot, SlotKind};
pub use imports::{Import, ImportContext};
pub use kinds::{Field, Kind};
pub use module_cache::{ModuleIndexCache, ModuleIndexes, NodeRef};
pub use module_index::ModuleIndex;
pub use parameters::{Parameter, ParameterKind, Position};
pub use python::ATTRS_DECORATORS;
pub use scopes::{Scopes, Symbol, find_scope};
pub use test_idioms::is_mock_class;
pub use tree::{Node, NodeId, Tree};

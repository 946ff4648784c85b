//! The functions that a run may annotate. A result that depended on the current annotations of a
//! caller would let a repair remove those, and keep the wrong type.

use rustc_hash::FxHashSet;

use hintsmith_infer::graph::{FunctionId, SlotId};
use hintsmith_python::syntax::{Kind, ModuleIndexes, Node};

pub struct TargetFunctions {
    pub ids: FxHashSet<FunctionId>,
    /// The names of those that return an attribute and have a target return slot.
    pub getter_names: FxHashSet<String>,
}

impl TargetFunctions {
    pub fn new(modules: &ModuleIndexes, targets: &[SlotId]) -> Self {
        let return_slots = targets.iter().filter(|slot| slot.get_slot(modules).is_return());
        let getters = return_slots.filter_map(|slot| slot.get_function_id(modules)).filter(|id| {
            let mut values = id.get_node(modules).iter_returns().filter_map(Node::get_first_child);
            values.any(|value| value.kind() == Kind::Attribute)
        });
        Self {
            ids: targets.iter().filter_map(|slot| slot.get_function_id(modules)).collect(),
            getter_names: getters.map(|id| id.get_function(modules).name.to_owned()).collect(),
        }
    }
}

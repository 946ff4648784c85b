//! The code that a question shows.

use std::cmp::Reverse;

use itertools::Itertools;

use hintsmith_infer::evidence::InferenceContext;
use hintsmith_infer::graph::SlotId;
use hintsmith_python::syntax::{Field, Kind, ModuleIndexes, Node};

const MAX_LINES: usize = 16;
const MAX_LINE_BYTES: usize = 160;

/// The one of `slots` with the most accessed members, and then the most uses.
pub fn choose_shown_slot(context: &InferenceContext, slots: &[SlotId]) -> SlotId {
    let modules = context.graph.modules;
    let shown = slots.iter().copied().min_by_key(|&slot| {
        let member_count = context.use_summaries.get(&slot).map_or(0, |uses| uses.members.len());
        Reverse((member_count, list_uses(modules, slot).len()))
    });
    shown.unwrap_or(slots[0])
}

/// The expressions in the file of `slot` that read or produce its value.
fn list_uses<'a>(modules: &'a ModuleIndexes, slot: SlotId) -> Vec<Node<'a>> {
    let (module, definition) = (&modules[slot.file], slot.get_slot(modules));
    let entity = module.get_entity_node(slot.index);
    if definition.is_return() {
        return list_results(entity);
    }
    let anchor = module.get_node(definition.anchor);
    let class = module.find_enclosing_class(entity).filter(|_| definition.get_function().is_none());
    match class {
        Some(class) => (module.get_node(module.classes[class].node).descendants())
            .filter(|node| node.kind() == Kind::Attribute)
            .filter(|node| node.get_last_name() == definition.name)
            .collect(),
        None => module.iter_reads(anchor).collect(),
    }
}

/// The values that `function` returns or yields.
pub fn list_results(function: Node<'_>) -> Vec<Node<'_>> {
    let nodes = function.iter_scope_nodes();
    let results = nodes.filter(|node| matches!(node.kind(), Kind::ReturnStatement | Kind::Yield));
    results.filter_map(Node::get_first_child).collect()
}

/// The whole entity if it is short, and otherwise its header and the lines that use `slot`.
pub fn extract_lines(modules: &ModuleIndexes, slot: SlotId) -> Vec<(u32, String)> {
    let module = &modules[slot.file];
    let (tree, entity) = (&module.tree, module.get_entity_node(slot.index));
    let get_last_line = |node: Node| tree.get_line_number(node.end().saturating_sub(1));
    let first = entity.get_decorators().next().unwrap_or(entity).get_line();
    let is_short = ((get_last_line(entity) - first) as usize) < MAX_LINES;
    let header = entity.field(Field::Parameters).filter(|_| !is_short).unwrap_or(entity);
    let uses = list_uses(modules, slot).into_iter().map(Node::get_line).collect_vec();
    // Adjacent lines come last, so that `MAX_LINES` drops them first.
    let context = uses.iter().flat_map(|&line| [line.saturating_sub(1), line + 1]);
    let context = context.filter(|line| (first..=get_last_line(entity)).contains(line));
    let lines = (first..=get_last_line(header)).chain(uses.iter().copied()).chain(context);
    let numbered = lines.unique().take(MAX_LINES).sorted().map(|line| {
        let text = tree.text[tree.get_line_range(line)].trim_end();
        (line, text[..text.floor_char_boundary(MAX_LINE_BYTES)].to_owned())
    });
    numbered.collect()
}

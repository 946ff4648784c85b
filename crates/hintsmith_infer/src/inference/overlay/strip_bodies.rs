//! Strips the function bodies that cannot affect given diagnostics. The checker rechecks all of
//! an edited file, which is most of the cost of a bisection step.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use hintsmith_python::syntax::{Field, Kind, ModuleIndex, Node};
use hintsmith_python::text::Edits;

/// Applies `edits`, and replaces bodies with padding, so that `edits` still map every offset.
/// It keeps the functions that contain one of `kept_offsets`, and those that can affect them.
pub fn strip_unrelated_bodies(
    module: &ModuleIndex,
    edits: &Edits,
    kept_offsets: &[usize],
) -> String {
    let functions = module.functions.iter().filter(|function| !function.path.contains("<locals>"));
    let mut stripped = functions.collect_vec();
    let kept =
        kept_offsets.iter().map(|&offset| module.tree.find_covering_node(offset..offset + 1));
    let mut pending = kept
        .filter_map(|node| node.find_outermost_function().or(node.get_statement()))
        .unique_by(|node| node.id)
        .collect_vec();
    stripped.retain(|function| pending.iter().all(|node| node.id != function.node));
    let mut attributes = FxHashSet::default();
    loop {
        let accesses = pending.drain(..).flat_map(Node::descendants);
        attributes.extend(
            accesses.filter(|node| node.kind() == Kind::Attribute).map(Node::get_last_name),
        );
        // Without offsets, the file is not checked, and any attribute may be read elsewhere.
        let is_needed = |node: Node| match node.kind() {
            Kind::Attribute => {
                node.get_binder().is_some()
                    && (kept_offsets.is_empty() || attributes.contains(node.get_last_name()))
                    && node
                        .get_first_child()
                        .is_some_and(|owner| module.resolve_receiver(owner).is_some())
            }
            kind => kind == Kind::GlobalStatement,
        };
        let needed = stripped
            .extract_if(.., |function| module.get_node(function.node).descendants().any(is_needed));
        pending.extend(needed.map(|function| module.get_node(function.node)));
        if pending.is_empty() || kept_offsets.is_empty() {
            break;
        }
    }
    let mut text = edits.apply_to_range(module.tree.text, 0..module.tree.text.len());
    for function in stripped {
        let Some(range) = get_body_range(module.get_node(function.node)) else { continue };
        let range = edits.to_edited_offset(range.start)..edits.to_edited_offset(range.end);
        // The statement is valid for any return type, and keeps a generator a generator.
        let placeholder = if function.is_generator { "raise (yield)" } else { "raise" };
        if let Some(padding) = range.len().checked_sub(placeholder.len()) {
            text.replace_range(range, &(placeholder.to_owned() + &" ".repeat(padding)));
        }
    }
    text
}

fn get_body_range(function: Node) -> Option<Range<usize>> {
    let body = function.field(Field::Body)?;
    Some(body.get_first_child()?.start()..body.end())
}

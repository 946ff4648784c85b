//! The part of a file that is in the graph, or whose expression types are stale.

use std::collections::BTreeMap;
use std::ops::Range;

use hintsmith_python::project::FileId;
use hintsmith_python::syntax::Node;

#[derive(Clone, Debug, PartialEq)]
pub enum Region {
    Whole,
    /// Sorted and disjoint.
    Parts(Vec<Range<usize>>),
}

pub type Regions = BTreeMap<FileId, Region>;

impl Default for Region {
    fn default() -> Self {
        Self::Parts(Vec::new())
    }
}

impl Region {
    pub fn overlaps(&self, get_range: impl FnOnce() -> Range<usize>) -> bool {
        let Self::Parts(parts) = self else { return true };
        let range = get_range();
        let next = parts.get(parts.partition_point(|part| part.end <= range.start));
        next.is_some_and(|part| part.start < range.end)
    }

    /// Adds the outermost function that contains `node`, or otherwise its statement.
    pub fn include_node(&mut self, node: Node) {
        let Self::Parts(parts) = self else { return };
        let range = get_enclosing_unit(node).range();
        let start = parts.partition_point(|part| part.end <= range.start);
        let end = parts.partition_point(|part| part.start < range.end);
        let merged = parts[start..end]
            .iter()
            .fold(range, |merged, part| merged.start.min(part.start)..merged.end.max(part.end));
        parts.splice(start..end, [merged]);
    }
}

/// The outermost function that contains `node`, or otherwise its statement.
pub fn get_enclosing_unit(node: Node) -> Node {
    node.find_outermost_function().or_else(|| node.get_statement()).unwrap_or(node)
}

//! Maps offsets in the text that ty reads to offsets in the overlay's text.

use std::ops::Range;
use std::sync::Arc;

use ruff_text_size::{TextRange, TextSize};

use hintsmith_python::text::Edits;

/// The default is the identity, for a file that is not rewritten.
#[derive(Clone, Default)]
pub(crate) struct OffsetMap(pub(super) Option<Arc<Edits>>);

impl OffsetMap {
    pub(crate) fn map_offset(&self, offset: TextSize) -> usize {
        self.0.as_ref().map_or(offset.into(), |edits| edits.to_original_offset(offset.into()))
    }

    pub(crate) fn map_range(&self, range: TextRange) -> Range<usize> {
        self.map_offset(range.start())..self.map_offset(range.end())
    }

    /// `None` if the node at `range` was generated: it starts or ends inside inserted text.
    pub(crate) fn map_node(&self, range: TextRange) -> Option<Range<usize>> {
        let Some(edits) = &self.0 else { return Some(range.into()) };
        let is_inside_edit = |offset: usize| {
            let previous = offset.checked_sub(1).and_then(|offset| edits.find_edit_at(offset));
            previous.zip(edits.find_edit_at(offset)).is_some_and(|(a, b)| std::ptr::eq(a, b))
        };
        let is_generated =
            is_inside_edit(range.start().into()) || is_inside_edit(range.end().into());
        (!is_generated).then(|| self.map_range(range))
    }

    /// `None` if a diagnostic at `range` is about inserted text only.
    pub(crate) fn map_diagnostic(&self, range: TextRange) -> Option<Range<usize>> {
        Some(self.map_range(range)).filter(|mapped| range.is_empty() || !mapped.is_empty())
    }
}

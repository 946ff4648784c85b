//! Source text: its words, edits to it, and the mapping of edited offsets to original ones.

use std::ops::Range;

pub fn is_identifier_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub fn is_dotted_name_character(character: char) -> bool {
    is_identifier_character(character) || character == '.'
}

/// The runs of identifier characters in `text`.
pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_identifier_character(character)).filter(|word| !word.is_empty())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    /// In the original text.
    pub range: Range<usize>,
    pub text: String,
    /// The slots that require this edit.
    pub slots: Vec<usize>,
}

impl Edit {
    pub fn new_insertion(offset: usize, text: String, slots: Vec<usize>) -> Self {
        Self { range: offset..offset, text, slots }
    }
}

/// Edits that do not overlap, in order.
#[derive(Clone, Debug, Default)]
pub struct Edits {
    edits: Vec<Edit>,
    /// The start offset of each edit in the edited text.
    new_starts: Vec<usize>,
}

impl Edits {
    /// Insertions at the same offset keep their order.
    pub fn new(mut edits: Vec<Edit>) -> Self {
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let (mut added, mut removed) = (0, 0);
        let new_starts = edits.iter().map(|edit| {
            let start = edit.range.start + added - removed;
            (added, removed) = (added + edit.text.len(), removed + edit.range.len());
            start
        });
        Self { new_starts: new_starts.collect(), edits }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter()
    }

    /// The `range` of `original`, with the edits inside that range applied.
    pub fn apply_to_range(&self, original: &str, range: Range<usize>) -> String {
        let (mut text, mut copied_end) = (String::with_capacity(range.len()), range.start);
        for edit in self
            .iter()
            .filter(|edit| edit.range.start >= range.start && edit.range.end <= range.end)
        {
            text.push_str(&original[copied_end..edit.range.start]);
            text.push_str(&edit.text);
            copied_end = edit.range.end;
        }
        text + &original[copied_end..range.end]
    }

    /// The edit that inserted the byte at `offset` of the edited text.
    pub fn find_edit_at(&self, offset: usize) -> Option<&Edit> {
        let index = self.new_starts.partition_point(|&start| start <= offset).checked_sub(1)?;
        Some(&self.edits[index]).filter(|edit| offset < self.new_starts[index] + edit.text.len())
    }

    /// An offset inside inserted text maps to the start of its edit.
    pub fn to_original_offset(&self, offset: usize) -> usize {
        let Some(index) = self.new_starts.partition_point(|&start| start < offset).checked_sub(1)
        else {
            return offset;
        };
        let edit = &self.edits[index];
        let past_end = offset.checked_sub(self.new_starts[index] + edit.text.len());
        past_end.map_or(edit.range.start, |distance| edit.range.end + distance)
    }

    /// The offset in the edited text, before any insertion at `offset` of the original text.
    pub fn to_edited_offset(&self, offset: usize) -> usize {
        let count = self.edits.partition_point(|edit| edit.range.start < offset);
        count.checked_sub(1).map_or(offset, |index| {
            let edit = &self.edits[index];
            self.new_starts[index] + edit.text.len() + offset.saturating_sub(edit.range.end)
        })
    }

    pub fn to_original_range(&self, range: Range<usize>) -> Range<usize> {
        self.to_original_offset(range.start)..self.to_original_offset(range.end)
    }
}

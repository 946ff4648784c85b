//! Edits to TOML, located by toml_edit's spans. Its own output would change line endings.

use std::ops::Range;

use anyhow::{Context, Result};
use itertools::Itertools;
use toml_edit::{Array, Document, Item, TableLike, Value};

use super::settings_file::{SettingsFile, create_edit};
use super::{find_insertion_indexes, insert_items};
use hintsmith_python::static_regex;
use hintsmith_python::text::Edit;

const MAX_LINE_LENGTH: usize = 88;
const INDENT: &str = "    ";

static_regex! {
    /// The rest of the line of an array item that has the line to itself.
    ITEM_LINE_END = r"^[ \t]*(,)?[ \t]*(?:#.*)?\r?\n";
    SEPARATOR = r"^\s*,";
}

/// A table of an array, with a header or inline.
#[derive(Clone)]
pub(super) struct ArrayTable<'a> {
    pub table: &'a dyn TableLike,
    pub range: Range<usize>,
    pub is_inline: bool,
}

pub(super) fn quote_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub(super) fn list_array_tables(item: Option<&Item>) -> Vec<ArrayTable<'_>> {
    match item {
        Some(Item::ArrayOfTables(tables)) => Vec::from_iter(tables.iter().map(|table| {
            let header = table.span().unwrap_or_default();
            ArrayTable { table, range: header.start..find_table_end(table), is_inline: false }
        })),
        Some(Item::Value(Value::Array(array))) => {
            Vec::from_iter(array.iter().filter_map(|value| {
                Some(ArrayTable {
                    table: value.as_inline_table()?,
                    range: value.span()?,
                    is_inline: true,
                })
            }))
        }
        _ => Vec::new(),
    }
}

/// The end of the last header or value of `table`, or of a table in it.
fn find_table_end(table: &toml_edit::Table) -> usize {
    let ends = table.iter().filter_map(|(_, item)| match item {
        Item::Table(inner) => Some(find_table_end(inner)),
        Item::ArrayOfTables(tables) => tables.iter().map(find_table_end).max(),
        _ => Some(item.span()?.end),
    });
    ends.chain(table.span().map(|span| span.end)).max().unwrap_or(0)
}

/// A list of `items` that starts at `column` of a line.
pub(super) fn format_array(items: &[String], column: usize, indent: &str) -> String {
    let line = format!("[{}]", items.join(", "));
    if column + line.len() <= MAX_LINE_LENGTH {
        return line;
    }
    let lines = items.iter().map(|item| format!("{indent}{INDENT}{item},\n")).join("");
    format!("[\n{lines}{indent}]")
}

impl SettingsFile<'_> {
    pub fn parse_toml(&self) -> Result<Document<&str>> {
        Document::parse(self.text.as_str())
            .with_context(|| format!("{} is not valid", self.path.display()))
    }

    /// Adds a `section` with a header after the last part of `parent`, or at the end.
    pub fn append_toml_section(&self, parent: Option<&Item>, section: &str) -> Edit {
        // A header between dotted keys would take over the later ones.
        let table = parent.and_then(Item::as_table).filter(|table| !table.is_dotted());
        self.insert_section_after(table.map_or(self.text.len(), find_table_end), section)
    }

    /// Adds `entry`, a key with its value, to `table`. `None` if `table` has no line of its own.
    pub fn add_toml_entry(&self, table: &Item, entry: &str) -> Option<Edit> {
        if let Some(inline) = table.as_inline_table() {
            let last_end = inline
                .get_values()
                .iter()
                .filter_map(|(_, value)| value.span())
                .map(|span| span.end)
                .max();
            let offset = last_end.unwrap_or(inline.span()?.start + 1);
            let text = if last_end.is_some() { format!(", {entry}") } else { format!(" {entry} ") };
            return Some(create_edit(offset..offset, text));
        }
        let table = table.as_table()?;
        let values = table.get_values();
        let last = values
            .iter()
            .filter_map(|(keys, value)| Some((value.span()?, keys)))
            .max_by_key(|(span, _)| span.end);
        let (end, prefix) = match last {
            // The prefix is the indentation, and the name of a dotted table.
            Some((span, keys)) => {
                let key_start = keys[0].span()?.start;
                (span.end, &self.text[self.find_line_start(key_start)..key_start])
            }
            None if table.is_implicit() => return None,
            None => (table.span()?.end, ""),
        };
        let offset = self.find_line_end(end);
        Some(create_edit(offset..offset, format!("{prefix}{entry}\n")))
    }

    /// Adds the sorted strings `added` to `list`, an array or a single string.
    pub fn add_toml_strings(&self, list: &Value, added: &[String]) -> Vec<Edit> {
        let existing = iter_items(list).map(|item| item.as_str().unwrap_or_default().to_owned());
        let indexes = find_insertion_indexes(&existing.collect_vec(), added);
        let uses_apostrophes =
            iter_items(list).next().is_some_and(|item| self.get_source(item).starts_with('\''));
        let quote_item = |item: &String| match uses_apostrophes && !item.contains('\'') {
            true => format!("'{item}'"),
            false => quote_string(item),
        };
        self.insert_toml_items(
            list,
            indexes.into_iter().zip(added.iter().map(quote_item)).collect(),
        )
    }

    /// Inserts each TOML text of `added` before the item of `list` at its index. They are sorted.
    pub fn insert_toml_items(&self, list: &Value, added: Vec<(usize, String)>) -> Vec<Edit> {
        let spans = iter_items(list).filter_map(Value::span).collect_vec();
        let span = list.span().unwrap_or_default();
        let insert_text = |offset, text| create_edit(offset..offset, text);
        if let Some(last) = spans.last().filter(|_| self.has_one_item_per_line(list)) {
            let indent = &self.text[self.find_line_start(last.start)..last.start];
            let needs_comma = !SEPARATOR.is_match(&self.text[last.end..])
                && added.iter().any(|(index, _)| *index == spans.len());
            let lines = added.into_iter().map(|(index, item)| {
                let previous_end =
                    index.checked_sub(1).map_or(span.start, |index| spans[index].end);
                insert_text(self.find_line_end(previous_end), format!("{indent}{item},\n"))
            });
            lines.chain(needs_comma.then(|| insert_text(last.end, ",".into()))).collect()
        } else if self.has_comment(list) {
            let edits =
                added.into_iter().map(|(index, item)| match (spans.get(index), spans.last()) {
                    (Some(next), _) => insert_text(next.start, format!("{item}, ")),
                    (None, Some(last)) => insert_text(last.end, format!(", {item}")),
                    (None, None) => insert_text(span.start + 1, format!("{item}, ")),
                });
            edits.collect()
        } else {
            let existing = iter_items(list).map(|item| self.get_source(item).to_owned()).collect();
            vec![self.rewrite_list(list, &insert_items(existing, added.into_iter()))]
        }
    }

    pub fn remove_toml_strings(
        &self,
        list: &Value,
        is_removed: impl Fn(&str) -> bool,
    ) -> Vec<Edit> {
        let (removed, kept): (Vec<_>, Vec<_>) =
            iter_items(list).partition(|item| item.as_str().is_some_and(&is_removed));
        let has_own_lines = self.has_one_item_per_line(list);
        if !has_own_lines && !self.has_comment(list) {
            let kept = kept.into_iter().map(|item| self.get_source(item).to_owned());
            return vec![self.rewrite_list(list, &kept.collect_vec())];
        }
        let ranges = removed.into_iter().filter_map(Value::span).map(|span| match has_own_lines {
            true => self.find_line_start(span.start)..self.find_line_end(span.end),
            false => {
                let separator = SEPARATOR.find(&self.text[span.end..]);
                span.start..span.end + separator.map_or(0, |separator| separator.len())
            }
        });
        ranges.map(|range| create_edit(range, String::new())).collect()
    }

    pub fn get_source(&self, value: &Value) -> &str {
        &self.text[value.span().unwrap_or_default()]
    }

    fn rewrite_list(&self, list: &Value, items: &[String]) -> Edit {
        let span = list.span().unwrap_or_default();
        let head = &self.text[self.find_line_start(span.start)..span.start];
        let indent = &head[..head.len() - head.trim_start().len()];
        create_edit(span, format_array(items, head.len(), indent))
    }

    fn has_comment(&self, list: &Value) -> bool {
        let count_hashes = |value| self.get_source(value).matches('#').count();
        count_hashes(list) > iter_items(list).map(count_hashes).sum()
    }

    fn has_one_item_per_line(&self, list: &Value) -> bool {
        let Some(array) = list.as_array() else { return false };
        array.iter().filter_map(Value::span).enumerate().all(|(index, span)| {
            let line_end = ITEM_LINE_END.captures(&self.text[span.end..]);
            let is_last = index + 1 == array.len() && !array.trailing_comma();
            self.text[self.find_line_start(span.start)..span.start].trim().is_empty()
                && line_end.is_some_and(|captures| is_last || captures.get(1).is_some())
        })
    }
}

/// The items of an array, or `list` itself if it is a single value.
fn iter_items(list: &Value) -> impl Iterator<Item = &Value> {
    let items = list.as_array().into_iter().flat_map(Array::iter);
    items.chain((!list.is_array()).then_some(list))
}

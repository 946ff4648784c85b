//! pyrefly's strict list: `sub-config` tables, each of which matches one pattern.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use toml_edit::{Item, TableLike};

use super::StrictEntry;
use super::settings_file::SettingsFile;
use super::toml_edits::{list_array_tables, quote_string};
use crate::external::pyrefly::Pyrefly;
use crate::external::settings::{ConfigFiles, compile_globs};
use hintsmith_python::project::{CheckerFiles, PYPROJECT, resolve_path};

const RULES: [&str; 2] = ["implicit-any-parameter", "unannotated-return"];
const KEYS: [&str; 2] = ["sub-config", "sub_config"];

/// pyrefly takes a file's `errors` from the first matching table that has any. So a new table goes
/// before that one, and repeats its `errors`.
pub(super) fn add_sub_configs(files: ConfigFiles, entries: &[StrictEntry]) -> Result<CheckerFiles> {
    let name = Pyrefly::find_settings_name(files);
    let file = SettingsFile::new(files.all, files.directory.join(name));
    let document = file.parse_toml()?;
    let (parent, prefix) = match name {
        PYPROJECT => (document.get("tool").and_then(|tools| tools.get("pyrefly")), "tool.pyrefly."),
        _ => (Some(document.as_item()), ""),
    };
    let parent = parent.with_context(|| format!("{name} has no settings for pyrefly"))?;
    let key = KEYS.into_iter().find(|key| parent.get(key).is_some()).unwrap_or(KEYS[0]);
    let tables = list_array_tables(parent.get(key));
    let matchers = Vec::from_iter(tables.iter().enumerate().filter_map(|(index, source)| {
        let pattern = resolve_path(files.directory, source.table.get("matches")?.as_str()?)?;
        Some((index, compile_globs(vec![pattern.clone()]), pattern, source.table.get("errors")?))
    }));

    let (mut edits, mut added) = (Vec::new(), BTreeMap::<usize, Vec<[String; 2]>>::new());
    for entry in entries {
        let matcher = matchers.iter().find(|(_, globs, ..)| globs.is_match(&entry.path));
        if let Some((.., errors)) = matcher.filter(|(_, _, pattern, _)| *pattern == entry.path) {
            let missing = RULES.into_iter().filter(|rule| errors.get(rule).is_none());
            let separator = if errors.is_inline_table() { ", " } else { "\n" };
            let rules = missing.map(|rule| format!("{rule} = true")).join(separator);
            edits.extend(file.add_toml_entry(errors, &rules).filter(|_| !rules.is_empty()));
            continue;
        }
        let inherited = matcher.and_then(|(.., errors)| errors.as_table_like());
        let pattern = globset::escape(&entry.format_relative_path(files.directory));
        added.entry(matcher.map_or(tables.len(), |(index, ..)| *index)).or_default().push([
            format!("matches = {}", quote_string(&pattern)),
            format!("errors = {{ {} }}", format_errors(&file, inherited)),
        ]);
    }

    let format_inline = |lines: &[String; 2]| format!("{{ {} }}", lines.join(", "));
    if let Some(list) = parent.get(key).and_then(Item::as_value) {
        let items = added.iter().flat_map(|(&index, tables)| {
            tables.iter().map(move |lines| (index, format_inline(lines)))
        });
        edits.extend(file.insert_toml_items(list, items.collect()));
        return Ok(file.apply_edits(edits));
    }
    for (index, new_tables) in added {
        let format_table =
            |lines: &[String; 2]| format!("[[{prefix}{key}]]\n{}\n", lines.join("\n"));
        let section = new_tables.iter().map(format_table).join("\n");
        edits.extend(match tables.get(index) {
            Some(next) => Some(file.insert_section_before(next.range.start, &section)),
            None if parent.is_inline_table() => {
                let items = new_tables.iter().map(format_inline).join(", ");
                file.add_toml_entry(parent, &format!("{key} = [{items}]"))
            }
            None => Some(file.append_toml_section(Some(parent), &section)),
        });
    }
    Ok(file.apply_edits(edits))
}

fn format_errors(file: &SettingsFile, inherited: Option<&dyn TableLike>) -> String {
    let inherited = inherited.into_iter().flat_map(TableLike::iter);
    let inherited =
        inherited.filter(|(rule, _)| !RULES.contains(rule)).filter_map(|(rule, item)| {
            Some(format!("{} = {}", toml_edit::Key::new(rule), file.get_source(item.as_value()?)))
        });
    inherited.chain(RULES.map(|rule| format!("{rule} = true"))).join(", ")
}

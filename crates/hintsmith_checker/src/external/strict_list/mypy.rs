//! mypy's strict list: a per-module section with `disallow_untyped_defs`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};
use toml_edit::Item;

use super::settings_file::{SettingsFile, create_edit, is_comment};
use super::toml_edits::{format_array, list_array_tables, quote_string};
use super::{StrictEntry, find_insertion_indexes, insert_items};
use crate::external::annotation_rules::is_enabled;
use crate::external::mypy::Mypy;
use crate::external::settings::{ConfigFiles, Table, iter_strings, iter_tables};
use hintsmith_python::project::{CheckerFiles, parse_ini};
use hintsmith_python::text::Edit;

const RULE: &str = "disallow_untyped_defs";
const INI_PREFIX: &str = "[mypy-";

/// The options for some modules.
struct Section {
    patterns: Vec<String>,
    options: Table,
    /// From the header to the end of the last value.
    range: Range<usize>,
    list: PatternList,
}

enum PatternList {
    Toml {
        value: toml_edit::Value,
        is_inline: bool,
    },
    /// The range in the header.
    Ini(Range<usize>),
}

/// Whether an option makes mypy stricter or more lenient. `None` if it has another effect.
fn is_stricter(key: &str, value: &Value) -> Option<bool> {
    let (key, is_set) = match key.strip_prefix("no_") {
        Some(key) => (key, !is_enabled(value)),
        None => (key, is_enabled(value)),
    };
    match key.split('_').next()? {
        "disallow" | "warn" | "strict" | "check" | "extra" | "local" => Some(is_set),
        "allow" | "implicit" | "ignore" => Some(!is_set),
        "enable" => Some(true),
        "disable" => Some(false),
        _ => None,
    }
}

/// Whether an option decides if functions without annotations are reported.
fn controls_rule(key: &str, value: &Value) -> bool {
    matches!(key, RULE | "allow_untyped_defs" | "ignore_errors")
        || iter_strings(Some(value)).any(|codes| codes.contains("no-untyped-def"))
}

impl Section {
    fn has_only(&self, expected_strictness: bool) -> bool {
        self.options.iter().all(|(key, value)| is_stricter(key, value) == Some(expected_strictness))
    }

    fn disables_rule(&self) -> bool {
        let mut options = self.options.iter();
        options
            .any(|(key, value)| controls_rule(key, value) && is_stricter(key, value) == Some(false))
    }

    fn is_strict_list(&self) -> bool {
        let mut keys = self.options.keys();
        self.has_only(true) && keys.any(|key| key == RULE || key == "allow_untyped_defs")
    }
}

fn open_settings<'a>(files: ConfigFiles<'a>) -> Result<(SettingsFile<'a>, Vec<Section>)> {
    let mypy = Mypy::new(files)?;
    let file = match &mypy.source {
        Some((name, _)) => SettingsFile::new(files.all, files.directory.join(name)),
        None => SettingsFile::for_new_settings(files, "mypy.ini"),
    };
    let sections = match file.has_extension("toml") {
        true => list_toml_sections(&file, &mypy.settings)?,
        false => list_ini_sections(&file)?,
    };
    Ok((file, sections))
}

fn find_tool_table(document: &Item) -> Option<&Item> {
    document.get("tool")?.get("mypy")
}

fn list_toml_sections(file: &SettingsFile, settings: &Table) -> Result<Vec<Section>> {
    let document = file.parse_toml()?;
    let overrides = find_tool_table(document.as_item()).and_then(|table| table.get("overrides"));
    let tables =
        list_array_tables(overrides).into_iter().zip(iter_tables(settings.get("overrides")));
    let sections = tables.filter_map(|(source, options)| {
        let mut options = options.clone();
        let patterns = iter_strings(options.remove("module").as_ref()).map(str::to_owned).collect();
        let value = source.table.get("module")?.as_value()?.clone();
        let list = PatternList::Toml { value, is_inline: source.is_inline };
        Some(Section { patterns, options, range: source.range, list })
    });
    Ok(sections.collect())
}

/// The range of each section of an INI file, from its header to the end of its last value.
fn list_ini_ranges(text: &str) -> Vec<Range<usize>> {
    let (mut ranges, mut start) = (Vec::<Range<usize>>::new(), 0);
    for line in text.split_inclusive('\n') {
        let end = start + line.trim_end().len();
        match ranges.last_mut() {
            _ if line.starts_with('[') => ranges.push(start..end),
            Some(range) if end > start && !is_comment(line) => range.end = end,
            _ => {}
        }
        start += line.len();
    }
    ranges
}

fn list_ini_sections(file: &SettingsFile) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for range in list_ini_ranges(&file.text) {
        let text = &file.text[range.clone()];
        let header = text.strip_prefix(INI_PREFIX).and_then(|rest| rest.split_once(']'));
        let Some((list, _)) = header else { continue };
        let ini = parse_ini(text)?;
        let options = ini.iter().flat_map(|(_, properties)| properties.iter());
        let start = range.start + INI_PREFIX.len();
        sections.push(Section {
            patterns: list.split(',').map(str::to_owned).collect(),
            options: options.map(|(key, value)| (key.to_lowercase(), json!(value))).collect(),
            range,
            list: PatternList::Ini(start..start + list.len()),
        });
    }
    Ok(sections)
}

/// Removes `entries` from the sections that name them only to make mypy more lenient.
pub(super) fn remove_exemptions(
    files: ConfigFiles,
    entries: &[StrictEntry],
) -> Result<CheckerFiles> {
    let (file, sections) = open_settings(files)?;
    let modules = BTreeSet::from_iter(entries.iter().map(|entry| entry.module.as_str()));
    let is_removed = |pattern: &str| modules.contains(pattern);
    let mut edits = Vec::new();
    for section in
        sections.iter().filter(|section| section.disables_rule() && section.has_only(false))
    {
        let kept = section.patterns.iter().filter(|pattern| !is_removed(pattern)).collect_vec();
        match &section.list {
            _ if kept.len() == section.patterns.len() => {}
            PatternList::Toml { value, is_inline } if *is_inline || !kept.is_empty() => {
                edits.extend(file.remove_toml_strings(value, is_removed));
            }
            PatternList::Ini(range) if !kept.is_empty() => {
                edits.push(create_edit(range.clone(), kept.into_iter().join(",")));
            }
            _ => edits.push(file.remove_section(section.range.clone())),
        }
    }
    Ok(if edits.is_empty() { files.all.clone() } else { file.apply_edits(edits) })
}

/// Extends the least demanding strict list, or adds one.
pub(super) fn add_modules(files: ConfigFiles, entries: &[StrictEntry]) -> Result<CheckerFiles> {
    let (file, sections) = open_settings(files)?;
    let lists = sections.iter().filter(|section| section.is_strict_list());
    let list = lists.max_by_key(|list| (Reverse(list.options.len()), list.patterns.len()));
    let module_sections = (sections.iter())
        .flat_map(|section| {
            let patterns = section.patterns.iter().flat_map(|list| list.split(','));
            patterns.map(move |pattern| (pattern, section))
        })
        .into_group_map();
    // Two values for one option of a module are an error in TOML.
    let conflicts_with_list = |section: &&Section| {
        let has_other_value = |(key, value): (&String, &Value)| {
            list.and_then(|list| list.options.get(key)).is_some_and(|other| other != value)
        };
        section.disables_rule() || section.options.iter().any(has_other_value)
    };
    let (mut added, mut edits) = (Vec::new(), Vec::new());
    for module in entries.iter().map(|entry| &entry.module).sorted().dedup() {
        let own = module_sections.get(module.as_str()).map_or(&[][..], Vec::as_slice);
        match own.last() {
            Some(_) if own.iter().any(conflicts_with_list) => {}
            Some(section) if !file.has_extension("toml") => {
                edits.extend(extend_ini_section(&file, section, module));
            }
            _ => added.push(module.clone()),
        }
    }
    match list.map(|section| (&section.list, &section.patterns)) {
        _ if added.is_empty() => {}
        Some((PatternList::Toml { value, .. }, _)) => {
            edits.extend(file.add_toml_strings(value, &added))
        }
        Some((PatternList::Ini(range), patterns)) => {
            let indexes = find_insertion_indexes(patterns, &added);
            let patterns = insert_items(patterns.clone(), indexes.into_iter().zip(added));
            edits.push(create_edit(range.clone(), patterns.join(",")));
        }
        None if file.has_extension("toml") => edits.extend(create_toml_list(&file, &added)?),
        None => edits.push(create_ini_list(&file, &added)),
    }
    Ok(file.apply_edits(edits))
}

/// In an INI file, only the last section that names a module applies. So `module` keeps the options
/// of `section` only in that section, or in a later copy.
fn extend_ini_section(file: &SettingsFile, section: &Section, module: &str) -> Option<Edit> {
    let (Range { start, end }, option) = (section.range.clone(), format!("{RULE} = True\n"));
    let end_offset = file.find_line_end(end);
    let body = &file.text[file.find_line_end(start)..end_offset];
    // An option that is less indented than the previous one is valid.
    match section.patterns.len() {
        _ if section.options.contains_key(RULE) => None,
        1 => Some(create_edit(end_offset..end_offset, option)),
        _ => {
            Some(file.insert_section_after(end, &format!("{INI_PREFIX}{module}]\n{body}{option}")))
        }
    }
}

fn create_ini_list(file: &SettingsFile, modules: &[String]) -> Edit {
    let section = format!("{INI_PREFIX}{}]\n{RULE} = True\n", modules.join(","));
    let mut ranges = list_ini_ranges(&file.text).into_iter();
    match ranges.rfind(|range| file.text[range.start..].starts_with("[mypy")) {
        Some(range) => file.insert_section_after(range.end, &section),
        None => file.insert_section_after(file.text.len(), &format!("[mypy]\n\n{section}")),
    }
}

fn create_toml_list(file: &SettingsFile, modules: &[String]) -> Result<Vec<Edit>> {
    let document = file.parse_toml()?;
    let table = find_tool_table(document.as_item());
    let items = modules.iter().map(|module| quote_string(module)).collect_vec();
    let list = format!("module = {}", format_array(&items, "module = ".len(), ""));
    let inline_section = format!("{{ {list}, {RULE} = true }}");
    Ok(match (table, table.and_then(|table| table.get("overrides")?.as_value())) {
        (_, Some(overrides)) => {
            let index = overrides.as_array().map_or(0, toml_edit::Array::len);
            file.insert_toml_items(overrides, vec![(index, inline_section)])
        }
        (Some(table), None) if table.is_inline_table() => {
            Vec::from_iter(file.add_toml_entry(table, &format!("overrides = [{inline_section}]")))
        }
        _ => {
            let section = format!("[[tool.mypy.overrides]]\n{list}\n{RULE} = true\n");
            vec![file.append_toml_section(table, &section)]
        }
    })
}

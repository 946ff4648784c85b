//! pyright's strict list: the paths in `strict`.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use jsonc_parser::cst::CstRootNode;

use super::settings_file::SettingsFile;
use super::toml_edits::{format_array, quote_string};
use super::{StrictEntry, find_insertion_indexes};
use crate::external::pyright::Pyright;
use crate::external::settings::ConfigFiles;
use hintsmith_python::project::CheckerFiles;

const KEY: &str = "strict";

pub(super) fn add_paths(files: ConfigFiles, entries: &[StrictEntry]) -> Result<CheckerFiles> {
    // A list in a file that extends another would replace the inherited one.
    let file = match Pyright::new(files)?.find_settings_path(KEY) {
        Some(path) => SettingsFile::new(files.all, path.to_owned()),
        None => SettingsFile::for_new_settings(files, "pyrightconfig.json"),
    };
    let directory = file.path.parent().unwrap_or(Path::new(""));
    let paths = entries.iter().map(|entry| entry.format_relative_path(directory));
    let paths = paths.sorted().collect_vec();
    if file.has_extension("toml") { edit_toml(&file, &paths) } else { edit_json(&file, paths) }
}

fn edit_toml(file: &SettingsFile, paths: &[String]) -> Result<CheckerFiles> {
    let document = file.parse_toml()?;
    let (name, table) = ["basedpyright", "pyright"]
        .into_iter()
        .find_map(|name| Some((name, Some(document.get("tool")?.get(name)?))))
        .unwrap_or(("pyright", None));
    if let Some(list) = table.and_then(|table| table.get(KEY)?.as_value()) {
        return Ok(file.apply_edits(file.add_toml_strings(list, paths)));
    }
    let (head, items) = (format!("{KEY} = "), paths.iter().map(|path| quote_string(path)));
    let entry = format!("{head}{}", format_array(&items.collect_vec(), head.len(), ""));
    let edit = (table.and_then(|table| file.add_toml_entry(table, &entry)))
        .unwrap_or_else(|| file.append_toml_section(table, &format!("[tool.{name}]\n{entry}\n")));
    Ok(file.apply_edits(vec![edit]))
}

fn edit_json(file: &SettingsFile, paths: Vec<String>) -> Result<CheckerFiles> {
    let root = CstRootNode::parse(&file.text, &Default::default())?;
    let list = root.object_value_or_set().array_value_or_set(KEY);
    let existing = Vec::from_iter(list.elements().iter().map(|element| {
        element.as_string_lit().and_then(|text| text.decoded_value().ok()).unwrap_or_default()
    }));
    let indexes = find_insertion_indexes(&existing, &paths);
    if existing.is_empty() {
        list.ensure_multiline();
    }
    for (count, (index, path)) in indexes.into_iter().zip(paths).enumerate() {
        list.insert(index + count, path.into());
    }
    Ok(file.replace_text(&root.to_string()))
}

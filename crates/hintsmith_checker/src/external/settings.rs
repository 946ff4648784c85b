//! What the checkers' settings have in common. Paths are relative to the repository root.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use globset::{GlobBuilder, GlobSet};
use serde_json::Value;

use hintsmith_python::project::{
    self, CheckerFiles, PYPROJECT, get_items_or_self, parse_toml, resolve_path,
};
use hintsmith_system::paths::PathExt;

pub(crate) type Table = serde_json::Map<String, Value>;

/// The texts of the settings files, by their paths relative to `directory`.
#[derive(Clone, Copy)]
pub(crate) struct ConfigFiles<'a> {
    pub all: &'a CheckerFiles,
    pub directory: &'a Path,
}

impl<'a> ConfigFiles<'a> {
    pub(crate) fn get_text(self, name: &str) -> Option<&'a str> {
        let text = self.all.get_texts().get(&resolve_path(self.directory, name)?)?;
        Some(text.trim_start_matches('\u{feff}'))
    }

    pub(crate) fn parse_toml(self, name: &str) -> Result<Option<Table>> {
        let parsed = self.get_text(name).map(parse_toml).transpose();
        parsed.map_err(|error| self.create_syntax_error(name, error))
    }

    /// A tool's table in `pyproject.toml`.
    pub(crate) fn read_tool_table(self, name: &str) -> Result<Option<Table>> {
        self.read_tool_table_in(PYPROJECT, name)
    }

    pub(crate) fn read_tool_table_in(self, file: &str, name: &str) -> Result<Option<Table>> {
        // A syntax error concerns only the tools that the file mentions.
        if !self.get_text(file).is_some_and(|text| text.contains(name)) {
            return Ok(None);
        }
        let document = project::Table(self.parse_toml(file)?.unwrap_or_default());
        Ok(document.get_tool_table(name).map(|table| table.0))
    }

    pub(crate) fn create_syntax_error(
        self,
        name: &str,
        cause: impl std::fmt::Display,
    ) -> anyhow::Error {
        anyhow!("{} is not valid: {cause}", self.directory.join(name).display())
    }
}

/// The entries whose keys are in `allow_list`, where a final `*` matches any suffix.
pub(crate) fn filter_allowed_keys(
    table: &Table,
    allow_list: &[&str],
    normalize_key: impl Fn(&str) -> String,
) -> Table {
    let is_listed = |key: &str| {
        let matches_key = |pattern: &&str| {
            pattern.strip_suffix('*').map_or(key == *pattern, |prefix| key.starts_with(prefix))
        };
        allow_list.iter().any(matches_key)
    };
    let entries = table.iter().filter(|(key, _)| is_listed(&normalize_key(key)));
    entries.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// A string, or the strings of a list.
pub(crate) fn iter_strings(value: Option<&Value>) -> impl Iterator<Item = &str> {
    iter_items(value).filter_map(Value::as_str)
}

pub(crate) fn iter_tables(value: Option<&Value>) -> impl Iterator<Item = &Table> {
    iter_items(value).filter_map(Value::as_object)
}

fn iter_items(value: Option<&Value>) -> impl Iterator<Item = &Value> {
    value.into_iter().flat_map(get_items_or_self)
}

/// The paths of a setting in `directory`, without those that leave the repository.
pub(crate) fn resolve_paths(directory: &Path, value: Option<&Value>) -> Vec<PathBuf> {
    iter_strings(value).filter_map(|path| resolve_path(directory, path)).collect()
}

/// The entries of a setting in `directory`, as `CheckerAdapter::list_includes` returns them.
pub(crate) fn resolve_includes(directory: &Path, value: Option<&Value>) -> Vec<Vec<PathBuf>> {
    iter_strings(value).map(|path| Vec::from_iter(resolve_path(directory, path))).collect()
}

/// Matches the files that `patterns` name, and those in the directories that they name.
pub(crate) fn compile_globs(patterns: Vec<PathBuf>) -> GlobSet {
    compile_exact_globs(patterns.into_iter().flat_map(|pattern| [pattern.join("**"), pattern]))
}

/// An invalid pattern matches nothing.
pub(crate) fn compile_exact_globs(patterns: impl IntoIterator<Item = PathBuf>) -> GlobSet {
    let globs = patterns.into_iter().flat_map(|pattern| {
        GlobBuilder::new(&pattern.to_slash_string()).literal_separator(true).build()
    });
    GlobSet::new(globs).unwrap_or_default()
}

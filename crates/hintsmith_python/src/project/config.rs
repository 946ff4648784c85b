//! Reads and parses the TOML and INI files that a project's tools share.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use ini::{Ini, ParseOption};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::MAX_FILE_BYTES;
use hintsmith_system::paths::PathExt;

pub const PYPROJECT: &str = "pyproject.toml";
pub(super) const PACKAGING_FILES: [&str; 3] = [PYPROJECT, "setup.cfg", "setup.py"];

/// The text of a configuration file in `root`, unless it is missing or a link that leads out.
pub fn read_config(root: &Path, name: &str) -> Result<Option<String>> {
    let text = read_config_bytes(root, name)?.map(String::from_utf8).transpose();
    text.with_context(|| format!("cannot read {name}"))
}

pub(super) fn read_config_bytes(root: &Path, name: &str) -> Result<Option<Vec<u8>>> {
    match root.join(name).to_real_path() {
        Ok(path) if path.starts_with(root.to_real_path()?) && path.is_file() => {
            ensure!(path.metadata()?.len() <= MAX_FILE_BYTES, "{name} is over 5 MB");
            std::fs::read(path).map(Some).with_context(|| format!("cannot read {name}"))
        }
        _ => Ok(None),
    }
}

/// The error is one line, and starts with the line number.
pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        anyhow!("line {line}: {}", error.message().trim())
    })
}

/// Like `parse_toml`, with the file's `path` in the error.
pub(super) fn parse_toml_file<T: DeserializeOwned>(text: &str, path: &str) -> Result<T> {
    parse_toml(text).map_err(|error| anyhow!("{path}, {error}"))
}

/// As Python's `configparser` reads it.
pub fn parse_ini(text: &str) -> Result<Ini, ini::ParseError> {
    let options = ParseOption {
        enabled_quote: false,
        enabled_escape: false,
        enabled_indented_mutiline_value: true,
        ..ParseOption::default()
    };
    // The parser would read an indented comment as part of a value, or reject it.
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(|line| !line.trim_start().starts_with(['#', ';']));
    Ini::load_from_str_opt(&lines.format("\n").to_string(), options)
}

/// The items of a list, or `value` itself if it is no list.
pub fn get_items_or_self(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A file, or a table in it. Its values may be TOML's, or the plain text of an INI file.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Table(pub serde_json::Map<String, Value>);

impl Table {
    /// Tools treat `-` and `_` in a key as equivalent.
    fn get_value(&self, key: &str) -> Option<&Value> {
        self.0.get(key).or_else(|| self.0.get(&key.replace('-', "_")))
    }

    /// A table inside this one, by its dotted path.
    pub(super) fn get_table(&self, path: &str) -> Option<Self> {
        let inner = path.split('.').try_fold(&self.0, |table, key| table.get(key)?.as_object());
        inner.cloned().map(Self)
    }

    /// The table of the tool `name`, if this is a `pyproject.toml`.
    pub fn get_tool_table(&self, name: &str) -> Option<Self> {
        self.get_table(&format!("tool.{name}"))
    }

    pub(super) fn get_string(&self, key: &str) -> Option<String> {
        self.get_value(key)
            .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }

    pub(super) fn get_bool(&self, key: &str) -> Option<bool> {
        self.get_string(key).map(|text| matches!(&*text.to_lowercase(), "true" | "yes" | "1"))
    }

    pub(super) fn get_number(&self, key: &str) -> Option<usize> {
        self.get_string(key)?.split_whitespace().next()?.parse().ok()
    }

    pub(super) fn get_list(&self, key: &str) -> Option<Vec<String>> {
        let items = get_items_or_self(self.get_value(key)?);
        let words = (items.iter().filter_map(Value::as_str)).flat_map(|text| {
            text.split(|character: char| character == ',' || character.is_whitespace())
        });
        Some(words.filter(|word| !word.is_empty()).map(str::to_owned).collect())
    }

    /// The lint settings among ruff's, which older versions have at the top level.
    pub(super) fn to_ruff_lint_table(&self) -> Self {
        let mut settings = self.clone();
        settings.0.extend(self.get_table("lint").into_iter().flat_map(|lint| lint.0));
        settings
    }

    /// Whether a linter checks a rule: the longest prefix that names it decides.
    pub(super) fn is_rule_selected(&self, rule: &str, by_default: bool) -> bool {
        let find_longest_prefix = |keys: [&str; 2]| {
            let prefixes = keys.into_iter().filter_map(|key| self.get_list(key)).flatten();
            let lengths = prefixes.filter_map(|prefix| {
                // `F` stands for F401, but not for FA100.
                let is_prefix = rule
                    .strip_prefix(&prefix)
                    .is_some_and(|rest| rest.chars().all(|character| character.is_ascii_digit()));
                is_prefix.then_some(prefix.len()).or((prefix == "ALL").then_some(0))
            });
            lengths.max()
        };
        let default = (by_default && self.get_value("select").is_none()).then_some(0);
        find_longest_prefix(["select", "extend-select"]).or(default)
            > find_longest_prefix(["ignore", "extend-ignore"])
    }
}

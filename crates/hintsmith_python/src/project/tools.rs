//! The formatter and linter settings of one directory, from any of their files.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::config::{PYPROJECT, Table, parse_ini, parse_toml_file, read_config};

pub(crate) struct Tools {
    pub black: Option<Table>,
    pub ruff: Option<Table>,
    pub isort: Option<Table>,
    pub flake8: Option<Table>,
    /// The text of the pre-commit settings.
    hooks: String,
}

impl Tools {
    pub(crate) fn from_directory(root: &Path, directory: &str) -> Result<Self> {
        let read_text = |name: &str| read_config(root, &format!("{directory}{name}"));
        let read_toml = |name: &str| -> Result<Option<Table>> {
            let path = format!("{directory}{name}");
            read_text(name)?.map(|text| parse_toml_file(&text, &path)).transpose()
        };
        // Only the layout depends on these, so one that cannot be read stops no run.
        let read_ini = |name: &str| parse_ini(&read_text(name).ok()??).ok();
        let shared = [read_ini("setup.cfg"), read_ini("tox.ini")];
        let find_section = |dedicated: &str, names: &[&str]| {
            let dedicated = read_ini(dedicated);
            let files = dedicated.iter().chain(shared.iter().flatten());
            let mut sections = files.cartesian_product(names);
            let entries = sections.find_map(|(file, &name)| file.section(Some(name)))?.iter();
            Some(Table(entries.map(|(key, value)| (key.into(), value.trim().into())).collect()))
        };
        let pyproject = read_toml(PYPROJECT)?.unwrap_or_default();
        Ok(Self {
            black: pyproject.get_tool_table("black"),
            ruff: read_toml("ruff.toml")?
                .or(read_toml(".ruff.toml")?)
                .or_else(|| pyproject.get_tool_table("ruff")),
            isort: pyproject
                .get_tool_table("isort")
                .or_else(|| find_section(".isort.cfg", &["isort", "tool:isort", "settings"])),
            flake8: find_section(".flake8", &["flake8"])
                .or_else(|| pyproject.get_tool_table("flake8")),
            hooks: read_text(".pre-commit-config.yaml").ok().flatten().unwrap_or_default(),
        })
    }

    pub(crate) fn get_ruff_lint_table(&self) -> Option<Table> {
        self.ruff.as_ref().map(Table::to_ruff_lint_table)
    }

    /// The settings of a pre-commit hook, as text.
    pub(crate) fn find_hook(&self, id: &str) -> Option<&str> {
        let mut hooks = self.hooks.split("id:").skip(1);
        hooks.find(|hook| hook.split_whitespace().next() == Some(id))
    }

    /// Whether black or ruff lays the code out.
    pub(crate) fn has_formatter(&self) -> bool {
        self.black.is_some()
            || self.ruff.as_ref().is_some_and(|ruff| ruff.get_table("format").is_some())
            || self.find_hook("black").or(self.find_hook("ruff-format")).is_some()
    }
}

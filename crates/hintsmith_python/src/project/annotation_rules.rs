//! The annotations that a checker or a linter demands, and ruff's settings for them.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use globset::{Glob, GlobMatcher};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::config::{PYPROJECT, Table, parse_toml, read_config};
use super::resolve_path;
use crate::definitions::{Definition, DefinitionKind};
use crate::static_regex;
use crate::syntax::{ParameterKind, Slot, SlotKind};

const MAX_EXTEND_DEPTH: usize = 8;

static_regex! {
    /// A comment that turns off all rules for a file, or the listed ones.
    FILE_NOQA = r"(?m-u)^# *(?:ruff|flake8): *noqa(?:: *([A-Z0-9, ]+))?";
}

/// The slots that one tool reports in one file if they are not annotated.
#[derive(Clone, Copy, Debug, Default)]
pub struct AnnotationRules {
    /// For plain parameters, `*args` and `**kwargs`.
    pub parameters: [bool; 3],
    /// For public, private, special, static and class methods or functions.
    pub returns: [bool; 5],
    pub variables: bool,
    /// A function without any annotation is not reported.
    pub exempts_untyped: bool,
    /// `__init__` needs no return type if it has parameters.
    pub exempts_init_return: bool,
    pub exempts_none_return: bool,
    /// Parameters whose name starts with an underscore are not reported.
    pub exempts_dummy_parameters: bool,
    pub exempts_overrides: bool,
}

impl AnnotationRules {
    /// `is_typed` is whether the function has, or is about to get, any annotation.
    pub fn demands_annotation(&self, definition: &Definition, slot: &Slot, is_typed: bool) -> bool {
        let has_decorator = |name| definition.decorators.contains(&name);
        let is_exempt = (self.exempts_untyped && !is_typed)
            || (self.exempts_overrides && has_decorator("override"));
        match slot.kind {
            SlotKind::Variable { .. } => self.variables,
            _ if is_exempt => false,
            SlotKind::Parameter { kind, .. } => {
                let index = match kind {
                    ParameterKind::Star => 1,
                    ParameterKind::DoubleStar => 2,
                    _ => 0,
                };
                self.parameters[index]
                    && !(self.exempts_dummy_parameters && slot.name.starts_with('_'))
            }
            SlotKind::Return { .. } => {
                let is_private = definition.kind == DefinitionKind::NestedFunction
                    || definition.path.split('.').any(|name| name.starts_with('_'));
                let index = match () {
                    () if has_decorator("classmethod") => 4,
                    () if has_decorator("staticmethod") => 3,
                    () if definition.is_dunder() => 2,
                    () => usize::from(is_private),
                };
                let is_implied = definition.name == "__init__" && definition.has_parameters();
                self.returns[index]
                    && !(self.exempts_none_return && definition.returns_none)
                    && !(self.exempts_init_return && is_implied)
            }
        }
    }
}

/// Reads the `ANN` rules from the ruff settings that are nearest to each file.
pub struct RuffAnnotationRules<'a> {
    root: &'a Path,
    by_directory: FxHashMap<PathBuf, Option<Rc<RuffSettings>>>,
}

impl<'a> RuffAnnotationRules<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, by_directory: FxHashMap::default() }
    }

    /// The rules for the file at `path`, whose content is `text`.
    pub fn find_rules(&mut self, path: &str, text: &str) -> Option<AnnotationRules> {
        let path = Path::new(path);
        let settings = path.ancestors().skip(1).find_map(|directory| {
            let entry = self.by_directory.entry(directory.to_owned());
            entry
                .or_insert_with(|| RuffSettings::load_settings(self.root, directory).map(Rc::new))
                .clone()
        })?;
        let comments = FILE_NOQA.captures_iter(text);
        let codes = comments.map(|captures| captures.get(1).map_or("ALL", |codes| codes.as_str()));
        let patterns = settings.ignores.iter().filter(|ignore| ignore.matches_path(path));
        let ignored = codes.chain(patterns.map(|ignore| ignore.codes.as_str())).join(",");
        let ignored = Table([("select".to_owned(), ignored.into())].into_iter().collect());
        let is_selected = |rule: &str| {
            let layers = settings.layers.iter().rev();
            layers.fold(false, |is_inherited, layer| layer.is_rule_selected(rule, is_inherited))
                && !ignored.is_rule_selected(rule, false)
        };
        let is_enabled = |option: &str| {
            let mut layers = settings.layers.iter();
            layers.find_map(|layer| layer.get_table("flake8-annotations")?.get_bool(option))
                == Some(true)
        };
        Some(AnnotationRules {
            parameters: ["ANN001", "ANN002", "ANN003"].map(is_selected),
            returns: ["ANN201", "ANN202", "ANN204", "ANN205", "ANN206"].map(is_selected),
            variables: false,
            exempts_untyped: is_enabled("ignore-fully-untyped"),
            exempts_init_return: is_enabled("mypy-init-return"),
            exempts_none_return: is_enabled("suppress-none-returning"),
            exempts_dummy_parameters: is_enabled("suppress-dummy-args"),
            exempts_overrides: true,
        })
    }
}

#[derive(Default)]
struct RuffSettings {
    /// The lint settings of each file. Each extends the next.
    layers: Vec<Table>,
    ignores: Vec<PathIgnore>,
}

/// An entry of `per-file-ignores` or `exclude`.
struct PathIgnore {
    directory: PathBuf,
    pattern: GlobMatcher,
    is_negated: bool,
    codes: String,
}

impl PathIgnore {
    fn new(directory: &Path, pattern: &str, codes: String) -> Option<Self> {
        let glob = pattern.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/');
        Some(Self {
            directory: directory.to_owned(),
            pattern: Glob::new(glob).ok()?.compile_matcher(),
            is_negated: pattern.starts_with('!'),
            codes,
        })
    }

    fn matches_path(&self, path: &Path) -> bool {
        let is_match = path.strip_prefix(&self.directory).unwrap_or(path).ancestors().any(|path| {
            path.file_name()
                .is_some_and(|name| self.pattern.is_match(name) || self.pattern.is_match(path))
        });
        is_match != self.is_negated
    }
}

impl RuffSettings {
    /// `None` if `directory` has no valid settings.
    fn load_settings(root: &Path, directory: &Path) -> Option<Self> {
        let read_table = |path: PathBuf| {
            let table: Table = parse_toml(&read_config(root, path.to_str()?).ok()??).ok()?;
            let table =
                if path.ends_with(PYPROJECT) { table.get_tool_table("ruff")? } else { table };
            Some((path.parent()?.to_owned(), table))
        };
        let mut names = [".ruff.toml", "ruff.toml", PYPROJECT].into_iter();
        let first = names.find_map(|name| read_table(directory.join(name)))?;
        let files = std::iter::successors(Some(first), |(directory, table)| {
            read_table(resolve_path(directory, &table.get_string("extend")?)?)
        });
        let mut settings = Self::default();
        for (directory, table) in files.take(MAX_EXTEND_DEPTH) {
            let lint = table.to_ruff_lint_table();
            let excluded = [(&table, "exclude"), (&table, "extend-exclude"), (&lint, "exclude")];
            for pattern in excluded.iter().filter_map(|(table, key)| table.get_list(key)).flatten()
            {
                settings.ignores.extend(PathIgnore::new(&directory, &pattern, "ALL".into()));
            }
            for key in ["per-file-ignores", "extend-per-file-ignores"] {
                let patterns = lint.get_table(key).unwrap_or_default();
                settings.ignores.extend(patterns.0.keys().filter_map(|pattern| {
                    PathIgnore::new(&directory, pattern, patterns.get_list(pattern)?.join(","))
                }));
            }
            settings.layers.push(lint);
        }
        Some(settings)
    }
}

//! Reads which annotations the settings of mypy, pyright and pyrefly demand.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use serde_json::Value;

use super::CheckerAdapter;
use super::command_lines::has_path_arguments;
use super::configuration::Configuration;
use super::mypy::Mypy;
use super::pyrefly::Pyrefly;
use super::pyright::Pyright;
use super::settings::{
    ConfigFiles, Table, compile_globs, iter_strings, iter_tables, resolve_paths,
};
use hintsmith_python::project::{AnnotationRules, Area, CheckerFiles, FileId, Project};
use hintsmith_python::static_regex;

static_regex! {
    MYPY_COMMENT = r"(?m)^# mypy: *(.*)";
    PYRIGHT_COMMENT = r"(?m)^# *pyright: *(strict|standard|basic)\b";
}

pub(super) struct CheckedFile<'a> {
    /// Relative to the repository root.
    pub path: &'a Path,
    pub module: &'a str,
    pub text: &'a str,
}

pub(super) type RuleReader<'a> = Box<dyn Fn(&CheckedFile) -> AnnotationRules + 'a>;

/// The rules of each configured checker that checks one of `files`, installed or not.
pub fn list_annotation_rules(
    project: &Project,
    all: &CheckerFiles,
    files: &[FileId],
) -> Vec<(FileId, AnnotationRules)> {
    let directories = BTreeSet::from_iter(all.get_texts().keys().filter_map(|path| path.parent()));
    let per_directory = directories.into_iter().flat_map(|directory| {
        let settings = ConfigFiles { all, directory };
        [
            apply_settings(Mypy::new(settings), create_mypy_reader, settings, project, files),
            apply_settings(Pyright::new(settings), create_pyright_reader, settings, project, files),
            apply_settings(Pyrefly::new(settings), create_pyrefly_reader, settings, project, files),
        ]
    });
    per_directory.flatten().collect()
}

fn apply_settings<A: CheckerAdapter + 'static>(
    adapter: Result<A>,
    create_reader: for<'a> fn(&'a A, &Path) -> RuleReader<'a>,
    ConfigFiles { all, directory }: ConfigFiles,
    project: &Project,
    files: &[FileId],
) -> Vec<(FileId, AnnotationRules)> {
    let Some(adapter) = adapter.ok().filter(A::is_configured) else { return Vec::new() };
    let read_rules = create_reader(&adapter, directory);
    let mut rules = Vec::from_iter(files.iter().filter_map(|&file| {
        let path = &all.project_directory.join(&project[file].path);
        let checked =
            CheckedFile { path, module: &project[file].module, text: project.get_text(file) };
        let rules = path.starts_with(directory).then(|| read_rules(&checked))?;
        (rules.parameters[0] || rules.returns[0]).then_some((file, rules))
    }));
    drop(read_rules);
    if rules.is_empty() {
        return rules;
    }
    let configuration = Configuration {
        has_path_arguments: has_path_arguments(all, adapter.get_program_names()),
        adapter: Box::new(adapter),
        directory: directory.to_owned(),
        excluded_directories: Vec::new(),
        environment_prefix: None,
        program: Err(anyhow!("the checker is not run")),
        syntax_error: None,
    };
    let sources = configuration.list_source_files(project, &all.project_directory);
    // A command such as `mypy src` leaves out the tests, which the settings do not show.
    rules.retain(|(file, _)| {
        sources.binary_search(file).is_ok()
            && (!configuration.has_path_arguments
                || project.classify_path(&project[*file].path) == Area::Production)
    });
    rules
}

/// A boolean, also as the text of an INI file, or a severity.
pub(super) fn is_enabled(value: &Value) -> bool {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    matches!(text.trim(), "true" | "yes" | "on" | "1" | "error" | "warn" | "warning")
}

pub(super) fn create_mypy_reader<'a>(mypy: &'a Mypy, _: &Path) -> RuleReader<'a> {
    let sections = iter_tables(mypy.settings.get("overrides")).flat_map(|section| {
        let patterns = iter_strings(section.get("module")).flat_map(|list| list.split(','));
        patterns.map(move |pattern| (pattern.trim(), section))
    });
    // In ascending precedence: `a.*` by depth, `a.*.b` in the file's order, and plain names.
    let sections = sections.sorted_by_key(|(pattern, _)| match pattern.find('*') {
        Some(index) if index + 1 == pattern.len() => (0, index),
        Some(_) => (1, 0),
        None => (2, 0),
    });
    let sections = sections.collect_vec();
    Box::new(move |file| {
        let comments = parse_mypy_comments(file.text);
        let name = file.module.split('.').collect_vec();
        let overrides = (sections.iter())
            .filter(|(pattern, _)| matches_module(pattern, &name))
            .map(|(_, section)| *section);
        let layers = [&mypy.settings].into_iter().chain(overrides).chain([&comments]).collect_vec();
        let is_disallowed = |suffix: &str| {
            let value = layers.iter().rev().find_map(|layer| {
                let get_flag = |key: &str| layer.get(key).map(is_enabled);
                get_flag(&format!("disallow_{suffix}"))
                    .or(get_flag(&format!("allow_{suffix}")).map(|is_allowed| !is_allowed))
                    .or(get_flag("strict"))
            });
            value == Some(true)
        };
        let ignores_errors = layers.iter().rev().find_map(|layer| layer.get("ignore_errors"));
        let is_code_enabled = layers.iter().rev().find_map(|layer| {
            let has_code =
                |key| iter_strings(layer.get(key)).any(|list| list.contains("no-untyped-def"));
            has_code("enable_error_code")
                .then_some(true)
                .or(has_code("disable_error_code").then_some(false))
        });
        let demands_all = is_disallowed("untyped_defs");
        let is_active = (demands_all || is_disallowed("incomplete_defs"))
            && !ignores_errors.is_some_and(is_enabled)
            && is_code_enabled != Some(false);
        AnnotationRules {
            parameters: [is_active; 3],
            returns: [is_active; 5],
            variables: is_active && demands_all,
            exempts_untyped: !demands_all,
            exempts_init_return: true,
            ..AnnotationRules::default()
        }
    })
}

fn parse_mypy_comments(text: &str) -> Table {
    let mut settings = Table::new();
    for captures in MYPY_COMMENT.captures_iter(text) {
        for entry in captures[1].split(',') {
            let (key, value) = entry.split_once('=').unwrap_or((entry, "true"));
            settings.insert(key.trim().replace('-', "_"), value.into());
        }
    }
    settings
}

/// A `*` in `pattern` matches any number of the components of `name`.
fn matches_module(pattern: &str, name: &[&str]) -> bool {
    // The numbers of components that the pattern so far can match, in ascending order.
    let lengths = pattern.split('.').fold(vec![0], |mut lengths, part| match lengths.first() {
        Some(&shortest) if part == "*" => (shortest..=name.len()).collect(),
        _ => {
            lengths.retain(|&length| name.get(length) == Some(&part));
            lengths.iter().map(|length| length + 1).collect()
        }
    });
    lengths.last() == Some(&name.len())
}

/// pyright infers return types, and so demands only those of parameters.
pub(super) fn create_pyright_reader<'a>(pyright: &'a Pyright, directory: &Path) -> RuleReader<'a> {
    let strict_paths = compile_globs(pyright.resolve_paths("strict"));
    let environments = iter_tables(pyright.get_setting("executionEnvironments"));
    let environments = Vec::from_iter(environments.filter_map(|settings| {
        Some((resolve_paths(directory, settings.get("root")).pop()?, settings))
    }));
    let is_strict_mode = match pyright.get_setting("typeCheckingMode").and_then(Value::as_str) {
        Some(mode) => matches!(mode, "strict" | "recommended" | "all"),
        None => pyright.get_program_names()[0] == "basedpyright",
    };
    Box::new(move |file| {
        let environment = environments.iter().find(|(root, _)| file.path.starts_with(root));
        let is_reported = |rule: &str| {
            let value = environment.and_then(|(_, settings)| settings.get(rule));
            value.or(pyright.get_setting(rule)).map_or(is_strict_mode, is_enabled)
        };
        let is_active = match PYRIGHT_COMMENT.captures(file.text) {
            Some(captures) => &captures[1] == "strict",
            None => {
                strict_paths.is_match(file.path)
                    || is_reported("reportMissingParameterType")
                    || is_reported("reportUnknownParameterType")
            }
        };
        AnnotationRules {
            parameters: [is_active; 3],
            variables: is_active,
            ..AnnotationRules::default()
        }
    })
}

pub(super) fn create_pyrefly_reader<'a>(pyrefly: &'a Pyrefly, directory: &Path) -> RuleReader<'a> {
    let sections =
        Vec::from_iter(iter_tables(pyrefly.get_setting("sub-config")).filter_map(|section| {
            Some((
                compile_globs(resolve_paths(directory, section.get("matches"))),
                section.get("errors")?,
            ))
        }));
    let preset = pyrefly.get_setting("preset").and_then(Value::as_str);
    Box::new(move |file| {
        // pyrefly applies only the first match.
        let section = sections.iter().find(|(globs, _)| globs.is_match(file.path));
        let layers = [section.map(|(_, errors)| *errors), pyrefly.get_setting("errors")];
        let layers = layers.into_iter().flatten().collect_vec();
        let is_reported = |rules: &[&str], presets: &[&str]| {
            let mut values = layers.iter().cartesian_product(rules);
            (values.find_map(|(errors, rule)| errors.get(*rule)))
                .map_or(preset.is_some_and(|preset| presets.contains(&preset)), is_enabled)
        };
        let parameter_rules = ["implicit-any-parameter", "unannotated-parameter", "implicit-any"];
        let demands_parameters = is_reported(&parameter_rules, &["strict", "all"]);
        AnnotationRules {
            parameters: [demands_parameters; 3],
            returns: [is_reported(&["unannotated-return"], &["all"]); 5],
            variables: demands_parameters,
            ..AnnotationRules::default()
        }
    })
}

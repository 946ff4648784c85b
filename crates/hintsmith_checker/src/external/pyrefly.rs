//! pyrefly's settings, arguments and output.

use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::GlobSet;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::process::Output;
use super::project_copy::{ColumnUnit, Position};
use super::settings::{
    ConfigFiles, Table, compile_globs, filter_allowed_keys, iter_strings, iter_tables,
    resolve_includes, resolve_paths,
};
use super::{
    BASELINE_FILE_NAME, CheckerAdapter, CheckerJob, Invocation, ParsedOutput, RawDiagnostic,
};
use hintsmith_python::project::PYPROJECT;

/// The settings that affect diagnostics, and name neither a program nor a path to read.
const ALLOWED_SETTINGS: &[&str] = &[
    "baseline-matching-mode",
    "check-unannotated-defs",
    "disable-search-path-heuristics",
    "enable-fallback-search-path",
    "enabled-ignores",
    "errors",
    "ignore-errors-in-generated-code",
    "ignore-missing-imports",
    "infer-*",
    "legacy-overload-expansion",
    "matches",
    "min-severity",
    "permissive-ignores",
    "preset",
    "python-platform",
    "python-version",
    "pytorch-efficiency-lints",
    "recursion-*",
    "replace-*",
    "spec-compliant-overloads",
    "strict-*",
    "tensor-shapes",
    "treat-all-caps-as-final",
    "type-ignore-unknown-tag-behavior",
    "untyped-def-behavior",
    "use-shape-comments-and-stubs",
];
const SITE_PACKAGES_KEYS: &[&str] = &["site-package-path", "site-packages-path"];

pub(crate) struct Pyrefly {
    directory: PathBuf,
    settings: Option<Table>,
    baseline: Option<String>,
    excluded: GlobSet,
}

impl Pyrefly {
    pub(crate) fn new(files: ConfigFiles) -> Result<Self> {
        let settings = match Self::find_settings_name(files) {
            PYPROJECT => files.read_tool_table("pyrefly")?,
            name => files.parse_toml(name)?,
        };
        // Older releases spelled the keys with underscores.
        let normalize_key = |(key, value): (String, _)| (key.replace('_', "-"), value);
        let settings: Option<Table> =
            settings.map(|table| table.into_iter().map(normalize_key).collect());
        let baseline_path =
            iter_strings(settings.as_ref().and_then(|table| table.get("baseline"))).next();
        let baseline = baseline_path.and_then(|path| files.get_text(path)).map(str::to_owned);
        let directory = files.directory.to_owned();
        let pyrefly = Self { directory, settings, baseline, excluded: GlobSet::default() };
        let excluded = pyrefly.resolve_paths(&["project-excludes", "extend-project-excludes"]);
        Ok(Self { excluded: compile_globs(excluded), ..pyrefly })
    }

    pub(super) fn find_settings_name(files: ConfigFiles) -> &'static str {
        let mut names = ["pyrefly.toml", ".pyrefly.toml"].into_iter();
        names.find(|name| files.get_text(name).is_some()).unwrap_or(PYPROJECT)
    }

    pub(super) fn get_setting(&self, key: &str) -> Option<&Value> {
        self.settings.as_ref()?.get(key)
    }

    fn resolve_paths(&self, keys: &[&str]) -> Vec<PathBuf> {
        keys.iter().flat_map(|key| resolve_paths(&self.directory, self.get_setting(key))).collect()
    }

    /// The directories with third-party code that are not the interpreter's.
    fn list_site_packages(&self) -> Vec<PathBuf> {
        match SITE_PACKAGES_KEYS.iter().any(|key| self.get_setting(key).is_some()) {
            true => self.resolve_paths(SITE_PACKAGES_KEYS),
            false => vec![self.directory.join("typings")],
        }
    }
}

impl CheckerAdapter for Pyrefly {
    fn get_program_names(&self) -> &'static [&'static str] {
        &["pyrefly"]
    }

    fn is_configured(&self) -> bool {
        self.settings.is_some()
    }

    fn list_includes(&self, _: &[PathBuf]) -> Vec<Vec<PathBuf>> {
        resolve_includes(&self.directory, self.get_setting("project-includes"))
    }

    /// pyrefly never checks a hidden file, and fails if it is asked to.
    fn is_excluded(&self, path: &Path, _: &Path) -> bool {
        self.excluded.is_match(path)
            || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    }

    fn list_search_directories(&self) -> Vec<PathBuf> {
        [self.resolve_paths(&["search-path"]), self.list_site_packages()].concat()
    }

    fn get_environment_path(&self) -> Option<PathBuf> {
        self.resolve_paths(&["python-interpreter", "python-interpreter-path"]).pop()
    }

    fn needs_all_files(&self) -> bool {
        self.get_setting("enable-fallback-search-path") == Some(&Value::Bool(true))
    }

    fn prepare_invocation(&mut self, job: &CheckerJob) -> Result<Invocation> {
        let project_settings = self.settings.clone().unwrap_or_default();
        let filter_table =
            |table| filter_allowed_keys(table, ALLOWED_SETTINGS, |key| key.replace('_', "-"));
        let mut settings = filter_table(&project_settings);
        let mut set_key = |key: &str, value| settings.insert(key.into(), value);
        set_key(
            "sub-config",
            json!(iter_tables(project_settings.get("sub-config")).map(filter_table).collect_vec()),
        );
        set_key("project-includes", job.list_paths().map(|path| globset::escape(&path)).collect());
        set_key("search-path", json!(job.build_search_path(self.resolve_paths(&["search-path"]))));
        // An included file that one of these rules excludes would be an error.
        set_key("use-ignore-files", json!(false));
        set_key("disable-project-excludes-heuristics", json!(true));
        let directories = self.list_site_packages().into_iter();
        let mut site_packages =
            directories.flat_map(|directory| job.locate_directory(&directory)).collect_vec();
        if let Some(interpreter) = job.interpreter {
            set_key("python-interpreter-path", json!(interpreter));
        } else {
            set_key("skip-interpreter-query", json!(true));
            site_packages.extend_from_slice(&job.environment.site_packages);
        }
        set_key("site-package-path", json!(site_packages));
        let typeshed = self.resolve_paths(&["typeshed-path"]).pop();
        if let Some(directory) = typeshed.and_then(|directory| job.locate_original(&directory)) {
            set_key("typeshed-path", json!(directory));
        }
        if self.baseline.is_some() {
            set_key("baseline", json!(BASELINE_FILE_NAME));
        }
        if let Some(minor) = job.environment.version {
            settings.entry("python-version").or_insert(json!(format!("3.{minor}")));
        }
        job.write_file("pyrefly.toml", &toml::to_string(&settings)?)?;
        let flags = ["check", "--config", "pyrefly.toml", "--output-format", "json"];
        let (arguments, baseline) = (flags.map(Into::into).into(), self.baseline.clone());
        let note = project_settings.contains_key("build-system").then(|| {
            "pyrefly ran without the project's `build-system`, which can change its diagnostics"
                .into()
        });
        Ok(Invocation { arguments, baseline, notes: Vec::from_iter(note), ..Invocation::default() })
    }

    fn parse_output(&self, output: &Output) -> Result<ParsedOutput> {
        let JsonOutput { errors } = output.parse_json()?;
        let mut parsed = ParsedOutput::default();
        let min_severity = self.get_setting("min-severity");
        let fails_on_warnings = min_severity.is_some_and(|min_severity| min_severity != "error");
        for entry in errors {
            let JsonDiagnostic { path, name: code, concise_description: message, .. } = entry;
            if matches!(code.as_str(), "missing-import" | "import-error") {
                parsed.unresolved.add_quoted_module(&message);
            } else if code == "internal-error" {
                parsed.abort_reason = Some(format!("{path}: {message}"));
            }
            if entry.severity.is_some_and(|severity| severity != "error") && !fails_on_warnings {
                continue;
            }
            let [start, end] = [(entry.line, entry.column), (entry.stop_line, entry.stop_column)]
                .map(|(line, column)| Position {
                    line: line.saturating_sub(1),
                    column: Some(column.saturating_sub(1)),
                });
            parsed.errors.push(RawDiagnostic { path, start, end, code, message });
        }
        Ok(parsed)
    }

    fn get_column_unit(&self) -> ColumnUnit {
        ColumnUnit::Characters
    }
}

#[derive(Deserialize)]
struct JsonOutput {
    errors: Vec<JsonDiagnostic>,
}

#[derive(Deserialize)]
struct JsonDiagnostic {
    path: String,
    line: usize,
    column: usize,
    stop_line: usize,
    stop_column: usize,
    name: String,
    severity: Option<String>,
    concise_description: String,
}

//! mypy's settings, arguments and output.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};

use super::annotation_rules::is_enabled;
use super::modules::ModuleNames;
use super::process::Output;
use super::project_copy::{CACHE_DIRECTORY, ColumnUnit, Position};
use super::pruning::BodyChecking;
use super::settings::{ConfigFiles, Table, filter_allowed_keys, iter_strings, iter_tables};
use super::{CheckerAdapter, CheckerJob, Invocation, ParsedOutput, RawDiagnostic};
use hintsmith_python::project::{PYPROJECT, parse_ini, resolve_path};
use hintsmith_python::static_regex;
use hintsmith_system::paths::PathExt;

/// The settings that affect diagnostics, and neither run nor write anything.
const ALLOWED_SETTINGS: &[&str] = &[
    "allow_*",
    "always_false",
    "always_true",
    "check_unreachable",
    "check_untyped_defs",
    "custom_typing_module",
    "deprecated_calls_exclude",
    "disable_*",
    "disallow_*",
    "enable_error_code",
    "enable_incomplete_feature",
    "extra_checks",
    "follow_*",
    "ignore_errors",
    "ignore_missing_imports",
    "implicit_*",
    "local_partial_types",
    "module",
    "native_parser",
    "old_type_inference",
    "platform",
    "pos_only_special_methods",
    "python_version",
    "report_deprecated_as_note",
    "site_packages",
    "strict*",
    "untyped_calls_exclude",
    "warn_*",
];
const FLAGS: &[&str] = &[
    "--error-summary",
    "--hide-error-context",
    "--namespace-packages",
    "--no-color-output",
    "--no-pretty",
    "--show-column-numbers",
    "--show-error-codes",
    "--show-error-end",
    "--soft-error-limit=-1",
];
const SEARCH_DIRECTORIES_VARIABLE: &str = "HINTSMITH_MYPY_SEARCH_DIRECTORIES";

static_regex! {
    ERROR =
        r"^(.+?\.pyi?)(?::(\d+))?(?::(\d+))?(?::(\d+):(\d+))?: error: (.*?)(?:  \[([a-z-]+)\])?$";
    STUB_HINT = r#": note: Hint: ".* pip install ([^" ]+)""#;
}

#[derive(Default)]
pub(crate) struct Mypy {
    directory: PathBuf,
    /// The name and text of the file that has the settings.
    pub(super) source: Option<(&'static str, String)>,
    /// As in `pyproject.toml`.
    pub(super) settings: Table,
    excluded: Vec<Regex>,
}

impl Mypy {
    pub(crate) fn new(files: ConfigFiles) -> Result<Self> {
        let directory = files.directory.to_owned();
        for name in ["mypy.ini", ".mypy.ini", PYPROJECT, "setup.cfg"] {
            let Some(text) = files.get_text(name) else { continue };
            let read_ini =
                || parse_ini_settings(text).map_err(|error| files.create_syntax_error(name, error));
            let settings = match name {
                PYPROJECT => files.read_tool_table("mypy")?,
                "setup.cfg" if !text.contains("mypy") => None,
                "setup.cfg" => read_ini()?,
                // mypy uses its own files even if they are empty.
                _ => Some(read_ini()?.unwrap_or_default()),
            };
            if let Some(settings) = settings {
                // A pattern in Python-only regex syntax excludes nothing, which is safe.
                let patterns = iter_strings(settings.get("exclude")).map(str::trim);
                let excluded =
                    patterns.filter(|pattern| !pattern.is_empty()).flat_map(Regex::new).collect();
                let source = Some((name, text.to_owned()));
                return Ok(Self { directory, source, settings, excluded });
            }
        }
        Ok(Self { directory, ..Self::default() })
    }

    fn resolve_paths(&self, key: &str, separators: &[char]) -> Vec<PathBuf> {
        let paths = self.get_list(key, separators).into_iter();
        paths.filter_map(|path| self.expand_path(path)).collect()
    }

    fn expand_path(&self, path: &str) -> Option<PathBuf> {
        let path =
            path.replace("${MYPY_CONFIG_FILE_DIR}", ".").replace("$MYPY_CONFIG_FILE_DIR", ".");
        resolve_path(&self.directory, &path)
    }

    /// The values of `follow_imports`, for the project and for single modules.
    fn iter_follow_modes(&self) -> impl Iterator<Item = &str> {
        let overrides = iter_tables(self.settings.get("overrides"));
        let global_mode = iter_strings(self.settings.get("follow_imports")).next();
        (overrides.flat_map(|section| iter_strings(section.get("follow_imports"))))
            .chain([global_mode.unwrap_or("normal")])
    }

    /// The value of `check_untyped_defs` for the project, and then in each override.
    fn iter_check_untyped_values(&self) -> impl Iterator<Item = Option<bool>> {
        let overrides = iter_tables(self.settings.get("overrides"));
        [&self.settings].into_iter().chain(overrides).map(|section| {
            let get_flag = |key| section.get(key).map(is_enabled);
            get_flag("check_untyped_defs")
                .or(get_flag("no_check_untyped_defs").map(|is_skipped| !is_skipped))
                .or(get_flag("strict"))
        })
    }

    fn get_list(&self, key: &str, separators: &[char]) -> Vec<&str> {
        let parts = iter_strings(self.settings.get(key)).flat_map(|text| text.split(separators));
        parts.map(str::trim).filter(|part| !part.is_empty()).collect()
    }

    fn serialize_allowed_settings(&self, version: Option<u8>) -> Result<String> {
        let filter_table = |table| {
            filter_allowed_keys(table, ALLOWED_SETTINGS, |key| key.trim_start_matches("no_").into())
        };
        let mut settings = filter_table(&self.settings);
        let overrides = iter_tables(self.settings.get("overrides")).map(filter_table).collect_vec();
        settings.insert("overrides".into(), json!(overrides));
        if let Some(minor) = version {
            settings.entry("python_version").or_insert(json!(format!("3.{minor}")));
        }
        Ok(toml::to_string(&json!({"tool": {"mypy": settings}}))?)
    }
}

impl CheckerAdapter for Mypy {
    fn get_program_names(&self) -> &'static [&'static str] {
        &["mypy"]
    }

    fn is_configured(&self) -> bool {
        self.source.is_some()
    }

    fn list_includes(&self, import_roots: &[PathBuf]) -> Vec<Vec<PathBuf>> {
        let roots =
            [std::slice::from_ref(&self.directory), &*self.list_search_directories(), import_roots];
        let roots = roots.concat();
        let locate_module = |name: &str, suffixes: [&str; 2]| {
            let paths = suffixes.map(|suffix| name.replace('.', "/") + suffix);
            roots.iter().cartesian_product(paths).map(|(root, path)| root.join(path)).collect()
        };
        let [files, packages, modules] =
            ["files", "packages", "modules"].map(|key| self.get_list(key, &[',']).into_iter());
        (files.map(|path| Vec::from_iter(self.expand_path(path))))
            .chain(packages.map(|name| locate_module(name, [".py", ""])))
            .chain(modules.map(|name| locate_module(name, [".py", "/__init__.py"])))
            .collect()
    }

    /// mypy tests each entry that it finds in a directory, and so never `included` itself.
    fn is_excluded(&self, path: &Path, included: &Path) -> bool {
        path.ancestors().take_while(|entry| *entry != included).any(|entry| {
            let relative = entry.strip_prefix(&self.directory).unwrap_or(entry).to_slash_string();
            let text = format!("{relative}{}", if entry == path { "" } else { "/" });
            self.excluded.iter().any(|pattern| pattern.is_match(&text))
        })
    }

    fn checks_imported_files(&self) -> bool {
        self.iter_follow_modes().any(|mode| mode == "normal")
    }

    fn list_search_directories(&self) -> Vec<PathBuf> {
        self.resolve_paths("mypy_path", &[',', ':'])
    }

    fn get_environment_path(&self) -> Option<PathBuf> {
        self.resolve_paths("python_executable", &[]).pop()
    }

    /// With these values, a module that is not on the command line is `Any`.
    fn needs_all_files(&self) -> bool {
        self.iter_follow_modes().any(|mode| matches!(mode, "skip" | "error"))
    }

    fn prepare_invocation(&mut self, job: &CheckerJob) -> Result<Invocation> {
        let (is_trusted, mut invocation) = (job.program.is_trusted, Invocation::default());
        let (name, settings) = match &self.source {
            Some((name, text)) if is_trusted => (*name, text.clone()),
            _ => (PYPROJECT, self.serialize_allowed_settings(job.environment.version)?),
        };
        job.write_file(name, &settings)?;
        let plugins = self.get_list("plugins", &[',']).join(", ");
        if !is_trusted && !plugins.is_empty() {
            let advice =
                if job.environment.is_search_path { "" } else { "; --trust-project loads them" };
            invocation.notes.push(format!(
                "mypy ran without the project's plugins ({plugins}), which can change its diagnostics{advice}"
            ));
        }

        let modules = ModuleNames::new(job, &self.list_search_directories());
        // mypy finds a stub by the name of its source.
        let paths = job.files.iter().map(|&file| job.project[file].path.trim_end_matches('i'));
        let sources = paths.filter_map(|path| job.project.find_file(path));
        let names = sources.filter_map(|file| modules.get_name(file)).unique();
        let input_directory = job.project_copy.create_directory("input", job.directory)?;
        let list_path = input_directory.join("modules");
        fs::write(&list_path, names.map(|name| format!("--module={name}")).join("\n"))?;
        // mypy exits if a site-packages directory is also in `MYPYPATH`.
        let site_packages = &job.environment.site_packages;
        let roots = (modules.roots.iter().flat_map(|root| job.locate_directory(root)))
            .filter(|root| !site_packages.iter().any(|directory| root.starts_with(directory)));
        invocation.variables.push(("MYPYPATH", env::join_paths(roots)?));

        invocation.arguments.extend(FLAGS.iter().chain(&["--config-file", name]).map(Into::into));
        pass_site_packages(job, &mut invocation)?;
        let typeshed = self.resolve_paths("custom_typeshed_dir", &[]).pop();
        if let Some(directory) = typeshed.and_then(|directory| job.locate_original(&directory)) {
            invocation.arguments.extend(["--custom-typeshed-dir".into(), directory.into()]);
        }
        invocation.arguments.extend([
            "--cache-dir".into(),
            job.project_copy.create_directory(CACHE_DIRECTORY, job.directory)?.into(),
            format!("@{}", list_path.display()).into(),
        ]);
        Ok(invocation)
    }

    fn parse_output(&self, output: &Output) -> Result<ParsedOutput> {
        let mut parsed = ParsedOutput::default();
        // A blocking error can be on either stream.
        let iter_lines = || output.stdout.lines().chain(output.stderr.lines());
        for line in iter_lines() {
            parsed.unresolved.stubs.extend(STUB_HINT.captures(line).map(|hint| hint[1].to_owned()));
            let Some(captures) = ERROR.captures(line) else { continue };
            let parse_number = |group| captures.get(group)?.as_str().parse::<usize>().ok();
            let parse_index = |group| parse_number(group).map(|number| number.saturating_sub(1));
            let start = Position { line: parse_index(2).unwrap_or(0), column: parse_index(3) };
            let error = RawDiagnostic {
                path: captures[1].to_owned(),
                start,
                end: parse_index(4)
                    .map_or(start, |line| Position { line, column: parse_number(5) }),
                code: captures.get(7).map_or("misc", |code| code.as_str()).to_owned(),
                message: captures[6].to_owned(),
            };
            if error.code == "import-not-found" {
                parsed.unresolved.add_quoted_module(&error.message);
            }
            parsed.errors.push(error);
        }
        let summary =
            iter_lines().rfind(|line| line.starts_with("Found ") || line.starts_with("Success:"));
        match summary {
            Some(summary) if summary.contains("errors prevented further checking") => {
                let first = iter_lines().find(|line| line.contains("error: "));
                parsed.abort_reason = Some(first.unwrap_or(summary).to_owned());
            }
            Some(summary) if output.has_finished() => {
                // Errors that mypy counted but `ERROR` did not match must not count as success.
                let error_count = summary.split(' ').nth(1).and_then(|count| count.parse().ok());
                if parsed.errors.is_empty() && error_count.is_some_and(|count: usize| count > 0) {
                    return Err(output.to_error());
                }
            }
            _ => return Err(output.to_error()),
        }
        Ok(parsed)
    }

    fn get_column_unit(&self) -> ColumnUnit {
        ColumnUnit::Bytes
    }

    fn get_body_checking(&self, is_trusted: bool) -> Option<BodyChecking> {
        let checks_all = self.iter_check_untyped_values().any(|value| value == Some(true));
        let checking = if checks_all { BodyChecking::All } else { BodyChecking::Annotated };
        (!is_trusted || self.get_list("plugins", &[',']).is_empty()).then_some(checking)
    }

    fn has_cache(&self) -> bool {
        true
    }

    fn get_preload_code(&self) -> Option<&'static str> {
        Some("try: import mypy.main\nexcept ImportError: pass")
    }

    fn get_check_untyped_comment(&self) -> Option<&'static str> {
        let mut values = self.iter_check_untyped_values();
        let checks_all = values.next() == Some(Some(true)) && !values.contains(&Some(false));
        (!checks_all).then_some("# mypy: check-untyped-defs")
    }
}

/// mypy treats packages as installed only if an interpreter reports their directories.
fn pass_site_packages(job: &CheckerJob, invocation: &mut Invocation) -> Result<()> {
    let site_packages = &job.environment.site_packages;
    let search_directories = format!("({0}, {0})", json!(site_packages));
    if let Some(interpreter) = job.interpreter {
        invocation.arguments.extend(["--python-executable".into(), interpreter.into()]);
    } else if site_packages.is_empty() {
        invocation.arguments.push("--no-site-packages".into());
    } else if job.program.is_isolated() {
        // mypy queries its own interpreter in-process.
        invocation.prelude = format!(
            "import mypy.pyinfo\n\
             mypy.pyinfo.getsearchdirs = lambda: {search_directories}\n\
             sys.argv += ['--python-executable', sys.executable]"
        );
    } else {
        invocation.variables.push((SEARCH_DIRECTORIES_VARIABLE, search_directories.into()));
        invocation.arguments.extend(["--python-executable".into(), env::current_exe()?.into()]);
    }
    Ok(())
}

/// The text to print, if mypy has started this program as its `--python-executable`.
pub fn get_interpreter_query_response() -> Option<String> {
    let is_query = env::args_os().last()? == "getsearchdirs";
    env::var(SEARCH_DIRECTORIES_VARIABLE).ok().filter(|_| is_query)
}

fn parse_ini_settings(text: &str) -> Result<Option<Table>, ini::ParseError> {
    let ini = parse_ini(text)?;
    let to_table = |section: &ini::Properties| -> Table {
        section.iter().map(|(key, value)| (key.to_lowercase(), json!(value))).collect()
    };
    let mut overrides: Vec<Table> = Vec::new();
    for (name, section) in &ini {
        let patterns = name.and_then(|name| name.strip_prefix("mypy-")).into_iter();
        for module in patterns.flat_map(|list| list.split(',')).map(Value::from) {
            // Here the last section for a pattern wins, while TOML would call it a conflict.
            overrides.retain(|earlier| earlier["module"] != module);
            overrides
                .push(to_table(section).into_iter().chain([("module".into(), module)]).collect());
        }
    }
    let global = ini.section(Some("mypy")).map(to_table);
    let mut settings = global.or_else(|| (!overrides.is_empty()).then(Table::new));
    if let Some(table) = &mut settings {
        table.insert("overrides".into(), json!(overrides));
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_allow_listed_settings_are_forwarded() {
        let text = "[options]\ninstall_requires =\n    # why\n    a>=1\n\n    b\n\
                    [mypy]\nplugins = evil.py\npython_executable = ./evil\nno_implicit_optional: True\n\
                    html_report = /tmp\nexclude = (?x)(\n    ^old/\n    | \\.gen\\.py$\n  )\n\
                    [mypy-a.*,b]\nignore_errors = True\ncache_dir = /tmp\n";
        let read_file = |path: &Path| path.ends_with("setup.cfg").then(|| text.to_owned());
        let all =
            &hintsmith_python::project::CheckerFiles::read_files(Path::new(""), [], read_file);
        let mypy = Mypy::new(ConfigFiles { all, directory: Path::new("") }).unwrap();
        let forwarded: Value =
            toml::from_str(&mypy.serialize_allowed_settings(Some(11)).unwrap()).unwrap();
        let overrides =
            ["a.*", "b"].map(|module| json!({"module": module, "ignore_errors": "True"}));
        let expected = json!({"no_implicit_optional": "True", "python_version": "3.11", "overrides": overrides});
        assert_eq!(forwarded["tool"]["mypy"], expected);
        let excluded = ["old/a.py", "a.gen.py", "a.py"]
            .map(|path| mypy.is_excluded(Path::new(path), Path::new("")));
        assert_eq!(excluded, [true, true, false]);
    }
}

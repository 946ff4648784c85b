//! The settings, arguments and output of pyright, and of its fork basedpyright.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use globset::GlobSet;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::job::has_wildcard;
use super::process::Output;
use super::project_copy::{ColumnUnit, Position};
use super::settings::{
    ConfigFiles, Table, compile_globs, filter_allowed_keys, iter_strings, iter_tables,
    resolve_includes, resolve_paths,
};
use super::{
    BASELINE_FILE_NAME, CheckerAdapter, CheckerJob, Invocation, ParsedOutput, RawDiagnostic,
};
use hintsmith_python::project::{DEFAULT_BASELINE_PATH, PYPROJECT, resolve_path};

/// The settings that affect diagnostics, and name neither a program nor a path.
const ALLOWED_SETTINGS: &[&str] = &[
    "allowedUntypedLibraries",
    "analyzeUnannotatedFunctions",
    "defineConstant",
    "deprecateTypingAliases",
    "disableBytesTypePromotions",
    "enable*",
    "pythonPlatform",
    "pythonVersion",
    "report*",
    "strict*",
    "typeCheckingMode",
    "useLibraryCodeForTypes",
];
const MAX_EXTENDS_DEPTH: usize = 8;

/// The settings of one file. Its paths are relative to `directory`.
struct Layer {
    path: PathBuf,
    directory: PathBuf,
    settings: Table,
}

#[derive(Default)]
pub(crate) struct Pyright {
    /// Each extends the next.
    layers: Vec<Layer>,
    /// A value of `extends` that cannot be followed.
    missing_base: Option<String>,
    baseline: Option<String>,
    is_basedpyright: bool,
    excluded: GlobSet,
    fails_on_warnings: bool,
}

impl Pyright {
    pub(crate) fn new(files: ConfigFiles) -> Result<Self> {
        let is_basedpyright =
            files.read_tool_table("basedpyright").is_ok_and(|settings| settings.is_some());
        let mut pyright = Self { is_basedpyright, ..Self::default() };
        let (name, mut next) = match read_json_settings(files, "pyrightconfig.json")? {
            None => (PYPROJECT, read_toml_settings(files, PYPROJECT)?),
            settings => ("pyrightconfig.json", settings),
        };
        let mut path = files.directory.join(name);
        let mut directory = files.directory.to_owned();
        while let Some(settings) = next.take() {
            let base_name = iter_strings(settings.get("extends")).next().map(str::to_owned);
            pyright.layers.push(Layer { path, directory: directory.clone(), settings });
            let Some(name) = base_name else { break };
            let read_file =
                if name.ends_with(".toml") { read_toml_settings } else { read_json_settings };
            next = read_file(ConfigFiles { all: files.all, directory: &directory }, &name)?
                .filter(|_| pyright.layers.len() <= MAX_EXTENDS_DEPTH);
            path = resolve_path(&directory, &name).unwrap_or_default();
            directory = resolve_path(&directory, &format!("{name}/..")).unwrap_or_default();
            pyright.missing_base = next.is_none().then_some(name);
        }
        pyright.excluded =
            compile_globs(["exclude", "ignore"].map(|key| pyright.resolve_paths(key)).concat());
        let baseline_path = pyright.resolve_paths("baselineFile").pop();
        let baseline_path = baseline_path.unwrap_or(files.directory.join(DEFAULT_BASELINE_PATH));
        pyright.baseline = files.all.get_texts().get(&baseline_path).cloned();
        Ok(pyright)
    }

    fn find_layer(&self, key: &str) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.settings.contains_key(key))
    }

    /// The file that sets `key`, or else the outermost one.
    pub(super) fn find_settings_path(&self, key: &str) -> Option<&Path> {
        Some(&self.find_layer(key).or(self.layers.first())?.path)
    }

    pub(super) fn get_setting(&self, key: &str) -> Option<&Value> {
        self.find_layer(key)?.settings.get(key)
    }

    pub(super) fn resolve_paths(&self, key: &str) -> Vec<PathBuf> {
        let layer = self.find_layer(key);
        layer
            .map_or_else(Vec::new, |layer| resolve_paths(&layer.directory, layer.settings.get(key)))
    }

    /// What the outermost file gets besides the project's own settings.
    fn create_job_settings(&self, job: &CheckerJob) -> Table {
        let mut settings = Table::new();
        let mut set_key = |key: &str, value| settings.insert(key.into(), value);
        set_key("include", job.list_paths().collect());
        set_key("extraPaths", json!(job.build_search_path(self.resolve_paths("extraPaths"))));
        let stub_paths = ["stubPath", "typingsPath"].into_iter();
        let stub_path = stub_paths.flat_map(|key| self.resolve_paths(key)).next();
        let stub_path = stub_path.unwrap_or(job.directory.join("typings"));
        if let Some(directory) = job.locate_directory(&stub_path).pop() {
            set_key("stubPath", json!(directory));
        }
        let typeshed = self.resolve_paths("typeshedPath").pop();
        if let Some(directory) = typeshed.and_then(|directory| job.locate_original(&directory)) {
            set_key("typeshedPath", json!(directory));
        }
        if let (None, Some(minor)) = (self.get_setting("pythonVersion"), job.environment.version) {
            set_key("pythonVersion", json!(format!("3.{minor}")));
        }
        settings
    }
}

impl CheckerAdapter for Pyright {
    fn get_program_names(&self) -> &'static [&'static str] {
        if self.is_basedpyright { &["basedpyright"] } else { &["pyright", "basedpyright"] }
    }

    fn is_configured(&self) -> bool {
        !self.layers.is_empty()
    }

    fn list_includes(&self, _: &[PathBuf]) -> Vec<Vec<PathBuf>> {
        self.find_layer("include").map_or_else(Vec::new, |Layer { directory, settings, .. }| {
            resolve_includes(directory, settings.get("include"))
        })
    }

    fn is_excluded(&self, path: &Path, _: &Path) -> bool {
        self.excluded.is_match(path)
    }

    fn list_search_directories(&self) -> Vec<PathBuf> {
        let mut directories = self.resolve_paths("extraPaths");
        if let Some(Layer { directory, settings, .. }) = self.find_layer("executionEnvironments") {
            let environments = iter_tables(settings.get("executionEnvironments"));
            let values =
                environments.flat_map(|table| [table.get("root"), table.get("extraPaths")]);
            directories.extend(values.flat_map(|value| resolve_paths(directory, value)));
        }
        directories
    }

    fn get_environment_path(&self) -> Option<PathBuf> {
        resolve_path(&self.resolve_paths("venvPath").pop()?, self.get_setting("venv")?.as_str()?)
    }

    fn needs_all_files(&self) -> bool {
        self.list_search_directories().iter().any(|directory| has_wildcard(directory))
    }

    fn prepare_invocation(&mut self, job: &CheckerJob) -> Result<Invocation> {
        if let Some(name) = &self.missing_base {
            bail!(
                "pyright's settings extend {name}, which is not in the repository, \
                 or is more than {MAX_EXTENDS_DEPTH} levels deep"
            );
        }
        let is_basedpyright = job.program.name == "basedpyright";
        let mode = self.get_setting("typeCheckingMode").and_then(Value::as_str);
        let is_strict_mode = matches!(mode, None | Some("recommended" | "all"));
        let fails_on_warnings = self.get_setting("failOnWarnings").and_then(Value::as_bool);
        self.fails_on_warnings = is_basedpyright && fails_on_warnings.unwrap_or(is_strict_mode);

        let mut settings = self.create_job_settings(job);
        let interpreter = match job.interpreter {
            Some(interpreter) => interpreter.to_owned(),
            None => create_environment(job, &mut settings)?,
        };
        let baseline = self.baseline.clone().filter(|_| is_basedpyright);
        if baseline.is_some() {
            settings.insert("baselineFile".into(), json!(BASELINE_FILE_NAME));
        }
        // The files stay separate, as pyright merges some settings and resets others.
        let mut base_name = None;
        let mut outermost = Table::new();
        for (depth, layer) in self.layers.iter().enumerate().rev() {
            outermost = filter_settings(&layer.settings, &layer.directory, job);
            outermost.extend(base_name.map(|name| ("extends".to_owned(), json!(name))));
            let name = format!("hintsmith-base-{depth}.json");
            if depth > 0 {
                job.write_file(&name, &json!(outermost).to_string())?;
            }
            base_name = Some(name);
        }
        outermost.extend(settings);
        job.write_file("pyrightconfig.json", &json!(outermost).to_string())?;

        let flags = ["--outputjson", "--project", "pyrightconfig.json", "--pythonpath"];
        let arguments = flags.into_iter().map(Into::into).chain([interpreter.into()]).collect();
        Ok(Invocation { arguments, baseline, ..Invocation::default() })
    }

    fn parse_output(&self, output: &Output) -> Result<ParsedOutput> {
        let JsonOutput { general_diagnostics } = output.parse_json()?;
        let mut parsed = ParsedOutput::default();
        for JsonDiagnostic { file, severity, message, range, rule } in general_diagnostics {
            let message = message.lines().next().unwrap_or_default().to_owned();
            if matches!(rule.as_str(), "reportMissingImports" | "reportMissingModuleSource") {
                parsed.unresolved.add_quoted_module(&message);
            }
            if severity == "error" || (severity == "warning" && self.fails_on_warnings) {
                let [start, end] = [range.start, range.end]
                    .map(|Point { line, character }| Position { line, column: Some(character) });
                let code = rule.to_lowercase();
                parsed.errors.push(RawDiagnostic { path: file, start, end, code, message });
            }
        }
        Ok(parsed)
    }

    fn get_column_unit(&self) -> ColumnUnit {
        ColumnUnit::Utf16
    }
}

/// The top level of a file in `directory`, or one of its execution environments, rewritten for a
/// file in the job's directory.
fn filter_settings(table: &Table, directory: &Path, job: &CheckerJob) -> Table {
    let mut settings = filter_allowed_keys(table, ALLOWED_SETTINGS, str::to_owned);
    let repository_root: PathBuf = job.directory.iter().map(|_| "..").collect();
    let rebase_paths = |key| {
        let paths = resolve_paths(directory, table.get(key)).into_iter();
        paths.map(|path| Path::new(".").join(&repository_root).join(path)).collect_vec()
    };
    for key in ["ignore", "strict"].into_iter().filter(|&key| table.contains_key(key)) {
        settings.insert(key.into(), json!(rebase_paths(key)));
    }
    settings.extend(rebase_paths("root").pop().map(|path| ("root".to_owned(), json!(path))));
    // An execution environment without `extraPaths` inherits those of the top level.
    if let Some(paths) = table.get("extraPaths") {
        let search_path = job.build_search_path(resolve_paths(directory, Some(paths)));
        settings.insert("extraPaths".into(), json!(search_path));
    }
    if let Some(environments) = table.get("executionEnvironments") {
        let environments =
            iter_tables(Some(environments)).map(|table| filter_settings(table, directory, job));
        let environments = environments.filter(|table| table.contains_key("root")).collect_vec();
        settings.insert("executionEnvironments".into(), json!(environments));
    }
    settings
}

/// Makes `settings` name a virtual environment whose only file lists the dependencies' directories,
/// which pyright then treats as installed. Returns an interpreter that does not exist, so that
/// pyright starts none from `PATH`.
fn create_environment(job: &CheckerJob, settings: &mut Table) -> Result<PathBuf> {
    let parent = job.project_copy.create_directory("input", job.directory)?;
    let site_packages = parent.join("environment/lib/site-packages");
    fs::create_dir_all(&site_packages)?;
    let mut lines = job.environment.site_packages.iter().map(|directory| directory.display());
    fs::write(site_packages.join("dependencies.pth"), lines.join("\n"))?;
    settings.insert("venvPath".into(), json!(parent));
    settings.insert("venv".into(), json!("environment"));
    Ok(parent.join("environment/bin/python"))
}

fn read_json_settings(files: ConfigFiles, name: &str) -> Result<Option<Table>> {
    let Some(text) = files.get_text(name) else { return Ok(None) };
    let settings: Option<Table> = jsonc_parser::parse_to_serde_value(text, &Default::default())
        .map_err(|error| files.create_syntax_error(name, error))?;
    Ok(Some(settings.unwrap_or_default()))
}

fn read_toml_settings(files: ConfigFiles, name: &str) -> Result<Option<Table>> {
    Ok(files
        .read_tool_table_in(name, "basedpyright")?
        .or(files.read_tool_table_in(name, "pyright")?))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonOutput {
    general_diagnostics: Vec<JsonDiagnostic>,
}

#[derive(Deserialize)]
struct JsonDiagnostic {
    file: String,
    severity: String,
    message: String,
    #[serde(default)]
    range: Span,
    #[serde(default)]
    rule: String,
}

#[derive(Default, Deserialize)]
struct Span {
    start: Point,
    end: Point,
}

#[derive(Default, Deserialize)]
struct Point {
    line: usize,
    character: usize,
}

//! Runs each case in `tests/specs/*.md` as a test. `tests/README.md` describes the format.

mod case;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs};

use anyhow::{Result, ensure};
use itertools::Itertools;
use libtest_mimic::{Arguments, Trial};
use regex::Regex;
use similar::TextDiff;

use case::{Case, parse_cases};
use hintsmith_system::paths::PathExt;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SPECS_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/specs");
/// The address in the default `repr` of an object, which differs between processes.
static ADDRESS_PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" at 0x\w+").unwrap());

/// For each Markdown file, the code blocks to replace.
type Updates = BTreeMap<PathBuf, Vec<(Range<usize>, String)>>;

struct Runner {
    python: PathBuf,
    /// `None` unless `HINTSMITH_UPDATE_SPECS` is set.
    updates: Option<Mutex<Updates>>,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::from_args();
    let updates = env::var_os("HINTSMITH_UPDATE_SPECS").map(|_| Mutex::default());
    let runner = Arc::new(Runner { python: find_python()?, updates });
    // SAFETY: no thread has been started yet.
    unsafe {
        // Variables such as `VIRTUAL_ENV` and `HINTSMITH_LLM_URL` would change the results.
        env::vars_os()
            .filter(|(name, _)| name != "PATH")
            .for_each(|(name, _)| env::remove_var(name));
        // The cases already run in parallel.
        env::set_var("RAYON_NUM_THREADS", "1");
    }
    let mut trials = Vec::new();
    for path in fs::read_dir(SPECS_DIRECTORY)?.map(|entry| entry.unwrap().path()).sorted() {
        if path.extension().is_some_and(|extension| extension == "md") {
            for case in parse_cases(&fs::read_to_string(&path)?) {
                let name = format!("{}: {}", path.file_name().unwrap().display(), case.title);
                let (runner, path) = (runner.clone(), path.clone());
                trials.push(Trial::test(name, move || {
                    runner.run_case(&case, &path).map_err(|error| format!("{error:#}").into())
                }));
            }
        }
    }
    let conclusion = libtest_mimic::run(&arguments, trials);
    if let Some(updates) = &runner.updates {
        apply_updates(&updates.lock().unwrap())?;
    }
    Ok(conclusion.exit_code())
}

/// The interpreter itself: a shim such as pyenv's takes several times as long to start.
fn find_python() -> Result<PathBuf> {
    let script = "import sys; print(sys.executable, end='')";
    let output = Command::new("python3").args(["-S", "-c", script]).output()?;
    ensure!(output.status.success(), "cannot run python3: {output:?}");
    Ok(String::from_utf8(output.stdout)?.into())
}

fn apply_updates(updates: &Updates) -> Result<()> {
    for (path, blocks) in updates {
        let mut markdown = fs::read_to_string(path)?;
        for (range, block) in blocks.iter().sorted_by_key(|(range, _)| range.start).rev() {
            markdown.replace_range(range.clone(), block);
        }
        fs::write(path, markdown)?;
    }
    Ok(())
}

impl Runner {
    fn run_case(&self, case: &Case, markdown_path: &Path) -> Result<()> {
        ensure!(!case.files.is_empty(), "the case has no files");
        let directory = tempfile::TempDir::with_prefix("hintsmith-spec-")?;
        let root = directory.path().to_real_path()?;
        for file in &case.files {
            let path = root.join(&file.path);
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(path, &file.before)?;
        }
        install_packages(&case.installed_packages, &root)?;
        let output_before = self.import_modules(case, &root)?;

        let mut arguments = vec!["--write", root.to_str().unwrap()];
        arguments.extend(case.options.iter().map(String::as_str));
        let report = hintsmith::cli::run_annotate(&arguments)?;
        hintsmith::cli::write_patch(&root, &report.patch)?;
        let skipped_paths = report.skipped.iter().map(|skipped| &skipped.path);
        ensure!(
            skipped_paths.eq(&case.skipped_paths),
            "expected to skip {:?}, but skipped {:#?}",
            case.skipped_paths,
            report.skipped
        );

        let mut differences = String::new();
        for file in &case.files {
            let actual = fs::read_to_string(root.join(&file.path))?;
            match &self.updates {
                _ if actual == file.after => {}
                Some(updates) => (updates.lock().unwrap().entry(markdown_path.into()).or_default())
                    .push((file.range.clone(), file.format_block(&actual))),
                None => differences += &format_diff(&file.path, &file.after, &actual),
            }
        }
        ensure!(differences.is_empty(), "unexpected annotations:\n{differences}");
        if !report.patch.is_empty() {
            let difference =
                format_diff("stdout", &output_before, &self.import_modules(case, &root)?);
            ensure!(difference.is_empty(), "the annotations change the output:\n{difference}");
        }
        Ok(())
    }

    /// Returns what the modules print. Each gets its own interpreter, since an import cycle can
    /// fail from only one entry point.
    fn import_modules(&self, case: &Case, root: &Path) -> Result<String> {
        let mut stdout = String::new();
        for module in case.files.iter().filter_map(|file| to_module_name(&file.path)) {
            let mut python = Command::new(&self.python);
            python.current_dir(root).env("PYTHONPATH", format!("src:{SPECS_DIRECTORY}/packages"));
            python.args(["-S", "-B", "-c", "import sys; __import__(sys.argv[1])", &module]);
            let output = python.output()?;
            let stderr = String::from_utf8_lossy(&output.stderr);
            ensure!(output.status.success(), "cannot import {module}:\n{stderr}");
            stdout += &ADDRESS_PATTERN.replace_all(str::from_utf8(&output.stdout)?, "");
        }
        Ok(stdout)
    }
}

/// Copies the files or directories `packages` of `specs/packages` into a virtual environment.
fn install_packages(packages: &[String], root: &Path) -> Result<()> {
    if packages.is_empty() {
        return Ok(());
    }
    let site_packages = root.join(".venv/lib/python3.12/site-packages");
    fs::create_dir_all(&site_packages)?;
    fs::write(root.join(".venv/pyvenv.cfg"), "home = /usr/bin\nversion = 3.12.0\n")?;
    let mut copy = Command::new("cp");
    copy.current_dir(Path::new(SPECS_DIRECTORY).join("packages"));
    let status = copy.arg("-R").args(packages).arg(site_packages).status()?;
    ensure!(status.success(), "cannot copy the packages {packages:?}");
    Ok(())
}

/// Returns an empty string if the texts are equal.
fn format_diff(name: &str, expected: &str, actual: &str) -> String {
    TextDiff::from_lines(expected, actual).unified_diff().header(name, "actual").to_string()
}

fn to_module_name(path: &str) -> Option<String> {
    let stem = path.strip_suffix(".py").filter(|stem| !stem.contains('.'))?;
    Some(stem.trim_start_matches("src/").trim_end_matches("/__init__").replace('/', "."))
}

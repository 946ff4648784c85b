//! `hintsmith trace`: runs a command with the recorder in each of its Python processes.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::write::{Action, FileChange, write_changes};
use super::{root, text};
use crate::git::{escape_control_characters, format_count};
use hintsmith_checker::external::TemporaryDirectory;
use hintsmith_engine::run_in_thread_pool;
use hintsmith_infer::trace::{MergedShards, merge_shards};
use hintsmith_python::project::{Project, Settings};
use hintsmith_system::foreground::{propagate_status, run_in_foreground};
use hintsmith_system::paths::PathExt;

const RECORDER_FILES: [(&str, &str); 5] = [
    ("sitecustomize.py", include_str!("trace/recorder/sitecustomize.py")),
    ("_hintsmith_project.py", include_str!("trace/recorder/_hintsmith_project.py")),
    ("_hintsmith_values.py", include_str!("trace/recorder/_hintsmith_values.py")),
    ("_hintsmith_calls.py", include_str!("trace/recorder/_hintsmith_calls.py")),
    ("_hintsmith_hooks.py", include_str!("trace/recorder/_hintsmith_hooks.py")),
];
/// `_hintsmith_project.py` has the same two names.
const FILE_LIST_NAME: &str = "files";
const SHARD_DIRECTORY_NAME: &str = "shards";

#[derive(clap::Args)]
pub(super) struct TraceArgs {
    /// Where to write the trace
    #[arg(long, value_name = "FILE", default_value = "hintsmith-trace.json")]
    out: PathBuf,
    /// A command that runs the project's code, such as `pytest`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub(super) fn run_trace(args: &TraceArgs) -> Result<ExitCode> {
    let describe_error = || format!("cannot write the trace {}", args.out.display());
    // An unwritable path should fail now, not after the tests.
    let output_path = resolve_output_path(&args.out).with_context(describe_error)?;
    let current_directory = root::canonicalize_path(Path::new("."))?;
    let root = root::find_project_root(&current_directory);
    let settings = Settings::load_from_root(root)?;
    let project = run_in_thread_pool(0, || Project::from_root(root, &settings))?;

    let directory = TemporaryDirectory::new()?;
    write_recorder(directory.as_path(), &project).context("cannot write the recorder")?;
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).env("PYTHONPATH", build_python_path(directory.as_path())?);
    let status = run_in_foreground(&mut command)
        .with_context(|| format!("cannot run {}", args.command[0].display()))?;

    let shards = fs::read_dir(directory.as_path().join(SHARD_DIRECTORY_NAME))
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>())
        .context("cannot read the recorder's output")?;
    let MergedShards { trace, shadowed_paths } =
        run_in_thread_pool(0, || merge_shards(&project, &shards))?;
    drop(directory);
    if let Some(path) = shadowed_paths.first() {
        print_warning(&format!(
            "the command imported an installed copy that differs from {path}, so {} not recorded; \
             install the project again, or with `pip install -e .`",
            match shadowed_paths.len() {
                1 => "that file is".into(),
                file_count => format!("{file_count} files are"),
            }
        ));
    }
    if shards.is_empty() {
        print_warning(
            "no trace was written: the command started no CPython 3.9 or later that loads the \
             recorder. It must keep PYTHONPATH, and not pass -I, -E or -S to Python",
        );
    } else if trace.is_empty() {
        let root = root.display();
        print_warning(&format!("no trace was written: no function in {root} returned"));
    } else {
        let function_count = format_count(trace.count_functions(), "function");
        write_trace(&output_path, &trace.into_json()?).with_context(describe_error)?;
        let summary = format!("Wrote the types of {function_count} to {}.", args.out.display());
        writeln!(io::stderr(), "{}", escape_control_characters(&summary)).ok();
    }
    Ok(propagate_status(status))
}

/// The absolute path without symbolic links.
fn resolve_output_path(path: &Path) -> Result<PathBuf> {
    let path = path.to_real_path().or_else(|_| std::path::absolute(path))?;
    ensure!(!path.exists() || path.is_file(), "it is not a regular file");
    tempfile::tempfile_in(path.with_file_name(""))?;
    Ok(path)
}

fn write_recorder(directory: &Path, project: &Project) -> io::Result<()> {
    for (name, text) in RECORDER_FILES {
        fs::write(directory.join(name), text)?;
    }
    let mut file_list = Vec::new();
    for id in project.iter_files() {
        let file = &project[id];
        if !file.is_stub() && file.source.is_ok() {
            let (index, path) = (id.to_index().to_string(), project.root.join(&file.path));
            // On Windows, Python's file names have backslashes.
            let path = PathBuf::from_iter(path.components());
            for field in
                [index.as_bytes(), path.as_os_str().as_encoded_bytes(), file.module.as_bytes()]
            {
                file_list.extend_from_slice(field);
                file_list.push(0);
            }
        }
    }
    fs::write(directory.join(FILE_LIST_NAME), file_list)?;
    fs::create_dir(directory.join(SHARD_DIRECTORY_NAME))
}

fn build_python_path(recorder_directory: &Path) -> Result<OsString> {
    // An empty entry would add the current directory.
    let inherited = env::var_os("PYTHONPATH").filter(|value| !value.is_empty());
    let entries = inherited.iter().flat_map(env::split_paths);
    env::join_paths(std::iter::once(recorder_directory.to_owned()).chain(entries))
        .context("the path of the temporary directory cannot be a part of PYTHONPATH")
}

fn write_trace(path: &Path, new_bytes: &[u8]) -> Result<()> {
    let name = path.file_name().and_then(|name| name.to_str()).context("its name is not UTF-8")?;
    let old_bytes = path.exists().then(|| fs::read(path)).transpose()?;
    let action = match &old_bytes {
        Some(old_bytes) => Action::Replace { old_bytes, new_bytes },
        None => Action::Create(new_bytes),
    };
    write_changes(&path.with_file_name(""), [FileChange { path: name, action }])
}

fn print_warning(message: &str) {
    let message = escape_control_characters(message);
    writeln!(anstream::stderr(), "{0}warning:{0:#} {message}", text::WARNING).ok();
}

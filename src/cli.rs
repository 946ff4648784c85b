//! The command line.

mod annotate;
mod answers_file;
mod args;
mod coverage;
mod diagnostics;
mod explain;
mod in_process;
mod init;
mod interactive;
mod json;
mod last_write;
mod lock;
mod mine;
mod root;
mod setup;
mod stubs;
mod text;
mod trace;
#[cfg(feature = "train")]
mod train;
mod write;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use indicatif::ProgressBar;

pub use args::build_command;
pub use in_process::run_annotate;
pub use write::write_patch;

use self::args::{Args, Command, ExplainArgs, Format, OutputArgs, ReviewArgs};
use self::last_write::Invocation;
use crate::action;
use crate::git::{Change, escape_control_characters, format_unified_diff};
use hintsmith_engine::{FilePatch, Options, Progress, Report, Request, Skipped, Task};
use hintsmith_python::project::{AnnotationForm, Project, Settings};

const EXIT_CHECK_FAILED: u8 = 1;
const EXIT_ERROR: u8 = 2;
const MAX_DIFF_BYTES: u64 = 50_000_000;

/// The entry point. No thread may be started before it.
pub fn main() -> ExitCode {
    if let Some(response) = hintsmith_checker::external::get_interpreter_query_response() {
        println!("{response}");
        return ExitCode::SUCCESS;
    }
    if let Err(error) = args::load_env_file() {
        anstream::eprintln!("{0}error:{0:#} {error:#}", text::ERROR);
        return ExitCode::from(EXIT_ERROR);
    }
    let command = Args::parse().command;
    // A panic has printed its message already, but would exit with a status of its own.
    let result = std::panic::catch_unwind(|| run_command(&command));
    hintsmith_system::interrupt::wait_if_interrupted();
    match result {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            let message = escape_control_characters(&format!("{error:#}"));
            match command {
                Command::Action { .. } => eprintln!("{}", action::format_error_command(&message)),
                _ => anstream::eprintln!("{0}error:{0:#} {message}", text::ERROR),
            }
            ExitCode::from(EXIT_ERROR)
        }
        Err(_) => ExitCode::from(EXIT_ERROR),
    }
}

fn run_command(command: &Command) -> Result<ExitCode> {
    if !command.handles_signals() {
        hintsmith_system::interrupt::install_handler()?;
    }
    if let Command::Review(_) | Command::Annotate(_) | Command::Stubs(_) | Command::Explain(_) =
        command
    {
        // The model is decoded while the change and the project are read.
        hintsmith_infer::model::Model::preload_model();
    }
    match command {
        Command::Review(args) => run_review(args),
        Command::Annotate(args) => annotate::annotate_paths(args),
        Command::Stubs(args) => stubs::run_stubs(args),
        Command::Trace(args) => trace::run_trace(args),
        Command::Mine(args) => mine::run_mine(args),
        Command::Explain(args) => run_explain(args),
        #[cfg(unix)]
        Command::Serve(config) => {
            crate::app::serve_app(*config.clone()).map(|()| ExitCode::SUCCESS)
        }
        #[cfg(unix)]
        Command::Job { directory } => crate::app::run_job(directory).map(|()| ExitCode::SUCCESS),
        Command::Coverage(args) => coverage::run_coverage(args),
        Command::Lock(args) => lock::run_lock(args),
        Command::Init(args) => init::run_init(args).map(|()| ExitCode::SUCCESS),
        Command::Setup(args) => setup::run_setup(args).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => print_completions(*shell),
        #[cfg(feature = "train")]
        Command::Train(args) => train::run_training(args),
        Command::Action { settings, engine } => {
            action::run_action(settings.to_options(engine)?).map(|()| ExitCode::SUCCESS)
        }
    }
}

fn run_review(args: &ReviewArgs) -> Result<ExitCode> {
    let options = Options {
        include_blocked: args.output.include_blocked,
        allows_unconfirmed: is_preview(&args.output),
        ..args.settings.to_options(&args.engine)?
    };
    let (root, paths) = root::resolve_review_paths(&args.paths)?;
    let change = match &args.diff {
        Some(file) => Change::from_diff(&root, &root.join(&paths[0]), &read_diff(file)?)?,
        None => Change::from_work_tree(&root, args.base.as_deref())?,
    };
    let mut change = change.restrict_to_paths(&paths);
    options.override_settings(&mut change.settings);
    let changed_paths = Vec::from_iter(change.files.iter().map(|file| &file.path));
    let arguments = format!("review {:?}", (changed_paths, &change.base_files));
    let invocation = Invocation::new(&root, &change.settings, &options, arguments);
    let mut report = invocation.run_unless_repeated(|progress| {
        change.infer_annotations(AnnotationForm::Inline, options, progress)
    })?;
    ensure!(
        !(args.output.check && change.lacks_base) || has_changes(&report),
        "--check found no base branch to compare with; fetch the base and name it with --base, \
         or give `--base HEAD` to check only uncommitted changes"
    );
    add_skipped_named_paths(&change, &paths, &mut report)?;
    emit_report(&invocation, &report, &args.output)
}

/// The engine gets only the changed files, and cannot tell which paths the user named.
fn add_skipped_named_paths(change: &Change, paths: &[String], report: &mut Report) -> Result<()> {
    let patched_paths = report.patch.iter().map(|file| &file.path);
    let reported_paths = patched_paths.chain(report.skipped.iter().map(|skipped| &skipped.path));
    let reported_paths =
        BTreeSet::from_iter(reported_paths.flat_map(|path| Path::new(path).ancestors()));
    let unreported_paths = BTreeSet::from_iter(
        paths.iter().filter(|path| !path.is_empty() && !reported_paths.contains(Path::new(path))),
    );
    if unreported_paths.is_empty() {
        return Ok(());
    }
    let project = hintsmith_engine::run_in_thread_pool(0, || {
        Project::from_root(&change.root, &change.settings)
    })?;
    report.skipped.extend(unreported_paths.into_iter().filter_map(|path| {
        Some(Skipped { path: path.clone(), reason: project.explain_named_path(path, true)? })
    }));
    report.skipped.sort();
    Ok(())
}

/// A diff or a fix is meant to be applied, and cannot carry a warning.
fn is_preview(output: &OutputArgs) -> bool {
    !output.write && !matches!(output.format, Format::Diff) && !output.format.has_fixes()
}

fn run_explain(args: &ExplainArgs) -> Result<ExitCode> {
    let (file, line) = &args.location;
    ensure!(!file.is_dir(), "{} is a directory; give a Python file", file.display());
    let options = args.engine.to_options()?;
    let (root, paths) = root::resolve_paths(std::slice::from_ref(file))?;
    let settings = Settings::load_from_root(&root)?;
    let request = Request {
        root,
        task: Task::Explain { path: paths[0].clone(), line: *line },
        settings,
        options,
    };
    let report = run_with_spinner(|progress| hintsmith_engine::run_task(&request, progress))?;
    let explanation = report.explanation.as_ref().with_context(|| {
        let skipped = report.skipped.iter().find(|skipped| skipped.path == paths[0]);
        let reason = skipped.map_or("it cannot be analysed", |skipped| &skipped.reason);
        format!("{} is skipped: {reason}", file.display())
    })?;
    if !report.unconfirmed_by.is_empty() {
        let names = report.unconfirmed_by.join(", ");
        anstream::eprintln!(
            "{0}note:{0:#} not confirmed by {names}, which could not run",
            text::WARNING
        );
    }
    let out = &mut io::stdout().lock();
    ignore_broken_pipe(
        match args.graph {
            Some(format) => explain::write_graph(out, explanation, format),
            None => explain::write_text(out, explanation),
        }
        .map_err(Into::into),
    )?;
    Ok(ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut build_command(), "hintsmith", &mut script);
    ignore_broken_pipe(io::stdout().write_all(&script).map_err(Into::into))?;
    Ok(ExitCode::SUCCESS)
}

fn read_diff(file: &Path) -> Result<Vec<u8>> {
    let describe_error = || format!("cannot read the diff {}", file.display());
    let reader: Box<dyn Read> = match file == Path::new("-") {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(file).with_context(describe_error)?),
    };
    let mut bytes = Vec::new();
    reader.take(MAX_DIFF_BYTES + 1).read_to_end(&mut bytes).with_context(describe_error)?;
    ensure!(
        bytes.len() as u64 <= MAX_DIFF_BYTES,
        "the diff is over 50 MB; make it with `git diff -- '*.py'`, or use --base"
    );
    Ok(bytes)
}

/// The spinner is drawn only on a terminal, from the first progress message on.
fn run_with_spinner<R>(work: impl FnOnce(Progress) -> Result<R>) -> Result<R> {
    let spinner = ProgressBar::new_spinner();
    let report = work(&|step| {
        if step.is_empty() {
            return spinner.finish_and_clear();
        }
        spinner.set_message(escape_control_characters(step));
        spinner.enable_steady_tick(Duration::from_millis(100));
    });
    spinner.finish_and_clear();
    report
}

fn emit_report(invocation: &Invocation, report: &Report, output: &OutputArgs) -> Result<ExitCode> {
    if output.write && !report.patch.is_empty() {
        write_patch(&invocation.root, &report.patch)?;
        // The annotations are written, so an unwritable cache is no error.
        invocation.record_write().ok();
    }
    ignore_broken_pipe(print_report(&invocation.root, report, output))?;
    Ok(if output.check && has_changes(report) {
        ExitCode::from(EXIT_CHECK_FAILED)
    } else {
        ExitCode::SUCCESS
    })
}

fn has_changes(report: &Report) -> bool {
    !report.patch.is_empty() || !report.suggestions.is_empty()
}

/// A reader such as `head` may close the pipe early.
fn ignore_broken_pipe(result: Result<()>) -> Result<()> {
    let is_broken_pipe = |error: &anyhow::Error| {
        error
            .downcast_ref()
            .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
    };
    result.or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) })
}

fn print_diff(patch: &[FilePatch]) -> Result<()> {
    let diff = format_unified_diff(patch)?;
    if io::stdout().is_terminal() {
        for line in String::from_utf8_lossy(&diff).lines() {
            writeln!(io::stdout(), "{}", escape_control_characters(line))?;
        }
    } else {
        io::stdout().write_all(&diff)?;
    }
    Ok(())
}

fn print_report(root: &Path, report: &Report, output: &OutputArgs) -> Result<()> {
    match output.format {
        Format::Text => {
            text::write_changes(&mut anstream::stdout().lock(), report)?;
            text::write_warnings(&mut anstream::stderr().lock(), report)?;
            text::write_summary(&mut anstream::stdout().lock(), report, output.write)?;
        }
        Format::Json => writeln!(io::stdout(), "{}", json::render_report(report)?)?,
        Format::Diff => print_diff(&report.patch)?,
        Format::Github => diagnostics::print_workflow_commands(root, report, output.write)?,
        Format::Sarif => diagnostics::print_sarif(root, report, output.write)?,
        Format::Rdjson => diagnostics::print_rdjson(root, report, output.write)?,
    }
    if let Format::Diff | Format::Sarif | Format::Rdjson = output.format {
        text::write_warnings(&mut anstream::stderr().lock(), report)?;
        text::write_summary(&mut anstream::stderr().lock(), report, output.write)?;
    }
    Ok(())
}

//! The command `annotate`.

use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::answers_file::read_answers;
use super::args::{AnnotateArgs, Format, OutputArgs};
use super::interactive::{self, SavedAnswers};
use super::last_write::{Invocation, REPEATED_NOTE};
use super::{emit_report, is_preview, root, run_with_spinner};
use hintsmith_engine::{Options, Report, Request, Task};
use hintsmith_python::project::Settings;

fn get_output_args(args: &AnnotateArgs) -> OutputArgs {
    OutputArgs { write: args.output.write || args.interactive, ..args.output }
}

pub(super) fn build_annotate_request(args: &AnnotateArgs) -> Result<Request> {
    let lists_suggestions =
        matches!(args.output.format, Format::Github | Format::Sarif | Format::Rdjson);
    ensure!(
        !(args.guards && lists_suggestions),
        "--guards needs --format text, json or diff: a guard is not part of a signature"
    );
    let options = Options {
        include_blocked: args.output.include_blocked,
        allows_unconfirmed: is_preview(&get_output_args(args)),
        answers: args.answers.as_deref().map(read_answers).transpose()?.unwrap_or_default(),
        lists_questions: matches!(args.output.format, Format::Json),
        lists_suggestions,
        ..args.engine.to_options()?
    };
    let (root, paths) = root::resolve_paths(&args.paths)?;
    let settings = Settings::load_from_root(&root)?;
    let task = Task::Annotate { paths, adds_guards: args.guards };
    Ok(Request { root, task, settings, options })
}

pub(super) fn annotate_paths(args: &AnnotateArgs) -> Result<ExitCode> {
    if args.interactive {
        interactive::require_terminal()?;
    }
    let (mut request, output) = (build_annotate_request(args)?, get_output_args(args));
    let arguments = format!("annotate {:?}", (root::resolve_paths(&args.paths)?.1, args.guards));
    let invocation = Invocation::new(&request.root, &request.settings, &request.options, arguments);
    // After a write, its questions are still open, though a repeated run infers nothing more.
    request.options.skips_inferred_types = invocation.is_repeated();
    if args.interactive {
        let saved = SavedAnswers::new(&request.root);
        request.options.answers.splice(..0, saved.load_answers()?);
        let report = run_with_spinner(|progress| {
            hintsmith_engine::run_interactive_task(&request, progress, &mut |session| {
                interactive::ask_questions(session, &saved)
            })
        })?;
        let status = emit_report(&invocation, &report, &output)?;
        saved.remove_file()?;
        return Ok(status);
    }
    let Options { answers, lists_questions, skips_inferred_types, .. } = &request.options;
    let is_repeated = *skips_inferred_types && answers.is_empty();
    let mut report = match is_repeated && !lists_questions {
        true => Report::default(),
        false => run_with_spinner(|progress| hintsmith_engine::run_task(&request, progress))?,
    };
    report.notes.extend(is_repeated.then(|| REPEATED_NOTE.into()));
    emit_report(&invocation, &report, &output)
}

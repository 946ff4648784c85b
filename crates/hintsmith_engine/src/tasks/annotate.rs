//! Annotates whole files.

use anyhow::Result;

use super::QuestionHandler;
use super::review::add_patch_and_suggestions;
use crate::answers::AnswerSession;
use crate::pipeline::{BULK_MIN_CONFIDENCE, Extent, run_inline_pipeline};
use crate::report::{Report, add_stub_note};
use crate::request::{Progress, Request, Scope};
use crate::validate::add_guards;

pub fn annotate_paths(
    request: &Request,
    paths: &[String],
    adds_guards: bool,
    progress: Progress,
    handler: Option<QuestionHandler>,
) -> Result<Report> {
    run_inline_pipeline(request, &Scope::Paths(paths.to_vec()), progress, |mut pipeline| {
        let answers = &request.options.answers;
        if pipeline.targets.is_empty() && answers.is_empty() {
            return Ok(pipeline.into_empty_report());
        }
        // A guard must accept every call in the project.
        let extent = if adds_guards { Extent::WholeProject } else { pipeline.choose_bulk_extent() };
        pipeline.declares_variables = true;
        pipeline.expects_answers = !answers.is_empty() || handler.is_some();
        let mut solution = pipeline.solve_targets(extent, BULK_MIN_CONFIDENCE)?;
        let declared = solution.confirm_assignment()?;
        let mut session = AnswerSession::new(&mut solution);
        session.apply_answers(answers)?;
        if let Some(handler) = handler {
            progress("");
            handler(&mut session)?;
        }
        solution.report.answers = session.list_outcomes();
        if adds_guards {
            let count =
                add_guards(&mut solution.validation, &mut solution.checkers, &solution.assignment)?;
            let note = format!("run-time guards, which stop calls with other types: {count}");
            solution.report.notes.push(note);
        }
        if request.options.lists_suggestions {
            add_patch_and_suggestions(&mut solution, &declared, &request.settings)?;
        } else {
            solution.add_patch_to_report();
        }
        add_stub_note(&solution.validation.inference, &mut solution.report);
        Ok(solution.into_report())
    })
}

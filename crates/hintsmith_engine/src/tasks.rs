//! One function for each task, built from the stages in `pipeline`.

mod annotate;
mod batch;
mod explain;
mod lock;
mod mine;
mod review;
mod stubs;
mod train;

use anyhow::Result;

pub use lock::CheckerLocks;
pub use stubs::list_missing_markers;
pub use train::{infer_without_validation, inspect_solution};

use crate::answers::AnswerSession;
use crate::report::Report;
use crate::request::{Progress, Request, Scope, Task};
use crate::startup::run_in_thread_pool;

/// A callback that asks the user the open questions, before the report is built.
type QuestionHandler<'h> = &'h mut (dyn FnMut(&mut AnswerSession) -> Result<()> + Send);

pub fn run_task(request: &Request, progress: Progress) -> Result<Report> {
    dispatch_task(request, progress, None)
}

/// Only `Task::Annotate` calls `handler`.
pub fn run_interactive_task(
    request: &Request,
    progress: Progress,
    handler: QuestionHandler,
) -> Result<Report> {
    dispatch_task(request, progress, Some(handler))
}

fn dispatch_task(
    request: &Request,
    progress: Progress,
    handler: Option<QuestionHandler>,
) -> Result<Report> {
    let mut request = request.clone();
    request.options.override_settings(&mut request.settings);
    if let Task::Review { changes, .. } | Task::Stubs { scope: Scope::Change(changes), .. } =
        &mut request.task
    {
        changes.sort_by(|left, right| left.path.cmp(&right.path));
    }
    let request = &request;
    progress("Reading the project");
    run_in_thread_pool(0, || match &request.task {
        Task::Annotate { paths, adds_guards } => {
            annotate::annotate_paths(request, paths, *adds_guards, progress, handler)
        }
        Task::Review { changes, .. } => review::review_changes(request, changes, progress),
        Task::Stubs { scope, output_directory } => {
            stubs::generate_stubs(request, scope, output_directory.as_deref(), progress)
        }
        Task::Explain { path, line } => explain::explain_line(request, path, *line, progress),
        Task::Batch { max_annotations } => {
            batch::annotate_batch(request, *max_annotations, progress)
        }
        Task::Lock { paths } => lock::lock_paths(request, paths, progress),
        Task::Mine { libraries, clients } => {
            mine::mine_libraries(request, libraries, clients, progress)
        }
    })
}

//! Annotates the function or variable at one line, and explains the result.

use anyhow::{Context, Result};

use crate::pipeline::{BULK_MIN_CONFIDENCE, Extent, run_inline_pipeline};
use crate::report::{Report, explain_slots};
use crate::request::{Progress, Request, Scope};
use crate::targets::list_slots_at_line;
use hintsmith_infer::graph::SlotId;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::ModuleIndexes;

pub fn explain_line(
    request: &Request,
    path: &str,
    line: u32,
    progress: Progress,
) -> Result<Report> {
    run_inline_pipeline(request, &Scope::File(path.to_owned()), progress, |mut pipeline| {
        let &[file] = &pipeline.selection.files[..] else {
            return Ok(pipeline.into_empty_report());
        };
        let slots = find_slots_at_line(pipeline.overlay.modules, file, line)?;
        pipeline.targets.retain(|slot| slots.contains(slot));
        let mut solution =
            pipeline.solve_targets(Extent::AroundEntity(&slots), BULK_MIN_CONFIDENCE)?;
        solution.confirm_assignment()?;
        solution.report.explanation =
            Some(explain_slots(&solution.validation, &slots, &solution.targets));
        solution.add_patch_to_report();
        Ok(solution.into_report())
    })
}

fn find_slots_at_line(modules: &ModuleIndexes, file: FileId, line: u32) -> Result<Vec<SlotId>> {
    let slots = Some(list_slots_at_line(&modules[file], line)).filter(|slots| !slots.is_empty());
    let slots = slots.with_context(|| {
        format!("{} has no function or variable at line {line}", modules.project[file].path)
    })?;
    Ok(slots.into_iter().map(|index| SlotId { file, index }).collect())
}

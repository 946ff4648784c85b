//! The title and description of the bot's pull requests.

use itertools::Itertools;

use super::{BotPullRequest, Kind};
use crate::git::{CoverageDelta, format_count};
use crate::github::analysis::{AnalysisResult, get_stub_key};
use crate::github::render::evidence::{
    format_caveats, format_untyped_function, format_with_location,
};
use crate::github::render::findings::{Finding, iter_file_findings};
use crate::github::render::fingerprint::format_marker;
use crate::github::render::markdown::{
    format_code, format_code_block, format_details, format_list,
};
use crate::github::render::message::{self, MAX_LIST_BYTES};
use hintsmith_engine::{Report, SlotKey};
use hintsmith_python::project::AnnotationForm;

const MAX_LOW_CONFIDENCE_ITEMS: usize = 10;
/// A module that lacks more annotations is not listed as nearly finished.
const MAX_REMAINING_SLOTS: usize = 10;
const MAX_PROGRESS_BYTES: usize = 4_000;

pub fn format_title(pull_request: &BotPullRequest) -> String {
    let patch = &pull_request.findings.report.patch;
    match pull_request.kind {
        Kind::FollowUp { number, form: AnnotationForm::Inline } => {
            format!("Add type annotations to #{number}")
        }
        Kind::FollowUp { number, form: AnnotationForm::Stubs } => {
            format!("Add type stubs for #{number}")
        }
        Kind::Scheduled => {
            let count =
                format_count(patch.iter().flat_map(iter_file_findings).count(), "type annotation");
            let module_count = patch.iter().filter(|file| file.path.ends_with(".py")).count();
            format!("Add {count} to {}", format_count(module_count, "module"))
        }
    }
}

pub fn format_body(pull_request: &BotPullRequest, digest: &str) -> String {
    let (report, delta) = (&pull_request.findings.report, pull_request.findings.coverage_delta);
    let mut findings: Vec<Finding> = report.patch.iter().flat_map(iter_file_findings).collect();
    let count = format_count(findings.len(), "type annotation");
    let mut keys: Vec<SlotKey> = findings.iter().map(Finding::compute_slot_key).collect();
    let (introduction, scope) = match pull_request.kind {
        Kind::FollowUp { number, form: AnnotationForm::Inline } => {
            (format!("This adds {count} to the code that #{number} touches."), "those files")
        }
        Kind::FollowUp { number, form: AnnotationForm::Stubs } => {
            let paths = report.patch.iter().map(|file| &file.path).chain(&report.orphans);
            keys = paths.map(|path| get_stub_key(path)).collect();
            (
                format!("These stubs, with {count}, cover the modules that #{number} changes."),
                "those modules",
            )
        }
        Kind::Scheduled => {
            (format!("This adds {count}, first to the modules that it can finish."), "the project")
        }
    };
    let files = report.patch.iter().map(|file| {
        let count = format_count(file.annotations.len(), "annotation");
        let is_python = file.path.ends_with(".py") || file.path.ends_with(".pyi");
        format!(
            "{}: {}",
            format_code(&file.path),
            if is_python { &count } else { "the strict list" }
        )
    });
    let removed =
        report.orphans.iter().map(|path| format!("{}: removed with its source", format_code(path)));
    findings.sort_by(|a, b| a.annotation.confidence.total_cmp(&b.annotation.confidence));
    let low_confidence = findings
        .iter()
        .take(MAX_LOW_CONFIDENCE_ITEMS)
        .map(|finding| format_with_location(*finding, &pull_request.findings.permalinks));
    let words = [format!("patch-{digest}")].into_iter().chain(keys.into_iter().map(|key| key.0));
    let checkers = message::format_checkers(report);
    let sections = [
        Some(match report.patch.is_empty() {
            true => "This removes the stubs of modules that are gone.".into(),
            false => format!("{introduction} It does not change what the program does. {checkers}"),
        }),
        (delta.before.count_slots() > 0).then(|| {
            format!("Coverage of {scope}: {}.\n\n{}", message::format_coverage(delta), format_chart(delta))
        }),
        format_finished_modules(report),
        format_remaining_slots(pull_request.findings).filter(|_| matches!(pull_request.kind, Kind::Scheduled)),
        (!findings.is_empty())
            .then(|| format!("### Read these first\n\nThey are the least certain.\n\n{}", format_list(low_confidence, MAX_LIST_BYTES))),
        Some(format_details("Files", &format_list(files.chain(removed), MAX_LIST_BYTES))),
        format_caveats(pull_request.findings),
        Some(
            "<sub>Close this, and its annotations are not proposed again. Push a commit to it, and \
             hintsmith leaves it alone.</sub>"
                .into(),
        ),
        Some(format_marker(words)),
    ];
    sections.into_iter().flatten().join("\n\n")
}

fn format_finished_modules(report: &Report) -> Option<String> {
    let items = report.finished.iter().map(|path| {
        let locks = report.locks.iter().filter(|locks| locks.locked.contains(path));
        match locks.map(|locks| &locks.checker).join(" and ") {
            checkers if checkers.is_empty() => format_code(path),
            checkers => format!(
                "{}, now locked: {checkers} will report a missing annotation",
                format_code(path)
            ),
        }
    });
    (!report.finished.is_empty()).then(|| {
        let list = format_list(items, MAX_PROGRESS_BYTES);
        format!("### Finished\n\nEvery function in these modules is now annotated.\n\n{list}")
    })
}

fn format_remaining_slots(findings: &AnalysisResult) -> Option<String> {
    let modules = findings.report.untyped.chunk_by(|a, b| a.path == b.path).filter(|functions| {
        functions.iter().map(|function| function.slots.len()).sum::<usize>() <= MAX_REMAINING_SLOTS
    });
    let items =
        modules.flatten().map(|function| format_untyped_function(function, &findings.permalinks));
    let list = Some(format_list(items, MAX_PROGRESS_BYTES)).filter(|list| !list.is_empty())?;
    Some(format!(
        "### Left to annotate\n\nhintsmith cannot fill these slots. Annotating them finishes their modules.\n\n{list}"
    ))
}

fn format_chart(CoverageDelta { before, after }: CoverageDelta) -> String {
    let slices = [
        ("Typed before", before.typed),
        ("Typed here", after.typed.saturating_sub(before.typed)),
        ("Any", after.any),
        ("Missing", after.missing),
    ];
    let slices = slices.iter().filter(|(_, count)| *count > 0);
    let slices = slices.map(|(label, count)| format!("\n  \"{label}\": {count}")).join("");
    format_code_block("mermaid", &format!("pie showData title Parameters and returns{slices}"))
}

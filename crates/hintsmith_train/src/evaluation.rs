//! Runs `annotate` on held-out projects, and classifies each slot that it misses.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use strum::IntoEnumIterator;
use strum_macros::{Display, EnumIter};

use super::ground_truth::ExpectedType;
use super::training_project::TrainingProject;
use hintsmith_checker::Snapshot;
use hintsmith_engine::inspect_solution;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::Inference;
use hintsmith_python::types::Type;

const SLOT_KINDS: [&str; 3] = ["parameter", "return", "variable"];
const CONFIDENCE_BANDS: [f32; 9] = [0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0];

/// The first stage at which the expected type was lost.
#[derive(Clone, Copy, PartialEq, Display, EnumIter)]
enum Outcome {
    #[strum(to_string = "Not a target")]
    NotTarget,
    #[strum(to_string = "No candidate")]
    NoCandidate,
    Vetoed,
    Outranked,
    #[strum(to_string = "Under the threshold")]
    UnderThreshold,
    #[strum(to_string = "Rejected by the checker")]
    Rejected,
    #[strum(to_string = "Not renderable")]
    NotRenderable,
    Exact,
}

pub struct SlotResult {
    is_never_typed: bool,
    kind: &'static str,
    outcome: Outcome,
    is_written: bool,
    /// The confidence of the best candidate, and whether it is the expected type.
    best: Option<(f32, bool)>,
    /// Tab-separated: the location, the outcome, the expected type, and the best candidates.
    pub note: String,
}

/// The results of the unannotated slots whose expected type is resolved and is not `Any`.
/// Without `model_file`, it uses the built-in model.
pub fn evaluate_project(
    project: &TrainingProject,
    model_file: Option<&Path>,
) -> Result<Vec<SlotResult>> {
    let (mut request, mut results) = (project.create_request(), Vec::new());
    request.options.model = model_file.map(Path::to_owned);
    inspect_solution(&request, project.paths.clone(), |inference, targets, threshold| {
        let (modules, snapshot) =
            (inference.graph.modules, inference.overlay.checker.take_snapshot());
        let files = project.paths.iter().filter_map(|path| modules.project.find_file(path));
        let slots = files
            .flat_map(|file| {
                (0..modules[file].slots.len()).map(move |index| SlotId { file, index })
            })
            .filter(|slot| slot.get_slot(modules).annotation.is_none());
        results.extend(slots.filter_map(|slot| {
            let expected = project.get_expected_type(modules, slot)?;
            let ty = expected.ty.as_ref().filter(|ty| **ty != Type::Any)?;
            let (outcome, detail) = match targets.contains(&slot) {
                true => classify_target(inference, &snapshot, slot, expected, threshold),
                false => (Outcome::NotTarget, String::new()),
            };
            let ranking = inference.rankings.get(&slot).map_or(&[][..], Vec::as_slice);
            let (module, definition) = (&modules[slot.file], slot.get_slot(modules));
            let candidates = ranking.iter().take(3).format_with("; ", |candidate, format| {
                format(&format_args!("{} {:.2}", candidate.ty, candidate.confidence))
            });
            let is_written = inference.overlay.is_written(slot);
            let note = format!(
                "{}/{}:{}\t{}\t{}\t{outcome}\t{ty}\t{candidates}\t{is_written}\t{detail}",
                project.name,
                modules.project[slot.file].path,
                module.get_entity_node(slot.index).get_line(),
                module.get_entity_name(slot.index),
                definition.name,
            );
            let kind_index =
                definition.get_function().map_or(2, |_| usize::from(definition.is_return()));
            Some(SlotResult {
                is_never_typed: project.is_never_typed,
                kind: SLOT_KINDS[kind_index],
                outcome,
                is_written,
                best: ranking
                    .first()
                    .map(|best| (best.confidence, expected.matches_type(&best.ty))),
                note,
            })
        }));
    })?;
    Ok(results)
}

/// The outcome, with the reason of a veto or a rejection.
fn classify_target(
    inference: &Inference,
    snapshot: &Snapshot,
    slot: SlotId,
    expected: &ExpectedType,
    threshold: f32,
) -> (Outcome, String) {
    let written = inference.overlay.get_type(slot).filter(|_| inference.overlay.is_written(slot));
    if written.is_some_and(|ty| expected.matches_type(ty)) {
        return (Outcome::Exact, String::new());
    }
    let mut rejections = inference.rejections.get(&slot).into_iter().flatten();
    if let Some(rejection) = rejections.find(|rejection| expected.matches_type(&rejection.ty)) {
        return (Outcome::Rejected, rejection.reason.clone());
    }
    let best = inference.rankings.get(&slot).and_then(|ranking| ranking.first());
    if let Some(best) = best.filter(|best| expected.matches_type(&best.ty)) {
        let is_confident = best.confidence >= threshold;
        let outcome = if is_confident { Outcome::NotRenderable } else { Outcome::UnderThreshold };
        return (outcome, String::new());
    }
    let (candidates, vetoed) =
        inference.ranker.list_considered_types(&inference.build_context(snapshot), slot);
    match vetoed.iter().find(|(ty, _)| expected.matches_type(ty)) {
        _ if candidates.iter().any(|ty| expected.matches_type(ty)) => {
            (Outcome::Outranked, String::new())
        }
        Some((_, reason)) => (Outcome::Vetoed, (*reason).to_owned()),
        None => (Outcome::NoCandidate, String::new()),
    }
}

/// The fraction of the `results` that pass `is_selected` which also pass `is_counted`.
fn format_fraction(
    results: &[&SlotResult],
    is_selected: impl Fn(&SlotResult) -> bool,
    is_counted: impl Fn(&SlotResult) -> bool,
) -> String {
    let selected = results.iter().filter(|result| is_selected(result)).collect_vec();
    let count = selected.iter().filter(|result| is_counted(result)).count();
    format!("{:.3}", count as f32 / selected.len().max(1) as f32)
}

/// Markdown tables of the outcomes and of the calibration.
pub fn format_tables(results: &[SlotResult]) -> String {
    let (never_typed, typed): (Vec<_>, Vec<_>) =
        results.iter().partition(|result| result.is_never_typed);
    let select_kind =
        |kind| typed.iter().copied().filter(|result| result.kind == kind).collect_vec();
    let by_kind = SLOT_KINDS.map(select_kind);
    let columns = [&never_typed, &typed].into_iter().chain(&by_kind).collect_vec();
    let format_row = |title: &str, format_cell: &dyn Fn(&[&SlotResult]) -> String| {
        format!("| {title} | {} |\n", columns.iter().map(|column| format_cell(column)).join(" | "))
    };
    let format_header = |title: &str| {
        format!(
            "| {title} | Never typed | Typed | Its parameters | Its returns | Its variables |\n"
        ) + &format_row("---", &|_| "---".into())
    };
    let mut text =
        format_header("Outcome") + &format_row("Slots", &|column| column.len().to_string());
    for outcome in Outcome::iter() {
        let has_outcome = |result: &SlotResult| result.outcome == outcome;
        text += &format_row(&outcome.to_string(), &|column| {
            format_fraction(column, |_| true, has_outcome)
        });
    }
    text += &format_row("Precision", &|column| {
        format_fraction(
            column,
            |result| result.is_written,
            |result| result.outcome == Outcome::Exact,
        )
    });
    let is_best_correct =
        |result: &SlotResult| result.best.is_some_and(|(_, is_correct)| is_correct);
    text += &format!("\n{}", format_header("Confidence"));
    text += &format_row("All", &|column| format_fraction(column, |_| true, is_best_correct));
    for (&low, &high) in CONFIDENCE_BANDS.iter().tuple_windows() {
        let is_in_band = |result: &SlotResult| {
            result.best.is_some_and(|(confidence, _)| (low..=high).contains(&confidence))
        };
        let title = format!("{low} to {high}");
        text += &format_row(&title, &|column| format_fraction(column, is_in_band, is_best_correct));
    }
    text
}

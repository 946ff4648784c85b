//! Generates stubs from the inferred types, and validates them at their output paths.

mod files;
mod names;
mod renderer;
mod repairs;
mod traced_attributes;
mod tree;
mod validator;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

pub use files::list_missing_markers;

use crate::pipeline::{BULK_MIN_CONFIDENCE, Extent, Solution, run_pipeline};
use crate::report::{Annotation, Report, build_annotation, list_skipped_files};
use crate::request::{Progress, Request, Scope};
use crate::targets::is_declined;
use crate::validate::repair_until_valid;
use files::StubRequest;
use hintsmith_codegen::is_ignored;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::{Inference, TypeAssignment};
use hintsmith_python::project::{AnnotationForm, FileId};
use renderer::StubRenderer;
use repairs::StubSpace;
use tree::StubTree;
use validator::StubOverlay;

/// The text of a stub, with its header, and the inferred types in that text.
#[derive(Default)]
struct StubText {
    text: String,
    annotations: Vec<Annotation>,
}

pub fn generate_stubs(
    request: &Request,
    scope: &Scope,
    output_directory: Option<&Path>,
    progress: Progress,
) -> Result<Report> {
    let project = files::open_without_generated_stubs(request, output_directory)?;
    // A stub must not depend on which others are requested, so the whole project is solved.
    run_pipeline(
        request,
        project,
        &Scope::for_whole_project(),
        AnnotationForm::Stubs,
        progress,
        |pipeline| {
            let (environment, stub_request) =
                (pipeline.environment, &StubRequest { scope, output_directory });
            let Solution { validation, mut assignment, llm_outcome, .. } =
                pipeline.solve_targets(Extent::WholeProject, BULK_MIN_CONFIDENCE)?;
            progress("Writing stubs");
            let mut inference = validation.inference;
            inference.refresh_types(|_| true);
            let (overlay, project) = (&inference.overlay, inference.graph.modules.project);
            assignment.retain(|&slot, _| overlay.is_written(slot));
            let skipped = list_skipped_files(overlay, scope, AnnotationForm::Stubs);
            let mut report = Report { skipped, ..Report::default() };
            let types = collect_types(request, &inference, &assignment);
            let renderer = StubRenderer::new(&inference, types, &request.options.trace);
            let requested = files::select_files(stub_request, project);
            let tree =
                output_directory.map(|directory| StubTree { renderer: &renderer, directory });
            let sources = match &tree {
                Some(tree) => tree.find_sources(&requested),
                None => requested.clone(),
            };
            let sources =
                files::filter_writable(stub_request, &overlay.checker, sources, &mut report);
            progress("Checking the stubs");
            let stub_overlay = StubOverlay::new(request, environment, project, &sources);
            let space = StubSpace::new(&renderer, stub_overlay, tree.is_some());
            let stubs = validate_stubs(space, &renderer, &assignment, &mut report)?;
            let stubs = match &tree {
                Some(tree) => tree.complete_stubs(&requested, stubs, &mut report),
                None => (stubs.into_iter())
                    .map(|(file, stub)| (format!("{}i", project[file].path), stub))
                    .collect(),
            };
            files::add_stubs_to_report(stub_request, project, stubs, &mut report)?;
            Ok(llm_outcome.add_to_report(report))
        },
    )
}

/// `assignment`, which has been validated against the function bodies, and the types of variables.
fn collect_types(
    request: &Request,
    inference: &Inference,
    assignment: &TypeAssignment,
) -> TypeAssignment {
    let (graph, modules) = (&inference.graph, inference.graph.modules);
    let mut types =
        variables::add_variable_types(graph, &inference.overlay.checker, assignment.clone());
    types.retain(|&slot, _| {
        let module = &modules[slot.file];
        !is_declined(modules, &request.options.declined, slot)
            && !is_ignored(module, module.get_entity_node(slot.index))
    });
    types
}

fn validate_stubs(
    mut space: StubSpace,
    renderer: &StubRenderer,
    assignment: &TypeAssignment,
    report: &mut Report,
) -> Result<BTreeMap<FileId, StubText>> {
    if space.overlay.sources.is_empty() {
        return Ok(BTreeMap::new());
    }
    let (inference, modules) = (renderer.inference, renderer.inference.graph.modules);
    let (mut ty, mut external) = space.overlay.create_validators(report)?;
    repair_until_valid(&mut space, &mut [&mut ty, &mut external])?;
    let omitted = space.iter_omitted_stubs();
    report
        .skipped
        .extend(omitted.map(|(file, reason)| files::build_skipped(modules.project, file, &reason)));
    let stubs = space.overlay.stubs.into_iter().map(|(file, stub)| {
        let annotations = stub.texts.into_iter().map(|(index, text)| {
            let slot = SlotId { file, index };
            let scored = assignment.get(&slot).and_then(|ty| build_annotation(inference, slot, ty));
            let scored = scored.or_else(|| renderer.traced.build_annotation(modules, slot));
            Annotation {
                text,
                ..scored.unwrap_or_else(|| variables::build_annotation(modules, slot))
            }
        });
        (file, StubText { text: stub.text, annotations: annotations.collect() })
    });
    Ok(stubs.collect())
}

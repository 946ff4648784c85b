//! Lists the functions that still lack annotations.

use itertools::Itertools;

use super::{Report, UntypedFunction};
use hintsmith_infer::frameworks::list_missing_stub_packages;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::{Inference, Overlay};
use hintsmith_python::syntax::{ParameterKind, Slot};

/// The functions with `targets` that `overlay` does not annotate, with production code first.
pub fn list_untyped_functions(overlay: &Overlay, targets: &[SlotId]) -> Vec<UntypedFunction> {
    let (modules, project) = (overlay.modules, overlay.modules.project);
    let empty_slots = (targets.iter().copied())
        .filter(|&slot| slot.get_function_id(modules).is_some() && !overlay.is_written(slot))
        .sorted_by_key(|slot| (project[slot.file].is_test, &project[slot.file].path, slot.index))
        .collect_vec();
    let functions = empty_slots.chunk_by(|a, b| a.get_entity(modules) == b.get_entity(modules));
    let untyped = functions.map(|slots| {
        let SlotId { file, index } = slots[0];
        UntypedFunction {
            path: project[file].path.clone(),
            line: modules[file].get_entity_node(index).get_line(),
            entity: modules[file].get_entity_name(index),
            slots: slots.iter().map(|slot| format_slot_name(slot.get_slot(modules))).collect(),
        }
    });
    untyped.collect()
}

/// Names the stub packages for the frameworks of the files that still have untyped functions.
pub fn add_stub_note(inference: &Inference, report: &mut Report) {
    let (graph, snapshot) = (&inference.graph, inference.overlay.checker.take_snapshot());
    let paths = report.untyped.iter().map(|function| &function.path).dedup();
    let files = paths.filter_map(|path| graph.modules.project.find_file(path)).collect_vec();
    let packages = list_missing_stub_packages(&snapshot, graph, &files);
    if !packages.is_empty() {
        let packages = packages.join(", ");
        report.notes.push(format!("these stub packages would give more types: {packages}"));
    }
}

fn format_slot_name(slot: &Slot) -> String {
    let stars = match slot.get_parameter_kind() {
        Some(ParameterKind::Star) => "*",
        Some(ParameterKind::DoubleStar) => "**",
        _ => "",
    };
    format!("{stars}{}", slot.name)
}

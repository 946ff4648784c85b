//! Renders the stubs of a set of files, with a set of repairs applied.

use std::collections::{BTreeMap, BTreeSet};

use super::names::CrossModuleNames;
use super::repairs::StubRepair;
use super::traced_attributes::TracedAttributes;
use super::validator::Stubs;
use hintsmith_codegen::{LineSource, StubGenerator};
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::{Inference, TypeAssignment};
use hintsmith_infer::trace::Trace;
use hintsmith_python::project::FileId;

pub struct StubRenderer<'s, 'a> {
    pub inference: &'s Inference<'a>,
    types: TypeAssignment,
    names: CrossModuleNames<'a>,
    pub traced: TracedAttributes,
}

impl<'s, 'a> StubRenderer<'s, 'a> {
    pub fn new(inference: &'s Inference<'a>, mut types: TypeAssignment, trace: &Trace) -> Self {
        let traced = TracedAttributes::collect_attributes(inference, trace, &mut types);
        let graph = &inference.graph;
        let names = CrossModuleNames::collect_names(graph.modules, graph.regions.keys().copied());
        Self { inference, types, names, traced }
    }

    pub fn render_stubs(&self, files: &[FileId], repairs: &[StubRepair]) -> Stubs {
        let (mut files, mut removed_slots) = (files.to_vec(), BTreeSet::<SlotId>::new());
        let mut line_codes: BTreeMap<FileId, BTreeMap<&LineSource, Vec<_>>> = BTreeMap::new();
        let mut opaque_functions: BTreeMap<FileId, BTreeSet<_>> = BTreeMap::new();
        for repair in repairs {
            match repair {
                StubRepair::RemoveTypes(slots) => removed_slots.extend(slots),
                StubRepair::Suppress(file, line, codes) => {
                    line_codes
                        .entry(*file)
                        .or_default()
                        .entry(line)
                        .or_default()
                        .push(codes.clone());
                }
                StubRepair::RemoveSignature(file, function) => {
                    opaque_functions.entry(*file).or_default().insert(*function);
                }
                StubRepair::OmitStub(omitted) => files.retain(|file| file != omitted),
            }
        }
        let (overlay, types, names) = (&self.inference.overlay, &self.types, &self.names);
        let (modules, aliases) = (overlay.modules, &overlay.aliases);
        let stubs = overlay.checker.map_parallel(&files, |snapshot, &file| {
            let file_types =
                types.range(SlotId { file, index: 0 }..SlotId { file, index: usize::MAX });
            let kept = file_types.filter(|(slot, _)| !removed_slots.contains(slot));
            let suppressions = line_codes.get(&file).into_iter().flatten().map(|(&line, codes)| {
                let codes: Option<Vec<Vec<String>>> = codes.iter().cloned().collect();
                (line.clone(), codes.into_iter().flatten().flatten().collect())
            });
            let generator = StubGenerator {
                snapshot,
                modules,
                file,
                aliases,
                types: &kept.map(|(slot, ty)| (slot.index, ty.clone())).collect(),
                imported_names: &names.imported.get(&file).cloned().unwrap_or_default(),
                shared_names: &names.shared_private,
                managed_caches: &names.managed_caches,
                opaque_functions: &opaque_functions.get(&file).cloned().unwrap_or_default(),
                traced_attributes: self.traced.get_attributes(file),
                suppressions: &suppressions.collect(),
            };
            (file, generator.generate_stub())
        });
        stubs.into_iter().collect()
    }
}

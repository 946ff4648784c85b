//! The order in which modules get into a batch.

use std::cmp::Reverse;
use std::collections::VecDeque;

use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Bfs, Walker};
use rustc_hash::FxHashSet;

use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::{Inference, TypeAssignment};
use hintsmith_python::coverage::{Coverage, CoverageCounts, is_public_name};
use hintsmith_python::project::{FileId, Project};
use hintsmith_python::types::Type;

/// A module that lacks at most this many annotations is quick to finish by hand.
const MAX_MANUAL_SLOTS: usize = 5;

/// The written slots of one function or variable.
type Entity = Vec<SlotId>;

/// The entities that no batch has yet, by module, the most useful first.
pub struct PendingModules(Vec<VecDeque<Entity>>);

/// The state of a module with all its validated types.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Completion {
    Finished,
    NearlyFinished,
    Partial,
}

impl PendingModules {
    /// `validated` is in the overlay. No entity gets more than `max_slots`.
    pub fn new(inference: &Inference, validated: &TypeAssignment, max_slots: usize) -> Self {
        let (modules, project) = (inference.graph.modules, inference.graph.modules.project);
        let raises_coverage = |entity: &Entity| {
            entity
                .iter()
                .any(|slot| slot.get_function_id(modules).is_some() && validated[slot] != Type::Any)
        };
        let public_files = Coverage::measure_public_api(project, &[]).files;
        let public_paths = FxHashSet::from_iter(public_files.iter().map(|file| &file.path));
        let importers = build_importer_graph(project);
        let slots = inference.overlay.iter_written_slots().sorted().collect_vec();
        let by_file = slots.chunk_by(|a, b| a.file == b.file).sorted_by_cached_key(|slots| {
            let file = slots[0].file;
            let completion =
                match CoverageCounts::from_source(&inference.overlay.render_text(file)).missing {
                    0 => Completion::Finished,
                    1..=MAX_MANUAL_SLOTS => Completion::NearlyFinished,
                    _ => Completion::Partial,
                };
            let transitive_count = Bfs::new(&importers, file).iter(&importers).count();
            (
                project[file].is_test,
                completion,
                !public_paths.contains(&project[file].path),
                Reverse((transitive_count, importers.neighbors(file).count())),
            )
        });
        let mut pending = Vec::from_iter(by_file.map(|slots| {
            let entities = slots.chunk_by(|a, b| a.get_entity(modules) == b.get_entity(modules));
            let entities = entities.flat_map(|entity| entity.chunks(max_slots)).map(<[_]>::to_vec);
            VecDeque::from_iter(entities.sorted_by_cached_key(|entity| {
                let name = modules[entity[0].file].get_entity_name(entity[0].index);
                (!raises_coverage(entity), !is_public_name(&name))
            }))
        }));
        // Ensure that even the smallest batch raises coverage.
        if let Some(index) = pending.iter().position(|entities| raises_coverage(&entities[0])) {
            pending[..=index].rotate_right(1);
        }
        Self(pending)
    }

    /// Takes the whole modules that fit in a batch that has `count` slots. One that no batch can
    /// hold is split, unless the batch is half full.
    pub fn take_entities(&mut self, mut count: usize, max_slots: usize) -> Vec<Entity> {
        let mut taken = Vec::new();
        for entities in &mut self.0 {
            let slot_count: usize = entities.iter().map(Vec::len).sum();
            if count + slot_count <= max_slots || (slot_count > max_slots && count <= max_slots / 2)
            {
                while let Some(entity) =
                    entities.pop_front_if(|entity| count + entity.len() <= max_slots)
                {
                    count += entity.len();
                    taken.push(entity);
                }
            }
        }
        taken
    }

    /// The files with types that are left for a later batch.
    pub fn iter_files(&self) -> impl Iterator<Item = FileId> {
        self.0.iter().filter_map(|entities| Some(entities.front()?[0].file))
    }
}

/// Has an edge from each file to each of its importers.
fn build_importer_graph(project: &Project) -> DiGraphMap<FileId, ()> {
    let mut importers = DiGraphMap::new();
    for file in project.iter_files() {
        importers.add_node(file);
        importers.extend(project.get_imports(file).iter().map(|&imported| (imported, file)));
    }
    importers
}

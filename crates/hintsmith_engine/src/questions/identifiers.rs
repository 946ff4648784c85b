//! A question's identifier names its first slot, so it survives edits and other answers.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::request::compute_short_digest;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::model::tokens::get_subject_name;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::ModuleIndexes;

const DIGEST_LENGTH: usize = 8;

/// Such as `stream-3fa2c10b`.
pub fn compute_question_id(modules: &ModuleIndexes, slot: SlotId) -> String {
    let (module, name) = (&modules[slot.file], slot.get_slot(modules).name);
    // A property and its setter have one name, as do the branches of a conditional definition.
    let ordinal = slot.get_function_id(modules).map_or(0, |function| {
        let path = &function.get_function(modules).path;
        let earlier = &module.functions.raw[..function.index.index()];
        earlier.iter().filter(|other| other.path == *path).count()
    });
    let (path, entity) = (&modules.project[slot.file].path, module.get_entity_name(slot.index));
    let digest = compute_short_digest(&[path, &entity, name, &ordinal.to_string()]);
    format!("{}-{}", get_subject_name(module, slot.index), &digest[..DIGEST_LENGTH])
}

/// The slots in `files` that `ids` name, whether or not they are annotated.
pub fn find_identified_slots<'i>(
    modules: &ModuleIndexes,
    files: &[FileId],
    ids: impl Iterator<Item = &'i str>,
) -> FxHashMap<String, SlotId> {
    let names = BTreeSet::from_iter(ids.filter_map(|id| Some(id.rsplit_once('-')?.0)));
    let slots = files.iter().flat_map(|&file| {
        let (module, names) = (&modules[file], &names);
        (0..module.slots.len())
            .filter(move |&index| {
                names.contains(get_subject_name(module, index)) && !module.is_local(index)
            })
            .map(move |index| SlotId { file, index })
    });
    slots.map(|slot| (compute_question_id(modules, slot), slot)).collect()
}

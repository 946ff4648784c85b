//! The predictor's training data: the tokens of each labelled slot.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::ground_truth::{ExpectedType, build_slot_key};
use super::training_project::TrainingProject;
use hintsmith_infer::model::tokens::{SlotTokenizer, Token, get_subject_name};
use hintsmith_python::syntax::ModuleIndex;
use hintsmith_python::types::Type;

/// A per-project limit, so that no project dominates the training data.
const MAX_EXAMPLES: usize = 3000;
/// The limit for slots that have the same name and type in one project.
const MAX_REPETITIONS: usize = 12;

pub struct PredictorExample<'a> {
    pub tokens: Vec<Token>,
    /// Without `None`, which is predicted separately.
    pub base_type: Type,
    pub is_optional: bool,
    pub expected: &'a ExpectedType,
}

pub fn collect_examples(project: &TrainingProject) -> Result<Vec<PredictorExample<'_>>> {
    let mut examples = Vec::new();
    let paths = project.ground_truth.keys().map(|(path, ..)| path).dedup();
    for path in paths {
        let text = std::fs::read_to_string(project.directory.join(path))?;
        let module = ModuleIndex::new(&text);
        let tokenizer = SlotTokenizer::new(&module);
        // Fields keep their annotations, but their names are still useful examples.
        examples.extend((0..module.slots.len()).filter_map(|slot| {
            let expected = project.ground_truth.get(&build_slot_key(path, &module, slot))?;
            let ty = expected.ty.as_ref()?;
            let example = PredictorExample {
                tokens: tokenizer.tokenize_slot(&module, slot),
                base_type: ty.strip_optional(),
                is_optional: ty.is_optional() && *ty != Type::None,
                expected,
            };
            Some((get_subject_name(&module, slot).to_owned(), example))
        }));
    }
    fastrand::Rng::with_seed(0).shuffle(&mut examples);
    let mut counts = FxHashMap::default();
    examples.retain(|(name, example)| {
        let count = counts.entry((name.clone(), example.base_type.clone())).or_insert(0);
        *count += 1;
        *count <= MAX_REPETITIONS
    });
    Ok(examples.into_iter().take(MAX_EXAMPLES).map(|(_, example)| example).collect())
}

//! Trains the predictor: a slot's embedding should be closer to its label than to other types.

use std::cmp::Reverse;
use std::hash::Hash;

use anyhow::Result;
use candle_core::{Tensor, Var};
use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::embedding_table::EmbeddingTable;
use super::predictor_examples::PredictorExample;
use super::tensors::{CPU, Optimizers, Schedule, init_random_weights, to_matrix};
use hintsmith_infer::model::predictor::{FOLD_COUNT, Predictor, ResidualLayer};
use hintsmith_infer::model::tokens::{self, Token};
use hintsmith_python::types::Type;

/// A token or type that occurs in fewer projects is project-specific.
const MIN_PROJECTS: usize = 3;
const MAX_TOKENS: usize = 90_000;
const MAX_COMMON_TYPES: usize = 400;
const DIMENSIONS: usize = 48;
const HIDDEN_WIDTH: usize = 128;
const LAYER_DECAY: f64 = 0.1;
const DROPOUT: f32 = 0.3;
const EMBEDDING_LEARNING_RATE: f32 = 0.15;
const SCHEDULE: Schedule = Schedule { epochs: 5, batch_size: 8, learning_rate: 0.004 };
/// A batch has `SCHEDULE.batch_size` chunks of this many examples from one project each, so that a
/// project's classes compete with each other.
const CHUNK_LENGTH: usize = 32;

/// An example with its tokens as rows of the embedding table.
struct EncodedExample<'a> {
    example: &'a PredictorExample<'a>,
    slot_rows: Vec<usize>,
    type_rows: Vec<usize>,
}

/// `projects` has the examples of each project, with the fold that must exclude them.
pub fn train_predictor(projects: &[(usize, Vec<PredictorExample>)]) -> Result<Predictor> {
    let get_all_tokens =
        |example: &PredictorExample| [&example.tokens[..], &example.expected.tokens].concat();
    let mut tokens = find_most_common(projects, MAX_TOKENS, get_all_tokens);
    tokens.extend(tokens::tokenize_optionality());
    tokens.sort_unstable();
    let get_stdlib_label = |PredictorExample { base_type, expected, .. }: &PredictorExample| {
        Vec::from_iter(expected.is_stdlib.then(|| (base_type.clone(), expected.tokens.clone())))
    };
    let common_types = find_most_common(projects, MAX_COMMON_TYPES, get_stdlib_label);
    let common_types = common_types.into_iter().unique_by(|(ty, _)| ty.clone()).collect();
    let predictor =
        Predictor { tokens, common_types, dimensions: DIMENSIONS, ..Predictor::default() };

    let train_without = |fold: usize| {
        let included = projects.iter().filter(|(excluded_fold, _)| *excluded_fold != fold);
        train_fold(&predictor, included.map(|(_, examples)| &examples[..]))
    };
    let folds: Vec<_> =
        (0..FOLD_COUNT).into_par_iter().map(train_without).collect::<Result<_>>()?;
    let (tables, layers): (Vec<EmbeddingTable>, _) = folds.into_iter().unzip();
    let rows = (0..predictor.tokens.len())
        .flat_map(|row| tables.iter().flat_map(move |table| table.get_row(row)));
    let largest = rows.clone().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    let step = largest / f32::from(i8::MAX);
    let embeddings = rows.map(|value| (value / step).round() as i8).collect();
    Ok(Predictor { embeddings, step, layers, ..predictor })
}

/// Up to `limit` items, by descending number of projects that contain them.
fn find_most_common<T: Ord + Clone + Hash>(
    projects: &[(usize, Vec<PredictorExample>)],
    limit: usize,
    get_items: impl Fn(&PredictorExample) -> Vec<T>,
) -> Vec<T> {
    let min_projects = MIN_PROJECTS.min(projects.len().div_ceil(4));
    let items =
        projects.iter().flat_map(|(_, examples)| examples.iter().flat_map(&get_items).unique());
    let frequent = items.counts().into_iter().filter(|&(_, count)| count >= min_projects);
    let ordered = frequent.map(|(item, count)| (Reverse(count), item)).sorted_unstable();
    ordered.take(limit).map(|(_, item)| item).collect()
}

fn train_fold<'a>(
    predictor: &'a Predictor,
    projects: impl Iterator<Item = &'a [PredictorExample<'a>]>,
) -> Result<(EmbeddingTable, ResidualLayer)> {
    let find_rows = |tokens: &[Token]| predictor.find_rows(tokens).collect_vec();
    let encode_example = |example: &'a PredictorExample| EncodedExample {
        example,
        slot_rows: find_rows(&example.tokens),
        type_rows: find_rows(&example.expected.tokens),
    };
    let chunks = projects.flat_map(|examples| examples.chunks(CHUNK_LENGTH));
    let chunks = chunks.map(|chunk| chunk.iter().map(encode_example).collect_vec()).collect_vec();
    let common_types =
        predictor.common_types.iter().map(|(ty, tokens)| (ty, find_rows(tokens))).collect_vec();
    let optionality_rows = find_rows(&tokens::tokenize_optionality());

    let rng = &mut Rng::with_seed(1);
    let mut table = EmbeddingTable::new(rng, predictor.tokens.len(), DIMENSIONS);
    let input = init_random_weights(rng, DIMENSIONS, HIDDEN_WIDTH, 0.2)?;
    let output = init_random_weights(rng, HIDDEN_WIDTH, DIMENSIONS, 0.05)?;
    let mut optimizers = Optimizers::new([(&input, LAYER_DECAY), (&output, LAYER_DECAY)])?;
    SCHEDULE.for_each_batch(&chunks, |batch, rate_factor| {
        let batch = batch.iter().copied().flatten().collect_vec();
        let drop_tokens = |encoded: &&EncodedExample| {
            encoded.slot_rows.iter().copied().filter(|_| rng.f32() >= DROPOUT).collect_vec()
        };
        let slot_bags = batch.iter().map(drop_tokens).collect_vec();
        // The negative samples are the common types and the other labels in the batch.
        let mut type_bags = common_types.iter().map(|(_, rows)| &rows[..]).collect_vec();
        let mut indices: FxHashMap<&Type, u32> =
            common_types.iter().map(|(ty, _)| *ty).zip(0..).collect();
        let targets = batch.iter().map(|encoded| {
            *indices.entry(&encoded.example.base_type).or_insert_with(|| {
                type_bags.push(&encoded.type_rows);
                type_bags.len() as u32 - 1
            })
        });
        let targets = Tensor::new(targets.collect_vec(), CPU)?;
        let bags =
            [slot_bags.iter().map(Vec::as_slice).collect(), type_bags, vec![&optionality_rows[..]]];
        let vectors: Vec<Var> = bags.iter().map(|bags| table.embed_bags(bags)).try_collect()?;
        // Rescale for dropout, which makes a bag's vector shorter than at inference time.
        let slots = (vectors[0].as_tensor() / f64::from(1.0 - DROPOUT).sqrt())?;
        let slots = (slots.matmul(&input)?.relu()?.matmul(&output)? + slots)?;
        let is_optional = batch.iter().map(|encoded| f32::from(encoded.example.is_optional));
        let is_optional = Tensor::from_vec(is_optional.collect(), (batch.len(), 1), CPU)?;
        let optionality = slots.matmul(&vectors[2].t()?)?.clamp(-12.0, 12.0)?;
        let loss = (candle_nn::loss::cross_entropy(&slots.matmul(&vectors[1].t()?)?, &targets)?
            + candle_nn::loss::binary_cross_entropy_with_logit(&optionality, &is_optional)?)?;
        let gradients = loss.backward()?;
        for (bags, vectors) in bags.iter().zip(&vectors) {
            table.update_rows(
                bags,
                vectors,
                &gradients,
                EMBEDDING_LEARNING_RATE * rate_factor as f32,
            )?;
        }
        optimizers.update_weights(&gradients, SCHEDULE.learning_rate * rate_factor)
    })?;
    Ok((table, ResidualLayer { input: to_matrix(&input)?, output: to_matrix(&output)? }))
}

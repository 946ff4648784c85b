//! The predictor: embeds a slot and a type, and scores the pair by their dot product.
//!
//! It has two folds, each trained on half of the projects. The ranker is trained on out-of-fold
//! predictions, so that it does not overestimate the predictor's accuracy.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::network::{MAX_WIDTH, Matrix};
use super::tokens::Token;
use hintsmith_python::types::Type;

pub const FOLD_COUNT: usize = 2;
/// Separate sums of this many products let the compiler use vector instructions.
const LANES: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Predictor {
    /// Sorted.
    pub tokens: Vec<Token>,
    /// The length of a vector in one fold.
    pub dimensions: usize,
    /// For each token, one vector for each fold, quantized in multiples of `step`.
    pub embeddings: Vec<i8>,
    pub step: f32,
    /// One for each fold, or none.
    pub layers: Vec<ResidualLayer>,
    /// The types that the predictor can propose, with their tokens.
    pub common_types: Vec<(Type, Vec<Token>)>,
}

/// Adds `relu(vector * input) * output` to a slot's vector, so that its tokens can interact.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResidualLayer {
    pub input: Matrix,
    pub output: Matrix,
}

impl Predictor {
    pub fn find_rows<'a>(&'a self, tokens: &'a [Token]) -> impl Iterator<Item = usize> {
        tokens.iter().filter_map(|token| self.tokens.binary_search(token).ok())
    }

    /// The concatenated vectors of `folds` for a bag of `tokens`.
    pub fn embed_tokens(&self, tokens: &[Token], folds: &Range<usize>) -> Vec<f32> {
        let (mut sum, mut count) = (vec![0.0; folds.len() * self.dimensions], 0);
        for row in self.find_rows(tokens) {
            let embedding = &self.embeddings[(row * FOLD_COUNT + folds.start) * self.dimensions..];
            sum.iter_mut().zip(embedding).for_each(|(sum, &value)| *sum += f32::from(value));
            count += 1;
        }
        let scale = self.step * compute_bag_weight(count);
        sum.iter_mut().for_each(|value| *value *= scale);
        sum
    }

    /// Scaled so that its dot product with a type's vector is the mean logit over `folds`.
    pub fn embed_slot(&self, tokens: &[Token], folds: &Range<usize>) -> Vec<f32> {
        let mut vectors = self.embed_tokens(tokens, folds);
        let layers = self.layers.iter().skip(folds.start);
        for (vector, layer) in vectors.chunks_mut(self.dimensions).zip(layers) {
            let mut hidden = vec![0.0; layer.input.width];
            layer.input.accumulate_dense_product(&mut hidden, vector);
            hidden.iter_mut().for_each(|value| *value = value.max(0.0));
            layer.output.accumulate_dense_product(vector, &hidden);
        }
        vectors.iter_mut().for_each(|value| *value /= folds.len() as f32);
        vectors
    }

    pub(super) fn has_valid_shapes(&self) -> bool {
        let is_valid = |ResidualLayer { input, output }: &ResidualLayer| {
            input.width <= MAX_WIDTH
                && input.has_shape(self.dimensions, input.width)
                && output.has_shape(input.width, self.dimensions)
        };
        (1..=MAX_WIDTH).contains(&self.dimensions)
            && self.dimensions.is_multiple_of(LANES)
            && self.embeddings.len() == self.tokens.len() * FOLD_COUNT * self.dimensions
            && self.common_types.len() <= MAX_WIDTH
            && self.layers.iter().all(is_valid)
    }
}

pub fn compute_bag_weight(token_count: usize) -> f32 {
    1.0 / (token_count.max(1) as f32).sqrt()
}

pub fn compute_logit(slot: &[f32], ty: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (slot_chunk, type_chunk) in
        slot.as_chunks::<LANES>().0.iter().zip(ty.as_chunks::<LANES>().0)
    {
        (0..LANES).for_each(|lane| sums[lane] += slot_chunk[lane] * type_chunk[lane]);
    }
    sums.iter().sum()
}

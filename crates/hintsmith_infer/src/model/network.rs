//! The ranker: a small network that scores each candidate relative to the other candidates.
//!
//! Training builds the same network from tensors; a test there compares the two.

use serde::{Deserialize, Serialize};

/// The non-zero values of a row of features.
pub type SparseVector = Vec<(u16, f32)>;

/// The indices of a `SparseVector` must fit in 16 bits.
pub(super) const MAX_WIDTH: usize = 4096;

/// One row of `width` weights for each input.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Matrix {
    pub width: usize,
    pub weights: Vec<f32>,
}

impl Matrix {
    pub(super) fn count_rows(&self) -> usize {
        self.weights.len() / self.width.max(1)
    }

    pub(super) fn has_shape(&self, row_count: usize, width: usize) -> bool {
        width > 0 && self.width == width && Some(self.weights.len()) == row_count.checked_mul(width)
    }

    /// Adds the product of the dense row `inputs` and this matrix to `sum`.
    pub(super) fn accumulate_dense_product(&self, sum: &mut [f32], inputs: &[f32]) {
        self.accumulate_product(sum, compact_values(inputs, &mut vec![(0, 0.0); inputs.len()]));
    }

    fn accumulate_product(&self, sum: &mut [f32], inputs: &[(u16, f32)]) {
        /// A block of this many sums stays in vector registers.
        const BLOCK_WIDTH: usize = 32;
        let (blocks, remainder) = sum.as_chunks_mut::<BLOCK_WIDTH>();
        for (index, block) in blocks.iter_mut().enumerate() {
            let mut sums = *block;
            self.accumulate_columns(&mut sums, index * BLOCK_WIDTH, inputs);
            *block = sums;
        }
        if !remainder.is_empty() {
            self.accumulate_columns(remainder, self.width - remainder.len(), inputs);
        }
    }

    #[inline(always)]
    fn accumulate_columns(&self, sums: &mut [f32], first_column: usize, inputs: &[(u16, f32)]) {
        for &(index, value) in inputs {
            let row = &self.weights[usize::from(index) * self.width + first_column..][..sums.len()];
            sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += value * weight);
        }
    }
}

/// The non-zero entries of `values`, in `buffer`, which must be at least as long.
fn compact_values<'a>(values: &[f32], buffer: &'a mut [(u16, f32)]) -> &'a [(u16, f32)] {
    let mut count = 0;
    // An unconditional write avoids a branch that would often be mispredicted.
    for (index, &value) in (0..).zip(values) {
        buffer[count] = (index, value);
        count += usize::from(value != 0.0);
    }
    &buffer[..count]
}

pub(super) fn to_sparse<const WIDTH: usize>(values: &[f32; WIDTH]) -> SparseVector {
    compact_values(values, &mut [(0, 0.0); WIDTH]).to_vec()
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Network {
    pub slot: Matrix,
    pub candidate: Matrix,
    pub hidden: Matrix,
    pub pooled: Matrix,
    pub second_bias: Vec<f32>,
    pub output: Vec<f32>,
    /// The scale and shift that calibration fitted for the scores.
    pub calibration: (f32, f32),
}

impl Network {
    pub(super) fn has_valid_shapes(&self, feature_count: usize) -> bool {
        let (first_width, second_width) = (self.slot.width, self.output.len());
        let slot_rows = self.slot.count_rows().min(feature_count);
        self.slot.has_shape(slot_rows, first_width)
            && self.candidate.has_shape(feature_count - slot_rows, first_width)
            && self.hidden.has_shape(first_width, second_width)
            && self.pooled.has_shape(first_width, second_width)
            && self.second_bias.len() == second_width
            && first_width <= MAX_WIDTH
    }

    /// The log odds of each candidate against "none of these".
    pub fn compute_scores(&self, slot: &SparseVector, candidates: &[SparseVector]) -> Vec<f32> {
        let width = self.slot.width;
        let mut shared = vec![0.0; width];
        self.slot.accumulate_product(&mut shared, slot);
        let mut hidden = shared.repeat(candidates.len());
        let mut pooled = vec![0.0; width];
        let pooling_weight = compute_pooling_weight(candidates.len());
        for (row, candidate) in hidden.chunks_mut(width).zip(candidates) {
            self.candidate.accumulate_product(row, candidate);
            for (value, pooled) in row.iter_mut().zip(&mut pooled) {
                *value = value.max(0.0);
                *pooled += *value * pooling_weight;
            }
        }
        let mut buffer = vec![(0, 0.0); width];
        let mut context = self.second_bias.clone();
        self.pooled.accumulate_product(&mut context, compact_values(&pooled, &mut buffer));
        let mut second = context.clone();
        let compute_score = |row: &[f32]| {
            second.copy_from_slice(&context);
            self.hidden.accumulate_product(&mut second, compact_values(row, &mut buffer));
            second.iter().zip(&self.output).map(|(value, weight)| value.max(0.0) * weight).sum()
        };
        hidden.chunks(width).map(compute_score).collect()
    }
}

pub fn compute_pooling_weight(candidate_count: usize) -> f32 {
    1.0 / (candidate_count as f32).sqrt()
}

/// The probability of each candidate. The remainder is the probability that none is correct.
pub fn compute_probabilities(scores: &[f32], (scale, shift): (f32, f32)) -> Vec<f32> {
    let odds: Vec<f32> =
        scores.iter().map(|score| (score * scale + shift).min(30.0).exp()).collect();
    let total = 1.0 + odds.iter().sum::<f32>();
    odds.into_iter().map(|odds| odds / total).collect()
}

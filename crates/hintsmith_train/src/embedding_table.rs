//! Token embeddings with sparse Adagrad updates.
//!
//! candle's gradient for a table is dense, so a step would cost as much as the whole vocabulary.

use anyhow::{Context, Result};
use candle_core::Var;
use candle_core::backprop::GradStore;
use fastrand::Rng;

use super::tensors::{CPU, flatten_tensor};
use hintsmith_infer::model::predictor::compute_bag_weight;

const MAX_INITIAL_MAGNITUDE: f32 = 0.05;
/// Damps the first updates of a row, so that a rare token gets a short vector.
const INITIAL_SQUARED_GRADIENT: f32 = 1e-5;

pub struct EmbeddingTable {
    width: usize,
    values: Vec<f32>,
    /// For each row, the sum of its mean squared gradients.
    squared_gradients: Vec<f32>,
}

impl EmbeddingTable {
    pub fn new(rng: &mut Rng, row_count: usize, width: usize) -> Self {
        let values =
            (0..row_count * width).map(|_| (rng.f32() * 2.0 - 1.0) * MAX_INITIAL_MAGNITUDE);
        let squared_gradients = vec![INITIAL_SQUARED_GRADIENT; row_count];
        Self { width, values: values.collect(), squared_gradients }
    }

    pub fn get_row(&self, row: usize) -> &[f32] {
        &self.values[row * self.width..][..self.width]
    }

    /// One vector for each of `bags`, which are lists of rows.
    pub fn embed_bags(&self, bags: &[&[usize]]) -> Result<Var> {
        let mut sums = vec![0.0; bags.len() * self.width];
        for (sum, bag) in sums.chunks_mut(self.width).zip(bags) {
            let weight = compute_bag_weight(bag.len());
            for &row in *bag {
                sum.iter_mut()
                    .zip(self.get_row(row))
                    .for_each(|(sum, value)| *sum += weight * value);
            }
        }
        Ok(Var::from_vec(sums, (bags.len(), self.width), CPU)?)
    }

    /// Applies the gradient of `vectors`, which `embed_bags` returned for `bags`.
    pub fn update_rows(
        &mut self,
        bags: &[&[usize]],
        vectors: &Var,
        gradients: &GradStore,
        learning_rate: f32,
    ) -> Result<()> {
        let gradients = flatten_tensor(gradients.get(vectors).context("the loss ignores a bag")?)?;
        for (gradient, bag) in gradients.chunks(self.width).zip(bags) {
            let weight = compute_bag_weight(bag.len());
            let squares: f32 = gradient.iter().map(|value| (weight * value).powi(2)).sum();
            for &row in *bag {
                self.squared_gradients[row] += squares / self.width as f32;
                let step = learning_rate * weight / self.squared_gradients[row].sqrt();
                let values = &mut self.values[row * self.width..][..self.width];
                values.iter_mut().zip(gradient).for_each(|(value, slope)| *value -= step * slope);
            }
        }
        Ok(())
    }
}

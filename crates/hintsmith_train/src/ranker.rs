//! Trains the ranker: a softmax over a slot's candidates and a "none of these" class.

use anyhow::Result;
use candle_core::{DType, Tensor, Var};
use fastrand::Rng;
use itertools::Itertools;

use super::ranking_examples::RankingExample;
use super::tensors::{CPU, Optimizers, Schedule, flatten_tensor, init_random_weights, to_matrix};
use hintsmith_infer::model::features::{CANDIDATE_WIDTH, SLOT_WIDTH};
use hintsmith_infer::model::network::{
    Network, SparseVector, compute_pooling_weight, compute_probabilities,
};

const FIRST_WIDTH: usize = 128;
const SECOND_WIDTH: usize = 64;
/// Slot features can identify a project, so their weights decay strongly. Candidate weights decay
/// weakly, or those of rare evidence kinds would vanish between their examples.
const SLOT_DECAY: f64 = 7.0;
const CANDIDATE_DECAY: f64 = 0.4;
const UPPER_DECAY: f64 = 2.0;
/// Users bring code that was never typed, which is a small part of the corpus.
const NEVER_TYPED_CALIBRATION_WEIGHT: f64 = 3.0;
const SCHEDULE: Schedule = Schedule { epochs: 4, batch_size: 256, learning_rate: 0.003 };

struct Weights {
    slot: Var,
    candidate: Var,
    hidden: Var,
    pooled: Var,
    second_bias: Var,
    output: Var,
}

impl Weights {
    fn new() -> Result<Self> {
        let rng = &mut Rng::with_seed(2);
        Ok(Self {
            slot: init_random_weights(rng, SLOT_WIDTH, FIRST_WIDTH, 0.1)?,
            candidate: init_random_weights(rng, CANDIDATE_WIDTH, FIRST_WIDTH, 0.15)?,
            hidden: init_random_weights(rng, FIRST_WIDTH, SECOND_WIDTH, 0.2)?,
            pooled: init_random_weights(rng, FIRST_WIDTH, SECOND_WIDTH, 0.03)?,
            second_bias: init_random_weights(rng, 1, SECOND_WIDTH, 0.1)?,
            output: init_random_weights(rng, SECOND_WIDTH, 1, 0.2)?,
        })
    }

    /// The scores of all candidates in the batch, as one column, and the slot of each.
    fn compute_scores(&self, batch: &[&RankingExample]) -> Result<(Tensor, Tensor)> {
        let slot_indices = batch
            .iter()
            .zip(0u32..)
            .flat_map(|(example, index)| example.candidates.iter().map(move |_| index));
        let slot_indices = Tensor::new(slot_indices.collect_vec(), CPU)?;
        let slots = to_dense(batch.iter().map(|example| &example.features), SLOT_WIDTH)?
            .matmul(&self.slot)?;
        let candidates =
            to_dense(batch.iter().flat_map(|example| &example.candidates), CANDIDATE_WIDTH)?
                .matmul(&self.candidate)?;
        let hidden = (candidates + slots.index_select(&slot_indices, 0)?)?.relu()?;
        let weights = batch
            .iter()
            .flat_map(|example| [compute_pooling_weight(example.candidates.len()); FIRST_WIDTH])
            .collect_vec();
        let pooled = Tensor::zeros((batch.len(), FIRST_WIDTH), DType::F32, CPU)?.index_add(
            &slot_indices,
            &hidden,
            0,
        )?;
        let pooled = (pooled * Tensor::from_vec(weights, (batch.len(), FIRST_WIDTH), CPU)?)?;
        let context = pooled.matmul(&self.pooled)?.broadcast_add(&self.second_bias)?;
        let second =
            (hidden.matmul(&self.hidden)? + context.index_select(&slot_indices, 0)?)?.relu()?;
        Ok((second.matmul(&self.output)?, slot_indices))
    }

    fn compute_loss(&self, batch: &[&RankingExample]) -> Result<Tensor> {
        let (scores, slot_indices) = self.compute_scores(batch)?;
        let scores = scores.minimum(30.0)?;
        let is_expected = batch.iter().flat_map(|example| {
            (0..example.candidates.len())
                .map(|index| f32::from(example.expected_index == Some(index)))
        });
        let expected_scores = (&scores
            * Tensor::from_vec(is_expected.collect_vec(), scores.dims(), CPU)?)?
        .sum_all()?;
        // "None of these" has the score 0, and so the odds 1.
        let totals = Tensor::ones((batch.len(), 1), DType::F32, CPU)?.index_add(
            &slot_indices,
            &scores.exp()?,
            0,
        )?;
        Ok(((totals.log()?.sum_all()? - expected_scores)? / batch.len() as f64)?)
    }

    fn to_network(&self) -> Result<Network> {
        Ok(Network {
            slot: to_matrix(&self.slot)?,
            candidate: to_matrix(&self.candidate)?,
            hidden: to_matrix(&self.hidden)?,
            pooled: to_matrix(&self.pooled)?,
            second_bias: flatten_tensor(&self.second_bias)?,
            output: flatten_tensor(&self.output)?,
            calibration: (1.0, 0.0),
        })
    }
}

fn to_dense<'a>(rows: impl Iterator<Item = &'a SparseVector>, width: usize) -> Result<Tensor> {
    let rows = rows.collect_vec();
    let mut values = vec![0.0f32; rows.len() * width];
    for (row, sparse) in values.chunks_mut(width).zip(&rows) {
        sparse.iter().for_each(|&(index, value)| row[usize::from(index)] = value);
    }
    Ok(Tensor::from_vec(values, (rows.len(), width), CPU)?)
}

pub fn train_ranker(examples: &[RankingExample]) -> Result<Network> {
    let weights = Weights::new()?;
    let Weights { slot, candidate, hidden, pooled, second_bias, output } = &weights;
    let upper = [hidden, pooled, second_bias, output].map(|weights| (weights, UPPER_DECAY));
    let mut optimizers = Optimizers::new(
        [(slot, SLOT_DECAY), (candidate, CANDIDATE_DECAY)].into_iter().chain(upper),
    )?;
    SCHEDULE.for_each_batch(examples, |batch, rate_factor| {
        let gradients = weights.compute_loss(batch)?.backward()?;
        optimizers.update_weights(&gradients, SCHEDULE.learning_rate * rate_factor)
    })?;
    weights.to_network()
}

/// The scale and shift that maximize the likelihood of the held-out `examples`.
pub fn fit_calibration(network: &Network, examples: &[RankingExample]) -> (f32, f32) {
    let last = examples.iter().filter(|example| example.is_last && example.is_resolvable);
    let scored = last
        .map(|example| (network.compute_scores(&example.features, &example.candidates), example))
        .collect_vec();
    let compute_log_likelihood = |calibration: (f32, f32)| {
        let terms = scored.iter().map(|(scores, example)| {
            let probabilities = compute_probabilities(scores, calibration);
            let likelihood = (example.expected_index)
                .map_or(1.0 - probabilities.iter().sum::<f32>(), |index| probabilities[index]);
            let weight = if example.is_never_typed { NEVER_TYPED_CALIBRATION_WEIGHT } else { 1.0 };
            weight * f64::from(likelihood.max(1e-6).ln())
        });
        terms.sum::<f64>()
    };
    let grid = (14..=24)
        .cartesian_product(-6..=6)
        .map(|(scale, shift)| (scale as f32 / 20.0, shift as f32 / 10.0));
    let best = grid
        .chain([network.calibration])
        .map(|calibration| (calibration, compute_log_likelihood(calibration)))
        .max_by(|a, b| a.1.total_cmp(&b.1));
    best.map_or(network.calibration, |(calibration, _)| calibration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inference_scores_match_training_scores() {
        let candidates = vec![vec![(0, 1.0), (7, 0.5)], vec![(3, -0.7)], vec![(7, 1.0), (20, 2.0)]];
        let example = RankingExample {
            features: vec![(0, 1.0), (4, 0.3)],
            candidates,
            expected_index: None,
            is_last: true,
            is_resolvable: true,
            is_never_typed: false,
        };
        let weights = Weights::new().unwrap();
        let trained = flatten_tensor(&weights.compute_scores(&[&example]).unwrap().0).unwrap();
        let inferred =
            weights.to_network().unwrap().compute_scores(&example.features, &example.candidates);
        assert_eq!(inferred.len(), 3);
        assert!(
            trained.iter().zip(&inferred).all(|(a, b)| (a - b).abs() < 1e-5),
            "{trained:?} {inferred:?}"
        );
    }
}

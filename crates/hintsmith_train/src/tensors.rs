//! Tensor utilities and the training loop for the predictor and the ranker.

use anyhow::Result;
use candle_core::backprop::GradStore;
use candle_core::{Device, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use fastrand::Rng;

use hintsmith_infer::model::network::Matrix;

pub const CPU: &Device = &Device::Cpu;

/// Seeded, so that the same corpus gives the same weights.
pub fn init_random_weights(
    rng: &mut Rng,
    rows: usize,
    width: usize,
    max_magnitude: f32,
) -> Result<Var> {
    let values: Vec<f32> =
        (0..rows * width).map(|_| (rng.f32() * 2.0 - 1.0) * max_magnitude).collect();
    Ok(Var::from_tensor(&Tensor::from_vec(values, (rows, width), CPU)?)?)
}

pub fn flatten_tensor(tensor: &Tensor) -> Result<Vec<f32>> {
    Ok(tensor.flatten_all()?.to_vec1()?)
}

pub fn to_matrix(weights: &Var) -> Result<Matrix> {
    Ok(Matrix { width: weights.dim(1)?, weights: flatten_tensor(weights)? })
}

pub struct Schedule {
    pub epochs: usize,
    pub batch_size: usize,
    pub learning_rate: f64,
}

impl Schedule {
    /// Calls `run_step` with each shuffled batch, and with a factor for the learning rate that
    /// decays to zero.
    pub fn for_each_batch<T>(
        &self,
        items: &[T],
        mut run_step: impl FnMut(&[&T], f64) -> Result<()>,
    ) -> Result<()> {
        // A small corpus still needs this many steps to learn anything.
        const MIN_STEPS: usize = 100;
        let (mut rng, mut order) = (Rng::with_seed(0), Vec::from_iter(items));
        let batch_count = items.len().div_ceil(self.batch_size).max(1);
        let epochs = self.epochs.max(MIN_STEPS / batch_count);
        for epoch in 0..epochs {
            rng.shuffle(&mut order);
            for (index, batch) in order.chunks(self.batch_size).enumerate() {
                let progress = (epoch * batch_count + index) as f64 / (epochs * batch_count) as f64;
                run_step(batch, (1.0 - progress).min(0.05 + progress * 30.0))?;
            }
        }
        Ok(())
    }
}

/// One optimizer for each weight matrix, since each has its own weight decay.
pub struct Optimizers(Vec<AdamW>);

impl Optimizers {
    pub fn new<'a>(weights: impl IntoIterator<Item = (&'a Var, f64)>) -> Result<Self> {
        let optimizers = weights.into_iter().map(|(weights, weight_decay)| {
            AdamW::new(
                vec![weights.clone()],
                ParamsAdamW { weight_decay, ..ParamsAdamW::default() },
            )
        });
        Ok(Self(optimizers.collect::<Result<_, _>>()?))
    }

    pub fn update_weights(&mut self, gradients: &GradStore, learning_rate: f64) -> Result<()> {
        for optimizer in &mut self.0 {
            optimizer.set_learning_rate(learning_rate);
            optimizer.step(gradients)?;
        }
        Ok(())
    }
}

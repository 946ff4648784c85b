//! The serialized model weights.

mod version_1;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::features;
use super::network::{Matrix, Network};
use super::predictor::Predictor;

const EMBEDDED_WEIGHTS: &[u8] = include_bytes!("../../../../model/weights.bin");
const MAX_MODEL_BYTES: u64 = 64 << 20;
/// Followed by one byte with the format version. A file of version 1 has no header.
const HEADER: &[u8] = b"hintsmith model ";
const FORMAT_VERSION: u8 = b'2';
const INVALID_FILE: &str = "the file was not made by `hintsmith train`";
const NEWER_FILE: &str = "it was made by a newer version of hintsmith";

static EMBEDDED_MODEL: LazyLock<Result<Arc<Model>>> =
    LazyLock::new(|| Model::from_bytes(EMBEDDED_WEIGHTS).map(Arc::new));

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Model {
    /// The names of the rows of the network's slot matrix, and then of its candidate matrix.
    pub features: Vec<String>,
    pub predictor: Predictor,
    /// `None` at the start of training.
    pub network: Option<Network>,
}

impl Model {
    /// Starts to decode the embedded model on another thread.
    pub fn preload_model() {
        std::thread::spawn(|| LazyLock::force(&EMBEDDED_MODEL));
    }

    /// Loads the model in `file`, or the embedded model if `file` is `None`.
    pub fn load_model(file: Option<&Path>) -> Result<Arc<Self>> {
        let Some(file) = file else {
            let model = EMBEDDED_MODEL.as_ref().cloned();
            return model.map_err(|error| anyhow!("the built-in model is out of date: {error}"));
        };
        let read_model = || {
            ensure!(
                file.metadata()?.len() <= MAX_MODEL_BYTES,
                "the file size exceeds {MAX_MODEL_BYTES} bytes"
            );
            Self::from_bytes(&std::fs::read(file)?).map(Arc::new)
        };
        read_model().with_context(|| format!("cannot use the model {}", file.display()))
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_extend(self, [HEADER, &[FORMAT_VERSION]].concat())?)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut model = Self::decode_bytes(bytes)?;
        let network = model.network.as_mut().context(INVALID_FILE)?;
        ensure!(
            network.has_valid_shapes(model.features.len()) && model.predictor.has_valid_shapes(),
            "the weight matrices have inconsistent dimensions"
        );
        let names = features::list_feature_names();
        let (slot_names, candidate_names) = names.split_at(features::SLOT_WIDTH);
        let stored_names = model.features.split_at(network.slot.count_rows());
        network.slot = reorder_rows(&network.slot, stored_names.0, slot_names)?;
        network.candidate = reorder_rows(&network.candidate, stored_names.1, candidate_names)?;
        Ok(Self { features: names, ..model })
    }

    fn decode_bytes(bytes: &[u8]) -> Result<Self> {
        let model = match bytes.strip_prefix(HEADER).and_then(<[u8]>::split_first) {
            Some((&version, content)) => {
                ensure!(version == FORMAT_VERSION, NEWER_FILE);
                postcard::from_bytes(content)
            }
            None => postcard::from_bytes::<version_1::Model>(bytes).map(Self::from),
        };
        model.ok().context(INVALID_FILE)
    }
}

/// The rows of `matrix` in the order of `names`. A feature that is not among `stored_names` is
/// newer than the model, and gets zero weights.
fn reorder_rows(matrix: &Matrix, stored_names: &[String], names: &[String]) -> Result<Matrix> {
    let mut weights = vec![0.0; names.len() * matrix.width];
    for (name, row) in stored_names.iter().zip(matrix.weights.chunks(matrix.width)) {
        let index = names.iter().position(|other| other == name).context(NEWER_FILE)?;
        weights[index * matrix.width..][..matrix.width].copy_from_slice(row);
    }
    Ok(Matrix { width: matrix.width, weights })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_match_the_features_and_stay_small() {
        let model = Model::decode_bytes(EMBEDDED_WEIGHTS).unwrap();
        assert_eq!(model.features, features::list_feature_names());
        assert!(EMBEDDED_WEIGHTS.len() <= 20_000_000);
    }

    #[test]
    fn a_feature_that_the_file_lacks_has_zero_weights() {
        let mut model = Model::from_bytes(EMBEDDED_WEIGHTS).unwrap();
        let matrix = &mut model.network.as_mut().unwrap().slot;
        let mut expected = matrix.weights.clone();
        expected[matrix.width..2 * matrix.width].fill(0.0);
        matrix.weights.drain(matrix.width..2 * matrix.width);
        model.features.remove(1);
        let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert!(loaded.network.unwrap().slot.weights == expected);
    }

    #[test]
    fn a_deeply_nested_type_is_an_error() {
        // Each level is an empty head and one part.
        let bytes = [0, 1].repeat(1_000_000);
        let error = postcard::from_bytes::<hintsmith_python::types::Type>(&bytes).unwrap_err();
        assert_eq!(error, postcard::Error::SerdeDeCustom);
    }

    #[test]
    fn an_unknown_feature_or_format_version_is_rejected() {
        let mut model = Model::from_bytes(EMBEDDED_WEIGHTS).unwrap();
        model.features[0] = "unknown feature".into();
        for bytes in [model.to_bytes().unwrap(), b"hintsmith model 3".to_vec()] {
            assert_eq!(Model::from_bytes(&bytes).err().unwrap().to_string(), NEWER_FILE);
        }
    }
}

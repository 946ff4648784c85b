//! Migrates model files of format version 1, whose predictor has no hidden layer.

use serde::Deserialize;

use crate::model::network::Network;
use crate::model::predictor::Predictor;
use crate::model::tokens::Token;
use hintsmith_python::types::Type;

const DIMENSIONS: usize = 32;

#[derive(Deserialize)]
pub struct Model {
    features: Vec<String>,
    tokens: Vec<Token>,
    embeddings: Vec<i8>,
    step: f32,
    common_types: Vec<(Type, Vec<Token>)>,
    network: Option<Network>,
}

impl From<Model> for super::Model {
    fn from(Model { features, tokens, embeddings, step, common_types, network }: Model) -> Self {
        let (dimensions, layers) = (DIMENSIONS, Vec::new());
        let predictor = Predictor { tokens, dimensions, embeddings, step, layers, common_types };
        Self { features, predictor, network }
    }
}

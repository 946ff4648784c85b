//! The dependency graph, evidence, the learned model, the LLM client and the fixed-point loop.

pub mod evidence;
pub mod frameworks;
pub mod graph;
pub mod inference;
pub mod labels;
pub mod llm;
pub mod model;
pub mod trace;

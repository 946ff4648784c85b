//! argparse.

use super::Framework;
use super::command_options::get_destination_name;
use crate::evidence::{EvidenceKind, InferenceContext, SlotEvidence};
use hintsmith_python::syntax::{Kind, ModuleIndex};
use hintsmith_python::types::Type;

/// It lists no package, since a parser often comes from another library.
pub(super) const FRAMEWORK: Framework = Framework { collect_evidence, ..Framework::EMPTY };

/// A value whose attributes are mostly the project's options is the parsed namespace.
fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let attributes: Vec<_> =
        evidence.constraints.members.iter().filter(|(name, _)| !name.starts_with("__")).collect();
    let option_count = attributes
        .iter()
        .filter(|(name, _)| context.type_index.frameworks.options.contains(*name))
        .count();
    if let Some(&&(_, node_ref)) =
        attributes.first().filter(|_| option_count * 3 >= attributes.len() * 2)
    {
        evidence.add_item(
            EvidenceKind::ParsedOptions,
            Type::new_class("argparse:Namespace"),
            1.0 - 0.5f32.powi(option_count as i32),
            Some(node_ref),
        );
    }
}

pub(super) fn collect_option_names(module: &ModuleIndex) -> Vec<String> {
    if !module.tree.text.contains("add_argument") {
        return Vec::new();
    }
    let calls = module
        .tree
        .root()
        .descendants()
        .filter(|node| node.kind() == Kind::Call && node.get_last_name() == "add_argument");
    calls.filter_map(get_destination_name).collect()
}

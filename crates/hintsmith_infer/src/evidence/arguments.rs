//! Values that flow into a parameter or a variable: defaults, arguments and assignments.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{EvidenceKind, InferenceContext, SlotEvidence, TypedValue};
use crate::graph::{Flow, NodeRef};
use hintsmith_python::syntax::{Field, Kind, Node, is_mock_class};
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

/// Further call sites rarely add a type, and cost time.
const MAX_FLOWS: usize = 24;

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (modules, file) = (context.graph.modules, evidence.slot.file);
    let slot = evidence.slot.get_slot(modules);
    if slot.is_return() {
        return;
    }
    let is_parameter = slot.get_parameter_kind().is_some();
    // A parameter that is passed to itself in a recursive call adds no information.
    let is_recursive = |flow: &&Flow| {
        flow.node_ref.file == file
            && modules[file].resolve_parameter(context.graph.get_node(flow.node_ref))
                == Some(evidence.slot.index)
    };
    let is_invalid_on_purpose = |flow: &&Flow| {
        modules.project[flow.node_ref.file].is_test
            && context.graph.get_node(flow.node_ref).is_expected_to_raise()
    };
    let flows = context.graph.get_inflow(evidence.slot).iter();
    let flows = flows.filter(|flow| !is_recursive(flow) && !is_invalid_on_purpose(flow));
    let (by_name, resolved): (Vec<&Flow>, Vec<_>) = flows.partition(|flow| flow.is_by_name);
    let evaluate_flows = |flows: &[&Flow]| -> Vec<TypedValue> {
        sample_flows(context, flows)
            .into_iter()
            .map(|flow| context.evaluate_expression(flow.node_ref))
            .map(|value| replace_test_doubles(context, evidence, value))
            .collect()
    };
    let (mut values, name_matches) = (evaluate_flows(&resolved), evaluate_flows(&by_name));
    evidence.record_values(EvidenceKind::ArgumentByName, &name_matches);
    if let Some(joined) = context.join_values(&name_matches) {
        evidence.add_value(EvidenceKind::ArgumentByName, joined);
    }
    if let Some(node) = slot.value.filter(|_| is_parameter) {
        let mut default = context.evaluate_expression(NodeRef { file, node });
        // An `object()` sentinel marks the argument as optional and implies no type.
        if default.ty.is_class("builtins:object") {
            default.ty = Type::Unknown;
        }
        evidence.add_value(EvidenceKind::Default, default.clone());
        values.push(default);
    }
    let kind = if is_parameter { EvidenceKind::Argument } else { EvidenceKind::Assigned };
    evidence.add_inflow(context, kind, values);
    if is_parameter {
        collect_common_protocols(context, evidence);
        collect_rebindings(context, evidence);
        let first_use = evidence.constraints.uses.first().copied().filter(|_| !slot.is_starred());
        let test = first_use.filter(|&node_ref| is_none_handled(context.graph.get_node(node_ref)));
        evidence.inflow.extend(test.map(TypedValue::new_none));
    }
}

/// Whether `read` is the `x` of `if x is None:`, and that branch neither raises nor asserts.
fn is_none_handled(read: Node) -> bool {
    let (test, branch) = (read.parent(), read.parent().parent());
    let is_error = |node: Node| matches!(node.kind(), Kind::RaiseStatement | Kind::AssertStatement);
    test.text() == format!("{} is None", read.text())
        && branch.field(Field::Consequence).is_some_and(|body| !body.descendants().any(is_error))
}

/// Evenly spaced flows, and those of the others that add a type.
fn sample_flows<'f>(context: &InferenceContext, flows: &[&'f Flow]) -> Vec<&'f Flow> {
    let get_classes = |flow: &Flow| {
        let members = context.graph.get_type(flow.node_ref).get_members().iter();
        members.map(|ty| (ty.get_name(), *ty == Type::None)).collect_vec()
    };
    let step = flows.len().div_ceil(MAX_FLOWS).max(1);
    let mut sample = flows.iter().copied().step_by(step).collect_vec();
    if step > 1 {
        let mut seen: FxHashSet<_> = sample.iter().map(|flow| get_classes(flow)).collect();
        sample.extend(flows.iter().filter(|flow| seen.insert(get_classes(flow))).take(MAX_FLOWS));
    }
    sample
}

/// Arguments of different collection classes, such as a list and a set, share a protocol.
fn collect_common_protocols(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let Some(joined) = context.join_values(&evidence.inflow) else { return };
    let collections = joined.ty.exclude_none();
    let members = collections.get_members();
    if members.len() < 2 || members.iter().any(|ty| ty.get_arguments().is_empty()) {
        return;
    }
    let element = context.snapshot.join_types(context.snapshot.get_element_type(&collections));
    for class in ["typing:Sequence", "typing:Iterable"] {
        let ty = Type::new_generic(class, [element.clone()]);
        if element != Type::Never && context.snapshot.is_assignable(&collections, &ty) {
            evidence.add_value(EvidenceKind::Generalised, TypedValue { ty, ..joined });
        }
    }
}

/// `if path is None: path = default_path()` indicates the parameter's non-`None` type.
fn collect_rebindings(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (module, file) = (&context.graph.modules[evidence.slot.file], evidence.slot.file);
    let parameter = module.get_node(module.slots[evidence.slot.index].anchor);
    let values = module.iter_bindings(parameter).filter_map(Node::get_assigned_value);
    for value in values.take(4).map(|node| context.evaluate_expression(NodeRef::new(file, node))) {
        evidence.add_value(
            EvidenceKind::Rebound,
            TypedValue { ty: context.snapshot.join_types([value.ty]), ..value },
        );
    }
}

/// Replaces each test double in `value` with its nearest base class outside the tests.
fn replace_test_doubles(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    value: TypedValue,
) -> TypedValue {
    let project = context.graph.modules.project;
    if project[evidence.slot.file].is_test {
        return value;
    }
    let is_test = |name: &QualifiedName| context.find_test_file(name).is_some();
    let ty = value.ty.map_types(&|part| match part.get_name().filter(|name| is_test(name)) {
        Some(double) => {
            let info = context.snapshot.get_class_info(double);
            info.mro
                .iter()
                .find(|base| !is_test(base))
                .map_or(Type::Unknown, |base| context.snapshot.instantiate_class(base))
        }
        None if project[value.node_ref.file].is_test
            && part.get_name().is_some_and(is_mock_class) =>
        {
            Type::Unknown
        }
        None => part,
    });
    TypedValue { ty, ..value }
}

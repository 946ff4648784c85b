//! The fields of an ORM's model. Without stubs or a plugin, a checker takes the value of
//! `article.title` for the field itself.

use super::Tracer;
use crate::evidence::{InferenceContext, SlotEvidence};
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, Type};

/// The number of local assignments through which a value is traced.
const MAX_DEPTH: u8 = 2;

pub(super) struct Descriptors {
    /// Each field's class name ends with one of these. This test avoids most class lookups.
    pub suffixes: &'static [&'static str],
    pub base_classes: &'static [&'static str],
    /// A part of the name of a slot that holds the field itself.
    pub noun: &'static str,
    pub is_model: fn(&Tracer, &Type) -> bool,
}

impl Descriptors {
    fn is_field(&self, context: &InferenceContext, ty: &Type) -> bool {
        ty.get_name().is_some_and(|class| {
            self.suffixes.iter().any(|suffix| class.as_str().ends_with(suffix))
                && self.base_classes.iter().any(|base| context.snapshot.inherits_from(class, base))
        })
    }

    /// `ty` with `Unknown` for each field class, if `node` reads a field of a model instance.
    pub fn erase_fields(&self, tracer: &Tracer, node: Node, ty: &Type) -> Option<Type> {
        let is_field = |part: &Type| self.is_field(tracer.context, part);
        (ty.contains(&is_field) && self.reads_field(tracer, node, MAX_DEPTH))
            .then(|| ty.map_types(&|part| if is_field(&part) { Type::Unknown } else { part }))
    }

    fn reads_field(&self, tracer: &Tracer, node: Node, depth: u8) -> bool {
        node.descendants().any(|node| match node.kind() {
            Kind::Attribute => {
                let ty = tracer.context.graph.get_type(NodeRef::new(tracer.file, node));
                let is_model = |object: Node| {
                    let owner = tracer.trace_node(object).ty;
                    owner.get_members().iter().any(|member| (self.is_model)(tracer, member))
                };
                ty.contains(&|part| self.is_field(tracer.context, part))
                    && node.field(Field::Object).is_some_and(is_model)
            }
            Kind::Identifier if depth > 0 => {
                let mut values =
                    tracer.module.iter_bindings(node).filter_map(Node::get_assigned_value);
                values.any(|value| self.reads_field(tracer, value, depth - 1))
            }
            _ => false,
        })
    }

    /// Whether `ty` puts a field in a signature that does not handle fields themselves.
    pub fn is_field_as_value(
        &self,
        context: &InferenceContext,
        evidence: &SlotEvidence,
        ty: &Type,
    ) -> bool {
        let is_field =
            |part: &Type| self.is_field(context, part.get_instance_type().unwrap_or(part));
        let is_constructed = |node_ref: NodeRef| {
            let mut callees = context.graph.get_node(node_ref).descendants();
            callees.any(|node| {
                node.get_role() == Field::Function
                    && is_field(context.graph.get_type(NodeRef::new(node_ref.file, node)))
            })
        };
        ty.contains(&is_field)
            && evidence.slot.get_function_id(context.graph.modules).is_some()
            && !context.get_subject_name(evidence.slot).to_lowercase().contains(self.noun)
            && !evidence.enclosing_class.as_ref().is_some_and(is_field)
            && !evidence.constraints.tested_classes.iter().any(|(class, _)| is_field(class))
            && !evidence.inflow.iter().any(|value| is_constructed(value.node_ref))
    }
}

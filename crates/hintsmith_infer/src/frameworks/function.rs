//! The function that contains a slot, as the frameworks' rules see it.

use super::Tracer;
use super::tables::{Entry, matches_name};
use crate::evidence::{InferenceContext, SlotEvidence};
use crate::graph::{FunctionId, SlotId};
use hintsmith_python::syntax::{Node, Slot};
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

pub(super) struct FrameworkFunction<'a> {
    pub tracer: Tracer<'a>,
    pub id: FunctionId,
    pub node: Node<'a>,
    pub name: &'a str,
    pub slot: &'a Slot<'a>,
    /// The index of `slot` among the parameters, not counting a receiver. `None` for the return.
    pub position: Option<usize>,
    /// An instance of the class that it is a method of, or else `Unknown`.
    pub owner: Type,
}

impl<'a> FrameworkFunction<'a> {
    pub fn new(context: &'a InferenceContext<'a>, evidence: &SlotEvidence) -> Option<Self> {
        let (modules, SlotId { file, index }) = (context.graph.modules, evidence.slot);
        let id = evidence.slot.get_function_id(modules)?;
        let (function, slot) = (id.get_function(modules), evidence.slot.get_slot(modules));
        Some(Self {
            tracer: Tracer::new(context, file),
            id,
            node: id.get_node(modules),
            name: function.name,
            slot,
            position: (!slot.is_return()).then(|| index - function.parameters.start),
            owner: function.class.and(evidence.enclosing_class.clone()).unwrap_or_default(),
        })
    }

    pub fn get_bases(&self) -> &'a [QualifiedName] {
        self.tracer.get_mro(&self.owner).get(1..).unwrap_or_default()
    }

    /// Whether the qualified name of an ancestor of the function's class starts with `prefix`.
    pub fn has_base_from(&self, prefix: &str) -> bool {
        self.get_bases().iter().any(|base| base.as_str().starts_with(prefix))
    }

    pub fn find_decorator(&self, names: &str) -> Option<Node<'a>> {
        self.node.get_decorators().find(|decorator| matches_name(names, decorator.get_last_name()))
    }

    /// The signature that a base class or a decorator fixes.
    pub fn find_entry(&self) -> Option<Entry> {
        let inherited = self.tracer.find_member_entry(self.get_bases(), self.name, false);
        let is_property = self.node.has_decorator(crate::graph::PROPERTY_DECORATORS);
        inherited.filter(|entry| entry.is_function() && !is_property).or_else(|| {
            let name = self.node.get_decorators().last()?.get_last_name();
            let frameworks = self.tracer.context.iter_frameworks();
            frameworks
                .filter(|framework| framework.is_imported_by(self.tracer.module))
                .find_map(|framework| Entry::find_by_name(framework, framework.decorators, name))
        })
    }

    /// An instance of `class`, if the parameter is used through one of the `distinctive` members,
    /// and through none that `class` lacks.
    pub fn match_members(
        &self,
        evidence: &SlotEvidence,
        distinctive: &str,
        class: &str,
    ) -> Option<Type> {
        let mut members = evidence.constraints.members.iter().map(|&(member, _)| member);
        let is_used = members
            .clone()
            .any(|member| !member.starts_with("__") && matches_name(distinctive, member));
        let ty =
            (is_used && self.position.is_some()).then(|| self.tracer.lookup_class(class))??;
        let snapshot = self.tracer.context.snapshot;
        members.all(|member| snapshot.has_member(&ty, member) != Some(false)).then_some(ty)
    }
}

//! Duck typing: the classes and protocols that have the members accessed on a value.

use std::cmp::Reverse;

use itertools::Itertools;

use super::type_index::ClassEntry;
use super::{EvidenceKind, InferenceContext, SlotEvidence, UseConstraints};
use crate::graph::NodeRef;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::Kind;
use hintsmith_python::types::{ClassLookup, TUPLE, Type};

const MAX_CLASSES: usize = 4;

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (slot, file) = (evidence.slot.get_slot(context.graph.modules), evidence.slot.file);
    if slot.is_starred() {
        let node_ref = evidence.constraints.elements.first().copied();
        return evidence.add_item(
            EvidenceKind::ElementUse,
            context.infer_element_type(&evidence.constraints, 1),
            1.0,
            node_ref,
        );
    }
    let Some(node_ref) = evidence
        .constraints
        .members
        .iter()
        .min_by_key(|(name, _)| name.starts_with("__"))
        .map(|(_, node_ref)| *node_ref)
    else {
        return;
    };
    let matches = context.find_matching_classes(&evidence.constraints, file);
    for entry in matches.iter().take(MAX_CLASSES) {
        let ty = context.fill_type_arguments(
            context.snapshot.instantiate_class(&entry.name),
            &evidence.constraints,
            1,
        );
        evidence.add_item(EvidenceKind::HasMembers, ty, 1.0 / matches.len() as f32, Some(node_ref));
    }
    for (index, ty) in
        context.infer_structural_types(&evidence.constraints, 1).into_iter().enumerate()
    {
        evidence.add_item(EvidenceKind::Structure, ty, 1.0 / (1 + index) as f32, Some(node_ref));
    }
}

impl InferenceContext<'_> {
    /// The most general classes with the members in `constraints`, most likely first.
    pub fn find_matching_classes(
        &self,
        constraints: &UseConstraints,
        file: FileId,
    ) -> Vec<&ClassEntry> {
        let required = constraints
            .members
            .iter()
            .map(|(name, _)| *name)
            .filter(|name| !matches!(*name, "__eq__" | "__class__" | "__dict__" | "__doc__"));
        let required = required.collect_vec();
        let Some(rarest) = required
            .iter()
            .filter(|name| !name.starts_with("__"))
            .min_by_key(|name| self.type_index.iter_by_member(name).len())
        else {
            return Vec::new();
        };
        // One member in five may belong to a subclass or be set externally.
        let max_missing =
            if constraints.is_narrowed { required.len() / 2 } else { required.len() / 5 };
        let count_missing = |entry: &ClassEntry| {
            required.iter().filter(|name| !entry.info.members.contains(**name)).count()
        };

        let rarest_indexed = required
            .iter()
            .filter(|name| {
                !name.starts_with("__") && self.type_index.iter_by_member(name).len() > 0
            })
            .min_by_key(|name| self.type_index.iter_by_member(name).len());
        let entries = self
            .type_index
            .iter_by_member(rarest_indexed.filter(|_| max_missing > 0).unwrap_or(rarest));
        let best = entries
            .filter(|entry| {
                count_missing(entry) <= max_missing && !self.is_test_double(&entry.name, file)
            })
            .min_set_by_key(|entry| count_missing(entry));
        let is_matched = |name| best.binary_search_by(|entry| entry.name.cmp(name)).is_ok();
        let general =
            best.iter().copied().filter(|entry| !entry.info.mro[1..].iter().any(is_matched));
        let get_sort_key = |entry: &&ClassEntry| {
            (
                entry.name.as_str() != "builtins:str",
                !self.type_index.is_in_file(file, &entry.name),
                Reverse(entry.file_count),
            )
        };
        general.sorted_by_key(get_sort_key).collect()
    }

    /// Container and callable types, which are identified by operations rather than members.
    pub fn infer_structural_types(&self, constraints: &UseConstraints, depth: u8) -> Vec<Type> {
        let uses_only = |allowed: &[&str]| {
            constraints
                .members
                .iter()
                .all(|(name, _)| name.starts_with("__") || allowed.contains(name))
        };
        let instantiate_classes = |classes: &[&str]| {
            classes
                .iter()
                .map(|class| {
                    self.fill_type_arguments(
                        self.snapshot.instantiate_class(&(*class).into()),
                        constraints,
                        depth,
                    )
                })
                .collect_vec()
        };
        let is_keyed =
            ["keys", "items", "values", "get"].iter().any(|name| constraints.requires_member(name))
                || (constraints.requires_member("__getitem__")
                    || constraints.requires_member("__setitem__"))
                    && constraints
                        .keys
                        .iter()
                        .any(|&key| self.evaluate_expression(key).ty.is_class("builtins:str"));
        if let Some(&call) = constraints.calls.first() {
            vec![self.infer_callable_type(call, depth), Type::new_callable(None, Type::Any)]
        } else if is_keyed
            && uses_only(&["keys", "items", "values", "get"])
            && !constraints.requires_member("__setitem__")
        {
            instantiate_classes(&["builtins:dict", "typing:Mapping"])
        } else if is_keyed
            && uses_only(&["keys", "items", "values", "get", "pop", "setdefault", "update", "copy"])
        {
            instantiate_classes(&["builtins:dict"])
        } else if let Some(targets) = constraints.unpacked.filter(|_| uses_only(&[])) {
            let types = self
                .graph
                .get_node(targets)
                .children()
                .map(|target| self.infer_from_uses(NodeRef::new(targets.file, target), depth));
            vec![Type::new_generic(TUPLE, types)]
        } else if !uses_only(&[]) {
            Vec::new()
        } else if constraints.requires_member("__next__") {
            instantiate_classes(&["typing:Iterator"])
        } else if constraints.requires_member("__aiter__") {
            instantiate_classes(&["typing:AsyncIterable"])
        } else if constraints.requires_member("__getitem__")
            || constraints.requires_member("__len__")
        {
            instantiate_classes(&["builtins:list", "typing:Sequence"])
                .into_iter()
                .chain([Type::new_builtin("str"), Type::new_builtin("bytes")])
                .collect()
        } else if constraints.requires_member("__iter__")
            || constraints.requires_member("__contains__")
        {
            instantiate_classes(&["typing:Iterable", "builtins:list", "typing:Sequence"])
        } else {
            Vec::new()
        }
    }

    fn infer_callable_type(&self, call: NodeRef, depth: u8) -> Type {
        let node = self.graph.get_node(call);
        let arguments = node.get_arguments().map(|argument| {
            let is_plain = !matches!(
                argument.kind(),
                Kind::KeywordArgument | Kind::ListSplat | Kind::DictionarySplat
            );
            is_plain.then(|| {
                self.snapshot
                    .join_types([self.evaluate_expression(NodeRef::new(call.file, argument)).ty])
            })
        });
        let result = match node.parent().kind() {
            Kind::ExpressionStatement => Type::None,
            Kind::Await => Type::new_generic("typing:Awaitable", [Type::Any]),
            Kind::NotOperator
            | Kind::IfStatement
            | Kind::IfClause
            | Kind::ElifClause
            | Kind::BooleanOperator => Type::new_builtin("bool"),
            _ => self.infer_from_uses(call, depth),
        };
        Type::new_callable(arguments.collect(), result)
    }

    /// Infers the unknown type arguments of `container` from the uses of its keys and elements.
    pub(super) fn fill_type_arguments(
        &self,
        container: Type,
        constraints: &UseConstraints,
        depth: u8,
    ) -> Type {
        let Type::Class(name, arguments) = &container else { return container };
        if name.as_str() == "typing:IO" {
            let written = constraints.uses.iter().filter_map(|&node_ref| {
                Some(NodeRef::new(
                    node_ref.file,
                    self.graph.get_node(node_ref).get_method_call()?.1.get_argument(0)?,
                ))
            });
            let is_binary = written
                .map(|node_ref| self.evaluate_expression(node_ref).ty)
                .any(|ty| ty.is_class("builtins:bytes"));
            return Type::new_generic(
                "typing:IO",
                [Type::new_builtin(if is_binary { "bytes" } else { "str" })],
            );
        }
        let infer_key_type = || {
            self.snapshot.join_types(
                constraints
                    .keys
                    .iter()
                    .take(4)
                    .map(|&key| self.evaluate_expression(key).ty)
                    .collect_vec(),
            )
        };
        let replace_unknown = |ty: Type, other: Type| {
            if matches!(ty, Type::Never | Type::Unknown) { other } else { ty }
        };
        let inferred = match arguments.len() {
            1 => Type::Class(
                name.clone(),
                [replace_unknown(
                    self.infer_element_type(constraints, depth),
                    if constraints.requires_member("__getitem__") {
                        Type::Unknown
                    } else {
                        replace_unknown(infer_key_type(), Type::Unknown)
                    },
                )]
                .into(),
            ),
            2 if self.snapshot.get_mapping_types(&container).is_some() => {
                let value = if constraints.requires_member("__iter__") {
                    Type::Unknown
                } else {
                    self.infer_element_type(constraints, depth)
                };
                Type::Class(
                    name.clone(),
                    [replace_unknown(infer_key_type(), Type::new_builtin("str")), value].into(),
                )
            }
            _ => return container,
        };
        if inferred.is_fully_known() || constraints.uses.is_empty() {
            inferred
        } else {
            self.snapshot
                .join_types([self.infer_contents(&inferred, &constraints.uses).ty, inferred])
        }
    }

    fn infer_element_type(&self, constraints: &UseConstraints, depth: u8) -> Type {
        let types = constraints
            .elements
            .iter()
            .take(3)
            .map(|&element| self.infer_from_uses(element, depth));
        types.into_iter().find(|ty| *ty != Type::Unknown).unwrap_or_default()
    }

    /// The most likely type of an expression or a loop variable, from its uses and its name.
    fn infer_from_uses(&self, node_ref: NodeRef, depth: u8) -> Type {
        let Some(depth) = depth.checked_sub(1) else { return Type::Unknown };
        let node = self.graph.get_node(node_ref);
        if node.kind().is_pattern() {
            return Type::new_generic(
                TUPLE,
                node.children().map(|target| {
                    self.infer_from_uses(NodeRef::new(node_ref.file, target), depth + 1)
                }),
            );
        }
        let constraints = self.collect_constraints(node_ref);
        let suggested = constraints
            .expected_types
            .iter()
            .map(|item| self.to_writable_type(&item.ty).exclude_none().widen_literals())
            .find(|ty| ty.get_members().len() == 1 && ty.get_name().is_some());
        let infer_from_members = || {
            let matches = self.find_matching_classes(&constraints, node_ref.file);
            let first = matches
                .first()
                .filter(|first| matches.len() <= 2 || first.name.as_str() == "builtins:str")?;
            Some(self.snapshot.instantiate_class(&first.name))
        };
        let infer_from_name = || {
            let named =
                (node.kind() == Kind::Identifier).then(|| self.find_type_by_name(node.text()))?;
            named.filter(|&(_, weight)| weight >= 0.5).map(|(ty, _)| ty)
        };
        suggested.or_else(infer_from_members).or_else(infer_from_name).unwrap_or_default()
    }
}

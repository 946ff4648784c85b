//! The type of an expression as evidence: normalized, and weighted by the estimates it rests on.

use std::cell::Cell;

use super::InferenceContext;
use super::evaluator::Evaluator;
use crate::graph::{NodeRef, SlotId};
use hintsmith_python::types::{ClassLookup, Type};

#[derive(Clone, Debug)]
pub struct TypedValue {
    /// Has an `Unknown` union member if some members could not be inferred.
    pub ty: Type,
    /// The lowest confidence among the inferred types that `ty` depends on.
    pub weight: f32,
    pub node_ref: NodeRef,
}

impl TypedValue {
    pub(super) fn new_none(node_ref: NodeRef) -> Self {
        Self { ty: Type::None, weight: 1.0, node_ref }
    }
}

impl InferenceContext<'_> {
    pub fn evaluate_expression(&self, node_ref: NodeRef) -> TypedValue {
        let weight = Cell::new(1.0);
        let ty = Evaluator { context: self, file: node_ref.file, weight: &weight, depth: 0 }
            .evaluate_node(self.graph.get_node(node_ref));
        let weight =
            if ty == Type::Unknown { 0.0 } else { weight.get().min(self.compute_weight(node_ref)) };
        TypedValue { ty: self.normalize_type(&ty, node_ref), weight, node_ref }
    }

    /// The lowest confidence among the overlay types that the type at `node_ref` depends on.
    pub(crate) fn compute_weight(&self, node_ref: NodeRef) -> f32 {
        if self.overlay_confidences.is_empty() {
            return 1.0;
        }
        let slice = self.graph.compute_backward_slice(node_ref, |slot| self.is_declared(slot));
        let get_confidence = |slot: &SlotId| self.overlay_confidences.get(slot).copied();
        slice.slots.iter().filter_map(get_confidence).fold(1.0, f32::min)
    }

    /// Refines `container` with the values inserted at `reads`, which must not be empty.
    pub(crate) fn infer_contents(&self, container: &Type, reads: &[NodeRef]) -> TypedValue {
        let weight = Cell::new(1.0);
        let refined = reads.iter().map(|&node_ref| {
            let evaluator =
                Evaluator { context: self, file: node_ref.file, weight: &weight, depth: 1 };
            self.normalize_type(
                &evaluator.refine_container(container, self.graph.get_node(node_ref)),
                node_ref,
            )
        });
        let ty = self.snapshot.join_types(refined.collect::<Vec<_>>());
        let stored = reads.iter().flat_map(|&node_ref| {
            self.graph
                .get_node(node_ref)
                .get_stored_values()
                .into_iter()
                .map(move |value| NodeRef::new(node_ref.file, value))
        });
        let first = stored.clone().next().or(reads.first().copied());
        let best = stored
            .take(5)
            .map(|node_ref| self.compute_weight(node_ref))
            .reduce(f32::max)
            .unwrap_or(1.0);
        TypedValue {
            ty,
            weight: weight.get().min(best),
            node_ref: first.expect("`reads` is not empty"),
        }
    }

    /// A concrete type, with internal classes mapped to public ones.
    fn normalize_type(&self, ty: &Type, node_ref: NodeRef) -> Type {
        self.to_concrete_type(ty, node_ref).map_types(&to_public_type)
    }

    /// Widens literals, and resolves `Self` at `node_ref`.
    pub(super) fn to_concrete_type(&self, ty: &Type, node_ref: NodeRef) -> Type {
        ty.map_types(&|part| match part {
            Type::SelfType => self.get_enclosing_class(node_ref).unwrap_or_default(),
            Type::Literal(_, class) => Type::new_instance(class),
            other => other,
        })
    }

    /// An instance of the class that contains `node_ref`.
    pub fn get_enclosing_class(&self, node_ref: NodeRef) -> Option<Type> {
        let module = &self.graph.modules[node_ref.file];
        let class = &module.classes[module.find_enclosing_class(self.graph.get_node(node_ref))?];
        Some(
            self.snapshot
                .instantiate_class(&self.graph.modules.qualify_path(node_ref.file, &class.path)),
        )
    }
}

/// The public type for a class that is internal or unconventional in annotations.
pub(super) fn to_public_type(ty: Type) -> Type {
    let Type::Class(name, arguments) = &ty else { return ty };
    let with_arguments = |class: &str, range: std::ops::Range<usize>| {
        Type::new_generic(
            class,
            range.map(|index| arguments.get(index).cloned().unwrap_or_default()),
        )
    };
    match name.as_str() {
        "_collections_abc:dict_keys" | "collections:_odict_keys" => {
            with_arguments("typing:KeysView", 0..1)
        }
        "_collections_abc:dict_values" | "collections:_odict_values" => {
            with_arguments("typing:ValuesView", 1..2)
        }
        "_collections_abc:dict_items" | "collections:_odict_items" => {
            with_arguments("typing:ItemsView", 0..2)
        }
        "types:GeneratorType"
        | "builtins:map"
        | "builtins:filter"
        | "builtins:zip"
        | "builtins:reversed"
        | "itertools:chain"
        | "itertools:dropwhile"
        | "itertools:filterfalse"
        | "itertools:takewhile"
        | "itertools:zip_longest"
        | "itertools:islice" => with_arguments("typing:Iterator", 0..1),
        "types:AsyncGeneratorType" => with_arguments("typing:AsyncIterator", 0..1),
        "types:CoroutineType" => with_arguments("typing:Coroutine", 0..3),
        "contextlib:_GeneratorContextManager" => {
            with_arguments("contextlib:AbstractContextManager", 0..1)
        }
        "functools:_Wrapped" => {
            Type::new_callable(None, arguments.last().cloned().unwrap_or_default())
        }
        "functools:partial" | "functools:_lru_cache_wrapper" => {
            Type::new_callable(None, arguments.first().cloned().unwrap_or_default())
        }
        "builtins:slice" => Type::new_instance(name.clone()),
        "_io:TextIOWrapper" => Type::new_class("typing:TextIO"),
        "_io:BufferedReader" | "_io:BufferedWriter" | "_io:BufferedRandom" => {
            Type::new_class("typing:BinaryIO")
        }
        "types:NotImplementedType" | "builtins:_NotImplementedType" => Type::Never,

        _ if name.get_module() == "unittest.mock" => Type::Unknown,
        _ => ty,
    }
}

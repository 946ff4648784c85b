//! Infers the types of variables that need no annotation in the source from their assigned values.

use crate::report::Annotation;
use hintsmith_checker::{Checker, Snapshot};
use hintsmith_infer::graph::{Graph, NodeRef, SlotId};
use hintsmith_infer::inference::TypeAssignment;
use hintsmith_python::syntax::{Field, ModuleIndexes, Node, SlotKind};
use hintsmith_python::types::{CALLABLE, ClassLookup, QualifiedName, TYPE, Type};

/// A type with more names is less useful than `Incomplete`.
const MAX_TYPE_NAMES: usize = 10;

pub fn add_variable_types(
    graph: &Graph,
    checker: &Checker,
    mut types: TypeAssignment,
) -> TypeAssignment {
    let files = Vec::from_iter(graph.regions.keys().copied());
    let inferred = checker.map_parallel(&files, |snapshot, &file| {
        let module = &graph.modules[file];
        let attributes = module.classes.iter().flat_map(|class| class.attributes.values());
        let slots =
            module.variables.values().chain(attributes).map(|&index| SlotId { file, index });
        Vec::from_iter(
            slots.filter_map(|slot| Some((slot, infer_from_values(graph, snapshot, slot)?))),
        )
    });
    for (slot, ty) in inferred.concat() {
        types.entry(slot).or_insert(ty);
    }
    let (snapshot, all_types) = (checker.take_snapshot(), types.clone());
    types.retain(|&slot, ty| is_compatible_with_bases(graph, &snapshot, &all_types, slot, ty));
    types
}

fn infer_from_values(graph: &Graph, snapshot: &Snapshot, slot: SlotId) -> Option<Type> {
    let module = &graph.modules[slot.file];
    let anchor = module.get_node(slot.get_slot(graph.modules).anchor);
    let bindings = module.scopes.get_symbol(anchor).into_iter().flat_map(|symbol| &symbol.bindings);
    let targets = bindings.map(|&id| module.get_node(id)).chain([anchor]);
    // mypy accepts only an alias or `Incomplete` as a base class or an annotation.
    let mut reads = module.scopes.get_symbol(anchor).into_iter().flat_map(|symbol| &symbol.reads);
    let is_type = |node: Node| {
        node.parent().get_role() == Field::Superclasses
            || node
                .ancestors()
                .any(|ancestor| matches!(ancestor.get_role(), Field::Type | Field::ReturnType))
    };
    if reads.any(|&id| is_type(module.get_node(id))) {
        return None;
    }
    let assigned = targets
        .map(|target| NodeRef::new(slot.file, target.get_assigned_value().unwrap_or(target)));
    let inflow =
        graph.get_inflow(slot).iter().filter(|flow| !flow.is_by_name).map(|flow| flow.node_ref);
    let union = Type::new_union(
        assigned.chain(inflow).map(|node_ref| graph.get_type(node_ref).widen_literals()),
    );
    to_variable_type(snapshot, union, anchor.text())
}

/// The type to declare for the variable `name`, whose values have the type `union`.
pub fn to_variable_type(snapshot: &Snapshot, union: Type, name: &str) -> Option<Type> {
    if union.get_members().iter().any(Type::is_dynamic) {
        return None;
    }
    let ty = snapshot.join_types([union]).map_types(&|part| match &part {
        Type::Variable(_) | Type::SelfType | Type::Never => Type::Unknown,
        _ if part.is_preallocated_list() => Type::new_generic("builtins:list", [Type::Unknown]),
        // ty's display text for a function has no keywords or defaults.
        _ if part.is_class(CALLABLE) => {
            Type::new_callable(None, part.get_arguments().last().cloned().unwrap_or_default())
        }
        _ => part,
    });
    let is_uninformative = |member: &Type| {
        member.is_dynamic()
            || (member.is_class(TYPE)
                && member.get_arguments().iter().filter_map(Type::get_name).any(|class| {
                    class.get_last_name() == name || class.get_last_name() == "NoneType"
                }))
            || (member.is_class(TYPE) && !member.is_fully_known())
            || member.is_class(CALLABLE)
            || [
                "builtins:property",
                "builtins:staticmethod",
                "builtins:classmethod",
                "types:ModuleType",
            ]
            .iter()
            .any(|name| member.is_class(name))
    };
    (ty != Type::None
        && ty.count_names() <= MAX_TYPE_NAMES
        && !ty.get_members().iter().any(is_uninformative))
    .then_some(ty)
}

/// mypy compares a class variable with those that it overrides, and ty does not.
fn is_compatible_with_bases(
    graph: &Graph,
    snapshot: &Snapshot,
    types: &TypeAssignment,
    slot: SlotId,
    ty: &Type,
) -> bool {
    let (modules, variable) = (graph.modules, slot.get_slot(graph.modules));
    let SlotKind::Variable { class: Some(class) } = variable.kind else { return true };
    let name = QualifiedName::new(
        &modules.project[slot.file].module,
        &modules[slot.file].classes[class].path,
    );
    let info = snapshot.get_class_info(&name);
    let mut bases = info
        .mro
        .iter()
        .skip(1)
        .filter(|base| snapshot.get_class_info(base).members.contains(variable.name));
    bases.all(|base| {
        let Some(file) =
            snapshot.find_defining_file(base).filter(|file| graph.regions.contains_key(file))
        else {
            return false;
        };
        let Some(class) = modules[file].find_class_by_path(base.get_path()) else {
            return false;
        };
        let Some(&index) = class.attributes.get(variable.name) else {
            return modules[file].scopes.get_in_scope(class.node, variable.name).is_none();
        };
        let inherited = SlotId { file, index };
        let base_type =
            graph.get_declared_type(snapshot, inherited).or_else(|| types.get(&inherited).cloned());
        base_type.is_none_or(|base_type| {
            base_type.get_members().contains(ty)
                || base_type == *ty
                || ((ty.get_arguments().is_empty() || ty.is_class(TYPE))
                    && snapshot.is_assignable(ty, &base_type))
        })
    })
}

/// The report entry for a type that this module inferred, rather than the model.
pub fn build_annotation(modules: &ModuleIndexes, slot: SlotId) -> Annotation {
    let module = &modules[slot.file];
    Annotation {
        entity: module.get_entity_name(slot.index),
        slot: slot.get_slot(modules).name.to_owned(),
        line: module.get_entity_node(slot.index).get_line(),
        confidence: 1.0,
        evidence: vec!["ty infers it from the values that are assigned".to_owned().into()],
        ..Annotation::default()
    }
}

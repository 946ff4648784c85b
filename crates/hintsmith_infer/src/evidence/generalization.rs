//! Generalizations of observed types that authors commonly write instead.

use itertools::Itertools;

use super::{EvidenceKind, InferenceContext, SlotEvidence};
use hintsmith_python::types::{CALLABLE, ClassLookup, Origin, QualifiedName, TUPLE, TYPE, Type};

const MAX_GENERALIZED_TYPES: usize = 4;

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let is_parameter = evidence.slot.get_slot(context.graph.modules).get_parameter_kind().is_some();
    let enclosing_class = evidence.enclosing_class.clone();
    let observed = evidence
        .items
        .iter()
        .filter(|item| item.kind.is_observation() && item.ty.exclude_none().get_name().is_some());
    let best = observed
        .sorted_by(|a, b| b.weight.total_cmp(&a.weight))
        .unique_by(|item| item.ty.exclude_none())
        .take(MAX_GENERALIZED_TYPES);
    for item in best.cloned().collect_vec() {
        let ty = item.ty.exclude_none();
        let filled = if ty.is_fully_known() {
            ty.clone()
        } else {
            context.snapshot.join_types([
                context.fill_type_arguments(ty.clone(), &evidence.constraints, 1),
                ty.clone(),
            ])
        };
        let mut add_item = |kind: EvidenceKind, general_type: Type| {
            evidence.add_item(
                kind,
                if item.ty.is_optional() { general_type.to_optional() } else { general_type },
                item.weight,
                item.node_ref,
            );
        };
        if enclosing_class.as_ref() == Some(&ty) {
            add_item(EvidenceKind::Generalised, Type::SelfType);
        }
        if filled != ty {
            add_item(EvidenceKind::ElementUse, filled.clone());
        }
        list_generalizations(&filled, is_parameter)
            .into_iter()
            .for_each(|general_type| add_item(EvidenceKind::Generalised, general_type));
        find_base_classes(context, &filled)
            .into_iter()
            .for_each(|base| add_item(EvidenceKind::BaseClass, base));
    }
    collect_covering_aliases(context, evidence);
    // Let the ranker conclude that a slot accepts any value.
    evidence.add_item(EvidenceKind::Anything, Type::Any, 1.0, None);
    if is_parameter
        && evidence.constraints.members.is_empty()
        && (evidence.constraints.is_narrowed || evidence.constraints.is_formatted)
    {
        evidence.add_item(EvidenceKind::Anything, Type::new_builtin("object"), 1.0, None);
    }
}

fn list_generalizations(ty: &Type, is_parameter: bool) -> Vec<Type> {
    let build_type = |class: &str, arguments: &[Type]| Type::new_generic(class, arguments.to_vec());
    let list_sequence_types = |item: &Type| {
        ["typing:Sequence", "typing:Iterable"]
            .map(|class| build_type(class, std::slice::from_ref(item)))
            .to_vec()
    };
    match (ty.get_name().map_or("", |name| name.as_str()), ty.get_arguments()) {
        ("builtins:list", [item]) => list_sequence_types(item),
        (
            "builtins:set" | "builtins:frozenset" | "typing:Iterator" | "typing:KeysView"
            | "typing:ValuesView",
            [item],
        ) => vec![build_type("typing:Iterable", std::slice::from_ref(item))],
        ("typing:Iterable" | "typing:Sequence", item) if is_parameter => {
            vec![build_type("builtins:list", item), build_type("typing:Sequence", item)]
        }
        (TUPLE, [item, rest @ ..])
            if rest.iter().all(|other| other == item || *other == Type::Ellipsis) =>
        {
            let variadic = build_type(TUPLE, &[item.clone(), Type::Ellipsis]);
            list_sequence_types(item)
                .into_iter()
                .filter(|_| is_parameter)
                .chain([variadic])
                .filter(|general_type| general_type != ty)
                .collect()
        }
        ("builtins:dict", [key, value]) => {
            let any_valued = build_type("builtins:dict", &[key.clone(), Type::Any]);
            [build_type("typing:Mapping", ty.get_arguments())]
                .into_iter()
                .chain((*value != Type::Any).then_some(any_valued))
                .collect()
        }
        ("collections:defaultdict" | "collections:OrderedDict" | "typing:Mapping", pair) => {
            vec![build_type("builtins:dict", pair)]
        }
        ("builtins:int", _) => vec![Type::new_builtin("float")],
        ("_io:StringIO" | "typing:TextIO", _) => {
            vec![
                Type::new_class("typing:TextIO"),
                build_type("typing:IO", &[Type::new_builtin("str")]),
            ]
        }
        ("_io:BytesIO" | "typing:BinaryIO", _) => {
            vec![
                Type::new_class("typing:BinaryIO"),
                build_type("typing:IO", &[Type::new_builtin("bytes")]),
            ]
        }
        ("typing:IO", [content]) => vec![Type::new_class(if content.is_class("builtins:bytes") {
            "typing:BinaryIO"
        } else {
            "typing:TextIO"
        })],
        ("pathlib:Path", _) if is_parameter => {
            vec![Type::new_union([ty.clone(), Type::new_builtin("str")])]
        }
        (CALLABLE, [_, result]) => {
            vec![Type::new_callable(None, result.clone()), Type::new_callable(None, Type::Any)]
        }
        _ => Vec::new(),
    }
}

/// The nearest and the farthest distinctive base class of `ty`.
fn find_base_classes(context: &InferenceContext, ty: &Type) -> Vec<Type> {
    if let (true, [inner]) = (ty.is_class(TYPE) || ty.is_class("builtins:list"), ty.get_arguments())
    {
        return find_base_classes(context, inner)
            .into_iter()
            .filter_map(|base| Some(Type::Class(ty.get_name()?.clone(), [base].into())))
            .collect();
    }
    let Some(info) = ty.get_name().map(|name| context.snapshot.get_class_info(name)) else {
        return Vec::new();
    };
    let is_distinctive = |base: &&QualifiedName| {
        context.snapshot.get_class_info(base).origin != Origin::StandardLibrary
            || matches!(base.as_str(), "builtins:Exception" | "ast:AST" | "ast:expr")
    };
    let distinctive = info.mro[1..].iter().filter(is_distinctive).collect_vec();
    distinctive
        .first()
        .into_iter()
        .chain(distinctive.last())
        .unique()
        .map(|base| context.snapshot.instantiate_class(base))
        .collect()
}

/// Adds the project's aliases whose union members include observed types.
fn collect_covering_aliases(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let observed = evidence
        .items
        .iter()
        .filter(|item| item.kind.is_observation())
        .flat_map(|item| item.ty.get_members());
    let observed =
        observed.filter_map(Type::get_name).filter(|name| name.as_str() != CALLABLE).collect_vec();
    let is_called = !evidence.constraints.calls.is_empty()
        || evidence.inflow.iter().any(|value| value.ty.is_class(CALLABLE));
    let is_local = |name: &QualifiedName| context.type_index.is_in_file(evidence.slot.file, name);
    let aliases = context.type_index.alias_index.find_covering(&observed, is_called, is_local);
    for (alias, weight) in aliases {
        evidence.add_item(EvidenceKind::CoveringAlias, alias, weight, None);
    }
}

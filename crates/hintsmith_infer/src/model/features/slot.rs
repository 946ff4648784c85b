//! The features of a slot, which all of its candidates share.

use itertools::Itertools;

use super::{SlotView, encode_count, encode_flag};
use crate::evidence::UseConstraints;
use crate::graph::{PROPERTY_DECORATORS, Parent};
use hintsmith_python::syntax::{Kind, Node, ParameterKind};
use hintsmith_python::types::Type;

const MAX_INSPECTED_IMPORTS: usize = 20;

type SlotFeature = (&'static str, fn(&SlotView) -> f32);

pub const SLOT_FEATURES: &[SlotFeature] = &[
    ("bias", |_| 1.0),
    ("parameter", |view| encode_flag(view.slot.get_parameter_kind().is_some())),
    ("keyword only", |view| {
        encode_flag(view.slot.get_parameter_kind() == Some(ParameterKind::KeywordOnly))
    }),
    ("star", |view| encode_flag(view.slot.get_parameter_kind() == Some(ParameterKind::Star))),
    ("double star", |view| {
        encode_flag(view.slot.get_parameter_kind() == Some(ParameterKind::DoubleStar))
    }),
    ("return", |view| encode_flag(view.slot.is_return())),
    ("variable", |view| encode_flag(view.function.is_none())),
    ("method", |view| {
        encode_flag(view.function.is_some_and(|function| function.receiver.is_some()))
    }),
    ("special method", |view| {
        encode_flag(
            view.function
                .is_some_and(|function| function.is_dunder() && function.name != "__init__"),
        )
    }),
    ("constructor", |view| {
        encode_flag(view.function.is_some_and(|function| function.name == "__init__"))
    }),
    ("private", |view| {
        encode_flag(
            view.function
                .map_or(
                    view.slot.name,
                    |function| if function.is_dunder() { "" } else { function.name },
                )
                .starts_with('_'),
        )
    }),
    ("nested", |view| {
        encode_flag(view.function.is_some_and(|function| function.path.contains("<locals>")))
    }),
    ("generator", |view| encode_flag(view.function.is_some_and(|function| function.is_generator))),
    ("async", |view| encode_flag(view.function.is_some_and(|function| function.is_async))),
    ("property", |view| encode_flag(view.entity.has_decorator(PROPERTY_DECORATORS))),
    ("class method", |view| encode_flag(view.entity.has_decorator(&["classmethod"]))),
    ("context manager", |view| {
        encode_flag(view.entity.has_decorator(&[
            "contextmanager",
            "asynccontextmanager",
            "fixture",
        ]))
    }),
    ("decorated", |view| encode_flag(view.entity.get_decorators().next().is_some())),
    ("placeholder", |view| encode_flag(view.evidence.is_abstract)),
    ("in a test", |view| {
        encode_flag(view.context.graph.modules.project[view.evidence.slot.file].is_test)
    }),
    ("has parent", |view| {
        encode_flag(view.id.is_some_and(|id| {
            matches!(view.context.graph.overrides.get_parent(id), Some(Parent::Project(_)))
        }))
    }),
    ("has library parent", |view| {
        encode_flag(view.id.is_some_and(|id| {
            matches!(view.context.graph.overrides.get_parent(id), Some(Parent::Library(_)))
        }))
    }),
    ("overrides", |view| {
        encode_count(view.id.map_or(0, |id| view.context.graph.overrides.get_children(id).len()))
    }),
    ("references", |view| {
        encode_count(view.id.map_or(0, |id| view.context.graph.get_references(id).len()))
    }),
    ("subclasses", |view| {
        encode_count(
            view.evidence
                .enclosing_class
                .as_ref()
                .and_then(|class| view.context.type_index.get_entry(class.get_name()?))
                .map_or(0, |entry| entry.subclass_count),
        )
    }),
    ("modern python", |view| encode_flag(view.context.snapshot.checker.version >= 11)),
    ("has value", |view| encode_flag(view.slot.value.is_some())),
    ("starts as none", |view| {
        encode_flag(view.get_initial_value().is_some_and(|node| node.kind() == Kind::None))
    }),
    ("starts empty", |view| {
        encode_flag(view.get_initial_value().is_some_and(Node::is_empty_container))
    }),
    ("starts as a name", |view| {
        encode_flag(
            view.get_initial_value()
                .is_some_and(|node| matches!(node.kind(), Kind::Identifier | Kind::Attribute)),
        )
    }),
    ("inflow", |view| encode_count(view.evidence.inflow.len())),
    ("inflow unknown", |view| view.evidence.compute_unknown_fraction()),
    ("inflow none", |view| {
        view.evidence
            .inflow
            .iter()
            .filter(|value| value.ty.is_optional())
            .map(|value| value.weight)
            .fold(0.0, f32::max)
    }),
    ("inflow any", |view| {
        encode_flag(
            view.evidence
                .inflow
                .iter()
                .any(|value| *view.context.graph.get_type(value.node_ref) == Type::Any),
        )
    }),
    ("inflow from tests", |view| {
        view.evidence
            .inflow
            .iter()
            .filter(|value| view.context.graph.modules.project[value.node_ref.file].is_test)
            .count() as f32
            / view.evidence.inflow.len().max(1) as f32
    }),
    ("inflow literal", |view| {
        encode_flag(
            view.evidence.inflow.iter().any(|value| {
                matches!(view.context.graph.get_type(value.node_ref), Type::Literal(..))
            }),
        )
    }),
    ("inflow certainty", |view| {
        view.evidence
            .inflow
            .iter()
            .filter(|value| value.ty != Type::None)
            .map(|value| value.weight)
            .fold(0.0, f32::max)
    }),
    ("starts as a literal", |view| {
        encode_flag(view.get_initial_value().is_some_and(|node| {
            matches!(
                node.kind(),
                Kind::String | Kind::Integer | Kind::Float | Kind::True | Kind::False
            )
        }))
    }),
    ("inflow all certain", |view| {
        encode_flag(
            !view.evidence.inflow.is_empty()
                && view
                    .evidence
                    .inflow
                    .iter()
                    .all(|value| value.weight >= 1.0 && value.ty.is_fully_known()),
        )
    }),
    ("uses", |view| encode_count(view.evidence.constraints.uses.len())),
    ("members", |view| {
        encode_count(
            view.evidence
                .constraints
                .members
                .iter()
                .filter(|(name, _)| !name.starts_with("__"))
                .count(),
        )
    }),
    ("iterated", |view| encode_flag(view.evidence.constraints.requires_member("__iter__"))),
    ("indexed", |view| {
        encode_flag(
            view.evidence.constraints.requires_member("__getitem__")
                || view.evidence.constraints.requires_member("__len__"),
        )
    }),
    ("called", |view| encode_flag(!view.evidence.constraints.calls.is_empty())),
    ("narrowed", |view| encode_flag(view.evidence.constraints.is_narrowed)),
    ("tested classes", |view| encode_count(view.evidence.constraints.tested_classes.len())),
    ("compared to none", |view| encode_flag(view.evidence.constraints.is_compared_to_none)),
    ("tested for truth", |view| encode_flag(view.evidence.constraints.is_tested_for_truth)),
    ("formatted", |view| encode_flag(view.evidence.constraints.is_formatted)),
    ("returned", |view| encode_flag(view.evidence.constraints.is_returned)),
    ("stored", |view| encode_flag(view.evidence.constraints.is_stored)),
    ("splatted", |view| encode_flag(view.evidence.constraints.is_splatted)),
    ("plural", |view| encode_flag(view.name_words.last().is_some_and(|word| word.ends_with('s')))),
    ("candidates", |view| encode_count(view.candidates.len())),
    ("best support", |view| view.best_support.ln_1p()),
    ("imports missing", |view| {
        view.context.type_index.get_missing_import_score(view.evidence.slot.file)
    }),
    ("predicted optional", |view| view.prediction.optional_probability),
    ("linked slots", |view| encode_count(view.groups[0].map_or(0, |group| group.slots.len()))),
    ("linked members", |view| encode_count(view.groups[0].map_or(0, |group| group.members.len()))),
    ("namesakes", |view| encode_count(view.groups[1].map_or(0, |group| group.slots.len()))),
    ("namesake members", |view| {
        encode_count(view.groups[1].map_or(0, |group| group.members.len()))
    }),
    ("passed on", |view| encode_count(view.evidence.constraints.receiving_parameters.len())),
    ("passed to unknown code", |view| encode_flag(view.evidence.constraints.has_unknown_receiver)),
    ("opaque", |view| {
        let UseConstraints { members, expected_types, is_narrowed, .. } =
            &view.evidence.constraints;
        encode_flag(members.is_empty() && expected_types.is_empty() && !is_narrowed)
    }),
    ("callee accepts none", |view| encode_flag(view.evidence.constraints.is_none_tested_in_callee)),
    ("generic", |view| encode_flag(view.evidence.is_generic)),
    ("accepted types", |view| encode_count(view.evidence.accepted_types.len())),
    ("unused", |view| encode_flag(view.evidence.constraints.uses.is_empty())),
    ("unknown values", |view| {
        encode_count(view.evidence.inflow.iter().filter(|value| value.ty == Type::Unknown).count())
    }),
    ("distinct values", |view| {
        let known = view
            .evidence
            .inflow
            .iter()
            .filter(|value| !matches!(value.ty, Type::Unknown | Type::None));
        encode_count(known.map(|value| &value.ty).sorted_unstable().dedup().count())
    }),
    ("files with values", |view| {
        encode_count(view.evidence.inflow.iter().map(|value| value.node_ref.file).dedup().count())
    }),
    ("parameters", |view| {
        encode_count(view.function.map_or(0, |function| function.parameters.len()))
    }),
    ("has docstring", |view| {
        encode_flag(view.function.is_some() && view.entity.get_docstring().is_some())
    }),
    ("after an overlay", |view| encode_flag(!view.context.overlay_confidences.is_empty())),
    ("python 2 idioms", |view| {
        let module = &view.context.graph.modules[view.evidence.slot.file];
        let class = module
            .find_enclosing_class(view.entity)
            .map(|class| module.get_node(module.classes[class].node));
        let mut imports = module.imports.iter().take(MAX_INSPECTED_IMPORTS);
        encode_flag(
            class.is_some_and(|class| class.get_bases().any(|base| base.text() == "object"))
                || imports.any(|import| {
                    import.module == "six"
                        || (import.module == "__future__" && import.symbol != Some("annotations"))
                }),
        )
    }),
];

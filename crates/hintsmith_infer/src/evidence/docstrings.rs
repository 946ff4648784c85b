//! Types stated in docstrings.

use itertools::Itertools;

use super::identifiers::split_identifier;
use super::{EvidenceKind, InferenceContext, SlotEvidence};
use crate::graph::{NodeRef, PROPERTY_DECORATORS, SlotId};
use hintsmith_checker::ResolvedSymbol;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Docstring, Node, SlotKind};
use hintsmith_python::text::is_dotted_name_character;
use hintsmith_python::types::{self, ClassLookup, QualifiedName, TUPLE, Type};

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    if let Some((types, docstring)) = find_documented_types(context, evidence.slot) {
        types.into_iter().for_each(|ty| add_documented_type(context, evidence, ty, docstring));
    }
}

/// Every interpretation of the documented type of slot `id`, and the docstring's node.
pub fn find_documented_types<'a>(
    context: &InferenceContext<'a>,
    id: SlotId,
) -> Option<(Vec<Type>, Node<'a>)> {
    let (module, file) = (&context.graph.modules[id.file], id.file);
    let slot = &module.slots[id.index];
    let function = slot.get_function().map(|index| &module.functions[index]);
    // A class's docstring describes its attributes, and the parameters of its constructor.
    let class = match (slot.kind, function) {
        (SlotKind::Variable { class }, _) => class,
        (_, Some(function)) if function.is_constructor() && !slot.is_return() => function.class,
        _ => None,
    };
    let owners = function
        .map(|function| function.node)
        .into_iter()
        .chain(class.map(|class| module.classes[class].node));
    for node in owners.filter_map(|owner| module.get_node(owner).get_docstring()) {
        let Some(text) = node.get_string_content().filter(|text| text.contains([':', '-', '=']))
        else {
            continue;
        };
        let docstring = Docstring::parse(text);
        let resolve_name = |name: &str| {
            context
                .resolve_framework_word(file, name)
                .or_else(|| context.resolve_type_name(file, name))
        };
        let parse_text = |text: &str| types::parse_type(text, &resolve_name);
        // Several results are tuple elements or union members, so return both interpretations.
        let parse_results = |texts: &[String]| match texts
            .iter()
            .map(|text| parse_text(text))
            .collect::<Option<Vec<_>>>()
        {
            Some(parts) if parts.len() > 1 => {
                vec![Type::new_generic(TUPLE, parts.clone()), Type::new_union(parts)]
            }
            parts => parts.unwrap_or_default(),
        };
        let iterator = if function.is_some_and(|function| function.is_async) {
            "typing:AsyncIterator"
        } else {
            "typing:Iterator"
        };
        let mut documented = Vec::new();
        if slot.is_return() {
            documented.extend(parse_results(&docstring.returns));
            documented.extend(
                parse_results(&docstring.yields)
                    .into_iter()
                    .map(|item| Type::new_generic(iterator, [item])),
            );
            // Google's style for a property: "int: The size."
            let is_property = module.get_entity_node(id.index).has_decorator(PROPERTY_DECORATORS);
            documented.extend(
                text.trim_start()
                    .split_once(": ")
                    .filter(|_| is_property)
                    .and_then(|(start, _)| parse_text(start)),
            );
        } else {
            documented.extend(docstring.get_type_text(slot.name).and_then(parse_text));
        }
        documented.retain(|ty| !matches!(ty, Type::Parameters(_) | Type::Ellipsis));
        if !documented.is_empty() {
            return Some((documented, node));
        }
    }
    None
}

fn add_documented_type(
    context: &InferenceContext,
    evidence: &mut SlotEvidence,
    ty: Type,
    docstring: Node,
) {
    // Complete a bare "list" with the type arguments from other evidence.
    let detailed = ty.map_types(&|part| {
        let members = evidence
            .items
            .iter()
            .flat_map(|item| item.ty.get_members().iter().map(move |other| (other, item)));
        let complete_types = members.filter(|(other, _)| {
            !part.is_fully_known()
                && part.get_name().is_some()
                && other.get_name() == part.get_name()
                && other.is_fully_known()
        });
        let best = complete_types.max_by(|a, b| {
            a.1.kind
                .is_observation()
                .cmp(&b.1.kind.is_observation())
                .then(a.1.weight.total_cmp(&b.1.weight))
        });
        best.map_or(part.clone(), |(other, _)| {
            context.snapshot.join_types([part.clone(), other.clone()])
        })
    });
    evidence.add_item(
        EvidenceKind::Documented,
        detailed,
        1.0,
        Some(NodeRef::new(evidence.slot.file, docstring)),
    );
}

impl InferenceContext<'_> {
    /// The class or alias that the possibly qualified name `dotted` refers to in `file`.
    pub fn resolve_type_name(&self, file: FileId, dotted: &str) -> Option<Type> {
        let (module, snapshot) = (&self.graph.modules[file], self.snapshot);
        if !dotted.chars().all(is_dotted_name_character) {
            return None;
        }
        let to_type = |resolved: Option<ResolvedSymbol>| match resolved? {
            ResolvedSymbol::Class(name) => Some(snapshot.instantiate_class(&name)),
            ResolvedSymbol::Alias(_, ty) => Some(ty),
            _ => None,
        };
        let (qualifier, last) = dotted.rsplit_once('.').unwrap_or(("", dotted));
        let module_name = &self.graph.modules.project[file].module;
        let direct = match module.imports.iter().find(|import| import.local_name == qualifier) {
            _ if qualifier.is_empty() => {
                let is_bound = module.scopes.has_global(last);
                to_type(snapshot.lookup_symbol(
                    file,
                    if is_bound { module_name } else { "builtins" },
                    last,
                ))
            }
            Some(import) => {
                to_type(snapshot.lookup_symbol(file, &import.get_imported_path(), last))
            }
            None => to_type(snapshot.lookup_symbol(
                file,
                if qualifier == "np" { "numpy" } else { qualifier },
                last,
            )),
        };
        direct.or_else(|| {
            let last_word = split_identifier(last).pop()?;
            let same_named: Vec<&QualifiedName> = self
                .type_index
                .iter_by_initial(&last_word)
                .map(|entry| &entry.name)
                .filter(|name| name.get_last_name() == last)
                .collect();
            match same_named[..] {
                [single] => Some(snapshot.instantiate_class(single)),
                [] => {
                    let aliases = self
                        .type_index
                        .aliases
                        .iter()
                        .filter(|(_, name)| name.get_last_name() == last);
                    aliases
                        .map(|(ty, _)| ty.clone())
                        .min()
                        .or_else(|| to_type(snapshot.lookup_symbol(file, "typing", last)))
                }
                // If the name is ambiguous, prefer the only first-party class.
                _ => same_named
                    .into_iter()
                    .filter(|name| snapshot.find_defining_file(name).is_some())
                    .exactly_one()
                    .ok()
                    .map(|name| snapshot.instantiate_class(name)),
            }
        })
    }
}

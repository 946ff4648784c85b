//! Classes and aliases whose names are similar to the slot's name.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;

use super::identifiers::{is_abbreviation, split_identifier, to_singular};
use super::type_index::{ClassEntry, TypeIndex};
use super::{EvidenceKind, InferenceContext, SlotEvidence};
use hintsmith_python::types::{ClassLookup, Origin, TYPE, Type};

const MAX_CLASSES: usize = 3;
const NEGATIONS: &[&str] = &["no", "not", "non"];

/// Indices into [`TypeIndex::classes`], each with its name similarity.
type ScoredClasses = Vec<(usize, f32)>;

/// The matches for one name, which all slots with that name share.
pub(super) struct NameMatches {
    /// The name denotes a class object, as `handler_cls` does.
    is_class: bool,
    classes: ScoredClasses,
    aliases: Vec<(Type, f32)>,
    /// The matches for the singular of a plural name.
    element_classes: ScoredClasses,
}

impl NameMatches {
    fn new(type_index: &TypeIndex, name: &str) -> Self {
        let mut words = split_identifier(name);
        let is_class = words.len() > 1
            && words.pop_if(|last| matches!(last.as_str(), "cls" | "class" | "type")).is_some();
        let classes = score_classes(type_index, &words);
        let aliases = type_index.alias_index.find_similar(&words);
        let singular = words.pop().and_then(|last| to_singular(&last));
        let element_classes = singular.map_or_else(Vec::new, |singular| {
            words.push(singular);
            score_classes(type_index, &words)
        });
        Self { is_class, classes, aliases, element_classes }
    }
}

fn score_classes(type_index: &TypeIndex, name: &[String]) -> ScoredClasses {
    let Some(last) = name.last() else { return Vec::new() };
    let is_usable = |entry: &ClassEntry| {
        // `value` does not match `NoValue`.
        let is_negated = entry
            .words
            .iter()
            .any(|word| NEGATIONS.contains(&word.as_str()) && !name.contains(word));
        !is_negated
            && (entry.name.get_module() != "builtins"
                || entry.info.origin != Origin::StandardLibrary
                || entry.info.type_parameter_count == 0)
    };
    type_index
        .iter_by_initial(last)
        .map(|entry| (entry, compute_name_similarity(name, &entry.words)))
        .filter(|(entry, score)| *score > 0.0 && is_usable(entry))
        .filter_map(|(entry, score)| Some((type_index.find_class_index(&entry.name)?, score)))
        .collect()
}

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (type_index, name) = (context.type_index, context.get_subject_name(evidence.slot));
    let matches = (type_index.name_matches)
        .get_or_compute(name, || Arc::new(NameMatches::new(type_index, name)));
    for (ty, weight) in context.select_classes(evidence, &matches.classes, MAX_CLASSES) {
        let ty = if matches.is_class { Type::new_generic(TYPE, [ty]) } else { ty };
        evidence.add_item(EvidenceKind::ClassName, ty, weight, None);
    }
    for (ty, weight) in &matches.aliases {
        evidence.add_item(EvidenceKind::AliasName, ty.clone(), *weight, None);
    }
    for (ty, weight) in context.select_classes(evidence, &matches.element_classes, 1) {
        let is_starred = evidence.slot.get_slot(context.graph.modules).is_starred();
        let containers = ["builtins:list", "typing:Sequence", "typing:Iterable"]
            .map(|container| Type::new_generic(container, [ty.clone()]));
        let mapping = Type::new_generic("builtins:dict", [Type::new_builtin("str"), ty.clone()]);
        let types = if is_starred { vec![ty] } else { [&containers[..], &[mapping]].concat() };
        types
            .into_iter()
            .for_each(|ty| evidence.add_item(EvidenceKind::PluralName, ty, weight, None));
    }
}

/// From 0 to 1: the relative length of the common suffix of `name` and `class`.
pub fn compute_name_similarity(name: &[String], class: &[String]) -> f32 {
    fn iter_bytes(words: &[String]) -> impl Iterator<Item = u8> {
        words.iter().flat_map(|word| word.bytes())
    }
    if !name.is_empty() && iter_bytes(name).eq(iter_bytes(class)) {
        return 1.0;
    }
    let pairs = name.iter().rev().zip(class.iter().rev()).take_while(|(word, class_word)| {
        is_abbreviation(word, class_word) || is_abbreviation(class_word, word)
    });
    let shared: f32 =
        pairs.map(|(word, class_word)| if word == class_word { 1.0 } else { 0.8 }).sum();
    let class_length =
        class.iter().filter(|word| !matches!(word.as_str(), "base" | "abstract")).count();
    // Unmatched class words cost more: `old_node` matches `Node` better than `node` does `OldNode`.
    0.9 * shared / (0.7 * class_length as f32 + 0.3 * name.len() as f32).max(shared).max(1.0)
}

impl InferenceContext<'_> {
    /// The best `max_count` of `classes` for the slot of `evidence`.
    fn select_classes(
        &self,
        evidence: &SlotEvidence,
        classes: &[(usize, f32)],
        max_count: usize,
    ) -> Vec<(Type, f32)> {
        if classes.is_empty() {
            return Vec::new();
        }
        let file = evidence.slot.file;
        // The argument of `Row(row)` is not a `Row`.
        let constructors = evidence.constraints.uses.iter().filter_map(|&node_ref| {
            let call = self.graph.get_node(node_ref).get_receiving_call()?;
            let positional =
                call.get_arguments().filter(|argument| argument.get_keyword().is_none());
            (positional.count() == 1).then(|| call.get_last_name())
        });
        let constructors = constructors.collect_vec();
        let scored = classes.iter().map(|&(index, score)| (&self.type_index.classes[index], score));
        let scored = scored.filter(|(entry, _)| {
            !self.is_test_double(&entry.name, file)
                && !constructors.contains(&entry.name.get_last_name())
        });
        let get_sort_key = |(entry, score): &(&ClassEntry, f32)| {
            let has_members = evidence.constraints.members.iter().all(|(member, _)| {
                member.starts_with("__") || entry.info.members.contains(*member)
            });
            Reverse((
                has_members,
                (score * 20.0) as u8,
                self.type_index.is_in_file(file, &entry.name),
                entry.subclass_count,
                entry.file_count,
            ))
        };
        scored
            .sorted_by_cached_key(get_sort_key)
            .take(max_count)
            .map(|(entry, score)| (self.snapshot.instantiate_class(&entry.name), score))
            .collect()
    }
}

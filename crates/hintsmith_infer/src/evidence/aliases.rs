//! The project's type aliases, and their similarity to a name or to observed types.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::identifiers::{is_abbreviation, split_identifier, to_singular};
use hintsmith_codegen::Aliases;
use hintsmith_python::types::{CALLABLE, QualifiedName, Type};

const MAX_ALIASES: usize = 2;
/// Generic words in alias names, which are ignored when names are compared.
const ALIAS_WORDS: &[&str] = &["type", "types", "t", "like", "arg", "input", "alias"];

struct AliasEntry {
    ty: Type,
    /// The first of the names for `ty`.
    canonical_name: QualifiedName,
    /// The distinctive words of its own name, in the singular.
    stems: Vec<String>,
    /// The distinct classes of its union members.
    classes: Vec<QualifiedName>,
}

#[derive(Default)]
pub struct AliasIndex {
    /// Sorted by name.
    entries: Vec<AliasEntry>,
    /// Keyed by the type without `None`.
    by_base_type: FxHashMap<Type, QualifiedName>,
}

fn to_stem(word: &str) -> String {
    to_singular(word).unwrap_or_else(|| word.to_owned())
}

fn select_best<'a>(scored: impl Iterator<Item = (&'a Type, f32)>) -> Vec<(Type, f32)> {
    let best = scored.sorted_by(|a, b| b.1.total_cmp(&a.1)).take(MAX_ALIASES);
    best.map(|(ty, score)| (ty.clone(), score)).collect()
}

impl AliasIndex {
    /// `canonical_names` has a name for each type in `definitions`.
    pub(super) fn new(
        definitions: &BTreeMap<QualifiedName, Type>,
        canonical_names: &Aliases,
    ) -> Self {
        let entries = definitions.iter().map(|(name, ty)| {
            let words = split_identifier(name.get_last_name());
            let distinctive = words.iter().filter(|word| !ALIAS_WORDS.contains(&word.as_str()));
            AliasEntry {
                ty: ty.clone(),
                canonical_name: canonical_names[ty].clone(),
                stems: distinctive.map(|word| to_stem(word)).collect(),
                classes: ty
                    .get_members()
                    .iter()
                    .filter_map(Type::get_name)
                    .unique()
                    .cloned()
                    .collect(),
            }
        });
        // An alias without `None` is inserted later, and so takes precedence.
        let ordered = canonical_names.iter().sorted_by_key(|(ty, _)| !ty.is_optional());
        let by_base_type = ordered.map(|(ty, name)| (ty.exclude_none(), name.clone())).collect();
        Self { entries: entries.collect(), by_base_type }
    }

    /// The alias for `ty`, with or without `None`.
    pub(super) fn get_alias(&self, ty: &Type) -> Option<&QualifiedName> {
        let is_possible = !self.entries.is_empty() && ty.count_names() > 1;
        is_possible.then(|| self.by_base_type.get(&ty.exclude_none()))?
    }

    /// The aliases whose names share the most words with `name`, each with its score.
    pub(super) fn find_similar(&self, name: &[String]) -> Vec<(Type, f32)> {
        let stems = name.iter().map(|word| to_stem(word)).collect_vec();
        select_best(self.entries.iter().filter_map(|entry| {
            let is_shared = |word: &&String| stems.iter().any(|stem| is_abbreviation(stem, word));
            let shared = entry.stems.iter().filter(is_shared).count();
            (shared > 0)
                .then(|| (&entry.ty, shared as f32 / entry.stems.len().max(stems.len()) as f32))
        }))
    }

    /// The aliases whose union members best cover the `observed` classes, each with its score.
    pub(super) fn find_covering(
        &self,
        observed: &[&QualifiedName],
        is_called: bool,
        is_local: impl Fn(&QualifiedName) -> bool,
    ) -> Vec<(Type, f32)> {
        select_best(self.entries.iter().filter_map(|entry| {
            let shared = entry.classes.iter().filter(|name| observed.contains(name));
            let score: f32 =
                shared.map(|name| if name.get_module() == "builtins" { 0.25 } else { 0.6 }).sum();
            let score = score + 0.3 * f32::from(is_called && entry.ty.is_class(CALLABLE));
            let score = score + 0.2 * f32::from(score > 0.0 && is_local(&entry.canonical_name));
            (score > 0.4).then(|| (&entry.ty, score.min(1.0)))
        }))
    }
}

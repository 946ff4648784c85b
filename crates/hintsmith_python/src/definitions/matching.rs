//! Finds the definitions that a change adds. One that is moved or renamed is not added.

use std::collections::VecDeque;
use std::hash::Hash;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::fingerprints::{Fingerprint, compute_fingerprints};

/// How similar the bodies of a removed and an added definition must be to count as one.
const MIN_SIMILARITY: f32 = 0.7;
const MIN_SIMILARITY_WITH_SAME_NAME: f32 = 0.5;
/// An added definition is compared with a bounded number of the removed ones that share its name
/// or its rarest tokens, so that the time stays linear.
const MAX_SEARCH_TOKENS: usize = 4;
const MAX_CANDIDATES_PER_TOKEN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefinitionChange {
    /// It is new, or its parameters changed.
    Added,
    /// Only an annotation was added to it or removed from it.
    Reannotated,
}

/// The changed definitions of one file, by `Definition::offset`.
pub type DefinitionChanges = FxHashMap<usize, DefinitionChange>;

/// Takes the old and the new text of each file, and returns the changes in the same order.
pub fn compare_definitions(files: &[(&str, &str)]) -> Vec<DefinitionChanges> {
    let per_file = files.par_iter().enumerate().map(|(file_index, &(old_text, new_text))| {
        let [old, new] = [old_text, new_text].map(|text| compute_fingerprints(text, file_index));
        let mut matcher = Matcher { old, new, reannotated: Vec::new() };
        // The body tells apart the conditional definitions of one name.
        matcher.match_by_key(|entry| (entry.path, entry.signature, entry.body));
        matcher.match_by_key(|entry| (entry.path, entry.signature));
        matcher
    });
    let mut matcher = Matcher::default();
    for Matcher { old, new, reannotated } in per_file.collect::<Vec<_>>() {
        matcher.old.extend(old);
        matcher.new.extend(new);
        matcher.reannotated.extend(reannotated);
    }
    matcher.match_by_key(|entry| (entry.name, entry.signature, entry.body));
    matcher.match_by_key(|entry| (entry.path, entry.signature));
    matcher.match_by_key(|entry| (entry.signature, entry.body));
    matcher.match_by_similarity();

    let mut changes = vec![DefinitionChanges::default(); files.len()];
    for (entries, change) in [
        (matcher.new, DefinitionChange::Added),
        (matcher.reannotated, DefinitionChange::Reannotated),
    ] {
        for entry in entries {
            changes[entry.file_index].insert(entry.offset, change);
        }
    }
    changes
}

/// `old` and `new` hold the definitions that have no match yet.
#[derive(Default)]
struct Matcher {
    old: Vec<Fingerprint>,
    new: Vec<Fingerprint>,
    reannotated: Vec<Fingerprint>,
}

impl Matcher {
    fn match_by_key<K: Hash + Eq>(&mut self, get_key: impl Fn(&Fingerprint) -> K) {
        let mut old_indexes = FxHashMap::<K, VecDeque<usize>>::default();
        for (index, entry) in self.old.iter().enumerate() {
            old_indexes.entry(get_key(entry)).or_default().push_back(index);
        }
        let pairs = self.new.iter().enumerate().filter_map(|(new_index, entry)| {
            Some((old_indexes.get_mut(&get_key(entry))?.pop_front()?, new_index))
        });
        self.remove_pairs(pairs.collect());
    }

    fn match_by_similarity(&mut self) {
        // For each token: the old definitions with it, and the number of searches for it so far.
        let mut postings = FxHashMap::<u64, (Vec<usize>, usize)>::default();
        for (index, entry) in self.old.iter().enumerate() {
            for &token in entry.tokens.iter().dedup().chain([&entry.name]) {
                postings.entry(token).or_default().0.push(index);
            }
        }
        let mut pairs = Vec::new();
        for (new_index, new) in self.new.iter().enumerate() {
            let frequencies = (new.tokens.iter().dedup())
                .filter_map(|token| Some((postings.get(token)?.0.len(), token)));
            let mut candidates = Vec::new();
            let rarest_tokens = frequencies.k_smallest(MAX_SEARCH_TOKENS).map(|(_, token)| token);
            for token in rarest_tokens.chain([&new.name]) {
                let Some((indexes, search_count)) = postings.get_mut(token) else { continue };
                // The window advances, so that each of many similar definitions finds a match.
                let start = (search_count.saturating_sub(MAX_CANDIDATES_PER_TOKEN / 2))
                    .min(indexes.len().saturating_sub(MAX_CANDIDATES_PER_TOKEN));
                candidates.extend(indexes[start..].iter().copied().take(MAX_CANDIDATES_PER_TOKEN));
                *search_count += 1;
            }
            pairs.extend(candidates.into_iter().unique().filter_map(|old_index| {
                Some((compute_match_score(&self.old[old_index], new)?, old_index, new_index))
            }));
        }
        pairs.sort_by(|left, right| right.0.total_cmp(&left.0));
        self.remove_pairs(pairs.into_iter().map(|(_, old, new)| (old, new)).collect());
    }

    /// Matches each pair of an old and a new index, unless an earlier pair took one of the two.
    fn remove_pairs(&mut self, pairs: Vec<(usize, usize)>) {
        let [mut old, mut new] =
            [&mut self.old, &mut self.new].map(|entries| entries.drain(..).map(Some).collect_vec());
        for (old_index, new_index) in pairs {
            if new[new_index].is_some()
                && let Some(previous) = old[old_index].take()
            {
                let entry = new[new_index].take();
                self.reannotated
                    .extend(entry.filter(|new| new.annotations != previous.annotations));
            }
        }
        self.old.extend(old.into_iter().flatten());
        self.new.extend(new.into_iter().flatten());
    }
}

/// `None` if `old` and `new` are different definitions.
fn compute_match_score(old: &Fingerprint, new: &Fingerprint) -> Option<f32> {
    let minimum = if old.name == new.name { MIN_SIMILARITY_WITH_SAME_NAME } else { MIN_SIMILARITY };
    let score = old.has_same_signature(new).then(|| old.compute_similarity(new) - minimum);
    score.filter(|&score| score >= 0.0)
}

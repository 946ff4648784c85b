//! Finds the items that cause errors: removes a growing prefix of the items until an error
//! disappears, and then restores the last part of that prefix group by group.
//!
//! A group that brings an error back is split. So each reported item was observed to cause its
//! error, and the run count is logarithmic in the number of items that cause none.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;

use hintsmith_python::project::FileId;

/// The search for the causes of `errors`, which are present with all items.
pub struct Search<I, K> {
    pub errors: BTreeSet<K>,
    /// By descending suspiciousness: of several items that cause an error only together, the first
    /// is reported.
    pub order: Vec<I>,
    /// The length of the first prefix. Searches have no such item in common.
    pub suspect_count: usize,
    /// The items after the suspects are in `file`, up to the index `local_count`.
    pub local_count: usize,
    pub file: Option<FileId>,
}

impl<I, K> Search<I, K> {
    /// A search that removes all items at once.
    pub fn new(errors: BTreeSet<K>, order: Vec<I>) -> Self {
        Self { errors, suspect_count: order.len(), local_count: order.len(), file: None, order }
    }
}

pub struct Causes<I, K> {
    /// The items to remove, each with an error that it causes.
    pub items: BTreeMap<I, K>,
    /// The errors that are present without any item.
    pub unexplained: BTreeSet<K>,
}

impl<I, K> Causes<I, K> {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.unexplained.is_empty()
    }
}

/// Takes the removed items and the errors to look for, and returns the errors that are present.
type Check<'c, I, K> = &'c mut dyn FnMut(&BTreeSet<I>, &BTreeSet<K>) -> Result<BTreeSet<K>>;

/// How far from its errors a prefix reaches, which decides the searches that can share a run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Distance {
    Suspects,
    SameFile,
    OtherFiles,
}

/// A range of a search's items, with the errors that it may cause.
struct Group<'s, I, K> {
    search: &'s Search<I, K>,
    range: Range<usize>,
    errors: BTreeSet<K>,
}

impl<'s, I: Copy, K: Clone> Group<'s, I, K> {
    /// The items by which the removed prefix of length `start` grows.
    fn create_after_prefix(search: &'s Search<I, K>, start: usize, errors: BTreeSet<K>) -> Self {
        let limit =
            if start < search.local_count { search.local_count } else { search.order.len() };
        let end = if start < search.suspect_count {
            search.suspect_count
        } else {
            limit.min(4 + 8 * start)
        };
        Self { search, range: start..end, errors }
    }

    fn get_distance(&self) -> Distance {
        match self.range.end {
            end if end <= self.search.suspect_count => Distance::Suspects,
            end if end <= self.search.local_count => Distance::SameFile,
            _ => Distance::OtherFiles,
        }
    }

    fn get_items(&self) -> &'s [I] {
        &self.search.order[self.range.clone()]
    }

    /// Splits a long range at its geometric mean, since a cause is likely to have a low index.
    /// The less suspicious part comes first, so that it is restored first.
    fn split_range(&self) -> [Self; 2] {
        let Range { start, end } = self.range;
        let middle =
            if end > 4 * (start + 1) { ((start + 1) * end).isqrt() } else { start.midpoint(end) };
        [middle..end, start..middle].map(|range| Self {
            range,
            errors: self.errors.clone(),
            ..*self
        })
    }
}

/// After `max_suspect_runs` runs, the suspects that are not yet cleared all count as causes.
pub fn find_causes<I: Copy + Ord, K: Clone + Ord>(
    searches: &[Search<I, K>],
    max_suspect_runs: usize,
    check: Check<I, K>,
) -> Result<Causes<I, K>> {
    let groups =
        searches.iter().map(|search| Group::create_after_prefix(search, 0, search.errors.clone()));
    let causes = grow_prefixes(groups.collect(), max_suspect_runs, check)?;
    let mut errors =
        searches.iter().flat_map(|search| search.errors.iter().map(move |error| (search, error)));
    match (errors.next(), errors.next()) {
        // The errors interfered in shared runs, which a single error cannot.
        (Some((search, error)), Some(_)) if causes.is_empty() => {
            let group = Group::create_after_prefix(search, 0, BTreeSet::from([error.clone()]));
            grow_prefixes(vec![group], max_suspect_runs, check)
        }
        _ => Ok(causes),
    }
}

fn grow_prefixes<I: Copy + Ord, K: Clone + Ord>(
    mut pending: Vec<Group<I, K>>,
    max_suspect_runs: usize,
    check: Check<I, K>,
) -> Result<Causes<I, K>> {
    let mut causes = Causes { items: BTreeMap::new(), unexplained: BTreeSet::new() };
    while let Some(distance) = pending.iter().map(Group::get_distance).min() {
        // Searches share a run only if they are unlikely to fix each other's errors.
        let mut files = BTreeSet::new();
        let batch = pending.extract_if(.., |group| {
            let file = group.search.file.filter(|_| distance == Distance::SameFile);
            group.get_distance() == distance
                && (distance == Distance::Suspects || files.insert(file))
        });
        let mut batch = batch.collect_vec();
        let errors = BTreeSet::from_iter(batch.iter().flat_map(|group| group.errors.clone()));
        let prefixes = batch.iter().flat_map(|group| &group.search.order[..group.range.end]);
        let present = check(&prefixes.copied().collect(), &errors)?;
        for Group { search, range, errors } in &mut batch {
            let remaining = &*errors & &present;
            errors.retain(|error| !present.contains(error));
            if range.end == search.order.len() {
                causes.unexplained.extend(remaining);
            } else if !remaining.is_empty() {
                pending.push(Group::create_after_prefix(search, range.end, remaining));
            }
        }
        batch.retain(|group| !group.errors.is_empty() && !group.range.is_empty());
        let prefixes = batch.iter().flat_map(|group| &group.search.order[..group.range.start]);
        let prefixes = BTreeSet::from_iter(prefixes.copied());
        let check = &mut |removed: &BTreeSet<I>, errors: &BTreeSet<K>| {
            check(&(removed | &prefixes), errors)
        };
        let max_runs = if distance == Distance::Suspects { max_suspect_runs } else { usize::MAX };
        let mut items = restore_groups(batch, max_runs, check)?;
        // Groups that share a run can affect each other's errors, so the result is verified.
        if errors.len() > 1 && !items.is_empty() {
            let remaining =
                check(&items.keys().copied().collect(), &items.values().cloned().collect())?;
            items.retain(|_, error| !remaining.contains(error));
        }
        causes.items.extend(items);
    }
    Ok(causes)
}

/// The errors of `pending` must be absent while all of its items are removed.
fn restore_groups<I: Copy + Ord, K: Clone + Ord>(
    mut pending: Vec<Group<I, K>>,
    max_runs: usize,
    check: Check<I, K>,
) -> Result<BTreeMap<I, K>> {
    let mut causes = BTreeMap::new();
    for _ in 0..max_runs {
        // Groups with no error in common share a run. The oldest go first, since a group has all
        // of its parent's errors until it is tested, and would keep others from sharing.
        let mut claimed = BTreeSet::new();
        let restored = pending.extract_if(.., |group| {
            let is_independent = group.errors.is_disjoint(&claimed);
            if is_independent {
                claimed.extend(group.errors.iter().cloned());
            }
            is_independent
        });
        let restored = restored.collect_vec();
        if restored.is_empty() {
            break;
        }
        let removed = pending.iter().flat_map(Group::get_items).chain(causes.keys());
        let present = check(&removed.copied().collect(), &claimed)?;
        for group in restored {
            let errors = &group.errors & &present;
            match (errors.first(), group.get_items()) {
                (Some(error), &[item]) => drop(causes.insert(item, error.clone())),
                (Some(_), _) => pending.extend(Group { errors, ..group }.split_range()),
                // The other half then has the cause, and is split without a run.
                (None, _) => {
                    let is_other_half = |other: &Group<I, K>| {
                        other.range.end == group.range.start && other.errors == group.errors
                    };
                    let index = pending.iter().position(is_other_half);
                    if let Some(index) = index.filter(|&index| pending[index].range.len() > 1) {
                        let halves = pending[index].split_range();
                        pending.splice(index..=index, halves);
                    }
                }
            }
        }
    }
    for group in pending {
        let pairs = group.get_items().iter().cartesian_product(group.errors.first());
        causes.extend(pairs.map(|(&item, error)| (item, error.clone())));
    }
    Ok(causes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Searches 1000 items for the causes of one error. Returns them, and the run count.
    fn run_search(
        suspect_count: usize,
        is_present: impl Fn(&BTreeSet<usize>) -> bool,
    ) -> (Vec<usize>, usize) {
        let search = Search::new(BTreeSet::from([()]), Vec::from_iter(0..1000));
        let mut run_count = 0;
        let causes = find_causes(&[Search { suspect_count, ..search }], 32, &mut |removed, _| {
            run_count += 1;
            Ok(is_present(removed).then_some(()).into_iter().collect())
        });
        let causes = causes.unwrap();
        assert_eq!(causes.unexplained.len(), usize::from(causes.items.is_empty()));
        (causes.items.into_keys().collect(), run_count)
    }

    #[test]
    fn single_cause_takes_logarithmic_run_count() {
        for cause in 0..1000 {
            let (causes, run_count) = run_search(2, |removed| !removed.contains(&cause));
            assert_eq!(causes, [cause]);
            // For each halving, one run grows the prefix and two test the halves.
            assert!(run_count <= 3 * 10, "{cause}: {run_count}");
        }
    }

    #[test]
    fn error_without_cause_is_unexplained() {
        assert!(run_search(2, |_| true).0.is_empty());
    }

    #[test]
    fn many_independent_suspects_are_removed_together() {
        let (causes, run_count) = run_search(200, |removed| removed.range(..200).count() < 200);
        assert_eq!((causes, run_count), (Vec::from_iter(0..200), 33));
    }
}

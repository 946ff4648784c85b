//! A thread-safe memoization table.

use std::borrow::Borrow;
use std::hash::Hash;

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

pub struct Memo<K, V>(DashMap<K, V, FxBuildHasher>);

impl<K: Eq + Hash, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(DashMap::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// No lock is held during `compute`, which may block on ty or re-enter this memo.
    pub fn get_or_compute<Q>(&self, key: &Q, compute: impl FnOnce() -> V) -> V
    where
        Q: Eq + Hash + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        if let Some(cached) = self.0.get(key) {
            return cached.clone();
        }
        let value = compute();
        self.0.entry(key.to_owned()).or_insert(value).clone()
    }
}

//! Interned qualified names, so that cloning, comparing and hashing one reads no text.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{LazyLock, Mutex, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// The defining module of a class, function or variable, and its dotted path in that module.
///
/// A name's text is never freed. The App therefore creates names only in its child processes.
#[derive(Clone)]
pub struct QualifiedName(&'static Entry);

struct Entry {
    text: &'static str,
    /// The hash of `text`. Unlike `index`, it does not depend on thread scheduling.
    hash: u64,
    index: u32,
    path_start: u32,
    last_name_start: u32,
}

type Entries = FxHashMap<&'static str, &'static Entry>;

static ENTRIES: LazyLock<Mutex<Entries>> = LazyLock::new(Mutex::default);

thread_local! {
    /// The part of `ENTRIES` that this thread has used, which needs no lock.
    static CACHED_ENTRIES: RefCell<Entries> = RefCell::default();
}

fn intern_text(text: &str) -> &'static Entry {
    let mut entries = ENTRIES.lock().expect("the lock is not poisoned");
    if let Some(entry) = entries.get(text) {
        return entry;
    }
    let find_start = |separators: &[char]| text.rfind(separators).map_or(0, |end| end as u32 + 1);
    let entry = Box::leak(Box::new(Entry {
        text: text.to_owned().leak(),
        hash: FxBuildHasher.hash_one(text),
        index: entries.len() as u32,
        path_start: find_start(&[':']),
        last_name_start: find_start(&[':', '.']),
    }));
    entries.insert(entry.text, entry);
    entry
}

impl QualifiedName {
    pub fn new(module: &str, path: &str) -> Self {
        [module, ":", path].concat().as_str().into()
    }

    /// Such as `builtins:str`.
    #[inline]
    pub fn as_str(&self) -> &str {
        self.0.text
    }

    #[inline]
    pub fn get_module(&self) -> &str {
        &self.0.text[..self.0.path_start.saturating_sub(1) as usize]
    }

    #[inline]
    pub fn get_path(&self) -> &str {
        &self.0.text[self.0.path_start as usize..]
    }

    #[inline]
    pub fn get_last_name(&self) -> &str {
        &self.0.text[self.0.last_name_start as usize..]
    }
}

impl From<&str> for QualifiedName {
    fn from(qualified: &str) -> Self {
        Self(CACHED_ENTRIES.with_borrow_mut(|cached| {
            cached.get(qualified).copied().unwrap_or_else(|| {
                let entry = intern_text(qualified);
                cached.insert(entry.text, entry);
                entry
            })
        }))
    }
}

impl PartialEq for QualifiedName {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for QualifiedName {}

impl Hash for QualifiedName {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Ord for QualifiedName {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.as_str().cmp(other.as_str()) }
    }
}

impl PartialOrd for QualifiedName {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for QualifiedName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("QualifiedName").field(&self.as_str()).finish()
    }
}

/// A memoization table indexed by name. A read takes no lock and writes no shared memory.
pub struct NameMemo<V> {
    /// Bucket `n` has `2^n` cells.
    buckets: [OnceLock<Box<[OnceLock<V>]>>; u32::BITS as usize],
}

impl<V> Default for NameMemo<V> {
    fn default() -> Self {
        Self { buckets: Default::default() }
    }
}

impl<V> NameMemo<V> {
    /// No lock is held during `compute`, which may block or re-enter this memo.
    #[inline]
    pub fn get_or_compute(&self, name: &QualifiedName, compute: impl FnOnce() -> V) -> &V {
        let position = name.0.index as usize + 1;
        let bucket_index = position.ilog2() as usize;
        let cell_count = 1 << bucket_index;
        let bucket = self.buckets[bucket_index]
            .get_or_init(|| (0..cell_count).map(|_| OnceLock::new()).collect());
        let cell = &bucket[position - cell_count];
        cell.get().unwrap_or_else(|| {
            let value = compute();
            cell.get_or_init(|| value)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{NameMemo, QualifiedName};

    #[test]
    fn names_from_different_threads_compare_by_text() {
        let later = QualifiedName::new("pkg.b", "Outer.Inner");
        let create_names = || ["pkg.a:Z", "pkg.b:Outer.Inner"].map(QualifiedName::from);
        let [earlier, same] = std::thread::spawn(create_names).join().unwrap();
        assert!(earlier < later && same == later);
        assert_eq!(
            (later.get_module(), later.get_path(), later.get_last_name()),
            ("pkg.b", "Outer.Inner", "Inner")
        );
    }

    #[test]
    fn memo_keeps_the_first_value_for_each_name() {
        let memo = NameMemo::default();
        for offset in [0, 1000] {
            for index in 0..100 {
                let name = QualifiedName::new("memo", &index.to_string());
                assert_eq!(*memo.get_or_compute(&name, || index + offset), index);
            }
        }
    }
}

//! Runs the work on each project in a thread pool of its own.

use anyhow::Result;
use rayon::prelude::*;

/// Runs one item per core, each in a separate pool, so that none blocks on another's checker.
pub fn map_in_parallel<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let run_isolated = |item: &'a T| {
        std::thread::scope(|scope| {
            scope.spawn(|| hintsmith_engine::run_in_thread_pool(1, || work(item))).join()
        })
    };
    let results = items
        .par_iter()
        .with_max_len(1)
        .map(|item| run_isolated(item).unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    results.collect()
}

//! Scoped worker threads. They end with each call: a persistent pool would deadlock in the child of a `fork`.

use std::sync::Mutex;
use std::thread;

use crate::cancellation::CancellationToken;
use crate::error::Result;

/// Multiply-adds per thread: about a millisecond, which is well above the cost of spawning it.
const WORK_PER_THREAD: usize = 8_000_000;
/// The fixed cost of one pair of vectors, in multiply-adds: about one evaluation of `exp`.
const WORK_PER_PAIR: usize = 16;
/// Indices in one task of [`Workers::map_indices`]. It amortises the lock on the task queue.
const INDICES_PER_TASK: usize = 64;

/// The thread limit and the cancellation token of one call.
#[derive(Clone, Copy)]
pub struct Workers<'a> {
    /// The maximum number of threads, including the calling one.
    pub threads: usize,
    /// Checked between blocks.
    pub cancellation: &'a CancellationToken,
}

impl Workers<'_> {
    /// Calls `work` on each of `tasks`, which together process `pairs` pairs of vectors of `width` values.
    /// That estimate selects the number of threads.
    pub(crate) fn run<T>(
        self,
        pairs: usize,
        width: usize,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let useful_threads = pairs.saturating_mul(width + WORK_PER_PAIR) / WORK_PER_THREAD;
        let threads = self.threads.min(useful_threads).min(tasks.len());
        let queue = Mutex::new(tasks);
        let drain_queue = || std::iter::from_fn(|| queue.lock().ok()?.next()).try_for_each(&work);
        thread::scope(|scope| {
            // If spawning fails, the other threads take the remaining tasks.
            let handles: Vec<_> = (1..threads)
                .filter_map(|_| thread::Builder::new().spawn_scoped(scope, drain_queue).ok())
                .collect();
            let result = drain_queue();
            let results = handles.into_iter().map(|handle| {
                let joined = handle.join();
                joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            results.fold(result, Result::and)
        })?;
        self.cancellation.check()
    }

    /// Returns `work(index)` for each index in `0..count`. One call processes `pairs` pairs of `width` values.
    pub(crate) fn map_indices<T: Clone + Default + Send>(
        self,
        count: usize,
        pairs: usize,
        width: usize,
        work: impl Fn(usize) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut results = vec![T::default(); count];
        let tasks = results.chunks_mut(INDICES_PER_TASK).enumerate();
        self.run(
            count.saturating_mul(pairs),
            width,
            tasks,
            |(task, results)| {
                for (index, result) in (task * INDICES_PER_TASK..).zip(results) {
                    self.cancellation.check()?;
                    *result = work(index);
                }
                Ok(())
            },
        )?;
        Ok(results)
    }
}

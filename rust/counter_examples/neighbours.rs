//! Turns the shortlists that faiss proposes into neighbours, by their true distances.
//!
//! faiss works in single precision, and its large indexes on four bits a coordinate. Ranking its
//! proposals again here makes the order exact, with ties going to the lower index.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use super::table::{NO_NEIGHBOUR, Real, Table, compute_squared_distance, iterate_indices};
use crate::cancellation::CancellationToken;
use crate::error::Result;
use crate::parallel::Workers;
use crate::require;

/// Input limit on k. Insertion into the sorted list is linear in it.
pub const MAX_NEIGHBOURS: usize = 1000;
/// Queries in one task, which amortises the allocation of its visited set.
pub(super) const BATCH_SIZE: usize = 64;

/// The index of the first copy of each different point, in order.
pub fn find_distinct_rows<T: Real>(
    points: Table<T>,
    cancellation: &CancellationToken,
) -> Result<Vec<i64>> {
    let mut seen = HashSet::with_capacity(points.len());
    let mut rows = Vec::new();
    for i in 0..points.len() {
        cancellation.check()?;
        if seen.insert(Point(points.row(i))) {
            rows.push(i as i64);
        }
    }
    Ok(rows)
}

/// A point as a key of a hash set.
struct Point<'a, T>(&'a [T]);

impl<T: Real> Point<'_, T> {
    fn iterate_bits(&self) -> impl Iterator<Item = u64> {
        // Adding zero turns −0 into +0.
        self.0.iter().map(|&value| (value.into() + 0.0).to_bits())
    }
}

impl<T: Real> Hash for Point<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.iterate_bits().for_each(|bits| state.write_u64(bits));
    }
}

impl<T: Real> PartialEq for Point<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        self.iterate_bits().eq(other.iterate_bits())
    }
}

impl<T: Real> Eq for Point<'_, T> {}

/// Each query's `k` nearest points on its shortlist, nearest first. A point at the query itself is left out.
///
/// `points` is `[n, d]` and `queries` is `[q, d]`. `shortlists` has a row for each query, or one row for all of them.
/// Returns `[q, k]` row indices.
pub fn rank_neighbours<T: Real>(
    points: Table<T>,
    queries: Table<T>,
    shortlists: Table<i64>,
    k: usize,
    workers: Workers,
) -> Result<Vec<i32>> {
    let shared = shortlists.len() == 1;
    shortlists.check_lists(if shared { 1 } else { queries.len() }, points.len())?;
    for_each_query(
        points,
        queries,
        k,
        shortlists.width(),
        workers,
        |i, best| {
            best.add_candidates(iterate_indices(shortlists.row(if shared { 0 } else { i })));
        },
    )
}

/// Improves approximate lists of each point's `neighbours` among the points `members`.
///
/// A neighbour that an index has missed nearly always lists the point itself, or is listed by one that was found.
pub fn refine_neighbours<T: Real>(
    points: Table<T>,
    members: &[i64],
    neighbours: Table<i32>,
    workers: Workers,
) -> Result<Vec<i32>> {
    neighbours.check_lists(points.len(), points.len())?;
    Table::new(members, 1)?.check_indexes(points.len())?;
    let (starts, reverse_neighbours) =
        reverse_neighbour_lists(neighbours, members, workers.cancellation)?;
    let k = neighbours.width();
    for_each_query(
        points,
        points,
        k,
        k.saturating_mul(k),
        workers,
        |i, best| {
            best.add_candidates(iterate_indices(neighbours.row(i)));
            best.add_candidates(iterate_indices(
                &reverse_neighbours[starts[i]..starts[i + 1]],
            ));
            while let Some(next) = best.pop_unexpanded() {
                best.add_candidates(iterate_indices(neighbours.row(next)));
            }
        },
    )
}

/// The members that have point `i` as a neighbour are `reverse_neighbours[starts[i]..starts[i + 1]]`.
fn reverse_neighbour_lists(
    neighbours: Table<i32>,
    members: &[i64],
    cancellation: &CancellationToken,
) -> Result<(Vec<usize>, Vec<i32>)> {
    let mut starts = vec![0; neighbours.len() + 1];
    for member in iterate_indices(members) {
        cancellation.check()?;
        iterate_indices(neighbours.row(member)).for_each(|i| starts[i] += 1);
    }
    for i in 0..neighbours.len() {
        starts[i + 1] += starts[i];
    }
    // Each entry is now the end of its run. Filling the runs backwards leaves it at the start.
    let mut reverse_neighbours = vec![NO_NEIGHBOUR; starts[neighbours.len()]];
    for member in iterate_indices(members) {
        cancellation.check()?;
        for i in iterate_indices(neighbours.row(member)) {
            starts[i] -= 1;
            reverse_neighbours[starts[i]] = member as i32;
        }
    }
    Ok((starts, reverse_neighbours))
}

/// Lets `search` offer points to each query in parallel, and gathers the `k` best of each.
fn for_each_query<T: Real>(
    points: Table<T>,
    queries: Table<T>,
    k: usize,
    candidate_count: usize,
    workers: Workers,
    search: impl Fn(usize, &mut NearestSet<T>) + Sync,
) -> Result<Vec<i32>> {
    require!(
        (1..=MAX_NEIGHBOURS).contains(&k),
        "the number of neighbours must be from 1 to {MAX_NEIGHBOURS}, not {k}"
    );
    require!(
        queries.width() == points.width(),
        "queries and points must have the same number of columns"
    );
    let mut found = vec![NO_NEIGHBOUR; queries.len() * k];
    let batches = found.chunks_mut(BATCH_SIZE * k).enumerate();
    // A candidate is a cache miss, which costs several times its arithmetic.
    let pairs = queries
        .len()
        .saturating_mul(candidate_count)
        .saturating_mul(8);
    workers.run(pairs, points.width(), batches, |(batch, lists)| {
        let mut best = NearestSet::new(points, k);
        for (i, list) in (batch * BATCH_SIZE..).zip(lists.chunks_mut(k)) {
            workers.cancellation.check()?;
            best.reset_query(queries.row(i));
            search(i, &mut best);
            for (slot, neighbour) in list.iter_mut().zip(&best.kept) {
                *slot = neighbour.index as i32;
            }
        }
        Ok(())
    })?;
    Ok(found)
}

struct Neighbour {
    distance: f64,
    index: usize,
    is_expanded: bool,
}

/// The `k` nearest points offered so far to one query.
struct NearestSet<'a, T> {
    points: Table<'a, T>,
    query: &'a [T],
    k: usize,
    kept: Vec<Neighbour>,
    /// The points that have been measured, as a list and as one bit for each point.
    seen: Vec<usize>,
    seen_bits: Vec<u64>,
    arch: pulp::Arch,
}

impl<'a, T: Real> NearestSet<'a, T> {
    fn new(points: Table<'a, T>, k: usize) -> Self {
        Self {
            points,
            query: &[],
            k,
            kept: Vec::with_capacity(k + 1),
            seen: Vec::new(),
            seen_bits: vec![0; points.len().div_ceil(64)],
            arch: pulp::Arch::new(),
        }
    }

    fn reset_query(&mut self, query: &'a [T]) {
        self.query = query;
        self.kept.clear();
        self.seen.drain(..).for_each(|i| self.seen_bits[i / 64] = 0);
    }

    fn add_candidates(&mut self, candidates: impl Iterator<Item = usize>) {
        let start = self.seen.len();
        for index in candidates {
            let (word, bit) = (&mut self.seen_bits[index / 64], 1 << (index % 64));
            if *word & bit == 0 {
                *word |= bit;
                self.seen.push(index);
                prefetch(self.points.row(index));
            }
        }
        self.arch.dispatch(
            #[inline(always)]
            || {
                for &index in &self.seen[start..] {
                    let distance = compute_squared_distance(self.query, self.points.row(index));
                    let nearer = |n: &Neighbour| (n.distance, n.index) < (distance, index);
                    if distance > 0.0 && !self.kept.get(self.k - 1).is_some_and(nearer) {
                        let neighbour = Neighbour {
                            distance,
                            index,
                            is_expanded: false,
                        };
                        let position = self.kept.partition_point(nearer);
                        self.kept.insert(position, neighbour);
                        self.kept.truncate(self.k);
                    }
                }
            },
        );
    }

    /// The nearest kept point whose own neighbours have not been looked at.
    fn pop_unexpanded(&mut self) -> Option<usize> {
        let next = self.kept.iter_mut().find(|n| !n.is_expanded)?;
        next.is_expanded = true;
        Some(next.index)
    }
}

/// Starts loading a row. Neighbours are scattered over memory, and waiting for each in turn is most of the cost.
#[inline(always)]
fn prefetch<T>(_row: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for line in _row.chunks(64 / size_of::<T>()) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
}

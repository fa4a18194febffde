//! A kernel matrix that is never held whole: its rows and weighted sums of rows are computed on demand.

use super::kernel::Pairing;
use super::panels::{LANES, Panels};
use super::sums::{BLOCK_SIZE, Expansion, add_scaled};
use super::{Kernel, Workers, gather, select_smallest};
use crate::error::Result;

/// From this many numbers a vector, reading a distance back is much cheaper than computing it again.
pub const MIN_CACHED_WIDTH: usize = 96;
/// Rows of wide vectors that are computed along with one that is needed.
const PREFETCH_ROW_COUNT: usize = 3;

/// The kernel values of `sources` (rows) against targets (columns, padded to whole panels).
pub struct Gram<'a> {
    kernel: Kernel,
    sources: Vec<&'a [f64]>,
    targets: Panels,
    /// Rows of distances or dot products, empty where not kept. They outlive a change of γ.
    cached: Vec<Vec<f64>>,
    /// How many rows may be kept.
    free_capacity: usize,
    /// The memory that they may take.
    bytes: usize,
}

impl<'a> Gram<'a> {
    /// The matrix of `sources` against `targets`. It keeps up to `bytes` of distances or dot products.
    pub fn new(kernel: Kernel, sources: Vec<&'a [f64]>, targets: &[&[f64]], bytes: usize) -> Self {
        let targets = Panels::new(targets);
        let free_capacity = bytes / (targets.count() * LANES * size_of::<f64>());
        let cached = vec![Vec::new(); if free_capacity > 0 { sources.len() } else { 0 }];
        Self {
            kernel,
            sources,
            targets,
            cached,
            free_capacity,
            bytes,
        }
    }

    /// The matrix of `points` against themselves. For a precomputed kernel, they are its rows.
    pub fn square(kernel: Kernel, points: Vec<&'a [f64]>, bytes: usize) -> Self {
        if kernel != Kernel::Precomputed {
            return Self::new(kernel, points.clone(), &points, bytes);
        }
        let columns: Vec<f64> = (0..points.len()).map(|column| column as f64).collect();
        Self::new(kernel, points, &columns.chunks(1).collect::<Vec<_>>(), 0)
    }

    /// The given rows and columns of a square matrix.
    pub fn extract_subset(&self, indices: &[usize]) -> Self {
        let sources = gather(&self.sources, indices);
        if self.kernel == Kernel::Precomputed {
            let columns: Vec<_> = indices
                .iter()
                .map(|&index| self.get_column(index))
                .collect();
            return Self::new(self.kernel, sources, &columns, 0);
        }
        let bytes = if self.is_wide() { self.bytes / 4 } else { 0 };
        let mut subset = Self::square(self.kernel, sources, bytes);
        let mut columns = indices.to_vec();
        columns.resize(subset.count_padded_columns(), indices[0]);
        let known = indices
            .iter()
            .enumerate()
            .filter_map(|(new, &old)| Some((new, self.get_cached_row(old)?)));
        for (index, row) in known.take(subset.free_capacity) {
            subset.cached[index] = gather(row, &columns);
            subset.free_capacity -= 1;
        }
        subset
    }

    fn is_wide(&self) -> bool {
        self.targets.width() >= MIN_CACHED_WIDTH
    }

    /// Where a point's values stand in the rows of a precomputed matrix.
    fn get_column(&self, index: usize) -> &[f64] {
        &self.targets.get_panel(index / LANES)[0][index % LANES..][..1]
    }

    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// Moves to another kernel, keeping the distances or dot products if it uses the same.
    pub fn set_kernel(&mut self, kernel: Kernel) {
        if kernel.pairing() != self.kernel.pairing() {
            self.free_capacity += self.cached.iter().filter(|row| !row.is_empty()).count();
            self.cached.fill(Vec::new());
        }
        self.kernel = kernel;
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.sources.len()
    }

    /// The number of columns, padding included.
    pub fn count_padded_columns(&self) -> usize {
        self.targets.count() * LANES
    }

    /// The diagonal of a square matrix.
    pub fn compute_diagonal(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.count_padded_columns()];
        for (index, (value, source)) in values.iter_mut().zip(&self.sources).enumerate() {
            *value = match self.kernel.pairing() {
                Pairing::Distance => 0.0,
                Pairing::Dot => source.iter().map(|x| x * x).sum(),
                Pairing::Lookup => source[self.get_column(index)[0] as usize],
            };
        }
        self.kernel.apply(&mut values);
        values
    }

    fn get_cached_row(&self, index: usize) -> Option<&Vec<f64>> {
        self.cached.get(index).filter(|row| !row.is_empty())
    }

    pub fn compute_row(&self, index: usize) -> Vec<f64> {
        let compute = || {
            self.targets
                .rows(self.kernel.pairing(), &[self.sources[index]])
                .remove(0)
        };
        let mut row = self.get_cached_row(index).cloned().unwrap_or_else(compute);
        self.kernel.apply(&mut row);
        row
    }

    /// Like [`Self::compute_row`]. One row of wide vectors waits on memory, so a few more come almost free: those with the
    /// lowest `gradient`, which SMO is likely to ask for next.
    pub fn compute_row_with_prefetch(
        &mut self,
        index: usize,
        gradient: &[f64],
        workers: Workers,
    ) -> Result<Vec<f64>> {
        if self.is_wide() && self.free_capacity > 0 && self.get_cached_row(index).is_none() {
            let others =
                (0..self.len()).filter(|&k| k != index && self.get_cached_row(k).is_none());
            let mut rows = select_smallest(others.map(|k| (gradient[k], k)), PREFETCH_ROW_COUNT);
            rows.insert(0, index);
            self.cache_rows(&rows, workers)?;
        }
        Ok(self.compute_row(index))
    }

    /// Adds each row, times its coefficient, to `out`. Rows with a coefficient of zero cost nothing.
    pub fn add_rows(
        &mut self,
        coefficients: &[f64],
        out: &mut [f64],
        workers: Workers,
    ) -> Result<()> {
        let mut rows: Vec<usize> = (0..self.len())
            .filter(|&row| coefficients[row] != 0.0)
            .collect();
        if self.kernel != Kernel::Linear {
            self.cache_rows(&rows, workers)?;
            for index in rows.extract_if(.., |index| self.get_cached_row(*index).is_some()) {
                workers.cancellation.check()?;
                add_scaled(out, coefficients[index], &self.compute_row(index));
            }
        }
        let expansion = Expansion {
            kernel: self.kernel,
            sources: &gather(&self.sources, &rows),
            coefficients: &gather(coefficients, &rows),
        };
        expansion.add_to(&self.targets, out, workers)
    }

    /// Keeps the distances or dot products of as many of `rows` as there is room for.
    fn cache_rows(&mut self, rows: &[usize], workers: Workers) -> Result<()> {
        let missing = rows
            .iter()
            .copied()
            .filter(|&index| self.get_cached_row(index).is_none());
        let missing: Vec<usize> = missing.take(self.free_capacity).collect();
        let mut blocks = vec![Vec::new(); missing.len().div_ceil(BLOCK_SIZE)];
        let tasks = missing.chunks(BLOCK_SIZE).zip(&mut blocks);
        let pairs = missing.len() * self.count_padded_columns();
        workers.run(pairs, self.targets.width(), tasks, |(indices, block)| {
            *block = self
                .targets
                .rows(self.kernel.pairing(), &gather(&self.sources, indices));
            workers.cancellation.check()
        })?;
        self.free_capacity -= missing.len();
        for (index, row) in missing.into_iter().zip(blocks.into_iter().flatten()) {
            self.cached[index] = row;
        }
        Ok(())
    }
}

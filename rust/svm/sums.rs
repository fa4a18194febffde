//! Kernel sums Σ cᵢ k(xᵢ, z) for many z: the whole of scoring, and most of fitting.

use pulp::Arch;

use super::panels::{LANES, Lanes, Panels, compute_pairings};
use super::{Kernel, Table, are_all_finite, check_overflow};
use crate::cancellation::CancellationToken;
use crate::error::Result;
use crate::parallel::Workers;
use crate::require;

/// Sources in a block. Their values against one panel stay in the first-level cache.
pub(super) const BLOCK_SIZE: usize = 32;
/// Panels in one task of a thread.
const PANELS_PER_TASK: usize = 8;

/// Vectors with a coefficient each.
pub(super) struct Expansion<'a> {
    pub kernel: Kernel,
    pub sources: &'a [&'a [f64]],
    pub coefficients: &'a [f64],
}

impl Expansion<'_> {
    /// Adds each target's sum to `out`, which has a whole number of panels.
    pub fn add_to(&self, targets: &Panels, out: &mut [f64], workers: Workers) -> Result<()> {
        self.with_simplified(|this| {
            let pairs = this.sources.len() * out.len();
            let tasks = out
                .as_chunks_mut()
                .0
                .chunks_mut(PANELS_PER_TASK)
                .enumerate();
            workers.run(pairs, targets.width(), tasks, |(task, out)| {
                this.add_panels(targets, task * PANELS_PER_TASK, out, workers.cancellation)
            })
        })
    }

    /// Calls `work` with an equal expansion: for the linear kernel, the one vector Σ cᵢ xᵢ.
    fn with_simplified<T>(&self, work: impl FnOnce(&Expansion) -> T) -> T {
        if self.kernel != Kernel::Linear || self.sources.is_empty() {
            return work(self);
        }
        let mut normal = vec![0.0; self.sources[0].len()];
        for (source, &coefficient) in self.sources.iter().zip(self.coefficients) {
            add_scaled(&mut normal, coefficient, source);
        }
        work(&Expansion {
            kernel: self.kernel,
            sources: &[&normal],
            coefficients: &[1.0],
        })
    }

    /// Adds to `out` the sums for the panels from `first` on, always in the order of the sources.
    fn add_panels(
        &self,
        targets: &Panels,
        first: usize,
        out: &mut [Lanes],
        cancellation: &CancellationToken,
    ) -> Result<()> {
        let mut buffer = [[0.0; LANES]; BLOCK_SIZE];
        for (sources, coefficients) in self
            .sources
            .chunks(BLOCK_SIZE)
            .zip(self.coefficients.chunks(BLOCK_SIZE))
        {
            cancellation.check()?;
            let tile = &mut buffer[..sources.len()];
            for (index, out) in out.iter_mut().enumerate() {
                compute_pairings(
                    self.kernel.pairing(),
                    sources,
                    targets.get_panel(first + index),
                    tile,
                );
                self.kernel.apply(tile.as_flattened_mut());
                Arch::new().dispatch(
                    #[inline(always)]
                    || {
                        let mut sums = *out;
                        for (values, coefficient) in tile.iter().zip(coefficients) {
                            for (sum, value) in sums.iter_mut().zip(values) {
                                *sum += coefficient * value;
                            }
                        }
                        *out = sums;
                    },
                );
            }
        }
        Ok(())
    }
}

/// out += factor × values
pub(super) fn add_scaled(out: &mut [f64], factor: f64, values: &[f64]) {
    Arch::new().dispatch(
        #[inline(always)]
        move || {
            for (sum, value) in out.iter_mut().zip(values) {
                *sum += factor * value;
            }
        },
    );
}

/// Σ cᵢ k(xᵢ, z) for each row z of `points` (`[n, d]`), over `support` (`[m, d]`) and `coefficients` (`[m]`).
/// A row's sum does not depend on the other rows.
pub fn score(
    kernel: Kernel,
    support: Table,
    coefficients: &[f64],
    points: Table,
    workers: Workers,
) -> Result<Vec<f64>> {
    require!(
        kernel != Kernel::Precomputed,
        "a precomputed kernel has no support vectors to score with"
    );
    require!(
        coefficients.len() == support.len(),
        "there are {} coefficients for {} support vectors",
        coefficients.len(),
        support.len()
    );
    require!(
        are_all_finite(coefficients),
        "the coefficients contain NaN or infinity"
    );
    require!(
        points.width == support.width,
        "the points have {} columns, but the support vectors have {}",
        points.width,
        support.width
    );
    let mut sums = vec![0.0; points.len().next_multiple_of(LANES)];
    let expansion = Expansion {
        kernel,
        sources: &support.rows(),
        coefficients,
    };
    expansion.with_simplified(|this| {
        let pairs = (this.sources.len() + LANES).saturating_mul(points.len());
        let batches = points.values.chunks(PANELS_PER_TASK * LANES * points.width);
        let tasks = batches.zip(sums.as_chunks_mut().0.chunks_mut(PANELS_PER_TASK));
        workers.run(pairs, points.width, tasks, |(values, out)| {
            let batch = Panels::new(&Table { values, ..points }.rows());
            this.add_panels(&batch, 0, out, workers.cancellation)
        })
    })?;
    sums.truncate(points.len());
    check_overflow(&sums)?;
    Ok(sums)
}

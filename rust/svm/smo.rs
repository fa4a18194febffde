//! Sequential minimal optimisation, with the second-order choice of pair of Fan, Chen and Lin (JMLR 2005).
//!
//! With gradient G = Kα, a step moves weight from point j to point i, where
//!
//! ```text
//! i = argmin Gᵢ                over points that can rise (αᵢ < wᵢ)
//! j = argmax (Gⱼ − Gᵢ)² / aᵢⱼ  over points that can fall (αⱼ > 0) with Gⱼ > Gᵢ,   aᵢⱼ = Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ
//! ```
//!
//! The step is (Gⱼ − Gᵢ) / aᵢⱼ, cut short at the bounds. α is optimal when no such j is left.

use pulp::Arch;

use super::Workers;
use super::cache::Cache;
use super::gram::Gram;
use super::panels::LANES;
use crate::error::Result;

/// Replaces a curvature aᵢⱼ that is not positive. The value is LIBSVM's.
const TAU: f64 = 1e-12;

/// The variables of a problem, padded to whole panels with points that cannot move.
#[derive(Clone)]
pub struct State {
    pub alpha: Vec<f64>,
    pub upper: Vec<f64>,
    pub gradient: Vec<f64>,
}

/// The least gradient among points that can rise and the greatest among points that can fall.
#[derive(Clone, Copy)]
pub struct Extremes {
    pub low: f64,
    pub high: f64,
}

impl Extremes {
    /// Whether no pair violates optimality by `tolerance`, or by more than rounding can explain.
    pub fn is_within(self, tolerance: f64) -> bool {
        let rounding = 16.0 * f64::EPSILON * self.low.abs().max(self.high.abs());
        self.high - self.low <= tolerance.max(rounding)
    }
}

impl State {
    pub fn can_rise(&self, index: usize) -> bool {
        self.alpha[index] < self.upper[index]
    }

    pub fn can_fall(&self, index: usize) -> bool {
        self.alpha[index] > 0.0
    }

    pub fn compute_extremes(&self) -> Extremes {
        self.select_first_index(&mut vec![0.0; self.alpha.len()]).0
    }

    /// The extremes, and the point i that has the lower one.
    fn select_first_index(&self, scratch: &mut [f64]) -> (Extremes, Option<usize>) {
        Arch::new().dispatch(
            #[inline(always)]
            move || {
                let n = scratch.len();
                let (alpha, upper, gradient) =
                    (&self.alpha[..n], &self.upper[..n], &self.gradient[..n]);
                for k in 0..n {
                    scratch[k] = gradient[k] - if alpha[k] > 0.0 { 0.0 } else { f64::INFINITY };
                }
                let high = find_max(scratch);
                for k in 0..n {
                    scratch[k] = -gradient[k]
                        - if alpha[k] < upper[k] {
                            0.0
                        } else {
                            f64::INFINITY
                        };
                }
                let low = -find_max(scratch);
                (Extremes { low, high }, find_last_index(scratch, -low))
            },
        )
    }

    /// The point j whose step with `i` lowers the objective most.
    fn select_second_index(
        &self,
        i: usize,
        row: &[f64],
        diagonal: &[f64],
        scratch: &mut [f64],
    ) -> Option<usize> {
        Arch::new().dispatch(
            #[inline(always)]
            move || {
                let n = scratch.len();
                let (alpha, gradient) = (&self.alpha[..n], &self.gradient[..n]);
                let (row, diagonal) = (&row[..n], &diagonal[..n]);
                let (low, diagonal_i) = (gradient[i], diagonal[i]);
                for k in 0..n {
                    let slope = gradient[k] - low;
                    let gain = slope * slope / compute_curvature(diagonal_i, diagonal[k], row[k]);
                    scratch[k] = if (alpha[k] > 0.0) & (slope > 0.0) {
                        gain
                    } else {
                        -1.0
                    };
                }
                find_last_index(scratch, find_max(scratch).max(0.0))
            },
        )
    }

    /// Moves up to `step` from `j` to `i`, landing exactly on a bound that it reaches. Returns both changes.
    fn transfer_weight(&mut self, i: usize, j: usize, step: f64) -> (f64, f64) {
        let (old_i, old_j) = (self.alpha[i], self.alpha[j]);
        let free_capacity = self.upper[i] - old_i;
        let step = step.min(free_capacity).min(old_j);
        self.alpha[i] = if step == free_capacity {
            self.upper[i]
        } else {
            (old_i + step).min(self.upper[i])
        };
        self.alpha[j] = old_j - step;
        (self.alpha[i] - old_i, self.alpha[j] - old_j)
    }

    /// Takes steps until the tolerance is met, rounding leaves nothing to move, or `limit` is reached. Counts them.
    pub fn run_smo(
        &mut self,
        gram: &mut Gram,
        cache: &mut Cache,
        tolerance: f64,
        limit: usize,
        workers: Workers,
    ) -> Result<usize> {
        let diagonal = gram.compute_diagonal();
        let mut scratch = vec![0.0; self.alpha.len()];
        for taken in 0..limit {
            workers.cancellation.check()?;
            let (extremes, i) = self.select_first_index(&mut scratch);
            let Some(i) = i.filter(|_| !extremes.is_within(tolerance)) else {
                return Ok(taken);
            };
            let row_i = cache.get(i, || {
                gram.compute_row_with_prefetch(i, &self.gradient, workers)
            })?;
            let Some(j) = self.select_second_index(i, &row_i, &diagonal, &mut scratch) else {
                return Ok(taken);
            };
            let slope = self.gradient[j] - self.gradient[i];
            let (rise, fall) = self.transfer_weight(
                i,
                j,
                slope / compute_curvature(diagonal[i], diagonal[j], row_i[j]),
            );
            if rise == 0.0 && fall == 0.0 {
                return Ok(taken);
            }
            let row_j = cache.get(j, || {
                gram.compute_row_with_prefetch(j, &self.gradient, workers)
            })?;
            let rows = self.gradient.iter_mut().zip(row_i.iter().zip(row_j.iter()));
            Arch::new().dispatch(
                #[inline(always)]
                move || {
                    for (gradient, (k_i, k_j)) in rows {
                        *gradient += rise * k_i + fall * k_j;
                    }
                },
            );
        }
        Ok(limit)
    }
}

#[inline(always)]
fn compute_curvature(k_ii: f64, k_jj: f64, k_ij: f64) -> f64 {
    let value = k_ii + k_jj - 2.0 * k_ij;
    if value > 0.0 { value } else { TAU }
}

/// The greatest value, found lane by lane so that the loop vectorises.
#[inline(always)]
fn find_max(values: &[f64]) -> f64 {
    let mut peaks = [f64::NEG_INFINITY; LANES];
    for lanes in values.as_chunks::<LANES>().0 {
        for (peak, &value) in peaks.iter_mut().zip(lanes) {
            *peak = if value > *peak { value } else { *peak };
        }
    }
    peaks.into_iter().fold(f64::NEG_INFINITY, f64::max)
}

#[inline(always)]
fn find_last_index(values: &[f64], target: f64) -> Option<usize> {
    for (index, lanes) in values.as_chunks::<LANES>().0.iter().enumerate().rev() {
        if lanes.iter().fold(false, |any, &x| any | (x == target)) {
            return Some(index * LANES + lanes.iter().rposition(|&x| x == target)?);
        }
    }
    None
}

//! Decides which points SMO works on, so that most kernel values are computed in blocks and not row by row.
//!
//! Both techniques solve a subproblem with the other points held still, then bring those points' gradients up to date
//! in one blocked, threaded kernel sum:
//!
//! - *shrinking* (Joachims, 1999) leaves out the points that sit at a bound and belong to no violating pair;
//! - on a large problem, a *working set* takes only the worst violators.

use super::Workers;
use super::cache::Cache;
use super::gram::Gram;
use super::smo::{Extremes, State};
use super::{check_overflow, gather, select_smallest};
use crate::error::Result;

/// Points in a working set, at most. Their kernel rows stay in the second-level cache.
const MAX_WORKING_SET_SIZE: usize = 512;
/// Above this many points, a convex problem is solved by working sets.
pub const MIN_WORKING_SET_PROBLEM: usize = 2 * MAX_WORKING_SET_SIZE;
/// A working set is solved until this fraction of the violation is left.
const WORKING_SET_TOLERANCE: f64 = 0.1;
/// Steps between two attempts to shrink, as in LIBSVM.
const SHRINKING_INTERVAL: usize = 1000;

/// What all the subproblems of one fit share.
pub struct Solver<'a> {
    pub shrinking: bool,
    pub cache_bytes: usize,
    pub steps_left: usize,
    pub workers: Workers<'a>,
}

impl Solver<'_> {
    /// Improves a feasible `state` until no pair violates optimality by `tolerance`, or the steps run out.
    pub fn optimise(&mut self, gram: &mut Gram, state: &mut State, tolerance: f64) -> Result<()> {
        let by_sets = gram.len() > MIN_WORKING_SET_PROBLEM && gram.kernel().is_convex();
        let capacity = self.cache_bytes / (gram.count_padded_columns() * size_of::<f64>());
        let mut cache = Cache::new(capacity);
        let mut may_shrink = by_sets;
        loop {
            check_overflow(&state.gradient)?;
            let (extremes, before) = (state.compute_extremes(), self.steps_left);
            if extremes.is_within(tolerance) || before == 0 {
                return Ok(());
            }
            if may_shrink && let Some(active) = self.select_active_set(state, extremes) {
                cache = Cache::new(capacity);
                self.optimise_subset(gram, state, &active, tolerance)?;
            } else if by_sets {
                let coarse = tolerance.max(WORKING_SET_TOLERANCE * (extremes.high - extremes.low));
                self.optimise_subset(gram, state, &select_worst_violators(state), coarse)?;
            } else {
                let limit = SHRINKING_INTERVAL.min(before);
                self.steps_left -=
                    state.run_smo(gram, &mut cache, tolerance, limit, self.workers)?;
            }
            if self.steps_left == before {
                return Ok(()); // Rounding leaves nothing to move.
            }
            may_shrink = true;
        }
    }

    /// The points that are free or in a violating pair, if leaving out the others is worth a new subproblem.
    fn select_active_set(&self, state: &State, extremes: Extremes) -> Option<Vec<usize>> {
        let n = state.alpha.len();
        if !self.shrinking || n <= MAX_WORKING_SET_SIZE {
            return None;
        }
        let unsettled = |&k: &usize| {
            (state.can_rise(k) && state.gradient[k] <= extremes.high)
                || (state.can_fall(k) && state.gradient[k] >= extremes.low)
        };
        let active: Vec<usize> = (0..n).filter(unsettled).collect();
        (active.len() <= n / 2).then_some(active)
    }

    fn optimise_subset(
        &mut self,
        gram: &mut Gram,
        state: &mut State,
        subset: &[usize],
        tolerance: f64,
    ) -> Result<()> {
        let mut subproblem = gram.extract_subset(subset);
        let take = |values: &[f64]| pad_to_columns(gather(values, subset), &subproblem);
        let mut part = State {
            alpha: take(&state.alpha),
            upper: take(&state.upper),
            gradient: take(&state.gradient),
        };
        self.optimise(&mut subproblem, &mut part, tolerance)?;
        let mut changes = vec![0.0; gram.len()];
        for (&index, &alpha) in subset.iter().zip(&part.alpha) {
            changes[index] = alpha - std::mem::replace(&mut state.alpha[index], alpha);
        }
        gram.add_rows(&changes, &mut state.gradient, self.workers)?;
        // The two sums differ by rounding. Keeping the subproblem's stops it from being solved over and over.
        for (&index, &gradient) in subset.iter().zip(&part.gradient) {
            state.gradient[index] = gradient;
        }
        Ok(())
    }
}

/// `values`, with a zero for each padding column of `gram`.
pub fn pad_to_columns(mut values: Vec<f64>, gram: &Gram) -> Vec<f64> {
    values.resize(gram.count_padded_columns(), 0.0);
    values
}

/// The indices with the most negative and the most positive feasible gradients, sorted.
fn select_worst_violators(state: &State) -> Vec<usize> {
    let worst = |sign: f64, eligible: fn(&State, usize) -> bool| {
        let points = (0..state.alpha.len()).filter(|&k| eligible(state, k));
        select_smallest(
            points.map(|k| (sign * state.gradient[k], k)),
            MAX_WORKING_SET_SIZE / 2,
        )
    };
    let mut set = [worst(1.0, State::can_rise), worst(-1.0, State::can_fall)].concat();
    set.sort_unstable();
    set.dedup();
    set
}

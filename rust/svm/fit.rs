//! One fit: where the solver starts, when it stops, and the offset ρ that it ends with.

use super::gram::{Gram, MIN_CACHED_WIDTH};
use super::smo::State;
use super::solver::{MIN_WORKING_SET_PROBLEM, Solver, pad_to_columns};
use super::{Kernel, Table, Workers, are_all_finite, check_overflow, gather};
use crate::error::Result;
use crate::require;

/// A large problem starts from the solution for one point in this many.
const SUBSAMPLING_FACTOR: usize = 8;

/// The settings of a fit.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The kernel.
    pub kernel: Kernel,
    /// At most this fraction of the weight lies outside the boundary, and at least this fraction is on support vectors.
    pub nu: f64,
    /// The largest violation of optimality that may remain. It is tightened where the decision values are tiny.
    pub tolerance: f64,
    /// Whether settled points are set aside.
    pub shrinking: bool,
    /// The size of the kernel cache.
    pub cache_bytes: usize,
    /// The most steps to take. `None` allows 10 million, or 100 a point if that is more.
    pub max_steps: Option<usize>,
}

/// A fitted model.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The coefficient of each training point. Support vectors have a positive one.
    pub alpha: Vec<f64>,
    /// The offset ρ.
    pub rho: f64,
    /// The SMO steps taken.
    pub steps: usize,
    /// False if the steps ran out first.
    pub converged: bool,
}

/// Fits a model to `points` (`[n, d]`, or `[n, n]` if precomputed) with `weights` (`[n]`).
/// Points whose weight is not positive are excluded.
pub fn fit(points: Table, weights: &[f64], settings: Settings, workers: Workers) -> Result<Model> {
    require!(points.len() > 0, "there are no points to fit");
    require!(
        weights.len() == points.len(),
        "there are {} weights for {} points",
        weights.len(),
        points.len()
    );
    require!(
        are_all_finite(weights),
        "the weights contain NaN or infinity"
    );
    require!(
        settings.kernel != Kernel::Precomputed || points.width == points.len(),
        "a precomputed kernel matrix must be square, not {} by {}",
        points.len(),
        points.width
    );
    let weights: Vec<f64> = weights.iter().map(|weight| weight.max(0.0)).collect();
    let pairing_cache_bytes = if points.width >= MIN_CACHED_WIDTH {
        settings.cache_bytes / 2
    } else {
        0
    };
    let cache_bytes = if pairing_cache_bytes > 0 {
        settings.cache_bytes / 3
    } else {
        settings.cache_bytes
    };
    solve(
        &mut Gram::square(settings.kernel, points.rows(), pairing_cache_bytes),
        &weights,
        Settings {
            cache_bytes,
            ..settings
        },
        None,
        workers,
    )
}

/// Fits a model on `gram`, starting from the coefficients of a `similar` one if there is one.
pub(super) fn solve(
    gram: &mut Gram,
    weights: &[f64],
    settings: Settings,
    similar: Option<&Model>,
    workers: Workers,
) -> Result<Model> {
    let Settings { nu, tolerance, .. } = settings;
    require!(
        nu > 0.0 && nu <= 1.0,
        "nu must be above 0 and at most 1, not {nu}"
    );
    require!(tolerance > 0.0, "tol must be above 0, not {tolerance}");
    require!(
        weights.iter().any(|&weight| weight > 0.0),
        "all the weights are zero or negative"
    );
    let total = nu * weights.iter().sum::<f64>();
    require!(
        total.is_normal(),
        "nu times the sum of the weights is out of range: {total:e}"
    );

    // In these units Σα is at least 1, so a tiny ν is solved as exactly as any other.
    let unit = total.min(1.0);
    let upper = weights
        .iter()
        .map(|w| (w / unit).min(f64::MAX / weights.len() as f64));
    let (upper, total) = (upper.collect::<Vec<_>>(), total / unit);
    let max_steps = settings
        .max_steps
        .unwrap_or((100 * weights.len()).max(10_000_000));
    let mut solver = Solver {
        shrinking: settings.shrinking,
        cache_bytes: settings.cache_bytes,
        steps_left: max_steps,
        workers,
    };

    let mut tolerance = tolerance * (total * compute_kernel_contrast(gram, &upper)?).min(1.0);
    let mut state = match similar.filter(|_| gram.kernel().is_convex()) {
        Some(model) => initialize_warm(gram, &upper, total, &model.alpha, workers)?,
        None => initialize_cold(gram, &upper, total, tolerance, &mut solver)?,
    };
    solver.optimise(gram, &mut state, tolerance)?;
    // A narrow RBF kernel puts ρ near zero, which is also the sum for a point infinitely far away.
    while matches!(gram.kernel(), Kernel::Rbf { .. }) {
        let finer = settings.tolerance * 10.0 * compute_offset(&state);
        if !(finer > 0.0 && finer < tolerance / 2.0) {
            break;
        }
        tolerance = finer;
        solver.optimise(gram, &mut state, tolerance)?;
    }

    let extremes = state.compute_extremes();
    // When ν is less than any one point's weight fraction, no training point may be rejected, not even by rounding.
    let rho = match upper.iter().all(|&bound| bound == 0.0 || bound > total) {
        true => extremes.low - (1e-3 * tolerance).max(1e-13 * extremes.low.abs()),
        false => compute_offset(&state),
    };
    check_overflow(&[rho])?;
    Ok(Model {
        alpha: state.alpha[..weights.len()]
            .iter()
            .map(|alpha| alpha * unit)
            .collect(),
        rho: rho * unit,
        steps: max_steps - solver.steps_left,
        converged: solver.steps_left > 0 || extremes.is_within(tolerance),
    })
}

/// How much kernel values vary: half the mean of |Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ| for the first point i. It is 1 if they do not.
///
/// With a tiny γ or tiny data, whole decision functions are smaller than the usual tolerance.
fn compute_kernel_contrast(gram: &Gram, upper: &[f64]) -> Result<f64> {
    let points: Vec<usize> = (0..gram.len()).filter(|&k| upper[k] > 0.0).collect();
    let (diagonal, row) = (gram.compute_diagonal(), gram.compute_row(points[0]));
    check_overflow(&diagonal)?;
    let halves = points
        .iter()
        .map(|&k| ((diagonal[points[0]] + diagonal[k]) / 2.0 - row[k]).abs());
    let mean = halves.sum::<f64>() / points.len() as f64;
    Ok(if mean > 0.0 { mean } else { 1.0 })
}

/// Gives the weight to the first points or, on a large convex problem, to those that a rough model finds least normal.
fn initialize_cold(
    gram: &mut Gram,
    upper: &[f64],
    total: f64,
    tolerance: f64,
    solver: &mut Solver,
) -> Result<State> {
    let mut scores = vec![0.0; gram.count_padded_columns()];
    if gram.len() > MIN_WORKING_SET_PROBLEM && gram.kernel().is_convex() {
        let sample: Vec<usize> = (0..gram.len())
            .filter(|&k| upper[k] > 0.0)
            .step_by(SUBSAMPLING_FACTOR)
            .collect();
        let (mut subproblem, bounds) = (gram.extract_subset(&sample), gather(upper, &sample));
        let fraction = total * (bounds.iter().sum::<f64>() / upper.iter().sum::<f64>());
        let mut coarse = initialize_cold(&mut subproblem, &bounds, fraction, tolerance, solver)?;
        solver.optimise(&mut subproblem, &mut coarse, 10.0 * tolerance)?;
        let mut alpha = vec![0.0; gram.len()];
        for (&index, &value) in sample.iter().zip(&coarse.alpha) {
            alpha[index] = value;
        }
        gram.add_rows(&alpha, &mut scores, solver.workers)?;
    }
    let mut state = create_zero_state(gram, upper);
    let added = distribute_weight(&mut state, total, &scores);
    gram.add_rows(&added, &mut state.gradient, solver.workers)?;
    Ok(state)
}

/// Scales another model's coefficients to `total`, and gives what the bounds cut off to the least normal points.
fn initialize_warm(
    gram: &mut Gram,
    upper: &[f64],
    total: f64,
    alpha: &[f64],
    workers: Workers,
) -> Result<State> {
    let (mut state, sum) = (create_zero_state(gram, upper), alpha.iter().sum::<f64>());
    let mut excess = 0.0;
    for ((new, old), &bound) in state.alpha.iter_mut().zip(alpha).zip(upper) {
        let target = old / sum * total;
        *new = target.min(bound);
        excess += target - *new;
    }
    gram.add_rows(&state.alpha, &mut state.gradient, workers)?;
    let scores = state.gradient.clone();
    let added = distribute_weight(&mut state, excess, &scores);
    gram.add_rows(&added, &mut state.gradient, workers)?;
    Ok(state)
}

fn create_zero_state(gram: &Gram, upper: &[f64]) -> State {
    State {
        alpha: vec![0.0; gram.count_padded_columns()],
        upper: pad_to_columns(upper.to_vec(), gram),
        gradient: vec![0.0; gram.count_padded_columns()],
    }
}

/// Distributes `amount`, filling the points with the lowest `scores` first. Returns each point's increment.
fn distribute_weight(state: &mut State, mut amount: f64, scores: &[f64]) -> Vec<f64> {
    let mut order: Vec<(f64, usize)> = scores.iter().copied().zip(0..).collect();
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut added = vec![0.0; scores.len()];
    // A remainder this small is rounding, and would make a support vector of nothing.
    let rounding_error = 4.0 * f64::EPSILON * amount;
    for (_, k) in order {
        if amount <= rounding_error {
            break;
        }
        let filled = state.upper[k].min(state.alpha[k] + amount);
        added[k] = filled - std::mem::replace(&mut state.alpha[k], filled);
        amount = if state.can_rise(k) {
            0.0
        } else {
            amount - added[k]
        };
    }
    added
}

/// ρ: the mean gradient of the points strictly inside their bounds, or else the middle of the range it may take.
fn compute_offset(state: &State) -> f64 {
    let free: Vec<usize> = (0..state.alpha.len())
        .filter(|&k| state.can_rise(k) && state.can_fall(k))
        .collect();
    let extremes = state.compute_extremes();
    match (free.len(), extremes.low.is_finite()) {
        (0, true) => extremes.low.midpoint(extremes.high),
        (0, false) => extremes.high,
        (count, _) => gather(&state.gradient, &free).iter().sum::<f64>() / count as f64,
    }
}

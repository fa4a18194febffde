//! A parameter search: many fits to one table, sharing distances and starting from one another.

use std::cmp::Ordering;

use super::fit::solve;
use super::gram::Gram;
use super::{Kernel, Model, Settings, Table, Workers, check_overflow};
use crate::error::Result;
use crate::require;

/// The most decision values that one search returns: 2 GiB.
const MAX_VALUES: usize = 1 << 28;

/// Fits `points` (`[n, d]`) with each of `settings`. Returns the `[settings, m]` decision values of `targets`
/// (`[m, d]`), and whether every fit converged.
pub fn fit_path(
    points: Table,
    targets: Table,
    settings: &[Settings],
    workers: Workers,
) -> Result<(Vec<f64>, bool)> {
    require!(points.len() > 0, "there are no points to fit");
    require!(
        points.width == targets.width,
        "Z has {} columns, but X has {}",
        targets.width,
        points.width
    );
    require!(
        settings
            .iter()
            .all(|setting| setting.kernel != Kernel::Precomputed),
        "a parameter search cannot use a precomputed kernel"
    );
    let count = settings.len().saturating_mul(targets.len());
    require!(
        count <= MAX_VALUES,
        "a search returns at most {MAX_VALUES} decision values, not {count}"
    );
    let (mut decisions, mut converged) = (vec![0.0; count], true);
    if count == 0 {
        return Ok((decisions, converged));
    }

    let mut jobs: Vec<_> = settings
        .iter()
        .zip(decisions.chunks_mut(targets.len()))
        .collect();
    let key = |setting: &Settings| (setting.kernel, setting.nu.to_bits());
    jobs.sort_by(|a, b| key(a.0).partial_cmp(&key(b.0)).unwrap_or(Ordering::Equal));
    let (kernel, bytes) = (jobs[0].0.kernel, jobs[0].0.cache_bytes / 2);
    let mut training = Gram::square(kernel, points.rows(), bytes);
    let mut scoring = Gram::new(kernel, points.rows(), &targets.rows(), bytes);
    let weights = vec![1.0; points.len()];

    // Each fit starts from the next smaller ν. The smallest starts from the smallest of the γ before.
    let mut smallest: Option<Model> = None;
    for group in jobs.chunk_by_mut(|a, b| a.0.kernel == b.0.kernel) {
        let kernel = group[0].0.kernel;
        let mut previous = smallest
            .take()
            .filter(|_| kernel.pairing() == training.kernel().pairing());
        training.set_kernel(kernel);
        scoring.set_kernel(kernel);
        for (setting, out) in group {
            let model = solve(
                &mut training,
                &weights,
                **setting,
                previous.as_ref(),
                workers,
            )?;
            let mut sums = vec![0.0; scoring.count_padded_columns()];
            scoring.add_rows(&model.alpha, &mut sums, workers)?;
            for (decision, sum) in out.iter_mut().zip(sums) {
                *decision = sum - model.rho;
            }
            check_overflow(out)?;
            converged &= model.converged;
            smallest.get_or_insert_with(|| model.clone());
            previous = Some(model);
        }
    }
    Ok((decisions, converged))
}

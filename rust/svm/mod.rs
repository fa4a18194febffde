//! The one-class support vector machine of Schölkopf, Platt, Shawe-Taylor, Smola and Williamson (2001).
//!
//! With kernel matrix K and sample weights w, fitting solves
//!
//! ```text
//! minimise ½ αᵀKα   subject to   0 ≤ αᵢ ≤ wᵢ,   Σ αᵢ = ν Σ wᵢ
//! ```
//!
//! and the decision value of z is Σ αᵢ k(xᵢ, z) − ρ. Everything is in double precision, and no result depends on
//! the number of threads.

mod cache;
mod fit;
mod gram;
mod kernel;
mod panels;
mod path;
mod smo;
mod solver;
mod sums;
#[cfg(test)]
mod tests;

pub use fit::{Model, Settings, fit};
pub use kernel::Kernel;
pub use path::fit_path;
pub use sums::score;

use crate::error::Result;
pub use crate::parallel::Workers;
use crate::require;

/// A table of finite numbers, one vector a row.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    values: &'a [f64],
    width: usize,
}

impl<'a> Table<'a> {
    /// Views `values` as rows of `width` numbers. Errors call it `name`.
    pub fn new(name: &str, values: &'a [f64], width: usize) -> Result<Self> {
        require!(width > 0, "{name} has no columns");
        require!(
            values.len().is_multiple_of(width),
            "{name} does not divide into rows of {width}"
        );
        require!(are_all_finite(values), "{name} contains NaN or infinity");
        Ok(Self { values, width })
    }

    fn len(&self) -> usize {
        self.values.len() / self.width
    }

    fn rows(&self) -> Vec<&'a [f64]> {
        self.values.chunks_exact(self.width).collect()
    }
}

fn are_all_finite(values: &[f64]) -> bool {
    values.iter().fold(true, |all, x| all & x.is_finite())
}

fn check_overflow(values: &[f64]) -> Result<()> {
    require!(
        are_all_finite(values),
        "the kernel's values are not finite: scale the data, or lower gamma or degree"
    );
    Ok(())
}

fn gather<T: Copy>(values: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&index| values[index]).collect()
}

/// The `count` indices with the least keys, in no particular order.
fn select_smallest(keyed: impl Iterator<Item = (f64, usize)>, count: usize) -> Vec<usize> {
    let mut keyed: Vec<_> = keyed.collect();
    if keyed.len() > count {
        keyed.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
    }
    keyed.iter().take(count).map(|&(_, index)| index).collect()
}

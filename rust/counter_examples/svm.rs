//! The exact boundary test: a hard-margin linear SVM between a point and its neighbours.
//!
//! With eᵢ the unit vectors towards the neighbours, the SVM is: minimise ‖w‖ with w·eᵢ ≥ 1. Its solution
//! points at the point of the convex hull of the eᵢ that is nearest the origin, and there is none when the
//! hull holds the origin. Wolfe's nearest-point algorithm finds that point in finitely many steps.

use super::table::{compute_dot, normalize};

/// A margin below this is rounding noise.
const MIN_MARGIN: f64 = 1e-7;
/// The relative duality gap at which the nearest point counts as found.
const MAX_DUALITY_GAP: f64 = 1e-9;
/// Rounding can make the algorithm cycle, so it gets this many steps for each neighbour.
const STEPS_PER_NEIGHBOUR: usize = 10;

/// The unit normal of the widest-margin plane through the origin that has all `offsets` strictly in front.
pub fn find_separating_direction(offsets: &[Vec<f64>]) -> Option<Vec<f64>> {
    let directions: Vec<_> = offsets.iter().cloned().filter_map(normalize).collect();
    let mut support = Support::default();
    support.add(directions.first()?, 1.0)?;
    let mut nearest = support.compute_point();
    for _ in 0..STEPS_PER_NEIGHBOUR * directions.len() {
        let squared = compute_dot(&nearest, &nearest);
        let projections = directions.iter().map(|e| (compute_dot(e, &nearest), e));
        let (projection, worst) = projections.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let has_converged =
            squared < MIN_MARGIN * MIN_MARGIN || projection >= squared * (1.0 - MAX_DUALITY_GAP);
        if has_converged || support.add(worst, 0.0).is_none() {
            break;
        }
        support.descend_to_hull()?;
        nearest = support.compute_point();
    }
    normalize(nearest).filter(|w| directions.iter().all(|e| compute_dot(e, w) > MIN_MARGIN))
}

/// Affinely independent support vectors, and their convex weights.
#[derive(Default)]
struct Support<'a> {
    vectors: Vec<&'a [f64]>,
    weights: Vec<f64>,
    /// The rows of the Cholesky factor of the matrix 1 + eᵢ·eⱼ.
    factor: Vec<Vec<f64>>,
}

impl<'a> Support<'a> {
    /// Adds a vector, unless it lies in the affine hull of the others.
    fn add(&mut self, vector: &'a [f64], weight: f64) -> Option<()> {
        let mut row =
            self.substitute_forward(self.vectors.iter().map(|e| 1.0 + compute_dot(e, vector)));
        let pivot = 2.0 - compute_dot(&row, &row);
        row.push((pivot > MIN_MARGIN * MIN_MARGIN).then(|| pivot.sqrt())?);
        self.factor.push(row);
        self.vectors.push(vector);
        self.weights.push(weight);
        Some(())
    }

    /// Moves the weights to the hull's nearest point, dropping each vector whose weight reaches zero on the way.
    fn descend_to_hull(&mut self) -> Option<()> {
        loop {
            let target = self.solve_affine_nearest();
            let blocked = (self.weights.iter().zip(&target).enumerate())
                .filter(|(_, (_, to))| **to < 0.0)
                .map(|(i, (from, to))| (from / (from - to), i));
            let Some((step, dropped)) = blocked.min_by(|a, b| a.0.total_cmp(&b.0)) else {
                self.weights = target;
                return Some(());
            };
            let old = std::mem::take(self);
            for i in (0..target.len()).filter(|&i| i != dropped) {
                let weight = old.weights[i] + step * (target[i] - old.weights[i]);
                self.add(old.vectors[i], weight.max(0.0))?;
            }
        }
    }

    /// The weights, of any sign and with sum 1, whose point is nearest the origin.
    fn solve_affine_nearest(&self) -> Vec<f64> {
        let mut weights = self.substitute_forward(std::iter::repeat(1.0));
        for (i, row) in self.factor.iter().enumerate().rev() {
            weights[i] /= row[i];
            for j in 0..i {
                weights[j] -= row[j] * weights[i];
            }
        }
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }

    /// Solves factor × z = `right`.
    fn substitute_forward(&self, right: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut solved = Vec::with_capacity(self.factor.len() + 1);
        for (i, (row, value)) in self.factor.iter().zip(right).enumerate() {
            solved.push((value - compute_dot(&row[..i], &solved)) / row[i]);
        }
        solved
    }

    /// The weighted sum of the vectors.
    fn compute_point(&self) -> Vec<f64> {
        let mut sum = vec![0.0; self.vectors.first().map_or(0, |e| e.len())];
        for (vector, weight) in self.vectors.iter().zip(&self.weights) {
            for (total, value) in sum.iter_mut().zip(*vector) {
                *total += weight * value;
            }
        }
        sum
    }
}

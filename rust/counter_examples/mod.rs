//! Counter-example generation: for every point of a set X, one point just outside X.
//!
//! Gosztolya, Bánhalmi and Tóth, "Using One-Class Classification Techniques in the Anti-phoneme
//! Problem" (2009), section 3.3. That paper leaves out the projection's formula, which is
//! reconstructed here after Bánhalmi, Kocsor and Busa-Fekete (ECML 2007).
//!
//! 1. [`find_boundary_points`]: x is on the boundary when its neighbours all lie to one side of it.
//! 2. [`select_nearest_boundary_points`]: each x gets the boundary points x_b nearest to it.
//! 3. [`Fitted::project`]: x is carried through x_b to a point y beyond it.
//! 4. [`Fitted::generate`]: y must pass the boundary test too, or the next x_b is tried.
//!
//! Steps 1 and 2 depend on neither `dist` nor `curv`, so a sweep runs them once. The caller looks up
//! the neighbours. All arithmetic is on differences between points, in double precision.

pub mod neighbours;
mod svm;
pub mod table;

use self::neighbours::BATCH_SIZE;
use self::svm::find_separating_direction;
use self::table::{
    NO_NEIGHBOUR, Real, Table, compute_dot, iterate_indices, normalize, subtract_vectors,
};
use crate::cancellation::CancellationToken;
use crate::error::Result;
use crate::parallel::Workers;
use crate::require;

/// Below this denominator the ray from x is nearly tangent to the boundary, and y diverges.
/// It limits the step to 20 × `dist`.
const MIN_DENOMINATOR: f64 = 0.05;

/// The boundary test allocates and makes several passes for each neighbour: roughly this many distances' cost.
const PAIRS_PER_NEIGHBOUR: usize = 16;

/// How to decide that a point's neighbours all lie to one side of it.
#[derive(Clone, Copy, PartialEq)]
pub enum BoundaryTest {
    /// The paper's quick test, against the centre vector. It misses some boundary points.
    Centre,
    /// The exact test: a linear SVM separates the point from its neighbours.
    Svm,
}

/// The paper's two parameters.
#[derive(Clone, Copy)]
pub struct Shape {
    /// How far beyond the boundary the counter-examples lie, in the units of X.
    pub dist: f64,
    /// How much their surface bends back towards the boundary point. At 0 it is a plane.
    pub curv: f64,
}

/// The boundary test. Returns the inward unit normal c / ‖c‖ when x is a boundary point.
fn compute_inward_normal<T: Real>(
    x: &[T],
    neighbours: &[i32],
    points: Table<T>,
    test: BoundaryTest,
) -> Option<Vec<f64>> {
    let offsets: Vec<_> = iterate_indices(neighbours)
        .map(|i| subtract_vectors(points.row(i), x))
        .collect();
    match test {
        BoundaryTest::Centre => run_centre_test(&offsets),
        // Only the quick test passes a point that lies exactly on a flat side, between its neighbours.
        BoundaryTest::Svm => {
            find_separating_direction(&offsets).or_else(|| run_centre_test(&offsets))
        }
    }
}

/// Equation 6. In each dimension, the centre vector c is the lowest plus the highest of xᵢ − x.
/// x is a boundary point when c ≠ 0 and (xᵢ − x)·c ≥ 0 for every neighbour xᵢ.
fn run_centre_test(offsets: &[Vec<f64>]) -> Option<Vec<f64>> {
    let mut lowest = offsets.first()?.clone();
    let mut highest = lowest.clone();
    for offset in offsets {
        for ((low, high), &value) in lowest.iter_mut().zip(&mut highest).zip(offset) {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
        }
    }
    let centre: Vec<_> = lowest.iter().zip(&highest).map(|(l, h)| l + h).collect();
    let one_sided = offsets
        .iter()
        .all(|offset| compute_dot(offset, &centre) >= 0.0);
    normalize(centre).filter(|_| one_sided)
}

/// Step 1. Tests every point against the first `k` of its `neighbours`.
///
/// `points` is `[n, d]` and `neighbours` is `[n, k or more]`, nearest first. Returns `[n]` boundary flags,
/// and `[n, d]` values with a row for each point: its inward unit normal, or zeros.
pub fn find_boundary_points<T: Real>(
    points: Table<T>,
    neighbours: Table<i32>,
    k: usize,
    test: BoundaryTest,
    workers: Workers,
) -> Result<(Vec<bool>, Vec<f32>)> {
    neighbours.check_lists(points.len(), points.len())?;
    require!(k <= neighbours.width(), "fewer than {k} neighbours");
    let mut normals = vec![0.0; points.len() * points.width()];
    let mut on_boundary = vec![false; points.len()];
    let batches =
        (normals.chunks_mut(BATCH_SIZE * points.width())).zip(on_boundary.chunks_mut(BATCH_SIZE));
    let pairs = points.len() * k * PAIRS_PER_NEIGHBOUR;
    workers.run(
        pairs,
        points.width(),
        batches.enumerate(),
        |(batch, (normals, flags))| {
            let rows = normals.chunks_mut(points.width()).zip(flags);
            for (i, (row, flag)) in (batch * BATCH_SIZE..).zip(rows) {
                workers.cancellation.check()?;
                let normal =
                    compute_inward_normal(points.row(i), &neighbours.row(i)[..k], points, test);
                for (stored, &value) in row.iter_mut().zip(normal.iter().flatten()) {
                    *stored = value as f32;
                }
                *flag = normal.is_some();
            }
            Ok(())
        },
    )?;
    Ok((on_boundary, normals))
}

/// Step 2. The `count` nearest other boundary points of each point, as far as its `neighbours` hold them.
///
/// In many dimensions nearly every point is on the boundary, so this saves a whole search. A row that
/// comes up short ends in [`NO_NEIGHBOUR`], and the caller searches the boundary points for it.
pub fn select_nearest_boundary_points(
    neighbours: Table<i32>,
    on_boundary: &[bool],
    count: usize,
    cancellation: &CancellationToken,
) -> Result<Vec<i32>> {
    neighbours.check_lists(on_boundary.len(), on_boundary.len())?;
    require!(count <= neighbours.width(), "fewer than {count} neighbours");
    let mut nearest = Vec::with_capacity(neighbours.len() * count);
    for i in 0..neighbours.len() {
        cancellation.check()?;
        let found = iterate_indices(neighbours.row(i)).filter(|&b| on_boundary[b]);
        let padded = found
            .map(|b| b as i32)
            .chain(std::iter::repeat(NO_NEIGHBOUR));
        nearest.extend(padded.take(count));
    }
    Ok(nearest)
}

/// What steps 1 and 2 found. Each table has a row for each point.
pub struct Fitted<'a, T> {
    /// The set X.
    pub points: Table<'a, T>,
    /// The inward unit normals c_b / ‖c_b‖ of the boundary points.
    pub normals: Table<'a, f32>,
    /// The boundary points to try, nearest first. Their number caps the retries.
    pub nearest: Table<'a, i32>,
    /// The test of step 1, which the outer check repeats.
    pub test: BoundaryTest,
}

/// Finds the k nearest points of X for each row of a table, and returns their indexes row after row.
pub type Search<'a, T> = &'a mut dyn FnMut(Table<T>) -> Result<Vec<i32>>;

impl<T: Real> Fitted<'_, T> {
    /// Step 3. Carries point `i` through boundary point `b`, unless the pair is unusable.
    ///
    /// With u = (x_b − x) / ‖x_b − x‖ and cos = −u·c_b / ‖c_b‖:
    /// y = x_b + u × dist / (dist × curv + cos).
    fn project(&self, i: usize, b: usize, Shape { dist, curv }: Shape) -> Option<Vec<T>> {
        let u = normalize(subtract_vectors(self.points.row(b), self.points.row(i)))?;
        let cos = -compute_dot(&u, &self.get_normal(b));
        let denominator = dist * curv + cos;
        (denominator >= MIN_DENOMINATOR).then(|| self.step_from(b, &u, dist / denominator))
    }

    /// When every try has failed: y = x_b − dist × c_b / ‖c_b‖, from the nearest boundary point.
    fn project_along_normal(&self, i: usize, Shape { dist, .. }: Shape) -> Vec<T> {
        // A set's only boundary point has no other to go through.
        let b = iterate_indices(self.nearest.row(i)).next().unwrap_or(i);
        self.step_from(b, &self.get_normal(b), -dist)
    }

    /// Step 4. Makes a counter-example from each of the points `rows`.
    ///
    /// The outer check runs when there is a `search`. A boundary point that fails is dropped for that x
    /// alone (the paper drops it for all), so the result depends on neither order nor threads.
    /// Returns the counter-examples, and how many of the points failed the outer check at least once.
    pub fn generate(
        &self,
        rows: &[i32],
        shape: Shape,
        mut search: Option<Search<T>>,
        workers: Workers,
    ) -> Result<(Vec<T>, usize)> {
        self.check(rows, shape)?;
        let mut generated: Vec<Option<Vec<T>>> = vec![None; rows.len()];
        let mut failed = vec![false; rows.len()];
        for attempt in 0..self.nearest.width() {
            let pending: Vec<_> = (0..rows.len())
                .filter(|&slot| generated[slot].is_none())
                .collect();
            let project_pending = |index: usize| {
                let i = rows[pending[index]] as usize;
                let b = usize::try_from(self.nearest.row(i)[attempt]).ok()?;
                Some((pending[index], self.project(i, b, shape)?))
            };
            let width = self.points.width();
            let candidates =
                workers.map_indices(pending.len(), PAIRS_PER_NEIGHBOUR, width, project_pending)?;
            let (slots, projected): (Vec<_>, Vec<_>) = candidates.into_iter().flatten().unzip();
            let outside = match &mut search {
                Some(search) if !slots.is_empty() => {
                    self.run_outer_check(&projected, search, workers)?
                }
                _ => vec![true; slots.len()],
            };
            for ((slot, y), outside) in slots.into_iter().zip(projected).zip(outside) {
                generated[slot] = outside.then_some(y);
                failed[slot] |= !outside;
            }
        }
        let finished: Vec<_> = (generated.into_iter().zip(rows))
            .map(|(y, &i)| y.unwrap_or_else(|| self.project_along_normal(i as usize, shape)))
            .collect();
        Ok((
            concatenate_finite(&finished)?,
            failed.iter().filter(|&&f| f).count(),
        ))
    }

    /// The outer check: y is outside X when it passes the boundary test against its neighbours in X.
    fn run_outer_check(
        &self,
        projected: &[Vec<T>],
        search: Search<T>,
        workers: Workers,
    ) -> Result<Vec<bool>> {
        let found = search(Table::new(
            &concatenate_finite(projected)?,
            self.points.width(),
        )?)?;
        let neighbours = Table::new(&found, found.len() / projected.len())?;
        neighbours.check_lists(projected.len(), self.points.len())?;
        let pairs = neighbours.width() * PAIRS_PER_NEIGHBOUR;
        workers.map_indices(projected.len(), pairs, self.points.width(), |i| {
            compute_inward_normal(&projected[i], neighbours.row(i), self.points, self.test)
                .is_some()
        })
    }

    fn get_normal(&self, b: usize) -> Vec<f64> {
        self.normals.row(b).iter().map(|&v| v.into()).collect()
    }

    /// x_b + direction × length.
    fn step_from(&self, b: usize, direction: &[f64], length: f64) -> Vec<T> {
        (self.points.row(b).iter().zip(direction))
            .map(|(&start, along)| T::round_from(start.into() + along * length))
            .collect()
    }

    fn check(&self, rows: &[i32], Shape { dist, curv }: Shape) -> Result<()> {
        let (count, width) = (self.points.len(), self.points.width());
        require!(
            dist.is_finite() && dist > 0.0,
            "dist must be a finite number above 0, not {dist}"
        );
        require!(
            curv.is_finite() && curv >= 0.0,
            "curv must be a finite number, 0 or above, not {curv}"
        );
        require!(
            (self.normals.len(), self.normals.width(), self.nearest.len()) == (count, width, count),
            "each point needs a normal and a list of boundary points"
        );
        for &i in rows {
            require!(i >= 0 && (i as usize) < count, "there is no point {i}");
            Table::new(self.nearest.row(i as usize), self.nearest.width())?.check_indexes(count)?;
        }
        Ok(())
    }
}

/// Counter-examples one after another, provided that none has overflowed.
fn concatenate_finite<T: Real>(rows: &[Vec<T>]) -> Result<Vec<T>> {
    let values = rows.concat();
    require!(
        values.iter().all(|&value| value.into().is_finite()),
        "a counter-example is not finite: dist or X is too large for the type of X"
    );
    Ok(values)
}

#[cfg(test)]
mod tests;

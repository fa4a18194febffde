//! Borrowed tables of points and of neighbour indexes, and the vector arithmetic on their rows.

use crate::error::Result;
use crate::require;

/// Fills the end of a list of neighbours that came up short, as in faiss.
pub const NO_NEIGHBOUR: i32 = -1;

/// Sums run in this many lanes, so they vectorise and give the same bits on every processor.
const LANES: usize = 8;

/// The type of a coordinate: `f32` or `f64`.
pub trait Real: Copy + Send + Sync + Into<f64> {
    /// The nearest value of this type.
    fn round_from(value: f64) -> Self;
}

impl Real for f32 {
    fn round_from(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    fn round_from(value: f64) -> Self {
        value
    }
}

/// Rows of equal width, one after another.
#[derive(Clone, Copy)]
pub struct Table<'a, T> {
    values: &'a [T],
    width: usize,
}

impl<'a, T> Table<'a, T> {
    /// Cuts `values` into rows of `width`.
    pub fn new(values: &'a [T], width: usize) -> Result<Self> {
        require!(width > 0, "a table needs at least one column");
        require!(
            values.len().is_multiple_of(width),
            "a table's rows must be equally long"
        );
        require!(
            values.len() / width <= i32::MAX as usize,
            "a table holds at most {} rows",
            i32::MAX
        );
        Ok(Self { values, width })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// All rows, one after another.
    pub fn values(&self) -> &'a [T] {
        self.values
    }

    /// Row `i`.
    #[inline(always)]
    pub fn row(&self, i: usize) -> &'a [T] {
        &self.values[i * self.width..][..self.width]
    }
}

impl<T: Copy + Into<i64>> Table<'_, T> {
    /// Fails unless every entry is [`NO_NEIGHBOUR`] or the index of one of `points` points.
    pub fn check_indexes(&self, points: usize) -> Result<()> {
        let allowed = i64::from(NO_NEIGHBOUR)..points as i64;
        require!(
            self.values.iter().all(|&i| allowed.contains(&i.into())),
            "a neighbour's index is outside the {points} points"
        );
        Ok(())
    }

    /// Fails unless this is `lists` lists of indexes into `points` points.
    pub fn check_lists(&self, lists: usize, points: usize) -> Result<()> {
        require!(
            self.len() == lists,
            "expected {lists} lists of neighbours, not {}",
            self.len()
        );
        self.check_indexes(points)
    }
}

/// The indexes in a list of neighbours, without the [`NO_NEIGHBOUR`] ones.
pub fn iterate_indices<T: Copy + Into<i64>>(list: &[T]) -> impl Iterator<Item = usize> {
    list.iter().filter_map(|&i| usize::try_from(i.into()).ok())
}

/// Σ term(aᵢ, bᵢ).
#[inline(always)]
fn sum_pairs<T: Real>(a: &[T], b: &[T], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane].into(), b[lane].into());
        }
    }
    let mut rest = 0.0;
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        rest += term(a.into(), b.into());
    }
    sums.iter().sum::<f64>() + rest
}

/// a·b.
pub fn compute_dot(a: &[f64], b: &[f64]) -> f64 {
    sum_pairs(a, b, |a, b| a * b)
}

/// ‖a − b‖².
#[inline(always)]
pub fn compute_squared_distance<T: Real>(a: &[T], b: &[T]) -> f64 {
    sum_pairs(a, b, |a, b| (a - b) * (a - b))
}

/// a − b.
pub fn subtract_vectors<T: Real>(a: &[T], b: &[T]) -> Vec<f64> {
    let pairs = a.iter().zip(b);
    pairs.map(|(&a, &b)| a.into() - b.into()).collect()
}

/// v / ‖v‖, unless v has no direction.
pub fn normalize(mut vector: Vec<f64>) -> Option<Vec<f64>> {
    let length = compute_dot(&vector, &vector).sqrt();
    vector.iter_mut().for_each(|value| *value /= length);
    length.is_normal().then_some(vector)
}

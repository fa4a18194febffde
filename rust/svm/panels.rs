//! Vectors laid out for SIMD, and their distances and dot products with other vectors.
//!
//! Each lane holds a different vector, so a pair's arithmetic is the same wherever in a batch it falls. Distances are
//! summed from differences, never from ‖x‖² + ‖z‖² − 2x·z, which loses its digits far from the origin.

use pulp::{Arch, Simd, WithSimd};

use super::kernel::Pairing;

/// Vectors in a panel: two AVX-512 registers.
pub const LANES: usize = 16;

/// One number for each vector of a panel.
pub type Lanes = [f64; LANES];

/// Vectors in transposed groups of [`LANES`]. The last vector is repeated to fill the last group.
pub struct Panels {
    values: Vec<f64>,
    /// Where the first panel begins: on a cache line.
    start: usize,
    width: usize,
    count: usize,
}

impl Panels {
    /// Packs at least one vector.
    pub fn new(vectors: &[&[f64]]) -> Self {
        let (width, count) = (vectors[0].len(), vectors.len().div_ceil(LANES));
        let mut values: Vec<f64> = Vec::with_capacity(count * width * LANES + 8);
        let start = values.as_ptr().align_offset(64).min(8);
        values.resize(start, 0.0);
        for group in vectors.chunks(LANES) {
            let group: [_; LANES] = std::array::from_fn(|lane| group[lane.min(group.len() - 1)]);
            for column in 0..width {
                values.extend(group.iter().map(|vector| vector[column]));
            }
        }
        Self {
            values,
            start,
            width,
            count,
        }
    }

    /// The number of panels.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn get_panel(&self, index: usize) -> &[Lanes] {
        &self.values[self.start..].as_chunks().0[index * self.width..][..self.width]
    }

    /// The pairings of each source with every vector, padding included.
    pub fn rows(&self, pairing: Pairing, sources: &[&[f64]]) -> Vec<Vec<f64>> {
        let mut rows: Vec<_> = sources
            .iter()
            .map(|_| Vec::with_capacity(self.count * LANES))
            .collect();
        let mut tile = vec![[0.0; LANES]; sources.len()];
        for index in 0..self.count {
            compute_pairings(pairing, sources, self.get_panel(index), &mut tile);
            for (row, lanes) in rows.iter_mut().zip(&tile) {
                row.extend_from_slice(lanes);
            }
        }
        rows
    }
}

/// Writes the pairings of each source with the vectors of a panel.
pub fn compute_pairings(pairing: Pairing, sources: &[&[f64]], panel: &[Lanes], out: &mut [Lanes]) {
    match pairing {
        Pairing::Distance => Arch::new().dispatch(Pair::<true>(sources, panel, out)),
        Pairing::Dot => Arch::new().dispatch(Pair::<false>(sources, panel, out)),
        Pairing::Lookup => {
            for (source, lanes) in sources.iter().zip(out) {
                *lanes = panel[0].map(|column| source[column as usize]);
            }
        }
    }
}

pub struct Pair<'a, const DISTANCE: bool>(
    pub &'a [&'a [f64]],
    pub &'a [Lanes],
    pub &'a mut [Lanes],
);

impl<const DISTANCE: bool> WithSimd for Pair<'_, DISTANCE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(sources, panel, out) = self;
        let (fours, rest) = sources.as_chunks::<4>();
        let (out_fours, out_rest) = out.split_at_mut(4 * fours.len());
        for (four, out) in fours.iter().zip(out_fours.as_chunks_mut::<4>().0) {
            compute_tile::<S, DISTANCE, 4>(simd, *four, panel, out);
        }
        for (one, out) in rest.iter().zip(out_rest.as_chunks_mut::<1>().0) {
            compute_tile::<S, DISTANCE, 1>(simd, [one], panel, out);
        }
    }
}

/// `N` sources against two registers of the panel at a time, with all the running sums held in registers.
#[inline(always)]
fn compute_tile<S: Simd, const DISTANCE: bool, const N: usize>(
    simd: S,
    mut sources: [&[f64]; N],
    panel: &[Lanes],
    out: &mut [Lanes],
) {
    for source in &mut sources {
        *source = &source[..panel.len()];
    }
    for strip in 0..LANES / S::F64_LANES / 2 {
        let mut sums = [[simd.splat_f64s(0.0); 2]; N];
        for column in 0..panel.len() {
            let targets = S::as_simd_f64s(&panel[column]).0.as_chunks::<2>().0[strip];
            for (sums, source) in sums.iter_mut().zip(&sources) {
                let x = simd.splat_f64s(source[column]);
                for (sum, &z) in sums.iter_mut().zip(&targets) {
                    *sum = if DISTANCE {
                        let difference = simd.sub_f64s(z, x);
                        simd.mul_add_e_f64s(difference, difference, *sum)
                    } else {
                        simd.mul_add_e_f64s(z, x, *sum)
                    };
                }
            }
        }
        for (lanes, sums) in out.iter_mut().zip(sums) {
            S::as_mut_simd_f64s(lanes).0.as_chunks_mut().0[strip] = sums;
        }
    }
}

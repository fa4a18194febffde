//! Segment features from prefix sums, so that a segment costs the same whatever its length.

use crate::cancellation::CancellationToken;
use crate::error::Result;
use crate::require;

/// The columns that are summed at once, which bounds the memory for wide frames.
const BLOCK_WIDTH: usize = 64;

/// Writes the mean of each span `[start, end)` of `frames` to `means`.
///
/// `frames` is `[rows, width]`, `starts` and `ends` are `[spans]` row indices, and `means` is `[spans, width]`.
pub fn compute_span_means(
    frames: &[f32],
    width: usize,
    starts: &[i64],
    ends: &[i64],
    means: &mut [f32],
    cancellation: &CancellationToken,
) -> Result<()> {
    require!(width > 0, "the frames have no columns");
    require!(
        starts.len() == ends.len() && means.len() == starts.len() * width,
        "there must be as many starts as ends"
    );
    let rows = frames.len() / width;
    for (&start, &end) in starts.iter().zip(ends) {
        require!(
            0 <= start && start < end && end <= rows as i64,
            "the segment from {start} to {end} is empty, or not within the {rows} frames"
        );
    }
    for first in (0..width).step_by(BLOCK_WIDTH) {
        let count = BLOCK_WIDTH.min(width - first);
        let mut sums = vec![0.0; (rows + 1) * count];
        for (row, frame) in frames.chunks_exact(width).enumerate() {
            cancellation.check()?;
            let (before, after) = sums[row * count..].split_at_mut(count);
            for ((sum, earlier), value) in after.iter_mut().zip(before).zip(&frame[first..]) {
                *sum = *earlier + f64::from(*value);
            }
        }
        for ((mean, &start), &end) in means.chunks_exact_mut(width).zip(starts).zip(ends) {
            cancellation.check()?;
            let inverse_length = 1.0 / (end - start) as f64;
            let [low, high] = [start, end].map(|row| &sums[row as usize * count..][..count]);
            for ((mean, low), high) in mean[first..].iter_mut().zip(low).zip(high) {
                *mean = ((high - low) * inverse_length) as f32;
            }
        }
    }
    Ok(())
}

//! The candidate segments of a recording, with their scores.

use crate::error::Result;
use crate::require;

/// Larger scores would overflow when they are added up.
pub const MAX_MAGNITUDE: f32 = 1e20;

/// A segment may begin at every step, and have any of `lengths`.
pub struct Lattice<'a> {
    /// The log score of each segment as each phone, `[steps, lengths, phones]`. Segments that
    /// would run past the last step are not read. Minus infinity forbids one.
    pub scores: &'a [f32],
    /// In steps, rising.
    pub lengths: &'a [usize],
    /// The number of phones.
    pub phones: usize,
    /// The log score of each step as part of a pause between words.
    pub pauses: &'a [f32],
}

impl Lattice<'_> {
    /// The number of steps.
    pub fn count_steps(&self) -> usize {
        self.pauses.len()
    }

    /// The end of each segment that begins at `step`, with its scores.
    pub fn iterate_segments(&self, step: usize) -> impl Iterator<Item = (usize, &[f32])> {
        let rows = self.scores[step * self.lengths.len() * self.phones..].chunks_exact(self.phones);
        let fitting = self
            .lengths
            .iter()
            .take_while(move |&&length| length <= self.count_steps() - step);
        fitting.map(move |length| step + length).zip(rows)
    }

    /// For each step, the best score from there to the end if any phone could follow any other at a cost.
    pub fn compute_lookahead_scores(&self, phone_cost: f32) -> Result<Vec<f32>> {
        require!(
            self.phones > 0
                && self.scores.len() == self.count_steps() * self.lengths.len() * self.phones,
            "the scores must have the shape [steps, lengths, phones]"
        );
        require!(
            self.lengths.first() > Some(&0) && self.lengths.is_sorted_by(|a, b| a < b),
            "the lengths must rise from 1 or more"
        );
        let mut best = vec![0.0; self.count_steps() + 1];
        for step in (0..self.count_steps()).rev() {
            let mut valid = self.pauses[step].abs() < MAX_MAGNITUDE;
            best[step] = self.pauses[step] + best[step + 1];
            for (end, scores) in self.iterate_segments(step) {
                valid &= scores
                    .iter()
                    .fold(true, |all, &score| all & (score < MAX_MAGNITUDE));
                let top = scores.iter().fold(f32::MIN, |top, &score| top.max(score));
                best[step] = best[step].max(top - phone_cost + best[end]);
            }
            require!(valid, "a score at step {step} is NaN or too large");
        }
        Ok(best)
    }
}

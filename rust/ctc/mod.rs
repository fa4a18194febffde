//! The forward-backward algorithm of connectionist temporal classification (Graves, Fernández, Gomez and
//! Schmidhuber, ICML 2006), and the likelihoods of all label sequences at edit distance 1.
//!
//! For N labels, state 2n + 1 is label n and the even states are the blanks around them. With posteriors y,
//! α[t, s] is the probability of the first t frames ending in state s, and β[t, s] that of the remaining frames
//! given s. α depends only on the labels up to s, and β only on those from s on. So the likelihood of the labels
//! before i, then a class c, then the labels from j on, needs a recursion over that one new state:
//!
//! ```text
//! a[t + 1] = (a[t] + α[t, 2i] + α[t, 2i − 1]) × y[t, c]      without α[t, 2i − 1] if c is label i − 1
//! P        = Σ a[t] × β[t, 2j]                               through a blank first if c is label j
//! ```
//!
//! j = i is an insertion, and j = i + 1 a substitution. They share `a`, and all classes advance together.

mod probability;
#[cfg(test)]
mod tests;

use self::probability::{Extended, Probability};
use crate::cancellation::CancellationToken;
use crate::error::Result;
use crate::require;

/// The maximum size of any one array. α and β then take 512 MiB together; 3,000 frames by 400 labels is a seventh.
const MAX_CELL_COUNT: usize = 1 << 24;
/// Upper bound on an input. Unnormalised logits are far below it, and no sum of such values overflows.
const MAX_LOG_POSTERIOR: f64 = 1e6;
/// ln 1e-280. With normalised frames every α and β is at most 1, so each `f64` product that is flushed to zero
/// changes a likelihood by less than 1e-300. Above this bound, their total is a relative error below 1e-8.
const MIN_EXACT_LOG_LIKELIHOOD: f64 = -644.0;

/// Classes that advance together: two AVX2 registers for each running sum.
const LANES: usize = 8;

/// Validated log posteriors of T frames and C classes, with a sequence of N labels.
pub struct Problem<'a> {
    log_posteriors: &'a [f64],
    class_count: usize,
    labels: Vec<usize>,
    blank: usize,
}

/// The result of [`Problem::compute_forward_backward`].
pub struct ForwardBackward {
    /// The log probability of the labels.
    pub log_likelihood: f64,
    /// `[T, 2N + 1]`: frames up to and including t, ending in each state.
    pub log_alpha: Vec<f64>,
    /// `[T, 2N + 1]`: frames after t, given each state at t.
    pub log_beta: Vec<f64>,
}

/// The result of [`Problem::compute_alternatives`]. Both tables hold log likelihoods.
pub struct Alternatives {
    /// `[N, C]`: label n replaced by class c. The blank's column is its deletion.
    pub substitutions: Vec<f64>,
    /// `[N + 1, C]`: class c inserted before label n. The blank's column is the unedited sequence.
    pub insertions: Vec<f64>,
}

impl<'a> Problem<'a> {
    /// `log_posteriors` is `[T, class_count]` in row-major order, in nats. `labels` and `blank` are class indices.
    pub fn new(
        log_posteriors: &'a [f64],
        class_count: usize,
        labels: &[i64],
        blank: i64,
    ) -> Result<Self> {
        let classes = 0..class_count as i64;
        require!(
            classes.contains(&blank),
            "blank must be in {classes:?}, got {blank}"
        );
        require!(
            log_posteriors.len().is_multiple_of(class_count),
            "log_posteriors does not divide into rows of {class_count}"
        );
        let (frame_count, label_count) = (log_posteriors.len() / class_count, labels.len());
        let sizes = [
            (frame_count + 1).saturating_mul(2 * label_count + 1),
            frame_count.max(label_count + 1).saturating_mul(class_count),
        ];
        require!(
            sizes.iter().all(|&size| size <= MAX_CELL_COUNT),
            "{frame_count} frames, {label_count} labels and {class_count} classes need an array of over \
             {MAX_CELL_COUNT} values: split the input into chunks"
        );
        for &label in labels {
            require!(
                classes.contains(&label) && label != blank,
                "labels must be in {classes:?} and differ from blank={blank}, got {label}"
            );
        }
        require!(
            log_posteriors
                .iter()
                .all(|&value| value <= MAX_LOG_POSTERIOR),
            "log_posteriors contains NaN or a value above {MAX_LOG_POSTERIOR:e}"
        );
        let labels = labels.iter().map(|&label| label as usize).collect();
        Ok(Self {
            log_posteriors,
            class_count,
            labels,
            blank: blank as usize,
        })
    }

    /// Computes the likelihood, α and β. No cell underflows.
    pub fn compute_forward_backward(
        &self,
        cancellation: &CancellationToken,
    ) -> Result<ForwardBackward> {
        let trellis = Trellis::new(self, self.convert_posteriors(), cancellation)?;
        let convert_to_logs = |table: &[Extended]| {
            let frames = &table[trellis.state_count..];
            frames.iter().map(|cell| cell.to_log()).collect()
        };
        Ok(ForwardBackward {
            log_likelihood: trellis.beta[0].to_log(),
            log_alpha: convert_to_logs(&trellis.alpha),
            log_beta: convert_to_logs(&trellis.beta),
        })
    }

    /// Computes the likelihood of every substitution, deletion and insertion of one label.
    ///
    /// It runs in `f64`, and again with an extended exponent if any result may have underflowed.
    pub fn compute_alternatives(&self, cancellation: &CancellationToken) -> Result<Alternatives> {
        let (posteriors, log_scale) = self.normalize_posteriors();
        let trellis = Trellis::new(self, posteriors, cancellation)?;
        if trellis.beta[0].to_log() >= MIN_EXACT_LOG_LIKELIHOOD {
            let mut result = trellis.compute_alternatives(cancellation)?;
            let mut values = result
                .substitutions
                .iter_mut()
                .chain(&mut result.insertions);
            let is_exact = values.all(|value| {
                let is_in_range = *value >= MIN_EXACT_LOG_LIKELIHOOD;
                *value += log_scale;
                is_in_range
            });
            if is_exact {
                return Ok(result);
            }
        }
        drop(trellis);
        Trellis::new(self, self.convert_posteriors(), cancellation)?
            .compute_alternatives(cancellation)
    }

    fn convert_posteriors(&self) -> Vec<Extended> {
        self.log_posteriors
            .iter()
            .copied()
            .map(Extended::from_log)
            .collect()
    }

    /// Returns posteriors that sum to 1 in each frame, and the log of the product of the divisors.
    /// A frame of only −∞ gives NaN, which fails the comparison with [`MIN_EXACT_LOG_LIKELIHOOD`].
    fn normalize_posteriors(&self) -> (Vec<f64>, f64) {
        let (mut posteriors, mut log_scale) = (self.log_posteriors.to_vec(), 0.0);
        for frame in posteriors.chunks_exact_mut(self.class_count) {
            let max = frame.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            frame
                .iter_mut()
                .for_each(|value| *value = f64::from_log(*value - max));
            let sum: f64 = frame.iter().sum();
            frame.iter_mut().for_each(|value| *value /= sum);
            log_scale += max + sum.ln();
        }
        (posteriors, log_scale)
    }
}

/// y as `[T, C]`, and α and β as `[T + 1, 2N + 1]`. Row 0 precedes the first frame, so `beta[0]` is the likelihood.
struct Trellis<'a, P> {
    problem: &'a Problem<'a>,
    state_count: usize,
    posteriors: Vec<P>,
    alpha: Vec<P>,
    beta: Vec<P>,
}

impl<'a, P: Probability> Trellis<'a, P> {
    fn new(
        problem: &'a Problem,
        posteriors: Vec<P>,
        cancellation: &CancellationToken,
    ) -> Result<Self> {
        let state_count = 2 * problem.labels.len() + 1;
        let mut classes = vec![problem.blank; state_count];
        for (index, &label) in problem.labels.iter().enumerate() {
            classes[2 * index + 1] = label;
        }
        // The blank between two labels is optional only if they differ.
        let can_skip_to = |state: usize| {
            (2..state_count).contains(&state) && classes[state] != classes[state - 2]
        };
        let frames = posteriors.chunks_exact(problem.class_count).enumerate();
        let cell_count = (frames.len() + 1) * state_count;

        let mut alpha = vec![P::ZERO; cell_count];
        alpha[0] = P::ONE;
        for (t, frame) in frames.clone() {
            cancellation.check()?;
            let (previous, next) = alpha[t * state_count..].split_at_mut(state_count);
            for state in 0..state_count {
                let mut sum = previous[state];
                if state > 0 {
                    sum = sum.add(previous[state - 1]);
                }
                if can_skip_to(state) {
                    sum = sum.add(previous[state - 2]);
                }
                next[state] = sum.mul(frame[classes[state]]);
            }
        }

        let mut beta = vec![P::ZERO; cell_count];
        beta[cell_count - state_count.min(2)..].fill(P::ONE);
        let mut emitted = vec![P::ZERO; state_count + 1];
        for (t, frame) in frames.rev() {
            cancellation.check()?;
            let (previous, next) = beta[t * state_count..].split_at_mut(state_count);
            for state in 0..state_count {
                emitted[state] = next[state].mul(frame[classes[state]]);
            }
            for state in 0..state_count {
                previous[state] = emitted[state].add(emitted[state + 1]);
                if can_skip_to(state + 2) {
                    previous[state] = previous[state].add(emitted[state + 2]);
                }
            }
        }
        Ok(Self {
            problem,
            state_count,
            posteriors,
            alpha,
            beta,
        })
    }

    fn compute_alternatives(&self, cancellation: &CancellationToken) -> Result<Alternatives> {
        let Problem { labels, blank, .. } = self.problem;
        let (mut substitutions, mut insertions) = (Vec::new(), Vec::new());
        let blocks = self.split_into_class_blocks();
        for index in 0..=labels.len() {
            cancellation.check()?;
            let [mut inserted, mut substituted] = pulp::Arch::new().dispatch(
                #[inline(always)]
                || self.sum_edits(index, &blocks),
            );
            inserted[*blank] = self.beta[0];
            insertions.extend(inserted.into_iter().map(P::to_log));
            if let Some(&label) = labels.get(index) {
                substituted[label] = self.beta[0];
                substituted[*blank] = self.sum_deletion(index);
                substitutions.extend(substituted.into_iter().map(P::to_log));
            }
        }
        Ok(Alternatives {
            substitutions,
            insertions,
        })
    }

    /// Returns the posteriors as `[C / LANES][T][LANES]`, padded with zeros.
    fn split_into_class_blocks(&self) -> Vec<Vec<[P; LANES]>> {
        let class_count = self.problem.class_count;
        let copy_block = |first_class: usize| {
            let frames = self.posteriors.chunks_exact(class_count);
            let copy_lanes = |frame: &[P]| {
                std::array::from_fn(|lane| *frame.get(first_class + lane).unwrap_or(&P::ZERO))
            };
            frames.map(copy_lanes).collect()
        };
        (0..class_count).step_by(LANES).map(copy_block).collect()
    }

    /// The probability that `t` frames spell the labels before `index`: in total, and ending in a blank.
    #[inline(always)]
    fn get_prefix(&self, t: usize, index: usize) -> (P, P) {
        let cell = t * self.state_count + 2 * index;
        let in_label = if index > 0 {
            self.alpha[cell - 1]
        } else {
            P::ZERO
        };
        (self.alpha[cell].add(in_label), self.alpha[cell])
    }

    /// The probability that the frames from `t` on spell the labels from `index` on: in total, and starting with a
    /// blank.
    #[inline(always)]
    fn get_suffix(&self, t: usize, index: usize) -> (P, P) {
        let cell = t * self.state_count + 2 * index;
        let after_blank = match self.beta.get(cell + self.state_count) {
            Some(beta) => {
                beta.mul(self.posteriors[t * self.problem.class_count + self.problem.blank])
            }
            None => P::ZERO,
        };
        (self.beta[cell], after_blank)
    }

    /// The likelihoods of each class inserted before label `index`, and substituted for it: the module's equations.
    #[inline(always)]
    fn sum_edits(&self, index: usize, blocks: &[Vec<[P; LANES]>]) -> [Vec<P>; 2] {
        let Problem {
            labels,
            class_count,
            ..
        } = self.problem;
        let next_index = (index + 1).min(labels.len());
        // Out of range, the label is one that equals no class.
        let [previous_label, label, next_label] = [index.wrapping_sub(1), index, index + 1]
            .map(|index| labels.get(index).copied().unwrap_or(usize::MAX));
        let contexts: Vec<_> = (0..self.posteriors.len() / class_count)
            .map(|t| {
                [
                    self.get_prefix(t, index),
                    self.get_suffix(t + 1, index),
                    self.get_suffix(t + 1, next_index),
                ]
            })
            .collect();
        let mut results = [Vec::new(), Vec::new()];
        for (block_index, block) in blocks.iter().enumerate() {
            // Equal adjacent labels need a blank between them.
            let [repeats_previous, repeats_label, repeats_next] =
                [previous_label, label, next_label].map(|label| -> [u64; LANES] {
                    std::array::from_fn(|lane| {
                        u64::from(block_index * LANES + lane == label).wrapping_neg()
                    })
                });
            let [mut active, mut inserted, mut substituted] = [[P::ZERO; LANES]; 3];
            for (posteriors, &[prefix, suffix, next_suffix]) in block.iter().zip(&contexts) {
                for lane in 0..LANES {
                    let entering = P::select(repeats_previous[lane], prefix.1, prefix.0);
                    active[lane] = active[lane].add(entering).mul(posteriors[lane]);
                    let leaving = P::select(repeats_label[lane], suffix.1, suffix.0);
                    inserted[lane] = inserted[lane].add(active[lane].mul(leaving));
                    let leaving = P::select(repeats_next[lane], next_suffix.1, next_suffix.0);
                    substituted[lane] = substituted[lane].add(active[lane].mul(leaving));
                }
            }
            results[0].extend(inserted);
            results[1].extend(substituted);
        }
        results
            .iter_mut()
            .for_each(|row| row.truncate(*class_count));
        results
    }

    /// The likelihood without label `index`, summed over the first frame of the label after it.
    fn sum_deletion(&self, index: usize) -> P {
        let Problem {
            labels,
            class_count,
            ..
        } = self.problem;
        let frames = self.posteriors.chunks_exact(*class_count);
        let Some(&next_label) = labels.get(index + 1) else {
            return self.get_prefix(frames.len(), index).0;
        };
        let needs_blank = labels[..index].last() == Some(&next_label);
        frames.enumerate().fold(P::ZERO, |sum, (t, frame)| {
            let (total, with_blank) = self.get_prefix(t, index);
            let prefix = if needs_blank { with_blank } else { total };
            let suffix = self.beta[(t + 1) * self.state_count + 2 * index + 3];
            sum.add(prefix.mul(frame[next_label]).mul(suffix))
        })
    }
}

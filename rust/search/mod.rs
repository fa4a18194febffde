//! Segment-based recognition: a beam search over segmentations and words together.
//!
//! It finds the words w and the segments A₁ … Aₙ, one for each of their phones o₁ … oₙ, that maximise
//!
//! ```text
//! Σ score(Aⱼ, oⱼ) + Σ pauses + lm_weight × log P(w) − insertion_penalty × |w|
//! ```
//!
//! (Gosztolya, Bánhalmi and Tóth, 2009, section 2). The caller scores the segments, by either of
//! the paper's formulas.
//!
//! Hypotheses end at different times, and at most times no phone ends at all. So that one beam
//! serves them all, each carries an estimate of what the rest of the recording will add to it.

pub mod lattice;
pub mod means;
pub mod ngrams;
mod tree;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::lattice::{Lattice, MAX_MAGNITUDE};
use self::ngrams::{History, Ngrams};
use self::tree::{Node, ROOT};
use crate::cancellation::CancellationToken;
use crate::error::Result;
use crate::require;

/// Steps times hypotheses in one search, which bounds its memory.
const MAX_HYPOTHESIS_COUNT: usize = 100_000_000;
/// Hypotheses between words branch into every phone, so they are limited to `most_active` divided by this.
const WORD_BOUNDARY_DIVISOR: usize = 8;

/// Language model weights and pruning thresholds.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Settings {
    /// Multiplies the language model's log probabilities.
    pub lm_weight: f32,
    /// Subtracted for each word, in nats.
    pub insertion_penalty: f32,
    /// What the lexicon and the language model are expected to cost for each phone. It only steers the beam.
    pub phone_cost: f32,
    /// A hypothesis that is this far behind the best is dropped.
    pub beam: f32,
    /// The maximum number of hypotheses expanded at one step.
    pub most_active: usize,
}

/// One phone of the result.
#[derive(Debug, PartialEq)]
pub struct DecodedPhone {
    /// The phone's index.
    pub phone: usize,
    /// Its first step.
    pub start: usize,
    /// The step after its last.
    pub end: usize,
    /// The word that ends with it, if one does.
    pub word: Option<u32>,
}

/// A lexicon and a language model, ready to search. Threads can share one.
pub struct Decoder {
    nodes: Vec<Node>,
    model: Arc<Ngrams>,
    max_phone: usize,
}

/// A path that has just finished the phone of `node`, or at the root a word or a step of a pause.
#[derive(Clone, Copy)]
struct Hypothesis {
    score: f32,
    node: u32,
    history: History,
    trace: u32,
    /// The word that it has just finished.
    word: Option<u32>,
}

/// What a path did last: a phone, or at the root a pause or the end of `word`.
struct Trace {
    previous: u32,
    step: u32,
    node: u32,
    word: Option<u32>,
}

impl Decoder {
    /// `lexicon` holds pronunciations, each with the number of its word in `model`.
    pub fn new(lexicon: &[(u32, Vec<usize>)], model: Arc<Ngrams>) -> Result<Self> {
        let nodes = tree::build_prefix_tree(lexicon, &model)?;
        let max_phone = nodes.iter().map(|node| node.phone).max().unwrap_or(0);
        Ok(Self {
            nodes,
            model,
            max_phone,
        })
    }

    /// Searches `lattice` with the weights and beam in `settings`. Returns the best path's phones and its log score.
    pub fn decode(
        &self,
        lattice: &Lattice,
        settings: &Settings,
        cancellation: &CancellationToken,
    ) -> Result<(Vec<DecodedPhone>, f32)> {
        let steps = lattice.count_steps();
        require!(
            self.max_phone < lattice.phones,
            "there are no scores for phone {}",
            self.max_phone
        );
        require!(
            (0.0..MAX_MAGNITUDE).contains(&settings.lm_weight)
                && settings.insertion_penalty.abs() < MAX_MAGNITUDE
                && (0.0..MAX_MAGNITUDE).contains(&settings.phone_cost)
                && settings.beam > 0.0,
            "the weights must be finite, and the beam above 0"
        );
        require!(
            (1..=MAX_HYPOTHESIS_COUNT / (steps + 1)).contains(&settings.most_active),
            "steps times hypotheses must be from 1 to {MAX_HYPOTHESIS_COUNT}"
        );
        let mut search = Search {
            decoder: self,
            lattice,
            settings,
            lookahead_scores: lattice.compute_lookahead_scores(settings.phone_cost)?,
            pending: vec![Vec::new(); steps + 1],
            at_word_boundary: vec![Hypothesis {
                score: 0.0,
                node: ROOT,
                history: self.model.get_start_history(),
                trace: 0,
                word: None,
            }],
            best: vec![f32::MIN; steps + 1],
            histogram_thresholds: vec![f32::MIN; steps + 1],
            traces: Vec::new(),
            index_by_state: FxHashMap::default(),
            entering: vec![Vec::new(); lattice.phones],
        };
        for step in 0..steps {
            cancellation.check()?;
            let (active, floor) = search.prune_hypotheses(step);
            search.expand_hypotheses(step, &active, floor);
        }
        Ok(search.backtrack())
    }
}

struct Search<'a> {
    decoder: &'a Decoder,
    lattice: &'a Lattice<'a>,
    settings: &'a Settings,
    lookahead_scores: Vec<f32>,
    /// The hypotheses that end a phone at each step, and the best of their scores.
    pending: Vec<Vec<Hypothesis>>,
    /// Those at the current step that are between words.
    at_word_boundary: Vec<Hypothesis>,
    best: Vec<f32>,
    /// For each step, a score that `most_active` different hypotheses there are known to reach.
    histogram_thresholds: Vec<f32>,
    traces: Vec<Trace>,
    index_by_state: FxHashMap<(u32, History), usize>,
    /// For each phone, the hypotheses that begin it at the current step.
    entering: Vec<Vec<Hypothesis>>,
}

impl Search<'_> {
    fn queue_hypothesis(&mut self, step: usize, hypothesis: Hypothesis) {
        self.best[step] = self.best[step].max(hypothesis.score);
        self.pending[step].push(hypothesis);
        let max_count = self.settings.most_active;
        if self.pending[step].len() > 3 * max_count {
            let all = std::mem::take(&mut self.pending[step]);
            self.pending[step] = self.select_best_hypotheses(all, max_count);
            if self.pending[step].len() == max_count {
                self.histogram_thresholds[step] = self.pending[step][max_count - 1].score;
            }
        }
    }

    fn record_trace(&mut self, hypothesis: &mut Hypothesis, step: usize) {
        let (previous, node, word) = (hypothesis.trace, hypothesis.node, hypothesis.word.take());
        hypothesis.trace = self.traces.len() as u32;
        self.traces.push(Trace {
            previous,
            step: step as u32,
            node,
            word,
        });
    }

    /// Returns the hypotheses that go on from `step`, and the score below which one is dropped.
    /// The best one between words is never dropped, so there is always a result.
    fn prune_hypotheses(&mut self, step: usize) -> (Vec<Hypothesis>, f32) {
        let Settings {
            lm_weight,
            beam,
            most_active,
            ..
        } = *self.settings;
        let max_segment_span = self
            .lattice
            .lengths
            .last()
            .map_or(1, |longest| longest.saturating_add(1));
        let mut between = std::mem::take(&mut self.at_word_boundary);
        let ahead = self.best[step..].iter().take(max_segment_span).copied();
        let best = ahead
            .chain(between.iter().map(|hypothesis| hypothesis.score))
            .fold(f32::MIN, f32::max);
        let floor = if step == self.lattice.count_steps() {
            f32::MIN
        } else {
            best - beam
        };
        let mut inside = std::mem::take(&mut self.pending[step]);
        inside.retain(|hypothesis| hypothesis.score >= floor);
        let mut active = self.select_best_hypotheses(inside, most_active);
        for hypothesis in &mut active {
            self.record_trace(hypothesis, step);
            let node = &self.decoder.nodes[hypothesis.node as usize];
            for &word in &node.words {
                let (log_probability, history) =
                    self.decoder.model.score_word(hypothesis.history, word);
                let score = hypothesis.score + lm_weight * (log_probability - node.lookahead);
                between.push(Hypothesis {
                    score,
                    node: ROOT,
                    history,
                    word: Some(word),
                    ..*hypothesis
                });
            }
        }
        let mut between =
            self.select_best_hypotheses(between, most_active.div_ceil(WORD_BOUNDARY_DIVISOR));
        let best = between
            .iter()
            .map(|hypothesis| hypothesis.score)
            .fold(f32::NEG_INFINITY, f32::max);
        between.retain(|hypothesis| hypothesis.score >= floor.min(best));
        for hypothesis in &mut between {
            self.record_trace(hypothesis, step);
        }
        active.append(&mut between);
        (active, floor)
    }

    /// Keeps the best of the hypotheses that have the same future, and then the `max_count` best.
    /// If that many are left, the last is the worst.
    fn select_best_hypotheses(
        &mut self,
        all: Vec<Hypothesis>,
        max_count: usize,
    ) -> Vec<Hypothesis> {
        let mut kept = Vec::with_capacity(all.len());
        self.index_by_state.clear();
        for hypothesis in all {
            let index = *self
                .index_by_state
                .entry((hypothesis.node, hypothesis.history))
                .or_insert(kept.len());
            if index == kept.len() {
                kept.push(hypothesis);
            } else if hypothesis.score > kept[index].score {
                kept[index] = hypothesis;
            }
        }
        if kept.len() >= max_count {
            kept.select_nth_unstable_by(max_count - 1, |hypothesis, other| {
                other.score.total_cmp(&hypothesis.score)
            });
            kept.truncate(max_count);
        }
        kept
    }

    /// Continues each hypothesis by a segment for each phone that may follow, or by a step of pause.
    fn expand_hypotheses(&mut self, step: usize, active: &[Hypothesis], floor: f32) {
        let Settings {
            lm_weight,
            insertion_penalty,
            ..
        } = *self.settings;
        let nodes = &self.decoder.nodes;
        let pause = self.lattice.pauses[step] + self.lookahead_scores[step + 1]
            - self.lookahead_scores[step];
        let mut entering = std::mem::take(&mut self.entering);
        entering.iter_mut().for_each(Vec::clear);
        for &hypothesis in active {
            let from = &nodes[hypothesis.node as usize];
            let mut before = hypothesis.score - lm_weight * from.lookahead;
            if hypothesis.node == ROOT {
                self.at_word_boundary.push(Hypothesis {
                    score: hypothesis.score + pause,
                    ..hypothesis
                });
                before -= insertion_penalty;
            }
            for &node in &from.children {
                let child = &nodes[node as usize];
                let score = before + lm_weight * child.lookahead;
                if score + self.settings.phone_cost >= floor {
                    entering[child.phone].push(Hypothesis {
                        score,
                        node,
                        ..hypothesis
                    });
                }
            }
        }
        for (phone, entering) in entering
            .iter_mut()
            .enumerate()
            .filter(|(_, all)| !all.is_empty())
        {
            entering.sort_unstable_by(|hypothesis, other| other.score.total_cmp(&hypothesis.score));
            for (end, scores) in self.lattice.iterate_segments(step) {
                let gain = scores[phone] + self.lookahead_scores[end] - self.lookahead_scores[step];
                for &hypothesis in entering.iter() {
                    let score = hypothesis.score + gain;
                    if score <= floor.max(self.histogram_thresholds[end]) {
                        break;
                    }
                    self.queue_hypothesis(
                        end,
                        Hypothesis {
                            score,
                            ..hypothesis
                        },
                    );
                }
            }
        }
        self.entering = entering;
    }

    fn backtrack(mut self) -> (Vec<DecodedPhone>, f32) {
        let (active, _) = self.prune_hypotheses(self.lattice.count_steps());
        let (mut best, mut index) = (f32::NEG_INFINITY, 0);
        for last in active.iter().filter(|last| last.node == ROOT) {
            let score = last.score
                + self.settings.lm_weight * self.decoder.model.score_sentence_end(last.history);
            if score > best {
                (best, index) = (score, last.trace as usize);
            }
        }
        let (mut found, mut word) = (Vec::new(), None);
        while index != 0 {
            let trace = &self.traces[index];
            index = trace.previous as usize;
            if trace.node != ROOT {
                let (start, end) = (self.traces[index].step as usize, trace.step as usize);
                let phone = self.decoder.nodes[trace.node as usize].phone;
                found.push(DecodedPhone {
                    phone,
                    start,
                    end,
                    word,
                });
            }
            word = trace.word;
        }
        found.reverse();
        (found, best + self.lookahead_scores[0])
    }
}

#[cfg(test)]
mod tests;

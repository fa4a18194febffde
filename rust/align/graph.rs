//! The alignment graph of a prompt, with optional pauses, insertions and deletions.
//!
//! A phone is a chain of [`STATES_PER_PHONE`] states, so it lasts at least that many ticks, or is deleted. After
//! each phone may come silence or extra speech. A word is any of its pronunciations, and a run of words may be skipped.

use super::{Costs, Word};

/// The conventional three-state left-to-right HMM topology.
pub const STATES_PER_PHONE: usize = 3;

/// The label of an emitting state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    /// Silence.
    Silence,
    /// Speech that is not in the prompt.
    Extra,
    /// A part of an expected phone.
    Phone {
        /// The word's index.
        word: usize,
        /// The pronunciation's index.
        variant: usize,
        /// The index within that pronunciation.
        position: usize,
        /// The phone's number.
        phone: usize,
        /// The state's index within the phone.
        state: usize,
    },
}

/// An emitting state or, without a label, a non-emitting junction.
pub struct Node {
    /// The emitted label.
    pub label: Option<Label>,
    /// The nodes that lead here, each with its cost. Those of a junction all come before it.
    pub from: Vec<(usize, f32)>,
}

/// Nodes in order: the first is the start and the last is the end.
pub struct Graph {
    /// The nodes.
    pub nodes: Vec<Node>,
}

impl Graph {
    /// Builds the graph of a prompt.
    pub fn new(words: &[Word], costs: &Costs) -> Self {
        let mut graph = Self { nodes: Vec::new() };
        let start = graph.add_junction(Vec::new());
        let mut before = graph.add_gap(start, 0.0, costs.extra_words);
        let mut skipping = None;
        for (word, variants) in words.iter().enumerate() {
            let mut skip_arcs = vec![(before, costs.start_skipping + costs.skipped_word)];
            skip_arcs.extend(skipping.map(|node| (node, costs.skipped_word)));
            let skipped = graph.add_junction(skip_arcs);
            let mut ends: Vec<_> = (variants.iter().enumerate())
                .map(|(variant, phones)| {
                    graph.add_pronunciation(before, word, variant, phones, costs)
                })
                .map(|end| (end, 0.0))
                .collect();
            ends.push((skipped, 0.0));
            let after = graph.add_junction(ends);
            let is_last = word + 1 == words.len();
            let pause = if is_last { 0.0 } else { costs.pause };
            before = graph.add_gap(after, pause, costs.extra_words);
            skipping = Some(skipped);
        }
        graph
    }

    fn add_junction(&mut self, from: Vec<(usize, f32)>) -> usize {
        self.nodes.push(Node { label: None, from });
        self.nodes.len() - 1
    }

    fn add_state(&mut self, label: Label, entries: &[(usize, f32)]) -> usize {
        let index = self.nodes.len();
        let from = [&[(index, 0.0)], entries].concat();
        let label = Some(label);
        self.nodes.push(Node { label, from });
        index
    }

    /// Any mix of silence and extra speech, or nothing.
    fn add_gap(&mut self, before: usize, pause: f32, insertion: f32) -> usize {
        let (silence, extra) = (self.nodes.len(), self.nodes.len() + 1);
        self.add_state(Label::Silence, &[(before, pause), (extra, 0.0)]);
        self.add_state(Label::Extra, &[(before, insertion), (silence, insertion)]);
        self.add_junction(vec![(before, 0.0), (silence, 0.0), (extra, 0.0)])
    }

    fn add_pronunciation(
        &mut self,
        mut before: usize,
        word: usize,
        variant: usize,
        phones: &[usize],
        costs: &Costs,
    ) -> usize {
        for (position, &phone) in phones.iter().enumerate() {
            if position > 0 {
                before = self.add_gap(before, costs.pause_in_word, costs.extra_phones);
            }
            let last = (0..STATES_PER_PHONE).fold(before, |previous, state| {
                let label = Label::Phone {
                    word,
                    variant,
                    position,
                    phone,
                    state,
                };
                self.add_state(label, &[(previous, 0.0)])
            });
            before = self.add_junction(vec![(last, 0.0), (before, costs.omission)]);
        }
        before
    }
}

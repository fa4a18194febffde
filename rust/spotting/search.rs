//! The Viterbi recursion of the spotter, by token passing (Young, Russell and Thornton, 1989).

use std::ops::Range;

use super::{Detection, GapCosts, SpottingCosts};
use crate::align::Word;

/// The best path to a state.
#[derive(Clone, Copy)]
struct Hypothesis {
    score: f64,
    /// The score and the token with which it entered its current word.
    entry_score: f64,
    entry_token: u32,
    /// One more than the index in `Search::history` of its last finished word, or 0.
    link: u32,
}

const DEAD: Hypothesis = Hypothesis {
    score: f64::NEG_INFINITY,
    entry_score: 0.0,
    entry_token: 0,
    link: 0,
};

impl Hypothesis {
    fn add_cost(self, cost: f64) -> Self {
        let score = self.score - cost;
        Self { score, ..self }
    }

    fn select_best(self, other: Self) -> Self {
        if other.score > self.score {
            other
        } else {
            self
        }
    }
}

/// The states between two words. Position `k` is before word `k`.
#[derive(Clone, Copy)]
struct Position {
    /// The last token ended word `k - 1`.
    word_end: Hypothesis,
    /// The last token was filler.
    filler: Hypothesis,
    /// The next token may start word `k`.
    entry: Hypothesis,
}

const DEAD_POSITION: Position = Position {
    word_end: DEAD,
    filler: DEAD,
    entry: DEAD,
};

impl Position {
    fn get_best(&self) -> Hypothesis {
        self.word_end.select_best(self.filler)
    }

    /// The best path that leaves this position for another one.
    fn get_departure(&self, gap: GapCosts) -> Hypothesis {
        (self.word_end.add_cost(gap.departure)).select_best(self.filler.add_cost(gap.filler_exit))
    }
}

/// The state of one search.
pub struct Search<'a> {
    words: &'a [Word],
    costs: &'a SpottingCosts,
    ranges: Vec<Range<usize>>,
    positions: Vec<Position>,
    /// For each pronunciation of an active word, a state for each number of phones that have been passed.
    states: Vec<Vec<Hypothesis>>,
    /// Finished words, each with the link to the one before.
    history: Vec<(Detection, u32)>,
}

impl<'a> Search<'a> {
    /// Starts in filler, before the first word.
    pub fn new(words: &'a [Word], costs: &'a SpottingCosts) -> Self {
        let mut positions = vec![DEAD_POSITION; words.len() + 1];
        positions[0].filler.score = 0.0;
        Self {
            words,
            costs,
            ranges: std::iter::once(0..0).collect(),
            positions,
            states: vec![Vec::new(); words.len()],
            history: Vec::new(),
        }
    }

    /// The position of the best path that is not inside a word.
    pub fn get_position(&self) -> usize {
        let get_score = |index: usize| self.positions[index].get_best().score;
        (self.ranges.iter().flat_map(|r| r.start..=r.end))
            .reduce(|a, b| if get_score(b) > get_score(a) { b } else { a })
            .unwrap_or_default()
    }

    /// Searches only the words in `ranges` from now on.
    pub fn activate_ranges(&mut self, ranges: Vec<Range<usize>>) {
        for index in self.ranges.iter().flat_map(|r| r.start..=r.end) {
            if !ranges.iter().any(|r| (r.start..=r.end).contains(&index)) {
                self.positions[index] = DEAD_POSITION;
            }
            if index < self.words.len() && !ranges.iter().any(|r| r.contains(&index)) {
                self.states[index] = Vec::new();
            }
        }
        for word in ranges.iter().cloned().flatten() {
            let state_count = self.words[word].iter().map(|phones| phones.len() + 1).sum();
            self.states[word].resize(state_count, DEAD);
        }
        self.ranges = ranges;
    }

    /// Advances every path over the token `token`, whose scores are `row`, between the gaps `before` and `after`.
    pub fn consume_token(&mut self, token: usize, row: &[f32], before: GapCosts, after: GapCosts) {
        let ranges = std::mem::take(&mut self.ranges);
        let jump = (ranges.iter().flat_map(|r| &self.positions[r.start..=r.end]))
            .map(|position| position.get_departure(before))
            .fold(DEAD, Hypothesis::select_best)
            .add_cost(self.costs.jump);
        for range in &ranges {
            self.compute_entries(range.clone(), jump, before);
            for position in &mut self.positions[range.start..=range.end] {
                let entering = position.word_end.add_cost(before.filler_entry);
                position.filler = position.filler.select_best(entering);
                position.word_end = DEAD;
            }
            for word in range.clone() {
                self.advance_word(word, token, row, before, after);
            }
        }
        self.ranges = ranges;
    }

    /// Sets the entry of each word in `range`, in one sweep in each direction.
    fn compute_entries(&mut self, range: Range<usize>, jump: Hypothesis, gap: GapCosts) {
        let costs = self.costs;
        let (mut skipping, mut eliding) = (DEAD, DEAD);
        for word in range.clone() {
            let position = &mut self.positions[word];
            let in_order = (position.word_end.select_best(eliding))
                .select_best(position.filler.add_cost(gap.filler_exit));
            position.entry = (in_order.add_cost(gap.advance))
                .select_best(skipping)
                .select_best(jump);
            // A reduced word may have no token at all, in the middle of connected speech.
            let phone_count = self.words[word].iter().map(Vec::len).min().unwrap_or(1);
            eliding = in_order.add_cost(costs.deletion * phone_count as f64);
            let departure = position.get_departure(gap).add_cost(costs.forward);
            skipping = skipping.select_best(departure).add_cost(costs.per_word);
        }
        let mut returning = DEAD;
        for word in range.rev() {
            let departure = self.positions[word + 1].get_departure(gap);
            let entry = &mut self.positions[word].entry;
            *entry = (entry.select_best(departure.add_cost(gap.repeat))).select_best(returning);
            returning = returning.select_best(departure.add_cost(costs.backward));
            returning = returning.add_cost(costs.per_word);
        }
    }

    fn advance_word(
        &mut self,
        word: usize,
        token: usize,
        row: &[f32],
        before: GapCosts,
        after: GapCosts,
    ) {
        let mut entry = self.positions[word].entry.add_cost(self.costs.words[word]);
        (entry.entry_score, entry.entry_token) = (entry.score, token as u32);
        let (deletion, insertion) = (self.costs.deletion, -f64::from(row[0]));
        let (mut exit, mut missing_phone_count) = (DEAD, 0);
        let mut states = &mut self.states[word][..];
        for phones in &self.words[word] {
            let (own, rest) = states.split_at_mut(phones.len() + 1);
            states = rest;
            let mut previous = own[0].add_cost(before.within_word).select_best(entry);
            own[0] = previous.add_cost(insertion);
            for (index, (state, &phone)) in own[1..].iter_mut().zip(phones).enumerate() {
                let staying = state.add_cost(before.within_word);
                let matched = previous.add_cost(-f64::from(row[phone]));
                *state = matched.select_best(staying.add_cost(insertion));
                previous = staying.select_best(previous.add_cost(deletion));
                let remaining = phones.len() - index - 1;
                let truncation = self.costs.truncation + after.departure;
                let finished = state.add_cost(truncation.min(deletion * remaining as f64));
                if finished.score > exit.score {
                    (exit, missing_phone_count) = (finished, remaining);
                }
            }
        }
        if exit.score.is_finite() {
            let detection = Detection {
                word,
                start: exit.entry_token as usize,
                end: token + 1,
                missing_phone_count,
                log_odds: exit.score - exit.entry_score,
            };
            self.history.push((detection, exit.link));
            exit.link = self.history.len() as u32;
            self.positions[word + 1].word_end = exit;
        }
    }

    fn visit_links(&mut self, mut visit: impl FnMut(&mut u32)) {
        for range in &self.ranges {
            for position in &mut self.positions[range.start..=range.end] {
                visit(&mut position.word_end.link);
                visit(&mut position.filler.link);
            }
            for state in self.states[range.clone()].iter_mut().flatten() {
                visit(&mut state.link);
            }
        }
    }

    /// Frees the history that no path leads back to, by marking and compacting.
    pub fn collect_garbage(&mut self) {
        let mut is_live = vec![false; self.history.len() + 1];
        self.visit_links(|link| is_live[*link as usize] = true);
        for (index, &(_, previous)) in self.history.iter().enumerate().rev() {
            is_live[previous as usize] |= is_live[index + 1];
        }
        let (mut new_links, mut count) = (vec![0; is_live.len()], 0);
        for link in (1..is_live.len()).filter(|&link| is_live[link]) {
            let (detection, previous) = self.history[link - 1];
            self.history[count] = (detection, new_links[previous as usize]);
            count += 1;
            new_links[link] = count as u32;
        }
        self.history.truncate(count);
        self.visit_links(|link| *link = new_links[*link as usize]);
    }

    /// The words on the best path, and its score.
    pub fn trace_back(&self) -> (Vec<Detection>, f64) {
        let best = self.positions[self.get_position()].get_best();
        let (mut detections, mut link) = (Vec::new(), best.link);
        while link > 0 {
            let (detection, previous) = self.history[link as usize - 1];
            detections.push(detection);
            link = previous;
        }
        detections.reverse();
        (detections, best.score)
    }
}

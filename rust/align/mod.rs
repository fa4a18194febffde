//! Forced alignment of a prompt to frame scores, in time and memory that grow linearly with the recording.

mod graph;
mod viterbi;

use crate::cancellation::CancellationToken;
use crate::error::Result;
use crate::require;
use graph::Graph;
pub use graph::{Label, STATES_PER_PHONE};

/// A long recording is aligned this many ticks at a time, of which the first [`COMMITTED_TICKS`] are final.
const WINDOW_TICKS: usize = 3000;
/// Leaves a third of each window, 10 s at 10 ms a tick, as right context.
const COMMITTED_TICKS: usize = 2000;
/// The phones that a window is matched against: first more than anyone says in it, then enough to find a skipped page.
const LOOKAHEAD_PHONE_COUNTS: [usize; 2] = [700, 5000];
/// Input limit. A backpointer is one byte, so a junction must have fewer than 256 arcs.
const MAX_VARIANT_COUNT: usize = 64;
/// Input limit over all of a word's pronunciations, which bounds the size of a window's graph.
const MAX_PHONES_PER_WORD: usize = 4000;
/// Scores and costs are bounded, so that no sum of them overflows.
const MAX_MAGNITUDE: f32 = 1e9;

/// The pronunciations of a word, each a list of phone numbers.
pub type Word = Vec<Vec<usize>>;

/// What each departure from the prompt costs, in the units of the emission scores (nats).
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Costs {
    /// A silence between words.
    pub pause: f32,
    /// A silence inside a word.
    pub pause_in_word: f32,
    /// A deleted phone.
    pub omission: f32,
    /// A stretch of extra speech inside a word.
    pub extra_phones: f32,
    /// A stretch of extra speech between words.
    pub extra_words: f32,
    /// A run of skipped words, whatever its length.
    pub start_skipping: f32,
    /// Each word of such a run.
    pub skipped_word: f32,
}

/// Log scores, a row for each tick: `states` columns (1 or [`STATES_PER_PHONE`]) for each phone, then one for extra speech.
/// Phone 0 is silence, and only its first column is used.
pub struct EmissionScores<'a> {
    /// The rows, one after another.
    pub scores: &'a [f32],
    /// The length of a row.
    pub width: usize,
    /// The number of columns for each phone.
    pub states: usize,
}

impl EmissionScores<'_> {
    fn count_ticks(&self) -> usize {
        self.scores.len() / self.width
    }

    fn get_row(&self, tick: usize) -> &[f32] {
        &self.scores[tick * self.width..][..self.width]
    }

    fn get_window(&self, start: usize) -> Self {
        let end = self.count_ticks().min(start + WINDOW_TICKS);
        let scores = &self.scores[start * self.width..end * self.width];
        Self { scores, ..*self }
    }

    /// The column that scores a label.
    pub fn get_column(&self, label: Label) -> usize {
        match label {
            Label::Silence => 0,
            Label::Extra => self.width - 1,
            Label::Phone { phone, state, .. } => phone * self.states + state % self.states,
        }
    }
}

/// The span of every expected phone.
#[derive(Debug, Default, PartialEq)]
pub struct Alignment {
    /// For each word, the pronunciation that fitted best.
    pub variants: Vec<usize>,
    /// The first tick of each phone of those pronunciations.
    pub starts: Vec<usize>,
    /// The tick after its last. For a deleted phone, this equals its start.
    pub ends: Vec<usize>,
    /// For each tick, the emission column that it is aligned to.
    pub columns: Vec<usize>,
}

/// Aligns `words`, in prompt order, to `emissions` of shape `[ticks, width]`, with the penalties in `costs`.
///
/// Returns each word's pronunciation and each phone's span in ticks.
pub fn align_words(
    emissions: &EmissionScores,
    words: &[Word],
    costs: &Costs,
    cancellation: &CancellationToken,
) -> Result<Alignment> {
    validate_inputs(emissions, words, costs)?;
    let mut path: Vec<Label> = Vec::with_capacity(emissions.count_ticks());
    let mut next_word = 0;
    while path.len() < emissions.count_ticks() {
        let window = emissions.get_window(path.len());
        let is_last = path.len() + window.count_ticks() == emissions.count_ticks();
        let mut chunk = align_window(&window, &words[next_word..], is_last, costs, cancellation)?;
        if !is_last {
            chunk.truncate(find_commit_boundary(&chunk));
        }
        let first_word = next_word;
        for label in &mut chunk {
            if let Label::Phone { word, .. } = label {
                *word += first_word;
                next_word = *word + 1;
            }
        }
        path.append(&mut chunk);
    }
    Ok(build_alignment(&path, words, emissions))
}

fn validate_inputs(emissions: &EmissionScores, words: &[Word], costs: &Costs) -> Result<()> {
    let EmissionScores { width, states, .. } = *emissions;
    require!(
        (states == 1 || states == STATES_PER_PHONE) && width > 1 && (width - 1) % states == 0,
        "{width} columns do not hold {states} for each phone and one more"
    );
    let penalties = [
        costs.pause,
        costs.pause_in_word,
        costs.omission,
        costs.extra_phones,
        costs.extra_words,
        costs.start_skipping,
        costs.skipped_word,
    ];
    require!(
        (emissions.scores.iter().chain(&penalties)).all(|value| value.abs() <= MAX_MAGNITUDE),
        "scores and costs must be finite numbers within {MAX_MAGNITUDE:e} of zero"
    );
    for word in words {
        require!(
            (1..=MAX_VARIANT_COUNT).contains(&word.len())
                && count_phones(word) <= MAX_PHONES_PER_WORD,
            "a word needs 1 to {MAX_VARIANT_COUNT} pronunciations, with at most {MAX_PHONES_PER_WORD} phones in all"
        );
        let phone_range = 1..(width - 1) / states;
        require!(
            (word.iter())
                .all(|v| !v.is_empty() && v.iter().all(|phone| phone_range.contains(phone))),
            "a pronunciation needs at least one phone, each numbered within {phone_range:?}"
        );
    }
    Ok(())
}

fn count_phones(word: &Word) -> usize {
    word.iter().map(Vec::len).sum()
}

/// Aligns a window to the words that come next, and looks further ahead if most of its speech is not among them.
fn align_window(
    window: &EmissionScores,
    words: &[Word],
    is_last: bool,
    costs: &Costs,
    cancellation: &CancellationToken,
) -> Result<Vec<Label>> {
    let mut path = Vec::new();
    for limit in LOOKAHEAD_PHONE_COUNTS {
        let mut phones = 0;
        let is_within_lookahead = |word: &&Word| {
            let before = phones;
            phones += count_phones(word);
            before < limit
        };
        let count = words.iter().take_while(is_within_lookahead).count();
        let graph = Graph::new(&words[..count], costs);
        path = viterbi::find_best_path(
            &graph,
            window,
            !is_last || count < words.len(),
            cancellation,
        )?;
        let count_ticks = |kind| path.iter().filter(|&&label| label == kind).count();
        let speech = path.len() - count_ticks(Label::Silence);
        if count == words.len() || 5 * count_ticks(Label::Extra) <= speech {
            break;
        }
    }
    Ok(path)
}

fn get_word_index(label: &Label) -> Option<usize> {
    match *label {
        Label::Phone { word, .. } => Some(word),
        _ => None,
    }
}

/// The number of a window's ticks to commit: [`COMMITTED_TICKS`], moved to the edge of any word that lies across that.
fn find_commit_boundary(path: &[Label]) -> usize {
    let Some(word) = path[..COMMITTED_TICKS]
        .iter()
        .rev()
        .find_map(get_word_index)
    else {
        return COMMITTED_TICKS;
    };
    let in_word = |label: &Label| get_word_index(label) == Some(word);
    match (
        path.iter().position(in_word),
        path.iter().rposition(in_word),
    ) {
        (Some(0), Some(last)) if last >= COMMITTED_TICKS => last + 1,
        (Some(first), Some(last)) if last >= COMMITTED_TICKS => first,
        _ => COMMITTED_TICKS,
    }
}

fn build_alignment(path: &[Label], words: &[Word], emissions: &EmissionScores) -> Alignment {
    let mut variants = vec![0; words.len()];
    let mut spans: Vec<Vec<Option<(usize, usize)>>> = vec![Vec::new(); words.len()];
    for (tick, &label) in path.iter().enumerate() {
        if let Label::Phone {
            word,
            variant,
            position,
            ..
        } = label
        {
            variants[word] = variant;
            spans[word].resize(words[word][variant].len(), None);
            spans[word][position].get_or_insert((tick, tick)).1 = tick + 1;
        }
    }
    let mut alignment = Alignment::default();
    let mut current_tick = 0;
    for (word, mut spans) in spans.into_iter().enumerate() {
        spans.resize(words[word][variants[word]].len(), None);
        current_tick = spans
            .iter()
            .flatten()
            .next()
            .map_or(current_tick, |span| span.0);
        for span in spans {
            let (start, end) = span.unwrap_or((current_tick, current_tick));
            alignment.starts.push(start);
            alignment.ends.push(end);
            current_tick = end;
        }
    }
    alignment.variants = variants;
    alignment.columns = path
        .iter()
        .map(|&label| emissions.get_column(label))
        .collect();
    alignment
}

#[cfg(test)]
mod tests;

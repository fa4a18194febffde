//! Keyword spotting with a filler model: finds every occurrence of a prompt's words in a sequence of phone tokens.
//!
//! A hidden Markov model explains each token as a phone of a word, as an insertion in a word, or as filler, which is
//! any other speech and scores 0. Its state includes a position in the prompt, which filler retains. So the next word
//! is cheap to enter even after an aside, a repetition or a nearby word costs more, and any other word costs most.

mod regions;
mod search;

use crate::align::Word;
use crate::cancellation::CancellationToken;
use crate::error::Result;
use crate::require;
use regions::RegionIndex;
use search::Search;

/// The active regions are selected, and dead hypotheses freed, once for this many tokens: about 20 s of speech.
const BLOCK_TOKENS: usize = 256;
/// The tokens on either side of a block that vote for its regions as well.
const OVERLAP_TOKENS: usize = 32;
/// The number of columns in a row of gap costs.
pub const GAP_COST_COUNT: usize = 6;

/// The costs that do not depend on the time, in nats.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct SpottingCosts {
    /// A phone of a word that has no token.
    pub deletion: f64,
    /// All of a word's remaining phones, where it breaks off.
    pub truncation: f64,
    /// Going back by two words or more.
    pub backward: f64,
    /// Skipping words.
    pub forward: f64,
    /// Each word that either of those passes.
    pub per_word: f64,
    /// Going to any word.
    pub jump: f64,
    /// Entering each word of the prompt.
    pub words: Vec<f64>,
}

/// The costs of the transitions in one gap between tokens, in nats, in the order of their columns.
#[derive(Clone, Copy)]
struct GapCosts {
    /// The gap is inside a word.
    within_word: f64,
    /// The prompt's next word follows.
    advance: f64,
    /// The previous word follows again.
    repeat: f64,
    /// A word is directly followed by any but the next one, or breaks off.
    departure: f64,
    /// Filler follows a word.
    filler_entry: f64,
    /// A word follows filler.
    filler_exit: f64,
}

/// One occurrence of a word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    /// The word's index.
    pub word: usize,
    /// The first token.
    pub start: usize,
    /// The token after the last.
    pub end: usize,
    /// The number of phones at the end of the word that have no token.
    pub missing_phone_count: usize,
    /// Its score against filler, without the cost of entering it.
    pub log_odds: f64,
}

/// Finds the best path through `scores`, in time that is linear in the number of tokens.
///
/// `scores` has shape `[tokens, width]`: each token's log odds against filler as an insertion (column 0) and as each
/// phone. `gap_costs` has shape `[tokens + 1, GAP_COST_COUNT]`, with a row for the gap before each token and one for
/// the end. Returns the occurrences of `words` in order of time, and the path's log odds against filler alone.
pub fn spot_words(
    scores: &[f32],
    width: usize,
    gap_costs: &[f32],
    words: &[Word],
    costs: &SpottingCosts,
    cancellation: &CancellationToken,
) -> Result<(Vec<Detection>, f64)> {
    require!(
        width > 1 && gap_costs.len() == (scores.len() / width + 1) * GAP_COST_COUNT,
        "scores need at least 2 columns, and gap_costs {GAP_COST_COUNT} columns and one more row than scores"
    );
    require!(
        (scores.iter().chain(gap_costs)).all(|value| value.is_finite()),
        "scores and gap_costs must be finite"
    );
    let is_valid = |phones: &Vec<usize>| {
        !phones.is_empty() && phones.iter().all(|phone| (1..width).contains(phone))
    };
    require!(
        !words.is_empty() && (words.iter()).all(|w| !w.is_empty() && w.iter().all(is_valid)),
        "words, each word and each pronunciation must be non-empty, with phones from 1 to {}",
        width - 1
    );
    require!(
        costs.words.len() == words.len(),
        "costs.words must have one value for each word"
    );
    let rows: Vec<&[f32]> = scores.chunks_exact(width).collect();
    let gaps: Vec<GapCosts> = (gap_costs.as_chunks::<GAP_COST_COUNT>().0.iter())
        .map(|row| row.map(f64::from))
        .map(|row| GapCosts {
            within_word: row[0],
            advance: row[1],
            repeat: row[2],
            departure: row[3],
            filler_entry: row[4],
            filler_exit: row[5],
        })
        .collect();
    let best_phones: Vec<u16> = (rows.iter())
        .map(|row| (2..width).fold(1, |a, b| if row[b] > row[a] { b } else { a }) as u16)
        .collect();

    let (index, mut search) = (RegionIndex::new(words), Search::new(words, costs));
    for start in (0..rows.len()).step_by(BLOCK_TOKENS) {
        cancellation.check()?;
        let end = rows.len().min(start + BLOCK_TOKENS);
        let voters = start.saturating_sub(OVERLAP_TOKENS)..rows.len().min(end + OVERLAP_TOKENS);
        search.activate_ranges(index.select_ranges(&best_phones[voters], search.get_position()));
        for token in start..end {
            search.consume_token(token, rows[token], gaps[token], gaps[token + 1]);
        }
        search.collect_garbage();
    }
    Ok(search.trace_back())
}

#[cfg(test)]
mod tests;

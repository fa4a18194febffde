//! Limits the search of a long prompt to the regions that share phone n-grams with the next tokens.

use std::ops::Range;

use crate::align::Word;

/// About 25 s of reading.
const REGION_WORDS: usize = 64;
/// A prompt of up to this many regions, 2,048 words, is searched whole.
const MAX_ACTIVE_REGIONS: usize = 32;
/// Shorter n-grams occur in most regions, and longer ones are seldom recognised without an error.
const NGRAM_LENGTH: usize = 4;
/// An n-gram also votes for a region that is this close, where its passage may start or end.
const MARGIN_WORDS: usize = 8;

/// An inverted index from phone n-grams to the regions of a prompt.
pub struct RegionIndex {
    postings: Vec<([u16; NGRAM_LENGTH], usize)>,
    word_count: usize,
}

impl RegionIndex {
    /// Indexes the first pronunciation of each of `words`, across word boundaries.
    pub fn new(words: &[Word]) -> Self {
        let (word_count, mut postings) = (words.len(), Vec::new());
        if word_count > REGION_WORDS * MAX_ACTIVE_REGIONS {
            let mut ngram = [0; NGRAM_LENGTH];
            for (index, word) in words.iter().enumerate() {
                let first = index.saturating_sub(MARGIN_WORDS) / REGION_WORDS;
                let last = (index + MARGIN_WORDS).min(word_count - 1) / REGION_WORDS;
                for &phone in &word[0] {
                    ngram.rotate_left(1);
                    ngram[NGRAM_LENGTH - 1] = phone as u16;
                    postings.extend((first..=last).map(|region| (ngram, region)));
                }
            }
            postings.sort_unstable();
            postings.dedup();
        }
        Self {
            postings,
            word_count,
        }
    }

    /// The disjoint ranges of words in which to search for `phones`. They include the surroundings of `position`.
    pub fn select_ranges(&self, phones: &[u16], position: usize) -> Vec<Range<usize>> {
        let mut votes = vec![0.0; self.word_count.div_ceil(REGION_WORDS)];
        for ngram in phones.windows(NGRAM_LENGTH) {
            let start = self.postings.partition_point(|(key, _)| &key[..] < ngram);
            let end = self.postings.partition_point(|(key, _)| &key[..] <= ngram);
            for &(_, region) in &self.postings[start..end] {
                votes[region] += 1.0 / (end - start) as f64;
            }
        }
        let previous_region = (position / REGION_WORDS).saturating_sub(1);
        for vote in votes.iter_mut().skip(previous_region).take(4) {
            *vote = f64::INFINITY;
        }
        let mut regions: Vec<usize> = (0..votes.len()).collect();
        regions.sort_by(|&a, &b| votes[b].total_cmp(&votes[a]));
        regions.truncate(MAX_ACTIVE_REGIONS);
        regions.sort_unstable();
        regions
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| {
                let end = (run[run.len() - 1] + 1) * REGION_WORDS;
                run[0] * REGION_WORDS..end.min(self.word_count)
            })
            .collect()
    }
}

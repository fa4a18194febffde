//! Fuzzes the ARPA parser, and decodes with each language model that it accepts.
//!
//! From the repository root, after `cargo install cargo-fuzz`:
//!
//! ```text
//! cargo fuzz run --fuzz-dir fuzz/rust -s none arpa "$(mktemp -d)" fuzz/rust/seeds -- -max_total_time=600
//! ```

#![no_main]

use std::sync::Arc;

use libfuzzer_sys::fuzz_target;
use pyframe_core::search::lattice::Lattice;
use pyframe_core::search::ngrams::Ngrams;
use pyframe_core::search::{Decoder, Settings};
use pyframe_core::cancellation::CancellationToken;

/// Small values, so that most of the time goes to the parser.
const SETTINGS: Settings = Settings {
    lm_weight: 1.0,
    insertion_penalty: 0.0,
    phone_cost: 0.0,
    beam: 1e3,
    most_active: 8,
};

fuzz_target!(|bytes: &[u8]| {
    let cancellation = CancellationToken::default();
    let Ok(model) = Ngrams::parse(&String::from_utf8_lossy(bytes), &cancellation) else {
        return;
    };
    assert_eq!(model.words.len(), model.count_words());
    // The input doubles as a word sequence, so that mutation also explores the histories.
    let mut history = model.get_start_history();
    for &byte in bytes {
        let (log_probability, following) = model.score_word(history, byte as u32 % model.count_words() as u32);
        assert!(log_probability.is_finite() && model.score_sentence_end(following).is_finite());
        history = following;
    }
    let lexicon: Vec<_> = (0..model.count_words())
        .map(|word| (word as u32, vec![word % 2]))
        .collect();
    let lattice = Lattice {
        scores: &[-1.0; 16],
        lengths: &[1, 2],
        phones: 2,
        pauses: &[-9.0; 4],
    };
    let decoder = Decoder::new(&lexicon, Arc::new(model)).unwrap();
    let (_, score) = decoder.decode(&lattice, &SETTINGS, &cancellation).unwrap();
    assert!(score.is_finite());
});

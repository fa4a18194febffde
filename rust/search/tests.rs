use std::f32::consts::LN_10;

use super::means::compute_span_means;
use super::*;
use crate::error::Error;

const ARPA: &str = "A comment that names \\data\\\n\\data\\\nngram 1=4\nngram 2=2\nngram 3=1\n\n\
    \\1-grams:\n-99 <s> -0.5\n-1 </s>\n-0.5\ta -0.25\n-0.75 b\n\
    \\2-grams:\n-0.1 <s> a -0.3\n-0.2 a b\n\\3-grams:\n-0.05 <s> a b\n\\end\\\n";
const WIDE_BEAM: Settings = Settings {
    lm_weight: 1.0,
    insertion_penalty: 0.0,
    phone_cost: 0.0,
    beam: 1e3,
    most_active: 100,
};

fn compute_log10_probability(words: &[u32]) -> f32 {
    let model = Ngrams::parse(ARPA, &CancellationToken::default()).unwrap();
    let (total, history) = words.iter().fold(
        (0.0, model.get_start_history()),
        |(total, history), &word| {
            let (log_probability, history) = model.score_word(history, word);
            (total + log_probability, history)
        },
    );
    (total + model.score_sentence_end(history)) / LN_10
}

/// Four steps that sound like phone 1, phone 1, a pause and phone 0.
fn decode(cancellation: &CancellationToken) -> Result<(Vec<DecodedPhone>, f32)> {
    let mut scores = [-9.0; 16];
    (scores[3], scores[12]) = (-1.0, -2.0);
    let lattice = Lattice {
        scores: &scores,
        lengths: &[1, 2],
        phones: 2,
        pauses: &[-9.0, -9.0, 0.0, -9.0],
    };
    Decoder::new(
        &[(0, vec![0]), (1, vec![1])],
        Arc::new(Ngrams::build_word_loop(2)),
    )?
    .decode(&lattice, &WIDE_BEAM, cancellation)
}

#[test]
fn backs_off_from_trigrams() {
    assert!((compute_log10_probability(&[2, 3]) - (-0.1 - 0.05 - 1.0)).abs() < 1e-5);
    assert!(
        (compute_log10_probability(&[2, 2]) - (-0.1 - (0.3 + 0.25 + 0.5) - (0.25 + 1.0))).abs()
            < 1e-5
    );
}

#[test]
fn rejects_a_truncated_model() {
    for text in [&ARPA[..ARPA.len() - 6], &ARPA.replace("-0.2 a b\n", "")] {
        assert!(matches!(
            Ngrams::parse(text, &CancellationToken::default()),
            Err(Error::Invalid(_))
        ));
    }
}

#[test]
fn finds_words_around_a_pause() {
    let (found, score) = decode(&CancellationToken::default()).unwrap();
    let word = |phone, start, end| DecodedPhone {
        phone,
        start,
        end,
        word: Some(phone as u32),
    };
    assert_eq!(found, [word(1, 0, 2), word(0, 3, 4)]);
    assert!((score - (-3.0 - 2.0 * 2f32.ln())).abs() < 1e-5);
}

#[test]
fn cancellation_interrupts_decoding() {
    let cancellation = CancellationToken::default();
    cancellation.cancel();
    assert_eq!(decode(&cancellation), Err(Error::Interrupted));
}

#[test]
fn averages_spans() {
    let (frames, mut means) = ([1.0, 10.0, 3.0, 20.0, 8.0, 60.0], [0.0; 4]);
    compute_span_means(
        &frames,
        2,
        &[0, 1],
        &[3, 2],
        &mut means,
        &CancellationToken::default(),
    )
    .unwrap();
    assert_eq!(means, [4.0, 30.0, 3.0, 20.0]);
}

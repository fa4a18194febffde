use super::*;

const PHONES: usize = 30;
const COSTS: Costs = Costs {
    pause: 1.0,
    pause_in_word: 8.0,
    omission: 8.0,
    extra_phones: 10.0,
    extra_words: 10.0,
    start_skipping: 8.0,
    skipped_word: 1.0,
};

/// Aligns `words` to clear speech in which each of `spoken_phones` lasts ten ticks.
fn align_synthetic_scores(spoken_phones: &[usize], words: &[Word]) -> Result<Alignment> {
    let mut scores = Vec::new();
    for &phone in spoken_phones {
        let mut row = [-6.0; PHONES + 1];
        row[phone] = 0.0;
        row[PHONES] = if phone == 0 { -9.0 } else { -2.0 };
        scores.extend(row.repeat(10));
    }
    let emissions = EmissionScores {
        scores: &scores,
        width: PHONES + 1,
        states: 1,
    };
    align_words(&emissions, words, &COSTS, &CancellationToken::default())
}

#[test]
fn selects_the_spoken_pronunciation() {
    let alignment = align_synthetic_scores(
        &[0, 1, 3, 0, 4],
        &[vec![vec![1, 2], vec![1, 3]], vec![vec![4]]],
    )
    .unwrap();
    assert_eq!(alignment.variants, [1, 0]);
    assert_eq!(alignment.starts, [10, 20, 40]);
    assert_eq!(alignment.ends, [20, 30, 50]);
}

#[test]
fn deleted_phones_and_words_have_zero_duration() {
    let words = [vec![vec![1, 2, 3]], vec![vec![4, 5]], vec![vec![6]]];
    let alignment = align_synthetic_scores(&[1, 3, 6], &words).unwrap();
    assert_eq!(alignment.starts, [0, 10, 10, 20, 20, 20]);
    assert_eq!(alignment.ends, [10, 10, 20, 20, 20, 30]);
}

#[test]
fn inserted_speech_is_not_aligned_to_a_phone() {
    let alignment = align_synthetic_scores(&[7, 8, 9, 1, 2], &[vec![vec![1, 2]]]).unwrap();
    assert_eq!(alignment.starts, [30, 40]);
    assert_eq!(alignment.columns[..30], [PHONES; 30]);
}

#[test]
fn a_long_reading_is_followed_past_a_skipped_page() {
    let mut seed = 1usize;
    let mut draw = |offset: usize| {
        seed = (seed * 1_103_515_245 + 12_345) % (1 << 31);
        offset + (seed >> 16) % 7
    };
    let words: Vec<Word> = (0..900)
        .map(|_| vec![vec![draw(1), draw(8), draw(15), draw(22)]])
        .collect();
    let is_read = |word: usize| !(200..600).contains(&word);
    let read = (0..900).filter(|&word| is_read(word));
    let spoken_phones: Vec<_> = read.flat_map(|word| words[word][0].clone()).collect();
    let alignment = align_synthetic_scores(&spoken_phones, &words).unwrap();
    for (phone, (start, end)) in alignment.starts.iter().zip(&alignment.ends).enumerate() {
        assert_eq!(end - start, if is_read(phone / 4) { 10 } else { 0 });
    }
}

#[test]
fn an_unknown_phone_is_an_error() {
    assert!(align_synthetic_scores(&[1], &[vec![vec![PHONES]]]).is_err());
    assert!(align_synthetic_scores(&[1], &[vec![vec![]]]).is_err());
}

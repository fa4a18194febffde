use super::*;

const WIDTH: usize = 30;

/// Spots `words` in tokens that are clearly `phones`.
fn spot_synthetic_tokens(phones: &[usize], words: &[Word]) -> Result<Vec<Detection>> {
    let mut scores = vec![-3.0; phones.len() * WIDTH];
    for (token, phone) in phones.iter().enumerate() {
        scores[token * WIDTH + phone] = 3.0;
    }
    let gap_costs = [0.0, 0.0, 1.0, 0.0, 1.0, 1.0].repeat(phones.len() + 1);
    let costs = SpottingCosts {
        deletion: 3.0,
        truncation: 3.0,
        backward: 3.0,
        forward: 2.0,
        per_word: 0.5,
        jump: 8.0,
        words: vec![0.0; words.len()],
    };
    let cancellation = CancellationToken::default();
    Ok(spot_words(&scores, WIDTH, &gap_costs, words, &costs, &cancellation)?.0)
}

fn list_spans(detections: &[Detection]) -> Vec<(usize, usize, usize)> {
    (detections.iter().map(|d| (d.word, d.start, d.end))).collect()
}

#[test]
fn finds_repeated_and_reordered_words_between_filler() {
    let words = [vec![vec![1, 2, 3]], vec![vec![4, 5, 6]]];
    let phones = [20, 21, 4, 5, 6, 22, 23, 1, 2, 3, 1, 2, 3, 24];
    let detections = spot_synthetic_tokens(&phones, &words).unwrap();
    assert_eq!(
        list_spans(&detections),
        [(1, 2, 5), (0, 7, 10), (0, 10, 13)]
    );
    assert!(detections.iter().all(|d| d.log_odds == 9.0));
}

#[test]
fn a_truncated_word_reports_its_missing_phones() {
    let words = [vec![vec![1, 2, 3, 4, 5]]];
    let detections = spot_synthetic_tokens(&[1, 2, 1, 2, 3, 4, 5], &words).unwrap();
    let missing: Vec<_> = detections.iter().map(|d| d.missing_phone_count).collect();
    assert_eq!(missing, [3, 0]);
}

#[test]
fn excerpts_are_found_in_a_prompt_of_many_regions() {
    let mut seed = 1usize;
    let mut draw_phone = || {
        seed = (seed * 1_103_515_245 + 12_345) % (1 << 31);
        1 + (seed >> 16) % (WIDTH - 1)
    };
    let words: Vec<Word> = (0..20_000)
        .map(|_| vec![(0..4).map(|_| draw_phone()).collect()])
        .collect();
    let expected: Vec<usize> = (15_037..15_337).chain(4_000..4_020).collect();
    let phones: Vec<usize> = (expected.iter().flat_map(|&w| words[w][0].clone())).collect();
    let detections = spot_synthetic_tokens(&phones, &words).unwrap();
    assert!(detections.iter().map(|d| d.word).eq(expected));
}

#[test]
fn invalid_words_are_errors() {
    assert!(spot_synthetic_tokens(&[1], &[]).is_err());
    assert!(spot_synthetic_tokens(&[1], &[vec![vec![WIDTH]]]).is_err());
    assert!(spot_synthetic_tokens(&[1], &[vec![vec![]]]).is_err());
}

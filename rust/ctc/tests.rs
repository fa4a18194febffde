use super::*;
use crate::error::Error;

#[test]
fn likelihoods_count_the_paths_through_uniform_posteriors() {
    // Three frames. A path's probability is within the range of f64 for the first value only.
    for log_posterior in [-1.0, -2000.0] {
        let log_posteriors = [log_posterior; 9];
        let problem = Problem::new(&log_posteriors, 3, &[1], 0).unwrap();
        let result = problem
            .compute_alternatives(&CancellationToken::default())
            .unwrap();
        let count_paths = |values: Vec<f64>| -> Vec<_> {
            let counts = values
                .iter()
                .map(|value| (value - 3.0 * log_posterior).exp());
            counts.map(|count| (count * 1e6).round() / 1e6).collect()
        };
        assert_eq!(count_paths(result.substitutions), [1.0, 6.0, 6.0]);
        assert_eq!(
            count_paths(result.insertions),
            [6.0, 1.0, 5.0, 6.0, 1.0, 5.0]
        );
    }
}

#[test]
fn extended_arithmetic_does_not_underflow() {
    let small = Extended::from_log(-5000.0);
    assert!((small.add(small).mul(small).to_log() - (2f64.ln() - 10000.0)).abs() < 1e-9);
    let zero = Extended::ZERO.add(Extended::ZERO).mul(small);
    assert_eq!(zero.to_log(), f64::NEG_INFINITY);
    assert_eq!(zero.add(small).to_log(), small.to_log());
}

#[test]
fn cancellation_interrupts_the_recursions() {
    let (problem, cancellation) = (
        Problem::new(&[-1.0; 4], 2, &[1], 0).unwrap(),
        CancellationToken::default(),
    );
    cancellation.cancel();
    assert!(matches!(
        problem.compute_alternatives(&cancellation),
        Err(Error::Interrupted)
    ));
}

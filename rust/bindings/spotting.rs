use numpy::{Ix2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::{require_array, run_without_gil};
use crate::align::Word;
use crate::spotting::{self, SpottingCosts};

/// Over a minute of speech, which takes up to 0.1 s. Longer calls are watched for Ctrl-C.
const MIN_INTERRUPTIBLE_TOKENS: usize = 1000;

type DetectionTuple = (usize, usize, usize, usize, f64);

#[pyfunction]
fn spot_words<'py>(
    py: Python<'py>,
    scores: &Bound<'py, PyAny>,
    gap_costs: &Bound<'py, PyAny>,
    words: Vec<Word>,
    costs: SpottingCosts,
) -> PyResult<(Vec<DetectionTuple>, f64)> {
    let scores = require_array::<f32, Ix2>("scores", scores)?;
    let gap_costs = require_array::<f32, Ix2>("gap_costs", gap_costs)?;
    let (token_count, width) = (scores.shape()[0], scores.shape()[1]);
    let (scores, gap_costs) = (scores.as_slice()?, gap_costs.as_slice()?);
    let is_interruptible = token_count > MIN_INTERRUPTIBLE_TOKENS;
    let (detections, log_odds) = run_without_gil(py, is_interruptible, |cancellation| {
        spotting::spot_words(scores, width, gap_costs, &words, &costs, cancellation)
    })?;
    let tuples = (detections.into_iter())
        .map(|d| (d.word, d.start, d.end, d.missing_phone_count, d.log_odds))
        .collect();
    Ok((tuples, log_odds))
}

pub fn register_bindings(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(spot_words, module)?)
}

use numpy::{Ix2, PyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::{require_array, run_without_gil};
use crate::align::{self, Costs, EmissionScores, Word};

/// One alignment window, which takes tens of milliseconds. Longer calls are watched for Ctrl-C.
const MIN_INTERRUPTIBLE_TICKS: usize = 3000;

type Indexes<'py> = Bound<'py, PyArray1<i64>>;

#[pyfunction(name = "align")]
fn align_words<'py>(
    py: Python<'py>,
    scores: &Bound<'py, PyAny>,
    states: usize,
    words: Vec<Word>,
    costs: Costs,
) -> PyResult<[Indexes<'py>; 4]> {
    let scores = require_array::<f32, Ix2>("scores", scores)?;
    let emissions = EmissionScores {
        scores: scores.as_slice()?,
        width: scores.shape()[1],
        states,
    };
    let is_interruptible = scores.shape()[0] > MIN_INTERRUPTIBLE_TICKS;
    let alignment = run_without_gil(py, is_interruptible, |cancellation| {
        align::align_words(&emissions, &words, &costs, cancellation)
    })?;
    let parts = [
        alignment.variants,
        alignment.starts,
        alignment.ends,
        alignment.columns,
    ];
    Ok(parts.map(|part| PyArray1::from_iter(py, part.into_iter().map(|index| index as i64))))
}

pub fn register_bindings(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(align_words, module)?)
}

//! Bindings of the CTC recursions. Tables are returned flat, and `pyframe.estimators.ctc` reshapes them.

use numpy::{IntoPyArray, Ix2, PyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::{require_array, run_without_gil};
use crate::cancellation::CancellationToken;
use crate::ctc::Problem;
use crate::error::Result;

/// Frames × labels × classes above which a call is watched for Ctrl-C: a few tens of milliseconds.
const MIN_INTERRUPTIBLE_WORK: usize = 1 << 24;

type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// Validates the arguments and calls `algorithm`, both without the GIL.
fn run_algorithm<T: Send>(
    log_posteriors: &Bound<'_, PyAny>,
    labels: &[i64],
    blank: i64,
    algorithm: impl FnOnce(&Problem, &CancellationToken) -> Result<T> + Send,
) -> PyResult<T> {
    let array = require_array::<f64, Ix2>("log_posteriors", log_posteriors)?;
    let (values, class_count) = (array.as_slice()?, array.shape()[1]);
    let is_long = values.len().saturating_mul(labels.len()) > MIN_INTERRUPTIBLE_WORK;
    run_without_gil(array.py(), is_long, |cancellation| {
        algorithm(
            &Problem::new(values, class_count, labels, blank)?,
            cancellation,
        )
    })
}

#[pyfunction]
fn compute_ctc_forward_backward<'py>(
    py: Python<'py>,
    log_posteriors: &Bound<'py, PyAny>,
    labels: Vec<i64>,
    blank: i64,
) -> PyResult<(f64, Vector<'py>, Vector<'py>)> {
    let result = run_algorithm(log_posteriors, &labels, blank, |problem, cancellation| {
        problem.compute_forward_backward(cancellation)
    })?;
    Ok((
        result.log_likelihood,
        result.log_alpha.into_pyarray(py),
        result.log_beta.into_pyarray(py),
    ))
}

#[pyfunction]
fn compute_ctc_alternatives<'py>(
    py: Python<'py>,
    log_posteriors: &Bound<'py, PyAny>,
    labels: Vec<i64>,
    blank: i64,
) -> PyResult<(Vector<'py>, Vector<'py>)> {
    let result = run_algorithm(log_posteriors, &labels, blank, |problem, cancellation| {
        problem.compute_alternatives(cancellation)
    })?;
    Ok((
        result.substitutions.into_pyarray(py),
        result.insertions.into_pyarray(py),
    ))
}

pub fn register_bindings(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(compute_ctc_forward_backward, module)?)?;
    module.add_function(wrap_pyfunction!(compute_ctc_alternatives, module)?)
}

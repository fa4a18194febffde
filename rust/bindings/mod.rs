//! The private module `pyframe._core`. Bindings convert arguments and hold no logic.

mod align;
mod counter_examples;
mod ctc;
mod search;
mod spotting;
mod svm;

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use numpy::ndarray::Dimension;
use numpy::{Element, PyReadonlyArray};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

use crate::cancellation::CancellationToken;
use crate::error::{Error, Result};

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// Runs `work` without the GIL. With `is_interruptible`, it runs on a thread of its own while this one watches for Ctrl-C.
fn run_without_gil<T: Send>(
    py: Python<'_>,
    is_interruptible: bool,
    work: impl FnOnce(&CancellationToken) -> Result<T> + Send,
) -> PyResult<T> {
    let cancellation = &CancellationToken::default();
    if !is_interruptible {
        return Ok(py.detach(|| work(cancellation))?);
    }
    py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, receiver) = channel();
            // Unlike `scope.spawn`, this returns an error when the process is at its thread limit.
            std::thread::Builder::new()
                .spawn_scoped(scope, move || sender.send(work(cancellation)).ok())?;
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(result) => return Ok(result?),
                    Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                        .inspect_err(|_| cancellation.cancel())?,
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Interrupted.into()),
                }
            }
        })
    })
}

/// Converts an array-like to an aligned, C-contiguous array of `T`. NumPy makes the copy, if one is needed.
fn require_array<'py, T: Element, D: Dimension>(
    name: &str,
    value: &Bound<'py, PyAny>,
) -> PyResult<PyReadonlyArray<'py, T, D>> {
    let py = value.py();
    let arguments = (value, numpy::dtype::<T>(py), ["C", "A", "E"]);
    let array = py.import("numpy")?.call_method1("require", arguments)?;
    let dimensions = D::NDIM.unwrap_or_default();
    array
        .extract()
        .map_err(|_| PyValueError::new_err(format!("{name} must be a {dimensions}-D array")))
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    align::register_bindings(module)?;
    spotting::register_bindings(module)?;
    ctc::register_bindings(module)?;
    svm::register_bindings(module)?;
    search::register_bindings(module)?;
    counter_examples::register_bindings(module)?;
    Ok(())
}

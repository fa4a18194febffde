//! Bindings of the one-class SVM.

use numpy::{
    IntoPyArray, Ix1, Ix2, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::{require_array, run_without_gil};
use crate::svm::{self, Kernel, Settings, Table, Workers};

/// Multiply-adds above which a call is watched for Ctrl-C: about a tenth of a second.
const MIN_INTERRUPTIBLE_WORK: usize = 1 << 30;

type Vector<'py> = Bound<'py, PyArray1<f64>>;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct PySettings {
    kernel: String,
    gamma: f64,
    coef0: f64,
    degree: u32,
    nu: f64,
    tol: f64,
    shrinking: bool,
    cache_size: f64,
    max_iter: i64,
}

impl PySettings {
    fn parse(&self) -> PyResult<Settings> {
        Ok(Settings {
            kernel: Kernel::new(&self.kernel, self.gamma, self.coef0, self.degree)?,
            nu: self.nu,
            tolerance: self.tol,
            shrinking: self.shrinking,
            cache_bytes: (self.cache_size * 1024.0 * 1024.0) as usize,
            max_steps: self.max_iter.try_into().ok(),
        })
    }
}

fn view_table<'a>(name: &str, array: &'a PyReadonlyArray<f64, Ix2>) -> PyResult<Table<'a>> {
    Ok(Table::new(name, array.as_slice()?, array.shape()[1])?)
}

#[pyfunction]
#[pyo3(signature = (points, weights, settings, threads=1))]
fn svm_fit<'py>(
    py: Python<'py>,
    points: &Bound<'py, PyAny>,
    weights: &Bound<'py, PyAny>,
    settings: PySettings,
    threads: usize,
) -> PyResult<(Vector<'py>, f64, usize, bool)> {
    let (points, weights) = (
        require_array("X", points)?,
        require_array::<f64, Ix1>("weights", weights)?,
    );
    let (points, weights, settings) = (
        view_table("X", &points)?,
        weights.as_slice()?,
        settings.parse()?,
    );
    let model = run_without_gil(py, true, |cancellation| {
        svm::fit(
            points,
            weights,
            settings,
            Workers {
                threads,
                cancellation,
            },
        )
    })?;
    Ok((
        model.alpha.into_pyarray(py),
        model.rho,
        model.steps,
        model.converged,
    ))
}

#[pyfunction]
#[pyo3(signature = (points, support_vectors, coefficients, kernel, gamma, coef0=0.0, degree=3, threads=1))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
fn svm_score<'py>(
    points: &Bound<'py, PyAny>,
    support_vectors: &Bound<'py, PyAny>,
    coefficients: &Bound<'py, PyAny>,
    kernel: &str,
    gamma: f64,
    coef0: f64,
    degree: u32,
    threads: usize,
) -> PyResult<Vector<'py>> {
    let (py, kernel) = (points.py(), Kernel::new(kernel, gamma, coef0, degree)?);
    let (points, support) = (
        require_array("X", points)?,
        require_array("support_vectors", support_vectors)?,
    );
    let coefficients = require_array::<f64, Ix1>("coefficients", coefficients)?;
    let is_interruptible = (support.len() + 16 * coefficients.len())
        .saturating_mul(points.shape()[0])
        > MIN_INTERRUPTIBLE_WORK;
    let (points, support) = (
        view_table("X", &points)?,
        view_table("support_vectors", &support)?,
    );
    let coefficients = coefficients.as_slice()?;
    let sums = run_without_gil(py, is_interruptible, |cancellation| {
        svm::score(
            kernel,
            support,
            coefficients,
            points,
            Workers {
                threads,
                cancellation,
            },
        )
    })?;
    Ok(sums.into_pyarray(py))
}

#[pyfunction]
#[pyo3(signature = (points, targets, settings, threads=1))]
fn svm_path<'py>(
    py: Python<'py>,
    points: &Bound<'py, PyAny>,
    targets: &Bound<'py, PyAny>,
    settings: Vec<PySettings>,
    threads: usize,
) -> PyResult<(Bound<'py, PyArray2<f64>>, bool)> {
    let (points, targets) = (require_array("X", points)?, require_array("Z", targets)?);
    let shape = [settings.len(), targets.shape()[0]];
    let (points, targets) = (view_table("X", &points)?, view_table("Z", &targets)?);
    let settings = settings
        .iter()
        .map(PySettings::parse)
        .collect::<PyResult<Vec<_>>>()?;
    let (decisions, converged) = run_without_gil(py, true, |cancellation| {
        svm::fit_path(
            points,
            targets,
            &settings,
            Workers {
                threads,
                cancellation,
            },
        )
    })?;
    Ok((decisions.into_pyarray(py).reshape(shape)?, converged))
}

pub fn register_bindings(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(svm_fit, module)?)?;
    module.add_function(wrap_pyfunction!(svm_score, module)?)?;
    module.add_function(wrap_pyfunction!(svm_path, module)?)
}

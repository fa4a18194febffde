use std::sync::Arc;

use numpy::{
    PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::run_without_gil;
use crate::search::lattice::Lattice;
use crate::search::{self, Settings, means, ngrams};

/// A phone, its start and end, and the word that ends with it.
type DecodedPhone = (usize, usize, usize, Option<u32>);

#[pyclass(frozen)]
struct Ngrams(Arc<ngrams::Ngrams>);

#[pymethods]
impl Ngrams {
    #[new]
    fn new(py: Python<'_>, text: &str) -> PyResult<Self> {
        let model = run_without_gil(py, text.len() > 1 << 20, |cancellation| {
            ngrams::Ngrams::parse(text, cancellation)
        })?;
        Ok(Self(Arc::new(model)))
    }

    #[getter]
    fn words(&self) -> Vec<String> {
        self.0.words.clone()
    }
}

#[pyclass(frozen)]
struct Decoder(search::Decoder);

#[pymethods]
impl Decoder {
    #[new]
    fn new(
        py: Python<'_>,
        lexicon: Vec<(u32, Vec<usize>)>,
        model: Option<&Ngrams>,
    ) -> PyResult<Self> {
        let word_loop = || {
            let highest = lexicon.iter().map(|(word, _)| *word as usize).max();
            Arc::new(ngrams::Ngrams::build_word_loop(
                highest.map_or(0, |word| word + 1).min(lexicon.len()),
            ))
        };
        let model = model.map_or_else(word_loop, |model| model.0.clone());
        Ok(Self(run_without_gil(py, false, |_| {
            search::Decoder::new(&lexicon, model)
        })?))
    }

    fn decode(
        &self,
        py: Python<'_>,
        scores: PyReadonlyArray3<f32>,
        lengths: Vec<usize>,
        pauses: PyReadonlyArray1<f32>,
        settings: Settings,
    ) -> PyResult<(Vec<DecodedPhone>, f32)> {
        if !scores.is_c_contiguous() || scores.shape()[..2] != [pauses.len(), lengths.len()] {
            return Err(PyValueError::new_err(
                "the scores must be a contiguous array [steps, lengths, phones]",
            ));
        }
        let lattice = Lattice {
            scores: scores.as_slice()?,
            lengths: &lengths,
            phones: scores.shape()[2],
            pauses: pauses.as_slice()?,
        };
        let is_interruptible = lattice.count_steps().saturating_mul(settings.most_active) > 200_000;
        let (found, score) = run_without_gil(py, is_interruptible, |cancellation| {
            self.0.decode(&lattice, &settings, cancellation)
        })?;
        let tuples = found.iter().map(|hypothesis| {
            (
                hypothesis.phone,
                hypothesis.start,
                hypothesis.end,
                hypothesis.word,
            )
        });
        Ok((tuples.collect(), score))
    }
}

#[pyfunction]
fn span_means<'py>(
    py: Python<'py>,
    frames: PyReadonlyArray2<f32>,
    starts: PyReadonlyArray1<i64>,
    ends: PyReadonlyArray1<i64>,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    if !frames.is_c_contiguous() {
        return Err(PyValueError::new_err(
            "the frames must be a contiguous array",
        ));
    }
    let width = frames.shape()[1];
    let (frames, starts, ends) = (frames.as_slice()?, starts.as_slice()?, ends.as_slice()?);
    // NumPy makes the array, because it raises MemoryError where Rust would abort.
    let output = py
        .import("numpy")?
        .call_method1("empty", ((starts.len(), width), "float32"))?;
    let output = output.cast_into::<PyArray2<f32>>()?;
    let mut writable = output.readwrite();
    let filled = writable.as_slice_mut()?;
    let is_interruptible = frames.len() + filled.len() > 1 << 24;
    run_without_gil(py, is_interruptible, |cancellation| {
        means::compute_span_means(frames, width, starts, ends, filled, cancellation)
    })?;
    drop(writable);
    Ok(output)
}

pub fn register_bindings(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Ngrams>()?;
    module.add_class::<Decoder>()?;
    module.add_function(wrap_pyfunction!(span_means, module)?)
}

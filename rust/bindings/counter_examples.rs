//! Counter-example generation and its neighbour lists. Arrays are read in place.

use numpy::{
    Element, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::run_without_gil;
use crate::counter_examples::neighbours as lookup;
use crate::counter_examples::table::Table;
use crate::counter_examples::{self as algorithm, BoundaryTest, Fitted, Search, Shape};
use crate::error::{Error, Result};
use crate::parallel::Workers;
use crate::require;

type Object<'py> = Bound<'py, PyAny>;

/// A table of points in either precision.
#[derive(FromPyObject)]
enum Points<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

/// Evaluates `$body` with `$points` as a [`Table`] of whichever precision it has.
macro_rules! with_table {
    ($points:ident, $body:expr) => {
        match &$points {
            Points::Single(array) => {
                let $points = view_table(array)?;
                $body
            }
            Points::Double(array) => {
                let $points = view_table(array)?;
                $body
            }
        }
    };
}

fn view_table<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> Result<Table<'a, T>> {
    require!(array.is_c_contiguous(), "arrays must be C-contiguous");
    let values = array.as_slice();
    let values = values.map_err(|error| Error::Invalid(error.to_string()))?;
    Table::new(values, array.shape()[1])
}

fn make_matrix<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    shape: [usize; 2],
) -> PyResult<Object<'_>> {
    Ok(PyArray1::from_vec(py, values).reshape(shape)?.into_any())
}

fn select_boundary_test(svm: bool) -> BoundaryTest {
    match svm {
        true => BoundaryTest::Svm,
        false => BoundaryTest::Centre,
    }
}

#[pyfunction]
fn find_distinct_rows<'py>(py: Python<'py>, points: Points<'py>) -> PyResult<Object<'py>> {
    let rows = with_table!(points, {
        run_without_gil(py, true, |cancellation| {
            lookup::find_distinct_rows(points, cancellation)
        })?
    });
    Ok(PyArray1::from_vec(py, rows).into_any())
}

#[pyfunction]
#[pyo3(signature = (points, queries, shortlists, k, threads=1))]
fn rank_neighbours<'py>(
    py: Python<'py>,
    points: Points<'py>,
    queries: Object<'py>,
    shortlists: PyReadonlyArray2<'py, i64>,
    k: usize,
    threads: usize,
) -> PyResult<Object<'py>> {
    let shortlists = view_table(&shortlists)?;
    with_table!(points, {
        let queries = queries.extract()?;
        let queries = view_table(&queries)?;
        let found = run_without_gil(py, true, |cancellation| {
            lookup::rank_neighbours(
                points,
                queries,
                shortlists,
                k,
                Workers {
                    threads,
                    cancellation,
                },
            )
        })?;
        make_matrix(py, found, [queries.len(), k])
    })
}

#[pyfunction]
#[pyo3(signature = (points, members, neighbours, threads=1))]
fn refine_neighbours<'py>(
    py: Python<'py>,
    points: Points<'py>,
    members: PyReadonlyArray1<'py, i64>,
    neighbours: PyReadonlyArray2<'py, i32>,
    threads: usize,
) -> PyResult<Object<'py>> {
    let (members, neighbours) = (members.as_slice()?, view_table(&neighbours)?);
    let found = with_table!(points, {
        run_without_gil(py, true, |cancellation| {
            lookup::refine_neighbours(
                points,
                members,
                neighbours,
                Workers {
                    threads,
                    cancellation,
                },
            )
        })?
    });
    make_matrix(py, found, [neighbours.len(), neighbours.width()])
}

#[pyfunction]
#[pyo3(signature = (points, neighbours, k, svm, threads=1))]
fn find_boundary_points<'py>(
    py: Python<'py>,
    points: Points<'py>,
    neighbours: PyReadonlyArray2<'py, i32>,
    k: usize,
    svm: bool,
    threads: usize,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let neighbours = view_table(&neighbours)?;
    with_table!(points, {
        let (on_boundary, normals) = run_without_gil(py, true, |cancellation| {
            algorithm::find_boundary_points(
                points,
                neighbours,
                k,
                select_boundary_test(svm),
                Workers {
                    threads,
                    cancellation,
                },
            )
        })?;
        let normals = make_matrix(py, normals, [points.len(), points.width()])?;
        Ok((PyArray1::from_vec(py, on_boundary).into_any(), normals))
    })
}

#[pyfunction]
fn select_nearest_boundary_points<'py>(
    py: Python<'py>,
    neighbours: PyReadonlyArray2<'py, i32>,
    on_boundary: PyReadonlyArray1<'py, bool>,
    count: usize,
) -> PyResult<Object<'py>> {
    let (neighbours, on_boundary) = (view_table(&neighbours)?, on_boundary.as_slice()?);
    let nearest = run_without_gil(py, true, |cancellation| {
        algorithm::select_nearest_boundary_points(neighbours, on_boundary, count, cancellation)
    })?;
    make_matrix(py, nearest, [neighbours.len(), count])
}

/// Stays on the calling thread, where `search` sees Ctrl-C. The caller passes one block of rows at a time.
#[pyfunction]
#[pyo3(signature = (points, normals, nearest, svm, rows, dist, curv, search, threads=1))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
fn generate_counter_examples<'py>(
    py: Python<'py>,
    points: Points<'py>,
    normals: PyReadonlyArray2<'py, f32>,
    nearest: PyReadonlyArray2<'py, i32>,
    svm: bool,
    rows: PyReadonlyArray1<'py, i32>,
    dist: f64,
    curv: f64,
    search: Option<Py<PyAny>>,
    threads: usize,
) -> PyResult<(Object<'py>, usize)> {
    let rows = rows.as_slice()?;
    with_table!(points, {
        let fitted = Fitted {
            points,
            normals: view_table(&normals)?,
            nearest: view_table(&nearest)?,
            test: select_boundary_test(svm),
        };
        let mut callback_error = None;
        let outcome = run_without_gil(py, false, |cancellation| {
            let mut search = search
                .as_ref()
                .map(|search| wrap_search_callback(search, &mut callback_error));
            let search = search.as_mut().map(|search| search as Search<_>);
            fitted.generate(
                rows,
                Shape { dist, curv },
                search,
                Workers {
                    threads,
                    cancellation,
                },
            )
        });
        let (output, failed) = outcome.map_err(|error| callback_error.unwrap_or(error))?;
        Ok((
            make_matrix(py, output, [rows.len(), points.width()])?,
            failed,
        ))
    })
}

/// A Python function as a neighbour search. What it raises is kept in `callback_error`, and stops the computation.
fn wrap_search_callback<T: Element + Copy>(
    search: &Py<PyAny>,
    callback_error: &mut Option<PyErr>,
) -> impl FnMut(Table<T>) -> Result<Vec<i32>> {
    move |queries| {
        Python::attach(|py| {
            let shape = [queries.len(), queries.width()];
            let queries = make_matrix(py, queries.values().to_vec(), shape)?;
            let found: PyReadonlyArray2<i32> = search.bind(py).call1((queries,))?.extract()?;
            Ok(view_table(&found)?.values().to_vec())
        })
        .map_err(|error| {
            *callback_error = Some(error);
            Error::Interrupted
        })
    }
}

pub fn register_bindings(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_NEIGHBOURS", lookup::MAX_NEIGHBOURS)?;
    module.add_function(wrap_pyfunction!(find_distinct_rows, module)?)?;
    module.add_function(wrap_pyfunction!(rank_neighbours, module)?)?;
    module.add_function(wrap_pyfunction!(refine_neighbours, module)?)?;
    module.add_function(wrap_pyfunction!(find_boundary_points, module)?)?;
    module.add_function(wrap_pyfunction!(select_nearest_boundary_points, module)?)?;
    module.add_function(wrap_pyfunction!(generate_counter_examples, module)?)
}

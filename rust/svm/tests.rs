use pulp::{Arch, Scalar, Scalar128b, Scalar256b, Simd};

use super::cache::Cache;
use super::kernel::Apply;
use super::panels::{LANES, Pair, Panels};
use super::*;
use crate::cancellation::CancellationToken;
use crate::error::Error;

const WIDTH: usize = 5;
const KERNELS: [Kernel; 4] = [
    Kernel::Rbf { gamma: 0.7 },
    Kernel::Linear,
    Kernel::Poly {
        degree: 5,
        coef0: 0.5,
        gamma: 0.3,
    },
    Kernel::Sigmoid {
        coef0: -1.0,
        gamma: 0.2,
    },
];

/// Rows of seeded numbers between 0 and 2.
fn make_points(count: usize) -> Vec<f64> {
    let mut state = 1u64;
    let next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        (state >> 11) as f64 / (1u64 << 52) as f64
    };
    std::iter::repeat_with(next).take(count * WIDTH).collect()
}

/// A scalar reference implementation of the kernels.
fn compute_reference_kernel(kernel: Kernel, x: &[f64], z: &[f64]) -> f64 {
    let dot: f64 = x.iter().zip(z).map(|(x, z)| x * z).sum();
    let distance: f64 = x.iter().zip(z).map(|(x, z)| (x - z).powi(2)).sum();
    match kernel {
        Kernel::Rbf { gamma } => (-gamma * distance).exp(),
        Kernel::Poly {
            degree,
            coef0,
            gamma,
        } => (gamma * dot + coef0).powi(degree as i32),
        Kernel::Sigmoid { coef0, gamma } => (gamma * dot + coef0).tanh(),
        _ => dot,
    }
}

fn make_settings(kernel: Kernel, nu: f64) -> Settings {
    Settings {
        kernel,
        nu,
        tolerance: 1e-6,
        shrinking: true,
        cache_bytes: 1 << 20,
        max_steps: None,
    }
}

fn check_kernels(simd: impl Simd) {
    let values = make_points(LANES);
    let rows = Table::new("X", &values, WIDTH).unwrap().rows();
    let (sources, panels) = (&rows[..7], Panels::new(&rows));
    for kernel in KERNELS {
        let mut tile = [[0.0; LANES]; 7];
        match kernel {
            Kernel::Rbf { .. } => {
                simd.vectorize(Pair::<true>(sources, panels.get_panel(0), &mut tile))
            }
            _ => simd.vectorize(Pair::<false>(sources, panels.get_panel(0), &mut tile)),
        }
        simd.vectorize(Apply(kernel, tile.as_flattened_mut()));
        for (source, lanes) in sources.iter().zip(tile) {
            for (target, value) in rows.iter().zip(lanes) {
                let expected = compute_reference_kernel(kernel, source, target);
                assert!(
                    (value - expected).abs() < 1e-13 * expected.abs().max(1.0),
                    "{kernel:?}"
                );
            }
        }
    }
}

#[test]
fn kernels_are_right_at_every_register_width() {
    check_kernels(Scalar);
    check_kernels(Scalar128b);
    check_kernels(Scalar256b);
    #[cfg(target_arch = "x86_64")]
    {
        if let Some(simd) = pulp::x86::V3::try_new() {
            check_kernels(simd);
        }
        if let Some(simd) = pulp::x86::V4::try_new() {
            check_kernels(simd);
        }
    }
    #[cfg(target_arch = "aarch64")]
    if let Some(simd) = pulp::aarch64::Neon::try_new() {
        check_kernels(simd);
    }
}

#[test]
fn the_exponential_is_accurate_until_it_underflows() {
    let distances: Vec<f64> = (0..7000)
        .map(|k| k as f64 / 10.0)
        .chain([1e3, 1e300, f64::INFINITY])
        .collect();
    let mut values = distances.clone();
    Arch::new().dispatch(Apply(Kernel::Rbf { gamma: 1.0 }, &mut values));
    for (distance, value) in distances.iter().zip(values) {
        assert!(
            (value - (-distance).exp()).abs() <= 2e-13 * value,
            "{distance}"
        );
    }
}

#[test]
fn the_cache_drops_the_least_recently_used_row() {
    let (mut cache, mut computed) = (Cache::new(2), Vec::new());
    for index in [0, 1, 0, 2, 0, 1] {
        let row = cache.get(index, || {
            computed.push(index);
            Ok(vec![index as f64])
        });
        assert_eq!(*row.unwrap(), [index as f64]);
    }
    assert_eq!(computed, [0, 1, 2, 1]);
}

#[test]
fn solutions_meet_the_optimality_conditions() {
    let workers = Workers {
        threads: 2,
        cancellation: &CancellationToken::default(),
    };
    for count in [1, 17, 700, 2500] {
        let values = make_points(count);
        let points = Table::new("X", &values, WIDTH).unwrap();
        let rows = points.rows();
        let weights: Vec<f64> = (0..count).map(|k| [1.0, 0.0, 2.5][k % 3]).collect();
        for kernel in KERNELS {
            let model = fit(points, &weights, make_settings(kernel, 0.2), workers).unwrap();
            let fraction = model.alpha.iter().sum::<f64>() / weights.iter().sum::<f64>();
            assert!(model.converged && (fraction - 0.2).abs() < 1e-12);
            let support: Vec<usize> = (0..count).filter(|&k| model.alpha[k] > 0.0).collect();
            for (k, (&alpha, &weight)) in model.alpha.iter().zip(&weights).enumerate() {
                let terms = support
                    .iter()
                    .map(|&s| model.alpha[s] * compute_reference_kernel(kernel, rows[s], rows[k]));
                let decision = terms.sum::<f64>() - model.rho;
                assert!((0.0..=weight).contains(&alpha));
                assert!(alpha == 0.0 || decision < 1.1e-6, "{kernel:?}");
                assert!(alpha == weight || decision > -1.1e-6, "{kernel:?}");
            }
        }
    }
}

#[test]
fn a_warm_start_from_the_solution_takes_no_steps() {
    let (values, weights) = (make_points(300), [1.0; 300]);
    let workers = Workers {
        threads: 1,
        cancellation: &CancellationToken::default(),
    };
    let mut gram = gram::Gram::square(KERNELS[0], values.chunks(WIDTH).collect(), 1 << 20);
    let cold = fit::solve(
        &mut gram,
        &weights,
        make_settings(KERNELS[0], 1e-7),
        None,
        workers,
    )
    .unwrap();
    let warm = fit::solve(
        &mut gram,
        &weights,
        make_settings(KERNELS[0], 1e-5),
        Some(&cold),
        workers,
    )
    .unwrap();
    assert!(cold.steps > 0);
    assert_eq!(warm.steps, 0);
}

#[test]
fn cancellation_interrupts_fitting_and_scoring() {
    let (values, cancellation) = (make_points(50), CancellationToken::default());
    let (points, workers) = (
        Table::new("X", &values, WIDTH).unwrap(),
        Workers {
            threads: 2,
            cancellation: &cancellation,
        },
    );
    cancellation.cancel();
    assert_eq!(
        fit(points, &[1.0; 50], make_settings(KERNELS[0], 0.5), workers),
        Err(Error::Interrupted)
    );
    assert_eq!(
        score(KERNELS[0], points, &[1.0; 50], points, workers),
        Err(Error::Interrupted)
    );
}

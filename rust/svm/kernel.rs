//! Kernels, each a function of one number a pair: the squared distance or the dot product.

use std::f64::consts::{LN_2, LOG2_E};

use pulp::{Arch, Simd, WithSimd};

use crate::error::{Error, Result};
use crate::require;

/// A kernel with its settings.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Kernel {
    /// exp(−γ‖x − z‖²)
    Rbf {
        /// γ
        gamma: f64,
    },
    /// x·z
    Linear,
    /// (γ x·z + c)ᵈ
    Poly {
        /// d
        degree: u32,
        /// c
        coef0: f64,
        /// γ
        gamma: f64,
    },
    /// tanh(γ x·z + c)
    Sigmoid {
        /// c
        coef0: f64,
        /// γ
        gamma: f64,
    },
    /// The training table is the kernel matrix itself.
    Precomputed,
}

/// The number that a kernel takes from a pair of vectors. It does not depend on the kernel's settings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pairing {
    Distance,
    Dot,
    Lookup,
}

impl Kernel {
    /// The kernel that scikit-learn calls `name`.
    pub fn new(name: &str, gamma: f64, coef0: f64, degree: u32) -> Result<Self> {
        require!(
            gamma.is_finite() && gamma >= 0.0,
            "gamma must be finite and not negative, not {gamma}"
        );
        require!(coef0.is_finite(), "coef0 must be finite, not {coef0}");
        match name {
            "rbf" => Ok(Self::Rbf { gamma }),
            "linear" => Ok(Self::Linear),
            "poly" => Ok(Self::Poly {
                degree,
                coef0,
                gamma,
            }),
            "sigmoid" => Ok(Self::Sigmoid { coef0, gamma }),
            "precomputed" => Ok(Self::Precomputed),
            _ => Err(Error::Invalid(format!(
                "unknown kernel '{name}'. Available: linear, poly, precomputed, rbf, sigmoid"
            ))),
        }
    }

    pub(super) fn pairing(self) -> Pairing {
        match self {
            Self::Rbf { .. } => Pairing::Distance,
            Self::Precomputed => Pairing::Lookup,
            _ => Pairing::Dot,
        }
    }

    /// Whether the kernel matrix is sure to be positive semi-definite, so that every start leads to one optimum.
    pub(super) fn is_convex(self) -> bool {
        match self {
            Self::Rbf { .. } | Self::Linear => true,
            Self::Poly { coef0, .. } => coef0 >= 0.0,
            Self::Sigmoid { .. } | Self::Precomputed => false,
        }
    }

    /// Turns pairings into kernel values, in place.
    pub(super) fn apply(self, values: &mut [f64]) {
        Arch::new().dispatch(Apply(self, values));
    }
}

pub(super) struct Apply<'a>(pub Kernel, pub &'a mut [f64]);

impl WithSimd for Apply<'_> {
    type Output = ();

    // The loops are branch-free, so the compiler vectorises them with the instructions that `S` enables.
    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self(kernel, values) = self;
        match kernel {
            Kernel::Linear | Kernel::Precomputed => {}
            Kernel::Rbf { gamma } => {
                let rate = (-gamma * LOG2_E).max(f64::MIN);
                for x in values {
                    *x = exp2::<S>(rate * *x);
                }
            }
            Kernel::Sigmoid { coef0, gamma } => {
                for x in values {
                    let argument = gamma * *x + coef0;
                    let decay = exp2::<S>(-2.0 * LOG2_E * argument.abs());
                    *x = ((1.0 - decay) / (1.0 + decay)).copysign(argument);
                }
            }
            Kernel::Poly {
                degree,
                coef0,
                gamma,
            } => {
                let mut bases = [0.0; 128];
                for powers in values.chunks_mut(bases.len()) {
                    for (base, power) in bases.iter_mut().zip(&mut *powers) {
                        (*base, *power) = (gamma * *power + coef0, 1.0);
                    }
                    for bit in (0..degree.bit_width()).rev() {
                        let set = degree >> bit & 1 == 1;
                        for (base, power) in bases.iter().zip(&mut *powers) {
                            *power = power.powi(2) * if set { *base } else { 1.0 };
                        }
                    }
                }
            }
        }
    }
}

/// 2ˣ for x ≤ 0, with a relative error below 10⁻¹⁴: a power of two times a Taylor series in the remainder.
#[inline(always)]
fn exp2<S: Simd>(x: f64) -> f64 {
    const SERIES: [f64; 12] = {
        let (mut terms, mut k) = ([1.0; 12], 1);
        while k < terms.len() {
            terms[k] = terms[k - 1] * LN_2 / k as f64;
            k += 1;
        }
        terms
    };
    // Adding this rounds x to a whole number and leaves its biased exponent in the lowest bits.
    const ROUNDER: f64 = (3u64 << 51) as f64 + 1023.0;

    let x = if x < -1023.0 { -1023.0 } else { x };
    let rounded = x + ROUNDER;
    let remainder = x - (rounded - ROUNDER);
    let mut sum = SERIES[11];
    for &term in SERIES[..11].iter().rev() {
        sum = match S::IS_SCALAR {
            true => sum * remainder + term,
            false => sum.mul_add(remainder, term),
        };
    }
    sum * f64::from_bits(rounded.to_bits() << 52)
}

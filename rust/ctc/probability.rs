//! The two number types of the CTC recursions. Their operations are branch-free, so that loops vectorise.

use std::f64::consts::{LN_2, LOG2_E};

/// A non-negative number.
pub trait Probability: Copy {
    const ZERO: Self;
    const ONE: Self;
    fn from_log(log_value: f64) -> Self;
    fn to_log(self) -> f64;
    fn add(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// Returns `if_set` for a `mask` of all ones, and `if_clear` for 0.
    fn select(mask: u64, if_set: Self, if_clear: Self) -> Self;
}

/// Smaller `f64` products are flushed to zero, since arithmetic on subnormals (below 2.2e-308) is slow.
const MIN_PRODUCT: f64 = 1e-300;

impl Probability for f64 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;

    fn from_log(log_value: f64) -> Self {
        log_value.exp()
    }

    fn to_log(self) -> f64 {
        self.ln()
    }

    #[inline(always)]
    fn select(mask: u64, if_set: Self, if_clear: Self) -> Self {
        f64::from_bits(if_set.to_bits() & mask | if_clear.to_bits() & !mask)
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let product = self * other;
        if product < MIN_PRODUCT { 0.0 } else { product }
    }
}

/// `mantissa × 2^exponent`: the range of a logarithm, with no `exp` or `ln` in an addition.
///
/// The exponent is a whole number, or −∞ for zero. `mul` normalises the mantissa to [1, 2), and `add` does not.
#[derive(Clone, Copy)]
pub struct Extended {
    mantissa: f64,
    exponent: f64,
}

/// IEEE 754 double precision: the width of the stored mantissa, and the exponent's bias.
const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const EXPONENT_BIAS: f64 = 1023.0;
/// The low bits of `2⁵² + n` are the whole number n, which converts between floats and integers in SIMD registers.
const INTEGER_SHIFT: f64 = (1u64 << MANTISSA_BITS) as f64;

/// Returns 2^exponent for a whole `exponent` ≤ 0. It is zero on underflow and for NaN, which is (−∞) − (−∞).
#[inline(always)]
fn compute_power_of_two(exponent: f64) -> f64 {
    let clamped = if exponent > -EXPONENT_BIAS {
        exponent
    } else {
        -EXPONENT_BIAS
    };
    f64::from_bits((clamped + (INTEGER_SHIFT + EXPONENT_BIAS)).to_bits() << MANTISSA_BITS)
}

impl Probability for Extended {
    const ZERO: Self = Self {
        mantissa: 0.0,
        exponent: f64::NEG_INFINITY,
    };
    const ONE: Self = Self {
        mantissa: 1.0,
        exponent: 0.0,
    };

    fn from_log(log_value: f64) -> Self {
        let log2_value = log_value * LOG2_E;
        if log2_value == f64::NEG_INFINITY {
            return Self::ZERO;
        }
        let exponent = log2_value.floor();
        Self {
            mantissa: (log2_value - exponent).exp2(),
            exponent,
        }
    }

    fn to_log(self) -> f64 {
        self.mantissa.ln() + self.exponent * LN_2
    }

    #[inline(always)]
    fn select(mask: u64, if_set: Self, if_clear: Self) -> Self {
        Self {
            mantissa: f64::select(mask, if_set.mantissa, if_clear.mantissa),
            exponent: f64::select(mask, if_set.exponent, if_clear.exponent),
        }
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let exponent = if self.exponent > other.exponent {
            self.exponent
        } else {
            other.exponent
        };
        let mantissa = self.mantissa * compute_power_of_two(self.exponent - exponent)
            + other.mantissa * compute_power_of_two(other.exponent - exponent);
        Self { mantissa, exponent }
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let bits = (self.mantissa * other.mantissa).to_bits();
        let shifted_exponent = f64::from_bits(bits >> MANTISSA_BITS | INTEGER_SHIFT.to_bits());
        let carry = shifted_exponent - (INTEGER_SHIFT + EXPONENT_BIAS);
        Self {
            mantissa: f64::from_bits(bits & ((1 << MANTISSA_BITS) - 1) | 1f64.to_bits()),
            exponent: self.exponent + other.exponent + carry,
        }
    }
}

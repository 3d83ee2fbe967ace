//! Functions of an `f32`, correctly rounded to nearest-even.
//!
//! An argument outside the domain gives the NaN `0x7FC00000`. A NaN argument is quieted, and keeps
//! its sign and payload.
//!
//! Each `_slice` function gives the same bits as its scalar one, several times faster. It pairs
//! inputs with outputs as `zip` does, so it ignores the end of the longer slice.
//!
//! ```
//! use ulpine::elementary::binary32;
//!
//! assert_eq!(binary32::exp(1.0), std::f32::consts::E);
//!
//! let mut logarithms = [0.0; 3];
//! binary32::ln_slice(&[0.0, 1.0, 2.0], &mut logarithms);
//! assert_eq!(logarithms, [f32::NEG_INFINITY, 0.0, std::f32::consts::LN_2]);
//! ```

use super::estimate::{Enclosure, power_of_two};
use super::{arctangent, enclose, error_function, exponential, logarithm, trigonometric};
use crate::kernel::vectorized;
use crate::numbers::real::Real;

/// More than the relative error of any [`Function::quick`].
const QUICK_TOLERANCE: f64 = power_of_two(-38.0);

/// Enough to decide the rounding for every argument, as the check of all 2^32 has shown.
const DECISIVE_PRECISION: u32 = 128;

/// About one result in 10,000 is undecided, so few blocks of this length need a second look.
const BLOCK: usize = 256;

const QUIET_BIT: u32 = 0x0040_0000;
const INVALID: f32 = f32::from_bits(0x7FC0_0000);

/// The result of which `value` is the quick estimate, or NaN where it is undecided.
#[inline(always)]
fn round_quickly(value: f64) -> f32 {
    let inner = (value * (1.0 - QUICK_TOLERANCE)) as f32;
    let outer = (value * (1.0 + QUICK_TOLERANCE)) as f32;
    if inner == outer { inner } else { f32::NAN }
}

/// Three ways to compute one function. Each is tried only if the last left the rounding undecided.
trait Function {
    /// Has no branches. It may give up with NaN, and may saturate where the rounded result does.
    fn quick(x: f64) -> f64;
    fn enclose(x: f64) -> Enclosure;
    fn exact(x: &Real) -> Real;

    /// [`Function::quick`] of each input. Short loops let the CPU work on several vectors at once.
    #[inline(always)]
    fn quick_block(inputs: &[f32], values: &mut [f64]) {
        values.iter_mut().zip(inputs).for_each(|(value, &x)| *value = x.into());
        for value in values {
            *value = Self::quick(*value);
        }
    }

    #[cold]
    fn round_carefully(x: f32) -> f32 {
        if x.is_nan() {
            return f32::from_bits(x.to_bits() | QUIET_BIT);
        }
        let (value, error) = vectorized(
            #[inline(always)]
            || Self::enclose(x.into()),
        );
        let (lower, upper) = ((value - error).next_down() as f32, (value + error).next_up() as f32);
        if value.is_nan() {
            INVALID
        } else if lower == upper || value.is_infinite() {
            value as f32
        } else {
            Self::exact(&Real::from_f64(x.into()).with_precision(DECISIVE_PRECISION)).to_f32()
        }
    }

    fn round(x: f32) -> f32 {
        let result = vectorized(
            #[inline(always)]
            || round_quickly(Self::quick(x.into())),
        );
        if result.is_nan() { Self::round_carefully(x) } else { result }
    }

    fn round_slice(inputs: &[f32], outputs: &mut [f32]) {
        let mut values = [0.0; BLOCK];
        for (inputs, outputs) in inputs.chunks(BLOCK).zip(outputs.chunks_mut(BLOCK)) {
            let any_undecided = vectorized(
                #[inline(always)]
                || {
                    let values = &mut values[..inputs.len()];
                    Self::quick_block(inputs, values);
                    let mut any_undecided = false;
                    for (&value, result) in values.iter().zip(&mut *outputs) {
                        *result = round_quickly(value);
                        any_undecided |= result.is_nan();
                    }
                    any_undecided
                },
            );
            if any_undecided {
                for (&x, result) in inputs.iter().zip(outputs).filter(|(_, result)| result.is_nan())
                {
                    *result = Self::round_carefully(x);
                }
            }
        }
    }
}

macro_rules! functions {
    ($($formula:literal: $Type:ident, $name:ident, $slice:ident, $quick:path $(, $block:path)?;)*) => {$(
        struct $Type;

        impl Function for $Type {
            #[inline(always)]
            fn quick(x: f64) -> f64 {
                $quick(x)
            }

            $(#[inline(always)]
            fn quick_block(inputs: &[f32], values: &mut [f64]) {
                $block(inputs, values);
            })?

            #[inline(always)]
            fn enclose(x: f64) -> Enclosure {
                enclose::$name(x)
            }

            fn exact(x: &Real) -> Real {
                x.$name()
            }
        }

        #[doc = concat!($formula, ", correctly rounded.")]
        pub fn $name(x: f32) -> f32 {
            $Type::round(x)
        }

        #[doc = concat!("Writes [`", stringify!($name), "`] of each input to its output.")]
        pub fn $slice(inputs: &[f32], outputs: &mut [f32]) {
            $Type::round_slice(inputs, outputs);
        }
    )*};
}

functions! {
    "e^x": Exp, exp, exp_slice, exponential::quick_exp;
    "e^x − 1": ExpM1, exp_m1, exp_m1_slice, exponential::quick_exp_m1;
    "The hyperbolic tangent": Tanh, tanh, tanh_slice, exponential::quick_tanh;
    "The natural logarithm": Ln, ln, ln_slice, logarithm::quick_ln;
    "ln(1 + x)": Ln1p, ln_1p, ln_1p_slice, logarithm::quick_ln_1p;
    "The error function": Erf, erf, erf_slice, error_function::quick_erf;
    "1 − erf x": Erfc, erfc, erfc_slice, error_function::quick_erfc, error_function::quick_erfc_block::<BLOCK>;
    "The sine": Sin, sin, sin_slice, trigonometric::quick_sin;
    "The cosine": Cos, cos, cos_slice, trigonometric::quick_cos;
    "The arctangent": Atan, atan, atan_slice, arctangent::quick_atan;
}

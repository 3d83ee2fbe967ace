//! Elementary functions: enclosures in `f64`, and correctly rounded results in binary32.
//!
//! They use only `+ - * /`, fused multiply-add and operations on bits, never the platform's libm,
//! so every CPU gives the same results.

// Derivations in this module write u for 2^−53: rounding y to `f64` moves it by at most u·|y|, and
// by at most u·2^k if |y| < 2^(k+1). They leave out what `estimate::NEGLIGIBLE` covers.

mod arctangent;
pub mod binary32;
#[rustfmt::skip]
mod constants;
mod error_function;
mod estimate;
mod exponential;
mod logarithm;
mod polynomial;
mod trigonometric;
mod wide;

/// Functions that return a value and a bound on its error: |value − f(x)| ≤ error, for every x.
///
/// The error is at most 2 ulps of the value (3 for `erf` and `erfc`), in the tails too. It is 0
/// where the value is exact: f(0), ln 1, and rational limits at infinity. It is infinite exactly when
/// the value is not finite: on overflow, at a pole, and outside the domain.
///
/// Except for `sin` and `cos` they have no branches, and vectorise inside a caller's loop.
///
/// ```
/// use ulpine::elementary::enclose;
///
/// let (value, error) = enclose::exp(1.0);
/// assert_eq!(value, std::f64::consts::E);
/// assert!(0.0 < error && error < 4.5e-16);
/// assert_eq!(enclose::exp(f64::NEG_INFINITY), (0.0, 0.0));
/// ```
pub mod enclose {
    pub use super::arctangent::atan;
    pub use super::error_function::{erf, erfc};
    pub use super::exponential::{exp, exp_m1, tanh};
    pub use super::logarithm::{ln, ln_1p};
    pub use super::trigonometric::{cos, sin};
}

/// Calls `$define!` with each function's name and formula, after `$prefix`.
macro_rules! for_each_function {
    ($define:ident!($($prefix:tt)*)) => {
        $define!($($prefix)* exp, "eˣ");
        $define!($($prefix)* exp_m1, "eˣ − 1");
        $define!($($prefix)* ln, "The natural logarithm");
        $define!($($prefix)* ln_1p, "ln(1 + x)");
        $define!($($prefix)* tanh, "The hyperbolic tangent");
        $define!($($prefix)* erf, "The error function");
        $define!($($prefix)* erfc, "1 − erf x");
        $define!($($prefix)* sin, "The sine");
        $define!($($prefix)* cos, "The cosine");
        $define!($($prefix)* atan, "The arctangent");
    };
}
pub(crate) use for_each_function;

//! The two neighbouring f64s between which an exact result lies; both the same if it is an f64.
//!
//! Unlike [`crate::numbers::ball::up`], these keep exact ends exact, so [0, 1] stays [0, 1].

use crate::numbers::ball::EXACT_RESIDUALS;

/// `excess` has the sign of the exact result less `rounded`. After an overflow it may be NaN.
#[inline]
fn around(rounded: f64, excess: f64) -> [f64; 2] {
    [
        if excess >= 0.0 { rounded } else { rounded.next_down() },
        if excess <= 0.0 { rounded } else { rounded.next_up() },
    ]
}

/// For a result that is not 0, where a residual may have underflowed. It keeps its sign.
fn around_tiny(rounded: f64) -> [f64; 2] {
    let [low, high] = around(rounded, f64::NAN);
    if rounded.is_sign_positive() { [low.max(0.0), high] } else { [low, high.min(0.0)] }
}

#[inline]
pub(crate) fn sum(a: f64, b: f64) -> [f64; 2] {
    let rounded = a + b;
    let kept_of_b = rounded - a;
    around(rounded, (a - (rounded - kept_of_b)) + (b - kept_of_b))
}

pub(crate) fn product(a: f64, b: f64) -> [f64; 2] {
    match a * b {
        _ if a == 0.0 || b == 0.0 => [0.0; 2],
        rounded if rounded.abs() < EXACT_RESIDUALS => around_tiny(rounded),
        rounded => around(rounded, a.mul_add(b, -rounded)),
    }
}

pub(crate) fn quotient(a: f64, b: f64) -> [f64; 2] {
    match a / b {
        _ if a == 0.0 => [0.0; 2],
        rounded if a.abs().min(rounded.abs()) < EXACT_RESIDUALS => around_tiny(rounded),
        rounded => around(rounded, (-rounded).mul_add(b, a) * b.signum()),
    }
}

pub(crate) fn root(a: f64) -> [f64; 2] {
    match a.sqrt() {
        _ if a == 0.0 => [0.0; 2],
        rounded if a < EXACT_RESIDUALS => around_tiny(rounded),
        rounded => around(rounded, (-rounded).mul_add(rounded, a)),
    }
}

/// The ends of a value and its error, as [`crate::numbers::elementary::enclose`] gives them.
pub(crate) fn ends((value, error): (f64, f64)) -> [f64; 2] {
    if error == 0.0 { [value; 2] } else { [sum(value, -error)[0], sum(value, error)[1]] }
}

//! Numbers in three digits, rounded so that a printed bound is still a bound.

use std::cmp::Ordering;

use crate::numbers::real::Real;

/// The least three-digit decimal that is at least `x`: how a bound should be printed.
pub fn up(x: f64) -> String {
    directed(x, Ordering::Less)
}

/// The greatest three-digit decimal that is at most `x`.
pub(crate) fn down(x: f64) -> String {
    directed(x, Ordering::Greater)
}

/// For a value or an estimate, and never for a bound.
pub(crate) fn nearest(x: f64) -> String {
    if x == 0.0 { "0".into() } else { format!("{x:.2e}") }
}

/// Moves the nearest decimal by one in the last place if it lies on the `wrong` side of `x`.
fn directed(x: f64, wrong: Ordering) -> String {
    let text = nearest(x);
    let parts = text.split_once('e').and_then(|(digits, exponent)| {
        Some((digits.replace('.', "").parse::<i64>().ok()?, exponent.parse::<i64>().ok()? - 2))
    });
    let Some((mut digits, mut exponent)) = parts else { return text };
    let scale = Real::from(10).powi(exponent.unsigned_abs());
    let decimal =
        if exponent < 0 { Real::from(digits) / scale } else { Real::from(digits) * scale };
    if decimal.compare(&Real::from_f64(x)).is_some_and(|side| side != wrong) {
        return text;
    }
    digits -= wrong as i64;
    match digits.abs() {
        1000 => (digits, exponent) = (digits / 10, exponent + 1),
        99 => (digits, exponent) = (digits.signum() * 999, exponent - 1),
        _ => {}
    }
    format!("{}.{:02}e{}", digits / 100, digits.abs() % 100, exponent + 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_round_outward() {
        assert_eq!([up(1.2301e-7), down(1.2399e-7)], ["1.24e-7", "1.23e-7"]);
        assert_eq!([up(9.991e3), down(9.999e3)], ["1.00e4", "9.99e3"]);
        assert_eq!([up(-9.999), down(-9.991)], ["-9.99e0", "-1.00e1"]);
        assert_eq!([up(0.25), down(0.25), up(0.0)], ["2.50e-1", "2.50e-1", "0"]);
        // The f64 nearest to 0.1 is above it.
        assert_eq!([up(0.1), down(0.1)], ["1.01e-1", "1.00e-1"]);
        assert_eq!([up(f64::INFINITY), up(f64::MAX), up(5e-324)], ["inf", "1.80e308", "4.95e-324"]);
    }
}

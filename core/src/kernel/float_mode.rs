//! Detects a thread whose floating-point mode was changed, by a C library for instance.

use std::hint::black_box;

/// Whether this thread rounds to nearest, and keeps subnormal operands and results.
///
/// One control register governs `f32` and `f64`, so probing one of them is enough.
pub(crate) fn default_float_mode() -> bool {
    const ULP: f64 = f64::EPSILON;
    let [one, quarter_ulp, three_quarters_ulp, subnormal] =
        black_box([1.0, 0.25 * ULP, 0.75 * ULP, f64::from_bits(1)]);

    let rounds_to_nearest = one + quarter_ulp == 1.0 && one + three_quarters_ulp == 1.0 + ULP;
    // Flushing either the operands or the result makes this sum 0. It is compared as bits, because
    // a comparison of floats would flush too; and it is a sum, because products of subnormals take
    // a slow path on many CPUs.
    let keeps_subnormals = black_box(subnormal + subnormal).to_bits() == 2;
    rounds_to_nearest && keeps_subnormals
}

#[cfg(test)]
mod tests {
    // Changing the mode, to see the check fail, would be undefined behaviour.
    #[test]
    fn a_rust_thread_has_the_default_mode() {
        assert!(super::default_float_mode());
    }
}

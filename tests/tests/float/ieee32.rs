//! `IEEE32Exec`'s arithmetic.

use std::cmp::Ordering;

use num_rational::BigRational;
use ulpine::float::{Flags, IEEE32Exec, Mode, Rounding, Status, Tininess};

use crate::sample::{exact, finite_triples, same, six_operations, triples};

fn bits(status: Status<IEEE32Exec>) -> (u32, Flags) {
    (status.value.to_bits(), status.flags)
}

#[test]
fn spec_8_2_10_arithmetic_on_raw_bits_matches_the_hardware() {
    for operands in triples(50_000) {
        let ours = six_operations!(operands.map(IEEE32Exec::from)).map(f32::from);
        let native = six_operations!(operands);
        assert!((0..6).all(|i| same(ours[i], native[i])), "{operands:?}: {ours:?} ≠ {native:?}");
    }
}

#[test]
fn spec_8_2_10_each_exception_raises_its_flag() {
    let [zero, one, three] = [0.0, 1.0, 3.0].map(IEEE32Exec::from);
    let (large, small, mode) = (IEEE32Exec::MAX, IEEE32Exec::MIN_POSITIVE, Mode::default());
    assert_eq!(one.add_with(three, mode).flags, Flags::NONE);
    assert_eq!(one.div_with(three, mode).flags, Flags::INEXACT);
    assert_eq!(bits((-one).div_with(zero, mode)), (0xff80_0000, Flags::DIVIDE_BY_ZERO));
    assert_eq!(IEEE32Exec::INFINITY.div_with(zero, mode).flags, Flags::NONE);
    assert_eq!(large.mul_with(three, mode).flags, Flags::OVERFLOW | Flags::INEXACT);
    assert_eq!(small.div_with(three, mode).flags, Flags::UNDERFLOW | Flags::INEXACT);
    assert_eq!(small.div_with(4.0.into(), mode).flags, Flags::NONE, "tiny but exact");

    let mut sticky = Flags::NONE;
    let infinity = one.div_with(zero, mode).record(&mut sticky);
    assert!(infinity.mul_with(zero, mode).record(&mut sticky).is_nan());
    assert_eq!(sticky, Flags::DIVIDE_BY_ZERO | Flags::INVALID);
}

#[test]
fn tininess_is_detected_after_rounding_unless_asked_otherwise() {
    // The product is 2⁻¹²⁶ (1 − 2⁻⁴⁶), which is 2⁻¹²⁶ to 24 bits.
    let (a, b) = (IEEE32Exec::from_bits(0x007f_ffff), IEEE32Exec::ONE.next_up());
    let before = Mode { tininess: Tininess::BeforeRounding, ..Mode::default() };
    assert_eq!(bits(a.mul_with(b, Mode::default())), (0x0080_0000, Flags::INEXACT));
    assert_eq!(bits(a.mul_with(b, before)), (0x0080_0000, Flags::INEXACT | Flags::UNDERFLOW));

    // 2⁻¹²⁶ (1 − 2⁻²⁴) fits 24 bits, so it is tiny although the result is normal.
    let tie = IEEE32Exec::MIN_POSITIVE.mul_with(IEEE32Exec::ONE.next_down(), Mode::default());
    assert_eq!(bits(tie), (0x0080_0000, Flags::INEXACT | Flags::UNDERFLOW));

    // Nothing in the lowest normal binade is tiny.
    let normal = IEEE32Exec::MIN_POSITIVE.next_up().mul_with(b, before);
    assert_eq!(bits(normal), (0x0080_0002, Flags::INEXACT));
}

#[test]
fn an_exact_zero_sum_is_negative_only_downward_or_from_two_negative_zeros() {
    let (zero, one) = (IEEE32Exec::ZERO, IEEE32Exec::ONE);
    for rounding in Rounding::ALL {
        let cancelled = [
            one.sub_with(one, rounding),
            zero.sub_with(zero, rounding),
            one.mul_add_with(-one, one, rounding),
            zero.mul_add_with(one, -zero, rounding),
        ];
        let expected = u32::from(rounding == Rounding::Down) << 31;
        assert_eq!(cancelled.map(bits), [(expected, Flags::NONE); 4]);
        assert_eq!((-zero).sub_with(zero, rounding).value.to_bits(), 1 << 31);
        assert_eq!(zero.add_with(zero, rounding).value.to_bits(), 0);
    }
}

#[test]
fn the_leftmost_signalling_nan_wins_and_then_the_leftmost_quiet_one() {
    let [q1, q2, s3, s4] =
        [0x7fc0_0001, 0xffc0_0002, 0xff80_0003, 0x7f80_0004].map(IEEE32Exec::from_bits);
    let (zero, one, mode) = (IEEE32Exec::ZERO, IEEE32Exec::ONE, Mode::default());
    let infinity = IEEE32Exec::INFINITY;
    let binary =
        [IEEE32Exec::add_with, IEEE32Exec::sub_with, IEEE32Exec::mul_with, IEEE32Exec::div_with];
    for operation in binary {
        assert_eq!(bits(operation(q1, q2, mode)), (0x7fc0_0001, Flags::NONE));
        assert_eq!(bits(operation(one, q2, mode)), (0xffc0_0002, Flags::NONE));
        assert_eq!(bits(operation(q1, s3, mode)), (0xffc0_0003, Flags::INVALID));
        assert_eq!(bits(operation(s4, s3, mode)), (0x7fc0_0004, Flags::INVALID));
    }
    assert_eq!(bits(one.mul_add_with(q2, q1, mode)), (0xffc0_0002, Flags::NONE));
    assert_eq!(bits(q1.mul_add_with(q2, s4, mode)), (0x7fc0_0004, Flags::INVALID));
    assert_eq!(bits(s3.mul_add_with(one, s4, mode)), (0xffc0_0003, Flags::INVALID));
    assert_eq!(bits(zero.mul_add_with(infinity, q2, mode)), (0xffc0_0002, Flags::INVALID));
    assert_eq!(bits(s3.sqrt_with(mode)), (0xffc0_0003, Flags::INVALID));

    let invalid = [
        infinity.sub_with(infinity, mode),
        zero.mul_with(-infinity, mode),
        zero.div_with(-zero, mode),
        infinity.div_with(infinity, mode),
        infinity.mul_add_with(one, -infinity, mode),
        (-one).sqrt_with(mode),
    ];
    assert_eq!(invalid.map(bits), [(0x7fc0_0000, Flags::INVALID); 6]);
}

/// Checks that each operation's result under `rounding` is exact or on the `side` of the exact
/// result, with the next number inward on the other side, and that some results overflow.
fn assert_directed(rounding: Rounding, side: Ordering) {
    let mut overflows = 0;
    for operands in finite_triples(1_500) {
        let [a, b, c] = operands.map(IEEE32Exec::from);
        let [x, y, z] = operands.map(exact);
        let mut check = |result: Status<IEEE32Exec>, order: &dyn Fn(BigRational) -> Ordering| {
            let against_exact = |v: IEEE32Exec| match v.to_rational() {
                Some(finite) => order(finite),
                None => v.partial_cmp(&IEEE32Exec::ZERO).expect("an infinity"),
            };
            let Status { value, flags } = result;
            let inward = if side.is_lt() { value.next_up() } else { value.next_down() };
            let expected = if flags.contains(Flags::INEXACT) { side } else { Ordering::Equal };
            assert_eq!(against_exact(value), expected, "{operands:?}");
            assert_eq!(against_exact(inward), side.reverse(), "{operands:?}");
            overflows += usize::from(value.is_infinite());
        };
        check(a.add_with(b, rounding), &|v| v.cmp(&(&x + &y)));
        check(a.sub_with(b, rounding), &|v| v.cmp(&(&x - &y)));
        check(a.mul_with(b, rounding), &|v| v.cmp(&(&x * &y)));
        check(a.mul_add_with(b, c, rounding), &|v| v.cmp(&(&x * &y + &z)));
        if !b.is_zero() {
            check(a.div_with(b, rounding), &|v| v.cmp(&(&x / &y)));
        }
        if a > IEEE32Exec::ZERO {
            check(a.sqrt_with(rounding), &|v| (&v * &v).cmp(&x));
        }
    }
    assert!(overflows > 50);
}

#[test]
fn spec_8_2_12_downward_results_are_at_most_the_exact_ones() {
    assert_directed(Rounding::Down, Ordering::Less);
    let max = IEEE32Exec::MAX;
    assert_eq!(max.add_with(max, Rounding::Down).value, max);
    assert_eq!((-max).add_with(-max, Rounding::Down).value, IEEE32Exec::NEG_INFINITY);
}

#[test]
fn spec_8_2_13_upward_results_are_at_least_the_exact_ones() {
    assert_directed(Rounding::Up, Ordering::Greater);
    let max = IEEE32Exec::MAX;
    assert_eq!(max.add_with(max, Rounding::Up).value, IEEE32Exec::INFINITY);
    assert_eq!((-max).add_with(-max, Rounding::Up).value, -max);
}

//! `IEEE32Exec`'s conversions.

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};
use ulpine::float::{BinaryFormat, Flags, Format, IEEE32Exec, Rounding, Status};

use crate::sample::{exact, finite_triples, ratio, same, triples, two_to};

#[test]
fn f64_conversions_match_the_hardware() {
    for [a, b, c] in triples(20_000) {
        let wide = f64::from(a) * f64::from(b) + f64::from(c);
        assert!(same(IEEE32Exec::from_f64(wide).into(), wide as f32), "{wide:e}");
        if !a.is_nan() {
            assert_eq!(IEEE32Exec::from(a).to_f64().to_bits(), f64::from(a).to_bits());
            assert_eq!(IEEE32Exec::from(a).classify(), a.classify());
        }
    }
    assert_eq!(IEEE32Exec::from_f64_with(5e-324, Rounding::Up).value.to_bits(), 1);
}

#[test]
fn f64_conversions_quiet_a_nan_and_keep_its_payload() {
    let wide = IEEE32Exec::from_bits(0xff80_0123).to_f64();
    assert_eq!(wide.to_bits(), 0xfff8_0024_6000_0000);
    assert_eq!(IEEE32Exec::from_f64(wide).to_bits(), 0xffc0_0123);
    let narrowed = IEEE32Exec::from_f64_with(f64::from_bits(0x7ff0_0000_0000_0001), Rounding::Up);
    assert_eq!((narrowed.value.to_bits(), narrowed.flags), (0x7fc0_0000, Flags::INVALID));
}

#[test]
fn rationals_round_as_in_the_generic_format_under_every_rule() {
    let grid = Format::from(BinaryFormat::F32);
    for [a, b, c] in finite_triples(500) {
        assert_eq!(IEEE32Exec::from(a).to_rational(), Some(exact(a)));
        for x in [exact(a) * exact(b) + exact(c), exact(a) / ratio(-3, 1)] {
            for rounding in Rounding::ALL {
                let expected = grid.round(&x, rounding).unwrap().to_rational();
                let Status { value, flags } = IEEE32Exec::from_rational_with(&x, rounding);
                assert_eq!(flags.contains(Flags::OVERFLOW), expected.abs() >= two_to(128));
                if !flags.contains(Flags::OVERFLOW) {
                    assert_eq!(flags.contains(Flags::INEXACT), expected != x);
                    assert_eq!(value.to_rational(), Some(expected));
                }
            }
        }
    }
    let rounded_up =
        |exponent| IEEE32Exec::from_rational_with(&two_to(exponent), Rounding::Up).value;
    assert_eq!((rounded_up(-9_999).to_bits(), rounded_up(9_999)), (1, IEEE32Exec::INFINITY));
    assert_eq!(IEEE32Exec::INFINITY.to_rational(), None);
}

#[test]
fn integers_round_as_rationals_do() {
    let tie = (1i128 << 24) + 1;
    for n in [0, 1, -tie, tie << 100, (tie << 100) + 1, u64::MAX.into(), i128::MIN, i128::MAX] {
        for rounding in Rounding::ALL {
            let expected = IEEE32Exec::from_rational_with(&BigInt::from(n).into(), rounding);
            assert_eq!(IEEE32Exec::from_integer_with(n, rounding), expected, "{n} {rounding:?}");
        }
    }
}

#[test]
fn conversion_to_an_integer_is_invalid_outside_its_type() {
    let edges = [-0.4, 0.5, 255.5, -2f32.powi(127), 2f32.powi(127)];
    for x in finite_triples(300).flatten().chain(edges) {
        for rounding in Rounding::ALL {
            let (ours, integer) = (IEEE32Exec::from(x), rounding.to_integer(&exact(x)));
            assert_eq!(ours.to_integer_with(rounding).value, integer.to_i128());
            let flags = match integer.to_u8() {
                None => Flags::INVALID,
                Some(_) if x.fract() == 0.0 => Flags::NONE,
                Some(_) => Flags::INEXACT,
            };
            assert_eq!(ours.to_integer_with(rounding), Status { value: integer.to_u8(), flags });
            let integral = ours.round_to_integral_with(rounding).value;
            assert_eq!(integral.to_rational(), Some(integer.into()));
            assert_eq!(integral.is_sign_negative(), x.is_sign_negative());
        }
    }
    for special in [IEEE32Exec::NAN, IEEE32Exec::NEG_INFINITY] {
        let invalid = Status { value: None::<i64>, flags: Flags::INVALID };
        assert_eq!(special.to_integer_with(Rounding::Up), invalid);
    }
}

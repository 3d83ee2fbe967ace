//! The deployed binary formats, against exact rounding in the generic formats.

use num_rational::BigRational;
use num_traits::ToPrimitive;
use rand::RngExt;
use ulpine::Real;
use ulpine::float::{BinaryFormat, FloatError, Format, Rounding};
use ulpine_tests::rounding::reference;

use crate::sample::{exact, finite_triples, rng, same, triples};

const NAMED: [BinaryFormat; 6] = [
    BinaryFormat::F32,
    BinaryFormat::TF32,
    BinaryFormat::BF16,
    BinaryFormat::F16,
    BinaryFormat::E4M3,
    BinaryFormat::E5M2,
];

#[track_caller]
fn assert_rounds(format: BinaryFormat, computed: f64, x: &BigRational) {
    let expected = f64::from(reference(format, x));
    let agree = computed == expected || computed.is_nan() && expected.is_nan();
    assert!(agree, "{format} made {computed:e} of {x}, not {expected:e}");
}

fn finite_values(format: BinaryFormat) -> Vec<f32> {
    (0..1 << format.width()).map(|bits| format.decode(bits)).filter(|x| x.is_finite()).collect()
}

/// The named formats and the extreme layouts, each with and without its switches.
fn variants() -> Vec<BinaryFormat> {
    let own = [(2, 2), (2, 8), (24, 2), (23, 8)].map(|(p, e)| BinaryFormat::new(p, e));
    let finite = [(2, 2), (24, 7)].map(|(p, e)| BinaryFormat::without_infinity(p, e));
    let layouts = own.into_iter().chain(finite).map(Result::unwrap).chain(NAMED);
    layouts.flat_map(|f| [f, f.saturating(true), f.flushing_results(true)]).collect()
}

#[test]
fn named_formats_have_their_published_limits() {
    let limits = [
        ("f32", 32, -149, -126, f64::from(f32::MAX)),
        ("tf32", 19, -136, -126, 2047.0 * 2f64.powi(117)),
        ("bf16", 16, -133, -126, 255.0 * 2f64.powi(120)),
        ("f16", 16, -24, -14, 65_504.0),
        ("e4m3fn", 8, -9, -6, 448.0),
        ("e5m2", 8, -16, -14, 57_344.0),
    ];
    for (format, (name, width, least, normal, max)) in NAMED.into_iter().zip(limits) {
        assert_eq!((format.to_string().as_str(), format.width()), (name, width));
        assert_eq!((format.min_exponent(), format.min_positive()), (least, 2f64.powi(least)));
        assert_eq!((format.min_normal(), format.max_finite()), (2f64.powi(normal), max));
    }
}

#[test]
fn formats_that_f32_cannot_hold_are_refused() {
    for (precision, exponent_bits) in [(25, 8), (1, 4), (8, 9), (8, 1), (264, 8)] {
        let error = FloatError::InvalidBinaryFormat { precision, exponent_bits };
        assert_eq!(BinaryFormat::new(precision, exponent_bits), Err(error));
    }
    assert!(BinaryFormat::without_infinity(4, 8).is_err());
    assert_eq!(BinaryFormat::without_infinity(4, 4), Ok(BinaryFormat::E4M3));
}

#[test]
fn encodings_are_the_published_ones() {
    let (e4m3, e5m2, f16) = (BinaryFormat::E4M3, BinaryFormat::E5M2, BinaryFormat::F16);
    assert_eq!([1.0, 448.0, 465.0, -0.0].map(|x| e4m3.encode(x)), [0x38, 0x7e, 0x7f, 0x80]);
    assert_eq!([448.0, 57_344.0, -61_440.0].map(|x| e5m2.encode(x)), [0x5f, 0x7b, 0xfc]);
    assert_eq!([1.0, 65_504.0, 6e-8].map(|x| f16.encode(x)), [0x3c00, 0x7bff, 0x0001]);
    assert_eq!([e4m3, e5m2].map(|format| finite_values(format).len()), [254, 248]);
    for bits in 0..1 << 16 {
        assert!(same(BinaryFormat::BF16.decode(bits), f32::from_bits(bits << 16)));
        assert!(same(e5m2.decode(bits), f16.decode(bits << 8)));
    }
    for [x, ..] in triples(5_000) {
        assert!(same(BinaryFormat::F32.decode(x.to_bits()), x));
        for format in NAMED {
            assert!(same(format.decode(format.encode(x)), format.round_f32(x)), "{format} {x:e}");
        }
    }
}

#[test]
fn every_value_and_midpoint_of_the_narrow_formats_rounds_to_the_nearest_even_code() {
    for format in &NAMED[1..] {
        let values = finite_values(*format);
        for (code, pair) in values[..values.len() / 2].windows(2).enumerate() {
            assert_eq!(format.encode(pair[0]), code as u32);
            let (low, high) = (f64::from(pair[0]), f64::from(pair[1]));
            let (tie, even) = (low.midpoint(high), if code % 2 == 0 { low } else { high });
            let expected = [low, low, even, high, high];
            assert_eq!(
                [low, tie.next_down(), tie, tie.next_up(), high].map(|x| format.round(x)),
                expected
            );
            let tie = tie as f32;
            let narrow = [pair[0], tie.next_down(), tie, tie.next_up(), pair[1]];
            assert_eq!(narrow.map(|x| f64::from(-format.round_f32(-x))), expected);
        }
    }
}

#[test]
fn rounding_matches_the_generic_format_under_every_switch() {
    for format in variants() {
        let (max, normal, least) =
            (format.max_finite(), format.min_normal(), format.min_positive());
        let top_ulp = Format::from(format).ulp(&exact(max)).unwrap().to_f64().unwrap();
        let edges =
            [least / 2.0, normal - least / 2.0, normal, max, max + top_ulp / 2.0, 1e-310, 1e308];
        let near_edges = edges.into_iter().flat_map(|x| [x.next_down(), x, x.next_up()]);
        let products = finite_triples(400).map(|[a, b, _]| f64::from(a) * f64::from(b));
        for x in near_edges.chain(products).flat_map(|x| [x, -x]) {
            assert_rounds(format, format.round(x), &exact(x));
            assert_eq!(format.round(x).is_sign_negative(), x.is_sign_negative());
            for x in [(x as f32).next_down(), x as f32, (x as f32).next_up()] {
                assert!(same(format.round_f32(x), format.round(x.into()) as f32), "{format} {x:e}");
            }
        }
        for nan in [0x7f80_0001, u32::MAX].map(f32::from_bits) {
            assert!(format.round_f32(nan).is_nan() && format.round(nan.into()).is_nan());
        }
    }
}

#[test]
fn infinities_overflow_like_any_large_value() {
    for format in variants() {
        let overflowed = reference(format, &exact(-1e300));
        assert!(same(format.round(f64::NEG_INFINITY) as f32, overflowed), "{format}");
        assert!(same(format.mul_add(f32::INFINITY, -1.0, 1.0), overflowed), "{format}");
        assert!(format.mul_add(f32::INFINITY, 0.0, 1.0).is_nan());
    }
}

#[test]
fn eight_bit_formats_are_correctly_rounded_on_all_operand_pairs() {
    let mut rng = rng();
    for format in [BinaryFormat::E4M3, BinaryFormat::E5M2] {
        // Small integers over a common denominator, which spares reducing fractions.
        let unit = 1i128 << -format.min_exponent();
        let over = |n: i128, d: i128| BigRational::new_raw((n * d.signum()).into(), d.abs().into());
        let values = finite_values(format).into_iter().map(f64::from);
        let values: Vec<_> = values.map(|x| (x, (x * unit as f64) as i128)).collect();
        for &(a, m) in &values {
            for &(b, n) in &values {
                assert_rounds(format, format.round(a + b), &over(m + n, unit));
                assert_rounds(format, format.round(a - b), &over(m - n, unit));
                assert_rounds(format, format.round(a * b), &over(m * n, unit * unit));
                if n != 0 {
                    assert_rounds(format, format.round(a / b), &over(m, n));
                }
                let (c, k) = values[rng.random_range(0..values.len())];
                let fused = format.mul_add(a as f32, b as f32, c as f32);
                assert_rounds(format, fused.into(), &over(m * n + k * unit, unit * unit));
            }
            if m >= 0 {
                // The root to 38 more bits, and half of the next if it goes on.
                let square = (m * unit) << 76;
                let halves = 2 * square.isqrt() + i128::from(square.isqrt().pow(2) != square);
                assert_rounds(format, format.round(a.sqrt()), &over(halves, unit << 39));
            }
        }
    }
}

#[test]
fn mul_add_rounds_once() {
    for [a, b, c] in triples(40_000) {
        assert!(same(BinaryFormat::F32.mul_add(a, b, c), a.mul_add(b, c)), "{a:e} {b:e} {c:e}");
    }
    for [a, b, c] in finite_triples(500) {
        let x = exact(a) * exact(b) + exact(c);
        for format in NAMED {
            assert_rounds(format, format.mul_add(a, b, c).into(), &x);
        }
    }
    // Each product is a tie, and each addend is too small to survive in f64.
    assert_eq!(BinaryFormat::BF16.mul_add(7.0, 37.0, -1e-30), 258.0);
    assert_eq!(BinaryFormat::BF16.mul_add(9.0, 29.0, 1e-30), 262.0);
    assert_eq!(BinaryFormat::F32.mul_add(4097.0, 4097.0, 1e-30), 16_785_410.0);
}

#[test]
fn spec_8_2_2_flushing_results_and_operands_are_separate_switches() {
    let f16 = BinaryFormat::F16;
    let (results, operands) = (f16.flushing_results(true), f16.flushing_operands(true));
    let normal = f16.min_normal() as f32;
    let subnormal = normal - f16.min_positive() as f32;

    assert_eq!(results.mul_add(normal, -0.5, 0.0).to_bits(), (-0f32).to_bits());
    assert_eq!(operands.mul_add(normal, -0.5, 0.0), -normal / 2.0);
    assert_eq!(results.mul_add(subnormal, 2.0, 0.0), subnormal * 2.0);
    assert_eq!(operands.mul_add(subnormal, 2.0, subnormal), 0.0);
    assert_eq!(operands.flush_operand(-subnormal).to_bits(), (-0f32).to_bits());
    assert_eq!(operands.flush_operand(normal), normal);

    // The flush-to-zero grid is something else again: it rounds the same value up.
    let grid = Format::flush_to_zero(2, f16.min_exponent(), f16.precision()).unwrap();
    assert_eq!(
        grid.round(&exact(subnormal), Rounding::NearestEven).unwrap().to_rational(),
        exact(normal)
    );
    assert_eq!(results.round_f32(subnormal), 0.0);
}

#[test]
fn a_real_beside_a_tie_is_rounded_once() {
    let (format, nudge) = (BinaryFormat::BF16, Real::from_f64(1e-30));
    for (below, tie, above) in [(1.0, 257.0, 258.0), (258.0 / 256.0, 259.0, 260.0)] {
        let (tie, above): (f64, _) = (tie / 256.0, above / 256.0);
        for (near, rounded) in [(tie, below), (tie.next_down(), below), (tie.next_up(), above)] {
            assert_eq!(format.round_real(&(Real::from_f64(near) - &nudge)), rounded);
        }
        for (near, rounded) in [(tie, above), (tie.next_down(), below), (tie.next_up(), above)] {
            assert_eq!(format.round_real(&(Real::from_f64(near) + &nudge)), rounded);
        }
    }
}

#[test]
fn a_fused_sum_just_above_a_tie_rounds_up() {
    // The product is 1 + 2⁻²⁴. In f64 the sum is inexact, and one step above it.
    let (a, b, c) = (24_929.0, 673.0 / 16_777_216.0, 1.25 * f64::EPSILON as f32);
    assert_eq!(BinaryFormat::F32.mul_add(a, b, c), 1_f32.next_up());
}

#[test]
fn the_least_normal_number_is_not_flushed() {
    for format in NAMED.map(|format| format.flushing_results(true)) {
        let least = format.min_normal();
        assert_eq!((format.round(least), format.round_f32(least as f32)), (least, least as f32));
    }
}

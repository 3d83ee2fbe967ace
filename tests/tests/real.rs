//! `Real`, against `num-rational`, the hardware's rounding, and identities.

use std::cmp::Ordering::{Equal, Greater, Less};

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Pow, Signed, Zero};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::real::Real;

fn real(x: f64) -> Real {
    Real::from_f64(x)
}

fn ratio(numerator: i64, denominator: i64) -> BigRational {
    BigRational::new(numerator.into(), denominator.into())
}

fn power_of_two(exponent: i32) -> BigRational {
    ratio(2, 1).pow(exponent)
}

fn contains(x: &Real, member: &BigRational) -> bool {
    x.bounds().is_some_and(|(lower, upper)| lower <= *member && *member <= upper)
}

fn width(x: &Real) -> BigRational {
    x.bounds().map(|(lower, upper)| upper - lower).unwrap()
}

/// Dyadic half of the time; often short, so that zeros, ties and common factors come up.
fn rational(random: &mut ChaCha8Rng) -> BigRational {
    let numerator = random.random::<i64>() >> random.random_range(0..64);
    let denominator = if random.random() { 1 } else { random.random_range(1..100) };
    let exponent = random.random_range(-150..150) >> random.random_range(0..9);
    ratio(numerator, denominator) * power_of_two(exponent)
}

/// An enclosure of low precision, and one of its members: often an end.
fn enclosure(random: &mut ChaCha8Rng) -> (Real, BigRational) {
    let (start, step) = (rational(random), rational(random));
    let member = &start + &step * ratio(random.random_range(0..=3), 3);
    let [end, start] = [&start + step, start].map(|x| Real::from(x).with_precision(40));
    (start.hull(&end), member)
}

fn finite_float(random: &mut ChaCha8Rng) -> f64 {
    let bits = random.random_range(0..f64::INFINITY.to_bits()) >> random.random_range(0..16);
    f64::from_bits(bits) * if random.random() { 1.0 } else { -1.0 }
}

#[test]
fn exact_arithmetic_is_that_of_the_rationals_in_lowest_terms() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..2000 {
        let (a, b) = (rational(&mut random), rational(&mut random));
        let (x, y) = (Real::from(a.clone()), Real::from(b.clone()));
        let mut results = vec![(&x + &y, &a + &b), (&x - &y, &a - &b), (&x * &y, &a * &b)];
        results.extend([
            (&x - &x, ratio(0, 1)),
            (x.square().sqrt(), a.abs()),
            (x.powi(3), &a * &a * &a),
        ]);
        results.extend((!b.is_zero()).then(|| (&x / &y, &a / &b)));
        for (result, expected) in results {
            assert_eq!(result.as_rational().unwrap().clone().into_raw(), expected.into_raw());
        }
        assert_eq!(x.compare(&y), Some(a.cmp(&b)));
    }
}

#[test]
fn operations_on_enclosures_contain_those_on_their_members() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for _ in 0..2000 {
        let ((x, a), (y, b)) = (enclosure(&mut random), enclosure(&mut random));
        let results = [
            (&x + &y, &a + &b),
            (&x - &y, &a - &b),
            (&x * &y, &a * &b),
            (-&x, -&a),
            (x.abs(), a.abs()),
            (x.square(), &a * &a),
            (x.powi(5), Pow::pow(&a, 5)),
            (x.maximum(&y), (&a).max(&b).clone()),
            (x.hull(&y), b.clone()),
        ];
        for (index, (result, member)) in results.iter().enumerate() {
            assert!(contains(result, member), "operation {index} on {x:?} and {y:?}");
        }
        if contains(&y, &ratio(0, 1)) {
            assert!((&x / &y).is_undefined());
        } else {
            assert!(contains(&(&x / &y), &(&a / &b)));
        }
        let (lower, upper) = x.abs().sqrt().bounds().unwrap();
        assert!(&lower * &lower <= a.abs() && a.abs() <= &upper * &upper);
        assert!(x.compare(&y).is_none_or(|order| order == a.cmp(&b)));

        let (midpoint, radius) = x.to_f64_ball();
        assert_ne!((Real::from(a) - real(midpoint)).abs().compare(&real(radius)), Some(Greater));
    }
}

#[test]
fn conversions_round_once_as_the_hardware_does() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    for _ in 0..3000 {
        let (a, b) = (finite_float(&mut random), finite_float(&mut random));
        assert_eq!(real(a).to_f64_ball(), (a, 0.0));
        assert_eq!(Real::decimal(a).to_f64(), a);
        assert_eq!((real(a) + real(b)).to_f64(), a + b);
        assert_eq!((real(a) * real(b)).to_f64(), a * b);
        assert_eq!((real(a) / real(b)).to_f64(), a / b);
        assert_eq!(real(a.abs()).sqrt().to_f64(), a.abs().sqrt());

        let [a, b] = [(); 2].map(|()| f32::from_bits(random.random_range(1..0x7F80_0000)));
        assert_eq!((real(a.into()) * real(b.into())).to_f32(), a * b);
        assert_eq!((real(a.into()) / real(b.into())).to_f32(), a / b);
    }
}

#[test]
fn conversions_break_ties_to_even() {
    let sum = |exponents: &[i32]| {
        Real::from(exponents.iter().map(|&e| power_of_two(e)).sum::<BigRational>())
    };
    assert_eq!(sum(&[0, -24]).to_f32(), 1.0);
    assert_eq!(sum(&[0, -23, -24]).to_f32(), 1.0 + 2.0 * f32::EPSILON);
    assert_eq!(sum(&[0, -24, -200]).to_f32(), 1.0 + f32::EPSILON);
    assert_eq!(sum(&[-1075]).to_f64_ball(), (0.0, 5e-324));
    assert_eq!(sum(&[-1075, -2000]).to_f64(), 5e-324);
    assert_eq!((real(f64::MAX) + sum(&[969])).to_f64(), f64::MAX);
    assert_eq!((real(f64::MAX) + sum(&[970])).to_f64_ball(), (f64::INFINITY, f64::INFINITY));
}

#[test]
fn constructors_mean_what_they_say() {
    assert_eq!(Real::decimal(0.999).as_rational(), Some(&ratio(999, 1000)));
    assert_eq!(Real::decimal(-1e-5).as_rational(), Some(&ratio(-1, 100_000)));
    assert_eq!(Real::decimal(1e23), BigRational::from(BigInt::from(10).pow(23u32)).into());
    assert_eq!(Real::decimal(f64::NEG_INFINITY), real(f64::NEG_INFINITY));
    assert_eq!(Real::from(BigRational::new_raw(6.into(), (-4).into())).to_string(), "-3/2");
    assert_eq!(real(-0.0), Real::default());
    assert_eq!(real(2.0).sqrt().to_string(), "≈1.4142135623730951");
    assert_eq!(real(f64::NAN).to_string(), "undefined");
}

#[test]
fn rational_results_are_exact() {
    let (zero, one, root) = (real(0.0), real(1.0), real(2.0).sqrt());
    let odd = [zero.exp_m1(), zero.ln_1p(), zero.tanh(), zero.erf(), zero.sin(), zero.sqrt()];
    for result in
        odd.into_iter().chain([one.ln(), &zero * &root, &zero / &root, (-&root).maximum(&zero)])
    {
        assert_eq!(result, zero);
    }
    for result in [zero.exp(), zero.erfc(), zero.cos(), root.powi(0), one.powi(u64::MAX)] {
        assert_eq!(result, one);
    }
    assert_eq!(Real::decimal(0.01).sqrt(), Real::decimal(0.1));
}

#[test]
fn an_enclosure_of_zero_decides_nothing_but_has_a_root_once_squared() {
    let (zero, blur) = (real(0.0), real(2.0).sqrt().square() - real(2.0));
    assert_eq!(blur.compare(&zero), None);
    assert_eq!(blur.compare(&blur), None);
    for result in [blur.sqrt(), blur.abs().ln(), real(1.0) / &blur, real(f64::INFINITY) * &blur] {
        assert!(result.is_undefined());
    }
    for result in [blur.square(), blur.powi(6), blur.abs(), blur.maximum(&zero)] {
        assert!(contains(&result.sqrt(), &ratio(0, 1)));
    }
}

#[test]
fn a_stored_infinity_is_exact() {
    let (mask, root) = (real(f64::NEG_INFINITY), real(2.0).sqrt());
    for result in
        [&mask + &root, &root + &mask, &mask + &mask, &mask * &root, &mask / &root, mask.powi(3)]
    {
        assert_eq!(result.to_f64_ball(), (f64::NEG_INFINITY, 0.0));
    }
    for result in [&mask * -&root, mask.square(), mask.abs().sqrt(), mask.abs().ln(), &root - &mask]
    {
        assert_eq!(result, -&mask);
    }
    assert_eq!([mask.exp(), &root / &mask], [real(0.0), real(0.0)]);
    assert_eq!(mask.maximum(&root), root);
    assert_eq!([mask.compare(&root), mask.compare(&mask)], [Some(Less), Some(Equal)]);
    assert!(!mask.is_finite() && !mask.is_undefined() && mask.bounds().is_none());
}

#[test]
fn the_undefined_arises_where_it_must_and_spreads() {
    let (zero, one, infinity) = (real(0.0), real(1.0), real(f64::INFINITY));
    let invalid = [
        &one / &zero,
        &infinity / &zero,
        &infinity / &infinity,
        &infinity - &infinity,
        &zero * &infinity,
        infinity.sin(),
        infinity.hull(&one),
        zero.ln(),
        (-&one).sqrt(),
        (-&one).ln_1p(),
        BigRational::new_raw(1.into(), 0.into()).into(),
    ];
    assert!(invalid.iter().all(Real::is_undefined));

    let x = Real::undefined();
    let spread =
        [&zero * &x, &infinity + &x, &x / &infinity, infinity.maximum(&x), x.powi(0), x.tanh()];
    assert!(spread.iter().all(Real::is_undefined));
    assert!(x.compare(&x).is_none() && x.to_f32().is_nan() && x.to_f64_ball().1 == f64::INFINITY);
}

#[test]
fn extreme_magnitudes_end_quickly() {
    assert_eq!(real(-3.4e38).exp().bounds(), Some((ratio(0, 1), power_of_two(-64 * 256))));
    assert!(real(3.4e38).exp().is_undefined());
    assert!(real(1.5).powi(u64::MAX).is_undefined());
    assert_eq!(real(0.5).powi(u64::MAX).to_f64_ball(), (0.0, 5e-324));

    let squared_often = |x: f64| (0..100).fold(Real::decimal(x), |x, _| x.square());
    assert!(squared_often(1.1).is_undefined());
    assert_eq!((squared_often(0.9) + real(1.0)).to_f64(), 1.0);

    let huge = real(2.0).powi(1_000_000);
    assert_eq!(huge.sin().bounds(), Some((ratio(-1, 1), ratio(1, 1))));
    assert_eq!([huge.tanh(), huge.erf(), huge.erfc()].map(|x| x.to_f64()), [1.0, 1.0, 0.0]);
    assert_eq!((huge.ln() / real(2.0).ln()).to_f64(), 1e6);
    assert_eq!(((real(1.0) / &huge).ln_1p() * huge).to_f64(), 1.0);
}

#[test]
fn a_long_power_is_a_narrow_enclosure() {
    let (power, exact) = (Real::decimal(0.999).powi(1000), ratio(999, 1000).pow(1000));
    assert!(contains(&power, &exact) && width(&power) <= power_of_two(-256));
}

#[test]
fn results_take_the_larger_precision() {
    let (coarse, fine) = (real(2.0).with_precision(64), real(2.0).with_precision(1000));
    assert_eq!(width(&coarse.sqrt()), power_of_two(-63));
    assert_eq!(width(&(&coarse * &fine - &coarse).sqrt()), power_of_two(-999));
    assert_eq!(coarse.with_precision(0).precision(), Real::MIN_PRECISION);
    assert_eq!(fine.with_precision(u32::MAX).precision(), Real::MAX_PRECISION);
}

#[test]
fn identities_hold_to_nearly_the_full_precision() {
    for (precision, arguments) in
        [(64, &[1e-9, 0.3, 2.7, 11.0][..]), (256, &[0.3, 19.0]), (8192, &[2.7])]
    {
        for &x in arguments {
            let [x, one] = [x, 1.0].map(|x| Real::decimal(x).with_precision(precision));
            let zeros = [
                x.exp().ln() - &x,
                x.exp_m1().ln_1p() - &x,
                x.exp() * (-&x).exp() - &one,
                x.tanh() * ((&x + &x).exp() + &one) / (&x + &x).exp_m1() - &one,
                x.erf() + x.erfc() - &one,
                x.sin().square() + x.cos().square() - &one,
            ];
            for (index, zero) in zeros.iter().enumerate() {
                let narrow = width(zero) < power_of_two(8 - precision as i32);
                assert!(
                    contains(zero, &ratio(0, 1)) && narrow,
                    "identity {index} at {x}, {precision} bits"
                );
            }
        }
    }
}

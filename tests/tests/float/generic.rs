//! Formats of any radix, and the rounding rules.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, Zero};
use ulpine::float::{Float, FloatError, Format, Rounding};

use crate::sample::{ratio, two_to};

/// Every test value lies strictly within this distance of zero.
const REACH: i64 = 30;

/// A small format, and all its numbers within 2 · `REACH`, listed without its help.
struct Grid {
    format: Format,
    numbers: Vec<BigRational>,
}

impl Grid {
    /// `keep` says which multiples of radix⁻² are in the format.
    fn new(format: Result<Format, FloatError>, keep: impl Fn(i64) -> bool) -> Self {
        let format = format.unwrap();
        let units = i64::from(format.radix()).pow(2);
        let multiples = -2 * REACH * units..=2 * REACH * units;
        let numbers = multiples.filter(|m| keep(m.abs())).map(|m| ratio(m, units)).collect();
        Self { format, numbers }
    }

    fn all() -> Vec<Self> {
        let for_radix = |radix: u32| {
            let r = i64::from(radix);
            let digits = move |mut m: i64| {
                while m != 0 && m % r == 0 {
                    m /= r;
                }
                m.checked_ilog(r).map_or(0, |log| log + 1)
            };
            // Valid, though its spacing shrinks as numbers pass 1.
            let uneven = |magnitude| if magnitude <= 0 { -1 } else { -2 };
            [
                Self::new(Format::fixed(radix, -1), |m| m % r == 0),
                Self::new(Format::gradual(radix, -2, 2), |m| digits(m) <= 2),
                Self::new(Format::flush_to_zero(radix, -2, 2), |m| {
                    m == 0 || m >= r && digits(m) <= 2
                }),
                Self::new(Format::custom(radix, uneven), |m| m >= r * r || m % r == 0),
            ]
        };
        [2, 3, 10].into_iter().flat_map(for_radix).collect()
    }

    /// Numbers of the format, ties and points between: densely near zero, and sparsely beyond.
    fn values(&self) -> impl Iterator<Item = BigRational> {
        let units = 4 * i64::from(self.format.radix()).pow(2);
        let sparse = (1 - 4 * REACH..4 * REACH).map(|m| ratio(m, 4));
        (-150..150)
            .filter(move |m: &i64| m.abs() < REACH * units)
            .map(move |m| ratio(m, units))
            .chain(sparse)
    }

    fn below(&self, x: &BigRational) -> &BigRational {
        &self.numbers[self.numbers.partition_point(|n| n < x) - 1]
    }

    fn above(&self, x: &BigRational) -> &BigRational {
        &self.numbers[self.numbers.partition_point(|n| n <= x)]
    }

    fn round(&self, x: &BigRational, rounding: Rounding) -> BigRational {
        self.format.round(x, rounding).unwrap().to_rational()
    }
}

#[test]
fn spec_8_2_1_a_float_is_mantissa_times_radix_to_the_exponent() {
    let x = Float::new(3, -7, -2).unwrap();
    assert_eq!((x.radix(), x.mantissa(), x.exponent()), (3, &BigInt::from(-7), -2));
    assert_eq!(x.to_rational(), ratio(-7, 9));
    assert_eq!(Float::new(10, 12, 3).unwrap().to_rational(), ratio(12_000, 1));
    assert_eq!(Float::new(16, 8, -1), Float::new(10, 5, -1));
    assert_ne!(Float::new(16, 8, -1), Float::new(10, 8, -1));
}

#[test]
fn spec_8_2_2_a_policy_selects_a_grid() {
    for grid in Grid::all() {
        for x in grid.values() {
            let listed = grid.numbers.binary_search(&x).is_ok();
            assert_eq!(grid.format.contains(&x), Ok(listed), "{x} in {:?}", grid.format);
        }
    }
    let unbounded = Format::unbounded(2, 3).unwrap();
    for exponent in [-5_000, 0, 5_000] {
        assert_eq!(unbounded.contains(&(ratio(7, 1) * two_to(exponent))), Ok(true));
        assert_eq!(unbounded.contains(&(ratio(9, 1) * two_to(exponent))), Ok(false));
    }
}

#[test]
fn spec_8_2_2_a_users_policy_is_accepted_exactly_when_it_is_valid() {
    // Every policy on five magnitudes, constant or not below them, against Flocq's definition.
    // The large radix keeps the range of magnitudes short.
    for choice in (0..2 * 6i32.pow(5)).step_by(13) {
        let policy = |k: i32| match k {
            ..-2 if choice % 2 == 0 => k - 1,
            ..=2 => choice / 2 / 6i32.pow((k.max(-2) + 2) as u32) % 6 - 3,
            _ => k - 1,
        };
        let valid = (-8..8).all(|k| match policy(k) {
            e if e < k => policy(k + 1) <= k,
            e => policy(e + 1) <= e && (-9..=e).all(|l| policy(l) == e),
        });
        assert_eq!(Format::custom(u32::MAX, policy).is_ok(), valid, "policy {choice}");
    }
    let error = Format::custom(2, |k| if k == 40_000 { k } else { k - 5 });
    assert_eq!(error, Err(FloatError::InvalidPolicy { magnitude: 40_000, exponent: 40_000 }));
}

#[test]
fn spec_8_2_3_rules_are_monotone_and_fix_integers_and_nearest_ones_move_at_most_a_half() {
    let values: Vec<_> = (-60..=60).map(|n| ratio(n, 12)).collect();
    for rounding in Rounding::ALL {
        let rounded: Vec<_> = values.iter().map(|x| rounding.to_integer(x)).collect();
        assert!(rounded.is_sorted(), "{rounding:?}");
        let moves = values.iter().zip(rounded).map(|(x, n)| (x, (x - n).abs()));
        assert!(moves.clone().all(|(x, moved)| moved.is_zero() == x.is_integer()));
        let farthest = if rounding.is_nearest() { ratio(1, 2) } else { ratio(11, 12) };
        assert_eq!(moves.map(|(_, moved)| moved).max(), Some(farthest), "{rounding:?}");
    }
}

#[test]
fn spec_8_2_3_each_rule_settles_ties_in_its_own_way() {
    let expected = [
        (Rounding::NearestEven, [-2, -2, 0, 0, 2, 2]),
        (Rounding::NearestAway, [-3, -2, -1, 1, 2, 3]),
        (Rounding::TowardZero, [-2, -1, 0, 0, 1, 2]),
        (Rounding::Down, [-3, -2, -1, 0, 1, 2]),
        (Rounding::Up, [-2, -1, 0, 1, 2, 3]),
        (Rounding::ToOdd, [-3, -1, -1, 1, 1, 3]),
    ];
    for (rounding, integers) in expected {
        let rounded = [-5, -3, -1, 1, 3, 5].map(|halves| rounding.to_integer(&ratio(halves, 2)));
        assert_eq!(rounded, integers.map(BigInt::from), "{rounding:?}");
    }
}

#[test]
fn spec_8_2_4_rounding_picks_the_neighbour_that_its_rule_names() {
    for grid in Grid::all() {
        for x in grid.values() {
            let (below, above) = (grid.below(&x), grid.above(&x));
            assert_eq!(&grid.format.next_down(&x).unwrap().to_rational(), below);
            assert_eq!(&grid.format.next_up(&x).unwrap().to_rational(), above);
            if grid.numbers.binary_search(&x).is_ok() {
                assert!(Rounding::ALL.iter().all(|&rounding| grid.round(&x, rounding) == x));
                continue;
            }
            assert_eq!(&grid.round(&x, Rounding::Down), below);
            assert_eq!(&grid.round(&x, Rounding::Up), above);
            assert_eq!(grid.format.ulp(&x), Ok(above - below));
            let nearest = (&x - below).min(above - &x);
            assert_eq!((grid.round(&x, Rounding::NearestEven) - &x).abs(), nearest);
        }
    }
}

#[test]
fn spec_8_2_4_the_ulp_at_a_power_of_the_radix_is_the_gap_above() {
    let decimal = Format::unbounded(10, 3).unwrap();
    assert_eq!(decimal.canonical_exponent(&ratio(1000, 1)), Ok(1));
    assert_eq!(decimal.canonical_exponent(&ratio(999, 1)), Ok(0));
    assert_eq!(decimal.ulp(&ratio(-1000, 1)), Ok(ratio(10, 1)));
    assert_eq!(decimal.next_down(&ratio(1000, 1)), Float::new(10, 999, 0));

    let zero = ratio(0, 1);
    assert_eq!(decimal.ulp(&zero), Ok(ratio(0, 1)));
    assert_eq!(decimal.next_up(&zero), Err(FloatError::NoNeighbour));
    assert_eq!(Format::gradual(2, -149, 24).unwrap().ulp(&zero), Ok(two_to(-149)));
    assert_eq!(Format::flush_to_zero(2, -149, 24).unwrap().ulp(&zero), Ok(two_to(-126)));
}

#[test]
fn spec_8_2_5_nearest_rounding_errs_by_at_most_half_an_ulp() {
    for grid in Grid::all() {
        for rounding in [Rounding::NearestEven, Rounding::NearestAway] {
            let in_ulps = |x| (grid.round(&x, rounding) - &x).abs() / grid.format.ulp(&x).unwrap();
            assert_eq!(grid.values().map(in_ulps).max(), Some(ratio(1, 2)), "{:?}", grid.format);
        }
    }
}

#[test]
fn invalid_formats_cannot_be_constructed() {
    assert_eq!(Format::fixed(1, 0), Err(FloatError::InvalidRadix(1)));
    assert_eq!(Float::new(0, 1, 0), Err(FloatError::InvalidRadix(0)));
    assert_eq!(Format::unbounded(2, 0), Err(FloatError::ZeroPrecision));
    assert_eq!(Format::flush_to_zero(2, -5, 0), Err(FloatError::ZeroPrecision));
}

#[test]
fn enormous_exponents_are_refused() {
    let refused = |error| matches!(error, Some(FloatError::ExponentOutOfRange { .. }));
    assert!(refused(Float::new(10, 1, i32::MAX).err()));
    assert!(refused(Format::gradual(2, i32::MIN, 24).err()));
    assert!(refused(Format::unbounded(2, u32::MAX).err()));

    let enormous = BigRational::from(BigInt::from(1) << 10_000_000);
    assert!(refused(Format::unbounded(10, 3).unwrap().round(&enormous, Rounding::Up).err()));
    let too_fine = Format::custom(2, |_| i32::MIN).unwrap();
    assert!(refused(too_fine.round(&ratio(1, 3), Rounding::Up).err()));
    let too_coarse = Format::custom(2, |_| i32::MAX).unwrap();
    assert!(refused(too_coarse.next_up(&ratio(0, 1)).err()));

    let own = Format::custom(2, |k| k - 1).unwrap();
    assert_eq!(own.contains(&two_to(65_535)), Ok(true));
    assert!(refused(own.contains(&two_to(65_536)).err()));
}

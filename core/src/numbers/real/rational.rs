//! Exact arithmetic that avoids most of the greatest common divisors of `num-rational`.
//!
//! Every rational here is in lowest terms, with a positive denominator.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

/// The number of bits in the longer of the numerator and the denominator.
pub fn length(x: &BigRational) -> u64 {
    x.numer().bits().max(x.denom().bits())
}

/// k, if the denominator is 2^k, as that of every float is.
pub fn binary_places(x: &BigRational) -> Option<u64> {
    x.denom().trailing_zeros().filter(|&zeros| zeros + 1 == x.denom().bits())
}

/// `numerator` / 2^`places`.
pub fn over_power_of_two(numerator: BigInt, places: u64) -> BigRational {
    let common = numerator.trailing_zeros().map_or(places, |zeros| zeros.min(places));
    BigRational::new_raw(numerator >> common, BigInt::one() << (places - common))
}

pub fn compare(a: &BigRational, b: &BigRational) -> Ordering {
    let signs = a.numer().sign().cmp(&b.numer().sign());
    signs.then_with(|| (a.numer() * b.denom()).cmp(&(b.numer() * a.denom())))
}

pub fn add(a: &BigRational, b: &BigRational) -> BigRational {
    if let (Some(i), Some(j)) = (binary_places(a), binary_places(b)) {
        let sum = if i < j {
            (a.numer() << (j - i)) + b.numer()
        } else {
            (b.numer() << (i - j)) + a.numer()
        };
        return over_power_of_two(sum, i.max(j));
    }
    // Only a factor that both denominators have can cancel.
    let shared = gcd(a.denom(), b.denom());
    let (a_only, b_only) = (a.denom() / &shared, b.denom() / &shared);
    let sum = a.numer() * b_only + b.numer() * &a_only;
    if sum.is_zero() {
        return BigRational::zero();
    }
    let common = gcd(&sum, &shared);
    BigRational::new_raw(sum / &common, a_only * (b.denom() / &common))
}

pub fn multiply(a: &BigRational, b: &BigRational) -> BigRational {
    if let (Some(i), Some(j)) = (binary_places(a), binary_places(b)) {
        return over_power_of_two(a.numer() * b.numer(), i + j);
    }
    if a.is_zero() || b.is_zero() {
        return BigRational::zero();
    }
    let (g, h) = (gcd(a.numer(), b.denom()), gcd(b.numer(), a.denom()));
    BigRational::new_raw((a.numer() / &g) * (b.numer() / &h), (a.denom() / &h) * (b.denom() / &g))
}

/// The square root, if it is rational.
pub fn sqrt(x: &BigRational) -> Option<BigRational> {
    let root = |n: &BigInt| (!n.is_negative()).then(|| n.sqrt()).filter(|root| root * root == *n);
    Some(BigRational::new_raw(root(x.numer())?, root(x.denom())?))
}

/// The greatest common divisor of two integers that are not zero.
///
/// The library's binary algorithm takes a step for each bit of the longer operand. The odd part of
/// a denominator is mostly short, so one division saves nearly all of them.
fn gcd(a: &BigInt, b: &BigInt) -> BigInt {
    let twos = |n: &BigInt| n.trailing_zeros().unwrap_or(0);
    let (a_odd, b_odd) = (a >> twos(a), b >> twos(b));
    let (short, long) = if a_odd.bits() < b_odd.bits() { (a_odd, b_odd) } else { (b_odd, a_odd) };
    (long % &short).gcd(&short) << twos(a).min(twos(b))
}

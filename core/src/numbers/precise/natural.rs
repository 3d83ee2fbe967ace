//! Natural numbers as slices of 64-bit limbs, the least significant first.
//!
//! The short loops are inlined, so that they unroll where the caller's lengths are constants. They
//! index, since `zip` stays a call in a build without link-time optimisation.

#![allow(clippy::needless_range_loop)]

/// The position above the highest set bit, which is 0 for 0.
#[inline(always)]
pub(super) fn bit_length(x: &[u64]) -> i64 {
    let top = x.iter().rposition(|&limb| limb != 0);
    top.map_or(0, |top| 64 * (top as i64 + 1) - i64::from(x[top].leading_zeros()))
}

/// The position of the lowest set bit, if there is one.
#[inline(always)]
pub(super) fn lowest_bit(x: &[u64]) -> Option<i64> {
    let low = x.iter().position(|&limb| limb != 0)?;
    Some(64 * low as i64 + i64::from(x[low].trailing_zeros()))
}

/// The 64 bits from `position` up. Beyond both ends of `x` they are 0.
#[inline(always)]
pub(super) fn window(x: &[u64], position: i64) -> u64 {
    let index = position >> 6;
    (join(limb(x, index + 1), limb(x, index)) >> (position & 63)) as u64
}

/// The 64 bits below `position`, then the 64 below those, and so on without end.
#[inline(always)]
pub(super) fn windows_below(x: &[u64], position: i64) -> impl FnMut() -> u64 {
    let mut index = position >> 6;
    let mut high = limb(x, index);
    move || {
        index -= 1;
        let low = limb(x, index);
        (join(std::mem::replace(&mut high, low), low) >> (position & 63)) as u64
    }
}

/// Whether any bit below `position` is set.
#[inline(always)]
pub(super) fn has_bits_below(x: &[u64], position: i64) -> bool {
    lowest_bit(x).is_some_and(|lowest| lowest < position)
}

/// Sets `out` to ⌊x / 2^`shift`⌋, which must fit.
#[inline(always)]
pub(super) fn shift_down(x: &[u64], shift: i64, out: &mut [u64]) {
    let mut low = limb(x, shift >> 6);
    for i in 0..out.len() {
        let high = limb(x, (shift >> 6) + 1 + i as i64);
        (out[i], low) = ((join(high, low) >> (shift & 63)) as u64, high);
    }
}

/// The upper `N` of the N + 1 limbs of `x` · 2^`shift`, which must fit. The shift is below 64.
#[inline(always)]
pub(super) fn shifted_up<const N: usize>(x: &[u64], shift: u32) -> [u64; N] {
    let mut out = [0; N];
    for i in 0..N {
        out[i] = x[i + 1] << shift | x[i] >> 1 >> (63 - shift);
    }
    out
}

/// Adds `y` to `x`, or subtracts it, and returns the carry out. A difference that is not negative
/// carries, as in two's complement. Signs are unpredictable, so this does not branch on them.
#[inline(always)]
fn add_or_subtract(x: &mut [u64], y: &[u64], subtract: bool) -> bool {
    let flip = u64::from(subtract).wrapping_neg();
    let (mut carry, x) = (subtract, &mut x[..y.len()]);
    for i in 0..y.len() {
        (x[i], carry) = x[i].carrying_add(y[i] ^ flip, carry);
    }
    carry
}

/// Sets `x` to x + y, which must fit, or to |x − y| if they are `opposed`. Returns whether x − y
/// was negative.
#[inline(always)]
pub(super) fn add_signed(x: &mut [u64], y: &[u64], opposed: bool) -> bool {
    let flipped = !add_or_subtract(x, y, opposed) & opposed;
    negate_if(flipped, x);
    flipped
}

/// Takes the two's complement if `condition` holds.
#[inline(always)]
fn negate_if(condition: bool, x: &mut [u64]) {
    let flip = u64::from(condition).wrapping_neg();
    let mut carry = condition;
    for x in x {
        (*x, carry) = (*x ^ flip).overflowing_add(carry.into());
    }
}

/// Sets `out`, which is all zeros and as long as both together, to `x` · `y`.
#[inline(always)]
pub(super) fn multiply(x: &[u64], y: &[u64], out: &mut [u64]) {
    for index in 0..x.len() {
        let (mut carry, out) = (0, &mut out[index..][..y.len() + 1]);
        for i in 0..y.len() {
            (out[i], carry) = x[index].carrying_mul_add(y[i], out[i], carry);
        }
        out[y.len()] = carry;
    }
}

/// Sets `out[1..]` to the upper half of `x` · `y`, or a little less. All three have n limbs.
///
/// Each limb of `x` skips the limbs of `y` that are together worth less than a unit of the result,
/// even if `y` was cut from a longer number. With `out[0]`, less than n + 1 units are lost.
#[inline(always)]
pub(super) fn multiply_high(x: &[u64], y: &[u64], out: &mut [u64]) {
    out[0] = 0;
    for index in 0..x.len() {
        let (mut carry, y, out) = (0, &y[x.len() - 1 - index..][..=index], &mut out[..index + 2]);
        for i in 0..index + 1 {
            (out[i], carry) = x[index].carrying_mul_add(y[i], out[i], carry);
        }
        out[index + 1] = carry;
    }
}

/// Long division by a `divisor` whose top bit is set. `rest` starts as the dividend, with a top
/// limb of 0 and as many limbs as the other two together, and ends as the remainder.
pub(super) fn divide(rest: &mut [u64], divisor: &[u64], quotient: &mut [u64]) {
    let len = divisor.len();
    for (index, digit) in quotient.iter_mut().enumerate().rev() {
        let rest = &mut rest[index..=index + len];
        *digit = digit_at_most(join(rest[len], rest[len - 1]), divisor[len - 1]);
        let mut negative = subtract_multiple(rest, divisor, *digit);
        while negative {
            *digit -= 1;
            negative = !add(rest, divisor);
        }
    }
}

/// The integer square root s, limb by limb. `rest` starts as the radicand, with 2n limbs and one
/// of its top two bits set, and ends as the remainder. `twice` has n + 1 zeros, and ends as 2s.
///
/// Appending the digit q to a partial root s takes q(2s + q) from the remainder.
pub(super) fn square_root(rest: &mut [u64], twice: &mut [u64]) {
    let len = twice.len() - 1;
    let leading = join(rest[2 * len - 1], rest[2 * len - 2]);
    let top = leading.isqrt() as u64;
    let left = leading - u128::from(top) * u128::from(top);
    rest[2 * len - 2..].copy_from_slice(&[left as u64, (left >> 64) as u64]);
    twice[len - 1..].copy_from_slice(&[top << 1, 1]);
    for index in (0..len - 1).rev() {
        let (rest, twice) = (&mut rest[2 * index..len + index + 2], &mut twice[index..]);
        let half = |limb: usize| window(rest, 64 * limb as i64 + 1);
        let mut digit = digit_at_most(join(half(rest.len() - 2), half(rest.len() - 3)), top);
        twice[0] = digit;
        let mut negative = subtract_multiple(rest, twice, digit);
        while negative {
            // q(2s + q) − (q − 1)(2s + q − 1) = (2s + q) + (q − 1).
            digit -= 1;
            negative = !(add(rest, twice) | add(rest, &[digit]));
            twice[0] = digit;
        }
        add(twice, &[digit]);
    }
}

/// The next digit of a quotient, from the leading limbs alone: never too small, and since the
/// divisor's top bit is set, only a few too large.
#[inline(always)]
fn digit_at_most(dividend: u128, divisor: u64) -> u64 {
    u64::try_from(dividend / u128::from(divisor)).unwrap_or(u64::MAX)
}

/// Takes `factor` · `y` from `x`, which has one more limb, and returns whether that is negative.
#[inline(always)]
fn subtract_multiple(x: &mut [u64], y: &[u64], factor: u64) -> bool {
    let (mut owed, x) = (0, &mut x[..y.len() + 1]);
    for i in 0..y.len() {
        let (low, high) = factor.carrying_mul(y[i], owed);
        let borrow;
        (x[i], borrow) = x[i].overflowing_sub(low);
        owed = high + u64::from(borrow);
    }
    let negative;
    (x[y.len()], negative) = x[y.len()].overflowing_sub(owed);
    negative
}

/// Adds `y` to `x`, which may be longer, and returns the carry out.
#[inline(always)]
fn add(x: &mut [u64], y: &[u64]) -> bool {
    let (low, high) = x.split_at_mut(y.len());
    let mut carry = add_or_subtract(low, y, false);
    for x in high {
        (*x, carry) = x.overflowing_add(carry.into());
    }
    carry
}

/// 0 beyond both ends: a negative index wraps to a huge one.
#[inline(always)]
fn limb(x: &[u64], index: i64) -> u64 {
    x.get(index as usize).copied().unwrap_or(0)
}

#[inline(always)]
fn join(high: u64, low: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

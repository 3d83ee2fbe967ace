//! Balls above f64 against MPFR, from 64 to 4,096 bits.
//!
//! MPFR evaluates each operation at exact points of the operands' balls, with far more bits.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_rational::BigRational;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rug::float::Round;
use rug::{Float, Integer};
use ulpine::internals::{Arithmetic, Factor, Known, Matrix, Precise, with_capacity};

const PRECISIONS: [u32; 10] = [64, 128, 192, 256, 320, 512, 704, 1024, 2048, 4096];
const ANY: Known = Known::NOTHING;

struct Draw<const N: usize> {
    with: Arithmetic<N>,
    rng: ChaCha8Rng,
}

impl<const N: usize> Draw<N> {
    fn new(bits: u32) -> Self {
        Self { with: Arithmetic::new(bits), rng: ChaCha8Rng::seed_from_u64(bits.into()) }
    }

    fn bits(&self) -> i32 {
        self.with.bits() as i32
    }

    /// An exact 0, an exact number or a ball of any width, below 2^`exponent`.
    fn ball(&mut self, exponent: i32) -> Precise<N> {
        let bits = self.bits();
        let length = if self.rng.random() { bits } else { self.rng.random_range(1..=bits) };
        let odds = [0.5, 0.5, 0.01, 0.99][self.rng.random_range(0..4)];
        let mut digits = BigInt::from(1) << (length - 1);
        (0..length as u64 - 1).for_each(|bit| digits.set_bit(bit, self.rng.random_bool(odds)));
        let (mid, rad) = match self.rng.random_range(0..12) {
            0 => return Precise::ZERO,
            1..6 => (digits << 8, BigInt::ZERO),
            _ => (
                digits << 8,
                BigInt::from(self.rng.random::<u8>()) << self.rng.random_range(0..=length),
            ),
        };
        let unit = exponent - length - 8;
        let end =
            |x: BigInt| BigRational::new_raw(x << unit.max(0), BigInt::from(1) << (-unit).max(0));
        let ball = self.with.interval(&end(&mid - &rad), &end(mid + rad));
        if self.rng.random() { ball } else { -ball }
    }

    /// One of the ball's ends or its midpoint, exactly.
    fn point(&mut self, ball: &Precise<N>) -> Float {
        let (mid, rad) = floats(ball);
        let side: i32 = self.rng.random_range(-1..=1);
        let (point, rounding) =
            Float::with_val_round(2 * self.with.bits() + 256, mid + rad * side, Round::Zero);
        assert_eq!(rounding, Ordering::Equal);
        point
    }
}

/// The midpoint and the radius, with room for exact sums.
fn floats<const N: usize>(ball: &Precise<N>) -> (Float, Float) {
    let float = |x: BigRational| {
        let digits = Integer::from_str_radix(&x.numer().to_str_radix(16), 16).unwrap();
        Float::with_val(1 << 15, digits) >> (x.denom().bits() as u32 - 1)
    };
    let (mid, rad) = ball.to_rationals().expect("the ball is finite");
    (float(mid), float(rad))
}

/// Whether the ball holds a number that was rounded to `value`.
fn holds<const N: usize>(ball: &Precise<N>, value: &Float) -> bool {
    let (mid, rad) = floats(ball);
    let (mut below, mut above) = (value.clone(), value.clone());
    below.next_down();
    above.next_up();
    mid.clone() - &rad <= above && below <= mid + rad
}

#[test]
fn operations_hold_mpfrs_results() {
    fn check<const N: usize>(mut draw: Draw<N>) {
        let (bits, mut bounded, mut all) = (draw.bits(), 0, 0);
        for round in 0..100_000 / bits + 12 {
            let range = [-3..4, -3..4, 3..9, -3 * bits..0][round as usize % 4].clone();
            let exponent = draw.rng.random_range(range);
            let gap = draw.rng.random_range(0..[2, 70, bits + 140][round as usize % 3]);
            let (a, mut b) = (draw.ball(exponent), draw.ball(exponent - gap));
            if round % 5 == 0 {
                b = draw.with.add(&a, &b);
            }
            let ((x, y), with) = ((draw.point(&a), draw.point(&b)), &draw.with);
            let of = |function: fn(Float) -> Float| function(Float::with_val(x.prec(), &x));
            let results = [
                ("add", with.add(&a, &b), x.clone() + &y),
                ("sub", with.sub(&a, &b), x.clone() - &y),
                ("mul", with.mul(&a, &b), x.clone() * &y),
                ("div", with.div(&a, &b, ANY), x.clone() / &y),
                ("max", a.maximum(&b), x.clone().max(&y)),
                ("greater", a.greater(&b), Float::with_val(x.prec(), u8::from(x > y))),
                ("select", a.greater(&b).select(&b, &a), x.clone().min(&y)),
                ("abs", a.abs(), of(Float::abs)),
                ("sqrt", with.sqrt(&a.abs(), Known { low: 0.0, ..ANY }), of(Float::abs).sqrt()),
                ("exp", with.function("exp", &a, ANY), of(Float::exp)),
                ("exp_m1", with.function("exp_m1", &a, ANY), of(Float::exp_m1)),
                ("ln", with.function("ln", &a.abs(), ANY), of(Float::abs).ln()),
                ("ln_1p", with.function("ln_1p", &a, ANY), of(Float::ln_1p)),
                ("tanh", with.function("tanh", &a, ANY), of(Float::tanh)),
                ("erf", with.function("erf", &a, ANY), of(Float::erf)),
                ("erfc", with.function("erfc", &a, ANY), of(Float::erfc)),
                ("sin", with.function("sin", &a, ANY), of(Float::sin)),
                ("cos", with.function("cos", &a, ANY), of(Float::cos)),
                ("atan", with.function("atan", &a, ANY), of(Float::atan)),
            ];
            for (name, ball, value) in results {
                assert!(!ball.is_bounded() || holds(&ball, &value), "{name} of {a:x?}, {b:x?}");
                (bounded, all) = (bounded + i32::from(ball.is_bounded()), all + 1);
            }
        }
        assert!(10 * bounded > 9 * all, "{bounded} of {all} at {bits} bits");
    }
    for bits in PRECISIONS {
        with_capacity!(bits, N => check(Draw::<N>::new(bits)));
    }
}

#[test]
fn products_hold_mpfrs_sums() {
    fn check<const N: usize>(mut draw: Draw<N>) {
        for reach in [1, 30, draw.bits()].repeat(4) {
            let [rows, terms, cols] = [6, 20, 6].map(|most| draw.rng.random_range(1..most));
            let [mut a, mut b] = [rows, cols].map(|lines| {
                let element = |_| {
                    let exponent = draw.rng.random_range(-reach..reach);
                    draw.ball(exponent)
                };
                (0..lines * terms).map(element).collect::<Vec<_>>()
            });
            // The first and the last term of the first element cancel.
            (a[terms - 1], b[terms - 1]) = (-a[0], b[0]);
            let left = Factor::Elements(Matrix::row_major(&a, rows, terms));
            let right = Factor::Elements(Matrix::row_major(&b, cols, terms).transposed());
            let mut out = vec![Precise::ZERO; rows * cols];
            draw.with.product(left, right, &mut out);
            let [x, y] = [a, b].map(|all| all.iter().map(|x| draw.point(x)).collect::<Vec<_>>());
            for (index, ball) in out.iter().enumerate() {
                let (row, col) = (&x[index / cols * terms..][..terms], &y[index % cols * terms..]);
                let sum = Float::with_val(x[0].prec(), Float::dot(row.iter().zip(col)));
                assert!(holds(ball, &sum), "{rows} × {terms} × {cols}: {ball:x?}");
            }
        }
    }
    for bits in PRECISIONS {
        with_capacity!(bits, N => check(Draw::<N>::new(bits)));
    }
}

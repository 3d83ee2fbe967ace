//! Seeded operands that crowd around the places where rounding goes wrong.

use num_rational::BigRational;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(754)
}

pub fn ratio(numerator: i64, denominator: i64) -> BigRational {
    BigRational::new(numerator.into(), denominator.into())
}

pub fn two_to(exponent: i32) -> BigRational {
    ratio(2, 1).pow(exponent)
}

pub fn exact(x: impl Into<f64>) -> BigRational {
    BigRational::from_float(x.into()).expect("a finite number")
}

/// Any `f32`, often with a run of equal bits or an exponent at an end of the range.
pub fn any_f32(rng: &mut ChaCha8Rng) -> f32 {
    let field: u32 = match rng.random_range(0..8) {
        0 => rng.random_range(0..3),
        1 => rng.random_range(253..256),
        2..5 => rng.random_range(114..141),
        _ => rng.random_range(0..256),
    };
    let ones = u32::MAX >> rng.random_range(0..32) << rng.random_range(0..24);
    let fraction = [0, ones, !ones, rng.random()][rng.random_range(0..4)];
    f32::from_bits(rng.random::<u32>() << 31 | field << 23 | fraction & 0x7f_ffff)
}

/// Three operands. In a quarter of the triples, the third all but cancels the others' product.
pub fn triples(count: usize) -> impl Iterator<Item = [f32; 3]> {
    let mut rng = rng();
    (0..count).map(move |i| {
        let [a, b, c] = [(); 3].map(|()| any_f32(&mut rng));
        let cancelling = f32::from_bits((-a * b).to_bits() ^ rng.random_range(0..4));
        [a, b, if i % 4 == 0 { cancelling } else { c }]
    })
}

pub fn finite_triples(count: usize) -> impl Iterator<Item = [f32; 3]> {
    triples(2 * count).filter(|triple| triple.iter().all(|x| x.is_finite())).take(count)
}

/// Whether both are NaNs, or both have the same bits.
pub fn same(a: f32, b: f32) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

/// The six arithmetic operations on three operands of any number type.
macro_rules! six_operations {
    ($operands:expr) => {{
        let [a, b, c] = $operands;
        [a + b, a - b, a * b, a / b, a.mul_add(b, c), a.sqrt()]
    }};
}

pub(crate) use six_operations;

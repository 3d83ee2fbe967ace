//! The functions in each of their forms, and arguments that are likely to break them.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, SQRT_2};

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use ulpine::elementary::enclose;
use ulpine::real::Real;

pub struct Function {
    pub name: &'static str,
    pub real: fn(&Real) -> Real,
    pub enclose: fn(f64) -> (f64, f64),
    /// The documented limit on the error of the enclosure.
    pub max_ulps: f64,
}

macro_rules! functions {
    ($($name:ident $max_ulps:literal),*) => {
        [$(Function { name: stringify!($name), real: Real::$name, enclose: enclose::$name, max_ulps: $max_ulps }),*]
    };
}

pub const FUNCTIONS: [Function; 10] = functions![exp 2.0, exp_m1 2.0, tanh 2.0, ln 2.0, ln_1p 2.0, erf 3.0, erfc 3.0, sin 2.0, cos 2.0, atan 2.0];

/// Magnitudes at which a function changes its method, saturates, underflows or overflows.
pub const EDGES: [f64; 28] = [
    0.0,
    f64::MIN_POSITIVE,
    1e-154,
    f64::EPSILON / 2.0,
    LN_2 / 4.0,
    LN_2 / 2.0,
    1.0 - SQRT_2 / 2.0,
    SQRT_2 - 1.0,
    0.75,
    FRAC_PI_4,
    1.0,
    SQRT_2,
    SQRT_2 + 1.0,
    26.54,
    27.23,
    27.5,
    30.0,
    60.0,
    1022.0 * LN_2,
    1024.0 * LN_2,
    1075.0 * LN_2,
    746.0,
    (1u64 << 30) as f64,
    (1u64 << 53) as f64,
    1.6069380442589903e60,
    // 6381956970095103 · 2^797 is within 2^−60 of a multiple of π/2.
    5.319372648326541e255,
    f64::MAX,
    f64::INFINITY,
];

pub fn argument(random: &mut ChaCha8Rng) -> f64 {
    let magnitude = match random.random_range(0..8) {
        0 => f64::from_bits(random.random_range(0..f64::INFINITY.to_bits())),
        1 => f64::from_bits(random.random::<u64>() >> random.random_range(11..64)),
        2 => random.random_range(0.0..760.0),
        3 => random.random_range(0.0..28.0),
        4 => random.random_range(0.0..1.5),
        5 => random.random_range(1.0..2.0) * 2f64.powi(random.random_range(-60..60)),
        6 => (random.random::<u64>() >> random.random_range(24..64)) as f64 * FRAC_PI_2,
        _ => {
            let steps = random.random::<i64>() >> random.random_range(16..64);
            let bits = EDGES.choose(random).unwrap().to_bits().saturating_add_signed(steps);
            f64::from_bits(bits).min(f64::MAX)
        }
    };
    if random.random() { magnitude } else { -magnitude }
}

/// The error of an enclosure in units of the last place of its value.
pub fn ulps((value, error): (f64, f64)) -> f64 {
    let magnitude = value.abs().min(f64::MAX.next_down());
    error / (magnitude.next_up() - magnitude)
}

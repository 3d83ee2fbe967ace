//! The correctly rounded functions.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::elementary::binary32;
use ulpine::kernel::SimdLevel;
use ulpine::real::Real;

struct Function {
    name: &'static str,
    scalar: fn(f32) -> f32,
    slice: fn(&[f32], &mut [f32]),
    real: fn(&Real) -> Real,
    /// Inputs whose results are nearest to a midpoint between two floats.
    hardest: [u32; 8],
}

macro_rules! functions {
    ($($name:ident $slice:ident $($hardest:literal)*,)*) => {
        [$(Function {
            name: stringify!($name),
            scalar: binary32::$name,
            slice: binary32::$slice,
            real: Real::$name,
            hardest: [$($hardest),*],
        }),*]
    };
}

const FUNCTIONS: [Function; 10] = functions![
    exp exp_slice
        0xc16912cd 0xbbf0edf1 0x377eff81 0x38e69cc1 0x39c6be5b 0xb3000000 0xbae0e25c 0x383a3ef1,
    exp_m1 exp_m1_slice
        0x34ca62c1 0x3a254e7a 0x3dc252dd 0x33b504f3 0xb675cbfc 0x36322b1b 0xbb7b3b6c 0xb3800000,
    tanh tanh_slice
        0x3ac37de2 0x3eee0566 0x3cd41b91 0x40acb4d0 0x3d7c3055 0x40c5e8ca 0x3c96ae2e 0x40a6ef82,
    ln ln_slice
        0x3c413d3a 0x41178feb 0x4c5d65a5 0x4d604ebe 0x65d890d3 0x66a8c860 0x6f31a8ec 0x2c4c24b7,
    ln_1p ln_1p_slice
        0x35400003 0x3710001b 0x3efd81ad 0x41078feb 0x55185f82 0x65d890d3 0x66a8c860 0x6f31a8ec,
    erf erf_slice
        0x3940ead6 0x39c0057d 0x358e9d2d 0x36aea466 0x2baa320c 0x2c2a320c 0x2caa320c 0x2d2a320c,
    erfc erfc_slice
        0xb76c9f62 0xbb6c9b37 0x344683cc 0xb4c683cc 0x36ec9f62 0x37ca4803 0x3e05c13f 0x400df51a,
    sin sin_slice
        0x46199998 0x73243f06 0x4371ade3 0x55cafb2a 0x5f208d82 0x67a9242b 0x3ef3830f 0x45a8abb3,
    cos cos_slice
        0x59443c0a 0x5f18b878 0x6115cb11 0x7a4b1a27 0x39800000 0x3c107fe6 0x55e5235d 0x5922aa80,
    atan atan_slice
        0x3d8d6b23 0x3ad637fa 0x3b7c1bc9 0x40357f1d 0x4c700517 0x4c700518 0x3a27ba3b 0x3aac434b,
];

/// Where a result saturates, turns subnormal, underflows or overflows, or the method changes.
const EDGES: [f32; 14] = [
    1e-45,
    f32::MIN_POSITIVE,
    0.75,
    3.919_206,
    9.010_914,
    9.194_55,
    10.054_195,
    17.328_68,
    87.336_55,
    88.722_84,
    103.972_08,
    110.0,
    1_073_741_824.0,
    f32::MAX,
];

impl Function {
    fn exact(&self, x: f32) -> Real {
        (self.real)(&Real::from_f64(x.into()).with_precision(96))
    }

    /// The bits of the results, which the scalar and the slice function must agree on.
    fn results(&self, inputs: &[f32]) -> Vec<u32> {
        let mut outputs = vec![0.0; inputs.len()];
        (self.slice)(inputs, &mut outputs);
        for (&x, output) in inputs.iter().zip(&outputs) {
            assert_eq!((self.scalar)(x).to_bits(), output.to_bits(), "{}({x:e})", self.name);
        }
        outputs.into_iter().map(f32::to_bits).collect()
    }

    fn assert_correctly_rounded(&self, inputs: &[f32]) {
        for (&x, bits) in inputs.iter().zip(self.results(inputs)) {
            let (result, expected) = (f32::from_bits(bits), self.exact(x).to_f32());
            // `Real` is undefined at a pole and far beyond overflow too.
            let agree = result == expected || (expected.is_nan() && !result.is_finite());
            assert!(agree, "{}({x:e}) = {result:e}, not {expected:e}", self.name);
        }
    }
}

fn random_inputs(count: usize) -> Vec<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let draw = |index| match index % 2 {
        0 => f32::from_bits(random.random()),
        _ => random.random_range(-12.0..12.0),
    };
    (0..count).map(draw).collect()
}

#[test]
fn the_hardest_inputs_are_correctly_rounded() {
    for function in &FUNCTIONS {
        let inputs = function.hardest.map(f32::from_bits);
        for x in inputs {
            let dropped_bits = function.exact(x).to_f64().to_bits() % (1 << 29);
            assert!(dropped_bits.abs_diff(1 << 28) < 32, "{}({x:e}) is not hard", function.name);
        }
        function.assert_correctly_rounded(&inputs);
    }
}

#[test]
fn edges_and_random_inputs_are_correctly_rounded() {
    let edges =
        EDGES.into_iter().flat_map(|x| [x.next_down(), x, x.next_up()]).flat_map(|x| [x, -x]);
    let inputs: Vec<f32> = edges.chain(random_inputs(300)).collect();
    FUNCTIONS.iter().for_each(|function| function.assert_correctly_rounded(&inputs));
}

#[test]
fn every_simd_level_gives_the_same_bits() {
    for function in &FUNCTIONS {
        let mut inputs = random_inputs(10_001);
        inputs.splice(250..250, function.hardest.map(f32::from_bits));
        let expected = function.results(&inputs);
        for level in SimdLevel::available() {
            level.select().unwrap();
            assert!(function.results(&inputs) == expected, "{} on {level:?}", function.name);
        }
    }
}

#[test]
fn zeros_infinities_and_poles_follow_ieee_754() {
    use std::f32::consts::FRAC_PI_2;
    const INF: f32 = f32::INFINITY;
    const NAN: f32 = f32::from_bits(0x7FC0_0000);
    let table = [
        ("exp", [0.0, 1.0, 1.0, INF]),
        ("exp_m1", [-1.0, -0.0, 0.0, INF]),
        ("tanh", [-1.0, -0.0, 0.0, 1.0]),
        ("ln", [NAN, -INF, -INF, INF]),
        ("ln_1p", [NAN, -0.0, 0.0, INF]),
        ("erf", [-1.0, -0.0, 0.0, 1.0]),
        ("erfc", [2.0, 1.0, 1.0, 0.0]),
        ("sin", [NAN, -0.0, 0.0, NAN]),
        ("cos", [NAN, 1.0, 1.0, NAN]),
        ("atan", [-FRAC_PI_2, -0.0, 0.0, FRAC_PI_2]),
    ];
    for (function, (name, expected)) in FUNCTIONS.iter().zip(table) {
        assert_eq!(function.results(&[-INF, -0.0, 0.0, INF]), expected.map(f32::to_bits), "{name}");
    }
    assert_eq!(binary32::ln(1.0).to_bits(), 0);
    assert_eq!(binary32::ln(-1.0).to_bits(), NAN.to_bits());
    assert_eq!(binary32::ln_1p(-1.0), -INF);
    assert_eq!(binary32::exp(f32::MAX), INF);
}

#[test]
fn a_nan_is_quieted_and_keeps_its_payload() {
    for function in &FUNCTIONS {
        let nans = [0x7F80_0001, 0xFFC1_2345].map(f32::from_bits);
        assert_eq!(function.results(&nans), [0x7FC0_0001, 0xFFC1_2345], "{}", function.name);
    }
}

#[test]
fn the_end_of_the_longer_slice_is_ignored() {
    let mut outputs = [7.0; 3];
    binary32::exp_slice(&[0.0; 2], &mut outputs);
    assert_eq!(outputs, [1.0, 1.0, 7.0]);
    binary32::sin_slice(&[0.0; 300], &mut outputs);
    assert_eq!(outputs, [0.0; 3]);
}

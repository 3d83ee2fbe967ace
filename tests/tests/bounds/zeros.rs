//! Products leave out rows and terms that are all zeros, and that changes no result.

use ndarray::{Array2, Axis, s};
use ulpine::prelude::*;
use ulpine::{Bounded, Scalar};
use ulpine_tests::audit::{Audit, assert_confirmed};
use ulpine_tests::formula::{Any, Formula};

/// In f32, a smaller product is not searched for zeros.
const SIDE: usize = 96;

type Square = Tensor![{ SIDE }, { SIDE }];

/// The factors are computed, so they are balls and not stored floats.
fn product(a: Any, b: Any) -> Any {
    let [a, b]: [Square; 2] = [a, b].map(|x| (x + x).reshape_dyn());
    a.matmul(b).reshape_dyn()
}

/// Only every third row of the left one is not zero, and only every fourth term.
fn factors(seed: u64) -> [Array2<f32>; 2] {
    let mut rng = Rng::new(seed);
    let mut drawn = |is_live: fn(usize, usize) -> bool| {
        let element = |(row, col)| if is_live(row, col) { rng.normal(1.0) } else { 0.0 };
        Array2::from_shape_fn((SIDE, SIDE), element)
    };
    [drawn(|row, col| row % 3 == 1 && col % 4 == 2), drawn(|row, _| row % 4 == 2)]
}

fn bound<S: Scalar>([a, b]: &[Array2<f32>; 2]) -> Bounded {
    Formula::new(product).bound::<S>(Bound::Tight, &(Approx::new(a), Approx::new(b)))
}

#[test]
fn the_bounds_hold_in_f64_balls_and_in_longer_ones() {
    let [a, b] = factors(0);
    let (formula, input) = (Formula::new(product), (Approx::new(&a), Approx::new(&b)));
    let (exact, context) = (formula.exact(&input), formula.context(&input).unwrap());
    for found in [bound::<f32>(&[a.clone(), b.clone()]), bound::<f64>(&[a, b])] {
        Audit::default().tensor(&found, &exact).unwrap();
        assert!(found.bounds().index_axis(Axis(0), 0).iter().all(|&bound| bound == 0.0));
    }
    assert_confirmed(|method| context.bounds::<f32>(method).unwrap().report().clone());
}

#[test]
fn the_values_keep_their_bits_even_in_the_sign_of_an_underflow() {
    // These products underflow to zeros of either sign. `IEEE32Exec` leaves nothing out.
    for (scale, shift) in [(1.0, 0), (1e-30, 0), (1e-30, 3)] {
        let [a, b] = factors(1).map(|x| x * scale);
        // With the shift, the last term is not a zero.
        let order = Vec::from_iter((0..SIDE).map(|term| (term + shift) % SIDE));
        let factors = [a.select(Axis(1), &order), b.select(Axis(0), &order)];
        let bits = |found: Bounded| found.values().mapv(f64::to_bits);
        assert_eq!(bits(bound::<f32>(&factors)), bits(bound::<IEEE32Exec>(&factors)));
    }
}

#[test]
fn a_zero_does_not_hide_a_factor_that_is_not_finite() {
    let [a, mut b] = factors(2);
    b[[0, 5]] = f32::NAN;
    let stored = Formula::new(|a, b| {
        let [a, b]: [Square; 2] = [(a + a).reshape_dyn(), b.reshape_dyn()];
        a.matmul(b).reshape_dyn()
    });
    let nothing = (Approx::new(&Array2::<f32>::zeros((SIDE, SIDE))), Approx::new(&b));
    for found in [bound::<f32>(&[a, b]), stored.bound::<f32>(Bound::Tight, &nothing)] {
        assert!(found.values().slice(s![.., 5]).iter().all(|value| value.is_nan()));
        assert!(found.bounds().slice(s![.., 5]).iter().all(|bound| bound.is_infinite()));
    }
}

use std::collections::BTreeSet;

use ulpine::ndarray::{Array2, ArrayD};
use ulpine::prelude::*;
use ulpine::profile::{Direction, MultiplyAdd, Order, Profile, Underflow};
use ulpine::{Leaf, Scalar, Stepped};

use crate::models::{Mixed, random};

fn all<T>(step: Stepped<Mixed, ArrayD<T>>) -> Vec<f64>
where
    T: Scalar,
    ArrayD<T>: Leaf<Optional = Option<ArrayD<T>>>,
{
    let tensors = step.grad.iter().chain(step.updated.iter()).filter_map(|(_, x)| x.as_ref());
    tensors.chain([&step.output]).chain(step.state.values()).flatten().map(T::to_f64).collect()
}

#[test]
fn the_ulpine_profile_gives_the_bits_of_f32() {
    let model = Mixed::seeded(1);
    let expected = all(model.step().runtime::<f32>().unwrap());
    for seed in 0..2 {
        assert_eq!(all(model.step().simulate(&Profile::ulpine(), seed).unwrap()), expected);
    }
}

#[test]
fn each_profile_errs_by_about_its_precision() {
    let model = Mixed::seeded(2);
    let gradient = |step: Stepped<Mixed, ArrayD<f64>>| step.grad.tokens.weight.clone().unwrap();
    let largest = |x: ArrayD<f64>| x.iter().fold(0.0, |most: f64, x| x.abs().max(most));
    let reference = gradient(model.step().runtime().unwrap());
    for profile in Profile::shipped().into_iter().skip(1) {
        let unit = largest(reference.clone()) / 2_f64.powi(profile.operands.precision() as i32);
        let mut distinct = BTreeSet::new();
        for seed in 0..7 {
            let simulated = gradient(model.step().simulate(&profile, seed).unwrap());
            distinct.insert(simulated.iter().map(|x| x.to_bits()).collect::<Vec<_>>());
            let units = largest(simulated - &reference) / unit;
            assert!((0.1..200.0).contains(&units), "{}, seed {seed}: {units}", profile.name);
        }
        assert!(distinct.len() == 7 || profile.storage.precision() < 24, "{}", profile.name);
    }
}

#[derive(Model, Init)]
struct Dot {
    layer: LinearNoBias<40, 3>,
}

#[forward]
impl Dot {
    fn forward(&self, x: Tensor![Batch; 40]) -> Tensor![Batch; 3] {
        self.layer.forward(x)
    }
}

#[test]
fn a_product_follows_the_profile_term_by_term() {
    let (model, x) = (Dot::seeded(0), random((2, 40), 1.0, 0));
    let weight = model.params().layer.weight.values::<f32>();
    let check = |profile: Profile, step: fn(f32, f32, f32) -> f32| {
        let by_hand = Array2::from_shape_fn((2, 3), |(row, col)| {
            f64::from((0..40).fold(0.0, |sum, k| step(sum, x[[row, k]], weight[[col, k]])))
        });
        let simulated = model.context(&x).unwrap().simulate(&profile, 0).unwrap().output;
        assert_eq!(simulated, by_hand.into_dyn());
    };
    let chain = Profile { order: Order::LeftToRight, ..Profile::ulpine() };
    check(Profile { multiply_add: MultiplyAdd::Separate, ..chain.clone() }, |s, a, b| s + a * b);
    check(Profile { accumulation: Direction::TowardZero, ..chain.clone() }, |s, a, b| {
        let exact = f64::from(s) + f64::from(a) * f64::from(b);
        f64::from_bits(exact.to_bits() >> 29 << 29) as f32
    });
    let (operands, operand_rounding) = (Profile::tf32().operands, Direction::TowardZero);
    check(Profile { operands, operand_rounding, ..chain }, |s, a, b| {
        let [a, b] = [a, b].map(|x| f32::from_bits(x.to_bits() >> 13 << 13));
        a.mul_add(b, s)
    });
}

#[test]
fn subnormal_inputs_vanish_only_where_the_profile_flushes() {
    let (model, x) = (Dot::seeded(0), random((2, 40), 1e-39, 0));
    for (underflow, vanishes) in [(Underflow::Flush, true), (Underflow::Gradual, false)] {
        let profile = Profile { underflow, ..Profile::any_order() };
        let output = model.context(&x).unwrap().simulate(&profile, 0).unwrap().output;
        assert_eq!(output.iter().all(|&y| y == 0.0), vanishes);
    }
}

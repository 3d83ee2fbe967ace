//! The gradients of pools, where a backend adds what every window sends to an element in one chain.

use ndarray::ArrayD;
use ulpine::certificate::{InputBox, Ranged};
use ulpine::prelude::*;
use ulpine::profile::{Algorithms, Profile};
use ulpine_tests::formula::{Any, Formula};

use crate::{Function, U, floats, used};

fn as_line(a: Any) -> Tensor![1, 1, 9] {
    a.reshape_dyn()
}

fn as_image(a: Any) -> Tensor![1, 1, 7, 7] {
    a.reshape_dyn()
}

const LARGEST: Function = |a, _| MaxPool2d::<4, 1>.forward(as_image(a)).reshape_dyn();

/// A pool, the length of its input, and its count of windows. The centre is in all of them.
const POOLS: [(Function, usize, usize); 3] = [
    (|a, _| MaxPool1d::<5, 1>.forward(as_line(a)).reshape_dyn(), 9, 5),
    (LARGEST, 49, 16),
    (|a, _| (AvgPool2d::<4, 1>.forward(as_image(a)) * 16.0).reshape_dyn(), 49, 16),
];

/// Runs `then` on the backward pass at a central peak. The cotangent is 1, and then `small`s.
fn at_a_peak<T>(
    (pool, length): (Function, usize),
    small: f32,
    then: impl FnOnce(ulpine::Backward<Formula>) -> T,
) -> T {
    let peak = Vec::from_iter((0..length).map(|at| f32::from(at == length / 2)));
    let (formula, input) = (Formula::new(pool), (floats(&peak), floats(&[0.0])));
    let mut cotangent = formula.predict::<f32>(&input).unwrap().mapv(|_| small);
    *cotangent.first_mut().unwrap() = 1.0;
    let context = formula.context(&input).unwrap();
    let mut seeds = context.seeds();
    seeds.output = Some(Approx::new(&cotangent));
    then(context.backward(&seeds).unwrap())
}

fn gradient(pool: (Function, usize), small: f32, inputs: InputBox, profile: &Profile) -> Ranged {
    at_a_peak(pool, small, |backward| {
        let ranges = backward.ranges(&inputs.cells(1), profile).unwrap();
        ranges.results().find(|(key, _)| *key == "grad/input/a").unwrap().1.clone()
    })
}

fn centre(all: ArrayD<f64>) -> f64 {
    *all.iter().nth(all.len() / 2).unwrap()
}

#[test]
fn every_window_after_the_first_may_be_lost() {
    let profiles =
        [(Profile::any_order(), 1), (Profile::f16(), 1 << 13), (Profile::bf16(), 1 << 16)];
    for (profile, coarser) in profiles {
        let small = U * coarser as f32 * 127.0 / 128.0;
        for (pool, length, windows) in POOLS {
            let lost = f64::from(small) * (windows - 1) as f64;
            let ranged = gradient((pool, length), small, InputBox::new(), &profile);
            let share = lost / centre(ranged.errors());
            assert!((0.5..=1.0).contains(&share), "{share} for {windows} under {}", profile.name);
            assert!(centre(ranged.lows()) <= 1.0);
        }
    }
}

#[test]
fn the_windows_of_a_maximum_that_a_box_leaves_open_are_one_sum_too() {
    let small = U * 127.0 / 128.0;
    let share = |whole_windows| {
        let algorithms = Algorithms { whole_windows, ..Profile::any_order().algorithms };
        let profile = Profile { algorithms, ..Profile::any_order() };
        let ranged =
            gradient((LARGEST, 49), small, InputBox::new().range("a", 0.0..=1.0), &profile);
        15.0 * f64::from(small) / centre(ranged.errors())
    };
    assert!((0.9..=1.0).contains(&share(true)) && share(false) > 2.0);
}

#[test]
fn a_maximum_that_rounding_may_move_takes_all_its_windows_with_it() {
    let rounded: Function = |a, b| LARGEST(a * 0.3, b);
    let inputs = InputBox::new().range("a", 0.0..=1.0);
    let ranged = gradient((rounded, 49), 1.0, inputs, &Profile::any_order());
    assert!(centre(ranged.errors()) >= 16.0 * 0.3 && centre(ranged.lows()) <= 0.0);
}

#[test]
fn windows_that_do_not_overlap_store_no_sums() {
    let apart: Function = |a, _| MaxPool2d::<2>.forward(as_image(a)).reshape_dyn();
    let [stored, in_f32] = [Profile::bf16(), Profile::bf16_f32_sums()].map(|profile| {
        gradient((apart, 49), 0.3, InputBox::new().range("a", 0.0..=1.0), &profile).errors()
    });
    assert_eq!(stored, in_f32);
}

#[test]
fn simulations_of_a_max_pool_stall_and_stay_in_range() {
    let (profile, small) = (Profile::bf16(), 127.0 / 32_768.0);
    let ranged = gradient((LARGEST, 49), small, InputBox::new(), &profile);
    let [in_f32, stored] = [0, 3].map(|seed| {
        let run = |backward: ulpine::Backward<Formula>| {
            backward.simulate(&profile, seed).unwrap().grad.input.a.clone().unwrap()
        };
        centre(at_a_peak((LARGEST, 49), small, run))
    });
    assert!(centre(ranged.lows()) <= stored && stored < in_f32, "{stored} and {in_f32}");
}

#[test]
fn no_simulation_of_pools_that_share_their_input_leaves_its_range() -> ulpine::Result<()> {
    let formula = Formula::new(|a, b| {
        let (x, pool) = (as_image(a * 0.7), MaxPool2d::<3, 1, 1>);
        (pool.forward(pool.forward(x) + x) * as_image(b) + pool.forward(x)).reshape_dyn()
    });
    let mut rng = Rng::new(0);
    for profile in [Profile::any_order(), Profile::f16(), Profile::bf16()] {
        let mut normal = || floats(&Vec::from_iter((0..49).map(|_| rng.normal(1.0))));
        let backward = formula.backward(&(normal(), normal()));
        let exact = backward.exact()?.grad.input.a.clone().unwrap();
        let ranges = backward.ranges(&InputBox::new().cells(1), &profile)?;
        for seed in 0..16 {
            let computed =
                Vec::from_iter(backward.simulate(&profile, seed)?.grad.input.a.clone().unwrap());
            used(ranges.grad.input.a.as_ref().unwrap(), &computed, &exact, &profile.name);
        }
    }
    Ok(())
}

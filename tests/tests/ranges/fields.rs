//! What each field of a profile does to a bound, and profiles as data.

use ndarray::Array2;
use ulpine::prelude::*;
use ulpine::profile::{
    Accuracy, Algorithms, Direction, Format, Function, MultiplyAdd, Order, Profile, Underflow,
};
use ulpine::{Result, Status};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::Formula;

use crate::floats;

#[derive(Model, Init)]
struct Block {
    first: Linear<48, 32>,
    norm: LayerNorm<32>,
}

#[forward]
impl Block {
    fn forward(&self, x: Tensor![Batch; 48]) -> Tensor![Batch; 32] {
        self.norm.forward((self.first.forward(x) / 3.0).sigmoid()).softmax()
    }
}

fn input() -> Array2<f32> {
    Array2::from_shape_fn((2, 48), |(row, col)| (row + 7 * col) as f32 % 11.3 - 5.0)
}

fn bound(profile: &Profile) -> f64 {
    let model = Block::seeded(0);
    model.context(&input()).unwrap().bounds_under::<f64>(profile).unwrap().output.error()
}

#[test]
fn each_field_that_allows_more_raises_the_bound() {
    fn stating(profile: &mut Profile, function: Function) {
        profile.accuracy.insert(function, Accuracy { ulps: 100.0, absolute: 1e-7 });
    }
    type Change = (&'static str, fn(&mut Profile));
    let changes: &[Change] = &[
        ("left to right", |own| own.order = Order::LeftToRight),
        ("separate", |own| own.multiply_add = MultiplyAdd::Separate),
        ("any order", |own| own.order = Order::Any),
        ("reciprocal", |own| own.algorithms.reciprocal = true),
        ("online softmax", |own| own.algorithms.online_softmax = true),
        ("Welford", |own| own.algorithms.welford = true),
        ("folded scales", |own| own.algorithms.folded_scales = true),
        ("exp", |own| stating(own, Function::Exp)),
        ("sigmoid", |own| stating(own, Function::Sigmoid)),
        ("softmax", |own| stating(own, Function::Softmax)),
        ("normalisation", |own| stating(own, Function::Normalisation)),
        ("truncated sums", |own| own.accumulation = Direction::TowardZero),
        ("TF32", |own| own.operands = Format::TF32),
        ("truncated operands", |own| own.operand_rounding = Direction::TowardZero),
        ("f16 storage", |own| own.storage = Format::F16),
        ("stored parts", |own| own.stored_parts = Profile::f16().stored_parts),
        ("f16 sums", |own| own.accumulator = Format::F16),
    ];
    let (mut profile, mut last) = (Profile::ulpine(), bound(&Profile::ulpine()));
    for (name, change) in changes {
        change(&mut profile);
        let before = std::mem::replace(&mut last, bound(&profile));
        assert!(last > before, "{name}: {last} after {before}");
    }
}

#[test]
fn flushing_matters_only_near_the_subnormals() -> Result<()> {
    let flushing = Profile { underflow: Underflow::Flush, ..Profile::ulpine() };
    assert!((bound(&flushing) / bound(&Profile::ulpine()) - 1.0).abs() < 1e-4);
    let (formula, input) = (Formula::new(|a, b| a * a * b), (floats(&[1e-20]), floats(&[1e38])));
    let error = |profile| Ok(formula.context(&input)?.bounds_under::<f32>(profile)?.output.error());
    let (flushed, gradual): (Result<f64>, Result<f64>) =
        (error(&flushing), error(&Profile::ulpine()));
    assert!(flushed? > 0.0099 && gradual? < 1e-6);
    Ok(())
}

#[test]
fn a_running_bound_names_its_profile_and_what_it_cannot_bound() -> Result<()> {
    let (formula, input) =
        (Formula::new(|a, b| a * b), (floats(&[300.0, 1.0]), floats(&[300.0, 1.0])));
    let bounds = formula.context(&input)?.bounds_under::<f32>(&Profile::f16())?;
    assert_eq!(bounds.output.status(), Status::Unbounded);
    assert_eq!(bounds.output.bounds()[1], 0.0);
    assert_mentions(&bounds, &["profile `f16`", "overflow in multiplication", "fields.rs"]);
    Ok(())
}

#[test]
fn a_profile_is_json_and_a_wrong_one_is_refused() {
    for profile in Profile::shipped() {
        let text = serde_json::to_string(&profile).unwrap();
        assert_eq!(
            serde_json::from_str::<Profile>(&text).unwrap(),
            Profile::named(&profile.name).unwrap()
        );
        assert!(profile.exclusions().iter().any(|words| words.contains("Winograd")));
    }
    assert_mentions(Profile::named("fast").unwrap_err(), &["\"fast\"", "any-order"]);
    let accuracy = [(Function::Tanh, Accuracy { ulps: f64::NAN, absolute: 0.0 })].into();
    let windows = Algorithms { whole_windows: true, ..Algorithms::default() };
    let scales = Algorithms { late_scales: true, ..Algorithms::default() };
    let wrong = [
        (Profile { accuracy, ..Profile::ulpine() }, "tanh"),
        (Profile { order: Order::LeftToRight, ..Profile::any_order() }, "folded_scales"),
        (
            Profile { stored_parts: Profile::f16().stored_parts, ..Profile::ulpine() },
            "stored_parts",
        ),
        (Profile { algorithms: windows, ..Profile::ulpine() }, "whole_windows"),
        (Profile { algorithms: scales, ..Profile::ulpine() }, "late_scales"),
        (Profile { accumulator: Format::F16, ..Profile::ulpine() }, "accumulator"),
    ];
    let model = Block::seeded(0);
    for (profile, cause) in wrong {
        assert_mentions(
            model.context(&input()).unwrap().bounds_under::<f32>(&profile).unwrap_err(),
            &[cause],
        );
    }
}

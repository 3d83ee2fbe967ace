//! Estimates, which are no bounds, and the root mean square of the errors, which is one.

use ulpine::formats::{BF16, Mixed};
use ulpine::ndarray::array;
use ulpine::prelude::*;
use ulpine::{Budget, Measure, Quantity, Report, Status};

use crate::Deep;

fn step<S: ulpine::Scalar>(bound: Bound, steps: usize) -> ulpine::Result<Report> {
    let batches = vec![Deep::<8>::batch(4, 0); steps];
    let mut optimizer = Optimizer::new(Sgd::default())?;
    let step =
        Deep::<8>::new(3).bound_steps::<S>(bound, &batches, cross_entropy, &mut optimizer)?;
    Ok(step.report().clone())
}

#[test]
fn an_estimate_is_near_the_true_error_and_fails_every_budget() {
    for step in [step::<f32>, step::<Mixed<BF16>>] {
        let [tight, estimate] = [Bound::Tight, Bound::Estimate].map(|own| step(own, 1).unwrap());
        let budget =
            Budget { keys: "*".into(), exempt: vec![], measure: Measure::Error, limit: 1e9 };
        for ((key, own), (_, true_error)) in estimate.keyed().zip(tight.keyed()) {
            assert_eq!((own.status(), own.error_lower()), (Status::Estimate, 0.0));
            assert_eq!(own.values(), true_error.values());
            assert!((own.error() / true_error.error() - 1.0).abs() < 0.011, "{key}");
            assert!(budget.assess(key, own).unwrap().is_over);
        }
        assert!(estimate.to_string().starts_with("estimates, not bounds"));
        let failure = estimate.check("", &[(Quantity::Grad, 1e9)]).unwrap_err();
        assert!(failure.to_string().contains("an estimate cannot show"));
    }
}

#[derive(Model)]
struct Lossy;

#[forward]
impl Lossy {
    fn forward(&self, x: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
        (x + 1.0) - 1.0
    }
}

#[test]
fn an_estimate_misses_what_f64_loses_too() {
    let context = Lossy.context(&array![[1e-20_f32]]).unwrap();
    let error = |bound| context.bounds::<f32>(bound).unwrap().output.error();
    assert!(error(Bound::Estimate) < 1e-300 && error(Bound::Tight) > 0.99e-20);
}

#[test]
fn an_estimate_is_refused_where_it_would_say_nothing() {
    let declared = Approx::new(&array![[1.0_f32]]).with_error(0.1).unwrap();
    let refusals = [
        (step::<f64>(Bound::Estimate, 1).err(), "f64 or finer"),
        (step::<f32>(Bound::Estimate, 2).err(), "one step"),
        (Lossy.context(&declared).unwrap().bounds::<f32>(Bound::Estimate).err(), "declared"),
    ];
    for (refusal, cause) in refusals {
        assert!(refusal.unwrap().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn the_root_mean_square_is_bounded_closely() {
    let x = ulpine::ndarray::Array2::from_shape_fn((37, 1), |(row, _)| 0.1_f32.powi(row as i32));
    let bounded = Lossy.context(&x).unwrap().bounds::<f32>(Bound::Tight).unwrap().output.clone();
    let square = |x: f64| Real::from_f64(x) * Real::from_f64(x);
    let mean = |all: Vec<f64>| {
        all.into_iter().fold(Real::default(), |sum, x| sum + square(x)) / Real::from_f64(37.0)
    };
    let errors = bounded.values().iter().zip(&x).map(|(&y, &x)| y - f64::from(x)).collect();
    let (of_errors, of_bounds) = (mean(errors), mean(bounded.bounds().into_iter().collect()));
    assert!(square(bounded.rms_error()).compare(&of_bounds).unwrap().is_ge());
    assert!((1.0..1.001).contains(&(bounded.rms_error() / of_errors.to_f64().sqrt())));
}

//! Starting values, and the results that the manual promises at the edges.

use ndarray::{Array1, array};
use ulpine::Result;
use ulpine::prelude::*;
use ulpine_tests::BOUNDS;
use ulpine_tests::formula::{Any, Formula, only, vector};

use crate::{Norms, as_row};

const MASK: f64 = f64::NEG_INFINITY;

#[test]
fn an_embedding_starts_standard_normal() {
    let values = Embedding::<200, 100>::seeded(1).weight.values::<f64>();
    let moment = |power| values.mapv(|x| x.powi(power)).mean().unwrap();
    // Each limit is four standard errors.
    assert!(moment(1).abs() < 0.03 && (moment(2) - 1.0).abs() < 0.04);
    assert!(moment(3).abs() < 0.11 && (moment(4) - 3.0).abs() < 0.28);
}

#[test]
fn normal_numbers_are_the_same_on_every_machine() {
    let mut rng = Rng::new(0);
    assert_eq!(
        [1.0, 1.0, 0.5].map(|deviation| rng.normal(deviation)),
        [-0.48845345, -0.6884848, 0.74990124]
    );
}

#[test]
fn a_layer_without_a_bias_starts_with_the_weights_of_one_with() {
    let (with, without) = (Linear::<3, 2>::seeded(5), LinearNoBias::<3, 2>::seeded(5));
    assert_eq!(with.weight.values::<f32>(), without.weight.values::<f32>());
}

#[test]
fn each_normalisation_uses_its_own_epsilon() -> Result<()> {
    let norms = Norms { layer: LayerNorm::new(3.0), rms: RmsNorm::new(14.0) };
    let (layer, rms) = norms.predict::<f32>(&array![2.0, 0.0, 2.0, 0.0])?;
    assert_eq!((layer, rms), (array![0.5, -0.5, 0.5, -0.5], array![0.5, 0.0, 0.5, 0.0]));
    Ok(())
}

#[test]
fn a_masked_entry_is_exactly_zero_and_a_masked_row_spoils_only_itself() {
    let softmax = Formula::new(|x, _| as_row::<2>(x).softmax().reshape_dyn());
    for method in BOUNDS {
        let output = softmax.bound::<f32>(method, &only(&[0.5, MASK, MASK, MASK]));
        assert_eq!(output.values().as_slice().unwrap()[..2], [1.0, 0.0]);
        let bounds = Vec::from_iter(output.bounds());
        assert_eq!(bounds, [0.0, 0.0, f64::INFINITY, f64::INFINITY]);
    }
}

#[test]
fn an_ignored_label_need_not_be_a_class_and_ignoring_all_gives_zero() -> Result<()> {
    let options = CrossEntropy { label_smoothing: 0.1, ignore_index: Some(-100) };
    let logits = Formula::new(|x, _| x);
    let bound = |x: &[f64], labels: Array1<i64>| {
        let loss = |x: Any, labels| options.loss(as_row::<2>(x), labels);
        logits.context(&only(x))?.loss(loss, &labels)?.bounds::<f32>(Bound::Tight)
    };
    let x = [0.5, 2.0, -1.0, 3.0];
    assert_eq!(bound(&x, array![1, -100])?.loss.values(), bound(&x[..2], array![1])?.loss.values());
    let none = bound(&x, array![-100, -100])?;
    for result in [&none.loss, &none.grad.input.a] {
        assert_eq!((result.magnitude(), result.error()), (0.0, 0.0));
    }
    Ok(())
}

#[test]
fn a_nan_is_not_clamped_away() {
    let clamped = Formula::new(|x, _| x.clamp(0.0, 1.0)).predict::<f32>(&only(&[f64::NAN]));
    assert!(clamped.unwrap()[0].is_nan());
}

#[test]
fn atan2_is_accurate_on_the_axes_at_the_origin_and_at_any_scale() {
    let sizes = [0.0, 1e-44, 1e-20, 0.7, 1.0, 3e38].map(|x: f32| f64::from(x));
    // Adding 0 makes −0 into +0, since the reals have only one.
    let all: Vec<f64> = sizes.iter().flat_map(|&x| [x, -x + 0.0]).collect();
    let (y, x): (Vec<f64>, Vec<f64>) =
        all.iter().flat_map(|&y| all.iter().map(move |&x| (y, x))).unzip();
    for method in BOUNDS {
        let found = Formula::new(|y, x| y.atan2(x)).bound::<f32>(method, &(vector(&y), vector(&x)));
        for (i, &angle) in found.values().iter().enumerate() {
            let expected = y[i].atan2(x[i]);
            assert!(
                (angle - expected).abs() <= 2e-7 * expected.abs() + 2e-45,
                "({}, {})",
                x[i],
                y[i]
            );
        }
        assert!(found.error() < 1e-6, "{}", found.error());
    }
}

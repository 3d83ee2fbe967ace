//! Relative accuracy in f32 far from 0, and what the naive forms lose there.

use ndarray::{ArrayD, array};
use ulpine::prelude::*;
use ulpine_tests::audit::distance;
use ulpine_tests::formula::{Formula, only, vector};

use crate::{Function, as_row, binary_choice};

const UNIT: f64 = f32::EPSILON as f64 / 2.0;

/// The worst error of any element relative to that element, in unit roundoffs.
fn roundoffs(computed: &ArrayD<f32>, exact: &ArrayD<Real>) -> f64 {
    let each =
        computed.iter().zip(exact).map(|(&x, exact)| distance(x.into(), exact) / exact.abs());
    each.map(|error| error.to_f64().abs() / UNIT).max_by(f64::total_cmp).unwrap()
}

/// Those of the value and of the gradient by the first operand.
fn errors(function: Function, input: &(Approx, Approx)) -> [f64; 2] {
    let formula = Formula::new(function);
    let backward = formula.backward(input);
    let (computed, exact) = (backward.runtime::<f32>().unwrap(), backward.exact().unwrap());
    let (slope, exact_slope) = (computed.grad.input.a.as_ref(), exact.grad.input.a.as_ref());
    [roundoffs(&computed.output, &exact.output), roundoffs(slope.unwrap(), exact_slope.unwrap())]
}

#[track_caller]
fn assert_within(limit: f64, function: Function, input: &(Approx, Approx)) {
    let errors = errors(function, input);
    assert!(errors.iter().all(|&error| error < limit), "{errors:?}");
}

/// `sizes` with both signs.
fn around(sizes: &[f64]) -> (Approx, Approx) {
    only(&Vec::from_iter(sizes.iter().flat_map(|&x| [x, -x])))
}

#[test]
fn the_logistic_family_stays_within_a_few_roundings() {
    let input = around(&[2_f64.powi(-30), 0.5, 3.0, 9.25, 18.0, 40.0, 80.0]);
    assert_within(6.0, |x, _| x.sigmoid(), &input);
    assert_within(6.0, |x, _| x.softplus(), &input);
    assert_within(8.0, |x, _| x.silu(), &input);
    assert_within(6.0, |x, _| (x * 0.5).tanh(), &input);
}

/// A rounded argument costs as many roundings as the exponent that it feeds is large.
#[test]
fn gelu_loses_only_what_rounding_its_argument_costs() {
    for x in [2_f64.powi(-30), 0.25, 2.0, 3.5, 5.25, 7.0, 9.0] {
        assert_within(8.0 + 2.0 * x * x, |x, _| x.gelu(), &around(&[x]));
        assert_within(
            8.0 + 3.0 * (1.6 * x + 0.072 * x.powi(3)),
            |x, _| x.gelu_tanh(),
            &around(&[x]),
        );
    }
}

#[test]
fn binary_cross_entropy_is_accurate_when_confidently_right_or_wrong() {
    let loss: Function = |z, t| binary_cross_entropy_with_logits(z, t).reshape_dyn();
    for (z, t) in [18.0, -18.0, 80.0, -80.0].into_iter().flat_map(|z| [(z, 0.0), (z, 1.0)]) {
        assert_within(6.0, loss, &(vector(&[z]), vector(&[t])));
    }
}

#[test]
fn a_confident_softmax_and_its_logarithm_are_accurate() {
    for gap in [3.0, 9.0, 18.0, 60.0] {
        // The second operand weighs the classes, and the first class has the peak.
        for weights in [[1.0, 0.0, 0.0], [3.0, 2_f64.powi(-100), -(2_f64.powi(-101))]] {
            let input = (vector(&[gap, 0.0, -1.0]), vector(&weights));
            let weighed: [Function; 2] = [
                |x, w| (w * as_row::<3>(x).softmax()).sum().reshape_dyn(),
                |x, w| (w * as_row::<3>(x).log_softmax()).sum().reshape_dyn(),
            ];
            weighed.into_iter().for_each(|function| assert_within(8.0, function, &input));
        }
    }
}

#[test]
fn cross_entropy_is_accurate_when_confidently_right_or_wrong() -> ulpine::Result<()> {
    let logits = Formula::new(|x, _| x);
    for gap in [0.0, 9.0, 18.0, 80.0, -9.0, -80.0] {
        let backward = logits.context(&only(&[gap, 0.0]))?.loss(binary_choice, &array![0])?;
        let (computed, exact) = (backward.runtime::<f32>()?, backward.exact()?);
        let slopes = (&computed.grad.input.a, &exact.grad.input.a);
        for (computed, exact) in [(&computed.loss, &exact.loss), slopes] {
            assert!(roundoffs(computed.as_ref().unwrap(), exact.as_ref().unwrap()) < 6.0, "{gap}");
        }
    }
    Ok(())
}

#[test]
fn the_naive_forms_lose_most_of_their_digits() {
    let lost = 0.05 / UNIT;
    let value = |function, x| errors(function, &only(&[x]))[0];
    assert!(value(|x, _| x * 0.5 * (1.0 + (x / Constant::from(2.0).sqrt()).erf()), -5.25) > lost);
    assert!(value(|x, _| x * 0.5 * (1.0 + (0.8 * (x + 0.045 * x * x * x)).tanh()), -6.0) > lost);
    assert!(value(|x, _| (1.0 + x.exp()).ln(), -18.0) > lost);
    assert!(value(|x, _| x.sigmoid() * (1.0 - x.sigmoid()), 18.0) > lost);
    assert!(value(|x, _| x.sigmoid().ln(), 18.0) > lost);
    assert!(
        errors(|x, _| as_row::<2>(x).softmax().ln().reshape_dyn(), &only(&[18.0, 0.0]))[0] > lost
    );
}

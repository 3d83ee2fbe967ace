//! The division by a deviation that layer, RMS and batch norms share.

use std::ops::Range;

use super::refuse;
use super::softmax::sum_like;
use crate::graph::primitive::operands;
use crate::graph::{Composite, Elementwise, Role, Var};

/// Values over their deviation, with the statistics that gave it.
pub(super) struct Normalised {
    pub y: Var,
    pub mean: Var,
    pub variance: Var,
    pub deviation: Var,
}

/// (x − mean) / √(variance + `epsilon`). `average` takes a mean over the right axes.
#[track_caller]
pub(super) fn about_mean(x: Var, average: impl Fn(Var) -> Var, epsilon: Var) -> Normalised {
    // Two passes: the mean of the squares minus the square of the mean would cancel.
    let mean = average(x).playing(Role::Mean, &[x]);
    let centred = x - mean;
    let variance = average(centred.apply(Elementwise::Square));
    let variance = variance.playing(Role::Variance, &[x]);
    let deviation = (variance + epsilon).apply(Elementwise::Sqrt);

    let y = (centred / deviation).playing(Role::Normalised, &[x, deviation, epsilon, mean]);
    Normalised { y, mean, variance, deviation }
}

/// (x − mean) / √(variance + `epsilon`) over `axes`.
#[track_caller]
pub(crate) fn standardize(x: Var, axes: Range<usize>, epsilon: Var) -> Var {
    static STANDARDIZE: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [_, y, deviation] = operands(saved);
        vec![Some(gradient(g, [y, deviation], |x| mean_like(deviation, x)))]
    });
    let Normalised { y, deviation, .. } = about_mean(x, |x| x.mean(axes.clone()), epsilon);
    y.composite(&STANDARDIZE, &[x, y, deviation])
}

/// x / √(mean(x²) + `epsilon`) over `axes`.
#[track_caller]
pub(crate) fn rescale(x: Var, axes: Range<usize>, epsilon: Var) -> Var {
    static RESCALE: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [_, y, size] = operands(saved);
        vec![Some((g - y * mean_like(size, g * y)) / size)]
    });
    let deviation = (x.apply(Elementwise::Square).mean(axes) + epsilon).apply(Elementwise::Sqrt);
    let y = (x / deviation).playing(Role::Normalised, &[x, deviation, epsilon]);
    y.composite(&RESCALE, &[x, y, deviation])
}

/// (x − mean) · weight / √(variance + `epsilon`), by statistics that are given.
#[track_caller]
pub(crate) fn by_running_statistics(
    x: Var,
    [mean, variance]: [Var; 2],
    weight: Var,
    epsilon: Var,
) -> Var {
    let scale = weight / (variance + epsilon).apply(Elementwise::Sqrt);
    (x - mean) * scale.playing(Role::RunningScale, &[])
}

/// The gradient of x, given the cotangent `g` of y and how to `average` over a row.
pub(super) fn gradient(g: Var, [y, deviation]: [Var; 2], average: impl Fn(Var) -> Var) -> Var {
    let mean = average(g);
    let centred = g - mean;
    (centred - y * average(centred * y).playing(Role::Projection, &[mean, y])) / deviation
}

/// The constant ε, if it is valid. Otherwise the recording fails.
#[track_caller]
pub(super) fn checked_epsilon(epsilon: f64) -> Var {
    if (0.0..f64::INFINITY).contains(&epsilon) {
        return Var::constant(epsilon);
    }
    refuse("`epsilon`", epsilon, "finite and at least 0")
}

/// The mean of `x` over the axes along which `reduced` has length 1.
fn mean_like(reduced: Var, x: Var) -> Var {
    let len = |x: Var| x.dims().iter().product::<usize>();
    sum_like(reduced, x) / (len(x) / len(reduced)) as f64
}

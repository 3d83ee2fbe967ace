//! What the built-ins know of themselves: where they are smooth, and where their values lie.

use ndarray::array;
use ulpine::Result;
use ulpine::prelude::*;
use ulpine_tests::BOUNDS;
use ulpine_tests::audit::{Audit, gradients_by_key};
use ulpine_tests::formula::{Any, Formula, vector};

use crate::{Function, Norms, as_row, binary_choice};

/// A name, a function, and two operands at which its expansion has a comparison to decide.
type Smooth = (&'static str, Function, [f64; 2]);

const SMOOTH: &[Smooth] = &[
    ("sigmoid", |x, _| x.sigmoid(), [0.0; 2]),
    ("silu", |x, _| x.silu(), [0.0; 2]),
    ("softplus", |x, _| x.softplus(), [0.0; 2]),
    ("tanh", |x, _| x.tanh(), [0.0; 2]),
    ("gelu", |x, _| x.gelu(), [0.0; 2]),
    ("gelu_tanh", |x, _| x.gelu_tanh(), [0.0; 2]),
    ("bce", |z, t| binary_cross_entropy_with_logits(z, t).reshape_dyn(), [0.0; 2]),
    ("huber at 0", |x, t| huber(x, t, 1.0).reshape_dyn(), [1.0, 0.0]),
    ("huber at delta", |x, t| huber(x, t, 1.0).reshape_dyn(), [2.0, -1.0]),
    ("softmax at a tie", |x, w| w * as_row::<2>(x).softmax(), [1.0; 2]),
    ("log_softmax at a tie", weighed_log_softmax, [1.0; 2]),
    ("log_softmax at a power of 1/2", weighed_log_softmax, [0.0, -0.693_145_751_953_125]),
    ("log_softmax at a total of 1.25", weighed_log_softmax, [0.0, -1.386_291_503_906_25]),
];

fn weighed_log_softmax(x: Any, weights: Any) -> Any {
    weights * as_row::<2>(x).log_softmax()
}

fn within(x: [f64; 2], error: f64) -> Result<(Approx, Approx)> {
    Ok((vector(&x).with_error(error)?, vector(&[1.0, 0.0])))
}

/// Bounds `function` for all operands within `error` of `x`, and returns the larger of the errors
/// of its value and gradient, after checking both at the corners.
fn audited(&(name, function, x): &Smooth, error: f64, method: Bound) -> Result<f64> {
    let formula = Formula::new(function);
    let bounds = formula.bound_gradients::<f32>(method, &within(x, error)?);
    assert_eq!(bounds.report().kinks(), [], "{name}");
    for signs in [[1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]] {
        let corner = within([0, 1].map(|i| x[i] + signs[i] * error), 0.0)?;
        let exact = gradients_by_key(formula.backward(&corner).exact()?);
        Audit::default().report(bounds.report(), &exact, name);
    }
    Ok(bounds.output.error().max(bounds.grad.input.a.error()))
}

#[test]
fn a_smooth_function_has_no_kink_and_keeps_a_narrow_ball_narrow() -> Result<()> {
    let error = 2_f64.powi(-12);
    for (smooth, method) in SMOOTH.iter().flat_map(|smooth| BOUNDS.map(|method| (smooth, method))) {
        let growth = audited(smooth, error, method)? / error;
        assert!(growth < 16.0, "{}: {growth}", smooth.0);
    }
    Ok(())
}

#[test]
fn a_wide_ball_stays_finite() -> Result<()> {
    for (smooth, method) in SMOOTH.iter().flat_map(|smooth| BOUNDS.map(|method| (smooth, method))) {
        assert!(audited(smooth, 1024.0, method)?.is_finite(), "{}", smooth.0);
    }
    Ok(())
}

#[test]
fn so_does_one_through_a_normalisation_or_a_cross_entropy() -> Result<()> {
    let (norms, logits) = (Norms::seeded(0), Formula::new(|x, _| x));
    let context = norms.context(&vector(&[1.0; 4]).with_error(1024.0)?)?;
    let both = |(a, b): (Tensor![4], Tensor![4]), weights: Tensor![4]| ((a + b) * weights).sum();
    let normalised = context.loss(both, &array![1.0, 2.0, 3.0, 4.0])?;
    let classified = logits.context(&within([0.0; 2], 1024.0)?)?.loss(binary_choice, &array![1])?;
    for method in BOUNDS {
        let (a, b) = (normalised.bounds::<f32>(method)?, classified.bounds::<f32>(method)?);
        let mut tensors = a.report().tensors().chain(b.report().tensors());
        assert!(tensors.all(|(_, tensor)| tensor.error().is_finite()), "{a}{b}");
    }
    Ok(())
}

#[test]
fn a_clamp_keeps_its_limits_for_what_follows() -> Result<()> {
    let guarded = Formula::new(|x, _| x.clamp(0.25, 2.0).ln() + x.clamp(0.25, 2.0).exp());
    assert!(guarded.bound::<f32>(Bound::Running, &within([1.0; 2], 1024.0)?).error() < 20.0);
    Ok(())
}

#[test]
fn a_real_kink_is_reported() -> Result<()> {
    let kinked: [(Function, _, _); 3] = [
        (|x, _| x.leaky_relu(0.25), [0.0, 1.0], array![0.25, 1.0].into_dyn()),
        (|x, _| x.clamp(-1.0, 2.0), [2.0, 1.5], array![0.0, 1.0].into_dyn()),
        (|x, t| l1(x, t).reshape_dyn(), [1.0, 1.0], array![0.0, 0.5].into_dyn()),
    ];
    for (function, x, slopes) in kinked {
        let bounds = Formula::new(function).bound_gradients::<f32>(Bound::Tight, &within(x, 0.0)?);
        assert_eq!(bounds.grad.input.a.values(), slopes);
        assert_eq!(Vec::from_iter(bounds.report().kinks().iter().map(|kink| kink.hit)), [1]);
    }
    Ok(())
}

//! Known numerical faults, each under its `id` in `fixtures/numerics.json`.

use ndarray::{Array2, ShapeBuilder, array};
use ulpine::prelude::*;
use ulpine::{Fault, Pass, Result, Status};
use ulpine_tests::case::Case;
use ulpine_tests::formula::{Any, Formula, Trainable, dot, only, vector};
use ulpine_tests::{BOUNDS, assert_mentions};

fn normalise(x: Any, epsilon: Any) -> Any {
    let centred = x - x.mean();
    centred / (epsilon + centred.square().mean()).sqrt()
}

fn sigmoid(x: Any) -> Any {
    1.0 / (1.0 + (-x).exp())
}

/// The mean of `values` under the softmax of each row of `scores`.
fn attention<const N: usize>(scores: Tensor![Batch; N], values: Any) -> Any {
    let powers = scores.exp();
    let weighted: Tensor![Batch; N] = (values * powers).reshape_dyn();
    (weighted.sum_along::<1>() / powers.sum_along::<1>()).reshape_dyn()
}

fn adam(case: &Case) -> Result<Optimizer<AdamW>> {
    let (rate, epsilon) = (case.input("lr")[0], case.input("eps")[0]);
    Optimizer::new(AdamW { rate, epsilon, weight_decay: 0.0, ..AdamW::default() })
}

#[test]
fn ln_one_pass() {
    let case = Case::new("ln_one_pass");
    let input = case.pair("x", "eps");
    let one_pass = Formula::new(|x, epsilon| {
        (x - x.mean()) / (epsilon + (x.square().mean() - x.mean().square())).sqrt()
    });
    let cancelled = one_pass.bound::<f32>(Bound::Tight, &input);
    case.assert_covers("/exact", &cancelled);
    assert!(cancelled.error_lower() > 0.5, "{cancelled:?}");
    assert_eq!(one_pass.bound::<f32>(Bound::Running, &input).status(), Status::Unbounded);
    for method in BOUNDS {
        let two_pass = Formula::new(normalise).bound::<f32>(method, &input);
        case.assert_covers("/exact", &two_pass);
        assert!(two_pass.error() < 1e-6);
    }
}

#[test]
fn ln_square_overflow() {
    let case = Case::new("ln_square_overflow");
    let [tight, running] =
        BOUNDS.map(|method| Formula::new(normalise).bound::<f32>(method, &case.pair("x", "eps")));
    case.assert_covers("/exact", &tight);
    assert!(tight.magnitude() == 0.0 && tight.error_lower() > 1.5);
    assert_mentions(running.cause().unwrap(), &["overflow in square"]);
}

#[test]
fn cross_entropy_confident() -> Result<()> {
    let (case, logits) = (Case::new("cross_entropy_confident"), Formula::new(|x, _| x));
    let loss = |x: Any, labels| cross_entropy::<(Batch, Size<2>)>(x.reshape_dyn(), labels);
    let backward = logits.context(&only(&case.input("x")))?.loss(loss, &array![0])?;
    for method in BOUNDS {
        let bounds = backward.bounds::<f32>(method)?;
        case.assert_covers("/exact/value", &bounds.loss);
        case.assert_covers("/exact/grad", &bounds.grad.input.a);
        assert!(bounds.loss.relative_error().max(bounds.grad.input.a.relative_error()) < 1e-6);

        let textbook = Formula::new(|x, label| (x - label).exp().sum().ln().reshape_dyn());
        let lost = textbook.bound::<f32>(method, &case.pair("x", "x/0"));
        case.assert_covers("/exact/value", &lost);
        assert!(lost.error() < 1e-7 && lost.relative_error() >= 1.0);
    }
    Ok(())
}

#[test]
fn bce_hidden_clamp() {
    let (case, loss) = (Case::new("bce_hidden_clamp"), Formula::new(|z, _| -sigmoid(z).ln()));
    for method in BOUNDS {
        let bounds = loss.bound_gradients::<f32>(method, &only(&case.input("z")));
        case.assert_covers("/exact/value", &bounds.output);
        case.assert_covers("/exact/grad", &bounds.grad.input.a);
        assert!(bounds.grad.input.a.error() < 1e-5);
    }
}

#[test]
fn bce_kinks_cancel() {
    let case = Case::new("bce_kinks_cancel");
    let loss = Formula::new(|z, y| z.relu() - z * y + (1.0 + (-z.maximum(-z)).exp()).ln());
    for method in BOUNDS {
        let bounds = loss.bound_gradients::<f32>(method, &case.pair("z", "y"));
        case.assert_covers("/exact/value", &bounds.output);
        assert_eq!(Vec::from_iter(bounds.report().kinks().iter().map(|kink| kink.hit)), [1, 1]);
    }
}

#[test]
fn softplus_overflow() {
    let input = only(&Case::new("softplus_overflow").input("x"));
    for method in BOUNDS {
        let softplus = Formula::new(|x, _| (1.0 + x.exp()).ln());
        let bounds = softplus.bound_gradients::<f32>(method, &input);
        for poisoned in [&bounds.output, &bounds.grad.input.a] {
            assert_mentions(poisoned.cause().unwrap(), &["overflow in exp", "forward pass"]);
        }
    }
}

#[test]
fn sigmoid_grad() {
    let case = Case::new("sigmoid_grad");
    let input = only(&case.input("x"));
    for method in BOUNDS {
        let rebuilt =
            Formula::new(|x, _| sigmoid(x) * (1.0 - sigmoid(x))).bound::<f32>(method, &input);
        case.assert_covers("/exact", &rebuilt);
        assert!(rebuilt.bounds()[1] > 1.5e-8 && rebuilt.bounds()[2] < 1e-14);
        let derived = Formula::new(|x, _| sigmoid(x)).bound_gradients::<f32>(method, &input);
        case.assert_covers("/exact", &derived.grad.input.a);
    }
}

#[test]
fn norm_grad_at_zero() {
    let input = only(&Case::new("norm_grad_at_zero").input("x"));
    let squared_norm = Formula::new(|x, _| x.square().sum().sqrt().square().reshape_dyn());
    for method in BOUNDS {
        let bounds = squared_norm.bound_gradients::<f32>(method, &input);
        let cause = bounds.grad.input.a.cause().unwrap();
        assert_eq!(bounds.output.error(), 0.0);
        assert_eq!(
            (cause.fault, cause.place.as_ref().unwrap().pass),
            (Fault::DivisionByZero, Pass::Backward)
        );
    }
}

#[test]
fn attention_masked_row() {
    let case = Case::new("attention_masked_row");
    let mask = Approx::new(&ndarray::arr2(&[[f32::NEG_INFINITY; 2], [0.0; 2]]));
    let attend = Formula::new(|x, mask| {
        attention::<2>((mask + x * x.reshape_dyn::<Tensor![2, 1]>()).reshape_dyn(), x)
    });
    for method in BOUNDS {
        let output = attend.bound::<f32>(method, &(vector(&case.input("x")), mask.clone()));
        case.assert_covers("/exact", &output);
        assert!(output.bounds()[1] < 1e-6);
    }
}

#[test]
fn adam_noise_log_softmax() -> Result<()> {
    let case = Case::new("adam_noise_log_softmax");
    let model = Trainable::new([0.0; 3], |x, _| x - x.exp().sum().ln());
    for method in BOUNDS {
        let step = model.clone().train(method, (&[0.0], 1), &mut adam(&case)?)?;
        case.assert_covers("/exact/grad", &step.grad.p);
        case.assert_covers("/exact/step_over_lr", &step.updated.p);
    }
    Ok(())
}

#[test]
fn adam_noise_key_bias() -> Result<()> {
    let case = Case::new("adam_noise_key_bias");
    let mut model = KeyBias { b: Param::filled(case.input("b")[0] as f32) };
    let [q, k, v] = ["q", "k", "v"].map(|name| vector(&case.input(name)));
    let batch = ((q, k, v), vector(&[0.0]));
    let step = model.bound_step::<f32>(&batch, |y: Any, _: Any| y.sum(), &mut adam(&case)?)?;
    case.assert_covers("/exact/grad", &step.grad.b);
    // The exact step is 0, so all of the computed one is error.
    assert!((1.0..1.01).contains(&step.updated.b.error_relative_to_step().unwrap()), "{step}");
    Ok(())
}

#[derive(Model)]
struct KeyBias {
    b: Param![1],
}

#[forward]
impl KeyBias {
    fn forward(&self, q: Any, k: Any, v: Any) -> Any {
        let scores = (k + self.b.tensor()) * q.reshape_dyn::<Tensor![3, 1]>();
        attention::<3>(scores.reshape_dyn(), v)
    }
}

#[test]
fn adam_bias_correction() {
    let case = Case::new("adam_bias_correction");
    let stored = Formula::new(|beta, _| 1.0 - beta.square());
    let written = Formula::new(|zero, _| zero + (1.0 - Constant::from(0.999).powi(2)));
    for method in BOUNDS {
        let cancelled = stored.bound::<f32>(method, &only(&case.input("beta")));
        let rounded_once = written.bound::<f32>(method, &only(&[0.0]));
        case.assert_covers("/exact/beta_as_f32/1", &cancelled);
        case.assert_covers("/exact/beta_as_decimal_0_999/1", &rounded_once);
        assert!(cancelled.relative_error() > 5e-6 && rounded_once.relative_error() < 6e-8);
    }
}

#[test]
fn weight_decay_lost() -> Result<()> {
    let case = Case::new("weight_decay_lost");
    let (rate, weight_decay) = (case.input("lr")[0], case.input("wd")[0]);
    let mut optimizer = Optimizer::new(AdamW { rate, weight_decay, ..AdamW::default() })?;
    let mut model = Trainable::new([case.input("p")[0] as f32], |p, zero| p * zero);
    let run = model.train(Bound::Tight, (&[0.0], 1000), &mut optimizer)?;
    case.assert_covers("/exact", &run.updated.p);
    assert_eq!(run.updated.p.status(), Status::Tight);
    assert_eq!(run.updated.p.error_relative_to_step(), Some(f64::INFINITY));
    Ok(())
}

#[test]
fn long_sum_stalls() {
    let case = Case::new("long_sum_stalls");
    let input = (vector(&[case.input("first"), vec![1.0; 64]].concat()), vector(&[1.0; 65]));
    for method in BOUNDS {
        let chain = Formula::new(dot).bound::<f32>(method, &input);
        let tree = Formula::new(|x, _| x.sum().reshape_dyn()).bound::<f32>(method, &input);
        case.assert_covers("/exact", &chain);
        case.assert_covers("/exact", &tree);
        assert!((64.0..66.0).contains(&chain.error()) && tree.error() < 3.0);
    }
}

#[test]
fn batch_size_dependence() -> Result<()> {
    let case = Case::new("batch_size_dependence");
    let weight = Param::new(&Array2::from_shape_fn((64, 4), |(_, k)| case.input("w")[k]))?;
    let layer = Linear::<4, 64> { weight, bias: Param::filled(0.0) };
    for rows in [1, 2, 16] {
        let output =
            Dense { layer: layer.clone() }.bound_output::<f32>(&Array2::<f32>::ones((rows, 4)))?;
        case.assert_covers("/exact", &output);
        assert_eq!(output.magnitude(), 0.0);
    }
    Ok(())
}

#[derive(Model)]
struct Dense<const IN: usize, const OUT: usize> {
    layer: Linear<IN, OUT>,
}

#[forward]
impl<const IN: usize, const OUT: usize> Dense<IN, OUT> {
    fn forward(&self, x: Tensor![Batch; IN]) -> Tensor![Batch; OUT] {
        self.layer.forward(x)
    }
}

#[test]
fn npy_fortran_order() -> Result<()> {
    let case = Case::new("npy_fortran_order");
    let weight =
        Array2::from_shape_fn((2, 2).f(), |(row, col)| case.input(&format!("W/{row}"))[col]);
    let layer = Linear::<2, 2> { weight: Param::new(&weight)?, bias: Param::filled(0.0) };
    let output = Dense { layer }
        .bound_output::<f32>(&Array2::from_shape_vec((1, 2), case.input("x")).unwrap())?;
    case.assert_covers("/exact", &output);
    assert_eq!(output.error(), 0.0);
    Ok(())
}

#[test]
fn max_ties() {
    let x = Case::new("max_ties").input("x");
    for method in BOUNDS {
        let input = (vector(&x[..2]), vector(&x[2..]));
        let bounds = Formula::new(|a, b| a.maximum(b)).bound_gradients::<f32>(method, &input);
        assert_eq!(bounds.grad.input.a.values(), array![1.0, 0.5].into_dyn());
        assert_eq!(bounds.grad.input.b.values(), array![0.0, 0.5].into_dyn());
        assert_eq!(bounds.report().kinks()[0].hit, 1);
    }
}

#[test]
fn relu_sign_flip() {
    let case = Case::new("relu_sign_flip");
    let (x, unit) = (case.input("x"), Formula::new(|ab, c| (c + ab.sum()).relu()));
    for method in BOUNDS {
        let bounds = unit.bound_gradients::<f32>(method, &(vector(&x[..2]), vector(&x[2..])));
        case.assert_covers("/exact/value", &bounds.output);
        case.assert_covers("/exact/grad", &bounds.grad.input.a);
        assert_eq!(bounds.grad.input.a.magnitude(), 0.0);
        assert_eq!(bounds.report().kinks().len(), usize::from(method == Bound::Running));
    }
}

#[test]
fn flush_to_zero() {
    let case = Case::new("flush_to_zero");
    let (x, product) = (case.input("x"), Formula::new(|a, c| a.square() * c));
    for method in BOUNDS {
        let output = product.bound::<f32>(method, &(vector(&x[..1]), vector(&x[2..])));
        case.assert_covers("/exact", &output);
        assert_eq!(output.error(), 0.0);
    }
}

#[test]
fn tied_weights() -> Result<()> {
    let case = Case::new("tied_weights");
    let mut model = Trainable::new([case.input("w")[0] as f32], |w, x| w * (w * x));
    let mut optimizer = Optimizer::new(Sgd { rate: 0.25, weight_decay: 0.0 })?;
    let step = model.train(Bound::Tight, (&[1.0], 1), &mut optimizer)?;
    case.assert_covers("/exact", &step.grad.p);
    assert_eq!((step.grad.p.error(), model.p.values::<f32>()[0]), (0.0, 1.0));
    Ok(())
}

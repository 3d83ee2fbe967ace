//! The fast path against the audit mode, on models that are large enough for its tiles, vectors and
//! slices, and too large for `Real`.

use ndarray::{Array, Array1, ShapeBuilder};
use ulpine::prelude::*;
use ulpine::{Error, Limits, Report, Scalar};
use ulpine_tests::audit::assert_confirmed;

fn normal<S: ShapeBuilder>(shape: S, seed: u64) -> Array<f32, S::Dim> {
    let mut rng = Rng::new(seed);
    Array::from_shape_simple_fn(shape, || rng.normal(1.0))
}

#[derive(Model, Init)]
struct Deep {
    layers: [Linear<33, 33>; 3],
    norm: LayerNorm<33>,
}

#[forward]
impl Deep {
    fn forward(&self, x: Tensor![Batch; 33]) -> Tensor![Batch; 33] {
        self.layers.iter().fold(x, |x, layer| self.norm.forward(x + layer.forward(x).gelu()))
    }
}

fn step<S: Scalar>(method: Bound) -> ulpine::Result<Report> {
    let (model, labels) = (Deep::seeded(0), Array1::from_iter(0..19_i64));
    let backward = model.context(&normal((19, 33), 1))?.loss(cross_entropy, &labels)?;
    let step = backward.descend(&Optimizer::new(AdamW::default())?)?;
    Ok(step.bounds::<S>(method)?.report().clone())
}

#[test]
fn a_step_in_f32_is_confirmed() {
    assert_confirmed(|method| step::<f32>(method).unwrap());
}

#[test]
fn a_step_in_f64_is_confirmed_in_longer_balls() {
    assert_confirmed(|method| step::<f64>(method).unwrap());
}

#[derive(Model, Init)]
struct Convolution {
    convolution: Conv2d<2, 5, 3>,
}

#[forward]
impl Convolution {
    fn forward(&self, x: Tensor![Batch; 2, 12, 12]) -> Tensor![Batch; 5, 5, 5] {
        MaxPool2d::<2>.forward(self.convolution.forward(x).tanh())
    }
}

#[test]
fn windows_and_their_gradients_are_confirmed() {
    let (model, x, y) =
        (Convolution::seeded(0), normal((3, 2, 12, 12), 1), normal((3, 5, 5, 5), 2));
    let backward = model.context(&x).unwrap().loss(mse, &y).unwrap();
    assert_confirmed(|method| backward.bounds::<f32>(method).unwrap().report().clone());
}

#[test]
fn an_audit_says_what_it_is_and_keeps_to_the_memory_limit() {
    assert!(step::<f32>(Bound::Audit).unwrap().to_string().starts_with("audit bounds"));
    let limits = Limits { memory: 1 << 16, ..Limits::default() };
    assert!(matches!(limits.apply(|| step::<f32>(Bound::Audit)), Err(Error::Memory { .. })));
}

use ulpine::ndarray::{Array2, array};
use ulpine::prelude::*;
use ulpine::{Looseness, Result, Status};
use ulpine_examples::fashion_mnist;

use crate::{assert_all_tight, assert_brackets};

#[derive(Model, Init, Clone)]
pub struct NormalisedCnn {
    conv1: Conv2d<1, 8, 3, 1, 1>,
    norm1: BatchNorm<8>,
    conv2: Conv2d<8, 8, 3, 1, 1>,
    norm2: BatchNorm<8>,
    out: Linear<392, 10>,
}

#[forward]
impl NormalisedCnn {
    fn forward(&self, images: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        let x = images.reshape::<Tensor![Batch; 1, 28, 28]>();
        let x = MaxPool2d::<2>.forward(self.norm1.forward(self.conv1.forward(x)).relu());
        let x = MaxPool2d::<2>.forward(self.norm2.forward(self.conv2.forward(x)).relu());
        self.out.forward(x.flatten())
    }
}

#[test]
fn batch_norm_before_max_pooling_is_tight_on_fashion_mnist() -> Result<()> {
    let (training, _) = fashion_mnist::load();
    let batch = fashion_mnist::batches(&training, 32, 0).next().unwrap();
    let mut optimizer = Optimizer::new(Sgd::default())?;
    let step = NormalisedCnn::seeded(0).bound_step::<f32>(&batch, cross_entropy, &mut optimizer)?;
    assert_all_tight(step.report());
    let kinks = step.report().kinks();
    assert!(kinks.iter().map(|kink| kink.hit).sum::<usize>() > 1000, "{step}");
    assert!(kinks.iter().all(|kink| kink.undecided == 0), "{step}");
    Ok(())
}

/// The larger of two irrational values, each made in one of two ways.
#[derive(Model)]
struct Larger {
    #[model(skip)]
    disguised: bool,
}

#[forward]
impl Larger {
    fn forward(&self, a: Tensor![Batch; 1], b: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
        a.exp().maximum(if self.disguised { (b * 0.5).exp().square() } else { b.exp() })
    }
}

fn gradient_of_a(
    model: &Larger,
    a: Approx,
    b: Approx,
) -> Result<ulpine::Bounds<ulpine::Gradients<Larger, ulpine::Bounded>>> {
    let context = model.context(&(a, b))?;
    let mut seeds = context.seeds();
    seeds.output = Some(Approx::new(&array![[1.0_f32]]));
    context.backward(&seeds)?.bounds::<f32>(Bound::Tight)
}

fn one() -> Approx {
    Approx::new(&array![[1.0_f32]])
}

fn filled(value: Real) -> ulpine::ndarray::ArrayD<Real> {
    Array2::from_elem((1, 1), value).into_dyn()
}

#[test]
fn the_same_operation_on_equal_values_is_a_tie() -> Result<()> {
    let found = gradient_of_a(&Larger { disguised: false }, one(), one())?;
    assert_all_tight(found.report());
    assert_brackets(&found.grad.input.a, &filled(Real::from(1).exp() / Real::from(2)));
    assert_eq!(found.report().precision(), 53);
    assert_eq!((found.report().kinks()[0].hit, found.report().kinks()[0].undecided), (1, 0));
    Ok(())
}

#[test]
fn identical_balls_alone_are_no_tie() -> Result<()> {
    // Both round to the same f64 ball, but a is the larger.
    let near_one = |gap: f64| Approx::new(&filled(Real::from(1) + Real::from_f64(gap)));
    let found =
        gradient_of_a(&Larger { disguised: false }, near_one(1.000001e-30), near_one(1e-30))?;
    assert_brackets(
        &found.grad.input.a,
        &filled((Real::from(1) + Real::from_f64(1.000001e-30)).exp()),
    );
    assert!(found.grad.input.a.error_lower() > 1.3, "{found}");

    let declared = || one().with_error(1e-9);
    let found = gradient_of_a(&Larger { disguised: false }, declared()?, declared()?)?;
    assert!(found.grad.input.a.error() > 1.3, "{found}");
    Ok(())
}

#[test]
fn a_tie_that_only_algebra_shows_is_bounded_on_both_branches() -> Result<()> {
    let found = gradient_of_a(&Larger { disguised: true }, one(), one())?;
    assert_eq!(found.grad.input.a.status(), Status::Loose);
    assert_brackets(&found.grad.input.a, &filled(Real::from(1).exp() / Real::from(2)));
    assert_eq!(found.report().looseness(), Some(Looseness::NoGain));
    assert!((256..=512).contains(&found.report().precision()));
    Ok(())
}

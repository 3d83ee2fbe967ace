//! Cancellation, underflow and branches are reported if they reach a result.

use ndarray::Array2;
use ulpine::FindingKind::*;
use ulpine::formats::Flushing;
use ulpine::prelude::*;
use ulpine::{Pass, Result};
use ulpine_tests::assert_mentions;
use ulpine_tests::case::Case;
use ulpine_tests::formula::dot;

use crate::{Function, alarms, backward, forward, the};

#[test]
fn a_cancellation_counts_only_if_it_reaches_a_result() -> Result<()> {
    let x = [1e-6, 2e-6, 0.5];
    let findings = forward::<f32>(|x, _| ((x + 1.0) - 1.0) / x, &x, &[0.0])?.findings()?;
    let found = the(&findings, Cancellation);
    assert_eq!((&*found.operation, found.count, found.is_alarming), ("subtraction", 2, true));
    assert_eq!(found.affects, ["output/prediction"]);
    assert!(forward::<f32>(|x, _| ((x + 1.0) - 1.0) + 1.0, &x, &[0.0])?.findings()?.is_empty());
    // An exact difference loses nothing, however small it is.
    assert!(forward::<f32>(|a, b| a - b, &[1.0 + 2_f64.powi(-23)], &[1.0])?.findings()?.is_empty());
    Ok(())
}

#[test]
fn a_cancellation_is_found_inside_a_product_and_in_f64() -> Result<()> {
    let weights = Case::new("batch_size_dependence").input("w");
    let findings = forward::<f32>(dot, &weights, &[1.0; 4])?.findings()?;
    assert_mentions(the(&findings, Cancellation), &["matrix product", "leave 2.00e0, and left 0"]);
    let findings = forward::<f64>(|x, _| (x + 1.0) - 1.0, &[1e-12], &[0.0])?.findings()?;
    assert_eq!(alarms(&findings), [Cancellation]);
    Ok(())
}

#[test]
fn an_underflow_counts_only_if_it_reaches_a_result() -> Result<()> {
    let x = Case::new("flush_to_zero").input("x");
    let product: Function = |a, c| a.square() * c;
    let findings = forward::<Flushing<f32>>(product, &x[..1], &x[2..])?.findings()?;
    assert_eq!((alarms(&findings), &*findings[0].operation), (vec![Underflow], "square"));
    assert!(forward::<f32>(product, &x[..1], &x[2..])?.findings()?.is_empty());

    let tiny = [2_f64.powi(-80), 2_f64.powi(-90)];
    let findings = forward::<f32>(|x, _| x.square().sqrt(), &tiny, &[0.0])?.findings()?;
    assert_eq!(the(&findings, Underflow).count, 2);
    assert!(forward::<f32>(|x, b| x.square() + b, &tiny, &[1.0])?.findings()?.is_empty());
    Ok(())
}

#[test]
fn a_maximum_that_picks_another_operand_is_named() -> Result<()> {
    let (a, b) = ([2_f64.powi(-30), 1.0], [1.0, 1.0]);
    let findings = backward::<f32>(|a, b| (a + b).maximum(b), &a, &b).findings()?;
    let flip = the(&findings, Branch);
    assert_eq!((&*flip.operation, flip.count, &flip.element), ("maximum", 1, &Some(vec![0])));
    // A smooth function has no branch to get wrong, whatever it is built from.
    let smooth = backward::<f32>(|a, b| (a + b - b).sigmoid(), &a, &b).findings()?;
    assert!(smooth.is_empty(), "{smooth}");
    Ok(())
}

#[test]
fn a_gradient_that_points_the_wrong_way_is_alarming() -> Result<()> {
    // The gradient at `a` is (b + 1) − 1 − kb, whose first two terms give 0.
    let function: Function = |a, b| a * ((b + 1.0) - 1.0 - b * 0.75);
    let findings = backward::<f32>(function, &[1.0], &[2_f64.powi(-30)]).findings()?;
    assert_mentions(the(&findings, NoiseGradient), &["`input/a`", "at most 2.33e-10"]);
    assert!(alarms(&findings).contains(&NoiseGradient));

    let function: Function = |a, b| a * ((b + 1.0) - 1.0 - b * 0.25);
    let findings = backward::<f32>(function, &[1.0; 2], &[2_f64.powi(-30), 0.0]).findings()?;
    let wrong = the(&findings, WrongSign);
    assert!(wrong.count == 1 && wrong.is_certain && wrong.is_alarming, "{wrong}");
    Ok(())
}

/// Normalises with the variance as the mean square less the squared mean.
#[derive(Model, Init)]
struct OnePass {
    out: Linear<16, 16>,
}

#[forward]
impl OnePass {
    fn forward(&self, x: Tensor![Batch; 16]) -> Tensor![Batch; 16] {
        let mean_of =
            |x: Tensor![Batch; 16]| (x.sum_along::<1>() / 16.0).reshape::<Tensor![Batch; 1]>();
        let mean = mean_of(x);
        let variance = mean_of(x.square()) - mean.square();
        self.out.forward((x - mean) / (variance + 1e-5).sqrt())
    }
}

#[derive(Model, Init)]
pub struct Planted {
    norm: OnePass,
    layers: [Linear<16, 16>; 4],
}

#[forward]
impl Planted {
    fn forward(&self, x: Tensor![Batch; 16]) -> Tensor![Batch; 16] {
        self.layers.iter().fold(self.norm.forward(x), |x, layer| x + layer.forward(x).tanh())
    }
}

/// A step on inputs of mean 1,000 and deviation 1.
pub fn planted(seed: u64) -> Result<Step<Planted>> {
    let mut rng = Rng::new(seed);
    let x = Array2::from_shape_simple_fn((8, 16), || 1000.0 + rng.normal(1.0));
    let batch = (x, ndarray::array![0, 3, 5, 7, 9, 11, 13, 15]);
    let mut optimizer = Optimizer::new(AdamW::default())?;
    Planted::seeded(seed).bound_step::<f32>(&batch, cross_entropy, &mut optimizer)
}

#[test]
fn a_cancellation_is_named_where_it_is_and_not_in_the_layers_after_it() -> Result<()> {
    for seed in 0..4 {
        let step = planted(seed)?;
        let findings = step.report().findings()?;
        assert_eq!(alarms(&findings), [Cancellation], "{findings}");
        let place = findings[0].place.as_ref().unwrap();
        assert_eq!((&*place.layer, place.pass, findings[0].count), ("norm", Pass::Forward, 8));
        for key in ["output/prediction", "grad/layers.3.weight"] {
            assert!(findings[0].affects.contains(&key.into()), "{findings}");
        }
    }
    Ok(())
}

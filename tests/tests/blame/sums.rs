//! An element's shares add up to its error.

use ndarray::{ArrayD, Dimension};
use ulpine::formats::{BF16, F16, Mixed};
use ulpine::prelude::*;
use ulpine::{Feed, Forward, Report, Result, Scalar, Tensors};
use ulpine_tests::audit::step_by_key;
use ulpine_tests::draw::{Draw, Side};
use ulpine_tests::network::{Instruction, LOSSES, Network, random_example, random_optimizer};
use ulpine_tests::operations::OPERATIONS;

use crate::models::{Cnn, Mlp, Transformer, normal};
use crate::{assert_close, explained};

/// Checks the worst element of each result. Its error is as large as its tight bound says, and has
/// the sign that a step in f64 shows.
fn check<S: Scalar, M: Forward + Init + Clone, T: Tensors, B: Feed<M::Input>, L: Feed<T>>(
    batch: fn(u64) -> (B, L),
    loss: impl Fn(M::Output, T) -> Tensor<()> + Copy,
) -> Result<()> {
    let (mut model, mut optimizer) = (M::seeded(0), Optimizer::new(AdamW::default())?);
    for seed in 0..3 {
        model.step::<f32>(&batch(seed), loss, &mut optimizer)?;
    }
    let finer = model.clone().bound_step::<f64>(&batch(3), loss, &mut optimizer.clone())?;
    let step = model.bound_step::<S>(&batch(3), loss, &mut optimizer)?;
    for (key, tensor) in step.report().tensors() {
        let blame = step.blame(key)?;
        let error = blame.computed - finer.report().get(key).unwrap().values()[&blame.index[..]];
        assert!((error.abs() - tensor.error()).abs() <= 0.02 * tensor.error() + 1e-15, "{blame}");
        assert!((explained(&blame) - error).abs() <= 0.001 * error.abs() + 1e-15, "{blame}");
    }
    Ok(())
}

#[test]
fn in_an_mlp() -> Result<()> {
    check::<f32, Mlp, _, _, _>(Mlp::batch, cross_entropy)?;
    check::<BF16, Mlp, _, _, _>(Mlp::batch, cross_entropy)
}

#[test]
fn in_a_cnn_with_batch_normalisation() -> Result<()> {
    check::<f32, Cnn, _, _, _>(Cnn::batch, cross_entropy)?;
    check::<Mixed<BF16>, Cnn, _, _, _>(Cnn::batch, cross_entropy)
}

#[test]
fn in_a_transformer() -> Result<()> {
    check::<f32, Transformer, _, _, _>(Transformer::batch, cross_entropy)?;
    check::<Mixed<F16>, Transformer, _, _, _>(Transformer::batch, cross_entropy)
}

/// Checks every element of a result against its `exact` value.
fn check_against(report: &Report, key: &str, exact: &ArrayD<Real>, name: &str) -> Result<usize> {
    let mut checked = 0;
    for (index, exact) in exact.indexed_iter() {
        let blame = report.blame_element(key, index.slice())?;
        if blame.bound.is_finite() {
            let error = (Real::from_f64(blame.computed) - exact.clone()).to_f64();
            let largest = blame.shares.first().map_or(0.0, |share| share.effect.abs());
            let slack = 1e-4 * error.abs().max(largest) + 1e-30;
            assert!((explained(&blame) - error).abs() <= slack, "{name}: {error:e}\n{blame}");
            assert!(blame.unexplained.abs() <= slack, "{name}\n{blame}");
            checked += usize::from(error != 0.0);
        }
    }
    Ok(checked)
}

#[test]
fn through_every_operation_and_its_derivative_against_the_reals() -> Result<()> {
    let mut checked = 0;
    for (seed, &operation) in (0..).zip(OPERATIONS) {
        let mut rng = Rng::new(seed);
        let network = Network {
            weight: Param::uniform(1.0, &mut rng),
            row: Param::uniform(1.0, &mut rng),
            scale: Param::uniform(1.0, &mut rng),
            layer: Init::init(&mut rng),
            program: vec![Instruction { operation, other: 0 }],
        };
        let context = network.context(&normal((2, 3), seed))?;
        let backward = context.loss(mse, &normal((2, 3), 100 + seed))?;
        let descent = backward.descend(&Optimizer::new(AdamW::default())?)?;
        let exact = step_by_key(descent.exact()?);
        let reports = [
            descent.bounds::<f64>(Bound::Tight)?,
            descent.bounds::<f32>(Bound::Running)?,
            descent.bounds::<FP32>(Bound::Tight)?,
            descent.bounds::<BF16>(Bound::Tight)?,
        ];
        for bounds in reports {
            for key in ["output/prediction", "grad/row", "updated/row"] {
                checked += check_against(bounds.report(), key, &exact[key], operation.0)?;
            }
        }
    }
    assert!(checked > 1500, "{checked}");
    Ok(())
}

#[test]
fn in_random_programs_on_awkward_values() -> Result<()> {
    let mut pinned = 0;
    for seed in 0..150 {
        let mut draw = Draw::new(seed, Side::Stored);
        let mut network = Network::random(&mut draw, OPERATIONS, 4);
        let (batch, loss) = (random_example(&mut draw, 2), draw.pick(LOSSES).1);
        let mut optimizer = random_optimizer(&mut draw, &network);
        let step = network.bound_step::<f32>(&batch, loss, &mut optimizer)?;
        for (key, tensor) in step.report().tensors() {
            let blame = step.blame(key)?;
            assert_eq!(blame.cause.as_ref(), tensor.cause());
            assert!(explained(&blame).is_finite() && blame.unexplained.is_finite(), "{blame}");
            if tensor.error_lower() > 0.99 * tensor.error() {
                assert_close(explained(&blame).abs(), tensor.error(), 0.05);
                pinned += 1;
            }
        }
    }
    assert!(pinned > 500, "{pinned}");
    Ok(())
}

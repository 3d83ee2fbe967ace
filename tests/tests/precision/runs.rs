use ulpine::prelude::*;
use ulpine::{Result, Status};

use crate::{Deep, assert_all_tight, assert_brackets};

#[test]
fn a_long_run_is_tight_against_exact_training() -> Result<()> {
    const STEPS: usize = 40;
    let batches: Vec<_> = (0..STEPS).map(|seed| Deep::<4>::batch(3, seed as u64)).collect();
    let fresh = || Optimizer::new(AdamW { rate: 0.02, ..AdamW::default() });
    let (mut model, mut plain, mut exact) =
        (Deep::<4>::new(3), Deep::<4>::new(3), Deep::<4>::new(3));
    let (mut optimizer, mut for_plain, mut for_exact) = (fresh()?, fresh()?, fresh()?);
    let run = model.bound_steps::<f32>(Bound::Tight, &batches, cross_entropy, &mut optimizer)?;
    assert_all_tight(run.report());
    assert!(run.report().precision() > 53);
    assert_eq!(optimizer.updates(), STEPS as u64);
    assert_eq!(run.report().curve().len(), STEPS);

    for (batch, point) in batches.iter().zip(run.report().curve()) {
        plain.step::<f32>(batch, cross_entropy, &mut for_plain)?;
        let precise = |x: &f32| Real::from_f64((*x).into()).with_precision(1024);
        exact.step::<Real>(&(batch.0.map(precise), &batch.1), cross_entropy, &mut for_exact)?;
        let (plain, exact) = (plain.params(), exact.params());
        let errors = plain
            .iter()
            .zip(&exact)
            .flat_map(|((_, a), (_, b))| a.values::<Real>() - b.values::<Real>());
        let largest = errors.map(|error| error.to_f64().abs()).fold(0.0, f64::max);
        assert_eq!(point.status, Status::Tight);
        assert!((point.error_lower..=point.error).contains(&largest), "{largest:e} and {point:?}");
    }
    for ((name, bounded), (_, exact)) in run.updated.iter().zip(&exact.params()) {
        assert_brackets(bounded, &exact.values());
        assert_eq!(bounded.values(), plain.params().get(&name).unwrap().values::<f64>());
    }
    Ok(())
}

#[test]
fn the_curve_is_printed_and_saved() -> Result<()> {
    let batches: Vec<_> = (0..3).map(|seed| Deep::<4>::batch(3, seed)).collect();
    let mut optimizer = Optimizer::new(Sgd::default())?;
    let run = Deep::<4>::new(2).bound_steps::<f32>(
        Bound::Tight,
        &batches,
        cross_entropy,
        &mut optimizer,
    )?;
    assert!(run.to_string().contains("after step"), "{run}");
    let folder = tempfile::tempdir().unwrap();
    run.save(&folder)?;
    let json: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("report.json")).unwrap()).unwrap();
    assert_eq!(json["precision"], run.report().precision());
    let saved = json["curve"][2]["error_upper"].as_f64().unwrap();
    assert!((saved / run.report().curve()[2].error - 1.0).abs() < 1e-15);
    Ok(())
}

#[test]
fn a_declared_error_that_grows_over_a_run_is_named() -> Result<()> {
    let batches: Vec<_> = (0..40).map(|seed| Deep::<4>::batch(3, seed)).collect();
    let mut model = Deep::<4>::new(3);
    model.layers[0].weight.declare_error(1e-15)?;
    let mut optimizer = Optimizer::new(Sgd { rate: 0.2, ..Sgd::default() })?;
    let run = model.bound_steps::<f32>(Bound::Tight, &batches, cross_entropy, &mut optimizer)?;
    assert_eq!(run.report().curve()[0].status, Status::Tight);
    assert_eq!(run.report().looseness(), Some(ulpine::Looseness::DeclaredErrors), "{run}");
    Ok(())
}

/// A bias before batch norm has an exact gradient of 0, of whose square AdamW takes the root.
#[test]
fn adamw_on_batch_norm_is_tight_over_several_steps() -> Result<()> {
    let (training, _) = ulpine_examples::fashion_mnist::load();
    let batches: Vec<_> =
        ulpine_examples::fashion_mnist::batches(&training, 2, 0).take(3).collect();
    let mut optimizer = Optimizer::new(AdamW::default())?;
    let mut model = crate::ties::NormalisedCnn::seeded(0);
    assert_all_tight(
        model.bound_steps::<f32>(Bound::Tight, &batches, cross_entropy, &mut optimizer)?.report(),
    );
    Ok(())
}

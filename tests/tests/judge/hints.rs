//! A hint names a profile only if that explains the errors.

use ulpine::Result;
use ulpine::formats::{Accumulated, F16, Products, TF32};
use ulpine::judge::{Candidate, Judgement};
use ulpine::ndarray::Array2;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::Formula;

use crate::models::{Chain, Decoder, candidate_of, output_in, random};

fn hint(judgement: &Judgement) -> Option<&str> {
    assert!(!judgement.passes(), "{judgement}");
    judgement.explained_by().map(|profile| &*profile.name)
}

#[test]
fn tf32_in_a_deep_network_fails_and_is_named() -> Result<()> {
    let (model, x) = (Decoder::seeded(0), random((64, 32), 1.0, 0));
    let context = model.context(&x)?;
    let candidate = candidate_of(context.bounds::<Products<TF32>>(Bound::Running)?.report());
    let judgement = context.judge(&candidate, &Profile::any_order())?;
    assert_eq!(hint(&judgement), Some("tf32-nearest"));
    assert_mentions(judgement, &["TF32", "ONNX Runtime and TensorRT"]);
    context.judge(&candidate, &Profile::tf32())?.assert_passes();
    Ok(())
}

#[test]
fn a_wrong_epsilon_gets_no_hint_at_any_size() -> Result<()> {
    let (model, x) = (Chain::seeded(0), random((16, 16), 1.0, 0));
    for doublings in 0..16 {
        let mut port = model.clone();
        port.norm.epsilon = 3e-5 * 1.6_f64.powi(doublings);
        let candidate = Candidate::new().with("output/prediction", &port.predict::<f32>(&x)?);
        assert_eq!(hint(&model.context(&x)?.judge(&candidate, &Profile::any_order())?), None);
    }
    Ok(())
}

#[test]
fn an_overflow_of_f16_explains_only_a_result_with_its_other_errors() -> Result<()> {
    let model = Formula::new(|a, b| b + a / a.square().sqrt());
    let mut x: Array2<f32> = random((8, 16), 1.0, 0);
    x.row_mut(2).fill(300.0);
    let input = (Approx::new(&x), Approx::new(&random((8, 16), 1.0, 1)));
    let judge = |candidate| model.context(&input)?.judge(&candidate, &Profile::any_order());
    assert_eq!(hint(&judge(output_in::<Accumulated<F16>>(model, &input))?), Some("f16"));
    let mut in_f32 = model.predict::<f32>(&input)?;
    in_f32.index_axis_mut(ulpine::ndarray::Axis(0), 2).mapv_inplace(|y| y - 1.0);
    assert_eq!(hint(&judge(Candidate::new().with("output/prediction", &in_f32))?), None);
    Ok(())
}

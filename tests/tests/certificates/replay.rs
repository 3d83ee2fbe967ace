//! IEEE replays, real executions, and the error trace from the two.

use ndarray::array;
use ulpine::certificate::{Checked, ErrorTrace, InputBox, TraceRow};
use ulpine::prelude::*;
use ulpine::profile::{Order, Profile};
use ulpine::{Error, Result};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Formula};

use crate::models::{Small, Smooth, all_small_networks, backward, scalar, square};

fn checked(computation: &impl Evaluate, inputs: &InputBox, profile: &Profile) -> Result<Checked> {
    computation.check(&computation.certify(inputs, profile)?)
}

fn trace(computation: &impl Evaluate, checked: &Checked) -> Result<ErrorTrace> {
    let trace = ErrorTrace::new(&computation.replay(checked)?, &computation.enclose(checked)?)?;
    // The enclosure of the real value has a width too.
    let holds = |row: &TraceRow| row.round_off <= row.budget && row.error <= row.round_off + 1e-12;
    assert!(trace.rows().iter().all(holds), "{trace}");
    Ok(trace)
}

#[test]
fn spec_8_2_20_the_budget_is_the_width_and_the_error_is_the_true_one() -> Result<()> {
    let checked =
        checked(&Small::seeded(0).at([0.0; 2]), &all_small_networks(), &Profile::ulpine())?;
    // The weights have ranges, so the certificate is about this other network too.
    let mut model = Small::seeded(1);
    (model.hidden.bias, model.out.bias) = (Param::filled(0.25), Param::filled(-0.1));
    let context = model.at([0.3, -0.7]);
    let trace = trace(&context, &checked)?;
    let output = trace.rows().last().unwrap();
    let [computed, exact] = [
        Real::from_f64(context.runtime::<f32>()?.output[[0, 0]].into()),
        context.exact()?.output[[0, 0]].clone(),
    ];
    let error = (computed - exact).to_f64().abs();
    assert!(0.0 < error && error <= output.error && output.error < error + 1e-15, "{trace}");
    assert!((14.0..14.001).contains(&output.budget) && output.round_off < 1e-5, "{trace}");
    assert_mentions(trace, &["width budget", "1.41e1", "input/x"]);
    Ok(())
}

#[test]
fn spec_8_2_20_every_node_of_a_training_step_is_traced() -> Result<()> {
    let (model, optimizer) = (Smooth::seeded(0), Optimizer::new(AdamW::default())?);
    let step = |x: [f32; 8]| backward(&model, &x).descend(&optimizer);
    let inputs = square().range("state/*.exp_avg_sq", 0.0..=1.0);
    for profile in [Profile::ulpine(), Profile::any_order(), Profile::bf16()] {
        let checked = checked(&step([0.0; 8])?, &inputs, &profile)?;
        for x in [[1.0; 8], [0.0; 8], [-1.0, 0.3, 1e-40, 1.0, 0.9, -0.2, 0.1, -1.0]] {
            assert!(trace(&step(x)?, &checked)?.rows().len() > 100);
        }
    }
    Ok(())
}

#[test]
fn spec_8_2_19_a_real_value_at_the_end_of_its_range_is_enclosed() -> Result<()> {
    let functions: [fn(Any, Any) -> Any; 6] = [
        |a, _| a * a * a * a,
        |a, _| a / 3.0 * 3.0,
        |a, _| (a * 1e3).sigmoid(),
        |a, _| (a * 1e3).tanh(),
        |a, _| (a * 1e3 - 1e3).exp(),
        |a, _| (a.abs() * 0.1).sqrt().relu(),
    ];
    for formula in functions.map(Formula::new) {
        for cells in [1, 16] {
            let inputs = InputBox::new().range("a", -1.0..=1.0).cells(cells);
            let checked = checked(&scalar(&formula, 0.0), &inputs, &Profile::ulpine())?;
            for a in [-1.0, 0.0, 1.0] {
                trace(&scalar(&formula, a), &checked)?;
            }
        }
    }
    let model = Small::seeded(0);
    let checked = model.at([0.0; 2]).check(&model.certificate())?;
    for corner in [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]] {
        assert_eq!(model.at(corner).enclose(&checked)?.undecided(), 0);
    }
    Ok(())
}

#[test]
fn spec_8_2_19_an_input_outside_the_box_is_refused() -> Result<()> {
    let model = Small::seeded(0);
    let checked = model.at([0.0; 2]).check(&model.certificate())?;
    let between_f32s = model.context(&array![[0.0, 0.1]])?;
    for outside in [model.at([0.0, 1_f32.next_up()]), model.at([0.0, f32::NAN]), between_f32s] {
        for error in [outside.replay(&checked).unwrap_err(), outside.enclose(&checked).unwrap_err()]
        {
            assert_mentions(error, &["element 1 of \"input/x\"", "outside", "f32 in [-1.0, 1.0]"]);
        }
    }
    let error = Small::seeded(1).at([0.0; 2]).replay(&checked).unwrap_err();
    assert!(matches!(error, Error::Check { .. }));
    assert_mentions(error, &["weights_sha256"]);
    Ok(())
}

#[test]
fn spec_8_2_20_the_two_executions_must_belong_together() -> Result<()> {
    let model = Small::seeded(0);
    let [own, other] = [Profile::ulpine(), Profile::any_order()]
        .map(|profile| checked(&model.at([0.0; 2]), &square().cells(1), &profile).unwrap());
    let replay = model.at([0.5; 2]).replay(&own)?;
    for real in [model.at([0.25; 2]).enclose(&own)?, model.at([0.5; 2]).enclose(&other)?] {
        assert_mentions(ErrorTrace::new(&replay, &real).unwrap_err(), &["different inputs"]);
    }
    Ok(())
}

#[test]
fn a_profile_without_ulpines_execution_has_no_replay() -> Result<()> {
    let model = Small::seeded(0);
    let sequential = Profile { order: Order::LeftToRight, ..Profile::ulpine() };
    for (profile, reason) in [(sequential, "left to right"), (Profile::f64(), "computes in f64")] {
        let context = model.at([0.5; 2]);
        let checked = checked(&context, &square().cells(1), &profile)?;
        assert_mentions(context.replay(&checked).unwrap_err(), &["does not include", reason]);
        context.enclose(&checked)?;
    }
    Ok(())
}

//! A failed budget names the parameter, the bound and the budget.

use ulpine::prelude::*;
use ulpine::{Quantity, Report, Result};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::Trainable;

use crate::models::{Mlp, PartlyUsed};

fn report() -> Result<Report> {
    let mut optimizer = Optimizer::new(AdamW::default())?;
    let step = Mlp::seeded(3).bound_step::<f32>(&Mlp::batch(), cross_entropy, &mut optimizer)?;
    Ok(step.report().clone())
}

#[test]
fn a_budget_holds_up_to_the_bound_and_no_further() -> Result<()> {
    let report = report()?;
    let of = |key| report.get(key).unwrap();
    let state = ["updated_state/out.bias.exp_avg", "updated_state/out.bias.exp_avg_sq"];
    for (quantity, bound) in [
        (Quantity::Grad, of("grad/out.bias").error()),
        (Quantity::RelativeGrad, of("grad/out.bias").relative_error()),
        (Quantity::Update, of("updated/out.bias").error()),
        (Quantity::RelativeUpdate, of("updated/out.bias").error_relative_to_step().unwrap()),
        (Quantity::State, of(state[0]).error().max(of(state[1]).error())),
        (Quantity::Loss, of("output/loss").error()),
        (Quantity::Output, of("output/prediction").error()),
    ] {
        let holds = |limit| report.check("out.bias", &[(quantity, limit)]).is_ok();
        assert_eq!([bound, bound.next_down(), f64::NAN].map(holds), [true, false, false]);
    }
    Ok(())
}

#[test]
fn a_failure_names_the_parameter_its_bound_rounded_up_and_the_budget() -> Result<()> {
    let report = report()?;
    let message = report.check("hidden", &[(Quantity::Grad, 1e-15)]).unwrap_err().to_string();
    assert_eq!(message.lines().filter(|line| !line.starts_with(' ')).count(), 2);
    for (line, name) in message.lines().zip(["hidden.weight", "hidden.bias"]) {
        assert_mentions(line, &[&format!("`{name}`"), "gradient error", "budget 1e-15"]);
        let printed: f64 = line.split(' ').find_map(|word| word.parse().ok()).unwrap();
        let bound = report.get(&format!("grad/{name}")).unwrap().error();
        assert!(bound <= printed && printed <= 1.01 * bound, "{line}");
    }
    Ok(())
}

#[test]
fn no_budget_holds_where_there_is_no_bound() -> Result<()> {
    let generous = [(Quantity::Grad, f64::INFINITY)];
    let mut optimizer = Optimizer::new(Sgd::default())?;
    let mut root = Trainable::new([0.0], |p, _| p.sqrt());
    let step = root.train(Bound::Tight, (&[0.0], 1), &mut optimizer)?;
    let failure = step.report().check("p", &generous).unwrap_err();
    assert_mentions(failure, &["`p`", "unbounded", "division by zero", file!()]);

    let step =
        PartlyUsed::seeded(0).bound_step::<f32>(&Mlp::batch(), cross_entropy, &mut optimizer)?;
    assert_eq!(step.report().check("used", &generous), Ok(()));
    assert_mentions(
        step.report().check("", &generous).unwrap_err(),
        &["`unused.bias`", "no gradient"],
    );
    assert_mentions(step.report().check("use", &generous).unwrap_err(), &["applies to no tensor"]);
    Ok(())
}

#[test]
fn a_gradient_stays_in_the_table_when_its_update_is_renamed() -> Result<()> {
    let mut report = report()?;
    report.rename("updated/out.bias", "output/bias")?;
    assert_mentions(report, &["| grad/out.bias", "| output/bias"]);
    Ok(())
}

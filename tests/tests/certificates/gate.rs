//! The backend plan, the acceptance gate and the audit.

use serde_json::json;
use ulpine::certificate::{Assumption, InputBox, Policy};
use ulpine::prelude::*;
use ulpine::profile::{Algorithms, Profile, Underflow};
use ulpine::{Error, Result};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Formula};

use crate::models::{Small, Smooth, backward, check_json, json, scalar, square};

#[test]
fn spec_8_2_18_the_plan_follows_the_profile() -> Result<()> {
    let model = Small::seeded(0);
    let product = |profile| -> Result<_> {
        let json = json(&model.at([0.0; 2]).certify(&square().cells(1), &profile)?);
        let mut rows = json["nodes"].as_array().unwrap().iter();
        Ok(rows.find(|row| row["kernel"] == "matmul").unwrap()["assumes"].clone())
    };
    let [ieee, kept, nearest, direct] =
        ["rounding", "gradual_underflow", "nearest_accumulation", "direct_product"];
    let own = json!([ieee, kept, "summation_order", "fused_multiply_add", nearest, direct]);
    assert_eq!(product(Profile::ulpine())?, own);
    assert_eq!(product(Profile::any_order())?, json!([ieee, kept, nearest, direct]));
    assert_eq!(product(Profile::tf32())?, json!([ieee, direct]));
    Ok(())
}

#[test]
fn spec_8_2_18_the_gate_refuses_a_plan_that_assumes_too_much() -> Result<()> {
    let (model, inputs) = (Small::seeded(0), square().cells(1));
    let certify = |profile, policy| model.at([0.0; 2]).certify_with(&inputs, &profile, &policy);
    let error = certify(Profile::ulpine(), Policy::portable()).unwrap_err();
    assert!(matches!(error, Error::Policy { .. }));
    assert_mentions(
        error,
        &["`summation_order`", "node ", "matrix product", "models.rs:", "hidden"],
    );
    certify(Profile::any_order(), Policy::strict())?;

    let no_subnormals = Policy::any().forbid(Assumption::GradualUnderflow);
    let error = certify(Profile::any_order(), no_subnormals.clone()).unwrap_err();
    assert_mentions(error, &["`gradual_underflow`"]);
    certify(Profile { underflow: Underflow::Flush, ..Profile::any_order() }, no_subnormals)?;
    Ok(())
}

#[test]
fn the_steps_of_a_constant_assume_what_their_operations_do() -> Result<()> {
    let certify = |function: fn(Any, Any) -> Any, profile: &Profile| {
        let (formula, inputs) = (Formula::new(function), InputBox::new().range("a", 1.0..=2.0));
        scalar(&formula, 1.0).certify_with(&inputs.cells(1), profile, &Policy::strict()).map(drop)
    };
    let algorithms = Algorithms { stepwise_constants: true, ..Algorithms::default() };
    let correctly_rounded = Profile { algorithms, ..Profile::ulpine() };
    let functions: [fn(Any, Any) -> Any; 4] = [
        |a, _| a * Constant::from(0.5).exp(),
        |a, _| a * (1.0 - Constant::from(0.5).powi(3)),
        |a, _| a * (Constant::from(0.5).ln() * 2.0),
        |a, _| a * Constant::from(0.5).cos(),
    ];
    for function in functions {
        assert_mentions(
            certify(function, &Profile::any_order()).unwrap_err(),
            &["`stated_accuracy`"],
        );
        assert_mentions(
            certify(function, &correctly_rounded).unwrap_err(),
            &["`correctly_rounded"],
        );
        certify(function, &Profile::ulpine())?;
    }
    let root = |a: Any, _: Any| a * Constant::from(0.5).sqrt();
    assert_mentions(certify(root, &Profile::any_order()).unwrap_err(), &["`stated_accuracy`"]);
    certify(root, &correctly_rounded)?;
    let third = |a: Any, _: Any| a * (1.0 / Constant::from(3.0));
    assert_mentions(certify(third, &correctly_rounded).unwrap_err(), &["`true_division`"]);
    certify(third, &Profile::any_order())
}

#[test]
fn a_reader_applies_a_policy_of_their_own() -> Result<()> {
    let model = Smooth::seeded(0);
    let backward = backward(&model, &[0.0; 8]);
    let checked = backward.check(&backward.certify(&square().cells(1), &Profile::any_order())?)?;
    checked.accept(&Policy::portable())?;
    assert_mentions(checked.accept(&Policy::strict()).unwrap_err(), &["`stated_accuracy`", "tanh"]);
    let measured = Policy::strict().allow(Assumption::StatedAccuracy);
    assert_mentions(checked.accept(&measured).unwrap_err(), &["`formula`"]);
    Ok(())
}

#[test]
fn spec_8_2_18_the_checker_runs_the_gate_again() {
    let model = Small::seeded(0);
    let mut json = json(&model.certificate());
    json["audit"]["allowed"] = json!(["rounding", "gradual_underflow"]);
    let error = check_json(&model.at([0.0; 2]), &json).unwrap_err();
    assert!(matches!(error, Error::Check { .. }));
    assert_mentions(error, &["does not allow `nearest_accumulation`"]);
}

#[test]
fn a_changed_profile_does_not_keep_a_shipped_name() -> Result<()> {
    let disguised = Profile { name: "any-order".into(), ..Profile::ulpine() };
    let certificate = Small::seeded(0).at([0.0; 2]).certify(&square().cells(1), &disguised)?;
    assert_eq!(certificate.profile().name, "any-order (modified)");
    for exclusion in disguised.exclusions() {
        assert_mentions(&certificate, &[exclusion]);
    }
    Ok(())
}

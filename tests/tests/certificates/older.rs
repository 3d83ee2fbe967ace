//! Certificates of an older rule set, honest and otherwise.

use serde_json::{Value, json};
use ulpine::certificate::{Certificate, Checked, InputBox, RULE_SET};
use ulpine::prelude::*;
use ulpine::profile::{Algorithms, Profile};
use ulpine::{Error, Result};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Formula, dot, only};

use crate::models::{Small, check_json, json, scalar, square};

fn check_older(computation: &impl Evaluate, json: &Value) -> Result<Checked> {
    let mut json = json.clone();
    json["rule_set"] = json!(RULE_SET - 1);
    computation.check(&Certificate::from_json(json.to_string())?)
}

/// Changes a figure of the first result, in the words too.
fn restate(json: &mut Value, field: &str, to: f64) {
    let from = json["results"][0][field].as_f64().unwrap();
    json["results"][0][field] = json!(to);
    let words = json["claims"][1].as_str().unwrap();
    json["claims"][1] = json!(words.replace(&format!("{from:e}"), &format!("{to:e}")));
}

#[test]
fn weaker_claims_pass_and_the_checker_says_how() -> Result<()> {
    let model = Small::seeded(0);
    let current = model.certificate();
    let mut older = json(&current);
    restate(&mut older, "error", 1e-3);
    restate(&mut older, "low", -50.0);
    older["nodes"][0]["high"] = json!(-1e9);
    let checked = check_older(&model.at([0.0; 2]), &older)?;
    assert_eq!(checked.older_rule_set(), Some(RULE_SET - 1));
    assert_mentions(&checked, &["by containment", "rows", "NOT checked"]);
    // Nothing of the file's own is handed on.
    assert_eq!(checked.certificate(), &current);
    model.at([0.5; 2]).replay(&checked).map(drop)
}

#[test]
fn it_survives_another_expansion_of_the_graph() -> Result<()> {
    let [before, after] = [Formula::new(|a, _| a * 0.3 * 10.0), Formula::new(|a, _| a * 3.0)];
    let inputs = InputBox::new().range("a", 1.0..=1.9);
    let [loose, tight] = [&before, &after]
        .map(|formula| json(&scalar(formula, 0.0).certify(&inputs, &Profile::ulpine()).unwrap()));
    assert!(check_json(&scalar(&after, 0.0), &loose).is_err());
    check_older(&scalar(&after, 0.0), &loose)?;
    let error = check_older(&scalar(&before, 0.0), &tight).unwrap_err();
    assert_mentions(error, &["results[output/prediction].error", "but only"]);
    Ok(())
}

#[test]
fn a_lowered_version_lets_no_false_claim_through() {
    let model = Small::seeded(0);
    type Change = fn(&mut Value);
    let cases: [(Change, &str); 12] = [
        (|json| restate(json, "error", 1e-9), ".error is 1e-9"),
        (|json| restate(json, "low", 50.0), ".low is 5e1"),
        (|json| restate(json, "high", -50.0), ".high is -5e1"),
        (|json| json["claims"][1] = json!("There is no error."), "claims[1]"),
        (|json| json["claims"].as_array_mut().unwrap().push(json!("All is well.")), "claims has"),
        (|json| drop(json["claims"].as_array_mut().unwrap().remove(6)), "claims has"),
        (|json| json["results"][0]["key"] = json!("output/other"), "not a result"),
        (|json| json["results"][0]["shape"] = json!([64, 1]), ".shape[0] is 64"),
        (|json| json["results"] = json!([]), "results is empty"),
        (|json| json["weights_sha256"] = json!("0"), "weights_sha256 is \"0\""),
        (|json| json["sources"][0]["values"]["range"]["high"] = json!([1e6]), "but only"),
        (|json| json["audit"]["assumed"] = json!([]), "leaves out `direct_product`"),
    ];
    for (change, words) in cases {
        let mut json = json(&model.certificate());
        change(&mut json);
        let error = check_older(&model.at([0.0; 2]), &json).unwrap_err();
        assert!(matches!(error, Error::Check { .. }));
        assert_mentions(error, &[words]);
    }
    let other = check_older(&Small::seeded(1).at([0.0; 2]), &json(&model.certificate()));
    assert_mentions(other.unwrap_err(), &["weights_sha256"]);
}

#[test]
fn the_claims_must_hold_under_the_shipped_profile_that_is_named() -> Result<()> {
    let model = Small::seeded(0);
    let mut json = json(&model.at([0.0; 2]).certify(&square().cells(1), &Profile::any_order())?);
    json["profile"]["name"] = json!("bf16");
    let error = check_older(&model.at([0.0; 2]), &json).unwrap_err();
    assert_mentions(error, &["results[output/prediction].error", "but only"]);
    Ok(())
}

/// Whether results that hold under `profile` pass for those of `name` in an older file.
fn passes_for(profile: Profile, name: &str) -> bool {
    // Its bound depends on the steps of constants, on the operands' rounding, and on tanh's slope.
    let formula = Formula::new(|a, _| dot(a.tanh(), a) * (1.0 - Constant::from(0.999)));
    let (backward, inputs) =
        (formula.backward(&only(&[1.0])), InputBox::new().range("a", 1.0..=1.5));
    let mut json = json(&backward.certify(&inputs.cells(1), &profile).unwrap());
    json["profile"]["name"] = json!(name);
    // The words hold a hash of the profile's first name, so they differ in any case.
    let outcome = check_older(&backward, &json);
    !outcome.is_err_and(|error| error.to_string().contains("but only"))
}

#[test]
fn a_narrower_profile_does_not_pass_under_a_shipped_name() {
    for name in ["cuda", "tf32-nearest", "bf16-f32-sums", "f16-f32-sums"] {
        let shipped = Profile::named(name).unwrap();
        let algorithms = Algorithms {
            stepwise_constants: false,
            whole_windows: false,
            late_scales: false,
            stored_steps: false,
            ..shipped.algorithms
        };
        assert!(!passes_for(Profile { algorithms, ..shipped.clone() }, name), "{name}");
        assert!(passes_for(shipped, name), "{name}");
    }
    assert!(!passes_for(Profile::tf32_nearest(), "tf32"));
}

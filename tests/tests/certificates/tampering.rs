//! Any change to a certificate, a weight or the graph fails the check.

use ndarray::array;
use serde_json::{Value, json};
use ulpine::certificate::InputBox;
use ulpine::float::Quantizer;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Error, Result};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Formula};

use crate::models::{Small, Smooth, backward, check_json, json, scalar, square};

#[test]
fn spec_8_2_18_forward_backward_and_optimizer_certificates_pass() -> Result<()> {
    fn passes(computation: &impl Evaluate, key: &str) -> Result<()> {
        let certificate = computation.certify(&square().cells(1), &Profile::any_order())?;
        assert!(certificate.result(key).is_some_and(|claim| claim.error() > 0.0));
        let checked = check_json(computation, &json(&certificate))?;
        assert_eq!((checked.certificate(), checked.older_rule_set()), (&certificate, None));
        Ok(())
    }
    let model = Smooth::seeded(0);
    let backward = backward(&model, &[0.0; 8]);
    passes(&Small::seeded(0).at([0.0; 2]), "output/prediction")?;
    passes(&backward, "grad/hidden.weight")?;
    passes(&backward.descend(&Optimizer::new(AdamW::default())?)?, "updated/out.bias")
}

/// Each smallest change of `value`, with the JSON pointer of what was changed.
fn changes(pointer: &str, value: &Value, found: &mut Vec<(String, Value)>) {
    let mut change = |to: Value| found.push((pointer.into(), to));
    match value {
        Value::Bool(flag) => change(json!(!flag)),
        Value::Number(number) => match (number.as_i64(), number.as_f64().unwrap()) {
            (Some(count), _) => change(json!(count + 1)),
            (None, x) => [x.next_down(), x.next_up()].into_iter().for_each(|x| change(json!(x))),
        },
        Value::String(text) => change(match text.as_str() {
            "any" => json!("left_to_right"),
            "either" => json!("separate"),
            "gradual" => json!("flush"),
            "nearest" => json!("toward_zero"),
            "f32" => json!("tf32"),
            "rounding" => json!("formula"),
            _ => json!(format!("{text}0")),
        }),
        Value::Array(items) => {
            if let Some(last) = items.last() {
                change(json!(items[1..]));
                change(json!([&items[..], std::slice::from_ref(last)].concat()));
            }
            for (index, item) in items.iter().enumerate() {
                changes(&format!("{pointer}/{index}"), item, found);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let mut without = fields.clone();
                without.remove(key);
                found.push((pointer.into(), without.into()));
                changes(&format!("{pointer}/{key}"), field, found);
            }
        }
        Value::Null => unreachable!("a certificate has no null"),
    }
}

#[test]
fn spec_8_2_18_every_field_is_checked() -> Result<()> {
    let formula = Formula::new(|a, b| (a * 0.1 + b).exp());
    let context = scalar(&formula, 0.0);
    let inputs = InputBox::new().range("a", -0.3..=0.7).cells(2);
    let honest = json(&context.certify(&inputs, &Profile::any_order())?);
    let mut all = Vec::new();
    changes("", &honest, &mut all);
    assert!(all.len() > 400, "only {} changes", all.len());
    for (pointer, value) in all {
        let mut tampered = honest.clone();
        *tampered.pointer_mut(&pointer).unwrap() = value.clone();
        // A policy is a set.
        let repeats = pointer == "/audit/allowed" && value.as_array().unwrap().len() > 11;
        assert_eq!(check_json(&context, &tampered).is_ok(), repeats, "{pointer} = {value}");
    }
    Ok(())
}

#[test]
fn the_checker_says_what_differs() {
    let model = Small::seeded(0);
    let honest = json(&model.certificate());
    let last = honest["nodes"].as_array().unwrap().len() - 1;
    let high = honest["nodes"][last]["high"].as_f64().unwrap();
    let cases = [
        (format!("/nodes/{last}/high"), json!(high.next_down()), format!("but {high} was found")),
        (
            "/nodes/0/sha256".into(),
            json!("0"),
            "nodes[0: param/hidden.weight].sha256 is \"0\"".into(),
        ),
        ("/results/0/error".into(), json!(1e-30), "results[0: output/prediction].error".into()),
        ("/audit/assumed/0/nodes".into(), json!(0), "audit.assumed[0].nodes is 0".into()),
        ("/profile/underflow".into(), json!("flush"), "\"any-order (modified)\" was found".into()),
        ("/sources/0/values/range/high/0".into(), json!(2), "sources[0: input/x].sha256".into()),
        ("/claims/1".into(), json!("\u{1b}[2J\u{9b}"), r#"claims[1] is "\u001b[2J\u{9b}""#.into()),
        ("/nodes".into(), json!([]), "nodes has 0 items".into()),
    ];
    for (pointer, value, words) in cases {
        let mut tampered = honest.clone();
        *tampered.pointer_mut(&pointer).unwrap() = value;
        let error = check_json(&model.at([0.0; 2]), &tampered).unwrap_err();
        assert!(matches!(error, Error::Check { .. }));
        assert_mentions(error, &[&words]);
    }
}

#[test]
fn spec_8_2_18_a_weight_that_is_one_ulp_off_fails() -> Result<()> {
    let mut model = Small::seeded(0);
    let certificate = model.certificate();
    let mut bias = model.hidden.bias.values::<f32>();
    bias[1] = bias[1].next_up();
    model.hidden.bias = Param::new(&bias)?;
    let error = model.at([0.0; 2]).check(&certificate).unwrap_err();
    assert_mentions(error, &["weights_sha256", "param/hidden.bias"]);

    let mut model = Small::seeded(0);
    model.out.weight.declare_error(1e-30)?;
    assert_mentions(model.at([0.0; 2]).check(&certificate).unwrap_err(), &["weights_sha256"]);
    Ok(())
}

#[test]
fn spec_8_2_18_another_graph_fails() -> Result<()> {
    fn quantized(a: Any, scale: f32) -> Any {
        QuantizeDequantize::per_tensor(Quantizer::new(scale, 0, -128..=127).unwrap()).forward(a)
    }
    let functions: [fn(Any, Any) -> Any; 9] = [
        |a, b| a * 0.1 + b,
        |a, b| b + a * 0.1,
        |a, b| a * 0.1 - b,
        |a, b| a * 0.10000000000000002 + b,
        |a, b| (a * 0.1 + b).relu(),
        |a, b| (a * 0.1 + b).sigmoid(),
        |a, b| a * 0.1 / b,
        |a, _| quantized(a, 0.5),
        |a, _| quantized(a, 0.25),
    ];
    let formulas = functions.map(Formula::new);
    let inputs = InputBox::new().range("a", 0.0..=1.0).cells(1);
    // The division by 0 can only be checked against.
    for (own, formula) in formulas.iter().enumerate().filter(|(own, _)| *own != 6) {
        let certificate = scalar(formula, 0.0).certify(&inputs, &Profile::ulpine())?;
        for (other, formula) in formulas.iter().enumerate() {
            match scalar(formula, 0.0).check(&certificate) {
                Ok(_) => assert_eq!(own, other),
                Err(error) => assert_mentions(error, &["graph_sha256"]),
            }
        }
    }
    let model = Small::seeded(0);
    let error = model.context(&array![[0_f32, 0.0], [0.0, 0.0]])?.check(&model.certificate());
    assert_mentions(error.unwrap_err(), &["input/x].shape[0] is 1"]);
    let error = scalar(&formulas[0], 0.0).check(&model.certificate()).unwrap_err();
    assert_mentions(error, &["input/x", "no such tensor"]);
    Ok(())
}

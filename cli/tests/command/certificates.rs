//! `ulpine certify` and `ulpine check`.

use serde_json::{Value, json};

use crate::files::{floats, npy};
use crate::{Desk, MLP, text};

const CERTIFY: &str = "certify m.onnx --out c.json";
const CHECK: &str = "check c.json m.onnx";

#[test]
fn a_certificate_checks_until_anything_changes() {
    let model = |weights: &str| MLP.replace("b f32[4]", &format!("b f32[4] {{{weights}}}"));
    let desk = Desk::with(&model("1,2,3,4"));
    let made = desk.json(0, &format!("{CERTIFY} --range x=-1:1"));
    assert_eq!(desk.json(0, CHECK)["results"], made["results"]);
    desk.run(1, &format!("{CHECK} --budget 1e-12")).says("FAILED");
    desk.run(2, "check m.onnx c.json").says("certificate comes first");

    let honest = desk.read("c.json");
    let mut forged: Value = serde_json::from_slice(&honest).unwrap();
    forged["results"][0]["error"] = json!(1e-20);
    desk.write("c.json", forged.to_string());
    desk.run(1, CHECK).says("error");
    desk.write("c.json", &honest[..100]);
    desk.run(2, CHECK).says("malformed");

    desk.write("c.json", honest);
    desk.write("m.onnx", text::File::new(&model("1,2,3,4.0000005")).bytes);
    assert!(desk.json(1, CHECK)["error"].as_str().unwrap().contains("weights_sha256"));
    desk.write("m.onnx", text::File::new("in other f32[3]; y = Exp other").bytes);
    desk.run(1, CHECK).says("`other` is missing");
}

#[test]
fn a_budget_that_holds_prints_no_bound_above_its_limit() {
    let desk = Desk::with(MLP);
    // About half of all decimals lie below their f64, so it takes several to meet one.
    for high in 1..=8 {
        let made = desk.json(0, &format!("{CERTIFY} --range x=0:{high} --cells 1"));
        let error = made["results"][0]["error"].as_f64().unwrap();
        desk.run(0, &format!("{CHECK} --budget {error:e}")).says(&format!("bound is {error:.2e}."));
        desk.run(1, &format!("{CHECK} --budget 1e-30")).says(&format!("`: {error:.2e}"));
    }
    let bound = "bound m.onnx --input x=x.npy";
    let limit = desk.json(0, bound)["tensors"][0]["error_upper"].as_f64().unwrap() * (1.0 + 1e-12);
    desk.run(0, &format!("{bound} --budget {limit:e}")).says("bound is within 1% of it");
}

#[test]
fn symbolic_axes_come_from_flags_or_inputs_or_are_said_to_be_one() {
    let desk = Desk::with(MLP);
    for (flags, batch) in
        [("", 1), ("--axis batch=5", 5), ("--shape x=4,3", 4), ("--input x=x.npy", 2)]
    {
        let made = desk.json(0, &format!("{CERTIFY} --range x=0:1 --cells 1 {flags}"));
        assert_eq!(made["inputs"], json!([{ "name": "x", "shape": [batch, 3], "fixed": false }]));
        assert_eq!(made["notes"].to_string().contains("--axis batch=LENGTH"), batch == 1);
        assert_eq!(desk.json(0, CHECK)["inputs"], made["inputs"]);
    }
    for (flags, message) in [
        ("--axis bacth=2", "no symbolic axis `bacth`"),
        ("--axis batch=3 --input x.npy", "as 3 and as 2"),
        ("--shape x=2,4", "[batch, 3] was expected"),
        ("--axis batch=99999999999", "over a certificate's limit"),
        ("--range x=0:2", "two ranges"),
        ("--range z=0:2", "no input `z`"),
    ] {
        desk.run(2, &format!("{CERTIFY} --range x=0:1 {flags}")).says(message);
    }
    for (range, message) in
        [("x=1:-1", "reversed"), ("x=nan:1", "NaN"), ("x=-inf:1", "infinite"), ("x=1", "LO:HI")]
    {
        desk.run(2, &format!("{CERTIFY} --range {range}")).says(message);
    }
}

#[test]
fn an_input_without_a_range_is_refused_or_plainly_fixed() {
    let desk =
        Desk::with("in x f32[2,3]; in z f32[2,3]; in at i64[1]; s = Add x z; y = Gather s at");
    desk.write("at.npy", npy("<i8", "False", &[1], &1_i64.to_le_bytes()));
    desk.run(2, &format!("{CERTIFY} --range z=0:1"))
        .says("--range x=LO:HI")
        .says("--input at=FILE");
    desk.run(2, &format!("{CERTIFY} --range x=0:1 z=0:1 at=0:1")).says("takes no range");
    assert!(!desk.path("c.json").exists());
    desk.run(0, &format!("{CERTIFY} --range z=0:1 --input x=x.npy at=at.npy"));
    ["x.npy", "at.npy"].iter().for_each(|file| std::fs::remove_file(desk.path(file)).unwrap());
    desk.run(0, CHECK).says("\"input/x\" [2, 3] is FIXED").says("one value only: `at`, `x`");
}

#[test]
fn each_element_may_have_a_range_of_its_own() {
    let desk = Desk::with("in x f32[n,2]; let w f32[2,1] {1,-1}; y = MatMul x w");
    desk.write("ends.npy", floats(&[2, 2], &[100.0, 1.0, 200.0, 2.0]));
    let made = desk.json(0, &format!("{CERTIFY} --range-file x=ends.npy --axis n=3"));
    let [low, high] = ["low", "high"].map(|end| made["results"][0][end].as_f64().unwrap());
    assert!((97.0..=98.0).contains(&low) && (199.0..=201.0).contains(&high), "{low} to {high}");
    desk.run(0, CHECK);
}

#[test]
fn hazards_and_policies_refuse_a_certificate() {
    let desk = Desk::with("in x f32[2]; y = Log x");
    desk.run(1, &format!("{CERTIFY} --range x=-1:1")).says("make_y").says("No certificate");
    desk.run(1, &format!("{CERTIFY} --range x=1:2 --policy strict")).says("stated_accuracy");
    assert!(!desk.path("c.json").exists());
    desk.run(0, &format!("{CERTIFY} --range x=1:2 --policy strict --allow stated_accuracy"));
    desk.run(0, &format!("{CHECK} --policy portable"));
    desk.run(1, &format!("{CHECK} --forbid stated-accuracy")).says("stated_accuracy");
    desk.run(1, &format!("{CERTIFY} --range x=-1:1")).says("an earlier one");
}

#[test]
fn a_change_behind_an_exact_integer_output_is_noticed() {
    let model = |c: i64| {
        format!("in x f32[2]; let c i64[1] {{{c}}}; y = Relu x; k = Add c c; out y f32; out k i64")
    };
    let desk = Desk::with(&model(1));
    desk.run(0, &format!("{CERTIFY} --range x=0:1"));
    desk.run(0, CHECK).says("nothing that these results depend on overflows");
    desk.write("m.onnx", text::File::new(&model(5)).bytes);
    desk.run(1, CHECK).says("weights_sha256");
}

#[test]
fn a_shape_past_the_limit_of_the_format_is_refused_at_once() {
    let desk = Desk::with("in x f32[batch]; y = Exp x");
    desk.run(2, "certify m.onnx --range x=0:1 --axis batch=16777217 --out c.json")
        .says("a certificate's limit of 16777216");
}

#[test]
fn a_certificate_whose_error_is_as_wide_as_its_range_is_written_and_fails() {
    let desk = Desk::with("in x f32[16]; let c f32[] {1.1}; h = Mul x c; y = Sin h");
    let made = desk.json(1, &format!("{CERTIFY} --range x=1e9:2e9"));
    assert_eq!(made["vacuous"], json!(["output/y"]));
    for flags in ["", "--budget 3"] {
        desk.run(1, &format!("{CHECK} {flags}")).says("Checked").says("says nothing about");
    }
    assert_eq!(desk.json(0, &format!("{CERTIFY} --range x=1:2"))["vacuous"], json!([]));

    let exact = Desk::with("in x f32[2]; y = Relu x");
    assert_eq!(exact.json(0, &format!("{CERTIFY} --range x=-2:-1"))["results"][0]["high"], 0.0);
}

//! `ulpine bound`: its results, budgets and folder.

use serde_json::Value;

use crate::files::floats;
use crate::{Desk, MLP, X};

const BOUND: &str = "bound m.onnx --input x=x.npy";

#[test]
fn bounds_are_the_true_errors_of_squares() {
    let desk = Desk::with("in x f32[2,3]; y = Mul x x");
    let printed = desk.json(0, &format!("{BOUND} --grad --out run"));
    // f64 holds these squares and their differences exactly.
    let errors = X.map(|x| (f64::from(x * x) - f64::from(x).powi(2)).abs());
    for (bound, error) in desk.saved("output/y.bound").values::<f64>().iter().zip(errors) {
        assert!((error..=1.01 * error + 1e-15).contains(bound), "{bound} for {error}");
    }
    assert!(desk.saved("grad/input/x").values::<f32>().iter().eq(&X.map(|x| 2.0 * x)));
    let saved: Value = serde_json::from_slice(&desk.read("run/report.json")).unwrap();
    assert_eq!((&saved["format"], &saved["tensors"]), (&1.into(), &printed["tensors"]));
    assert_eq!(saved["tensors"][0]["status"], "tight");
}

#[test]
fn an_estimate_is_called_that_everywhere_and_takes_no_budget() {
    let desk = Desk::with(MLP);
    let tight = desk.json(0, BOUND)["tensors"][0]["error_upper"].as_f64().unwrap();
    let estimate = desk.json(0, &format!("{BOUND} --bound estimate --out run"));
    let tensor = &estimate["tensors"][0];
    assert!((tensor["error_estimate"].as_f64().unwrap() / tight - 1.0).abs() < 0.01);
    assert!(tensor["error_upper"].is_null() && tensor["status"] == "estimate");
    assert!(!desk.saved("output/y.estimate").shape().is_empty());
    let page = String::from_utf8(desk.read("run/report.html")).unwrap();
    assert!(page.contains("are no bounds") && !page.contains("guaranteed"));

    let refusal = desk.json(2, &format!("{BOUND} --bound estimate --budget 1"));
    assert!(refusal["error"].as_str().unwrap().contains("an estimate cannot show"));
    desk.json(0, "judge m.onnx --input x=x.npy --candidate run/tensors.safetensors");
}

#[test]
fn each_scalar_and_kind_of_bound_is_used() {
    let desk = Desk::with(MLP);
    let error = |flags: &str| {
        desk.json(0, &format!("{BOUND} {flags}"))["tensors"][0]["error_upper"].as_f64().unwrap()
    };
    let own = error("");
    for scalar in ["f32", "fp32", "ieee32"] {
        assert_eq!(error(&format!("--scalar {scalar}")), own);
    }
    for scalar in ["f16", "bf16", "tf32", "e4m3", "e5m2", "pure-f16", "pure-bf16"] {
        assert!(error(&format!("--scalar {scalar}")) > 50.0 * own, "{scalar}");
    }
    assert!(error("--scalar f64") < 1e-6 * own);
    assert!(own < error("--bound running") && error("--bound running") < error("--profile tf32"));
    assert!(error("--input-error x=0.01") > 1e-3);
    desk.run(2, &format!("{BOUND} --profile tf32 --bound tight")).says("ulpine judge");
    assert_eq!(Desk::with("in x f64[2,3]; y = Exp x; out y f64").json(0, BOUND)["scalar"], "f64");
}

#[test]
fn an_unbounded_result_fails_and_is_still_saved() {
    let desk = Desk::with("in x f32[2,3]; y = Log x");
    desk.run(1, &format!("{BOUND} --out run")).says("unbounded").says("make_y");
    let bounds = desk.saved("output/y.bound").values::<f64>();
    assert!(bounds.iter().map(|bound| bound.is_infinite()).eq(X.map(|x| x < 0.0)));
    assert_eq!(desk.json(1, &format!("{BOUND} --budget 1e30"))["budgets"][0]["holds"], false);
}

#[test]
fn a_failed_budget_names_the_three_most_to_blame() {
    let desk = Desk::with(MLP);
    desk.run(0, &format!("{BOUND} --budget output=1e-5 --relative-budget 1e-5")).says("Within");
    desk.run(1, &format!("{BOUND} --budget output/y=1e-12 --out run"))
        .says("FAILED")
        .says("make_h");
    assert!(desk.path("run/report.json").exists());
    let failed = desk.json(1, &format!("{BOUND} --relative-budget 1e-12"));
    let budget = &failed["budgets"][0];
    assert_eq!(budget["over"][0]["bound"], failed["tensors"][0]["relative_error"]);
    assert_eq!(budget["blame"].as_array().unwrap().len(), 1 + 3);
}

#[test]
fn budgets_cover_every_name_unless_it_is_exempt() {
    let desk = Desk::with(
        "in x f32[2,3]; let dense/kernel:0 f32[3,2]; h = MatMul x dense/kernel:0; loss = Sin h",
    );
    let over = |code, flags: &str| {
        let printed = desk.json(code, &format!("{BOUND} --grad {flags}"));
        let over = printed["budgets"][0]["over"].as_array().unwrap().iter();
        let mut names: Vec<_> = over.map(|own| own["name"].as_str().unwrap()).collect();
        names.sort();
        names.join(" ")
    };
    assert_eq!(over(1, "--budget 0"), "grad/dense/kernel:0 grad/input/x output/loss");
    assert_eq!(over(1, "--budget grad=0 --exempt grad/input"), "grad/dense/kernel:0");
    assert_eq!(over(1, "--budget 0 --exempt *kernel* --exempt output"), "grad/input/x");
    assert_eq!(over(0, "--budget grad=1e-5"), "");
    for idle in ["--budget grad=1", "--budget outptu=1", "--budget 1 --exempt *", "--exempt w"] {
        desk.run(2, &format!("{BOUND} {idle}")).says("applies to no result").says("`output/loss`");
    }
}

#[test]
fn the_default_cotangent_says_when_it_leaves_nothing() {
    let warns = |desk: &Desk, flags: &str| {
        let ran = desk.command(&format!("{BOUND} --grad {flags}")).output().unwrap();
        let warns = String::from_utf8(ran.stdout).unwrap().contains("all ones");
        assert_eq!(ran.status.code(), Some(warns.into()));
        warns
    };
    assert!(!warns(&Desk::with(MLP), ""));
    assert!(warns(&Desk::with("in x f32[2,3]; let g f32[3] {1}; y = LayerNormalization x g"), ""));
    let desk = Desk::with(&format!("{MLP}; p = Softmax y"));
    assert!(warns(&desk, ""));
    desk.write("c.npy", floats(&[2, 2], &[1.0, -2.0, 0.5, 3.0]));
    assert!(!warns(&desk, "--cotangent c.npy --out run"));
    assert_eq!(desk.saved("seed/output/p").values::<f32>()[[1, 1]], 3.0);
    desk.run(2, &format!("{BOUND} --grad --cotangent x.npy")).says("[2, 2] was expected");
}

#[test]
fn the_page_keeps_its_findings_when_its_other_parts_are_left_out() {
    let desk =
        Desk::with("in x f32[2,3]; let k f32[1] {1e30}; a = Mul x k; b = Mul a a; y = Div a b");
    for flags in ["", "--json", "--bound running"] {
        let code = i32::from(flags.contains("running"));
        desk.run(code, &format!("{BOUND} --out run --html-memory 10B {flags}"));
        let page = String::from_utf8(desk.read("run/report.html")).unwrap();
        let findings = page.split_once("<h2>Findings").unwrap().1.split_once("</section>").unwrap();
        assert!(findings.0.contains("overflow") && findings.0.contains("make_b"), "{}", findings.0);
        assert!(findings.1.contains("over the limit"));
    }
}

#[test]
fn the_page_has_blame_and_never_costs_the_result() {
    let desk = Desk::with(MLP);
    let page = || String::from_utf8(desk.read("run/report.html")).unwrap();
    desk.run(0, &format!("{BOUND} --out run"));
    assert!(page().contains("make_h") && !page().contains("over the limit"));
    desk.run(0, &format!("{BOUND} --out run --html-memory 10B")).says("tight");
    assert!(page().contains("tight") && page().contains("over the limit"));
    desk.run(0, &format!("{BOUND} --out run --no-html"));
    assert!(!desk.path("run/report.html").exists());
}

#[test]
fn a_narrow_scalar_is_not_a_converted_model() {
    let desk = Desk::with(MLP);
    desk.run(0, "bound m.onnx --input x.npy --scalar f16").says("is not `model.half()`");
    desk.run(0, "bound m.onnx --input x.npy --scalar bf16").says("is not `model.bfloat16()`");
    let half = Desk::with("in x f16[2,3]; y = Neg x; out y f16");
    assert!(!half.run(0, "bound m.onnx --input x.npy --scalar f16").out.contains("model.half"));
}

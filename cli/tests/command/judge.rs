//! `ulpine judge`, on results that are computed here in plain Rust.

use safetensors::Dtype;
use ulpine::float::BinaryFormat;
use ulpine::profile::Profile;
use zip::CompressionMethod::Deflated;

use crate::files::{bytes_of, floats, npy, safetensors, zip};
use crate::{Desk, MLP, X};

pub const SCALED: &str =
    "in x f32[2,3]; let w f32[1] {1.7}; let c f32[1] {0.3}; h = Mul x w; y = Add h c";
pub const JUDGE: &str = "judge m.onnx --input x=x.npy --candidate theirs";

pub fn honest() -> [f32; 6] {
    X.map(|x| x * 1.7 + 0.3)
}

pub fn offer(desk: &Desk, tensors: &[(&str, &[usize], &[f32])]) {
    let data: Vec<_> = tensors.iter().map(|(.., values)| bytes_of(values)).collect();
    let views = tensors
        .iter()
        .zip(&data)
        .map(|(&(key, shape, _), data)| (key, Dtype::F32, shape, &data[..]));
    desk.write("theirs", safetensors(&Vec::from_iter(views)));
}

#[test]
fn an_honest_result_passes_in_any_kind_of_file() {
    let desk = Desk::with(SCALED);
    offer(&desk, &[("output/y", &[2, 3], &honest())]);
    let array = floats(&[2, 3], &honest());
    for file in [desk.read("theirs"), zip(Deflated, &[("output/y.npy", &array)]), array] {
        desk.write("theirs", file);
        let judgement = &desk.json(0, JUDGE)["judgement"];
        assert_eq!(
            [&judgement["verdict"], &judgement["profile"]["name"]],
            ["consistent", "any-order"]
        );
    }
    desk.run(0, &format!("{JUDGE} --budget 1e-6"));
    desk.run(1, &format!("{JUDGE} --budget 1e-12")).says("FAILED");
}

#[test]
fn a_wrong_result_fails_and_is_saved_unless_the_profile_allows_it() {
    let desk = Desk::with(SCALED);
    offer(&desk, &[("output/y", &[2, 3], &honest().map(|y| y * 1.0001))]);
    desk.run(1, &format!("{JUDGE} --out run")).says("impossible");
    for file in ["run/report.json", "run/report.html"] {
        assert!(String::from_utf8(desk.read(file)).unwrap().contains("impossible"));
    }
    desk.run(0, &format!("{JUDGE} --profile bf16"));
    let json =
        serde_json::to_string_pretty(&Profile { name: "any-order".into(), ..Profile::bf16() })
            .unwrap();
    desk.write("p.json", format!("\u{feff}{}", json.replace('\n', "\r\n")));
    desk.run(0, &format!("{JUDGE} --profile p.json")).says("`any-order (modified)`");
    desk.write("p.json", json.replace("underflow", "underflw"));
    desk.run(2, &format!("{JUDGE} --profile p.json")).says("underflw");
    desk.run(2, &format!("{JUDGE} --profile tpu")).says("tf32");
}

#[test]
fn a_run_folder_is_a_candidate_under_the_models_own_profile() {
    let typed = |name| format!("in x {name}[2,3]; y = Mul x x; out y {name}");
    for (model, profile) in [
        (MLP.into(), "any-order"),
        (typed("f64"), "f64"),
        (typed("f16"), "f16"),
        (typed("bf16"), "bf16"),
    ] {
        let desk = Desk::with(&model);
        desk.run(0, "bound m.onnx --input x.npy --grad --out run --no-html");
        let printed =
            desk.json(0, "judge m.onnx --input x.npy --grad --candidate run/tensors.safetensors");
        assert_eq!(printed["judgement"]["profile"]["name"], profile);
    }
}

#[test]
fn wrong_keys_are_answered_with_the_right_ones() {
    let desk = Desk::with(SCALED);
    for key in ["y", "logits"] {
        offer(&desk, &[(key, &[2, 3], &honest())]);
        desk.run(2, JUDGE).says("call it `output/y`").says(r#"save_file({"output/y": output}"#);
    }
    offer(
        &desk,
        &[("output/y", &[2, 3], &honest()), ("w.grad", &[1], &[0.0]), ("grad/x", &[2, 3], &X)],
    );
    desk.run(2, JUDGE).says("add `--grad`");
    let ran = desk.run(2, &format!("{JUDGE} --grad")).says("`grad/c` [1] is missing");
    ran.says("call it `grad/w`").says("call it `grad/input/x`");
    offer(&desk, &[("output/y", &[6], &honest())]);
    desk.run(2, JUDGE).says("[2, 3] was expected");
}

#[test]
fn exact_integer_outputs_must_be_equal() {
    let desk = Desk::with(&format!("{SCALED}; n = Size x; out y f32; out n i64"));
    for (code, size) in [(0, 6_i64), (1, 7)] {
        let (y, n) = (floats(&[2, 3], &honest()), npy("<i8", "False", &[], &size.to_le_bytes()));
        desk.write("theirs", zip(Deflated, &[("output/y.npy", &y), ("output/n.npy", &n)]));
        let ran = desk.run(code, &format!("{JUDGE} --out run --no-html"));
        assert_eq!(ran.out.contains("`output/n` differs"), code == 1);
        let saved: serde_json::Value =
            serde_json::from_slice(&desk.read("run/report.json")).unwrap();
        assert_eq!(saved["judgement"]["passes"], code == 0);
    }
}

#[test]
fn an_exact_integer_output_must_be_there() {
    let desk = Desk::with(&format!("{SCALED}; n = Size x; out y f32; out n i64"));
    offer(&desk, &[("output/y", &[2, 3], &honest())]);
    desk.run(2, JUDGE).says("`output/n` [] is missing");

    let desk = Desk::with("in x f32[2,3]; n = Size x; out n i64");
    offer(&desk, &[]);
    desk.run(2, JUDGE).says("`output/n` [] is missing");
    desk.write("theirs", npy("<i8", "False", &[], &6_i64.to_le_bytes()));
    desk.run(0, JUDGE);

    let desk = Desk::with("in x f32[2,3]; let e f32[0]; y = Identity e");
    offer(&desk, &[]);
    desk.run(2, JUDGE).says("nothing to judge");
}

#[test]
fn integers_and_booleans_are_judged_in_their_own_types() {
    let desk = Desk::with("in x f32[2,3]; k = ArgMax x axis=1; out k i64");
    for (code, indices) in [(0, [2_i64, 0]), (1, [1, 0])] {
        let bytes = indices.map(i64::to_le_bytes).concat();
        desk.write("theirs", safetensors(&[("output/k", Dtype::I64, &[2, 1], &bytes)]));
        desk.run(code, JUDGE);
    }
    let desk = Desk::with("in x f32[2,3]; let c f32[1] {0}; y = Greater x c; out y bool");
    for (code, limit) in [(0, 0.0), (1, 0.5)] {
        let bytes = X.map(|x| u8::from(x > limit));
        desk.write("theirs", safetensors(&[("output/y", Dtype::BOOL, &[2, 3], &bytes)]));
        desk.run(code, JUDGE);
    }
    let desk = Desk::with(SCALED);
    desk.write("theirs", safetensors(&[("output/y", Dtype::I64, &[2, 3], &[0; 48])]));
    desk.run(2, JUDGE).says("keeps it in f32");
}

#[test]
fn gradients_that_the_cotangent_makes_zero_pass_no_command_and_no_budget() {
    let desk = Desk::with("in x f32[2,3]; y = Softmax x");
    desk.run(1, "bound m.onnx --input x.npy --grad --out run --no-html").says("all ones");
    desk.run(1, "judge m.onnx --input x.npy --grad --candidate run/tensors.safetensors --out new");
    for file in ["new/report.json", "new/report.html"] {
        let text = String::from_utf8(desk.read(file)).unwrap();
        assert!(text.contains("all ones") && text.contains("inconclusive"), "{file}");
    }
    let bound = "bound m.onnx --input x.npy --grad --cotangent c.npy";
    desk.write("c.npy", floats(&[2, 3], &[2.0; 6]));
    desk.run(0, &format!("{bound} --budget output=1"));
    desk.run(1, &format!("{bound} --budget grad=1")).says("tests nothing of `grad/input/x`");
    desk.write("c.npy", floats(&[2, 3], &X));
    desk.run(0, &format!("{bound} --budget grad=1"));
}

#[test]
fn a_loose_bound_is_not_taken_for_a_gradient_of_zero() {
    let desk = Desk::with(MLP);
    let printed =
        desk.json(0, "bound m.onnx --input x.npy --grad --bound running --input-error x=100");
    assert!(!printed["notes"].to_string().contains("cotangent"));
}

#[test]
fn the_profile_follows_the_type_of_the_results() {
    let desk = Desk::with(SCALED);
    let in_bf16 = honest().map(|y| (BinaryFormat::BF16.round_f32(y).to_bits() >> 16) as u16);
    let in_f64 = X.map(|x| f64::from(x) * f64::from(1.7_f32) + f64::from(0.3_f32));
    let typed = [
        (Dtype::BF16, in_bf16.map(u16::to_le_bytes).concat(), "bf16"),
        (Dtype::F64, in_f64.map(f64::to_le_bytes).concat(), "f64"),
    ];
    for (dtype, bytes, profile) in typed {
        desk.write("theirs", safetensors(&[("output/y", dtype, &[2, 3], &bytes)]));
        assert_eq!(desk.json(0, JUDGE)["judgement"]["profile"]["name"], profile);
    }
    let halves =
        [0x3c00_u16, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600].map(u16::to_le_bytes).concat();
    desk.write("theirs", npy("<f2", "False", &[2, 3], &halves));
    assert_eq!(desk.json(1, JUDGE)["judgement"]["profile"]["name"], "f16");
    offer(&desk, &[("output/y", &[2, 3], &honest().map(|y| BinaryFormat::BF16.round_f32(y)))]);
    assert_eq!(desk.json(1, JUDGE)["judgement"]["profile"]["name"], "any-order");
}

#[test]
fn a_running_sum_of_bf16_needs_a_wider_total() {
    // PyTorch's exporter gives the sum in f32, and PyTorch itself in bf16.
    let ones = vec!["1"; 600].join(",");
    let desk = Desk::with(&format!(
        "in x f32[2,3]; let m bf16[600] {{{ones}}}; let a i64[] {{0}}; w = Cast m to=1; y = CumSum w a"
    ));
    for (code, most) in [(0, f32::MAX), (1, 256.0)] {
        let sums = (1..=600_u16).map(|sum| BinaryFormat::BF16.round_f32(f32::from(sum).min(most)));
        let bytes = Vec::from_iter(sums.flat_map(|y| ((y.to_bits() >> 16) as u16).to_le_bytes()));
        desk.write("theirs", safetensors(&[("output/y", Dtype::BF16, &[600], &bytes)]));
        desk.run(code, JUDGE);
    }
}

#[test]
fn only_strict_fails_a_value_that_is_usual_and_not_allowed() {
    let desk = Desk::with("in x f32[2,3]; y = Mul x x");
    offer(&desk, &[("output/y", &[2, 3], &X.map(|x| (x * x).next_up().next_up()))]);
    desk.run(0, JUDGE).says("`--strict` fails it");
    desk.run(1, &format!("{JUDGE} --strict")).says("impossible");
}

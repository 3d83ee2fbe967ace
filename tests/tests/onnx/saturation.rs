//! Quantizers whose saturation stands for an activation.

use ulpine::{Evaluate, Real};
use ulpine_tests::assert_mentions;

use crate::text::{context, with_gradients};

/// `source` goes through a pair of int8 quantizers. It is `x`, an input, or `h`, which equals that.
fn pair(source: &str, scale: f32, zero: i8) -> String {
    format!(
        "in x f32[3] {{-9,0.3,9}}; let s f32[] {{{scale:e}}}; let z i8[] {{{zero}}};
        n = Neg x; h = Neg n; q = QuantizeLinear {source} s z; y = DequantizeLinear q s z"
    )
}

#[test]
fn an_end_at_zero_and_the_ends_of_a_round_width_stay_in_the_exact_model() {
    let (calibrated, of_six, of_two) = (0.012_345_67, 6.0 / 255.0, 2.0 / 255.0);
    let cases = [
        ("h", calibrated, -128, [0.0, 0.3, 9.0]),
        ("h", calibrated, 127, [-9.0, 0.0, 0.0]),
        ("h", of_six, -128, [0.0, 0.3, 255.0 * of_six]),
        ("h", of_two, 0, [-128.0 * of_two, 0.3, 127.0 * of_two]),
        // These only clip, which is error.
        ("h", calibrated, 5, [-9.0, 0.3, 9.0]),
        ("h", 0.02, 0, [-9.0, 0.3, 9.0]),
        ("x", of_six, -128, [-9.0, 0.3, 9.0]),
    ];
    for (source, scale, zero, expected) in cases {
        let model = context(&pair(source, scale, zero));
        let exact = Vec::from_iter(model.exact().unwrap().remove("output/y").unwrap());
        assert_eq!(exact, expected.map(|x: f32| Real::from_f64(x.into())), "{scale} and {zero}");
        let is_noted = model.notes().iter().any(|note| note.contains("Relu or a Clip"));
        assert_eq!(is_noted, expected != [-9.0, 0.3, 9.0], "{scale} and {zero}");

        let computed = |text: &str| context(text).runtime::<f32>().unwrap().remove("output/y");
        assert_eq!(computed(&pair(source, scale, zero)), computed(&pair("x", scale, zero)));
    }
}

#[test]
fn no_gradient_passes_where_the_dropped_activation_is_flat() {
    let backward = with_gradients(&context(&pair("h", 6.0 / 255.0, -128))).unwrap();
    let gradient = backward.runtime::<f32>().unwrap().remove("grad/input/x").unwrap();
    assert_eq!(Vec::from_iter(gradient.iter().map(|&g| g != 0.0)), [false, true, false]);
}

#[test]
fn dequantized_weights_get_a_warning_of_quantized_kernels() {
    let model = context(
        "in x f32[1,2]; let q i8[2,2]; let s f32[] {0.01}; w = DequantizeLinear q s; y = MatMul x w",
    );
    assert_mentions(model.notes().concat(), &["ONNX Runtime", "quantized kernel"]);
}

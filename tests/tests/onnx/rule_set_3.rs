//! Certificates that the command wrote under rule set 3, for the models below.

use ulpine::certificate::{Certificate, Checked};
use ulpine::{Error, Evaluate, Result};
use ulpine_tests::assert_mentions;

use crate::text::context;

/// Their claims are true, and follow from today's rules.
const SOUND: &[(&str, &str)] = &[
    (
        "mlp",
        "in x f32[1,8]; let w f32[8,16]; let b f32[16]; let v f32[16,2]; h = Gemm x w b; a = Relu h; y = MatMul a v",
    ),
    ("layer_norm", "in x f32[2,16]; let w f32[16]; let b f32[16]; y = LayerNormalization x w b"),
    (
        "conv_batch_norm",
        "in x f32[1,2,8]; let w f32[2,2,3]; let s f32[2]; let v f32[2] {+}; c = Conv x w; y = BatchNormalization c s s s v",
    ),
    (
        "masked_softmax",
        "in x f32[1,4]; let w f32[4,3]; let m f32[3] {0,0,-3.4028235e38}; s = Gemm x w m; y = Softmax s",
    ),
    ("causal_attention", "in x f32[1,1,3,2]; y = Attention x x x is_causal=1"),
    (
        "dropped_relu",
        "in x f32[1,4]; let w f32[4,4]; let s f32[] {0.0234}; h = MatMul x w; q = QuantizeLinear h s; y = DequantizeLinear q s",
    ),
];

/// ONNX Runtime breaks their claims.
const FALSE: &[(&str, &str)] = &[
    (
        "norm_shift",
        "in x f32[1,1,4]; let w f32[1] {1e-8}; let b f32[1] {1.5}; y = InstanceNormalization x w b",
    ),
    (
        "batch_norm_inputs",
        "in x f32[1,1,1]; in w f32[1] {1}; let b f32[1] {0}; let m f32[1] {100}; let v f32[1] {3}; y = BatchNormalization x w b m v",
    ),
    (
        "gemm_huge_bias",
        "in x f32[4,4096]; let w f32[4096,16] {5.785e20}; let b f32[16] {3.803e30}; y = Gemm x w b",
    ),
];

fn check(name: &str, model: &str) -> Result<Checked> {
    let certificate = Certificate::load(format!("fixtures/rule_set_3/{name}.json"))?;
    assert_eq!(certificate.rule_set(), 3);
    context(model).check(&certificate)
}

#[test]
fn those_that_are_true_are_confirmed() {
    for (name, model) in SOUND {
        let checked = check(name, model).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(checked.older_rule_set(), Some(3));
        assert_eq!(checked.certificate().profile().name, "any-order");
    }
}

#[test]
fn those_that_a_runtime_breaks_are_refused() {
    for (name, model) in FALSE {
        let error = check(name, model).expect_err(name);
        assert!(matches!(error, Error::Check { .. }), "{name}: {error}");
        assert!(!error.to_string().contains("sha256"), "{name}: {error}");
        assert_mentions(
            error,
            &["results[output/y].error", "rule set 3", "certify the model again"],
        );
    }
}

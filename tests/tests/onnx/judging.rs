//! The judge on imported models: what a profile allows is never impossible.

use ndarray::aview1;
use ulpine::judge::{Candidate, Judgement, Verdict};
use ulpine::onnx::OnnxContext;
use ulpine::profile::Profile;
use ulpine::{Approx, Evaluate};

use crate::text::context;

fn judge(context: &OnnxContext, profile: &Profile, tensors: &[(&str, &[f32])]) -> Judgement {
    let add = |all: Candidate, &(key, values): &(&str, &[f32])| all.with(key, &aview1(values));
    context.judge(&tensors.iter().fold(Candidate::new(), add), profile).unwrap()
}

#[test]
fn a_rectifier_may_give_any_subgradient_and_nothing_else() {
    for node in [
        "y = LeakyRelu x alpha=0.5",
        "in s f32[1] {0.5}; y = PRelu x s",
        "y = Elu x alpha=0.5",
        "y = Selu x alpha=0.5 gamma=1.0",
    ] {
        let forward = context(&format!("in x f32[1] {{0}}; {node}"));
        let backward = forward.backward(&Approx::new(&aview1(&[1_f32]))).unwrap();
        for slope in [0.4, 0.5, 0.75, 1.0, 1.1] {
            let tensors = [("output/y", &[0.0][..]), ("grad/input/x", &[slope])];
            let judgement = judge(&backward, &Profile::any_order(), &tensors);
            let is_valid = (0.5..=1.0).contains(&slope);
            let expected = if is_valid { Verdict::Consistent } else { Verdict::Impossible };
            assert_eq!(judgement.verdict(), expected, "{node}, {slope}: {judgement}");
        }
    }
}

#[test]
fn a_given_scale_may_still_be_folded() {
    let model = context(
        "in a f32[1] {1000.0001}; in b f32[1] {1000}; let w f32[1] {1.7};
        s = Sqrt w; d = Sub a b; y = Mul d s",
    );
    let s = 1.7_f32.sqrt();
    let tensors = [("output/y", &[1000.0001 * s - 1000.0 * s][..]), ("named/s", &[s])];
    let judgement = judge(&model, &Profile::any_order(), &tensors);
    assert!(judgement.verdict() < Verdict::Impossible, "{judgement}");
    let wrong = judge(&model, &Profile::any_order(), &[("output/y", &[1.0]), ("named/s", &[s])]);
    assert!(wrong.first_wrong().unwrap().inputs.contains(&"named/s".into()));
}

#[test]
fn a_given_infinity_is_unknown_unless_it_is_a_mask() {
    let model =
        context("in x f16[1] {300}; let c f16[1] {60000}; t = Mul x x; y = Div c t; out y f16");
    let tensors = [("output/y", &[1365.0 / 2048.0][..]), ("named/t", &[f32::INFINITY])];
    let judgement = judge(&model, &Profile::f16(), &tensors);
    assert!(judgement.verdict() < Verdict::Impossible && !judgement.passes(), "{judgement}");

    let model = context("in x f32[2] {1,2}; let m f32[2] {0,-inf}; t = Add x m; y = Softmax t");
    for (y, expected) in [([1.0, 0.0], Verdict::Consistent), ([1.0, 0.5], Verdict::Impossible)] {
        let tensors = [("output/y", &y[..]), ("named/t", &[1.0, f32::NEG_INFINITY])];
        let judgement = judge(&model, &Profile::any_order(), &tensors);
        assert_eq!(judgement.get("output/y").unwrap().given_inputs.verdict(), expected);
    }
}

#[test]
fn an_overflow_excuses_no_finite_error() {
    let model = context("in x f32[1] {100}; y = Exp x");
    let judgement = judge(&model, &Profile::any_order(), &[("output/y", &[5.0])]);
    assert_eq!(judgement.verdict(), Verdict::Suspicious, "{judgement}");

    let model = context("in x f32[1] {100}; e = Exp x; y = Div e e");
    for (y, passes) in [(1.0, true), (-777.0, false)] {
        assert_eq!(judge(&model, &Profile::any_order(), &[("output/y", &[y])]).passes(), passes);
    }
}

//! The known numerical faults that concern another runtime's results.

use ulpine::float::{BinaryFormat, Quantizer};
use ulpine::judge::{Candidate, Judgement, Tolerance, Verdict};
use ulpine::ndarray::{Array2, ArrayD, aview1};
use ulpine::prelude::*;
use ulpine::profile::{MultiplyAdd, Profile, Underflow};
use ulpine::{Result, Scalar};
use ulpine_tests::assert_mentions;
use ulpine_tests::case::Case;
use ulpine_tests::formula::{Any, Formula, dot, only, vector};

/// `values` in the shape of `like`.
fn shaped<S: Scalar>(values: &[f64], like: &ArrayD<S>) -> ArrayD<f64> {
    ArrayD::from_shape_vec(like.shape(), values.to_vec()).unwrap()
}

fn judge(model: Formula, input: &(Approx, Approx), output: &[f64], profile: &Profile) -> Judgement {
    let output = shaped(output, &model.predict::<f32>(input).unwrap());
    let candidate = Candidate::new().with("output/prediction", &output);
    model.context(input).unwrap().judge(&candidate, profile).unwrap()
}

/// With the right output.
fn judge_gradient(model: Formula, input: &(Approx, Approx), gradient: &[f64]) -> Judgement {
    let candidate = Candidate::new()
        .with("output/prediction", &model.predict::<f32>(input).unwrap())
        .with("grad/input/a", &aview1(gradient));
    model.backward(input).judge(&candidate, &Profile::any_order()).unwrap()
}

/// A result that rounding explains, but that has no digit left.
#[track_caller]
fn assert_at_worst_inconclusive(judgement: Judgement) {
    let is_allowed = judgement.tensors()[0].whole.impossible_elements == 0;
    assert!(is_allowed && judgement.verdict() <= Verdict::Inconclusive, "{judgement}");
}

fn tolerance(model: Formula, input: &(Approx, Approx), profile: &Profile) -> Tolerance {
    model.context(input).unwrap().tolerances(profile).unwrap().output
}

fn admits(tolerance: &Tolerance, value: f64) -> bool {
    (value - tolerance.expected.sum()).abs() <= tolerance.within.sum()
}

#[test]
fn bce_hidden_clamp() {
    let case = Case::new("bce_hidden_clamp");
    let loss = Formula::new(|z, y| binary_cross_entropy_with_logits(z, y).reshape_dyn());
    let clamped = judge_gradient(loss, &case.pair("z", "y"), &case.numbers("/pytorch_f32/grad"));
    let gradient = clamped.get("grad/input/a").unwrap();
    assert_eq!(gradient.verdict(), Verdict::Impossible);
    case.assert_covers("/exact/grad", &gradient.measured);
    assert!(gradient.measured.error_lower() > 0.9999);
    judge_gradient(loss, &case.pair("z", "y"), &[-1.0]).assert_passes();
}

#[test]
fn max_ties() {
    let case = Case::new("max_ties");
    let max = Formula::new(|x, _| x.reshape_dyn::<Tensor![4]>().max_along::<0>().reshape_dyn());
    let judge = |gradient: &[f64]| judge_gradient(max, &only(&case.input("x")), gradient);
    let others = [vec![0.0, 1.0, 0.0, 0.0], vec![0.0, 0.0, 0.0, 1.0], vec![0.25, 0.0, 0.0, 0.75]];
    let pytorch = ["/pytorch_f32/amax", "/pytorch_f32/max_pool"].map(|own| case.numbers(own));
    for subgradient in pytorch.iter().chain(&others) {
        let judgement = judge(subgradient);
        judgement.assert_passes();
        assert!(judgement.report().kinks().iter().any(|kink| kink.hit > 0));
        assert_mentions(judgement, &["Ties"]);
    }
    for wrong in [[0.25; 4], [2.0, 0.0, 0.0, -1.0]] {
        assert_eq!(judge(&wrong).verdict(), Verdict::Impossible);
    }
    let relu =
        |slope| judge_gradient(Formula::new(|x, _| x.relu()), &only(&[0.0]), &[slope]).passes();
    assert_eq!([0.0, 0.5, 1.0, 1.5, -0.5].map(relu), [true, true, true, false, false]);
}

#[test]
fn long_sum_stalls() {
    let case = Case::new("long_sum_stalls");
    let input = only(&[case.input("first"), vec![1.0; 64]].concat());
    let sum = Formula::new(|x, _| x.sum().reshape_dyn());
    for kernel in ["index_add", "embedding_grad", "sum"] {
        let result = case.numbers(&format!("/pytorch_f32/{kernel}"));
        assert!(admits(&tolerance(sum, &input, &Profile::any_order()), result[0]));
        judge(sum, &input, &result, &Profile::any_order()).assert_passes();
    }
    // A tree does not stall, and neither does an accumulator of f64.
    for profile in [Profile::ulpine(), Profile::f64()] {
        let stalled = judge(sum, &input, &case.numbers("/pytorch_f32/index_add"), &profile);
        assert_eq!(stalled.verdict(), Verdict::Impossible);
    }
}

#[test]
fn batch_size_dependence() {
    let case = Case::new("batch_size_dependence");
    let (product, input) = (Formula::new(dot), (vector(&case.input("w")), vector(&[1.0; 4])));
    for multiply_add in [MultiplyAdd::Fused, MultiplyAdd::Separate, MultiplyAdd::Either] {
        let profile = Profile { multiply_add, ..Profile::any_order() };
        let tolerance = tolerance(product, &input, &profile);
        for batch in [1, 2, 16] {
            let result = case.numbers(&format!("/pytorch_f32/batch={batch}"));
            assert!(admits(&tolerance, result[0]));
            assert_at_worst_inconclusive(judge(product, &input, &result, &profile));
        }
        assert!(admits(&tolerance, case.numbers("/exact")[0]) && !admits(&tolerance, 16.0));
    }
}

#[test]
fn tf32_operands() {
    let case = Case::new("tf32_operands");
    let (model, input) = (Formula::new(|a, b| dot(a, b) - b), case.pair("a", "b"));
    judge(model, &input, &case.numbers("/pytorch_f32"), &Profile::any_order()).assert_passes();
    for (profile, result) in [(Profile::tf32_nearest(), 1.0 / 1024.0), (Profile::tf32(), 0.0)] {
        assert_at_worst_inconclusive(judge(model, &input, &[result], &profile));
        assert_at_worst_inconclusive(judge(model, &input, &[result], &Profile::tf32()));
        let as_f32 = judge(model, &input, &[result], &Profile::any_order());
        assert_eq!(
            (as_f32.verdict(), as_f32.explained_by()),
            (Verdict::Impossible, Some(&profile))
        );
    }
}

#[test]
fn flush_to_zero() {
    let case = Case::new("flush_to_zero");
    let (x, product) = (case.input("x"), Formula::new(|a, c| a.square() * c));
    let input = (vector(&x[..1]), vector(&x[2..]));
    let [kept, flushed] =
        ["default", "flush_denormal"].map(|mode| case.numbers(&format!("/pytorch_f32/{mode}")));
    let flushing = Profile { underflow: Underflow::Flush, ..Profile::any_order() };
    assert_at_worst_inconclusive(judge(product, &input, &flushed, &flushing));
    judge(product, &input, &kept, &flushing).assert_passes();
    judge(product, &input, &kept, &Profile::any_order()).assert_passes();
    let unexpected = judge(product, &input, &flushed, &Profile::any_order());
    assert_eq!(unexpected.verdict(), Verdict::Impossible);
    assert_mentions(unexpected, &["any-order with flushing"]);
}

#[test]
fn tolerance_below_one_rounding() {
    let input = only(&Case::new("tolerance_below_one_rounding").input("x"));
    let cast: fn(Any, Any) -> Any = |x, _| x.cast(BinaryFormat::BF16);
    for (function, profile) in [(cast, Profile::any_order()), (|x, _| x, Profile::bf16())] {
        let tolerance = tolerance(Formula::new(function), &input, &profile);
        assert!(admits(&tolerance, 20.0) && !admits(&tolerance, 20.25), "{tolerance:?}");
        assert!(tolerance.within[0] > 0.05);
    }
}

#[derive(Model)]
struct Quantized(QuantizeDequantize);

#[forward]
impl Quantized {
    fn forward(&self, x: Any) -> Any {
        self.0.forward(x)
    }
}

#[test]
fn quantizer_tie() -> Result<()> {
    let case = Case::new("quantizer_tie");
    let (x, scale) = (case.input("x"), case.input("s")[0]);
    let quantizer = Quantizer::new(scale as f32, 0, -128..=127).unwrap();
    let model = Quantized(QuantizeDequantize::per_tensor(quantizer));
    let judge = |codes: &[f64]| {
        let candidate = Candidate::new().with("output/prediction", &(&aview1(codes) * scale));
        model.context(&vector(&x))?.judge(&candidate, &Profile::any_order())
    };
    judge(&case.numbers("/exact"))?.assert_passes();
    // These are no farther from the unquantized values than the right codes are.
    let ties_away: Vec<f64> = x.iter().map(|x| (x / scale).round()).collect();
    assert_eq!(judge(&ties_away)?.verdict(), Verdict::Suspicious);
    assert_eq!(judge(&[0.0, 4.0, -4.0])?.verdict(), Verdict::Impossible);
    Ok(())
}

#[derive(Model, Init)]
struct Square(LinearNoBias<2, 2>);

#[forward]
impl Square {
    fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 2] {
        self.0.forward(x)
    }
}

#[test]
fn conv1d_transposed() -> Result<()> {
    let case = Case::new("conv1d_transposed");
    let row = |values: Vec<f64>| Array2::from_shape_vec((1, 2), values).unwrap();
    let stored = Array2::from_shape_fn((2, 2), |(i, j)| case.input(&format!("W/{i}"))[j]);
    let saved = Candidate::new().with("output/prediction", &row(case.numbers("/exact")));
    for (weight, verdict) in
        [(stored.view(), Verdict::Impossible), (stored.t(), Verdict::Consistent)]
    {
        let model = Square(LinearNoBias { weight: Param::new(&weight)? });
        let judgement =
            model.context(&row(case.input("x")))?.judge(&saved, &Profile::any_order())?;
        assert_eq!(judgement.verdict(), verdict);
    }
    Ok(())
}

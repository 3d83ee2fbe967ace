//! PyTorch's formulas for 16-bit tensors, which start from values that it has rounded.

use ulpine::Result;
use ulpine::certificate::InputBox;
use ulpine::float::BinaryFormat;
use ulpine::judge::{Candidate, Judgement, Verdict};
use ulpine::ndarray::{Array1, Array2, array};
use ulpine::prelude::*;
use ulpine::profile::{Function, Profile};
use ulpine_tests::formula::{Any, Formula, vector};

type Round<'a> = &'a dyn Fn(f64) -> f64;

/// What `judge` makes with a format's rounding is not impossible under that format's profile, but
/// is if `function` is as accurate as in f32.
#[track_caller]
fn assert_needed(function: Function, judge: impl Fn(Round, &Profile) -> Result<Judgement>) {
    for mut profile in [Profile::bf16_f32_sums(), Profile::f16_f32_sums()] {
        let format = profile.storage.binary().unwrap();
        let judgement = judge(&|x| format.round(x), &profile).unwrap();
        assert!(judgement.verdict() <= Verdict::Inconclusive, "{judgement}");
        profile.algorithms.stored_steps = false;
        assert_ne!(judge(&|x| format.round(x), &profile).unwrap().verdict(), Verdict::Impossible);
        let in_f32 = Profile::any_order().accuracy.remove(&function);
        profile.accuracy.insert(function, in_f32.unwrap_or_default());
        let judgement = judge(&|x| format.round(x), &profile).unwrap();
        assert_eq!(judgement.verdict(), Verdict::Impossible, "{judgement}");
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// From −8 to 8, in either format.
fn grid() -> Array1<f64> {
    (-64..64).map(|i| f64::from(i) / 8.0).collect()
}

/// Judges a gradient of `function` on the grid, with `b` as its second operand.
fn judge_gradient(
    function: fn(Any, Any) -> Any,
    b: f64,
    gradient: impl Fn(f64) -> f64,
    profile: &Profile,
) -> Result<Judgement> {
    let input = (Approx::new(&grid()), vector(&[b; 128]));
    let candidate = Candidate::new().with("grad/input/a", &grid().mapv(gradient));
    let candidate = candidate.allow_missing("output/prediction");
    Formula::new(function).backward(&input).judge_strictly(&candidate, profile)
}

#[test]
fn the_slope_of_tanh_comes_from_its_stored_result() {
    assert_needed(Function::TanhSlope, |round, profile| {
        let slope = |x: f64| round(1.0 - round(round(x.tanh()).powi(2)));
        judge_gradient(|a, _| a.tanh(), 0.0, slope, profile)
    });
}

#[test]
fn so_does_that_of_sigmoid() {
    assert_needed(Function::SigmoidSlope, |round, profile| {
        let slope = |x| round(round(1.0 - round(sigmoid(x))) * round(sigmoid(x)));
        judge_gradient(|a, _| a.sigmoid(), 0.0, slope, profile)
    });
}

#[test]
fn the_gradient_of_sigmoid_may_underflow_twice() -> Result<()> {
    const COTANGENT: f64 = 7.0 / 16_777_216.0;
    let round = |x| BinaryFormat::F16.round(x);
    let gradient = |x| round(round(COTANGENT * round(1.0 - round(sigmoid(x)))) * round(sigmoid(x)));
    let judge =
        |profile: &Profile| judge_gradient(|a, b| a.sigmoid() * b, COTANGENT, gradient, profile);
    let mut profile = Profile::f16();
    assert_eq!(judge(&profile)?.verdict(), Verdict::Consistent);
    profile.accuracy.remove(&Function::SigmoidGradient);
    assert_eq!(judge(&profile)?.verdict(), Verdict::Impossible);
    Ok(())
}

/// The cotangent makes up for the mean.
fn total_entropy(logits: Any, targets: Any) -> Any {
    (binary_cross_entropy_with_logits(logits, targets) * 128.0).reshape_dyn()
}

#[test]
fn binary_cross_entropy_subtracts_its_target_from_a_stored_sigmoid() {
    assert_needed(Function::LogSoftmaxSlope, |round, profile| {
        judge_gradient(total_entropy, 1.0, |z| round(round(sigmoid(z)) - 1.0), profile)
    });
}

#[test]
fn binary_cross_entropy_subtracts_a_stored_logarithm_from_its_logit() {
    assert_needed(Function::BinaryCrossEntropy, |round, profile| {
        let model = Formula::new(|a, b| binary_cross_entropy_with_logits(a, b).reshape_dyn());
        let (z, input) = (-7.0, (vector(&[-7.0]), vector(&[0.0])));
        let loss = model.predict::<f64>(&input)?.mapv(|_| round(z - round(sigmoid(z).ln())));
        model
            .context(&input)?
            .judge_strictly(&Candidate::new().with("output/prediction", &loss), profile)
    });
}

#[derive(Model)]
pub struct Logits;

#[forward]
impl Logits {
    pub fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 2] {
        x
    }
}

#[test]
fn cross_entropy_stores_its_logarithms_before_their_mean() {
    let logarithm = |z: f64| sigmoid(-z).ln();
    assert_needed(Function::LogSoftmax, |round, profile| {
        let loss = |(a, b): (f64, f64)| -round((round(logarithm(a)) + round(logarithm(b))) / 2.0);
        let error = |(a, b)| (1.0 + 2.0 * loss((a, b)) / (logarithm(a) + logarithm(b))).abs();
        let pairs = (0..64).flat_map(|a| (0..64).map(move |b| [a, b].map(|z| f64::from(z) / 8.0)));
        let (a, b) = pairs.map(Into::into).max_by(|&p, &q| error(p).total_cmp(&error(q))).unwrap();
        let logits: Array2<f64> = array![[0.0, a], [0.0, b]];
        let candidate = Candidate::new()
            .with("output/prediction", &logits)
            .with("output/loss", &ulpine::ndarray::arr0(loss((a, b))));
        Logits
            .context(&logits)?
            .loss(cross_entropy, &array![0, 0])?
            .judge_strictly(&candidate, profile)
    });
}

#[test]
fn the_gradient_of_a_variance_starts_from_a_stored_mean() -> Result<()> {
    // The mean is 32.125, which bf16 rounds to 32.
    let input = (vector(&[31.0, 33.25]), vector(&[0.0]));
    let model =
        Formula::new(|a, _| a.reshape_dyn::<Tensor![2]>().variance_along::<0>(0).reshape_dyn());
    let candidate = Candidate::new()
        .with("grad/input/a", &array![-1.0, 1.25])
        .allow_missing("output/prediction");
    let mut profile = Profile::bf16();
    for verdict in [Verdict::Consistent, Verdict::Impossible] {
        assert_eq!(model.backward(&input).judge_strictly(&candidate, &profile)?.verdict(), verdict);
        profile.algorithms.stored_steps = false;
    }
    Ok(())
}

#[test]
fn cross_entropy_stores_its_total() -> Result<()> {
    // The total is 1.0036, which bf16 rounds to 1.
    let logits: Array2<f64> = array![[0.0, -5.625]];
    let candidate = Candidate::new()
        .with("output/prediction", &logits)
        .with("output/loss", &ulpine::ndarray::arr0(0.0));
    let (loss, mut profile) =
        (Logits.context(&logits)?.loss(cross_entropy, &array![0])?, Profile::bf16());
    for verdict in [Verdict::Inconclusive, Verdict::Impossible] {
        assert_eq!(loss.judge_strictly(&candidate, &profile)?.verdict(), verdict);
        profile.algorithms.stored_steps = false;
    }
    Ok(())
}

/// `loss` is 1.25 times a mean, whose slope is `slope` of each difference.
#[track_caller]
fn assert_stores_each_factor(loss: fn(Any, Any) -> Any, slope: fn(f64) -> f64) {
    let round = |x| BinaryFormat::BF16.round(x);
    let (a, b) = (Array1::from_iter(grid().into_iter().skip(5)), round(0.3));
    let gradient = a.mapv(|a| round(round(round(1.0 / 123.0) * slope(round(a - b))) * 1.25));
    let candidate =
        Candidate::new().with("grad/input/a", &gradient).allow_missing("output/prediction");
    let model = Formula::new(loss);
    let (backward, mut profile) =
        (model.backward(&(Approx::new(&a), vector(&[b; 123]))), Profile::bf16());
    for verdict in [Verdict::Consistent, Verdict::Impossible] {
        assert_eq!(backward.judge_strictly(&candidate, &profile).unwrap().verdict(), verdict);
        profile.algorithms.stored_steps = false;
    }
}

#[test]
fn the_gradients_of_squared_and_huber_losses_store_each_factor() {
    assert_stores_each_factor(|a, b| (mse(a, b) * 1.25).reshape_dyn(), |own| 2.0 * own);
    assert_stores_each_factor(
        |a, b| (huber(a, b, 7.0) * 1.25).reshape_dyn(),
        |own| own.clamp(-7.0, 7.0),
    );
}

#[test]
fn a_count_need_not_fit_f16() -> Result<()> {
    const COUNT: usize = 200_000;
    let round = |x| BinaryFormat::F16.round(x);
    let input = (vector(&vec![100.0; COUNT]), vector(&vec![0.0; COUNT]));
    type Loss = fn(Any, Any) -> Any;
    let cases: [(Loss, f64); 2] = [
        // Its share is subnormal, and is stored.
        (|a, b| mse(a, b).reshape_dyn(), round(2.0 / COUNT as f64) * 100.0),
        (|a, _| a.mean().reshape_dyn(), 1.0 / COUNT as f64),
    ];
    for (loss, slope) in cases {
        let model = Formula::new(loss);
        let ranges = model.backward(&input).ranges(&InputBox::new().cells(1), &Profile::f16())?;
        let (_, gradient) = ranges.results().find(|own| own.0 == "grad/input/a").unwrap();
        assert!((gradient.lows()[0]..=gradient.highs()[0]).contains(&round(slope)));
        assert!(gradient.errors()[0] < slope / 50.0);
    }
    Ok(())
}

//! What PyTorch gives with its default flags, where a sharper profile would rule it out.

use ulpine::Result;
use ulpine::judge::{Candidate, Verdict};
use ulpine::ndarray::{Array, Array1, Array2, Array4, ArrayD, arr0, array, aview1};
use ulpine::prelude::*;
use ulpine::profile::{Algorithms, Profile};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Trainable, dot, vector};

use crate::models::random;

/// In bf16, ones that are added in turn stop at 256.
const ROWS: usize = 400;
const STALLED: f32 = 256.0;

/// Gives the verdict under the profile that allows the `candidate`.
#[track_caller]
fn assert_only_stored_sums_give(computation: &impl Evaluate, candidate: &Candidate) -> Verdict {
    let verdict = |profile| computation.judge_strictly(candidate, &profile).unwrap().verdict();
    assert_eq!(verdict(Profile::bf16_f32_sums()), Verdict::Impossible);
    let allowed = verdict(Profile::bf16());
    assert_ne!(allowed, Verdict::Impossible);
    allowed
}

/// A cotangent of ones, and a candidate where each gradient is a stalled sum over the batch.
macro_rules! assert_gradients_may_stall {
    ($model:expr, $input:expr) => {{
        let (model, input) = ($model, $input);
        let (context, output) = (model.context(&input)?, model.predict::<f32>(&input)?);
        let mut seeds = context.seeds();
        seeds.output = Some(Approx::new(&output.mapv(|_| 1_f32)));
        let backward = context.backward(&seeds)?;
        let mut candidate = Candidate::new().allow_missing("output/prediction");
        for (key, own) in backward.bounds::<f32>(Bound::Running)?.report().tensors() {
            if key.starts_with("grad/layer") {
                let stalled = own.values().mapv(|x| STALLED.copysign(x as f32));
                candidate = candidate.with(key, &stalled);
            }
        }
        // That the profile allows a stalled sum does not make it usual.
        assert_ne!(assert_only_stored_sums_give(&backward, &candidate), Verdict::Consistent);
    }};
}

#[derive(Model, Init)]
struct Lookup {
    layer: Embedding<1, 2>,
}

#[forward]
impl Lookup {
    fn forward(&self, ids: Indices![Seq]) -> Tensor![Seq; 2] {
        self.layer.forward(ids)
    }
}

#[derive(Model, Init)]
struct Norm {
    layer: LayerNorm<2>,
}

#[forward]
impl Norm {
    fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 2] {
        self.layer.forward(x)
    }
}

/// With two channels its weight gradient is one product, and with one a sum of products.
#[derive(Model, Init)]
struct Pixel<const OUT: usize> {
    layer: Conv2d<1, OUT, 1>,
}

macro_rules! pixel {
    ($($out:literal),*) => {$(
        #[forward]
        impl Pixel<$out> {
            fn forward(&self, x: Tensor![Batch; 1, 1, 1]) -> Tensor![Batch; $out, 1, 1] {
                self.layer.forward(x)
            }
        }
    )*};
}
pixel!(1, 2);

#[test]
fn gradients_that_are_added_in_place_may_stall() -> Result<()> {
    assert_gradients_may_stall!(Lookup::seeded(0), Array1::<i64>::zeros(ROWS));
    let rows = Array2::from_shape_fn((ROWS, 2), |(_, at)| [1_f32, -1.0][at]);
    assert_gradients_may_stall!(Norm::seeded(0), rows);
    let images = Array4::<f32>::ones((ROWS, 1, 1, 1));
    assert_gradients_may_stall!(Pixel::<1>::seeded(0), images.clone());
    assert_gradients_may_stall!(Pixel::<2>::seeded(0), images);
    Ok(())
}

#[test]
fn cross_entropy_adds_its_rows_in_bf16() -> Result<()> {
    // The first row's loss is 256, and each ln 2 after it is under half an ulp of that.
    let logits = Array2::from_shape_fn((16, 2), |at| if at == (0, 1) { 256_f32 } else { 0.0 });
    let model = crate::sixteen_bits::Logits;
    let backward = model.context(&logits)?.loss(cross_entropy, &Array1::<i64>::zeros(16))?;
    let candidate =
        Candidate::new().with("output/prediction", &logits).with("output/loss", &arr0(16_f32));
    assert_only_stored_sums_give(&backward, &candidate);
    Ok(())
}

#[test]
fn the_fused_adam_rounds_its_constants_first() -> Result<()> {
    let grad: [f32; 16] = std::array::from_fn(|at| (at as f32 - 7.3) / 9.0);
    let model = Trainable::new([0.0; 16], |p, x| p * x);
    let context = model.context(&Approx::new(&aview1(&grad)))?;
    let backward = context.loss(|y: Any, _: Any| y.sum(), &vector(&[0.0]))?;
    let step = backward.descend(&Optimizer::new(Adam::default())?)?;

    let (grad, [rest1, rest2]) = (aview1(&grad), [0.9_f32, 0.999].map(|beta| 1.0 - beta));
    let (first, second) = (grad.mapv(|g| rest1 * g), grad.mapv(|g| rest2 * g * g));
    let moved = -(1e-3 / rest1) * &first / second.mapv(|v| v.sqrt() / rest2.sqrt() + 1e-8);
    let candidate = Candidate::new()
        .allow_missing("output/prediction")
        .with("output/loss", &arr0(0_f32))
        .with("grad/p", &grad)
        .with("updated/p", &moved)
        .with("updated_state/p.exp_avg", &first)
        .with("updated_state/p.exp_avg_sq", &second);
    for profile in [Profile::any_order(), Profile::cuda()] {
        step.judge(&candidate, &profile)?.assert_passes();
        let algorithms = Algorithms { stepwise_constants: false, ..profile.algorithms };
        let judgement = step.judge(&candidate, &Profile { algorithms, ..profile })?;
        assert_eq!(judgement.verdict(), Verdict::Impossible);
    }
    Ok(())
}

/// The digits that TF32 keeps.
fn cut(x: f32) -> f32 {
    f32::from_bits(x.to_bits() >> 13 << 13)
}

#[test]
fn cuda_has_tf32_in_a_convolution_and_the_judge_says_so() -> Result<()> {
    let mut model = Pixel::<2>::seeded(0);
    model.layer.bias = None;
    let x = random((8, 1), 1.0, 0).into_shape_with_order((8, 1, 1, 1)).unwrap();
    let weight: ArrayD<f32> = model.params().layer.weight.values();
    let y = Array::from_shape_fn((8, 2, 1, 1), |(image, out, ..)| {
        cut(x[[image, 0, 0, 0]]) * cut(weight[[out, 0, 0, 0]])
    });
    let context = model.context(&x)?;
    let judge =
        |y, profile| context.judge(&Candidate::new().with("output/prediction", y), &profile);
    judge(&y, Profile::cuda())?.assert_passes();
    assert_mentions(judge(&y, Profile::any_order())?, &["impossible", "the profile `tf32`"]);
    let wrong = y.mapv(|y| y + y * y);
    assert_mentions(judge(&wrong, Profile::cuda())?, &["Winograd"]);
    Ok(())
}

#[test]
fn cuda_has_f32_in_other_products_and_may_flush() -> Result<()> {
    let (x, model) = (1.0009_f32, Trainable::new([1.0], dot));
    let judge = |x: f32, y: f32, profile| {
        let candidate = Candidate::new().with("output/prediction", &array![[y]]);
        model.context(&vector(&[x.into()]))?.judge(&candidate, &profile)
    };
    judge(x, cut(x), Profile::tf32())?.assert_passes();
    let judgement = judge(x, cut(x), Profile::cuda())?;
    assert!(judgement.verdict() == Verdict::Impossible && !judgement.to_string().contains("FFT"));
    assert_eq!(judge(1e-39, 0.0, Profile::cuda())?.verdict(), Verdict::Inconclusive);
    Ok(())
}

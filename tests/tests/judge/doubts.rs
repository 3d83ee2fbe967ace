//! Nothing passes that says nothing.

use ulpine::Result;
use ulpine::formats::{Accumulated, BF16};
use ulpine::judge::{Candidate, Doubt, Verdict};
use ulpine::ndarray::{Array2, aview1};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Formula, only};

use crate::models::{candidate_of, output_in, random, random_bf16};

const OUTPUT: &str = "output/prediction";

#[test]
fn a_result_that_has_lost_its_digits_is_inconclusive_until_something_decides_it() -> Result<()> {
    let model = Formula::new(|a, b| (a * 0.01 + b).named("sum") - b);
    let input = (random_bf16((4, 16), 1.0, 0), random_bf16((4, 16), 100.0, 1));
    let judge = |candidate: &Candidate| model.context(&input)?.judge(candidate, &Profile::bf16());
    let zeros = Candidate::new().with(OUTPUT, &Array2::<f32>::zeros((4, 16)));
    for lost in [output_in::<Accumulated<BF16>>(model, &input), zeros] {
        let judgement = judge(&lost)?;
        assert!(matches!(judgement.tensors()[0].whole.doubt, Some(Doubt::LostDigits(_))));
        assert!(judgement.verdict() == Verdict::Inconclusive && !judgement.passes(), "{judgement}");
        assert_mentions(judgement, &["lost its digits", "Intermediates or a wider format"]);
    }
    judge(&output_in::<f32>(model, &input))?.assert_passes();
    let all = model.context(&input)?.bounds::<Accumulated<BF16>>(Bound::Running)?;
    judge(&candidate_of(all.report()))?.assert_passes();
    Ok(())
}

#[test]
fn a_mask_does_not_make_up_for_lost_digits() -> Result<()> {
    let model = Formula::new(|a, b| (a + 1024.0) - 1024.0 + b);
    let mask = Array2::from_shape_fn((4, 16), |(_, at)| if at == 0 { -1e9_f32 } else { 0.0 });
    let input = (random_bf16((4, 16), 0.5, 0), Approx::new(&mask));
    let candidate = output_in::<Accumulated<BF16>>(model, &input);
    assert_eq!(
        model.context(&input)?.judge(&candidate, &Profile::bf16())?.verdict(),
        Verdict::Inconclusive
    );
    Ok(())
}

fn softmax(a: Any, _: Any) -> Any {
    a.reshape_dyn::<Tensor![4, 16]>().softmax().reshape_dyn()
}

#[test]
fn gradients_that_the_cotangent_makes_zero_show_nothing() -> Result<()> {
    let (model, input) =
        (Formula::new(softmax), (Approx::new(&random((4, 16), 1.0, 0)), only(&[]).1));
    let backward = model.backward(&input);
    let honest = candidate_of(backward.bounds::<f32>(Bound::Running)?.report());
    for candidate in [honest.clone().with("grad/input/a", &Array2::<f32>::zeros((4, 16))), honest] {
        let judgement = backward.judge(&candidate, &Profile::any_order())?;
        assert_eq!(judgement.get("grad/input/a").unwrap().whole.doubt, Some(Doubt::Cotangent));
        assert_eq!(judgement.verdict(), Verdict::Inconclusive, "{judgement}");
        assert_mentions(judgement, &["A random cotangent would decide it"]);
    }
    Ok(())
}

#[test]
fn a_gradient_that_is_zero_for_every_cotangent_may_be_noise() -> Result<()> {
    let model = Formula::new(|a, b| softmax(a + b, b) * a);
    let input = (Approx::new(&random((4, 16), 1.0, 0)), Approx::new(&aview1(&[0.3_f32])));
    let backward = model.backward(&input);
    let honest = candidate_of(backward.bounds::<f32>(Bound::Running)?.report());
    backward.judge(&honest, &Profile::any_order())?.assert_passes();
    let wrong = honest.with("grad/input/b", &aview1(&[1e-3_f32]));
    assert!(backward.judge(&wrong, &Profile::any_order())?.verdict() >= Verdict::Suspicious);
    Ok(())
}

#[test]
fn an_overflow_that_the_profile_allows_excuses_no_zeros() -> Result<()> {
    let model = Formula::new(|a, _| {
        let x: Tensor![4, 64] = a.reshape_dyn();
        (x / x.square().mean_along::<1>().reshape_dyn::<Tensor![4, 1]>().sqrt()).reshape_dyn()
    });
    let mut x = random((4, 64), 1.0, 0);
    x.column_mut(7).fill(320.0);
    let input = (Approx::new(&x), only(&[]).1);
    let judge = |candidate| model.context(&input)?.judge(&candidate, &Profile::f16());
    judge(output_in::<f32>(model, &input))?.assert_passes();
    for garbage in [Array2::zeros((4, 64)), random((4, 64), 1.0, 1)] {
        assert_eq!(judge(Candidate::new().with(OUTPUT, &garbage))?.verdict(), Verdict::Suspicious);
    }
    Ok(())
}

#[derive(Model, Init)]
struct Rectified {
    layers: [Linear<64, 64>; 4],
}

#[forward]
impl Rectified {
    fn forward(&self, x: Tensor![Batch; 64]) -> Tensor![Batch; 64] {
        self.layers.iter().fold(x, |x, layer| layer.forward(x).relu())
    }
}

#[test]
fn close_comparisons_excuse_flips_and_no_zeros() -> Result<()> {
    let model = Rectified::seeded(0);
    for seed in 0..3 {
        let context = model.context(&random((16, 64), 1.0, seed))?;
        let mut seeds = context.seeds();
        seeds.output = Some(random_bf16((16, 64), 1.0, 9));
        let backward = context.backward(&seeds)?;
        let honest = candidate_of(backward.bounds::<Accumulated<BF16>>(Bound::Running)?.report());
        let judgement = backward.judge(&honest, &Profile::bf16())?;
        judgement.assert_passes();
        assert!(judgement.get("grad/layers.0.weight").unwrap().whole.branch_allowance > 0.0);
        let zeros = honest.with("grad/layers.0.weight", &Array2::<f32>::zeros((64, 64)));
        assert!(backward.judge(&zeros, &Profile::bf16())?.verdict() >= Verdict::Suspicious);
    }
    Ok(())
}

#[test]
fn a_sigmoid_has_no_branch() -> Result<()> {
    let (model, input) = (
        Formula::new(|a, b| (a * b - a).sigmoid()),
        (random_bf16((64, 64), 1.0, 0), random_bf16((64, 64), 1.0, 1)),
    );
    let judgement = model
        .context(&input)?
        .judge(&output_in::<Accumulated<BF16>>(model, &input), &Profile::bf16())?;
    assert!(
        judgement.passes() && judgement.tensors()[0].whole.branch_allowance == 0.0,
        "{judgement}"
    );
    Ok(())
}

//! Sound rewritings pass, whether or not a profile lists them.

use ulpine::Result;
use ulpine::float::BinaryFormat;
use ulpine::formats::{Accumulated, BF16, F16};
use ulpine::judge::{Candidate, Verdict};
use ulpine::ndarray::{Array2, Ix2};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Formula};

use crate::models::{candidate_of, output_in, random, random_bf16};

type Function = fn(Any, Any) -> Any;
type Rows = Tensor![32, 64];

fn rows(a: Any, function: impl FnOnce(Rows) -> Rows) -> Any {
    function(a.reshape_dyn()).reshape_dyn()
}

fn peak(x: Rows) -> Tensor![32, 1] {
    x.max_along::<1>().reshape_dyn()
}

fn total(x: Rows) -> Tensor![32, 1] {
    x.sum_along::<1>().reshape_dyn()
}

fn softmax(a: Any, _: Any) -> Any {
    rows(a, |x| x.softmax())
}

fn unfused_softmax(a: Any, _: Any) -> Any {
    rows(a, |x| {
        let powers = (x - peak(x)).exp();
        powers / total(powers)
    })
}

fn capped(a: Any, _: Any) -> Any {
    (a / 50.0).tanh() * 50.0
}

fn capped_by_exponentials(a: Any, _: Any) -> Any {
    (1.0 - 2.0 / ((a / 25.0).exp() + 1.0)) * 50.0
}

fn input(deviation: f64, seed: u64) -> (Approx, Approx) {
    (random_bf16((32, 64), deviation, seed), random_bf16((32, 64), 1.0, seed + 100))
}

#[test]
fn other_formulas_pass_in_f32() -> Result<()> {
    let pairs: [[Function; 2]; 6] = [
        [capped, capped_by_exponentials],
        [softmax, |a, _| rows(a, |x| (x - (peak(x) + total((x - peak(x)).exp()).ln())).exp())],
        [softmax, |a, _| {
            let (log2_e, ln_2) = (std::f64::consts::LOG2_E, std::f64::consts::LN_2);
            rows(a, |x| {
                let powers = ((x * log2_e - peak(x) * log2_e) * ln_2).exp();
                powers * (1.0 / total(powers))
            })
        }],
        [|a, _| a.sigmoid(), |a, _| (a * 0.5).tanh() * 0.5 + 0.5],
        [|a, _| a.softplus(), |a, _| (a.exp() + 1.0).ln()],
        [|a, b| (a - b) * 0.37, |a, b| a * 0.37 - b * 0.37],
    ];
    for ([model, rewritten], seed) in pairs.into_iter().zip(0..) {
        for input in [input(1.0, seed), input(8.0, seed)] {
            let candidate = output_in::<f32>(Formula::new(rewritten), &input);
            Formula::new(model)
                .context(&input)?
                .judge(&candidate, &Profile::any_order())?
                .assert_passes();
        }
    }
    Ok(())
}

#[test]
fn fused_and_unfused_forms_pass_for_each_other_in_16_bits() -> Result<()> {
    let pairs: [[Function; 2]; 4] = [
        [softmax, unfused_softmax],
        [|a, _| a.gelu(), |a, _| a * 0.5 * ((a * 0.5_f64.sqrt()).erf() + 1.0)],
        [|a, b| a.silu() * b, |a, b| a / ((-a).exp() + 1.0) * b],
        // One side has the constant in 16 bits, where it is off by nearly half an ulp.
        [|a, _| a * 1.0038, |a, _| a * 1.0],
    ];
    for (pair, seed) in pairs.into_iter().zip(0..) {
        let [first, second] = pair.map(Formula::new);
        for [model, other] in
            [[first, second], [second, first]].into_iter().take(if seed < 3 { 2 } else { 1 })
        {
            let input = input(2.0, seed);
            let context = model.context(&input)?;
            context
                .judge(&output_in::<Accumulated<BF16>>(other, &input), &Profile::bf16())?
                .assert_passes();
            let in_f16 =
                context.judge(&output_in::<Accumulated<F16>>(other, &input), &Profile::f16())?;
            assert_eq!(in_f16.passes(), seed < 3, "{in_f16}");
        }
    }
    Ok(())
}

#[test]
fn a_rewriting_that_leaves_the_profile_passes_with_a_note_unless_the_judge_is_strict() -> Result<()>
{
    let (model, input) = (Formula::new(capped), input(3.0, 0));
    let candidate = output_in::<f32>(Formula::new(capped_by_exponentials), &input);
    let judgement = model.context(&input)?.judge(&candidate, &Profile::any_order())?;
    assert_eq!(judgement.verdict(), Verdict::Consistent);
    assert_mentions(judgement, &["does not allow", "sound rewriting"]);
    let strict = model.context(&input)?.judge_strictly(&candidate, &Profile::any_order())?;
    assert_eq!(strict.verdict(), Verdict::Impossible);
    Ok(())
}

#[test]
fn a_sum_may_have_any_order_in_f32_but_no_16_bit_total() -> Result<()> {
    let x = random((4, 4096), 1.0, 0).mapv(|x| BinaryFormat::BF16.round_f32(x.abs()));
    let model =
        Formula::new(|a, _| a.reshape_dyn::<Tensor![4, 4096]>().sum_along::<1>().reshape_dyn());
    let input = (Approx::new(&(&x * 1.1)), Approx::new(&x));
    let judge = |sum: &dyn Fn(&[f32]) -> f32, profile| {
        let sums =
            Array2::from_shape_fn((4, 1), |(row, _)| sum((&x.row(row) * 1.1).as_slice().unwrap()));
        let sums = sums.into_shape_with_order(model.predict::<f32>(&input)?.shape()).unwrap();
        model.context(&input)?.judge(&Candidate::new().with("output/prediction", &sums), &profile)
    };
    let in_turn = |terms: &[f32]| terms.iter().sum::<f32>();
    judge(&in_turn, Profile::any_order())?.assert_passes();
    judge(&|terms| terms.iter().rev().sum(), Profile::any_order())?.assert_passes();
    judge(&|terms| terms.chunks(100).map(in_turn).sum(), Profile::any_order())?.assert_passes();
    let round = |x| BinaryFormat::BF16.round_f32(x);
    judge(&|terms| round(in_turn(terms)), Profile::bf16())?.assert_passes();
    let stalled = judge(&|terms| terms.iter().fold(0.0, |sum, x| round(sum + x)), Profile::bf16())?;
    assert!(stalled.verdict() >= Verdict::Suspicious);
    Ok(())
}

#[test]
fn a_softmax_gradient_from_the_stored_result_passes_where_the_rows_are_peaked() -> Result<()> {
    let (model, input) = (Formula::new(|a, b| softmax(a, b) * b), input(12.0, 3));
    let round = |x: f64| BinaryFormat::BF16.round(x);
    let y = Formula::new(softmax)
        .predict::<f64>(&input)?
        .into_dimensionality::<Ix2>()
        .unwrap()
        .mapv(round);
    let g = input.1.values::<f64>().into_dimensionality::<Ix2>().unwrap();
    let along = (&y * &g).sum_axis(ulpine::ndarray::Axis(1)).insert_axis(ulpine::ndarray::Axis(1));
    let gradient = (&y * &(&g - &along)).mapv(round);
    let candidate =
        Candidate::new().with("grad/input/a", &gradient).allow_missing("output/prediction");
    model.backward(&input).judge(&candidate, &Profile::bf16())?.assert_passes();
    Ok(())
}

#[test]
fn a_gradient_that_cancels_behind_a_renormalised_softmax_may_be_noise() -> Result<()> {
    let model = Formula::new(|a, b| {
        let chosen = softmax(a, b) * b.relu();
        rows(chosen, |x| x / total(x)) * b
    });
    let input = input(1.0, 5);
    let backward = model.backward(&input);
    let in_f32 = candidate_of(backward.bounds::<f32>(Bound::Running)?.report());
    backward.judge(&in_f32, &Profile::any_order())?.assert_passes();
    let in_bf16 = candidate_of(backward.bounds::<Accumulated<BF16>>(Bound::Running)?.report());
    backward.judge(&in_bf16, &Profile::bf16())?.assert_passes();
    Ok(())
}

#[test]
fn the_verdict_does_not_depend_on_the_memory_that_runs_are_kept_in() -> Result<()> {
    let (model, input) = (Formula::new(softmax), input(2.0, 0));
    let candidate = output_in::<Accumulated<BF16>>(Formula::new(unfused_softmax), &input);
    let judge = || model.context(&input)?.judge(&candidate, &Profile::bf16());
    let small = ulpine::Limits { memory: 1 << 20, ..Default::default() }.apply(judge)?;
    assert_eq!(small.tensors()[0].whole.tests, judge()?.tensors()[0].whole.tests);
    Ok(())
}

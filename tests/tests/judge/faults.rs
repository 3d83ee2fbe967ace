//! Each statistic sees a fault that is too small for the others, and the judgement says what it is.

use ulpine::Result;
use ulpine::float::BinaryFormat;
use ulpine::formats::{Accumulated, BF16};
use ulpine::judge::{Candidate, Judgement, Statistic, Test, Verdict};
use ulpine::ndarray::{Array2, Ix2, s};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Formula, only};

use crate::models::{Decoder, candidate_of, output_in, random, random_bf16};

const OUTPUT: &str = "output/prediction";

fn product(a: Any, b: Any) -> Any {
    a.reshape_dyn::<Tensor![96, 64]>().matmul(b.reshape_dyn::<Tensor![64, 128]>()).reshape_dyn()
}

fn to_nearest(x: f64) -> f64 {
    BinaryFormat::BF16.round(x)
}

/// Judges a bf16 product whose f64 result is spoilt, and then rounded.
fn judge_product(spoil: impl FnOnce(&mut Array2<f64>), round: fn(f64) -> f64) -> Judgement {
    let input = (random_bf16((96, 64), 0.125, 0), random_bf16((64, 128), 1.0, 1));
    let model = Formula::new(product);
    let mut y = model.predict::<f64>(&input).unwrap().into_dimensionality::<Ix2>().unwrap();
    spoil(&mut y);
    let candidate = Candidate::new().with(OUTPUT, &y.mapv(round));
    model.context(&input).unwrap().judge(&candidate, &Profile::bf16()).unwrap()
}

#[track_caller]
fn failed(judgement: &Judgement, statistic: Statistic) -> &Test {
    let mut tests = judgement.tensors()[0].whole.tests.iter();
    let found = tests.find(|test| test.statistic == statistic && test.excess() > 1.0);
    found.unwrap_or_else(|| panic!("{statistic:?} passes\n{judgement}"))
}

/// The deviation of one rounding to bf16 of a number near 1.
const ROUNDING: f64 = 0.42 / 256.0;

fn noise(shape: (usize, usize), roundings: f64) -> Array2<f64> {
    random(shape, roundings * ROUNDING, 7).mapv(f64::from)
}

#[test]
fn an_error_in_one_region_is_found_there() {
    judge_product(|_| {}, to_nearest).assert_passes();
    let everywhere = judge_product(|y| *y += &noise((96, 128), 1.2), to_nearest);
    failed(&everywhere, Statistic::Tensor);
    for (statistic, rows, columns) in [
        (Statistic::Row, 17..18, 0..128),
        (Statistic::Column, 0..96, 40..41),
        (Statistic::Tile, 32..48, 64..80),
    ] {
        let errors = noise((rows.len(), columns.len()), 2.0);
        let spoil = |y: &mut Array2<f64>| {
            y.slice_mut(s![rows.clone(), columns.clone()]).scaled_add(1.0, &errors)
        };
        let judgement = judge_product(spoil, to_nearest);
        assert_eq!(failed(&judgement, statistic).region, [rows, columns]);
        let whole = &judgement.tensors()[0].whole.tests[0];
        assert!(whole.statistic == Statistic::Tensor && whole.excess() < 1.0);
    }
    let one = judge_product(|y| y[[5, 9]] += 0.06, to_nearest);
    assert_eq!(failed(&one, Statistic::Element).region, [5..6, 9..10]);
    assert_eq!(one.tensors()[0].whole.worst_element, [5, 9]);
}

#[test]
fn a_note_says_that_its_figure_is_an_average() {
    let judgement = judge_product(|y| *y *= 1.5, to_nearest);
    assert_mentions(judgement, &["the root mean square of the errors", "times what is usual"]);
}

#[test]
fn a_bias_below_one_rounding_is_seen() {
    failed(&judge_product(|y| *y += 0.3 * ROUNDING, to_nearest), Statistic::Offset);
    let scaled = judge_product(|y| *y *= 1.0015, to_nearest);
    failed(&scaled, Statistic::Scale);
    assert!((scaled.tensors()[0].whole.rescaled.unwrap() / 0.0015 - 1.0).abs() < 0.2);
    let cut = |x: f64| f64::from(f32::from_bits((x as f32).to_bits() >> 16 << 16));
    assert!(failed(&judge_product(|_| {}, cut), Statistic::Truncation).score > 0.0);
}

#[test]
fn rows_with_scales_of_their_own_are_seen() {
    let one = judge_product(|y| y.row_mut(3).mapv_inplace(|x| x * 1.02), to_nearest);
    assert_eq!(failed(&one, Statistic::RegionScale).region, [3..4, 0..128]);
    let all = judge_product(|y| *y *= &(noise((96, 1), 3.0) + 1.0), to_nearest);
    failed(&all, Statistic::RegionScales);
}

#[test]
fn a_fault_of_twice_the_stated_sensitivity_is_seen_and_one_of_a_third_is_not() {
    let sensitivity = judge_product(|_| {}, to_nearest).tensors()[0].sensitivity().unwrap();
    for (times, passes) in [(1.0 / 3.0, true), (2.0, false)] {
        let scaled = judge_product(|y| *y *= 1.0 + times * sensitivity.scale, to_nearest);
        let typical = |y: &mut Array2<f64>| {
            *y.iter_mut().find(|x| (0.5..0.6).contains(*x)).unwrap() += times * sensitivity.element;
        };
        assert_eq!([scaled.passes(), judge_product(typical, to_nearest).passes()], [passes; 2]);
    }
}

#[test]
fn a_wrong_scale_in_one_layer_is_placed_and_estimated() -> Result<()> {
    let (model, x) = (Decoder::seeded(0), random((64, 32), 1.0, 0));
    let judge = |port: &Decoder| {
        let theirs = port.context(&x)?.bounds::<Accumulated<BF16>>(Bound::Running)?;
        model.context(&x)?.judge(&candidate_of(theirs.report()), &Profile::bf16())
    };
    judge(&model)?.assert_passes();
    let mut port = model.clone();
    port.layers[1].sharper_by = -0.03;
    let judgement = judge(&port)?;
    assert_eq!(judgement.verdict(), Verdict::Suspicious, "{judgement}");
    let gain = judgement.gain().unwrap_or_else(|| panic!("{judgement}"));
    assert!(
        gain.place.layer.starts_with("layers.1") && (gain.share + 0.03).abs() < 0.006,
        "{gain}"
    );
    let culprit = judgement.first_wrong().unwrap();
    assert!(culprit.is_estimate && culprit.place == gain.place);
    assert_mentions(judgement, &["as if the result of", "% smaller"]);
    Ok(())
}

#[test]
fn without_intermediates_the_last_operation_is_not_blamed() -> Result<()> {
    let (model, x) = (Decoder::seeded(0), random((64, 32), 1.0, 0));
    let right = model.predict::<f32>(&x)?;
    for wrong in [&right * 0.0, &right * 1.5, random((64, 32), 1.0, 1)] {
        let judgement =
            model.context(&x)?.judge(&Candidate::new().with(OUTPUT, &wrong), &Profile::bf16())?;
        assert!(!judgement.passes() && judgement.first_wrong().is_none(), "{judgement}");
        assert_mentions(judgement, &["give intermediates"]);
    }
    Ok(())
}

#[test]
fn a_failure_gives_the_worst_element_with_its_exact_value_and_allowance() -> Result<()> {
    let candidate = Candidate::new().with(OUTPUT, &ulpine::ndarray::array![1.0_f32, 4.25, 9.0]);
    let context = Formula::new(|a, _| a.square());
    let judgement =
        context.context(&only(&[1.0, 2.0, 3.0]))?.judge(&candidate, &Profile::any_order())?;
    let worst = judgement.tensors()[0].whole.worst;
    assert_eq!([worst.value, worst.exact], [4.25, 4.0]);
    assert!(worst.allowed_error < 1e-6 && (1e-7..1e-5).contains(&worst.allowance));
    assert_mentions(
        judgement,
        &["at [1], is 4.25000000e0", "exact value is 4.00000000e0", "stay within"],
    );
    Ok(())
}

#[test]
fn masks_excuse_no_other_element_however_many_they_are() -> Result<()> {
    for masked in [1, 60] {
        let mask =
            Array2::from_shape_fn((8, 64), |(_, at)| if at < masked { -1e9_f32 } else { 0.0 });
        let input = (random_bf16((8, 64), 1.0, 0), Approx::new(&mask));
        let (model, wrong) =
            (Formula::new(|a, b| a.tanh() + b), Formula::new(|a, b| a.tanh() * 1.03 + b));
        let judge = |own| {
            model
                .context(&input)?
                .judge(&output_in::<Accumulated<BF16>>(own, &input), &Profile::bf16())
        };
        judge(model)?.assert_passes();
        assert!(judge(wrong)?.verdict() >= Verdict::Suspicious);
    }
    Ok(())
}

#[test]
fn a_nan_is_traced_to_where_it_began() -> Result<()> {
    let model = Formula::new(|a, _| (a.square() - a.square() * 0.5).sqrt());
    let input = only(&[1.0, 300.0]);
    let theirs = output_in::<Accumulated<ulpine::formats::F16>>(model, &input);
    let judgement = model.context(&input)?.judge(&theirs, &Profile::f16())?;
    let origin = judgement.non_finite_origin().unwrap_or_else(|| panic!("{judgement}"));
    assert_eq!((origin.fault, &*origin.operation), (ulpine::Fault::Overflow, "square"));
    assert_eq!(judgement.verdict(), Verdict::Suspicious);

    let judgement = model.context(&input)?.judge(&theirs, &Profile::any_order())?;
    assert!(judgement.non_finite_origin().is_none());
    assert_mentions(judgement, &["a formula of the runtime's", "`f16`"]);
    Ok(())
}

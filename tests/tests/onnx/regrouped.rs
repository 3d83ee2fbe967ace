//! Sums that a backend groups, scales or stores in another way than the graph does.
//!
//! Most terms are just under half an ulp of the first one, so that a chain loses them all.

use ndarray::ArrayD;
use ulpine::certificate::{InputBox, Ranged};
use ulpine::float::BinaryFormat;
use ulpine::profile::{Algorithms, Profile};
use ulpine::{Approx, Evaluate};

use crate::text::context;

/// Just under half an ulp of 1.
fn small(format: BinaryFormat) -> f64 {
    127.0 / 128.0 / f64::from(1 << format.precision())
}

/// A 1, and then small terms.
fn stalling(format: BinaryFormat, count: usize) -> Vec<f64> {
    Vec::from_iter((0..count).map(|at| if at == 0 { 1.0 } else { small(format) }))
}

fn chain(format: BinaryFormat, terms: &[f64]) -> f64 {
    terms.iter().fold(0.0, |sum, &term| format.round(sum + format.round(term)))
}

fn output(text: &str, profile: &Profile) -> Ranged {
    context(text).ranges(&InputBox::new().cells(1), profile).unwrap()["output/y"].clone()
}

/// The gradient of the input `x`.
fn gradient(text: &str, cotangent: &[f64], profile: &Profile) -> Ranged {
    let model = context(text);
    let values = Vec::from_iter(cotangent.iter().map(|&g| g as f32));
    let cotangent = ArrayD::from_shape_vec(model.cotangent_shape().unwrap(), values).unwrap();
    let backward = model.backward(&Approx::new(&cotangent)).unwrap();
    backward.ranges(&InputBox::new().cells(1), profile).unwrap()["grad/input/x"].clone()
}

/// Asserts that element `at` may be `computed`, and that this takes at least `share` of its bound.
#[track_caller]
fn assert_allows(ranged: &Ranged, at: usize, [computed, exact]: [f64; 2], share: f64) {
    let [low, high, error] =
        [ranged.lows(), ranged.highs(), ranged.errors()].map(|all| *all.iter().nth(at).unwrap());
    let used = (computed - exact).abs() / error;
    assert!((share..=1.0).contains(&used), "it uses {used} of the bound");
    assert!((low..=high).contains(&computed), "{computed} is outside [{low}, {high}]");
}

#[test]
fn the_gradient_of_a_linear_resize_may_be_one_chain_over_all_axes() {
    let text = "in x f32[2,2]; let n i64[2] {9,9};
        y = Resize x _ _ n mode=linear coordinate_transformation_mode=align_corners";
    let weights = Vec::from_iter((0..81).map(|at| f64::from((8 - at / 9) * (8 - at % 9)) / 64.0));
    for (format, profile) in
        [(BinaryFormat::F32, Profile::any_order()), (BinaryFormat::F16, Profile::f16())]
    {
        let cotangent = stalling(format, 81).into_iter().zip(&weights);
        let cotangent =
            Vec::from_iter(cotangent.map(|(term, &w)| format.round(term / w.max(1.0 / 64.0))));
        let terms = Vec::from_iter(cotangent.iter().zip(&weights).map(|(g, w)| g * w));
        let sums = [chain(format, &terms), terms.iter().sum()];
        assert_allows(&gradient(text, &cotangent, &profile), 0, sums, 0.6);
    }
}

#[test]
fn past_its_last_element_a_linear_resize_may_send_back_two_terms() {
    let (format, text) =
        (BinaryFormat::F32, "in x f32[2]; let n i64[1] {256}; y = Resize x _ _ n mode=linear");
    let (mut cotangent, mut terms) = (vec![0.0; 64], Vec::new());
    for (at, term) in (64..256).zip(stalling(format, 192)) {
        let past = ((f64::from(at) + 0.5) / 128.0 - 0.5).fract();
        let weights = if at < 192 { vec![past] } else { vec![1.0 - past, past] };
        let g = format.round(term / weights[0]);
        terms.extend(weights.iter().map(|w| g * w));
        cotangent.push(g);
    }
    let sums = [chain(format, &terms), terms.iter().sum()];
    assert_allows(&gradient(text, &cotangent, &Profile::any_order()), 1, sums, 0.7);
}

fn scaled_product(x: &[f64], scaling: &str, scale: f64) -> String {
    let listed = Vec::from_iter(x.iter().map(f64::to_string)).join(",");
    format!(
        "in x f32[{0},1] {{{listed}}}; let c f32[] {{{scale}}}; let w f32[{0},1] {{1}};
        s = {scaling} x c; t = Transpose s; y = MatMul t w",
        x.len()
    )
}

/// Times 15/8, half an ulp of the sum is little more than half the share of it that it was.
#[test]
fn a_number_before_a_product_may_be_applied_to_its_sum() {
    let (format, profile) = (BinaryFormat::F32, Profile::any_order());
    let terms = stalling(format, 100);
    let sums = [chain(format, &terms), terms.iter().sum()];
    for (scaling, scale, factor) in [("Mul", 1.875, 1.875), ("Div", 0.53125, 1.0 / 0.53125)] {
        let ranged = output(&scaled_product(&terms, scaling, scale), &profile);
        assert_allows(&ranged, 0, [format.round(sums[0] * factor), sums[1] * factor], 0.9);
    }
    let gemm = "in x f32[1,1]; let w f32[1,100] {1}; y = Gemm x w alpha=1.875";
    assert_allows(&gradient(gemm, &terms, &profile), 0, sums.map(|sum| sum * 1.875), 0.9);
}

#[test]
fn a_product_may_round_its_operand_before_a_late_scale() {
    // Its product with the scale is a number of TF32.
    let (x, scale) = (1.0 + 1.0 / 2048.0, f64::from(1.875_f32 / (1.0 + 1.0 / 2048.0)));
    let ranged = output(&scaled_product(&[x], "Mul", scale), &Profile::tf32_nearest());
    assert_allows(&ranged, 0, [scale, x * scale], 0.9);
}

#[test]
fn a_factor_within_an_operator_may_be_applied_to_its_sum() {
    let (format, text) =
        (BinaryFormat::F32, "in x f32[1,1,65]; y = AveragePool x kernel_shape=[33]");
    let terms = stalling(format, 33);
    let sums = [format.round(chain(format, &terms) / 33.0), terms.iter().sum::<f64>() / 33.0];
    assert_allows(&gradient(text, &terms, &Profile::any_order()), 32, sums, 0.8);
}

#[test]
fn a_power_of_two_costs_nothing_when_it_is_applied_late() {
    let algorithms = Algorithms { late_scales: false, ..Profile::any_order().algorithms };
    let text = scaled_product(&[1.0, 0.3, 0.5], "Mul", 0.125);
    let in_place = output(&text, &Profile { algorithms, ..Profile::any_order() });
    assert_eq!(output(&text, &Profile::any_order()).errors(), in_place.errors());
}

#[test]
fn the_gradient_of_shared_values_may_be_stored_after_each_head() {
    let text = "in q f32[1,32,1,1]; in k f32[1,1,1,1]; in x f32[1,1,1,1]; y = Attention q k x";
    let terms = stalling(BinaryFormat::BF16, 32);
    let sums = [chain(BinaryFormat::BF16, &terms), terms.iter().sum()];
    assert_allows(&gradient(text, &terms, &Profile::bf16()), 0, sums, 0.5);
}

#[test]
fn an_operator_stores_its_gradient_before_another_is_added_to_it() {
    let (g, c) = (1.0 + 1.0 / 128.0, -127.0 / 128.0);
    let sums = [g + BinaryFormat::BF16.round(g * c), g + g * c];
    for shape in ["[]", "[1]"] {
        let text = format!("in x f32{shape}; let c f32[] {{{c}}}; t = Mul x c; y = Add t x");
        assert_allows(&gradient(&text, &[g], &Profile::bf16_f32_sums()), 0, sums, 0.5);
    }
}

#[test]
fn an_operator_that_reads_a_tensor_twice_may_store_the_sum_of_its_shares() {
    let (text, format) =
        ("in x f32[1]; t = Concat x x axis=0; y = Concat t x axis=0", BinaryFormat::BF16);
    let terms = [1.0, small(format), -1.0];
    let ranged = gradient(text, &terms, &Profile::bf16_f32_sums());
    assert_allows(&ranged, 0, [chain(format, &terms), small(format)], 0.25);
}

#[test]
fn an_operand_that_is_repeated_gets_gradients_that_are_stored_apart() {
    let (text, format) = ("in x f32[1]; y = Concat x x x axis=0", BinaryFormat::BF16);
    let terms = [1.0, small(format), -1.0];
    let ranged = gradient(text, &terms, &Profile::bf16_f32_sums());
    assert_allows(&ranged, 0, [chain(format, &terms), small(format)], 0.2);
}

#[test]
fn a_late_scale_rounds_a_total_although_it_was_exact_for_a_term() {
    let (format, c) = (BinaryFormat::F32, 1.0 + 633.0 / 65536.0);
    let terms = [1.0, 1.0 / 256.0 + 1.0 / 16_777_216.0];
    let text = format!("in x f32[1]; let c f32[2] {{{c}}}; y = Mul x c");
    let sums = [format.round(chain(format, &terms) * c), (terms[0] + terms[1]) * c];
    assert_allows(&gradient(&text, &terms, &Profile::any_order()), 0, sums, 0.9);
}

//! For each rule, an execution that uses more than half of its bound.

use ulpine::Constant;
use ulpine::certificate::InputBox;
use ulpine::float::BinaryFormat;
use ulpine::prelude::*;
use ulpine::profile::{
    Accuracy, Algorithms, Direction, Format, Function as Stated, MultiplyAdd, Order, Profile,
    Underflow,
};
use ulpine_tests::formula::{Any, Formula, Trainable, dot, vector};

use crate::{Function, U, as_row, at, floats, over, used};

#[track_caller]
fn assert_sharp(
    name: &str,
    function: Function,
    [a, b]: [&[f32]; 2],
    profile: &Profile,
    computed: f32,
) {
    let input = (floats(a), floats(b));
    let exact = Formula::new(function).exact(&input);
    let share = used(&at(function, &input, profile), &[computed.into()], &exact, name);
    assert!(share > 0.55, "{name} uses {share} of its bound");
}

/// The operands are stored as given, and are exactly that plus their declared errors.
#[test]
fn every_rule_needs_what_it_carries_over_from_its_operands() {
    const E: f64 = 1.0 / 1024.0;
    /// A name, the function, its first operand with its errors, and its second.
    type Case<'a> = (&'a str, Function, &'a [f64], &'a [f64], f64);
    let cases: &[Case] = &[
        ("add", |a, b| a + b, &[1.0], &[E], 0.0),
        ("add, right", |a, b| b + a, &[1.0], &[E], 0.0),
        ("mul", |a, b| a * b, &[3.0], &[E], 5.0),
        ("mul, right", |a, b| b * a, &[3.0], &[E], 5.0),
        ("div", |a, b| a / b, &[3.0], &[E], 5.0),
        ("div, right", |a, b| b / a, &[3.0], &[-E], 5.0),
        ("product", dot, &[3.0], &[E], 5.0),
        ("product, right", |a, b| dot(b, a), &[3.0], &[E], 5.0),
        ("square", |a, _| a.square(), &[3.0], &[E], 0.0),
        ("sqrt", |a, _| a.sqrt(), &[3.0], &[-E], 0.0),
        ("sqrt at 0", |a, _| a.relu().sqrt(), &[0.0], &[E], 0.0),
        ("abs", |a, _| a.abs(), &[-3.0], &[E], 0.0),
        ("maximum", |a, b| a.maximum(b), &[3.0], &[E], 3.0),
        ("exp", |a, _| a.exp(), &[1.0], &[E], 0.0),
        ("exp_m1", |a, _| a.exp_m1(), &[1.0], &[E], 0.0),
        ("ln", |a, _| a.ln(), &[0.5], &[-E], 0.0),
        ("ln_1p", |a, _| a.ln_1p(), &[0.5], &[-E], 0.0),
        ("tanh", |a, _| a.tanh(), &[0.5], &[-E], 0.0),
        ("erf", |a, _| a.erf(), &[0.5], &[-E], 0.0),
        ("erfc", |a, _| a.erfc(), &[0.5], &[-E], 0.0),
        ("atan", |a, _| a.atan(), &[0.5], &[-E], 0.0),
        ("sin", |a, _| a.sin(), &[0.5], &[-E], 0.0),
        ("cos", |a, _| a.cos(), &[0.5], &[E], 0.0),
        ("a branch", |a, b| a.greater(b).select(b, 0.0), &[3.0], &[E], 3.0),
        ("a seamless branch", |a, _| a.leaky_relu(0.25), &[0.0], &[E], 0.0),
        ("softmax", |a, _| as_row::<2>(a).softmax().reshape_dyn(), &[0.0, 1.0], &[E, -E], 0.0),
        (
            "log_softmax",
            |a, _| as_row::<2>(a).log_softmax().reshape_dyn(),
            &[0.0, 1.0],
            &[E, -E],
            0.0,
        ),
    ];
    for &(name, function, a, errors, b) in cases {
        let (formula, b) = (Formula::new(function), vector(&[b]));
        let mut stored = vector(a);
        stored.declare_errors(&ndarray::Array1::from_iter(errors.iter().map(|e| e.abs()))).unwrap();
        let moved: Vec<f64> = a.iter().zip(errors).map(|(a, error)| a + error).collect();
        let (input, exact) = ((stored, b.clone()), formula.exact(&(vector(&moved), b)));
        let computed = Vec::from_iter(formula.predict::<f32>(&input).unwrap().mapv(f64::from));
        for profile in [Profile::ulpine(), Profile::any_order()] {
            let share = used(&at(function, &input, &profile), &computed, &exact, name);
            assert!(share > 0.55, "{name} uses {share} of its bound under {}", profile.name);
        }
    }
}

#[test]
fn one_rounding_over_a_box_takes_half_an_ulp() {
    let cases: [(&str, Function); 5] = [
        ("add", |a, b| a + b),
        ("mul", |a, b| a * b),
        ("div", |a, b| a / b),
        ("sqrt", |a, _| a.sqrt()),
        ("cast", |a, _| a.cast(BinaryFormat::BF16)),
    ];
    let points: Vec<f32> = (0..64).map(|i| 1.3 + i as f32 / 641.0).collect();
    for (name, function) in cases {
        let (formula, input) = (Formula::new(function), (floats(&points), floats(&[1.1])));
        let ranged =
            over(function, &input, InputBox::new().range("a", 1.25..=1.5), &Profile::ulpine());
        let computed = Vec::from_iter(formula.predict::<f32>(&input).unwrap().mapv(f64::from));
        let share = used(&ranged, &computed, &formula.exact(&input), name);
        assert!(share > 0.8, "{name} uses {share} of its bound");
    }
}

/// 1.5, and then many addends that are each lost.
fn stalling(addend: f32) -> Vec<f32> {
    std::iter::once(1.5).chain([addend; 40]).collect()
}

#[test]
fn a_sum_can_lose_half_an_ulp_with_each_term() {
    let (terms, ones) = (stalling(U), [1.0; 41]);
    let chain = terms.iter().sum();
    let sum: Function = |a, _| a.sum().reshape_dyn();
    for order in [Order::LeftToRight, Order::Any] {
        let profile = Profile { order, ..Profile::ulpine() };
        assert_sharp("a sum", sum, [&terms, &[0.0]], &profile, chain);
        assert_sharp("a product", dot, [&terms, &ones], &profile, chain);
    }
    assert_sharp("Ulpine's product", dot, [&terms, &ones], &Profile::ulpine(), chain);
}

#[test]
fn a_sum_that_starts_from_its_bias_loses_at_the_size_of_the_bias() {
    let any = Profile { order: Order::Any, ..Profile::ulpine() };
    let chain = [U; 40].iter().fold(1.5, |sum, term| sum + term);
    assert_sharp("a bias", |a, b| dot(a, b) + 1.5, [&[U; 40], &[1.0; 40]], &any, chain);
}

#[test]
fn any_order_may_start_from_the_last_term() {
    let any = Profile { order: Order::Any, ..Profile::ulpine() };
    let terms = Vec::from_iter(stalling(U).into_iter().rev());
    assert_sharp("backward", dot, [&terms, &[1.0; 41]], &any, 1.5);
}

#[test]
fn each_product_of_a_batch_has_its_own_operands() {
    let batched: Function = |a, b| {
        let [a, b]: [Tensor![2, 2; 2]; 2] = [a.reshape_dyn(), b.reshape_dyn()];
        a.matmul(b).reshape_dyn()
    };
    let values = floats(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    let input = (values.clone(), values);
    let exact = Formula::new(batched).exact(&input);
    let computed = Vec::from_iter(exact.iter().map(Real::to_f64));
    used(&at(batched, &input, &Profile::ulpine()), &computed, &exact, "a batch");
}

#[test]
fn a_truncating_accumulator_can_lose_a_whole_ulp_with_each_term() {
    let truncating = Profile { accumulation: Direction::TowardZero, ..Profile::ulpine() };
    assert_sharp("truncation", dot, [&stalling(1.99 * U), &[1.0; 41]], &truncating, 1.5);
    let merging = Profile { order: Order::Any, ..truncating };
    let biased: Function = |a, b| (dot(b, b) * 0.0 + 1.5).abs() + dot(a, b);
    assert_sharp("a bias", biased, [&[1.99 * U; 40], &[1.0; 40]], &merging, 1.5);
}

/// An H100 aligns the terms as if the subnormal factor were 2^-14.
#[test]
fn terms_are_cut_at_the_last_place_that_a_subnormal_product_seems_to_have() {
    let (least, large, small) = (1.0 / 16_777_216.0, 32_768.0, 1.0 / 2048.0);
    let a = [&[least, -least][..], &[small; 14]].concat();
    let b = [&[large, large][..], &[small * (1.0 - 1.0 / 128.0); 14]].concat();
    let profile = Profile { storage: Format::F32, ..Profile::f16() };
    assert_sharp("on the left", dot, [&a, &b], &profile, 0.0);
    assert_sharp("on the right", dot, [&b, &a], &profile, 0.0);

    // Terms from outside the product are cut there too, if they are merged into its sum.
    const SMALL: f64 = 0.99 / 4_194_304.0;
    let merged: Function = |a, b| dot(a, b) - SMALL - SMALL - SMALL;
    assert_sharp("merged terms", merged, [&[least], &[large]], &profile, least * large);
}

#[test]
fn a_constant_may_be_rounded_at_each_step() {
    let (profile, one): (_, &[f32]) = (Profile::any_order(), &[1.0]);
    let rest: Function = |a, _| a * (1.0 - Constant::from(0.999));
    assert_sharp("a difference", rest, [one; 2], &profile, 1.0 - 0.999);
    // The base is exact, and its cube is off by the four ulps that `exp` may be.
    let cube: Function = |a, _| a * (Constant::from(1.015625).powi(3) - 1.0);
    let power = 1.015625 * 1.015625 * 1.015625 + 8.0 * U;
    assert_sharp("a power", cube, [one; 2], &profile, power - 1.0);
    let large: Function = |a, _| a * Constant::from(0.999).powi(1000);
    let power = (0..1000).fold(1.0, |power, _| power * f64::from(0.999_f32));
    assert_sharp("a rounded base", large, [one; 2], &profile, power as f32);
}

#[test]
fn simulations_round_constants_at_each_step_and_stay_in_range() {
    let function: Function = |a, _| {
        let near_one = (Constant::pi() / 1000.0).cos() * Constant::from(1e-3).exp().sqrt();
        a * ((near_one + 0.1).powi(2).ln() / 2.0 - Constant::from(1.1).ln())
    };
    let (formula, input) = (Formula::new(function), (floats(&[1.0]), floats(&[1.0])));
    let (context, profile) = (formula.context(&input).unwrap(), Profile::any_order());
    let [once, in_steps] = [0, 1].map(|seed| {
        let computed = context.simulate(&profile, seed).unwrap().output.sum();
        used(&at(function, &input, &profile), &[computed], &formula.exact(&input), "steps")
    });
    assert!(in_steps > 20.0 * once, "{in_steps} and {once}");
    let vanishing = Formula::new(|a, _| a / (1.0 - Constant::from(1.0 - 1e-9)));
    assert!(vanishing.context(&input).unwrap().ranges(&InputBox::new(), &profile).is_err());
}

#[test]
fn a_power_may_round_its_exponent() {
    const ODD: u64 = (1 << 24) + 1;
    const BASE: f64 = 1.0 + 1.0 / 262_144.0;
    let cases: [(Function, f64); 2] = [
        (|a, _| a * Constant::from(BASE).powi(ODD), BASE.powi(1 << 24)),
        (|a, _| a * Constant::from(-1.0).powi(ODD), 1.0),
    ];
    let (input, profile) = ((floats(&[1.0]), floats(&[1.0])), Profile::any_order());
    for (function, computed) in cases {
        let (formula, ranged) = (Formula::new(function), at(function, &input, &profile));
        assert!(used(&ranged, &[computed], &formula.exact(&input), "exponent") > 0.3);
        let simulated = formula.context(&input).unwrap().simulate(&profile, 1).unwrap().output;
        assert!((simulated.sum() / computed - 1.0).abs() < 1e-6);
    }
}

#[test]
fn a_power_that_underflows_is_not_negative() {
    let input = (floats(&[1.0]), floats(&[1.0]));
    let roots: [Function; 2] = [
        |a, _| a * Constant::from(0.5).powi(201).sqrt(),
        |a, _| a * Constant::from(-0.5).powi(200).sqrt(),
    ];
    for root in roots {
        used(
            &at(root, &input, &Profile::any_order()),
            &[0.0],
            &Formula::new(root).exact(&input),
            "0",
        );
    }
    assert!(
        at(|a, _| a * Constant::from(-0.5).powi(3), &input, &Profile::any_order()).high() < 0.0
    );
}

#[test]
fn a_separate_product_is_rounded_by_itself() {
    // Both products are ties. One rounds down and the other up, and no sum is rounded.
    let (x, y) = (1.0 + 1.0 / 4096.0_f32, 1.0 + 3.0 / 4096.0_f32);
    let separate = Profile { multiply_add: MultiplyAdd::Separate, ..Profile::ulpine() };
    assert_sharp(
        "one product",
        dot,
        [&[x], &[x]],
        &Profile { order: Order::Any, ..separate.clone() },
        x * x,
    );
    let a = [-0.53125, x, -x, x, -x, x, -x, x, -x];
    let b = [1.0, x, y, x, y, x, y, x, y];
    assert_sharp("a chain", dot, [&a, &b], &separate, a.iter().zip(b).map(|(a, b)| a * b).sum());
}

#[test]
fn a_folded_scale_adds_roundings_to_the_terms_and_keeps_those_of_the_sum() {
    let algorithms = Algorithms { folded_scales: true, ..Algorithms::default() };
    let folding = Profile { algorithms, order: Order::Any, ..Profile::ulpine() };
    // Scaled first, the terms stall at 1, where a rounding is largest. Scaled last, at 4/3.
    let terms: Vec<f32> = std::iter::once(1.34).chain([1.3 * U; 200]).collect();
    let computed = terms.iter().map(|term| term * 0.75).sum();
    assert_sharp(
        "a sum",
        |a, _| (a.sum() * 0.75).reshape_dyn(),
        [&terms, &[0.0]],
        &folding,
        computed,
    );

    let biased: Function = |a, _| (a.sum() * 0.75 + 1.5).reshape_dyn();
    assert_sharp("a scaled bias", biased, [&[1.3 * U; 200], &[0.0]], &folding, 1.5);

    // Each factor takes the scale's root, and all of that is rounded up to bf16.
    let (narrow, x) = (|x: f64| BinaryFormat::BF16.round(x), 1.5 + 1.0 / 128.0);
    let factor = narrow(x * narrow(1.0079_f64.sqrt())) as f32;
    let profile = Profile { operands: Format::BF16, ..folding };
    let scaled: [Function; 3] = [
        |a, b| dot(a, b) * 1.0079,
        |a, b| (dot(a, b) + (-a).relu()) * 1.0079,
        |a, b| ((-a).relu() + dot(a, b)) * 1.0079,
    ];
    for function in scaled {
        assert_sharp("factors", function, [&[x as f32]; 2], &profile, factor * factor);
    }
}

#[test]
fn whatever_depends_on_no_input_is_a_scale_that_may_be_folded() {
    fn error<const N: usize>(model: &Trainable<N>, x: &[f32], folded_scales: bool) -> f64 {
        let algorithms = Algorithms { folded_scales, ..Algorithms::default() };
        let profile = Profile { algorithms, order: Order::Any, ..Profile::ulpine() };
        let ranges = model.context(&floats(x)).unwrap().ranges(&InputBox::new().cells(1), &profile);
        ranges.unwrap().output.errors().sum()
    }
    let cases: [(Function, bool); _] = [
        (|p, x| (x + 0.3) * p, true),
        (|p, x| p * (x + 0.3), true),
        (|p, _| p.abs() * (p + 0.3), true),
        (|p, x| (p + 0.3) * x.abs(), false),
        (|p, x| x.abs() * (p + 0.3), false),
    ];
    for (index, (function, folds)) in cases.into_iter().enumerate() {
        let (model, x) = (Trainable::new([1.3], function), [0.9]);
        // A folded scale takes four roundings, and a plain product two at most.
        assert_eq!(error(&model, &x, true) > 2.0 * error(&model, &x, false), folds, "case {index}");
    }
}

#[test]
fn a_saturating_cast_loses_what_it_clips() {
    let cast: Function = |a, _| a.cast(BinaryFormat::E4M3.saturating(true));
    assert_sharp("clipping", cast, [&[1000.0], &[0.0]], &Profile::ulpine(), 448.0);
}

#[test]
fn narrow_operands_lose_half_a_place_or_a_whole_one() {
    let (half, nearly) = (1.0 + 0.99 / 2048.0, 1.0 + 0.99 / 1024.0);
    let wide = InputBox::new().range("a", 1.0..=1.5);
    let cases =
        [(Profile::tf32_nearest(), half), (Profile::tf32(), nearly), (Profile::f16(), half)];
    for (profile, x) in cases {
        let input = (floats(&[x]), floats(&[1.0]));
        let ranged = over(dot, &input, wide.clone(), &Profile { storage: Format::F32, ..profile });
        let share = used(&ranged, &[1.0], &Formula::new(dot).exact(&input), "an operand");
        assert!(share > 0.9, "{share}");
    }
}

#[test]
fn an_underflow_loses_half_a_subnormal_or_a_whole_one() {
    let (mul, tiny): (Function, f32) = (|a, b| a * b, f32::MIN_POSITIVE);
    let flushing = Profile { underflow: Underflow::Flush, ..Profile::ulpine() };
    assert_sharp("a flushed result", mul, [&[tiny], &[0.9]], &flushing, 0.0);
    assert_sharp("a flushed operand", mul, [&[0.9 * tiny], &[1e30]], &flushing, 0.0);
    assert_sharp(
        "a halved subnormal",
        mul,
        [&[f32::from_bits(1)], &[0.5]],
        &Profile::ulpine(),
        0.0,
    );
    assert_sharp("a flushed term", dot, [&[tiny], &[0.99]], &flushing, 0.0);
}

#[test]
fn a_reciprocal_adds_a_rounding() {
    let algorithms = Algorithms { reciprocal: true, ..Algorithms::default() };
    let profile = Profile { algorithms, ..Profile::ulpine() };
    let (a, b): (Vec<f32>, Vec<f32>) =
        (0..400).map(|i| (1.9 + i as f32 / 4001.0, 1.1 + i as f32 / 577.0)).unzip();
    let (div, input): (Function, _) = (|a, b| a / b, (floats(&a), floats(&b)));
    let computed: Vec<f64> = a.iter().zip(&b).map(|(a, b)| (a * (1.0 / b)).into()).collect();
    assert!(
        used(&at(div, &input, &profile), &computed, &Formula::new(div).exact(&input), "1/b") > 0.9
    );
    let divided = at(div, &input, &Profile::ulpine()).lows();
    assert!(computed.iter().zip(divided).any(|(value, low)| *value < low));
}

#[test]
fn a_stated_accuracy_is_charged_in_full() {
    let stating = |function, ulps, absolute| Profile {
        accuracy: [(function, Accuracy { ulps, absolute })].into(),
        ..Profile::ulpine()
    };
    let (exp, sigmoid): (Function, Function) = (|a, _| a.exp(), |a, _| a.sigmoid());
    let off = f32::from_bits(ulpine::Scalar::exp(&0.01_f32).to_bits() + 179);
    assert_sharp("ulps", exp, [&[0.01], &[0.0]], &stating(Stated::Exp, 180.0, 0.0), off);
    assert_sharp(
        "a tail",
        sigmoid,
        [&[-30.0], &[0.0]],
        &stating(Stated::Sigmoid, 0.0, 1e-7),
        0.99e-7,
    );
}

#[test]
fn a_quantizer_moves_a_value_by_half_a_step() {
    fn quantized(x: Any, _: Any) -> Any {
        let quantizer = ulpine::float::Quantizer::new(0.25, 0, -128..=127);
        QuantizeDequantize::per_tensor(quantizer.unwrap()).forward(x)
    }
    assert_sharp("a step", quantized, [&[0.125], &[0.0]], &Profile::ulpine(), 0.0);
    assert_sharp("clipping", quantized, [&[100.0], &[0.0]], &Profile::ulpine(), 31.75);
}

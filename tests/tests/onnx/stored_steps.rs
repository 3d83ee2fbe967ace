//! PyTorch's formulas for operators that store 16-bit values on their way.

use ndarray::ArrayD;
use ulpine::certificate::InputBox;
use ulpine::float::BinaryFormat;
use ulpine::judge::{Candidate, Verdict};
use ulpine::profile::{Algorithms, Format, Profile};
use ulpine::{Approx, Evaluate};

use crate::text::context;

const GRADIENT: &str = "grad/input/x";

fn round(x: f64) -> f64 {
    BinaryFormat::BF16.round(x)
}

/// Numbers of bf16 that are spread from `low` to `high`, in no order.
fn spread(low: f64, high: f64) -> Vec<f64> {
    Vec::from_iter((0..128).map(|at| round(low + (high - low) * (f64::from(at) * 0.618).fract())))
}

fn input(shape: &str, x: &[f64]) -> String {
    format!("in x f32[{shape}] {{{}}}", Vec::from_iter(x.iter().map(f64::to_string)).join(","))
}

/// `values` are allowed for `key` only with stored steps, and are not accused. Simulated runs stay
/// within the bound.
#[track_caller]
fn assert_needed(text: &str, cotangent: &[f64], key: &str, values: Vec<f64>) {
    assert_needed_under(Profile::bf16_f32_sums(), text, cotangent, key, values);
}

#[track_caller]
fn assert_needed_under(
    profile: Profile,
    text: &str,
    cotangent: &[f64],
    key: &str,
    values: Vec<f64>,
) {
    let model = context(text);
    let cotangent = Vec::from_iter(cotangent.iter().map(|&g| g as f32));
    let cotangent = ArrayD::from_shape_vec(model.cotangent_shape().unwrap(), cotangent).unwrap();
    let cotangent = Approx::new(&cotangent);
    let backward = model.backward(&cotangent).unwrap();
    let exact = backward.simulate(&Profile::f64(), 0).unwrap()[key].clone();
    let values = ArrayD::from_shape_vec(exact.shape(), values).unwrap();
    let candidate = Candidate::new().with(key, &values);
    let candidate = ["output/y", GRADIENT, "grad/input/s", "grad/input/b", "grad/m", "grad/v"]
        .into_iter()
        .fold(candidate, Candidate::allow_missing);
    let judgement = backward.judge_strictly(&candidate, &profile).unwrap();
    assert!(judgement.verdict() <= Verdict::Inconclusive, "{text}\n{judgement}");

    let algorithms = Algorithms { stored_steps: false, ..profile.algorithms };
    let judgement =
        backward.judge_strictly(&candidate, &Profile { algorithms, ..profile.clone() }).unwrap();
    assert_eq!(judgement.verdict(), Verdict::Impossible, "{text}\n{judgement}");

    let ranged = backward.ranges(&InputBox::new().cells(1), &profile).unwrap()[key].clone();
    for seed in [2, 3, 6, 7] {
        let errors = &backward.simulate(&profile, seed).unwrap()[key] - &exact;
        let fits = errors.iter().zip(ranged.errors().iter()).all(|(own, &most)| own.abs() <= most);
        assert!(fits, "seed {seed} of {text}");
    }
}

#[test]
fn a_derivative_may_store_each_of_its_steps() {
    type Step = fn(f64, f64) -> f64;
    let erf: Step =
        |x, g| g * round(std::f64::consts::FRAC_2_SQRT_PI * round((-round(x * x)).exp()));
    let cases: [(&str, [f64; 2], Step); 11] = [
        ("Sin", [-3.0, 3.0], |x, g| g * round(x.cos())),
        ("Cos", [-3.0, 3.0], |x, g| -g * round(x.sin())),
        ("Sinh", [-3.0, 3.0], |x, g| g * round(x.cosh())),
        ("Erf", [-3.0, 3.0], erf),
        ("Reciprocal", [1.0, 4.0], |x, g| -g * round(round(1.0 / x).powi(2))),
        ("Atan", [0.5, 4.0], |x, g| g / round(round(x * x) + 1.0)),
        ("Asin", [0.7, 0.98], |x, g| g * round(1.0 / round(1.0 - round(x * x)).sqrt())),
        ("Acos", [0.7, 0.98], |x, g| -g * round(1.0 / round(1.0 - round(x * x)).sqrt())),
        ("Asinh", [0.5, 4.0], |x, g| g * round(1.0 / round(round(x * x) + 1.0).sqrt())),
        ("Acosh", [1.03, 1.3], |x, g| g * round(1.0 / round(round(x * x) - 1.0).sqrt())),
        ("Atanh", [0.7, 0.98], |x, g| g / round(1.0 - round(x * x))),
    ];
    for (operator, [low, high], gradient) in cases {
        let (x, mut g) = (spread(low, high), spread(1.0, 2.0));
        g.sort_by(f64::total_cmp);
        let values = x.iter().zip(&g).map(|(&x, &g)| round(gradient(x, g))).collect();
        assert_needed(&format!("{}; y = {operator} x", input("128", &x)), &g, GRADIENT, values);
    }
}

#[test]
fn a_slope_that_cancels_in_one_minus_a_rounded_square_is_not_accused_in_f32() {
    let slopes = [
        ("Asin", (|x| 1.0 / (1.0 - x * x).sqrt()) as fn(f32) -> f32),
        ("Acos", |x| -1.0 / (1.0 - x * x).sqrt()),
        ("Atanh", |x| 1.0 / (1.0 - x * x)),
    ];
    let x = Vec::from_iter((1..=128).map(|at| f64::from(1.0 - (at * at) as f32 * 3.1e-5)));
    for (operator, slope) in slopes {
        let model = context(&format!("{}; y = {operator} x", input("128", &x)));
        let backward = model.backward(&Approx::new(&ArrayD::<f32>::ones(vec![128]))).unwrap();
        for (gain, is_sound) in [(1.0, true), (1.0001, false)] {
            let values = ndarray::Array1::from_iter(x.iter().map(|&x| gain * slope(x as f32)));
            let candidate = Candidate::new().with(GRADIENT, &values).allow_missing("output/y");
            let judgement = backward.judge(&candidate, &Profile::any_order()).unwrap();
            assert_eq!(
                judgement.verdict() == Verdict::Consistent,
                is_sound,
                "{operator}: {judgement}"
            );
        }
    }
}

#[test]
fn so_may_one_whose_operands_are_numbers_of_the_format_already() {
    let (x, g) = (1.875_f64, 1.84375);
    let text = format!("{}; t = Neg x; r = Reciprocal t; y = Neg r", input("1", &[x]));
    assert_needed(&text, &[g], GRADIENT, vec![round(-g * round(round(1.0 / x).powi(2)))]);
}

#[test]
fn the_slope_of_a_power_may_store_its_exponent() {
    let (x, n) = (0.5_f64.powi(40), 1.0 / 512.0);
    let text = format!("{}; let n f32[] {{{n}}}; y = Pow x n", input("1", &[x]));
    assert_needed(&text, &[1.0], GRADIENT, vec![round(n * round(x.powf(round(n - 1.0))))]);
}

#[test]
fn a_power_and_a_product_may_store_theirs() {
    let x = spread(1.0, 2.0);
    let text = format!("{}; let n f32[] {{3}}; y = Pow x n", input("128", &x));
    let cubes = x.iter().map(|x| round(round(x * x) * x)).collect();
    assert_needed(&text, &[1.0; 128], "output/y", cubes);
    let text = format!("{}; let a i64[1] {{1}}; y = ReduceProd x a", input("32,4", &x));
    let products = x.chunks(4).map(|row| row.iter().fold(1.0, |all, x| round(all * x))).collect();
    assert_needed(&text, &[1.0; 32], "output/y", products);
}

#[test]
fn the_gradient_of_a_log_sum_exp_may_start_from_its_stored_result() {
    for x in [spread(30.0, 31.0), spread(-0.11, 0.0)] {
        let result = round(x.iter().map(|x| x.exp()).sum::<f64>().ln());
        let shares = x.iter().map(|x| round(round(x - result).exp())).collect();
        let text = format!("{}; y = ReduceLogSumExp x", input("128", &x));
        assert_needed(&text, &[1.0], GRADIENT, shares);
    }
}

/// Each row of four as stored statistics normalise it, and its reciprocal deviation.
fn normalised(x: &[f64]) -> impl Iterator<Item = (Vec<f64>, f64)> {
    x.chunks(4).map(|row| {
        let mean = row.iter().sum::<f64>() / 4.0;
        let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 4.0;
        let scale = round(1.0 / (variance + 1e-5).sqrt());
        (row.iter().map(|x| (x - round(mean)) * scale).collect(), scale)
    })
}

#[test]
fn a_normalisation_may_store_its_statistics() {
    let x = spread(28.0, 34.0);
    let text = |shape, channels, operator| {
        let parameters = format!("in s f32[{channels}] {{1}}; in b f32[{channels}] {{0}}");
        format!("{}; {parameters}; y = {operator}", input(shape, &x))
    };
    let layer = text("32,4", 4, "LayerNormalization x s b");
    let group = text("32,4,1", 4, "GroupNormalization x s b num_groups=1");
    let instance = text("1,32,4", 32, "InstanceNormalization x s b");
    // With a constant cotangent, only the mean of the normalised values is left.
    for g in [spread(-1.0, 1.0), vec![1.0; 128]] {
        let gradient = normalised(&x).zip(g.chunks(4)).flat_map(|((y, scale), g)| {
            let mean = g.iter().sum::<f64>() / 4.0;
            let along = g.iter().zip(&y).map(|(g, y)| g * y).sum::<f64>() / 4.0;
            g.iter().zip(y).map(move |(g, y)| round((g - mean - y * along) * scale))
        });
        let gradient = Vec::from_iter(gradient);
        for text in [&layer, &group, &instance] {
            assert_needed(text, &g, GRADIENT, gradient.clone());
        }
    }
    let y = Vec::from_iter(normalised(&x).flat_map(|(y, _)| y));
    assert_needed(&instance, &[1.0; 128], "output/y", y.iter().copied().map(round).collect());
    // Only the second row, whose mean is no number of bf16, sends anything to the weights.
    let g = Vec::from_iter((0..128).map(|at| f64::from(at / 4 == 1)));
    for text in [&layer, &group] {
        assert_needed(text, &g, "grad/input/s", y[4..8].iter().copied().map(round).collect());
    }
}

#[test]
fn a_batch_norm_with_16_bit_parameters_may_store_each_step() {
    let profile = Profile { master: Format::BF16, ..Profile::bf16_f32_sums() };
    let (x, mean, variance, weight, bias) = (spread(1.0, 2.0), -0.31640625, 3.0, 1.1640625, -1.25);
    let text = format!(
        "{}; in s f32[1] {{{weight}}}; in b f32[1] {{{bias}}}; let m f32[1] {{{mean}}};
        let v f32[1] {{{variance}}}; y = BatchNormalization x s b m v",
        input("128,1", &x)
    );
    let scale = round(1.0 / round(f64::sqrt(variance)));
    let y = x.iter().map(|x| round(round(round(round(x - mean) * scale) * weight) + bias));
    assert_needed_under(profile.clone(), &text, &x, "output/y", y.collect());
    let gradient = x.iter().map(|g| round(round(g * scale) * weight));
    assert_needed_under(profile, &text, &x, GRADIENT, gradient.collect());
}

#[test]
fn a_weight_is_stored_before_the_step_that_rounds_its_product() {
    let profile = Profile { master: Format::BF16, ..Profile::bf16_f32_sums() };
    let x = [1.0546875, -1.015625, 0.80078125, -0.85546875];
    let (weight, bias) = (f64::from(1.027_382_9_f32), -1.15625);
    let text = format!(
        "{}; in s f32[1] {{{weight}}}; in b f32[1] {{{bias}}}; y = InstanceNormalization x s b",
        input("1,1,4", &x)
    );
    let (y, scale) = normalised(&x).next().unwrap();
    let y = y.iter().map(|y| round(round(round(round(y / scale) * scale) * round(weight)) + bias));
    assert_needed_under(profile, &text, &x, "output/y", y.collect());
}

#[test]
fn in_f16_neither_a_count_nor_the_variance_of_a_batch_has_to_fit() {
    let profile = Profile { master: Format::F16, ..Profile::f16_f32_sums() };
    let x = Vec::from_iter((0..65_536).map(|at| f64::from(at % 2 * 600 - 300)));
    let parameters = "in s f32[1] {1}; in b f32[1] {0}";
    let model = context(&format!(
        "{}; {parameters}; y = InstanceNormalization x s b",
        input("1,1,65536", &x)
    ));
    let cotangent = Approx::new(&ndarray::Array3::from_elem((1, 1, 65_536), 0.01_f32));
    let ranges = model.backward(&cotangent).unwrap().ranges(&InputBox::new().cells(1), &profile);
    assert!(ranges.unwrap()[GRADIENT].errors().iter().all(|error| error.is_finite()));
}

#[test]
fn a_layer_norm_itself_keeps_its_statistics() {
    let model = context("in x f32[2,4]; let s f32[4]; y = LayerNormalization x s");
    let algorithms = Algorithms { stored_steps: false, ..Profile::bf16().algorithms };
    let [with, without] = [Profile::bf16(), Profile { algorithms, ..Profile::bf16() }]
        .map(|own| model.ranges(&InputBox::new().cells(1), &own).unwrap()["output/y"].clone());
    assert_eq!(with.errors(), without.errors());
}

#[test]
fn an_instance_norm_may_store_the_share_of_each_image() {
    let model =
        context("in x f32[2,1,2]; in s f32[1]; in b f32[1]; y = InstanceNormalization x s b");
    let cotangent = ndarray::array![[[1.0_f32, 1.0 / 512.0]], [[-1.0, 0.0]]];
    let cotangent = Approx::new(&cotangent);
    let backward = model.backward(&cotangent).unwrap();
    let ranges = backward.ranges(&InputBox::new().cells(1), &Profile::bf16()).unwrap();
    // The first image's share rounds to 1, and the second cancels that.
    assert!(ranges["grad/input/b"].lows().iter().all(|&low| low <= 0.0));
}

#[test]
fn a_log_softmax_may_store_its_total() {
    let x = spread(-6.0, 6.0);
    let y = x.chunks(2).flat_map(|row| {
        let peak = row[0].max(row[1]);
        let total = round(row.iter().map(|x| (x - peak).exp()).sum());
        row.iter().map(move |x| round(x - peak - round(total.ln())))
    });
    let text = format!("{}; y = LogSoftmax x", input("64,2", &x));
    assert_needed(&text, &[1.0; 128], "output/y", y.collect());
}

#[test]
fn a_constant_is_stored_as_an_initializer_is() {
    let differences = ["let c f32[] {1.003}", "c = Constant value=f32[]{1.003}"].map(|constant| {
        let model = context(&format!("in x f32[1] {{1}}; {constant}; y = Sub x c"));
        model.ranges(&InputBox::new().cells(1), &Profile::bf16()).unwrap()["output/y"].clone()
    });
    assert!(differences[0].high() >= 0.0);
    assert_eq!(differences[0].errors(), differences[1].errors());
}

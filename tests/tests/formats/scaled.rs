//! Block-scaled formats and scaled FP8.

use ndarray::{Array2, ArrayD, Axis};
use ulpine::certificate::InputBox;
use ulpine::formats::{BF16, Mixed, ScaledFormat};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Result, Status};
use ulpine_tests::audit::Audit;
use ulpine_tests::formula::{Any, Formula, only, vector};
use ulpine_tests::stored::read_arrays;
use ulpine_tests::{BOUNDS, assert_mentions};

use crate::two_to;

/// Each format with its name in the fixture, and its element's exponent bits, fraction bits and
/// largest number.
const FORMATS: [(&str, ScaledFormat, (i32, i32, f64)); 9] = [
    ("mxfp8", ScaledFormat::MXFP8, (4, 3, 448.0)),
    ("mxfp8_e5m2", ScaledFormat::MXFP8_E5M2, (5, 2, 57_344.0)),
    ("mxfp6_e2m3", ScaledFormat::MXFP6_E2M3, (2, 3, 7.5)),
    ("mxfp6_e3m2", ScaledFormat::MXFP6_E3M2, (3, 2, 28.0)),
    ("mxfp4", ScaledFormat::MXFP4, (2, 1, 6.0)),
    ("nvfp4", ScaledFormat::NVFP4, (2, 1, 6.0)),
    ("fp8_e4m3", ScaledFormat::FP8_E4M3, (4, 3, 448.0)),
    ("fp8_e5m2", ScaledFormat::FP8_E5M2, (5, 2, 57_344.0)),
    ("fp8_rows", ScaledFormat::FP8_E4M3.per_row(), (4, 3, 448.0)),
];

#[derive(Model)]
struct Stored {
    #[model(skip)]
    format: ScaledFormat,
}

#[forward]
impl Stored {
    fn forward(&self, x: Any) -> Any {
        x.quantize(self.format)
    }
}

fn stored(format: ScaledFormat, x: &Approx) -> ArrayD<f64> {
    Stored { format }.predict::<f64>(x).unwrap()
}

/// The element's numbers from 0 up, in the order of their codes.
fn numbers((exponent_bits, fraction_bits, largest): (i32, i32, f64)) -> Vec<f64> {
    let number = |code: i32| {
        let (field, fraction) = (code >> fraction_bits, code % (1 << fraction_bits));
        let significand = f64::from(fraction) / two_to(fraction_bits) + f64::from(field > 0);
        significand * two_to(field.max(1) + 1 - (1 << (exponent_bits - 1)))
    };
    (0..1 << (exponent_bits + fraction_bits)).map(number).filter(|&x| x <= largest).collect()
}

/// The nearest of `numbers`, and the one with the even code at a tie.
fn nearest(numbers: &[f64], x: f64) -> f64 {
    let rank = |&code: &usize| ((numbers[code] - x.abs()).abs().to_bits(), code % 2);
    numbers[(0..numbers.len()).min_by_key(rank).unwrap()].copysign(x)
}

#[test]
fn every_format_has_the_bits_of_torchao() {
    let fixture = read_arrays(include_bytes!("../../fixtures/scaled.safetensors"));
    for (name, format, _) in FORMATS {
        assert_eq!(stored(format, &Approx::new(&fixture["x"])), fixture[name], "{name}");
    }
}

#[test]
fn every_number_and_tie_of_an_element_is_rounded_to_nearest_even() {
    for (name, format, element) in FORMATS {
        let (numbers, largest) = (numbers(element), element.2);
        let ties = numbers.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
        let around =
            |x: f64| [(x as f32).next_down(), x as f32, (x as f32).next_up()].map(f64::from);
        let mut all = Vec::from_iter(ties.chain(numbers.iter().copied()).flat_map(around));
        // Only a power of two leaves room above the largest number.
        let is_mx = name.starts_with("mx");
        all.retain(|&x| x > 1e-9 && (is_mx || x <= largest));
        all.extend(is_mx.then(|| two_to(largest.log2() as i32 + 1) * (1.0 - two_to(-24))));
        let powers: &[i32] = if is_mx { &[-127, -20, 0, 100] } else { &[0] };
        for scale in powers.iter().map(|&power| two_to(power)) {
            // Each row holds the largest number, which fixes its scale.
            let element = |(row, column): (usize, usize)| [largest, all[row], -all[row]][column];
            let x =
                Array2::from_shape_fn((all.len(), 3), |at| f64::from((element(at) * scale) as f32));
            for (x, y) in x.iter().zip(stored(format, &Approx::new(&x))) {
                // NVFP4's scale of 1 is the product of 448 and a rounded 1/448.
                let slack = if name == "nvfp4" { two_to(-22) } else { 0.0 };
                let choices =
                    [1.0 - slack, 1.0 + slack].map(|by| nearest(&numbers, x / scale * by));
                assert!(choices.contains(&(y / scale)), "{name} of {x:e} is {y:e}");
            }
        }
    }
}

#[test]
fn the_scale_of_an_mx_block_is_right_in_every_binade_of_f32() {
    for (name, format, element) in FORMATS.into_iter().filter(|own| own.0.starts_with("mx")) {
        let (numbers, top) = (numbers(element), element.2.log2() as i32);
        let shares = [1.96875, 1.0, -0.3, 0.01, 1e-4];
        let value =
            |(row, column): (usize, usize)| (two_to(row as i32 - 149) * shares[column]) as f32;
        let x = Array2::from_shape_fn((277, shares.len()), value).mapv(f64::from);
        for (x, y) in x.rows().into_iter().zip(stored(format, &Approx::new(&x)).rows()) {
            let scale = two_to((x[0].log2().floor() as i32 - top).max(-127));
            assert_eq!(y, x.mapv(|x| nearest(&numbers, x / scale) * scale), "{name} of {x}");
        }
    }
}

#[test]
fn blocks_end_with_their_rows_and_keep_an_overflow_to_themselves() {
    let mut x = Array2::from_elem((2, 33), 1.0);
    (x[[0, 32]], x[[1, 32]]) = (1e6, f64::INFINITY);
    let y = stored(ScaledFormat::MXFP4, &Approx::new(&x));
    assert!(y.axis_iter(Axis(1)).take(32).all(|column| column.iter().all(|&y| y == 1.0)));
    assert!(y[[0, 32]] == 6.0 * two_to(17) && y[[1, 32]].is_nan());
    for format in [ScaledFormat::NVFP4, ScaledFormat::FP8_E4M3] {
        assert!(stored(format, &Approx::new(&x)).iter().all(|y| y.is_nan()));
        assert!(stored(format, &vector(&[0.0; 3])).iter().all(|&y| y == 0.0));
    }
    let empty = Stored { format: ScaledFormat::MXFP4.per_block(0) }.predict::<f32>(&vector(&[1.0]));
    assert_mentions(empty.unwrap_err(), &["at least one element"]);
}

/// Rows of 40 numbers of all sizes, which f32 does not hold.
fn scattered(seed: u64, size: f64) -> Array2<f64> {
    let mut rng = Rng::new(seed);
    let spread = [0.0, 2.0, 12.0, 40.0];
    Array2::from_shape_fn((4, 40), |(row, _)| {
        f64::from(rng.uniform(1.0)) * size * 0.7 * f64::from(-rng.uniform(spread[row]).abs()).exp2()
    })
}

fn with_stochastic_forms() -> impl Iterator<Item = (&'static str, ScaledFormat)> {
    FORMATS.into_iter().flat_map(|(name, own, _)| [(name, own), (name, own.stochastic(5))])
}

#[test]
fn tight_and_running_bounds_contain_the_unquantized_value() -> Result<()> {
    let mut audit = Audit::default();
    for (name, format) in with_stochastic_forms() {
        let (model, x) = (Stored { format }, Approx::new(&scattered(1, 3.0)));
        let (context, exact) = (model.context(&x)?, x.values::<Real>());
        for method in BOUNDS {
            for ours in [context.bounds::<f32>(method)?, context.bounds::<Mixed<BF16>>(method)?] {
                audit.tensor(&ours.output, &exact).unwrap_or_else(|why| panic!("{name}: {why}"));
            }
        }
    }
    audit.assert_shares(10_000, 1.0, 0.9);
    Ok(())
}

/// The share of its bound for all inputs that each element's error takes.
fn used(format: ScaledFormat, x: &Array2<f64>) -> Result<ArrayD<f64>> {
    let (model, x) = (Stored { format }, Approx::new(&x.mapv(|x| x as f32)));
    let ranges = model.context(&x)?.ranges(&InputBox::new(), &Profile::ulpine())?;
    Ok((stored(format, &x) - x.values::<f64>()).abs() / ranges.output.errors())
}

#[test]
fn the_rule_for_all_inputs_holds_at_every_size() -> Result<()> {
    for (name, format) in with_stochastic_forms() {
        for (seed, size) in (0..).zip([1e-44, 1e-37, 1e-30, 1e-13, 1.0, 5.0, 1e20, 1e38]) {
            let used = used(format, &scattered(seed, size))?;
            assert!(used.iter().all(|&share| share <= 1.0), "{name} at {size:e}: {used}");
        }
    }
    Ok(())
}

#[test]
fn each_term_of_that_rule_is_reached() -> Result<()> {
    for (name, format, element) in FORMATS {
        let (numbers, largest) = (numbers(element), element.2);
        let top = two_to(largest.log2() as i32);
        let half_step = top * two_to(-element.1 - 1);
        let clipped = if name.starts_with("mx") { top * 1.999 } else { largest };
        // Among many stochastic roundings, one goes the long way.
        let nearly = |x: f64| [x + half_step * 0.99, numbers[1] * 0.495];
        let far = |x: f64| [x + half_step * 0.2, numbers[1] * 0.1];
        for (format, [relative, least]) in [(format, nearly(top)), (format.stochastic(0), far(top))]
        {
            let x = Array2::from_shape_fn((200, 3), |at| [clipped, relative, least][at.1]);
            let used = used(format, &x)?.fold_axis(Axis(0), 0.0_f64, |a, &b| a.max(b));
            // Where clipping can cost more than rounding, it is the term that is reached.
            let shares = [used[0].max(used[1]), used[2]];
            assert!(shares.iter().all(|own| (0.6..=1.0).contains(own)), "{name}: {used}");
        }
    }
    Ok(())
}

#[test]
fn the_least_scales_are_in_that_rule_too() -> Result<()> {
    // Each last element is just under half of the least positive number of its block.
    let lost = 0.495;
    for (format, large, least) in [
        (ScaledFormat::NVFP4, 448.0 * 6.0, two_to(-6) * 0.5),
        (ScaledFormat::NVFP4, 0.0, two_to(-100) / (448.0 * 6.0) * two_to(-6) * 0.5),
        (ScaledFormat::FP8_E4M3, 0.0, 1e-12 / 448.0 * two_to(-9)),
        (ScaledFormat::MXFP4, 0.0, two_to(-127) * 0.5),
    ] {
        let used = used(format, &ndarray::array![[large], [least * lost]])?[[1, 0]];
        assert!((0.9..=1.0).contains(&used), "{format:?}: {used}");
    }
    Ok(())
}

#[test]
fn that_rule_holds_all_over_a_box() -> Result<()> {
    let sizes = scattered(0, 9.0).abs();
    for (name, format) in with_stochastic_forms() {
        let (model, inputs) = (Stored { format }, InputBox::new().each("x", &-&sizes, &sizes));
        let context = model.context(&sizes)?;
        let bounds = context.ranges(&inputs.cells(1), &Profile::ulpine())?.output.errors();
        for seed in 0..40 {
            let x = (&sizes * scattered(seed, 1.42)).into_dyn();
            let errors = (stored(format, &Approx::new(&x)) - &x).abs();
            assert!(errors.iter().zip(&bounds).all(|(error, bound)| error <= bound), "{name}");
        }
    }
    Ok(())
}

#[test]
fn a_gradient_is_quantized_only_where_that_is_asked_for() {
    let input = (vector(&[0.3, 5.0]), vector(&[6.0, 1.2]));
    let forward = Formula::new(|a, b| a.quantize(ScaledFormat::MXFP4) * b);
    let backward = Formula::new(|a, b| a.quantize_gradient(ScaledFormat::MXFP4) * b);
    for method in BOUNDS {
        let [forward, backward] =
            [forward, backward].map(|own| own.bound_gradients::<f64>(method, &input));
        assert_eq!(Vec::from_iter(forward.grad.input.a.values()), [6.0, 1.2]);
        assert_eq!(Vec::from_iter(forward.grad.input.b.values()), [0.5, 4.0]);
        assert_eq!(Vec::from_iter(backward.grad.input.a.values()), [6.0, 1.0]);
        assert_eq!(Vec::from_iter(backward.grad.input.b.values()), [0.3, 5.0]);
        assert!((0.199..0.201).contains(&backward.grad.input.a.error()));
    }
    let overflowed = Formula::new(|a, _| a.exp().quantize(ScaledFormat::MXFP8));
    assert_eq!(
        overflowed.bound::<f32>(Bound::Tight, &only(&[1.0, 99.0])).status(),
        Status::Unbounded
    );
}

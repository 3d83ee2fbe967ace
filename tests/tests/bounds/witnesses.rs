//! For each term of each rule, an input where that term is all of the bound and the true error is
//! more than half of it. Halving the term breaks the bound there; doubling it fails the test too.

use ulpine::prelude::*;
use ulpine::{Scalar, Status};
use ulpine_tests::BOUNDS;
use ulpine_tests::audit::{Audit, assert_sharp};
use ulpine_tests::formula::{Any, Formula, Trainable, dot, only, vector};

type Input = (Approx, Approx);

/// A stored value and its declared error.
type Within = (f64, f64);

const UNUSED: Within = (0.0, 0.0);

/// The unit roundoffs.
const U32: f64 = f32::EPSILON as f64 / 2.0;
const U64: f64 = f64::EPSILON / 2.0;

fn declared(a: Within, b: Within) -> Input {
    let [a, b] = [a, b].map(|(value, error)| vector(&[value]).with_error(error).unwrap());
    (a, b)
}

fn corners(a: Within, b: Within) -> impl Iterator<Item = Input> {
    let end = |(value, error): Within, sign: f64| {
        Approx::new(&ndarray::array![Real::from_f64(value) + Real::from_f64(sign * error)])
    };
    [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)]
        .into_iter()
        .map(move |(of_a, of_b)| (end(a, of_a), end(b, of_b)))
}

/// Declared errors that dwarf every rounding leave only a rule's spread.
#[track_caller]
fn spread(function: fn(Any, Any) -> Any, a: Within, b: Within) {
    let formula = Formula::new(function);
    let exact: Vec<_> = corners(a, b).map(|corner| formula.exact(&corner)).collect();
    for method in BOUNDS {
        assert_sharp(&formula.bound::<f32>(method, &declared(a, b)), &exact);
    }
}

/// The same for the gradient by `a`.
#[track_caller]
fn gradient_spread(function: fn(Any, Any) -> Any, a: Within, b: Within) {
    let formula = Formula::new(function);
    let slope = |corner| formula.backward(&corner).exact().unwrap().grad.input.a.clone().unwrap();
    let exact: Vec<_> = corners(a, b).map(slope).collect();
    for method in BOUNDS {
        assert_sharp(&formula.bound_gradients::<f32>(method, &declared(a, b)).grad.input.a, &exact);
    }
}

/// Exact operands leave only a rule's rounding. In f64 the computed value is the midpoint of the
/// tight enclosure, so the tight bound is that enclosure's radius.
#[track_caller]
fn rounding<S: Scalar>(method: Bound, function: fn(Any, Any) -> Any, input: Input) {
    let formula = Formula::new(function);
    assert_sharp(&formula.bound::<S>(method, &input), &[formula.exact(&input)]);
}

/// Enough operands with full mantissas that some result lies near a rounding boundary.
fn assorted<S: Scalar>() -> Input {
    let series = |step: f64| (1..100).map(move |i| S::from_f64(f64::from(i) * step).to_f64());
    (vector(&Vec::from_iter(series(0.0371))), vector(&Vec::from_iter(series(0.0113).rev())))
}

/// 1, and then `unit` at each position that `is_set`: every one of those is a tie that is lost.
fn lost_terms(terms: usize, unit: f64, is_set: fn(usize) -> bool) -> Input {
    lost_terms_after(0, terms, unit, is_set)
}

/// The same with zeros before the 1, which is then rounded less often.
fn lost_terms_after(zeros: usize, terms: usize, unit: f64, is_set: fn(usize) -> bool) -> Input {
    let term = |k| if k == zeros { 1.0 } else { unit * f64::from(k > zeros && is_set(k)) };
    (vector(&Vec::from_iter((0..terms).map(term))), vector(&vec![1.0; terms]))
}

/// An input that is no f64.
fn third(error: Option<f64>) -> Input {
    let third = Approx::new(&ndarray::array![Real::from(1) / Real::from(3)]);
    (error.into_iter().fold(third, |x, error| x.with_error(error).unwrap()), vector(&[0.0]))
}

/// Twice over, `a` times the one number `b`, which has a rule of its own unless it is exact.
fn scaled(a: Any, b: Any) -> Any {
    a.concat_dyn::<Any>(0, a) * b
}

macro_rules! witnesses {
    ($($name:ident: $check:expr;)*) => {$(
        #[test]
        fn $name() {
            $check;
        }
    )*};
}

witnesses! {
    declared_error: spread(|a, _| a, (1.0, 0.125), UNUSED);
    negation_spread: spread(|a, _| -a, (1.0, 0.125), UNUSED);
    addition_spread_of_the_left: spread(|a, b| a + b, (1.0, 0.125), (2.0, 0.0));
    addition_spread_of_the_right: spread(|a, b| a + b, (1.0, 0.0), (2.0, 0.125));
    subtraction_spread_of_the_left: spread(|a, b| a - b, (1.0, 0.125), (2.0, 0.0));
    subtraction_spread_of_the_right: spread(|a, b| a - b, (1.0, 0.0), (2.0, 0.125));
    product_spread_of_the_left: spread(|a, b| a * b, (3.0, 0.125), (-5.0, 0.0));
    product_spread_of_the_right: spread(|a, b| a * b, (-3.0, 0.0), (5.0, 0.125));
    product_spread_of_second_order: spread(|a, b| a * b, (0.0, 0.25), (0.0, 0.125));
    scaling_spread_of_the_left: spread(scaled, (3.0, 0.125), (-5.0, 1e-9));
    scaling_spread_of_the_right: spread(scaled, (-3.0, 0.0), (5.0, 0.125));
    scaling_spread_of_second_order: spread(scaled, (0.0, 0.25), (0.0, 0.125));
    square_spread: spread(|a, _| a.square(), (-3.0, 0.125), UNUSED);
    square_spread_of_second_order: spread(|a, _| a.square(), (0.0, 0.125), UNUSED);
    quotient_spread_of_the_numerator: spread(|a, b| a / b, (1.0, 0.125), (-4.0, 0.0));
    quotient_spread_of_the_denominator: spread(|a, b| a / b, (-3.0, 0.0), (4.0, 0.125));
    quotient_spread_near_the_pole: spread(|a, b| a / b, (1.0, 0.0), (-1.0, 0.875));
    quotient_spread_above_a_known_floor:
        spread(|a, b| a / (b.relu() + 0.25), (1.0, 0.0), (1.0, 1.25));
    root_spread: spread(|a, _| a.sqrt(), (4.0, 0.125), UNUSED);
    root_spread_nearly_down_to_zero: spread(|a, _| a.sqrt(), (4.0, 3.9375), UNUSED);
    root_spread_at_zero: spread(|a, _| a.relu().sqrt(), (0.0, 0.125), UNUSED);
    exp_spread: spread(|a, _| a.exp(), (2.0, 0.125), UNUSED);
    exp_spread_of_a_wide_ball: spread(|a, _| a.exp(), (0.0, 3.0), UNUSED);
    ln_spread: spread(|a, _| a.ln(), (4.0, 0.125), UNUSED);
    ln_spread_near_the_pole: spread(|a, _| a.ln(), (1.0, 0.9375), UNUSED);
    ln_spread_above_a_known_floor: spread(|a, _| (a.relu() + 0.25).ln(), (1.0, 1.5), UNUSED);
    abs_spread: spread(|a, _| a.abs(), (-2.0, 0.0625), UNUSED);
    exp_m1_spread: spread(|a, _| a.exp_m1(), (-2.0, 0.0625), UNUSED);
    ln_1p_spread: spread(|a, _| a.ln_1p(), (-0.5, 0.0625), UNUSED);
    tanh_spread: spread(|a, _| a.tanh(), (1.0, 0.0625), UNUSED);
    erf_spread: spread(|a, _| a.erf(), (-1.0, 0.0625), UNUSED);
    erfc_spread: spread(|a, _| a.erfc(), (2.0, 0.0625), UNUSED);
    atan_spread: spread(|a, _| a.atan(), (-2.0, 0.0625), UNUSED);
    sin_spread: spread(|a, _| a.sin(), (0.0, 0.0625), UNUSED);
    cos_spread: spread(|a, _| a.cos(), (1.5, 0.0625), UNUSED);
    spread_over_a_whole_range: spread(|a, _| a.tanh(), (3.0, 8.0), UNUSED);
    maximum_spread_of_the_winner: spread(|a, b| a.maximum(b), (2.0, 0.125), (1.0, 0.5));
    maximum_spread_of_a_loser_that_overtakes: spread(|a, b| a.maximum(b), (0.5, 1.0), (1.0, 0.0));
    relu_spread: spread(|a, _| a.relu(), (1.0, 0.125), UNUSED);
    relu_spread_of_a_unit_that_may_be_alive: spread(|a, _| a.relu(), (-0.5, 1.0), UNUSED);
    sum_spread: spread(|a, b| (a + b).sum().reshape_dyn(), (1.0, 0.125), UNUSED);

    comparison_reach_of_the_left: gradient_spread(|a, _| a.relu(), (0.1875, 0.25), UNUSED);
    comparison_reach_of_the_right: gradient_spread(|a, b| a.maximum(b), (1.0, 0.0), (0.75, 0.375));
    selection_spread_of_the_chosen_side:
        gradient_spread(|a, b| a.relu() * b, (1.0, 0.0), (1.0, 0.5));
    selection_hull_with_the_other_side:
        gradient_spread(|a, b| a.relu() * b, (-0.125, 0.25), (1.0, 0.0));
    selection_hull_with_the_other_sides_radius:
        gradient_spread(|a, b| a.relu() * b, (-0.125, 0.25), (0.0, 0.5));

    matrix_product_spread_of_the_left: spread(dot, (3.0, 0.125), (-5.0, 0.0));
    matrix_product_spread_of_the_left_beside_an_inexact_right:
        spread(dot, (3.0, 0.125), (-5.0, 1e-9));
    matrix_product_spread_of_the_right: spread(dot, (-3.0, 0.0), (5.0, 0.125));
    matrix_product_spread_of_second_order: spread(dot, (0.0, 0.25), (0.0, 0.125));
    matrix_product_rounding_along_a_chain:
        rounding::<f32>(Bound::Running, dot, lost_terms(16, U32, |_| true));
    matrix_product_rounding_beside_an_inexact_right: {
        let (a, b) = lost_terms(16, U32, |_| true);
        rounding::<f32>(Bound::Running, dot, (a, b.with_error(1e-30).unwrap()))
    };
    matrix_product_rounding_within_a_block:
        rounding::<f64>(Bound::Tight, dot, lost_terms(64, U64, |_| true));
    matrix_product_rounding_across_blocks:
        rounding::<f64>(Bound::Tight, dot, lost_terms(64 * 64, U64, |k| k < 64 || k % 64 == 0));
    matrix_product_rounding_from_each_term_on: for first in 0..13 {
        let (a, b) = lost_terms_after(first, 16, U32, |_| true);
        rounding::<f32>(Bound::Running, dot, (a.clone(), b.clone()));
        rounding::<f32>(Bound::Running, dot, (a, b.with_error(1e-30).unwrap()));
    };
    matrix_product_rounding_from_a_later_block_on:
        rounding::<f64>(Bound::Tight, dot, lost_terms_after(64 * 24 + 40, 64 * 64, U64, |k| k < 64 * 25 || k % 64 == 0));
    matrix_product_rounding_of_small_numbers: {
        let [large, small] = [2_f64.powi(-20), 2_f64.powi(-44)];
        rounding::<f32>(Bound::Running, dot, (vector(&[large, small, small, small]), vector(&[large; 4])))
    };
    matrix_product_underflow: {
        let factors = vector(&[2_f64.powi(-75); 16]);
        rounding::<f32>(Bound::Running, dot, (factors.clone(), factors))
    };

    addition_rounding: rounding::<f64>(Bound::Tight, |a, b| a + b, assorted::<f64>());
    subtraction_rounding: rounding::<f64>(Bound::Tight, |a, b| a - b, assorted::<f64>());
    product_rounding: rounding::<f64>(Bound::Tight, |a, b| a * b, assorted::<f64>());
    scaling_rounding: {
        let number = vector(&[0.3]).with_error(1e-30).unwrap();
        rounding::<f64>(Bound::Tight, scaled, (assorted::<f64>().0, number))
    };
    square_rounding: rounding::<f64>(Bound::Tight, |a, _| a.square(), assorted::<f64>());
    quotient_rounding: rounding::<f64>(Bound::Tight, |a, b| a / b, assorted::<f64>());
    root_rounding: rounding::<f64>(Bound::Tight, |a, _| a.sqrt(), assorted::<f64>());
    exp_rounding: rounding::<f64>(Bound::Tight, |a, _| a.exp(), assorted::<f64>());
    ln_rounding: rounding::<f64>(Bound::Tight, |a, _| a.ln(), assorted::<f64>());
    exp_m1_rounding: rounding::<f64>(Bound::Tight, |a, _| a.exp_m1(), assorted::<f64>());
    ln_1p_rounding: rounding::<f64>(Bound::Tight, |a, _| a.ln_1p(), assorted::<f64>());
    tanh_rounding: rounding::<f64>(Bound::Tight, |a, _| a.tanh(), assorted::<f64>());
    erf_rounding: rounding::<f64>(Bound::Tight, |a, _| a.erf(), assorted::<f64>());
    erfc_rounding: rounding::<f64>(Bound::Tight, |a, _| a.erfc(), assorted::<f64>());
    atan_rounding: rounding::<f64>(Bound::Tight, |a, _| a.atan(), assorted::<f64>());
    sin_rounding: rounding::<f64>(Bound::Tight, |a, _| a.sin(), assorted::<f64>());
    cos_rounding: rounding::<f64>(Bound::Tight, |a, _| a.cos(), assorted::<f64>());

    running_charge_in_binary32: rounding::<f32>(Bound::Running, |a, b| a * b, assorted::<f32>());
    running_charge_in_f64: rounding::<f64>(Bound::Running, |a, b| a * b, assorted::<f64>());
    running_charge_on_underflow:
        rounding::<f32>(Bound::Running, |a, _| a.square(), only(&[2_f64.powi(-75)]));
    input_rounded_to_the_scalar: rounding::<f32>(Bound::Running, |a, _| a, only(&[0.1]));
    real_input_rounded_to_f64: rounding::<f64>(Bound::Running, |a, _| a, third(None));
    real_input_with_a_declared_error: rounding::<f64>(Bound::Running, |a, _| a, third(Some(1e-30)));
    constant_rounded_to_f64: rounding::<f64>(Bound::Tight, |a, _| a + 0.1, only(&[0.0]));
    constant_rounded_to_the_scalar: rounding::<f32>(Bound::Running, |a, _| a + 0.1, only(&[0.0]));
    constant_expression_rounded_once: rounding::<f32>(
        Bound::Running,
        |a, _| a + (1.0 - Constant::from(0.999).powi(2)).sqrt(),
        only(&[0.0]),
    );
}

/// The true distance is charged if it is larger, so no witness would notice a smaller half ulp.
#[test]
fn a_lucky_rounding_is_still_charged_half_an_ulp() {
    let charge = |function, a, b| {
        Formula::new(function).bound::<f32>(Bound::Running, &(vector(&[a]), vector(&[b]))).error()
    };
    let tiny = 2_f64.powi(-100);
    let (sum, input) = (Formula::new(|a, b| a + b), (vector(&[1.5]), vector(&[tiny])));
    for ratio in [
        sum.bound::<f64>(Bound::Running, &input).error() / U64,
        charge(|a, b| a + b, 1.5, 2_f64.powi(-40)) / U32,
        charge(|a, b| a + b, 1.5, tiny) / U32,
        charge(|a, b| a * b, tiny, tiny) / 2_f64.powi(-150),
    ] {
        assert!((1.0..1.001).contains(&ratio), "{ratio}");
    }
}

#[test]
fn underflow_in_a_scaling_is_covered_and_an_exact_zero_stays_exact() {
    let formula = Formula::new(|a, _| a * 1e-170);
    let input = only(&[1e-170, 1e-150, 0.0]);
    for method in BOUNDS {
        let bounded = formula.bound::<f64>(method, &input);
        Audit::default().tensor(&bounded, &formula.exact(&input)).unwrap();
        assert!(bounded.error() < 1e-290 && bounded.bounds()[2] == 0.0, "{bounded:?}");
    }
}

/// Half of f64's least number cannot be written, and radii avoid subnormals for speed. So these
/// terms are far above the true error, and it is only checked that they are there.
#[test]
fn underflow_in_f64_is_covered() {
    let functions: [fn(Any, Any) -> Any; 5] =
        [|a, b| a * b, |a, _| a.square(), |a, b| a / (1.0 / b), |_, b| (-1.0 / b).exp(), dot];
    for (formula, size) in functions.map(Formula::new).into_iter().zip([1e-170, 1e-161].repeat(3)) {
        let input = (vector(&[size]), vector(&[3.0 * size]));
        for method in BOUNDS {
            let bounded = formula.bound::<f64>(method, &input);
            Audit::default().tensor(&bounded, &formula.exact(&input)).unwrap();
            assert!(0.0 < bounded.error() && bounded.error() < 1e-290, "{bounded:?}");
        }
    }
}

#[test]
fn a_divisor_that_may_be_zero_has_no_known_floor() {
    let of_sum = Formula::new(|a, _| (1.0 / (a.tanh().sum() + 1.5)).reshape_dyn());
    let input = (vector(&[0.0; 2]).with_error(3.0).unwrap(), vector(&[0.0]));
    assert_eq!(of_sum.bound::<f32>(Bound::Running, &input).status(), Status::Unbounded);

    let of_parameter = Trainable::new([1.0, -1.0], |p, x| 1.0 / (x.relu() + p));
    let context = of_parameter.context(&vector(&[2.0; 2]).with_error(1.5).unwrap()).unwrap();
    assert_eq!(context.bounds::<f32>(Bound::Running).unwrap().output.status(), Status::Unbounded);
}

/// Within 1% of the true error, or under 2⁻¹⁶ ulp. The longer input fills vector registers.
#[test]
fn a_bound_is_called_tight_only_if_it_is() {
    let (identity, lost) = (Formula::new(|a, _| a), f64::from(0.1_f32) - 0.1);
    for (value, error, status) in [
        (0.1, 0.004 * lost, Status::Tight),
        (0.1, 0.006 * lost, Status::Loose),
        (1.0, 2_f64.powi(-40), Status::Tight),
        (1.0, 2_f64.powi(-38), Status::Loose),
    ] {
        for len in [1, 32] {
            let input = (vector(&vec![value; len]).with_error(error).unwrap(), vector(&[0.0]));
            let bounded = identity.bound::<f32>(Bound::Tight, &input);
            assert_eq!(bounded.status(), status, "{bounded:?}");
        }
    }
}

#[test]
fn a_running_bound_is_about_what_the_scalar_computed() {
    let (formula, input) = (Formula::new(|a, b| a * b), assorted::<f64>());
    let computed = formula.predict::<f64>(&input).unwrap();
    assert_eq!(formula.bound::<f64>(Bound::Running, &input).values(), computed);
}

#[test]
fn a_gathered_row_carries_its_rounding() {
    #[derive(Model)]
    struct Table {
        rows: Embedding<2, 1>,
    }

    #[forward]
    impl Table {
        fn forward(&self, ids: Indices![Batch]) -> Tensor![Batch; 1] {
            self.rows.forward(ids)
        }
    }

    let weight = Param::new(&ndarray::array![[0.3], [0.1]]).unwrap();
    let (model, ids) = (Table { rows: Embedding { weight } }, ndarray::array![1]);
    let bounds = model.context(&ids).unwrap().bounds::<f32>(Bound::Running).unwrap();
    assert_sharp(&bounds.output, &[model.predict::<Real>(&ids).unwrap().into_dyn()]);
}

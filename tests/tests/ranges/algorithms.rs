//! The rewritings that a profile may allow, written out in f32.

use ndarray::{Array1, aview1};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::Scalar;
use ulpine::certificate::InputBox;
use ulpine::prelude::*;
use ulpine::profile::{Algorithms, Order, Profile};
use ulpine_tests::formula::{Formula, dot};

use crate::{Function, as_row, at, floats, over, used, widened};

const N: usize = 24;
const EPSILON: f32 = 1e-5;

fn allowing(algorithms: Algorithms) -> Profile {
    let order = if algorithms.folded_scales { Order::Any } else { Order::Ulpine };
    Profile { algorithms, order, ..Profile::ulpine() }
}

/// Rows of several scales and offsets, some of them sorted.
fn rows() -> impl Iterator<Item = Vec<f32>> {
    let mut rng = ChaCha8Rng::seed_from_u64(6);
    (0..60).map(move |case| {
        let (scale, offset) = ([1e-3, 0.05, 1.0, 30.0][case % 4], [0.0, 3.0, 1000.0][case % 3]);
        let mut row: Vec<f32> =
            (0..N).map(|_| offset + scale * rng.random_range(-1.0..1.0)).collect();
        if case % 5 < 2 {
            row.sort_by(f32::total_cmp);
        }
        row
    })
}

/// The largest share of its bound that `run` uses on any row, each at its point and in a box.
fn audit(
    name: &str,
    function: Function,
    profile: &Profile,
    run: impl Fn(&[f32]) -> Vec<f32>,
) -> f64 {
    let shares = rows().map(|row| {
        let (input, computed) = ((floats(&row), floats(&[0.0])), widened(&run(&row)));
        let exact = Formula::new(function).exact(&input);
        let [low, high] = [-0.01, 0.01].map(|shift| aview1(&row).mapv(|x| x + shift));
        used(
            &over(function, &input, InputBox::new().each("a", &low, &high), profile),
            &computed,
            &exact,
            name,
        );
        used(&at(function, &input, profile), &computed, &exact, name)
    });
    shares.fold(0.0, f64::max)
}

#[test]
fn online_softmax_stays_within_its_bound() {
    let profile = allowing(Algorithms { online_softmax: true, ..Algorithms::default() });
    let share = audit(
        "online",
        |a, _| as_row::<N>(a).softmax().reshape_dyn(),
        &profile,
        |row| {
            let (mut peak, mut total, mut powers) = (row[0], 0.0, Vec::new());
            for &x in row {
                let rescale = Scalar::exp(&(peak - peak.max(x)));
                peak = peak.max(x);
                powers.iter_mut().for_each(|power| *power *= rescale);
                powers.push(Scalar::exp(&(x - peak)));
                total = total * rescale + powers[powers.len() - 1];
            }
            powers.iter().map(|power| power / total).collect()
        },
    );
    assert!(share > 0.02, "{share}");
}

#[test]
fn the_textbook_log_softmax_stays_within_the_any_order_bound() {
    let share = audit(
        "textbook",
        |a, _| as_row::<N>(a).log_softmax().reshape_dyn(),
        &Profile::any_order(),
        |row| {
            let peak = row.iter().copied().fold(f32::MIN, f32::max);
            let total: f32 = row.iter().map(|x| Scalar::exp(&(x - peak))).sum();
            row.iter().map(|x| (x - peak) - Scalar::ln(&total)).collect()
        },
    );
    assert!(share > 0.02, "{share}");
}

/// The count, the mean and the sum of the squared deviations.
type Moments = (f32, f32, f32);

pub fn one_at_a_time(row: &[f32]) -> Moments {
    row.iter().fold((0.0, 0.0, 0.0), |(count, mean, squares), &x| {
        let moved = mean + (x - mean) / (count + 1.0);
        (count + 1.0, moved, squares + (x - mean) * (x - moved))
    })
}

/// Merges the first `part(length)` values with the rest.
fn merged(row: &[f32], part: fn(usize) -> usize) -> Moments {
    if let [x] = row {
        return (1.0, *x, 0.0);
    }
    let (first, rest) = row.split_at(part(row.len()));
    let ((a, mean, squares), (b, other, more)) = (merged(first, part), merged(rest, part));
    let (delta, weight) = (other - mean, b / (a + b));
    (a + b, mean + delta * weight, squares + more + delta * delta * weight * a)
}

pub fn standardized(row: &[f32], (count, mean, squares): Moments) -> Vec<f32> {
    row.iter().map(|x| (x - mean) / (squares / count + EPSILON).sqrt()).collect()
}

const STANDARDIZE: Function = |a, _| as_row::<N>(a).standardize(1e-5).reshape_dyn();

#[test]
fn welfords_statistics_stay_within_their_bound() {
    let profile = allowing(Algorithms { welford: true, ..Algorithms::default() });
    let ways: [fn(&[f32]) -> Moments; 3] =
        [one_at_a_time, |row| merged(row, |n| n / 2), |row| merged(row, |_| 1)];
    for moments in ways {
        let share = audit("Welford", STANDARDIZE, &profile, |row| standardized(row, moments(row)));
        assert!(share > 0.005, "{share}");
    }
}

#[test]
fn welford_really_leaves_the_natural_range_on_huge_inputs() {
    // The mean of the first two rounds to the second, and nothing is added to the squares.
    let mut row = [1e9_f32; N];
    row[0] = row[0].next_up();
    let computed = widened(&standardized(&row, one_at_a_time(&row)));
    assert!(computed[0] > 1e4);

    let (input, wide) =
        ((floats(&row), floats(&[0.0])), InputBox::new().range("a", -1.001e9..=1.001e9));
    let profile = allowing(Algorithms { welford: true, ..Algorithms::default() });
    let ranged = over(STANDARDIZE, &input, wide, &profile);
    used(&ranged, &computed, &Formula::new(STANDARDIZE).exact(&input), "a pair");
    assert!(ranged.high() < 4.0 * computed[0], "{ranged:?}");
}

#[test]
fn a_scale_folded_into_the_weights_stays_within_its_bound() {
    let profile = allowing(Algorithms { folded_scales: true, ..Algorithms::default() });
    let normalised: Function = |a, b| (dot(a, b) - 300.5) * 0.75 + 0.125;
    let weights = Array1::from_shape_fn(N, |i| 0.01 + i as f32 / 7919.0);
    let mut leaves_unfolded_range = false;
    for row in rows() {
        let input = (floats(&row), Approx::new(&weights));
        let terms = row.iter().zip(&weights).map(|(x, w)| x * (w * 0.75));
        let computed = f64::from(terms.fold(0.125 - 300.5 * 0.75, |sum, term| sum + term));
        let exact = Formula::new(normalised).exact(&input);
        used(&at(normalised, &input, &profile), &[computed], &exact, "folded");
        let plain = at(normalised, &input, &Profile::ulpine());
        leaves_unfolded_range |= !(plain.low()..=plain.high()).contains(&computed);
    }
    assert!(leaves_unfolded_range);
}

/// PyTorch's kernel for AVX-512 does that, and gives infinity from half of the largest number on.
#[test]
fn gelu_may_overflow_before_it_halves() {
    let is_bounded = |x: f32, profile: &Profile| {
        let (gelu, input) = (Formula::new(|a, _| a.gelu()), (floats(&[x]), floats(&[0.0])));
        gelu.context(&input).unwrap().ranges(&InputBox::new(), profile).is_ok()
    };
    let any = Profile::any_order();
    assert!(is_bounded(1.7e38, &any) && !is_bounded(1.71e38, &any));
    assert!(is_bounded(1.71e38, &Profile::ulpine()));
}

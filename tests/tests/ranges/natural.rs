//! Ranges that hold however wide the input is, and masks.

use ulpine::certificate::InputBox;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine_tests::formula::Formula;

use crate::{Function, as_row, floats, over, used};

fn within(function: Function, reach: f64, profile: &Profile) -> (f64, f64, f64) {
    let input = (floats(&[0.0; 16]), floats(&[0.0]));
    let ranged = over(function, &input, InputBox::new().range("a", -reach..=reach), profile);
    (ranged.low(), ranged.high(), ranged.error())
}

const SOFTMAX: Function = |a, _| as_row::<16>(a).softmax().reshape_dyn();
const STANDARDIZE: Function = |a, _| as_row::<16>(a).standardize(1e-5).reshape_dyn();

#[test]
fn softmax_and_sigmoid_stay_between_0_and_1_with_a_small_error() {
    for function in [SOFTMAX, |a, _| a.sigmoid()] {
        for reach in [1.0, 1e3, 1e30] {
            let (low, high, error) = within(function, reach, &Profile::ulpine());
            assert!(low >= 0.0 && high <= 1.0 && error < 2e-6, "{low} {high} {error}");
            let (low, high, error) = within(function, reach, &Profile::any_order());
            assert!(low > -1e-6 && high < 1.0001 && error < 1e-4, "{low} {high} {error}");
        }
    }
}

#[test]
fn a_normalisation_stays_within_the_root_of_its_length() {
    for reach in [1.0, 1e3, 1e17] {
        let (low, high, _) = within(STANDARDIZE, reach, &Profile::ulpine());
        assert!(low > -4.0001 && high < 4.0001, "{low} {high}");
    }
    // Welford's method adds to that; see `algorithms`.
    let (_, high, error) = within(STANDARDIZE, 1.0, &Profile::any_order());
    assert!(high < 4.1 && error < 0.1, "{high} {error}");
    // 3√n, and 4uX/√ε = 0.075 each for Welford's method and for a folded shift.
    let high = within(STANDARDIZE, 1e3, &Profile::any_order()).1;
    assert!((12.15..12.16).contains(&high), "{high}");
}

#[test]
fn sines_and_squares_keep_their_ranges() {
    let ends = |function, reach| {
        let (low, high, _) = within(function, reach, &Profile::ulpine());
        (low, high)
    };
    assert_eq!(ends(|a, _| a.sin(), 100.0), (-1.0, 1.0));
    assert_eq!(ends(|a, _| a.cos(), 1.0).1, 1.0);
    assert!(ends(|a, _| a.cos(), 1.0).0 > 0.54);
    assert_eq!(ends(|a, _| a.square(), 2.0), (0.0, 4.0));
    assert_eq!(within(|a, _| a.square().sum().sqrt().reshape_dyn(), 1.0, &Profile::bf16()).0, 0.0);
}

#[test]
fn a_mask_leaves_the_other_shares_their_accuracy() {
    let masked: Function = |a, mask| as_row::<3>(a * 0.3 + a + mask).softmax().reshape_dyn();
    for mask in [f32::NEG_INFINITY, f32::MIN, -1e9] {
        for profile in [Profile::ulpine(), Profile::any_order()] {
            let (formula, input) =
                (Formula::new(masked), (floats(&[1.0, -2.0, 0.5]), floats(&[0.0, 0.0, mask])));
            let ranged = over(masked, &input, InputBox::new().range("a", -5.0..=5.0), &profile);
            let computed = Vec::from_iter(formula.predict::<f32>(&input).unwrap().mapv(f64::from));
            used(&ranged, &computed, &formula.exact(&input), "masked");
            assert!(ranged.error() < 1e-5 && ranged.highs()[[0, 2]] < 1e-30, "{mask}: {ranged:?}");
        }
    }
}

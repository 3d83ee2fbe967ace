//! How far a stand-in may depart from its exact expression over a box.

use super::*;
use crate::numbers::real::exact::{assert_ordered, assert_rounded_up, exact};

fn int8(scale: f32) -> Quantizer {
    Quantizer::new(scale, 0, -127..=127).unwrap()
}

fn points(values: &[f32]) -> Vec<[f64; 2]> {
    values.iter().map(|&x| [x.into(); 2]).collect()
}

#[test]
fn a_departure_covers_the_rounding_to_f32_and_the_quantizers_own() {
    for (low, high, half_ulp) in [(-3.0, 0.5, 2.0), (0.25, 0.75, 0.5), (-90.0, -70.0, 64.0)] {
        let moved = int8(0.1).error_bound(f32::next_down(low)..=f32::next_up(high));
        let formula = exact(Grid::F32.unit()) * half_ulp + moved;
        assert_rounded_up(departure(int8(0.1), [low.into(), high.into()]), formula, (low, high));
    }
}

#[test]
fn an_integer_product_departs_by_seven_roundings_of_its_terms() {
    let kernel = IntegerProduct { input: int8(0.013), rows: [int8(0.007), int8(0.11)].into() };
    let (x, weights) = ([1.3, -0.71, 0.9, -1.1, 0.0, 2.5], [0.3, -0.8, 0.55, 7.0, 11.0, -0.2]);
    let mut computed = [0.0; 4];
    kernel.compute(&[&x, &weights], &mut computed);
    let departures = kernel.departures(&[points(&x), points(&weights)], computed.len());
    assert_eq!(departures.len(), computed.len());
    for (index, (departs, computed)) in departures.into_iter().zip(computed).enumerate() {
        let (row, out) = (index / 2, index % 2);
        let sum = |factor: fn(Quantizer, f32) -> f64| {
            let terms = x[3 * row..][..3].iter().zip(&weights[3 * out..]);
            terms.fold(exact(0.0), |sum, (&x, &w)| {
                sum + exact(factor(kernel.input, x)) * factor(kernel.rows[out], w)
            })
        };
        let in_floats = sum(|own, x| own.quantize_dequantize(x).into());
        assert_ordered((in_floats - f64::from(computed)).abs(), departs, index);
        let mass = sum(|own, x| f64::from(x.abs()) + departure(own, [x.into(); 2]));
        assert_rounded_up(departs, exact(2.0 * Grid::F32.unit()).times(7) * mass, index);
    }
}

#[test]
fn an_integer_product_whose_scale_underflows_or_whose_sum_may_overflow_has_no_bound() {
    for (scales, x, is_bounded) in [
        ([1e-20, 1e-20], 1e-19, false),
        ([1e-18, 1e-18], 1e-17, true),
        ([2e17, 2e17], 1.4e19, false),
        ([2e17, 2e17], 1.2e19, true),
    ] {
        let kernel = IntegerProduct { input: int8(scales[0]), rows: [int8(scales[1])].into() };
        let departs = kernel.departures(&[points(&[x]), points(&[x])], 1)[0];
        assert_eq!(departs.is_finite(), is_bounded, "{scales:?}, {x}");
    }
}

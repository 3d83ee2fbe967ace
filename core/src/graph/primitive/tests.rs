//! The rules by themselves, where whole bounds have too much slack to show a missing term.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::arithmetic::Div;
use super::function::{Exp, ExpM1, Ln1p};
use super::sizes::{Entry, ProductBound, Sizes};
use super::window::Lines;
use super::{IndexMap, Kernel, Reversible, Rule, matmul, operands, with_rule};
use crate::graph::{Elementwise, Window};
use crate::kernel::{Accumulation, Matrix, Slice, SliceMut};
use crate::numbers::ball::{Ball, Grid, Known, power_of_two};
use crate::numbers::precise::Factor;
use crate::numbers::real::Real;
use crate::numbers::real::exact::{assert_ordered, exact};
use crate::numbers::span::Span;

#[test]
fn an_enclosure_holds_the_result_at_the_ends_of_its_operands() {
    fn check<const N: usize, R: Rule<N>>() {
        let (mids, rads) = ([-2.5, -0.7, 0.0, 0.1, 0.375, 1.0, 1e3], [0.0, 0.0, 0.25, 2.75]);
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..100 * N {
            let mut pick = |all: &[f64]| all[rng.random_range(0..all.len())];
            let x = [(); N].map(|_| Ball { mid: pick(&mids), rad: pick(&rads) });
            let ends =
                x.map(|x| Real::from_f64(x.mid) + Real::from_f64(x.rad * pick(&[-1.0, 1.0])));
            let y = R::value(ends.map(|end| end.with_precision(80)).each_ref());
            let ours = R::enclose(x, [Known::NOTHING; N]);
            if (ours.value + ours.rounding + ours.spread).is_finite() {
                let radius = exact(ours.rounding) + ours.spread;
                assert_ordered((exact(y) - ours.value).abs(), radius, (R::NAME, x));
            }
        }
        // Only a selection may ignore an operand, and never its first.
        let (one, undefined) = (Real::from(1), Real::undefined());
        for rest in [&one, &undefined] {
            let y = R::value(std::array::from_fn(|k| if k == 0 { &undefined } else { rest }));
            assert!(y.is_undefined(), "{}", R::NAME);
        }
    }

    Elementwise::ALL.iter().for_each(|&op| with_rule!(op, R => check::<_, R>()));
}

#[test]
fn an_f32_value_is_exact_where_a_rule_says_so() {
    fn check<const N: usize, R: Rule<N>>() {
        if !R::SHOWS_ROUNDING_IN_F32 {
            return;
        }
        // Products and quotients of these come as near to an f32 as any can.
        let (above, below) = (1.0_f32.next_up(), 1.0_f32.next_down());
        let near_one = [1.0, above, above.next_up(), below, below.next_down()];
        let others = [0.0, 2.25, -3.0, 1e-30, 1e-45, f32::MIN_POSITIVE, f32::MAX, f32::INFINITY];
        let all = [&near_one[..], &others].concat();
        for (a, b) in all.iter().flat_map(|&a| all.iter().map(move |&b| (a, b))) {
            let x: [f64; N] = std::array::from_fn(|k| [a, b][k].into());
            let ours = R::enclose(x.map(Ball::exact), [Known::NOTHING; N]);
            if f64::from(ours.value as f32) == ours.value && ours.spread.is_finite() {
                let y = R::value(x.map(Real::from_f64).each_ref());
                assert_eq!(y, Real::from_f64(ours.value), "{} of {x:?}", R::NAME);
            }
        }
    }

    Elementwise::ALL.iter().for_each(|&op| with_rule!(op, R => check::<_, R>()));
}

#[test]
fn a_result_that_underflows_still_has_its_spread() {
    let (a, b) = (Ball::exact(1e-300), Ball { mid: 1e30, rad: 1e30 });
    let quotient = Div::enclose([a, b], [Known::NOTHING, Known::at_least(1.0)]);
    assert_ordered(a.mid, exact(quotient.value) + quotient.rounding + quotient.spread, "a / 1");
    let power = Exp::enclose([Ball { mid: -800.0, rad: 0.5 }], [Known::NOTHING]);
    assert_ordered(exact(-799.5).exp() - exact(-800.0).exp(), power.spread, "exp");
}

#[test]
fn what_is_known_of_the_operands_holds_of_the_result() {
    fn check<const N: usize, R: Rule<N>>() {
        let ends = [-30.0, -1.5, -0.75, -0.25, 0.0, 0.25, 1.0, 2.5];
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..150 * N {
            // A lower end, a point and an upper end.
            let drawn = [(); N].map(|_| {
                let mut picks = [(); 3].map(|_| rng.random_range(0..ends.len()));
                picks.sort();
                picks.map(|index| ends[index])
            });
            let known = R::known(drawn.map(|[low, _, high]| Known { low, high }));
            let y = R::value(drawn.map(|x| Real::from_f64(x[1]).with_precision(32)).each_ref());
            if !y.is_undefined() {
                assert_ordered(known.low, y.clone(), (R::NAME, drawn));
                assert_ordered(y, known.high, (R::NAME, drawn));
            }
        }
    }

    Elementwise::ALL.iter().for_each(|&op| with_rule!(op, R => check::<_, R>()));
}

/// The roundings that each term passes through, and those of the whole sum, counted one by one.
fn roundings(order: Accumulation, terms: usize) -> (Vec<usize>, usize) {
    let block = if let Accumulation::Blocks(len) = order { len } else { terms };
    let (mut each, mut all) = (vec![0; terms], 0);
    let mut round = |met: &mut [usize]| {
        met.iter_mut().for_each(|count| *count += 1);
        all += 1;
    };
    for start in (0..terms).step_by(block) {
        let end = terms.min(start + block);
        (start..end).for_each(|last| round(&mut each[start..=last]));
        if start > 0 {
            round(&mut each[..end]);
        }
    }
    (each, all)
}

/// Each column of the right factor has one term that is not 0. Both factors span several tiles.
#[test]
fn each_term_of_a_product_is_charged_its_own_roundings() {
    const LINES: usize = 8;
    const TERMS: usize = 150;
    let grid = Grid { precision: 20, underflow: power_of_two(-22) };
    let chosen = [0, 1, 63, 64, 100, 127, 128, 149];
    for (order, case) in
        [Accumulation::Chain, matmul::IN_BLOCKS].map(|x| [x; 6]).concat().into_iter().zip(0..)
    {
        let ([of_a, of_b], by_rows) =
            ([[1e-6, 0.0], [0.0, 1e-6], [1e-6, 0.3]][case % 3], case % 2 == 0);
        let a = |line: usize, k: usize| Ball { mid: 1.1 + (line + k % 3) as f64, rad: of_a };
        let b = |line: usize, k| {
            if k == chosen[line] { Ball { mid: -0.7, rad: of_b } } else { Ball::default() }
        };
        let place = |i| if by_rows { (i / TERMS, i % TERMS) } else { (i % LINES, i / LINES) };
        let left = Vec::from_iter((0..LINES * TERMS).map(place).map(|(line, k)| a(line, k)));
        let right = Vec::from_iter((0..LINES * TERMS).map(place).map(|(line, k)| b(line, k)));
        let [left, right] = [&left, &right].map(|data| match by_rows {
            true => Matrix::row_major(data, LINES, TERMS),
            false => Matrix::row_major(data, TERMS, LINES).transposed(),
        });
        let (left, right) = (Factor::Elements(left), Factor::Elements(right.transposed()));
        let mut out = [Ball::default(); LINES * LINES];
        matmul::enclose::<f64>(left, right, (grid, order), &|_, _, out| out.fill(0.0), &mut out);

        let (each, all) = roundings(order, TERMS);
        let gammas = chosen.map(|k| exact(grid.unit()).times(each[k]));
        let underflows = (gammas[0] + 1.0) * grid.underflow * all as f64;
        for (i, ours) in out.iter().enumerate() {
            let (row, col) = (i / LINES, i % LINES);
            let (a, b) = (a(row, chosen[col]), b(col, chosen[col]));
            let spread = exact(a.mid) * b.rad + (exact(b.rad) - b.mid) * a.rad;
            let radius = gammas[col] * a.mid * -b.mid + spread + underflows;
            assert_ordered(radius, ours.rad, (case, row, col));
            assert_ordered(ours.rad, radius * 1.001, (case, row, col));
        }
    }
}

#[test]
fn a_factor_is_exact_only_if_every_radius_is_zero() {
    for (radii, is_exact) in [([0.0, 0.0], true), ([0.5, 0.5], false), ([0.0, 5e-324], false)] {
        let balls = radii.map(|rad| Ball { mid: 1.0, rad });
        assert_eq!(Factor::Elements(Matrix::row_major(&balls, 1, 2)).is_exact(), is_exact);
    }
}

/// In f32 it regains a rounding of each entry, one of the sum, and one of the last multiplication.
#[test]
fn a_product_of_stored_sizes_is_bounded_at_any_scale() {
    let unit = Grid::F32.unit();
    for exponent in (-120..=120).step_by(3) {
        let entry = [1.25 * power_of_two(exponent) as f32];
        let factor = Factor::F32(Matrix::row_major(&entry, 1, 1));
        let (sizes, mut bound) = (Sizes { factor, entry: Entry::Size, unit: 1.0 }, [0.0]);
        let product = ProductBound::of(sizes, sizes);
        product.read(0, &mut bound);
        let lost =
            if let ProductBound::Scaled(..) = product { exact(-unit).times(4) } else { exact(0.0) };
        let square = exact(f64::from(entry[0])) * f64::from(entry[0]);
        assert_ordered(square / (lost + 1.0), bound[0], exponent);
        assert_ordered(bound[0], square * 1.000_001, exponent);
    }
}

/// The loops that the interpreter runs are tuned apart from the map.
#[test]
fn a_window_and_its_reverse_follow_the_index_map() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..500 {
        let [taps, dilation, count, stride, lines, length, inner] =
            [3, 2, 5, 3, 3, 7, 2].map(|most| rng.random_range(1..=most));
        let window =
            Window { taps, dilation, count, stride, offset: rng.random_range(-3..3_i32) as isize };
        let map = Lines::new(window, &[1, 1, lines, length, inner]);
        let whole: Vec<f64> = (1..=lines * length * inner).map(|i| i as f64).collect();
        let [all, fill, zero] = [&whole[..], &[-1.0], &[0.0]].map(Slice::new);
        let mut seen = vec![0.0; taps * lines * count * inner];
        (&map as &dyn IndexMap).copy(&[all, fill], SliceMut::new(&mut seen));

        let (mut sums, mut tuned_sums) = (vec![0.0; whole.len()], vec![0.0; whole.len()]);
        (&map as &dyn IndexMap).add_back(&seen, 0, 0, &mut sums);
        for (tap, own) in seen.chunks(seen.len() / taps).enumerate() {
            let (mut tuned, mut spread) = (vec![0.0; own.len()], vec![0.5; whole.len()]);
            map.window(all, tap, fill, SliceMut::new(&mut tuned));
            assert_eq!(tuned, own, "{window:?}");
            map.spread(Slice::new(own), tap, zero, SliceMut::new(&mut spread));
            tuned_sums.iter_mut().zip(spread).for_each(|(sum, term)| *sum += term);
        }
        assert_eq!(sums, tuned_sums, "{window:?}");
        for (index, &x) in whole.iter().enumerate() {
            let showing: Vec<usize> = (0..seen.len()).filter(|&i| seen[i] == x).collect();
            assert_eq!(map.showing(index), showing, "{window:?}");
        }
    }
}

#[test]
fn a_rising_function_keeps_what_is_known_to_be_nonnegative() {
    for low in [0.0, 5e-324, 710.0] {
        let known = [ExpM1::known, Ln1p::known].map(|rule| rule([Known::at_least(low)]));
        assert!(known.iter().all(|own| own.is_nonnegative()), "{low}");
    }
}

#[test]
fn no_function_makes_an_unbounded_span_bounded() {
    for &op in Elementwise::ALL.iter().filter(|op| matches!(op.kernel(), Kernel::Library(_))) {
        assert!(
            !with_rule!(op, R => R::range(operands(&[Span::UNBOUNDED]))).is_bounded(),
            "{op:?}"
        );
    }
}

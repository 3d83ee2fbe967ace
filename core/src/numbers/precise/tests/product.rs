//! Matrix products.

use rand::RngExt;

use super::{Draw, assert_holds, at_each_precision};
use crate::kernel::Matrix;
use crate::numbers::ball::power_of_two;
use crate::numbers::precise::magnitude::{EXPONENT_LIMIT, Magnitude};
use crate::numbers::precise::{Arithmetic, Factor, Precise};
use crate::numbers::real::Real;

fn balls<const N: usize>(data: &[Precise<N>], rows: usize) -> Factor<'_, Precise<N>> {
    Factor::Elements(Matrix::row_major(data, rows, data.len() / rows))
}

/// Checks a · bᵀ at points of the balls, and returns the largest share of a radius that one took.
fn check_product<const N: usize>(
    draw: &mut Draw<N>,
    [a, b]: [&[Precise<N>]; 2],
    terms: usize,
) -> (Vec<Precise<N>>, f64) {
    let right = Matrix::row_major(b, b.len() / terms, terms).transposed();
    check_factor(draw, [a, b], Factor::Elements(right), terms)
}

/// The same, with stored weights for b. With those on the left, it must give the transpose.
fn check_weights<const N: usize>(
    draw: &mut Draw<N>,
    a: &[Precise<N>],
    weights: &[f32],
    terms: usize,
) -> (Vec<Precise<N>>, f64) {
    let (rows, cols) = (a.len() / terms, weights.len() / terms);
    let stored = Matrix::row_major(weights, cols, terms);
    let b: Vec<_> = weights.iter().map(|&x| f64::from(x).into()).collect();
    let (out, most) = check_factor(draw, [a, &b], Factor::F32(stored.transposed()), terms);
    let mut turned = vec![Precise::UNBOUNDED; out.len()];
    let right = Factor::Elements(Matrix::row_major(a, rows, terms).transposed());
    draw.arithmetic.product(Factor::F32(stored), right, &mut turned);
    assert!((0..out.len()).all(|at| out[at] == turned[at % cols * rows + at / cols]));
    (out, most)
}

/// Just below 2^`exponent`, with every bit set.
fn ones<const N: usize>(exponent: i64, limbs: usize) -> Precise<N> {
    let unit = exponent - 64 * limbs as i64;
    let digits = vec![u64::MAX; limbs];
    super::Unrounded { negative: false, digits: (&digits, unit), rad: Magnitude::ZERO }
        .rounded(limbs)
}

/// The same, with `right` standing for bᵀ.
fn check_factor<const N: usize>(
    draw: &mut Draw<N>,
    [a, b]: [&[Precise<N>]; 2],
    right: Factor<Precise<N>>,
    terms: usize,
) -> (Vec<Precise<N>>, f64) {
    let (rows, cols) = (a.len() / terms, b.len() / terms);
    let mut out = vec![Precise::UNBOUNDED; rows * cols];
    draw.arithmetic.product(balls(a, rows), right, &mut out);
    let [a, b] = [a, b].map(|x| x.iter().map(|x| draw.point(x)).collect::<Vec<_>>());
    let lines = a.chunks(terms).flat_map(|row| b.chunks(terms).map(move |col| (row, col)));
    let shares = lines.zip(&out).map(|((row, col), ball)| {
        let sum = row.iter().zip(col).fold(Real::default(), |sum, (a, b)| sum + a * b);
        assert!(ball.is_finite());
        assert_holds(ball, &sum, &|| format!("{rows} × {terms} × {cols}"))
    });
    let most = shares.fold(0.0, f64::max);
    (out, most)
}

#[test]
fn products_hold_with_mixed_exponents_and_zeros() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        let mut attained = 0.0_f64;
        for round in 0..if N > 16 { 12 } else { 60 } {
            let [rows, terms, cols] = [5, 7, 5].map(|most| draw.rng.random_range(1..most));
            let reach = [2, 40, draw.bits()][round % 3];
            let [a, b] = [rows, cols].map(|lines| {
                let (scale, is_exact) = (draw.rng.random_range(-2000..2000), draw.rng.random());
                let element = |_| {
                    let exponent = scale + draw.rng.random_range(-reach..reach);
                    if is_exact { draw.ball(exponent).midpoint() } else { draw.ball(exponent) }
                };
                (0..lines * terms).map(element).collect::<Vec<_>>()
            });
            attained = attained.max(check_product(draw, [&a, &b], terms).1);
        }
        assert!(attained > 0.99);
    }
    at_each_precision!(check);
}

#[test]
fn long_sums_and_many_tiles_hold_and_lose_few_bits() {
    let mut draw = Draw::<4>::new(192);
    for (rows, terms, cols) in [(2, 4100, 2), (40, 3, 140), (140, 3, 40)] {
        let [a, b] =
            [rows, cols].map(|n| (0..n * terms).map(|_| draw.exact(0)).collect::<Vec<_>>());
        let (out, _) = check_product(&mut draw, [&a, &b], terms);
        let allowed = Magnitude::above(terms as u64, -191);
        assert!(out.iter().all(|x| x.rad <= allowed));
    }
}

/// With every bit set, each slice is as large as it can be, and so is all that is cut or skipped.
#[test]
fn what_is_cut_or_skipped_is_attained() {
    let mut draw = Draw::<4>::new(256);
    let small = ones(-46, 3);
    let ones = |exponent: i64| ones(exponent, 4);
    // The large elements meet zeros, so what is left is all cut off.
    let (a, b) =
        ([ones(0), ones(-400), Precise::ZERO], [Precise::ZERO, Precise::ONE, Precise::ONE]);
    assert!(check_product(&mut draw, [&a, &b], 3).1 > 0.99);
    // Here the other terms fit in the slices, but they are too small to hide what is skipped.
    let (mut a, mut b) = ([small; 128], [small; 128]);
    (a[0], a[1], b[0], b[1]) = (ones(0), Precise::ZERO, Precise::ZERO, ones(0));
    assert!(check_product(&mut draw, [&a, &b], 128).1 > 0.6);
    let weights = [1.0, f32::MIN_POSITIVE];
    let stored = Factor::F32(Matrix::row_major(&weights, 2, 1));
    let (a, b) = ([Precise::ZERO, Precise::ONE], weights.map(|x| f64::from(x).into()));
    assert!(check_factor(&mut Draw::<2>::new(64), [&a, &b], stored, 2).1 > 0.99);
    // Sums of digits reach their limit.
    check_product(&mut draw, [&[ones(0); 2048], &[ones(0); 2048]], 2048);
}

#[test]
fn stored_floats_do_as_well_as_their_balls() {
    let mut draw = Draw::<2>::new(128);
    for exponents in [120..128, 90..128, 0..255] {
        let weight = |_| {
            let exponent: u32 = draw.rng.random_range(exponents.clone());
            let sign_and_digits = [0, 0x807f_ffff, 0x807f_0000][draw.rng.random_range(0..3)];
            f32::from_bits(draw.rng.random::<u32>() & sign_and_digits | exponent << 23)
        };
        let narrow: Vec<f32> = (0..19 * 6).map(weight).collect();
        let wide: Vec<f64> = narrow.iter().map(|&x| x.into()).collect();
        let exact: Vec<Precise<2>> = wide.iter().map(|&x| x.into()).collect();
        let x: Vec<_> = (0..3 * 19).map(|_| draw.exact(0)).collect();
        let (expected, _) = check_product(&mut draw, [&x, &exact], 19);
        let factors = [
            Factor::F32(Matrix::row_major(&narrow, 6, 19).transposed()),
            Factor::F64(Matrix::row_major(&wide, 6, 19).transposed()),
        ];
        for factor in factors {
            let (out, _) = check_factor(&mut draw, [&x, &exact], factor, 19);
            assert!(out.iter().zip(&expected).all(|(x, y)| x.rad <= y.rad + y.rad.scaled(-20)));
        }
    }
}

/// Weights of one sign and digits with every bit set bring the sums as near to 2^53 as they come.
#[test]
fn long_slices_are_exact_at_their_limit() {
    let mut draw = Draw::<4>::new(256);
    for terms in [1, 2, 17, 784, 2048] {
        for kept in [u32::MAX, u32::MAX << 13, u32::MAX << 23] {
            let mut weight = |_| {
                let size = draw.rng.random_range(0.0..1.0_f64).powi(3) as f32;
                f32::from_bits(size.to_bits() & kept)
            };
            let mut weights: Vec<f32> = (0..2 * terms).map(&mut weight).collect();
            weights.extend(vec![f32::from_bits(f32::MAX.to_bits() & kept); terms]);
            let (out, _) = check_weights(&mut draw, &vec![-ones(0, 1); terms], &weights, terms);
            assert!(out.iter().all(|x| x.is_exact()), "{terms} terms");
        }
    }
}

#[test]
fn weights_of_every_size_hold_and_lose_few_bits() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        for round in 0..if N > 16 { 6 } else { 24 } {
            let [rows, terms, cols] = [5, 40, 5].map(|most| draw.rng.random_range(1..most));
            // From subnormal to the largest. Some weights, or all, lie far below the others.
            let (top, strays) = ([0_u32, 30, 127, 254][round % 4], [0.0, 0.1, 1.0][round % 3]);
            let weight = |_| {
                let reach = if draw.rng.random_bool(strays) { 25 << (round / 6) } else { 2 };
                let exponent = top.saturating_sub(draw.rng.random_range(0..reach));
                let bits = draw.rng.random::<u32>() & 0x807f_ffff | exponent << 23;
                if draw.rng.random_ratio(1, 8) { 0.0 } else { f32::from_bits(bits) }
            };
            let weights: Vec<f32> = (0..cols * terms).map(weight).collect();
            let mixed: Vec<_> = (0..rows * terms).map(|at| draw.ball(-(at as i64 % 40))).collect();
            check_weights(draw, &mixed, &weights, terms);

            let meaningful = draw.rng.random_range(1..draw.bits());
            let rad = Magnitude::power_of_two(-meaningful);
            let even: Vec<_> = (0..rows * terms).map(|_| draw.exact(0).widened(rad)).collect();
            let (out, _) = check_weights(draw, &even, &weights, terms);
            for (ball, weights) in out.iter().zip(weights.chunks(terms).cycle()) {
                let sum: f64 = weights.iter().map(|x| f64::from(x.abs())).sum();
                let cut = Magnitude::power_of_two(ball.exponent() - draw.bits());
                assert!(ball.rad <= rad * Magnitude::above_f64(1.01 * sum) + cut);
            }
        }
    }
    at_each_precision!(check);
}

#[test]
fn weights_hold_over_many_tiles_and_parts() {
    let mut draw = Draw::<2>::new(128);
    for (rows, terms, cols) in [(1, 4100, 2), (25, 6, 130), (70, 9, 3)] {
        let rad = Magnitude::power_of_two(-100);
        let a: Vec<_> = (0..rows * terms).map(|_| draw.exact(0).widened(rad)).collect();
        let weight = |_| draw.rng.random_range(-1.0..1.0_f64).powi(3) as f32;
        let weights: Vec<f32> = (0..cols * terms).map(weight).collect();
        let (out, _) = check_weights(&mut draw, &a, &weights, terms);
        assert!(out.iter().all(|x| x.rad <= Magnitude::above(terms as u64, -100)));
    }
}

#[test]
fn two_stored_factors_give_exact_products() {
    let mut draw = Draw::<2>::new(128);
    let float = |_| draw.rng.random_range(-1.0..1.0_f64).powi(3) as f32;
    let floats: Vec<f32> = (0..5 * 50).map(float).collect();
    let exact: Vec<Precise<2>> = floats.iter().map(|&x| f64::from(x).into()).collect();
    let (expected, _) = check_product(&mut draw, [&exact, &exact], 50);
    let (stored, mut out) = (Matrix::row_major(&floats, 5, 50), vec![Precise::UNBOUNDED; 25]);
    draw.arithmetic.product(Factor::F32(stored), Factor::F32(stored.transposed()), &mut out);
    assert!(out == expected && out.iter().all(|x| x.is_exact()));
}

/// With 512 terms and 128 bits, slices have 17 bits, and the seventh keeps a fraction. Its unit is
/// 2^-118 in these rows, and that of the weights' long slice is 2^-35.
#[test]
fn what_a_fraction_loses_is_attained() {
    let mut draw = Draw::<2>::new(128);
    let (mut a, mut weights) = ([ones(-119, 2); 512], [power_of_two(-35) as f32; 512]);
    (a[0], weights[0], weights[1]) = (Precise::ONE, 0.0, 1.0_f32.next_up());
    // The second term takes the sum past 2^52 units. Each later one is just under half a unit.
    a[1] = ones(-101, 2);
    assert!(check_weights(&mut draw, &a, &weights, 512).1 > 0.98);
    // One such term alone is lost when the product is rounded to an integer.
    a[1..511].fill(Precise::ZERO);
    assert!(check_weights(&mut draw, &a, &weights, 512).1 > 0.99);
    // A term that is far smaller keeps a radius that shrinks with it.
    a[511] = ones(-400, 2);
    assert!(check_weights(&mut draw, &a, &weights, 512).0[0].rad.exponent() < -380);
    // An exact entry that whole digits can hold rules a fraction out.
    a[511] = ones(-80, 1);
    assert!(check_weights(&mut draw, &a, &weights, 512).0[0].is_exact());
}

#[test]
fn exact_products_and_zeros_keep_radius_zero() {
    let mut draw = Draw::<2>::new(128);
    let floats: Vec<_> =
        (0..60).map(|_| f64::from(draw.rng.random::<f32>() - 0.5).into()).collect();
    assert!(check_product(&mut draw, [&floats, &floats], 20).0.iter().all(|x| x.is_exact()));
    for x in [draw.exact(0), draw.exact(0).with_error(1e-3), Precise::ZERO.with_error(1.0)] {
        let (a, b) = ([x, Precise::ZERO], [Precise::ZERO, x]);
        assert_eq!(check_product(&mut draw, [&a, &b], 2).0, [Precise::ZERO]);
    }
}

#[test]
fn a_line_that_is_not_finite_spoils_only_its_own_results() {
    let with = Arithmetic::<2>::new(128);
    let a = [Precise::ONE, Precise::UNBOUNDED, Precise::ONE, Precise::ONE];
    let b = [0.0, 2.0, f32::INFINITY, 0.0, 3.0, 1.0];
    let mut out = [Precise::ZERO; 6];
    with.product(balls(&a, 2), Factor::F32(Matrix::row_major(&b, 2, 3)), &mut out);
    assert_eq!(out, [f64::NAN, f64::NAN, f64::NAN, 0.0, 5.0, f64::NAN].map(Precise::from));

    let huge = ones(EXPONENT_LIMIT, 1);
    let a = [f64::INFINITY.into(), huge, Precise::ONE];
    with.product(balls(&a, 3), Factor::F32(Matrix::row_major(&[f32::NAN, 0.5], 1, 2)), &mut out);
    assert_eq!(out, [f64::NAN, f64::NAN, f64::NAN, f64::NAN, f64::NAN, 0.5].map(Precise::from));
}

#[test]
fn a_row_whose_stride_is_the_length_of_a_part_is_read_to_its_end() {
    let balls: Vec<Precise<2>> = (0..4096).map(|term| f64::from(term).into()).collect();
    let row = Matrix { data: &balls, rows: 1, cols: 4096, row_stride: 2048, col_stride: 1 };
    let (ones, mut sum) = ([1_f32; 4096], [Precise::ZERO]);
    let column = Factor::F32(Matrix::row_major(&ones, 4096, 1));
    Arithmetic::<2>::new(128).product(Factor::Elements(row), column, &mut sum);
    let sum = sum[0].to_ball();
    assert_eq!((sum.mid, sum.rad), (4095.0 * 4096.0 / 2.0, 0.0));
}

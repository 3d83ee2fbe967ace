//! Every path must give the bits of the definition.

use std::fmt::Debug;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::Accumulation::{Blocks, Chain};
use super::*;
use crate::kernel::simd_level::at_each_level;

/// `[m, k, n]`, for a product of m × k by k × n.
type Shape = [usize; 3];

/// The ways to lay out an operand. The gaps hold NaN, so reading one spoils the result.
#[derive(Clone, Copy, Debug)]
enum Layout {
    RowMajor,
    ColMajor,
    RowsApart,
    ColsApart,
    Scattered,
    RepeatedRow,
    RepeatedCol,
}
use Layout::*;

const DENSE: [[Layout; 2]; 4] =
    [[RowMajor, RowMajor], [RowMajor, ColMajor], [ColMajor, RowMajor], [ColMajor, ColMajor]];

#[derive(Clone, Copy, Debug)]
enum Values {
    /// Full mantissas, so that any change of order shows.
    Ordinary,
    /// Products that are subnormal, or underflow to a zero of either sign.
    Underflowing,
    /// Mostly ordinary, with some zeros, subnormals, huge values, infinities and NaNs.
    Special,
    /// Zeros of both signs, and one in three of another kind.
    Sparse(&'static Values),
}

#[derive(Clone, Copy, Debug)]
struct Case {
    shape: Shape,
    layouts: [Layout; 2],
    values: Values,
    order: Accumulation,
}

fn cases(
    shapes: &[Shape],
    layouts: &[[Layout; 2]],
    values: Values,
    orders: &[Accumulation],
) -> Vec<Case> {
    let mut cases = Vec::new();
    for &shape in shapes {
        for &layouts in layouts {
            cases.extend(orders.iter().map(|&order| Case { shape, layouts, values, order }));
        }
    }
    cases
}

fn grid(ms: &[usize], ks: &[usize], ns: &[usize]) -> Vec<Shape> {
    let pairs = ms.iter().flat_map(|&m| ks.iter().map(move |&k| (m, k)));
    pairs.flat_map(|(m, k)| ns.iter().map(move |&n| [m, k, n])).collect()
}

fn draw<T: Element>(values: Values, rng: &mut ChaCha8Rng) -> T {
    let ordinary = T::from(rng.random_range(-1.0..1.0_f64)).unwrap();
    let smallest = T::min_positive_value() * T::epsilon();
    match values {
        Values::Ordinary => ordinary,
        Values::Sparse(rest) if rng.random_ratio(1, 3) => draw(*rest, rng),
        Values::Sparse(_) => ordinary * T::zero(),
        Values::Underflowing => ordinary * smallest.sqrt() * T::from(1.125).unwrap(),
        Values::Special => {
            let special = [T::zero(), smallest, T::max_value(), T::infinity(), T::nan()];
            special.get(rng.random_range(0..400)).map_or(ordinary, |&x| x * ordinary.signum())
        }
    }
}

/// Draws a matrix into `data`, which ends at its last element so that Valgrind sees an overrun.
fn operand<'a, T: Element>(
    data: &'a mut Vec<T>,
    [rows, cols]: [usize; 2],
    layout: Layout,
    mut draw: impl FnMut() -> T,
) -> Matrix<'a, T> {
    let (row_stride, col_stride) = match layout {
        RowMajor => (cols, 1),
        ColMajor => (1, rows),
        RowsApart => (cols + 601, 1),
        ColsApart => (1, rows + 3),
        Scattered => (2 * cols + 1, 2),
        RepeatedRow => (0, 1),
        RepeatedCol => (1, 0),
    };
    for index in (0..rows * cols).map(|i| i / cols * row_stride + i % cols * col_stride) {
        data.resize(data.len().max(index + 1), T::nan());
        data[index] = draw();
    }
    data.shrink_to_fit();
    Matrix { data, rows, cols, row_stride, col_stride }
}

fn definition<T: Element>(a: Matrix<T>, b: Matrix<T>, order: Accumulation) -> Vec<T> {
    let terms: Vec<usize> = (0..a.cols).collect();
    let element = |i, j| {
        let chain = |ks: &[usize]| {
            ks.iter().fold(T::zero(), |sum, &k| T::fma(*a.at(i, k), *b.at(k, j), sum))
        };
        match order {
            Chain => chain(&terms),
            Blocks(len) => terms.chunks(len).map(chain).reduce(T::add).unwrap_or(T::zero()),
        }
    };
    (0..a.rows * b.cols).map(|index| element(index / b.cols, index % b.cols)).collect()
}

/// Checks each case with each table of kernels, and with its result shared among `parts` threads.
fn check_with<T: Element + Debug>(tables: &[Kernels<T>], cases: &[Case], parts: &[usize]) {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for case @ &Case { shape: [m, k, n], layouts, values, order } in cases {
        let (mut a_data, mut b_data) = (Vec::new(), Vec::new());
        let a = operand(&mut a_data, [m, k], layouts[0], || draw(values, &mut rng));
        let b = operand(&mut b_data, [k, n], layouts[1], || draw(values, &mut rng));
        let expected = definition(a, b, order);

        for (table, &kernels) in tables.iter().enumerate() {
            let mut out = vec![T::nan(); m * n];
            gemm(kernels, a, b, &mut out, order);
            assert_same_bits(&out, &expected, (case, table));
            for &parts in parts {
                out.fill(T::nan());
                let view = ArrayViewMut2::from_shape((m, n), &mut out).unwrap();
                let skips_zeros = matches!(values, Values::Sparse(_));
                share(kernels, (a, b), view, Method { order, skips_zeros }, parts);
                assert_same_bits(&out, &expected, (case, table, parts));
            }
        }
    }
}

fn assert_same_bits<T: Element + Debug>(found: &[T], expected: &[T], context: impl Debug) {
    for (index, (x, y)) in found.iter().zip(expected).enumerate() {
        let same = bytemuck::bytes_of(x) == bytemuck::bytes_of(y) || x.is_nan() && y.is_nan();
        assert!(same, "element {index} is {x:?} instead of {y:?} in {context:?}");
    }
}

/// Checks both types, at each available level and with AVX-512's geometry.
fn check(cases: &[Case], parts: &[usize]) {
    let mut singles = vec![Kernels::emulated::<16, 8>()];
    let mut doubles = vec![Kernels::emulated::<8, 4>()];
    at_each_level(|| {
        singles.push(Kernels::<f32>::current());
        doubles.push(Kernels::<f64>::current());
    });
    check_with(&singles, cases, parts);
    check_with(&doubles, cases, parts);
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

#[test]
fn empty_and_tiny_products() {
    let sizes = [0, 1, 2, 3, 5];
    let shapes = grid(&sizes, &[0, 1, 2, 3, 9, 70], &sizes);
    let orders = [Chain, Blocks(1), Blocks(2), Blocks(usize::MAX)];
    check(&cases(&shapes, &DENSE, Values::Ordinary, &orders), &[]);
}

#[test]
fn every_height_and_width_of_a_tile() {
    let (heights, widths): (Vec<_>, Vec<_>) = ((1..=14).collect(), (1..=66).collect());
    let shapes = grid(&heights, &[9], &widths);
    check(&cases(&shapes, &DENSE[1..3], Values::Ordinary, &[Chain, Blocks(4)]), &[]);
}

#[test]
fn sums_carry_across_blocks_of_terms() {
    let mut shapes = grid(&[13], &[255, 256, 257, 530], &[19]);
    shapes.extend(grid(&[1, 3], &[15, 16, 17, 300], &[131, 256]));
    let orders = [Chain, Blocks(1), Blocks(7), Blocks(64), Blocks(256), Blocks(290)];
    check(&cases(&shapes, &DENSE, Values::Ordinary, &orders), &[]);
}

#[test]
fn edges_of_blocks_of_rows_and_columns() {
    let mut shapes = grid(&[511, 512, 513, 1024, 1030], &[5], &[1, 19]);
    shapes.extend(grid(&[1, 12, 13], &[9], &[63, 64, 65, 127, 128, 129, 192, 273]));
    shapes.extend(grid(&[13], &[256], &[127, 128, 129, 273]));
    shapes.extend([[515, 260, 3], [3, 17, 2100]]);
    check(&cases(&shapes, &DENSE, Values::Ordinary, &[Chain, Blocks(4)]), &[]);
}

#[test]
fn a_few_rows_times_transposed_weights() {
    let (shapes, layouts) = ([[64, 261, 299]], [[RowMajor, ColMajor], [RowsApart, ColsApart]]);
    let ones = vec![1.0_f32; 299 * 261];
    let (a, b) =
        (Matrix::row_major(&ones[..64 * 261], 64, 261), Matrix::row_major(&ones, 299, 261));
    assert!(is_better_transposed(Kernels::emulated::<16, 8>(), a, b.transposed(), Chain));
    check(&cases(&shapes, &layouts, Values::Ordinary, &[Chain, Blocks(64)]), &[]);
}

#[test]
fn any_strides() {
    let all = [RowMajor, ColMajor, RowsApart, ColsApart, Scattered, RepeatedRow, RepeatedCol];
    let layouts: Vec<_> = all.iter().flat_map(|&a| all.map(|b| [a, b])).collect();
    let shapes = [[13, 110, 70], [1, 20, 137], [137, 20, 1], [17, 1, 17], [2, 3, 2]];
    check(&cases(&shapes, &layouts, Values::Ordinary, &[Chain, Blocks(8)]), &[]);
}

#[test]
fn special_values() {
    let shapes = [[13, 2, 70], [13, 30, 70], [13, 270, 19], [1, 18, 256], [4, 3, 4], [1, 40, 2]];
    for values in [Values::Underflowing, Values::Special] {
        check(&cases(&shapes, &DENSE, values, &[Chain, Blocks(1), Blocks(16)]), &[]);
    }
}

#[test]
fn skipping_zeros_changes_no_bit() {
    let mut shapes = grid(&[5], &[1, 63, 64, 65, 130], &[15, 147]);
    shapes.extend([[33, 40, 128], [515, 2, 128]]);
    let layouts = [DENSE[1], DENSE[2], [RowsApart, Scattered], [RepeatedCol, RepeatedRow]];
    for rest in &[Values::Ordinary, Values::Underflowing, Values::Special] {
        check(&cases(&shapes, &layouts, Values::Sparse(rest), &[Chain, Blocks(64)]), &[1, 3]);
    }
}

/// One such term in any place must be noticed, where random ones would hide one another.
#[test]
fn a_zero_term_still_spreads_a_nan_and_clears_the_sign_of_a_zero() {
    let [m, k, n] = [32, 130, 256];
    at_each_level(|| {
        for (col, special) in (0..n).flat_map(|col| [(col, -1e-30), (col, f32::INFINITY)]) {
            let (row, term) = (col % m, col % (k - 1));
            let (mut a, mut b, mut out) = (vec![0.0; m * k], vec![1.0; k * n], vec![1.0; m * n]);
            (a[row * k + term], b[term * n + col]) = (1e-30, special);
            let (a, b) = (Matrix::row_major(&a, m, k), Matrix::row_major(&b, k, n));
            assert!(sparse::relative_time(Kernels::<f32>::current(), a, n, Chain) < 1.0);
            gemm_f32(a, b, &mut out, Chain);
            let column = Vec::from_iter(out.iter().copied().skip(col).step_by(n));
            assert_same_bits(&column, &definition(a, b.block(0..k, col..col + 1), Chain), col);
        }
    });
}

#[test]
fn the_zeros_of_the_right_operand_are_skipped_too() {
    let [m, k, n] = [130, 70, 40];
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let (mut a, mut b, mut out) = (Vec::new(), Vec::new(), vec![0.0; m * n]);
    let a = operand(&mut a, [m, k], RowMajor, || draw(Values::Ordinary, &mut rng));
    let b = operand(&mut b, [k, n], RowMajor, || draw(Values::Sparse(&Values::Ordinary), &mut rng));
    assert!(is_better_transposed(Kernels::emulated::<16, 8>(), a, b, Chain));
    gemm_f32(a, b, &mut out, Chain);
    assert_same_bits(&out, &definition(a, b, Chain), ());
}

#[test]
fn any_number_of_parts() {
    let shapes = grid(&[1, 4, 7, 50, 140], &[5], &[1, 9, 33, 65, 200]);
    let cases = cases(&shapes, &DENSE, Values::Ordinary, &[Chain, Blocks(2)]);
    pool(2).install(|| check(&cases, &[2, 3, 16]));
}

#[test]
fn products_large_enough_for_threads() {
    let shapes = [[50, 530, 260]];
    assert_eq!(pool(2).install(|| worth_splitting(shapes[0].iter().product::<usize>() / 32)), 2);
    let cases = [
        cases(&shapes, &[[RowMajor, ColMajor]], Values::Ordinary, &[Chain]),
        cases(&shapes, &[[ColMajor, RowMajor]], Values::Ordinary, &[Blocks(64)]),
    ];
    for (threads, cases) in [(1, &cases[0]), (2, &cases[0]), (2, &cases[1])] {
        pool(threads).install(|| check(cases, &[]));
    }
}

/// Padding along `k`, or adding the first block to +0, would lose this sign.
#[test]
fn a_sum_of_underflows_is_negative_zero() {
    at_each_level(|| {
        for ([m, k, n], order) in
            [([1, 3, 1], Chain), ([7, 261, 19], Chain), ([7, 9, 19], Blocks(4))]
        {
            let (a, b, mut out) = (vec![1e-30; m * k], vec![-1e-30; k * n], vec![1.0; m * n]);
            gemm_f32(Matrix::row_major(&a, m, k), Matrix::row_major(&b, k, n), &mut out, order);
            assert_same_bits(&out, &vec![-0.0; m * n], ([m, k, n], order));
        }
    });
}

#[test]
fn each_term_is_rounded_once() {
    // As 4097 × 16773121 = 2^36 + 1, the sum is 2^-127 + 2^-150 + 2^-186: just above a tie between
    // subnormals. Rounding the product, or rounding the sum to `f64` first, gives 2^-127.
    let scale = 1.0 / (1_u128 << 93) as f32;
    let (a, b) = ([1.0, 4097.0 * scale], [f32::from_bits(1 << 22), 16_773_121.0 * scale]);
    at_each_level(|| {
        for size in [1, 19] {
            let a = Matrix { data: &a, rows: size, cols: 2, row_stride: 0, col_stride: 1 };
            let mut out = vec![0.0; size * size];
            gemm_f32(a, Matrix { data: &b, ..a }.transposed(), &mut out, Chain);
            assert_eq!(out, vec![b[0].next_up(); size * size]);
        }
    });
}

fn square() -> Matrix<'static, f64> {
    Matrix::row_major(&[1.0; 64], 8, 8)
}

#[test]
#[should_panic(expected = "cannot multiply 8 × 8 by 7 × 8")]
fn refuses_operands_that_do_not_match() {
    gemm_f64(square(), Matrix { rows: 7, ..square() }, &mut [0.0; 64], Chain);
}

#[test]
#[should_panic(expected = "63 elements are not 8 × 8")]
fn refuses_a_result_of_the_wrong_length() {
    gemm_f64(square(), square(), &mut [0.0; 63], Chain);
}

#[test]
#[should_panic(expected = "reaches beyond its data")]
fn refuses_short_data() {
    gemm_f64(square(), Matrix { data: &[1.0; 63], ..square() }, &mut [0.0; 64], Chain);
}

#[test]
#[should_panic(expected = "reaches beyond its data")]
fn refuses_a_stride_that_overflows() {
    let wrapping = Matrix { row_stride: usize::MAX / 7 + 1, ..square() };
    gemm_f64(wrapping, square(), &mut [0.0; 64], Chain);
}

#[test]
#[should_panic(expected = "at least one term")]
fn refuses_empty_blocks() {
    gemm_f64(square(), square(), &mut [0.0; 64], Blocks(0));
}

#[test]
fn a_single_row_may_have_any_stride() {
    let row = Matrix { data: &[1.0; 16], rows: 1, cols: 16, row_stride: usize::MAX, col_stride: 1 };
    let mut out = [0.0; 16];
    gemm_f32(row, Matrix::row_major(&[0.5; 256], 16, 16), &mut out, Accumulation::Chain);
    assert_eq!(out, [8.0; 16]);
}

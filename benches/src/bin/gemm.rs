//! Times Ulpine's fixed-order matrix product against the `gemm` crate's, which has no fixed order.
//!
//! Usage: `gemm [THREADS [SHAPE]]`, one thread and every shape by default. The last line is JSON:
//! our time over theirs, by case.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::internals::{Accumulation, Matrix, gemm_f32, gemm_f64};
use ulpine::kernel::SimdLevel;

/// Which operand is stored transposed.
#[derive(Clone, Copy, PartialEq)]
enum Transposed {
    Neither,
    A,
    B,
}

/// A name, then `[m, k, n]` for a product of m × k by k × n.
const SHAPES: [(&str, [usize; 3], Transposed); 15] = [
    ("forward_1", [64, 784, 256], Transposed::B),
    ("forward_2", [64, 256, 128], Transposed::B),
    ("forward_3", [64, 128, 10], Transposed::B),
    ("weight_grad_1", [256, 64, 784], Transposed::A),
    ("weight_grad_2", [128, 64, 256], Transposed::A),
    ("weight_grad_3", [10, 64, 128], Transposed::A),
    ("input_grad_2", [64, 128, 256], Transposed::Neither),
    ("input_grad_3", [64, 10, 128], Transposed::Neither),
    ("square", [512, 512, 512], Transposed::Neither),
    ("attention_scores", [64, 32, 64], Transposed::B),
    ("attention_values", [64, 64, 32], Transposed::Neither),
    ("convolution", [32, 144, 12544], Transposed::Neither),
    ("forward_one_row", [1, 784, 256], Transposed::B),
    ("input_grad_one_row", [1, 256, 784], Transposed::Neither),
    ("tiny", [4, 4, 4], Transposed::Neither),
];

const TIME_PER_CASE: Duration = Duration::from_millis(400);

type Gemm<T> = fn(Matrix<T>, Matrix<T>, &mut [T], Accumulation);
type Ratios = serde_json::Map<String, serde_json::Value>;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let threads = std::env::args().nth(1).map_or(Ok(1), |threads| threads.parse())?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    println!("{:?}, {} thread(s)", SimdLevel::current(), pool.current_num_threads());
    println!("{:32}{:>16}{:>12}{:>10}{:>8}", "case", "m×k×n", "µs", "GFLOP/s", "ratio");

    let mut ratios = Ratios::new();
    pool.install(|| {
        compare("f32", gemm_f32, Accumulation::Chain, &mut ratios);
        compare("f64", gemm_f64, Accumulation::Chain, &mut ratios);
        compare("f64_blocks", gemm_f64, Accumulation::Blocks(64), &mut ratios);
    });
    println!("{}", serde_json::Value::Object(ratios));
    Ok(())
}

fn compare<T>(variant: &str, ours: Gemm<T>, order: Accumulation, ratios: &mut Ratios)
where
    T: Copy + From<f32> + Into<f64> + 'static,
{
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut draw = |len| (0..len).map(|_| T::from(rng.random_range(-1.0..1.0))).collect::<Vec<_>>();
    let is_wanted = |name| std::env::args().nth(2).is_none_or(|wanted| wanted == name);
    for (name, [m, k, n], transposed) in SHAPES.into_iter().filter(|shape| is_wanted(shape.0)) {
        let (a, b) = (draw(m * k), draw(k * n));
        let a = view(&a, m, k, transposed == Transposed::A);
        let b = view(&b, k, n, transposed == Transposed::B);
        let (mut our_out, mut their_out) = (draw(m * n), draw(m * n));

        // The rounds are short and alternate, so that both sides get some undisturbed ones.
        let calls = (1_000_000 / (m * k * n)).clamp(1, 1000);
        let (mut our_time, mut their_time) = (f64::INFINITY, f64::INFINITY);
        let start = Instant::now();
        while start.elapsed() < TIME_PER_CASE {
            our_time = our_time.min(time(calls, || ours(a, b, black_box(&mut our_out), order)));
            their_time = their_time.min(time(calls, || theirs(a, b, black_box(&mut their_out))));
        }
        let close = |(&x, &y): (&T, &T)| (x.into() - y.into()).abs() < 1e-3;
        assert!(our_out.iter().zip(&their_out).all(close), "the two sides disagree on {name}");

        let (case, shape) = (format!("{variant}/{name}"), format!("{m}×{k}×{n}"));
        let (micros, ratio) = (1e6 * our_time, our_time / their_time);
        let rate = 2e-9 * (m * k * n) as f64 / our_time;
        println!("{case:32}{shape:>16}{micros:12.2}{rate:10.1}{ratio:8.2}");
        ratios.insert(case, ((ratio * 1e3).round() / 1e3).into());
    }
}

fn view<T>(data: &[T], rows: usize, cols: usize, transposed: bool) -> Matrix<'_, T> {
    if transposed {
        Matrix::row_major(data, cols, rows).transposed()
    } else {
        Matrix::row_major(data, rows, cols)
    }
}

/// The mean time of a call, in seconds.
fn time(calls: usize, mut f: impl FnMut()) -> f64 {
    let start = Instant::now();
    (0..calls).for_each(|_| f());
    start.elapsed().as_secs_f64() / calls as f64
}

/// The peer's product of two matrices from [`view`].
#[allow(unsafe_code)]
fn theirs<T: From<f32> + 'static>(a: Matrix<T>, b: Matrix<T>, out: &mut [T]) {
    assert!(a.cols == b.rows && out.len() == a.rows * b.cols);
    let parallelism = match rayon::current_num_threads() {
        1 => gemm::Parallelism::None,
        threads => gemm::Parallelism::Rayon(threads),
    };
    // SAFETY: `view` makes matrices that fill their data exactly, and the shapes match.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            a.rows, b.cols, a.cols,
            out.as_mut_ptr(), 1, b.cols as isize, false,
            a.data.as_ptr(), a.col_stride as isize, a.row_stride as isize,
            b.data.as_ptr(), b.col_stride as isize, b.row_stride as isize,
            T::from(0.0), T::from(1.0),
            false, false, false,
            parallelism,
        );
    };
}

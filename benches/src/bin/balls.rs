//! Times balls above f64, on one thread.
//!
//! With no argument, it prints a table of the operations at several precisions. `balls product` is
//! Ulpine's side of `arb.py`, which sends the operands.

use std::hint::black_box;
use std::io::{self, Read};

use cpu_time::ThreadTime;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::internals::{Arithmetic, Factor, Known, Matrix, Precise, with_capacity};
use ulpine::real::Real;

const PRECISIONS: [u32; 4] = [128, 256, 512, 1024];
const ROUNDS: usize = 5;

fn main() -> io::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().map_err(io::Error::other)?;
    if std::env::args().nth(1).is_some_and(|mode| mode == "product") {
        return product_for_arb();
    }
    let columns = PRECISIONS.map(|bits| with_capacity!(bits, N => operations::<N>(bits)));
    println!("{:<34}{}", "bits", PRECISIONS.map(|bits| format!("{bits:>9}")).concat());
    for (row, (name, _)) in columns[0].iter().enumerate() {
        println!("{name:<34}{}", columns.each_ref().map(|x| format!("{:>9.1}", x[row].1)).concat());
    }
    Ok(())
}

/// The least CPU time that `work` takes, in seconds.
fn fastest(mut work: impl FnMut()) -> f64 {
    let time = |_| {
        let start = ThreadTime::now();
        work();
        start.elapsed().as_secs_f64()
    };
    (0..ROUNDS).map(time).fold(f64::INFINITY, f64::min)
}

/// A third of `x`, which fills every limb.
fn third<const N: usize>(with: &Arithmetic<N>, x: f64) -> Precise<N> {
    with.div(&x.into(), &3.0.into(), Known::NOTHING)
}

/// Reads 64 × 784 f64s and 784 × 256 f32s, and prints a line of JSON about their product.
fn product_for_arb() -> io::Result<()> {
    let (rows, terms, cols) = (64, 784, 256);
    let (mut left, mut right) = (vec![[0; 8]; rows * terms], vec![[0; 4]; terms * cols]);
    io::stdin().read_exact(left.as_flattened_mut())?;
    io::stdin().read_exact(right.as_flattened_mut())?;
    let with = Arithmetic::<4>::new(192);
    let balls: Vec<_> = left.into_iter().map(|x| third(&with, f64::from_le_bytes(x))).collect();
    let weights: Vec<_> = right.into_iter().map(f32::from_le_bytes).collect();
    let a = Factor::Elements(Matrix::row_major(&balls, rows, terms));
    let b = Factor::F32(Matrix::row_major(&weights, terms, cols));
    let mut out = vec![Precise::ZERO; rows * cols];
    let seconds = fastest(|| with.product(a, b, &mut out));

    let parts = |x: &Precise<4>| x.to_rationals().expect("the operands are finite");
    let radius = out.iter().map(|x| Real::from(parts(x).1).to_f64()).fold(0.0, f64::max);
    let (mid, rad) = parts(&out[0]);
    println!(r#"{{"seconds": {seconds:e}, "radius": {radius:e}, "first": ["{mid}", "{rad}"]}}"#);
    Ok(())
}

/// The name, with its unit, and the time of each operation.
fn operations<const N: usize>(bits: u32) -> Vec<(String, f64)> {
    let (with, mut rng) = (Arithmetic::<N>::new(bits), ChaCha8Rng::seed_from_u64(0));
    let mut balls = |len: usize| -> Vec<_> {
        (0..len).map(|_| third(&with, rng.random_range(-9.0..9.0))).collect()
    };
    let (a, b, mut out) = (balls(2000), balls(2000), vec![Precise::ZERO; 2000]);
    let mut rows = Vec::new();
    let mut time = |name: &str, f: &dyn Fn(&Precise<N>, &Precise<N>) -> Precise<N>| {
        let seconds = fastest(|| {
            out.iter_mut().zip(a.iter().zip(&b)).for_each(|(out, (a, b))| *out = f(a, b));
            black_box(&out);
        });
        rows.push((format!("{name}, ns"), 1e9 * seconds / out.len() as f64));
    };
    time("add", &|a, b| with.add(a, b));
    time("multiply", &|a, b| with.mul(a, b));
    time("divide", &|a, b| with.div(a, b, Known::NOTHING));
    time("sqrt", &|a, _| with.sqrt(&a.abs(), Known::NOTHING));
    time("exp", &|a, _| with.function("exp", a, Known::NOTHING));
    time("ln", &|a, _| with.function("ln", &a.abs(), Known::NOTHING));
    time("tanh", &|a, _| with.function("tanh", a, Known::NOTHING));
    time("erfc", &|a, _| with.function("erfc", a, Known::NOTHING));

    // A transformer's linear layer, its weight gradient, and one attention head.
    for (m, k, n, stored) in [(24, 384, 1536, true), (384, 24, 384, false), (24, 32, 24, false)] {
        let (a, b, mut out) = (balls(m * k), balls(k * n), vec![Precise::ZERO; m * n]);
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let weights: Vec<_> = b.iter().map(|_| rng.random_range(-1.0..1.0_f64) as f32).collect();
        let (b, kind) = if stored {
            (Factor::F32(Matrix::row_major(&weights, n, k).transposed()), "f32")
        } else {
            (Factor::Elements(Matrix::row_major(&b, k, n)), "balls")
        };
        let a = Factor::Elements(Matrix::row_major(&a, m, k));
        let seconds = fastest(|| with.product(a, b, &mut out));
        rows.push((format!("{m} × {k} by {k} × {n} {kind}, µs"), 1e6 * seconds));
    }
    rows
}

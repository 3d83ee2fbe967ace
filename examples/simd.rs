//! Judges a hand-written SIMD kernel. `docs/rust-kernels.md` explains the program and its output.

use std::process::ExitCode;

use ulpine::Result;
use ulpine::judge::{Candidate, Judgement};
use ulpine::ndarray::Array2;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use wide::f32x8;

const WIDTH: usize = 1027;

#[derive(Model)]
struct Reference;

#[forward]
impl Reference {
    fn forward(&self, x: Tensor![Batch; 1027]) -> Tensor![Batch; 1027] {
        let mean_square = x.square().mean_along::<1>().unsqueeze::<1>();
        x / (mean_square + 1e-6).sqrt()
    }
}

/// The sum of the squares, eight at a time. It forgets the elements after the last full vector.
fn sum_of_vectors(row: &[f32]) -> f32 {
    let vectors = row.as_chunks::<8>().0.iter().map(|&lanes| f32x8::from(lanes));
    vectors.fold(f32x8::ZERO, |sums, x| x.mul_add(x, sums)).reduce_add()
}

fn sum_with_tail(row: &[f32]) -> f32 {
    let tail = row.as_chunks::<8>().1;
    sum_of_vectors(row) + tail.iter().map(|x| x * x).sum::<f32>()
}

fn judge_kernel(sum_of_squares: fn(&[f32]) -> f32) -> Result<Judgement> {
    let mut rng = Rng::new(0);
    let x = Array2::from_shape_simple_fn((16, WIDTH), || rng.normal(1.0));

    let mut y = x.clone();
    for mut row in y.rows_mut() {
        row *= (sum_of_squares(&row.to_vec()) / WIDTH as f32 + 1e-6).sqrt().recip();
    }

    let candidate = Candidate::new().with("output/prediction", &y);
    Reference.context(&x)?.judge(&candidate, &Profile::any_order())
}

fn run() -> Result<bool> {
    let (faulty, repaired) = (judge_kernel(sum_of_vectors)?, judge_kernel(sum_with_tail)?);
    ulpine_examples::show(format!("Without the tail:\n\n{faulty}\n\nWith it:\n\n{repaired}"))?;
    Ok(true)
}

fn main() -> ExitCode {
    ulpine_examples::exit(run())
}

#[test]
fn the_kernel_passes() -> Result<()> {
    judge_kernel(sum_with_tail)?.assert_passes();
    Ok(())
}

#[test]
fn a_forgotten_tail_fails() -> Result<()> {
    assert_eq!(judge_kernel(sum_of_vectors)?.verdict(), ulpine::judge::Verdict::Impossible);
    Ok(())
}

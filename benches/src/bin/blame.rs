//! The cost of blame for one element of an f32 step, in plain f64 steps.
//!
//! Both are CPU times on one thread. The last line is JSON, with the ratio for each model's dearest
//! result.

use std::error::Error;

use cpu_time::ThreadTime;
use serde_json::json;
use ulpine::ndarray::Dimension;
use ulpine::prelude::*;
use ulpine::{Feed, Forward, Limits, Result, Tensors};
use ulpine_benches::{Mlp, images, tokens};
use ulpine_examples::gpt::Gpt;

const ROUNDS: usize = 3;
/// Each side runs this often in a row, so that neither pays for the other's use of memory.
const REPEATS: usize = 3;

/// Appends the seconds that each repeat of `work` takes.
fn time<T>(seconds: &mut Vec<f64>, mut work: impl FnMut() -> Result<T>) -> Result<()> {
    for _ in 0..REPEATS {
        let start = ThreadTime::now();
        work()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    Ok(())
}

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

/// The largest ratio among the output, and the gradient and the update of the parameter `first`,
/// which has the longest way back.
fn ratio<M: Forward + Init, T: Tensors>(
    first: &str,
    batches: &[(impl Feed<M::Input>, impl Feed<T>)],
    loss: impl Fn(M::Output, T) -> Tensor<()> + Copy,
) -> Result<f64> {
    let fresh = || Result::Ok((M::seeded(0), Optimizer::new(AdamW::default())?));
    let ((mut narrow, mut optimizer), (mut wide, mut wide_optimizer)) = (fresh()?, fresh()?);
    for batch in &batches[1..4] {
        narrow.step::<f32>(batch, loss, &mut optimizer)?;
        wide.step::<f64>(batch, loss, &mut wide_optimizer)?;
    }
    // Blame does not use the enclosures, and raising their precision would take most of the run.
    let in_f64 = Limits { bits: f64::MANTISSA_DIGITS, ..Limits::current() };
    let step = in_f64.apply(|| narrow.bound_step::<f32>(&batches[0], loss, &mut optimizer))?;

    let keys = ["output/prediction".into(), format!("grad/{first}"), format!("updated/{first}")];
    // `blame` would remember its answer from the first round.
    let worst = keys.each_ref().map(|key| {
        let bounds = step.report().get(key).expect("a step has this result").bounds();
        let worst = bounds.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1));
        worst.expect("a tensor has elements").0.slice().to_vec()
    });
    let (mut plain, mut blame) = (Vec::new(), vec![Vec::new(); keys.len()]);
    for batch in batches.iter().take(ROUNDS) {
        time(&mut plain, || wide.step::<f64>(batch, loss, &mut wide_optimizer))?;
        for ((key, index), seconds) in keys.iter().zip(&worst).zip(&mut blame) {
            time(seconds, || step.blame_element(key, index))?;
        }
    }
    let (plain, mut largest) = (median(plain), 0.0_f64);
    for (key, seconds) in keys.iter().zip(blame.into_iter().map(median)) {
        println!("{key}: blame {:.1} ms, an f64 step {:.1} ms", 1e3 * seconds, 1e3 * plain);
        largest = largest.max(seconds / plain);
    }
    Ok(largest)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mlp, gpt) = rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(|| {
        let mlp = ratio::<Mlp, _>("first.weight", &images(64), cross_entropy);
        (mlp, ratio::<Gpt, _>("tokens.weight", &tokens(), cross_entropy))
    });
    println!("{}", json!({ "blame_vs_f64_step": mlp?, "gpt_blame_vs_f64_step": gpt? }));
    Ok(())
}

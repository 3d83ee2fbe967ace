//! The cost of a mixture of experts that routes each row to two of them, beside the same function
//! with every expert run on every row. Both are CPU times on one thread.

use std::error::Error;

use cpu_time::ThreadTime;
use ulpine::Result;
use ulpine::ndarray::Array2;
use ulpine::prelude::*;

const WIDTH: usize = 512;
const HIDDEN: usize = 1024;
const REPEATS: usize = 3;

type Rows = Tensor![Batch; WIDTH];

#[derive(Model, Init)]
struct Expert {
    up: LinearNoBias<WIDTH, HIDDEN>,
    down: LinearNoBias<HIDDEN, WIDTH>,
}

#[forward]
impl Expert {
    fn forward(&self, x: Rows) -> Rows {
        self.down.forward(self.up.forward(x).silu())
    }
}

#[derive(Model, Init)]
struct Mixture<const EXPERTS: usize, const ROUTES: bool> {
    router: LinearNoBias<WIDTH, EXPERTS>,
    experts: [Expert; EXPERTS],
}

#[forward]
impl<const EXPERTS: usize, const ROUTES: bool> Mixture<EXPERTS, ROUTES> {
    fn forward(&self, x: Rows) -> Rows {
        let scores = self.router.forward(x);
        let (best, chosen) = scores.top_k::<2>();
        if ROUTES {
            return x + x.through_experts((best.softmax(), chosen), &self.experts, Expert::forward);
        }
        let shares = best.softmax().scatter_add(chosen, scores.length::<1>());
        let each = self.experts.iter().zip(shares.unstack(Along::<1>));
        each.fold(x, |sum, (expert, share)| sum + expert.forward(x) * share.unsqueeze::<1>())
    }
}

/// The milliseconds of a tight bound on the output.
fn time<const EXPERTS: usize, const ROUTES: bool>(rows: usize) -> Result<f64> {
    let (model, mut rng) = (Mixture::<EXPERTS, ROUTES>::seeded(0), Rng::new(1));
    let x: Array2<f32> = Array2::from_shape_simple_fn((rows, WIDTH), || rng.normal(1.0));
    (0..REPEATS).try_fold(f64::INFINITY, |least, _| {
        let start = ThreadTime::now();
        model.bound_output::<f32>(&x)?;
        Ok(least.min(1e3 * start.elapsed().as_secs_f64()))
    })
}

fn show<const EXPERTS: usize>() -> Result<()> {
    for rows in [1, 256] {
        let (routed, dense) = (time::<EXPERTS, true>(rows)?, time::<EXPERTS, false>(rows)?);
        let ratio = routed / dense;
        println!("{EXPERTS} experts, {rows} rows: {routed:.1} ms over {dense:.1} ms is {ratio:.2}");
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    Ok(pool.install(|| show::<8>().and_then(|()| show::<32>()))?)
}

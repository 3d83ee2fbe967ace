//! Times a step and finds its peak memory, at some size and at ten times the batch, the depth or
//! the parameter count. It needs Linux, and uses one thread.
//!
//! The last line is JSON: by how much each grew. The work grows ten times, or a little less.

use std::error::Error;
use std::process::Command;

use cpu_time::ProcessTime;
use serde_json::{Map, Value, json};
use ulpine::ndarray::{Array1, Array2};
use ulpine::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Takes steps in a mode, with some depth and batch size, and returns the seconds of the fastest.
type Steps = fn(&str, usize, usize) -> Result<f64>;

type Workload = (Steps, usize, usize);

/// What grows, and the width, depth and batch size before and after. In the narrow networks, the
/// time is that of the bookkeeping for each node. Only the shallowest one's graph fits in a cache.
const CASES: [(&str, [Workload; 2]); 5] = [
    ("batch", [(steps::<256>, 2, 1024), (steps::<256>, 2, 10240)]),
    ("depth", [(steps::<256>, 10, 64), (steps::<256>, 100, 64)]),
    ("narrow depth", [(steps::<16>, 200, 16), (steps::<16>, 2000, 16)]),
    ("narrow depth again", [(steps::<16>, 2000, 16), (steps::<16>, 20000, 16)]),
    ("parameters", [(steps::<512>, 2, 64), (steps::<1620>, 2, 64)]),
];
const ROUNDS: usize = 3;
const STEPS: usize = 3;

#[derive(Model)]
struct Residual<const WIDTH: usize> {
    layers: Vec<Linear<WIDTH, WIDTH>>,
}

#[forward]
impl<const WIDTH: usize> Residual<WIDTH> {
    fn forward(&self, x: Tensor![Batch; WIDTH]) -> Tensor![Batch; WIDTH] {
        // Small branches keep the enclosures in f64 at any depth, so the work is the same in kind.
        self.layers.iter().fold(x, |x, layer| x + layer.forward(x).relu() * 0.0001)
    }
}

fn steps<const WIDTH: usize>(mode: &str, depth: usize, rows: usize) -> Result<f64> {
    let mut rng = Rng::new(0);
    let layers = (0..depth).map(|_| Linear::init(&mut rng)).collect();
    let mut model = Residual::<WIDTH> { layers };
    let inputs = Array2::from_shape_simple_fn((rows, WIDTH), || rng.uniform(1.0));
    let batches = [(inputs, Array1::from_shape_fn(rows, |row| row % WIDTH))];
    let mut optimizer = Optimizer::new(AdamW::default())?;
    let mut fastest = f64::INFINITY;
    for _ in 0..STEPS {
        let start = ProcessTime::now();
        if mode == "plain" {
            model.step::<f32>(&batches[0], cross_entropy, &mut optimizer)?;
        } else {
            let bound = if mode == "tight" { Bound::Tight } else { Bound::Running };
            model.bound_steps::<f32>(bound, &batches, cross_entropy, &mut optimizer)?;
        }
        fastest = fastest.min(start.elapsed().as_secs_f64());
    }
    Ok(fastest)
}

/// The most that this process has held, in MiB.
fn peak_memory() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no peak")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

/// The seconds and the MiB of one size, from a process of its own.
fn measure(case: usize, size: usize, mode: &str) -> Result<[f64; 2]> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([&case.to_string(), &size.to_string(), mode]).env("RAYON_NUM_THREADS", "1");
    Ok(serde_json::from_slice(&command.stderr(std::io::stderr()).output()?.stdout)?)
}

fn main() -> Result<()> {
    if let [case, size, mode] = &Vec::from_iter(std::env::args().skip(1))[..] {
        let (steps, depth, rows) = CASES[case.parse::<usize>()?].1[size.parse::<usize>()?];
        println!("{}", json!([steps(mode, depth, rows)?, peak_memory()?]));
        return Ok(());
    }
    let mut growth = Map::new();
    for (case, (name, _)) in CASES.iter().enumerate() {
        for mode in ["plain", "tight", "running"] {
            let mut least = [[f64::INFINITY; 2]; 2];
            for size in [0, 1].repeat(ROUNDS) {
                let found = measure(case, size, mode)?;
                least[size] = [0, 1].map(|k| found[k].min(least[size][k]));
            }
            let [[time, memory], [later_time, later_memory]] = least;
            println!(
                "{name:19}{mode:8}{:8.1} to {:6.1} ms{memory:7.0} to {later_memory:4.0} MiB",
                1e3 * time,
                1e3 * later_time,
            );
            for (what, ratio) in [("time", later_time / time), ("memory", later_memory / memory)] {
                growth.insert(
                    format!("{name}/{mode}/{what}"),
                    ((10.0 * ratio).round() / 10.0).into(),
                );
            }
        }
    }
    println!("{}", Value::Object(growth));
    Ok(())
}

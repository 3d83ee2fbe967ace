//! The Rust side of `networks.py`: `network VERB FOLDER`, where the folder has `model.onnx`,
//! `x.npy` and `y.npy`. It prints a line of JSON.

use std::error::Error;
use std::path::Path;

use cpu_time::ProcessTime;
use serde_json::{Value, json};
use ulpine::judge::Candidate;
use ulpine::ndarray::arr0;
use ulpine::onnx::{OnnxContext, OnnxModel};
use ulpine::optim::{AdamW, Optimizer};
use ulpine::{Approx, Bound, Options, Program, Role, Status, read_npy};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, verb, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("expected `bound|estimate|judge|step FOLDER`".into());
    };
    let folder = Path::new(folder);
    let model = OnnxModel::load(folder.join("model.onnx"))?;
    let forward = model.context([("x".into(), read_npy(folder.join("x.npy"))?)].into())?;
    drop(model);
    let answer = match verb.as_str() {
        "bound" => bound(&forward, Bound::Tight)?,
        "estimate" => bound(&forward, Bound::Estimate)?,
        "judge" => {
            let given = Candidate::new().with_stored("output/y", &read_npy(folder.join("y.npy"))?);
            json!({ "passes": forward.judge(&given, &Options::default())?.passes() })
        }
        "step" => step(forward)?,
        _ => return Err(format!("no verb {verb:?}").into()),
    };
    println!("{answer}");
    Ok(())
}

fn bound(program: &Program, bound: Bound) -> ulpine::Result<Value> {
    let start = ProcessTime::now();
    let bounds = program.bound(&Options { bound: Some(bound), ..Options::default() })?;
    let (report, seconds) = (bounds.report(), start.elapsed().as_secs_f64());
    let is_fine = |status| matches!(status, Status::Tight | Status::Estimate);
    let passes = report.tensors().all(|(_, tensor)| is_fine(tensor.status()));
    Ok(json!({ "passes": passes, "precision": report.precision(), "seconds": seconds }))
}

/// One step of AdamW on the model's output, which is its loss. It trains the adapters if there are
/// any, and otherwise all weights.
fn step(mut forward: OnnxContext) -> ulpine::Result<Value> {
    let weights = forward.stored().keys().filter(|key| key.role() == Role::Param);
    let (adapters, others): (Vec<String>, _) =
        weights.map(|key| key.name().to_owned()).partition(|name| name.contains("lora"));
    if !adapters.is_empty() {
        others.iter().try_for_each(|name| forward.freeze(name))?;
    }
    let backward = forward.backward(&Approx::new(&arr0(1.0_f32)))?;
    let step = backward.update(&Optimizer::new(AdamW::default())?)?;
    let plain = |_| {
        let start = ProcessTime::now();
        step.run(&Options::default()).map(|_| start.elapsed().as_secs_f64())
    };
    let plain = (0..2).map(plain).collect::<ulpine::Result<Vec<_>>>()?;
    let mut answer = bound(&step, Bound::Tight)?;
    answer["plain_seconds"] = plain[0].min(plain[1]).into();
    Ok(answer)
}

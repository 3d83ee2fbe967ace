//! Ulpine's side of `benches/compare`, which asks for one round at a time.
//!
//! Each line of input is `WORKLOAD MODE STEPS`. Each answer is a line of JSON with the seconds that
//! every step took, and how many tensors were bounded and how many of those were tight.

use std::collections::HashMap;
use std::error::Error;
use std::time::Instant;

use serde_json::{Value, json};
use ulpine::prelude::*;
use ulpine::{Feed, Forward, Status, Tensors};
use ulpine_benches::{Mlp, images, tokens};
use ulpine_examples::cnn::Cnn;
use ulpine_examples::gpt::Gpt;

/// Takes some steps in a mode, and reports on them.
type Workload = Box<dyn FnMut(&str, usize) -> ulpine::Result<Value>>;

fn workload<M: Forward + Init + 'static, T: Tensors + 'static>(
    batches: Vec<(impl Feed<M::Input> + 'static, impl Feed<T> + 'static)>,
    loss: impl Fn(M::Output, T) -> Tensor<()> + Copy + 'static,
) -> ulpine::Result<Workload> {
    let mut model = M::seeded(0);
    let mut optimizer = Optimizer::new(AdamW::default())?;
    Ok(Box::new(move |mode, steps| {
        let (mut seconds, mut statuses) = (Vec::new(), Vec::new());
        for _ in 0..steps {
            let batch = &batches[optimizer.updates() as usize % batches.len()..][..1];
            let start = Instant::now();
            if mode == "plain" {
                model.step::<f32>(&batch[0], loss, &mut optimizer)?;
            } else {
                let bound = if mode == "tight" { Bound::Tight } else { Bound::Running };
                let step = model.bound_steps::<f32>(bound, batch, loss, &mut optimizer)?;
                statuses.extend(step.report().tensors().map(|(_, tensor)| tensor.status()));
            }
            seconds.push(start.elapsed().as_secs_f64());
        }
        let tight = statuses.iter().filter(|&&status| status == Status::Tight).count();
        Ok(json!({ "seconds": seconds, "tensors": statuses.len(), "tight": tight }))
    }))
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut workloads = HashMap::from([
        ("mlp", workload::<Mlp, _>(images(64), cross_entropy)?),
        ("cnn", workload::<Cnn, _>(images(32), cross_entropy)?),
        ("gpt", workload::<Gpt, _>(tokens(), cross_entropy)?),
    ]);
    for line in std::io::stdin().lines() {
        let line = line?;
        let [name, mode @ ("plain" | "tight" | "running"), steps] =
            line.split(' ').collect::<Vec<_>>()[..]
        else {
            return Err(
                format!("expected `WORKLOAD plain|tight|running STEPS`, not {line:?}").into()
            );
        };
        let workload = workloads.get_mut(name).ok_or_else(|| format!("no workload {name:?}"))?;
        println!("{}", workload(mode, steps.parse()?)?);
    }
    Ok(())
}

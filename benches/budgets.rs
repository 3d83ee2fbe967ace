//! A user's model with budgets: that of the `fashion` example. `benches/builds` times its tests.

use ulpine::ndarray::{Array1, Array2};
use ulpine::prelude::*;
use ulpine_peers::{PIXELS, Result, batches};

const BATCH: usize = 32;

#[derive(Model, Init)]
#[budgets(case = step_after_training, loss = 1e-6)]
struct Mlp {
    #[budget(grad = 1e-6, update = 1e-7)]
    hidden: Linear<784, 64>,
    #[budget(grad = 1e-6, update = 1e-7)]
    out: Linear<64, 10>,
}

#[forward]
impl Mlp {
    fn forward(&self, images: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        self.out.forward(self.hidden.forward(images).relu())
    }
}

fn step_after_training() -> Result<Step<Mlp>> {
    let mut all = Vec::new();
    for (pixels, labels) in batches()? {
        for (pixels, labels) in pixels.chunks(BATCH * PIXELS).zip(labels.chunks(BATCH)) {
            let images = Array2::from_shape_vec((BATCH, PIXELS), pixels.to_vec())?;
            all.push((images, Array1::from(labels.to_vec())));
        }
    }
    let (mut model, mut optimizer) = (Mlp::seeded(0), Optimizer::new(AdamW::default())?);
    for batch in all.iter().cycle().take(500) {
        model.step::<f32>(batch, cross_entropy, &mut optimizer)?;
    }
    Ok(model.bound_step::<f32>(&all[0], cross_entropy, &mut optimizer)?)
}

fn main() -> Result<()> {
    println!("{}", step_after_training()?);
    Ok(())
}

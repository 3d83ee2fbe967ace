//! The MLP's training step in dfdx.

use dfdx::optim::Adam;
use dfdx::prelude::*;
use ulpine_peers::{BATCH, PIXELS, Result, batches, serve};

type Mlp = (Linear<PIXELS, 256>, ReLU, Linear<256, 128>, ReLU, Linear<128, 10>);
type Rows<const N: usize> = Tensor<Rank2<BATCH, N>, f32, Cpu>;

fn main() -> Result<()> {
    let device = Cpu::default();
    device.enable_cache();
    let tensors = |(pixels, labels): (Vec<f32>, Vec<u8>)| -> (Rows<PIXELS>, Rows<10>) {
        let one_hot = |label| (0..10).map(move |class| f32::from(class == label));
        let targets: Vec<f32> = labels.into_iter().flat_map(one_hot).collect();
        (device.tensor(pixels), device.tensor(targets))
    };
    let batches: Vec<_> = batches()?.into_iter().map(tensors).collect();

    let mut model = device.build_module::<Mlp, f32>();
    let weight_decay = Some(WeightDecay::Decoupled(0.01));
    let mut optimizer = Adam::new(&model, AdamConfig { weight_decay, ..Default::default() });
    let mut spare = Some(model.alloc_grads());
    serve(&batches, |(images, targets)| {
        let logits = model.forward_mut(images.trace(spare.take().ok_or("a step has failed")?));
        let loss = cross_entropy_with_logits_loss(logits, targets.clone());
        let (value, mut grads) = (loss.as_vec()[0], loss.backward());
        optimizer.update(&mut model, &grads).map_err(|error| format!("{error:?}"))?;
        model.zero_grads(&mut grads);
        spare = Some(grads);
        Ok(value)
    })
}
